"""Values that a reply is asked to state on labelled lines, so that its reasoning can be checked."""

import re
from collections.abc import Iterator, Sequence

import msgspec

from tryouts import Attempt, Case, Message, Number
from tryouts.kit.answers import clean_reply, shorten

from .components import INSTRUCTIONS, Point

_JOINING_WORDS = {"and", "then"}
_IS_LABELLED = re.compile(r"#|[^:\n]{1,40}:(?!\S*\d)")  # so it is no value of the label above


class Finding(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    label: str
    ask: str
    expected: float | str  # text is compared word by word, ignoring punctuation
    tolerance: float = 0.0

    def stated_in(self, reply: str) -> str | None:
        """Return the value that last follows this label: on its line, in its row of a table, or on the next line."""
        label = rf"^[ >*_#`|\d.+-]{{0,8}}{re.escape(self.label)}[*_` ]*(?:\([^\n]{{0,200}}?\)[*_ ]*)?(?:[:=|]|$)[*_]*"
        found = re.findall(rf"{label}(.*)(?=(?:\s|```\w*)*(.*))", clean_reply(reply), re.IGNORECASE | re.MULTILINE)
        values = (own.strip(" *_`|") or ("" if _IS_LABELLED.match(below) else below) for own, below in found[::-1])
        return next((value for text in values if (value := text.removeprefix("- ").strip(" *_`"))), None)

    def matches(self, value: str) -> bool:
        if isinstance(self.expected, str):
            return _comparable_words(re.sub(r" \([^)]*+\)?", "", value)) == _comparable_words(self.expected)
        case = Case(id="", messages=(Message("user", ""),), expected=self.expected_text)
        return Number(tolerance=self.tolerance).score(case, Attempt(reply=value)).value == 1

    @property
    def expected_text(self) -> str:
        return self.expected if isinstance(self.expected, str) else f"{self.expected:.12g}"

    def point(self, component: str, value: str | None) -> Point:
        if value is None:
            return Point(component, False, f"no line gives {self.label}")
        reason = f"{self.label} is {shorten(value)}, not {self.expected_text}"
        return Point(component, self.matches(value), reason, "logic_error")


def _comparable_words(text: str) -> list[str]:
    return [word for word in re.findall(r"\w+", text.casefold()) if word not in _JOINING_WORDS]


def findings_prompt(findings: Sequence[Finding]) -> str:
    lines = "\n".join(f"- {finding.label} ({finding.ask})" for finding in findings)
    return f"End with a line for each of these, holding only the label, a colon and the value:\n{lines}"


def findings_reference(findings: Sequence[Finding]) -> str:
    return "\n".join(f"{finding.label}: {finding.expected_text}" for finding in findings)


def label_points(findings: Sequence[Finding], reply: str) -> Iterator[Point]:
    """Yield one point of instruction compliance for each finding: met if its line is there."""
    for finding in findings:
        yield Point(INSTRUCTIONS, finding.stated_in(reply) is not None, f"no line gives {finding.label}")
