"""Ask descry, a code index, over MCP's standard input and output."""

import asyncio
import os
import re
import sys
from asyncio.subprocess import DEVNULL, PIPE, Process
from contextlib import suppress
from pathlib import Path

import msgspec

from ...records import Json
from ..context.ranking import terms
from .files import find_on_path

_PATIENCE_S = 5  # a first index can take minutes, and goes on meanwhile
_MOST_TERMS = 12


def find_descry() -> str | None:
    if sys.platform == "win32":
        return None
    named = os.environ.get("DESCRY_MCP_BIN") or "descry-mcp"
    return named if Path(named).is_absolute() else find_on_path(named)


def _places(answer: Json) -> list[str]:
    """Since its version 1.0 they come as data too."""
    if answer.get("isError"):
        return []
    if found := (answer.get("structuredContent") or {}).get("results"):
        return [f"{each['name']} {each['file']}:{each['line']}" for each in found if each["line"]]
    lines = (line for part in answer["content"] for line in part.get("text", "").splitlines())
    return [line.strip() for line in lines if re.search(r"\w:\d", line)]


class Descry:
    def __init__(self, program: str, folder: Path) -> None:
        self._process: Process | None = None
        self._turn, self._sent = asyncio.Lock(), 0
        self._started = asyncio.create_task(self._start(program, folder))

    async def search(self, prompt: str, limit: int) -> list[str]:
        """The lines of its answer that name a place. Empty while it is not ready, and if it has failed."""
        words = list(dict.fromkeys(word for word in re.findall(r"\w{3,}", prompt) if terms(word)))[:_MOST_TERMS]
        with suppress(OSError, ValueError, TypeError, KeyError):
            async with asyncio.timeout(_PATIENCE_S):
                if await asyncio.shield(self._started):
                    answer = await self._tool("descry_search", {"terms": words, "limit": limit})
                    return [line[:200] for line in _places(answer)][:limit]
        return []

    async def close(self) -> None:
        self._started.cancel()
        if self._process:
            with suppress(ProcessLookupError):
                self._process.kill()
            await self._process.wait()

    async def _start(self, program: str, folder: Path) -> bool:
        """It ends when its input closes, as that does however we end."""
        with suppress(OSError, ValueError, TypeError, KeyError):
            self._process = await asyncio.create_subprocess_exec(
                program, cwd=folder, stdin=PIPE, stdout=PIPE, stderr=DEVNULL, limit=1 << 24
            )
            client = {"name": "tryouts", "version": "1"}
            await self._ask("initialize", {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client})
            self._send({"method": "notifications/initialized"})
            await self._tool("descry_ensure", {})
            return True
        return False

    async def _tool(self, name: str, arguments: Json) -> Json:
        return await self._ask("tools/call", {"name": name, "arguments": arguments})

    async def _ask(self, method: str, params: Json) -> Json:
        assert self._process and self._process.stdout
        async with self._turn:
            self._sent += 1
            self._send({"id": self._sent, "method": method, "params": params})
            reply: Json = {}
            while reply.get("id") != self._sent or "method" in reply:
                reply = msgspec.json.decode(await self._process.stdout.readline(), type=Json)
            return dict(reply["result"])

    def _send(self, message: Json) -> None:
        assert self._process and self._process.stdin
        self._process.stdin.write(msgspec.json.encode({"jsonrpc": "2.0"} | message) + b"\n")
