"""Grade imported replies again. Only built-in tasks are loaded for this, and only with their default parameters."""

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from ..checks.grading import grade_all, is_quick
from ..errors import TryoutsError
from ..progress import Progress
from ..records import Case, Score, Task
from ..sandbox.run import is_sandbox_disabled
from ..tasks.folder import built_in_folders, load_folder, read_manifest
from ..tasks.task_code import LIBRARY
from .bundle_schema import BundleTask

MAX_SEEDS = 16  # of one task, since each seed generates its cases again

# A built-in task loaded with one seed, and its cases that equal the bundle's, by their index in the bundle's task.
MatchedCases = tuple[Task, dict[int, Case]]


class RegradedTask(NamedTuple):
    matched: list[MatchedCases]
    scores: dict[int, Score]  # by the `id()` of each `BundleAttempt` that could be graded


def built_in_suites() -> set[str]:
    return {path.stem for path in LIBRARY.glob("suites/*.toml")}


def regrade_task(task: BundleTask, progress: Progress) -> RegradedTask:
    """Grade the replies to those of an imported task's cases that a built-in task also has."""
    matched = list(_match_built_in_cases(task, progress))
    cases = {index: case for _, by_index in matched for index, case in by_index.items()}
    if is_sandbox_disabled():  # --no-sandbox is for the user's own models, so a stranger's code is not run at all
        cases = {index: case for index, case in cases.items() if is_quick(case)}
    results = [result for result in task.attempts if result.case in cases and result.text != "withheld"]
    if results:
        progress.note(f"Grading {len(results):,} replies to {task.name} again ...")
    graded = grade_all([(cases[result.case], result.attempt) for result in results])
    scores, errors = {}, set()
    for result, score in zip(results, graded, strict=True):
        if score.status in ("error", "skipped") and score.status != result.attempt.status:
            errors.add(score.reason)  # grading failed here, which says nothing about the sender
        elif result.text == "whole" or scores_agree(result.score, score):
            scores[id(result)] = score
    if errors:
        progress.note(f"Some scores of {task.name} stay unconfirmed: {min(errors)}")
    return RegradedTask(matched, scores)


def scores_agree(claimed: Score, regraded: Score) -> bool:
    if claimed.value is None:  # if the sender's grading failed or was unsure, it claimed nothing
        return regraded.value is None or claimed.status in ("error", "skipped", "unsure")
    return regraded.value is not None and math.isclose(claimed.value, regraded.value, abs_tol=1e-6)


def _match_built_in_cases(task: BundleTask, progress: Progress) -> Iterator[MatchedCases]:
    """Load the built-in task once for each seed, and yield it with its cases whose id and hash match imported ones."""
    if not (task.built_in and (folder := built_in_folders().get(task.name))):
        return
    if (version := str(read_manifest(folder).version)) != task.version:
        progress.note(f"{task.name} is of version {version} here, so the scores of {task.version} stay unconfirmed.")
        return
    by_seed = defaultdict[int, list[int]](list)
    for index, entry in enumerate(task.cases):
        by_seed[entry.seed or 0].append(index)
    for seed in list(by_seed)[:MAX_SEEDS]:
        try:
            loaded = load_folder(folder, seed, {})
        except TryoutsError as error:
            progress.note(f"The scores of {task.name} stay unconfirmed: {error}")
            return
        ours, matches = {case.id: case for case in loaded.cases}, {}
        for index in by_seed[seed]:
            case = ours.get(task.cases[index].case.id)
            if case and case.content_hash(loaded.defaults) == task.cases[index].hash:
                matches[index] = case
        if matches:
            yield loaded, matches
