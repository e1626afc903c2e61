"""Compare a reply's final number with the expected one by value, and by its unit if it has one."""

import re
from fractions import Fraction
from typing import TYPE_CHECKING, Annotated

from msgspec import Meta

from ...records import Attempt, Case, Score
from ..common import require_expected, shorten
from ..extraction.answers import is_negated
from ..extraction.exchange import Exchange, in_english
from ..extraction.final_number import final_numbers, prompt_values, word_after
from ..extraction.numerals import Numeral, leading_number, numerals, plain_number, spelled
from ..extraction.questions import asks_for_a_year, last_question
from ..extraction.rival_numbers import rival_numbers
from ..extraction.words import stems
from .base import ShortAnswer

if TYPE_CHECKING:
    from ..extraction.units import Quantity

_ROUNDING = Fraction(1, 10**11)  # a spreadsheet keeps only 15 digits of a third, and a conversion 12
_NEARLY = Fraction(1, 20)  # within this, another unit's figure may be the expected one, rounded
_NOT_A_SHARE = re.compile(r"\d[\d.,]*+(?! ?(?:%|percent|(?:-|or|to) ?[\d.]+ ?%))")
_OPENS_WITH_A_NUMBER = re.compile(r"(?:[A-Z]{1,3} ?|\\\w+)?\W{0,3}[\d½⅓⅔¼¾⅕⅛]")
_BOUND_BEFORE = re.compile(
    r"(?i)(?:^|\b(?:is|was|are|were|costs?|just|well) |: )\W*(under|over|below|above|up to) \W?$"
)
_BOUND_BEFORE_A_YEAR = re.compile(r"(?i)\b(before|after) $")
_QUALIFIER_AFTER = re.compile(
    r" ?(‰|per mille|B\.?C\b|BCE\b|(?:percentage|basis) points?\b|or (?:more|less)\b"
    r"|^\+(?! ?[\w($\\])|^\.\d|多|\w?以[上下])"
)
_SHARE_OR_RANK = re.compile(r"(%|percent|(?<=\d)(?:st|nd|rd|th))\W?$")
_ASKS_FOR_A_COUNT = re.compile(r"(?i)\bhow (?:many|old|long|far)\b|\d ?(?:[+×*÷]|plus|minus|times|divided by) ?\d")
_MENTIONS_A_SHARE = re.compile(r"(?i)%|per ?cent")
_ASKED_UNIT = re.compile(r"\b(?:how many|in) ([\w°/]+(?: per)?(?: \w+)?)", re.IGNORECASE)


