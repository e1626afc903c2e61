"""The one ranking, which the terminal, the dashboard and the Python API all show.

NumPy is loaded only to compute a leaderboard, so that a cached one can be shown without it.
"""

from collections.abc import Container, Iterator, Mapping, Sequence, Set
from typing import TYPE_CHECKING, NamedTuple, Protocol

import msgspec

from ..records import Suite
from ..stats.descriptive import Estimate
from ..util.escaping import percent
from ..util.units import DEFAULT_MARGIN, counted

if TYPE_CHECKING:
    from ..stats.paired import TaskScores

OVERALL = "*"  # stands for the suite of every task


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

    @property
    def is_unbeaten(self) -> bool:
        return bool(self.rank and self.rank[0] == 1)


class Leaderboard(msgspec.Struct, frozen=True):
    placings: list[Placing]  # the ranked ones first, each kind by the least that their mean can be
    uneven: bool = False  # whether the ranked candidates ran different cases
    shortfall: float | None = None  # the most that the leader can be behind the best, unless it beats all the others
    close: list[int] = []  # the leader, and those that are shown to be `within` so much of the best
    within: float = 0  # the shortfall plus the margin

    @property
    def has_points(self) -> bool:
        return any(placing.bounds[0] for placing in self.ranked)

    @property
    def ranked(self) -> list[Placing]:
        return [placing for placing in self.placings if placing.rank]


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


def task_means(tasks: Mapping[str, "TaskScores"]) -> dict[int, dict[str, float]]:
    """Return each candidate's mean on each of these labelled tasks on which it has one."""
    from ..stats.reviews import corrected_means

    means: dict[int, dict[str, float]] = {}
    for label, scores in tasks.items():
        for id, mean in zip(scores.candidates, corrected_means([scores], None), strict=True):
            if mean.estimate:
                means.setdefault(id, {})[label] = mean.estimate.mean
    return means


def make_leaderboard(
    tasks: Sequence["TaskScores"],
    shares: Sequence[float] | None = None,
    unranked: Container[int] = (),
    margin: float = DEFAULT_MARGIN / 100,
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
    leaderboard = Leaderboard(placings, uneven)
    if not (front := front_runners(placings)) or not leaderboard.has_points:
        return leaderboard

    def tests_of(placing: Placing) -> Iterator[PairTest]:
        """Yield its tests against each other candidate that may be the best."""
        rivals = (ranked.index(rival.candidate) for rival in front if rival is not placing)
        return (PairTest(tested, shares, ranked.index(placing.candidate), rival) for rival in rivals)

    leader, behind = front[0], shortfall([*tests_of(front[0])]) if len(front) > 1 else None
    within = round((behind or 0) + margin, 3)  # as it is shown
    others = (other for other in leaderboard.ranked if other is not leader and 2 * other.attempts >= leader.attempts)
    close = [other for other in others if all(test.shows(-within) for test in tests_of(other))]
    return Leaderboard(placings, uneven, behind, [placing.candidate for placing in (leader, *close)], within)


def front_runners(placings: Sequence[Placing]) -> list[Placing]:
    """Return the leader, and then the candidates that tie with it.

    The leader is the first of the unbeaten. Those are left out that are unbeaten only because their run was short: they
    have under half the attempts of another, or fewer than the leader and a far lower score.
    """
    if not (unbeaten := [placing for placing in placings if placing.is_unbeaten]):
        return []
    longest = max(placing.attempts for placing in unbeaten)
    leader, *rivals = (placing for placing in unbeaten if 2 * placing.attempts >= longest)
    return [leader, *(rival for rival in rivals if not _is_short_and_far_behind(rival, leader))]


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


def rank_text(rank: tuple[int, int] | None) -> str:
    """Format a range of ranks, as in "1" or "2–3"."""
    return "–".join(map(str, dict.fromkeys(rank))) if rank else "–"
