"""Work out whether the numbers in a column of answers count the options from 0 or from 1, or are an option's text."""

import re
from string import ascii_uppercase

from ..errors import UsageError, unknown
from .rows import CaseRow
from .table import Table

_MEANINGS = {"0": "count the options from 0", "1": "count them from 1", "no": "be the text of an option"}


def name_options_by_letter(table: Table, rows: list[tuple[int, CaseRow]], numbered: str | None) -> None:
    """Replace each expected value that counts its row's options by the letter. `numbered` is the user's word on it."""
    if numbered not in (None, *_MEANINGS):
        raise unknown("way of numbering", str(numbered), _MEANINGS)
    numeric = [(line, row) for line, row in rows if row.options and _numbers(row)]
    if not numeric:
        return
    readings = {way: [_letters(row, way) for _, row in numeric] for way in _MEANINGS}
    fitting = [way for way, letters in readings.items() if all(letters)]
    is_quoted = not table.is_text and all(isinstance(row.expected, str) for _, row in numeric)
    has_texts = any(row.expected in row.options and len(str(row.expected)) > 1 and not _numbers(row) for _, row in rows)
    if numbered or not fitting or ("no" in fitting and (is_quoted or has_texts)):
        fitting = [numbered or max(readings, key=lambda way: (sum(map(bool, readings[way])), way))]
    elif "no" not in fitting and sum(map(bool, readings["no"])) > len(numeric) / 2:
        fitting.append("no")  # perhaps with a slip in one row
    if others := [way for way in fitting if readings[way] != readings[fitting[0]]]:
        pairs = zip(numeric, readings[fitting[0]], readings[others[0]], strict=True)
        line, row = next(place for place, one, other in pairs if one != other)
        meanings, remedies = [_MEANINGS[way] for way in fitting], [f"{table.name}:numbered={way}" for way in fitting]
        raise UsageError(
            f"{table.name}, {table.unit} {line}: the answer {row.expected} may {', or '.join(meanings)}. "
            f"Say which, with {' or '.join(remedies)}"
        )
    for (line, row), letters in zip(numeric, readings[way := fitting[0]], strict=True):
        if not letters:
            raise table.error(line, f"the answers seem to {_MEANINGS[way]}, but {row.expected} names no option")
        if way != "no" or isinstance(row.expected, list):
            row.expected = letters if len(letters) > 1 else letters[0]
        else:
            row.expected = str(row.expected)


def _numbers(row: CaseRow) -> list[int]:
    """Return the whole numbers that make up the expected value, or [] if it is anything else."""
    values = row.expected if isinstance(row.expected, list) else [row.expected]
    found = [re.fullmatch(r"(-?\d{1,9})(?:\.0)?", str(value).strip()) for value in values]
    return [int(match[1]) for match in found if match] if all(found) else []


def _letters(row: CaseRow, way: str) -> list[str]:
    """Return the letters of the options that the row's numbers name when read this way, or [] if one names none."""
    labels = [str(option).strip().removesuffix(".0") for option in row.options]
    if way != "no":
        labels = [str(index) for index in range(int(way), int(way) + len(labels))]
    letters = dict(zip(labels, ascii_uppercase, strict=False))
    values = row.expected if isinstance(row.expected, list) else [row.expected]
    found = [letters.get(str(value).strip().removesuffix(".0"), "") for value in values]
    return found if all(found) else []
