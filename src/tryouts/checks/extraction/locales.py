"""Rewrite another language's numbers and months as English has them, from Unicode's CLDR."""

import re
from decimal import Decimal
from functools import cache

from babel import Locale
from babel.numbers import get_decimal_symbol, get_group_symbol

from .languages import languages
from .numerals import SMALL_NUMBERS
from .words import UNSPACED

_DIGITS = r"\d{1,15}(?:\.\d{1,15})?"
_AND = "(?:und|e|y|en|och)"  # between the parts of one number


def english_month(name: str) -> str | None:
    """Return the English for a month's name or abbreviation in any language of the glossary."""
    return _months().get(name.lower())


@cache
def _months() -> dict[str, str]:
    english = Locale("en").months["format"]["wide"]
    contexts = (widths for code in languages() for widths in Locale(code).months.values())
    names = (month for widths in contexts for width in ("wide", "abbreviated") for month in widths[width].items())
    return {name.lower().rstrip("."): english[number] for number, name in names}


def english_numbers(text: str, code: str) -> str:
    """Rewrite separators, number words and scales: in German, "2.500,5" is 2500.5 and "zwei Millionen" 2000000."""
    if get_group_symbol(code) == ".":
        text = re.sub(r"(?<![\d.,])[1-9]\d{0,2}(?:\.\d{3})+(?!\.?\d)", lambda number: number[0].replace(".", ""), text)
    if get_decimal_symbol(code) == ",":
        text = re.sub(r"(?<![\d.,])(\d+),(?=\d+(?![\d,.]*\d))", r"\1.", text)
    else:
        text = re.sub(r"(?<=\d),(?=\d{3}(?!\d))", "", text)
    words = _number_words(code)
    return words.run.sub(words.rewrite, text)


class _NumberWords:
    """The words for 0 to 100, the hundreds and the scales. Any other number is a run of those."""

    def __init__(self, code: str) -> None:
        from unicode_rbnf import RbnfEngine

        engine = RbnfEngine.for_language(code)

        def spell(number: int) -> set[str]:
            return {form.lower() for form in engine.format_number(number).text_by_ruleset.values()}

        self.values = {form: number for number in (*range(101), *range(200, 1000, 100)) for form in spell(number)}
        # Some have another form within a larger number: "ciento uno", "quatre-vingt mille", "centotré", 二百一十.
        heads = {form.split()[0]: n for n, whole in ((100, 101), (80, 80_000)) for form in spell(whole) if " " in form}
        tails = {
            form.removeprefix(head): number
            for head in spell(200)
            for number in (*range(1, 20), *range(80, 90))
            for form in spell(200 + number)
            if form.startswith(head) and form.isalpha()
        }
        self.values = heads | tails | self.values
        self.scales = {
            form.removeprefix(one).strip(): scale for scale in (100, 1000) for form in spell(scale) for one in spell(1)
        }
        for style in Locale(code).compact_decimal_formats.values():
            for size, pattern in (entry for patterns in style.values() for entry in patterns.items()):
                word = pattern.pattern.replace("'.'", "").removeprefix("0").strip().lower()
                if not word.isascii() or (len(word) > 2 and "0" not in word):
                    self.scales[word] = int(size) if "0" not in word else 0
        self.scales = {word: scale for word, scale in self.scales.items() if word and scale}
        word, scale = (
            "|".join(map(re.escape, sorted(forms, key=len, reverse=True)))
            for forms in ({*self.values, *self.scales}, self.scales)
        )
        self.token = re.compile(f"{_DIGITS}|{word}", re.IGNORECASE)
        run = (
            rf"(?>(?<![\d.,]){_DIGITS}(?=\s?(?:{scale}))|{word})(?:(?:[\s-]| ?{_AND} ?)??(?>{_DIGITS}|{word})){{0,12}}"
        )
        if not re.match(f"[{UNSPACED}]", min(spell(2))):
            run = rf"(?<![\w-]){run}(?!\w)"
        elif code == "ko":  # most of its numerals are also syllables of other words
            run = rf"(?<![가-힣]){run}(?:(?<=[십백천만억]|\d)|(?![가-힣])|(?=입니다|[개명원살]))"
        self.run = re.compile(run, re.IGNORECASE)

    def rewrite(self, run: re.Match[str]) -> str:
        parts: list[Decimal] = []
        for token in map(str.lower, self.token.findall(run[0])):
            if scale := self.scales.get(token):
                smaller = [part for part in parts if part < scale]
                parts = [part for part in parts if part >= scale] + [sum(smaller or [Decimal(1)], Decimal()) * scale]
            elif value := Decimal(self.values.get(token, token)):
                if parts and parts[-1] % 10 ** len(str(int(value))):
                    return run[0]  # two numbers side by side
                parts.append(value)
        total = sum(parts, Decimal())
        # Small numbers stay words, which the rules trust less than digits: "ein" is mostly an article.
        return f" {SMALL_NUMBERS[int(total)] if total in range(11) else format(total.normalize(), 'f')} "


_number_words = cache(_NumberWords)
