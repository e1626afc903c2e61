import asyncio
import json
import os
import sys
import threading
import time
import zipfile
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from openai import AsyncOpenAI, OpenAI
from scripted import prompt_of, stream

import tryouts
from tryouts import Function, Settings, UsageError

CASES = [{"prompt": f"Double {n}", "expected": 2 * n} for n in range(1, 13)]


def multiply(prompt, by=2):
    return str(int(prompt.split()[-1]) * by)


def means(result):
    return {summary.candidate: summary.score and summary.score.mean for summary in result.summaries}


def test_every_kind_of_callable_is_a_candidate_with_a_name_of_its_own():
    class Multiplier:
        def __call__(self, text):
            return multiply(text)

        async def later(self, *, prompt):
            await asyncio.sleep(0)
            return multiply(prompt)

    def times(by):
        return lambda prompt: multiply(prompt, by)

    functions = [multiply, partial(multiply, by=3), times(2), times(3), Multiplier(), Multiplier().later, str.upper]
    assert means(tryouts.run(functions, CASES)) == {
        "multiply": 1,
        "multiply+by=3": 0,
        "lambda": 1,
        "lambda-2": 0,
        "Multiplier": 1,
        "later": 1,
        "upper": 0,
    }
    assert tryouts.compare("lambda", "lambda-2").verdict == "a"


def test_an_edit_of_what_a_function_reads_is_never_answered_from_the_store():
    def from_file(prompt):
        return multiply(prompt, int(Path("factor").read_text()))

    Path("factor").write_text("3")
    assert means(tryouts.run(from_file, CASES)) == {"from_file": 0}
    Path("factor").write_text("2")
    assert [*tryouts.dry_run(from_file, CASES)[0].missing_calls.values()] == [12]
    assert means(tryouts.run(from_file, CASES)) == {"from_file": 1}
    latest, earlier = tryouts.rank().standings
    assert (latest.name, latest.mean, earlier.mean) == ("from_file", 1, 0)


def test_a_version_has_results_reused_until_it_changes():
    runs = [tryouts.run(Function(multiply, name="m", version=version), CASES) for version in "112"]
    assert [(run.reused, run.new) for run in runs] == [(0, 12), (12, 0), (0, 12)]


def test_a_race_asks_each_case_once_over_its_rounds_and_stops_early():
    asked = []

    def right(prompt):
        asked.append(prompt)
        return multiply(prompt)

    cases = [{"prompt": f"Double {n}", "expected": 2 * n} for n in range(1, 400)]
    assert tryouts.pick([right, partial(multiply, by=3)], cases).winner == "right"
    assert len(asked) == len(set(asked)) < 200


def test_a_file_and_its_modules_are_read_afresh_and_kept_apart_from_others(monkeypatch):
    def write(folder, factor):
        Path(folder, "parts").mkdir(parents=True, exist_ok=True)
        Path(folder, "app.py").write_text(
            "from parts import numbers\ndef answer(prompt):\n import helper\n return helper.last(prompt) * numbers.BY"
        )
        Path(folder, "helper.py").write_text("def last(text): return int(text.split()[-1])")
        Path(folder, "parts/numbers.py").write_text(f"BY = {factor}")
        os.utime(Path(folder, "parts/numbers.py"), (1e9, 1e9))  # which bytecode would take for no edit

    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    monkeypatch.setitem(sys.modules, "helper", json)
    write("a", 2), write("b", 3)
    assert means(tryouts.run(["a=a/app.py:answer", "b=b/app.py:answer"], CASES)) == {"a": 1, "b": 0}
    write("b", 2)
    assert means(tryouts.run("b/app.py:answer", CASES)) == {"answer": 1}
    assert sys.modules["helper"] is json and "parts" not in sys.modules


