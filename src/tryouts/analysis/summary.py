"""A candidate's results on a task or a suite, in a few figures."""

from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import groupby
from statistics import fmean, median
from typing import Literal

import msgspec

from ..records import Figure, Provenance, Status, Suite
from ..records.names import Names, listed
from ..stats.interval import Estimate, estimate
from ..stats.samples import samples
from ..stats.variation import deviation, is_reliable, outliers
from ..store.candidates import StoredCandidate, select_candidates
from ..store.database import DEFAULT_STORE, StorePath, open_store
from ..store.results import Outcome, outcomes, planned_attempts
from ..store.tasks import select_tasks, stored_suites
from ..tasks.catalog import Catalog
from .figures import figures_of


class Summary(msgspec.Struct, frozen=True, kw_only=True):
    """A candidate's results on a task or a suite, in a few figures."""

    candidate: str
    display_name: str | None = None
    task: str
    kind: Literal["task", "suite"] = "task"
    score: Estimate | None  # None where nothing was graded, and for a suite with a task missing
    deviation: float | None = None  # the standard deviation between cases
    outliers: dict[str, tuple[str, ...]] = {}  # cases that stand out, by which rules; they count all the same
    repeat_deviation: float | None = None  # between the means of whole repeats
    reliable: bool | None = None  # None without repeats, or where they gave identical replies and so show nothing
    statuses: dict[Status, int]
    ungraded: int  # open-ended attempts, which are completed but have no score
    planned: int | None  # attempts that the run asked for
    decode_tps: float | None  # the median, of each stream; never pooled across machines
    concurrency: int | None
    opinions: dict[str, int] = {}  # how many scores are "model-judged", and how many "user-reviewed"
    figures: tuple[Figure, ...] = ()  # what the task shows beside its mean
    provenance: Provenance | None = None  # of an imported candidate

    @property
    def attempts(self) -> int:
        return sum(self.statuses.values())


class Tally:
    """Adds up one candidate's Outcomes on one task. Those of one case come together."""

    def __init__(
        self, results: Iterable[Outcome] = (), planned: int | None = None, figures: tuple[Figure, ...] = ()
    ) -> None:
        self.planned, self.figures = planned, figures
        self.statuses: Counter[Status] = Counter()
        self.opinions: Counter[str] = Counter()
        self.rates: list[float] = []
        self.machines: set[str | None] = set()
        self.ungraded = self.concurrency = 0
        repeated: list[list[Outcome]] = []
        self.values, self.weights = samples(self._scores(results, repeated))
        self.repeat_means = _repeat_means(repeated)

    def _scores(
        self, results: Iterable[Outcome], repeated: list[list[Outcome]]
    ) -> Iterator[tuple[int, str, float, float]]:
        """Counts them in passing, and keeps only those of cases that have several."""
        for _, of_one_case in groupby(results, lambda each: each.case_id):
            scored = []
            for each in of_one_case:
                self.statuses[each.status] += 1
                if each.opinion:
                    self.opinions[each.opinion] += 1
                self.rates += [each.decode_tps] if each.decode_tps else []
                self.machines.add(each.machine)
                self.concurrency = max(self.concurrency, each.concurrency or 0)
                if each.value is None:
                    self.ungraded += each.status == "completed"
                else:
                    scored.append(each)
                    yield each.case_id, each.sample, each.weight, each.value
            repeated += [scored] if len(scored) > 1 else []


def _repeat_means(by_case: list[list[Outcome]]) -> list[float]:
    """Over the cases that have every repeat. None where the repeats are copies of each other."""
    repeats = max(map(len, by_case), default=0)
    whole = [sorted(each) for each in by_case if len(each) == repeats > 1]
    if all(len({outcome.reply_crc for outcome in each}) == 1 for each in whole):
        return []
    weights = [each[0].weight for each in whole]
    return [fmean([each[repeat].value or 0 for each in whole], weights) for repeat in range(repeats)]


def summarise(candidate: StoredCandidate, tallies: dict[str, Tally], suites: Iterable[Suite]) -> list[Summary]:
    """A Summary of each task, and of each suite that holds one of them."""
    found = [_summary(candidate, task, "task", [(tally, 1.0)]) for task, tally in tallies.items()]
    return found + [summarise_suite(candidate, tallies, each) for each in suites if each.tasks.keys() & tallies.keys()]


def summarise_suite(candidate: StoredCandidate, tallies: dict[str, Tally], suite: Suite) -> Summary:
    parts = [(tallies.get(task) or Tally(), weight) for task, weight in suite.tasks.items()]
    return _summary(candidate, suite.id, "suite", parts)


def _summary(
    candidate: StoredCandidate, name: str, kind: Literal["task", "suite"], parts: list[tuple[Tally, float]]
) -> Summary:
    tallies = [tally for tally, _ in parts]
    # A task that was run but has nothing to grade, such as a speed test, has no share in a mean.
    complete = all(tally.values or 0 < tally.ungraded == tally.statuses.total() for tally in tallies)
    values = [value for tally in tallies for value in tally.values.values()]
    totals = [sum(tally.weights) for tally in tallies]
    weights = [
        share * each / total for (tally, share), total in zip(parts, totals, strict=True) for each in tally.weights
    ]
    one_machine = len({machine for tally in tallies for machine in tally.machines}) == 1
    rates = [rate for tally in tallies for rate in tally.rates if one_machine]
    return Summary(
        candidate=candidate.label,
        display_name=candidate.candidate.display_name,
        task=name,
        kind=kind,
        score=estimate(values, weights) if values and complete else None,
        deviation=deviation(values) if kind == "task" else None,
        outliers=outliers(tallies[0].values) if kind == "task" else {},
        repeat_deviation=deviation(repeat_means := tallies[0].repeat_means if kind == "task" else []),
        reliable=is_reliable(repeat_means),
        statuses=dict(sum((tally.statuses for tally in tallies), Counter())),
        ungraded=sum(tally.ungraded for tally in tallies),
        opinions=dict(sum((tally.opinions for tally in tallies), Counter())),
        planned=sum(tally.planned or 0 for tally in tallies) or None,
        decode_tps=median(rates) if rates and not candidate.candidate.handicap else None,
        concurrency=max(tally.concurrency for tally in tallies) or None,
        figures=tallies[0].figures if kind == "task" else (),
        provenance=candidate.candidate.provenance,
    )


def summaries(store: StorePath = DEFAULT_STORE, *, candidates: Names = (), tasks: Names = ()) -> list[Summary]:
    """Summarise the stored results of each candidate on each task and suite.

    Of all that the store holds.
    """
    with open_store(store) as db:
        chosen = select_tasks(db, tasks)
        suites = [suite for suite in stored_suites(db).values() if not tasks or suite.id in listed(tasks)]
        found, find = [], cache(Catalog().figures)
        for candidate in select_candidates(db, candidates):
            tallies = {
                task.label: Tally(
                    outcomes(db, candidate.id, task.id),
                    planned_attempts(db, candidate.id, task.id),
                    figures_of(db, candidate.id, task, find=find),
                )
                for task in chosen
            }
            shown = {name: each for name, each in tallies.items() if each.statuses or each.figures}
            found += summarise(candidate, shown, suites)
        return found
