"""The readers of streams: any bytes give a reply or a Fault, in bounded memory, and the same however they arrive."""

import json
import subprocess
import sys
from itertools import count, pairwise

import msgspec
import pytest
from hypothesis import given, strategies as st
from scripted import event

import tryouts
from tryouts.wire.chat_completions import ChatStream
from tryouts.wire.faults import Fault
from tryouts.wire.ollama import OllamaStream


def assembled(pieces):
    reading = ChatStream()
    for piece in pieces:
        reading.feed(piece, 1.0)
    return tryouts.Attempt.from_replies([reading.reply(1.0)])


@given(st.lists(st.text(min_size=1) | st.just("\u2028é\r\n"), min_size=1), st.sampled_from([b"\n", b"\r\n"]), st.data())
def test_text_is_the_same_however_the_stream_is_split(words, newline, data):
    whole = b": ping\n\n".join([*(event({"content": word}) for word in words), event({}, "stop")]).replace(
        b"\n", newline
    )
    cuts = sorted(data.draw(st.sets(st.integers(0, len(whole)))) | {0, len(whole)})
    assert assembled(whole[start:end] for start, end in pairwise(cuts)).reply == "".join(words)


def test_two_tool_calls_at_one_index_with_object_arguments_are_both_read():
    calls = [{"index": 0, "function": {"name": "weather", "arguments": {"city": city}}} for city in ("Oslo", "Rome")]
    attempt = assembled([event({"tool_calls": [call]}) for call in calls] + [event({}, "stop")])
    assert [json.loads(call.arguments)["city"] for call in attempt.tool_calls] == ["Oslo", "Rome"]


def test_real_streams_are_read(fixtures):
    cold, tools = (
        assembled([(fixtures / "captures/llama-server" / name).read_bytes()])
        for name in ("chat-cold.sse", "chat-tool-call.sse")
    )

    assert (cold.reply, cold.tokens("prompt_tokens"), cold.tokens("output_tokens")) == (
        "The capital of France is Paris.",
        37,
        8,
    )
    assert [(call.name, list(json.loads(call.arguments))) for call in tools.tool_calls] == [("weather", ["city"])]


def test_decode_speed_leaves_out_the_wait_for_the_first_token():
    call = tryouts.Call(wall_s=4.5, first_token_s=2, last_token_s=4, chunks=101, output_tokens=101)
    assert call.decode_tps == 50
    assert tryouts.Call(wall_s=4, first_token_s=2, last_token_s=2, chunks=1, output_tokens=101).decode_tps is None


def timed(*arrivals):
    """The call of a stream whose pieces come at the given seconds."""
    reading = ChatStream()
    for seconds, data in arrivals:
        reading.feed(data, seconds)
    return reading.reply(9).call


def used(tokens, **more):
    return 9, event(usage={"completion_tokens": tokens} | more)


WORD = event({"content": "a"})


@pytest.mark.parametrize("field", ["reasoning", "reasoning_content"])
def test_the_first_token_is_the_first_reasoning_and_never_the_role(field):
    call = timed((0.01, event({"role": "assistant", "content": None})), (0.5, event({field: "hm"})), (4, WORD))
    assert (call.first_token_s, call.first_answer_s) == (0.5, 4)


def test_tokens_are_counted_by_the_server_and_not_by_chunks():
    assert timed(*((n, WORD) for n in range(25)), used(100)).decode_tps == 4


def test_chunks_that_a_proxy_delivers_together_do_not_raise_the_decode_rate():
    assert timed(*((n, WORD * 10) for n in range(4)), used(40)).decode_tps == 10


def test_reasoning_that_is_counted_but_never_sent_does_not_raise_the_decode_rate():
    usage = used(505, completion_tokens_details={"reasoning_tokens": 500})
    assert timed(*((n, WORD) for n in range(5)), usage).decode_tps == 1


@pytest.mark.parametrize(("sent", "kept"), [(12.0, 12), (-1, None), (10**30, None), ("12", None), (True, None)])
def test_a_count_that_makes_no_sense_is_unknown(sent, kept):
    assert timed((1, WORD), used(sent)).output_tokens == kept


def test_a_byte_order_mark_does_not_cost_the_first_token():
    assert assembled([b"\xef\xbb\xbf" + WORD, WORD]).reply == "aa"


ANY = st.recursive(
    st.none() | st.booleans() | st.integers(-(10**30), 10**30) | st.floats() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=2), inner, max_size=2),
    max_leaves=3,
)


def like(value):
    """The same, but that any field may be missing or hold anything."""
    if isinstance(value, dict):
        sound = st.fixed_dictionaries({}, optional={name: like(each) for name, each in value.items()})
    else:
        sound = st.lists(like(value[0]), min_size=1, max_size=2) if isinstance(value, list) else st.just(value)
    return st.integers(0, 9).flatmap(lambda die: ANY if die == 9 else sound)


