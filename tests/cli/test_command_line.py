"""The commands as one design: their help, and what the Tab key offers."""

import os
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


def test_a_mistyped_command_gets_a_guess(cli):
    assert "Did you mean compare?" in cli("compar", code=2).stderr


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
