"""Ask a cadre's models from Python: each request goes to the model that suits it, or else to the other."""

import os
from collections.abc import Awaitable, Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from typing import Any, Literal, TypeVar, get_args

from msgspec.structs import replace

from ..checks.json import JsonSchema, embedded_json, parse_json
from ..errors import ServerError, UsageError, unknown
from ..models.candidates import parse_candidate
from ..models.source import ServerSource
from ..models.sources.url import Url
from ..records import Attempt, Candidate, Case, Json, Message, Request, Settings
from ..records.conversation import with_system
from ..util.event_loop import run_sync
from . import background
from .coding import Code, code_in_reply, write_code
from .config import override_settings
from .members import KEY_VARIABLE, Member
from .processes import running
from .routing import ModelSize, choose_size
from .sources import member_source
from .thinking import LEVELS, ThinkingLevel, choose_level, thinking_settings

T = TypeVar("T")
_Question = Callable[[Member], Awaitable[T]]
_OpenSource = Callable[[], AbstractContextManager[ServerSource]]
Purpose = Literal["patch", "scout"]

_MAX_SMALL_PROMPT_CHARS = 4000  # for a request with a purpose
_TRIES = 2  # on one server, before the other is asked


class CadreClient:
    """Sends single requests to the models of the running cadre, or to servers named by URL. It starts no server.

    `model` pins one model, with no fallback. `thinking` sets one level for every request.
    In each method, `retry` says that an earlier answer failed its tests.
    """

    def __init__(
        self,
        large: str | Candidate | None = None,
        small: str | Candidate | None = None,
        *,
        port: int | None = None,
        model: ModelSize | None = None,
        thinking: ThinkingLevel | None = None,
        settings: Settings = Settings(),
    ) -> None:
        if thinking not in (None, *LEVELS):
            raise unknown("thinking level", str(thinking), LEVELS)
        sources: dict[ModelSize, _OpenSource] = {}
        named: dict[ModelSize, str | Candidate | None] = {"large": large, "small": small}
        for role, given in named.items():
            if given:
                candidate = parse_candidate(given) if isinstance(given, str) else given
                source = member_source(role, override_settings(candidate, settings))
                if model in (None, role) and not source.origin():
                    raise UsageError(f"{candidate.source} is not running. Start it with `tryouts serve --detach`.")
                sources[role] = partial(_given_source, source)
        sources = sources or _running_sources(port, settings)
        if model and model not in sources:
            raise unknown("model in this cadre", model, sources)
        self._sources = {model: sources[model]} if model else sources
        self._thinking = thinking

    def chat(self, prompt: str, *, purpose: Purpose | None = None, retry: bool = False) -> Attempt:
        """Send one prompt, and return the model's attempt."""
        level = self._thinking or choose_level(prompt, retry=retry)
        return self._ask_either(prompt, purpose, retry, lambda member: _chat(member, prompt, level))

    def chat_json(self, prompt: str, schema: Json, *, purpose: Purpose | None = None, retry: bool = False) -> Any:
        """Return a JSON value that fits `schema`. The prompt gets its field names, so the model expects them."""
        check, case = JsonSchema(schema=schema), Case(id="json", messages=())
        try:
            check.validate(case)
        except ValueError as error:
            raise UsageError(f"Correct the schema: {error}.") from None
        fields = ", ".join(dict.fromkeys(_field_names(schema, schema)))
        asked = f"{prompt}\n\nReply with JSON only{f', with these fields: {fields}' if fields else ''}."
        level = self._thinking or choose_level(prompt, structured=True, retry=retry)

        async def ask(member: Member) -> Any:
            attempt = await _chat(member, asked, level, schema)
            if (score := check.score(case, attempt)).value != 1:
                raise ServerError(f"its reply does not fit the schema: {attempt.detail or score.reason}")
            return embedded_json(attempt.answer)[0] if "format_fault" in score.marks else parse_json(attempt.answer)

        return self._ask_either(prompt, purpose, retry, ask)

    def generate_code(
        self, prompt: str, signature: str = "", *, purpose: Purpose | None = None, retry: bool = False
    ) -> Code:
        """Return Python that begins with `signature`. On llama.cpp, a syntax error is repaired if possible."""
        level = self._thinking or choose_level(prompt, structured=True, retry=retry)

        async def ask(member: Member) -> Code:
            can_prefill = member.model.info.runtime == "llama.cpp"
            if not can_prefill or (level != "off" and member.model.info.thinks):  # a prefill leaves no room to think
                instruction = f"\n\nReply with one block of Python{f' that has `{signature}`' if signature else ''}."
                code = code_in_reply(await _chat(member, prompt + instruction, level), signature, member.name)
                if not can_prefill or not code.error:
                    return code
            return await write_code(member, prompt, signature)

        return self._ask_either(prompt, purpose, retry, ask)

    def _ask_either(self, prompt: str, purpose: Purpose | None, retry: bool, ask: _Question[T]) -> T:
        """Call `ask` on the model that suits the prompt, and on the other if that fails."""
        suits_small = len(prompt) <= _MAX_SMALL_PROMPT_CHARS if purpose else choose_size(prompt) == "small"
        preferred = "small" if suits_small and not retry else "large"

        async def try_each() -> T:
            failures = []
            for role in sorted(self._sources, key=lambda role: role != preferred):
                try:
                    with self._sources[role]() as source:
                        async with Member(role, source, _TRIES) as member:
                            return await ask(member)
                except ServerError as error:
                    failures.append(f"The {role} model: {error}")
            raise ServerError("\n".join(["No model gave an answer.", *failures]))

        return run_sync(try_each())


