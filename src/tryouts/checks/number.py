"""The reply's final number, compared by value."""

import re
from fractions import Fraction
from functools import lru_cache
from itertools import pairwise
from typing import Annotated

from msgspec import Meta

from ..records import Attempt, Case, Score
from .extraction.answers import (
    COUNTERFACTUAL,
    LITTLE_WORDS,
    SECOND_THOUGHTS,
    ShortAnswer,
    asks_for_a_year,
    clean_reply,
    counted,
    declines,
    echo,
    is_negated,
    question,
    require_expected,
    retraction,
    sentences,
    stated_answers,
    stem,
    without_latex,
)
from .extraction.numerals import Numeral, numerals, plain_number, spelled, tidy

_ROUNDING = Fraction(1, 10**12)
_LEAD_IN = re.compile(r"(?:\W|_|about|approximately|roughly|exactly|around|therefore|thus|just|then|also)*", re.I)
_ASIDE = re.compile(r"(?<=\S) \([^()]*\)(?! ?[-+×*/=])|(?<=[a-z])\[\d\]|(?<=\d) \[\d\]")
_REMARK = re.compile(
    r"[\W_]*(?:(?:to |let['’]s |let me |we can |quick |sanity )?(?:double.)?(?:check|verify)\**[:,]|verification"
    r"|note\**:|let me know|feel free|fun fact|remember\b|this means it\b|confidence\**:"
    r"|I(?:['’]| a)m \d+% (?:sure|certain|confident))",
    re.IGNORECASE,
)
_REJECTED = re.compile(r"\** (?:is|was) (?:wrong|incorrect|not (?:the answer|correct|right))")
_REASON = re.compile(
    r"\b(?:because|since|given that|which|assuming|as there|as we)\b|, (?:as|from|with|not|unlike)\b|; ", re.I
)
_CONCLUSION = re.compile(r"(?:\b(?:so|thus|therefore|hence|together|altogether|total|result|sum)\b|^A:)", re.I)
_ALTERNATIVE = re.compile(
    r"(?:[^\d.,;=]{0,16}?,? or|[^\w.,;=]*(?:[a-z/]+ ?)??[ *]to)(?: maybe| perhaps| possibly)?[ *$]*|, maybe | ?[-–] ?",
    re.I,
)
_BECOMES = re.compile(r"\b(?:round(?:s|ed)?(?: up| down| off)?|simplifies|reduces|converts|equal|equivalent) to\b")
_EQUALS = re.compile(r"[=≈][ *$]*$")
_VERB = re.compile(
    r"\b(?:is|are|be|was|equals?|gives?|get|makes?|leaves?|total(?: of| to)?|comes to)[ :*$]*(?:\w+ly |about )?$"
)
_SYMBOLIC_AFTER = re.compile(r" ?(?:\\pi|π|\\sqrt|√|:\d|[+×÷] ?\d|[*x] \d|[-/] \d|!\w|\}\{|(?<=\d)[xyn]\b(?! ?\d))")
_SYMBOLIC_BEFORE = re.compile(
    r"(?:\\sqrt\{?|√\(?|sqrt\(|\}\{|[<>≤≥] ?|(?<![\d ])±|(?<!\d) ±|(?:more|less|greater|fewer) than )$"
)
_IN_OTHER_WORDS = re.compile(r"[^\d,]{0,20},? (?:or(?: about| roughly)?|i\.e\.,?|which is (?:about|roughly)) [*$]*")
_WHEN = re.compile(r"\b(?:[Ii]n|[Ss]ince|as of|a) (?:1[5-9]|20)\d\d\b(?![.,]\d)")
_UNIT = re.compile(r"[* ]*([^\W\d_]+|°\w?)")
_LABELLED_OPTION = re.compile(r"^[^\w\n]{0,4}[A-J][.)] ", re.MULTILINE)
_LIST_NUMBER = re.compile(r"^ ?(?:[*#]+ ?)?(?:Step )?\d{1,2}[.):] (?=\S)", re.MULTILINE)


