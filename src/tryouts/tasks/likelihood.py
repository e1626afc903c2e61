"""Make the cases of the likelihood solver, among them those of a multiple-choice table."""

from collections.abc import Sequence
from string import ascii_uppercase

from msgspec.structs import replace

from ..checks.likeliest import Likeliest
from ..checks.short_answers.choice import case_options, expected_letter
from ..errors import UsageError
from ..records import Attempt, Case, Continuation, Message, Task
from .rows.cases import CHECKS_CHOSEN

QUESTION = "Question: {}\nAnswer:"


def with_continuations(case: Case, continuations: Sequence[Continuation], right: int, *, per_character: bool) -> Case:
    """Return the case graded by whether the continuation at the index `right` is the likeliest."""
    ideal = Attempt(solver={"logprobs": [0.0 if n == right else -1.0 for n in range(len(continuations))]})
    check, expected = Likeliest(per_character), ascii_uppercase[right]
    return replace(case, continuations=tuple(continuations), expected=expected, check=check, reference=ideal)


def by_likelihood(task: Task) -> Task:
    """Return the task for the likelihood solver. A row with options is asked as ARC's questions are."""
    try:
        cases = [case if case.continuations else _from_options(case) for case in task.cases]
    except ValueError as error:
        raise UsageError(f"{task.id} cannot be scored by likelihood: {error}.") from None
    notes = tuple(note for note in task.notes if not note.startswith(CHECKS_CHOSEN))
    return replace(task, cases=cases, solver="likelihood", notes=notes)


def _from_options(case: Case) -> Case:
    options = case.data.get("options", ()) if isinstance(case.data, dict) else ()
    if len(options) < 2 or not all(options) or not case.expected:
        remedy = "Give each row its options, in a column `options` or in columns A, B, ..., and its answer"
        raise ValueError(f"{case.prompt!r:.80} is no multiple-choice question. {remedy}")
    if case.images or case.follow_ups or case.workspace:
        raise ValueError(f"{case.prompt!r:.80} has images, follow-ups or a workspace. Leave them out")
    listing = "".join(map("\n{}) {}".format, ascii_uppercase, options))
    asked = Message("user", QUESTION.format(case.prompt.removesuffix(listing)))
    right = ascii_uppercase.index(expected_letter(case, case_options(case)))
    case = replace(case, messages=(*case.messages[:-1], asked), data=None, response_schema=None)
    return with_continuations(case, [Continuation(f" {option}") for option in options], right, per_character=True)
