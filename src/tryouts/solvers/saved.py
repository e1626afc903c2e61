"""What an agent left in its workspace: the files that are graded, and a diff for the reader."""

import difflib
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from ..records import Workspace
from ..sandbox.files import list_saved, read_saved

_FILE_BYTES, _HELPER_BYTES, _TOTAL_BYTES = 1 << 20, 64 << 10, 16 << 20
_MOST_HELPERS = 50
_MOST_DIFF_LINES = 5000  # the time to compare grows with the square
_SOURCE_KINDS = ({".js", ".cjs", ".mjs", ".jsx", ".ts", ".tsx"}, {".c", ".h", ".cc", ".cpp", ".hpp"})


def saved_work(folder: Path, workspace: Workspace) -> tuple[dict[str, str], str]:
    """The editable files, and small new ones of their kind, since an honest solution may add a helper module."""
    if not workspace.editable:
        return {}, ""
    base = Path(workspace.base) if workspace.base else None
    started = {*workspace.files, *(list_saved(base) if base else ())}
    suffixes = {PurePosixPath(name).suffix for name in (*workspace.editable, *filter(workspace.is_editable, started))}
    suffixes = suffixes.union(*(kind for kind in _SOURCE_KINDS if kind & suffixes)) - {""}

    def original(name: str) -> str | None:
        return workspace.files.get(name, read_saved(base, name, _FILE_BYTES) if base else None)

    # What was there at the start comes first, so that litter cannot crowd it out.
    new = sorted(set(list_saved(folder)) - started, key=lambda name: (name.count("/"), name))
    helpers = [name for name in new if PurePosixPath(name).suffix in suffixes and not workspace.is_editable(name)]
    most_bytes = dict.fromkeys(filter(workspace.is_editable, (*sorted(started), *new)), _FILE_BYTES)
    most_bytes |= dict.fromkeys(helpers[:_MOST_HELPERS], _HELPER_BYTES)
    files, room = {}, _TOTAL_BYTES
    for name, most in most_bytes.items():
        if (text := read_saved(folder, name, min(most, room))) is not None:
            files[name], room = text, room - len(text)
    changes = (
        _diff(name, original(name), files.get(name, read_saved(folder, name, _FILE_BYTES)))
        for name in sorted(started | files.keys())
    )
    return files, "".join(line for change in changes for line in change)


def _diff(name: str, before: str | None, after: str | None) -> Iterator[str]:
    if before == after:
        return
    old, new = (_lines(text or "") for text in (before, after))
    if len(old) > _MOST_DIFF_LINES and len(new) > _MOST_DIFF_LINES:
        yield f"Files a/{name} and b/{name} differ\n"
        return
    names = ("/dev/null" if before is None else f"a/{name}", "/dev/null" if after is None else f"b/{name}")
    for line in difflib.unified_diff(old, new, *names):
        yield line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n"


def _lines(text: str) -> list[str]:
    *whole, rest = text.split("\n")  # not splitlines, which also breaks at characters that `patch` does not
    return [f"{line}\n" for line in whole] + [rest] * bool(rest)
