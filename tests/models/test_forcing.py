"""Likelihoods from a scripted llama-server. The real one is tested with the solver."""

import asyncio
import math

import pytest
from scripted import llama_props

from tryouts.machine.slots import Demand
from tryouts.models.candidates import resolve
from tryouts.records import Continuation, Settings

CONTEXT, FRAGMENT, OTHER = 1, 2, 3  # token ids


def reply_at_odds(scripted, probability):
    """Score a text whose one token is part of a character, and has this probability once the samplers have run."""

    def tokenise(request):
        tokens = [{"id": CONTEXT, "piece": "x"}, {"id": FRAGMENT, "piece": [195]}]
        return {"tokens": tokens[: len(request["content"])]}

    def complete(_):
        listed = {"id": OTHER, "logprob": -1}
        odds = [{"id": OTHER, "prob": 1}, {"id": FRAGMENT, "prob": probability}]
        return {"completion_probabilities": [listed | {"top_logprobs": [listed], "top_probs": odds}]}

    async def score():
        server = scripted(routes=llama_props() | {"/tokenize": tokenise, "/completion": complete})
        async with resolve([server.url])[0].open(Demand()) as model:
            return await model.likelihoods([Continuation("é", "x")], Settings())

    return asyncio.run(score())


def test_a_token_that_cannot_be_forced_is_scored_by_its_odds_against_another(scripted):
    assert reply_at_odds(scripted, math.exp(-25)).logprobs == pytest.approx((-5,))  # the other is favoured by 20


def test_a_probability_that_rounds_to_zero_is_an_error_and_no_score(scripted):
    reply = reply_at_odds(scripted, 0)

    assert (reply.status, reply.detail) == ("error", "it does not give the logprob of every token")
