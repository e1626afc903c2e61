"""The reply's final number, compared by value."""

import re
from fractions import Fraction
from itertools import pairwise

from ..records import Attempt, Case, Score
from .numerals import Numeral, numerals, plain_number, spelled, tidy
from .stated import (
    SECOND_THOUGHTS,
    ShortAnswer,
    denied,
    expected_of,
    sentences,
    statements,
    within_reach,
    without_latex,
)

_ROUNDING = Fraction(1, 10**12)
_LEAD_IN = re.compile(r"(?:\W|_|about|approximately|roughly|exactly|around|therefore|thus|just|then|also)*", re.I)
_ASIDE = re.compile(r"(?<=\S) \([^()]*\)(?! ?[-+×*/=])")
_REASON = re.compile(
    r"\b(?:because|since|given that|which|assuming|as there|as we)\b|, (?:as|from|with|not)\b|; ", re.I
)
_CONCLUSION = re.compile(r"(?:\b(?:so|thus|therefore|hence|in total|altogether|total|result|sum)\b|^A:)", re.I)
_ALTERNATIVE = re.compile(r"[^\d.,;=]{0,16}?,? (?:or|to)(?: maybe| perhaps| possibly)?[ *$]*| ?[-–] ?", re.I)
_BECOMES = re.compile(r"\b(?:round(?:s|ed)?(?: up| down| off)?|simplifies|reduces|converts|equal|equivalent) to\b")
_EQUALS = re.compile(r"[=≈][ *$]*$")
_VERB = re.compile(r"\b(?:is|are|be|was|equals?|gives?|get|makes?|leaves?|total(?: of)?)[ :*$]*(?:\w+ly |about )?$")
_SYMBOLIC_AFTER = re.compile(r" ?(?:\\pi|π|\\sqrt|√|[+×÷] ?\d|[*x] \d|[-/] \d|!\w)")
_SYMBOLIC_BEFORE = re.compile(r"(?:\\sqrt\{?|√\(?|sqrt\(|\}\{|[<>≤≥] ?|(?:more|less|greater|fewer) than )$")
_LIST_NUMBER = re.compile(r"^ ?(?:[*#]+ ?)?(?:Step )?\d{1,2}[.):] (?=\S)", re.MULTILINE)


class Number(ShortAnswer, frozen=True):
    """The reply's final number equals `expected`, within `tolerance` or a share `relative` of it."""

    tolerance: float = 0.0
    relative: float = 0.0

    def validate(self, case: Case) -> None:
        _expected(case)

    def score(self, case: Case, attempt: Attempt) -> Score:
        expected = _expected(case)
        found = final_numbers(attempt.answer, case.prompt)
        if not found:
            return Score.unanswered("the reply gives no number as its answer")
        matches = [self._matches(each, expected) for each in found]
        if len(found) > 1 and not all(matches):
            return Score.unanswered("the reply offers more than one number")
        return Score.of(matches[0], f"the answer is {_show(found[0].value)}, not {case.expected}")

    def _matches(self, found: Numeral, expected: Numeral) -> bool:
        pairs = [(found.value, expected.value)]
        if found.percent and not expected.percent and abs(expected.value) < 1:
            pairs.append((found.value / 100, expected.value))
        if expected.percent and not found.percent:
            pairs.append((found.value, expected.value / 100))
        share = Fraction(str(self.relative)) if self.relative else 0
        slack = Fraction(str(self.tolerance)) if self.tolerance else 0
        return any(a == b or abs(a - b) <= max(slack, abs(b) * max(share, _rounding(b))) for a, b in pairs)


def _rounding(expected: Fraction) -> Fraction:
    """A spreadsheet keeps 15 digits of a third. Whole numbers are exact."""
    return Fraction(0) if expected.denominator == 1 else _ROUNDING


def _expected(case: Case) -> Numeral:
    if (number := plain_number(expected_of(case))) is None:
        raise ValueError(f"the check is number, but {case.expected!r} is not one")
    return number


def _show(value: Fraction) -> str:
    return f"{float(value):.10g}" if abs(value) < 1e300 else "a huge number"


def final_numbers(reply: str, prompt: str = "") -> list[Numeral]:
    """The reply's answer: one number, several where it hedges, none where it gives none."""
    text = within_reach(reply)
    for statement in statements(text):
        sentence = next(iter(sentences(tidy(statement))), "")
        if found := _in_sentence(sentence, prompt, stated=True):
            return _correction(text, statement, prompt) or found
        if numerals(sentence):
            return []  # an expression or a bound, which an earlier step must not stand in for
    return _unstated(text, prompt)


