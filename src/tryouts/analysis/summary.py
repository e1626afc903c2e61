"""Summarise a candidate's results on a task or a suite in a few figures."""

from collections import Counter
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from functools import cache, partial
from itertools import groupby
from statistics import fmean, median
from typing import Literal, NamedTuple

import msgspec
from msgspec.structs import replace

from ..records import Figure, Provenance, Status, Suite
from ..records.task import is_chance
from ..stats.descriptive import (
    MAX_FAILED,
    Estimate,
    allow_for_failures,
    deviation,
    estimate,
    is_reliable,
    mean_bounds,
    outliers,
    samples,
)
from ..store.candidates import StoredCandidate, select_candidates, stored_candidates
from ..store.database import DEFAULT_STORE, Database, StorePath, open_store
from ..store.results import Outcome, correcting_reviews, outcomes, planned_attempts
from ..store.samples import Samples, read_samples
from ..store.tasks import StoredTask, is_log, is_sweep, read_cases, select_tasks, stored_suites, stored_tasks
from ..tasks.folder import Figures
from ..util.text import Names, listed
from .figures import figures_of


class Summary(msgspec.Struct, frozen=True, kw_only=True):
    """A candidate's results on a task or a suite, in a few figures."""

    candidate: str
    display_name: str | None = None
    task: str
    kind: Literal["task", "suite"] = "task"
    score: Estimate | None  # None where nothing was graded or over 5% have no score, and for a suite short of a task
    bounds: tuple[float, float] | None = None  # where attempts failed or are unsure: the mean if those scored 0, and 1
    deviation: float | None = None  # the standard deviation between cases
    outliers: dict[str, tuple[str, ...]] = {}  # the rules that flag each outlying case, which still counts
    repeat_deviation: float | None = None  # the standard deviation between the means of whole repeats
    reliable: bool | None = None  # None without repeats, or where they gave identical replies and so show nothing
    statuses: dict[Status, int]
    ungraded: int  # open-ended attempts, which are completed but have no score
    planned: int | None  # attempts that the run asked for
    decode_tps: float | None  # the median speed of one stream; None if several machines made the attempts
    concurrency: int | None
    opinions: dict[str, int] = {}  # how many scores are "model-judged", and how many "user-reviewed"
    reviews: int | None = None  # how many random reviews correct `score`; None if the scores are taken as they stand
    figures: tuple[Figure, ...] = ()  # what the task shows beside its mean
    provenance: Provenance | None = None  # where an imported candidate came from
    is_agreement: bool = False  # the score is agreement with a log, and not accuracy
    is_chance: bool = False  # it is the chance of the right answer, and not accuracy

    @property
    def attempts(self) -> int:
        return sum(self.statuses.values())

    @property
    def unsure(self) -> int:
        """How many replies the rules could not tell to be right or wrong."""
        return self.statuses.get("unsure", 0)


class Subset(NamedTuple):
    """The part of a candidate's stored results on a task that one command asked for."""

    case_ids: Container[int]
    repeats: int
    planned: int  # attempts
    runs: Container[int] | None = None  # the stored runs whose attempts count; None for all
    figures: Figures | None = None  # the task's own, since the command has loaded it

    def holds(self, outcome: Outcome) -> bool:
        in_runs = self.runs is None or outcome.run in self.runs
        return in_runs and outcome.case_id in self.case_ids and outcome.repeat < self.repeats


def summaries(store: StorePath = DEFAULT_STORE, *, candidates: Names = (), tasks: Names = ()) -> list[Summary]:
    """Summarise the stored results of each candidate on each task and suite."""
    with open_store(store) as db:
        whole_tasks = dict.fromkeys(task.id for task in select_tasks(db, tasks))
        suites = [suite for suite in stored_suites(db).values() if not tasks or suite.id in listed(tasks)]
        found = summarise(db, {candidate.id: whole_tasks for candidate in select_candidates(db, candidates)}, suites)
    return [summary for summary in found if summary.task in listed(tasks) or not is_sweep(summary.task)]


