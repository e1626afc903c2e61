"""General requests to rewrite, extract, or write in a given shape."""

from tryouts import Bullets, Regex, Sentences, Words
from tryouts.kit.generators import Dice

from .general_words import random_sentence
from .graders import Original
from .question import Question, json_value, name, never, shaped, verbatim
from .vocabulary import CITIES, COLOURS, JOBS, MONTHS, PEOPLE, THINGS, TOPICS

_REMARKS = ("is calm at dawn", "changes with the light", "draws many visitors", "is worth a photograph", "has a story")


def ask_recase(dice: Dice, level: int) -> Question:
    words = random_sentence(dice).split()
    text = " ".join(words[:3] if level == 0 else words)
    how, result = [
        ("in capital letters", text.upper()),
        ("with the first letter of every word capitalised", text.title()),
        ("with only the last word in capital letters", " ".join([*words[:-1], words[-1].upper()])),
    ][level]
    return verbatim(f'Rewrite "{text}" {how}. Reply with the result only.', result, case_sensitive=True)


def ask_substitute(dice: Dice, level: int) -> Question:
    words, changes = (text := random_sentence(dice)).split(), []
    for pool in [THINGS, COLOURS, JOBS][: level + 1]:
        old = next(word for word in words if word in pool)
        words[words.index(old)] = new = dice.pick(word for word in pool if word != old)
        changes.append(f'"{old}" with "{new}"')
    prompt = f"Sentence: {text}\nReplace {' and '.join(changes)}. Reply with the new sentence only."
    return verbatim(prompt, " ".join(words))


def ask_extract_address(dice: Dice, level: int) -> Question:
    desks = dice.some(["billing", "repairs", "bookings", "complaints", "deliveries", "refunds"], 2 + level)
    addresses = [f"{person.lower()}{dice.between(10, 99)}@example.org" for person in dice.some(PEOPLE, len(desks))]
    lines = [f"For {desk}, write to {address}." for desk, address in zip(desks, addresses, strict=True)]
    prompt = f"{' '.join(dice.some(lines))}\nWhich email address handles {desks[0]}?"
    return name(prompt, addresses[0], addresses)


def ask_to_json(dice: Dice, level: int) -> Question:
    person, age, city, things = dice.pick(PEOPLE), dice.between(19, 78), dice.pick(CITIES), dice.some(THINGS, 2)
    fields = [
        ('"name"', "name", person, ""),
        ('"age" (a number)', "age", age, f"{person} is {age} years old."),
        ('"city"', "city", city, f"{person} lives in {city}."),
        ('"items" (a list of single words, in the order given)', "items", things, ""),
    ][: 2 + level]
    story = " ".join(told for *_, told in fields if told)
    story += f" {person} bought a {things[0]} and a {things[1]}." if level == 2 else ""
    prompt = f"{story}\nWrite this as a JSON object with exactly these keys: {', '.join(field[0] for field in fields)}."
    return json_value(prompt, {key: value for _, key, value, _ in fields})


def ask_reformat_date(dice: Dice, level: int) -> Question:
    year, month, day = dice.between(1975, 2035), dice.between(1, 12), dice.between(13, 28)
    iso = f"{year}-{month:02}-{day}"
    given, form, result = [
        (f"{year}/{month:02}/{day}", "YYYY-MM-DD", iso),
        (f"{day} {MONTHS[month - 1]} {year}", "YYYY-MM-DD", iso),
        (f"{MONTHS[month - 1]} {day}, {year}", "DD.MM.YY", f"{day}.{month:02}.{year % 100:02}"),
    ][level]
    return verbatim(f"Write the date {given} in the form {form}. Reply with the date only.", result)


def ask_bullet_list(dice: Dice, level: int) -> Question:
    topic, count = dice.pick(TOPICS), dice.between(2, 3) + level
    prompt = f'Write exactly {count} short bullet points about the {topic}. Start each with "- "'
    prompt += f' and use the word "{topic}" {"in each" if level else "at least once"}.'
    rules = {"topic": Regex(rf"(?i)\b{topic}"), "dashes": never(r"(?m)^ *(?:[*+•]|\d+[.)]) ")}
    if level > 0:
        rules["each"] = never(rf"(?im)^ *- (?!.*\b{topic})")
    if level == 2:
        prompt += " Use no commas, and write nothing before or after the list."
        rules |= {"commas": never(","), "bare": never(r"(?m)^(?! *- ).*\S")}
    reference = "\n".join(f"- The {topic} {remark}" for remark in dice.some(_REMARKS, count))
    return shaped(prompt, reference, bullets=Bullets(count, count), original=Original(), **rules)


def ask_short_text(dice: Dice, level: int) -> Question:
    topic, colour, count = dice.pick(TOPICS), dice.pick(COLOURS), dice.between(2, 3) if level else 1
    prompt = f"Write exactly {count} {'sentences' if count > 1 else 'sentence'} about the {topic}, and nothing else."
    prompt += f' Use the words "{topic}" and "{colour}".'
    reference = " ".join(f"The {colour} {topic} {remark}." for remark in dice.some(_REMARKS, count))
    words = Words(min=3 * count, max=9 * count if level == 2 else None)
    prompt += f" Use at most {words.max} words in all." if words.max else ""
    uses = Regex((rf"(?i)\b{topic}", rf"(?i)\b{colour}\b", r"[.!?][\"”*]*$"))
    return shaped(prompt, reference, sentences=Sentences(count, count), words=words, uses=uses, original=Original())
