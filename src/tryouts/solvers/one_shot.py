"""A one-shot build: one unattended session of an agent in a clone, with the network and outside the sandbox."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from msgspec.structs import replace

from ..models.sources.hosted_agent import HostedAgent
from ..records import Attempt, Case, Request, Settings, Workspace
from ..sandbox.clones import DIFF, Clone, changes_in, cloned
from ..sandbox.run import Sandbox
from ..sandbox.unconfined import missing_permission, open_unconfined
from ..util.secret import without_secret_values
from .agent import Agent, shorten_artifact
from .driver import Driver
from .saved import SavedWork

_DIFF_LINES = {"files_changed": "^diff --git ", "insertions": r'^\+(?!\+\+ [b/"])', "deletions": r'^-(?!-- [a/"])'}


class OneShot(Agent):
    """A hosted agent runs as it is. Any other candidate is driven by Pi or `--agent`, through the gateway."""

    is_sandboxed_agent = False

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
        return replace(
            attempt,
            reply=without_secret_values(attempt.reply),
            detail=without_secret_values(attempt.detail),
            files={name: without_secret_values(text) for name, text in attempt.files.items()},
            artifacts={name: without_secret_values(text) for name, text in attempt.artifacts.items()},
            solver=attempt.solver | {name: len(re.findall(line, diff, re.M)) for name, line in _DIFF_LINES.items()},
        )

    @contextmanager
    def open_workspace(self, workspace: Workspace, driver: Driver) -> Iterator[Sandbox]:
        assert isinstance(workspace, Clone)
        with cloned(workspace) as root, open_unconfined(root, None, driver.toolchains(), keys=False) as sandbox:
            yield sandbox

    def read_work(self, sandbox: Sandbox, workspace: Workspace) -> SavedWork:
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
            reply=shorten_artifact(reply.text),
            files=saved.files,
            artifacts={key: shorten_artifact(text) for key, text in (reply.artifacts | {"diff": saved.diff}).items()},
            calls=(),  # we cannot see the agent's calls to its own model
            deadline_s=settings.deadline_s,
            solver=reply.extra,
        )


def _saved_diff(root: Path, clone: Clone) -> SavedWork:
    """Return the changes in `root` as one file that holds their diff. That file is empty if the diff is too large."""
    diff = changes_in(root, clone)
    return SavedWork({} if diff == "" else {DIFF: diff or ""}, (), diff or "")
