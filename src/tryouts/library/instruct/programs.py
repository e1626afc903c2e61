"""Requests for one small Python function, five at each level, easy first. Names and constants vary by seed."""

from collections.abc import Sequence

from tryouts.kit.generators import Dice

from .function import PythonFunction
from .question import Question

_MAX_TOKENS = 512
_LISTS = [[], [4], [3, 8, 8, -2, 15, 6, 21, 12], [9, 1, 7, 30, 2, 5, 10, 0], list(range(-3, 26))]
_TEXTS = ["", "a", "red green  blue", "Banana bread is EASY", "three tiny otters ate seventeen mussels"]


def _request(name: str, parameter: str, returns: str, body: str, inputs: Sequence[object], *patterns: str) -> Question:
    """Return a question that asks for the Python function `name`, with `body` as its reference solution."""
    prompt = f"Write a Python function `{name}({parameter})` that returns {returns}."
    source = f"def {name}({parameter}):\n    {body}"
    check = PythonFunction(name, tuple(map(repr, inputs)), patterns)
    return Question(prompt, check, source, f"```python\n{source}\n```", _MAX_TOKENS)


def ask_to_code_scale(dice: Dice, level: int) -> Question:
    factor, name = dice.between(3, 19), dice.pick(["scale", "enlarge", "boost"])
    returns, pattern = f"n multiplied by {factor}", rf"\* {factor}\b|\b{factor} \*"
    return _request(name, "n", returns, f"return n * {factor}", [0, 1, -4, 13], pattern)


def ask_to_code_divisible(dice: Dice, level: int) -> Question:
    divisor, name = dice.between(3, 13), dice.pick(["fits", "is_multiple", "divides_evenly"])
    returns = f"True if n is divisible by {divisor}, and False otherwise"
    return _request(name, "n", returns, f"return n % {divisor} == 0", range(-13, 27), rf"% {divisor}\b")


def ask_to_code_greeting(dice: Dice, level: int) -> Question:
    word, name = dice.pick(["Welcome", "Goodbye", "Thanks", "Hi"]), dice.pick(["greet", "address", "salute"])
    returns = f'the string "{word}, NAME!", with name in place of NAME'
    return _request(name, "name", returns, f'return f"{word}, {{name}}!"', ["Ada", "Li Wei"], f"{word}, ", "!")


def ask_to_code_prefix(dice: Dice, level: int) -> Question:
    count, name = dice.between(2, 7), dice.pick(["head", "shorten", "clip"])
    returns = f"the first {count} characters of the string text, or all of it if it is shorter"
    return _request(name, "text", returns, f"return text[:{count}]", _TEXTS, rf"\[0?:{count}\]")


def ask_to_code_padded_sum(dice: Dice, level: int) -> Question:
    bonus, name = dice.between(2, 50), dice.pick(["total", "add_up", "tally"])
    returns = f"the sum of the list numbers, plus {bonus}"
    return _request(name, "numbers", returns, f"return sum(numbers) + {bonus}", _LISTS, r"sum\(|\+=", rf"\b{bonus}\b")


def ask_to_code_above(dice: Dice, level: int) -> Question:
    limit, name = dice.between(2, 20), dice.pick(["keep_large", "above_limit", "pick_big"])
    returns = f"a list of the items of numbers that are greater than {limit}, in their original order"
    body = f"return [n for n in numbers if n > {limit}]"
    return _request(name, "numbers", returns, body, _LISTS, rf"> {limit}\b|\b{limit} <", r"\bfor\b|filter\(")


def ask_to_code_long_words(dice: Dice, level: int) -> Question:
    length, name = dice.between(3, 6), dice.pick(["count_long", "long_words", "tally_words"])
    returns = f"how many of the space-separated words in text have at least {length} characters"
    body = f"return sum(len(word) >= {length} for word in text.split())"
    return _request(name, "text", returns, body, _TEXTS, r"\.split\(", rf">= {length}\b|> {length - 1}\b")


def ask_to_code_clamp(dice: Dice, level: int) -> Question:
    low, high, name = dice.between(1, 9), dice.between(12, 25), dice.pick(["clamp", "bound", "confine"])
    returns = f"{low} if n is below {low}, {high} if n is above {high}, and n otherwise"
    body = f"return max({low}, min(n, {high}))"
    return _request(name, "n", returns, body, range(-1, 28), rf"\b{low}\b", rf"\b{high}\b", r"[<>]|min\(")


