"""MLX. The slow tests need the mlx extra."""

import json
from pathlib import Path

import pytest
from serving import FRANCE, converse, have_ended, padded

import tryouts
from tryouts import Settings
from tryouts.demo.models import REPOSITORY

MODEL = REPOSITORY.format(size="135M")


@pytest.fixture
def captured(fixtures, scripted):
    """A server that answers as a real one did, with a model of the Hub's cache listed before its own."""
    folder = fixtures / "captures/mlx-lm"
    listing, whole = (json.loads((folder / name).read_text()) for name in ("models.json", "chat-cached.json"))
    listing["data"].insert(0, listing["data"][0] | {"id": "org/other"})
    return scripted(
        lambda request: [(folder / "chat.sse").read_bytes()] if request.get("stream") else (200, whole),
        routes={"/v1/models": listing, "/health": {"status": "ok"}},
        probes=True,
    )


def test_a_running_server_is_asked_for_the_model_that_it_was_started_with(captured):
    served, [attempt], _ = converse(captured.url, FRANCE, settings=Settings())

    assert (served.runtime, served.model, served.build) == ("mlx", "smol", "0.32.2-0.32.5")
    assert attempt.reply == "The capital of"
    assert {request["model"] for request in captured.requests} == {"default_model"}


@pytest.mark.parametrize(("temperature", "seed"), [(0, None), (0.7, 5)])
def test_a_seed_which_would_end_batching_is_sent_only_where_it_decides_something(captured, temperature, seed):
    converse(captured.url, FRANCE, settings=Settings(temperature=temperature), seed=5)

    assert captured.requests[-1].get("seed") == seed


@pytest.mark.slow
def test_a_model_from_the_hub_answers_is_held_to_its_context_and_is_stopped():
    served, [fits, too_long], pids = converse(
        f"mlx:{MODEL}", FRANCE, padded(24), settings=Settings(context=48, max_tokens=7, kv_cache="q8_0")
    )

    assert "Paris" in fits.reply and fits.calls[0].prompt_tokens == 37 and fits.decode_tps > 0
    assert too_long.status == "context_overflow"
    assert (served.weights, served.quant, served.context) == ("SmolLM2-135M-Instruct", "bfloat16", 48)
    assert "--kv-bits 8" in served.arguments and served.weights_sha256
    assert have_ended(pids)


@pytest.mark.slow
def test_a_model_that_cannot_be_loaded_fails_with_the_reason():
    Path("odd").mkdir()
    Path("odd/config.json").write_text('{"model_type": "unheard_of"}')
    Path("odd/model.safetensors").write_bytes(b"\2\0\0\0\0\0\0\0{}")

    assert "unheard_of" in tryouts.run("mlx:odd", "capitals").failures["mlx:odd"]
