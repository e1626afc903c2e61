"""Start a cadre's servers and its endpoint, and keep them until the block or the process ends."""

import asyncio
import os
import secrets
import socket
import sys
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

from msgspec.structs import replace

from ..errors import UsageError
from ..models.candidates import resolve
from ..models.source import ServerSource
from ..models.sources.script import Script
from ..records import Candidate, Settings, digest
from ..util.escaping import for_terminal
from ..util.folders import state_dir
from .cadre import Cadre
from .config import DEFAULT_PORT, CadreConfig, MemberRole, Switch, own_cadre
from .context.originals import forget_old
from .endpoint import CadreGateway
from .members import KEY_VARIABLE, Member, source_of
from .processes import Note, recorded
from .routing import SMALL_NEEDS_TOKENS
from .status import MODEL


def line_up(
    candidates: Sequence[Candidate] = (),
    settings: Settings = Settings(),
    reranker: Candidate | None = None,
    without: Sequence[Switch] = (),
    port: int | None = None,
    script_dir: str | None = None,
) -> CadreConfig:
    """The candidates given, the small one first, or else the user's own cadre."""
    if len(candidates) > 2:
        raise UsageError("A cadre has one or two candidates. Name the small one and then the large one.")
    if candidates:
        found = (resolve([each], script_dir=script_dir)[0] for each in candidates)
        candidates = [
            replace(each, source=source.candidate.source) if isinstance(source, Script) else each
            for each, source in zip(candidates, found, strict=True)
        ]
        lineup = CadreConfig(large=candidates[-1], small=candidates[0] if candidates[1:] else None, port=DEFAULT_PORT)
    else:
        lineup = own_cadre()
    return replace(
        lineup.under(settings),
        reranker=reranker or lineup.reranker,
        without=(*lineup.without, *without),
        port=lineup.port if port is None else port,
    )


def _sources_of(lineup: CadreConfig) -> dict[MemberRole, ServerSource]:
    places: dict[MemberRole, Candidate | None] = {
        "large": lineup.large,
        "small": lineup.small,
        "reranker": lineup.reranker,
    }
    return {place: source_of(place, candidate) for place, candidate in places.items() if candidate}


@asynccontextmanager
async def serving(lineup: CadreConfig, key: str | None = None) -> AsyncIterator[str]:
    """Yields the endpoint's URL. Whoever connects while the models load is answered once they have."""
    sources = _sources_of(lineup)
    async with AsyncExitStack() as stack:
        listener = stack.enter_context(_listen(lineup.port))
        port = listener.getsockname()[1]
        if not lineup.private:
            stack.enter_context(recorded(port, Note.of(os.getpid(), digest(lineup), key)))
            stack.callback(asyncio.create_task(forget_old()).cancel)
        members: dict[MemberRole, Member] = {}
        for place, source in sources.items():  # in turn, so that each sees what memory the last has left
            if not source.origin():
                _note(f"Starting {source.candidate.name or source.default_name() or source.describe()} ...")
            source.log = None if lineup.private else state_dir("logs") / f"{port}-{place}.log"
            members[place] = await stack.enter_async_context(Member(place, source))
        _name_apart(list(members.values()))
        cadre = Cadre(members["large"], members.get("small"), members.get("reranker"), lineup.care)
        stack.push_async_callback(cadre.close)
        if cadre.small and not cadre.routes:
            _note(f"{cadre.small.name} gets no work: it has under {SMALL_NEEDS_TOKENS} tokens a slot.")
        async with CadreGateway(cadre, Path.cwd().resolve()).serving(listener):
            yield f"http://127.0.0.1:{port}/v1"


def serve(lineup: CadreConfig) -> None:
    """Prints the endpoint's URL once it answers, and returns when interrupted."""
    # Without a key, a llama-server answers any web page that finds its port. The servers that we start inherit this.
    key = None if os.environ.get(KEY_VARIABLE) else secrets.token_hex(16)
    os.environ |= {KEY_VARIABLE: key} if key else {}

    async def until_interrupted() -> None:
        async with serving(lineup, key) as url:
            _note(f"The cadre is ready. Its model is named {MODEL!r}.")
            print(url, flush=True)
            await asyncio.Future()

    try:
        asyncio.run(until_interrupted())
    except KeyboardInterrupt:
        _note("Stopped.")


def _listen(port: int) -> socket.socket:
    try:
        return socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise UsageError(
            f"Cannot listen on port {port}: {os.strerror(error.errno or 0)}. "
            "See `tryouts serve --status`, or choose another with --port."
        ) from None


def _name_apart(members: Sequence[Member]) -> None:
    names = [MODEL, *(member.name for member in members)]
    for member in members:
        if names.count(member.name) > 1:
            member.name += f"-{member.role}"


def _note(text: str) -> None:
    print(for_terminal(text), file=sys.stderr, flush=True)