class Number(ShortAnswer, frozen=True):
    """The reply's final number equals `expected`, within `tolerance` or a share `relative` of it."""

    tolerance: Annotated[float, Meta(ge=0, le=1e300)] = 0.0
    relative: Annotated[float, Meta(ge=0, le=1e300)] = 0.0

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
    if (number := plain_number(require_expected(case))) is None:
        raise ValueError(f"the check is number, but {case.expected!r} is not one")
    return number


def _show(value: Fraction) -> str:
    return f"{float(value):.10g}" if abs(value) < 1e300 else "a huge number"


def final_numbers(reply: str, prompt: str = "") -> list[Numeral]:
    """The reply's answer: one number, several where it hedges, none where it gives none."""
    text = clean_reply(reply)
    for statement in stated_answers(text):
        sentence = next(iter(sentences(tidy(statement))), "")
        if found := _in_sentence(sentence, prompt, stated=True):
            return _unstated(retraction(text, statement), prompt) or _worked_on(text, statement, found, prompt) or found
        if numerals(sentence) or declines(sentence):
            return []  # an expression, a bound or a refusal, which an earlier step must not stand in for
    if len(_LABELLED_OPTION.findall(text)) == len(text.split("\n")) > 1:
        return []  # it writes options instead of an answer
    return _unstated(text, prompt)


def _worked_on(text: str, statement: str, found: list[Numeral], prompt: str) -> list[Numeral]:
    """The result, where "Answer:" only opens the working: with a first step, or with the question's own numbers."""
    is_step = _LIST_NUMBER.match(statement) and re.search(r"^[^\w\n]{0,8}(?:Step )?2[.):]", text, re.MULTILINE)
    if not is_step and (_LEAD_IN.fullmatch(statement[: found[0].start]) or found[0].value not in _given(prompt)):
        return []
    result = _unstated(text[max(0, text.rfind(statement)) :], prompt)
    return [each for each in result if is_step or each.value not in _given(prompt)]


@lru_cache(maxsize=32)
def _given(prompt: str) -> set[Fraction]:
    return {each.value for each in numerals(tidy(prompt[-3000:]))}


def _unstated(text: str, prompt: str) -> list[Numeral]:
    text = _LIST_NUMBER.sub("", tidy(without_latex(text[-3000:])))
    if not asks_for_a_year(prompt) and not _given(prompt) and numerals(undated := _WHEN.sub("", text)):
        text = undated
    parts = sentences(text)
    parts = [part for part in parts if not part.rstrip().endswith("?")]
    if opening := _answered_at_once(parts, prompt):
        return opening
    with_numbers = [part for part in parts if numerals(part)]
    if not with_numbers:
        return _in_sentence(parts[-1], prompt, stated=False) if parts else []
    settled = len(with_numbers) > 1 and not SECOND_THOUGHTS.search(text)
    while len(with_numbers) > 1 and _is_remark(with_numbers[-1]) and (settled or _confirms(*with_numbers[-2:])):
        with_numbers.pop()
    first, *later = with_numbers
    if settled and later and first is parts[0] and _only_explained(first, later, prompt):
        return _in_sentence(first, prompt, stated=False)
    for sentence in reversed(with_numbers[-3:]):
        if found := _in_sentence(sentence, prompt, stated=False):
            return found
        if _is_asserted(sentence, numerals(sentence)[0]):
            break
    return []


