"""A story with its questions and their keys."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence

import msgspec

from .._dice import Dice

LETTERS = ("A", "B", "C", "D")
READING_QUESTIONS = 24
NEAR_CHANCE = 0.1  # the most that a reply which ignores the story may score above chance


class Component(msgspec.Struct, frozen=True):
    """One field of an answer, which earns its own credit."""

    field: str
    kind: str  # components of one kind share a vocabulary, and a part of the score
    vocabulary: tuple[str, ...]
    key: str
    weight: int = 1


class Question(msgspec.Struct, frozen=True):
    text: str
    components: tuple[Component, ...]


class Section(msgspec.Struct, frozen=True):
    setting: str  # the two stories of a case never share one
    rules: str
    paragraphs: Sequence[str]
    questions: Sequence[Question]  # none where this story cannot be asked about fairly


class Fact(msgspec.Struct, frozen=True):
    """A question with one answer, and the paragraph that gives it."""

    text: str
    key: str
    wrong: Sequence[str]
    paragraph: int


def citation(paragraph: int, paragraphs: Sequence[str], field: str = "cite", weight: int = 0) -> Component:
    return Component(field, field, tuple(str(n) for n in range(1, len(paragraphs) + 1)), str(paragraph), weight)


def share(questions: Iterable[Question], credit: Callable[[Component], float]) -> float:
    """The weighted mean of each component's credit."""
    components = [each for question in questions for each in question.components]
    return math.fsum(each.weight * credit(each) for each in components) / sum(each.weight for each in components)


def chance(questions: Iterable[Question]) -> float:
    """What guessing from the vocabularies scores on average."""
    return share(questions, lambda each: 1 / len(each.vocabulary))


def commonest_keys(questions: Iterable[Question]) -> dict[str, str]:
    """By kind of component: the best that can be done without reading, even by somebody who has counted the keys."""
    keys: dict[str, Counter[str]] = {}
    for component in (each for question in questions for each in question.components):
        keys.setdefault(component.kind, Counter())[component.key] += 1
    return {kind: counts.most_common(1)[0][0] for kind, counts in keys.items()}


def is_fair(questions: Sequence[Question]) -> bool:
    commonest = commonest_keys(questions)
    return bool(questions) and (
        share(questions, lambda each: each.key == commonest[each.kind]) <= chance(questions) + NEAR_CHANCE
    )


def multiple_choice(dice: Dice, paragraphs: Sequence[str], facts: Sequence[Fact]) -> list[Question]:
    """The right option has each letter, and each rank by length, equally often. Empty if the facts forbid that."""
    each = len(facts) // len(LETTERS)
    positions = dice.shuffled(list(range(len(LETTERS))) * each)
    shortest_first = sorted(facts, key=lambda fact: len(_shorter(fact)) - len(_longer(fact)))
    questions = []
    for index, (fact, position) in enumerate(zip(shortest_first, positions, strict=True)):
        rank = index // each
        options = dice.shuffled(dice.sample(_shorter(fact), rank) + dice.sample(_longer(fact), len(LETTERS) - 1 - rank))
        options.insert(position, fact.key)
        if len(options) < len(LETTERS):
            return []
        listed = " ".join(f"({letter}) {option}" for letter, option in zip(LETTERS, options, strict=True))
        choice = Component("choice", "choice", LETTERS, LETTERS[position], weight=3)
        evidence = citation(fact.paragraph, paragraphs, "evidence", weight=1)
        questions.append(Question(f"{fact.text} {listed}", (choice, evidence)))
    return dice.shuffled(questions)


def _shorter(fact: Fact) -> list[str]:
    return [option for option in fact.wrong if len(option) < len(fact.key)]


def _longer(fact: Fact) -> list[str]:
    return [option for option in fact.wrong if len(option) > len(fact.key)]
