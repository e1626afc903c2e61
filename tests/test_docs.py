import re
import runpy
import shlex
from pathlib import Path

import click
import pytest

import tryouts
from tryouts.cli import tryouts as command_line

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda path: path.name)


def blocks(page, language=r"\w*"):
    found = re.findall(r"^```(\w*)[^\n]*\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)
    return [text for kind, text in found if re.fullmatch(language, kind)]


def test_the_generated_pages_are_current():
    pages = runpy.run_path(ROOT / "docs/generate.py")["pages"]()
    assert [path.name for path, text in pages.items() if path.read_text(encoding="utf-8") != text] == []


@each_page
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)", prose):
        target = page.parent / file if file else page
        assert target.exists()
        headings = re.findall(r"(?m)^#+ (.*)", target.read_text(encoding="utf-8")) if anchor else [""]
        assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings], file


@each_page
def test_commands_and_their_options_exist(page):
    unknown = []
    for line in re.findall(r"(?m)^(?:\$ )?tryouts (.*)", "".join(blocks(page)).replace("\\\n", "")):
        words, command = shlex.split(line, comments=True), command_line
        while isinstance(command, click.Group) and words and not words[0].startswith("-"):
            command = command.get_command(click.Context(command), words.pop(0))
        flags = {flag for option in command.params for flag in (*option.opts, *option.secondary_opts)}
        unknown += [word for word in words if re.fullmatch(r"--[\w-]+", word) and word not in flags]
    assert unknown == []


@pytest.mark.parametrize(
    ("page", "language", "file"),
    [("task-folders", "toml", "task.toml"), ("task-folders", "python", "task.py"), ("tables", "csv", "cases.csv")],
)
def test_the_examples_of_your_own_tasks_are_sound(page, language, file):
    Path("mine").mkdir()
    Path("mine/task.toml").write_text('cases = "cases.csv"' if language == "csv" else "")
    Path("mine", file).write_text(blocks(ROOT / f"docs/{page}.md", language)[0])

    [verification] = tryouts.verify(["mine"])
    assert (verification.sound, verification.proofs[0].mean) == (True, 1)
