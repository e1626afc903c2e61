"""The judge and `review` on unsure replies, the random sample, and the judge inside a race."""

import asyncio
import json
import random
import re
from collections import Counter
from pathlib import Path

import pytest
from judges import by_quality, reviews, scores, section, verdict
from pictures import draw_receipt, images_in
from scripted import llama_props, prompt_of

import tryouts

HEDGES = """
from tryouts import Case, Check, Message, Score

class Knows(Check, frozen=True):
    def score(self, case, attempt):
        return Score.of(attempt.answer == "Oslo", "no") if attempt.answer in KNOWN else Score.unsure("who knows?")

def cases(seed):
    return [Case(id="1", messages=(Message("user", "Which city?"),), expected="Oslo", check=Knows())]
"""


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
    row = {
        "prompt": "Apologise.",
        "reference": "So sorry.",
        "check": {"kind": "composite", "parts": parts, "partial": partial},
    }
    Path("mixed.jsonl").write_text(json.dumps(row))
    judge = scripted(verdict(grade))
    tryouts.run(serve(both="We are sorry.", one="We regret it."), "mixed.jsonl", judge=judge.url)

    assert scores() == expected
    assert [row.reason[:9] for row in tryouts.rows(candidates=["one"])] == ["contains:"]
    assert tryouts.verify("mixed.jsonl")[0].sound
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


@pytest.fixture
def towns(table):
    return lambda count: table([(f"Describe town {n}.", "Is true.") for n in range(count)], header=("prompt", "rubric"))


def test_the_sample_pairs_the_judge_with_the_user_and_keeps_what_was_skipped(serve, scripted, towns):
    tryouts.run(serve(one="splendid"), towns(10), judge=scripted(by_quality).url)
    assert reviews().sample == []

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
