"""Streams that are not as OpenAI writes them."""

import json

import pytest
from hypothesis import given, strategies as st
from scripted import event

from tryouts.wire.chat_completions import ChatStream
from tryouts.wire.faults import Fault
from tryouts.wire.stream import Habits

DONE = b"data: [DONE]\n\n"


def read(*events, habits=None):
    stream = ChatStream()
    stream.habits = habits or Habits()
    for seconds, data in enumerate((*events, DONE), 1):
        stream.feed(data, seconds)
    return stream.reply(9)


def deltas(*texts, field="content"):
    return [event({field: text}) for text in texts]


@pytest.mark.parametrize(
    "events",
    [
        [*deltas("4", "2"), event({"content": "42"}, "stop")],
        [*deltas("42"), event({"content": "42"}, "stop")],
        [*deltas("42"), event({}, "stop"), *deltas("42")],
        [*deltas("42"), event(choices=[{"message": {"content": "42"}, "finish_reason": "stop"}])],
        [*deltas("4", "2"), event(choices=[{"delta": {}, "message": {"content": "42"}, "finish_reason": "stop"}])],
        [event({"role": "assistant"}), event(choices=[{"message": {"content": "42"}, "finish_reason": "stop"}])],
        [*deltas("4", "42"), event({}, "stop")],
        [*deltas("4", "42", "42"), event({"content": "42"}, "stop")],
    ],
)
def test_text_that_is_sent_again_is_read_once(events):
    assert read(*events).text == "42"


@given(st.lists(st.text("ab ", min_size=1, max_size=3), min_size=1))
def test_cumulative_text_and_reasoning_are_read_once(tokens):
    totals = ["".join(tokens[:count]) for count in range(1, len(tokens) + 1)]
    reply = read(*deltas(*totals, field="reasoning_content"), *deltas(*totals), event({}, "stop"))
    assert (reply.reasoning, reply.text) == (totals[-1], totals[-1])


@pytest.mark.parametrize("tokens", [["1", "1"], ["ha", "ha", "!"], ["4", "42", "0"], ["#", "##", " Title"]])
def test_tokens_that_only_look_like_a_repeat_are_kept(tokens):
    assert read(*deltas(*tokens[:-1]), event({"content": tokens[-1]}, "stop")).text == "".join(tokens)


@given(st.lists(st.text("12", min_size=1, max_size=2), min_size=1, max_size=2))
def test_a_server_that_has_sent_plain_deltas_is_taken_at_its_word(tokens):
    habits = Habits()
    read(*deltas("Hello", "!"), event({}, "stop"), habits=habits)
    assert read(*deltas(*tokens[:-1]), event({"content": tokens[-1]}, "stop"), habits=habits).text == "".join(tokens)


def test_a_router_may_stream_each_reply_in_another_way():
    habits = Habits()
    replies = [("Hello", "!", ""), ("It", "It is", "It is 42"), ("It is", " 42", "It is 42")]
    texts = [read(*deltas(*first), event({"content": last}, "stop"), habits=habits).text for *first, last in replies]
    assert texts == ["Hello!", "It is 42", "It is 42"]


def test_a_server_that_has_repeated_a_reply_does_so_with_one_letter_too():
    habits = Habits()
    read(*deltas("Hello", "!"), event({"content": "Hello!"}, "stop"), habits=habits)
    assert read(*deltas("B"), event({"content": "B"}, "stop"), habits=habits).text == "B"


def test_a_tool_call_that_is_sent_again_is_read_once():
    def call(**function):
        return {"tool_calls": [{"index": 0, "id": "a", "function": function}]}

    parts = [call(name="f", arguments='{"x":'), call(arguments=" 1}"), call(name="f", arguments='{"x": 1}')]
    assert [call.arguments for call in read(*map(event, parts)).tool_calls] == ['{"x": 1}']


@pytest.mark.parametrize(
    "part",
    [
        {"type": "thinking", "thinking": [{"type": "text", "text": "36?"}]},  # Mistral
        {"type": "thinking", "thinking": "36?"},
        {"type": "reasoning", "text": "36?"},
        {"type": "reasoning", "summary": [{"type": "summary_text", "text": "36?"}]},
        {"type": "text", "text": "36?", "thought": True},
    ],
)
def test_reasoning_in_a_content_part_is_neither_graded_nor_timed_as_the_wait(part):
    reply = read(*deltas([part], [{"type": "text", "text": "42"}]))
    assert (reply.reasoning, reply.text, reply.call.first_token_s, reply.call.first_answer_s) == ("36?", "42", 1, 2)


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_an_event_may_span_lines(newline):
    lines = json.dumps({"choices": [{"delta": {"content": "4"}}]}, indent=1).splitlines()
    spanning = "".join(f"data: {line}{newline}: ping{newline}" for line in lines) + newline
    assert read(spanning.encode(), *deltas("2")).text == "42"


def test_an_event_that_breaks_off_is_a_fault():
    with pytest.raises(Fault, match="not one of this API"):
        read(b'data: {"choices": [{"delta": {"content": "4\n\n', *deltas("2"))


@pytest.mark.parametrize(
    "last",
    [
        {"message": {"tool_calls": [{"index": 7, "function": {"name": "f", "arguments": "{}"}}]}},
        {"message": {"tool_calls": [{"function": {"name": "f"}}, {"function": {"name": "g"}}]}},
        {"delta": {"tool_calls": [{"function": {"arguments": ""}}, {"function": {"arguments": ""}}]}},
        {"response": "a field of the choice"},
    ],
)
def test_unknown_fields_stay_with_their_tool_call_whatever_the_next_event_holds(last):
    stream = ChatStream()
    stream.extra = {}
    first = event({"tool_calls": [{"function": {"name": "f", "arguments": "{}"}, "signature": "s"}]})

    stream.feed(first + event(choices=[last]) + event({}, "stop"), 1)

    assert [(call.name, call.extra) for call in stream.reply(1).tool_calls] == [("f", {"signature": "s"})]
