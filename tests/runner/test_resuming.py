import asyncio
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import pytest
from scripted import llama_props, prompt_of, stream

import tryouts
from tryouts import Settings
from tryouts.records import ServerInfo

QUESTIONS = [(f"Say {n}", str(n)) for n in range(30)]
CHECKED = 10  # stored cases that a running server is asked again


def obey(request):
    return prompt_of(request).split()[-1]


def start(*arguments, **options):
    command = [sys.executable, "-m", "tryouts", *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options)


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_the_same_command_repeats_only_the_cases_in_flight(cli, scripted, table, ending):
    server = scripted(
        lambda request: obey(request) if len(server.requests) <= 10 else [600], routes=llama_props(slots=4)
    )
    arguments = ["run", server.url, "--tasks", table(QUESTIONS)]
    process = start(*arguments)
    while len(server.requests) < 14 and process.poll() is None:
        time.sleep(0.02)
    process.send_signal(ending)

    assert "Traceback" not in process.communicate()[1]
    assert process.returncode != 0
    server.respond = obey
    assert "100.0%" in cli(*arguments).stdout
    assert (len(server.requests), len(list(tryouts.rows()))) == (34 + CHECKED, 30)


def test_a_full_disk_loses_nothing(cli, scripted, table):
    import resource

    server = scripted(lambda request: f"{'x' * 20_000} {obey(request)}")
    arguments = ["run", server.url, "--tasks", table(QUESTIONS)]
    full = cli(*arguments, code=1, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (800_000, 800_000)))

    assert "disk has room" in full.stderr
    assert 1 < len(server.requests) < 30
    assert "30 completed" in cli(*arguments).stdout
    assert len(server.requests) == 31 + CHECKED


def test_two_runs_share_a_store(scripted, table):
    questions = table([(f"Say {n}", str(n)) for n in range(200)])
    processes = [start("run", f"{name}={scripted(obey).url}", "--tasks", questions) for name in "ab"]

    assert [(each.communicate()[1], each.returncode)[1] for each in processes] == [0, 0]
    assert [(each.score.mean, each.attempts) for each in tryouts.summaries()] == [(1, 200)] * 2


def test_finished_work_is_reused_under_a_name_and_not_without_one(scripted, table):
    url, questions = scripted(obey).url, table(QUESTIONS)

    assert [tryouts.run(f"mine={url}", questions, limit=limit).new for limit in (10, 10, 15)] == [10, 0, 5]
    assert [tryouts.run(url, questions, limit=10).new for _ in range(2)] == [10, 10]
    assert len(list(tryouts.rows(candidates=["scripted"]))) == 10
    assert len(list(tryouts.attempts(candidates=["scripted"]))) == 20


def test_only_errors_are_tried_again(scripted, table):
    server = scripted(lambda request: (400, {"error": "no"}) if prompt_of(request) == "Say 7" else obey(request))
    first = tryouts.run(server.url, table(QUESTIONS))
    server.respond = obey
    second = tryouts.run(server.url, table(QUESTIONS))

    assert (first.ok, first.summaries[0].score.mean) == (False, 1)
    assert (second.ok, second.calls, second.summaries[0].statuses) == (True, 1 + CHECKED, {"completed": 30})


def test_other_settings_or_weights_never_share_a_row(scripted, table):
    server, questions = scripted(obey, routes=llama_props(model_path="a.gguf")), table(QUESTIONS[:2])
    tryouts.run(f"m={server.url}", questions)
    assert tryouts.run(f"m={server.url}", questions, settings=Settings(temperature=1)).calls == 2
    server.routes |= llama_props(model_path="b.gguf")
    assert tryouts.run(f"m={server.url}", questions).calls == 2

    assert len({each.candidate for each in tryouts.summaries()}) == 3


def test_two_servers_of_one_model_are_two_candidates(scripted, table):
    result = tryouts.run([scripted(obey).url, scripted("no").url], table(QUESTIONS[:2]))
    assert [each.score.mean for each in result.summaries] == [1, 0]
    assert all(each.candidate.startswith("scripted+port=") for each in result.summaries)


