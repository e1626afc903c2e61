"""The parts of a generated story: its people, its questions and their answers."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence

import msgspec

from .generators import Dice

__all__ = [
    "Component", "Fact", "Section", "StoryQuestion", "citation", "draw_names", "join_with_and", "multiple_choice",
    "pronouns",
]  # fmt: skip

LETTERS = ("A", "B", "C", "D")
NEAR_CHANCE = 0.1  # the most that a reply which ignores the story may score above chance

_WOMEN = """Ada Amara Beatriz Carys Dagny Delphine Esi Farida Greta Hana Ilse Imogen Jun Katya Leila Marisol Nkechi Noor
Odile Priya Rosalind Saoirse Tamsin Ursula Vera Wanjiru Ximena Yelena Zofia"""
_MEN = """Anselm Bao Bruno Casimir Dmitri Emeka Eoin Felix Gaspar Hamid Ivo Joaquin Kenji Kwame Lorenzo Matthias Nikhil
Osric Pavel Quentin Rafiq Soren Tobias Umberto Viktor Wendell Xavier Yusuf Zoltan"""
_PRONOUNS = dict.fromkeys(_WOMEN.split(), ("she", "her", "her")) | dict.fromkeys(_MEN.split(), ("he", "him", "his"))


class Component(msgspec.Struct, frozen=True):
    """One field of an answer, which is scored on its own."""

    field: str
    kind: str  # components of one kind share a vocabulary, and a part of the score
    vocabulary: tuple[str, ...]
    key: str  # the right answer
    weight: int = 1


class StoryQuestion(msgspec.Struct, frozen=True):
    """A question, and the fields of its answer."""

    text: str
    components: tuple[Component, ...]


class Section(msgspec.Struct, frozen=True):
    """One story with its questions, and the rules for reading it."""

    setting: str  # the two stories of a case never share one
    rules: str
    paragraphs: Sequence[str]
    questions: Sequence[StoryQuestion]  # empty if the story must be drawn again


class Fact(msgspec.Struct, frozen=True):
    """A question with its right and wrong options, and the paragraph that answers it."""

    text: str
    key: str
    wrong: Sequence[str]
    paragraph: int


def draw_names(dice: Dice, count: int) -> list[str]:
    """Draw names that all start with different letters, so that none is mistaken for another."""
    return dice.sample({name[0]: name for name in dice.shuffled(_PRONOUNS)}.values(), count)


def pronouns(name: str) -> dict[str, str]:
    """Return the pronouns of a name from `draw_names`, under the keys "he", "him" and "his"."""
    return dict(zip(("he", "him", "his"), _PRONOUNS[name], strict=True))


def join_with_and(words: Sequence[str]) -> str:
    """Join words as "a, b and c"."""
    return f"{', '.join(words[:-1])} and {words[-1]}" if len(words) > 1 else words[0]


def citation(paragraph: int, paragraphs: Sequence[str], field: str = "cite", weight: int = 0) -> Component:
    """Return a component whose answer is a paragraph number."""
    return Component(field, field, tuple(str(n) for n in range(1, len(paragraphs) + 1)), str(paragraph), weight)


def _weighted_mean_credit(questions: Iterable[StoryQuestion], credit: Callable[[Component], float]) -> float:
    components = [component for question in questions for component in question.components]
    earned = math.fsum(component.weight * credit(component) for component in components)
    return earned / sum(component.weight for component in components)


def chance_score(questions: Iterable[StoryQuestion]) -> float:
    """Return the mean score of guessing at random from the vocabularies."""
    return _weighted_mean_credit(questions, lambda component: 1 / len(component.vocabulary))


def commonest_keys(questions: Iterable[StoryQuestion]) -> dict[str, str]:
    """Return the most common right answer of each kind of component."""
    keys: dict[str, Counter[str]] = {}
    for question in questions:
        for component in question.components:
            keys.setdefault(component.kind, Counter())[component.key] += 1
    return {kind: counts.most_common(1)[0][0] for kind, counts in keys.items()}


def is_fair(questions: Sequence[StoryQuestion]) -> bool:
    """Return whether always giving the most common answers scores little more than chance."""
    if not questions:
        return False
    commonest = commonest_keys(questions)
    blind_score = _weighted_mean_credit(questions, lambda component: component.key == commonest[component.kind])
    return blind_score <= chance_score(questions) + NEAR_CHANCE


def multiple_choice(dice: Dice, paragraphs: Sequence[str], facts: Sequence[Fact]) -> list[StoryQuestion]:
    """Make four-option questions in which the right option has each letter and length rank equally often.

    Return none if the facts have too few wrong options for that.
    """
    per_letter = len(facts) // len(LETTERS)
    positions = dice.shuffled(list(range(len(LETTERS))) * per_letter)
    shortest_first = sorted(facts, key=lambda fact: len(_shorter_options(fact)) - len(_longer_options(fact)))
    questions = []
    for index, (fact, position) in enumerate(zip(shortest_first, positions, strict=True)):
        rank = index // per_letter
        shorter = dice.sample(_shorter_options(fact), rank)
        options = dice.shuffled(shorter + dice.sample(_longer_options(fact), len(LETTERS) - 1 - rank))
        options.insert(position, fact.key)
        if len(options) < len(LETTERS):
            return []
        listed = " ".join(f"({letter}) {option}" for letter, option in zip(LETTERS, options, strict=True))
        choice = Component("choice", "choice", LETTERS, LETTERS[position], weight=3)
        evidence = citation(fact.paragraph, paragraphs, "evidence", weight=1)
        questions.append(StoryQuestion(f"{fact.text} {listed}", (choice, evidence)))
    return dice.shuffled(questions)


def _shorter_options(fact: Fact) -> list[str]:
    return [option for option in fact.wrong if len(option) < len(fact.key)]


def _longer_options(fact: Fact) -> list[str]:
    return [option for option in fact.wrong if len(option) > len(fact.key)]
