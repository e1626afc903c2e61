"""Make code-search cases, which ask for a function and its file by its description or by what it calls."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from random import Random
from typing import NamedTuple

from tree_sitter import Node

from ...records import digest
from ...util.syntax import text_of
from ..excerpts import excerpts
from .functions import SourceFunction, functions
from .leaks import strip_layout
from .project import Dropped, Project
from .roles import is_source
from .saved import Locates, SavedCase

_FILES_SHOWN = 5
_MIN_WORDS = 6
_CALLS_NAMED = 3
_NOTE = re.compile(r"\W*(eslint|prettier|biome|istanbul|c8 |ts-|go:|nolint|__\w+__|TODO|FIXME|Copyright|SPDX)")
_CODE = re.compile(
    r"(?m)[{};][ \t]*$(?<![a-z]{2};)|^\s*(const|let|var|return|import) .*[=(;]|^\s*[\w.$]+(\(.*\);?$| :?= )"
)
_PROMPT = """\
{question}

Tests, examples and scripts do not count. End with one JSON object, and no other: \
{{"function": "its name", "file": "its path from the repository's root"}}."""


class _SearchTarget(NamedTuple):
    file: str
    name: str
    description: str
    calls: set[str]


def search_cases(project: Project, seed: int) -> Iterator[SavedCase | Dropped | None]:
    """Yield a case for each function that its description or its calls single out, in a seeded order."""
    bare, entries = dict[str, str](), list[_SearchTarget]()
    for file, text in project.texts.items():
        if is_source(file) and (found := list(functions(file, text))):
            bare[file] = _strip_documentation(text, found)
            entries += (_SearchTarget(file, one.name, _description(one), one.called_names) for one in found)
            yield None
    uses = Counter(entry.description for entry in entries)
    everything = "".join(map(strip_layout, (project.texts | bare).values()))
    callers = defaultdict(set)
    for entry in entries:
        for callee in entry.calls:
            callers[callee].add(entry[:2])
    tree = project.export_tree(project.head, bare)
    targets = {entry[:2]: entry for entry in entries if not re.fullmatch(r"__\w+__|constructor|exports", entry.name)}
    for key in sorted(targets, key=lambda key: digest(seed, key)):
        file, name, description, calls = targets[key]
        callees = sorted(sorted(calls - {name}, key=lambda call: (len(callers[call]), call))[:_CALLS_NAMED])
        is_distinctive = len(description.split()) >= _MIN_WORDS and uses[description] == 1
        if is_distinctive and strip_layout(description) not in everything:
            hidden = re.sub(rf"(?<![\w$]){re.escape(name)}(?![\w$])", "___", description, flags=re.IGNORECASE)
            question = f"Which function in this repository does this describe?\n\n> {hidden}"
        elif len(callees) == _CALLS_NAMED and set.intersection(*(callers[call] for call in callees)) == {key}:
            question = f"Which function in this repository calls all of these: `{'`, `'.join(callees)}`?"
        else:
            yield Dropped("the answer can be read from the workspace") if is_distinctive else None
            continue
        yield SavedCase(
            id=f"search-{digest(key)[:10]}",
            kind="search",
            prompt=_PROMPT.format(question=question),
            tree=tree,
            shown=tuple(sorted(_shown_excerpts(file, name, bare, Random(digest(seed, key))))),
            check=Locates(function=name, file=file),
        )


def _description(function: SourceFunction) -> str:
    """Return the first paragraph of the function's documentation, before any examples and tags."""
    text = "\n".join(text_of(node).rstrip() for node in _own_comment(function.documentation))
    text = re.sub(r"""^[rRuU]?["']+|["']+$|\*/$""", "", text)
    text = re.sub(r"(?m)^[ \t]*(/\*+|\*|//[/!]?)?", "", text).strip()
    first = re.split(r"\n\s*\n|(?:^|\n)\s*(?:@|>>>|```|:param|Args:)", text)[0]
    return "" if _CODE.search(first) else " ".join(first.split())


def _own_comment(comments: list[Node]) -> list[Node]:
    """Return the last of the comments above a function, or the last run of lines. Notes for tools are passed over."""
    comments = [comment for comment in comments if not _NOTE.match(text_of(comment))]
    marked = [comment for comment in comments if text_of(comment).startswith(("/**", "///"))]
    comments = marked or comments
    run = comments[-1:]
    for above in reversed(comments[:-1]):
        are_lines = text_of(above)[:2] == text_of(run[0])[:2] == "//"
        if not are_lines or above.start_point[0] + 1 != run[0].start_point[0]:
            break
        run.insert(0, above)
    return run


def _strip_documentation(text: str, found: Sequence[SourceFunction]) -> str:
    """Remove the documentation of every function, so that the one in question does not stand out."""
    data = bytearray(text.encode())
    spans = {(node.start_byte, node.end_byte, "comment" in node.type) for one in found for node in one.documentation}
    for start, end, is_comment in sorted(spans, reverse=True):
        data[start:end] = b"" if is_comment else b'"""..."""'
    return data.decode()


def _shown_excerpts(file: str, name: str, bare: dict[str, str], random: Random) -> Iterator[str]:
    """Yield an excerpt that holds the function, and one with a random function from each of a few other files."""
    spans = [function.lines for function in functions(file, bare[file]) if function.name == name]
    yield from excerpts(file, bare[file], spans[-1:])
    others = [other for other in bare if other != file]
    for other in random.sample(others, min(len(others), _FILES_SHOWN - 1)):
        spans = [function.lines for function in functions(other, bare[other])]
        yield from excerpts(other, bare[other], random.sample(spans, min(len(spans), 1)))
