"""The Elo rating and the weighted points of a candidate's results."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from statistics import fmean

from tryouts import Figure, Row
from tryouts.kit.elo import Game, rate

from .blueprint import CATEGORIES, DIFFICULTIES, TOTAL
from .function import PARSED, RAN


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
