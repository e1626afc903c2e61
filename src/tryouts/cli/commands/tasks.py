"""The command `tasks`, and its own commands."""

import sys
from typing import Any

import click

import tryouts

from ...errors import UsageError
from ...util.text import join_command
from .. import completers, options, views
from ..candidates import pop_settings, settings_only
from ..help import Group


@click.command("tasks", cls=Group, examples=["tasks list", "tasks show questions.csv"])
def tasks_command() -> None:
    """List, show, make and verify tasks.

    A task is a set of cases with a way to grade them. A table with the columns prompt and expected is one as it stands.
    """


@tasks_command.command("list", examples=["tasks list"])
@options.tasks_dir
@options.as_json
def list_tasks(tasks_dir: str | None, as_json: bool) -> None:
    """List the built-in tasks and suites, and your own."""
    listings = tryouts.Catalog(tasks_dir).list()
    if as_json:
        views.show_json(listings)
    else:
        views.show_table(["Id", "Kind", "Title"], ([item.id, item.kind, item.title] for item in listings))


@tasks_command.command(
    examples=["tasks show gsm8k", "tasks show questions.csv"], leads_with="--limit --prompt --expected"
)
@click.argument("name", metavar="TASK", shell_complete=completers.tasks)
@options.limit("Show N cases. Default: 3, or all with --json.")
@options.prompts
@settings_only("shots")
@options.task_loading
@options.as_json
def show(name: str, limit: int | None, seed: int, tasks_dir: str | None, as_json: bool, **prompts: Any) -> None:
    """Show a task's cases, and how they are graded.

    TASK is a table, a log, a task folder, or an id from `tryouts tasks list`.
    """
    from ...runner.prompts import worded_tasks

    catalog = tryouts.Catalog(tasks_dir)
    if suite := catalog.suite(name):
        (views.show_json if as_json else views.show_suite)(suite)
        return
    settings = pop_settings(prompts)
    with views.printing_to_stderr():
        tasks = [*worded_tasks(catalog, name, seed, settings, **prompts)]
    if as_json:
        found = [views.task_as_json(task, limit) for task in tasks]
        views.show_json(found if len(found) > 1 else found[0])
        return
    for number, task in enumerate(tasks):
        if number:
            views.say()
        views.show_task(task, limit or 3)


@tasks_command.command(examples=["tasks new my-task"])
@click.argument("folder", type=options.PATH)
@click.option("--title", metavar="TEXT", help="The title that `tasks list` shows. Default: the folder's name.")
def new(folder: str, title: str | None) -> None:
    """Make FOLDER, with a task for you to fill in."""
    path = tryouts.new_task(folder, title)
    views.say(f"Made {path}. Put your questions in {path / 'cases.csv'}, then:")
    views.say(f"  tryouts tasks verify {join_command([str(path)])}")


@tasks_command.command(
    "from-repo", examples=["tasks from-repo my-project"], leads_with="--out --limit --budget --test-command"
)
@click.argument("path", type=options.PATH)
@click.option(
    "--out", type=options.PATH, metavar="DIR", help="The new task folder. Default: NAME-tasks, outside the checkout."
)
@click.option(
    "--kind",
    "kinds",
    multiple=True,
    type=click.Choice(["history", "defect", "rewrite", "search"]),
    help="Make only this kind of case. Default: all but rewrite, the hardest. Repeatable.",
)
@options.limit("Make at most N cases of each kind. Default: 20.", default=20)
@options.budget("Stop looking for cases after so long. Default: 5m.", default="5m")
@click.option(
    "--test-command", metavar="COMMAND", help="A command that exits with 0 if the tests pass, in any language."
)
@click.option("--python", metavar="VERSION", help="The Python that the tests need, such as 3.9.")
@click.option(
    "--package",
    "packages",
    multiple=True,
    metavar="NAME",
    help="A package that the tests need, for pip to install. Repeatable.",
)
@click.option(
    "--folder",
    "folders",
    type=options.PATH,
    multiple=True,
    metavar="DIR",
    help="A toolchain that the tests need. Repeatable.",
)
@click.option("--env", multiple=True, metavar="KEY=VALUE", help="A variable that the tests need. Repeatable.")
@options.seed
@options.sandbox
def from_repo(path: str, env: tuple[str, ...], **arguments: Any) -> None:
    """Make a coding task from a Git repository's commits.

    PATH is the repository, which is left as it is.
    """
    if wrong := [pair for pair in env if pair.find("=") < 1]:
        raise UsageError(f"--env: {wrong[0]!r} is not KEY=VALUE.")
    variables = dict(pair.split("=", 1) for pair in env)
    views.show_made_task(tryouts.from_repo(path, env=variables, progress=tryouts.TerminalProgress(), **arguments))


@tasks_command.command(examples=["tasks verify my-task"])
@click.argument("names", nargs=-1, metavar="[TASK]...", shell_complete=completers.tasks)
@options.limit("Verify a sample of N cases from each task.")
@options.task_loading
def verify(names: tuple[str, ...], **arguments: Any) -> None:
    """Check that a task passes right answers and fails wrong ones.

    Its reference answers must get full marks, and empty or off-topic replies must not. With no TASK, it checks all.
    """
    results = tryouts.verify(names, show=views.show_verification, **arguments)
    sys.exit(0 if all(result.sound or (result.skipped and not names) for result in results) else 1)


@tasks_command.command(examples=["tasks prepare gsm8k"])
@click.argument("names", nargs=-1, metavar="[TASK]...", shell_complete=completers.tasks)
@click.option("--source", type=options.PATH, metavar="PATH", help="A local copy to take instead of downloading.")
@options.tasks_dir
@options.sandbox
def prepare(names: tuple[str, ...], source: str | None, tasks_dir: str | None) -> None:
    """Download what tasks need, to run them offline later.

    With no TASK, it prepares all. Cases that take minutes each to build, as those of swe-bench-lite do, are built only
    if their task is named.
    """
    catalog, failed = tryouts.Catalog(tasks_dir), False
    for name in catalog.members(*names):
        try:
            views.show_prepared(name, *catalog.prepare(name, source, build=name in names))
        except tryouts.Unavailable as error:
            views.say(f"{name}: {error}", stderr=True)
            failed = True
    sys.exit(1 if failed else 0)


@tasks_command.command(examples=["tasks schema > task.schema.json"])
def schema() -> None:
    """Print the JSON Schema of task.toml."""
    click.echo(tryouts.task_schema(), nl=False)
