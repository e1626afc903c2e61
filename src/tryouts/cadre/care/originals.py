"""Keep the whole text of shortened web results for a week, since a page cannot be trusted to load again."""

import time
from contextlib import suppress
from pathlib import Path

from ...records import digest
from ..folders import state_dir

KEPT_S = 7 * 86400


def keep(text: str) -> Path | None:
    """None where the disk refuses it, which must not cost the agent its reply."""
    with suppress(OSError):
        forget_old()
        path = state_dir("results") / f"{digest(text)}.txt"
        path.write_text(text, encoding="utf-8")
        return path
    return None


def forget_old() -> None:
    for path in state_dir("results").glob("*.txt"):
        with suppress(OSError):
            if time.time() - path.stat().st_mtime > KEPT_S:
                path.unlink()
