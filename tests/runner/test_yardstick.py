"""Whether a candidate can replace the model that wrote a log, and for which uses."""

import json
import sys
from pathlib import Path

import pytest
from logs import ORDER_TOOL, called, pair, said, user, write_log as write_entries
from scripted import llama_props, prompt_of, stream

import tryouts

SYSTEMS = {"Double the number.": 150, "Negate the number.": 50}
PROSE = "Your parcel left Bergen today, and it should be with you by Friday at the latest, or so we hope."


def right(request):
    number = int(prompt_of(request))
    return str(2 * number if "Double" in request["messages"][0]["content"] else -number)


def only_doubles(request):
    return right(request) if "Double" in request["messages"][0]["content"] else "0"


def exchanges(system, count, model="hosted", reply=right):
    for number in range(1, count + 1):
        messages = [{"role": "system", "content": system}, {"role": "user", "content": str(number)}]
        request = {"model": model, "messages": messages}
        choice = {"message": {"role": "assistant", "content": reply(request)}, "finish_reason": "stop"}
        yield {"request": request, "response": {"choices": [choice]}}


def write_log(*more):
    lines = [*(line for system, count in SYSTEMS.items() for line in exchanges(system, count)), *more]
    Path("log.jsonl").write_text("".join(f"{json.dumps(line)}\n" for line in lines))
    return "log.jsonl"


@pytest.fixture
def serve(scripted):
    def start(**replies):
        return [scripted(reply, models=[name], routes=llama_props()).url for name, reply in replies.items()]

    return start


def test_the_logged_model_is_the_yardstick_and_never_the_choice(cli, serve):
    candidates = serve(hosted=right, poor="0", good=right)

    shown = cli("pick", *candidates, "--tasks", write_log(), "--margin", "10").stdout
    assert "candidate that is shown to be within 10 points of hosted on log." in shown and "poor is out" in shown
    assert "hosted agrees with its own log on 100.0%" in shown and "at the 95th percentile" in shown
    gate = json.loads(cli("compare", "--margin", "10", "--json").stdout)["gate"]
    assert (gate["choice"], gate["yardstick"]["name"]) == ("good", "hosted")
    assert 0 < gate["entrants"][0]["latency_s"]["median"] <= gate["entrants"][0]["latency_s"]["p95"]


def test_a_use_that_it_fails_is_named_though_it_passes_overall(serve):
    result = tryouts.pick(serve(partly=only_doubles), write_log(), fail_under=55)

    doubling, negating = result.gate.entrants[0].uses
    assert (result.winner, doubling.side, negating.side, negating.mean) == ("partly", "above", "below", 0)
    assert f"The same is not shown for: {negating.name}." in result.gate.answer


def test_the_yardstick_is_what_the_logged_model_manages_and_not_full_marks(serve):
    def wavers(request):
        return right(request) if int(prompt_of(request)) % 4 else "0"

    result = tryouts.pick(serve(hosted=wavers, local=wavers), write_log(), margin=5)
    assert result.winner == "local" and result.gate.yardstick.mean == pytest.approx(0.75, abs=0.02)
    assert tryouts.compare("local", "hosted", margin=5).a_keeps_up


def test_what_another_model_logged_and_prose_with_no_judge_are_not_shown(serve):
    others = exchanges("Say a number.", 50, model="mini", reply=lambda _: "7")
    prose = exchanges("Tell the customer where the parcel is.", 20, reply=lambda _: PROSE)

    gate = tryouts.pick(serve(hosted=right, local=right), write_log(*others, *prose), margin=20).gate
    assert [(use.side, use.cases) for use in gate.entrants[0].uses if use.side != "above"] == [("undecided", 0)] * 2
    assert gate.passed and "leaves out 20 open-ended cases" in gate.answer


def test_without_the_logged_model_it_is_a_race_for_the_best(serve):
    result = tryouts.pick(serve(poor="0", good=right), write_log())
    assert (result.winner, result.gate) == ("good", None)


def looks_up(request):
    return stream(tool_calls=[("get_order", {"number": prompt_of(request).split()[-1]})])


def test_with_no_judge_a_model_that_always_calls_a_tool_loses_and_one_that_never_does_loses_to_it(cli, serve):
    calls = (pair([user(f"Find {n}")], called("get_order", number=f"{n}"), tools=[ORDER_TOOL]) for n in range(40))
    log = write_entries([*calls, *(pair([user(f"Chat {n}")], said(PROSE), tools=[ORDER_TOOL]) for n in range(60))])
    eager, apt, mute = serve(
        eager=looks_up, apt=lambda request: looks_up(request) if "Find" in prompt_of(request) else PROSE, mute=PROSE
    )

    assert tryouts.pick([eager, apt], log).winner == "apt"
    tryouts.run([eager, apt, mute], log)
    better, worse = tryouts.compare("apt", "eager"), tryouts.compare("mute", "eager")
    assert (better.verdict, better.difference, better.flips[0].count) == ("a", pytest.approx(1 - 0.4), 60)
    assert (worse.verdict, worse.difference) == ("b", pytest.approx(0 - 0.4))
    assert "prose is taken to agree as often as its graded replies" in cli("compare").stdout
    assert "Good enough  Agreement" in cli("pick", apt, "--tasks", log, "--fail-under", 50).stdout


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no modes")
def test_a_new_store_keeps_the_logs_prompts_from_other_users(serve):
    tryouts.run(serve(good=right), write_log(), limit=1)
    assert Path(".tryouts").stat().st_mode & 0o077 == 0
