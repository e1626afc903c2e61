"""Identify and call any OpenAI-compatible server. Subclasses in `servers/` add what one runtime does differently."""

import asyncio
import pkgutil
import re
from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext, suppress
from functools import cached_property
from pathlib import Path
from time import perf_counter
from typing import TYPE_CHECKING, ClassVar, NamedTuple

import aiohttp
import msgspec
import psutil
from aiohttp.abc import AbstractStreamWriter

from ..errors import UsageError, unknown
from ..machine.ports import port_owner
from ..machine.slots import Slots
from ..records import Continuation, Json, Reply, Request, ServerInfo, Settings
from ..records.conversation import LOOP
from ..wire import chat_completions
from ..wire.faults import Fault, response_fault
from ..wire.stream import MAX_REPLY_BYTES, ReplyStream, as_count, too_large
from .endpoint import Endpoint, is_loopback
from .launch import Launch
from .loops import FIRST_SCAN_CHUNKS, SCAN_EVERY_CHUNKS
from .model import timed_out
from .template import Template

if TYPE_CHECKING:
    from .likelihood import Likelihoods

RUNTIMES = {
    "anthropic-messages": "servers.other_apis:Messages",
    "cadre": "servers.cadre:CadreServer",
    "llama.cpp": "servers.llama_cpp:LlamaCpp",
    "lm-studio": "servers.lm_studio:LmStudio",
    "mlx": "servers.mlx:Mlx",
    "ollama": "servers.ollama:Ollama",
    "ollama-generate": "servers.ollama:OllamaGenerate",
    "openai-responses": "servers.other_apis:Responses",
    "transformers": "servers.transformers:Transformers",
    "vllm": "servers.vllm:Vllm",
    "openai-compatible": "server:Server",
}
_OVERRUN_CHUNKS = 16  # we end a reply that runs this far past its output cap

RenamedFields = dict[str, str | None]  # each field that a server rejects, and the name to send it under, if any
LoopTest = Callable[[ReplyStream], bool]


def wants_thinking(settings: Settings) -> bool | None:
    return False if settings.reasoning_budget == 0 else settings.thinking


def shared_memory_notes(others: Sequence[str]) -> list[str]:
    """Return a note on the other models that a server has loaded, if there are any."""
    return [f"its server also holds {', '.join(sorted(others))} in memory"] if others else []


class Timeouts(NamedTuple):
    """How long a server may send no token. Keep-alives do not count."""

    first_token_s: float
    next_token_s: float


