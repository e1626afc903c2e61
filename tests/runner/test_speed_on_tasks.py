import json
import re
from pathlib import Path

import pytest
from scripted import prompt_of, stream

import tryouts
from tryouts import Settings
from tryouts.analysis.measurement import recalls_replies

PACK = """
pack = {id = "notes", version = "1"}
defaults = {temperature = 0.5, max_tokens = 40, stream = true, warmup = %d, repetitions = 2}
cases = [{id = "brief", prompt = "Write 5 words."}, {id = "full", prompt = "Write 30 words."}]
"""


def writer(prompt_tokens=100):
    """It writes as many words as it is asked for, and its first and last never come in one read."""

    def respond(request):
        words = int(re.search(r"(\d+) words", prompt_of(request))[1])
        usage = {"prompt_tokens": prompt_tokens, "prompt_tokens_details": {"cached_tokens": 0}}
        text = " ".join(f"w{n}" for n in range(words))
        role, first, *rest = stream(text, usage=usage | {"completion_tokens": words})
        return [role, first, 0.02, *rest]

    return respond


def write_pack(warmups=0):
    Path("my-pack").mkdir()
    Path("my-pack/benchpack.toml").write_text(PACK % warmups)


def rows(measurements):
    return [(str(each.condition), each.candidate, each.timed, each.output_tokens, each.parity) for each in measurements]


def test_a_pack_is_timed_case_by_case_with_its_own_settings_and_counts(named):
    write_pack(warmups=1)

    result = tryouts.speed(named(a=writer(), b=writer(120)), tasks="my-pack")

    assert rows(result.measurements) == [
        (f"notes/{case}", name, 2, tokens, "prompt-diff")
        for case, tokens in (("brief", 5), ("full", 30))
        for name in "ab"
    ]
    assert all(each.wall_s.median > each.ttft_s.median > 0 for each in result.measurements)
    assert not any("short sample" in flag for each in result.measurements for flag in each.flags)
    server = named.servers["a"]
    assert len({prompt_of(request) for request in server.requests}) == len(server.requests) == 2 * (1 + 2)
    assert all(re.fullmatch(r"\d{12} Write \d+ words.", prompt_of(request)) for request in server.requests)
    assert {(request["temperature"], request["max_tokens"]) for request in server.requests} == {(0.5, 40)}
    assert server.peak == 1
    assert tryouts.summaries() == []


def test_a_warm_prompt_goes_unchanged_and_streams_start_together(named):
    write_pack()

    result = tryouts.speed(named(a=writer()), tasks="my-pack", cache="warm", concurrency=3, limit=1, repeats=1)

    assert [(each.condition.concurrency, each.timed) for each in result.measurements] == [(3, 3)]
    assert {prompt_of(request) for request in named.servers["a"].requests} < {"Write 5 words.", "Write 30 words."}


def test_a_table_is_sampled_and_worded_as_in_a_run_and_keeps_its_scores(named, table):
    path, candidates = table([(f"Write {n} words.", "w0") for n in range(1, 31)]), named(a=writer())
    settings = Settings(system="Be brief.")
    before = tryouts.run(candidates, path, limit=2, settings=settings).summaries

    result = tryouts.speed(candidates, tasks=path, repeats=1, settings=settings)

    system, prompt = named.servers["a"].requests[-1]["messages"]
    assert re.fullmatch(r"\d{12} Be brief.", system["content"]) and prompt["content"].startswith("Write")
    assert len(result.measurements) == 10
    assert [(each.task, each.attempts) for each in tryouts.summaries()] == [(before[0].task, 2)]


def test_a_pack_with_no_scoring_runs_one_request_at_a_time_and_shows_everywhere(cli, named):
    write_pack()
    tryouts.run(named(a=writer(), b=writer()), "my-pack")

    assert named.servers["a"].peak == 1
    assert rows(tryouts.measurements(tasks="my-pack")) == [
        (f"notes/{case} warm", name, 2, tokens, "comparable")
        for case, tokens in (("brief", 5), ("full", 30))
        for name in "ab"
    ]
    assert cli("compare", "a", "b").stdout == cli("speed", "--stored").stdout
    assert "no graded case in common" in cli("compare", "a", "b", "--fail-if-worse", code=2).stderr
    site = tryouts.write_report(images=False).index.parent
    assert any("notes/full warm" in path.read_text("utf-8") for path in site.rglob("*.js"))


def test_timings_of_a_task_are_compared_and_shared_without_its_text(cli, named):
    write_pack()
    tryouts.speed(named(a=writer(), b=writer()), tasks="my-pack")

    shown = json.loads(cli("compare", "--tasks", "my-pack", "--json").stdout)["measurements"]
    assert [(each["condition"]["prompt"], each["parity"]) for each in shown[::2]] == [
        ("brief", "comparable"),
        ("full", "comparable"),
    ]
    tryouts.bundle("ours.zip")
    tryouts.import_results("ours.zip", "theirs")
    assert rows(tryouts.measurements("theirs")) == rows(tryouts.measurements())
    assert not any("w1" in row.reply or "words" in row.prompt for row in tryouts.rows("theirs"))


def test_a_timed_task_loads_again_by_its_name(table):
    task = tryouts.Catalog().load(f"{table([('Hello?', 'Hi')])}:timed=warm-4,expected=expected")

    assert (task.parameters["cache"], task.parameters["concurrency"], task.cases[0].check) == ("warm", 4, None)


@pytest.mark.parametrize(
    ("argument", "recalls"), [("--spec-type ngram-mod", True), ("--spec-ngram-mod-n-min 4", False), ("-t 4", False)]
)
def test_a_server_that_drafts_from_earlier_replies_is_known(argument, recalls):
    assert recalls_replies(tryouts.ServerInfo(runtime="llama.cpp", model="m", arguments=(argument,))) == recalls


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tasks": "capitals", "depth": 100}, "built-in prompts"),
        ({"tasks": "capitals", "cache": "hot"}, "cache"),
        ({"tasks": "capitals", "concurrency": 0}, "from 1 to 256"),
        ({"tasks": "runtime-sweep"}, "already a timing"),
        ({"limit": 3}, "Give --tasks"),
    ],
)
def test_options_that_do_not_go_with_tasks_are_refused(named, options, message):
    with pytest.raises(tryouts.UsageError, match=message):
        tryouts.speed(named(a=writer()), **options)
