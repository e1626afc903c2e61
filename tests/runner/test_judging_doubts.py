"""The judge and `review` on unsure replies and beside a log, the random sample, and the judge inside a race."""

import asyncio
import json
import random
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
from pictures import draw_receipt, images_in
from scripted import llama_props, prompt_of, stream

import tryouts
from tryouts.store.database import open_store
from tryouts.store.judgements import read_reviews

HEDGES = """
from tryouts import Case, Check, Message, Score

class Knows(Check, frozen=True):
    def score(self, case, attempt):
        return Score.of(attempt.answer == "Oslo", "no") if attempt.answer in KNOWN else Score.unsure("who knows?")

def cases(seed):
    return [Case(id="1", messages=(Message("user", "Which city?"),), expected="Oslo", check=Knows())]
"""
TOOL = {"type": "function", "function": {"name": "find", "parameters": {"type": "object"}}}
LOGGED = "Your parcel left Bergen today, and it should be with you by Friday at the latest."


def verdict(grade):
    return json.dumps({"reason": "that is how I see it", "grade": grade})


def section(request, heading):
    return re.search(rf"=== {heading} \w+ ===\n(.*?)\n=== End", prompt_of(request), re.S)[1]


def by_quality(request):
    return verdict("good" if "splendid" in section(request, "Reply") else "bad")


def prefers_merit(request):
    first, second = (
        text.count("splendid") - text.count("dull") for text in (section(request, f"Reply {n}") for n in "12")
    )
    return verdict("equal" if first == second else "1" if first > second else "2")


def scores():
    return {row.candidate: row.score for row in tryouts.rows()}


def reviews(candidate=1):
    with open_store() as db:
        return read_reviews(db, candidate, 1)


@pytest.fixture
def serve(scripted):
    return lambda **replies: [f"{name}={scripted(reply).url}" for name, reply in replies.items()]


def hedges(*known):
    Path("hedges").mkdir(exist_ok=True)
    Path("hedges/task.toml").write_text('title = "Hedges"\nversion = 1\n')
    Path("hedges/task.py").write_text(HEDGES.replace("KNOWN", repr(known)))
    return "./hedges"


def test_only_unsure_replies_go_to_the_judge_and_its_grade_lasts_until_the_rules_can_tell(serve, scripted):
    candidates, judge = serve(sure="Oslo", vague="Christiania", twin="Christiania"), scripted(verdict("good"))
    tryouts.run(candidates, hedges("Oslo"), judge=judge.url)
    tryouts.regrade()

    [request] = judge.requests
    assert (section(request, "Reference answer"), section(request, "Reply")) == ("Oslo", "Christiania")
    assert "partial" not in str(request)
    assert scores() == {"sure": 1, "vague": 1, "twin": 1}

    hedges("Oslo", "Christiania")
    tryouts.regrade()
    assert scores() == {"sure": 1, "vague": 0, "twin": 0}


def test_an_unsure_reply_gets_no_half_credit(serve, scripted):
    assert not tryouts.run(serve(vague="Norway"), hedges(), judge=scripted(verdict("partial")).url).ok
    assert [row.status for row in tryouts.rows()] == ["unsure"]

    offered = []
    tryouts.review(lambda blind: offered.append(blind.answers) or "partial")
    assert (offered, scores()) == ([("good", "bad")], {"vague": 0})


@pytest.mark.parametrize(
    ("partial", "grade", "expected"),
    [
        (True, "good", {"both": 1, "one": 0.75}),
        (True, "partial", {"both": 0.5, "one": 0.25}),
        (True, "bad", {"both": 0.25, "one": 0}),
        (False, "good", {"both": 1, "one": 0}),
        (False, "bad", {"both": 0, "one": 0}),
    ],
)
def test_a_composite_leaves_only_its_rubrics_to_the_judge(serve, scripted, partial, grade, expected):
    parts = [
        {"kind": "contains", "expected": "sorry"},
        {"kind": "rubric", "expected": "Is polite."},
        {"kind": "rubric", "expected": "Promises no date.", "weight": 2},
    ]
    row = {"prompt": "Apologise.", "check": {"kind": "composite", "parts": parts, "partial": partial}}
    Path("mixed.jsonl").write_text(json.dumps(row))
    judge = scripted(verdict(grade))
    tryouts.run(serve(both="We are sorry.", one="We regret it."), "mixed.jsonl", judge=judge.url)

    assert scores() == expected
    assert [section(each, "Rubric") for each in judge.requests] == ["Is polite.\nPromises no date."] * (1 + partial)


def test_the_judge_and_the_user_get_a_case_s_image(serve, scripted, table):
    draw_receipt("tea.png", {"tea": 4.5})
    rows = [("Sum it up.", "Is true.", "tea.png"), ("Describe Oslo.", "Is true.", "")]
    task, candidates = table(rows, header=("prompt", "rubric", "image")), serve(one="Tea.")
    blind_judge = scripted(verdict("bad"), routes=llama_props(modalities={"vision": False}))
    assert "cannot see" in str(tryouts.run(candidates, task, judge=blind_judge.url).failures)
    assert len(blind_judge.requests) == 1

    judge, shown = scripted(verdict("good")), []
    tryouts.run(candidates, task, judge=judge.url)
    tryouts.review(lambda blind: shown.append(blind.texts.get("Images")) or "skip")

    sent = [image for request in judge.requests for image in images_in(request)]
    assert sent == [Path(path).read_bytes() for path in shown if path] == [Path("tea.png").read_bytes()]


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
    assert reviews() == ([], [])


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


