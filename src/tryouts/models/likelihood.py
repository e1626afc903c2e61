"""Tokenise continuations for any runtime, and get their likelihoods from a server that echoes a prompt's logprobs."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import msgspec

from ..records import Continuation
from ..wire.faults import Fault
from .endpoint import Endpoint

NO_ECHO = "it does not echo a prompt with its logprobs"


class Likelihoods(msgspec.Struct, frozen=True):
    logprobs: list[float]  # of each continuation: the sum over its tokens
    tokens: int  # in the longest, with its context


class Tokens(NamedTuple):
    """A tokenised continuation. The tokens before `start` are its context."""

    ids: tuple[int, ...]
    start: int

    @classmethod
    def of(cls, context: Sequence[int], whole: Sequence[int]) -> "Tokens":
        """Join a context's tokens with those that its text adds. Alone, that text might be tokenised differently."""
        if not 0 < len(context) < len(whole):
            raise Fault("rejected", "an option, or the text before it, has no token of its own")
        return cls((*context, *whole[len(context) :]), len(context))


def texts_of(continuation: Continuation) -> tuple[str, str]:
    """Return the context, and the context with the text. A space between them goes with the text, as in its token."""
    context = continuation.context
    return context if continuation.templated else context.rstrip(), context + continuation.text


def distinct_texts(continuations: Sequence[Continuation]) -> list[str]:
    return list(dict.fromkeys(text for each in continuations for text in texts_of(each)))


def sequences_of(continuations: Sequence[Continuation], ids: Mapping[str, Sequence[int]]) -> list[Tokens]:
    """Tokenise the continuations, given the `ids` of their `distinct_texts`. Raises Fault."""
    pairs = [(ids[context], ids[whole]) for context, whole in map(texts_of, continuations)]
    if continuations[0].templated and any(shared_length(*pair) < len(pair[0]) for pair in pairs):
        raise Fault("rejected", "its tokeniser joins the end of the chat prompt with the reply")
    return [Tokens.of(*pair) for pair in pairs]


def shared_length(*sequences: Sequence[int]) -> int:
    """Return how many tokens all the sequences begin with."""
    columns = enumerate(zip(*sequences, strict=False))
    return next((place for place, column in columns if len(set(column)) > 1), min(map(len, sequences)))


def check_fit(sequences: Sequence[Tokens], context: int | None) -> int:
    """Return the length of the longest sequence. Raises Fault if that does not fit the context."""
    longest = max(len(sequence.ids) for sequence in sequences)
    if context and longest >= context:
        raise Fault("overflow", f"a prompt of {longest} tokens exceeds the context of {context}")
    return longest


class _Logprobs(msgspec.Struct):
    token_logprobs: list[float | None] | None = None


class _Choice(msgspec.Struct):
    logprobs: _Logprobs | None = None


class _Usage(msgspec.Struct):
    completion_tokens: int = 1


class _Completion(msgspec.Struct):
    choices: list[_Choice]
    usage: _Usage | None = None


async def echoed_likelihoods(endpoint: Endpoint, model: str, continuations: Sequence[Continuation]) -> Likelihoods:
    """Ask for each text by `echo`. A context is sent too, to count its tokens: servers' text offsets are unreliable."""
    echoed: dict[str, list[float | None]] = {}
    for text in distinct_texts(continuations):
        body = {"model": model, "prompt": text, "echo": True, "logprobs": 1, "max_tokens": 1, "temperature": 0}
        body |= {"add_special_tokens": False} if continuations[0].templated else {}
        answer = await endpoint.call(f"{endpoint.base}/completions", body, _Completion)
        listed = (answer.choices and answer.choices[0].logprobs and answer.choices[0].logprobs.token_logprobs) or []
        echoed[text] = listed[: max(0, len(listed) - (answer.usage or _Usage()).completion_tokens)]
    sums = []
    for context, whole in map(texts_of, continuations):
        added = echoed[whole][len(echoed[context]) :]
        if not added or len(known := [value for value in added if value is not None]) < len(added):
            raise Fault("rejected", NO_ECHO)
        sums.append(sum(known))
    return Likelihoods(sums, max(map(len, echoed.values())))
