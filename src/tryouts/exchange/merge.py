"""Write sent results into a store, once however often they come, and apart from the user's own attempts."""

import math
from collections import Counter
from typing import Literal, get_args

import msgspec
from msgspec.structs import replace

from ..records import Candidate, Provenance, Score
from ..records.provenance import Confirmation
from ..store.candidates import add_candidate, candidate_id, stored_candidates
from ..store.database import Database, as_json
from ..store.runs import AS_SENT, Run, add_attempt, set_run_options, set_score
from ..store.tasks import StoredCase, add_suite, stored_suites
from ..tasks.catalog import Catalog
from .built_in import Regraded, agrees, built_in_suites
from .bundle_schema import Sent, SentAttempt, SentRun, SentTask
from .case_matching import Homes
from .stores import IMPORTED, REDACTED, WITHHELD, sent_id

_OUR_MARKS = {*get_args(Confirmation), WITHHELD, REDACTED}

Merged = Literal["new", "known", "confirmed", "unconfirmed", "disputed"]


class Dispute(msgspec.Struct, frozen=True):
    """A score that its own reply does not earn."""

    candidate: str
    task: str
    case: str
    repeat: int
    claimed: float | None
    regraded: float | None


class Merger:
    """To be used inside one transaction."""

    def __init__(self, db: Database) -> None:
        self.db = db
        self.counts: Counter[Merged] = Counter()
        self.disputes: list[Dispute] = []
        self.ids: dict[str, int] = {}  # in the store, by sent id
        self._before = stored_candidates(db)
        own = (each for each in self._before.values() if not each.candidate.provenance)
        self._own = {sent_id(db, each): each.id for each in own}
        self._disputed: set[str] = set()
        self._merged: dict[str, Candidate] = {}
        self._runs = {tuple(key): id for id, *key in db.execute("SELECT id, candidate, task, started_at FROM runs")}

    def merge(self, sent: Sent, regraded: list[Regraded]) -> None:
        """`regraded` is of each task in turn."""
        for task, graded in zip(sent.tasks, regraded, strict=True):
            self._note_disputes(task, graded, sent.candidates)
        tasks = self._without_our_own(sent)
        active = {run.candidate for task in tasks for run in task.runs}
        candidates = {id: each for id, each in sent.candidates.items() if id in active}
        for id, candidate in candidates.items():
            self.ids[id] = candidate_id(self.db, id + IMPORTED) or add_candidate(self.db, candidate, id + IMPORTED, "")
        for task, graded in zip(tasks, regraded, strict=True):
            self._merge_task(task, graded, candidates)
        self._merged |= candidates
        self._disputed |= {id for id, each in candidates.items() if _provenance(each).confirmation == "disputed"}
        for name in (built_in_suites() & {*sent.suites}) - stored_suites(self.db).keys():
            if suite := Catalog().suite(name):
                add_suite(self.db, suite)

    def label(self) -> None:
        """Once all is merged."""
        for id, candidate in self._merged.items():
            self._label(id, candidate)

    def _note_disputes(self, task: SentTask, regraded: Regraded, candidates: dict[str, Candidate]) -> None:
        for run in task.runs:
            for each in run.attempts:
                if (ours := regraded.scores.get(id(each))) and not agrees(each, ours):
                    work = (candidates[run.candidate].name, task.name, task.cases[each.case].case.id, each.repeat)
                    self.disputes.append(Dispute(*work, each.score.value, ours.value))
                    self._disputed.add(run.candidate)

    def _without_our_own(self, sent: Sent) -> list[SentTask]:
        """This store's own attempts can come back to it, along with those that a copy of it has made since."""
        query = "SELECT ended_at FROM attempts WHERE candidate = ?"
        made = {id: {*self.db.execute(query, (self._own[id],))} for id in self._own.keys() & sent.candidates.keys()}
        tasks = []
        for task in sent.tasks:
            runs = []
            for run in task.runs:
                others = [each for each in run.attempts if (each.ended_at,) not in made.get(run.candidate, ())]
                self.counts["known"] += len(run.attempts) - len(others)
                if others or run.circumstances.reported:
                    runs.append(replace(run, attempts=others))
            tasks.append(replace(task, runs=runs))
        return tasks

    def _merge_task(self, task: SentTask, regraded: Regraded, candidates: dict[str, Candidate]) -> None:
        tools = [_provenance(candidates[run.candidate]).tool for run in task.runs]
        homes = {tool: Homes(self.db, task, regraded if tool == "tryouts" else None, tool) for tool in set(tools)}
        for run, tool in zip(task.runs, tools, strict=True):
            self._merge_run(run, homes[tool])

    def _merge_run(self, sent: SentRun, homes: Homes) -> None:
        runs: dict[int, Run] = {}  # by task, since only some of its cases may be known here
        if sent.circumstances.reported:
            runs[homes.apart()] = self._run(sent, homes.apart())
        for each in sent.attempts:
            task, case = homes.of(each.case)
            score, confirmation = _checked(each, homes.scores.get(id(each)))
            self.counts[confirmation] += score.value is not None
            if task not in runs:
                runs[task] = self._run(sent, task)
            graded = replace(case, grading=AS_SENT) if confirmation == "unconfirmed" else case
            self.counts[self._add(runs[task], graded, each, score, homes)] += 1

    def _run(self, sent: SentRun, task: int) -> Run:
        key = (self.ids[sent.candidate], task, sent.started_at)
        if key not in self._runs:
            insert = "INSERT INTO runs (candidate, task, started_at, finished_at, record) VALUES (?1, ?2, ?3, ?3, '{}')"
            self._runs[key] = self.db.execute(insert, key).lastrowid
        run = Run(self._runs[key], key[0], task)
        self.db.execute("UPDATE runs SET record = ? WHERE id = ?", (as_json(sent.circumstances), run.id))
        if sent.asked:
            set_run_options(self.db, run, sent.asked)
        return run

    def _add(self, run: Run, case: StoredCase, sent: SentAttempt, score: Score, homes: Homes) -> Merged:
        """The later attempt counts. Of one that comes twice, the fuller text and the checked score are kept."""
        work = (run.candidate, case.case.id, sent.repeat)
        task, ended_at, grading, bare = self.db.execute(
            """SELECT s.task, a.ended_at, s.grading, instr(s.record, ?) FROM scores s JOIN attempts a
            ON a.id = s.attempt WHERE s.task IN (?, ?) AND s.candidate = ? AND s.case_name = ? AND s.repeat = ?""",
            (f'"{WITHHELD}","unconfirmed"]', run.task, homes.other_than(run.task), *work),
        ).fetchone() or (run.task, -math.inf, None, False)
        is_new = sent.ended_at > ended_at
        is_poorer = (case.grading == AS_SENT and grading != AS_SENT) or (sent.text == "withheld" and not bare)
        if not is_new and (sent.ended_at < ended_at or is_poorer):
            return "known"
        if task != run.task:
            query = "DELETE FROM scores WHERE task = ? AND candidate = ? AND case_name = ? AND repeat = ?"
            self.db.execute(query, (task, *work))
        if id := self._stored(run, case, sent):
            set_score(self.db, run, case, sent.repeat, id, score)
        else:
            id = add_attempt(self.db, run, case, sent.repeat, sent.attempt, score, ended_at=sent.ended_at)
        for each in sent.judgements:
            values = (id, each.basis, *each.judgement, each.made_at)
            self.db.execute("INSERT OR REPLACE INTO judgements VALUES (?, ?, ?, ?, ?, ?, ?)", values)
        return "new" if is_new else "known"

    def _stored(self, run: Run, case: StoredCase, sent: SentAttempt) -> int | None:
        rows = self.db.execute(
            """SELECT id FROM attempts
            WHERE candidate = ? AND case_name = ? AND case_hash = ? AND repeat = ? AND ended_at = ? AND record = ?""",
            (run.candidate, case.case.id, case.hash, sent.repeat, sent.ended_at, as_json(sent.attempt)),
        )
        return next((id for (id,) in rows), None)

    def _label(self, id: str, candidate: Candidate) -> None:
        """By all that the store holds of it. A dispute is never forgotten."""
        before = self._before.get(self.ids[id])
        checked, graded = self.db.execute(
            """SELECT total(s.grading IS NOT ?), count(*) FROM tasks t
            CROSS JOIN scores s ON s.task = t.id AND s.candidate = ? WHERE s.value IS NOT NULL""",
            (AS_SENT, self.ids[id]),
        ).fetchone()
        confirmation: Confirmation = "confirmed" if checked == graded else "partly confirmed"
        if id in self._disputed or (before and _provenance(before.candidate).confirmation == "disputed"):
            confirmation = "disputed"
        elif not checked:
            confirmation = "unconfirmed"
        name = candidate.name.replace("@", "_")  # or it could pass for another's NAME@FINGERPRINT
        labelled = replace(candidate, name=name, provenance=replace(_provenance(candidate), confirmation=confirmation))
        query = "UPDATE candidates SET name = ?, record = ? WHERE id = ?"
        self.db.execute(query, (name, as_json(labelled), self.ids[id]))


def _provenance(candidate: Candidate) -> Provenance:
    return candidate.provenance or Provenance()


def _checked(sent: SentAttempt, ours: Score | None) -> tuple[Score, Literal["confirmed", "unconfirmed", "disputed"]]:
    """The score to keep. What the sender says of its confirmation counts for nothing."""
    text = () if sent.text == "whole" else (sent.text,)
    if ours is None:
        marks = (mark for mark in sent.score.marks if mark not in _OUR_MARKS)
        return replace(sent.score, marks=(*marks, *text, "unconfirmed")), "unconfirmed"
    if agrees(sent, ours):
        return replace(ours, marks=(*ours.marks, *text, "confirmed")), "confirmed"
    claimed = "no score" if sent.score.value is None else f"{sent.score.value:g}"
    reason = "; ".join(filter(None, [f"the sender claimed {claimed}", ours.reason]))
    return replace(ours, reason=reason, marks=(*ours.marks, "disputed")), "disputed"
