"""Combine several checks of one reply into one score."""

import msgspec

from ..records import Attempt, Case, Check, Score
from ..records.attempt import Doubt, Opinion
from .grading import failure_type


class Part(msgspec.Struct, frozen=True):
    """One check of a `Composite`, with its own expected value and weight."""

    check: Check
    expected: str | None = None  # by default, the case's
    weight: float = 1.0
    name: str = ""

    def view(self, case: Case) -> Case:
        """Return the case with this part's expected value."""
        return case if self.expected is None else msgspec.structs.replace(case, expected=self.expected)


class Composite(Check, frozen=True):
    """The weighted mean of `parts`, each with its own `expected` and `weight`. Without `partial`, all or nothing."""

    parts: tuple[Part, ...] = ()
    partial: bool = True

    def validate(self, case: Case) -> None:
        if not self.parts or any(part.weight <= 0 for part in self.parts):
            raise ValueError("a composite needs parts, each with a weight above 0")
        for part in self.parts:
            part.check.validate(part.view(case))

    def score(self, case: Case, attempt: Attempt) -> Score:
        scores: dict[str, Score] = {}
        for index, part in enumerate(self.parts, 1):
            name = part.name or str(part.check.__struct_config__.tag)
            scores[f"{name} {index}" if name in scores else name] = part.check.score(part.view(case), attempt)
        values = {name: score.value or 0.0 for name, score in scores.items()}
        earned = sum(part.weight * value for part, value in zip(self.parts, values.values(), strict=True))
        mean = earned / sum(part.weight for part in self.parts)
        pairs = zip(self.parts, scores.values(), strict=True)
        reason = "; ".join(f"{name}: {score.reason}" for name, score in scores.items() if score.value != 1)
        unsure = [score.status == "unsure" for score in scores.values() if score.value != 1]
        if any(unsure) and (self.partial or all(unsure)):
            return Score(None, reason, status="unsure", doubt=self._doubt(case, scores, mean))
        return Score(
            mean if self.partial else float(mean == 1),
            reason,
            values,
            status="invalid_answer" if all(score.status == "invalid_answer" for score in scores.values()) else None,
            marks=tuple(dict.fromkeys(mark for score in scores.values() for mark in score.marks)),
            failure=next(filter(None, (failure_type(part.check, attempt, score) for part, score in pairs)), None),
        )

    def _doubt(self, case: Case, scores: dict[str, Score], earned: float) -> Doubt:
        """Join the unsure parts in one rubric. Where only some of them are met, the lightest alone is credited."""
        points, shares, total = [], [], sum(part.weight for part in self.parts)
        for part, score in zip(self.parts, scores.values(), strict=True):
            if score.status == "unsure":
                answer = f"It gives this answer, in any words: {part.view(case).expected}"
                points.append(score.doubt.rubric if score.doubt else answer)
                shares.append(part.weight / total)
        if not self.partial:
            return Doubt("\n".join(points))
        some: dict[Opinion, float] = {"partial": earned + min(shares)} if len(shares) > 1 else {}
        lost = "; ".join(f"{name}: {score.reason}" for name, score in scores.items() if score.value not in (None, 1))
        return Doubt("\n".join(points), {"good": round(earned + sum(shares), 12), **some, "bad": earned}, lost)
