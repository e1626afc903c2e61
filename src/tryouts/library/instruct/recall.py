"""Questions on a text in the prompt, which grows with the level. The longest fits a context of 2,048 tokens."""

from tryouts.kit.generators import Dice

from .general_words import random_sentence
from .question import Question, items, name, verbatim
from .vocabulary import CITIES, DAYS, JOBS, PEOPLE, PLACES, THINGS

_ENTRIES = (5, 12, 24)


def _pick_inner(dice: Dice, entries: list[str]) -> str:
    """Pick an entry that is neither first nor last, since a reply that only copies text could hit those."""
    return dice.pick(entries[1:-1])


def _document_prompt(title: str, lines: list[str], question: str) -> str:
    return "\n".join([f"{title}:", *lines, "", question])


def ask_needle(dice: Dice, level: int) -> Question:
    codes = dict(zip(dice.some(PLACES, 3 + level), dice.some(range(1000, 10000), 3 + level), strict=True))
    diary, place = [], _pick_inner(dice, list(codes))
    for spot, code in codes.items():
        filler = [f"{random_sentence(dice).capitalize()}." for _ in range([1, 3, 8][level])]
        diary.append(" ".join(dice.some([*filler, f"The code for the {spot} is {code}."])))
    return name(_document_prompt("Diary", diary, f"What is the code for the {place}?"), codes[place], codes.values())


def ask_table_cell(dice: Dice, level: int) -> Question:
    people = dice.some(PEOPLE, _ENTRIES[level])
    rooms = dict(zip(people, dice.some(range(100, 500), len(people)), strict=True))
    phones = dict(zip(people, dice.some(range(500, 1000), len(people)), strict=True))
    rows = [f"{person} | {dice.pick(JOBS)} | {rooms[person]} | {phones[person]}" for person in people]
    person, (column, cells) = _pick_inner(dice, people), dice.pick([("room", rooms), ("extension", phones)])
    prompt = _document_prompt("Staff", ["name | job | room | extension", *rows], f"What is {person}'s {column}?")
    return name(prompt, cells[person], [*rooms.values(), *phones.values()], cue=f"{person}'s {column}")


def ask_two_hops(dice: Dice, level: int) -> Question:
    count = [3, 6, 12][level]
    things, people, cities = (dice.some(pool, count) for pool in (THINGS, PEOPLE, CITIES))
    owners = [f"The {thing} belongs to {person}." for thing, person in zip(things, people, strict=True)]
    homes = [f"{person} lives in {city}." for person, city in zip(people, cities, strict=True)]
    thing = _pick_inner(dice, things)
    ask = f"In which city does the {thing}'s owner live?"
    prompt = _document_prompt("Lost property", dice.some(owners) + homes, ask)
    return name(prompt, cities[things.index(thing)], CITIES)


def ask_gather(dice: Dice, level: int) -> Question:
    people, day = dice.some(PEOPLE, _ENTRIES[level]), dice.pick(DAYS)
    chosen = dice.some(people, 2 + level)
    others = [other for other in DAYS if other != day]
    rota = [f"{person} works on {day if person in chosen else dice.pick(others)}." for person in people]
    prompt = _document_prompt("Rota", rota, f"Who works on {day}? List all their names, and no others.")
    return items(prompt, chosen, PEOPLE, ordered=False)


def ask_latest_entry(dice: Dice, level: int) -> Question:
    thing, *others = dice.some(THINGS, 3 + level)
    moved = [*dice.some([thing] * (2 + level) + [dice.pick(others) for _ in range(1 + 6 * level)]), others[0]]
    people = dice.some(PEOPLE, len(moved))
    log = [f"{person} borrowed the {item}." for person, item in zip(people, moved, strict=True)]
    prompt = _document_prompt("Loans, oldest first", log, f"Who borrowed the {thing} most recently?")
    return name(prompt, dict(zip(moved, people, strict=True))[thing], PEOPLE, cue="recent|last|latest")


def ask_missing_fact(dice: Dice, level: int) -> Question:
    """Ask for a fact that the text gives half the time, so that always answering or always declining fails."""
    people = dice.some(PEOPLE, _ENTRIES[level])
    person = _pick_inner(dice, people)
    homes = {who: dice.pick(CITIES) for who in people if dice.between(0, 1) or who == people[0]}
    endings = {who: f" and lives in {city}" for who, city in homes.items()}
    notes = [f"{who} is a {dice.pick(JOBS)}{endings.get(who, '')}." for who in people]
    ask = f'Where does {person} live? Reply with the city only, or with "unknown" if the notes do not say.'
    return verbatim(_document_prompt("Notes", notes, ask), homes.get(person, "unknown"))
