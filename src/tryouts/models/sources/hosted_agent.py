"""A coding agent that brings its own model and credentials: `agent:PRESET/MODEL[@EFFORT]`."""

import asyncio
import shutil
import subprocess
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from ...errors import UsageError, unknown
from ...machine.slots import Demand
from ...records import Call, Candidate, Reply, Request, ServerInfo, Task
from ...sandbox.clones import Clone
from ...sandbox.unconfined import open_unconfined
from ...util.event_loop import task_group
from ...util.stopping import in_thread
from ..model import timed_out
from ..source import Source


class _AgentPreset(NamedTuple):
    """How to run one agent so that it reads its prompt from standard input and asks no questions."""

    arguments: str  # {} stands for the model
    effort: str  # the arguments that set one of `efforts`
    efforts: tuple[str, ...]


_PRESETS = {
    "codex": _AgentPreset(
        "exec --dangerously-bypass-approvals-and-sandbox --model {}",
        "--config model_reasoning_effort={}",
        ("none", "minimal", "low", "medium", "high", "xhigh"),
    ),
    "claude": _AgentPreset(
        "--print --permission-mode bypassPermissions --no-session-persistence --model {}",
        "--effort {}",
        ("low", "medium", "high", "xhigh", "max"),
    ),
    "pi": _AgentPreset(
        "--print --no-session --no-context-files --no-skills --no-prompt-templates --model {}",
        "--thinking {}",
        ("off", "minimal", "low", "medium", "high", "xhigh"),
    ),
}


class HostedAgent:
    """A model that answers by running the agent in the request's folder, with the user's own rights."""

    def __init__(self, command: list[str], info: ServerInfo) -> None:
        self._command, self.info = command, info

    async def chat(self, request: Request) -> Reply:
        if not request.folder:
            return Reply(status="error", detail='a hosted agent needs a task with solver = "one-shot"', is_refusal=True)
        prompt = "\n\n".join(message.text for message in request.messages)
        with open_unconfined(request.folder.parent, None, keys=True) as sandbox:  # its tmp/ goes beside the folder
            began = time.monotonic()
            sandbox.start(self._command)
            async with task_group() as group:  # its reading ends before the sandbox closes
                running = group.create_task(in_thread(sandbox.finish, prompt.encode()))
                in_time, _ = await asyncio.wait([running], timeout=request.deadline_s)
                wall_s = time.monotonic() - began
                await asyncio.to_thread(sandbox.terminate, 5)
                result = await running
        reply = Reply(
            result.stdout,
            call=Call(wall_s=min(wall_s, request.deadline_s or wall_s)),
            artifacts={"stderr": result.stderr},
            extra={"agent": self.info.runtime, "exit_code": result.exit_code, "sandbox": sandbox.name},
        )
        if not in_time:
            return timed_out(request.deadline_s, reply)
        if result.exit_code and not result.exceeded:  # blame its sign-in, quota or service, not its model
            cause = (result.stderr or result.stdout).strip()[-600:] or "it gave no reason"
            return replace(reply, status="error", detail=f"the agent exited with {result.exit_code}: {cause}")
        return reply


class HostedAgentSource(Source):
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

    def validate_task(self, task: Task) -> None:
        if not all(isinstance(case.workspace, Clone) for case in task.cases):
            raise UsageError(f"{self.candidate.source} runs only one-shot builds, not {task.id}. Give a model's URL.")

    def describe(self) -> str:
        return " ".join([self._agent, *self._command[1:]])

    def default_name(self) -> str:
        return self.candidate.source.removeprefix("agent:")

    @asynccontextmanager
    async def open(self, demand: Demand) -> AsyncIterator[HostedAgent]:
        run = partial(subprocess.run, stdin=subprocess.DEVNULL, capture_output=True, text=True)
        version = await asyncio.to_thread(run, [self._command[0], "--version"])
        ignored = sorted(self.candidate.settings.given().keys() - {"deadline_s"})
        info = ServerInfo(
            runtime=self._agent,
            model=self._model,
            build=(version.stdout or version.stderr).strip()[:80] or None,
            arguments=tuple(self._command[1:]),
            notes=tuple(f"{name} is not applied: this agent has no way to take it" for name in ignored),
        )
        yield HostedAgent(self._command, info)