def test_raising_the_cap_reruns_only_the_attempts_that_hit_it(cli, scripted, table):
    def respond(request):
        long = int(obey(request)) < 6 and request["max_tokens"] < 100
        return stream("Hm", finish="length") if long else obey(request)

    candidate, questions = f"m={scripted(respond).url}", table(QUESTIONS)

    assert (
        "6 of 30 attempts were cut off by the output cap. Raise --max-tokens"
        in cli("run", candidate, "--tasks", questions, "--max-tokens", 10).stdout
    )
    assert tryouts.run(candidate, questions, settings=Settings(max_tokens=10)).calls == CHECKED
    raised = tryouts.run(candidate, questions, settings=Settings(max_tokens=100))
    assert (raised.calls, raised.summaries[0].score.mean, len(tryouts.summaries())) == (6 + CHECKED, 1, 1)


def test_an_edited_prompt_is_run_again_and_the_old_one_no_longer_counts(scripted, table):
    candidate = f"m={scripted(obey).url}"
    tryouts.run(candidate, table([("Say 1", "1"), ("Say 3", "2")]))

    assert tryouts.run(candidate, table([("Say 1", "1"), ("Say 2", "2")])).new == 1
    assert [(each.score.mean, each.attempts) for each in tryouts.summaries()] == [(1, 2)]


def test_a_corrected_answer_costs_no_calls_and_needs_no_server(cli, scripted, table):
    server = scripted(obey)
    tryouts.run(server.url, table([("Say 1", "1"), ("Say 2", "3")]))
    server.stop()
    table([("Say 1", "1"), ("Say 2", "2")])

    assert "100.0%" in cli("regrade").stdout
    assert [row.expected for row in tryouts.rows() if row.reply == "2"] == ["2"]


def test_a_grader_that_failed_is_retried_alone(scripted):
    Path("task").mkdir()
    Path("task/task.toml").write_text('check = "fragile"\n[[cases]]\nprompt = "Say 1"')
    Path("task/task.py").write_text(
        "from tryouts import *\nclass Fragile(Check):\n"
        "    def score(self, case, attempt): return Score(float(open('key').read()))"
    )
    url = scripted(obey).url

    assert tryouts.run(url, "task").summaries[0].statuses == {"error": 1}
    Path("key").write_text("1")
    mended = tryouts.run(url, "task")
    assert (mended.new, mended.summaries[0].score.mean) == (0, 1)


def test_two_tables_of_one_name_are_two_tasks(scripted, table):
    for folder in "ab":
        Path(folder).mkdir()
    tables = [table([("Say 1", "1")], "a/q.csv"), table([("Say 2", "3")], "b/q.csv")]
    assert [(each.task, each.score.mean) for each in tryouts.run(scripted(obey).url, tables).summaries] == [
        ("q", 1),
        ("b-q", 0),
    ]


def test_a_dry_run_counts_the_missing_calls_and_changes_nothing(cli, scripted, table):
    server = scripted(obey)
    arguments = ["run", f"m={server.url}", "--tasks", table(QUESTIONS), "--temperature", 0]

    assert "30 calls" in cli(*arguments, "--dry-run").stdout
    assert (server.requests, Path(".tryouts").exists()) == ([], False)
    cli(*arguments, "--limit", 12)
    forecast = cli(*arguments, "--dry-run").stdout
    assert "18 calls" in forecast
    assert "temperature=0" in forecast


def test_the_api_works_inside_a_running_event_loop(scripted, table):
    async def notebook():
        return tryouts.run(scripted(obey).url, table(QUESTIONS[:2]))

    assert asyncio.run(notebook()).calls == 2


def test_a_store_of_a_newer_release_or_a_damaged_one_is_left_alone(cli, scripted, table):
    tryouts.run(scripted().url, table(QUESTIONS[:1]))
    with closing(sqlite3.connect(".tryouts/results.sqlite")) as db:
        db.execute("PRAGMA user_version = 999")
    assert "newer tryouts" in cli("export", code=2).stderr
    Path(".tryouts/results.sqlite").write_text("not a database, but long enough to be read as one" * 10)
    assert "Restore it" in cli("export", code=1).stderr


