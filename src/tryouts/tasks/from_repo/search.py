"""Which function, in which file: asked by what its documentation says, or by what it calls."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from random import Random
from typing import NamedTuple

from ...records import digest
from ...sandbox.files import write_files
from ..excerpts import excerpts
from .functions import Function, functions, text_of
from .leaks import squeezed
from .project import Dropped, Project
from .roles import is_source
from .saved import TREES, Locates, SavedCase

_FILES_SHOWN = 5
_FEWEST_WORDS = 6
_CALLS_NAMED = 3
_PROMPT = """\
{question}

Tests, examples and scripts do not count. End with one JSON object, and no other: \
{{"function": "its name", "file": "its path from the repository's root"}}."""


class _Entry(NamedTuple):
    file: str
    name: str
    description: str
    calls: set[str]


def search_cases(project: Project, seed: int) -> Iterator[SavedCase | Dropped | None]:
    bare, entries = dict[str, str](), list[_Entry]()
    for file, text in project.texts.items():
        if is_source(file) and (found := list(functions(file, text))):
            bare[file] = _undocumented(text, found)
            entries += (_Entry(file, each.name, _description(each), each.calls) for each in found)
            yield None
    often = Counter(each.description for each in entries)
    everything = "".join(map(squeezed, (project.texts | bare).values()))
    callers = defaultdict(set)
    for entry in entries:
        for callee in entry.calls:
            callers[callee].add(entry[:2])
    tree = _exported(project, bare)
    targets = {each[:2]: each for each in entries if not re.fullmatch(r"__\w+__|constructor|exports", each.name)}
    for key in sorted(targets, key=lambda key: digest(seed, key)):
        file, name, description, calls = targets[key]
        callees = sorted(sorted(calls - {name}, key=lambda each: (len(callers[each]), each))[:_CALLS_NAMED])
        telling = len(description.split()) >= _FEWEST_WORDS and often[description] == 1
        if telling and squeezed(description) not in everything:
            hidden = re.sub(rf"(?<![\w$]){re.escape(name)}(?![\w$])", "___", description, flags=re.IGNORECASE)
            question = f"Which function in this repository does this describe?\n\n> {hidden}"
        elif len(callees) == _CALLS_NAMED and set.intersection(*(callers[each] for each in callees)) == {key}:
            question = f"Which function in this repository calls all of these: `{'`, `'.join(callees)}`?"
        else:
            yield Dropped("the answer can be read from the workspace") if telling else None
            continue
        yield SavedCase(
            id=f"search-{digest(key)[:10]}",
            kind="search",
            prompt=_PROMPT.format(question=question),
            tree=tree,
            shown=tuple(sorted(_shown(file, name, bare, Random(digest(seed, key))))),
            check=Locates(function=name, file=file),
        )


def _description(function: Function) -> str:
    """The first paragraph of its documentation, before any examples and tags."""
    text = "\n".join(text_of(node).rstrip() for node in function.documentation)
    text = re.sub(r"""^[rRuU]?["']+|["']+$|\*/$""", "", text)
    text = re.sub(r"(?m)^[ \t]*(/\*+|\*|//[/!]?)?", "", text).strip()
    return " ".join(re.split(r"\n\s*\n|(?:^|\n)\s*(?:@|>>>|:param|Args:)", text)[0].split())


def _undocumented(text: str, found: Sequence[Function]) -> str:
    """No function keeps its documentation, so that the one in question does not stand out."""
    data = bytearray(text.encode())
    spans = {(node.start_byte, node.end_byte, "comment" in node.type) for each in found for node in each.documentation}
    for start, end, is_comment in sorted(spans, reverse=True):
        data[start:end] = b"" if is_comment else b'"""..."""'
    return data.decode()


def _shown(file: str, name: str, bare: dict[str, str], random: Random) -> Iterator[str]:
    """The function, and one of each of a few other files."""
    yield from excerpts(
        file, bare[file], [each.lines for each in functions(file, bare[file]) if each.name == name][-1:]
    )
    others = [each for each in bare if each != file]
    for other in random.sample(others, min(len(others), _FILES_SHOWN - 1)):
        spans = [each.lines for each in functions(other, bare[other])]
        yield from excerpts(other, bare[other], random.sample(spans, min(len(spans), 1)))


def _exported(project: Project, bare: dict[str, str]) -> str:
    name = digest(sorted(project.head.items()), bare)
    project.git.export(
        {path: blob for path, blob in project.head.items() if path not in bare}, project.folder / TREES / name
    )
    write_files(project.folder / TREES / name, bare)
    return name
