"""A table of each Task's Figures, with a column for each Candidate."""

from collections.abc import Sequence

from ..records import Figure
from ..runner.summary import Summary
from .plain import percent
from .terminal import say, show_table

_MOST_FIGURES, _MOST_COLUMNS = 30, 3


def show_figures(summaries: Sequence[Summary]) -> None:
    for task in dict.fromkeys(each.task for each in summaries):
        columns = [each for each in summaries if each.task == task and each.figures]
        names = list(dict.fromkeys(figure.name for each in columns for figure in each.figures))
        for start in range(0, len(columns), _MOST_COLUMNS):
            _show(task, names[:_MOST_FIGURES], columns[start : start + _MOST_COLUMNS])
        if len(names) > _MOST_FIGURES:
            say(f"`tryouts results --json` has {len(names) - _MOST_FIGURES} more.")
        _show_notes(columns)


def _show(task: str, names: list[str], columns: Sequence[Summary]) -> None:
    headings = [each.display_name or each.candidate for each in columns]
    by_name = [{figure.name: figure for figure in each.figures} for each in columns]
    rows = []
    for name in names:
        figures = [each.get(name) for each in by_name]
        counts = sorted({figure.cases for figure in figures if figure and figure.cases})
        rows.append([name, "/".join(map(str, counts)), *(_cell(figure) if figure else "–" for figure in figures)])
    say()
    show_table([task, "Cases", *headings], rows, numeric=["Cases"])


def _cell(figure: Figure) -> str:
    value = percent(figure.value) if figure.unit is None else f"{figure.value:,.1f} {figure.unit}".rstrip()
    if figure.low is None or figure.high is None:
        return value
    scale = 100 if figure.unit is None else 1
    return f"{value} ({scale * figure.low:,.1f}–{scale * figure.high:,.1f})"


def _show_notes(columns: Sequence[Summary]) -> None:
    holders: dict[str, list[str]] = {}
    for each in columns:
        for figure in each.figures:
            if figure.note:
                holders.setdefault(f"{figure.name}: {figure.note}", []).append(each.display_name or each.candidate)
    for note, names in holders.items():
        say(note if len(names) == len(columns) else f"{', '.join(names)}: {note}")
