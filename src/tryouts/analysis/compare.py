"""Rank stored candidates, or give a verdict on two of them."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import msgspec
import numpy as np

from ..errors import UsageError
from ..records import Candidate, Json, Provenance
from ..records.task import is_chance
from ..stats.paired import TaskScores, count_cases
from ..stats.verdicts import Difference, PairTest, PairVerdict, paired_difference
from ..store.candidates import StoredCandidate, select_candidates
from ..store.database import DEFAULT_STORE, Database, StorePath, open_store
from ..store.judgements import opinion_counts
from ..store.results import has_scores
from ..store.samples import read_samples
from ..store.scores import read_scores
from ..store.speed import Cost, cost_of
from ..store.tasks import StoredTask, is_log, read_cases, select_tasks, stored_suites
from ..tasks.catalog import require_one_measure
from ..util.display import result_as_html
from ..util.secret import redact_secrets
from ..util.text import Names, PathLike, listed
from ..util.units import DEFAULT_MARGIN, as_share
from .chances import BY_CHANCE, chance_labels, chance_suggestion, of_one_measure
from .gate import Gate
from .gating import gate_of_log
from .lead import Field, find_lead
from .ranking import OVERALL, Contest, grading_remedy, main_contest, make_leaderboard, overall_shares, task_means
from .reproduce import reproducing_commands

_MAX_FLIPS = 100


class NothingGraded(UsageError):
    """No two of the candidates share a graded case."""


class Standing(msgspec.Struct, frozen=True, kw_only=True):
    """One candidate's place in a ranking."""

    name: str
    mean: float | None  # over all its cases of the ranked tasks; in a `Comparison`, over the cases that both ran
    bounds: tuple[float, float]  # the mean if its failed attempts scored 0, and if 1; if over 5% failed, there is none
    cases: int  # how many the mean rests on
    rank: tuple[int, int]  # the best and the worst that it may have
    unscored: int  # cases with an attempt that has no score, which every verdict counts as both 0 and 1
    presumed: int = 0  # unjudged prose beside another's tool call, taken to agree as often as its graded replies do
    unsure: int = 0  # replies among those that the rules could not tell to be right or wrong
    reviews: int | None = None  # how many random reviews correct its scores; None if they are taken as they stand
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
    """Several candidates on a suite, a task, or several tasks."""

    answer: str  # who leads, or the verdict, in words
    leader: str | None  # the unbeaten candidate with the highest mean, unless its run was short
    advice: str  # of several: what can be concluded of a tie, what to do, and which cheaper ones would do
    close: list[str] = []  # the leader, and those that are shown to be nearly as safe a choice
    fastest: str | None = None  # of those, where they were measured alike
    smallest: str | None = None
    standings: list[Standing]
    unranked: list[str]  # the candidates that lack one of the tasks
    tasks: list[str]
    cases: int  # that every candidate ran
    samples: int  # the independent ones among those: variants of one case count once
    unshared: int  # cases that only some of the candidates ran
    differences: dict[str, list[object]]  # each setting or fact that is not the same for all, in their order
    reproduce: list[str]  # commands
    gate: Gate | None = None  # on a log whose own model is among the candidates: which of the others could replace it
    is_agreement: bool = False  # the means are agreement with a log, and not accuracy
    is_chance: bool = False  # they are the chance of the right answer, and not accuracy

    _repr_html_ = result_as_html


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


class _Scope(NamedTuple):
    """The scores that count, and how."""

    scores: dict[StoredTask, TaskScores]
    shares: list[float] | None  # of the tasks; None where each counts by its cases
    contest: Contest
    means: Mapping[int, Mapping[str, float]] = {}  # as in `Field`

    @property
    def parts(self) -> list[TaskScores]:
        return list(self.scores.values())