def _correction(text: str, statement: str, prompt: str) -> list[Numeral]:
    """A stated answer can be withdrawn without another being stated: "Wait, it should be 12"."""
    after = text.rpartition(statement)[2] if statement in text else ""
    doubt = SECOND_THOUGHTS.search(after)
    withdrawn = doubt and re.search(r"\b(?:no|wrong|should be|meant?|mistake|incorrect|actually)\b", after, re.I)
    return _unstated(after, prompt) if withdrawn else []


def _unstated(text: str, prompt: str) -> list[Numeral]:
    parts = sentences(_LIST_NUMBER.sub("", tidy(without_latex(text[-3000:]))))
    with_numbers = [part for part in parts if numerals(part) and not part.rstrip().endswith("?")]
    if not with_numbers:
        return _in_sentence(parts[-1], prompt, stated=False) if parts else []
    first, last = with_numbers[0], with_numbers[-1]
    opens_with_answer = first is parts[0] and plain_number(first.strip(" *_.")) is not None
    if opens_with_answer and not (SECOND_THOUGHTS.search(text) or _CONCLUSION.search(last)):
        return _in_sentence(first, prompt, stated=False)
    for sentence in reversed(with_numbers[-3:]):
        if found := _in_sentence(sentence, prompt, stated=False):
            return found
        if not denied(sentence, numerals(sentence)[0].start):
            break
    return []


def _in_sentence(sentence: str, prompt: str, *, stated: bool) -> list[Numeral]:
    for shorter in (_ASIDE.sub("", sentence), _main_clause(sentence)):
        if numerals(shorter):
            sentence = _main_clause(shorter)
            break
    words = [] if numerals(sentence) else spelled(sentence)
    if not stated:  # "one" is a pronoun more often than an answer
        words = [each for each in words if each.value != 1 or len(sentence.split()) < 2]
    found = [each for each in numerals(sentence) or words if not denied(sentence, each.start)]
    if not found:
        return []
    chosen = _choose(sentence, found, prompt, stated)
    if _SYMBOLIC_AFTER.match(sentence, chosen.end) or _SYMBOLIC_BEFORE.search(sentence[: chosen.start]):
        return []
    for left, right in pairwise(found):
        if chosen in (left, right) and _are_alternatives(sentence, left, right):
            return [left, right]
    return [chosen]


def _main_clause(sentence: str) -> str:
    reason = _REASON.search(sentence)
    if (
        not reason
        or _CONCLUSION.search(sentence, reason.end())
        or re.match(r"which (?:is|equals|gives|m)", sentence[reason.start() :])
    ):
        return sentence
    return sentence[: reason.start()] if numerals(sentence[: reason.start()]) else sentence


def _choose(sentence: str, found: list[Numeral], prompt: str, stated: bool) -> Numeral:
    if len(found) == 1:
        return found[0]
    first = found[0]
    is_calculation = re.match(r"[^a-z,]*[=≈]|[^,]{0,12} ?[-+×÷*x/] ?\W?\d[^=]*=", sentence[first.end :], re.I)
    if stated and _LEAD_IN.fullmatch(sentence[: first.start]) and not is_calculation:
        return first
    bold = [each for each in found if sentence.count("**", 0, each.start) % 2]
    results = [each for each in found if _EQUALS.search(sentence[: each.start])]
    if len(bold) == 1:
        return bold[0]
    given = {each.value for each in numerals(tidy(prompt[-3000:]))}
    if results:
        later = [each for each in found if each.start > results[-1].start and each.value not in given]
        return (later or results)[-1]
    fresh = [each for each in found if each.value not in given] or found
    return ([each for each in fresh if _VERB.search(sentence[: each.start])] or fresh)[-1]


def _are_alternatives(sentence: str, left: Numeral, right: Numeral) -> bool:
    between, before = sentence[left.end : right.start], sentence[: left.start].rstrip(" *$").lower()
    if before.endswith("between"):
        return " and " in between
    same = left.value / (100 if left.percent else 1) == right.value / (100 if right.percent else 1)
    rounded = left.value.denominator > 1 < right.value.denominator and abs(left.value - right.value) < 0.01
    movement = before.endswith(("from", "add", "adding")) and " to " in between
    movement = movement or bool(_BECOMES.search(between))
    return not (same or rounded or movement) and bool(_ALTERNATIVE.fullmatch(between))
