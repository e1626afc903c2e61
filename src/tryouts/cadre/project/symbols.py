"""List the project's symbols that match a prompt: by descry where it is installed, else by an index of our own."""

import asyncio
import heapq
import re
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from tree_sitter import Language, Node, Parser, Query, QueryCursor

from ...util.syntax import grammar_of
from ..context.ranking import Bm25, terms
from .descry import Descry, find_descry
from .files import project_files, read_inside

_MAX_SYMBOLS, _SHORTLIST = 10, 200
_MAX_PROJECTS, _MAX_FILES = 8, 50_000  # kept in the index
_MAX_LINE_CHARS = 5000
_TIMEOUT_S = 2  # a large project's first index takes longer, and continues in the background
_DEFINITION = re.compile(
    r"(?:function|class|method|interface|enum|type_alias|abstract_class)_(?:definition|declaration)"
    r"|(?:function|struct|enum|trait|type|const)_item|type_spec"
)


class Symbol(NamedTuple):
    name: str
    path: str
    line: int


def name_nodes(grammar: Language, text: str) -> list[Node]:
    """Parse source code, and return the node that names each function, class and type, in order."""
    captures = QueryCursor(_definition_query(grammar)).captures(Parser(grammar).parse(text.encode()).root_node)
    return sorted(captures.get("name", []), key=lambda node: node.start_byte)


def definitions(path: str, text: str) -> list[Symbol]:
    """Return the functions, classes and types that a source file defines."""
    nodes = name_nodes(grammar, text) if (grammar := grammar_of(path)) else []
    return [Symbol(node_text(node), path, node.start_point[0] + 1) for node in nodes]


def node_text(node: Node | None) -> str:
    return node.text.decode() if node and node.text else ""


class SymbolIndex:
    """The symbols of one project. One thread may search it while another updates it."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        # For each file: its time and size, and each of its symbols with the search terms of its name.
        self._files: dict[str, tuple[tuple[int, int], list[tuple[Symbol, list[str]]]]] = {}
        self._last_listing: tuple[str, ...] = ()
        self.is_closed = False

    def update(self, prompt: str = "") -> None:
        """Index new and changed files. Those whose paths match the prompt go first, as a search may not wait."""
        if (files := project_files(self._folder)) is self._last_listing:
            return
        self._last_listing, wanted = files, frozenset(terms(prompt))
        for name in self._files.keys() - files:
            del self._files[name]
        for name in sorted(filter(grammar_of, files), key=lambda name: -len(wanted.intersection(terms(name)))):
            if self.is_closed:
                return
            with suppress(OSError):
                stat, known = (self._folder / name).stat(), self._files.get(name)
                stamp = (stat.st_mtime_ns, stat.st_size)
                is_due = known[0] != stamp if known else len(self._files) < _MAX_FILES
                if is_due:
                    text = read_inside(self._folder, name) or ""
                    is_minified = max(map(len, text.split("\n"))) > _MAX_LINE_CHARS
                    found = [] if is_minified else definitions(name, text)
                    self._files[name] = stamp, [(symbol, terms(symbol.name)) for symbol in found]

    def symbols(self) -> list[Symbol]:
        return [symbol for _, symbols in self._files.values() for symbol, _ in symbols]

    def matching(self, prompt: str) -> list[Symbol]:
        """Return the best symbols for a prompt: those it names, then those with at least half their words in it."""
        wanted, named = frozenset(terms(prompt)), frozenset(re.findall(r"\w+", prompt))
        near = [
            (symbol.name not in named, -shared, symbol)
            for _, symbols in self._files.copy().values()
            for symbol, words in symbols
            if 2 * (shared := sum(map(wanted.__contains__, words))) >= len(words) > 0
        ]
        best = [symbol for *_, symbol in heapq.nsmallest(_SHORTLIST, near)]
        scores = Bm25([f"{symbol.name} {Path(symbol.path).stem}" for symbol in best]).scores(prompt)
        order = sorted(range(len(best)), key=lambda index: (best[index].name not in named, -scores[index]))
        return [best[index] for index in order[:_MAX_SYMBOLS]]


class _ProjectSearch:
    def __init__(self, folder: Path, descry: str | None) -> None:
        self._descry = Descry(descry, folder) if descry else None
        self._index = SymbolIndex(folder)
        self._updating: asyncio.Task[None] | None = None

    async def search(self, prompt: str) -> list[str]:
        if self._descry and (lines := await self._descry.search(prompt, _MAX_SYMBOLS)):
            return lines
        if not self._updating or self._updating.done():
            self._updating = asyncio.create_task(asyncio.to_thread(self._index.update, prompt))
        await asyncio.wait([self._updating], timeout=_TIMEOUT_S)
        found = await asyncio.to_thread(self._index.matching, prompt)
        return [f"{symbol.name[:80]} {symbol.path}:{symbol.line}" for symbol in found]

    async def close(self) -> None:
        self._index.is_closed = True
        if self._descry:
            await self._descry.close()


class SymbolSearch:
    def __init__(self) -> None:
        self._descry = find_descry()
        self._projects: dict[Path, _ProjectSearch] = {}  # least recently used first

    async def describe_matches(self, folder: Path, prompt: str) -> str:
        """Return text for the model that lists the symbols in `folder` that match the prompt."""
        project = self._projects.pop(folder) if folder in self._projects else _ProjectSearch(folder, self._descry)
        self._projects[folder] = project
        if len(self._projects) > _MAX_PROJECTS:
            await self._projects.pop(next(iter(self._projects))).close()
        lines = await project.search(prompt[-2000:])
        return "\n".join(["Symbols that may match the request:", *lines]) if lines else ""

    async def close(self) -> None:
        await asyncio.gather(*(project.close() for project in self._projects.values()))


@cache
def _definition_query(grammar: Language) -> Query:
    kinds = {grammar.node_kind_for_id(id) or "" for id in range(grammar.node_kind_count)}
    patterns = [f"({kind} name: (_) @name)" for kind in sorted(kinds) if _DEFINITION.fullmatch(kind)]
    if "arrow_function" in kinds:
        patterns.append("(variable_declarator name: (identifier) @name value: (arrow_function))")
    return Query(grammar, "\n".join(patterns))
