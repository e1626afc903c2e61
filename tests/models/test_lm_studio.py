"""LM Studio and vLLM, against stand-ins that answer as their docs say. Neither has been run."""

import pytest
from serving import FRANCE, converse

from tryouts import Settings

MODEL = {"key": "scripted", "quantization": {"name": "Q4_0"}, "size_bytes": 9, "max_context_length": 8192}


class Loads(dict):
    """Routes that keep the order in which they were asked for."""

    def __init__(self, routes):
        super().__init__(routes)
        self.asked = []

    def get(self, path):
        self.asked.append(path)
        return super().get(path)


def lm_studio(scripted, instances):
    listing = {"models": [MODEL | {"loaded_instances": instances}]}
    server = scripted(routes={"/api/v1/models": listing, "/api/v1/models/load": {"instance_id": "scripted"}})
    server.routes = Loads(server.routes)
    return server


def test_a_model_that_lm_studio_has_not_loaded_is_loaded_and_then_unloaded(scripted):
    server = lm_studio(scripted, [])

    served, [attempt], _ = converse(server.url, FRANCE, settings=Settings())

    assert (served.runtime, served.quant, served.context, attempt.reply) == ("lm-studio", "Q4_0", 8192, "ok")
    assert [path for path in server.routes.asked if "load" in path] == ["/api/v1/models/load", "/api/v1/models/unload"]


def test_an_instance_that_the_user_loaded_is_recorded_as_it_is_and_stays(scripted):
    server = lm_studio(scripted, [{"id": "scripted", "config": {"context_length": 4096, "parallel": 4}}])

    served, [attempt], _ = converse(server.url, FRANCE, settings=Settings(context=8192))

    assert (served.context, served.slots) == (4096, 4) and "context is not applied" in attempt.calls[0].notes[0]
    assert not any("load" in path for path in server.routes.asked)


@pytest.mark.parametrize(("thinking", "effort"), [(False, "none"), (True, "medium"), (None, None)])
def test_lm_studio_is_told_whether_to_think_in_the_one_field_that_it_reads(scripted, thinking, effort):
    server = lm_studio(scripted, [])

    converse(server.url, FRANCE, settings=Settings(thinking=thinking))

    assert server.requests[0].get("reasoning_effort") == effort


def test_the_embedding_model_that_comes_with_lm_studio_is_no_second_choice(scripted):
    server = lm_studio(scripted, [])
    server.routes["/v1/models"]["data"].insert(0, {"id": "text-embedding-nomic-embed-text-v1.5"})

    assert converse(server.url, settings=Settings())[0].model == "scripted"


def test_an_older_lm_studio_is_recognised_too(scripted):
    entry = {"id": "scripted", "compatibility_type": "mlx", "quantization": "4bit", "loaded_context_length": 2048}

    served, _, _ = converse(scripted(routes={"/api/v0/models": {"data": [entry]}}).url, settings=Settings())

    assert (served.runtime, served.quant, served.context) == ("lm-studio", "4bit", 2048)


def test_vllm_tells_its_weights_and_context_and_takes_a_reasoning_budget(scripted):
    entry = {"id": "m", "owned_by": "vllm", "root": "/models/Qwen3-4B", "max_model_len": 16384}
    server = scripted(routes={"/v1/models": {"data": [entry]}, "/version": {"version": "0.36.0"}})

    served, _, _ = converse(server.url, FRANCE, settings=Settings(reasoning_budget=64))

    assert (served.runtime, served.build, served.weights, served.context) == ("vllm", "0.36.0", "Qwen3-4B", 16384)
    assert server.requests[0]["thinking_token_budget"] == 64
