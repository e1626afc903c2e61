"""Grade sent replies again. Only the library's own tasks are loaded, and only with their own parameters."""

import math
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ..checks.grading import grade_all, is_quick
from ..errors import TryoutsError
from ..progress import Progress
from ..records import Case, Score, Task
from ..sandbox.run import is_sandbox_disabled
from ..tasks.folder import LIBRARY, built_in_folders, load_folder, read_manifest
from .bundle_schema import SentAttempt, SentTask

MAX_SEEDS = 16  # of one task: each makes its cases afresh


class Known(NamedTuple):
    """The cases of one seed that are the same here as they were for the sender."""

    task: Task
    cases: dict[int, Case]  # by their place among those sent


class Regraded(NamedTuple):
    known: list[Known]
    scores: dict[int, Score]  # by the `id` of each SentAttempt that could be graded


def built_in_folder(name: str) -> Path | None:
    return built_in_folders().get(name)


def built_in_suites() -> set[str]:
    return {path.stem for path in LIBRARY.glob("suites/*.toml")}


def regrade_sent(sent: SentTask, progress: Progress) -> Regraded:
    known = list(_known(sent, progress))
    cases = {place: case for each in known for place, case in each.cases.items()}
    if is_sandbox_disabled():  # that is for the user's own models, never for a stranger's file
        cases = {place: case for place, case in cases.items() if is_quick(case)}
    attempts = [each for run in sent.runs for each in run.attempts if each.case in cases and each.text != "withheld"]
    if attempts:
        progress.note(f"Grading {len(attempts):,} replies to {sent.name} again ...")
    graded = zip(attempts, grade_all([(cases[each.case], each.attempt) for each in attempts]), strict=True)
    scores, troubles = {}, set()
    for each, score in graded:
        if score.status in ("error", "skipped") and score.status != each.attempt.status:
            troubles.add(score.reason)  # ours, so it says nothing of the sender
        elif each.text == "whole" or agrees(each, score):
            scores[id(each)] = score
    if troubles:
        progress.note(f"Some scores of {sent.name} stay unconfirmed: {min(troubles)}")
    return Regraded(known, scores)


def agrees(sent: SentAttempt, score: Score) -> bool:
    if sent.score.value is None and sent.score.status in ("error", "skipped"):
        return True  # the sender's grader failed, so it claimed nothing
    if sent.score.value is None or score.value is None:
        return sent.score.value == score.value
    return math.isclose(sent.score.value, score.value, abs_tol=1e-6)


def _known(sent: SentTask, progress: Progress) -> Iterator[Known]:
    if not (sent.built_in and (folder := built_in_folder(sent.name))):
        return
    if (version := str(read_manifest(folder).version)) != sent.version:
        progress.note(f"{sent.name} is of version {version} here, so the scores of {sent.version} stay unconfirmed.")
        return
    by_seed = defaultdict[int, list[int]](list)
    for place, each in enumerate(sent.cases):
        by_seed[each.seed or 0].append(place)
    for seed in list(by_seed)[:MAX_SEEDS]:
        try:
            task = load_folder(folder, seed, {})
        except TryoutsError as error:
            progress.note(f"The scores of {sent.name} stay unconfirmed: {error}")
            return
        ours = {case.id: case for case in task.cases}
        pairs = ((place, ours.get(sent.cases[place].case.id)) for place in by_seed[seed])
        yield Known(
            task, {n: case for n, case in pairs if case and case.content_hash(task.defaults) == sent.cases[n].hash}
        )
