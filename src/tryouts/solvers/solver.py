"""What every Solver has in common."""

from collections.abc import Sequence
from typing import ClassVar

from ..discover import implementations
from ..errors import unknown
from ..records import Attempt, Case, Settings, Task
from ..runtimes.client import Client


class Solver:
    """Makes Attempts and never sees a Check. Raising `Unavailable` skips the Case."""

    name: ClassVar[str] = ""

    def __init__(self, client: Client, task: Task) -> None:
        self.client, self.task = client, task

    def needs_tools(self, case: Case) -> bool:
        return bool(case.tools)

    def obstacle(self, cases: Sequence[Case]) -> str | None:
        """Why this Candidate cannot be given these Cases fairly, and the remedy."""
        if self.client.served.tools is False and any(map(self.needs_tools, cases)):
            return (
                "the server would drop its tools without a word, as the chat template has no place for them. "
                "Use a model or a chat template that supports tools."
            )
        return None

    async def solve(self, case: Case, settings: Settings, seed: int) -> Attempt:
        raise NotImplementedError


def solver_for(task: Task) -> type[Solver]:
    kinds: dict[str, type[Solver]] = {kind.name: kind for kind in implementations(__package__, Solver) if kind.name}
    if task.solver not in kinds:
        raise unknown("solver", task.solver, kinds)
    return kinds[task.solver]
