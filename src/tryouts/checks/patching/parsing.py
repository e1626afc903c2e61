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
_MAX_LABEL_CHARS = 200

_IsPath = Callable[[str], bool]


class FileChange(msgspec.Struct):
    """A change to one file: either its whole new `text`, or `hunks`."""

    old: str | None = ""  # None for a new file; empty where the reply names no path
    new: str | None = ""  # None for a deleted one
    hunks: list[Hunk] = []
    text: str | None = None
    moves: bool = False  # a rename. Two different paths are not proof: models call the result `app_fixed.py`


def parse_changes(reply: str, is_path: _IsPath) -> Iterator[FileChange]:
    """Yield each diff, search-and-replace edit and whole file in a reply."""
    lines, at, prose = reply.replace("\r\n", "\n").split("\n"), 0, list[str]()
    in_hunk = in_wrapper = False  # a fence is ignored in an unfenced hunk, and as a wrapper around "Begin File"
    while at < len(lines):
        line, at = lines[at], at + 1
        in_hunk = line.startswith("@@") or (in_hunk and line[:1] in (" ", "+", "-"))
        if in_hunk or not ((is_fence := _FENCE.fullmatch(line)) or line.lstrip().startswith(_BEGIN)):
            prose.append(line)
        elif is_fence and (in_wrapper or _first_nonblank(lines[at : at + 2]).lstrip().startswith(_BEGIN)):
            in_wrapper = not in_wrapper
        else:
            end, indent = _closing_line(lines, at, line), line[: len(line) - len(line.lstrip())]
            yield from _parse_unfenced(prose, is_path)
            yield from _parse_block(line.strip(), [row.removeprefix(indent) for row in lines[at:end]], prose, is_path)
            at, prose = end + 1, []
    yield from _parse_unfenced(prose, is_path)


def _first_nonblank(lines: Iterable[str]) -> str:
    return next((line for line in lines if line.strip()), "")


def _closing_line(lines: list[str], start: int, opening: str) -> int:
    """Return the index of the line that closes a block, skipping nested fences, or the end if none does."""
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


def _parse_block(opening: str, body: list[str], prose: list[str], is_path: _IsPath) -> Iterator[FileChange]:
    if opening.startswith(_BEGIN):
        yield _whole_file(opening.removeprefix(_BEGIN).strip(), body)
        return
    if not (first := _first_nonblank(body)):
        return
    info = opening.lstrip("`~").strip()
    label = _first_nonblank(reversed(prose[-2:]))
    comment = first if re.fullmatch(r"(#|//|/\*|<!--|--) *((?i:file(name)?|path): *)?\S+ *(\*/|-->)?", first) else ""
    path = next((name for text in (info, comment, label) if (name := _sole_path_in(text, is_path))), "")
    if _SEARCH in body:
        yield from _parse_search_replace(body, path, is_path)
    elif re.match(r"(?i)(u?diff|patch)\b", info) or re.match(r"diff --git |--- \S|@@ |\*\*\* Begin Patch", first):
        yield from _parse_diff(body, path, fenced=True)
    elif path or not re.match(r"(?i)(bash|sh|shell|console|text|txt|output)\b", info):
        labelled = path and path in comment  # drop that comment: it would break a JSON file or a #! line
        yield _whole_file(path, body[body.index(first) + 1 :] if labelled else body)


def _sole_path_in(text: str, is_path: _IsPath) -> str | None:
    paths = set(filter(is_path, _PATH.findall(text))) if len(text) <= _MAX_LABEL_CHARS else set()
    return paths.pop() if len(paths) == 1 else None


def _whole_file(path: str, body: list[str]) -> FileChange:
    return FileChange(path, path, text="".join(f"{line}\n" for line in body))


def _parse_unfenced(prose: list[str], is_path: _IsPath) -> list[FileChange]:
    if _SEARCH in prose:
        return _parse_search_replace(prose, "", is_path)
    return [change for change in _parse_diff(prose, "", fenced=False) if change.old != ""]


def _parse_search_replace(lines: list[str], path: str, is_path: _IsPath) -> list[FileChange]:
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
        elif (name := _sole_path_in(line, is_path)) and name != changes[-1].new:
            changes.append(FileChange(name, name))
    return [change for change in changes if change.hunks]


def _parse_diff(lines: list[str], path: str, *, fenced: bool) -> list[FileChange]:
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
        elif names := _header_paths(lines, at, in_hunk=hunk is not None):
            moves = from_git and changes.pop().moves  # these paths replace those of the `diff --git` line
            changes.append(FileChange(*names, moves=moves))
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
            if changes[-1] != FileChange():
                changes.append(FileChange())
        elif line.startswith("\\"):
            if hunk and hunk.lines:
                hunk.unterminated.add(hunk.lines[-1][0])
        elif hunk or line.strip():
            if not hunk:
                changes[-1].hunks.append(hunk := Hunk(None))
            # Models drop the space that marks a line of context.
            hunk.lines.append((line[0], line[1:]) if line[:1] in (" ", "+", "-") else (" ", line))
    for change in changes:
        change.hunks = [hunk for hunk in change.hunks if hunk.edits]
    return [change for change in changes if change.hunks or change.moves or None in (change.old, change.new)]


def _header_paths(lines: list[str], at: int, *, in_hunk: bool) -> tuple[str | None, str | None] | None:
    """Return the old and new paths if a file header begins at this line. In a hunk, "--- x" may be removed SQL."""
    line, following = lines[at : at + 2]
    if line.startswith("--- ") and following.startswith("+++ "):
        is_header = not in_hunk or lines[at + 2].startswith("@@") or line.startswith("--- a/")
        return (_header_path(line), _header_path(following)) if is_header else None
    is_lone = not in_hunk and line.startswith(("--- ", "+++ ")) and not lines[at - 1].startswith("--- ")
    return (_header_path(line), _header_path(line)) if is_lone and following.startswith("@@") else None


def _header_path(header: str) -> str | None:
    name = re.split(r"\t| \d{4}-\d\d-\d\d| \(", header[4:].strip())[0].strip('" ')
    return None if name.endswith("dev/null") else name
