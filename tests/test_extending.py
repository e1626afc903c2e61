"""The package that the manual shows, installed as pip would leave it."""

import os
import re
import tomllib
from pathlib import Path

import pytest

import tryouts

PAGE = (Path(__file__).resolve().parents[1] / "docs/extending.md").read_text(encoding="utf-8")


@pytest.fixture
def package(monkeypatch):
    for name, text in re.findall(r"(?ms)^```\w+ file=(\S+)\n(.*?)^```", PAGE):
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text)
    groups = tomllib.loads(Path("shouting/pyproject.toml").read_text())["project"]["entry-points"]
    (info := Path("shouting/shouting-1.0.dist-info")).mkdir()
    (info / "METADATA").write_text("Name: shouting\nVersion: 1.0\n")
    lines = (f"[{group}]\n{name} = {target}\n" for group, own in groups.items() for name, target in own.items())
    (info / "entry_points.txt").write_text("".join(lines) + "wrong = shouting:Echo\n")
    monkeypatch.setenv("PYTHONPATH", str(info.parent.absolute()), prepend=os.pathsep)
    return Path("shouting/shouting.py")


def test_its_candidates_are_run_graded_by_its_check_and_not_run_again(package, cli):
    for _ in range(2):
        cli("run", "echo:loud", "echo:quiet", "--tasks", "words.csv")

    assert [(each.candidate, each.score.mean) for each in tryouts.summaries()] == [("loud", 1), ("quiet", 0)]
    assert [attempt["wall_s"] is not None for attempt in tryouts.attempts()] == [True] * 4


@pytest.mark.parametrize(
    ("result", "reason"),
    [
        ("word[99]", "raised IndexError: string index out of range (in chat, line"),
        ("word", "return a valid Reply"),
        ("Reply(None)", "`$.text`"),
        ("Reply(word, status='failed')", "`$.status`"),
        ("Reply(word, call=tryouts.Call(wall_s=1, output_tokens=1.5))", "`$.call.output_tokens`"),
    ],
)
def test_a_model_that_raises_or_replies_wrongly_gives_errors_and_no_score(package, cli, result, reason):
    package.write_text("import tryouts\n" + re.sub(r"return Reply.*", f"return {result}", package.read_text()))

    cli("run", "echo:loud", "--tasks", "words.csv", code=1)

    assert {(row.status, row.score, reason in row.reason) for row in tryouts.rows()} == {("error", None, True)}


@pytest.mark.parametrize(
    ("options", "ending"),
    [(["--slots", 2], ("completed", 2)), ([], ("completed", 1)), (["--deadline", 0.01], ("timeout", 1))],
)
def test_a_model_is_held_to_the_slots_and_the_deadline(package, cli, options, ending):
    package.write_text("import asyncio\n" + package.read_text().replace("word =", "await asyncio.sleep(0.2); word ="))

    cli("run", "echo:loud", "--tasks", "words.csv", *options)

    assert {(row.status, row.concurrency) for row in tryouts.rows()} == {ending}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "echo:odd", "--tasks", "words.csv"], "Write echo:loud or echo:quiet"),
        (["run", "wrong:loud", "--tasks", "words.csv"], "subclass of tryouts.Source"),
        (["serve", "echo:loud", "--port", "0"], "cannot be part of a cadre"),
    ],
)
def test_what_cannot_work_is_refused_at_once(package, cli, arguments, message):
    assert message in cli(*arguments, code=2).stderr
