"""Draft cases by removing the body of one function in the source of the last commit."""

import re
from collections.abc import Iterator

from ...records import digest
from ...util.syntax import Edit, edited
from .dialects import PY, Dialect, dialect_of
from .functions import SourceFunction, functions
from .project import Draft, Project

_PROMPT = "The body of `{name}` in {file} is missing, and is to be written again."
_MIN_LINES, _MAX_LINES = 4, 60


def rewrite_drafts(project: Project, seed: int) -> Iterator[Draft | None]:
    """Yield a draft for each function that a test calls by name. Yields None for a step that finds none."""
    called = {name for text in project.tests.values() for name in re.findall(r"(\w+)\(", text)}
    removals = list[tuple[str, str, Edit]]()
    for file, text in project.sources.items():
        for function in functions(file, text):
            if function.name in called and (dialect := dialect_of(file)) and (edit := _removal(dialect, function)):
                removals.append((file, function.name, edit))
        yield None
    for file, name, edit in sorted(removals, key=lambda removal: digest(seed, removal)):
        without = edited(project.sources[file], [edit])
        yield project.draft("rewrite", _PROMPT.format(name=name, file=file), file, name, without)


def _removal(dialect: Dialect, function: SourceFunction) -> Edit | None:
    """Return the edit that leaves only the function's documentation, or None if it is too short or too long."""
    statements = [node for node in function.body.named_children if node not in function.documentation]
    if not statements or not (dialect is PY or function.body.type.endswith("block")):
        return None
    first, last = statements[0], statements[-1]
    if not _MIN_LINES <= last.end_point[0] - first.start_point[0] + 1 <= _MAX_LINES:
        return None
    return Edit(first.start_byte, last.end_byte, dialect.fail.removesuffix(";") + "\n" * (last.end_point[1] == 0))
