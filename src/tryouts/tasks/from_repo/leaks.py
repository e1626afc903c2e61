"""Detect a fix that can be copied from a built or vendored file, or from an installed release of the project."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cache, lru_cache
from pathlib import Path, PurePosixPath

from ...records import Repository
from ...sandbox.environments import node_modules, python_toolchain
from ...sandbox.files import list_initial_files, read_initial_file
from ..excerpts import changed_spans

_CONTEXT_LINES = 2
_MIN_PASSAGE_CHARACTERS = 30  # a shorter passage can turn up anywhere by chance


@lru_cache(20_000)  # most files are the same from one case to the next
def strip_layout(text: str) -> str:
    """Remove white space and comment marks, which differ between copies of the same code."""
    return re.sub(r"(?m)^[ \t]*(\*|//|#)|\s+", "", text)


def is_fix_leaked(workspace: Repository, fix: Mapping[str, str | None]) -> bool:
    """Return whether more than half of the fix's text can be found in the workspace or its installed packages."""
    passages: list[str] = []
    for name, text in fix.items():
        passages += _changed_passages(read_initial_file(workspace, name) or "", text or "")
    if not passages:
        return False
    texts = [read_initial_file(workspace, name) or "" for name in list_initial_files(workspace)]
    for folder in _installed_package_folders(workspace):
        namesakes = (path for name in fix for path in _index_files_by_name(folder).get(PurePosixPath(name).name, ()))
        texts += [path.read_text("utf-8", "replace") for path in namesakes]
    readable = "".join(map(strip_layout, texts))
    return sum(len(passage) for passage in passages if passage in readable) * 2 > sum(map(len, passages))


def _changed_passages(before: str, after: str) -> Iterator[str]:
    """Yield each changed passage of `after`, with a little context and without its layout."""
    lines = after.split("\n")
    for _, new in changed_spans(before, after):
        passage = strip_layout("\n".join(lines[max(0, new.start - _CONTEXT_LINES) : new.stop + _CONTEXT_LINES]))
        if len(passage) >= _MIN_PASSAGE_CHARACTERS and (new or passage not in strip_layout(before)):
            yield passage


def _installed_package_folders(workspace: Repository) -> Iterator[Path]:
    tools = workspace.tools
    yield from (Path(folder) for folder in (node_modules(tools), *tools.folders) if folder)
    if tools.packages:
        yield python_toolchain(tools).folders[0]


@cache
def _index_files_by_name(folder: Path) -> dict[str, list[Path]]:
    paths = defaultdict(list)
    for path in folder.rglob("*.*"):
        if path.is_file():
            paths[path.name].append(path)
    return paths
