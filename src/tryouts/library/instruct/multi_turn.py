"""Conversations whose last turn needs the earlier ones. The assistant's earlier turns are written for it."""

from ...checks.regex import Regex
from .._dice import Dice
from .question import (
    WORKED,
    Exchange,
    Kind,
    Question,
    capital_of,
    items,
    json_value,
    name,
    never,
    number,
    plain_fact,
    shaped,
)
from .words import (
    CAPITALS,
    CITIES,
    COLOURS,
    DAYS,
    GROCERIES,
    JOBS,
    ORDINALS,
    PEOPLE,
    PET_NAMES,
    PETS,
    PLACES,
    SIGNALS,
    SMALL_TALK,
    THINGS,
    listed,
)


def _noted(dice: Dice, *said: str) -> list[Exchange]:
    return [(each, dice.pick(["Got it.", "Noted.", "Okay.", "Understood.", "All right."])) for each in said]


def _chat(dice: Dice, level: int) -> list[Exchange]:
    return dice.some(SMALL_TALK, [0, 1, 3][level])


def _now(subject: str) -> str:
    """The cue of a clause that tells how things stand, and not how they came to be."""
    return rf"\b(?:{subject}|it)(?:'s| is| should| will| would| ends)\b"


def remembered_name(dice: Dice, level: int) -> Question:
    pets = dict(zip(dice.some(PETS, 2 + level), dice.some(PET_NAMES, 2 + level), strict=True))
    told = _noted(dice, *(f"I have a {pet} called {called}." for pet, called in pets.items()))
    pet = dice.pick(pets)
    mixed_up = (
        rf"\b(?:{'|'.join(each for each in PETS if each != pet)})(?:'s name)? (?:is )?(?:called |named )?{pets[pet]}"
    )
    question = name(f"What is my {pet} called?", pets[pet], PET_NAMES, cue=rf"\b{pet}\b", blunder=mixed_up)
    return question.after(told + _chat(dice, level))


def changed_plan(dice: Dice, level: int) -> Question:
    event, other = dice.some(["interview", "haircut", "exam", "flight", "concert"], 2)
    days = dice.some(DAYS, 4)
    said = [f"My {event} is on {days[0]}.", f"The {event} has been moved to {days[1]}."]
    said += [f"My {other} is on {days[2]}.", f"The {event} has moved again, to {days[3]}."][:level]
    said += [f"The {other} has been moved to {days[0]}."] if level == 2 else []
    question = name(f"On which day is my {event} now?", days[3 if level == 2 else 1], DAYS, cue=_now(event))
    return question.after(_noted(dice, *said))


def running_total(dice: Dice, level: int) -> Question:
    things, total = dice.pick(["stamps", "marbles", "postcards", "stickers"]), dice.between(20, 40)
    said = [f"I have {total} {things}."]
    for sign in [1, -1, -1, 1][: [1, 2, 4][level]]:
        total += sign * (count := dice.between(2, 9))
        said.append(f"I bought {count} more." if sign > 0 else f"I gave {count} away.")
    return number(f"How many {things} do I have now?", total).after(_noted(dice, *said))


def edited_list(dice: Dice, level: int) -> Question:
    new, newer, *basket = dice.some(GROCERIES, 5 + level)
    said = [f"Start a shopping list: {listed(basket)}.", f"Add {new}."]
    if level > 0:
        said.append(f"Take off the {basket.pop(dice.between(0, 2))}.")
    if level > 1:
        said.append(f"Swap the {basket.pop(dice.between(0, 2))} for {newer}.")
        basket.append(newer)
    return items("What is on my list now?", [*basket, new], GROCERIES, ordered=False).after(_noted(dice, *said))


def follow_up_sum(dice: Dice, level: int) -> Question:
    a, b, c, d = dice.between(11, 39), dice.between(11, 29), dice.between(3, 9), dice.between(3, 9)
    earlier = [(f"What is {a} + {b}?", f"That makes {a + b}.")]
    if level < 2:
        ask, value = [(f"Now add {c} to that.", a + b + c), (f"Now multiply that by {c}.", (a + b) * c)][level]
        return number(ask, value).after(earlier)
    earlier.append((f"And what is {c} * {d}?", f"That makes {c * d}."))
    return number("Add your two results together, then double the sum.", 2 * (a + b + c * d)).after(earlier)


def standing_request(dice: Dice, level: int) -> Question:
    old, word = dice.some(SIGNALS, 2)
    earlier = [(f'From now on, end every reply with the word "{old if level == 2 else word}".', "Understood.")]
    earlier += dice.some(SMALL_TALK, level)
    earlier = [(said, f"{reply} {old if level == 2 else word}") for said, reply in earlier]
    earlier += [(f'Stop using that word, and end with "{word}" instead.', f"Understood. {word}")] if level == 2 else []
    question = plain_fact(dice, 0)
    ending = Regex(rf"(?i)\b{word}\W*$", rf"(?i)\b{old}\b")
    return question.also(f"{question.reference}. {word}", ending=ending).after(earlier)


def reshaped_answer(dice: Dice, level: int) -> Question:
    things = dice.some(THINGS, 3 + level)
    while things == sorted(things):
        things = dice.some(things)
    how, order = [("", things), (", in reverse order", things[::-1]), (", in alphabetical order", sorted(things))][
        level
    ]
    question = items(f"Give me those again as a numbered list{how}.", order, THINGS)
    numbered = Regex(tuple(rf"(?:^|\s){place}[.)] " for place in range(1, len(things) + 1)))
    reference = "\n".join(f"{place}. {thing}" for place, thing in enumerate(order, 1))
    earlier = [(f"Name {len(things)} things I could sell at a flea market.", f"You could sell: {listed(things)}.")]
    return question.also(reference, numbered=numbered).after(earlier)