def summarise(db: Database, work: Mapping[int, Mapping[int, Subset | None]], suites: Sequence[Suite]) -> list[Summary]:
    """Summarise each candidate on each of its tasks, and on each of the suites that holds one of those tasks.

    `work` gives the results that count, by stored candidate and stored task. With None in place of a `Subset`, all of
    them count, and a task without results is left out.
    """
    candidates, tasks = stored_candidates(db), stored_tasks(db)
    samples_of, found = cache(partial(read_samples, db)), list[Summary]()
    ids = {task.label: task.id for task in tasks.values()}
    is_reviewed = cache(partial(correcting_reviews, db))

    def summary(id: int, name: str, kind: Literal["task", "suite"], parts: dict[str, tuple[Tally, float]]) -> Summary:
        shares = {ids[label]: share for label, (tally, share) in parts.items() if tally.is_answered}
        joint = samples_of(tuple(ids[label] for label, (tally, _) in parts.items() if tally.statuses))
        plain = _summary(db, candidates[id], name, kind, list(parts.values()), joint)
        plain = replace(plain, is_agreement=all(is_log(db, ids[label]) for label in parts if label in ids))
        if (plain.score or plain.bounds) and any(map(is_reviewed, shares)):
            return _corrected(db, plain, id, shares, work[id], joint)
        return plain

    for id, subsets in work.items():
        tallies = {}
        for task_id, subset in subsets.items():
            tally = _tally_task(db, id, tasks[task_id], subset, samples_of((task_id,)))
            if subset or tally.statuses or tally.figures:
                tallies[tasks[task_id].label] = tally
        found += (summary(id, label, "task", {label: (tally, 1.0)}) for label, tally in tallies.items())
        for suite in suites:
            if suite.tasks.keys() & tallies.keys():
                parts = {label: (tallies.get(label) or Tally(), share) for label, share in suite.tasks.items()}
                found.append(summary(id, suite.id, "suite", parts))
    return found


class Tally:
    """Running totals of one candidate's outcomes on one task. The outcomes of one case must be adjacent."""

    def __init__(
        self, results: Iterable[Outcome] = (), planned: int | None = None, figures: tuple[Figure, ...] = ()
    ) -> None:
        self.planned, self.figures = planned, figures
        self.statuses: Counter[Status] = Counter()
        self.opinions: Counter[str] = Counter()
        self.rates: list[float] = []
        self.machines: set[str | None] = set()
        self.ungraded = self.concurrency = 0
        self.repeated_cases: list[list[Outcome]] = []
        self.graded_weight = self.failed_weight = 0.0  # of the cases; the first includes the second
        self.values, self.weights = samples(self._count_and_yield_scores(results))

    @property
    def failed(self) -> float:
        """The share of the mean's weight that has no score because attempts failed or are unsure."""
        return self.failed_weight / (self.graded_weight or 1)

    @property
    def is_answered(self) -> bool:
        return bool(self.values or self.statuses["unsure"])

    @property
    def has_figures(self) -> bool:
        """False if errors would flatter them. Skips take whole kinds of case, and figures show how the others went."""
        return self.failed <= MAX_FAILED or self.statuses["error"] <= MAX_FAILED * self.statuses.total()

    def bounds(self) -> tuple[float, float]:
        return mean_bounds(fmean(self.values.values(), self.weights) if self.values else 0, self.failed)

    def _count_and_yield_scores(self, results: Iterable[Outcome]) -> Iterator[tuple[int, int, float, float]]:
        for _, of_one_case in groupby(results, lambda outcome: outcome.case_id):
            scored, failed = [], 0
            for outcome in of_one_case:
                self.statuses[outcome.status] += 1
                if outcome.opinion:
                    self.opinions[outcome.opinion] += 1
                if outcome.decode_tps:
                    self.rates.append(outcome.decode_tps)
                self.machines.add(outcome.machine)
                self.concurrency = max(self.concurrency, outcome.concurrency or 0)
                if outcome.value is not None:
                    scored.append(outcome)
                    yield outcome.case_id, outcome.sample, outcome.weight, outcome.value
                elif outcome.status == "completed":
                    self.ungraded += 1
                failed += outcome.failed
            if scored or failed:
                self.graded_weight += outcome.weight
                self.failed_weight += outcome.weight * failed / (failed + len(scored))
            if len(scored) > 1:
                self.repeated_cases.append(scored)


def _tally_task(db: Database, candidate: int, task: StoredTask, subset: Subset | None, known: Samples) -> Tally:
    def results() -> Iterator[Outcome]:  # never a list, which would double the memory of a large run
        yield from filter(subset.holds if subset else None, outcomes(db, candidate, task.id, known))

    planned = subset.planned if subset else planned_attempts(db, candidate, task.id)
    only = ((outcome.case_id, outcome.repeat) for outcome in results()) if subset else None
    return Tally(results(), planned, figures_of(db, candidate, task, only, subset.figures if subset else None))


