"""Say who leads a leaderboard, how sure that is, and which cheaper candidates would do."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import msgspec

from ..store.speed import Cost
from ..util.escaping import percent
from .cheapest import Bargain, cheapest, memory_price, speed_price
from .ranking import Leaderboard, Placing, front_runners, grading_remedy, mean_text

NOTHING_TO_RANK = "There is nothing to rank yet."
_MAX_NAMED = 3


class Field(NamedTuple):
    """What the words say of a leaderboard's candidates."""

    names: Mapping[int, str]
    costs: Mapping[int, Cost] = {}
    means: Mapping[int, Mapping[str, float]] = {}  # on each task, where some ran too few of the tasks to be ranked


class Lead(msgspec.Struct, frozen=True, kw_only=True):
    """Who leads a leaderboard, and the words that say so."""

    tied: list[int] = []  # the leader, then the candidates that tie with it
    answer: str  # a sentence or two
    headline: str = ""  # the same as a headline and its detail, for a view that has room
    certainty: str = ""  # in a few words
    is_certain: bool = False
    detail: str = ""
    advice: str = ""  # where the lead is not proven: what can be concluded, and what to do; `detail` ends with it
    closeness: str = ""  # what is shown of the leaderboard's `close` candidates, as in "within 2.0 points of the best"
    fastest: int | None = None  # of those
    smallest: int | None = None
    bargains: str = ""  # names these two


def find_lead(leaderboard: Leaderboard, field: Field, where: str) -> Lead:
    """Name the leader and those that tie with it. `where` ends a phrase, as in "leads on core"."""
    if not (ranked := leaderboard.ranked):
        return Lead(answer=NOTHING_TO_RANK)
    if len(ranked) > 1 and not leaderboard.has_points:
        return _no_lead(where, "None has earned any points.")
    if not (front := front_runners(ranked)):
        return _no_lead(where, "Each is beaten by another on the cases that both ran.")
    (leader, *rivals), names = front, field.names
    name, score = names[leader.candidate], mean_text(leader.score.mean if leader.score else None, leader.bounds)
    outsiders = [id for id, means in field.means.items() if means and all(id != one.candidate for one in ranked)]
    threat = _threat_sentence(leader.candidate, outsiders, field)
    if len(ranked) == 1:
        headline = f"{name} scores {score} {where}"
        detail = threat or f"There is no other {'ranked ' * bool(outsiders)}candidate to compare it with."
        tied = [leader.candidate] * leaderboard.has_points
        return Lead(tied=tied, answer=_join(f"{headline}.", threat), headline=headline, detail=detail)
    tied = [rival.candidate for rival in rivals]
    headline, certainty, tie, detail, caveat, advice = f"{name} leads {where}", "Not proven", "", "", "", ""
    if leader.rank == (1, 1) and outsiders:
        certainty, detail = "Not all are ranked", "It beats every other candidate that is ranked."
    elif leader.rank == (1, 1):
        certainty, detail = "A real lead", "It beats every other candidate."
    elif tied:
        tie = f", tied with {_list_names(tied, names)}"
        detail = f"It is tied with {_list_names(tied, names)}: the gap could be chance."
        advice = _shortfall_sentence(name, leaderboard.shortfall or 0, front)
    if short := [other.candidate for other in ranked if other.is_unbeaten and other not in front]:
        caveat = f"Too few cases were run to rule out {_list_names(short, names)}."
    elif leaderboard.uneven:
        caveat = "They did not all run the same cases."
    close, closeness = leaderboard.close, f"within {100 * leaderboard.within:.1f} points of the best"
    fastest = cheapest(close, {id: speed_price(cost) for id, cost in field.costs.items()})
    smallest = cheapest(close, {id: memory_price(cost) for id, cost in field.costs.items()})
    return Lead(
        tied=[leader.candidate, *tied],
        answer=_join(f"{headline} with {score}{tie}.", threat, caveat),
        headline=headline,
        certainty=certainty,
        is_certain=leader.rank == (1, 1) and not outsiders,
        detail=_join(detail, threat, caveat, advice),
        advice=advice,
        closeness=closeness,
        fastest=fastest.candidate if fastest else None,
        smallest=smallest.candidate if smallest else None,
        bargains=_bargains_sentence({"fastest": fastest, "smallest": smallest}, len(close), closeness, names),
    )


def _no_lead(where: str, reason: str) -> Lead:
    headline = f"No candidate leads {where}"
    return Lead(answer=f"{headline}. {reason}", headline=headline, detail=reason)


def _threat_sentence(leader: int, outsiders: Sequence[int], field: Field) -> str:
    """Name the candidates that are not ranked, but score more than the leader on one of its tasks."""
    own = field.means.get(leader, {})
    ahead = [(id, task, mean) for id in outsiders for task, mean in field.means[id].items() if mean > own.get(task, 1)]
    if not ahead:
        return ""
    id, task, mean = max(ahead, key=lambda found: (found[2] - own[found[1]], -found[0]))
    others = [other for other in dict.fromkeys(other for other, _, _ in ahead) if other != id]
    return _join(
        f"{field.names[id]} has not run every task, so it is not ranked, "
        f"but on {task} it scores {percent(mean)} against {percent(own[task])}.",
        f"Also ahead on a task: {_list_names(others, field.names)}." if others else "",
    )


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


def _bargains_sentence(
    found: Mapping[str, Bargain | None], close: int, closeness: str, names: Mapping[int, str]
) -> str:
    clauses = [
        f"{names[one.candidate]} is the {word}" + f" of the {one.among} that were measured alike" * (one.among < close)
        for word, one in found.items()
        if one
    ]
    return f"Of the {close} that are shown to be {closeness}, {' and '.join(clauses)}." if clauses else ""


def _list_names(candidates: Sequence[int], names: Mapping[int, str]) -> str:
    return ", ".join(names[id] for id in candidates) if len(candidates) <= _MAX_NAMED else f"{len(candidates)} others"


def _join(*sentences: str) -> str:
    return " ".join(filter(None, sentences))
