"""Tell what a task's figures are of, so that the page can lay out each kind in its own way."""

import re
from collections.abc import Container, Iterable

from msgspec.structs import asdict

from ..records import Figure
from .records import ShownFigure

_OF_LABELS = re.compile(r"(?s)(.+): (recall|precision)|(.+?) taken for (.+)")  # as `stats.figures.by_label` names them


def with_kinds(figures: Iterable[Figure], tags: Container[str]) -> tuple[ShownFigure, ...]:
    return tuple(_with_kind(figure, tags) for figure in figures)


def _with_kind(figure: Figure, tags: Container[str]) -> ShownFigure:
    if figure.name in tags:
        return ShownFigure(**asdict(figure), kind="tag")
    if figure.unit is not None or not (match := _OF_LABELS.fullmatch(figure.name)):
        return ShownFigure(**asdict(figure))
    label, measure, expected, given = match.groups()
    if not label:
        return ShownFigure(**asdict(figure), kind="confusion", labels=(expected, given))
    return ShownFigure(**asdict(figure), kind="label", labels=(label, label) if measure == "recall" else (label,))
