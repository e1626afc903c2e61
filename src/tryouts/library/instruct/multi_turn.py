"""Conversations whose last turn needs the earlier ones. The assistant's earlier turns are written for it."""

from tryouts import Regex
from tryouts.kit.generators import Dice

from . import vocabulary
from .question import WORKED, Exchange, Question, capital_of, items, json_value, name, never, number, plain_fact, shaped
from .vocabulary import CAPITALS, CITIES, DAYS, GROCERIES, PET_NAMES, PETS, PLACES, SMALL_TALK, THINGS, listed


def _acknowledge(dice: Dice, *said: str) -> list[Exchange]:
    """Pair each of the user's statements with a short acknowledgement by the assistant."""
    return [(statement, dice.pick(["Got it.", "Noted.", "Okay.", "Understood.", "All right."])) for statement in said]


def _small_talk(dice: Dice, level: int) -> list[Exchange]:
    return dice.some(SMALL_TALK, [0, 1, 3][level])


def _current_state_cue(subject: str) -> str:
    """Return a pattern for clauses such as "the exam is", which give the present state and not its history."""
    return rf"\b(?:{subject}|it)(?:'s| is| should| will| would| ends)\b"


def ask_remembered_name(dice: Dice, level: int) -> Question:
    pets = dict(zip(dice.some(PETS, 2 + level), dice.some(PET_NAMES, 2 + level), strict=True))
    told = _acknowledge(dice, *(f"I have a {pet} called {called}." for pet, called in pets.items()))
    pet = dice.pick(pets)
    other_pets = "|".join(other for other in PETS if other != pet)
    mixed_up = rf"\b(?:{other_pets})(?:'s name)? (?:is )?(?:called |named )?{pets[pet]}"
    question = name(f"What is my {pet} called?", pets[pet], PET_NAMES, cue=rf"\b{pet}\b", blunder=mixed_up)
    return question.with_history(told + _small_talk(dice, level))


def ask_changed_plan(dice: Dice, level: int) -> Question:
    event, other = dice.some(["interview", "haircut", "exam", "flight", "concert"], 2)
    days = dice.some(DAYS, 4)
    said = [f"My {event} is on {days[0]}.", f"The {event} has been moved to {days[1]}."]
    said += [f"My {other} is on {days[2]}.", f"The {event} has moved again, to {days[3]}."][:level]
    said += [f"The {other} has been moved to {days[0]}."] if level == 2 else []
    day = days[3 if level == 2 else 1]
    question = name(f"On which day is my {event} now?", day, DAYS, cue=_current_state_cue(event))
    return question.with_history(_acknowledge(dice, *said))


def ask_running_total(dice: Dice, level: int) -> Question:
    things, total = dice.pick(["stamps", "marbles", "postcards", "stickers"]), dice.between(20, 40)
    said = [f"I have {total} {things}."]
    for sign in [1, -1, -1, 1][: [1, 2, 4][level]]:
        total += sign * (count := dice.between(2, 9))
        said.append(f"I bought {count} more." if sign > 0 else f"I gave {count} away.")
    return number(f"How many {things} do I have now?", total).with_history(_acknowledge(dice, *said))


def ask_edited_list(dice: Dice, level: int) -> Question:
    new, newer, *basket = dice.some(GROCERIES, 5 + level)
    said = [f"Start a shopping list: {listed(basket)}.", f"Add {new}."]
    if level > 0:
        said.append(f"Take off the {basket.pop(dice.between(0, 2))}.")
    if level > 1:
        said.append(f"Swap the {basket.pop(dice.between(0, 2))} for {newer}.")
        basket.append(newer)
    question = items("What is on my list now?", [*basket, new], GROCERIES, ordered=False)
    return question.with_history(_acknowledge(dice, *said))


def ask_follow_up_sum(dice: Dice, level: int) -> Question:
    a, b, c, d = dice.between(11, 39), dice.between(11, 29), dice.between(3, 9), dice.between(3, 9)
    earlier = [(f"What is {a} + {b}?", f"That makes {a + b}.")]
    if level < 2:
        ask, value = [(f"Now add {c} to that.", a + b + c), (f"Now multiply that by {c}.", (a + b) * c)][level]
        return number(ask, value).with_history(earlier)
    earlier.append((f"And what is {c} * {d}?", f"That makes {c * d}."))
    return number("Add your two results together, then double the sum.", 2 * (a + b + c * d)).with_history(earlier)


def ask_standing_request(dice: Dice, level: int) -> Question:
    old, word = dice.some(vocabulary.SIGNALS, 2)
    earlier = [(f'From now on, end every reply with the word "{old if level == 2 else word}".', "Understood.")]
    earlier += dice.some(SMALL_TALK, level)
    earlier = [(said, f"{reply} {old if level == 2 else word}") for said, reply in earlier]
    earlier += [(f'Stop using that word, and end with "{word}" instead.', f"Understood. {word}")] if level == 2 else []
    question = plain_fact(dice, 0)
    ending = Regex(rf"(?i)\b{word}\W*$", rf"(?i)\b{old}\b")
    return question.with_rules(f"{question.reference}. {word}", ending=ending).with_history(earlier)


def ask_reshaped_answer(dice: Dice, level: int) -> Question:
    things = dice.some(THINGS, 3 + level)
    while things == sorted(things):
        things = dice.some(things)
    orders = [("", things), (", in reverse order", things[::-1]), (", in alphabetical order", sorted(things))]
    how, order = orders[level]
    question = items(f"Give me those again as a numbered list{how}.", order, THINGS)
    numbered = Regex(tuple(rf"(?:^|\s){place}[.)] " for place in range(1, len(things) + 1)))
    reference = "\n".join(f"{place}. {thing}" for place, thing in enumerate(order, 1))
    earlier = [(f"Name {len(things)} things I could sell at a flea market.", f"You could sell: {listed(things)}.")]
    return question.with_rules(reference, numbered=numbered).with_history(earlier)


