"""What every solver has in common."""

import pkgutil
from collections.abc import Sequence

from ..errors import unknown
from ..models.model import Model
from ..records import Attempt, Case, Settings, Task

# Each is imported only when a task uses it, so that a chat does not wait for what agents import.
_SOLVERS = {
    "chat": "chat:Chat",
    "timed": "timed:TimedChat",
    "repository": "repository:ReplyOrAgent",
    "agent": "agent:Agent",
    "one-shot": "one_shot:OneShot",
    "judge": "judge:JudgeSolver",
}


class Solver:
    """Puts one task's cases to a model, and never sees a check. `settings` are the candidate's own."""

    def __init__(self, model: Model, task: Task, settings: Settings) -> None:
        self.model, self.task, self.candidate_settings = model, task, settings

    def needs_tools(self, case: Case) -> bool:
        return bool(case.tools)

    def skip_reason(self, cases: Sequence[Case]) -> str | None:
        """Return why this model cannot be given these cases fairly, with the remedy, or None if it can."""
        if self.model.info.tools is False and any(map(self.needs_tools, cases)):
            return (
                "the server would drop its tools without a word, as the chat template has no place for them. "
                "Use a model or a chat template that supports tools."
            )
        return None

    async def solve(self, case: Case, settings: Settings, seed: int) -> Attempt:
        """Make one attempt, with the settings that hold for this case. Raising `Unavailable` skips the case."""
        raise NotImplementedError


def solver_for(task: Task) -> type[Solver]:
    if task.solver not in _SOLVERS:
        raise unknown("solver", task.solver, _SOLVERS)
    solver: type[Solver] = pkgutil.resolve_name(f"{__package__}.{_SOLVERS[task.solver]}")
    return solver
