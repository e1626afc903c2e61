"""Find the diffs and the whole files in a reply."""

import re
from collections.abc import Callable, Iterable, Iterator

import msgspec

from .hunks import Hunk

_FENCE = re.compile(r"(?P<indent>[ \t]*+)(?P<fence>`{3,}+|~{3,}+)(?P<info>[^`]*+)")
_BEGIN, _END = "*** Begin File:", "*** End File"
_OPERATION = re.compile(r"\*\*\* (Add|Update|Delete) File: (.+)")  # the patch format of OpenAI's models
_HUNK = re.compile(r"@@(?: *-(\d{1,9})(?:,(\d{1,9}))?)?")
_GIT_NAMES = re.compile(r"diff --git (a/.{1,250}|\S+) (b/.+|\S+)")
_MOVE = re.compile(r"(?:rename to|\*\*\* Move to:) (.+)")
_NOISE = re.compile(r"index \w+\.\.|(new|deleted) file mode |(old|new) mode |similarity index |rename from ")
_SEARCH, _DIVIDER, _REPLACE = "<<<<<<< SEARCH", "=======", ">>>>>>> REPLACE"  # the edit format of Aider
_PATH = re.compile(r"[\w@.+/-]*\w")
_LONGEST_LABEL = 200


class FileChange(msgspec.Struct):
    """To one file: its whole `text`, or else `hunks`."""

    old: str | None = ""  # None for a new file; empty where the reply names no path
    new: str | None = ""  # None for a deleted one
    hunks: list[Hunk] = []
    text: str | None = None
    moves: bool = False  # two names alone do not say so: models call the result `app_fixed.py`


def parse_changes(reply: str, is_path: Callable[[str], bool]) -> Iterator[FileChange]:
    lines, at, prose = reply.replace("\r\n", "\n").split("\n"), 0, list[str]()
    in_hunk = in_wrapper = False  # a diff with no fence may hold one; a fence around markers adds nothing to them
    while at < len(lines):
        line, at = lines[at], at + 1
        in_hunk = line.startswith("@@") or (in_hunk and line[:1] in (" ", "+", "-"))
        if in_hunk or not ((is_fence := _FENCE.fullmatch(line)) or line.lstrip().startswith(_BEGIN)):
            prose.append(line)
        elif is_fence and (in_wrapper or _first(lines[at : at + 2]).lstrip().startswith(_BEGIN)):
            in_wrapper = not in_wrapper
        else:
            end, indent = _closing(lines, at, line), line[: len(line) - len(line.lstrip())]
            yield from _unfenced(prose, is_path)
            yield from _block(line.strip(), [each.removeprefix(indent) for each in lines[at:end]], prose, is_path)
            at, prose = end + 1, []
    yield from _unfenced(prose, is_path)


def _first(lines: Iterable[str]) -> str:
    return next((line for line in lines if line.strip()), "")


def _closing(lines: list[str], start: int, opening: str) -> int:
    """A block that is never closed runs to the end. A file may hold fences of its own."""
    if not (outer := _FENCE.fullmatch(opening)):
        return next((at for at in range(start, len(lines)) if lines[at].strip() == _END), len(lines))
    depth = 0
    for at in range(start, len(lines)):
        inner = _FENCE.fullmatch(lines[at])
        if inner and inner["fence"].startswith(outer["fence"]) and len(inner["indent"]) <= len(outer["indent"]):
            depth += 1 if inner["info"].strip() else -1
            if depth < 0:
                return at
    return len(lines)


def _block(opening: str, body: list[str], prose: list[str], is_path: Callable[[str], bool]) -> Iterator[FileChange]:
    if opening.startswith(_BEGIN):
        yield _whole(opening.removeprefix(_BEGIN).strip(), body)
        return
    if not (first := _first(body)):
        return
    info = opening.lstrip("`~").strip()
    label = _first(reversed(prose[-2:]))
    comment = first if re.fullmatch(r"(#|//|/\*|<!--|--) *((?i:file(name)?|path): *)?\S+ *(\*/|-->)?", first) else ""
    path = next((name for text in (info, comment, label) if (name := _only_path(text, is_path))), "")
    if _SEARCH in body:
        yield from _replacements(body, path, is_path)
    elif re.match(r"(?i)(u?diff|patch)\b", info) or re.match(r"diff --git |--- \S|@@ |\*\*\* Begin Patch", first):
        yield from _diff(body, path, fenced=True)
    elif path or not re.match(r"(?i)(bash|sh|shell|console|text|txt|output)\b", info):
        labelled = path and path in comment  # such a line would spoil a JSON file, or come before a #!
        yield _whole(path, body[body.index(first) + 1 :] if labelled else body)


