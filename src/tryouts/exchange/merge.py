"""Write imported results into a store, apart from the user's own attempts. Importing them again adds nothing."""

from collections import Counter
from functools import cache
from typing import get_args

import msgspec
from msgspec.structs import replace

from ..records import Candidate, Provenance, Score
from ..records.candidate import Confirmation
from ..store.candidates import add_candidate, candidate_id, stored_candidates, update_candidate
from ..store.database import Database
from ..store.judgements import save_judgement
from ..store.runs import AS_SENT, Run, set_run_options
from ..store.tasks import StoredCase, add_suite, stored_suites
from ..store.transfer import (
    attempt_end_times,
    count_checked_scores,
    delete_score,
    find_score,
    import_attempt,
    import_run,
)
from ..tasks.catalog import Catalog
from .built_in import RegradedTask, built_in_suites, scores_agree
from .bundle_schema import BundleAttempt, BundleResults, BundleRun, BundleTask
from .case_matching import CaseMatcher
from .store_reading import IMPORTED, REDACTED, WITHHELD, bundle_id

_IMPORT_MARKS = {*get_args(Confirmation), WITHHELD, REDACTED}


class Dispute(msgspec.Struct, frozen=True):
    """An imported score that differs from what its reply earns here."""

    candidate: str
    task: str
    case: str
    repeat: int
    claimed: float | None
    regraded: float | None


