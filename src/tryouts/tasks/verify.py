"""Make a task prove itself: its references score 1, and doing nothing earns no more than its floor."""

import os
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from statistics import fmean

import msgspec

from ..checks.grading import grade_all
from ..errors import Unavailable
from ..records import Attempt, Case, Example, Task
from ..records.names import PathLike
from ..stats.descriptive import estimate
from .catalog import Catalog, available, is_costly, sample

_SLACK = 1e-9
_MOST_COSTLY = 5


class Proof(msgspec.Struct, frozen=True):
    """What one kind of attempt scored over the cases."""

    name: str
    mean: float | None
    cases: int
    faults: tuple[str, ...] = ()  # none where the task is sound


class Verification(msgspec.Struct, frozen=True):
    """What `verify` found of one task."""

    task: str
    proofs: list[Proof]
    skipped: str = ""  # why, where what the task needs cannot be had

    @property
    def sound(self) -> bool:
        return not self.skipped and not any(proof.faults for proof in self.proofs)


def verify(
    tasks: Sequence[PathLike] | PathLike = (),
    *,
    limit: int | None = None,
    seed: int = 0,
    tasks_dir: PathLike | None = None,
    show: Callable[[Verification], None] = lambda _: None,
) -> list[Verification]:
    """Prove that each task's references score 1, and that doing nothing earns no more than its floor.

    By default, of every task; but then of only a few cases where each has first to be built, which takes hours.
    `show` gets each result as soon as it is known.
    """
    catalog, found = Catalog(tasks_dir), []
    for name in catalog.members(*([tasks] if isinstance(tasks, str | os.PathLike) else tasks)):
        try:
            found.append(Verification(name, _proofs(catalog.load(name, seed), limit, named=bool(tasks))))
        except Unavailable as error:
            found.append(Verification(name, [], str(error)))
        show(found[-1])
    return found


def _proofs(task: Task, limit: int | None, *, named: bool) -> list[Proof]:
    cases = [case for case in sample(task, 0, limit) if case.check]
    costly = any(map(is_costly, cases))
    cases = list(islice(available(cases), _MOST_COSTLY if costly and not named else None))
    trials = [(case, example) for case in cases for example in _examples(task, case)]
    scores = grade_all([(case, example.attempt) for case, example in trials])
    if skipped := [score.reason for score in scores if score.status == "skipped"]:
        raise Unavailable(skipped[0])
    values: dict[str, list[float]] = {}
    faults: dict[str, list[str]] = {}
    for (case, example), score in zip(trials, scores, strict=True):
        values.setdefault(example.name, []).extend([] if score.value is None else [score.value])
        if score.value is None:
            faults.setdefault(example.name, []).append(f"{case.id} could not be graded: {score.reason}")
        elif not example.low - _SLACK <= score.value <= example.high + _SLACK:
            wanted = f"{example.low:g}" if example.low == example.high else f"{example.low:g} to {example.high:g}"
            faults.setdefault(example.name, []).append(
                f"{case.id} scores {score.value:g}, not {wanted}. {score.reason}"
            )
    if idle := values.get("doing nothing"):
        share = estimate(idle, [1.0] * len(idle))
        # The floor is of the whole task, and a sample may lie above it by chance.
        if (share.low if limit and limit < len(task.cases) else share.mean) > task.floor + _SLACK:
            faults.setdefault("doing nothing", []).append(f"it scores more than the task's floor of {task.floor:g}")
    return [
        Proof(name, fmean(each) if each else None, len(each), (*faults.get(name, ()),)) for name, each in values.items()
    ]


def _examples(task: Task, case: Case) -> Iterator[Example]:
    assert case.check is not None
    if case.reference or (case.expected and case.check.expected_is_reply):
        yield Example("reference", case.reference or Attempt(reply=case.expected or ""), 1, 1)
    untouched = (
        {path: text for path, text in case.workspace.files.items() if case.workspace.is_editable(path)}
        if case.workspace
        else {}
    )
    yield Example("doing nothing", Attempt(files=untouched), 0, 1)
    yield from task.examples(case) if task.examples else ()
