"""Answer a Request with the member that suits it."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import cast

import msgspec
from msgspec.structs import replace

from ..records import Attempt, Json
from ..records.lineup import Part
from ..runtimes.client import output_cap
from ..runtimes.server import Request
from .members import Member
from .messages import is_search, text_of, tool_names, turn_start
from .routing import SMALL_NEEDS_TOKENS, choose_role
from .thinking import AUTO_LEVEL, Level, thinking_settings


class Wishes(msgspec.Struct, frozen=True, kw_only=True):
    """What a sender says beside its Request."""

    model: str = ""  # a member's name; any other is routed
    folder: Path | None = None  # None keeps this machine's files and date out of the prompt
    thinking: Level | None = None
    on_route: Callable[[str], None] = lambda name: None


class Cadre:
    def __init__(self, large: Member, small: Member | None, reranker: Member | None, care: frozenset[Part]) -> None:
        self.large, self.small, self.reranker, self.care = large, small, reranker, care
        self.members = [member for member in (small, large) if member]

    @property
    def routes(self) -> bool:
        return bool(self.small and self.small.window >= SMALL_NEEDS_TOKENS)

    async def answer(self, request: Request, wishes: Wishes | None = None) -> Attempt:
        wishes = wishes or Wishes()
        messages = cast(Sequence[Json], request.messages)
        pinned = next((member for member in self.members if member.name == wishes.model), None)
        can_search = any(map(is_search, tool_names(request.tools)))
        role = choose_role(text_of(messages[turn_start(messages)]), can_search=can_search)
        if not pinned and self.small and self.routes and role == "small":
            attempt = await self._ask(self.small, request, wishes)
            if attempt.status in ("completed", "cut_off"):
                return attempt
        return await self._ask(pinned or self.large, request, wishes)

    async def _ask(self, member: Member, request: Request, wishes: Wishes) -> Attempt:
        wishes.on_route(member.name)
        client = member.client
        cap = request.max_tokens or output_cap(client.served, client.settings)
        settings = client.settings.over(request.settings)
        if "thinking" in self.care:
            settings = settings.over(thinking_settings(wishes.thinking or AUTO_LEVEL, cap))
        return await client.chat(replace(request, settings=settings, max_tokens=cap))

    async def close(self) -> None:
        pass
