"""Hold each score that a run ends with against `--fail-under`."""

from collections.abc import Iterator, Mapping, Sequence

from ..analysis.gate import Gate
from ..analysis.gating import Bar, Gating
from ..analysis.summary import Summary
from ..store.candidates import stored_candidates
from ..store.database import Database
from ..store.logged import logged_cases
from ..store.scores import read_scores_on
from ..store.tasks import stored_suites, stored_tasks
from .candidate_run import CandidateRun
from .job import Job
from .plan import Selection


def gates_of(
    db: Database,
    job: Job,
    runs: Sequence[CandidateRun],
    selections: Sequence[Selection],
    summaries: Sequence[Summary],
    bar: float,
) -> Iterator[Gate]:
    """Yield a gate for each candidate on each suite, and on each task that is in none."""
    candidates, tasks, suites = stored_candidates(db), stored_tasks(db), stored_suites(db)
    by_label = {tasks[part.task_id].label: part for part in selections}
    scopes: dict[str, Mapping[str, float]] = {suite.id: suites[suite.id].tasks for suite in job.suites}
    scopes |= {label: {label: 1} for label in by_label if not any(label in own for own in scopes.values())}
    for run in runs:
        stored = candidates.get(run.id or 0)
        own = {summary.task: summary for summary in summaries if stored and summary.candidate == stored.label}
        for name, shares in scopes.items():
            if not (stored and name in own and (own[name].score or own[name].bounds)):
                cause = "open-ended cases need --judge" if name in own and own[name].ungraded else "it did not run all"
                yield Gate(answer=f"{run.name} has no score on {name} to hold against the bar: {cause}.", bar=bar)
                continue
            # A task with nothing to grade, such as a speed test, has no share in a mean.
            graded = {label: share for label, share in shares.items() if own[label].ungraded < own[label].attempts}
            cases = {by_label[label].task_id: {case.id for case in by_label[label].cases} for label in graded}
            scores, logged = read_scores_on(db, [stored.id], cases), logged_cases(db, cases)
            yield Gating(db, [stored], scores, list(graded.values()), logged, Bar(bar)).gate(name)
