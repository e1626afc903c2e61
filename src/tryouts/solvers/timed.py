"""A chat that is made for its timing."""

import asyncio
import re
import secrets

from msgspec.structs import replace

from ..models.model import Model
from ..records import Attempt, Case, Message, Settings, Task
from .solver import Chat


class TimedChat(Chat):
    """Opens each message with a random number, so that no cache holds it, and takes the output cap as the goal.

    Two of the task's parameters are its own. `concurrency` is the most requests at once. With `cache = "warm"`,
    the numbers stay the same for the whole run, but for that of a prompt that follows earlier turns.
    """

    def __init__(self, model: Model, task: Task, settings: Settings) -> None:
        super().__init__(model, task, settings)
        self._streams = asyncio.Semaphore(task.parameters.get("concurrency", 1))
        self._kept = _number() if task.parameters.get("cache") == "warm" else None

    async def solve(self, case: Case, settings: Settings, seed: int | None) -> Attempt:
        *earlier, prompt = case.messages
        opening = self._kept or _number()
        messages = [_opened(each, opening) for each in earlier] + [_opened(prompt, _number() if earlier else opening)]
        new = messages[len(earlier) or 1 :] if self._kept else messages
        # Reasoning is timed like any other text, so a model that thinks gets no more room.
        cap = self.candidate_settings.max_tokens or self.task.defaults.max_tokens or settings.max_tokens
        system = settings.system and f"{opening} {settings.system}"
        settings = replace(settings, max_tokens=cap, stop_loops=False, system=system)
        async with self._streams:
            # With a seed, mlx-lm would take the request out of its batch.
            attempt = await super().solve(replace(case, messages=(*messages,)), settings, None)
        if attempt.status == "cut_off":
            attempt = replace(attempt, status="completed", detail="")
        return replace(attempt, solver={"new_tokens": sum(_fewest_tokens(each.text) for each in new)})


def _number() -> str:
    """Always of one length, so that every prompt has the same number of tokens."""
    return f"{secrets.randbelow(10**12):012}"


def _opened(message: Message, number: str) -> Message:
    return message if message.role == "assistant" else Message(message.role, f"{number} {message.text}")


def _fewest_tokens(text: str) -> int:
    return len(re.findall(r"\w+|[^\w\s]+", text))
