"""Rank stored candidates, or give a verdict on two of them."""

from collections.abc import Mapping, Sequence

import msgspec
import numpy as np

from ..errors import UsageError
from ..records import Candidate, Json, Provenance
from ..stats.paired import Difference, PairVerdict, TaskScores, count_cases, leads, paired_difference
from ..store.candidates import StoredCandidate, select_candidates
from ..store.database import DEFAULT_STORE, Database, StorePath, open_store
from ..store.judgements import opinion_counts
from ..store.results import has_scores
from ..store.scores import read_scores
from ..store.speed import Cost, cost_of
from ..store.tasks import StoredTask, read_cases, read_samples, select_tasks, stored_suites
from ..util.secret import redact_secrets
from ..util.text import Names, PathLike, listed
from ..util.units import DEFAULT_MARGIN, as_share
from .ranking import find_lead, make_leaderboard
from .reproduce import reproducing_commands

_MAX_FLIPS = 100


class Standing(msgspec.Struct, frozen=True, kw_only=True):
    """One candidate's place in a ranking."""

    name: str
    mean: float | None  # over all its cases of the ranked tasks; in a `Comparison`, over the cases that both ran
    cases: int  # how many the mean rests on
    rank: tuple[int, int]  # the best and the worst that it may have
    unscored: int  # cases with an attempt that has no score, which every verdict counts as both 0 and 1
    opinions: dict[str, int] = {}  # how many of its scores are "model-judged", and how many "user-reviewed"
    cost: Cost
    candidate: Candidate


class Flip(msgspec.Struct, frozen=True):
    task: str
    case: str
    prompt: str  # its first words


class Flips(msgspec.Struct, frozen=True):
    """The cases on which one candidate scored more than the other."""

    count: int
    cases: list[Flip]  # the widest gaps first, without copies; at most 100


class Ranking(msgspec.Struct, frozen=True, kw_only=True):
    """Several candidates on the tasks that all of them ran."""

    answer: str  # who leads, or the verdict, in words
    leader: str | None  # the unbeaten candidate with the highest mean, unless its run was short
    standings: list[Standing]
    tasks: list[str]
    cases: int  # that every candidate ran
    samples: int  # the independent ones among those: variants of one case count once
    unshared: int  # cases that only some of the candidates ran
    differences: dict[str, list[object]]  # each setting or fact that is not the same for all, in their order
    reproduce: list[str]  # commands


class Comparison(Ranking, frozen=True, kw_only=True):
    """The verdict on two candidates.

    Figures are A's minus B's, as shares from 0 to 1.
    """

    verdict: PairVerdict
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


def rank(candidates: Names = (), store: StorePath = DEFAULT_STORE, *, tasks: Names = ()) -> Ranking:
    """Rank stored candidates, best first and with ties.

    Each pair is tested on the cases that both ran. By default, every candidate with a score on the tasks is ranked.
    """
    with open_store(store) as db:
        chosen = select_candidates(db, candidates)
        if not candidates:
            ids = [task.id for task in select_tasks(db, tasks)]
            chosen = [stored for stored in chosen if any(has_scores(db, stored.id, task) for task in ids)]
            ours = [stored for stored in chosen if (stored.candidate.provenance or Provenance()).tool == "tryouts"]
            chosen = ours or chosen
        read = _read_tasks(db, chosen, tasks)
        counted = {task: scores for task, scores in read.items() if scores.scored.any(axis=1).all()}
        if not any(((scores.attempts > 0).sum(axis=0) > 1).any() for scores in counted.values()):
            raise _nothing_in_common(db, chosen)
        return _ranking(db, chosen, read, counted, listed(tasks), best_first=True)[0]