class Server:
    """One model on one server. `launch` is the server's process, if we started it."""

    runtime: ClassVar[str] = "openai-compatible"
    chat_headers: ClassVar[dict[str, str]] = {}
    stream_type: ClassVar[type[ReplyStream]] = chat_completions.ChatStream
    # These are never dropped, since without them it would be another question.
    essential_fields: ClassVar[frozenset[str]] = frozenset({"model", "messages", "tools", "response_format"})
    launch_settings: ClassVar[frozenset[str]] = frozenset()  # the settings of AT_LOAD that it takes when we start it
    rewrites_requests: ClassVar[bool] = False  # it shortens prompts and changes models on purpose
    parses_reasoning: ClassVar[bool] = False  # it sends reasoning apart, unless it is told not to
    reasoning_parser: ClassVar[str] = "the server's reasoning parser"
    chosen_slots: Slots | None = None  # set once the server has started, if we chose its slots
    projector: Path | None = None  # set once the server has started, if we chose one for images

    def __init__(
        self, endpoint: Endpoint, model: str | None, launch: Launch | None = None, settings: Settings = Settings()
    ) -> None:
        self.endpoint, self.launch, self.settings = endpoint, launch, settings
        self.entry = self.choose_model(model)
        self.model = str(self.entry["id"])

    def choose_model(self, wanted: str | None) -> Json:
        """Return the wanted model's entry in the listing. Servers may answer a mistyped name with any loaded model."""
        listing = self.endpoint.listing
        if wanted is None and not listing:
            raise UsageError(f"{self.endpoint.base} lists no models. Check the URL, or name one as URL#MODEL.")
        if wanted is None and len(listing) > 1:
            offered, option = ", ".join(entry["id"] for entry in listing[:40]), "--server-url " * bool(self.launch)
            raise UsageError(f"Say which model of {self.endpoint.base} to use, as {option}URL#MODEL ({offered}).")
        if wanted is None or not listing:
            return listing[0] if listing else {"id": wanted}
        for entry in listing:
            names = [entry["id"], *(aliases if isinstance(aliases := entry.get("aliases"), list) else ())]
            if any(name in names for name in (wanted, f"{wanted}:latest", f"models/{wanted}")):
                return entry
        raise unknown(f"model at {self.endpoint.base}", wanted, (entry["id"] for entry in listing))

    def loaded(self) -> AbstractAsyncContextManager[None]:
        """Hold the model in memory for the block, on a server that loads and unloads on request."""
        return nullcontext()

    def processes(self) -> list[psutil.Process]:
        """Return the server's processes, or none if they are on another machine or cannot be found."""
        if self.launch:
            return self.launch.processes()
        with suppress(psutil.Error):
            return [self.owner, *self.owner.children(recursive=True)] if self.owner else []
        return []

    @cached_property
    def owner(self) -> psutil.Process | None:
        """The process that listens on the server's port."""
        return port_owner(self.endpoint.origin) if is_loopback(self.endpoint.origin) else None

    def vram_bytes(self) -> int | None:
        """Return the GPU memory that the runtime says the model takes, or None if it does not say."""
        return None

    def mapped_bytes(self) -> int | None:
        """Return the bytes of mapped files that the runtime says it still reads, or None if it does not say."""
        return None

    async def identify(self) -> ServerInfo:
        return ServerInfo(
            runtime=self.runtime,
            model=self.model,
            context=as_count(self.entry.get("max_model_len") or self.entry.get("context_length")) or None,
            arguments=self.launch.arguments if self.launch else None,
            slots=None if is_loopback(self.endpoint.base) else 4,
        )

    async def read_template(self, info: ServerInfo) -> Template:
        """Return what the server can tell of its chat template. `info` is what `identify` returned."""
        return Template(thinks=info.thinks or None)

    async def render(self, fields: Json) -> object:
        """Return the prompt that the chat template makes of a request's fields, or None if that is not shown."""
        return None

    def stated_sampling(self) -> Json | None:
        """Return the sampling that the model states, if the server would instead decode greedily. Else None."""
        return None

    def chat_url(self, body: Json) -> str:
        return f"{self.endpoint.base}/chat/completions"

    def runtime_fields(self, settings: Settings) -> Json:
        """Return the request fields for reasoning and the prompt cache, which each runtime names in its own way."""
        thinking = wants_thinking(settings)
        return {} if thinking is None else {"chat_template_kwargs": {"enable_thinking": thinking}}

    def unsupported(self, settings: Settings) -> list[str]:
        """Return the names of the given settings that this server has no way to take."""
        names = [name for name in ("reasoning_budget_message", "exact") if getattr(settings, name)]
        return [*names, "reasoning_budget"] if (settings.reasoning_budget or 0) > 0 else names

    def limits_thinking(self, settings: Settings) -> bool:
        """Return whether the server ends a long thought by itself, and lets the model answer."""
        return (settings.reasoning_budget or 0) > 0 and "reasoning_budget" not in self.unsupported(settings)

    def started_with(self, *flags: str) -> bool:
        return any(argument.partition(" ")[0] in flags for argument in (self.launch.arguments if self.launch else ()))

    def load_settings(self) -> frozenset[str]:
        """Return the names of the settings that were applied when the model was loaded."""
        if not self.launch:
            return frozenset()
        return self.launch_settings | {"server_args"} if self.launch.takes_arguments else self.launch_settings

    def encode(self, request: Request) -> Json:
        return chat_completions.encode_request(request, self.model, self.runtime_fields(request.settings))

    def empty_body(self) -> Json:
        """Return the fields that every chat with the candidate's settings has."""
        return self.encode(Request(messages=(), settings=self.settings, max_tokens=1))

    async def count_tokens(self, prompt: str) -> int | None:
        """Return the tokens in a text that `render` made, or None if the server has no way to tell."""
        return None

    def rejected_field(self, body: Json, fault: Fault) -> RenamedFields:
        """Return how to send the first field of `body` that a refusal names. Empty if it names none that can go."""
        names = body.keys() - self.essential_fields
        mentions = {name: re.search(rf"(?<![\w-]){re.escape(name)}\b", str(fault)) for name in names}
        named = sorted((found.start(), name) for name, found in mentions.items() if found)
        if fault.kind != "rejected" or fault.status not in (400, 422) or not named:
            return {}
        name = named[0][1]
        if name == "max_completion_tokens":  # the other spelling was no better
            return {"max_tokens": None, name: None}
        return {name: "max_completion_tokens" if name == "max_tokens" else None}

    async def likelihoods(self, continuations: Sequence[Continuation], at_once: int) -> "Likelihoods":
        """Try once to get each continuation's log-likelihood. `at_once` such calls may run together. Raises Fault."""
        from .likelihood import echoed_likelihoods

        return await echoed_likelihoods(self.endpoint, self.model, continuations)

    async def send(
        self,
        body: Json,
        request: Request,
        stream: ReplyStream,
        timeouts: Timeouts,
        is_looping: LoopTest | None,
        raw: bytearray | None,
    ) -> Reply:
        """Post `body` once, and read the response into a new `stream`, and its bytes into `raw`. Raises Fault."""
        data, loop = _TimedBody(body), asyncio.get_running_loop()
        deadline_s = request.deadline_s or float("inf")
        stream.listener, stream.extra = request.listener, {} if request.keeps_extra else None
        if request.listener:
            request.listener.on_send()

        watcher: asyncio.TimerHandle

        def enforce_timeouts() -> None:  # one timer a second costs far less than one for each token
            nonlocal watcher
            quiet_s = 1 if stream.has_end_marker else timeouts.next_token_s
            due_s = timeouts.first_token_s if stream.last_token_s is None else stream.last_token_s + quiet_s
            if (left_s := min(due_s, deadline_s) - (perf_counter() - started)) > 0:
                watcher = loop.call_later(min(left_s, 1, timeouts.next_token_s), enforce_timeouts)
            else:
                timer.reschedule(loop.time())

        started, url = perf_counter(), self.chat_url(body) + self.endpoint.query
        watcher = loop.call_later(min(deadline_s, 1, timeouts.next_token_s), enforce_timeouts)
        try:
            async with (
                asyncio.timeout(None) as timer,
                self.endpoint.http.post(url, data=data, headers=self.chat_headers, allow_redirects=False) as response,
            ):
                started = data.sent_at
                if response.status == 200 and response.content_type != "application/json":
                    await _read_stream(response, stream, started, request.max_tokens, is_looping, raw)
                else:
                    await _read_whole(response, stream, raw)
        except Fault as fault:
            if fault.kind != "looped":
                raise
            stream.finish_reason = LOOP
        except (aiohttp.ClientError, OSError) as error:
            if stream.is_complete:  # only the token counts after the reply were lost
                pass
            elif timer.expired() and perf_counter() - started >= deadline_s:
                return timed_out(deadline_s, stream.reply(deadline_s))
            elif timer.expired():
                silence_s = perf_counter() - started - (stream.last_token_s or 0)
                raise Fault("silent", f"the server sent no token for {silence_s:.0f} s") from None
            else:
                raise Fault("transient", f"the connection failed: {error or type(error).__name__}") from None
        finally:
            watcher.cancel()
        if not stream.is_complete:
            raise Fault("transient", "the response ended before the reply did")
        if stream.finish_reason == "length" and is_looping and is_looping(stream):  # it came too fast to be stopped
            stream.finish_reason = LOOP
        return stream.reply(perf_counter() - started)


