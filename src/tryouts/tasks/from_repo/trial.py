"""Keep a case only if its tests fail before the fix and pass after it, twice over, and the fix cannot be copied."""

import re
import shlex
import time
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from ...checks.patching.changes import Changes
from ...checks.repository.repo_tests import RepoTests
from ...checks.repository.runners import TestRun
from ...records import Repository, Tools, digest
from ...records.task import split_shown
from ...sandbox.files import read_initial_file
from ..excerpts import excerpts
from .leaks import leaks
from .project import Draft, Dropped, Project
from .saved import SavedCase

NEVER_PASS = "no test passes even with the fix"
_QUICK_RUN_S = 15
_LONGEST_RUN_S = 120
_TESTS_NAMED = 8
_TESTS_SHOWN = 2
_OUTPUT_SHOWN = 1500  # characters of each stream
_LINES_TRIED = 20
_NUMBER = r"\d[\d.]*+(?: ?[mµn]?s\b)?"  # a time may change its unit
_RULES = "Change the source only: changes to tests are undone. Break nothing else."


class Trials:
    def __init__(self, project: Project, tools: Tools, deadline: float) -> None:
        self._project, self._tools, self._deadline = project, tools, deadline
        self._sound: dict[str, tuple[TestRun, float]] = {}  # defects share the runs of the source as it should be

    def kept(self, draft: Draft) -> SavedCase:
        """With its tests named. Raises `Dropped`."""
        check = draft.check
        assert isinstance(check, RepoTests)
        workspace = draft.workspace(self._project.folder, self._tools)
        if draft.fewer and self._after(draft, check, workspace, 0, _QUICK_RUN_S)[0].finished.timed_out:
            check = replace(check, arguments=draft.fewer)
        befores, afters, sound = [], [], []
        for turn in range(2):
            after, seconds = self._after(draft, check, workspace, turn, _LONGEST_RUN_S)
            sound.append(after)
            if after.finished.exceeded:
                raise Dropped(f"its tests pass the limit on {after.finished.exceeded}")
            afters.append(_passed(after, check))
            if not afters[-1]:
                raise Dropped(NEVER_PASS, _complaint(after))
            before = self._run(check, workspace, {}, 10 + 5 * seconds)
            if before.finished.exceeded:
                raise Dropped("its tests do not end without the fix")
            befores.append(_passed(before, check))
            passing = set.intersection(*afters)
            if not (failing := sorted(passing.difference(*befores))):
                raise Dropped("its tests are flaky" if turn else "no test fails without the fix")
            if not turn and leaks(workspace, draft.fix):
                raise Dropped("the answer can be read from the workspace")
        check = replace(check, seconds=max(check.seconds, round(20 * seconds)))
        if check.runner == "command":
            check = replace(check, prints=_closing_line(sound, before))
        else:
            steady = sorted(passing.intersection(*befores))
            check = replace(check, fail_to_pass=tuple(failing), pass_to_pass=tuple(steady))
        files = {split_shown(part)[0] for part in draft.shown}
        tests = [part for part in _sources(failing, workspace) if split_shown(part)[0] not in files]
        prompt = f"{draft.prompt} {_request(check, failing, before)}\n\n{_RULES}"
        return replace(draft, prompt=prompt, shown=(*draft.shown, *tests), check=check, fewer=())

    def _after(
        self, draft: Draft, check: RepoTests, workspace: Repository, turn: int, seconds: float
    ) -> tuple[TestRun, float]:
        key = digest(draft.tree, check, turn, draft.fix if draft.kind == "history" else None)
        known = self._sound.get(key)
        if not known or (known[0].finished.timed_out and known[1] < seconds):
            began = time.monotonic()
            self._sound[key] = self._run(check, workspace, draft.fix, seconds), time.monotonic() - began
        return self._sound[key]

    def _run(self, check: RepoTests, workspace: Repository, changes: Changes, seconds: float) -> TestRun:
        left = self._deadline - time.monotonic()
        report = replace(check, seconds=max(0.1, min(seconds, left))).run(workspace, changes)
        if report.finished.timed_out and left < seconds:
            raise Dropped("the time was up")
        return report


def _request(check: RepoTests, failing: Sequence[str], before: TestRun) -> str:
    if check.runner == "command":
        ends = (text.strip()[-_OUTPUT_SHOWN:] for text in (before.finished.stdout, before.finished.stderr))
        output = "\n".join(filter(None, ends))
        return f"Make `{shlex.join(check.command)}` pass. Its output now ends with:\n\n{output}"
    lines = []
    for name in failing[:_TESTS_NAMED]:
        message = before.results[name].message.strip().partition("\n")[0][:200] if name in before.results else ""
        lines.append(f"- {name}: {message}" if message else f"- {name}")
    more = [f"- and {len(failing) - _TESTS_NAMED} more"] * (len(failing) > _TESTS_NAMED)
    unloaded = [f"\nThey cannot be loaded: {_complaint(before)}"] * before.results.keys().isdisjoint(failing)
    return "\n".join(["Make these tests pass:\n", *lines, *more, *unloaded])


def _closing_line(passing: Sequence[TestRun], failing: TestRun) -> tuple[str, ...]:
    """A pattern for the last line that the command prints only when it passes, which an early exit would not."""
    for line in reversed(passing[0].output.split("\n")[-_LINES_TRIED:]):
        pattern = _NUMBER.join(map(re.escape, re.split(_NUMBER, line.strip()[:200])))
        steady = all(re.search(pattern, each.output) for each in passing)
        if re.search(r"[A-Za-z]{2}", line) and steady and not re.search(pattern, failing.output):
            return (pattern,)
    return ()


def _passed(report: TestRun, check: RepoTests) -> set[str]:
    if check.runner == "command":
        return set() if report.finished.exit_code else {"the command"}
    return report.passed


def _complaint(report: TestRun) -> str:
    message = next((each.message for each in report.results.values() if each.outcome == "failed"), "")
    return " ".join(message.split())[-300:] or report.output_tail


def _sources(failing: Sequence[str], workspace: Repository) -> Iterator[str]:
    """Excerpts that hold the first of the tests."""
    places: dict[str, list[range]] = {}
    for name in failing[:_TESTS_SHOWN]:
        if label := re.fullmatch(r"(\w+) \(([\w.]+)\.\w+\)", name):  # Django's
            name = f"{label[2].replace('.', '/')}.py::{label[1]}"
        file, _, titles = name.partition("::")
        if titles and (text := read_initial_file(workspace, file)):
            at = 0
            for title in re.split("::| > ", titles.partition("[")[0]):  # each lies inside the one before
                found = re.compile(rf"{re.escape(title)}(?!\w)").search(text, at)
                at = found.start() if found else at
            line = text.count("\n", 0, at)
            places.setdefault(file, []).append(range(line, line + 20))
    for file, spans in places.items():
        yield from excerpts(file, read_initial_file(workspace, file) or "", spans)