def test_a_file_in_a_package_may_import_from_it_and_hold_a_connection(cli, table):
    Path("shop").mkdir()
    Path("shop/__init__.py").write_text("BY = 2")
    Path("shop/code.py").write_text(
        "import sqlite3\nfrom . import BY\ndb = sqlite3.connect('')\n"
        "def answer(prompt): return db.execute('SELECT ? * ?', (prompt, BY)).fetchone()[0]"
    )
    assert "100.0%" in cli("run", "shop/code.py:answer", "--tasks", table([(1, 2), (2, 4)])).stdout


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (lambda prompt: 1 / 0, "raised ZeroDivisionError: division by zero (test_functions.py, line"),
        (lambda prompt: sys.exit("\ud800"), "raised SystemExit: ?"),
        (lambda prompt: next(iter(())), "raised StopIteration"),
        (lambda prompt: asyncio.wait_for(asyncio.sleep(9), 0), "raised TimeoutError"),
        (lambda prompt: None, "returned None"),
        (lambda prompt: object(), "returned a value of the type object"),
        (lambda prompt: "\ud800", "valid text"),
    ],
)
def test_an_exception_or_a_strange_value_is_an_error(function, reason, capsys):
    assert not tryouts.run(function, CASES[:2]).ok
    assert capsys.readouterr().err.count(reason) == 1
    assert [(row.status, row.score, reason in row.reason) for row in tryouts.rows()] == [("error", None, True)] * 2


def test_other_values_are_taken_as_json():
    values = {"a": np.int64(2), "b": {"k": [1]}, "c": np.str_("text"), "d": tryouts.Reply("hi", reasoning="hm")}
    tryouts.run(lambda prompt: values[prompt], [{"prompt": key} for key in values])
    assert {row.prompt: row.reply for row in tryouts.rows()} == {"a": "2", "b": '{"k":[1]}', "c": "text", "d": "hi"}


def test_a_function_gets_the_whole_case_but_nothing_of_its_answer():
    seen = []

    def by_cells(case):
        seen.append(case)
        return case.variables.pop("a") + case.variables["b"]

    rows = [{"a": n, "b": 7000, "expected": n + 7000} for n in range(1, 4)]
    assert means(tryouts.run(by_cells, rows, repeats=2)) == {"by_cells": 1}
    assert not any(str(row["expected"]) in repr(seen) for row in rows)


def test_a_function_gets_the_conversation_at_each_turn():
    row = {"system": "Be brief.", "prompt": "One", "follow_ups": ["Two"]}
    tryouts.run(lambda messages: "|".join(message["content"] for message in messages), [row])
    assert [row.reply for row in tryouts.rows()] == ["Be brief.|One|Be brief.|One|Two"]


def test_a_deadline_ends_an_attempt_and_calls_overlap_only_if_asked():
    release, together = threading.Event(), threading.Barrier(3)
    [late] = tryouts.run(lambda _: release.wait(), CASES[:1], settings=Settings(deadline_s=0.05)).summaries
    release.set()
    assert late.statuses == {"timeout": 1}
    assert tryouts.run(lambda _: together.wait(20), CASES, concurrency=3).summaries[0].concurrency == 3
    assert tryouts.run(lambda _: time.sleep(0.002) or "", CASES).summaries[0].concurrency == 1


@pytest.mark.parametrize(
    ("candidate", "message"),
    [
        (lambda: "", "takes no prompt"),
        (lambda prompt, expected: expected, "nothing can be given for its parameter expected"),
        (lambda prompt, base_url: "", "needs a model"),
        (Function(multiply, model="q4.gguf"), "Add the parameter base_url"),
        (Function(multiply, version="1"), "needs a name"),
        (Function("text"), "function must be a function"),
        ("missing.py:f", "no file missing.py"),
        ("good.py:answr", "answer"),
        ("good.py:BY", "Name a function"),
        ("bad.py:f", r"ModuleNotFoundError.*bad.py, line 1"),
    ],
)
def test_a_function_that_cannot_be_called_is_refused_before_any_case(candidate, message):
    Path("good.py").write_text("BY = 2\ndef answer(prompt): ...")
    Path("bad.py").write_text("import no_such_module")
    with pytest.raises(UsageError, match=message):
        tryouts.run(candidate, CASES)


def test_what_a_function_prints_stays_out_of_json(cli, table):
    Path("app.py").write_text("print('loading')\ndef same(text): return print(text) or text\ndef other(text): return 0")
    done = cli("pick", "app.py:same", "app.py:other", "--json", "--tasks", table([(n, n) for n in range(1, 30)]))
    assert json.loads(done.stdout)["winner"] == "same"


CLIENT = OpenAI(api_key="none", max_retries=0)


