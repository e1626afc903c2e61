"""Changes as a unified diff."""

import difflib

_MAX_LINES = 5000  # the time to compare grows with the square


def diff(name: str, before: str | None, after: str | None) -> str:
    """Return the unified diff of one file. None stands for a file that does not exist."""
    if before == after:
        return ""
    old, new = (_split_lines(text or "") for text in (before, after))
    if len(old) > _MAX_LINES and len(new) > _MAX_LINES:
        return f"Files a/{name} and b/{name} differ\n"
    names = ("/dev/null" if before is None else f"a/{name}", "/dev/null" if after is None else f"b/{name}")
    lines = difflib.unified_diff(old, new, *names)
    return "".join(line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines)


def _split_lines(text: str) -> list[str]:
    *whole, rest = text.split("\n")  # not splitlines, which also breaks at characters that `patch` does not
    return [f"{line}\n" for line in whole] + ([rest] if rest else [])
