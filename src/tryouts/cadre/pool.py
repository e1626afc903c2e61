"""The models that are served, by name. They take turns in memory when they do not all fit.

llama.cpp's router does this for GGUF files, but it runs no other kind of model and takes RAM to be unlimited.
"""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager

from ..errors import unknown
from ..machine.slots import free_bytes
from .config import ROLES, ServedRole
from .members import Member
from .status import MODEL


class Pool:
    def __init__(self, members: Sequence[Member], max_memory_bytes: int | None = None) -> None:
        self.members, self._max_bytes = members, max_memory_bytes
        # The free memory while no model was loaded. Later readings are too high, since mapped weights count as free.
        self._free_when_empty = 0
        self._turn = asyncio.Lock()  # models load one at a time, in the order in which they were asked for
        self._leaving: Member | None = None  # the next to unload; new requests to it wait for their turn

    def in_role(self, role: ServedRole) -> Member | None:
        return next((member for member in self.members if member.role == role), None)

    def named(self, name: str) -> Member | None:
        """Return the model with this name, or None if the choice is ours. Raises UsageError for a mistyped name.

        A cadre alone answers to any name, since there is nothing else that the name could mean.
        """
        found = next((member for member in self.members if member.name == name), None)
        if found or name in ("", MODEL) or all(member.role in ROLES for member in self.members):
            return found
        raise unknown("model", name[:200], [MODEL, *(member.name for member in self.members)])

    @asynccontextmanager
    async def in_use(self, member: Member) -> AsyncIterator[None]:
        """Keep a model loaded for the block, after unloading others if it needs their memory. Do not nest these."""
        async with AsyncExitStack() as stack:
            if not member.is_ours or (member.state == "up" and member is not self._leaving):
                await stack.enter_async_context(member.in_use())
            else:
                async with self._turn:
                    if member.state not in ("up", "loading"):
                        await self._make_room(member)
                    await stack.enter_async_context(member.in_use())
            yield

    async def load(self, member: Member) -> None:
        async with self.in_use(member):
            pass

    async def _make_room(self, member: Member) -> None:
        """Unload models until this one fits: idle ones first, the longest unused first, and none in mid-request."""
        while not await self._fits(member):
            # The models of a cadre work on the same turns, so they would only displace each other again.
            rivals = [other for other in self._present() if member.role not in ROLES or other.role not in ROLES]
            if not rivals:
                return
            self._leaving = min(rivals, key=lambda other: (other.users > 0, other.last_used))
            try:
                await self._leaving.unused.wait()
                await self._leaving.unload()
            finally:
                self._leaving = None

    async def _fits(self, member: Member) -> bool:
        """Return whether a model is known to fit beside those that are loaded."""
        free, sizes = await asyncio.to_thread(free_bytes), [other.size_bytes for other in self._present()]
        if not sizes:
            self._free_when_empty = free
            return True
        if member.size_bytes is None or None in sizes:
            return False
        room = (self._max_bytes or self._free_when_empty) - sum(filter(None, sizes))
        return member.size_bytes <= min(room, free)

    def _present(self) -> list[Member]:
        return [member for member in self.members if member.is_ours and member.state not in ("idle", "down")]
