"""A table of each task's figures, with a column for each candidate."""

from collections.abc import Iterator, Mapping, Sequence

from ...analysis.summary import Summary
from ...records import Figure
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


def figure_text(figure: Figure) -> str:
    scale, unit = (100, "%") if figure.unit is None else (1, f" {figure.unit}".rstrip())
    digits = 3 if 0 < abs(scale * figure.value) < 1 else 1
    value = f"{scale * figure.value:,.{digits}f}{unit}"
    if figure.low is None or figure.high is None:
        return value
    return f"{value} ({scale * figure.low:,.{digits}f}–{scale * figure.high:,.{digits}f})"


def figure_notes(by_candidate: Mapping[str, Sequence[Figure]]) -> Iterator[str]:
    """Each once, after the names of those that it is about, unless that is all of them."""
    holders: dict[str, list[str]] = {}
    for name, figures in by_candidate.items():
        for figure in figures:
            if figure.note:
                holders.setdefault(f"{figure.name}: {figure.note}", []).append(name)
    for note, names in holders.items():
        yield note if len(names) == len(by_candidate) else f"{', '.join(names)}: {note}"
