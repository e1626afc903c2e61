"""Which function, in which file: asked by what its documentation says, or by what it calls."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from random import Random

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


def search_cases(project: Project, seed: int) -> Iterator[SavedCase | Dropped]:
    sources = {name: text for name, text in project.texts.items() if is_source(name)}
    documented = {name: list(functions(name, text)) for name, text in sources.items()}
    bare = {name: _undocumented(sources[name], found) for name, found in documented.items() if found}
    found = {name: list(functions(name, text)) for name, text in bare.items()}
    descriptions = {(each.file, each.name): _description(each) for name in bare for each in documented[name]}
    often = Counter(descriptions.values())
    everything = squeezed("".join((project.texts | bare).values()))
    callers = defaultdict(set)
    for function in (every := [each for name in bare for each in found[name]]):
        for callee in function.calls:
            callers[callee].add((function.file, function.name))
    tree = _exported(project, bare)
    targets = {
        (each.file, each.name): each for each in every if not re.fullmatch(r"__\w+__|constructor|exports", each.name)
    }
    for key in sorted(targets, key=lambda key: digest(seed, key)):
        target, random = targets[key], Random(digest(seed, key))
        callees = sorted(
            sorted(target.calls - {target.name}, key=lambda name: (len(callers[name]), name))[:_CALLS_NAMED]
        )
        description = descriptions.get(key, "")
        if len(description.split()) >= _FEWEST_WORDS and often[description] == 1:
            if squeezed(description) in everything:
                yield Dropped("the answer can be read from the workspace")
                continue
            hidden = re.sub(rf"(?<![\w$]){re.escape(target.name)}(?![\w$])", "___", description, flags=re.IGNORECASE)
            question = f"Which function in this repository does this describe?\n\n> {hidden}"
        elif len(callees) == _CALLS_NAMED and set.intersection(*(callers[name] for name in callees)) == {key}:
            question = f"Which function in this repository calls all of these: `{'`, `'.join(callees)}`?"
        else:
            continue
        others = [name for name in found if name != target.file and found[name]]
        decoys = [random.choice(found[name]) for name in random.sample(others, min(len(others), _FILES_SHOWN - 1))]
        yield SavedCase(
            id=f"search-{digest(key)[:10]}",
            kind="search",
            prompt=_PROMPT.format(question=question),
            tree=tree,
            shown=tuple(sorted(part for each in (target, *decoys) for part in _shown(each, bare[each.file]))),
            check=Locates(function=target.name, file=target.file),
        )


def _description(function: Function) -> str:
    """The first paragraph of its documentation, before any examples and tags."""
    text = "\n".join(text_of(node).rstrip() for node in function.documentation)
    text = re.sub(r"""^[rRuU]?["']+|["']+$|\*/$""", "", text)
    text = re.sub(r"(?m)^[ \t]*(/\*+|\*|//[/!]?)?", "", text).strip()
    return " ".join(re.split(r"\n\s*\n|(?:^|\n)\s*(?:@|>>>|:param|Args:)", text)[0].split())


def _undocumented(text: str, found: Sequence[Function]) -> str:
    """No function keeps its documentation, so that the one in question does not stand out."""
    data = text.encode()
    spans = {(node.start_byte, node.end_byte, "comment" in node.type) for each in found for node in each.documentation}
    for start, end, is_comment in sorted(spans, reverse=True):
        data = data[:start] + (b"" if is_comment else b'"""..."""') + data[end:]
    return data.decode()


def _shown(function: Function, text: str) -> Iterator[str]:
    return excerpts(function.file, text, [range(function.node.start_point[0], function.node.end_point[0] + 1)])


def _exported(project: Project, bare: dict[str, str]) -> str:
    name = digest(sorted(project.head.items()), bare)
    project.git.export(
        {path: blob for path, blob in project.head.items() if path not in bare}, project.folder / TREES / name
    )
    write_files(project.folder / TREES / name, bare)
    return name
