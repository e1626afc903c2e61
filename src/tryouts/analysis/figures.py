"""What a task shows beside a candidate's mean, such as its scores by tag, and how that is written."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from msgspec.structs import replace

from ..records import Figure, Row
from ..stats.descriptive import mean_bounds
from ..stats.figures import by_label, by_part, by_tag, by_try
from ..store.database import Database
from ..store.figures import read_figures
from ..store.results import has_tags_or_parts, scored_rows
from ..store.runs import reported_figures
from ..store.tasks import StoredTask
from ..tasks.folder import Figures, built_in_figures


def figures_of(
    db: Database,
    candidate: int,
    task: StoredTask,
    only: Iterable[tuple[int, int]] | None = None,
    own: Figures | None = None,
) -> tuple[Figure, ...]:
    """Compute what a task shows beside a candidate's mean, such as its scores by tag.

    `only` limits the results to these pairs of stored case and repeat. A user's code runs only if it is given as
    `own`. Otherwise the figures are those that it made when the task last ran, if the results are still the same.
    """
    if not task.source and (reported := reported_figures(db, candidate, task.id)):
        return reported
    if not own and only is None:
        if (stored := read_figures(db, candidate, task.id)) is not None:
            return stored
        own = built_in_figures(task.source, task.version)
    if not own and not has_tags_or_parts(db, candidate, task.id):
        return ()  # a large plain table is never decoded
    counted = None if only is None else set(only)
    answered = [row for work, row in scored_rows(db, candidate, task) if counted is None or work in counted]
    rows = [row for row in answered if row.score is not None]
    if own and rows:
        return tuple(own(rows))
    return (*by_try(rows), *_allow_for_unsure(by_tag(rows), answered), *by_part(rows), *by_label(rows))


def _allow_for_unsure(tags: Iterable[Figure], rows: Sequence[Row]) -> Iterator[Figure]:
    """Widen the interval of each tag's mean for its unsure replies, which that mean leaves out."""
    weights, unsure = defaultdict[str, float](float), defaultdict[str, float](float)
    for row in rows:
        for tag in set(row.tags):
            weights[tag] += row.weight
            unsure[tag] += row.weight * (row.score is None)
    for mean in tags:
        share = unsure[mean.name] / weights[mean.name]
        yield replace(mean, low=mean_bounds(mean.low or 0, share)[0], high=mean_bounds(mean.high or 0, share)[1])


def figure_text(figure: Figure) -> str:
    """Format a figure's value with its unit and its interval, as in "62.5% (40.1–81.0)"."""
    scale, unit = (100, "%") if figure.unit is None else (1, f" {figure.unit}".rstrip())
    digits = 3 if 0 < abs(scale * figure.value) < 1 else 1
    value = f"{scale * figure.value:,.{digits}f}{unit}"
    if figure.low is None or figure.high is None:
        return value
    return f"{value} ({scale * figure.low:,.{digits}f}–{scale * figure.high:,.{digits}f})"


def figure_notes(by_candidate: Mapping[str, Sequence[Figure]]) -> Iterator[str]:
    """Yield each distinct note on the figures once. A note that only some candidates have starts with their names."""
    holders: dict[str, list[str]] = {}
    for name, figures in by_candidate.items():
        for figure in figures:
            if figure.note:
                holders.setdefault(f"{figure.name}: {figure.note}", []).append(name)
    for note, names in holders.items():
        yield note if len(names) == len(by_candidate) else f"{', '.join(names)}: {note}"
