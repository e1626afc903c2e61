"""Draws that are the same on every machine."""

import random
from collections.abc import Iterable
from typing import TypeVar

T = TypeVar("T")


class Dice:
    """Python promises that only `random()` stays the same between versions, so all else is built on it."""

    def __init__(self, seed: str) -> None:
        self._random = random.Random(seed).random

    def between(self, low: int, high: int) -> int:
        return low + int(self._random() * (high - low + 1))

    def some(self, items: Iterable[T], count: int) -> list[T]:
        left = list(items)
        return [left.pop(self.between(0, len(left) - 1)) for _ in range(count)]

    def one(self, items: Iterable[T]) -> T:
        return self.some(items, 1)[0]

    def shuffled(self, items: Iterable[T]) -> list[T]:
        return self.some(every := list(items), len(every))
