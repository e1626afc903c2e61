import asyncio
import json
import re
import shlex
from pathlib import Path

import pytest
from counting import knows, questions
from scripted import event, llama_props, prompt_of, stream

import tryouts
from tryouts import Settings


def test_compare_gives_a_verdict_the_flipped_cases_and_what_differs(cli, named, table):
    good, poor = named(good=knows(0.9), poor=knows(0.6))
    asked = table([(f"q{n}", *row) for n, row in enumerate(questions(100))], header=("id", "prompt", "expected"))
    tryouts.run(good, asked, settings=Settings(temperature=0.2))
    tryouts.run(poor, asked)

    found = json.loads(cli("compare", "poor", "good", "--json").stdout)
    assert (found["verdict"], found["difference"]) == ("b", pytest.approx(-0.3))
    assert found["low"] < -0.3 < found["high"] < 0
    shown = cli("compare", "poor", "good").stdout
    assert all(
        text in shown
        for text in (
            "good is better than poor, by 30.0 points",
            "good did better on 30, such as:\n  q",
            "  Say ",
            "temperature: not set / 0.2",
        )
    )


def test_a_candidate_can_be_named_as_it_was_run_and_one_name_needs_no_list(scripted, table):
    good, poor = scripted(knows(1), models=["good"]), scripted(knows(0), models=["poor"])
    tryouts.run([good.url, poor.url], asked := table(questions(20)))

    assert tryouts.compare(good.url, "poor", tasks=asked).verdict == "a"
    assert [each.candidate for each in tryouts.summaries(candidates="poor", tasks="questions")] == ["poor"]


def test_the_gate_passes_only_on_evidence(cli, named, table):
    candidates, asked = named(new=knows(0.8), old=knows(0.8)), table(questions(400))
    tryouts.run(candidates, asked, limit=30)
    assert "more cases would settle it" in cli("compare", "new", "old", "--fail-if-worse", code=1).stdout
    tryouts.run(candidates, asked)
    assert "the same to within 2 points" in cli("compare", "new", "old", "--fail-if-worse").stdout


def test_only_shared_cases_are_compared_and_repeats_add_no_evidence(named, table):
    (a, b), asked = named(a=knows(1), b=knows(0)), table(questions(50))
    tryouts.run(a, asked, repeats=10, limit=20)
    tryouts.run(b, asked, repeats=10, limit=4)

    found = tryouts.compare("a", "b")
    assert (found.cases, found.unshared, found.difference, found.verdict) == (4, 16, 1, "undecided")


def test_variants_of_one_case_are_one_sample(named, table):
    tryouts.run(named(a=knows(1), b=knows(0)), table(questions(2) * 20))
    found = tryouts.compare("a", "b")
    assert (found.cases, found.samples, found.verdict) == (40, 2, "undecided")


def test_errors_cannot_make_a_verdict(named, table):
    def flaky(request):
        return (400, {"error": "no"}) if int(prompt_of(request).split()[-1]) % 5 < 2 else knows(1)(request)

    tryouts.run(named(a=flaky, b=knows(0.6)), table(questions(100)), concurrency=1)
    found = tryouts.compare("a", "b")
    assert (found.standings[0].mean, found.standings[0].unscored, found.verdict) == (None, 40, "undecided")


def test_a_suite_s_weights_carry_through_compare_and_pick(named, table):
    table([(f"Small {n}", "1") for n in range(100)], "small.csv")
    table([(f"Large {n}", "2") for n in range(300)], "large.csv")
    Path("tryouts.toml").write_text('[suites.mine.tasks]\n"small.csv" = 4\n"large.csv" = 1')
    candidates = named(ones="1", twos="2")

    assert tryouts.pick(candidates, "mine").winner == "ones"
    tryouts.run(candidates, "mine")
    assert tryouts.compare("ones", "twos", tasks=["mine"]).difference == pytest.approx(0.6)
    assert tryouts.compare("ones", "twos").difference == pytest.approx(0.6)
    assert tryouts.compare("ones", "twos", tasks=["small", "large"]).difference == pytest.approx(-0.5)


def test_many_candidates_are_ranked_with_ties(cli, named, table):
    tryouts.run(named(c=knows(0.3), a=knows(0.9), b=knows(0.89)), table(questions(100)))
    found = json.loads(cli("compare", "--json").stdout)
    assert [(each["name"], each["rank"]) for each in found["standings"]] == [
        ("a", [1, 2]),
        ("b", [1, 2]),
        ("c", [3, 3]),
    ]


