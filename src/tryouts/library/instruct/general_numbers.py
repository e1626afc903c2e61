"""General questions about numbers and time."""

from tryouts.kit.generators import Dice

from .question import WORKED, Question, items, name, number
from .vocabulary import DAYS, PEOPLE, THINGS, listed

_UNITS = (
    (("weeks", "days", 7), ("hours", "minutes", 60), ("metres", "centimetres", 100), ("years", "months", 12)),
    (("days", "hours", 24), ("minutes", "seconds", 60), ("feet", "inches", 12), ("kilograms", "grams", 1000)),
)


def ask_arithmetic(dice: Dice, level: int) -> Question:
    a, b, c = dice.between(12, 49), dice.between(3, 9), dice.between(11, 29)
    text, value = [(f"{a} + {b}", a + b), (f"{a} * {b}", a * b), (f"({a} + {c}) * {b} - {c}", (a + c) * b - c)][level]
    return number(dice.pick(["What is {}?", "Work out {}.", "Please calculate {} for me."]).format(text), value)


def ask_shopping(dice: Dice, level: int) -> Question:
    person, (thing, other) = dice.pick(PEOPLE), dice.some(THINGS, 2)
    count, price, extra = dice.between(2, 6), dice.between(3, 12), dice.between(5, 19)
    story = f"{person} buys {count} {thing}s at ${price} each" + (f" and a {other} for ${extra}." if level else ".")
    total = count * price + (extra if level else 0)
    if level < 2:
        return number(f"{story} How many dollars does {person} spend?", total)
    return number(f"{story} {person} pays with $100. How many dollars of change are due?", 100 - total)


def ask_next_term(dice: Dice, level: int) -> Question:
    terms, step, factor = [dice.between(2, 19)], dice.between(2, 9), dice.between(2, 3)
    for index in range(5):
        terms.append([terms[-1] + step, terms[-1] * factor, terms[-1] + step + index * factor][level])
    return number(f"Here is a sequence: {listed(terms[:-1])}. What number comes next?", terms[-1])


def ask_ranked_number(dice: Dice, level: int) -> Question:
    numbers, end = dice.some(range(11, 100), 4 + 2 * level), dice.pick(["largest", "smallest"])
    answer = sorted(numbers, reverse=end == "largest")[level]
    rank = ["", "second ", "third "][level]
    return number(f"Look at these numbers: {listed(numbers)}. Which is the {rank}{end}?", answer)


def ask_conversion(dice: Dice, level: int) -> Question:
    large, small, ratio = dice.pick(_UNITS[min(level, 1)])
    count, rest = dice.between(2, 9), dice.between(2, 11) if level == 2 else 0
    amount = f"{count} {large}" + (f" and {rest} {small}" if rest else "")
    return number(f"How many {small} are there in {amount}?", count * ratio + rest)


def ask_percentage(dice: Dice, level: int) -> Question:
    price, share, coupon = 20 * dice.between(3, 24), dice.pick([15, 20, 25, 30, 40]), dice.between(3, 9)
    if level == 0:
        return number(f"What is {(share := dice.pick([10, 50]))}% of {price}?", price * share // 100)
    story = f"A {dice.pick(THINGS)} costs ${price}. The shop takes {share}% off"
    story += f", and then a coupon takes off ${coupon} more." if level == 2 else "."
    return number(f"{story} What is the final price in dollars?", price * (100 - share) // 100 - coupon * (level - 1))


def ask_hidden_number(dice: Dice, level: int) -> Question:
    value = secret = dice.between(4, 19)
    steps = []
    for step in ["add", "multiply by", "subtract"][: level + 1]:
        amount = dice.between(2, 9)
        value = {"add": value + amount, "multiply by": value * amount, "subtract": value - amount}[step]
        steps.append(f"{step} {amount}")
    return number(f"I think of a number and {', then '.join(steps)}. I get {value}. What was my number?", secret)


def ask_rounding(dice: Dice, level: int) -> Question:
    unit, label = [(10, "ten"), (100, "hundred"), (1000, "thousand")][level]
    lower, excess = unit * dice.between(2, 89), dice.pick([1, 2, 3, 6, 7, 8]) * unit // 10 + dice.between(0, unit // 11)
    return number(f"Round {lower + excess} to the nearest {label}.", lower + unit if 2 * excess > unit else lower)


def ask_sort_numbers(dice: Dice, level: int) -> Question:
    numbers = dice.some(range(2, [30, 100, 1000][level]), 4 + 2 * level)
    while numbers in (sorted(numbers), sorted(numbers, reverse=True)):
        numbers = dice.some(numbers)
    order = "largest to smallest" if (falling := dice.between(0, level) > 0) else "smallest to largest"
    return items(f"Sort these numbers from {order}: {listed(numbers)}", sorted(numbers, reverse=falling))


def ask_filter_numbers(dice: Dice, level: int) -> Question:
    limit, factor = dice.between(30, 60), 2 if level == 1 else dice.pick([3, 7])
    rule = [f"greater than {limit}", "even", f"multiples of {factor}"][level]
    fitting = [n for n in range(10, 100) if (n % factor == 0 if level else n > limit)]
    others = [n for n in range(10, 100) if n not in fitting and n != limit]
    numbers = dice.some(dice.some(fitting, 2 + level) + dice.some(others, 3 + level))
    prompt = f"Here are some numbers: {listed(numbers)}. List those that are {rule}, and no others."
    return items(prompt, [n for n in numbers if n in fitting], ordered=False)


def ask_weekday(dice: Dice, level: int) -> Question:
    today, days = dice.between(0, 6), dice.pick([(2, 3), (4, 5, 6, 8, 9), (16, 17, 18, 23, 25, 26, 30)][level])
    ask, shift = (f"was it {days} days ago", -days) if level == 2 else (f"will it be in {days} days", days)
    answer = DAYS[(today + shift) % 7]
    others = (day for day in DAYS if day != DAYS[today])  # a reply may well say where it starts from
    prompt = f"Today is {DAYS[today]}. What day of the week {ask}?"
    return name(prompt, answer, others, cue=r"will be|would be|it was|day was", cap=WORKED)


def ask_duration(dice: Dice, level: int) -> Question:
    start = 60 * dice.between(7, 18) + dice.pick([(5, 10, 15), (35, 40, 45, 50), range(31, 59)][level])
    minutes = dice.pick([(20, 25, 35, 40), (30, 35, 45, 55), range(70, 170)][level])
    leaves, arrives = (f"{time // 60:02}:{time % 60:02}" for time in (start, start + minutes))
    vehicle = dice.pick(["train", "bus", "ferry"])
    return number(f"A {vehicle} leaves at {leaves} and arrives at {arrives}. How many minutes is the trip?", minutes)
