"""Seeded choices that are the same in every Python version."""

import random
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from typing import TypeVar

T = TypeVar("T")


class Dice:
    """Built on `random()` alone, the one method whose sequence Python promises to keep."""

    def __init__(self, seed: str) -> None:
        self._random = random.Random(seed).random
        self._decks: dict[tuple[str, ...], list[str]] = {}

    def chance(self, probability: float) -> bool:
        return self._random() < probability

    def between(self, low: int, high: int) -> int:
        return low + int(self._random() * (high - low + 1))

    def pick(self, items: Iterable[T]) -> T:
        return self.some(items, 1)[0]

    def some(self, items: Iterable[T], count: int | None = None) -> list[T]:
        """Drawn one by one; by default, all."""
        left = list(items)
        return [left.pop(self.between(0, len(left) - 1)) for _ in range(len(left) if count is None else count)]

    def shuffled(self, items: Iterable[T]) -> list[T]:
        return sorted(items, key=lambda _: self._random())

    def sample(self, items: Iterable[T], count: int) -> list[T]:
        return self.shuffled(items)[:count]

    def phrase(self, wordings: tuple[str, ...], **words: object) -> str:
        """Fill in one of the wordings. None comes round again until all have been used."""
        deck = self._decks[wordings] = self._decks.get(wordings) or self.shuffled(wordings)
        return deck.pop().format(**words)

    def say(self, wordings: tuple[str, ...], **words: object) -> str:
        """A phrase as a sentence."""
        text = self.phrase(wordings, **words)
        return text[:1].upper() + text[1:]

    def balanced(self, offers: Iterable[tuple[T, Sequence[Hashable]]], count: int, used: Counter[Hashable]) -> list[T]:
        """Take `count` offers, each time the one whose traits have been `used` least, and count them in."""
        left, taken = self.shuffled(offers), []
        for _ in range(count):
            item, traits = left.pop(min(range(len(left)), key=lambda at: sum(used[each] for each in left[at][1])))
            used.update(traits)
            taken.append(item)
        return taken
