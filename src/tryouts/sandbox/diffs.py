"""Changes as a unified diff."""

import difflib
import io

_MAX_LINES = 5000  # the time to compare grows with the square


def diff(name: str, before: str | None, after: str | None) -> str:
    """Return the unified diff of one file. None stands for a file that does not exist."""
    if before == after:
        return ""
    old, new = (io.StringIO(text).readlines() for text in (before, after))  # like `patch`, it splits only at \n
    if len(old) > _MAX_LINES and len(new) > _MAX_LINES:
        return f"Files a/{name} and b/{name} differ\n"
    names = ("/dev/null" if before is None else f"a/{name}", "/dev/null" if after is None else f"b/{name}")
    lines = difflib.unified_diff(old, new, *names)
    return "".join(line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines)
