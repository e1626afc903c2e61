from collections.abc import Iterator
from random import Random

from tryouts import Case, Message, UsageError
from tryouts.kit.generators import check_count, filler_sentences

_PROMPT_TOKENS = {"short": 64, "medium": 512, "long": 2048}
_ASK = "Write a long story about a lighthouse keeper, in at least ten paragraphs. Begin at once."
_ASK_TOKENS = 40  # including the random number that the solver puts first
_ROOM_TOKENS = 192  # for the chat template and the reply
_MAX_DEPTH, _MAX_CONCURRENCY = 2**21, 256


def cases(depth: int, cache: str, concurrency: int) -> Iterator[Case]:
    if type(depth) is not int or not 0 <= depth <= _MAX_DEPTH:
        raise UsageError(f"A depth is a number of tokens from 0 to {_MAX_DEPTH}, not {depth!r}.")
    check_count(concurrency, "concurrency", _MAX_CONCURRENCY)
    if cache not in ("cold", "warm"):
        raise UsageError(f"The cache is cold or warm, not {cache!r}.")
    earlier = (Message("user", _filler_notes("earlier", depth)), Message("assistant", "Noted.")) if depth else ()
    for name, tokens in _PROMPT_TOKENS.items():
        prompt = Message("user", f"{_filler_notes(name, tokens - _ASK_TOKENS)}\n\n{_ASK}")
        yield Case(id=name, messages=(*earlier, prompt), min_context=depth + tokens + _ROOM_TOKENS)


def _filler_notes(name: str, tokens: int) -> str:
    return " ".join(["Some notes:", *filler_sentences(Random(f"runtime-sweep/{name}"), tokens)])
