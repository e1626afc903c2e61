"""What a request sets reaches the model, and what its server answers comes back."""

import json

import openai
import pytest
from cadres import cadre, user  # noqa: F401
from scripted import stream

from tryouts import Settings

# ruff: noqa: F811
HELLO = user("Hi")
OWN = Settings(temperature=0.2, thinking=True, extra={"top_k": 20, "chat_template_kwargs": {"style": "terse"}})


@pytest.mark.parametrize("without", [(), ["care"]])
@pytest.mark.parametrize(
    "fields",
    [
        {"chat_template_kwargs": {"enable_thinking": False}},
        {"chat_template_kwargs": {"enable_thinking": False}, "reasoning_effort": "medium"},
        {"chat_template_kwargs": {"reasoning_effort": "medium", "style": "long"}},
        {"reasoning_effort": "medium"},
        {"reasoning_effort": "ultra"},
        {"thinking_budget_tokens": 5000},
        {"temperature": 0, "top_k": 1, "seed": 0, "max_tokens": 3, "stop": ["x"], "novel": {"a": [1]}},
    ],
)
def test_the_fields_of_a_request_come_before_the_models_own_and_ours(cadre, fields, without):
    served = cadre(without=without, settings=OWN)
    served.streamed(system := {"role": "system", "content": "Be brief.", "name": "rules"}, HELLO, extra_body=fields)

    sent, template = served.large.requests[0], fields.get("chat_template_kwargs", {})
    assert sent["messages"] == [system, HELLO]
    assert ({"style": "terse"} | template).items() <= sent.pop("chat_template_kwargs").items()
    assert (sent | {"chat_template_kwargs": template}).items() >= ({"temperature": 0.2, "top_k": 20} | fields).items()


def test_without_care_a_chat_is_passed_on_as_it_is(cadre):
    parts = [{"type": "text", "text": "a"}, {"type": "text", "text": "b"}]
    fields = {"messages": [{"role": "developer", "content": parts}], "max_completion_tokens": 9, "stop": None}
    answer = {"id": "theirs", "choices": [{"message": {"content": None}, "finish_reason": "odd"}]}
    served = cadre((200, answer), without=["care"])

    assert served.client.post("/chat/completions", body=fields, cast_to=object) == answer
    assert served.large.requests == [fields | {"model": "whale"}]


def test_several_replies_and_each_tokens_logprobs_stream_back_from_the_large_model(cadre):
    chunks = [{"choices": [{"index": n, "logprobs": {"content": [{"token": "a"}]}}]} for n in (0, 1)]
    events = "".join(f"data: {json.dumps(chunk)}\n\n" for chunk in chunks).encode()
    served = cadre([events[:30], 0.01, events[30:]], "small", settings=Settings(max_tokens=7, system="Be brief."))

    for fields in ({"n": 2}, {"logprobs": True}):
        assert [each.to_dict() for each in served.chat(user("What is one?"), stream=True, **fields)] == chunks
        assert served.large.requests[-1].items() >= (fields | {"max_tokens": 7}).items()
        assert served.large.requests[-1]["messages"][0] == {"role": "system", "content": "Be brief."}


@pytest.mark.parametrize("is_streamed", [False, True])
def test_the_fields_beside_the_choices_come_back(cadre, is_streamed):
    usage = {"prompt_tokens": 3, "completion_tokens": 1, "completion_tokens_details": {"reasoning_tokens": 0}}
    more = {"timings": {"predicted_ms": 2.5}, "system_fingerprint": "b1"}
    reply = cadre(stream("Hi", finish="content_filter", usage=usage, **more)).chat(HELLO, stream=is_streamed)

    last = list(reply)[-1] if is_streamed else reply
    assert last.to_dict().items() >= (more | {"usage": usage | {"total_tokens": 4}}).items()
    assert last.choices[0].finish_reason == "content_filter"


def test_a_field_that_the_server_rejects_is_dropped_only_if_it_is_ours(cadre):
    def respond(request):
        unknown = [name for name in ("chat_template_kwargs", "top_k") if name in request]
        return (400, {"error": f"Unknown parameter: {unknown[0]}"}) if unknown else "ok"

    served = cadre(respond)

    assert served.streamed(HELLO) == "ok"
    for fields in ({"top_k": 1}, {"chat_template_kwargs": {"enable_thinking": False}}):
        with pytest.raises(openai.BadRequestError, match=next(iter(fields))):
            served.streamed(HELLO, extra_body=fields)


def test_thinking_that_a_client_of_anthropics_api_turns_off_stays_off(cadre):
    served, fields = cadre(), {"thinking": {"type": "disabled"}, "output_config": {"effort": "high"}}
    served.client.post("/messages", body={"messages": [HELLO], "max_tokens": 9} | fields, cast_to=object)

    assert served.large.requests[0]["chat_template_kwargs"] == {"enable_thinking": False}
