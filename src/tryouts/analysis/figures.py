"""Work out a task's figures from the store."""

from collections.abc import Callable, Iterable

from ..records import Figure
from ..stats.figures import default_figures
from ..store.database import Database
from ..store.results import has_tags_or_parts, scored_rows
from ..store.runs import reported_figures
from ..store.tasks import StoredTask
from ..tasks.catalog import Catalog
from ..tasks.folder import Figures


def figures_of(
    db: Database,
    candidate: int,
    task: StoredTask,
    only: Iterable[tuple[int, int]] | None = None,
    find: Callable[[str, str], Figures | None] | None = None,
) -> tuple[Figure, ...]:
    """`only` holds the pairs of stored case and repeat that count, where not all do.

    For many candidates, `find` is a cached `Catalog.figures`: finding a task's code takes longer than running it.
    """
    if not task.source and (reported := reported_figures(db, candidate, task.id)):
        return reported
    own = task.source and (find or Catalog().figures)(task.source, task.version)
    if not own and not has_tags_or_parts(db, candidate, task.id):
        return ()  # a large plain table is never decoded
    counted = None if only is None else set(only)
    rows = [row for work, row in scored_rows(db, candidate, task) if counted is None or work in counted]
    return tuple((own or default_figures)(rows)) if rows else ()