class Number(ShortAnswer, frozen=True):
    """The reply's final number equals `expected`, within `tolerance` or a share `relative` of it.

    If `expected` has a unit or a currency, the reply's must be the same, or convert to it.
    """

    tolerance: Annotated[float, Meta(ge=0, le=1e300)] = 0.0
    relative: Annotated[float, Meta(ge=0, le=1e300)] = 0.0

    def validate(self, case: Case) -> None:
        _expected(case)

    def score(self, case: Case, attempt: Attempt) -> Score:
        (expected, units), exchange = _expected(case), in_english(case.prompt, attempt.answer, numbers=True)
        found = final_numbers(exchange.reply, exchange.prompt)
        if expected.percent and not any(number.percent for number in found) and "%" in exchange.reply:
            found = final_numbers(_NOT_A_SHARE.sub("some", exchange.reply), exchange.prompt) or found
        if not found:
            return Score.unanswered("the reply gives no number as its answer")
        if len(found) == 1 and not units and _in_unasked_unit(exchange, found[0]):
            found = _in_asked_unit(exchange, found[0].sentence)[-1:] or found
        matches = [self._within_tolerance(number, expected) for number in found]
        if len(found) > 1 and not all(matches):
            return Score.unanswered("the reply offers more than one number")
        if matches[0] and (word := _qualifier(found[0], exchange.prompt, expected.percent or 0 < expected.value < 1)):
            return Score.unsure(f"the number is right, but {word!r} may change what it means")
        rivals = [each for each in rival_numbers(exchange, found[0]) if not _in_unasked_unit(exchange, each)]
        if any(self._within_tolerance(rival, expected) != matches[0] for rival in rivals):
            return Score.unsure(f"only a reader can tell which number {shorten(attempt.answer)} gives as its answer")
        if units:
            return self._score_quantity(case, exchange, found[0], expected, units)
        if matches[0] and (other := _in_unasked_unit(exchange, found[0])):
            return Score(0.0, f"the answer is {_written(other)}, which is not in the unit that was asked for")
        shown = f"{float(found[0].value):.10g}" if abs(found[0].value) < 1e300 else "a huge number"
        return Score.of(matches[0], f"the answer is {shown}, not {case.expected}")

    def _score_quantity(
        self, case: Case, exchange: Exchange, found: Numeral, expected: Numeral, units: frozenset[str]
    ) -> Score:
        from ..extraction.units import quantity_of, units_named

        given = quantity_of(found, exchange.language)
        reason = f"the answer is {_written(given)}, not {case.expected}"
        if not given.units:
            if not self._within_tolerance(found, expected):
                return Score(0.0, reason)
            is_implied = any(unit.startswith("money") for unit in units)
            is_implied = is_implied or bool(units & units_named(last_question(exchange.prompt), exchange.language))
            if is_implied and not word_after(found.sentence, found):
                return Score(1.0)
            return Score.unsure(f"the number is right, but the reply does not give the unit of {case.expected}")
        if (value := _whole_value(given, units, exchange)) is None:
            return Score(0.0, reason)
        if self._within_tolerance(found._replace(value=value), expected):
            return Score(1.0)
        if not given.units & units and abs(value - expected.value) <= _NEARLY * abs(expected.value):
            if re.search(rf"(?<![\d.]){re.escape(require_expected(case))}(?!\w)", exchange.reply):
                return Score(1.0)  # "3.1 miles (5 km)"
            return Score.unsure(f"the answer is {_written(given)}, which is only about {case.expected}")
        return Score(0.0, reason)

    def _within_tolerance(self, found: Numeral, expected: Numeral) -> bool:
        pairs = [(found.value, expected.value)]
        if found.percent and not expected.percent and abs(expected.value) < 1:
            pairs.append((found.value / 100, expected.value))
        if expected.percent and not found.percent:
            pairs.append((found.value, expected.value / 100))
        share = Fraction(str(self.relative)) if self.relative else 0
        slack = Fraction(str(self.tolerance)) if self.tolerance else 0
        for value, target in pairs:
            rounding = 0 if target.denominator == 1 else _ROUNDING
            if value == target or abs(value - target) <= max(slack, abs(target) * max(share, rounding)):
                return True
        return False


def expected_quantity(expected: str, prompt: str) -> tuple[Numeral, frozenset[str]] | None:
    """Parse a value such as "42", "£10", "5 km", "four" or "3万" into its number and what its unit may mean.

    A noun that the question counts, as in "12 eggs", is no unit. Return None if the value is anything more.
    """
    if expected.isascii() and expected.isdigit() and len(expected) < 100:  # the usual value, which needs no parser
        return Numeral(Fraction(int(expected)), 0, len(expected), sentence=expected), frozenset()
    if expected[-1].isdigit() and expected.lstrip("+-−.")[0].isdigit() and (number := plain_number(expected)):
        return number, frozenset()
    if len(expected) > 40 or not (_OPENS_WITH_A_NUMBER.match(expected) or spelled(expected)):
        return None
    exchange = in_english(prompt, expected, numbers=True)
    if not (number := leading_number(exchange.reply)):
        return None
    rest = number.sentence[number.end :]
    if not number.start and number.sentence[0].isalnum() and not rest:
        return number, frozenset()
    from ..extraction.units import quantity_of

    quantity = quantity_of(number, exchange.language)
    if not number.sentence[quantity.end :].strip(" .") and (quantity.units or not number.start):
        return number, quantity.units
    is_counted = not number.start and re.fullmatch(r" [a-z]+", rest) and stems(rest) & stems(last_question(prompt))
    return (number, frozenset()) if is_counted else None


