"""A table of each task's figures, with a column for each candidate."""

from collections.abc import Sequence

from ...analysis.summary import Summary, figure_notes, figure_text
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
        for note in figure_notes({each.display_name or each.candidate: each.figures for each in columns}):
            say(note)


def _show(task: str, names: list[str], columns: Sequence[Summary]) -> None:
    headings = [each.display_name or each.candidate for each in columns]
    by_name = [{figure.name: figure for figure in each.figures} for each in columns]
    rows = []
    for name in names:
        figures = [each.get(name) for each in by_name]
        counts = sorted({figure.cases for figure in figures if figure and figure.cases})
        rows.append([name, "/".join(map(str, counts)), *(figure_text(figure) if figure else "–" for figure in figures)])
    say()
    show_table([task, "Cases", *headings], rows, numeric=["Cases"])
