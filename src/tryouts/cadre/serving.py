"""Start a cadre's servers and its endpoint, and keep them running."""

import asyncio
import os
import secrets
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager

from msgspec.structs import replace

from ..errors import UsageError
from ..gateway.loopback import listen
from ..models.candidates import resolve
from ..models.memory import estimate_memory
from ..models.server_model import MAX_TRIES
from ..models.source import ServerSource
from ..models.sources.gguf import GgufSource
from ..models.sources.script import Script
from ..progress import Progress, notify, reporting_to
from ..records import Candidate, Settings, digest
from ..util.event_loop import run_sync
from ..util.folders import state_dir
from ..util.stopping import in_thread
from .cadre import Cadre
from .config import DEFAULT_PORT, ROLES, CadreConfig, ServedRole, Switch, load_user_config
from .context.results import delete_old_results
from .endpoint import CadreGateway
from .members import KEY_VARIABLE, Member
from .pool import Pool
from .processes import keep_pid_file
from .routing import SMALL_NEEDS_TOKENS
from .sources import embeds, expected_context, member_source, with_embeddings
from .status import MODEL


def build_config(
    candidates: Sequence[Candidate] = (),
    settings: Settings = Settings(),
    reranker: Candidate | None = None,
    without: Sequence[Switch] = (),
    port: int | None = None,
    script_dir: str | None = None,
    idle: str | None = None,
    max_memory: str | None = None,
) -> CadreConfig:
    """Return the config for these candidates. With none, start from the user's `cadre.toml`."""
    config = _with_roles(candidates, script_dir) if candidates else load_user_config()
    config = replace(
        config.with_overrides(settings),
        reranker=reranker or config.reranker,
        without=(*config.without, *without),
        port=config.port if port is None else port,
        idle=idle or config.idle,
        max_memory=max_memory or config.max_memory,
    )
    config.limits()  # raises now if one is mistyped
    return config


def _with_roles(candidates: Sequence[Candidate], script_dir: str | None) -> CadreConfig:
    """Make two models for chat the small and the large one. Of any other number, the first is the large one."""
    with reporting_to(Progress()):  # their hosts are named when serving starts
        sources = [resolve([candidate], script_dir=script_dir)[0] for candidate in candidates]
    models = [
        replace(candidate, source=source.candidate.source) if isinstance(source, Script) else candidate  # its path
        for candidate, source in zip(candidates, sources, strict=True)
    ]
    for_chat = [index for index, source in enumerate(sources) if len(sources) == 1 or not embeds(source)] or [0]
    cadre = for_chat if len(for_chat) == 2 else for_chat[:1]
    return CadreConfig(
        large=models[cadre[-1]],
        small=models[cadre[0]] if cadre[1:] else None,
        models=tuple(model for index, model in enumerate(models) if index not in cadre),
        port=DEFAULT_PORT,
    )


@asynccontextmanager
async def serving(config: CadreConfig, key: str | None = None) -> AsyncIterator[str]:
    """Serve the models inside the block, and yield the URL. Requests that come before then wait."""
    sources, (idle_s, max_memory_bytes) = _sources(config), config.limits()
    async with AsyncExitStack() as stack:
        remedy = "See `tryouts serve --status`, or choose another with --port."
        listener = stack.enter_context(listen(config.port, remedy))
        port = listener.getsockname()[1]
        if not config.private:
            stack.enter_context(keep_pid_file(port, digest(config), key))
            stack.callback(asyncio.create_task(delete_old_results()).cancel)
        members = [_member(role, source) for role, source in sources]
        pool = Pool(members, max_memory_bytes)
        for number, member in enumerate(members):
            stack.push_async_callback(member.close)
            log_name = member.role if member.role in ROLES else f"{member.role}-{number}"
            member.source.log = None if config.private else state_dir("logs") / f"{port}-{log_name}.log"
            member.idle_s = idle_s
        if config.models:
            for member in members:
                await _prepare(member)
        else:  # a cadre alone is sure to be needed, and nothing competes for its memory
            for member in filter(None, map(pool.in_role, ROLES)):  # the large one first, so that it gets the GPU
                await pool.load(member)
        _make_names_unique(members)
        stack.push_async_callback((cadre := Cadre(pool, config.features)).close)
        if cadre.small and not cadre.routes:
            notify(f"{cadre.small.name} gets no work: it has under {SMALL_NEEDS_TOKENS} tokens a slot.")
        async with (gateway := CadreGateway(cadre)).serving(listener):
            notify(f"Ready, with the models {', '.join(entry['id'] for entry in gateway.listing())}.")
            yield f"http://127.0.0.1:{port}/v1"


def _sources(config: CadreConfig) -> list[tuple[ServedRole, ServerSource]]:
    """Return the models in the order of their status: the small one, the large one, the reranker and the others."""
    given: list[tuple[ServedRole, Candidate | None]] = [("small", config.small), ("large", config.large)]
    given += [("reranker", config.reranker), *(("model", model) for model in config.models)]
    return [(role, member_source(role, candidate)) for role, candidate in given if candidate]


def _member(role: ServedRole, source: ServerSource) -> Member:
    if role != "reranker" and embeds(source):
        role, source = "embedder" if role == "model" else role, with_embeddings(source)
    return Member(role, source, 1 if role == "small" else MAX_TRIES)  # the large one answers in place of a second try


async def _prepare(member: Member) -> None:
    """Install and download what a model needs, so that no request waits for that, and find its sizes and its name."""
    (source := member.source).install()
    if isinstance(source, GgufSource):
        member.size_bytes = (await in_thread(estimate_memory, source.weights(), member.settings)).total_bytes
    member.context = expected_context(source)
    if not member.name and (served := await source.preview()):
        member.name, member.context = served.model, served.context or member.context


def serve(config: CadreConfig) -> None:
    """Run the cadre until interrupted, and print its URL once it answers."""
    # Without a key, a llama-server answers any web page that finds its port. The servers that we start inherit this.
    key = None
    if not os.environ.get(KEY_VARIABLE):
        key = os.environ[KEY_VARIABLE] = secrets.token_hex(16)

    async def until_interrupted() -> None:
        async with serving(config, key) as url:
            print(url, flush=True)
            await asyncio.Future()

    try:
        run_sync(until_interrupted())
    except KeyboardInterrupt:
        notify("Stopped.")


def _make_names_unique(members: Sequence[Member]) -> None:
    """Add the role to a name that is used twice. A model that answers only to its name must have its own."""
    names = [MODEL, *(member.name for member in members)]
    for member in members:
        if names.count(member.name) > 1:
            if member.role not in ROLES:
                raise UsageError(f"The name {member.name!r} is used twice. Give the model another, as NAME=MODEL.")
            member.name += f"-{member.role}"