def test_a_published_claim_is_plain_text_and_its_commands_reproduce_it(cli, named, table):
    first, second = named(**{"<b>|*x*": knows(0.9), "b": knows(0.2)})
    cli("run", first, second, "--tasks", table(questions(100)), "--limit", 40, "--seed", 3, "--temperature", 0)
    claim = cli("compare", "<b>|*x*", "b", "--markdown").stdout
    prose, commands = claim.split("```")[:2]

    assert r"\<b\>\|\*x\* is better" in prose
    assert str(Path.cwd()) not in claim
    again = [cli(*shlex.split(line)[1:], "--store", "fresh").stdout for line in commands.strip().splitlines()]
    assert again[-1].splitlines()[0] == cli("compare", "<b>|*x*", "b").stdout.splitlines()[0]


def test_a_published_claim_holds_no_key_and_no_path(cli, named, table):
    a, b = named(a=knows(1), b=knows(0))
    secret = Settings(extra={"api_key": "hunter22"}, system=f"Read {Path.home()}/private/notes.")
    tryouts.run(a, asked := table(questions(10)), settings=secret)
    tryouts.run(b, asked)

    claim = cli("compare", "a", "b", "--markdown").stdout
    assert "api_key" in claim and "hunter22" not in claim and "private" not in claim


def test_comparing_what_shares_nothing_says_so(cli, named, table):
    a, b = named(a="1", b="1")
    tryouts.run(a, table(questions(2), "one.csv"))
    tryouts.run(b, table(questions(2), "two.csv"))

    assert "no graded case in common" in cli("compare", "a", "b", code=2).stderr
    assert "Choose one of: a, b" in cli("compare", "a", "typo", code=2).stderr


def test_comparing_points_to_the_results_whose_name_a_later_run_took(cli, named, table):
    a, b = named(a="1", b="0")
    tryouts.run([a, b], table(questions(2), "one.csv"), settings=Settings(temperature=0))
    told = cli("run", a, "--tasks", table(questions(2), "two.csv")).stderr

    (earlier,) = re.findall(r"a\+temperature=0", cli("compare", "a", "b", code=2).stderr)
    assert f"differ from this run in temperature, so they now go by {earlier}." in " ".join(told.split())
    assert tryouts.compare(earlier, "b").cases == 2


def test_pick_finds_the_winner_in_few_calls_reuses_them_and_labels_partial_means(cli, named, table):
    arguments = ["pick", *named(poor=knows(0.3), good=knows(0.9), fair=knows(0.6)), "--tasks", table(questions(3000))]
    found = json.loads(cli(*arguments, "--json").stdout)
    asked = {name: len(server.requests) for name, server in named.servers.items()}

    assert (found["winner"], found["contenders"], found["calls"]) == ("good", ["good"], sum(asked.values()))
    assert asked["poor"] < asked["fair"] == asked["good"] < 100
    assert all(text in cli(*arguments).stdout for text in ("Winner: good", ", 0 new.", "a full run takes 9,000"))
    assert f"partial, {asked['poor']} of 3000" in cli("results", "poor").stdout


def test_each_round_of_a_race_fills_a_wide_server(scripted, table):
    async def slowly(request):
        await asyncio.sleep(0.2)
        return knows(1)(request)

    good, poor = (scripted(each, routes=llama_props(slots=32)) for each in (slowly, knows(0)))
    assert tryouts.pick([f"good={good.url}", f"poor={poor.url}"], table(questions(200))).winner == "good"
    assert good.peak > 16


def test_pick_does_not_depend_on_the_order_in_which_attempts_finish(named, table):
    async def wrong_answers_come_late(request):
        await asyncio.sleep(0.05 * (knows(0.5)(request) == "-1"))
        return knows(0.5)(request)

    asked = table(questions(500))
    late = tryouts.pick(named(a=wrong_answers_come_late, b=knows(0.8)), asked, store="late")
    prompt = tryouts.pick(named(a=knows(0.5), b=knows(0.8)), asked, store="prompt")
    assert (late.winner, late.attempts) == ("b", prompt.attempts)


@pytest.mark.parametrize(
    ("cases", "options", "ending"),
    [(1000, {"margin": 5}, "safe_choice"), (20, {}, "out_of_cases"), (1000, {"max_calls": 45}, "call_budget")],
)
def test_equals_have_no_winner_and_the_ending_is_said(named, table, cases, options, ending):
    found = tryouts.pick(named(a=knows(0.7), b=knows(0.7)), table(questions(cases)), **options)

    assert (found.winner, found.contenders, found.ending) == (None, ["a", "b"], ending)
    assert found.choice == ("a" if ending == "safe_choice" else None)
    assert found.calls <= options.get("max_calls", 400)


