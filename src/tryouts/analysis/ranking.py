"""The one ranking, which the terminal, the dashboard and the Python API all show.

NumPy is loaded only to compute a leaderboard, so that a cached one can be shown without it.
"""

from collections.abc import Container, Iterator, Mapping, Sequence, Set
from typing import TYPE_CHECKING, NamedTuple, Protocol

import msgspec

from ..records import Suite
from ..stats.descriptive import Estimate
from ..util.escaping import percent
from ..util.units import counted

if TYPE_CHECKING:
    from ..stats.paired import TaskScores

NOTHING_TO_RANK = "There is nothing to rank yet."
OVERALL = "*"  # stands for the suite of every task
_MAX_NAMED = 3


class Graded(Protocol):
    @property
    def unsure(self) -> int: ...
    @property
    def reviews(self) -> int | None: ...


class Placing(msgspec.Struct, frozen=True):
    """One candidate's place on a leaderboard."""

    candidate: int
    score: Estimate | None = None  # over all the cases that it has scores on, as in `tryouts results`
    cases: int = 0  # how many those are
    attempts: int = 0
    rank: tuple[int, int] | None = None  # the best and the worst that it may have; None if it is not ranked
    bounds: tuple[float, float] = (0, 1)  # its mean if all of its failed attempts scored 0, and if they scored 1
    unsure: int = 0  # how many of those are replies that the rules could not tell to be right or wrong
    reviews: int | None = None  # how many random reviews correct its score; None if it is taken as it stands


class Leaderboard(msgspec.Struct, frozen=True):
    placings: list[Placing]  # the ranked ones first, each kind by the least that their mean can be
    uneven: bool = False  # whether the ranked candidates ran different cases
    shortfall: float | None = None  # the most that the leader can be behind the best, unless it beats all the others

    @property
    def ranked(self) -> list[Placing]:
        return [placing for placing in self.placings if placing.rank]


class Lead(msgspec.Struct, frozen=True):
    """Who leads a leaderboard, and the words that say so."""

    tied: list[int]  # the leader, then the candidates that tie with it
    answer: str  # a sentence or two
    headline: str = ""  # the same as a headline and its detail, for a view that has room
    detail: str = ""
    advice: str = ""  # where the lead is not proven: what can be concluded, and what to do; `detail` ends with it


class Contest(NamedTuple):
    """Tasks on which candidates are ranked together."""

    tasks: list[str]
    suite: str | None = None  # that they belong to, or OVERALL; None for one task by itself
    is_whole: bool = True  # False for just those of its tasks that all of its candidates ran


def suite_contests(suite: str, tasks: list[str], entrants: Mapping[str, Set[int]]) -> Iterator[Contest]:
    """Yield the contest on all of a suite's `tasks`, and one on those that all its candidates ran, if that differs."""
    yield Contest(tasks, suite)
    entered = set[int]().union(*(entrants.get(task, ()) for task in tasks))
    if entered and 1 < len(shared := [task for task in tasks if entrants.get(task) == entered]) < len(tasks):
        yield Contest(shared, suite, is_whole=False)


def main_contest(entrants: Mapping[str, Set[int]], suites: Mapping[str, list[str]]) -> Contest | None:
    """Choose what a plain `compare` and the report's answer are about: the most candidates on the most tasks.

    `entrants` gives the candidates that are graded on each task. `suites` gives the gradable tasks of each suite, the
    one that is to win a tie first.
    """

    def size(contest: Contest) -> tuple[int, int]:
        ranked = len(set.intersection(*(set(entrants.get(task, ())) for task in contest.tasks)))
        return min(2, ranked), ranked * len(contest.tasks)

    contests = [found for name, tasks in suites.items() if tasks for found in suite_contests(name, tasks, entrants)]
    return max([*contests, *(Contest([task]) for task in sorted(entrants))], key=size, default=None)


