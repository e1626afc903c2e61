"""Ask a cadre's models from Python: each request goes to the one that suits it, or else to whichever is up."""

import os
from collections.abc import Awaitable, Callable, Iterator
from typing import Any, Literal, TypeVar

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
from .coding import Code, code_in, write_code
from .members import KEY_VARIABLE, Member, source_of
from .processes import running
from .routing import Role, choose_role
from .thinking import LEVELS, Level, choose_level, thinking_settings

T = TypeVar("T")
Purpose = Literal["patch", "scout"]

_LONGEST_SHORT_PROMPT = 4000  # characters
_TRIES = 2  # on one server, before the other is asked


def choose_model(prompt: str, *, purpose: Purpose | None = None, retry: bool = False) -> Role:
    """Short patching and scouting go to the small one, and so does what the endpoint would route to it."""
    if purpose and not retry:
        return "small" if len(prompt) <= _LONGEST_SHORT_PROMPT else "large"
    return "large" if retry else choose_role(prompt)


class CadreClient:
    """A Python client of the cadre.

    Of the cadre that `tryouts serve` runs, or of servers named by URL. It starts none.

    `model` pins one, with no fallback. `thinking` sets one level for every request.
    In each method, `retry` says that an earlier answer failed its tests.
    """

    def __init__(
        self,
        large: str | Candidate | None = None,
        small: str | Candidate | None = None,
        *,
        port: int | None = None,
        model: Role | None = None,
        thinking: Level | None = None,
        settings: Settings = Settings(),
    ) -> None:
        if thinking not in (None, *LEVELS):
            raise unknown("thinking level", str(thinking), LEVELS)
        named: dict[Role, str | Candidate | None] = {"large": large, "small": small}
        given = {role: parse_candidate(each) if isinstance(each, str) else each for role, each in named.items() if each}
        sources = {role: source_of(role, _under(settings, each)) for role, each in given.items()}
        sources = sources or _running(port, settings)
        if model and model not in sources:
            raise unknown("model in this cadre", model, sources)
        self._sources = {role: each for role, each in sources.items() if role == (model or role)}
        if idle := [each for each in self._sources.values() if not each.origin()]:
            raise UsageError(f"{idle[0].candidate.source} is not running. Start it with `tryouts serve --detach`.")
        self._thinking = thinking

    def chat(self, prompt: str, *, purpose: Purpose | None = None, retry: bool = False) -> Attempt:
        level = self._thinking or choose_level(prompt, retry=retry)
        return self._first(choose_model(prompt, purpose=purpose, retry=retry), lambda m: _chat(m, prompt, level))

    def chat_json(self, prompt: str, schema: Json, *, purpose: Purpose | None = None, retry: bool = False) -> Any:
        """A value that is valid under `schema`. The prompt is told its fields, so the grammar forces none unasked."""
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

        return self._first(choose_model(prompt, purpose=purpose, retry=retry), ask)

    def generate_code(
        self, prompt: str, signature: str = "", *, purpose: Purpose | None = None, retry: bool = False
    ) -> Code:
        """Python that begins with `signature`. On llama.cpp, a syntax error is repaired where it can be."""
        level = self._thinking or choose_level(prompt, structured=True, retry=retry)

        async def ask(member: Member) -> Code:
            can_prefill = member.model.info.runtime == "llama.cpp"
            if not can_prefill or (level != "off" and member.model.info.thinks):  # a prefill leaves no room to think
                wish = f"\n\nReply with one block of Python{f' that has `{signature}`' if signature else ''}."
                code = code_in(await _chat(member, prompt + wish, level), signature, member.name)
                if not can_prefill or not code.error:
                    return code
            return await write_code(member, _messages(member, prompt), signature)

        return self._first(choose_model(prompt, purpose=purpose, retry=retry), ask)

    def _first(self, preferred: Role, ask: Callable[[Member], Awaitable[T]]) -> T:
        async def in_turn() -> T:
            failures = []
            for role in sorted(self._sources, key=lambda role: role != preferred):
                try:
                    async with Member(role, self._sources[role], _TRIES) as member:
                        return await ask(member)
                except ServerError as error:
                    failures.append(f"The {role} model: {error}")
            raise ServerError("\n".join(["No model gave an answer.", *failures]))

        return run_sync(in_turn())


class _Started(Url):
    """A server that a cadre has started."""

    own_key: str | None = None

    def api_key(self) -> str | None:
        return super().api_key() or self.own_key


def _running(port: int | None, settings: Settings) -> dict[Role, ServerSource]:
    sources: dict[Role, ServerSource] = {}
    for each in background.status(port).members:
        if each.role != "reranker":
            # Asked for another context, Ollama would load the model again.
            own = replace(each.settings, context=each.context if each.runtime == "ollama" else None)
            url = each.url if each.runtime == "llama.cpp" else f"{each.url}#{each.model}"
            candidate = Candidate(source=url, name=each.name, api_key_env=each.api_key_env, settings=own)
            sources[each.role] = source = _Started(_under(settings, candidate))
            if each.log:
                source.own_key = running()[background.resolve_port(port)].key or os.environ.get(KEY_VARIABLE)
    return sources


def _under(settings: Settings, candidate: Candidate) -> Candidate:
    return replace(candidate, settings=settings.over(candidate.settings))


def _messages(member: Member, prompt: str) -> list[Message]:
    return with_system([Message("user", prompt)], member.settings.system)


async def _chat(member: Member, prompt: str, level: Level, schema: Json | None = None) -> Attempt:
    model, settings = member.model, member.settings
    cap = model.info.max_tokens(settings)
    if model.info.thinks is not False:
        settings = settings.over(thinking_settings(level, cap, effort=model.info.runtime == "llama.cpp"))
    request = Request(messages=_messages(member, prompt), settings=settings, max_tokens=cap, response_schema=schema)
    if (reply := await model.chat(request)).status not in ("completed", "cut_off"):
        raise ServerError(reply.detail)
    return replace(Attempt.from_replies([reply]), max_tokens=cap)


def _field_names(schema: Any, root: Json, prefix: str = "", seen: tuple[str, ...] = ()) -> Iterator[str]:
    """Nested ones as `author.name` and `books[].title`."""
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
    for inner in (each for key in ("allOf", "anyOf", "oneOf") for each in schema.get(key) or ()):
        yield from _field_names(inner, root, prefix, seen)
