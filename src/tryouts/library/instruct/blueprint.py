"""How many cases each category has, what they weigh, and how they are rated."""

from typing import NamedTuple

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
