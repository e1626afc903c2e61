"""Recognise the values that need no source: those that a model proposes, works out from others, or simply knows."""

import re
from collections.abc import Iterator, Sequence
from http import HTTPStatus
from itertools import combinations, permutations

from .guesses import without_commas

_MAX_OPERANDS = 12  # from more numbers than this, almost any other can be made
_MAX_TERMS = 4  # of a sum that leaves some numbers out
_NUMBER = re.compile(r"\d{1,3}(?:,\d{3})+(?:\.\d+)?|\d+(?:\.\d+)?")
_ASKS_FOR_IDEAS = re.compile(
    r"\b(?:suggest|recommend|propos|advi[sc]e|estimate|guess|brainstorm|invent|make up|come up|think of|pick|choose"
    r"|should (?:i|we|it|the)|would you|(?:good|better|best|sensible|reasonable|suitable|right) \w+|an example)"
    r"|^(?:write|draft|give) (?:\w+ )?an? (?:\w+ )?(?:tagline|slogan|title|name|message)",
    re.IGNORECASE,
)
_PROPOSES = re.compile(
    r"\b(?:suggest|recommend|propos|advis|consider\b|try\b|(?:c|w|sh)ould\b|might\b|(?:i|we)['’]d\b|how about|let['’]s"
    r"|for (?:example|instance)|e\.g\.|such as|something like|typical|usual|common(?:ly)?\b|reasonable|sensible)"
    r"|^\W*(?:use|set|add|raise|increase|lower|reduce|start|keep|allow|aim|go with)\b",
    re.IGNORECASE,
)
_ROUGHLY = r"(?:about|around|roughly|approx\w*\.?|nearly|almost|over|under|than|some|near|[~≈])\W{0,3}"
_WORKS_OUT = re.compile(
    r"[=%×]|\b(?:total|sum|in all|altogether|combined|overall|add|mean|average|differen|more|less|fewer|left|remain"
    r"|free|sav|extra|by\b|times|percent|per\b|each|so\b|cost|last|old|age\b|was\b|took)",
    re.IGNORECASE,
)
# The units that a number may have been converted to or from, with the factors between them.
_CONVERSIONS = {
    r"ms|s|(?:milli)?sec\w*|min\w*|h|hours?|days?|weeks?": (7, 24, 60, 1000, 1440, 3600, 60_000, 86400, 3_600_000),
    r"months?|years?": (12, 365),
    r"[kmgt]i?b|\w*bytes?": (1e3, 1e6, 1e9, 1e12, 2**10, 2**20, 2**30, 2**40),
    r"k|thousand|[mb]illion": (1e3, 1e6, 1e9),
    r"k?m|\w*met(?:er|re)s?|ft|feet|mi|miles?": (1000, 3.28084, 1.609344),
    r"kg|lbs?|pounds?": (2.20462,),
    r"%|percent|cents?": (100,),
}
_SPEAKS_OF_HTTP = re.compile(r"\b(?:http|status|respon\w+|returns?|errors?|gets?|redirect\w*)\b", re.IGNORECASE)
_STATUSES = {str(status.value) for status in HTTPStatus}
_INTEGER_LIMITS = {str(2**bits - less) for bits in (7, 8, 15, 16, 31, 32, 53, 63, 64) for less in (0, 1)}
_LOOPBACK = re.compile(r"https?://(?:localhost|127\.0\.0\.1|0\.0\.0\.0)\b")


def asks_for_ideas(prompt: str) -> bool:
    return bool(_ASKS_FOR_IDEAS.search(prompt[-2000:]))


def is_proposal(sentence: str) -> bool:
    return bool(_PROPOSES.search(sentence))


def is_common_knowledge(value: str, sentence: str) -> bool:
    """Return whether a value is an HTTP status, an integer's width or limit, or an address on this machine."""
    is_status = value in _STATUSES and _SPEAKS_OF_HTTP.search(sentence)
    is_width = value in ("16", "32", "64", "128") and re.search(rf"\b{value}.bit", sentence)
    return bool(is_status or is_width or without_commas(value) in _INTEGER_LIMITS or _LOOPBACK.match(value))


def follows_from(number: str, sentence: str, stated: Sequence[str], texts: Sequence[str]) -> bool:
    """Return whether a number is a count, a rounding, a conversion or simple arithmetic.

    `stated` are the answer's other numbers that have a source, and `texts` the prompt and the turn's tool results.
    """
    if not _NUMBER.fullmatch(number):  # such as a version
        return False
    digits, quoted = without_commas(number), re.escape(number)
    value, (whole, _, decimals) = float(digits), digits.partition(".")
    slack = 0.5 * 10.0 ** -len(decimals)  # the number may be rounded to its last digit
    # "About 1,200" may be rounded to its trailing zeros as well, but by no more than 5%.
    if not decimals and re.search(_ROUGHLY + quoted, sentence, re.IGNORECASE):
        slack = min(0.5 * 10.0 ** min(len(whole) - len(whole.rstrip("0")), 30), max(value / 20, slack))
    given = [_values(text) for text in texts]
    own = list(dict.fromkeys(_values(" ".join(stated))))[-_MAX_OPERANDS:]
    short = [values for values in (own, *given) if len(values) <= _MAX_OPERANDS]
    factors = [1.0]
    for units, between in _CONVERSIONS.items():
        if re.search(rf"{quoted}[ -]?(?:{units})(?!\w)", sentence, re.IGNORECASE):
            factors += [*between, *(1 / factor for factor in between)]
    is_only_rounded = slack > 0.5 and len(factors) == 1  # such a number may come from a long text too
    singles = {*own, *(each for values in (given if is_only_rounded else short) for each in values)}
    found = [each * factor for each in singles for factor in factors]
    # It may count the lines of a tool's result, with or without a heading.
    found += [len(text.strip().splitlines()) - heading for text in texts[1:] for heading in (0, 1)]
    operands = list(dict.fromkeys([*own, *(each for values in reversed(short) for each in values)]))[:_MAX_OPERANDS]
    is_share = bool(re.search(rf"{quoted} ?(?:%|percent)", sentence))
    found += _results(operands if _WORKS_OUT.search(sentence) else own, is_share=is_share)
    found += [result for values in short if values for result in (sum(values), sum(values) / len(values))]
    if re.search(rf"{quoted}:\d\d ?[ap]\.?m", sentence, re.IGNORECASE):  # a time of day on the twelve-hour clock
        found += [each % 12 or 12 for values in given for each in values if each <= 24]
    return any(abs(each - value) <= slack for each in found)


def _values(text: str) -> list[float]:
    return [float(without_commas(number)) for number in _NUMBER.findall(text)]


def _results(operands: Sequence[float], *, is_share: bool) -> Iterator[float]:
    for a, b in permutations(operands, 2):
        if is_share and b:
            yield from (100 * a / b, 100 * abs(a - b) / b, 100 * a / (a + b))
        yield from (a - b, a * b, a / b if b else 0)
    for count in range(2, _MAX_TERMS + 1):
        yield from map(sum, combinations(operands, count))