def ask(prompt, base_url, **options):
    messages = [{"role": "user", "content": prompt}]
    reply = CLIENT.with_options(base_url=base_url).chat.completions.create(model="any", messages=messages, **options)
    return reply.choices[0].message.content


def test_a_pipeline_is_raced_over_models_with_each_call_metered(scripted):
    def twice(prompt, base_url):
        ask("Think", base_url, max_tokens=5, temperature=1)
        return ask(prompt, base_url)

    def model(by):
        usage = {"prompt_tokens": 10, "completion_tokens": 1}
        return lambda request: stream(
            "hm" if prompt_of(request) == "Think" else multiply(prompt_of(request), by), usage=usage
        )

    good, bad = scripted(model(2), models=["good"]), scripted(model(3), models=["bad"])
    pipelines = [Function(twice, model=server.url) for server in (good, bad)]
    result = tryouts.run(pipelines, CASES, settings=Settings(temperature=0, system="Be brief."), concurrency=4)

    assert (means(result), result.calls) == ({"twice@good": 1, "twice@bad": 0}, 48)
    assert {(row.prompt_tokens, row.output_tokens) for row in tryouts.rows()} == {(20, 2)}
    assert tryouts.compare("twice@good", "twice@bad").verdict == "a"
    sent = {(each["temperature"], each["max_tokens"], each["messages"][0]["content"]) for each in good.requests}
    assert sent == {(0, 5, "Be brief."), (0, 8192, "Be brief.")}
    assert tryouts.run(pipelines[0], CASES).new == 12


def test_a_pipeline_with_a_version_is_reused_until_its_server_changes(scripted):
    Path("app.py").write_text(
        "import json, tryouts, urllib.request as web\n"
        "def ask(messages, base_url):\n"
        "    reply = web.urlopen(f'{base_url}/chat/completions', json.dumps({'messages': messages}).encode())\n"
        "    return json.load(reply)['choices'][0]['message']['content']\n"
        "kept = tryouts.Function(ask, version=1)"
    )
    server = scripted(lambda request: multiply(prompt_of(request)))
    Path("tryouts.toml").write_text(f'[candidates]\nsmall = "{server.url}"')
    assert [tryouts.run("app.py:kept@small", CASES).new for _ in range(2)] == [12, 0]
    server.respond = "0"
    assert means(tryouts.run("app.py:kept@small", CASES)) == {"kept@small": 0}


def test_an_async_pipeline_may_keep_its_client_between_runs_or_block(scripted):
    client, server = AsyncOpenAI(api_key="none"), scripted(lambda request: multiply(prompt_of(request)))

    async def streams(messages, base_url):
        create = client.with_options(base_url=base_url).chat.completions.create
        chunks = await create(model="any", messages=messages, stream=True)
        return "".join([chunk.choices[0].delta.content or "" async for chunk in chunks if chunk.choices])

    async def blocks(prompt, base_url):
        return ask(prompt, base_url)

    for function in (streams, streams, blocks):
        assert tryouts.run(Function(function, model=server.url), CASES[:3]).summaries[0].score.mean == 1


def test_a_servers_fault_is_an_error_even_if_caught_and_a_full_context_counts(scripted):
    def careful(prompt, base_url):
        try:
            return ask(prompt, base_url)
        except Exception:
            return "Sorry"

    broken = scripted(lambda _: (500, {"error": {"message": "out of order"}}))
    full = scripted(lambda _: (400, {"error": {"message": "the request exceeds the available context size"}}))
    result = tryouts.run([Function(careful, model=broken.url), Function(ask, model=full.url)], CASES[:1])
    assert [summary.statuses for summary in result.summaries] == [{"error": 1}, {"context_overflow": 1}]


def test_what_a_function_replied_is_shared_only_on_request():
    tryouts.run(lambda prompt: "the private memo says Paris", "capitals", limit=2)
    tryouts.score("capitals", [{"case": next(tryouts.rows()).case, "reply": "private too"}], name="other")
    assert tryouts.bundle("shared.zip").withheld == 3
    with zipfile.ZipFile("shared.zip") as archive:
        assert not any(b"private" in archive.read(name) for name in archive.namelist())
    tryouts.import_results("shared.zip", store="theirs")
    assert len(tryouts.summaries("theirs")) == 2
