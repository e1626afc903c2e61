"""Get exact likelihoods from llama-server, which gives no logprobs of a prompt.

It does give the logprob of each token that it writes, over the whole vocabulary and before any sampler. So samplers
make it write the text. A grammar could do that too, but would test the whole vocabulary at every token.
"""

import asyncio
import math
from collections import defaultdict
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

import msgspec

from ...records import Continuation, Json
from ...wire.faults import Fault
from ..endpoint import Endpoint
from ..likelihood import Likelihoods, Tokens, check_fit, distinct_texts, sequences_of, shared_length

_STEP = 1000  # between the biases of neighbouring tokens: more than any two logits differ by
_MAX_RUN = 64  # the most tokens that one request forces
_PENALTY = _STEP * (_MAX_RUN + 2)  # outweighs any bias
_MARGIN = 20  # a logprob by which one token is all but certain to be sampled before another
_LISTED = 20  # the top logprobs to ask for with a lone token such as A, since they mostly hold B to D as well

Ids = tuple[int, ...]


class _Piece(msgspec.Struct, gc=False):
    id: int
    piece: str | list[int]  # bytes, if they are no whole characters


class _Tokenised(msgspec.Struct):
    tokens: list[_Piece]


class _Token(msgspec.Struct):
    id: int
    logprob: float = 0
    top_logprobs: "list[_Token]" = []
    prob: float = 0  # this and the next are after the samplers
    top_probs: "list[_Token]" = []

    @property
    def listed(self) -> dict[int, float]:
        return {each.id: each.logprob for each in (*self.top_logprobs, self)}

    @property
    def is_measured(self) -> bool:
        """Whether the logprob is real. Some builds give 0 for a token that they have not looked up."""
        return bool(self.top_logprobs) and self.logprob <= self.top_logprobs[0].logprob


class _Completion(msgspec.Struct):
    completion_probabilities: list[_Token] = []


class _Slot:
    def __init__(self, number: int) -> None:
        self.number, self.lock = number, asyncio.Lock()
        self.cached: Ids = ()  # the tokens that its cache will hold after the requests that wait for it
        self.queued = 0


