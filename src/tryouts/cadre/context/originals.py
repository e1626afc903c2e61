"""Keep the whole text of shortened web results for a week, since a page may not load again."""

import asyncio
import time
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from ...records import digest
from ...util.folders import state_dir

_KEPT_S, _SWEEP_S = 7 * 86400, 3600


def keep(text: str) -> Path | None:
    """Save the text and return its path. Return None if that fails, so that the agent still gets its reply."""
    with suppress(OSError):
        path = state_dir("results") / f"{digest(text)}.txt"
        path.write_text(text, encoding="utf-8")
        return path
    return None


async def forget_old() -> NoReturn:
    """Delete the saved results that are over a week old, now and then every hour."""
    while True:
        for path in state_dir("results").glob("*.txt"):
            with suppress(OSError):
                if time.time() - path.stat().st_mtime > _KEPT_S:
                    path.unlink()
        await asyncio.sleep(_SWEEP_S)