class _TimedBody(aiohttp.BytesPayload):
    """Notes when it is sent, so that connecting and our other requests do not count as the server's time."""

    def __init__(self, body: Json) -> None:
        super().__init__(msgspec.json.encode(body), content_type="application/json")
        self.sent_at = perf_counter()

    async def write_with_length(self, writer: AbstractStreamWriter, content_length: int | None) -> None:
        self.sent_at = perf_counter()
        await super().write_with_length(writer, content_length)


async def _read_stream(
    response: aiohttp.ClientResponse,
    stream: ReplyStream,
    started: float,
    max_tokens: int,
    is_looping: LoopTest | None,
    raw: bytearray | None,
) -> None:
    """Read a streamed response until it ends, runs past `max_tokens`, or goes round in a loop."""
    if stream.listener:
        stream.listener.on_accept()
    next_scan = FIRST_SCAN_CHUNKS
    while data := await response.content.readany():
        now_s = perf_counter() - started
        if raw is not None:
            raw += data
        stream.feed(data, now_s)
        if stream.chunks > max_tokens + _OVERRUN_CHUNKS:
            stream.finish_reason = "length"
            return
        if stream.chunks >= next_scan and is_looping and not stream.is_complete:
            next_scan = stream.chunks + SCAN_EVERY_CHUNKS
            if is_looping(stream):
                stream.finish_reason = LOOP
                return
    stream.feed(b"\n\n", perf_counter() - started)