def compare(
    a: PathLike, b: PathLike, store: StorePath = DEFAULT_STORE, *, tasks: Names = (), margin: float = DEFAULT_MARGIN
) -> Comparison:
    """Say whether stored candidate `a` or `b` is better, on the cases that both ran.

    `margin` is in points out of 100. By default, every task that both ran counts by its number of cases.
    """
    with open_store(store) as db:
        read = _read_tasks(db, pair := select_candidates(db, [a, b]), tasks)
        both_ran = {task: scores.shared_with(0)[1] for task, scores in read.items()}
        shared = {task: read[task].of_cases(cases) for task, cases in both_ran.items() if cases.any()}
        if not (parts := list(shared.values())):
            raise _nothing_in_common(db, pair)
        ranking, shares = _ranking(db, pair, read, shared, listed(tasks), best_first=False)
        (a_leads, weights), (b_leads, _) = leads(parts, shares, 0), leads(parts, shares, 1)
        found = paired_difference(a_leads[1], b_leads[0], weights[1], margin := as_share(margin))
        more_cases = found.more_samples and found.more_samples * ranking.cases // ranking.samples
        answer = _verdict_sentence(pair[0].label, pair[1].label, found, margin, more_cases)
        return Comparison(
            **msgspec.structs.asdict(msgspec.structs.replace(ranking, answer=answer)),
            verdict=found.verdict,
            difference=found.difference,
            low=found.low,
            high=found.high,
            margin=margin,
            more_cases=more_cases,
            flips=(_flips(db, parts, 0, 1), _flips(db, parts, 1, 0)),
        )


def _read_tasks(db: Database, candidates: Sequence[StoredCandidate], labels: Names) -> dict[StoredTask, TaskScores]:
    if len(ids := dict.fromkeys(stored.id for stored in candidates)) < max(2, len(candidates)):
        raise UsageError("A comparison needs two or more different candidates. `tryouts results` lists them.")
    tasks = select_tasks(db, labels)
    samples = read_samples(db, [task.id for task in tasks])
    return {task: read_scores(db, dict.fromkeys(ids, task.id), samples) for task in tasks}


def _nothing_in_common(db: Database, candidates: Sequence[StoredCandidate]) -> UsageError:
    """Make the error for candidates that share no case. It points to earlier runs under the same names."""
    names = {stored.candidate.name for stored in candidates}
    others = [other for other in select_candidates(db) if other.candidate.name in names and other not in candidates]
    hint = f", or name a run with other settings or weights: {_labels(others)}" if others else ""
    return UsageError(
        f"{_labels(candidates)} have no graded case in common. Run them on one task with the same --seed{hint}."
    )


def _labels(candidates: Sequence[StoredCandidate]) -> str:
    return ", ".join(stored.label for stored in candidates)


def _ranking(
    db: Database,
    candidates: Sequence[StoredCandidate],
    read: Mapping[StoredTask, TaskScores],
    scores: Mapping[StoredTask, TaskScores],
    labels: Sequence[str],
    *,
    best_first: bool,
) -> tuple[Ranking, list[float] | None]:
    """Rank on `scores`, the part of `read` that counts. Also returns the tasks' weights if `labels` is a suite."""
    suite = stored_suites(db).get(labels[0]) if len(labels) == 1 else None
    if suite and (missing := suite.tasks.keys() - {task.name for task in scores}):
        raise UsageError(
            f"{_labels(candidates)} share no graded case of {', '.join(sorted(missing))}, "
            f"so {suite.id} has no verdict. Run it, or name the other tasks with --tasks."
        )
    parts, shares = list(scores.values()), [suite.tasks[task.name] for task in scores] if suite else None
    leaderboard = make_leaderboard(parts, shares)
    stored, names = {one.id: one for one in candidates}, {one.id: one.label for one in candidates}
    gaps = [(part.attempts > 0) & (part.low != part.high) & part.graded.any(axis=0) for part in parts]
    unscored = dict(zip(stored, count_cases(parts, gaps)[0].tolist(), strict=True))
    standings = [
        Standing(
            name=names[id := placing.candidate],
            mean=placing.score.mean if placing.score else None,
            cases=placing.cases,
            rank=placing.rank,
            unscored=unscored[id],
            opinions=opinion_counts(db, id, [task.id for task in scores]),
            cost=cost_of(db, id, stored[id].timed_with),
            candidate=stored[id].candidate,
        )
        for placing in leaderboard.placings
        if placing.rank
    ]
    if not best_first:
        standings.sort(key=lambda standing: list(names.values()).index(standing.name))
    tasks = list(labels) if suite else [task.label for task in scores]
    lead = find_lead(leaderboard, names, f"on {', '.join(tasks)}" if labels or len(tasks) == 1 else "overall")
    cases, samples = count_cases(parts, [part.attempts.all(axis=0) & part.graded.any(axis=0) for part in parts])
    graded, _ = count_cases(list(read.values()), [task.graded.any(axis=0) for task in read.values()])
    ranking = Ranking(
        answer=lead.answer,
        leader=names[lead.tied[0]] if lead.tied else None,
        standings=standings,
        tasks=tasks,
        cases=int(cases),
        samples=int(samples),
        unshared=int(graded - cases),
        differences=_differing_facts([standing.candidate for standing in standings]),
        reproduce=reproducing_commands(db, candidates, list(scores), labels if suite else ()),
    )
    return ranking, shares


