"""An agent in a sandboxed workspace, which reaches the candidate only through the gateway."""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import TypeVar

from msgspec.structs import replace

from ..gateway.agent import AgentGateway
from ..gateway.recorder import Recorder
from ..records import Attempt, Case, Reply, Settings, Status, Workspace
from ..sandbox.environments import fill_workspace
from ..sandbox.run import ProcessResult, Sandbox, SandboxLimits, open_sandbox
from ..sandbox.toolchains import Toolchain
from ..util.text import without_middle
from .driver import Driver
from .external_agent import ExternalAgent
from .pi import Pi
from .saved import SavedWork, saved_work
from .solver import Solver
from .transcript import system_prompt, transcript

T = TypeVar("T")

_LIMITS = SandboxLimits(seconds=None, memory_mb=4096, processes=1024, disk_mb=2048, output_bytes=64 << 20)
_GRACE_S = 1
_KEPT_CHARACTERS = 4 << 20  # of each artifact


class Agent(Solver):
    def needs_tools(self, case: Case) -> bool:
        return self._driver_kind() is Pi  # other agents may ask for actions in plain text

    def skip_reason(self, cases: Sequence[Case]) -> str | None:
        if any(case.follow_ups or case.tools or case.response_schema for case in cases):
            return "an agent takes no follow-ups, tools or response schema from a case. Remove them, or use a chat."
        return super().skip_reason(cases) or self._driver_kind().skip_reason(
            self.task, self.model.info, self._settings()
        )

    async def solve(self, case: Case, settings: Settings, seed: int) -> Attempt:
        systems = [settings.system, *(message.text for message in case.messages if message.role == "system")]
        settings = replace(settings, system="\n\n".join(filter(None, systems)) or None)
        driver = self._driver_kind()(self.task, case, settings, self.model.info)
        # Text that an agent has seen cannot be taken back, so if a fault showed it starts over with whole replies.
        attempt = await self._try(driver, seed, live=driver.wants_live_tokens)
        attempt = attempt or await self._try(driver, seed, live=False)
        assert attempt
        return attempt

    @contextmanager
    def workplace(self, workspace: Workspace, toolchains: Sequence[Toolchain]) -> Iterator[Sandbox]:
        with open_sandbox(toolchains, _LIMITS) as sandbox:
            fill_workspace(sandbox, workspace)
            yield sandbox

    def saved(self, sandbox: Sandbox, workspace: Workspace) -> SavedWork:
        return saved_work(sandbox.workspace, workspace)

    def _settings(self) -> Settings:
        return self.candidate_settings.over(self.task.defaults)

    def _driver_kind(self) -> type[Driver]:
        return ExternalAgent if self._settings().agent else Pi

    async def _try(self, driver: Driver, seed: int, *, live: bool) -> Attempt | None:
        workspace, settings = driver.case.workspace or Workspace(), driver.settings
        with ExitStack() as cleanup:
            sandbox = await _aside(lambda: cleanup.enter_context(self.workplace(workspace, driver.toolchains())))
            listener = await _aside(sandbox.listen)
            start = driver.prepare(sandbox, f"http://127.0.0.1:{listener.getsockname()[1]}/v1")
            await _aside(lambda: sandbox.start(start.command, start.env))  # its first request waits for the gateway
            recorder = Recorder(self.model, settings, seed)
            gateway = AgentGateway(recorder, driver.model, live=live)
            async with gateway.serving(listener):
                running = asyncio.create_task(asyncio.to_thread(sandbox.finish, start.stdin, until=driver.last_event))
                while not (running.done() or recorder.is_expired or recorder.error or gateway.broke_stream):
                    await asyncio.wait([running], timeout=0.1)
                wall_s, overran = recorder.elapsed_s, recorder.is_expired
                await asyncio.to_thread(sandbox.terminate, _GRACE_S)
                result = await running
            if gateway.broke_stream:
                return None
            attempt = _attempt(sandbox, driver, recorder, result, await _aside(lambda: self.saved(sandbox, workspace)))
        status, detail = _ending(driver, recorder, result, overran)
        wall_s = min(wall_s, settings.deadline_s or wall_s)
        attempt = replace(attempt, status=status, detail=detail, wall_s=wall_s, deadline_s=settings.deadline_s)
        fault = recorder.error or driver.fault(attempt, result, gateway.refusal)
        return replace(attempt, status="error", detail=fault) if fault else attempt


async def _aside(work: Callable[[], T]) -> T:
    """Installing and copying take seconds, during which other candidates' calls are being timed. Cancelling waits for
    the work to end, so that what it has opened is closed."""
    working = asyncio.create_task(asyncio.to_thread(work))
    try:
        return await asyncio.shield(working)
    finally:
        await asyncio.gather(working, return_exceptions=True)


def _attempt(sandbox: Sandbox, driver: Driver, recorder: Recorder, result: ProcessResult, saved: SavedWork) -> Attempt:
    replies = [reply for _, reply in recorder.exchanges]
    last = replies[-1] if replies else Reply()
    files, removed, diff = saved
    artifacts = {"events": result.stdout, "stderr": result.stderr, "transcript": transcript(recorder.exchanges)}
    artifacts |= {f"{name} {n}": text for n, each in enumerate(replies, 1) for name, text in each.artifacts.items()}
    attempt = Attempt(
        reply=last.text,
        reasoning=last.reasoning,
        files=files,
        removed=removed,
        artifacts={name: shortened(text) for name, text in (artifacts | {"diff": diff}).items() if text},
        calls=tuple(reply.call for reply in replies if reply.call),
        max_tokens=recorder.max_tokens,
        solver={"sandbox": sandbox.name, "system_prompt": system_prompt(recorder.exchanges)},
    )
    return driver.completed(attempt, sandbox, result)


def _ending(driver: Driver, recorder: Recorder, result: ProcessResult, overran: bool) -> tuple[Status, str]:
    """From what the gateway saw first, since agents exit 0 whatever the server did."""
    if overran:
        return "timeout", f"the deadline of {recorder.settings.deadline_s:g} s passed"
    if result.exceeded:
        return "invalid_answer", f"the agent was stopped for passing the sandbox's limit on {result.exceeded}"
    if recorder.exchanges and (last := recorder.exchanges[-1].reply).status not in ("completed", "timeout"):
        return last.status, last.detail
    return driver.ending(result)


def shortened(text: str) -> str:
    return without_middle(text, _KEPT_CHARACTERS)
