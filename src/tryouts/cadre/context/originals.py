"""Keep the whole text of shortened web results for a week, since a page cannot be trusted to load again."""

import asyncio
import time
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from ...records import digest
from ...util.folders import state_dir

_KEPT_S, _SWEEP_S = 7 * 86400, 3600


def keep(text: str) -> Path | None:
    """None where the disk refuses it, which must not cost the agent its reply."""
    with suppress(OSError):
        path = state_dir("results") / f"{digest(text)}.txt"
        path.write_text(text, encoding="utf-8")
        return path
    return None


async def forget_old() -> NoReturn:
    """Now, and from then on."""
    while True:
        for path in state_dir("results").glob("*.txt"):
            with suppress(OSError):
                if time.time() - path.stat().st_mtime > _KEPT_S:
                    path.unlink()
        await asyncio.sleep(_SWEEP_S)
