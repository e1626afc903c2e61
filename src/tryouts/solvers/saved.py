"""What an agent left in its workspace: the files that are graded, and a diff for the reader."""

from pathlib import Path, PurePosixPath
from typing import NamedTuple

from ..records import Repository, Workspace
from ..sandbox.diffs import diff
from ..sandbox.files import MAX_FILE_BYTES, list_initial_files, list_regular_files, read_initial_file, read_regular_file

_HELPER_BYTES, _TOTAL_BYTES = 64 << 10, 16 << 20
_MOST_HELPERS = 50
_SOURCE_KINDS = ({".js", ".cjs", ".mjs", ".jsx", ".ts", ".tsx"}, {".c", ".h", ".cc", ".cpp", ".hpp"})
_CACHES = {".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis"}


class SavedWork(NamedTuple):
    files: dict[str, str]
    removed: tuple[str, ...]
    diff: str


def saved_work(folder: Path, workspace: Workspace) -> SavedWork:
    """The editable files, and small new ones of their kind, since an honest solution may add a helper module.
    Of a repository, only those that changed."""
    if not workspace.editable:
        return SavedWork({}, (), "")
    started = list_initial_files(workspace)
    present = {name for name in list_regular_files(folder) if name in started or _CACHES.isdisjoint(name.split("/"))}
    suffixes = {PurePosixPath(name).suffix for name in (*workspace.editable, *filter(workspace.is_editable, started))}
    suffixes = suffixes.union(*(kind for kind in _SOURCE_KINDS if kind & suffixes)) - {""}
    changed = {}
    for name in sorted(started):
        after = read_regular_file(folder, name, MAX_FILE_BYTES)
        if after != read_initial_file(workspace, name):
            changed[name] = after
    only_changes = isinstance(workspace, Repository)
    if ".js" in suffixes and not only_changes:
        suffixes.add(".json")  # which `require` loads too

    # In this order, so that neither litter nor untouched files can crowd out the work.
    untouched = () if only_changes else sorted(workspace.files.keys() - changed.keys())
    new = sorted(present - started, key=lambda name: (name.count("/"), name))
    helpers = [name for name in new if PurePosixPath(name).suffix in suffixes and not workspace.is_editable(name)]
    most_bytes = dict.fromkeys(filter(workspace.is_editable, (*changed, *new)), MAX_FILE_BYTES)
    most_bytes |= dict.fromkeys(helpers[:_MOST_HELPERS], _HELPER_BYTES)
    most_bytes |= dict.fromkeys(filter(workspace.is_editable, untouched), MAX_FILE_BYTES)
    files, room = {}, _TOTAL_BYTES
    for name, most in most_bytes.items():
        if (text := read_regular_file(folder, name, min(most, room))) is not None:
            files[name], room = text, room - len(text)
    removed = tuple(
        name for name, text in changed.items() if text is None and (only_changes or workspace.is_editable(name))
    )
    diffs = (diff(name, read_initial_file(workspace, name), text) for name, text in sorted((changed | files).items()))
    return SavedWork(files, removed, "".join(diffs))
