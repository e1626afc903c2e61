"""An agent in a sandboxed workspace, which reaches the candidate only through the gateway."""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import ClassVar, TypeVar

from aiohttp import web
from msgspec.structs import replace

from ..gateway.recorder import Recorder
from ..gateway.server import Gateway
from ..records import Attempt, Case, Settings, Status, Workspace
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
    name: ClassVar[str] = "agent"

    def needs_tools(self, case: Case) -> bool:
        return self._driver_kind() is Pi  # other agents may ask for actions in plain text

    def skip_reason(self, cases: Sequence[Case]) -> str | None:
        if any(case.follow_ups or case.tools or case.response_schema for case in cases):
            return "an agent takes no follow-ups, tools or response schema from a case. Remove them, or use a chat."
        return super().skip_reason(cases) or self._driver_kind().skip_reason(
            self.task, self.client.served, self._settings()
        )

    async def solve(self, case: Case, settings: Settings, seed: int) -> Attempt:
        systems = [settings.system, *(message.content for message in case.messages if message.role == "system")]
        settings = replace(settings, system="\n\n".join(filter(None, systems)) or None)
        driver = self._driver_kind()(self.task, case, settings, self.client.served)
        # Text that an agent has seen cannot be taken back, so if a fault showed it starts over with whole replies.
        attempt = await self._try(driver, seed, live=driver.wants_live_tokens)
        attempt = attempt or await self._try(driver, seed, live=False)
        assert attempt
        return attempt

    @contextmanager
    def workplace(self, workspace: Workspace, tools: Sequence[Toolchain]) -> Iterator[Sandbox]:
        with open_sandbox(tools, _LIMITS) as box:
            fill_workspace(box, workspace)
            yield box

    def saved(self, box: Sandbox, workspace: Workspace) -> SavedWork:
        return saved_work(box.workspace, workspace)

    def _settings(self) -> Settings:
        return self.client.settings.over(self.task.defaults)

    def _driver_kind(self) -> type[Driver]:
        return ExternalAgent if self._settings().agent else Pi

    async def _try(self, driver: Driver, seed: int, *, live: bool) -> Attempt | None:
        workspace, settings = driver.case.workspace or Workspace(), driver.settings
        with ExitStack() as cleanup:
            box = await _aside(lambda: cleanup.enter_context(self.workplace(workspace, driver.tools())))
            listener = await _aside(box.listen)
            start = driver.prepare(box, f"http://127.0.0.1:{listener.getsockname()[1]}/v1")
            await _aside(lambda: box.start(start.command, start.env))  # its first request waits for the gateway
            meter = Recorder(self.client, settings, seed)
            gateway = Gateway(meter.answer, driver.model, live=live)

            async def clock(_: web.Request) -> web.Response:
                return web.json_response({"left_s": min(meter.left_s, 1e9)})

            gateway.app.router.add_get("/v1/clock", clock)
            async with gateway.serving(listener):
                running = asyncio.create_task(asyncio.to_thread(box.finish, start.stdin, until=driver.last_event))
                while not (running.done() or meter.expired or meter.error or gateway.fault_showed):
                    await asyncio.wait([running], timeout=0.1)
                wall_s, overran = meter.elapsed_s, meter.expired
                await asyncio.to_thread(box.terminate, _GRACE_S)
                finished = await running
            if gateway.fault_showed:
                return None
            attempt = _attempt(box, driver, meter, finished, await _aside(lambda: self.saved(box, workspace)))
        status, detail = _ending(driver, meter, finished, overran)
        wall_s = min(wall_s, settings.deadline_s or wall_s)
        attempt = replace(attempt, status=status, detail=detail, wall_s=wall_s, deadline_s=settings.deadline_s)
        fault = meter.error or driver.fault(attempt, finished, gateway.refused)
        return replace(attempt, status="error", detail=fault) if fault else attempt


async def _aside(work: Callable[[], T]) -> T:
    """Installing and copying take seconds, during which other candidates' calls are being timed. Cancelling waits for
    the work to end, so that what it has opened is closed."""
    working = asyncio.create_task(asyncio.to_thread(work))
    try:
        return await asyncio.shield(working)
    finally:
        await asyncio.gather(working, return_exceptions=True)


def _attempt(box: Sandbox, driver: Driver, meter: Recorder, finished: ProcessResult, saved: SavedWork) -> Attempt:
    replies = [attempt for _, attempt in meter.exchanges]
    last = replies[-1] if replies else Attempt()
    files, removed, diff = saved
    artifacts = {"events": finished.stdout, "stderr": finished.stderr, "transcript": transcript(meter.exchanges)}
    artifacts |= {f"{name} {n}": text for n, each in enumerate(replies, 1) for name, text in each.artifacts.items()}
    attempt = Attempt(
        reply=last.reply,
        reasoning=last.reasoning,
        files=files,
        removed=removed,
        artifacts={name: shortened(text) for name, text in (artifacts | {"diff": diff}).items() if text},
        calls=tuple(call for each in replies for call in each.calls),
        max_tokens=meter.max_tokens,
        solver={"sandbox": box.name, "system_prompt": system_prompt(meter.exchanges)},
    )
    return driver.completed(attempt, box, finished)


def _ending(driver: Driver, meter: Recorder, finished: ProcessResult, overran: bool) -> tuple[Status, str]:
    """From what the gateway saw first, since agents exit 0 whatever the server did."""
    if overran:
        return "timeout", f"the deadline of {meter.settings.deadline_s:g} s passed"
    if finished.exceeded:
        return "invalid_answer", f"the agent was stopped for passing the sandbox's limit on {finished.exceeded}"
    if meter.exchanges and (last := meter.exchanges[-1].attempt).status not in ("completed", "timeout"):
        return last.status, last.detail
    return driver.ending(finished)


def shortened(text: str) -> str:
    return without_middle(text, _KEPT_CHARACTERS)
