"""Tell what a task's figures are of, so that the page can lay out each kind in its own way."""

import re
from collections.abc import Container, Iterable

from msgspec.structs import asdict, replace

from ..analysis.figures import figure_text
from ..records import Figure
from .records import ShownFigure

_OF_LABELS = re.compile(r"(?s)(.+): (recall|precision)|(.+?) taken for (.+)")  # as `stats.figures.by_label` names them


def with_kinds(figures: Iterable[Figure], tags: Container[str]) -> tuple[ShownFigure, ...]:
    return tuple(_with_kind(figure, tags) for figure in figures)


def _with_kind(figure: Figure, tags: Container[str]) -> ShownFigure:
    value = figure_text(replace(figure, low=None))
    shown = ShownFigure(**asdict(figure), texts=(value, figure_text(figure).removeprefix(value).strip(" ()")))
    if figure.name in tags:
        return replace(shown, kind="tag")
    if figure.unit is not None or not (match := _OF_LABELS.fullmatch(figure.name)):
        return shown
    label, measure, expected, given = match.groups()
    if not label:
        return replace(shown, kind="confusion", labels=(expected, given))
    return replace(shown, kind="label", labels=(label, label) if measure == "recall" else (label,))
