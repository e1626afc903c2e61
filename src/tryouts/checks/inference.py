"""Choose the check for a case that names none, from its expected value, its prompt and the rest of its column."""

from collections.abc import Iterable
from functools import cache

from ..records import Case, Check
from ..util.text import is_json
from .extraction.answers import options_in
from .extraction.numerals import plain_number
from .kinds import built_in_class

MAX_EXACT_WORDS = 8


class Column:
    """The expected values of cases that belong together, such as a table's rows or one use in a log."""

    def __init__(self, expected: Iterable[str]) -> None:
        self._expected = expected

    def check_for(self, case: Case) -> Check | None:
        """Return the check that suits a case of this column, or None if its expected value is prose or missing."""
        if case.expected and isinstance(case.data, dict) and "options" in case.data:
            return _shared_instance("choice")
        return infer_check(case.prompt, case.expected)


def infer_check(prompt: str, expected: str | None) -> Check | None:
    """Return the check that suits an expected value, or None if the value is a paragraph or missing."""
    if not expected:
        return None
    if expected[0] in "{[" and is_json(expected):
        return _shared_instance("json")
    if options := options_in(prompt):
        from .choice import option_named

        letter = expected.strip("().")
        if (len(letter) == 1 and letter.isalpha()) or option_named(expected, options):
            return _shared_instance("choice")
    is_code = expected[0] == "0" and expected[1:2].isdigit()  # 007 is not 7
    if not is_code and plain_number(expected) is not None:
        return _shared_instance("number")
    from .date import iso_date

    if iso_date(expected):
        return _shared_instance("date")
    is_phrase = len(expected.split()) <= MAX_EXACT_WORDS and "\n" not in expected
    return _shared_instance("exact", in_sentence=True) if is_phrase else None


@cache
def _shared_instance(kind: str, **options: bool) -> Check:
    """Return a built-in check that all rows of a table can share."""
    return built_in_class(kind)(**options)