def ask_to_code_power_sum(dice: Dice, level: int) -> Question:
    (parity, rest), name = dice.pick([("even", 0), ("odd", 1)]), dice.pick(["square_sum", "energy", "add_squares"])
    returns = f"the sum of the squares of the {parity} integers in the list numbers"
    body = f"return sum(n * n for n in numbers if n % 2 == {rest})"
    return _request(name, "numbers", returns, body, _LISTS, r"% 2|& 1", r"\*\* 2|(\w+) \* \1|pow\(", r"sum\(|\+")


def ask_to_code_initials(dice: Dice, level: int) -> Question:
    mark, name = dice.pick("-./+"), dice.pick(["initials", "abbreviate", "monogram"])
    returns = f'the first letter of each word in text, in upper case, joined by "{mark}". An empty text gives ""'
    body = f'return "{mark}".join(word[0].upper() for word in text.split())'
    return _request(name, "text", returns, body, _TEXTS, r"\.split\(", r"\.upper\(", rf"'[{mark}]'")


def ask_to_code_chunks(dice: Dice, level: int) -> Question:
    size, name = dice.between(2, 5), dice.pick(["chunks", "batches", "split_up"])
    returns = f"the list items cut into a list of lists of {size} items each, of which the last may be shorter"
    body = f"return [items[i : i + {size}] for i in range(0, len(items), {size})]"
    return _request(name, "items", returns, body, _LISTS, rf"\b{size}\b", r"\bfor\b|\bwhile\b", r"\[.*:.*\]|append")


def ask_to_code_rotate(dice: Dice, level: int) -> Question:
    steps, name = dice.between(2, 11), dice.pick(["rotate", "spin", "cycle_left"])
    returns = f"a new list: items rotated left by {steps} places, wrapping around. Items may have any length, even 0"
    body = f"cut = {steps} % len(items) if items else 0\n    return items[cut:] + items[:cut]"
    return _request(name, "items", returns, body, [*_LISTS, [1, 2], [1, 2, 3]], rf"\b{steps}\b", r"%|\.rotate\(")


def ask_to_code_run_lengths(dice: Dice, level: int) -> Question:
    first, name = dice.between(0, 1), dice.pick(["encode", "compress", "squeeze"])
    sample, pair = [("a3b1", "{key}{len(list(run))}"), ("3a1b", "{len(list(run))}{key}")][first]
    returns = f'the run-length encoding of the string text, so that "aaab" gives "{sample}" and "" gives ""'
    body = f'from itertools import groupby\n    return "".join(f"{pair}" for key, run in groupby(text))'
    inputs = ["", "x", "aabccca", "z" * 12]
    return _request(name, "text", returns, body, inputs, r"groupby|[!=]=", r"\bfor\b|\bwhile\b")


def ask_to_code_nth_distinct(dice: Dice, level: int) -> Question:
    (rank, index), end = dice.pick([("second", 1), ("third", 2)]), dice.pick(["largest", "smallest"])
    returns = f"the {rank} {end} distinct value in the list numbers, or None if there is none"
    body = f"ranked = sorted(set(numbers), reverse={end == 'largest'})"
    body += f"\n    return ranked[{index}] if len(ranked) > {index} else None"
    inputs = [*_LISTS, [5, 5, 5], [1, 1, 2, 2], [7, 7, 3, 3, 9, 9, 1, 1]]
    name = dice.pick(["runner_up", "pick_ranked"])
    return _request(name, "numbers", returns, body, inputs, r"set\(|!=|not in", "None")


def ask_to_code_caesar(dice: Dice, level: int) -> Question:
    shift, name = dice.between(2, 12), dice.pick(["encipher", "shift_letters", "scramble"])
    returns = f"text with each lowercase letter a-z moved {shift} places on in the alphabet, wrapping from z to a. "
    body = f'return "".join(chr((ord(c) - 97 + {shift}) % 26 + 97) if "a" <= c <= "z" else c for c in text)'
    inputs, patterns = [*_TEXTS, "xyz, 42!"], (rf"\b{shift}\b", r"% 26|- 26|-= 26|maketrans")
    return _request(name, "text", returns + "Other characters stay as they are", body, inputs, *patterns)