def _summary(
    db: Database,
    candidate: StoredCandidate,
    name: str,
    kind: Literal["task", "suite"],
    parts: list[tuple[Tally, float]],
    joint: Samples,
) -> Summary:
    """Combine the tallies of tasks, each with its share of the mean, into one summary. `joint` spans those tasks."""
    tallies = [tally for tally, _ in parts]
    single = tallies[0] if kind == "task" else Tally()  # a suite has no deviation, outliers or figures
    # A task that was run but has nothing to grade, such as a speed test, has no share in a mean.
    complete = all(tally.is_answered or 0 < tally.ungraded == tally.statuses.total() for tally in tallies)
    values, weights = (single.values, single.weights) if kind == "task" else samples(_weigh_by_share(parts, joint))
    score, bounds = estimate([*values.values()], weights) if values and complete else None, None
    if complete and any(tally.failed for tally in tallies):
        graded = [(*tally.bounds(), share) for tally, share in parts if tally.is_answered]
        lows, highs, shares = zip(*graded, strict=True)
        bounds = fmean(lows, shares), fmean(highs, shares)
        score = score and allow_for_failures(score, bounds[1] - bounds[0])
    if bounds and not score:
        single = Tally(figures=single.figures if single.has_figures else ())  # its spread is of what is left, too
    flagged = {} if is_chance(name) else outliers(single.values)  # every mistake of a confident model would be one
    names = (case.group or case.id for _, case in read_cases(db, list(flagged)))
    one_machine = len({machine for tally in tallies for machine in tally.machines}) == 1
    rates = [rate for tally in tallies for rate in tally.rates]
    repeat_means = _repeat_means(single.repeated_cases)
    return Summary(
        candidate=candidate.label,
        display_name=candidate.candidate.display_name,
        task=name,
        kind=kind,
        score=score,
        bounds=bounds,
        deviation=deviation([*single.values.values()]),
        outliers=dict(zip(names, flagged.values(), strict=True)),
        repeat_deviation=deviation(repeat_means),
        reliable=is_reliable(repeat_means),
        statuses=dict(sum((tally.statuses for tally in tallies), Counter())),
        ungraded=sum(tally.ungraded for tally in tallies),
        opinions=dict(sum((tally.opinions for tally in tallies), Counter())),
        planned=sum(tally.planned or 0 for tally in tallies) or None,
        decode_tps=median(rates) if rates and one_machine and not candidate.candidate.handicap else None,
        concurrency=max(tally.concurrency for tally in tallies) or None,
        figures=single.figures,
        provenance=candidate.candidate.provenance,
        is_chance=is_chance(name),
    )


def _corrected(
    db: Database,
    summary: Summary,
    candidate: int,
    shares: Mapping[int, float],
    subsets: Mapping[int, Subset | None],
    joint: Samples,
) -> Summary:
    """Replace the summary's score with the one that the user's reviews correct. `shares` are by stored task."""
    from ..stats.reviews import corrected_means  # only now is NumPy worth loading
    from ..store.scores import read_scores

    read = {task: read_scores(db, {candidate: task}, joint) for task in shares}
    parts = [scores.among(own.case_ids) if (own := subsets[task]) else scores for task, scores in read.items()]
    score, (least, most), reviews = next(corrected_means(parts, list(shares.values())))
    return replace(summary, score=score, bounds=(least, most) if least < most else None, reviews=reviews)


def _weigh_by_share(parts: list[tuple[Tally, float]], joint: Samples) -> Iterator[tuple[int, int, float, float]]:
    """Yield each task's samples as scores of the suite's samples, with weights that add up to the task's share."""
    for tally, share in parts:
        total = sum(tally.weights)
        for (sample, value), weight in zip(tally.values.items(), tally.weights, strict=True):
            yield sample, joint.of(sample), share * weight / total, value


def _repeat_means(cases: list[list[Outcome]]) -> list[float]:
    """Return each repeat's mean over the cases that have every repeat, or nothing if all repeats replied alike."""
    repeats = max(map(len, cases), default=0)
    complete = [sorted(case) for case in cases if len(case) == repeats]
    if all(len({outcome.reply_crc for outcome in case}) == 1 for case in complete):
        return []
    weights = [case[0].weight for case in complete]
    return [fmean([case[repeat].value or 0 for case in complete], weights) for repeat in range(repeats)]
