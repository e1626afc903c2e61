"""One conversation, with no tools run."""

from typing import ClassVar

from msgspec.structs import asdict, replace

from ..models.client import output_cap
from ..models.server import Request, with_system
from ..records import Attempt, Case, Settings
from .solver import Solver


class Chat(Solver):
    name: ClassVar[str] = "chat"

    async def solve(self, case: Case, settings: Settings, seed: int) -> Attempt:
        messages = with_system([asdict(message) for message in case.messages], settings.system)
        turns: list[Attempt] = []
        for follow_up in (*case.follow_ups, None):
            spent_s = sum(turn.wall_s or 0 for turn in turns)
            request = Request(
                messages=messages,
                settings=settings,
                max_tokens=output_cap(self.client.served, settings),
                seed=seed,
                stops_loops=True,
                tools=case.tools,
                response_schema=None if follow_up else case.response_schema,
                deadline_s=settings.deadline_s and max(settings.deadline_s - spent_s, 1e-3),
            )
            turns.append(turn := await self.client.chat(request))
            if follow_up is None or turn.status != "completed":
                break
            messages = [
                *messages,
                {"role": "assistant", "content": turn.answer},
                {"role": "user", "content": follow_up},
            ]
        if case.follow_ups:
            turn = _joined(turns, answered_last=len(turns) > len(case.follow_ups))
        return replace(turn, deadline_s=settings.deadline_s)


def _joined(turns: list[Attempt], *, answered_last: bool) -> Attempt:
    """A conversation that ended early has no reply to grade."""
    return replace(
        turns[-1],
        reply=turns[-1].reply if answered_last else "",
        earlier_replies=tuple(turn.reply for turn in (turns[:-1] if answered_last else turns)),
        calls=tuple(call for turn in turns for call in turn.calls),
        wall_s=sum(turn.wall_s or 0 for turn in turns),
        artifacts={f"{name} {n}": text for n, turn in enumerate(turns, 1) for name, text in turn.artifacts.items()},
    )