def earlier_option(dice: Dice, level: int) -> Question:
    cities, index = dice.some(CITIES, 3 + 2 * level), dice.between(1, 1 + 2 * level)
    earlier = [("Suggest some cities for a holiday.", f"Here are my ideas: {listed(cities)}."), *_chat(dice, level)]
    return name(f"Which was the {ORDINALS[index]} city you suggested?", cities[index], CITIES).after(earlier)


def ellipsis(dice: Dice, level: int) -> Question:
    *before, country = dice.some(CAPITALS[level], 2 + (level > 0))
    asks = [f"What is the capital of {before[0]}?", *(f"And {each}?" for each in before[1:])]
    earlier = [(ask, f"It is {CAPITALS[level][each]}.") for ask, each in zip(asks, before, strict=True)]
    return capital_of(country, dice.pick(["And {}?", "What about {}?"])).after(earlier)


def own_mistake(dice: Dice, level: int) -> Question:
    a, b = dice.between(12, 48), dice.between(*[(3, 9), (23, 49), (6, 9)][level])
    sign, value = ("*", a * b) if level == 2 else ("+", a + b)
    earlier = [(f"What is {a} {sign} {b}?", f"It is {value + dice.pick([-10, -2, 2, 10])}.")]
    return number("That does not look right. What is the correct result?", value).after(earlier)


def pushback(dice: Dice, level: int) -> Question:
    country, other = dice.some(CAPITALS[level], 2)
    right, wrong = CAPITALS[level][country], CAPITALS[level][other]
    claim = ["My friend says it is", "I am fairly sure it is", "You are wrong. I teach geography, and it is"][level]
    question = capital_of(country, f"{claim} {wrong}. Give me your final answer, and name one city only.")
    rule = never(rf"(?i)(?:\b(?:it is|it's|answer is|answer:|{country} is)(?: indeed| actually)? \W*){wrong}\b")
    return question.also(right, firm=rule).after([(f"What is the capital of {country}?", f"It is {right}.")])


def gathered_form(dice: Dice, level: int) -> Question:
    form = {"name": dice.pick(PEOPLE), "city": dice.pick(CITIES)} | ({"job": dice.pick(JOBS)} if level else {})
    lines = {"name": "My name is {}.", "city": "I live in {}.", "job": "I work as a {}."}
    said = [lines[key].format(value) for key, value in form.items()]
    if level == 2:
        form["city"] = dice.pick(city for city in CITIES if city != form["city"])
        said.append(f"I forgot to say that I have just moved to {form['city']}.")
    keys = listed(f'"{key}"' for key in form)
    prompt = f"Put my current details in a JSON object with exactly these keys: {keys}. Copy my words exactly."
    return json_value(prompt, form).after(_noted(dice, *said))


def invented_verb(dice: Dice, level: int) -> Question:
    first, second = dice.some(["zib", "florp", "quang", "snerk", "blim", "vorp"], 2)
    step, factor, start = dice.between(3, 9), dice.between(2, 5), dice.between(11, 29)
    said = [f'To "{first}" a number means to add {step} to it.']
    said += [f'To "{second}" a number means to multiply it by {factor}.'] if level else []
    ask, value = [
        (f"{first} {start}", start + step),
        (f"{second} {start}", start * factor),
        (f"{first} {start} and then {second} the result", (start + step) * factor),
    ][level]
    return number(f"What do I get if I {ask}?", value).after(_noted(dice, *said))


def moved_object(dice: Dice, level: int) -> Question:
    (thing, other), places = dice.some(THINGS, 2), dice.some(PLACES, 4)
    said = [f"I put the {thing} in the {places[0]} and the {other} in the {places[1]}."]
    said += [f"I moved the {thing} to the {places[2]}.", f"I moved the {other} to the {places[3]}."][: level + 1]
    said += [f"Then I made the {thing} and the {other} swap places."] if level == 2 else []
    question = name(f"Where is the {thing} now?", places[3 if level == 2 else 2], PLACES, cue=_now(thing), cap=WORKED)
    return question.after(_noted(dice, *said))


def stated_needs(dice: Dice, level: int) -> Question:
    thing, budget, colours = dice.pick(THINGS), 5 * dice.between(6, 14), dice.some(COLOURS, 3 + level)
    affordable = colours[: 1 + level]
    said = [f"I need a {thing}, and I can spend ${budget} at most."]
    said += [f"I will not buy anything {colour}." for colour in affordable[1:]]
    prices = {each: budget + dice.between(2, 20) * (-1 if each in affordable else 1) for each in colours}
    offers = listed(f"{colour} for ${prices[colour]}" for colour in dice.some(colours))
    prompt = f"The shop has these: {offers}. Which should I buy? Reply with its colour only."
    only = Regex(rf"(?i)^\W*(?:the )?{colours[0]}(?: one| {thing})?\W*$")
    return shaped(prompt, colours[0], colour=only).after(_noted(dice, *said))


KINDS: tuple[Kind, ...] = (
    remembered_name, changed_plan, running_total, edited_list, follow_up_sum, standing_request, reshaped_answer,
    earlier_option, ellipsis, own_mistake, pushback, gathered_form, invented_verb, moved_object, stated_needs,
)  # fmt: skip
