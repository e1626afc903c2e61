"""The size, weight and Elo ratings of each category, and the figures that follow from them."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import NamedTuple

from tryouts import Figure, Row
from tryouts.kit.elo import Game, rate

from .function import PARSED, RAN

DIFFICULTIES = {"easy": 1.0, "medium": 1.5, "hard": 2.25}  # with their weights. A `level` of 0, 1 or 2 indexes these.


class Category(NamedTuple):
    cases: int  # a third at each difficulty
    weight: float
    ratings: tuple[int, int, int]  # of its easy, medium and hard cases


CATEGORIES = {
    "general": Category(120, 1.0, (800, 900, 1050)),
    "multi-turn": Category(75, 1.25, (950, 1050, 1200)),
    "system": Category(60, 1.35, (1000, 1100, 1250)),
    "recall": Category(30, 1.45, (1050, 1150, 1300)),
    "code": Category(15, 1.6, (1100, 1200, 1350)),
}
TOTAL = sum(category.cases for category in CATEGORIES.values())


def figures(rows: Sequence[Row]) -> Iterator[Figure]:
    seeds = {row.case.partition("-")[0].removeprefix("s") for row in rows}
    games = _games(rows)
    if len(seeds) > 1:
        note = f"not official, since it pools the seeds {', '.join(sorted(seeds))}."
    elif len(games) < TOTAL:
        note = f"not official, since only {len(games)} of the {TOTAL} cases are scored."
    else:
        note = f"official, at seed {seeds.pop()}. Compare it only at the same version, seed and settings."
    yield _rating_figure("Rating", games, note)
    won, available = sum(game.weight * game.score for game in games), sum(game.weight for game in games)
    yield Figure("Weighted points", won, unit=f"of {available:,.1f}", cases=len(games))
    for tag in (*CATEGORIES, *DIFFICULTIES):
        if tagged := [row for row in rows if tag in row.tags[:2]]:
            yield _rating_figure(tag, _games(tagged), _code_grading_note(tagged) if tag == "code" else "")


def _games(rows: Sequence[Row]) -> list[Game]:
    """Return one game for each case, scored by the mean of its repeats."""
    by_case = defaultdict(list)
    for row in rows:
        by_case[row.case].append(row)
    games = []
    for repeats in by_case.values():
        category, difficulty, *_ = repeats[0].tags
        rating = CATEGORIES[category].ratings[list(DIFFICULTIES).index(difficulty)]
        games.append(Game(rating, repeats[0].weight, fmean(row.score or 0 for row in repeats)))
    return games


def _rating_figure(name: str, games: Sequence[Game], note: str) -> Figure:
    rating = rate(games)
    return Figure(name, rating.mean, rating.low, rating.high, unit="Elo", cases=len(games), note=note)


def _code_grading_note(rows: Sequence[Row]) -> str:
    marks = Counter(mark for row in rows for mark in row.marks)
    if marks[PARSED]:
        return f"{marks[PARSED]} functions were only matched against patterns, since there was no sandbox to run them."
    return "functions were run in the sandbox." if marks[RAN] else ""
