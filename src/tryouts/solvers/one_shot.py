"""One unattended session of an agent in a clone, with the network and outside the sandbox."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from msgspec.structs import replace

from ..models.sources.hosted_agent import HostedAgent
from ..records import Attempt, Case, Request, Settings, Workspace
from ..sandbox.clones import DIFF, Clone, changes_in, cloned
from ..sandbox.run import Sandbox
from ..sandbox.toolchains import Toolchain
from ..sandbox.unconfined import missing_permission, open_unconfined
from ..util.secret import without_secret_values
from .agent import Agent, shortened
from .saved import SavedWork


class OneShot(Agent):
    """A hosted agent runs as it is. Any other candidate is driven by Pi or `--agent`, through the gateway."""

    def skip_reason(self, cases: Sequence[Case]) -> str | None:
        if not all(isinstance(case.workspace, Clone) for case in cases):
            return "each case of a one-shot build needs a Clone as its workspace."
        return missing_permission("it") or (None if isinstance(self.model, HostedAgent) else super().skip_reason(cases))

    async def solve(self, case: Case, settings: Settings, seed: int) -> Attempt:
        if isinstance(self.model, HostedAgent):
            attempt = await self._ask_hosted_agent(case, settings)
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
    def workplace(self, workspace: Workspace, toolchains: Sequence[Toolchain]) -> Iterator[Sandbox]:
        assert isinstance(workspace, Clone)
        with cloned(workspace) as root, open_unconfined(root, None, toolchains, keys=False) as sandbox:
            yield sandbox

    def saved(self, sandbox: Sandbox, workspace: Workspace) -> SavedWork:
        assert isinstance(workspace, Clone)
        return _saved_diff(sandbox.workspace, workspace)

    async def _ask_hosted_agent(self, case: Case, settings: Settings) -> Attempt:
        assert isinstance(case.workspace, Clone)
        with cloned(case.workspace) as root:
            folder = root / "workspace"
            request = Request(messages=case.messages, max_tokens=0, deadline_s=settings.deadline_s, folder=folder)
            reply = await self.model.chat(request)
            saved = _saved_diff(folder, case.workspace)
        return replace(
            Attempt.from_replies([reply]),
            reply=shortened(reply.text),
            files=saved.files,
            artifacts={name: shortened(text) for name, text in (reply.artifacts | {"diff": saved.diff}).items()},
            calls=(),  # the agent's calls to its own model are out of our sight
            deadline_s=settings.deadline_s,
            solver=reply.extra,
        )


def _saved_diff(root: Path, clone: Clone) -> SavedWork:
    diff = changes_in(root, clone)
    return SavedWork({} if diff == "" else {DIFF: diff or ""}, (), diff or "")
