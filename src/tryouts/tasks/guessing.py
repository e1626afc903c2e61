"""The score that can be had on a task without reading its questions."""

from collections import defaultdict
from collections.abc import Sequence

from ..checks.likeliest import Likeliest
from ..checks.short_answers.choice import Choice, case_options, expected_letter
from ..records import Case, Task
from ..records.task import label_key


def guessing_score(task: Task, cases: Sequence[Case]) -> float:
    """Return the best mean on these cases of doing nothing, of always giving the commonest answer, and of a lottery."""
    by_answer, lottery = defaultdict[str, float](float), 0.0
    for case in cases:
        answer, options = _answer_and_options(case)
        if answer:
            by_answer[label_key(answer)] += case.weight
        lottery += case.weight / options if options > 1 else 0
    return max(task.floor, max([lottery, *by_answer.values()]) / (sum(case.weight for case in cases) or 1))


def _answer_and_options(case: Case) -> tuple[str, int]:
    """Return the right reply, or "" if none is known, and the number of options, or 0 if the reply is free."""
    if isinstance(case.check, Choice):
        options = case_options(case)
        return expected_letter(case, options), len(options)
    if isinstance(case.check, Likeliest):
        return case.expected or "", len(case.continuations)
    if case.continuations:  # by chance, where the right label comes first
        return case.continuations[0].text, len(case.continuations) * getattr(case.check, "has_every_label", False)
    is_reply = case.check and case.check.expected_is_reply and not (case.workspace or case.expects_calls)
    return (case.expected or "", 0) if is_reply else ("", 0)
