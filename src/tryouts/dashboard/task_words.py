"""Put what the site says of the user's own tasks and suites through the rule for sharing."""

from msgspec.structs import replace

from ..analysis.ranking import OVERALL
from ..analysis.sharing import Sharing
from ..tasks.catalog import is_built_in
from ..tasks.folder import built_in_folders
from ..util.scrub import map_strings, renamer
from .cells import Cells
from .records import Board, Cell, Site


def with_shared_tasks(site: Site, cells: Cells, sharing: Sharing, *, own_words: bool) -> Site:
    """Scrub the names, titles and figures of tasks. Without `own_words`, leave out the user's titles and figures.

    Figures are named after tags, or by a task's code, which may quote anything.
    """
    scrub = sharing.scrub.text
    own = {task.id for task in cells.tasks.values() if task.source.partition(":")[0] not in built_in_folders()}
    own_labels = {cells.tasks[id].label for id in own}
    names = {name for board in site.boards for name in (board.name, *dict(board.shares))}
    new_names = {name: sharing.name(name) for name in names if ":" in name or not is_built_in(name)}
    new_names = {old: new for old, new in new_names.items() if new != old}
    rename = renamer(new_names)

    def shared_board(board: Board) -> Board:
        is_own = board.name in own_labels if board.kind in ("task", "earlier") else not is_built_in(board.name)
        title = "" if is_own and not own_words and not board.id.endswith(f":{OVERALL}") else scrub(board.title)
        if board.gate:  # it names uses, which come from prompts
            board = replace(board, gate=map_strings(board.gate, scrub), answer=map_strings(board.answer, scrub))
        return replace(map_strings(board, rename) if new_names else board, title=title, kind=board.kind)

    def shared_cell(cell: Cell) -> Cell:
        task = new_names.get(cell.task, cell.task)
        if cell.task_id not in own:
            return replace(cell, task=task)
        figures, version = map_strings(cell.figures, scrub) if own_words else (), sharing.name(cell.version)
        return replace(cell, task=task, figures=figures, version=version, columns=cell.columns | {"version": version})

    by_task = {
        new_names.get(task, task): {id: shared_cell(cell) for id, cell in found.items()}
        for task, found in site.cells.items()
    }
    return replace(site, boards=[*map(shared_board, site.boards)], cells=by_task)