def overall_shares(sizes: Mapping[str, float], suites: Sequence[Suite]) -> dict[str, float] | None:
    """Weigh tasks by their `sizes`, but divide what the tasks of a suite weigh together as that suite does.

    A task goes with the last of the `suites` that holds it. Returns None where no suite has a say.
    """
    shares: dict[str, float] = {}
    for suite in reversed(suites):
        own = {task: share for task, share in suite.tasks.items() if task in sizes and task not in shares}
        if len(own) > 1:
            scale = sum(sizes[task] for task in own) / sum(own.values())
            shares |= {task: share * scale for task, share in own.items()}
    return dict(sizes) | shares if shares else None


def make_leaderboard(
    tasks: Sequence["TaskScores"], shares: Sequence[float] | None = None, unranked: Container[int] = ()
) -> Leaderboard:
    """Give each candidate of `tasks` its mean and its range of ranks. Those in `unranked` get only a mean.

    `shares` weights the tasks, as a suite does. Without it, each task counts by its number of cases.
    """
    import numpy as np

    from ..stats.paired import count_cases
    from ..stats.reviews import corrected_means
    from ..stats.verdicts import PairTest, beats, shortfall

    candidates = tasks[0].candidates
    ranks, uneven = {}, False
    if ranked := [candidate for candidate in candidates if candidate not in unranked]:
        tested = tasks if ranked == candidates else [task.of_candidates(ranked) for task in tasks]
        wins = beats(tested, shares)
        best, worst = 1 + wins.sum(axis=0), len(ranked) - wins.sum(axis=1)
        ranks = {candidate: (int(best[row]), int(worst[row])) for row, candidate in enumerate(ranked)}
        uneven = any((task.attempts.any(axis=0) != task.attempts.all(axis=0)).any() for task in tested)
    cases, _ = count_cases(tasks, [task.scored for task in tasks])
    attempts = np.sum([task.attempts.sum(axis=1) for task in tasks], axis=0)
    unsure = np.sum([task.unsure.sum(axis=1) for task in tasks], axis=0).tolist()
    placings = [
        Placing(id, score, int(cases[row]), int(attempts[row]), ranks.get(id), bounds, unsure[row], reviews)
        for row, (id, (score, bounds, reviews)) in enumerate(
            zip(candidates, corrected_means(tasks, shares), strict=True)
        )
    ]
    placings.sort(key=lambda placing: (not placing.rank, -placing.bounds[0]))
    if not (front := _front_runners(placings)) or front[0].rank == (1, 1):
        return Leaderboard(placings, uneven)
    leader, rivals = ranked.index(front[0].candidate), (ranked.index(placing.candidate) for placing in front[1:])
    tests = [PairTest(tested, shares, leader, rival) for rival in rivals]
    return Leaderboard(placings, uneven, shortfall(tests) if tests else None)


def _front_runners(placings: Sequence[Placing]) -> list[Placing]:
    """Return the leader, and then the candidates that tie with it.

    The leader is the first of the unbeaten. Those are left out that are unbeaten only because their run was short: they
    have under half the attempts of another, or fewer than the leader and a far lower score.
    """
    if not (unbeaten := [placing for placing in placings if placing.rank and placing.rank[0] == 1]):
        return []
    longest = max(placing.attempts for placing in unbeaten)
    leader, *rivals = (placing for placing in unbeaten if 2 * placing.attempts >= longest)
    return [leader, *(rival for rival in rivals if not _is_short_and_far_behind(rival, leader))]


