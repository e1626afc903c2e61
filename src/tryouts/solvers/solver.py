"""The base of every solver, and the plain chat that most tasks use."""

import pkgutil
from collections.abc import Sequence
from typing import TYPE_CHECKING, ClassVar

from msgspec.structs import replace

from ..errors import unknown
from ..models.model import Model
from ..records import Attempt, Case, Message, Reply, Request, Settings, Task
from ..records.conversation import with_system
from ..util.stopping import in_thread

if TYPE_CHECKING:
    from .prompts import Prompter

# Each is imported only when a task uses it, so that a chat does not wait for what agents import.
_SOLVERS = {
    "chat": "solver:Chat",
    "chance": "chance:Chance",
    "likelihood": "likelihood:Likelihood",
    "timed": "timed:TimedChat",
    "timed-case": "timed:TimedCase",
    "repository": "repository:ReplyOrAgent",
    "agent": "agent:Agent",
    "one-shot": "one_shot:OneShot",
    "judge": "judge:JudgeSolver",
}


class Solver:
    """Puts one task's cases to a model, and never sees a check. `settings` are the candidate's own."""

    is_sandboxed_agent: ClassVar[bool] = False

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
        if self.model.info.sees is False and self.task.has_images:
            return (
                "it holds images, and this model cannot see. Use a vision model. "
                "A GGUF file needs its projector beside it, as mmproj-NAME.gguf, or else --server-args '--mmproj FILE'."
            )
        return None

    async def probe(self) -> str | None:
        """Return a reason as `skip_reason` does, where only a request can show it."""
        return None

    async def solve(self, case: Case, settings: Settings, seed: int) -> Attempt:
        """Make one attempt, with the settings that hold for this case. Raising `Unavailable` skips the case."""
        raise NotImplementedError


class Chat(Solver):
    """Puts a case to the model as one conversation, with no tools run."""

    async def solve(self, case: Case, settings: Settings, seed: int | None) -> Attempt:
        messages, max_tokens = with_system(case.messages, settings.system), self.model.info.max_tokens(settings)
        if case.images:
            messages = await in_thread(with_image_data, messages)
        replies: list[Reply] = []
        for follow_up in (*case.follow_ups, None):
            spent_s = sum(reply.call.wall_s for reply in replies if reply.call)
            request = Request(
                messages=messages,
                settings=settings,
                max_tokens=max_tokens,
                seed=seed,
                stops_loops=True,
                tools=case.tools,
                response_schema=None if follow_up else case.response_schema,
                deadline_s=settings.deadline_s and max(settings.deadline_s - spent_s, 1e-3),
            )
            replies.append(reply := await self.model.chat(request))
            if follow_up is None or reply.status != "completed":
                break
            messages = [*messages, Message("assistant", reply.answer), Message("user", follow_up)]
        texts = [reply.text for reply in replies]
        last_text = texts.pop() if len(texts) > len(case.follow_ups) else ""  # one that ended early has none to grade
        return replace(
            Attempt.from_replies(replies),
            reply=last_text,
            earlier_replies=tuple(texts),
            max_tokens=max_tokens,
            deadline_s=settings.deadline_s,
        )


def with_image_data(messages: Sequence[Message]) -> list[Message]:
    from ..util.images import for_sending

    return [message.with_images(for_sending) for message in messages]


class Prompters:
    """Keeps one candidate's `Prompter` for each task, since making one may read all the task's cases."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self._made = settings, dict[str, "Prompter"]()

    def of(self, task: Task) -> "Prompter | None":
        """Return None if the task's cases are sent as they are."""
        if task.solver in ("timed", "judge", "likelihood") or not self._settings.rewords_cases:
            return None
        if not (made := self._made.get(task.source)) or made.task is not task:
            from .prompts import Prompter

            made = self._made[task.source] = Prompter(task, self._settings)
        return made


def solver_for(task: Task, is_function: bool = False) -> type[Solver]:
    if task.solver not in _SOLVERS:
        raise unknown("solver", task.solver, _SOLVERS)
    name = "function:FunctionSolver" if is_function and task.solver == "chat" else _SOLVERS[task.solver]
    solver: type[Solver] = pkgutil.resolve_name(f"{__package__}.{name}")
    return solver
