"""The machines of a job must run the same code. Every release keeps `version` at this path, to be asked."""

import hashlib
from functools import cache
from importlib import metadata
from pathlib import Path

_SHAPES_RESULTS = {".py", ".toml", ".js", ".cjs"}


@cache
def _version() -> str:
    root, code = Path(__file__).parents[1], hashlib.sha256()
    for path in sorted(root.rglob("*"), key=Path.as_posix):
        if path.suffix in _SHAPES_RESULTS and path.is_file():
            code.update(path.read_bytes().replace(b"\r\n", b"\n"))
    return f"{metadata.version('tryouts')}+{code.hexdigest()[:8]}"


def version() -> str:
    """Return the release number with a hash of the code, since two checkouts may carry the same number."""
    return _version()