def _answered_at_once(parts: list[str], prompt: str) -> list[Numeral]:
    """The new number of a first sentence that answers in the question's words, where no working follows."""
    rest = " ".join(parts[1:])
    if not rest or "=" in parts[0] or _CONCLUSION.search(rest) or SECOND_THOUGHTS.search(rest):
        return []
    found = _in_sentence(parts[0], prompt, stated=False)
    if len(found) != 1 or found[0].value in _given(prompt):
        return []
    only_checks = {each.value for each in numerals(rest)} == _given(prompt) | {found[0].value}
    if only_checks and _as_asked(parts[0], found, prompt):
        return found
    if "=" in rest:
        return []
    if not re.search(r"\w", parts[0][: found[0].start] + parts[0][found[0].end :]):
        return found
    if asks_for_a_year(prompt) and not _given(prompt):
        return found if _is_year(found[0]) and echo(prompt, parts[0]) >= echo(prompt, rest) else []
    rivals = [part for part in parts[1:] if (numerals(part) or spelled(part)) and not part.startswith("If ")]
    closest = max((echo(prompt, part) for part in rivals), default=0)
    is_calculation = _given(prompt) or spelled(question(prompt))
    if is_calculation and (closest or any(re.search(r"\d\W*$", part) for part in rivals)):
        return []
    in_other_unit = counted(prompt) and _unit(parts[0], found[0]) != counted(prompt)
    return found if not in_other_unit and closest < echo(prompt, parts[0]) >= 0.5 else []


def _is_year(number: Numeral) -> bool:
    return 1000 <= number.value <= 2200 and number.end - number.start == 4


def _unit(sentence: str, number: Numeral) -> str:
    word = _UNIT.match(sentence, number.end)
    return stem(word[1]) if word and word[1].lower() not in LITTLE_WORDS else ""


def _is_remark(sentence: str) -> bool:
    return bool(_REMARK.match(sentence) or COUNTERFACTUAL.match(sentence))


def _confirms(sentence: str, remark: str) -> bool:
    """Whether a check works back from the sentence's result."""
    return numerals(sentence)[-1].value in [each.value for each in numerals(remark.replace("/", "÷"))[:1]]


def _only_explained(first: str, later: list[str], prompt: str) -> bool:
    """Whether the reply opens with its answer: a bare number, or a new one that only the question's numbers follow."""
    if _CONCLUSION.search(later[-1]):
        return False
    if plain_number(first.strip(" *_.")):
        return True
    given, rest = _given(prompt), " ".join(later)
    answers = {each.value for each in numerals(first)} - given
    repeated = {each.value for each in numerals(rest)} - answers
    return len(answers) == 1 and "=" not in first + rest and len(repeated) > 1 and repeated <= given


def _in_sentence(sentence: str, prompt: str, *, stated: bool) -> list[Numeral]:
    for shorter in (_ASIDE.sub("", sentence), _main_clause(sentence)):
        if numerals(shorter) or not numerals(sentence):
            sentence = _main_clause(shorter)
            break
    digits, words = numerals(sentence), spelled(sentence)
    if digits:  # which win, unless they only repeat the question
        words = [each for each in words if each.value not in _given(prompt)]
        if asked := _as_asked(sentence, words, prompt):
            digits, words = digits if _as_asked(sentence, digits, prompt) or "=" in sentence else [], asked
        elif words := [each for each in words if each.value > 10]:
            digits = [] if {each.value for each in digits} <= _given(prompt) else digits
    if not stated:  # "one" is a pronoun more often than an answer
        words = [each for each in words if each.value != 1 or len(sentence.split()) < 2]
    found = [each for each in digits or words if _is_asserted(sentence, each)]
    if not found:
        return []
    chosen = _choose(sentence, found, prompt, stated)
    if _unit(sentence, chosen) == "dozen" and "dozen" not in prompt and len(found) == 1:
        return [chosen._replace(value=12 * chosen.value)]
    if _SYMBOLIC_AFTER.match(sentence, chosen.end) or _SYMBOLIC_BEFORE.search(sentence[: chosen.start]):
        return []
    for left, right in pairwise(found):
        if chosen in (left, right) and _are_alternatives(sentence, left, right):
            return [left, right]
    return [chosen]