def rank(
    candidates: Names = (),
    store: StorePath = DEFAULT_STORE,
    *,
    tasks: Names = (),
    margin: float = DEFAULT_MARGIN,
    chance: bool = False,
) -> Ranking:
    """Rank stored candidates, best first and with ties.

    Each pair is tested on the cases that both ran. By default, every candidate with a score on the tasks is ranked.
    `margin`, in points, is how far one may trail the model that wrote a log. `chance` is as in `compare`.
    """
    with open_store(store) as db:
        chosen, tasks = select_candidates(db, candidates), chance_labels(db, listed(tasks)) if chance else tasks
        if not candidates:
            ids = [task.id for task in select_tasks(db, tasks)]
            chosen = [stored for stored in chosen if any(has_scores(db, stored.id, task) for task in ids)]
            ours = [stored for stored in chosen if (stored.candidate.provenance or Provenance()).tool == "tryouts"]
            chosen = ours or chosen
        read = _read_tasks(db, chosen, tasks)
        has_score = np.any([scores.answered.any(axis=1) for scores in read.values()], axis=0)
        scoring = [stored.id for stored, is_in in zip(chosen, has_score, strict=True) if is_in]
        entrants = {task: _graded_candidates(scores) & {*scoring} for task, scores in read.items()}
        scope = _choose_scope(db, chosen, read, entrants, listed(tasks))
        ids = [
            id
            for id in scoring
            if all(id in entrants[task] for task in scope.scores)
            and any(part.of_candidates([id]).answered.any() for part in scope.parts)
        ]
        means = task_means({task.label: part for task, part in scope.scores.items()}) if ids != scoring else {}
        scope = scope._replace(scores={task: own.of_candidates(ids) for task, own in scope.scores.items()}, means=means)
        if not any(((scores.attempts > 0).sum(axis=0) > 1).any() for scores in scope.parts):
            raise _nothing_in_common(db, chosen)
        read = {task: scores.of_candidates(ids) for task, scores in read.items()}
        return _ranking(db, chosen, read, scope, listed(tasks), as_share(margin), best_first=True)


def compare(
    a: PathLike,
    b: PathLike,
    store: StorePath = DEFAULT_STORE,
    *,
    tasks: Names = (),
    margin: float = DEFAULT_MARGIN,
    chance: bool = False,
) -> Comparison:
    """Say whether stored candidate `a` or `b` is better, on the cases that both ran.

    `margin` is in points out of 100. By default, every task that both ran counts: by its number of cases, or if it
    was run as part of a suite, by its weight there. With `chance`, the scores are those of a run with `chance`.
    """
    with open_store(store) as db:
        tasks = chance_labels(db, listed(tasks)) if chance else tasks
        read = _read_tasks(db, pair := select_candidates(db, [a, b]), tasks)
        scope, margin = _pair_scope(db, pair, read, listed(tasks)), as_share(margin)
        ranking, parts = _ranking(db, pair, read, scope, listed(tasks), margin, best_first=False), scope.parts
        found = paired_difference(parts, scope.shares, margin)
        more_cases = found.more_samples and found.more_samples * ranking.cases // (ranking.samples or 1)
        answer = _verdict_sentence(ranking.standings, found, margin, more_cases)
        if ranking.is_chance:
            answer = f"{BY_CHANCE} {answer}"
        elif found.verdict == "undecided":
            answer = f"{answer} {_suggestion(db, scope, ranking.standings)}".rstrip()
        leader = {"a": pair[0].label, "b": pair[1].label}.get(found.verdict, ranking.leader)
        return Comparison(
            **msgspec.structs.asdict(msgspec.structs.replace(ranking, answer=answer, leader=leader, advice="")),
            verdict=found.verdict,
            difference=found.difference,
            low=found.low,
            high=found.high,
            margin=margin,
            more_cases=more_cases,
            flips=(_flips(db, parts, 0, 1), _flips(db, parts, 1, 0)),
        )


def pair_tests(
    db: Database, pair: Sequence[StoredCandidate], labels: Sequence[str], only: Mapping[int, Sequence[int]]
) -> tuple[PairTest, PairTest] | None:
    """Return the tests by which `compare` finds that A leads B, and that B leads A. None if it would refuse the two.

    `only` has the cases that count, for a candidate whose other results do not.
    """
    try:
        read = {task: scores.having_run(only) for task, scores in _read_tasks(db, pair, labels).items()}
        scope = _pair_scope(db, pair, read, labels)
    except UsageError:
        return None
    return PairTest(scope.parts, scope.shares, 0, 1), PairTest(scope.parts, scope.shares, 1, 0)


def _graded_candidates(scores: TaskScores) -> set[int]:
    return {id for id, graded in zip(scores.candidates, scores.graded, strict=True) if graded.any()}


def _pair_scope(
    db: Database, pair: Sequence[StoredCandidate], read: Mapping[StoredTask, TaskScores], labels: Sequence[str]
) -> _Scope:
    """Return what counts between two candidates, which is only the cases that both ran."""
    both_ran = {task: scores.shared_with(0)[1] for task, scores in read.items()}
    entrants = {task: {stored.id for stored in pair if cases.any()} for task, cases in both_ran.items()}
    scope = _choose_scope(db, pair, read, entrants, labels)
    return scope._replace(scores={task: scores.of_cases(both_ran[task]) for task, scores in scope.scores.items()})


