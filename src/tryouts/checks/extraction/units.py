"""Read the unit or currency beside a number. Their names come from Unicode's CLDR, and their sizes from Pint."""

import re
import unicodedata
from contextlib import suppress
from fractions import Fraction
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

from babel import Locale
from babel.numbers import get_currency_name, get_territory_currencies
from babel.units import format_unit

from .numerals import Numeral
from .words import STOP_WORDS, UNSPACED

if TYPE_CHECKING:
    from .languages import Language

Units = frozenset[str]  # all that a name may mean: "pounds" is mass-pound and money-GBP

_MAX_NAME_CHARS = 40
_CENT = "money-cent"
_DEGREES = frozenset({"angle-degree", "temperature-celsius", "temperature-fahrenheit"})
_UNLISTED = {
    **dict.fromkeys(("cent", "cents", "pence", "¢"), frozenset({_CENT})),
    **dict.fromkeys(("°", "degree", "degrees", "grad", "度", "도"), _DEGREES),
    **dict.fromkeys(("celsius", "° C", "degrees C", "degrees centigrade"), frozenset({"temperature-celsius"})),
    **dict.fromkeys(("fahrenheit", "° F", "degrees F"), frozenset({"temperature-fahrenheit"})),
    **dict.fromkeys(("kilo", "kilos", "公斤"), frozenset({"mass-kilogram"})),
    **dict.fromkeys(("千米", "キロ"), frozenset({"length-kilometer"})),
    "h": frozenset({"duration-hour"}),
    "s": frozenset({"duration-second"}),
    "mcg": frozenset({"mass-microgram"}),
    "руб": frozenset({"money-RUB"}),
    "lbs": frozenset({"mass-pound"}),
    "kph": frozenset({"speed-kilometer-per-hour"}),
}
_NOUN_FIRST = ("es", "fr", "it", "pl", "pt")
_NOT_UNITS = ("concentr-percent", "concentr-item", "concentr-part", "graphics-dot", "length-point", "duration-quarter")


class Quantity(NamedTuple):
    number: Numeral
    units: Units  # empty if the number stands bare, or before a word that is no unit
    end: int  # of its unit, in the number's sentence

    @property
    def is_money(self) -> bool:
        return any(unit.startswith("money") for unit in self.units)

    def value_in(self, units: Units) -> Fraction | None:
        """Return the value in any of these units, or None if it cannot be converted to them."""
        if self.units & units:
            return self.number.value
        if _CENT in self.units | units:
            are_money = self.is_money and any(unit.startswith("money") for unit in units)
            return self.number.value * Fraction(100) ** (1 if _CENT in units else -1) if are_money else None
        pairs = ((ours, theirs) for ours in sorted(self.units) for theirs in sorted(units))
        for ours, theirs in pairs:
            if (kind := ours.partition("-")[0]) == theirs.partition("-")[0] and kind != "money":
                return _convert(self.number.value, ours, theirs)
        return None


def quantity_of(number: Numeral, language: "Language | None" = None) -> Quantity:
    """Return the number with the currency sign before it, or else the longest name of a unit that follows it."""
    names, sentence = _names(language), number.sentence
    lead = re.search(r"[A-Z]{0,3}\$? ?$", sentence[: number.start])
    sign = re.match(r"-?([^\w\s.]?)", sentence[number.start :])
    assert lead and sign
    for name in (lead[0] + sign[1], sign[1], lead[0].strip()):
        if money := frozenset(unit for unit in names.get(name, ()) if unit.startswith("money")):
            return Quantity(number, money, number.end)
    rest = sentence[number.end : number.end + _MAX_NAME_CHARS]
    ends = re.finditer(rf"(?<=[{UNSPACED}])|(?<=\S)(?![\w/^]|-\w)|(?<=[a-z])(?=\d+ ?[a-z])", rest)
    for end in reversed([match.start() for match in ends]):
        name = _tidy_name(rest[:end])
        is_preposition = name in STOP_WORDS and re.match(r" \w", rest[end:]) and len(name) > 1  # "5 in all"
        if (units := names.get(name) or names.get(name.lower())) and not is_preposition:
            return Quantity(number, units, number.end + end)
    return Quantity(number, frozenset(), number.end)


def units_named(text: str, language: "Language | None" = None) -> Units:
    """Return the units that a question names, such as "hours" or "km". Beside "Celsius", "degrees" adds none."""
    names, words = _names(language), re.findall(rf"[{UNSPACED}]|[^\s\d,.?:()]+", text)
    phrases = (
        gap.join(words[start : start + n]) for start in range(len(words)) for n in (1, 2, 3) for gap in (" ", "")
    )
    found = (names.get(_tidy_name(phrase), ()) for phrase in phrases if phrase.lower() not in STOP_WORDS)
    meanings = set(map(frozenset, filter(None, found)))
    return frozenset(unit for units in meanings if not any(other < units for other in meanings) for unit in units)


def _tidy_name(name: str) -> str:
    """Write "Kilometres" and "m^2" as the table of names does. Short symbols keep their case: mW is not MW."""
    name = " ".join(unicodedata.normalize("NFKC", name).strip(" *-.").replace("^", "").split())
    return name.lower() if len(name) > 3 else name


@cache
def _names(language: "Language | None") -> dict[str, Units]:
    """Return the units and currencies by each of their names, in English and in the language."""
    names: dict[str, Units] = {}

    def add(name: str, unit: str) -> None:
        for form in {name, language.gloss(name) if language else name}:
            if form := _tidy_name(form):
                names[form] = names.get(form, frozenset()) | {unit}

    currencies = {code for territory in Locale("en").territories for code in get_territory_currencies(str(territory))}
    for locale in (Locale("en"), Locale("en", "GB"), *([Locale(language.code)] if language else [])):
        for unit in Locale("en").unit_display_names.keys() - _NOT_UNITS:
            for count in (1, 2, 5):
                for length in ("long", "short"):
                    written = format_unit(count, unit, length, locale=locale)
                    add(written[1:] if written.startswith(str(count)) else "", unit)
        for code in currencies:
            spelled = {get_currency_name(code, count, locale) for count in (1, 2, 5)}
            nouns = {name.split()[0 if locale.language in _NOUN_FIRST else -1] for name in spelled}  # "dollars"
            for name in (code, locale.currency_symbols.get(code, ""), *spelled, *nouns):
                add(name, f"money-{code}")
    lower = {name.lower(): units for name, units in names.items() if name.lower() not in STOP_WORDS and len(name) > 1}
    return lower | names | _UNLISTED


def _convert(value: Fraction, ours: str, theirs: str) -> Fraction | None:
    from pint.errors import PintError

    source, target = (unit.partition("-")[2].replace("-", " ") for unit in (ours, theirs))
    with suppress(PintError, OverflowError):
        return Fraction(f"{_registry().Quantity(float(value), source).to(target).magnitude:.12g}")
    return None


@cache
def _registry() -> Any:
    import pint

    return pint.UnitRegistry()