def find_lead(leaderboard: Leaderboard, names: Mapping[int, str], where: str) -> Lead:
    """Name the leader and those that tie with it. `where` ends a phrase, as in "leads on core"."""
    if not (ranked := leaderboard.ranked):
        return Lead([], NOTHING_TO_RANK)
    if not (unbeaten := [placing for placing in ranked if placing.rank and placing.rank[0] == 1]):
        headline, detail = f"No candidate leads {where}", "Each is beaten by another on the cases that both ran."
        return Lead([], f"{headline}. {detail}", headline, detail)
    leader, *rivals = _front_runners(ranked)
    name, score = names[leader.candidate], mean_text(leader.score.mean if leader.score else None, leader.bounds)
    if len(ranked) == 1:
        headline = f"{name} scores {score} {where}"
        return Lead([leader.candidate], f"{headline}.", headline, "There is no other candidate to compare it with.")
    tied = [rival.candidate for rival in rivals]
    headline, tie, caveat, advice = f"{name} leads {where}", "", "", ""
    detail = "It beats every other candidate: the lead is real." if leader.rank == (1, 1) else ""
    if tied:
        tie = f", tied with {_list_names(tied, names)}"
        detail = f"It is tied with {_list_names(tied, names)}: the gap could be chance."
        advice = _shortfall_sentence(name, leaderboard.shortfall or 0, [leader, *rivals])
    if short := [other.candidate for other in unbeaten if other is not leader and other.candidate not in tied]:
        caveat = f"Too few cases were run to rule out {_list_names(short, names)}."
    elif leaderboard.uneven:
        caveat = "They did not all run the same cases."
    answer = f"{headline} with {score}{tie}. {caveat}".strip()
    return Lead([leader.candidate, *tied], answer, headline, " ".join(filter(None, [detail, caveat, advice])), advice)


def _shortfall_sentence(name: str, shortfall: float, tied: Sequence[Placing]) -> str:
    """Say what can be concluded of a leader that has not beaten all the others, and what to do."""
    has_failures = any(placing.bounds[0] < placing.bounds[1] for placing in tied)
    remedy = grading_remedy(tied) or (
        "run again to retry the attempts that failed" if has_failures else "run more cases"
    )
    if not shortfall:
        return f"{name} is shown to be no worse than those that it ties with, so take it."
    limit = f"{name} is at most {100 * shortfall:.1f} points worse than the best."
    return f"{limit} If that will do, take it; if not, {remedy}."


def grading_remedy(scores: Sequence[Graded]) -> str | None:
    """Say what grading would narrow these scores, as the end of a sentence. None if they need none."""
    if any(one.reviews is not None for one in scores):
        return "grade more replies in `tryouts review`"
    count = sum(one.unsure for one in scores)
    replies = "the unsure reply" if count == 1 else f"the {count:,} unsure replies"
    return f"settle {replies} with --judge or `tryouts review`" if count else None


def correction_text(reviews: int) -> str:
    """Say how random reviews have corrected a score, after the name of its candidate."""
    if not reviews:
        return (
            "has none of your random reviews, so the judge's bias on it is unknown. Give its name to `tryouts review`."
        )
    return f"has its score corrected by {counted(reviews, 'random review')} of yours."


def measure_name(*, is_agreement: bool, is_chance: bool) -> str:
    """Return the heading of a column of means."""
    return "Chance" if is_chance else "Agreement" if is_agreement else "Score"


def bounds_text(bounds: tuple[float, float]) -> str:
    """Format the least and the most that a mean can be, as in "40.0–90.0%"."""
    return f"{100 * bounds[0]:.1f}–{percent(bounds[1])}"


def mean_text(mean: float | None, bounds: tuple[float, float]) -> str:
    """Format a mean, or if too many attempts failed to give one, the least that it can be."""
    return f"at least {percent(bounds[0])}" if mean is None else percent(mean)


def _is_short_and_far_behind(rival: Placing, leader: Placing) -> bool:
    is_far_behind = rival.score and leader.score and rival.score.high < leader.score.low
    return bool(is_far_behind) and rival.attempts < leader.attempts


def _list_names(candidates: Sequence[int], names: Mapping[int, str]) -> str:
    return ", ".join(names[id] for id in candidates) if len(candidates) <= _MAX_NAMED else f"{len(candidates)} others"


def rank_text(rank: tuple[int, int] | None) -> str:
    """Format a range of ranks, as in "1" or "2–3"."""
    return "–".join(map(str, dict.fromkeys(rank))) if rank else "–"
