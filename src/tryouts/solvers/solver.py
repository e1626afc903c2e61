"""What every Solver has in common."""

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

    async def solve(self, case: Case, settings: Settings, seed: int) -> Attempt:
        raise NotImplementedError


def solver_for(task: Task) -> type[Solver]:
    kinds: dict[str, type[Solver]] = {kind.name: kind for kind in implementations(__package__, Solver) if kind.name}
    if task.solver not in kinds:
        raise unknown("solver", task.solver, kinds)
    return kinds[task.solver]
