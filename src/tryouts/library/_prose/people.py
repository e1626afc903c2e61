"""The names that stories are cast from."""

from collections.abc import Sequence

from .._dice import Dice

_WOMEN = """Ada Amara Beatriz Carys Dagny Delphine Esi Farida Greta Hana Ilse Imogen Jun Katya Leila Marisol Nkechi Noor
Odile Priya Rosalind Saoirse Tamsin Ursula Vera Wanjiru Ximena Yelena Zofia"""
_MEN = """Anselm Bao Bruno Casimir Dmitri Emeka Eoin Felix Gaspar Hamid Ivo Joaquin Kenji Kwame Lorenzo Matthias Nikhil
Osric Pavel Quentin Rafiq Soren Tobias Umberto Viktor Wendell Xavier Yusuf Zoltan"""

PRONOUNS = dict.fromkeys(_WOMEN.split(), ("she", "her", "her")) | dict.fromkeys(_MEN.split(), ("he", "him", "his"))


def cast(dice: Dice, count: int) -> list[str]:
    """No two names start alike, so that none is taken for another."""
    return dice.sample({name[0]: name for name in dice.shuffled(PRONOUNS)}.values(), count)


def pronouns(name: str) -> dict[str, str]:
    return dict(zip(("he", "him", "his"), PRONOUNS[name], strict=True))


def listed(words: Sequence[str]) -> str:
    return f"{', '.join(words[:-1])} and {words[-1]}" if len(words) > 1 else words[0]
