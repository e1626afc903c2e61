"""List the project's symbols that match a prompt: by descry where it is installed, else by an index of our own."""

import asyncio
import re
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from tree_sitter import Language, Parser, Query, QueryCursor

from ...syntax import grammar_of
from ..care.ranking import Bm25, terms
from .descry import Descry, find_descry
from .files import project_files, read_inside

_MOST_SYMBOLS = 10
_MOST_PROJECTS = 8  # with a descry running
_INDEXING_S = 2  # for each prompt, so that a large project is indexed over several
_DEFINITION = re.compile(
    r"(?:function|class|method|interface|enum|type_alias|abstract_class)_(?:definition|declaration)"
    r"|(?:function|struct|enum|trait|type|const)_item|type_spec"
)


class Symbol(NamedTuple):
    name: str
    path: str
    line: int
    words: frozenset[str]


def definitions(path: str, text: str) -> list[Symbol]:
    if not (grammar := grammar_of(path)):
        return []
    data = text.encode()
    names = QueryCursor(_query(grammar)).captures(Parser(grammar).parse(data).root_node).get("name", [])
    found = sorted((node.start_point[0] + 1, data[node.start_byte : node.end_byte].decode()) for node in names)
    return [Symbol(name, path, line, frozenset(terms(name))) for line, name in found]


def matching(symbols: Sequence[Symbol], prompt: str) -> list[Symbol]:
    """Those that the prompt names come first, then those with at least half of their words in it."""
    wanted, named = set(terms(prompt)), set(re.findall(r"\w+", prompt))
    near = [each for each in symbols if 2 * len(each.words & wanted) >= len(each.words) > 0]
    scores = Bm25([f"{each.name} {Path(each.path).stem}" for each in near]).scores(prompt)
    order = sorted(range(len(near)), key=lambda index: (near[index].name not in named, -scores[index]))
    return [near[index] for index in order[:_MOST_SYMBOLS]]


class Symbols:
    def __init__(self) -> None:
        self._indexed: dict[Path, tuple[tuple[int, int, str], list[Symbol]]] = {}
        self._last: tuple[tuple[str, ...], list[Symbol]] = (), []  # a look at the files, and what they held
        self._program = find_descry()
        self._descry: dict[Path, Descry] = {}

    async def note(self, folder: Path, prompt: str) -> str:
        prompt = prompt[-2000:]
        if folder not in self._descry and self._program:
            self._descry[folder] = Descry(self._program, folder)
            if len(self._descry) > _MOST_PROJECTS:
                await self._descry.pop(next(iter(self._descry))).close()
        lines = await self._descry[folder].search(prompt, _MOST_SYMBOLS) if folder in self._descry else []
        if not lines:
            found = await asyncio.to_thread(lambda: matching(self._index(folder), prompt))
            lines = [f"{each.name[:80]} {each.path}:{each.line}" for each in found]
        return "\n".join(["Symbols that may match the request:", *lines]) if lines else ""

    async def close(self) -> None:
        await asyncio.gather(*(each.close() for each in self._descry.values()))

    def _index(self, folder: Path) -> list[Symbol]:
        if (files := project_files(folder)) is (last := self._last)[0]:
            return last[1]
        due, symbols = time.monotonic() + _INDEXING_S, []
        for name in filter(grammar_of, files):
            with suppress(OSError):
                stat = (path := folder / name).stat()
                stamp = (stat.st_mtime_ns, stat.st_size, name)
                known, found = self._indexed.get(path, (None, []))
                if known != stamp and time.monotonic() < due:
                    _, found = self._indexed[path] = stamp, definitions(name, read_inside(folder, name) or "")
                symbols += found
        self._last = files, symbols
        return symbols


@cache
def _query(grammar: Language) -> Query:
    kinds = {grammar.node_kind_for_id(id) or "" for id in range(grammar.node_kind_count)}
    patterns = [f"({kind} name: (_) @name)" for kind in sorted(kinds) if _DEFINITION.fullmatch(kind)]
    if "arrow_function" in kinds:
        patterns.append("(variable_declarator name: (identifier) @name value: (arrow_function))")
    return Query(grammar, "\n".join(patterns))
