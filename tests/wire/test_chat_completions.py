"""What a client sends through us arrives unchanged, and so does what the server answers."""

import json

import pytest
from cadres import cadre, user  # noqa: F401
from hypothesis import given, strategies as st
from scripted import event

from tryouts.wire.chat_completions import ChatResponder, encode_request
from tryouts.wire.responder import decode_body

# ruff: noqa: F811

UNKNOWN = st.dictionaries(
    st.sampled_from(["cache_control", "x", "name"]), st.integers() | st.lists(st.text(max_size=2))
)
TEXT = st.text(max_size=4)


def with_unknown(**fields):
    return st.builds(lambda known, unknown: known | unknown, st.fixed_dictionaries(fields), UNKNOWN)


PART = st.one_of(
    with_unknown(type=st.just("text"), text=TEXT),
    with_unknown(type=st.just("image_url"), image_url=with_unknown(url=TEXT)),
    with_unknown(type=st.just("input_audio")),
)
IMAGE = {"type": "image_url", "image_url": {"url": "data:,"}}
CALL = with_unknown(id=TEXT, type=st.just("function"), function=st.just({"name": "f", "arguments": "{"}))
MESSAGE = st.one_of(
    with_unknown(role=st.just("user"), content=TEXT | st.lists(PART, max_size=3).map(lambda parts: [*parts, IMAGE])),
    with_unknown(role=st.just("assistant"), content=TEXT, tool_calls=st.lists(CALL, min_size=1, max_size=2)),
    with_unknown(role=st.just("tool"), content=TEXT, tool_call_id=TEXT),
)


@given(with_unknown(messages=st.lists(MESSAGE, min_size=1, max_size=3), max_tokens=st.integers(1, 9)))
def test_a_request_is_written_as_it_was_read_with_its_unknown_fields(body):
    written = encode_request(ChatResponder("m").decode(body).request, "m", {})

    assert {name: written[name] for name in body} == body


def test_half_an_emoji_is_replaced_and_a_whole_one_kept():
    body = rb'{"messages": [{"role": "user", "content": "\ud83d\ude00 \ud83d \\ud83d"}]}'

    assert ChatResponder("m").decode(decode_body(body)).request.messages[0].text == "\U0001f600 \ufffd \\ud83d"


@pytest.mark.parametrize("is_streamed", [False, True])
def test_unknown_fields_pass_through_the_cadre_both_ways(cadre, is_streamed):
    def chunk(token, **delta):
        choice = {"index": 0, "delta": {"content": token} | delta, "logprobs": {"content": [{"token": token}]}}
        return f"data: {json.dumps({'choices': [choice]})}\n\n".encode()

    call = {"index": 0, "id": "c", "function": {"name": "f", "arguments": "{}"}, "signature": "s"}
    served = cadre([chunk("a"), chunk("b", mood="calm", tool_calls=[call]), event({}, "stop")])
    fields = {"chat_template_kwargs": {"enable_thinking": False}, "novel": [1]}

    reply = served.chat(user("Hi") | {"name": "ann"}, stream=is_streamed, extra_body=fields)

    choices = [piece.choices[0] for piece in reply] if is_streamed else reply.choices
    message = choices[-2].delta if is_streamed else choices[0].message
    assert [entry.token for entry in choices[-1].logprobs.content] == ["a", "b"]
    assert (message.mood, message.tool_calls[0].signature) == ("calm", "s")
    sent = served.large.requests[0]
    assert (sent["novel"], sent["messages"][-1]["name"]) == ([1], "ann")
    assert sent["chat_template_kwargs"]["enable_thinking"] is False
