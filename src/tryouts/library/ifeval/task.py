from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import Any, ClassVar

import msgspec

from tryouts import Attempt, Case, Check, DataSet, Figure, Message, Row, Score, mean_of

from .instructions import RULES

DATA = DataSet("google/IFEval", {"ifeval/input_data.jsonl": "ifeval_input_data.jsonl"})

_CHARACTERS_PER_TOKEN = 4
_MAX_TOKENS = 4096  # no instruction counts further than this


class _IfevalRow(msgspec.Struct):
    key: int
    prompt: str
    instruction_id_list: list[str]
    kwargs: list[dict[str, Any]]


class _Instruction(msgspec.Struct, frozen=True):
    kind: str
    arguments: dict[str, Any]

    def is_followed_by(self, text: str) -> bool:
        return bool(text.strip()) and RULES[self.kind](text, **self.arguments)

    def __str__(self) -> str:
        return " ".join([self.kind, *(f"{name}={value!r:.60}" for name, value in self.arguments.items())])


class Ifeval(Check, frozen=True):
    """Passes if the reply follows every instruction. The loose parts ignore asterisks and a first or last line."""

    failure: ClassVar[str] = "missed_constraint"

    def validate(self, case: Case) -> None:
        if unknown := [rule.kind for rule in case.data if rule.kind not in RULES]:
            raise ValueError(f"IFEval has no instruction {unknown[0]}")

    def score(self, case: Case, attempt: Attempt) -> Score:
        # Blank lines at either end count in the reference grader, so they stay unless reasoning was cut out.
        text = attempt.reply if attempt.reply.strip() == attempt.answer and not attempt.reasoning else attempt.answer
        broken = [rule for rule in case.data if not rule.is_followed_by(text)]
        loosely_broken = [rule for rule in broken if not any(map(rule.is_followed_by, _loose_variants(text)))]
        parts = {
            "prompt_strict": float(not broken),
            "prompt_loose": float(not loosely_broken),
            "instruction_strict": fmean(rule not in broken for rule in case.data),
            "instruction_loose": fmean(rule not in loosely_broken for rule in case.data),
        }
        reason = f"not followed: {'; '.join(map(str, broken))}" if broken else ""
        return Score(float(not broken), reason, parts)

    def score_unfinished(self, case: Case, attempt: Attempt) -> Score:
        """Grade what was written up to the output cap. A loop that was stopped would have gone on to there."""
        if attempt.shown_status == "loop" and attempt.answer:
            length = _CHARACTERS_PER_TOKEN * min(attempt.max_tokens or _MAX_TOKENS, _MAX_TOKENS)
            attempt = msgspec.structs.replace(attempt, reply=_looped_on(attempt.reply, length))
        return self.score(case, attempt)


def _looped_on(text: str, length: int) -> str:
    """Repeat the passage that the text ends by repeating, until it has about `length` characters."""
    ending = text[-40:]
    earlier = text.rfind(ending, 0, len(text) - 1)
    # The numbers of a list's items keep the ending from recurring exactly. A loop spans at least three repeats.
    period = len(text) - len(ending) - earlier if earlier >= 0 else len(text) // 3 + 1
    return text + text[-period:] * max(0, (length - len(text)) // period)


def _loose_variants(text: str) -> list[str]:
    """Return the text without its first line, its last line or its asterisks, in every combination."""
    lines = text.split("\n")
    trimmed = ["\n".join(kept).strip() for kept in (lines[1:], lines[:-1], lines[1:-1])]
    return [*trimmed, *(version.replace("*", "") for version in (text, *trimmed))]


def cases() -> Iterator[Case]:
    copy = DATA.open()
    for row in copy.rows(_IfevalRow):
        # The Hub's rows may list every argument of every kind, with null for those that do not apply.
        given = [{name: value for name, value in kwargs.items() if value is not None} for kwargs in row.kwargs]
        yield Case(
            id=str(row.key),
            messages=(Message("user", row.prompt),),
            check=Ifeval(),
            data=[_Instruction(*pair) for pair in zip(row.instruction_id_list, given, strict=True)],
            tags=tuple(row.instruction_id_list),
            origin=copy.origin,
        )


def figures(rows: Sequence[Row]) -> Iterator[Figure]:
    """Yield the four published figures. At instruction level, a prompt weighs its number of instructions."""
    by_instruction = [msgspec.structs.replace(row, weight=len(row.tags)) for row in rows]
    for level, weighed in (("prompt", rows), ("instruction", by_instruction)):
        for mode in ("strict", "loose"):
            yield mean_of(f"{level}-{mode}", [(row, row.parts.get(f"{level}_{mode}", 0.0)) for row in weighed])
