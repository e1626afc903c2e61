"""A coding agent that brings its own model and credentials: `agent:PRESET/MODEL[@EFFORT]`."""

import asyncio
import shutil
import subprocess
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import ClassVar, NamedTuple

import psutil

from ...errors import UsageError, unknown
from ...records import Candidate, ServerInfo, Settings, Task
from ..server import Server
from ..source import Source


class _Preset(NamedTuple):
    """Each reads its prompt from standard input, and asks no questions."""

    arguments: str
    effort: str
    efforts: tuple[str, ...]


_PRESETS = {
    "codex": _Preset(
        "exec --dangerously-bypass-approvals-and-sandbox --model {}",
        "--config model_reasoning_effort={}",
        ("none", "minimal", "low", "medium", "high", "xhigh"),
    ),
    "claude": _Preset(
        "--print --permission-mode bypassPermissions --no-session-persistence --model {}",
        "--effort {}",
        ("low", "medium", "high", "xhigh", "max"),
    ),
    "pi": _Preset(
        "--print --no-session --no-context-files --no-skills --no-prompt-templates --model {}",
        "--thinking {}",
        ("off", "minimal", "low", "medium", "high", "xhigh"),
    ),
}


class Hosted(Server):
    """Stands where a server would, though it has no address and takes no chats."""

    chats: ClassVar[bool] = False

    def __init__(self, command: list[str], served: ServerInfo) -> None:
        self.command, self._served = command, served
        self.launch = None

    async def identify(self) -> ServerInfo:
        return self._served

    def processes(self) -> list[psutil.Process]:
        return []

    def unhonoured(self, settings: Settings) -> list[str]:
        return sorted(settings.given().keys() - {"deadline_s"})


class HostedAgent(Source):
    @classmethod
    def matches(cls, text: str) -> bool:
        return text.startswith("agent:")

    def __init__(self, candidate: Candidate) -> None:
        super().__init__(candidate)
        self._agent, _, rest = candidate.source.removeprefix("agent:").partition("/")
        self._model, _, effort = rest.partition("@")
        if not (preset := _PRESETS.get(self._agent)):
            raise unknown("agent", self._agent, _PRESETS)
        if not self._model or self._model.startswith("-"):
            raise UsageError(f"{candidate.source} names no model. Write it as agent:{self._agent}/MODEL[@EFFORT].")
        if effort and effort not in preset.efforts:
            raise unknown(f"effort of {self._agent}", effort, preset.efforts)
        if not (program := shutil.which(self._agent)):
            raise UsageError(f"There is no {self._agent} on your PATH. Install it and sign in, then run again.")
        self._command = [program, *(word.format(self._model) for word in preset.arguments.split())]
        self._command += [word.format(effort) for word in preset.effort.split()] if effort else []

    def check(self, task: Task) -> None:
        if task.solver != "one-shot":
            raise UsageError(f"{self.candidate.source} runs only one-shot builds, not {task.id}. Give a model's URL.")

    def describe(self) -> str:
        return " ".join([self._agent, *self._command[1:]])

    def default_name(self) -> str:
        return self.candidate.source.removeprefix("agent:")

    @asynccontextmanager
    async def open(self) -> AsyncIterator[Server]:
        asking = [self._command[0], "--version"]
        said = await asyncio.to_thread(subprocess.run, asking, stdin=subprocess.DEVNULL, capture_output=True, text=True)
        build = (said.stdout or said.stderr).strip()[:80] or None
        served = ServerInfo(runtime=self._agent, model=self._model, build=build, arguments=(*self._command[1:],))
        yield Hosted(self._command, served)
