"""Find the diffs and the whole files in a reply."""

import re
from collections.abc import Callable, Iterator

import msgspec

from .patch_hunks import Hunk

_FENCE = re.compile(r"(?P<indent>[ \t]*+)(?P<fence>`{3,}+|~{3,}+)(?P<info>[^`]*+)")
_BEGIN, _END = "*** Begin File:", "*** End File"
_OPERATION = re.compile(r"\*\*\* (Add|Update|Delete) File: (.+)")  # the patch format of OpenAI's models
_HUNK = re.compile(r"@@(?: *-(\d{1,9})(?:,(\d{1,9}))?)?")
_GIT_NOISE = re.compile(r"index \w+\.\.|(new|deleted) file mode |(old|new) mode |similarity index |rename (from|to) ")
_PATH = re.compile(r"[\w@.+/-]*\w")
_LONGEST_LABEL = 200


class Change(msgspec.Struct):
    """To one file: its whole `text`, or else `hunks`."""

    old: str | None = ""  # None for a new file; empty where the reply names no path
    new: str | None = ""  # None for a deleted one
    hunks: list[Hunk] = []
    text: str | None = None


def changes_in(reply: str, is_path: Callable[[str], bool]) -> list[Change]:
    lines, changes, at, prose = reply.replace("\r\n", "\n").split("\n"), [], 0, list[str]()
    while at < len(lines):
        line, at = lines[at], at + 1
        if line.startswith(_BEGIN) or _FENCE.fullmatch(line):
            end = _closing(lines, at, line)
            indent = line[: len(line) - len(line.lstrip())]
            body = [each.removeprefix(indent) for each in lines[at:end]]
            changes += [*_unfenced(prose), *_block(line.strip(), body, prose, is_path)]
            at, prose = end + 1, []
        else:
            prose.append(line)
    return changes + _unfenced(prose)


def _closing(lines: list[str], start: int, opening: str) -> int:
    """A block that is never closed runs to the end. A file may hold fences of its own."""
    if not (outer := _FENCE.fullmatch(opening)):
        return next((at for at in range(start, len(lines)) if lines[at].rstrip() == _END), len(lines))
    depth = 0
    for at in range(start, len(lines)):
        inner = _FENCE.fullmatch(lines[at])
        if inner and inner["fence"].startswith(outer["fence"]) and len(inner["indent"]) <= len(outer["indent"]):
            depth += 1 if inner["info"].strip() else -1
            if depth < 0:
                return at
    return len(lines)


def _block(opening: str, body: list[str], prose: list[str], is_path: Callable[[str], bool]) -> Iterator[Change]:
    if opening.startswith(_BEGIN):
        yield _whole(opening.removeprefix(_BEGIN).strip(), body)
        return
    if not (first := next((line for line in body if line.strip()), "")):
        return
    if first.startswith(_BEGIN):
        yield from changes_in("\n".join(body), is_path)
        return
    info = opening.lstrip("`~").strip()
    label = next((line for line in reversed(prose[-2:]) if line.strip()), "")
    comment = first if re.fullmatch(r"(#|//|/\*|<!--|--) *((?i:file(name)?|path): *)?\S+ *(\*/|-->)?", first) else ""
    path = next((name for text in (info, comment, label) if (name := _only_path(text, is_path))), "")
    if re.match(r"(?i)(u?diff|patch)\b", info) or re.match(r"diff --git |--- \S|@@ |\*\*\* Begin Patch", first):
        yield from _diff(body, path, fenced=True)
    elif path or not re.match(r"(?i)(bash|sh|shell|console|text|txt|output)\b", info):
        labelled = path and path in comment  # such a line would spoil a JSON file, or come before a #!
        yield _whole(path, body[body.index(first) + 1 :] if labelled else body)


def _only_path(text: str, is_path: Callable[[str], bool]) -> str | None:
    paths = set(filter(is_path, _PATH.findall(text))) if len(text) <= _LONGEST_LABEL else set()
    return paths.pop() if len(paths) == 1 else None


def _whole(path: str, body: list[str]) -> Change:
    return Change(path, path, text="".join(f"{line}\n" for line in body))


def _unfenced(prose: list[str]) -> list[Change]:
    return [change for change in _diff(prose, "", fenced=False) if change.old != ""]


def _diff(lines: list[str], path: str, *, fenced: bool) -> list[Change]:
    changes, hunk, from_git = [Change(path, path)], None, False
    lines = [*lines, "", ""]
    for at, line in enumerate(lines[:-2]):
        if git := re.fullmatch(r"diff --git (\S+) (\S+)", line):
            changes.append(Change(git[1], git[2]))
            hunk, from_git = None, True
        elif operation := _OPERATION.fullmatch(line):
            kind, name = operation[1], operation[2].strip()
            changes.append(Change(None if kind == "Add" else name, None if kind == "Delete" else name))
            hunk = None
        elif _names_files(lines, at, in_hunk=hunk is not None):
            changes[len(changes) - from_git :] = [Change(_name(line), _name(lines[at + 1]))]
            hunk, from_git = None, False
        elif header := _HUNK.match(line):
            # A hunk that removes nothing gives the line after which it adds.
            changes[-1].hunks.append(hunk := Hunk(max(0, int(header[1]) - (header[2] != "0")) if header[1] else None))
            from_git = False
        elif line.startswith("*** ") or (not hunk and (line.startswith("+++ ") or _GIT_NOISE.match(line))):
            changes[-1].new = None if line.startswith("deleted file") else changes[-1].new
        elif not fenced and (line[:1] not in " +-\\" or (not line and re.match(r"- \w|[^ +@-]", lines[at + 1]))):
            hunk = None  # the prose after it may hold a list
            changes.append(Change())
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
    return [each for each in changes if each.hunks or each.new is None or _is_rename(each)]


def _names_files(lines: list[str], at: int, *, in_hunk: bool) -> bool:
    """Inside a hunk, the two lines could also replace a comment of SQL's."""
    if not (lines[at].startswith("--- ") and lines[at + 1].startswith("+++ ")):
        return False
    return not in_hunk or lines[at + 2].startswith("@@") or lines[at].startswith("--- a/")


def _name(header: str) -> str | None:
    name = re.split(r"\t| +\d{4}-\d\d-\d\d| +\(", header[4:].strip())[0].strip('"')
    return None if name.endswith("/dev/null") else name


def _is_rename(change: Change) -> bool:
    return bool(change.old and change.new and change.old.removeprefix("a/") != change.new.removeprefix("b/"))
