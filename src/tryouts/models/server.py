"""Identify and call any OpenAI-compatible server. Subclasses in `servers/` add what one runtime does differently."""

import asyncio
import re
from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext, suppress
from functools import cached_property
from time import perf_counter
from typing import ClassVar

import aiohttp
import msgspec
import psutil
from aiohttp.abc import AbstractStreamWriter

from ..errors import UsageError, unknown
from ..machine.memory import port_owner
from ..machine.slots import Slots
from ..records import Attempt, Json, Message, ServerInfo, Settings
from ..util.plugins import implementations
from ..wire.faults import Fault, reported
from ..wire.stream import MAX_REPLY_BYTES, Listener, Stream, as_count, too_large
from .endpoint import Endpoint, Unexpected, is_loopback
from .launch import Launch

_OVERRUN_CHUNKS = 16
_ESSENTIAL = {"model", "messages", "tools", "response_format"}  # without these it would be another question

Translations = dict[str, str | None]  # fields that a server rejects, and the name that each is sent under, if any


class Request(msgspec.Struct, frozen=True, kw_only=True):
    messages: Sequence[Message | Json]
    settings: Settings = Settings()
    max_tokens: int
    seed: int | None = None
    tools: Sequence[Json] = ()
    response_schema: Json | None = None
    deadline_s: float | None = None
    listener: Listener | None = None
    stops_loops: bool = False  # unless the settings say not to


def with_system(messages: list[Json], system: str | None) -> list[Json]:
    if not system:
        return messages
    if messages[0]["role"] == "system" and isinstance(messages[0]["content"], str):  # many templates take only one
        system = f"{system}\n\n{messages.pop(0)['content']}"
    return [{"role": "system", "content": system}, *messages]


def wants_thinking(settings: Settings) -> bool | None:
    return False if settings.reasoning_budget == 0 else settings.thinking


def shared_memory_notes(others: Sequence[str]) -> list[str]:
    return [f"its server also holds {', '.join(sorted(others))} in memory"] if others else []


class Timeouts(msgspec.Struct, frozen=True):
    """How long a server may send no token. Keep-alives do not count."""

    first_token_s: float
    next_token_s: float


