"""Make cases: seeded choices, filler text, schemas, checks from data, and validation of parameters."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from random import Random
from typing import TypeVar

from ..checks.kinds import CheckKinds
from ..errors import UsageError
from ..records import Check, Json, digest

__all__ = ["Dice", "build_check", "check_count", "digest", "filler_sentences", "object_schema"]

T = TypeVar("T")

_FILLER_WORDS = [
    "teacher farmer driver doctor child student worker writer captain artist king cook",
    "carried found left painted watched moved bought opened sold dropped cleaned built",
    "old small heavy green long quiet broken wooden bright cold empty round",
    "table boat letter window chair basket clock map coat lamp wheel bottle",
    "near behind beside under beyond inside above outside",
    "river market bridge school garden station forest church harbor farm tower village",
]
_SENTENCE_TOKENS = 10


def filler_sentences(rng: Random, tokens: int) -> list[str]:
    """Return dull sentences of about `tokens` tokens in all. Each word is common enough to be one token."""
    count = round(tokens / _SENTENCE_TOKENS)
    columns = (rng.choices(words.split(), k=count) for words in _FILLER_WORDS)
    return ["The {} {} the {} {} {} the {}.".format(*words) for words in zip(*columns, strict=True)]


def check_count(value: object, name: str = "count", maximum: int = 1000) -> None:
    """Raise `UsageError` unless the parameter `name` is a whole number from 1 to `maximum`."""
    if type(value) is not int or not 1 <= value <= maximum:
        raise UsageError(f"The {name} cannot be {value!r}. Give a whole number from 1 to {maximum}.")


def build_check(options: Json) -> Check | None:
    """Build a built-in check from its `kind` and options, written as in `task.toml`."""
    return CheckKinds().build(options)


def object_schema(*optional: str, **properties: Json) -> Json:
    """Return the JSON Schema of an object with only these properties. All but the `optional` ones are required."""
    required = [name for name in properties if name not in optional]
    return {"type": "object", "properties": properties, "required": required, "additionalProperties": False}


class Dice:
    """Random choices from a seed, the same in every Python version.

    It uses only `random()`, the one method whose sequence Python promises to keep.
    """

    def __init__(self, seed: str) -> None:
        self._random = Random(seed).random
        self._decks: dict[tuple[str, ...], list[str]] = {}

    def chance(self, probability: float) -> bool:
        return self._random() < probability

    def between(self, low: int, high: int) -> int:
        """Return a whole number from `low` to `high`, both included."""
        return low + int(self._random() * (high - low + 1))

    def pick(self, items: Iterable[T]) -> T:
        return self.some(items, 1)[0]

    def some(self, items: Iterable[T], count: int | None = None) -> list[T]:
        """Draw `count` items one by one, or all of them. It costs fewer draws than `sample`."""
        left = list(items)
        return [left.pop(self.between(0, len(left) - 1)) for _ in range(len(left) if count is None else count)]

    def shuffled(self, items: Iterable[T]) -> list[T]:
        return sorted(items, key=lambda _: self._random())

    def sample(self, items: Iterable[T], count: int) -> list[T]:
        return self.shuffled(items)[:count]

    def phrase(self, wordings: tuple[str, ...], **words: object) -> str:
        """Fill in one of the wordings. None is repeated until all have been used."""
        deck = self._decks[wordings] = self._decks.get(wordings) or self.shuffled(wordings)
        return deck.pop().format(**words)

    def say(self, wordings: tuple[str, ...], **words: object) -> str:
        """Return `phrase` with a capital first letter."""
        text = self.phrase(wordings, **words)
        return text[:1].upper() + text[1:]

    def balanced(self, offers: Iterable[tuple[T, Sequence[Hashable]]], count: int, used: Counter[Hashable]) -> list[T]:
        """Choose `count` of the (item, traits) offers, each time the one whose traits are least `used`."""
        left, taken = self.shuffled(offers), []
        for _ in range(count):
            usage = [sum(used[trait] for trait in traits) for _, traits in left]
            item, traits = left.pop(usage.index(min(usage)))
            used.update(traits)
            taken.append(item)
        return taken