class Forcer:
    """Puts all the continuations of a case to one slot, in turn, so that its cache holds what they share."""

    def __init__(self, endpoint: Endpoint, model: str, slots: int, context: int | None, *, may_cache: bool) -> None:
        self._endpoint, self._model, self._context, self._may_cache = endpoint, model, context, may_cache
        self._slots = [_Slot(number) for number in range(slots)]
        self._fragments = set[int]()  # tokens with part of a character, of which the server reports nothing

    async def likelihoods(self, continuations: Sequence[Continuation], at_once: int) -> Likelihoods:
        ids = {text: await self._tokenise(text) for text in distinct_texts(continuations)}
        sequences = sequences_of(continuations, ids)
        longest = check_fit(sequences, self._context)
        known = defaultdict[Ids, dict[int, float]](dict)  # the logprobs of tokens, by all that comes before them
        sums = [0.0] * len(sequences)
        at_once = min(at_once, (self._context or longest) // longest)  # the slots may share one context
        async with self._take_slot(sequences, at_once) as slot:
            for index, (tokens, start) in enumerate(sequences):
                for place in range(start, len(tokens)):
                    if tokens[place] not in known[before := tokens[:place]] and (run := self._run(tokens[place:])):
                        for count, listed in enumerate(await self._force(slot, before, run)):
                            known[tokens[: place + count]] = listed | known[tokens[: place + count]]
                    if tokens[place] not in known[before]:
                        known[before] = await self._weigh(slot, before, tokens[place]) | known[before]
                    sums[index] += known[before][tokens[place]]
        return Likelihoods(sums, longest)

    async def _tokenise(self, text: str) -> list[int]:
        body = {"model": self._model, "content": text, "add_special": True, "with_pieces": True}
        tokens = (await self._endpoint.call(f"{self._endpoint.root}/tokenize", body, _Tokenised)).tokens
        self._fragments.update(token.id for token in tokens if isinstance(token.piece, list))
        return [token.id for token in tokens]

    @asynccontextmanager
    async def _take_slot(self, sequences: Sequence[Tokens], at_once: int) -> AsyncIterator[int]:
        """Wait for a slot whose cache saves most of the work, as with shared examples, or else for the least busy."""
        ids, start = sequences[0]
        work = start + sum(len(each.ids) - each.start for each in sequences)
        shared = {slot: shared_length(slot.cached, ids) for slot in self._slots[:at_once]}
        warm = [slot for slot in shared if 2 * shared[slot] > work]
        slot = min(warm or shared, key=lambda slot: (slot.queued, -shared[slot]))
        slot.cached, slot.queued = ids, slot.queued + 1
        try:
            async with slot.lock:
                yield slot.number
        finally:
            slot.queued -= 1

    async def _force(self, slot: int, before: Ids, run: Ids) -> list[dict[int, float]]:
        """Have the server write `run`, and return the logprobs at each token, up to the first that goes wrong.

        Biases rank the tokens in their order, and a penalty drops each once it is written. The penalty also counts
        the tokens of the prompt, which the biases make up for.
        """
        biases = [[token, _STEP * (len(run) - n) + _PENALTY * before.count(token)] for n, token in enumerate(run)]
        fields = {"logit_bias": biases, "frequency_penalty": _PENALTY, "repeat_last_n": len(before) + len(run)}
        written = await self._complete(slot, before, len(run), 1 if len(run) > 1 else _LISTED, fields)
        found = []
        for wanted, token in zip(run, written, strict=False):
            if token.id != wanted or not token.is_measured:
                break
            found.append(token.listed)
        return found

    async def _weigh(self, slot: int, before: Ids, wanted: int) -> dict[int, float]:
        """Return logprobs that include a token which cannot be forced, by its odds against one that can.

        The odds are read after samplers that leave just these two. The other is made all but certain to be written.
        """
        for other in await self._complete(slot, before, 1, _LISTED, {"logit_bias": [["a", _STEP]]}):
            if not other.is_measured:
                break
            if wanted in other.listed:
                return other.listed
            biases = [[wanted, _STEP], [other.id, _STEP - other.logprob + _MARGIN]]
            fields = {"logit_bias": biases, "top_k": 2, "post_sampling_probs": True}
            for written in await self._complete(slot, before, 1, 2, fields):
                odds = {each.id: each.prob for each in written.top_probs if each.prob > 0}  # 0 has no logarithm
                if odds.keys() == {wanted, other.id}:
                    return other.listed | {wanted: math.log(odds[wanted] / odds[other.id]) + _MARGIN}
        raise Fault("rejected", "it does not give the logprob of every token")

    async def _complete(self, slot: int, prompt: Ids, length: int, listed: int, fields: Json) -> list[_Token]:
        body = {"model": self._model, "prompt": prompt, "n_predict": length, "n_probs": listed}
        body |= {"id_slot": slot, "cache_prompt": self._may_cache, "response_fields": ["completion_probabilities"]}
        body |= {"samplers": ["penalties", "top_k"], "top_k": 1, "repeat_penalty": 1, "presence_penalty": 0}
        body |= {"mirostat": 0, "grammar": "", "stop": [], "ignore_eos": False}  # override its own flags
        answer = await self._endpoint.call(f"{self._endpoint.root}/completion", body | fields, _Completion)
        return answer.completion_probabilities

    def _run(self, tokens: Ids) -> Ids:
        """Return the tokens that one request can force: those before a fragment, or before any comes again."""
        ends = (n for n, token in enumerate(tokens) if n == _MAX_RUN or token in self._fragments or token in tokens[:n])
        return tokens[: next(ends, None)]
