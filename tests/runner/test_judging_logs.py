"""The judge and `review`, where the reference is a logged reply."""

import json
import random
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
from judges import reviews, scores, section, verdict
from scripted import stream

import tryouts

TOOL = {"type": "function", "function": {"name": "find", "parameters": {"type": "object"}}}
LOGGED = "Your parcel left Bergen today, and it should be with you by Friday at the latest."


@pytest.fixture
def serve(scripted):
    return lambda **replies: [f"{name}={scripted(reply).url}" for name, reply in replies.items()]


def prefers_merit(request):
    first, second = (
        text.count("splendid") - text.count("dull") for text in (section(request, f"Reply {n}") for n in "12")
    )
    return verdict("equal" if first == second else "1" if first > second else "2")


def write_log(reply):
    call = {"id": "c", "type": "function", "function": {"name": "find", "arguments": '{"id":7}'}}
    messages = [
        {"role": "user", "content": "Where is parcel 7?"},
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c", "content": "left Bergen"},
    ]
    exchange = {
        "request": {"model": "hosted", "messages": messages, "tools": [TOOL]},
        "response": {"choices": [{"message": {"role": "assistant"} | reply, "finish_reason": "stop"}]},
    }
    Path("log.jsonl").write_text(json.dumps(exchange))
    return "log.jsonl"


def picks(text):
    """A user who takes the reply that holds this text to be the right one."""
    return lambda blind: "1" if text in blind.texts["Reply 1"] else "2"


def test_the_judge_compares_with_the_log_blind_and_in_both_orders(serve, scripted):
    judge, log = scripted(prefers_merit), write_log({"content": LOGGED})
    candidates = serve(echo=LOGGED, higher="A splendid one.", level="On its way.", lower="A dull one.")
    tryouts.run(candidates, log, judge=judge.url)

    assert scores() == {"echo": 1, "higher": 1, "level": 1, "lower": 0}
    assert Counter(section(request, "Reply 1") == LOGGED for request in judge.requests) == {True: 3, False: 3}
    assert section(judge.requests[0], "Earlier turns").endswith('assistant: find({"id":7})\n\ntool: left Bergen')
    assert not re.search(r"hosted|\blog|Reference|higher|lower", str(judge.requests))
    assert tryouts.run(candidates, log, judge=judge.url).ok and len(judge.requests) == 6


@pytest.mark.parametrize("place", ["1", "2"])
def test_a_judge_that_goes_by_position_leaves_the_reply_to_the_user(serve, scripted, place):
    tryouts.run(serve(lower="A dull one."), write_log({"content": LOGGED}), judge=scripted(verdict(place)).url)
    assert [(row.status, row.score) for row in tryouts.rows()] == [("unsure", None)]

    assert tryouts.review(picks("Bergen"), disagreements=True).graded == 1
    assert scores() == {"lower": 0}
    assert reviews().sample == []


def test_what_the_judge_finds_equal_to_a_wrong_log_is_wrong(serve, scripted):
    candidates = serve(echo=LOGGED, level="On its way.", lower="A dull one.")
    tryouts.run(candidates, write_log({"content": LOGGED}), judge=scripted(prefers_merit).url)
    tryouts.review(picks("dull"), disagreements=True)

    assert scores() == {"echo": 0, "level": 0, "lower": 1}


def calling(arguments):
    return stream(tool_calls=[("find", arguments)])


@pytest.fixture
def wrong_log():
    return write_log({"tool_calls": [{"id": "d", "function": {"name": "find", "arguments": '{"id":8}'}}]})


def test_a_candidate_can_beat_a_log_of_tool_calls(serve, wrong_log):
    tryouts.run(serve(echo=calling('{"id": 8}'), right=calling('{ "id": 9 }')), wrong_log)
    shown = []
    tryouts.review(lambda blind: shown.append(blind.texts) or picks("9")(blind))
    tryouts.regrade()
    tryouts.run(serve(late_echo=calling('{"id":8}'), late_right=calling('{"id":9}')), wrong_log)

    assert [{texts["Reply 1"], texts["Reply 2"]} for texts in shown] == [{'find({"id": 8})', 'find({"id": 9})'}]
    assert scores() == {"echo": 0, "right": 1, "late_echo": 0, "late_right": 1}
    assert tryouts.review(picks("8")).graded == 0

    tryouts.review(picks("8"), again=True)
    assert scores() == {"echo": 1, "right": 0, "late_echo": 1, "late_right": 0}


@pytest.mark.parametrize(("key", "score"), [(b"b", 1), (b"neither", 0)])
def test_the_command_asks_which_reply_is_right(serve, wrong_log, key, score):
    tryouts.run(serve(echo=calling('{"id": 8}'), other=calling('{"id": 9}')), wrong_log)

    done = subprocess.run([sys.executable, "-m", "tryouts", "review"], input=key + b"\n", capture_output=True)

    assert b"Which is right? [1], [2], [b]oth, [n]either, [s]kip or [q]uit" in done.stdout
    assert scores() == {"echo": score, "other": score}


def test_the_log_is_shown_in_either_place(serve, wrong_log):
    tryouts.run(serve(other=calling('{"id": 9}')), wrong_log)
    firsts = set()
    random.seed(0)
    for _ in range(10):
        tryouts.review(lambda blind: firsts.add(blind.texts["Reply 1"]) or "skip")

    assert len(firsts) == 2
