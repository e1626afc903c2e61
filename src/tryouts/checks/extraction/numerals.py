"""Read numbers as people and models write them."""

import re
from contextlib import suppress
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple

_SCALES = {"hundred": 100, "thousand": 10**3, "million": 10**6, "billion": 10**9, "trillion": 10**12, "k": 10**3}
_SMALL = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen"
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
SMALL_NUMBERS = f"{_SMALL} seventeen eighteen nineteen".split()
_WORDS = {word: value for value, word in enumerate(SMALL_NUMBERS)}
_WORDS |= {word: 20 + 10 * index for index, word in enumerate(_TENS.split())}
_WORD = "|".join([*_WORDS, *_SCALES.keys() - {"k"}])
_SPELLED = re.compile(
    rf"\b(?=[efnostz])(?:{'|'.join(_WORDS)})\b(?:(?:[ -]|(?<=[dn]) and )(?:{_WORD})\b)*( and a half)?", re.IGNORECASE
)

_SUPERSCRIPTS = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁻", "0123456789-")
_FRACTIONS = {"½": "1/2", "⅓": "1/3", "⅔": "2/3", "¼": "1/4", "¾": "3/4", "⅕": "1/5", "⅛": "1/8"}
_REWRITES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in [
        (r"\{,\}|,\\!", ","),
        (r"(?<=\d)(?:\\[, ](?=\d{3}\b)|_(?=\d{3}))", ""),
        (r"\\[,;! ]|\^\{?\\circ\}?", " "),
        (r"\\(?=[%$])", ""),
        (r"(?<=\d)(?=\\[dt]?frac|[½⅓⅔¼¾⅕⅛])", " "),
        (r"\\[dt]?frac ?\{ ?(-?[\d.,]+) ?\} ?\{ ?([\d.,]+) ?\}|\\[dt]?frac ?(\d)(\d)", r"\1\3/\2\4"),
        (r"\\(?:times|cdot)", "×"),
        (r"\\approx", "≈"),
        (r"(?i)\b(?:one|a)[ -]half(?=[.!*]*$)", "1/2"),
        (r"(?<![\d.,])\b1 in (\d{1,9})(?=[.!*]*$| chance)", r"1/\1"),
        (r"\\pm ?|\+/?- ?|± ", "±"),
        (r"\b(USD|EUR|GBP|Rs\.?)(?=\d)", r"\1 "),
        (r"((?:[$€£]|USD |EUR |GBP )[\d.]+)(m|M|bn)\b", lambda sum: f"{sum[1]} {'b' if sum[2] == 'bn' else 'm'}illion"),
        (r"^(?:A|One) dozen\b", "12"),
        (r"(?<=\d) dollars? and (\d\d?) cents?", lambda cents: f".{int(cents[1]):02} dollars"),
        (r"(?<![\d.])(\d{1,30}(?:\.\d+)?)((?: degrees?|°[CF]?)(?: [CF]\w+)?) below zero", r"-\1\2"),
        (r"(?:(?<=^\$)|(?<=\s\$)|(?<== ))- (?=\d)|(?<!\w)[‐‑－](?=\d)", "-"),
        (r"−|(?<![\w)] )(?<![\w)])–(?=\d)|(?<=is )–(?=\d)|\b(?:[Nn]egative|(?<!\d )[Mm]inus) (?=\d)", "-"),
        (r"(?<!\w)_+(?=[-$]?\d)|(?<=[ぁ-鿿])(?=-?\d)", " "),
        (r"(?![0-9])\d", lambda digit: str(int(digit[0]))),
        (r"(?<=\d)[٫٬]", lambda mark: "." if mark[0] == "٫" else ","),
        (r"[½⅓⅔¼¾⅕⅛]", lambda glyph: _FRACTIONS[glyph[0]]),
        (r"(?<=\d)[⁰¹²³⁴⁵⁶⁷⁸⁹⁻]+", lambda power: f"^{power[0].translate(_SUPERSCRIPTS)}"),
    ]
]
_UNTIDY = re.compile(
    r"[\\{_]|egative|inus|\d(?:m|M|bn)\b|dozen|below zero|half|1 in |and \d+ cent|[+$]/?-|= - |USD|EUR|GBP|Rs"
)
_DIGIT = re.compile(r"\d")
_NUMBER = re.compile(
    r"""
    (?=[-$€£¥₹.\d]) (?<![\w.^])(?<!\^\{)(?<!\^-)(?<!\^\{-)(?<![a-z]-)
    (?P<sign> (?<![\w)%])- )? (?:[$€£¥₹][ ]?)? (?P<late_sign> (?<=[$€£¥₹])- )?
    (?: (?:(?P<whole>\d{1,9})[ ]{1,2})? (?P<top>\d{1,30})[ ]?/[ ]?(?P<bottom>\d{1,30})(?![\d/]|\.\d)
      | (?P<grouped> [1-9]\d{0,2}(?: (?:,\d{3}){1,12} | (?:[ '’]\d{3}){1,12} | (?:,\d\d){1,6},\d{3} )
        (?:\.\d{1,60})? )(?!\d)
      | (?P<comma> (?:\d{1,3}(?:\.\d{3}){1,12} | \d{1,60}),\d{1,60} )(?!\d|,\d)
      | (?P<plain> \d{1,400}(?:\.\d{1,400})? | \.\d{1,400} )(?!\d) )
    (?: (?:e|[ ]?[×x*·][ ]?10\^)[{(]?(?P<exponent>[-+]?\d{1,3})\b[})]? | \^[{(]?(?P<power>-?\d{1,2})\b[})]? )?
    (?: (?P<scale>[ ](?:hundred|thousand|million|billion|trillion)|(?-i:k))\b )?
    (?P<percent> [ ]?(?:%|percent\b) )?
    """,
    re.IGNORECASE | re.VERBOSE,
)


