"""Have llama.cpp write Python from a prefilled start, and repair it from the token where it stops parsing."""

import ast
import re
import warnings
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate, zip_longest
from typing import NamedTuple

import aiohttp
import msgspec

from ..checks.extraction.code import PYTHON, extract_code
from ..errors import ServerError
from ..records import Attempt, Json, Message
from ..util.syntax import syntax_error
from ..wire.chat_completions import encode_messages
from .members import Member

_ALTERNATIVES, _MOST_TRIES = 5, 12
_SUSPECTS = 3  # a parser notices a mistake at its token, or soon after
_FENCE = "\n```"


class Code(msgspec.Struct, frozen=True, kw_only=True):
    """What `generate_code` wrote."""

    text: str
    model: str
    error: str | None = None  # why it is still no whole Python
    repairs: int = 0  # how many other tokens were tried


class _Token(msgspec.Struct):
    token: str
    top_logprobs: list["_Token"] = []


class _Completion(msgspec.Struct):
    content: str
    stop_type: str = ""
    completion_probabilities: list[_Token] = []


class _Draft(NamedTuple):
    tokens: list[_Token]
    text: str
    is_cut_off: bool


def code_in(attempt: Attempt, signature: str, model: str) -> Code:
    text = extract_code(attempt.answer, PYTHON, re.findall(r"(?:def|class) +(\w+)", signature))
    return _code(_Draft([], text, attempt.status == "cut_off"), model, 0)


async def write_code(member: Member, messages: Sequence[Message], signature: str) -> Code:
    templated = await _post(
        member, "/apply-template", messages=encode_messages(messages), chat_template_kwargs={"enable_thinking": False}
    )
    if not isinstance(start := templated.get("prompt"), str):
        raise ServerError("it applies no chat template. Update llama.cpp.")

    async def continued(tokens: list[_Token]) -> _Draft:
        settings, head = member.settings, "".join(each.token for each in tokens)
        sampling = {"temperature": settings.temperature or 0, "n_predict": member.model.info.max_tokens(settings)}
        sampling |= {"top_p": settings.top_p} if settings.top_p else {}
        ours = {"prompt": f"{start}```python\n{head}", "stop": [_FENCE], "n_probs": _ALTERNATIVES}
        body = await _post(member, "/completion", **sampling | (settings.extra or {}) | ours)
        try:
            reply = msgspec.convert(body, _Completion)
        except msgspec.ValidationError as error:
            raise ServerError(f"its completion cannot be read: {error}") from None
        return _Draft([*tokens, *reply.completion_probabilities], head + reply.content, reply.stop_type == "limit")

    best = await continued([_Token(signature.strip("\n").rstrip())])
    tried, ways = set[str](), _other_ways(best)
    while len(tried) < _MOST_TRIES and (tokens := next(ways, None)):
        if (head := "".join(each.token for each in tokens)) not in tried:
            tried.add(head)
            if _progress(draft := await continued(tokens)) > _progress(best):
                best, ways = draft, _other_ways(draft)
    return _code(best, member.name, len(tried))


def _other_ways(draft: _Draft) -> Iterator[list[_Token]]:
    """Its start up to a suspect token, and an alternative to that. The likeliest and the nearest come first."""
    if draft.is_cut_off or (offset := _error_offset(draft.text)) is None:
        return
    tokens = draft.tokens
    at = min(bisect_right(list(accumulate(len(each.token) for each in tokens)), offset), len(tokens) - 1)
    suspects = [index for index in range(at, 0, -1) if index == at or tokens[index].token.strip()][:_SUSPECTS]
    suspects += range(at + 1, len(tokens))[:1]  # some errors point at the start of their statement
    # Ending the code early would make it parse, but not right.
    choices = [
        [
            [*tokens[:index], other]
            for other in tokens[index].top_logprobs
            if other.token not in ("", tokens[index].token) and "`" not in other.token
        ]
        for index in suspects
    ]
    yield from (way for row in zip_longest(*choices) for way in row if way)


def _progress(draft: _Draft) -> float:
    """How many lines parse. A later mistake shows that the earlier one is mended."""
    if draft.is_cut_off:
        return -1
    return float("inf") if (offset := _error_offset(draft.text)) is None else draft.text.count("\n", 0, offset)


def _error_offset(text: str) -> int | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            ast.parse(text)
    except SyntaxError as error:
        lines = text.split("\n")[: (error.lineno or 1) - 1]
        return sum(len(line) + 1 for line in lines) + max((error.offset or 1) - 1, 0)
    except (ValueError, RecursionError, MemoryError):
        return 0
    return None


def _code(draft: _Draft, model: str, repairs: int) -> Code:
    error = syntax_error("code.py", draft.text) if draft.text.strip() else "the reply holds no code"
    error = "it was cut off at the output cap" if draft.is_cut_off else error
    return Code(text=draft.text.rstrip() + "\n", model=model, error=error, repairs=repairs)


async def _post(member: Member, route: str, **body: object) -> Json:
    endpoint = member.model.server.endpoint
    try:
        headers = member.model.server.chat_headers
        async with endpoint.http.post(endpoint.root + route + endpoint.query, json=body, headers=headers) as response:
            text = await response.text(errors="replace")
            if response.status != 200:
                raise ServerError(f"{route} gave status {response.status}: {endpoint.redact(text[:500])}")
            return msgspec.json.decode(text, type=Json)
    except (aiohttp.ClientError, TimeoutError, ValueError) as error:
        raise ServerError(f"{route} failed: {endpoint.redact(str(error))}") from None