def _expected(case: Case) -> tuple[Numeral, frozenset[str]]:
    if (found := expected_quantity(require_expected(case), case.prompt)) is None:
        raise ValueError(f"the check is number, but {case.expected!r} is not one")
    return found


def _qualifier(number: Numeral, prompt: str, expects_share: bool) -> str:
    """Return a word beside the number that makes it a bound or another thing, unless the prompt has that word too."""
    before, after = number.sentence[: number.start][-40:], number.sentence[number.end :]
    found = _BOUND_BEFORE.search(before) or _QUALIFIER_AFTER.match(after)
    if not found and 1000 <= number.value <= 2200 and asks_for_a_year(prompt):
        found = _BOUND_BEFORE_A_YEAR.search(before) or re.match(r"('?s)\b", after)
    if not found and (mark := _SHARE_OR_RANK.search(number.sentence[: number.end + (0 if number.percent else 3)])):
        is_count = _ASKS_FOR_A_COUNT.search(last_question(prompt)) and not _MENTIONS_A_SHARE.search(prompt[-3000:])
        return mark[1] if is_count and not expects_share else ""
    is_given = found and re.search(rf"(?i)(?<![a-z']){re.escape(found[1])}(?![a-z])", prompt[-3000:])
    return found[1] if found and not is_given else ""


def _written(quantity: "Quantity") -> str:
    return quantity.number.sentence[quantity.number.start : quantity.end][:80].strip()


def _whole_value(given: "Quantity", units: frozenset[str], exchange: Exchange) -> Fraction | None:
    """Return the quantity's value in the units, with that of its other parts, as in "1 hour and 30 minutes"."""
    from ..extraction.units import quantity_of

    sentence, runs = given.number.sentence, list[list["Quantity"]]()
    for number in numerals(sentence) or spelled(sentence):
        part, last = quantity_of(number, exchange.language), runs[-1][-1] if runs else None
        follows = last and re.fullmatch(r" ?(?:and )?", sentence[last.end : number.start])
        if last and follows and last.units != part.units and part.value_in(last.units) is not None:
            runs[-1].append(part)
        else:
            runs.append([part])
    values = [part.value_in(units) for part in next((run for run in runs if given in run), [given])]
    return None if None in values else sum(filter(None, values), Fraction())


def _in_unasked_unit(exchange: Exchange, number: Numeral) -> "Quantity | None":
    """Return the quantity if the question asks for one unit, and the reply gives its number in another of that kind."""
    if not (word := word_after(number.sentence, number)) or not (asked := _asked_unit(exchange)):
        return None
    if word in stems(asked) and not re.search("/| per ", asked):
        return None
    from ..extraction.units import quantity_of, units_named

    given, wanted = quantity_of(number, exchange.language), units_named(asked, exchange.language)
    kinds = {unit.partition("-")[0] for unit in wanted}
    is_comparable = any(unit.partition("-")[0] in kinds for unit in given.units)
    return given if is_comparable and given.units.isdisjoint(wanted) else None


def _in_asked_unit(exchange: Exchange, sentence: str) -> list[Numeral]:
    """Return the numbers that a sentence gives in the question's unit, and that are not the question's own."""
    from ..extraction.units import quantity_of, units_named

    wanted = units_named(_asked_unit(exchange), exchange.language)
    new = (number for number in numerals(sentence) if number.value not in prompt_values(exchange.prompt))
    asserted = (number for number in new if not is_negated(sentence, number.start))
    return [number for number in asserted if quantity_of(number, exchange.language).units & wanted]


def _asked_unit(exchange: Exchange) -> str:
    return " ".join(_ASKED_UNIT.findall(last_question(exchange.prompt)))