async def _read_whole(response: aiohttp.ClientResponse, stream: ReplyStream, raw: bytearray | None) -> None:
    """Read a response that is one JSON body: a reply that was not streamed, or an error, which is raised."""
    body = bytearray() if raw is None else raw
    while data := await response.content.readany():
        body += data
        if len(body) > MAX_REPLY_BYTES:
            raise too_large(MAX_REPLY_BYTES)
    if response.status == 200:
        stream.read_event(bytes(body), None)
        return
    raise response_fault(body.decode(errors="replace"), response.status, response.headers.get("Retry-After", ""))


def server_class(runtime: str) -> type[Server]:
    """Import and return the `Server` class of one of `RUNTIMES`."""
    kind: type[Server] = pkgutil.resolve_name(f"{__package__}.{RUNTIMES[runtime]}")
    return kind


async def detect_runtime(endpoint: Endpoint) -> str:
    """Return the name of the runtime behind an endpoint, judged by its list of models and its own routes."""
    listing, ask = endpoint.listing, endpoint.ask_object
    owners, ids = [entry.get("owned_by") for entry in listing], {entry["id"] for entry in listing}
    if "tryouts" in owners and "cadre" in ids:
        return "cadre"
    if "vllm" in owners:
        return "vllm"
    if "llamacpp" in owners or (len(listing) == 1 and "default_generation_settings" in await ask("/props")):
        return "llama.cpp"
    match await ask("/api/v1/models"), await ask("/api/v0/models"):
        case ({"models": [{"key": _, "loaded_instances": _}, *_]}, _) | (_, {"data": [{"compatibility_type": _}, *_]}):
            return "lm-studio"
    is_bare = listing and all(entry.keys() == {"id", "object", "created"} for entry in listing)
    if is_bare and await ask("/health") == {"status": "ok"}:
        return "mlx"
    match "version" in await ask("/api/version") and await ask("/api/tags"):
        # Other servers imitate these routes, but list their models there under other names.
        case {"models": list(tags)} if {str(tag.get("name")) for tag in tags if isinstance(tag, dict)} == ids:
            return "ollama"
    return Server.runtime
