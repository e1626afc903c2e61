"""Start a cadre's servers and its endpoint, and keep them running."""

import asyncio
import os
import secrets
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

from msgspec.structs import replace

from ..errors import UsageError
from ..gateway.loopback import listen
from ..models.candidates import resolve
from ..models.sources.script import Script
from ..progress import Progress, notify, reporting_to
from ..records import Candidate, Settings, digest
from ..util.event_loop import run_sync
from ..util.folders import state_dir
from .cadre import Cadre
from .config import DEFAULT_PORT, CadreConfig, MemberRole, Switch, load_user_config
from .context.results import delete_old_results
from .endpoint import CadreGateway
from .members import KEY_VARIABLE, Member, member_source
from .processes import keep_pid_file
from .routing import SMALL_NEEDS_TOKENS
from .status import MODEL


def build_config(
    candidates: Sequence[Candidate] = (),
    settings: Settings = Settings(),
    reranker: Candidate | None = None,
    without: Sequence[Switch] = (),
    port: int | None = None,
    script_dir: str | None = None,
) -> CadreConfig:
    """Return the config for these candidates, the small one first. With none, start from the user's `cadre.toml`."""
    if len(candidates) > 2:
        raise UsageError("A cadre has one or two candidates. Name the small one and then the large one.")
    if candidates:
        *small, large = (_with_script_path(candidate, script_dir) for candidate in candidates)
        config = CadreConfig(large=large, small=small[0] if small else None, port=DEFAULT_PORT)
    else:
        config = load_user_config()
    return replace(
        config.with_overrides(settings),
        reranker=reranker or config.reranker,
        without=(*config.without, *without),
        port=config.port if port is None else port,
    )


def _with_script_path(candidate: Candidate, script_dir: str | None) -> Candidate:
    """Replace the name of a launch script by its path. Any other candidate is returned unchanged."""
    with reporting_to(Progress()):  # its host is named when the cadre starts
        source = resolve([candidate], script_dir=script_dir)[0]
    return replace(candidate, source=source.candidate.source) if isinstance(source, Script) else candidate


@asynccontextmanager
async def serving(config: CadreConfig, key: str | None = None) -> AsyncIterator[str]:
    """Run the cadre inside the block, and yield its URL. Requests that come while the models load wait for them."""
    sources = {role: member_source(role, candidate) for role, candidate in config.members.items()}
    async with AsyncExitStack() as stack:
        remedy = "See `tryouts serve --status`, or choose another with --port."
        listener = stack.enter_context(listen(config.port, remedy))
        port = listener.getsockname()[1]
        if not config.private:
            stack.enter_context(keep_pid_file(port, digest(config), key))
            stack.callback(asyncio.create_task(delete_old_results()).cancel)
        members: dict[MemberRole, Member] = {}
        for role, source in sources.items():  # one at a time, so that each sees how much memory is left
            if not source.origin():
                notify(f"Starting {source.candidate.name or source.default_name() or source.describe()} ...")
            source.log = None if config.private else state_dir("logs") / f"{port}-{role}.log"
            members[role] = await stack.enter_async_context(Member(role, source))
        _make_names_unique(list(members.values()))
        cadre = Cadre(members["large"], members.get("small"), members.get("reranker"), config.features)
        stack.push_async_callback(cadre.close)
        if cadre.small and not cadre.routes:
            notify(f"{cadre.small.name} gets no work: it has under {SMALL_NEEDS_TOKENS} tokens a slot.")
        async with CadreGateway(cadre, Path.cwd().resolve()).serving(listener):
            yield f"http://127.0.0.1:{port}/v1"


def serve(config: CadreConfig) -> None:
    """Run the cadre until interrupted, and print its URL once it answers."""
    # Without a key, a llama-server answers any web page that finds its port. The servers that we start inherit this.
    key = None
    if not os.environ.get(KEY_VARIABLE):
        key = os.environ[KEY_VARIABLE] = secrets.token_hex(16)

    async def until_interrupted() -> None:
        async with serving(config, key) as url:
            notify(f"The cadre is ready. Its model is named {MODEL!r}.")
            print(url, flush=True)
            await asyncio.Future()

    try:
        run_sync(until_interrupted())
    except KeyboardInterrupt:
        notify("Stopped.")


def _make_names_unique(members: Sequence[Member]) -> None:
    """Add the role to any member's name that another member, or the cadre itself, also has."""
    names = [MODEL, *(member.name for member in members)]
    for member in members:
        if names.count(member.name) > 1:
            member.name += f"-{member.role}"
