"""Values that a reply is asked to state on labelled lines, so that its reasoning can be checked."""

import re
from collections.abc import Iterator, Sequence

import msgspec

from ...checks.extraction.answers import clean_reply, shorten
from ...checks.number import Number
from ...records import Attempt, Case, Message
from .components import INSTRUCTIONS, Point

_JOINING_WORDS = {"and", "then"}


class Finding(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    label: str
    ask: str
    expected: float | str  # text is compared word by word, whatever stands between the words
    tolerance: float = 0.0

    def stated_in(self, reply: str) -> str | None:
        label = rf"^[\s>*_#`\d.+-]{{0,8}}{re.escape(self.label)}[*_` ]*(?:\([^\n]{{0,200}}?\)[*_]*)?:[*_]*(.*)"
        found = re.findall(label, clean_reply(reply), re.IGNORECASE | re.MULTILINE)
        return next((value for each in reversed(found) if (value := each.strip(" *_`"))), None)

    def holds(self, value: str) -> bool:
        if isinstance(self.expected, str):
            return _words(re.sub(r" \([^)]*+\)?", "", value)) == _words(self.expected)
        case = Case(id="", messages=(Message("user", ""),), expected=self.shown)
        return Number(tolerance=self.tolerance).score(case, Attempt(reply=value)).value == 1

    @property
    def shown(self) -> str:
        return self.expected if isinstance(self.expected, str) else f"{self.expected:.12g}"

    def point(self, component: str, value: str | None) -> Point:
        if value is None:
            return Point(component, False, f"no line gives {self.label}")
        reason = f"{self.label} is {shorten(value)}, not {self.shown}"
        return Point(component, self.holds(value), reason, "logic_error")


def _words(text: str) -> list[str]:
    return [word for word in re.findall(r"\w+", text.casefold()) if word not in _JOINING_WORDS]


def request(findings: Sequence[Finding]) -> str:
    lines = "\n".join(f"- {each.label} ({each.ask})" for each in findings)
    return f"End with a line for each of these, holding only the label, a colon and the value:\n{lines}"


def reference(findings: Sequence[Finding]) -> str:
    return "\n".join(f"{each.label}: {each.shown}" for each in findings)


def lines_given(findings: Sequence[Finding], reply: str) -> Iterator[Point]:
    for each in findings:
        yield Point(INSTRUCTIONS, each.stated_in(reply) is not None, f"no line gives {each.label}")
