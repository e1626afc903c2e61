"""Work out whether the numbers in a column of answers count the options from 0 or from 1, or are an option's text."""

import re
from string import ascii_uppercase

from ...errors import UsageError, unknown
from ..tables.table import Table
from .cases import CaseRow

_TEXT = "no"
_MEANINGS = {"0": "count the options from 0", "1": "count them from 1", _TEXT: "be the text of an option"}


def name_options_by_letter(table: Table, rows: list[tuple[int, CaseRow]], numbered: str | None) -> None:
    """Replace each expected value that counts its row's options by the letter. `numbered` is the user's word on it."""
    if numbered not in (None, *_MEANINGS):
        raise unknown("way of numbering", str(numbered), _MEANINGS)
    if not (numeric := [(line, row) for line, row in rows if row.options and _numbers(row)]):
        return
    readings = {way: [_letters(row, way) for _, row in numeric] for way in _MEANINGS}
    # Quotes in JSON say that a number is text, and so do other rows that give an option's text.
    is_text = (not table.is_text and all(isinstance(row.expected, str) for _, row in numeric)) or any(
        row.expected in row.options and not _numbers(row) and len(str(row.expected)) > 1 for _, row in rows
    )
    way, *others = [numbered] if numbered else _likely_ways(readings, is_text)
    for index, (line, row) in enumerate(numeric):
        if any(readings[other][index] != readings[way][index] for other in others):
            meanings = ", or ".join(_MEANINGS[each] for each in (way, *others))
            remedies = " or ".join(f"{table.name}:numbered={each}" for each in (way, *others))
            where = f"{table.name}, {table.unit} {line}"
            raise UsageError(f"{where}: the answer {row.expected} may {meanings}. Say which, with {remedies}")
        if not (letters := readings[way][index]):
            raise table.error(line, f"the answers seem to {_MEANINGS[way]}, but {row.expected} names no option")
        if way == _TEXT and str(row.expected) in map(str, row.options):
            row.expected = str(row.expected)
        else:
            row.expected = letters if len(letters) > 1 else letters[0]


def _likely_ways(readings: dict[str, list[list[str]]], is_text: bool) -> list[str]:
    """Return the ways of reading that fit every row, or else the one that fits most."""
    shares = {way: sum(map(bool, letters)) / len(letters) for way, letters in readings.items()}
    if is_text and shares[_TEXT] == 1:
        return [_TEXT]
    if not (fitting := [way for way, share in shares.items() if share == 1]):
        return [max(reversed(shares), key=shares.__getitem__)]
    return [*fitting, _TEXT] if 0.5 < shares[_TEXT] < 1 else fitting  # texts with a slip in one row


def _number(value: object) -> int | None:
    """Return the whole number that a cell holds, however a spreadsheet wrote it."""
    whole = re.fullmatch(r"(?i)(-?\d{1,9})(?:\.00?|(?:\.0+)?e\+?0+)?", str(value).strip())
    return int(whole[1]) if whole else None


def _numbers(row: CaseRow) -> list[int | None]:
    """Return the whole numbers that make up the expected value, or [] if it is anything else."""
    numbers = [*map(_number, row.expected if isinstance(row.expected, list) else [row.expected])]
    return [] if None in numbers else numbers


def _letters(row: CaseRow, way: str) -> list[str]:
    """Return the letters of the options that the row's numbers name when read this way, or [] if one names none."""
    labels = map(_number, row.options) if way == _TEXT else range(int(way), int(way) + len(row.options))
    letters = dict(zip(labels, ascii_uppercase, strict=False))
    found = [letters.get(number, "") for number in _numbers(row)]
    return found if all(found) else []
