"""Compute likelihoods with a Transformers model."""

import inspect
import math
from collections.abc import Sequence
from typing import Any

from ..models.likelihood import Likelihoods, check_fit, distinct_texts, sequences_of, shared_length
from ..records import Continuation
from ..wire.faults import Fault


def likelihoods(model: Any, tokenizer: Any, context: int, continuations: Sequence[Continuation]) -> Likelihoods:
    """Read what the continuations share once, and then the rest of all in one batch. Raises Fault."""
    import torch

    if model.config.is_encoder_decoder:
        raise Fault("rejected", "it is an encoder-decoder model")
    is_plain = not continuations[0].templated
    ids = {text: tokenizer.encode(text, add_special_tokens=is_plain) for text in distinct_texts(continuations)}
    sequences = sequences_of(continuations, ids)
    longest = check_fit(sequences, context)
    inputs = list(dict.fromkeys(tokens[:-1] for tokens, _ in sequences))  # only one, if each text is one token
    first = min(start for _, start in sequences) - 1  # the first place whose logits are needed
    shared = min(first, shared_length(*inputs)) if len(inputs) > 1 else 0
    with torch.inference_mode():
        cache = _cache_after(model, inputs[0][:shared], len(inputs)) if shared else None
        shared = 0 if cache is None else shared
        # Padding needs no mask, since no token sees those after it.
        padded = [[*row[shared:], *[row[-1]] * (longest - 1 - len(row))] for row in inputs]
        batch, kept = torch.tensor(padded, device=model.device), longest - 1 - first
        name = "cache" if "cache" in inspect.signature(model.forward).parameters else "past_key_values"  # by version
        options = {name: cache} if shared else {"use_cache": False}
        logits = model(batch, logits_to_keep=kept, **options).logits[:, -kept:]
        sums = []
        for tokens, start in sequences:
            own = logits[inputs.index(tokens[:-1]), start - 1 - first : len(tokens) - 1 - first]
            sums.append(float(own.float().log_softmax(-1)[range(len(own)), list(tokens[start:])].sum()))
    if not all(map(math.isfinite, sums)):
        raise Fault("rejected", "its logits are not finite numbers. Try --dtype float32")
    return Likelihoods(sums, longest)


def _cache_after(model: Any, prefix: Sequence[int], copies: int) -> Any:
    """Return a batch of caches that hold the prefix. None for a recurrent state, which may take one token at a time."""
    import torch
    from transformers.cache_utils import DynamicCache, DynamicLayer, DynamicSlidingWindowLayer

    for value in model(torch.tensor([prefix], device=model.device), use_cache=True, logits_to_keep=1).values():
        if type(value) is DynamicCache and {*map(type, value.layers)} <= {DynamicLayer, DynamicSlidingWindowLayer}:
            value.batch_repeat_interleave(copies)
            return value
    return None
