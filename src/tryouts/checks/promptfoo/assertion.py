"""An assertion of promptfoo, with its templates filled in and its files read."""

from typing import Any, Literal, NamedTuple

import msgspec

from ...records import Json

SET = "assert-set"
LANGUAGES = ("javascript", "python")
# What a judge is asked for each kind that a model grades.
RUBRICS = {
    "llm-rubric": "{}",
    "model-graded-closedqa": "{}",
    **dict.fromkeys(("factuality", "model-graded-factuality"), "It does not disagree in any fact with this: {}"),
}


class Script(msgspec.Struct, frozen=True, omit_defaults=True):
    """A function: the `code` of its body, or else a `file` and its name there."""

    language: Literal["javascript", "python"]
    folder: str  # all that it may read
    code: str = ""
    file: str = ""
    function: str = ""


class Assertion(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    type: str  # without its "not-"
    value: Any = None
    negated: bool = False
    threshold: float | None = None
    weight: float = 1.0
    metric: str = ""
    script: Script | None = None
    config: Json | None = None  # for the script
    transform: Script | None = None  # of the output, for this assertion alone
    parts: tuple["Assertion", ...] = ()  # of a set

    def __str__(self) -> str:
        value = self.script and (self.script.code or self.script.file.rpartition("/")[2])
        value = f"({'; '.join(map(str, self.parts))})" if self.parts else value or self.value
        text = value if isinstance(value, str) else "" if value is None else msgspec.json.encode(value).decode()
        threshold = "" if self.threshold is None else f"({self.threshold:g})"
        return f"{'not-' * self.negated}{self.type}{threshold}{': ' * bool(text)}{text.strip()}"

    def leaves(self) -> list["Assertion"]:
        return [leaf for part in self.parts for leaf in part.leaves()] if self.type == SET else [self]


class Result(NamedTuple):
    passed: bool
    score: float
    reason: str = ""  # why it did not pass
