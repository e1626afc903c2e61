"""The commands as one design: their help, and what the Tab key offers."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import click
import pytest

import tryouts
from tryouts.cli import tryouts as command_line


def commands(group=command_line):
    context = click.Context(group)
    for name in group.list_commands(context):
        yield (command := group.get_command(context, name))
        yield from commands(command) if isinstance(command, click.Group) else ()


def test_help_lists_every_command_and_loads_no_engine(cli):
    done = cli("--help", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})

    assert all(f"\n  {name} " in done.stdout for name in command_line.list_commands(None))
    assert not {"aiohttp", "asyncio", "numpy", "rich", "sqlite3"} & set(done.stderr.split())


@pytest.mark.parametrize("command", [*commands()], ids=lambda command: command.name)
def test_help_explains_everything_and_has_examples_that_parse(command):
    options = [each for each in command.params if isinstance(each, click.Option) and not each.hidden]
    assert all(each.help for each in options)
    assert len(command.main_flags or [each for each in options if not hasattr(each, "heading")]) <= 7
    assert len(command.get_short_help_str(200)) <= 64  # one line of `tryouts --help`
    shown = command.get_help(context := click.Context(command)).partition("Example")[2]
    assert all(len(re.findall(rf"(?m)^  (-\w, )?{each.opts[0]}(?![\w-])", shown)) == 1 for each in options)
    for argument in (each for each in command.params if isinstance(each, click.Argument)):
        assert all(word in command.help for word in re.findall(r"[A-Z]+", argument.make_metavar(context)))

    assert command.examples
    for example in command.examples:
        words, found = shlex.split(example.partition(" > ")[0]), command_line
        while isinstance(found, click.Group) and words and not words[0].startswith("-"):
            found = found.get_command(context, words.pop(0))
        found.make_context(found.name, words)


def test_short_help_shows_the_main_options_alone(cli):
    short, whole = cli("run", "-h").stdout, cli("help", "run").stdout

    assert "--tasks" in short and "--top-p" not in short
    assert whole.startswith(short.rpartition("\n\n")[0]) and "--top-p" in whole


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("compar", "Did you mean compare?"),
        ("tasks lst", "Did you mean list?"),
        ("model.gguf", "tryouts run CANDIDATE"),
        ("--store old results", "The command comes before its options"),
        ("speed --depth 0,deep", "See `tryouts speed --help`"),
        ("pick m.gguf --min-speed nan", "'nan' is not a number"),
        ("run m.gguf --top-p 7", "top_p cannot be '7': give a number <= 1."),
        ("tasks show questions.cvs", "Did you mean questions.csv?\n"),
        ("tasks show quick,gsm8k", "give each a --tasks of its own"),
    ],
)
def test_a_mistyped_line_gets_advice(cli, table, line, advice):
    table([])
    said = cli(*line.split(), code=2).stderr
    assert said.startswith("Error: ") and advice in said


def test_no_arguments_lead_from_an_empty_machine_to_a_verdict(cli, scripted, table, monkeypatch, tmp_path):
    def next_command():
        return shlex.split(re.search(r"(?m)^  tryouts (.*)", cli().stdout)[1])

    for variable in ("HOME", "TRYOUTS_CACHE", "HF_HUB_CACHE", "OLLAMA_MODELS"):
        monkeypatch.setenv(variable, str(tmp_path / "empty"))
    assert next_command() == ["demo"]
    assert not Path(".tryouts").exists()

    Path("tryouts.toml").write_text(f'[candidates]\nright = "{scripted("1").url}"\nwrong = "{scripted("2").url}"')
    table([(f"Question {n}", 1) for n in range(30)], name="-my $questions.csv")
    assert "Winner: right" in cli(*next_command()).stdout
    assert "right leads" in cli(*next_command()).stdout


@pytest.fixture
def tab():
    def press(line):
        script = f"""eval "$(tryouts completion bash)"; compopt() {{ echo FILES; }}
            COMP_WORDS=({line}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1)); _tryouts_completion tryouts
            echo "${{COMPREPLY[@]}}" """
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        done = subprocess.run(["bash", "-c", script], capture_output=True, text=True, env=os.environ | {"PATH": path})
        assert done.stderr == ""
        return done.stdout.split()

    return press


def test_tab_offers_commands_tasks_stored_candidates_and_files(tab, scripted, table):
    assert tab("tryouts compare sm") == ["FILES"]  # there is no store yet
    server = scripted("1")
    tryouts.run([f"small={server.url}", f"sm$(id)={server.url}"], table([("One?", "1")]))

    assert tab("tryouts re") == ["record", "regrade", "report", "results", "review"]
    assert tab("tryouts run m.gguf --tasks qu") == ["quick", "questions.csv"]
    assert tab("tryouts run mod") == ["FILES"]
    assert tab("tryouts compare sm") == ["small"]
