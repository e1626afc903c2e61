"""Check the reply against regular expressions."""

from math import prod
from typing import ClassVar

from ..records import Attempt, Case, Check, Score
from ..util.escaping import quoted
from .common import require_expected, shorten

_MAX_REPEATS = 10_000  # compiling a pattern unrolls its repeated groups
TIMEOUT_S = 0.5  # some replies make a pattern backtrack for ever


class Regex(Check, frozen=True):
    """Each of `required` (by default, `expected`) is found in the reply, and none of `forbidden`."""

    expected_is_reply: ClassVar[bool] = False
    failure: ClassVar[str] = "missed_constraint"

    required: tuple[str, ...] | str = ()
    forbidden: tuple[str, ...] | str = ()

    def validate(self, case: Case) -> None:
        import regex

        for pattern, _ in self._patterns(case):
            if prod(int(count) for count in regex.findall(r"\)\{(\d+)", pattern)) > _MAX_REPEATS:
                raise ValueError(f"the pattern {shorten(pattern)} repeats groups over {_MAX_REPEATS:,} times")
            try:
                regex.compile(pattern)
            except regex.error as error:
                raise ValueError(f"the pattern {pattern!r} is not valid: {error}") from None

    def score(self, case: Case, attempt: Attempt) -> Score:
        import regex

        if not (text := attempt.answer):
            return Score.unanswered("the reply is empty")
        faults = []
        for pattern, wanted in self._patterns(case):
            try:
                if bool(regex.search(pattern, text, timeout=TIMEOUT_S)) != wanted:
                    faults.append(f"nothing matches {quoted(pattern)}" if wanted else f"{quoted(pattern)} is forbidden")
            except TimeoutError:
                return Score.unanswered(f"the reply could not be searched for {quoted(pattern)} in time")
        return Score.of(not faults, "; ".join(faults))

    def _patterns(self, case: Case) -> list[tuple[str, bool]]:
        """Return each pattern with True if it is required, or False if it is forbidden."""
        required = self.required or (() if self.forbidden and not case.expected else require_expected(case))
        groups = ((required, True), (self.forbidden, False))
        return [(item, wanted) for group, wanted in groups for item in ([group] if isinstance(group, str) else group)]