class _StartedServer(Url):
    """A server that a cadre has started, perhaps with an API key that the cadre generated."""

    own_key: str | None = None

    def api_key(self) -> str | None:
        return super().api_key() or self.own_key


def _given_source(source: ServerSource) -> AbstractContextManager[ServerSource]:
    return nullcontext(source)


def _running_sources(port: int | None, settings: Settings) -> dict[ModelSize, _OpenSource]:
    port = background.resolve_port(port)
    names = {member.role: member.name for member in background.status(port).members}
    return {size: partial(_held_source, port, names[size], settings) for size in get_args(ModelSize) if size in names}


@contextmanager
def _held_source(port: int, name: str, settings: Settings) -> Iterator[ServerSource]:
    """Keep a model of the running cadre loaded, and yield its server, with `settings` over the model's own."""
    with background.holding(port, name) as member:
        # Asked for another context, Ollama would load the model again.
        own = replace(member.settings, context=member.context if member.runtime == "ollama" else None)
        url = f"{member.url}" if member.runtime == "llama.cpp" else f"{member.url}#{member.model}"
        candidate = Candidate(source=url, name=name, api_key_env=member.api_key_env, settings=own)
        source = _StartedServer(override_settings(candidate, settings))
        if member.log:
            source.own_key = running()[port].key or os.environ.get(KEY_VARIABLE)
        yield source


async def _chat(member: Member, prompt: str, level: ThinkingLevel, schema: Json | None = None) -> Attempt:
    """Send one prompt to a member, and raise ServerError if it gives no reply."""
    model, settings = member.model, member.settings
    limit = model.info.max_tokens(settings)
    if model.info.thinks is not False:
        settings = settings.over(thinking_settings(level, limit, effort=model.info.runtime == "llama.cpp"))
    messages = with_system([Message("user", prompt)], settings.system)
    request = Request(messages=messages, settings=settings, max_tokens=limit, response_schema=schema)
    if (reply := await model.chat(request)).status not in ("completed", "cut_off"):
        raise ServerError(reply.detail)
    return replace(Attempt.from_replies([reply]), max_tokens=limit)


def _field_names(schema: Any, root: Json, prefix: str = "", seen: tuple[str, ...] = ()) -> Iterator[str]:
    """Yield the names of a JSON schema's fields, nested ones as `author.name` and `books[].title`."""
    if not isinstance(schema, dict):
        return
    if isinstance(reference := schema.get("$ref"), str) and reference not in seen:
        target: Any = root
        for key in reference.split("/")[1:]:
            target = target.get(key) if isinstance(target, dict) else None
        yield from _field_names(target, root, prefix, (*seen, reference))
    for name, inner in (schema.get("properties") or {}).items():
        path = f"{prefix}.{name}" if prefix else name
        yield from list(_field_names(inner, root, path, seen)) or [path]
    yield from _field_names(schema.get("items"), root, f"{prefix}[]", seen)
    for inner in (member for key in ("allOf", "anyOf", "oneOf") for member in schema.get(key) or ()):
        yield from _field_names(inner, root, prefix, seen)
