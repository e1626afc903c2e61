"""Compare stored candidates on the cases that they share."""

from collections.abc import Sequence

import msgspec
import numpy as np

from ..errors import UsageError
from ..records import Candidate, Json, Provenance
from ..records.names import Names, PathLike, listed
from ..stats.betting import Floats
from ..stats.paired import Verdict, paired_difference, ranks
from ..store.candidates import StoredCandidate, select_candidates
from ..store.database import DEFAULT_STORE, Database, StorePath, open_store
from ..store.judgements import opinion_counts
from ..store.paired import Paired, read_paired
from ..store.results import has_scores
from ..store.speed import Cost, cost_of
from ..store.tasks import StoredTask, read_cases, select_tasks, stored_suites
from ..util.secret import without_keys
from .margin import DEFAULT_MARGIN, as_share
from .reproduce import reproducing_commands

_MOST_FLIPS = 100


class Standing(msgspec.Struct, frozen=True, kw_only=True):
    """One candidate, on the shared cases."""

    name: str
    mean: float | None
    rank: tuple[int, int]  # the best and the worst that it may have
    unscored: int  # cases, which every verdict counts either way
    opinions: dict[str, int] = {}  # its scores on these tasks that are "model-judged" or "user-reviewed"
    cost: Cost
    candidate: Candidate


class Flip(msgspec.Struct, frozen=True):
    task: str
    case: str
    prompt: str  # its first words


class Flips(msgspec.Struct, frozen=True):
    """The cases on which one candidate scored more than the other."""

    count: int
    cases: list[Flip]  # the widest gaps first; at most 100


class Ranking(msgspec.Struct, frozen=True, kw_only=True):
    """Several candidates on their shared cases."""

    standings: list[Standing]
    tasks: list[str]
    cases: int
    samples: int  # independent ones: variants of one case count once
    unshared: int  # cases left out because not every candidate ran them
    differences: dict[str, list[object]]  # each setting or fact that is not the same for all, in their order
    reproduce: list[str]  # commands


class Comparison(Ranking, frozen=True, kw_only=True):
    """The verdict on two candidates.

    Figures are A's less B's, as shares from 0 to 1.
    """

    verdict: Verdict
    difference: float
    low: float
    high: float
    margin: float
    more_cases: int | None  # about how many would settle an undecided verdict
    flips: tuple[Flips, Flips]  # to A, and to B

    @property
    def a_keeps_up(self) -> bool:
        """Whether A is shown to be no worse than B by more than the margin."""
        return self.low > -self.margin


def compare(
    a: PathLike, b: PathLike, store: StorePath = DEFAULT_STORE, *, tasks: Names = (), margin: float = DEFAULT_MARGIN
) -> Comparison:
    """Say whether stored candidate `a` or `b` is better, on the cases that both ran.

    `margin` is in points out of 100. By default, every task that both ran counts by its number of cases.
    """
    with open_store(store) as db:
        ranking, paired = _rank(db, select_candidates(db, [a, b]), listed(tasks))
        found = paired_difference(paired.by_sample[0], paired.by_sample[1], paired.weights, margin := as_share(margin))
        first, second = paired.by_case
        return Comparison(
            **msgspec.structs.asdict(ranking),
            verdict=found.verdict,
            difference=found.difference,
            low=found.low,
            high=found.high,
            margin=margin,
            more_cases=found.more_samples and found.more_samples * ranking.cases // ranking.samples,
            flips=(_flips(db, paired, first[0] - second[1]), _flips(db, paired, second[0] - first[1])),
        )


def rank(candidates: Names = (), store: StorePath = DEFAULT_STORE, *, tasks: Names = ()) -> Ranking:
    """Rank stored candidates on the cases that all of them ran.

    Best first, with ties. By default, of every candidate that ran the tasks.
    """
    with open_store(store) as db:
        chosen = select_candidates(db, candidates)
        if not candidates:
            ids = [task.id for task in select_tasks(db, tasks)]
            chosen = [each for each in chosen if any(has_scores(db, each.id, task) for task in ids)]
            ours = [each for each in chosen if (each.candidate.provenance or Provenance()).tool == "tryouts"]
            chosen = ours or chosen
        return _rank(db, chosen, listed(tasks), best_first=True)[0]