def test_a_candidate_that_fails_in_a_race_is_not_beaten(named, table):
    def tires(request):
        return knows(1)(request) if len(named.servers["a"].requests) < 20 else (400, {"error": "no"})

    found = tryouts.pick(named(a=tires, b=knows(1)), table(questions(500)), concurrency=1)
    assert (found.winner, found.ok) == (None, False)


def test_a_candidate_that_only_fails_is_out_at_once_and_the_others_race_on(named, table):
    candidates = named(dead=(400, {"error": "no"}), poor=knows(0.3), good=knows(0.9))
    result = tryouts.pick(candidates, table(questions(400)))

    assert (result.winner, result.contenders, result.dropped["dead"]) == ("good", ["good"], "it failed")
    assert (len(named.servers["dead"].requests), result.ok) == (8, False)
    assert result.calls == sum(len(server.requests) for server in named.servers.values())


def test_a_candidate_does_not_win_because_its_rival_never_ran(named, table):
    Path("a.sh").write_text("exit 1\nllama-server -m a.gguf\n")
    found = tryouts.pick(["a.sh", *named(b=knows(0))], table(questions(100)))
    assert (found.ending, found.winner, found.choice, found.contenders) == ("error", None, None, ["b"])


def paced(share, seconds_a_token):
    def respond(request):
        if prompt_of(request).startswith("Say "):
            return knows(share)(request)
        tokens = [piece for _ in range(6) for piece in (event({"content": "word "}), seconds_a_token)]
        return [*tokens, event({}, "stop"), event(usage={"completion_tokens": 6}), b"data: [DONE]\n\n"]

    return respond


def test_prefer_speed_takes_the_fastest_that_keeps_up_and_limits_come_first(named, table):
    candidates = named(slow=paced(0.9, 0.1), quick=paced(0.88, 0.03), hasty=paced(0.3, 0.002))
    asked = table(questions(1000))

    assert tryouts.pick(candidates, asked, prefer="speed", margin=10).winner == "quick"
    limited = tryouts.pick(candidates, asked, min_speed_tps=12)
    assert (limited.winner, "tokens/s" in limited.dropped["slow"]) == ("quick", True)


def test_a_run_that_its_budget_stops_is_paired_and_goes_on_later(cli, named, table):
    async def slow(request):
        await asyncio.sleep(pause_s)
        return knows(1)(request)

    pause_s, asked = 0.05, table(questions(600))
    candidates = [each.partition("=")[2] for each in named(a=slow, b=slow)]
    first = tryouts.run(candidates, asked, budget_s=3)

    assert first.ok
    assert 0 < first.summaries[0].attempts == first.summaries[1].attempts < first.summaries[0].planned == 600
    pause_s = 0
    assert first.new + tryouts.run(candidates, asked).new == 1200


def test_a_long_run_tries_every_candidate_first_and_says_what_it_will_take_and_show(cli, named, table):
    Path("broken.sh").write_text("exit 1")
    done = cli("run", *named(a=knows(1)), "broken.sh", "--tasks", table(questions(200)), code=1)

    assert "of work is left. With 200 cases, a difference of about 6.8 points" in done.stderr
    assert done.stderr.index("Starting broken") < done.stderr.index("of work is left")
    assert "not a length of time" in cli("run", "x.gguf", "--budget", "8x", code=2).stderr


def test_identical_repeats_show_nothing_about_reliability(named, table):
    def varied(request):
        return stream(f"Take {request['seed']}. Answer: {knows(0.8)(request)}")

    result = tryouts.run(named(greedy=knows(0.8), varied=varied), table(questions(10)), repeats=3)
    assert [each.reliable for each in result.summaries] == [None, True]


def test_drift_ranks_real_quants_and_cache_types(cli, small_model):
    coarse = tryouts.demo_models(quants=["Q2_K"])[0]
    Path("notes.txt").write_text("The ferry leaves at dawn, and the bakery opens an hour before it does. " * 20)
    options = ["--text", "notes.txt", "--chunks", 4, "--kv-cache", "f16", "--kv-cache", "q8_0", "--server-args", "-t 1"]
    done = cli("drift", small_model, coarse, *options, "--context", 64, "--json")
    found = json.loads(done.stdout)

    assert done.stderr.startswith("The reference's probabilities take up to 13 MB")
    assert (found[0]["candidate"], found[0]["kv_cache"], len(found)) == (small_model.stem, "q8_0", 3)
    assert found[0]["mean_kl"] < 0.01 < found[1]["mean_kl"] <= found[1]["p99_kl"]
    assert "lower --context" in cli("drift", small_model, coarse, *options, code=2).stderr