def test_another_program_s_database_is_not_blamed_on_the_disk(cli):
    Path("other").mkdir()
    with closing(sqlite3.connect("other/results.sqlite")) as db:
        db.executescript("CREATE TABLE candidates (x); PRAGMA user_version = 1")
    assert "not a store as tryouts writes them" in cli("results", "--store", "other", code=1).stderr


def test_a_store_in_a_read_only_folder_is_read_without_a_write(scripted, table, monkeypatch):
    tryouts.run(scripted(obey).url, table(QUESTIONS[:2]), store="old 100% #1?")
    monkeypatch.setattr("os.access", lambda *_: False)  # to root, nothing is read-only

    rows = tryouts.rows("old 100% #1?")
    assert (next(rows).score, list(Path("old 100% #1?").glob("*-wal"))) == (1, [])


def test_git_ignores_a_new_store_but_not_a_folder_that_was_there(scripted, table):
    subprocess.run(["git", "init", "-q"], check=True)
    Path("mine").mkdir()
    for store in (".tryouts", "mine"):
        tryouts.run(scripted(obey).url, table(QUESTIONS[:1]), store=store)

    untracked = subprocess.run(["git", "status", "-s"], capture_output=True, text=True).stdout
    assert untracked.split()[1::2] == ["mine/", "questions.csv"]


def test_the_same_weights_under_two_names_keep_the_first_and_a_later_name_takes_over(cli, small_model, table):
    options = ["--tasks", table(QUESTIONS[:1]), "--max-tokens", 2, "--context", 512, "--server-args", "-t 1"]

    both = cli("run", f"one={small_model}", f"two={small_model}", *options)
    assert "two has the same weights and settings as one" in both.stderr
    assert [each.candidate for each in tryouts.summaries()] == ["one"]
    assert "three is the same as one in the store" in cli("run", f"three={small_model}", *options).stderr
    assert [each.candidate for each in tryouts.summaries()] == ["three"]


def test_python_and_the_command_line_resume_each_other_s_work(cli, scripted, table):
    server, asked = scripted(obey), table(QUESTIONS[:3])
    cli("run", f"mine={server.url}", "--tasks", asked, "--temperature", 0)

    assert (
        tryouts.run(tryouts.Candidate(source=server.url, name="mine", settings=Settings(temperature=0)), asked).new == 0
    )
    with pytest.raises(tryouts.UsageError, match=r"settings=Settings\(temperature"):
        tryouts.run(server.url, asked, temperature=0)


def test_the_keys_of_stored_work_never_change():
    """If one of these moved, every user's finished work would be run again after an upgrade."""
    served = ServerInfo(runtime="llama.cpp", model="m", weights_sha256="ab", context=4096, sampling={"top_k": 40})
    candidate = tryouts.Candidate(source="m.gguf", settings=Settings(temperature=0.5, max_tokens=9), served=served)
    chat = tryouts.Case(id="1", messages=(tryouts.Message("user", "Hi"),))
    repository = tryouts.Case(id="1", messages=chat.messages, workspace=tryouts.Repository(files={"a.py": ""}))

    assert candidate.fingerprint() == "9be12c241fcf7fbb"
    assert [case.content_hash(Settings(temperature=0.0)) for case in (chat, repository)] == [
        "ea93af1404d3ba73",
        "26824b9780c1e71c",
    ]


def test_a_dry_run_names_the_profile_that_pi_would_get(scripted):
    [forecast] = tryouts.dry_run(scripted().url, ["bugfix-history", "feature-trace", "regression-tests"])

    assert forecast.profiles == {"bugfix-history": "editable-v1", "feature-trace": "workflow-v1"}


@pytest.mark.parametrize("seed", [2**63, -(2**63) - 1])
def test_a_seed_that_the_store_cannot_hold_is_refused(scripted, table, seed):
    asked = table([("Q", "1")])

    with pytest.raises(tryouts.UsageError, match="64 bits"):
        tryouts.run(scripted("1").url, asked, seed=seed)
    with pytest.raises(tryouts.UsageError, match="64 bits"):
        tryouts.score(asked, [{"case": "1", "reply": "1"}], name="mine", seed=seed)
