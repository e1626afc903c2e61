"""Turn any task into one whose prompts are timed, and not graded."""

from msgspec.structs import replace

from ..errors import UsageError
from ..records import Case, Task
from ..records.task import TIMED_IN_NAME
from ..util.text import with_parameters
from .sampling import needs_build

_MAX_STREAMS = 256


def for_timing(task: Task, cache: str, streams: int = 1) -> Task:
    """Return the task with the first turn of each case, for the solver that times it. Its name says how."""
    if task.solver == "likelihood":
        raise UsageError(f"{task.id} asks for likelihoods, so it has no replies to time. Name a task that has.")
    if task.solver == "timed" or TIMED_IN_NAME.search(task.source):
        raise UsageError(f"{task.id} is already a timing. Leave it out of --tasks.")
    if cache not in ("cold", "warm"):
        raise UsageError(f"The cache is cold or warm, not {cache!r}.")
    if not 0 < streams <= _MAX_STREAMS:
        raise UsageError(f"The concurrency is a whole number from 1 to {_MAX_STREAMS}, not {streams!r}.")
    how = {"timed": cache if streams == 1 else f"{cache}-{streams}"}
    has_more = task.solver not in ("chat", "repository") or any(case.follow_ups for case in task.cases)
    return replace(
        task,
        id=with_parameters(task.id, how),
        source=with_parameters(task.source, how),
        cases=[*map(_first_turn, task.cases)],
        solver="timed-case",
        parameters={"depth": 0, "cache": cache, "concurrency": streams},
        defaults=replace(task.defaults, stream=None),  # only a stream shows the first token
        is_timed=False,
        examples=None,
        figures=None,
        notes=("Only the first reply to each case is timed, as a plain chat.",) if has_more else (),
    )


def _first_turn(case: Case) -> Case:
    """Return the case with nothing to grade. A check stays if it makes the files that the prompt shows."""
    schema = None if case.follow_ups else case.response_schema
    return replace(case, follow_ups=(), response_schema=schema, check=case.check if needs_build(case) else None)
