"""Query descry, a code index, by MCP over its standard input and output."""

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

_TIMEOUT_S = 5  # a first index can take minutes, and continues in the background
_MAX_TERMS = 12
_HELLO = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "tryouts", "version": "1"}}


def find_descry() -> str | None:
    if sys.platform == "win32":
        return None
    named = os.environ.get("DESCRY_MCP_BIN") or "descry-mcp"
    return named if Path(named).is_absolute() else find_on_path(named)


def _locations(answer: Json) -> list[str]:
    """Return the lines of descry's answer that give a file and a line. From version 1.0, it sends them as data too."""
    if answer.get("isError"):
        return []
    if found := (answer.get("structuredContent") or {}).get("results"):
        return [f"{hit['name']} {hit['file']}:{hit['line']}" for hit in found if hit["line"]]
    lines = (line for part in answer["content"] for line in part.get("text", "").splitlines())
    return [line.strip() for line in lines if re.search(r"\w:\d", line)]


class Descry:
    def __init__(self, program: str, folder: Path) -> None:
        self._process: Process | None = None
        self._lock, self._last_id = asyncio.Lock(), 0
        self._started = asyncio.create_task(self._start(program, folder))

    async def search(self, prompt: str, limit: int) -> list[str]:
        """Return the locations of symbols that match the prompt, or none if descry is not ready or has failed."""
        words = list(dict.fromkeys(word for word in re.findall(r"\w{3,}", prompt) if terms(word)))[:_MAX_TERMS]
        query = {"terms": words, "limit": limit}
        with suppress(OSError, ValueError, TypeError, KeyError):
            async with asyncio.timeout(_TIMEOUT_S):
                if await asyncio.shield(self._started):
                    answer = await self._call_method("tools/call", {"name": "descry_search", "arguments": query})
                    return [line[:200] for line in _locations(answer)][:limit]
        return []

    async def close(self) -> None:
        self._started.cancel()
        if self._process:
            with suppress(ProcessLookupError):
                self._process.kill()
            await self._process.wait()

    async def _start(self, program: str, folder: Path) -> bool:
        """Start descry and have it index the folder. It exits when its input closes, so it never outlives us."""
        with suppress(OSError, ValueError, TypeError, KeyError):
            self._process = await asyncio.create_subprocess_exec(
                program, cwd=folder, stdin=PIPE, stdout=PIPE, stderr=DEVNULL, limit=1 << 24
            )
            await self._call_method("initialize", _HELLO)
            self._send_message({"method": "notifications/initialized"})
            await self._call_method("tools/call", {"name": "descry_ensure", "arguments": {}})
            return True
        return False

    async def _call_method(self, method: str, params: Json) -> Json:
        assert self._process and self._process.stdout
        async with self._lock:
            self._last_id += 1
            self._send_message({"id": self._last_id, "method": method, "params": params})
            reply: Json = {}
            while reply.get("id") != self._last_id or "method" in reply:
                reply = msgspec.json.decode(await self._process.stdout.readline(), type=Json)
            return dict(reply["result"])

    def _send_message(self, message: Json) -> None:
        assert self._process and self._process.stdin
        self._process.stdin.write(msgspec.json.encode({"jsonrpc": "2.0"} | message) + b"\n")
