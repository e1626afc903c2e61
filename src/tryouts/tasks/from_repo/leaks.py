"""Whether a fix can simply be copied: from a built or vendored copy, or from an installed release of the project."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cache, lru_cache
from pathlib import Path, PurePosixPath

from ...records import Repository
from ...sandbox.environments import node_modules, python_environment
from ...sandbox.files import list_initial_files, read_initial_file
from ..excerpts import changed_spans

_CONTEXT_LINES = 2
_TELLING_CHARACTERS = 30  # less than this turns up anywhere by chance


def squeezed(text: str) -> str:
    """Without what differs between copies: layout, and the marks that comments put before each line."""
    return re.sub(r"(?m)^[ \t]*(\*|//|#)|\s+", "", text)


def leaks(workspace: Repository, fix: Mapping[str, str | None]) -> bool:
    passages = [
        passage
        for name, text in fix.items()
        for passage in _passages(read_initial_file(workspace, name) or "", text or "")
        if len(passage) >= _TELLING_CHARACTERS
    ]
    if not passages:
        return False
    texts = [read_initial_file(workspace, name) or "" for name in list_initial_files(workspace)]
    for folder in _installed(workspace):
        namesakes = (path for name in fix for path in _by_name(folder).get(PurePosixPath(name).name, ()))
        texts += [path.read_text("utf-8", "replace") for path in namesakes]
    readable = "".join(map(_squeezed_once, texts))
    return sum(len(passage) for passage in passages if passage in readable) * 2 > sum(map(len, passages))


_squeezed_once = lru_cache(20_000)(squeezed)  # most files are the same from one case to the next


def _passages(before: str, after: str) -> Iterator[str]:
    lines = after.split("\n")
    for _, new in changed_spans(before, after):
        passage = squeezed("\n".join(lines[max(0, new.start - _CONTEXT_LINES) : new.stop + _CONTEXT_LINES]))
        if new or passage not in squeezed(before):
            yield passage


def _installed(workspace: Repository) -> Iterator[Path]:
    tools = workspace.tools
    yield from (Path(folder) for folder in (node_modules(tools), *tools.folders) if folder)
    if tools.packages:
        yield python_environment(tools.packages, tools.python).folders[0]


@cache
def _by_name(folder: Path) -> dict[str, list[Path]]:
    paths = defaultdict(list)
    for path in folder.rglob("*.*"):
        if path.is_file():
            paths[path.name].append(path)
    return paths