@pytest.fixture
def towns(table):
    return lambda count: table([(f"Describe town {n}.", "Is true.") for n in range(count)], header=("prompt", "rubric"))


def test_the_sample_pairs_the_judge_with_the_user_and_keeps_what_was_skipped(serve, scripted, towns):
    tryouts.run(serve(one="splendid"), towns(10), judge=scripted(by_quality).url)
    assert reviews() == ([], [])

    answers = iter(["bad", "skip", "partial", "quit"])
    tryouts.review(lambda _: next(answers))
    tryouts.regrade()
    sample, rest = reviews()
    assert Counter(pair[2:] for pair in sample) == {(1, 0): 1, (1, None): 1, (1, 0.5): 1}
    assert [pair[2:] for pair in rest] == [(1, None)] * 7

    tryouts.review(lambda _: "good", again=True)
    assert [pair[2:] for pair in reviews().sample] == [(1, 1)] * 10


def test_a_reply_that_is_graded_with_its_twin_is_not_thereby_drawn(serve, scripted, towns):
    tryouts.run(serve(one="splendid", two="splendid"), towns(10), judge=scripted(by_quality).url)
    tryouts.review(lambda _: "bad", candidates=["one", "two"], limit=1)

    both = reviews(1), reviews(2)
    assert sorted(len(each.sample) for each in both) == [0, 1]
    assert sum(row.score == 0 for row in tryouts.rows()) == 2


def test_replies_that_need_no_question_are_drawn_as_often_as_others(serve, scripted, towns):
    half_empty = serve(one=lambda request: "" if int(re.search(r"\d+", prompt_of(request))[0]) % 2 else "splendid")
    tryouts.run(half_empty, towns(200), judge=scripted(by_quality).url)
    random.seed(0)
    for _ in range(10):
        tryouts.review(lambda _: "quit")
    assert reviews().sample == []

    tryouts.review(lambda _: "good", limit=40)
    drawn = Counter(pair.user for pair in reviews().sample)
    assert drawn[1] == 40 and 25 <= drawn[0] <= 55


def test_a_race_is_judged_in_rounds_and_ends_early(serve, scripted, towns, cli):
    judge, candidates = scripted(by_quality), serve(alpha="splendid", omega="dull")
    result = tryouts.pick(candidates, towns(300), judge=judge.url)

    assert (result.winner, result.ok) == ("alpha", True)
    assert len(judge.requests) == result.new == result.calls / 2 < 60
    assert "Winner: alpha" in cli("pick", *candidates, "--tasks", towns(300), "--judge", judge.url).stdout
    assert len(judge.requests) == result.new


def test_a_race_of_open_ended_cases_asks_for_a_judge(serve, towns):
    with pytest.raises(tryouts.UsageError, match="--judge"):
        tryouts.pick(serve(alpha="splendid", omega="dull"), towns(3))


@pytest.mark.parametrize("is_stored", [False, True])
def test_the_judge_s_calls_count_towards_the_limit_and_the_race_resumes(scripted, towns, is_stored):
    servers = scripted("splendid"), scripted("dull"), scripted(by_quality)
    candidates, judge = [f"alpha={servers[0].url}", f"omega={servers[1].url}"], servers[2].url
    if is_stored:
        tryouts.run(candidates, towns(40))
    endings = []
    while "winner" not in endings and len(endings) < 20:
        before = sum(len(server.requests) for server in servers)
        result = tryouts.pick(candidates, towns(40), judge=judge, max_calls=15)
        assert result.calls == sum(len(server.requests) for server in servers) - before <= 15
        endings.append(result.ending)

    assert (endings[0], endings[-1]) == ("call_budget", "winner")


def test_the_planned_look_waits_until_all_is_judged(serve, scripted, towns):
    candidates = serve(alpha="splendid", omega="dull")
    tryouts.run(candidates, towns(40))

    result = tryouts.pick(candidates, towns(40), judge=scripted(by_quality).url, max_calls=14)

    assert (result.ending, tryouts.compare("alpha", "omega").verdict) == ("call_budget", "undecided")


def test_asking_a_judge_again_never_passes_the_limit(serve, scripted, towns):
    judge = scripted("I like it.")
    result = tryouts.pick(serve(alpha="splendid", omega="dull"), towns(40), judge=judge.url, max_calls=9)

    assert (result.calls, len(judge.requests), result.choice, result.ok) == (9, 5, None, False)


def test_a_judge_that_fails_ends_the_race_with_no_winner(serve, scripted, towns):
    result = tryouts.pick(serve(alpha="splendid", omega="dull"), towns(100), judge=scripted("I like it.").url)

    assert (result.ending, result.choice) == ("error", None)
    assert "replies got no grade" in result.failures["the judge scripted"]


def test_the_time_budget_stops_the_judge_of_a_race(serve, scripted, towns):
    judge = scripted(lambda _: asyncio.sleep(3600))
    result = tryouts.pick(serve(alpha="splendid", omega="dull"), towns(40), judge=judge.url, budget_s=2)

    assert (result.ending, result.choice) == ("time_budget", None)