def _as_asked(sentence: str, found: list[Numeral], prompt: str) -> list[Numeral]:
    """Those that count what the question counts, or that are years where it asks for one."""
    if asks_for_a_year(prompt):
        return list(filter(_is_year, found))
    return [each for each in found if _unit(sentence, each) == unit] if (unit := counted(prompt)) else []


def _is_asserted(sentence: str, number: Numeral) -> bool:
    return not (is_negated(sentence, number.start) or _REJECTED.match(sentence, number.end))


def _main_clause(sentence: str) -> str:
    reason = _REASON.search(sentence)
    if (
        not reason
        or _CONCLUSION.search(sentence, reason.end())
        or re.match(r"which (?:is|equals|gives|m)", sentence[reason.start() :])
    ):
        return sentence
    clause = sentence[: reason.start()]
    found = numerals(clause) or ([] if numerals(sentence) else [each for each in spelled(clause) if each.value != 1])
    return clause if any(_is_asserted(clause, each) for each in found) else sentence


def _choose(sentence: str, found: list[Numeral], prompt: str, stated: bool) -> Numeral:
    if len(found) == 1:
        return found[0]
    first = found[0]
    is_calculation = re.match(r"[^a-z,]*[=≈]|[^,]{0,12} ?[-+×÷*x/] ?\W?\d[^=]*=", sentence[first.end :], re.I)
    in_dozens = _unit(sentence, first) == "dozen" and found[1].value == 12 * first.value
    only_repeats = first.value in _given(prompt) and _VERB.search(sentence[: found[-1].start])
    if stated and _LEAD_IN.fullmatch(sentence[: first.start]) and not is_calculation and not only_repeats:
        return found[1] if in_dozens and "dozen" not in prompt else first
    label_end = 2 * (sentence.startswith("**") and sentence.count("**") % 2)  # as in "**Answer:** ..."
    bold = [each for each in found if sentence.count("**", label_end, each.start) % 2]
    results = [each for each in found if _EQUALS.search(sentence[: each.start])]
    if len(bold) == 1:
        return bold[0]
    given = _given(prompt)
    if results:
        later = [each for each in found if each.start > results[-1].start and each.value not in given]
        return (later or results)[-1]
    fresh = [each for each in found if each.value not in given] or found
    restated = {right for left, right in pairwise(fresh) if _is_restatement(sentence, left, right)}
    asked = _as_asked(sentence, fresh, prompt)
    if not asks_for_a_year(prompt) and not _unit(sentence, fresh[-1]):
        asked = []  # in "11 stickers, then 20" the unit goes without saying
    plain = [each for each in fresh if each in asked or each not in restated]
    after_verb = [each for each in plain if _VERB.search(sentence[: each.start])]
    return ([each for each in after_verb if each in asked] or after_verb or asked or plain)[-1]


def _is_restatement(sentence: str, left: Numeral, right: Numeral) -> bool:
    """Whether the second is the first in another unit: "150 minutes, or 2.5 hours"."""
    unit, between = _unit(sentence, right), sentence[left.end : right.start]
    is_other_unit = unit and unit != _unit(sentence, left) and (_unit(sentence, left) or between.startswith(","))
    return bool(is_other_unit and _IN_OTHER_WORDS.fullmatch(between))


def _are_alternatives(sentence: str, left: Numeral, right: Numeral) -> bool:
    between, before = sentence[left.end : right.start], sentence[: left.start].rstrip(" *$").lower()
    if before.endswith("between"):
        return " and " in between
    same = left.value / (100 if left.percent else 1) == right.value / (100 if right.percent else 1)
    rounded = left.value.denominator > 1 < right.value.denominator and abs(left.value - right.value) < 0.01
    movement = before.endswith(("from", "add", "adding")) and " to " in between
    movement = movement or bool(_BECOMES.search(between))
    listed = between == ", " and re.fullmatch(r"[\W\d]*", sentence)
    return not (same or rounded or movement or _is_restatement(sentence, left, right)) and bool(
        listed or _ALTERNATIVE.fullmatch(between)
    )
