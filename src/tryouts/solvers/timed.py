"""Chats whose purpose is to be timed."""

import asyncio
import re
import secrets
from collections.abc import Iterable

from msgspec.structs import replace

from ..models.model import Model
from ..records import Attempt, Case, Message, Settings, Task
from .repository import with_full_prompt
from .solver import Chat


class TimedChat(Chat):
    """Starts each message with a random number, so that no cache holds it. Reaching the output cap counts as success.

    It reads two of the task's parameters. `concurrency` limits the requests at once. With `cache = "warm"`, the
    number stays the same for the whole run, except in a prompt that follows earlier turns.
    """

    def __init__(self, model: Model, task: Task, settings: Settings) -> None:
        super().__init__(model, task, settings)
        self._streams = asyncio.Semaphore(task.parameters.get("concurrency", 1))
        self._warm_prefix = _random_prefix() if task.parameters.get("cache") == "warm" else None

    async def solve(self, case: Case, settings: Settings, seed: int | None) -> Attempt:
        *earlier, prompt = case.messages
        prefix = self._warm_prefix or _random_prefix()
        messages = [_with_prefix(message, prefix) for message in earlier]
        messages.append(_with_prefix(prompt, _random_prefix() if earlier else prefix))
        uncached = messages[len(earlier) or 1 :] if self._warm_prefix else messages
        # Reasoning is timed like any other text, so a model that thinks gets no more room.
        cap = self.candidate_settings.max_tokens or self.task.defaults.max_tokens or settings.max_tokens
        system = settings.system and f"{prefix} {settings.system}"
        settings = replace(settings, max_tokens=cap, stop_loops=False, system=system)
        async with self._streams:
            # With a seed, mlx-lm would take the request out of its batch.
            attempt = await super().solve(replace(case, messages=(*messages,)), settings, None)
        return _as_timing(attempt, uncached)


class TimedCase(Chat):
    """Asks a case of any task with its own settings, so that the reply is as long as it would be in use.

    With `cache = "cold"` in the task's parameters, a random number opens the conversation. Otherwise it is unchanged.
    """

    async def solve(self, case: Case, settings: Settings, seed: int | None) -> Attempt:
        case, is_cold = with_full_prompt(case, by_agent=False), self.task.parameters["cache"] == "cold"
        if is_cold and settings.system:
            settings = replace(settings, system=f"{_random_prefix()} {settings.system}")
        elif is_cold:
            first, *rest = case.messages
            case = replace(case, messages=(first.with_text(f"{_random_prefix()} {first.text}"), *rest))
        attempt = await super().solve(case, settings, seed if self.task.parameters["concurrency"] == 1 else None)
        return _as_timing(attempt, case.messages if is_cold else ())


def _as_timing(attempt: Attempt, uncached: Iterable[Message]) -> Attempt:
    """Count a reply that was cut off as a success, and note the fewest tokens that the server had never seen."""
    if attempt.status == "cut_off":
        attempt = replace(attempt, status="completed", detail="")
    min_tokens = sum(len(re.findall(r"\w+|[^\w\s]+", message.text)) for message in uncached)
    return replace(attempt, solver={"new_tokens": min_tokens})


def _random_prefix() -> str:
    """Return a random number of fixed length, so that every prompt has the same number of tokens."""
    return f"{secrets.randbelow(10**12):012}"


def _with_prefix(message: Message, prefix: str) -> Message:
    return message if message.role == "assistant" else Message(message.role, f"{prefix} {message.text}")
