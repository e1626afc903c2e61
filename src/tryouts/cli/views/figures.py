"""A table of each task's figures, with a column for each candidate."""

from collections.abc import Sequence

from ...analysis.summary import Summary, figure_notes, figure_text
from .terminal import say, show_table

_MAX_FIGURES, _MAX_COLUMNS = 30, 3


def show_figures(task: str, summaries: Sequence[Summary]) -> None:
    """Print a task's extra figures, in as many tables as its candidates need, and the notes on them."""
    names = list(dict.fromkeys(figure.name for summary in summaries for figure in summary.figures))
    for start in range(0, len(summaries), _MAX_COLUMNS):
        _show_figure_table(task, names[:_MAX_FIGURES], summaries[start : start + _MAX_COLUMNS])
    if len(names) > _MAX_FIGURES:
        say(f"`tryouts results --json` has {len(names) - _MAX_FIGURES} more.")
    for note in figure_notes({summary.display_name or summary.candidate: summary.figures for summary in summaries}):
        say(note)


def _show_figure_table(task: str, names: list[str], summaries: Sequence[Summary]) -> None:
    headings = [summary.display_name or summary.candidate for summary in summaries]
    columns = [{figure.name: figure for figure in summary.figures} for summary in summaries]
    rows = []
    for name in names:
        figures = [column.get(name) for column in columns]
        counts = sorted({figure.cases for figure in figures if figure and figure.cases})
        rows.append([name, "/".join(map(str, counts)), *(figure_text(figure) if figure else "–" for figure in figures)])
    say()
    show_table([task, "Cases", *headings], rows, numeric=["Cases"])