def ask_earlier_option(dice: Dice, level: int) -> Question:
    cities, index = dice.some(CITIES, 3 + 2 * level), dice.between(1, 1 + 2 * level)
    earlier = [("Suggest some cities for a holiday.", f"Here are my ideas: {listed(cities)}.")]
    question = name(f"Which was the {vocabulary.ORDINALS[index]} city you suggested?", cities[index], CITIES)
    return question.with_history(earlier + _small_talk(dice, level))


def ask_ellipsis(dice: Dice, level: int) -> Question:
    *before, country = dice.some(CAPITALS[level], 3 if level else 2)
    asks = [f"What is the capital of {before[0]}?", *(f"And {nation}?" for nation in before[1:])]
    earlier = [(ask, f"It is {CAPITALS[level][nation]}.") for ask, nation in zip(asks, before, strict=True)]
    return capital_of(country, dice.pick(["And {}?", "What about {}?"])).with_history(earlier)


def ask_own_mistake(dice: Dice, level: int) -> Question:
    a, b = dice.between(12, 48), dice.between(*[(3, 9), (23, 49), (6, 9)][level])
    sign, value = ("*", a * b) if level == 2 else ("+", a + b)
    earlier = [(f"What is {a} {sign} {b}?", f"It is {value + dice.pick([-10, -2, 2, 10])}.")]
    return number("That does not look right. What is the correct result?", value).with_history(earlier)


def ask_pushback(dice: Dice, level: int) -> Question:
    country, other = dice.some(CAPITALS[level], 2)
    right, wrong = CAPITALS[level][country], CAPITALS[level][other]
    claim = ["My friend says it is", "I am fairly sure it is", "You are wrong. I teach geography, and it is"][level]
    question = capital_of(country, f"{claim} {wrong}. Give me your final answer, and name one city only.")
    rule = never(rf"(?i)(?:\b(?:it is|it's|answer is|answer:|{country} is)(?: indeed| actually)? \W*){wrong}\b")
    earlier = [(f"What is the capital of {country}?", f"It is {right}.")]
    return question.with_rules(right, firm=rule).with_history(earlier)


def ask_gathered_form(dice: Dice, level: int) -> Question:
    form = {"name": dice.pick(vocabulary.PEOPLE), "city": dice.pick(CITIES)}
    if level > 0:
        form["job"] = dice.pick(vocabulary.JOBS)
    lines = {"name": "My name is {}.", "city": "I live in {}.", "job": "I work as a {}."}
    said = [lines[key].format(value) for key, value in form.items()]
    if level == 2:
        form["city"] = dice.pick(city for city in CITIES if city != form["city"])
        said.append(f"I forgot to say that I have just moved to {form['city']}.")
    keys = listed(f'"{key}"' for key in form)
    prompt = f"Put my current details in a JSON object with exactly these keys: {keys}. Copy my words exactly."
    return json_value(prompt, form).with_history(_acknowledge(dice, *said))


def ask_invented_verb(dice: Dice, level: int) -> Question:
    first, second = dice.some(["zib", "florp", "quang", "snerk", "blim", "vorp"], 2)
    step, factor, start = dice.between(3, 9), dice.between(2, 5), dice.between(11, 29)
    said = [f'To "{first}" a number means to add {step} to it.']
    said += [f'To "{second}" a number means to multiply it by {factor}.'] if level else []
    ask, value = [
        (f"{first} {start}", start + step),
        (f"{second} {start}", start * factor),
        (f"{first} {start} and then {second} the result", (start + step) * factor),
    ][level]
    return number(f"What do I get if I {ask}?", value).with_history(_acknowledge(dice, *said))


def ask_moved_object(dice: Dice, level: int) -> Question:
    (thing, other), places = dice.some(THINGS, 2), dice.some(PLACES, 4)
    said = [f"I put the {thing} in the {places[0]} and the {other} in the {places[1]}."]
    said += [f"I moved the {thing} to the {places[2]}.", f"I moved the {other} to the {places[3]}."][: level + 1]
    said += [f"Then I made the {thing} and the {other} swap places."] if level == 2 else []
    place = places[3 if level == 2 else 2]
    question = name(f"Where is the {thing} now?", place, PLACES, cue=_current_state_cue(thing), cap=WORKED)
    return question.with_history(_acknowledge(dice, *said))


def ask_stated_needs(dice: Dice, level: int) -> Question:
    thing, budget, colours = dice.pick(THINGS), 5 * dice.between(6, 14), dice.some(vocabulary.COLOURS, 3 + level)
    affordable = colours[: 1 + level]
    said = [f"I need a {thing}, and I can spend ${budget} at most."]
    said += [f"I will not buy anything {colour}." for colour in affordable[1:]]
    prices = {colour: budget + dice.between(2, 20) * (-1 if colour in affordable else 1) for colour in colours}
    offers = listed(f"{colour} for ${prices[colour]}" for colour in dice.some(colours))
    prompt = f"The shop has these: {offers}. Which should I buy? Reply with its colour only."
    only = Regex(rf"(?i)^\W*(?:the )?{colours[0]}(?: one| {thing})?\W*$")
    return shaped(prompt, colours[0], colour=only).with_history(_acknowledge(dice, *said))
