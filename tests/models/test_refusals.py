"""Servers' errors, in their own words, and whose fault each is."""

import asyncio
import json
import ssl

import pytest
import truststore
from scripted import event, llama_props, prompt_of, stream

import tryouts
from tryouts import Settings
from tryouts.models.endpoint import open_endpoint
from tryouts.wire.faults import classify_error

MISMATCH = "The model produced output that does not match the expected {} format"


def error(status, message, **more):
    return status, {"error": {"message": message, **more}}


@pytest.mark.parametrize(
    "failure", [error(500, MISMATCH.format("peg-native")), [event(error=MISMATCH.format("peg-gemma4"))]]
)
def test_a_reply_that_stays_out_of_form_costs_the_model_its_point(scripted, table, failure):
    server = scripted(lambda request: failure if prompt_of(request) == "bad" else "1")
    (summary,) = tryouts.run(server.url, table([("good", "1"), ("bad", "1")])).summaries

    seeds = [request["seed"] for request in server.requests if prompt_of(request) == "bad"]
    assert (summary.score.mean, summary.statuses) == (0.5, {"completed": 1, "invalid_answer": 1})
    assert seeds == seeds[:1] * 2


def test_a_reply_that_is_out_of_form_only_in_company_is_asked_again_alone(scripted, table):
    async def respond(_):
        await asyncio.sleep(0.05)
        return error(500, MISMATCH.format("peg-native")) if server.active > 1 else "1"

    server = scripted(respond, routes=llama_props(slots=4))
    result = tryouts.run(server.url, table([(f"Q{n}", "1") for n in range(8)]))
    assert (server.peak, result.summaries[0].score.mean) == (4, 1)


@pytest.mark.parametrize("words", [[], [event({"content": "No no no"})]])
def test_a_reply_that_the_server_ends_for_repeating_itself_is_a_loop(scripted, table, words):
    ended = "prediction aborted, token repeat limit reached"
    server = scripted([*words, event(error=ended)] if words else (500, {"error": ended}))
    tryouts.run(server.url, table([("Q", "1")]))
    assert ([(row.status, row.score) for row in tryouts.rows()], len(server.requests)) == ([("loop", 0)], 1)


@pytest.mark.parametrize(
    "refusal",
    [
        error(400, "System role not supported"),
        error(500, "Jinja Exception: Conversation roles must alternate user/assistant/user/assistant/..."),
        (404, {"error": "Only user and assistant roles are supported!"}),
        error(400, "Developer instruction is not enabled for models/gemma-3-27b-it"),
        error(400, "Unsupported value: 'messages[0].role' does not support 'system' with this model."),
    ],
)
def test_a_system_prompt_that_is_refused_is_folded_into_the_first_turn(scripted, table, refusal):
    server = scripted(lambda request: refusal if request["messages"][0]["role"] == "system" else "1")
    tryouts.run(server.url, table([("Q", "1"), ("R", "1")]), settings=Settings(system="Be brief."))

    assert sorted(map(prompt_of, server.requests[1:])) == ["Be brief.\nQ", "Be brief.\nR"]
    assert [(row.score, "folded into the first turn" in row.notes[0]) for row in tryouts.rows()] == [(1, True)] * 2


def test_a_model_with_no_system_role_can_judge(scripted, table):
    def judge(request):
        return (
            error(400, "System role not supported")
            if request["messages"][0]["role"] == "system"
            else '{"grade": "good", "reason": "Fine."}'
        )

    tryouts.run(scripted("A poem").url, table([("Write a poem",)], header=["prompt"]), judge=scripted(judge).url)
    assert [row.score for row in tryouts.rows()] == [1]


@pytest.mark.parametrize("cap", [None, 5])
def test_a_server_that_takes_no_small_cap_gets_its_smallest(scripted, table, cap):
    words = "Invalid 'max_output_tokens': integer below minimum value. Expected a value >= 16, but got 5 instead."
    refusal = error(
        400, "Provider returned error", metadata={"raw": json.dumps({"error": {"message": words}}, indent=2)}
    )
    server = scripted(lambda request: refusal if request["max_tokens"] < 16 else "1", probes=True)

    assert tryouts.run(server.url, table([("Q", "1")]), settings=Settings(max_tokens=cap)).summaries[0].score.mean == 1
    assert server.requests[-1]["max_tokens"] == (16 if cap else 8192)
    assert "below minimum value" in str(classify_error(refusal[1]["error"], 400))


def test_a_cap_that_does_not_fit_vllm_s_context_is_left_out(scripted, table):
    refusal = error(
        400,
        "You passed 12 input tokens and requested 8192 output tokens. However, the model's context length is only 8192 "
        "tokens, resulting in a maximum input length of 0 tokens. Please reduce the length of the input prompt.",
    )
    server = scripted(lambda request: refusal if "max_tokens" in request or prompt_of(request) == "long" else "1")
    tryouts.run(server.url, table([("short", "1"), ("long", "1")]))
    assert sorted((row.status, row.score) for row in tryouts.rows()) == [("completed", 1), ("context_overflow", 0)]


@pytest.mark.parametrize("reply", ["1", error(401, "Invalid API key")])
def test_a_key_that_only_the_list_of_models_refuses_is_good(scripted, table, monkeypatch, reply):
    monkeypatch.setenv("KEY", "sk-good")
    server = scripted(reply, routes={"/v1/models": error(401, "Invalid bearer token")}, probes=True)

    def run(source):
        return tryouts.run(tryouts.Candidate(source=source, api_key_env="KEY"), table([("Q", "1")]))

    with pytest.raises(tryouts.UsageError, match="URL#MODEL"):
        run(server.url)
    result = run(f"{server.url}#claude")
    assert result.ok if reply == "1" else "Check the API key" in result.failures["claude"]


def test_a_hosted_server_is_checked_against_the_system_s_certificates():
    async def context():
        async with open_endpoint("https://127.0.0.1/v1") as endpoint:
            return endpoint.http.connector._ssl

    used = asyncio.run(context())
    assert isinstance(used, truststore.SSLContext) and used.verify_mode == ssl.CERT_REQUIRED


def test_an_answer_that_is_all_in_the_reasoning_is_shown_with_its_cause(scripted, table):
    routes = {"/v1/models": {"data": [{"id": "m", "owned_by": "vllm"}]}}
    tryouts.run(scripted(stream("", reasoning="It is Oslo."), routes=routes).url, table([("Q", "Oslo")]))

    (row,) = tryouts.rows()
    assert (row.status, row.score) == ("invalid_answer", 0)
    assert "--reasoning-parser" in row.reason and "It is Oslo." in row.reason
