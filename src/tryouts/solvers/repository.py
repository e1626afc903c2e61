"""Solve a repository case: by one chat reply that holds the changes, or by an agent that makes them."""

import re
from collections.abc import Sequence
from functools import cached_property

from msgspec.structs import replace

from ..records import Attempt, Case, Repository, Settings
from ..records.task import split_shown
from ..sandbox.files import read_initial_file
from .solver import Chat, Solver

_HOW_TO_REPLY = """\
Reply with your changes as a unified diff in a ```diff block, with paths from the repository's root. \
Or give each changed file in full: its path on a line of its own, then its text in a code block."""
_WHERE = "The repository is your working folder."
_HOW_TO_WORK = f"{_WHERE} Make the changes in its files."


class ReplyOrAgent(Solver):
    def skip_reason(self, cases: Sequence[Case]) -> str | None:
        for_agent = list(filter(self._goes_to_agent, cases))
        return self._agent.skip_reason(for_agent) if for_agent else None

    async def solve(self, case: Case, settings: Settings, seed: int) -> Attempt:
        by_agent = self._goes_to_agent(case)
        solver = self._agent if by_agent else Chat(self.model, self.task, self.candidate_settings)
        return await solver.solve(with_full_prompt(case, by_agent=by_agent), settings, seed)

    def _goes_to_agent(self, case: Case) -> bool:
        return isinstance(case.workspace, Repository) and case.workspace.goes_to_agent(self.candidate_settings)

    @cached_property
    def _agent(self) -> Solver:
        from .agent import Agent

        return Agent(self.model, self.task, self.candidate_settings)


def with_full_prompt(case: Case, *, by_agent: bool) -> Case:
    """Return the case with instructions added to its prompt, and for a chat reply also the files to show."""
    if not isinstance(case.workspace, Repository) or case.workspace.shown is None:
        return case
    last = case.messages[-1]  # not `case.prompt`, which may be a follow-up
    files = (_format_shown_file(case.workspace, entry) for entry in case.workspace.shown)
    if case.workspace.editable:
        parts = [last.text.rstrip(), *([_HOW_TO_WORK] if by_agent else [*files, _HOW_TO_REPLY])]
    else:  # a question about the repository
        parts = [*([_WHERE] if by_agent else files), last.text]
    return replace(case, messages=(*case.messages[:-1], last.with_text("\n\n".join(parts))))


def _format_shown_file(repository: Repository, entry: str) -> str:
    """Return an entry of `Repository.shown` as its path, followed by its text in a code block."""
    title, part = split_shown(entry)
    lines = (read_initial_file(repository, title) or "").removesuffix("\n").split("\n")
    if part:
        first, last = max(1, part[0]), min(len(lines), part[1])
        advice = ", so change it by a diff" if repository.editable else ""
        title += f" (only lines {first} to {last} of {len(lines)}{advice})"
        lines = lines[first - 1 : last]
    text = "\n".join(lines)
    fence = max(["``", *re.findall(r"`+", text)], key=len) + "`"
    return f"{title}\n{fence}\n{text}\n{fence}"
