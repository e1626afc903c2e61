"""Split text into passages, and rank them for a query: by BM25, and then by a reranker where there is one."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

import msgspec

from ...errors import TryoutsError

if TYPE_CHECKING:
    from ..members import Member

_K1, _B = 1.2, 0.75
_NEIGHBOUR_WEIGHT = 0.2  # the share of its neighbours' scores that a passage gains, since they often name its subject
_SHORTLIST = 32  # passages that a reranker reads
_MAX_PASSAGE_CHARS, _SHORT_LINE_CHARS = 480, 160

_IDEOGRAPH = r"\u2e80-\ua4cf\uf900-\ufaff"
_WORD = re.compile(rf"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+|[{_IDEOGRAPH}]|[^\W\d_a-zA-Z{_IDEOGRAPH}]+")
_SENTENCE_END = re.compile(r"[.!?](?<!\b[A-Z]\.)(?<!\b[A-Z][a-z]\.)[\"”')\]]*\s+(?![a-z])|[。！？]")
_SUFFIX = re.compile(r"(?<=...)(?:ing|ed|ies|es|(?<!s)s|e|y)$")
_STEM_LETTERS = 6
_STOP_WORDS = frozenset(
    "a about an and are as at be been by can did do does for from had has have how i if in into is it its many me much"  # noqa: SIM905
    " my of on or our please s that the their there these they this to was we were what when where which who why will"
    " with would you your".split()
)


class Passage(NamedTuple):
    text: str  # with the space that follows it, so that passages join into the whole
    line: int  # from 1


@lru_cache(1 << 16)
def _stem(word: str) -> str:
    """Return the word's stem, or "" for a stop word. Cutting it short also suits languages other than English."""
    word = word.lower()
    if word in _STOP_WORDS:
        return ""
    return word if word.isdigit() else _SUFFIX.sub("", word)[:_STEM_LETTERS]


def terms(text: str) -> list[str]:
    """Return the stems of the text's words, without stop words. `parseHeader` and `parse_header` are two words each."""
    return list(filter(None, map(_stem, _WORD.findall(text))))


def split(text: str) -> list[Passage]:
    """Split text into passages: its lines, and the sentences of long lines."""
    passages = []
    for number, line in enumerate(re.findall(r".*\n|.+", text), 1):
        ends = [found.end() for found in _SENTENCE_END.finditer(line)] if len(line) > _SHORT_LINE_CHARS else []
        start = 0
        for end in (*ends, len(line)):
            while start < end:
                stop = end
                if end - start > _MAX_PASSAGE_CHARS:
                    space = line.rfind(" ", start + _SHORT_LINE_CHARS, start + _MAX_PASSAGE_CHARS)
                    stop = space + 1 if space > 0 else start + _MAX_PASSAGE_CHARS
                passages.append(Passage(line[start:stop], number))
                start = stop
    return passages


class Bm25:
    def __init__(self, texts: Sequence[str]) -> None:
        self._terms = [terms(text) for text in texts]
        self._mean_length = sum(map(len, self._terms)) / (len(texts) or 1) or 1

    def scores(self, query: str) -> list[float]:
        wanted = frozenset(terms(query))
        found = [sorted(wanted.intersection(own)) for own in self._terms]  # sorted, so that sums never vary
        counts = Counter(term for matches in found for term in matches)
        weights = {term: math.log(1 + (len(found) - count + 0.5) / (count + 0.5)) for term, count in counts.items()}
        scores = []
        for own, matches in zip(self._terms, found, strict=True):
            damping = _K1 * (1 - _B + _B * len(own) / self._mean_length)
            scores.append(sum(weights[term] * (n := own.count(term)) * (_K1 + 1) / (n + damping) for term in matches))
        return scores

    def ranking(self, query: str, floor: float = 0) -> list[int]:
        """Return the indices of the passages that score over `floor` times the best, best first."""
        padded = [0.0, *self.scores(query), 0.0]
        scores = [own + _NEIGHBOUR_WEIGHT * (a + b) for a, own, b in zip(padded, padded[1:], padded[2:], strict=False)]
        least = floor * max(scores, default=0)
        return sorted((index for index, score in enumerate(scores) if score > least), key=lambda index: -scores[index])


class _RerankResult(msgspec.Struct):
    index: int
    relevance_score: float


class Reranker:
    def __init__(self, member: "Member") -> None:
        self._member = member

    async def reorder(self, query: str, texts: Sequence[str], ranking: list[int]) -> list[int]:
        """Return the ranking with its best passages reordered by the reranking model, or unchanged if that fails."""
        shortlist = [index for index in ranking if texts[index].strip()][:_SHORTLIST]
        if len(shortlist) < 2:
            return ranking
        body = {"query": query[:1000], "documents": [texts[index].strip() for index in shortlist]}
        with suppress(TryoutsError, msgspec.ValidationError, IndexError):
            async with self._member.in_use():  # not through the pool, where it might wait for this very request
                server = self._member.model.server
                reply = await server.endpoint.ask_object("/v1/rerank", {"model": server.model} | body)
            results = msgspec.convert(reply.get("results"), list[_RerankResult])
            results.sort(key=lambda result: -result.relevance_score)
            return list(dict.fromkeys([*(shortlist[result.index] for result in results), *ranking]))
        return ranking
