"""Test a task: its references score 1, doing nothing earns no more than its floor, and cheats earn nothing."""

from collections.abc import Callable, Iterator
from itertools import islice
from statistics import fmean

import msgspec

from ..checks.grading import grade_all
from ..errors import Unavailable
from ..records import Attempt, Case, Example, Score, Task
from ..stats.descriptive import estimate
from ..util.text import Names, PathLike, listed
from .catalog import Catalog
from .sampling import needs_build, runnable_cases, sample
from .trial_replies import in_another_layout, off_topic

_TOLERANCE = 1e-9
_MAX_BUILDS = 5
_IDLE = _NOTHING, _OFF_TOPIC = "doing nothing", "ignoring the question"


class Proof(msgspec.Struct, frozen=True):
    """What one kind of example attempt, such as the reference, scored over the cases."""

    name: str
    mean: float | None
    cases: int
    faults: tuple[str, ...] = ()  # empty if the task is sound


class Verification(msgspec.Struct, frozen=True):
    """What `verify` found of one task."""

    task: str
    proofs: list[Proof]
    skipped: str = ""  # the reason, if something that the task needs is unavailable

    @property
    def sound(self) -> bool:
        return not self.skipped and not any(proof.faults for proof in self.proofs)


def verify(
    tasks: Names = (),
    *,
    limit: int | None = None,
    seed: int = 0,
    tasks_dir: PathLike | None = None,
    show: Callable[[Verification], None] = lambda _: None,
) -> list[Verification]:
    """Prove that each task's references score 1, and that no answer or an off-topic one earns more than its floor.

    With no `tasks`, verify every task, but only five of the cases that need a build, since all would take hours.
    `show` is called with each result as soon as it is known.
    """
    catalog, found = Catalog(tasks_dir), []
    for name in catalog.members(*listed(tasks)):
        try:
            found.append(Verification(name, _grade_examples(catalog.load(name, seed), limit, named=bool(tasks))))
        except Unavailable as error:
            found.append(Verification(name, [], str(error)))
        show(found[-1])
    return found


def _grade_examples(task: Task, limit: int | None, *, named: bool) -> list[Proof]:
    """Grade the example attempts of the task's cases, and return each kind's mean and faults."""
    cases = [case for case in sample(task, 0, limit) if case.check]
    max_cases = _MAX_BUILDS if not named and any(map(needs_build, cases)) else None
    cases = list(islice(runnable_cases(cases), max_cases))
    trials = [(case, example) for case in cases for example in _examples(task, case)]
    scores = grade_all([(case, example.attempt) for case, example in trials])
    if skipped := [score.reason for score in scores if score.status == "skipped"]:
        raise Unavailable(skipped[0])
    values = {example.name: list[float]() for _, example in trials}
    faults = {name: list[str]() for name in values}
    for (case, example), score in zip(trials, scores, strict=True):
        if score.doubt:  # only the rules can be proved, so a judge is taken to find what the example says
            score = Score(score.doubt.values["good" if example.low else "bad"], score.doubt.lost)
        if score.value is None:
            faults[example.name].append(f"{case.id} could not be graded: {score.reason}")
            continue
        values[example.name].append(score.value)
        if not example.low - _TOLERANCE <= score.value <= example.high + _TOLERANCE:
            wanted = f"{example.low:g}" if example.low == example.high else f"{example.low:g} to {example.high:g}"
            faults[example.name].append(f"{case.id} scores {score.value:g}, not {wanted}. {score.reason}")
    for name, idle in ((name, values[name]) for name in _IDLE if values.get(name)):
        share = estimate(idle, [1.0] * len(idle))
        # The floor applies to the whole task, and a sample may lie above it by chance.
        if (share.low if limit and limit < len(task.cases) else share.mean) > task.floor + _TOLERANCE:
            faults[name].append(f"it scores more than the task's floor of {task.floor:g}")
    return [Proof(name, fmean(got) if got else None, len(got), tuple(faults[name])) for name, got in values.items()]


def _examples(task: Task, case: Case) -> Iterator[Example]:
    """Yield the attempts whose scores are known: the reference, doing nothing, the task's own, and cheats."""
    assert case.check is not None
    if has_reference := bool(case.reference or (case.expected and case.check.expected_is_reply)):
        yield Example("reference", reference := case.reference or Attempt(reply=case.expected or ""), 1, 1)
        if reply := in_another_layout(case, reference.reply):
            yield Example("in another layout", msgspec.structs.replace(reference, reply=reply), 1, 1)
    untouched = {}
    if workspace := case.workspace:
        untouched = {path: text for path, text in workspace.files.items() if workspace.is_editable(path)}
    yield Example(_NOTHING, Attempt(files=untouched), 0, 1)
    # With no reference, the rules may be of form alone, which any paragraph can keep. So that figure is only shown.
    yield Example(_OFF_TOPIC if has_reference else "off topic, with no reference", off_topic(case, untouched), 0, 1)
    yield from task.examples(case) if task.examples else ()
    if workspace and workspace.base:
        from .from_repo.cheats import cheats_for

        yield from cheats_for(case)