class Numeral(NamedTuple):
    value: Fraction
    start: int
    end: int
    percent: bool = False
    sentence: str = ""  # the text that `start` and `end` count in


def tidy(text: str) -> str:
    """Rewrite LaTeX and typographic forms into the plain ones that `numerals` reads."""
    if text.isascii() and not _UNTIDY.search(text):
        return text
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)  # type: ignore[call-overload]
    return text


@lru_cache(maxsize=32)  # reading an answer asks about the same sentence several times
def numerals(text: str) -> list[Numeral]:
    """Return the numbers that are written in digits in the text, with their positions."""
    found = []
    for match in _NUMBER.finditer(text) if _DIGIT.search(text) else ():
        with suppress(ZeroDivisionError):
            found.append(Numeral(_numeral_value(match), *match.span(), bool(match["percent"]), text))
    return found


def _numeral_value(match: re.Match[str]) -> Fraction:
    if match["top"]:
        value = int(match["whole"] or 0) + Fraction(int(match["top"]), int(match["bottom"]))
    elif match["comma"]:
        value = Fraction(match["comma"].replace(".", "").replace(",", "."))
    else:
        digits = match["plain"] or re.sub(r"[^\d.]", "", match["grouped"])
        value = Fraction(digits if "." in digits else int(digits))  # Fraction(int) is several times faster
    if match["power"]:
        value **= int(match["power"])
    if match["exponent"]:
        value *= Fraction(10) ** int(match["exponent"])
    if match["scale"]:
        value *= _SCALES[match["scale"].strip().lower()]
    return -value if match["sign"] or match["late_sign"] else value


def spelled(text: str) -> list[Numeral]:
    """Return the numbers that are written in English words, such as "forty-two"."""
    found = []
    for match in _SPELLED.finditer(text):
        total = group = 0
        for word in re.split(r"[ -]", match[0].lower())[:20]:
            if word in _WORDS:
                group += _WORDS[word]
            elif word == "hundred":
                group *= 100
            elif word in _SCALES:
                total, group = total + group * _SCALES[word], 0
        sign = -1 if text[: match.start()].lower().endswith(("minus ", "negative ")) else 1
        half = Fraction(1, 2) if match[1] else Fraction(0)
        found.append(Numeral(sign * (total + group + half), *match.span(), sentence=text))
    return found


def leading_number(text: str) -> Numeral | None:
    """Return the number of a short text that opens with its only one, such as "5 km", "USD 5" or "four"."""
    text = tidy(text).strip().removeprefix("+")
    found = (numerals(text) or spelled(text)) if len(text) < 100 else []
    return found[0] if len(found) == 1 and re.fullmatch(r"[A-Z]{0,3}\$? ?", text[: found[0].start]) else None


@lru_cache(maxsize=32)
def plain_number(text: str) -> Numeral | None:
    """Parse text that is exactly one number, with or without a currency sign. Return None for anything else."""
    text = tidy(text).strip().removeprefix("+").rstrip(" $€£")
    found = numerals(text) if len(text) < 100 else []
    return found[0] if found and (found[0].start, found[0].end) == (0, len(text)) else None