def _choose_scope(
    db: Database,
    candidates: Sequence[StoredCandidate],
    read: Mapping[StoredTask, TaskScores],
    entrants: Mapping[StoredTask, set[int]],
    labels: Sequence[str],
) -> _Scope:
    """Choose the tasks and their weights, as the report does for its answer. `labels` are those that the user named."""
    tasks, entered = {task.label: task for task in read}, {task.label: ids for task, ids in entrants.items() if ids}
    # A task with nothing to grade, such as a speed test, has no share in a mean.
    ungraded = {task.label for task, scores in read.items() if scores.attempts.any() and not scores.graded.any()}
    suites = {name: suite for name, suite in stored_suites(db).items() if not labels or name in labels}
    gradable = {name: [task for task in suites[name].tasks if task not in ungraded] for name in reversed(suites)}
    contest = main_contest(entered, gradable | {OVERALL: sorted(entered) if len(entered) > 1 else []})
    if len(labels) == 1 and labels[0] in suites:
        contest = Contest(gradable[labels[0]], labels[0])
        if missing := [task for task in contest.tasks if len(entered.get(task, ())) < 2]:
            raise UsageError(
                f"{_labels(candidates)} share no graded case of {', '.join(sorted(missing))}, "
                f"so {contest.suite} has no verdict. Run it, or name the other tasks with --tasks."
            )
    if not contest or not contest.tasks or not entered:
        raise _nothing_in_common(db, candidates)
    scores = {tasks[label]: read[tasks[label]] for label in contest.tasks}
    if contest.suite in suites:
        return _Scope(scores, [suites[contest.suite].tasks[label] for label in contest.tasks], contest)
    sizes = {task.label: float((part.weights * part.graded).sum(axis=1).max()) for task, part in scores.items()}
    shares = overall_shares(sizes, list(suites.values()))
    return _Scope(scores, list(shares.values()) if shares else None, contest)


def _read_tasks(db: Database, candidates: Sequence[StoredCandidate], labels: Names) -> dict[StoredTask, TaskScores]:
    if len(ids := dict.fromkeys(stored.id for stored in candidates)) < max(2, len(candidates)):
        raise NothingGraded("A comparison needs two or more different candidates. `tryouts results` lists them.")
    tasks = select_tasks(db, labels)
    samples = read_samples(db, [task.id for task in tasks])
    read = {task: read_scores(db, dict.fromkeys(ids, task.id), samples) for task in tasks}
    if labels:
        require_one_measure([task.label for task in tasks])
    kept = of_one_measure({task.label: _graded_candidates(scores) for task, scores in read.items()})
    return {task: scores for task, scores in read.items() if task.label in kept}


def _suggestion(db: Database, scope: _Scope, standings: Sequence[Standing]) -> str:
    return chance_suggestion(db, (task.id for task in scope.scores), (one.candidate for one in standings))


def _nothing_in_common(db: Database, candidates: Sequence[StoredCandidate]) -> UsageError:
    """Make the error for candidates that share no case. It points to earlier runs under the same names."""
    names = {stored.candidate.name for stored in candidates}
    others = [other for other in select_candidates(db) if other.candidate.name in names and other not in candidates]
    hint = f", or name a run with other settings or weights: {_labels(others)}" if others else ""
    return NothingGraded(
        f"{_labels(candidates)} have no graded case in common. Run them on one task with the same --seed{hint}."
    )


def _labels(candidates: Sequence[StoredCandidate]) -> str:
    return ", ".join(stored.label for stored in candidates)


