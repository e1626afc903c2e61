"""Replies that the rules cannot grade are counted apart, and no verdict hangs on them."""

import json
from pathlib import Path

import pytest
from scripted import llama_props, prompt_of
from stores import ask, enter, pose, record

import tryouts
from tryouts import Attempt, Score
from tryouts.store.database import open_store

UNSURE = Attempt(reply="Perhaps."), Score.unsure("it hedges")
TASK = """
from tryouts import Case, Check, Message, Score

class Hedges(Check, frozen=True):
    def score(self, case, attempt):
        return Score.unsure("it hedges") if attempt.answer == "perhaps" else Score.of(attempt.answer == "yes", "no")

def cases(seed):
    return [Case(id=str(n), messages=(Message("user", f"Say {n}"),), check=Hedges()) for n in range(CASES)]
"""


def store(cases=100, **results):
    with open_store(".tryouts", create=True) as db:
        task = pose(db, "sums", cases)
        for name, values in results.items():
            record(db, enter(db, name), task, values)


@pytest.fixture
def hedging(scripted):
    """Write a task whose check can be unsure, and serve candidates that reply by the number of the case."""

    def start(cases, **replies):
        Path("hedges").mkdir()
        Path("hedges/task.toml").write_text('title = "Hedges"\nversion = 1\n')
        Path("hedges/task.py").write_text(TASK.replace("CASES", str(cases)))
        start.servers = [
            scripted(lambda request, reply=reply: reply(int(prompt_of(request).split()[-1])), routes=llama_props())
            for reply in replies.values()
        ]
        return [f"{name}={server.url}" for name, server in zip(replies, start.servers, strict=True)]

    return start


def test_a_few_widen_the_interval_and_many_leave_a_range(cli):
    store(few=[1.0] * 96 + [UNSURE] * 4, many=[1.0] * 40 + [0.0] * 10 + [UNSURE] * 50, every=[UNSURE] * 100)
    found = {summary.candidate: summary for summary in tryouts.summaries()}

    assert (found["few"].score.mean, found["few"].bounds, found["few"].unsure) == (1, (0.96, 1), 4)
    assert found["few"].score.low < 0.93  # 96 passes alone give 96.2%
    assert (found["many"].score, found["many"].bounds) == (None, pytest.approx((0.4, 0.9)))
    assert (found["every"].score, found["every"].bounds) == (None, (0, 1))
    shown = cli("results").stdout
    assert "40.0–90.0%" in shown and "50 unsure" in shown and "--judge or `tryouts review`" in shown
    assert "failed" not in shown and "again" not in shown


def test_a_verdict_stands_only_if_it_holds_however_they_go(cli):
    store(a=[1.0] * 70 + [UNSURE] * 30, b=[1.0] * 80 + [0.0] * 20, c=[0.0] * 80 + [UNSURE] * 20)

    assert tryouts.compare("a", "c").verdict == "a"
    close = tryouts.compare("a", "b")
    assert close.verdict == "undecided" and "settle the 30 unsure replies" in close.answer
    assert [(one.name, one.rank, one.unsure) for one in tryouts.rank().standings] == [
        ("b", (1, 2), 0),
        ("a", (1, 2), 30),
        ("c", (3, 3), 20),
    ]
    assert "70.0–100.0%" in cli("compare").stdout
    assert "settle the 30 unsure replies" in tryouts.rank().advice
    summary = (tryouts.write_report(images=False).index.parent / "summary.md").read_text()
    assert "70.0–100.0%" in summary and "30 unsure" in summary


def test_candidates_with_nothing_but_unsure_replies_are_tied():
    store(a=[UNSURE] * 100, b=[UNSURE] * 100)

    assert "settle the 200 unsure replies" in tryouts.compare("a", "b").answer
    assert [one.rank for one in tryouts.rank().standings] == [(1, 2), (1, 2)]
    assert tryouts.write_report(images=False).answer == tryouts.rank().answer


def test_one_unsure_turn_does_not_take_its_conversation_out_of_the_difference():
    turns = [ask(f"{n}-{turn}", f"Say {n} {turn}", group=str(n)) for n in range(30) for turn in range(4)]
    store(turns, a=[1.0, 1.0, 1.0, UNSURE] * 30, b=[0.0] * 120)

    assert (tryouts.compare("a", "b").verdict, tryouts.compare("a", "b").difference) == ("a", 1)


def test_the_interval_of_a_tag_allows_for_them():
    store([ask(str(n), f"Say {n}", tags=("ab"[n // 50],)) for n in range(100)], a=[1.0] * 75 + [UNSURE] * 25)

    whole, half = tryouts.summaries()[0].figures
    assert whole.low > 0.9 and half.low < 0.5


def test_they_are_no_errors_and_are_shown_exported_and_imported(cli, hedging):
    (a,) = hedging(20, a=lambda n: "perhaps" if n else "yes")
    cli("run", a, "--tasks", "./hedges")

    assert "20 reused from the store, 0 new" in cli("run", a, "--tasks", "./hedges").stdout
    assert "unsure, not scored" in cli("failures").stdout
    Path("replies.jsonl").write_text('{"case": "s0-1", "reply": "perhaps"}\n')
    scored = json.loads(cli("score", "./hedges", "replies.jsonl").stdout)
    assert (scored["status"], scored["score"], scored["reason"]) == ("unsure", None, "it hedges")
    cli("import", ".tryouts", "--store", "other")
    assert [(one.unsure, one.bounds) for one in tryouts.summaries("other")] == [(19, pytest.approx((0.05, 1)))]


def test_a_race_is_not_settled_on_the_cases_that_are_left(cli, hedging):
    pair = hedging(1000, a=lambda n: "perhaps" if n % 4 == 0 else "yes", b=lambda n: "perhaps" if n % 4 == 0 else "yes")

    shown = cli("pick", *pair, "--tasks", "./hedges", "--margin", "10", "--limit", "200").stdout
    assert "no verdict" in shown and "unsure replies with --judge" in shown.splitlines()[-2]