def _rank(
    db: Database, candidates: list[StoredCandidate], labels: Sequence[str], *, best_first: bool = False
) -> tuple[Ranking, Paired]:
    if len(candidates) < 2 or len({each.id for each in candidates}) < len(candidates):
        raise UsageError("A comparison needs two or more different candidates. `tryouts results` lists them.")
    tasks = {task.id: task for task in select_tasks(db, labels)}
    paired, weighted = _read(db, candidates, tasks, labels)
    standings = [
        Standing(
            name=candidate.label,
            mean=float(np.average(low[scored], weights=paired.weights[scored]))
            if (scored := low == high).any()
            else None,
            rank=span,
            unscored=int((by_case[0] != by_case[1]).sum()),
            opinions=opinion_counts(db, candidate.id, paired.tasks),
            cost=cost_of(db, candidate.id),
            candidate=candidate.candidate,
        )
        for candidate, (low, high), by_case, span in zip(
            candidates, paired.by_sample, paired.by_case, ranks(paired.by_sample, paired.weights), strict=True
        )
    ]
    if best_first:
        standings.sort(key=lambda each: -(each.mean or 0))
    shared = [tasks[id] for id in paired.tasks]
    ranking = Ranking(
        standings=standings,
        tasks=list(labels) if weighted else [task.label for task in shared],
        cases=len(paired.case_ids),
        samples=len(paired.weights),
        unshared=paired.unshared,
        differences=_differences([each.candidate for each in standings]),
        reproduce=reproducing_commands(db, candidates, shared, labels if weighted else ()),
    )
    return ranking, paired


def _read(
    db: Database, candidates: list[StoredCandidate], tasks: dict[int, StoredTask], labels: Sequence[str]
) -> tuple[Paired, bool]:
    """The shared scores, and whether a suite weighs them."""
    suite = stored_suites(db).get(labels[0]) if len(labels) == 1 else None
    shares = {id: suite.tasks[task.name] if suite else None for id, task in tasks.items()}
    names = ", ".join(each.label for each in candidates)
    if not (paired := read_paired(db, [each.id for each in candidates], shares)):
        named = {each.candidate.name for each in candidates}
        others = [
            each.label for each in select_candidates(db) if each.candidate.name in named and each not in candidates
        ]
        hint = f", or name a run with other settings or weights: {', '.join(others)}" if others else ""
        raise UsageError(f"{names} have no graded case in common. Run them on one task with the same --seed{hint}.")
    if suite and (missing := suite.tasks.keys() - {tasks[id].name for id in paired.tasks}):
        raise UsageError(
            f"{names} share no graded case of {', '.join(sorted(missing))}, so {suite.id} has no verdict. "
            "Run it, or name the other tasks with --tasks."
        )
    return paired, bool(suite)


def _flips(db: Database, paired: Paired, leads: Floats) -> Flips:
    places = np.flatnonzero(leads > 1e-9)
    widest = places[np.argsort(-leads[places], kind="stable")[:_MOST_FLIPS]]
    cases = read_cases(db, paired.case_ids[widest].tolist())
    return Flips(len(places), [Flip(task, case.id, " ".join(case.prompt[:200].split())) for task, case in cases])


def _differences(candidates: Sequence[Candidate]) -> dict[str, list[object]]:
    facts = [_facts(candidate) for candidate in candidates]
    columns = {name: [each.get(name) for each in facts] for fact in facts for name in fact}
    return {name: values for name, values in columns.items() if any(value != values[0] for value in values)}


def _facts(candidate: Candidate) -> Json:
    served: Json = msgspec.to_builtins(candidate.served) or {}
    shown = ("runtime", "build", "weights", "quant", "context", "template_sha256", "arguments")
    settings = {
        name: value for name, value in candidate.settings.given().items() if name not in ("context", "server_args")
    }
    return (
        {name: served[name] for name in shown if name in served}
        | dict(served.get("sampling", {}))
        | without_keys(settings)
    )
