import csv
import io
import json
from pathlib import Path
from types import SimpleNamespace

import click
import pytest
from scripted import prompt_of, stream

import tryouts
from tryouts.cli import views

REQUIRED = (
    "candidate task case repeat status score reply ttft_s decode_tps prompt_tokens cached_tokens output_tokens wall_s"
)
HOSTILE = '=HYPERLINK("x") \x1b[2J [bold]<script>\u2028'


def test_export_has_one_row_for_each_case_and_repeat_with_null_for_unknown(cli, scripted, table):
    tryouts.run(scripted(stream("1", usage=None)).url, table([("a", "1"), ("Write a poem.", "")]), repeats=2)
    rows = [json.loads(line) for line in cli("export", "--format", "jsonl").stdout.splitlines()]

    assert set(REQUIRED.split()) <= rows[0].keys()
    assert {(row["prompt"], row["repeat"], row["status"], row["score"]) for row in rows} == {
        (prompt, repeat, "completed", score)
        for prompt, score in (("a", 1), ("Write a poem.", None))
        for repeat in (0, 1)
    }
    assert {(row["output_tokens"], row["cached_tokens"], row["decode_tps"]) for row in rows} == {(None, None, None)}


def test_hostile_text_stays_text(cli, scripted, table):
    run = cli("run", scripted(HOSTILE, models=[HOSTILE]).url, "--tasks", table([("Q", "Oslo")]))
    failures, sheet, lines = cli("failures").stdout, cli("export", "--format", "csv").stdout, cli("export").stdout

    assert "\x1b" not in run.stdout + run.stderr + failures + sheet + lines
    assert all(text in failures for text in ("Prompt:    Q", "\\x1b[2J [bold]<script>", "Expected:  Oslo", "Reason:"))
    row = next(csv.DictReader(io.StringIO(sheet)))
    assert row["reply"][:2] == row["candidate"][:2] == "'="
    assert [json.loads(line)["reply"] for line in lines.splitlines()] == [HOSTILE]


def test_a_gap_of_one_case_in_twenty_is_called_noise(cli, scripted, table):
    better, worse = scripted("1"), scripted(lambda request: "2" if prompt_of(request) == "Q0" else "1")
    table_text = cli(
        "run", f"a={better.url}", f"b={worse.url}", "--tasks", table([(f"Q{n}", "1") for n in range(20)])
    ).stdout

    assert "95.0%" in table_text
    assert "may be noise" in table_text


def test_repeats_of_one_case_do_not_narrow_the_interval(scripted, table):
    url, questions = scripted("1").url, table([(f"Q{n}", str(n % 2)) for n in range(10)])
    once, often = (tryouts.run(url, questions, repeats=repeats).summaries[0].score for repeats in (1, 5))

    assert (often.mean, often.low, often.high) == pytest.approx((once.mean, once.low, once.high))
    assert once.low < 0.3 < 0.7 < once.high


def test_score_grades_replies_made_elsewhere(cli, table):
    questions = table([("1", "a", "4"), ("x", "b", "Oslo")], header=("id", "prompt", "expected"))
    Path("replies.jsonl").write_text(
        '{"case": 1, "reply": "It is 4."}\n{"case": "x", "reply": ""}\n{"case": "1", "reply": "5"}'
    )
    rows = [
        json.loads(line) for line in cli("score", questions, "replies.jsonl", "--format", "jsonl").stdout.splitlines()
    ]

    assert [(row["case"], row["repeat"], row["status"], row["score"]) for row in rows] == [
        ("1", 0, "completed", 1),
        ("x", 0, "invalid_answer", 0),
        ("1", 1, "completed", 0),
    ]
    Path("replies.jsonl").write_text('{"case": "y", "reply": ""}')
    assert "line 1: questions has no case 'y'" in cli("score", questions, "replies.jsonl", code=2).stderr


def test_a_missing_store_is_said(cli):
    assert "no results in .tryouts" in cli("export", code=2).stderr


def test_a_run_as_json_has_nothing_else_on_standard_output(cli, table):
    Path("app.py").write_text("def answer(prompt):\n    print('thinking')\n    return '1'")
    result = json.loads(cli("run", "app.py:answer", "--tasks", table([("a", "1"), ("b", "2")]), "--json").stdout)

    assert (result["new"], result["summaries"][0]["score"]["mean"]) == (2, 0.5)


def test_a_remedy_is_given_once_with_all_who_need_it(named, table, capsys):
    cut_off = lambda _: stream("Well", finish="length")  # noqa: E731
    views.show_run(tryouts.run(named(a=cut_off, b=cut_off), table([("Q", "1")])))
    shown = capsys.readouterr().out

    assert shown.count("Raise --max-tokens") == 1
    assert "a on questions: 1 of 1 attempts" in shown and "b on questions: 1 of 1 attempts" in shown


@pytest.mark.parametrize("width", [30, 50, 60, 70, 120])
def test_a_narrow_terminal_breaks_no_name_and_cuts_no_figure(width, monkeypatch, capsys):
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    monkeypatch.setenv("COLUMNS", str(width))
    monkeypatch.setenv("TERM", "xterm")
    row = ["smollm2-135m-Q4_K_M", "100.0%", "88.4–100.0", "1,035.4 ×6", "15 cut_off, 15 completed"]
    views.show_table(["Candidate", "Score", "95% interval", "Tokens/s", "Attempts"], [row], ["Score", "Tokens/s"])
    shown = click.unstyle(capsys.readouterr().out)

    assert all(word in shown for word in [*row[:4:3], *" ".join(row).split()])
    assert width == 30 or max(map(len, shown.splitlines())) <= width


@pytest.mark.parametrize(
    "line",
    [
        "run app.py:answer --tasks quiz --json",
        "run app.py:answer --tasks quiz --json --dry-run",
        "tasks show quiz --json",
        "score quiz replies.jsonl",
    ],
)
def test_what_the_users_code_prints_stays_out_of_json(cli, line):
    Path("app.py").write_text("print('importing')\n\ndef answer(prompt):\n    return '1'")
    Path("replies.jsonl").write_text('{"prompt": "a", "reply": "1"}')
    Path("quiz").mkdir()
    Path("quiz/task.toml").write_text('[[cases]]\nprompt = "a"\nexpected = "1"\n')
    Path("quiz/task.py").write_text("print('loading')")
    done = cli(*line.split())

    assert json.loads(done.stdout) and "loading" in done.stderr


def test_a_tasks_tools_are_named_in_either_layout(capsys):
    tools = ({"type": "function", "function": {"name": "nested"}}, {"type": "function", "name": "flat"})
    case = tryouts.Case(id="1", messages=(tryouts.Message("user", "a"),), tools=tools)
    views.show_task(tryouts.Task(id="quiz", version="1", source="quiz", cases=[case]), 1)

    assert "nested, flat" in capsys.readouterr().out


def test_a_command_to_paste_is_quoted_for_the_systems_shell(monkeypatch, capsys):
    monkeypatch.setattr("tryouts.util.text.sys", SimpleNamespace(platform="win32"))
    views.show_made_task(SimpleNamespace(harvests=[], folder=r"C:\my work\tasks"))

    assert r'--tasks "C:\my work\tasks"' in capsys.readouterr().out