def _verdict_sentence(a: str, b: str, found: Difference, margin: float, more_cases: int | None) -> str:
    gap, low, high, margin = (100 * share for share in (found.difference, found.low, found.high, margin))
    if found.verdict in ("a", "b"):
        if found.verdict == "b":
            a, b, gap, low, high = b, a, -gap, -high, -low
        slight = f" That is within the margin of {margin:g}, so either will do." if high < margin else ""
        return f"{a} is better than {b}, by {gap:.1f} points (95% interval {low:.1f} to {high:.1f}).{slight}"
    figures = f"{gap:+.1f} points for {a} (95% interval {low:+.1f} to {high:+.1f})"
    if found.verdict == "same":
        return f"{a} and {b} are the same to within {margin:g} points: {figures}. Choose on speed or memory."
    advice = "More cases alone may not settle it."
    if more_cases:
        advice = f"About {float(f'{more_cases:.2g}'):,.0f} more cases would settle it."
    return f"Undecided between {a} and {b}: {figures}. {advice}"


def _flips(db: Database, tasks: Sequence[TaskScores], winner: int, loser: int) -> Flips:
    """Find the cases on which the candidate in row `winner` scored more than the one in row `loser`."""
    gaps = np.concatenate([task.low[winner] - task.high[loser] for task in tasks])
    count, _ = count_cases(tasks, [task.low[winner] - task.high[loser] > 1e-9 for task in tasks])
    places = np.flatnonzero(gaps > 1e-9)
    _, firsts = np.unique(np.concatenate([task.questions for task in tasks])[places], return_index=True)
    places = places[np.sort(firsts)]
    widest = places[np.argsort(-gaps[places], kind="stable")[:_MAX_FLIPS]]
    cases = read_cases(db, np.concatenate([task.case_ids for task in tasks])[widest].tolist())
    return Flips(int(count), [Flip(task, case.id, " ".join(case.prompt[:200].split())) for task, case in cases])


def _differing_facts(candidates: Sequence[Candidate]) -> dict[str, list[object]]:
    """Return each setting or fact of the server in which the candidates differ, with every candidate's value."""
    facts = [settings_and_server_facts(candidate) for candidate in candidates]
    columns = {name: [own.get(name) for own in facts] for known in facts for name in known}
    return {name: values for name, values in columns.items() if any(value != values[0] for value in values)}


def settings_and_server_facts(candidate: Candidate) -> Json:
    served: Json = msgspec.to_builtins(candidate.served) or {}
    shown = ("runtime", "build", "weights", "quant", "context", "template_sha256", "arguments")
    facts = {name: served[name] for name in shown if name in served} | dict(served.get("sampling", {}))
    given = candidate.settings.given()
    return facts | redact_secrets({name: given[name] for name in given if name not in ("context", "server_args")})
