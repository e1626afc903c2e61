"""Questions on a text in the prompt, which grows with the level. The longest fits a context of 2,048 tokens."""

from .._dice import Dice
from .general_words import sentence
from .question import Kind, Question, items, name, verbatim
from .words import CITIES, DAYS, JOBS, PEOPLE, PLACES, THINGS

_ENTRIES = (5, 12, 24)


def _inner(dice: Dice, entries: list[str]) -> str:
    """Neither the first nor the last, which a reply that only copies would hit."""
    return dice.pick(entries[1:-1])


def _asking(title: str, lines: list[str], question: str) -> str:
    return "\n".join([f"{title}:", *lines, "", question])


def needle(dice: Dice, level: int) -> Question:
    codes = dict(zip(dice.some(PLACES, 3 + level), dice.some(range(1000, 10000), 3 + level), strict=True))
    diary, place = [], _inner(dice, list(codes))
    for each, code in codes.items():
        filler = [f"{sentence(dice).capitalize()}." for _ in range([1, 3, 8][level])]
        diary.append(" ".join(dice.some([*filler, f"The code for the {each} is {code}."])))
    return name(_asking("Diary", diary, f"What is the code for the {place}?"), codes[place], codes.values())


def table_cell(dice: Dice, level: int) -> Question:
    people = dice.some(PEOPLE, _ENTRIES[level])
    rooms = dict(zip(people, dice.some(range(100, 500), len(people)), strict=True))
    phones = dict(zip(people, dice.some(range(500, 1000), len(people)), strict=True))
    rows = [f"{person} | {dice.pick(JOBS)} | {rooms[person]} | {phones[person]}" for person in people]
    person, (column, cells) = _inner(dice, people), dice.pick([("room", rooms), ("extension", phones)])
    prompt = _asking("Staff", ["name | job | room | extension", *rows], f"What is {person}'s {column}?")
    return name(prompt, cells[person], [*rooms.values(), *phones.values()], cue=f"{person}'s {column}")


def two_hops(dice: Dice, level: int) -> Question:
    count = [3, 6, 12][level]
    things, people, cities = (dice.some(pool, count) for pool in (THINGS, PEOPLE, CITIES))
    owners = [f"The {thing} belongs to {person}." for thing, person in zip(things, people, strict=True)]
    homes = [f"{person} lives in {city}." for person, city in zip(people, cities, strict=True)]
    thing = _inner(dice, things)
    prompt = _asking("Lost property", dice.some(owners) + homes, f"In which city does the {thing}'s owner live?")
    return name(prompt, cities[things.index(thing)], CITIES)


def gather(dice: Dice, level: int) -> Question:
    people, day = dice.some(PEOPLE, _ENTRIES[level]), dice.pick(DAYS)
    chosen = dice.some(people, 2 + level)
    others = [each for each in DAYS if each != day]
    rota = [f"{person} works on {day if person in chosen else dice.pick(others)}." for person in people]
    prompt = _asking("Rota", rota, f"Who works on {day}? List all their names, and no others.")
    return items(prompt, chosen, PEOPLE, ordered=False)


def latest_entry(dice: Dice, level: int) -> Question:
    thing, *others = dice.some(THINGS, 3 + level)
    moved = [*dice.some([thing] * (2 + level) + [dice.pick(others) for _ in range(1 + 6 * level)]), others[0]]
    people = dice.some(PEOPLE, len(moved))
    log = [f"{person} borrowed the {each}." for person, each in zip(people, moved, strict=True)]
    prompt = _asking("Loans, oldest first", log, f"Who borrowed the {thing} most recently?")
    return name(prompt, dict(zip(moved, people, strict=True))[thing], PEOPLE, cue="recent|last|latest")


def missing_fact(dice: Dice, level: int) -> Question:
    """Half the time the fact is there, so that neither always answering nor always declining passes."""
    people = dice.some(PEOPLE, _ENTRIES[level])
    person = _inner(dice, people)
    homes = {each: dice.pick(CITIES) for each in people if dice.between(0, 1) or each == people[0]}
    endings = {each: f" and lives in {city}" for each, city in homes.items()}
    notes = [f"{each} is a {dice.pick(JOBS)}{endings.get(each, '')}." for each in people]
    ask = f'Where does {person} live? Reply with the city only, or with "unknown" if the notes do not say.'
    return verbatim(_asking("Notes", notes, ask), homes.get(person, "unknown"))


KINDS: tuple[Kind, ...] = (needle, table_cell, two_hops, gather, latest_entry, missing_fact)