def _only_path(text: str, is_path: Callable[[str], bool]) -> str | None:
    paths = set(filter(is_path, _PATH.findall(text))) if len(text) <= _LONGEST_LABEL else set()
    return paths.pop() if len(paths) == 1 else None


def _whole(path: str, body: list[str]) -> FileChange:
    return FileChange(path, path, text="".join(f"{line}\n" for line in body))


def _unfenced(prose: list[str], is_path: Callable[[str], bool]) -> list[FileChange]:
    if _SEARCH in prose:
        return _replacements(prose, "", is_path)
    return [change for change in _diff(prose, "", fenced=False) if change.old != ""]


def _replacements(lines: list[str], path: str, is_path: Callable[[str], bool]) -> list[FileChange]:
    changes, hunk, sign = [FileChange(path, path)], Hunk(None), ""
    for line in lines:
        if line == _SEARCH:
            hunk, sign = Hunk(None), "-"
        elif line == _DIVIDER and sign == "-":
            sign = "+"
        elif line == _REPLACE and sign == "+":
            changes[-1].hunks.append(hunk)
            sign = ""
        elif sign:
            hunk.lines.append((sign, line))
        elif (name := _only_path(line, is_path)) and name != changes[-1].new:
            changes.append(FileChange(name, name))
    return [change for change in changes if change.hunks]


def _diff(lines: list[str], path: str, *, fenced: bool) -> list[FileChange]:
    changes, hunk, from_git = [FileChange(path, path)], None, False
    lines = [*lines, "", ""]
    for at, line in enumerate(lines[:-2]):
        if git := _GIT_NAMES.fullmatch(line):
            changes.append(FileChange(git[1], git[2]))
            hunk, from_git = None, True
        elif operation := _OPERATION.fullmatch(line):
            kind, name = operation[1], operation[2].strip()
            changes.append(FileChange(None if kind == "Add" else name, None if kind == "Delete" else name))
            hunk = None
        elif not hunk and (move := _MOVE.fullmatch(line)):
            changes[-1].new, changes[-1].moves = move[1].strip(), True
        elif names := _names(lines, at, in_hunk=hunk is not None):
            changes[len(changes) - from_git :] = [FileChange(*names, moves=from_git and changes[-1].moves)]
            hunk, from_git = None, False
        elif header := _HUNK.match(line):
            # A hunk that removes nothing gives the line after which it adds.
            changes[-1].hunks.append(hunk := Hunk(max(0, int(header[1]) - (header[2] != "0")) if header[1] else None))
            from_git = False
        elif line.startswith("*** ") or (not hunk and (line.startswith("+++ ") or _NOISE.match(line))):
            changes[-1].old = None if line.startswith("new file") else changes[-1].old
            changes[-1].new = None if line.startswith("deleted file") else changes[-1].new
        elif not fenced and (line[:1] not in " +-\\" or (not line and re.match(r"- \w|[^ +@-]", lines[at + 1]))):
            hunk = None  # the prose after it may hold a list
            changes += [FileChange()] * (changes[-1] != FileChange())
        elif line.startswith("\\"):
            if hunk and hunk.lines:
                hunk.unterminated.add(hunk.lines[-1][0])
        elif hunk or line.strip():
            if not hunk:
                changes[-1].hunks.append(hunk := Hunk(None))
            # Models drop the space that marks a line of context.
            hunk.lines.append((line[0], line[1:]) if line[:1] in (" ", "+", "-") else (" ", line))
    for change in changes:
        change.hunks = [each for each in change.hunks if any(sign != " " for sign, _ in each.lines)]
    return [each for each in changes if each.hunks or each.moves or None in (each.old, each.new)]


def _names(lines: list[str], at: int, *, in_hunk: bool) -> tuple[str | None, str | None] | None:
    """Of the file before and after, if its header begins here. In a hunk, such lines could be comments of SQL's."""
    line, following = lines[at : at + 2]
    if line.startswith("--- ") and following.startswith("+++ "):
        is_header = not in_hunk or lines[at + 2].startswith("@@") or line.startswith("--- a/")
        return (_name(line), _name(following)) if is_header else None
    is_lone = not in_hunk and line.startswith(("--- ", "+++ ")) and not lines[at - 1].startswith("--- ")
    return (_name(line), _name(line)) if is_lone and following.startswith("@@") else None


def _name(header: str) -> str | None:
    name = re.split(r"\t| \d{4}-\d\d-\d\d| \(", header[4:].strip())[0].strip('" ')
    return None if name.endswith("dev/null") else name