SAID = {
    "content": "a",
    "reasoning": "b",
    "thinking": "b",
    "tool_calls": [{"index": 0, "id": "c", "function": {"name": "f", "arguments": {"x": 1}}}],
}
DETAILS = {"cached_tokens": 1, "reasoning_tokens": 1}
USAGE = {
    "prompt_tokens": 3,
    "completion_tokens": 2,
    "prompt_tokens_details": DETAILS,
    "completion_tokens_details": DETAILS,
}
EVENTS = {
    ChatStream: like(
        {
            "choices": [{"delta": SAID, "finish_reason": "stop"}],
            "usage": USAGE,
            "timings": {"n": 1},
            "model": "m",
            "error": None,
        }
    ),
    OllamaStream: like(
        {"message": SAID, "done": True, "done_reason": "stop", "eval_count": 2, "eval_duration": 9, "error": None}
    ),
}


def outcome(reader, pieces):
    """What would be stored, less the timings."""
    reading = reader()
    try:
        for seconds, piece in enumerate([*pieces, b"\n"]):
            reading.feed(piece, seconds)
    except Fault as fault:
        return str(fault)
    attempt = msgspec.json.decode(
        msgspec.json.encode(tryouts.Attempt.from_replies([reading.reply(1)])), type=tryouts.Attempt
    )
    assert 0 <= (attempt.tokens("output_tokens") or 0) < 2**63 and 0 <= (attempt.decode_tps or 0) < 2**63
    return attempt.reply, attempt.reasoning, attempt.tool_calls, attempt.tokens("output_tokens"), reading.is_complete


@pytest.mark.parametrize("reader", EVENTS)
@given(data=st.data())
def test_any_events_give_a_reply_or_a_fault_and_the_same_one_however_they_are_split(reader, data):
    lines = EVENTS[reader].map(lambda each: b"data: " * (reader is ChatStream) + json.dumps(each).encode() + b"\n")
    whole = b"".join(data.draw(st.lists(lines | lines | st.binary(max_size=9), max_size=5)))
    cuts = sorted(data.draw(st.sets(st.integers(0, len(whole)))) | {0, len(whole)})

    assert outcome(reader, [whole[start:end] for start, end in pairwise(cuts)]) == outcome(reader, [whole])


@pytest.mark.parametrize(
    "line",
    [
        b'data: {"error": {"a": %b}}',
        b'data: {"timings": {"a": %b}}',
        b'data: {"choices": [{"delta": {"tool_calls": [{"function": {"arguments": {"a": %b}}}]}}]}',
    ],
)
def test_nesting_of_any_depth_gives_a_reply_or_a_fault(line):
    for depth in (*range(sys.getrecursionlimit() - 150, sys.getrecursionlimit()), 100_000):
        assert outcome(ChatStream, [line % (b"[" * depth + b"]" * depth)])


BLOCK = "x" * 60_000
ENDLESS = {
    "line": lambda _: BLOCK.encode(),
    "text": lambda _: event({"content": BLOCK}),
    "comments": lambda _: f": {BLOCK}\n".encode(),
    "arguments": lambda _: event({"tool_calls": [{"index": 0, "function": {"arguments": BLOCK}}]}),
    "tool calls": lambda n: event({"tool_calls": [{"index": 1000 * n + each} for each in range(1000)]}),
}


@pytest.mark.parametrize("piece", ENDLESS.values(), ids=ENDLESS)
def test_a_stream_without_end_is_refused_for_good(piece):
    with pytest.raises(Fault, match=r"larger than|more than") as caught:
        assembled(map(piece, count()))
    assert caught.value.kind == "rejected"


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux holds a process to a cap on its memory")
def test_a_run_ends_within_a_cap_on_memory_whatever_the_server_sends(scripted, table):
    floods = {name: [piece(0)] * 2300 for name, piece in ENDLESS.items() if name != "tool calls"}
    floods["small objects"] = [b'data: {"choices": [{"delta": {"tool_calls": [%b{}]}}]}\n' % (b"{}," * 2_700_000)]
    floods["body"] = (200, {"choices": [BLOCK] * 1000})
    server = scripted(lambda request: floods[request["messages"][-1]["content"]])
    run = [sys.executable, "-m", "tryouts", "run", server.url, "--tasks", table([(name, "1") for name in floods])]

    done = subprocess.run(["prlimit", "--data=600000000", *run, "--no-stop-loops"], capture_output=True, text=True)

    assert "Traceback" not in done.stderr
    assert [row.status for row in tryouts.rows()] == ["error"] * len(floods)


@pytest.mark.parametrize(
    ("pieces", "status"),
    [
        ([event({"content": "4"}), b'event: error\ndata: {"message": "boom"}\n\n'], "error"),
        ([event({"content": "4"}), b'data: {"object": "error", "message": "boom", "code": 500}\n\n'], "error"),
        ([event({"content": "4"}, "insufficient_system_resource")], "error"),
        ([], "error"),
        ([event({"content": "so 42 and"}, "max_tokens")], "cut_off"),
        ([b"event: message\n", event({"content": "42"})], "completed"),
    ],
)
def test_how_a_stream_ends_decides_whose_trouble_it_is(scripted, table, pieces, status):
    tryouts.run(scripted([*pieces, b"data: [DONE]\n\n"]).url, table([("Q", "42")]))
    assert next(tryouts.rows()).status == status
