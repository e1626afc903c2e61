"""Have llama.cpp write Python from a prefilled start, and repair it from the token where it stops parsing."""

import ast
import re
import warnings
from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate, zip_longest
from typing import NamedTuple

import msgspec

from ..checks.extraction.code import PYTHON, extract_code
from ..errors import ServerError
from ..records import Attempt, Json, Message
from ..records.conversation import with_system
from ..util.syntax import syntax_error
from ..wire.chat_completions import encode_messages
from .members import Member

_ALTERNATIVES, _MAX_REPAIRS = 5, 12
_SUSPECTS = 3  # tokens to try changing, since a parser may notice a mistake a little late
_FENCE = "\n```"


class Code(msgspec.Struct, frozen=True, kw_only=True):
    """The Python that `generate_code` wrote."""

    text: str
    model: str
    error: str | None = None  # why it is cut off or does not parse
    repairs: int = 0  # how many other tokens were tried


class _SampledToken(msgspec.Struct):
    token: str
    top_logprobs: list["_SampledToken"] = []


class _LlamaCompletion(msgspec.Struct):
    content: str
    stop_type: str = ""
    completion_probabilities: list[_SampledToken] = []


class _CodeDraft(NamedTuple):
    tokens: list[_SampledToken]
    text: str
    is_cut_off: bool


def code_in_reply(attempt: Attempt, signature: str, model: str) -> Code:
    """Extract the Python from a plain chat reply."""
    text = extract_code(attempt.answer, PYTHON, re.findall(r"(?:def|class) +(\w+)", signature))
    return _finish_code(_CodeDraft([], text, attempt.status == "cut_off"), model, 0)


async def write_code(member: Member, prompt: str, signature: str) -> Code:
    """Have llama.cpp continue `signature`. While the code does not parse, try other tokens near the error."""
    messages = encode_messages(with_system([Message("user", prompt)], member.settings.system))
    body: Json = {"messages": messages, "chat_template_kwargs": {"enable_thinking": False}}
    post, headers = member.model.server.endpoint.post, member.model.server.chat_headers
    if not isinstance(start := (await post("/apply-template", body, Json, headers)).get("prompt"), str):
        raise ServerError("it applies no chat template. Update llama.cpp.")

    async def complete(tokens: list[_SampledToken]) -> _CodeDraft:
        settings, head = member.settings, "".join(token.token for token in tokens)
        sampling = {"temperature": settings.temperature or 0, "n_predict": member.model.info.max_tokens(settings)}
        if settings.top_p:
            sampling["top_p"] = settings.top_p
        ours = {"prompt": f"{start}```python\n{head}", "stop": [_FENCE], "n_probs": _ALTERNATIVES}
        reply = await post("/completion", sampling | (settings.extra or {}) | ours, _LlamaCompletion, headers)
        return _CodeDraft([*tokens, *reply.completion_probabilities], head + reply.content, reply.stop_type == "limit")

    best = await complete([_SampledToken(signature.strip("\n").rstrip())])
    tried, prefixes = set[str](), _repair_prefixes(best)
    while len(tried) < _MAX_REPAIRS and (tokens := next(prefixes, None)):
        if (head := "".join(token.token for token in tokens)) not in tried:
            tried.add(head)
            if _lines_parsed(draft := await complete(tokens)) > _lines_parsed(best):
                best, prefixes = draft, _repair_prefixes(draft)
    return _finish_code(best, member.name, len(tried))


def _repair_prefixes(draft: _CodeDraft) -> Iterator[list[_SampledToken]]:
    """Yield new starts: the draft up to a token near its syntax error, then an alternative token, likeliest first."""
    if draft.is_cut_off or (offset := _error_offset(draft.text)) is None:
        return
    tokens = draft.tokens
    at = min(bisect_right(list(accumulate(len(token.token) for token in tokens)), offset), len(tokens) - 1)
    suspects = [index for index in range(at, 0, -1) if index == at or tokens[index].token.strip()][:_SUSPECTS]
    suspects += range(at + 1, len(tokens))[:1]  # some errors point at the start of their statement
    for row in zip_longest(*(_alternatives(tokens[index]) for index in suspects)):
        yield from ([*tokens[:index], other] for index, other in zip(suspects, row, strict=True) if other)


def _alternatives(chosen: _SampledToken) -> list[_SampledToken]:
    """Return the other likely tokens, except those that end the code: it would parse, but be incomplete."""
    return [other for other in chosen.top_logprobs if other.token not in ("", chosen.token) and "`" not in other.token]


def _lines_parsed(draft: _CodeDraft) -> float:
    """Return how many lines come before the first syntax error. A later error means that an earlier one is fixed."""
    if draft.is_cut_off:
        return -1
    return float("inf") if (offset := _error_offset(draft.text)) is None else draft.text.count("\n", 0, offset)


def _error_offset(text: str) -> int | None:
    """Return the character offset of the first Python syntax error, or None if there is none."""
    try:
        with warnings.catch_warnings(action="ignore"):
            ast.parse(text)
    except SyntaxError as error:
        lines = text.split("\n")[: (error.lineno or 1) - 1]
        return sum(len(line) + 1 for line in lines) + max((error.offset or 1) - 1, 0)
    except (ValueError, RecursionError, MemoryError):
        return 0
    return None


def _finish_code(draft: _CodeDraft, model: str, repairs: int) -> Code:
    error = syntax_error("code.py", draft.text) if draft.text.strip() else "the reply holds no code"
    error = "it was cut off at the output cap" if draft.is_cut_off else error
    return Code(text=draft.text.rstrip() + "\n", model=model, error=error, repairs=repairs)
