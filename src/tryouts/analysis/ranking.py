"""The one ranking, which the terminal, the dashboard and the Python API all show.

NumPy is loaded only to compute a leaderboard, so that a cached one can be shown without it.
"""

from collections.abc import Container, Mapping, Sequence
from typing import TYPE_CHECKING

import msgspec

from ..stats.descriptive import Estimate
from ..util.escaping import percent

if TYPE_CHECKING:
    from ..stats.paired import TaskScores

NOTHING_TO_RANK = "There is nothing to rank yet."
_MAX_NAMED = 3


class Placing(msgspec.Struct, frozen=True):
    """One candidate's place on a leaderboard."""

    candidate: int
    score: Estimate | None = None  # over all the cases that it has scores on, as in `tryouts results`
    cases: int = 0  # how many those are
    attempts: int = 0
    rank: tuple[int, int] | None = None  # the best and the worst that it may have; None if it is not ranked


class Leaderboard(msgspec.Struct, frozen=True):
    placings: list[Placing]  # the ranked ones first, each kind by falling mean
    uneven: bool = False  # whether the ranked candidates ran different cases

    @property
    def ranked(self) -> list[Placing]:
        return [placing for placing in self.placings if placing.rank]


class Lead(msgspec.Struct, frozen=True):
    """Who leads a leaderboard, and the words that say so."""

    tied: list[int]  # the leader, then the candidates that tie with it
    answer: str  # a sentence or two
    headline: str = ""  # the same as a headline and its detail, for a view that has room
    detail: str = ""


def make_leaderboard(
    tasks: Sequence["TaskScores"], shares: Sequence[float] | None = None, unranked: Container[int] = ()
) -> Leaderboard:
    """Give each candidate of `tasks` its mean and its range of ranks. Those in `unranked` get only a mean.

    `shares` weights the tasks, as a suite does. Without it, each task counts by its number of cases.
    """
    import numpy as np

    from ..stats.paired import beats, count_cases, mean_scores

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
    placings = [
        Placing(candidate, score, int(cases[row]), int(attempts[row]), ranks.get(candidate))
        for row, (candidate, score) in enumerate(zip(candidates, mean_scores(tasks, shares), strict=True))
    ]
    placings.sort(key=lambda placing: (not placing.rank, -placing.score.mean if placing.score else 1))
    return Leaderboard(placings, uneven)


def find_lead(leaderboard: Leaderboard, names: Mapping[int, str], where: str) -> Lead:
    """Name the leader and those that tie with it. `where` ends a phrase, as in "leads on core".

    The leader has the highest mean of the unbeaten, leaving out those that are unbeaten only because their run was
    short: they have under half the attempts of another, or fewer than the leader and a far lower score.
    """
    if not (ranked := leaderboard.ranked):
        return Lead([], NOTHING_TO_RANK)
    if not (unbeaten := [placing for placing in ranked if placing.rank and placing.rank[0] == 1]):
        headline, detail = f"No candidate leads {where}", "Each is beaten by another on the cases that both ran."
        return Lead([], f"{headline}. {detail}", headline, detail)
    longest = max(placing.attempts for placing in unbeaten)
    leader, *rivals = (placing for placing in unbeaten if 2 * placing.attempts >= longest)
    name, score = names[leader.candidate], percent(leader.score.mean if leader.score else 0)
    if len(ranked) == 1:
        headline = f"{name} scores {score} {where}"
        return Lead([leader.candidate], f"{headline}.", headline, "There is no other candidate to compare it with.")
    tied = [rival.candidate for rival in rivals if not _is_short_and_far_behind(rival, leader)]
    headline, tie, caveat = f"{name} leads {where}", "", ""
    detail = "It beats every other candidate: the lead is real." if leader.rank == (1, 1) else ""
    if tied:
        tie = f", tied with {_list_names(tied, names)}"
        detail = f"It is tied with {_list_names(tied, names)}: the gap could be chance."
    if short := [other.candidate for other in unbeaten if other is not leader and other.candidate not in tied]:
        caveat = f"Too few cases were run to rule out {_list_names(short, names)}."
    elif leaderboard.uneven:
        caveat = "They did not all run the same cases."
    answer = f"{headline} with {score}{tie}. {caveat}".strip()
    return Lead([leader.candidate, *tied], answer, headline, f"{detail} {caveat}".strip())


def _is_short_and_far_behind(rival: Placing, leader: Placing) -> bool:
    is_far_behind = rival.score and leader.score and rival.score.high < leader.score.low
    return bool(is_far_behind) and rival.attempts < leader.attempts


def _list_names(candidates: Sequence[int], names: Mapping[int, str]) -> str:
    return ", ".join(names[id] for id in candidates) if len(candidates) <= _MAX_NAMED else f"{len(candidates)} others"


def rank_text(rank: tuple[int, int] | None) -> str:
    """Format a range of ranks, as in "1" or "2–3"."""
    return "–".join(map(str, dict.fromkeys(rank))) if rank else "–"