class Server:
    runtime: ClassVar[str] = "openai-compatible"
    chat_headers: ClassVar[dict[str, str]] = {}
    launch_settings: ClassVar[frozenset[str]] = frozenset()  # those of AT_LOAD that it takes when we start it
    chats: ClassVar[bool] = True  # False for an agent that calls its own model
    rewrites: ClassVar[bool] = False  # it shortens prompts and changes models on purpose
    chosen_slots: Slots | None = None  # set once it has started, where we chose them

    def __init__(
        self, endpoint: Endpoint, model: str | None, launch: Launch | None = None, settings: Settings = Settings()
    ) -> None:
        self.endpoint, self.launch, self.settings = endpoint, launch, settings
        self.entry = self.choose_model(model)
        self.model = str(self.entry["id"])

    @classmethod
    async def recognises(cls, endpoint: Endpoint) -> bool:
        return False

    def choose_model(self, wanted: str | None) -> Json:
        """Check the name first, since some servers answer a mistyped one with whatever is loaded."""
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
        """The local processes that serve it now. Empty where they cannot be known."""
        if self.launch:
            return self.launch.processes()
        with suppress(psutil.Error):
            return [self.owner, *self.owner.children(recursive=True)] if self.owner else []
        return []

    @cached_property
    def owner(self) -> psutil.Process | None:
        return port_owner(self.endpoint.origin) if is_loopback(self.endpoint.origin) else None

    def vram_bytes(self) -> int | None:
        """What the runtime says that the model takes of the GPUs' own memory. None where it does not say."""
        return None

    async def identify(self) -> ServerInfo:
        return ServerInfo(
            runtime=self.runtime,
            model=self.model,
            context=as_count(self.entry.get("max_model_len") or self.entry.get("context_length")) or None,
            arguments=self.launch.arguments if self.launch else None,
            slots=None if is_loopback(self.endpoint.base) else 4,
        )

    def chat_url(self, body: Json) -> str:
        return f"{self.endpoint.base}/chat/completions"

    def new_stream(self) -> Stream:
        return Stream()

    def own_fields(self, settings: Settings) -> Json:
        """The request fields for reasoning and the prompt cache, which each runtime names in its own way."""
        thinking = wants_thinking(settings)
        return {} if thinking is None else {"chat_template_kwargs": {"enable_thinking": thinking}}

    def unhonoured(self, settings: Settings) -> list[str]:
        """The settings that were asked for and that this server has no way to take."""
        names = ["reasoning_budget_message", "exact", *(["reasoning_budget"] * ((settings.reasoning_budget or 0) > 0))]
        return [name for name in names if getattr(settings, name)]

    def limits_thinking(self, settings: Settings) -> bool:
        """Whether the server ends a long thought by itself, and lets the model answer."""
        return (settings.reasoning_budget or 0) > 0 and "reasoning_budget" not in self.unhonoured(settings)

    def started_with(self, *flags: str) -> bool:
        return any(each.partition(" ")[0] in flags for each in (self.launch.arguments if self.launch else ()))

    def taken_at_load(self) -> frozenset[str]:
        if not self.launch:
            return frozenset()
        return self.launch_settings | {"server_args"} if self.launch.takes_arguments else self.launch_settings

    def body(self, request: Request) -> Json:
        settings, streams = request.settings, request.settings.stream is not False
        schema = request.response_schema
        fields = {
            "model": self.model,
            "messages": request.messages,
            "stream": streams,
            "stream_options": {"include_usage": True} if streams and settings.stream_usage != "omit" else None,
            "max_tokens": request.max_tokens,
            "temperature": settings.temperature,
            "top_p": settings.top_p,
            "seed": request.seed,
            "tools": request.tools or None,
            "response_format": schema and {"type": "json_schema", "json_schema": {"name": "reply", "schema": schema}},
        } | self.own_fields(settings)
        for name, value in (settings.extra or {}).items():
            ours = fields.get(name)
            fields[name] = ours | value if isinstance(ours, dict) and isinstance(value, dict) else value
        return {name: value for name, value in fields.items() if value is not None}

    def translation(self, body: Json, fault: Fault) -> Translations:
        """The first field of `body` that the server's refusal names, if there is one that we can do without."""
        message = str(fault)
        mentions = {name: re.search(rf"(?<![\w-]){re.escape(name)}\b", message) for name in body.keys() - _ESSENTIAL}
        named = sorted((found.start(), name) for name, found in mentions.items() if found)
        if fault.kind != "rejected" or fault.status not in (400, 422) or not named:
            return {}
        name = named[0][1]
        if name == "max_completion_tokens":  # the other spelling was no better
            return {"max_tokens": None, name: None}
        return {name: "max_completion_tokens" if name == "max_tokens" else None}

    async def send(
        self, body: Json, request: Request, stream: Stream, patience: Timeouts, tap: Callable[[bytes], None] | None
    ) -> Attempt:
        """One try, read into a new `stream`. Raises Fault. `tap` is given the response's bytes as they come."""
        data, loop = _Body(body), asyncio.get_running_loop()
        deadline_s = request.deadline_s or float("inf")
        if request.listener:
            stream.listener = request.listener
            request.listener.began()

        watcher: asyncio.TimerHandle

        def watch() -> None:  # one timer a second costs far less than one a token
            nonlocal watcher
            quiet_s = 1 if stream.ended else patience.next_token_s
            due_s = patience.first_token_s if stream.last_token_s is None else stream.last_token_s + quiet_s
            if (left_s := min(due_s, deadline_s) - (perf_counter() - started)) > 0:
                watcher = loop.call_later(min(left_s, 1, patience.next_token_s), watch)
            else:
                timer.reschedule(loop.time())

        started = perf_counter()
        watcher = loop.call_later(min(deadline_s, 1, patience.next_token_s), watch)
        try:
            async with (
                asyncio.timeout(None) as timer,
                self.endpoint.http.post(
                    self.chat_url(body) + self.endpoint.query,
                    data=data,
                    headers=self.chat_headers,
                    allow_redirects=False,
                ) as response,
            ):
                started = data.sent_at
                await _read(response, stream, started, request.max_tokens, tap)
        except (aiohttp.ClientError, OSError) as error:
            if stream.complete:  # only the figures after the reply were lost
                pass
            elif timer.expired() and perf_counter() - started >= deadline_s:
                detail = f"the deadline of {deadline_s:g} s passed"
                return msgspec.structs.replace(stream.attempt(deadline_s), status="timeout", detail=detail)
            elif timer.expired():
                silence_s = perf_counter() - started - (stream.last_token_s or 0)
                raise Fault("silent", f"the server sent no token for {silence_s:.0f} s") from None
            else:
                raise Fault("passing", f"the connection failed: {error or type(error).__name__}") from None
        finally:
            watcher.cancel()
        if not stream.complete:
            raise Fault("passing", "the response ended before the reply did")
        if stream.finish_reason == "length":  # a reply that came whole, or too fast to stop, is named a loop too
            stream.stop_if_looping()
        return stream.attempt(perf_counter() - started)


class _Body(aiohttp.BytesPayload):
    """Knows when it left, so that connecting and our other requests do not count as the server's time."""

    def __init__(self, body: Json) -> None:
        super().__init__(msgspec.json.encode(body), content_type="application/json")
        self.sent_at = perf_counter()

    async def write_with_length(self, writer: AbstractStreamWriter, content_length: int | None) -> None:
        self.sent_at = perf_counter()
        await super().write_with_length(writer, content_length)


async def _read(
    response: aiohttp.ClientResponse, stream: Stream, started: float, cap: int, tap: Callable[[bytes], None] | None
) -> None:
    whole = response.status != 200 or response.content_type == "application/json"
    body = bytearray()
    if stream.listener and not whole:
        stream.listener.accepted()
    while data := await response.content.readany():
        now_s = perf_counter() - started
        if tap:
            tap(data)
        if whole:
            body += data
            if len(body) > MAX_REPLY_BYTES:
                raise too_large(MAX_REPLY_BYTES)
        else:
            stream.feed(data, now_s)
            if stream.chunks > cap + _OVERRUN_CHUNKS:  # the server ignores the cap, so we apply it
                stream.finish_reason = "length"
                return
            if not stream.complete and stream.stop_if_looping():
                return
    if response.status != 200:
        raise reported(_error_in(bytes(body)), response.status, response.headers.get("Retry-After", ""))
    if whole:
        stream.read_event(bytes(body), None)
    else:
        stream.feed(b"\n", perf_counter() - started)


def _error_in(body: bytes) -> object:
    try:
        return (value := msgspec.json.decode(body, type=Json)).get("error") or value
    except (ValueError, RecursionError):
        return body.decode(errors="replace")


def server_kinds() -> dict[str, type[Server]]:
    return {kind.runtime: kind for kind in (*implementations(f"{__package__}.servers", Server), Server)}


async def recognise(endpoint: Endpoint, backend: str | None = None) -> type[Server]:
    kinds = server_kinds()
    if backend in kinds:
        return kinds[backend]
    for kind in kinds.values():
        with suppress(Unexpected):
            if await kind.recognises(endpoint):
                return kind
    return Server
