"""Whether candidates did the same prefill work on a case, so that their prefill speeds can be compared."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

Parity = Literal["missing-case", "prompt-missing", "prompt-diff", "cache-missing", "cache-diff", "comparable"]

_TOLERANCE = 0.02  # of the prompt: random openings can share a token by chance


class Prefill(NamedTuple):
    prompt_tokens: float | None
    cached_tokens: float | None


def parity(prefills: Sequence[Prefill | None]) -> Parity:
    """Return the first reason why the prefills cannot be compared, or "comparable". None is an untimed candidate."""
    present = [prefill for prefill in prefills if prefill is not None]
    prompts = [prefill.prompt_tokens for prefill in present if prefill.prompt_tokens is not None]
    cached = [prefill.cached_tokens for prefill in present if prefill.cached_tokens is not None]
    if not present or len(present) < len(prefills):
        return "missing-case"
    if len(prompts) < len(present):
        return "prompt-missing"
    if max(prompts) - min(prompts) > _TOLERANCE * min(prompts):
        return "prompt-diff"
    if len(cached) < len(present):
        return "cache-missing"
    # A warm prompt is mostly cached, and its speed rests on the few tokens that are not.
    new = [prompt - known for prompt, known in zip(prompts, cached, strict=True)]
    return "cache-diff" if max(new) - min(new) > max(1, _TOLERANCE * min(new)) else "comparable"