def _ranking(
    db: Database,
    candidates: Sequence[StoredCandidate],
    read: Mapping[StoredTask, TaskScores],
    scope: _Scope,
    labels: Sequence[str],
    margin: float,
    *,
    best_first: bool,
) -> Ranking:
    """Rank on `scope`, the part of `read` that counts."""
    scores, parts, contest = scope.scores, scope.parts, scope.contest
    leaderboard = make_leaderboard(parts, scope.shares, margin=margin)
    stored = {one.id: one for one in candidates if one.id in parts[0].candidates}
    names = {one.id: one.label for one in candidates}
    costs = {id: cost_of(db, id, one.timed_with) for id, one in stored.items()}
    gaps = [(part.attempts > 0) & (part.low != part.high) & part.graded.any(axis=0) for part in parts]
    gaps = [gap & ~part.presumed for gap, part in zip(gaps, parts, strict=True)]
    unscored, presumed = (
        dict(zip(stored, count_cases(parts, marks)[0].tolist(), strict=True))
        for marks in (gaps, [part.presumed for part in parts])
    )
    standings = [
        Standing(
            name=names[id := placing.candidate],
            mean=placing.score.mean if placing.score else None,
            bounds=placing.bounds,
            cases=placing.cases,
            rank=placing.rank,
            unscored=unscored[id],
            presumed=presumed[id],
            unsure=placing.unsure,
            reviews=placing.reviews,
            opinions=opinion_counts(db, id, [task.id for task in scores]),
            cost=costs[id],
            candidate=stored[id].candidate,
        )
        for placing in leaderboard.placings
        if placing.rank
    ]
    if not best_first:
        standings.sort(key=lambda standing: list(names.values()).index(standing.name))
    suite = None if contest.suite == OVERALL else contest.suite
    suites = [suite] if suite and contest.is_whole else []
    where = f"on {suite or ', '.join(contest.tasks)}" if labels or contest.suite != OVERALL else "overall"
    lead = find_lead(leaderboard, Field(names, costs, scope.means), where)
    by_chance = all(map(is_chance, contest.tasks))
    cases, samples = count_cases(parts, [part.attempts.all(axis=0) & part.graded.any(axis=0) for part in parts])
    graded, _ = count_cases(list(read.values()), [task.graded.any(axis=0) for task in read.values()])
    by_id = {task.id: part for task, part in scores.items()}
    return Ranking(
        answer=f"{BY_CHANCE} {lead.answer}" if by_chance else lead.answer,
        leader=names[lead.tied[0]] if lead.tied else None,
        advice=" ".join(filter(None, [lead.advice, lead.advice and _suggestion(db, scope, standings), lead.bargains])),
        close=[names[id] for id in leaderboard.close],
        fastest=names.get(lead.fastest or 0),
        smallest=names.get(lead.smallest or 0),
        standings=standings,
        unranked=[one.label for one in candidates if one.id not in stored],
        tasks=suites or contest.tasks,
        cases=int(cases),
        samples=int(samples),
        unshared=int(graded - cases),
        differences=_differing_facts([standing.candidate for standing in standings]),
        reproduce=reproducing_commands(db, list(stored.values()), list(scores), suites),
        gate=gate_of_log(db, list(stored.values()), by_id, scope.shares, ", ".join(contest.tasks), margin),
        is_agreement=all(is_log(db, task.id) for task in scores),
        is_chance=by_chance,
    )


def _verdict_sentence(standings: Sequence[Standing], found: Difference, margin: float, more_cases: int | None) -> str:
    a, b = (standing.name for standing in standings)
    gap, low, high, margin = (100 * share for share in (found.difference, found.low, found.high, margin))
    if found.verdict in ("a", "b"):
        if found.verdict == "b":
            a, b, gap, low, high = b, a, -gap, -high, -low
        slight = f" That is within the margin of {margin:g}, so either will do." if high < margin else ""
        return f"{a} is better than {b}, by {gap:.1f} points (95% interval {low:.1f} to {high:.1f}).{slight}"
    figures = f"{gap:+.1f} points for {a} (95% interval {low:+.1f} to {high:+.1f})"
    if found.verdict == "same":
        return f"{a} and {b} are the same to within {margin:g} points: {figures}. Choose on speed or memory."
    (least, safer), (most, other) = sorted([(max(0, -low), a), (max(0, high), b)], key=lambda limit: limit[0])
    limits = f"{safer} is at most {least:.1f} points worse, and {other} at most {most:.1f}."
    failing, remedy = [standing.name for standing in standings if standing.mean is None], grading_remedy(standings)
    if remedy and (failing or not more_cases):
        figures = "" if failing else f": {figures}"
        return f"Undecided between {a} and {b}{figures}. {limits} If that will do, take {safer}; if not, {remedy}."
    if failing:
        return (
            f"Undecided between {a} and {b}: too many attempts of {' and '.join(failing)} have no score. {limits} "
            "`tryouts failures` shows why, and running again retries them."
        )
    advice = "More cases alone may not settle it."
    if more_cases:
        advice = f"About {float(f'{more_cases:.2g}'):,.0f} more cases would settle it."
    if remedy:
        advice += f" Or {remedy}."
    return f"Undecided between {a} and {b}: {figures}. {limits} If that will do, take {safer}. {advice}"


def _flips(db: Database, tasks: Sequence[TaskScores], winner: int, loser: int) -> Flips:
    """Find the cases on which the candidate in row `winner` scored more than the one in row `loser`."""
    tasks = [task.presuming() for task in tasks]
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
