"""What an agent left in its workspace: the files that are graded, and a diff for the reader."""

from pathlib import Path, PurePosixPath
from typing import NamedTuple

from ..records import Repository, Workspace
from ..sandbox.diffs import diff
from ..sandbox.files import MAX_FILE_BYTES, list_initial_files, list_regular_files, read_initial_file, read_regular_file

_MAX_HELPER_BYTES, _MAX_TOTAL_BYTES = 64 << 10, 16 << 20
_MAX_HELPERS = 50
_SUFFIX_FAMILIES = ({".js", ".cjs", ".mjs", ".jsx", ".ts", ".tsx"}, {".c", ".h", ".cc", ".cpp", ".hpp"})
_CACHES = {".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis", ".aider.tags.cache.v4"}


class SavedWork(NamedTuple):
    files: dict[str, str]
    removed: tuple[str, ...]
    diff: str


def read_saved_work(folder: Path, workspace: Workspace) -> SavedWork:
    """Read the editable files, and small new files in the same language, since a solution may add a helper module.

    For a `Repository`, read only the files that changed.
    """
    if not workspace.editable:
        return SavedWork({}, (), "")
    initial = list_initial_files(workspace)
    present = {name for name in list_regular_files(folder) if name in initial or _CACHES.isdisjoint(name.split("/"))}
    suffixes = {PurePosixPath(name).suffix for name in (*workspace.editable, *filter(workspace.is_editable, initial))}
    suffixes = suffixes.union(*(family for family in _SUFFIX_FAMILIES if family & suffixes)) - {""}
    changed = {}
    for name in sorted(initial):
        after = read_regular_file(folder, name, MAX_FILE_BYTES)
        if after != read_initial_file(workspace, name):
            changed[name] = after
    only_changes = isinstance(workspace, Repository)
    if ".js" in suffixes and not only_changes:
        suffixes.add(".json")  # which `require` loads too

    # Changed files are read first, so that stray or untouched files cannot use up the size limit.
    untouched = () if only_changes else sorted(workspace.files.keys() - changed.keys())
    new = sorted(present - initial, key=lambda name: (name.count("/"), name))
    helpers = [name for name in new if PurePosixPath(name).suffix in suffixes and not workspace.is_editable(name)]
    max_bytes = dict.fromkeys(filter(workspace.is_editable, (*changed, *new)), MAX_FILE_BYTES)
    max_bytes |= dict.fromkeys(helpers[:_MAX_HELPERS], _MAX_HELPER_BYTES)
    max_bytes |= dict.fromkeys(filter(workspace.is_editable, untouched), MAX_FILE_BYTES)
    files, room = {}, _MAX_TOTAL_BYTES
    for name, limit in max_bytes.items():
        if (text := read_regular_file(folder, name, min(limit, room))) is not None:
            files[name], room = text, room - len(text)
    gone = (name for name, text in changed.items() if text is None)
    removed = tuple(name for name in gone if only_changes or workspace.is_editable(name))
    diffs = (diff(name, read_initial_file(workspace, name), text) for name, text in sorted((changed | files).items()))
    return SavedWork(files, removed, "".join(diffs))
