"""An agent in a sandboxed workspace, which reaches the candidate only through the gateway."""

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property

from msgspec.structs import replace

from ..agents.presets import find_preset
from ..gateway.agent import AgentGateway
from ..gateway.recorder import Exchange, Recorder
from ..models.model import timed_out
from ..records import Attempt, Case, Message, Reply, Settings, Status, Text, Workspace
from ..records.attempt import numbered_artifacts
from ..sandbox.environments import fill_workspace
from ..sandbox.run import ProcessResult, Sandbox, SandboxLimits, open_sandbox
from ..util.event_loop import task_group
from ..util.stopping import in_thread
from ..util.text import without_middle
from .driver import Driver, is_pi
from .external_agent import ExternalAgent
from .pi import Pi
from .preset_agent import PresetAgent
from .saved import SavedWork, read_saved_work
from .solver import Solver

_LIMITS = SandboxLimits(seconds=None, memory_mb=4096, processes=1024, disk_mb=2048, output_bytes=64 << 20)
_GRACE_S = 1
_MAX_ARTIFACT_CHARACTERS = 4 << 20  # of each artifact


class Agent(Solver):
    is_sandboxed_agent = True

    def needs_tools(self, case: Case) -> bool:
        return self._needs_tools

    def skip_reason(self, cases: Sequence[Case]) -> str | None:
        if any(case.follow_ups or case.images or case.tools or case.response_schema for case in cases):
            return (
                "an agent takes no follow-ups, images, tools or response schema from a case. "
                "Remove them, or use a chat."
            )
        return super().skip_reason(cases) or self._driver_class.skip_reason(self.task, self.model.info, self._settings)

    async def solve(self, case: Case, settings: Settings, seed: int) -> Attempt:
        systems = [settings.system, *(message.text for message in case.messages if message.role == "system")]
        settings = replace(settings, system="\n\n".join(filter(None, systems)) or None)
        driver = self._driver_class(self.task, case, settings, self.model.info)
        # If a call fails after the agent has seen part of its reply, start over and send only whole replies.
        attempt = await self._run_agent(driver, seed, live=driver.wants_live_tokens)
        attempt = attempt or await self._run_agent(driver, seed, live=False)
        assert attempt
        return attempt

    @contextmanager
    def open_workspace(self, workspace: Workspace, driver: Driver) -> Iterator[Sandbox]:
        with open_sandbox(driver.toolchains(), _LIMITS) as sandbox:
            fill_workspace(sandbox, workspace)
            yield sandbox

    def read_work(self, sandbox: Sandbox, workspace: Workspace) -> SavedWork:
        return read_saved_work(sandbox.workspace, workspace)

    @cached_property
    def _settings(self) -> Settings:
        return self.candidate_settings.over(self.task.defaults)

    @cached_property
    def _driver_class(self) -> type[Driver]:
        if is_pi(self._settings):
            return Pi
        return PresetAgent if self._settings.agent and find_preset(self._settings.agent[0]) else ExternalAgent

    @cached_property
    def _needs_tools(self) -> bool:
        return self._driver_class.needs_tools(self._settings)

    async def _run_agent(self, driver: Driver, seed: int, *, live: bool) -> Attempt | None:
        """Run the agent once. With `live` it gets tokens as they come; returns None if such a stream broke off."""
        workspace, settings = driver.case.workspace or Workspace(), driver.settings
        with ExitStack() as cleanup:
            sandbox = await in_thread(lambda: cleanup.enter_context(self.open_workspace(workspace, driver)))
            listener = await in_thread(sandbox.listen)
            launch = driver.prepare(sandbox, f"http://127.0.0.1:{listener.getsockname()[1]}/v1")
            await in_thread(lambda: sandbox.start(launch.command, launch.env))  # it waits for the gateway
            recorder = Recorder(self.model, settings, seed)
            gateway = AgentGateway(recorder, driver.model, live=live)
            async with gateway.serving(listener), task_group() as group:  # both end before the sandbox closes
                running = group.create_task(in_thread(lambda: sandbox.finish(launch.stdin, until=driver.last_event)))
                while not (running.done() or recorder.is_expired or recorder.error or gateway.broke_stream):
                    await asyncio.wait([running], timeout=0.1)
                wall_s, overran = recorder.elapsed_s, recorder.is_expired
                await asyncio.to_thread(sandbox.terminate, _GRACE_S)
                result = await running
            if gateway.broke_stream:
                return None
            saved = await in_thread(lambda: self.read_work(sandbox, workspace))
            attempt = driver.add_details(_build_attempt(sandbox, recorder, result, saved), sandbox, result)
        status, detail = _final_status(driver, recorder, result, overran)
        wall_s = min(wall_s, settings.deadline_s or wall_s)
        attempt = replace(attempt, status=status, detail=detail, wall_s=wall_s, deadline_s=settings.deadline_s)
        fault = recorder.error or driver.find_fault(attempt, result, gateway.refusal)
        return replace(attempt, status="error", detail=fault) if fault else attempt


def _build_attempt(sandbox: Sandbox, recorder: Recorder, result: ProcessResult, saved: SavedWork) -> Attempt:
    exchanges, replies = recorder.exchanges, [reply for _, reply in recorder.exchanges]
    last = replies[-1] if replies else Reply()
    artifacts = {"events": result.stdout, "stderr": result.stderr, "transcript": _transcript(exchanges)}
    artifacts |= numbered_artifacts(replies)
    first = exchanges[0].new_messages[0] if exchanges else None
    system_prompt = _as_plain_text(first) if first and first.role == "system" else None
    return Attempt(
        reply=last.text,
        reasoning=last.reasoning,
        files=saved.files,
        removed=saved.removed,
        artifacts={name: shorten_artifact(text) for name, text in (artifacts | {"diff": saved.diff}).items() if text},
        calls=tuple(reply.call for reply in replies if reply.call),
        max_tokens=recorder.max_tokens,
        solver={"sandbox": sandbox.name, "system_prompt": system_prompt},
    )


def _final_status(driver: Driver, recorder: Recorder, result: ProcessResult, overran: bool) -> tuple[Status, str]:
    """Return the attempt's status and detail. Trust the gateway first, as agents exit with 0 even if a call failed."""
    if overran:
        return "timeout", timed_out(recorder.settings.deadline_s).detail
    if result.exceeded:
        return "invalid_answer", f"the agent was stopped for passing the sandbox's limit on {result.exceeded}"
    if recorder.exchanges and (last := recorder.exchanges[-1].reply).status not in ("completed", "timeout"):
        return last.status, last.detail
    return driver.status_at_exit(result)


def _transcript(exchanges: Sequence[Exchange]) -> str:
    """Return the whole conversation as text, with the speaker above each turn."""
    turns: list[tuple[str, str]] = []
    for messages, reply in exchanges:
        turns += [(message.role, _as_plain_text(message)) for message in messages]
        turns += [("reasoning", reply.reasoning), ("assistant", reply.text)]
        turns += [(f"call of {call.name}", call.arguments) for call in reply.tool_calls]
        turns.append((reply.status, reply.detail))
    return "".join(f"[{speaker}]\n{text}\n\n" for speaker, text in turns if text)


def _as_plain_text(message: Message) -> str:
    return "\n".join(part.text if isinstance(part, Text) else "(an image)" for part in message.parts)


def shorten_artifact(text: str) -> str:
    return without_middle(text, _MAX_ARTIFACT_CHARACTERS)
