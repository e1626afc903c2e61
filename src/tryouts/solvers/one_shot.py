"""One unattended session of an agent in a clone, with the network and outside the sandbox."""

import asyncio
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import ClassVar

from msgspec.structs import replace

from ..models.sources.agent import Hosted
from ..records import Attempt, Case, Settings, Workspace
from ..sandbox.clones import DIFF, Clone, changes_in, cloned
from ..sandbox.run import Sandbox
from ..sandbox.toolchains import Toolchain
from ..sandbox.unconfined import missing_permission, open_unconfined
from ..util.secret import without_secret_values
from .agent import Agent, shortened
from .driver import exit_of
from .saved import SavedWork


class OneShot(Agent):
    """A hosted agent runs as it is. Any other candidate is driven by Pi or `--agent`, through the gateway."""

    name: ClassVar[str] = "one-shot"

    def skip_reason(self, cases: Sequence[Case]) -> str | None:
        if not all(isinstance(case.workspace, Clone) for case in cases):
            return "each case of a one-shot build needs a Clone as its workspace."
        return missing_permission("it") or (
            None if isinstance(self.client.server, Hosted) else super().skip_reason(cases)
        )

    async def solve(self, case: Case, settings: Settings, seed: int) -> Attempt:
        server = self.client.server
        if isinstance(server, Hosted):
            attempt = await self._hosted(server, case, settings)
        else:
            attempt = await super().solve(case, settings, seed)
        diff = attempt.files.get(DIFF, "")
        kinds = {"files_changed": "diff --git ", "insertions": r"\+(?!\+\+ [b/\"])", "deletions": r"-(?!-- [a/\"])"}
        return replace(
            attempt,
            reply=without_secret_values(attempt.reply),
            detail=without_secret_values(attempt.detail),
            files={name: without_secret_values(text) for name, text in attempt.files.items()},
            artifacts={name: without_secret_values(text) for name, text in attempt.artifacts.items()},
            solver=attempt.solver | {name: len(re.findall(f"(?m)^{start}", diff)) for name, start in kinds.items()},
        )

    @contextmanager
    def workplace(self, workspace: Workspace, tools: Sequence[Toolchain]) -> Iterator[Sandbox]:
        assert isinstance(workspace, Clone)
        keys = isinstance(self.client.server, Hosted)
        with cloned(workspace) as root, open_unconfined(root, None, tools, keys=keys) as box:
            yield box

    def saved(self, box: Sandbox, workspace: Workspace) -> SavedWork:
        assert isinstance(workspace, Clone)
        diff = changes_in(box.workspace, workspace)
        return SavedWork({} if diff == "" else {DIFF: diff or ""}, (), diff or "")

    async def _hosted(self, server: Hosted, case: Case, settings: Settings) -> Attempt:
        assert case.workspace
        with self.workplace(case.workspace, ()) as box:
            began, prompt = time.monotonic(), "\n\n".join(message.content for message in case.messages)
            box.start(server.command)
            running = asyncio.create_task(asyncio.to_thread(box.finish, prompt.encode()))
            in_time, _ = await asyncio.wait([running], timeout=settings.deadline_s)
            wall_s = time.monotonic() - began
            await asyncio.to_thread(box.terminate, 5)
            finished = await running
            files, _, diff = self.saved(box, case.workspace)
        attempt = Attempt(
            reply=shortened(finished.stdout),
            files=files,
            artifacts={name: shortened(text) for name, text in {"stderr": finished.stderr, "diff": diff}.items()},
            wall_s=min(wall_s, settings.deadline_s or wall_s),
            deadline_s=settings.deadline_s,
            solver={"agent": self.client.served.runtime, "exit_code": finished.exit_code, "sandbox": box.name},
        )
        if not in_time:
            return replace(attempt, status="timeout", detail=f"the deadline of {settings.deadline_s:g} s passed")
        if finished.exit_code and not finished.exceeded:  # its sign-in, its quota or its service, but not its model
            said = replace(finished, stderr=finished.stderr or finished.stdout)
            return replace(attempt, status="error", detail=f"the agent {exit_of(said)}")
        return attempt