class Merger:
    """Inside one transaction, call `merge` for each set of results, and then `update_candidates` once."""

    def __init__(self, db: Database) -> None:
        self.db = db
        self.counts: Counter[str] = Counter()  # attempts that are new or known, and scores by confirmation
        self.disputes: list[Dispute] = []
        self.ids: dict[str, int] = {}  # each candidate's id in the store, by its id in the bundle
        self._before = stored_candidates(db)
        own = [stored for stored in self._before.values() if not stored.candidate.provenance]
        self._own = {bundle_id(db, stored): stored.id for stored in own}
        self._disputed: set[str] = set()
        self._merged: dict[str, Candidate] = {}

    def merge(self, results: BundleResults, regraded: list[RegradedTask]) -> None:
        """Write `results` to the store. `regraded` has one entry for each of its tasks."""
        own_ids = self._own.keys() & results.candidates.keys()
        owners = {id: (self._own[id], *self._before[self._own[id]].timed_with) for id in own_ids}
        own_times = {id: {at for own in owners[id] for at in attempt_end_times(self.db, own)} for id in own_ids}
        runs = [self._drop_own_attempts(task, own_times) for task in results.tasks]
        active = {run.candidate for of_task in runs for run in of_task}
        candidates = {id: candidate for id, candidate in results.candidates.items() if id in active}
        self._merged |= candidates
        for id, candidate in candidates.items():
            self.ids[id] = candidate_id(self.db, id + IMPORTED) or add_candidate(self.db, candidate, id + IMPORTED, "")
            if _provenance(candidate).confirmation == "disputed":
                self._disputed.add(id)
        for task, graded, of_task in zip(results.tasks, regraded, runs, strict=True):
            self._note_disputes(task, graded, results.candidates)
            tools = [_provenance(candidates[run.candidate]).tool for run in of_task]
            matchers = {tool: CaseMatcher(self.db, task, graded, tool) for tool in set(tools)}
            for run, tool in zip(of_task, tools, strict=True):
                self._merge_run(run, matchers[tool])
        for name in (built_in_suites() & {*results.suites}) - stored_suites(self.db).keys():
            if suite := Catalog().suite(name):
                add_suite(self.db, suite)

    def update_candidates(self) -> None:
        """Set each merged candidate's confirmation from all its stored scores. Once disputed, it stays disputed."""
        for id, candidate in self._merged.items():
            before = self._before.get(self.ids[id])
            checked, scores = count_checked_scores(self.db, self.ids[id])
            confirmation: Confirmation = "confirmed" if checked == scores else "partly confirmed"
            if id in self._disputed or (before and _provenance(before.candidate).confirmation == "disputed"):
                confirmation = "disputed"
            elif not checked:
                confirmation = "unconfirmed"
            name = candidate.name.replace("@", "_")  # or it could pass for another candidate's NAME@FINGERPRINT
            provenance = replace(_provenance(candidate), confirmation=confirmation)
            update_candidate(self.db, self.ids[id], replace(candidate, name=name, provenance=provenance))

    def _note_disputes(self, task: BundleTask, regraded: RegradedTask, candidates: dict[str, Candidate]) -> None:
        for run in task.runs:
            for result in run.attempts:
                if (ours := regraded.scores.get(id(result))) and not scores_agree(result.score, ours):
                    work = (candidates[run.candidate].name, task.name, task.cases[result.case].case.id, result.repeat)
                    self.disputes.append(Dispute(*work, result.score.value, ours.value))
                    self._disputed.add(run.candidate)

    def _drop_own_attempts(self, task: BundleTask, own_times: dict[str, set[float]]) -> list[BundleRun]:
        """Return the task's runs without the attempts that this store made itself, known by their end times."""
        runs = []
        for run in task.runs:
            others = [result for result in run.attempts if result.ended_at not in own_times.get(run.candidate, ())]
            self.counts["known"] += len(run.attempts) - len(others)
            if others or run.info.reported:
                runs.append(replace(run, attempts=others))
        return runs

    def _merge_run(self, run: BundleRun, matcher: CaseMatcher) -> None:
        @cache
        def stored_run(task: int) -> Run:  # there is one for each task that the run's cases go to
            stored = import_run(self.db, self.ids[run.candidate], task, run.started_at, run.info)
            if run.options:
                set_run_options(self.db, stored, run.options)
            return stored

        if run.info.reported:
            stored_run(matcher.imported_task())
        for result in run.attempts:
            task, case = matcher.locate(result.case)
            score, confirmation = _score_to_keep(result, matcher.scores.get(id(result)))
            if score.value is not None:
                self.counts[confirmation] += 1
            if confirmation == "unconfirmed":
                case = replace(case, grading=AS_SENT)
            self._merge_attempt(stored_run(task), case, result, score, matcher.other_task(task))

    def _merge_attempt(
        self, run: Run, case: StoredCase, result: BundleAttempt, score: Score, other_task: int | None
    ) -> None:
        """Store an attempt unless a later one is there. A known one keeps its fuller text and its checked score."""
        work = (run.candidate, case.case.id, result.repeat)
        old = find_score(self.db, (run.task, other_task), *work)
        self.counts["known" if old and result.ended_at <= old.ended_at else "new"] += 1
        if old:
            loses_check = case.grading == AS_SENT and old.grading != AS_SENT
            loses_text = result.text == WITHHELD and WITHHELD not in old.score.marks
            if result.ended_at < old.ended_at or (result.ended_at == old.ended_at and (loses_check or loses_text)):
                return
            if old.task != run.task:
                delete_score(self.db, old.task, *work)
        id = import_attempt(self.db, run, case, result.repeat, result.attempt, score, result.ended_at)
        for judgement in result.judgements:
            save_judgement(self.db, id, judgement)


def _provenance(candidate: Candidate) -> Provenance:
    return candidate.provenance or Provenance()


def _score_to_keep(result: BundleAttempt, ours: Score | None) -> tuple[Score, Confirmation]:
    """Return the regraded score, or else the sender's, marked with its confirmation. The sender's mark is dropped."""
    text = () if result.text == "whole" else (result.text,)
    if ours is None:
        marks = (mark for mark in result.score.marks if mark not in _IMPORT_MARKS)
        return replace(result.score, marks=(*marks, *text, "unconfirmed")), "unconfirmed"
    if scores_agree(result.score, ours):
        return replace(ours, marks=(*ours.marks, *text, "confirmed")), "confirmed"
    claimed = "no score" if result.score.value is None else f"{result.score.value:g}"
    reason = "; ".join(filter(None, [f"the sender claimed {claimed}", ours.reason]))
    return replace(ours, reason=reason, marks=(*ours.marks, "disputed")), "disputed"
