"""What every solver has in common."""

import importlib
from collections.abc import Sequence
from contextlib import suppress
from typing import ClassVar

from ..errors import unknown
from ..models.client import Client
from ..records import Attempt, Case, Settings, Task
from ..util.plugins import defined_in, implementations


class Solver:
    """Makes attempts and never sees a check. Raising `Unavailable` skips the case."""

    name: ClassVar[str] = ""

    def __init__(self, client: Client, task: Task) -> None:
        self.client, self.task = client, task

    def needs_tools(self, case: Case) -> bool:
        return bool(case.tools)

    def skip_reason(self, cases: Sequence[Case]) -> str | None:
        """Why this candidate cannot be given these cases fairly, and the remedy."""
        if self.client.served.tools is False and any(map(self.needs_tools, cases)):
            return (
                "the server would drop its tools without a word, as the chat template has no place for them. "
                "Use a model or a chat template that supports tools."
            )
        return None

    async def solve(self, case: Case, settings: Settings, seed: int) -> Attempt:
        raise NotImplementedError


def solver_for(task: Task) -> type[Solver]:
    """Its own file is tried first, so that a chat does not wait for what agents import."""
    with suppress(ImportError, IndexError):
        own: type[Solver] = defined_in(importlib.import_module(f"{__package__}.{task.solver}"), Solver)[0]
        if own.name == task.solver:
            return own
    kinds: dict[str, type[Solver]] = {kind.name: kind for kind in implementations(__package__, Solver) if kind.name}
    if task.solver not in kinds:
        raise unknown("solver", task.solver, kinds)
    return kinds[task.solver]
