"""Turn a task whose answers are labels into one that is scored by the chance of the right label."""

from collections.abc import Sequence

from msgspec.structs import replace

from ..checks.chance import Chance
from ..checks.extraction.yes_or_no import NO, YES
from ..checks.inference import Column
from ..checks.short_answers.choice import Choice, case_options, expected_letter
from ..checks.short_answers.exact import Exact
from ..checks.short_answers.label import Label
from ..errors import UsageError
from ..records import Attempt, Case, Continuation, Task
from ..records.task import CHANCE, label_key
from ..util.text import with_parameters

_MAX_LISTED = 12  # with more labels than this, asking for the chance of each would take too long


def by_chance(task: Task) -> Task:
    """Return the task for the chance solver. Raises UsageError unless every case's answer is one label."""
    column = Column(case.expected or "" for case in task.cases)
    cases = []
    for case in task.cases:
        if task.solver != "chat" or not is_plain_question(case) or not (labels := _labels(case, column.labels)):
            raise UsageError(
                f"{task.id} cannot be scored by chance, since case {case.id} is no plain question that one label, "
                'one letter, or yes or no answers. Leave out --chance, or give its cases the check "label".'
            )
        cases.append(_with_labels(case, *labels))
    id, source = (with_parameters(name, CHANCE) for name in (task.id, task.source))
    note = "Scores are the chance of the right answer, not accuracy."
    scored_anew = replace(task, cases=cases, solver="chance", repeats=1, examples=None, figures=None)
    return replace(scored_anew, id=id, source=source, notes=(*task.notes, note))


def is_plain_question(case: Case) -> bool:
    """Return whether the case is one turn of text, with an expected value that is known to be right."""
    extras = case.follow_ups, case.tools, case.response_schema, case.workspace, case.images, case.continuations
    return bool(case.expected) and not case.logged and not any(extras)


def _labels(case: Case, column: Sequence[str]) -> list[str]:
    """Return the labels that may answer a case, the right one first. Empty if its answer is no label."""
    expected = case.expected or ""
    if isinstance(case.check, Choice):
        options = case_options(case)
        return [expected_letter(case, options), *options]
    if isinstance(case.check, Label):
        return [expected, *case.check.known(case).labels]
    if isinstance(case.check, Exact):
        opposites = next((pair for pair in zip(YES, NO, strict=True) if expected.lower() in pair), column)
        return [expected, *opposites] if opposites else []
    return []


def _with_labels(case: Case, right: str, *labels: str) -> Case:
    key = label_key(right)
    others = {label_key(label): label for label in labels if label_key(label) != key}
    has_every_label = len(others) < _MAX_LISTED
    listed = [right, *(label for other, label in others.items() if has_every_label or other.startswith(key))]
    reply = case.reference.reply if case.reference else case.expected or ""  # for --shots
    ideal = Attempt(reply=reply, solver={"logprobs": [0.0, *[-100.0] * (len(listed) - 1)]})
    return replace(case, continuations=tuple(map(Continuation, listed)), check=Chance(has_every_label), reference=ideal)
