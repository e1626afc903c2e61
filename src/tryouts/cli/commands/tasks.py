import sys
from typing import Any

import click

import tryouts

from ...util.units import parse_seconds
from .. import completers, options, views


@click.group("tasks")
def tasks_command() -> None:
    """List, show, make and verify tasks."""


@tasks_command.command("list")
@options.tasks_dir
@options.as_json
def list_tasks(tasks_dir: str | None, as_json: bool) -> None:
    """List the tasks and suites."""
    listings = tryouts.Catalog(tasks_dir).list()
    if as_json:
        views.show_json(listings)
    else:
        views.show_table(["Id", "Kind", "Title"], ([item.id, item.kind.title(), item.title] for item in listings))


@tasks_command.command()
@click.argument("name", metavar="T", shell_complete=completers.tasks)
@click.option("--limit", type=options.COUNT, metavar="N", help="How many cases to show. Default: 3, or all as JSON.")
@options.prompts
@options.shots
@options.task_loading
@options.as_json
def show(name: str, limit: int | None, seed: int, tasks_dir: str | None, as_json: bool, **prompts: Any) -> None:
    """Describe a task or a suite, with some of its cases."""
    from ...runner.prompts import worded_tasks

    catalog = tryouts.Catalog(tasks_dir)
    if suite := catalog.suite(name):
        (views.show_json if as_json else views.show_suite)(suite)
        return
    tasks = [*worded_tasks(catalog, name, seed, tryouts.Settings(shots=prompts.pop("shots")), **prompts)]
    if as_json:
        found = [views.task_as_json(task, limit) for task in tasks]
        views.show_json(found if len(found) > 1 else found[0])
        return
    for number, task in enumerate(tasks):
        click.echo("\n" * bool(number), nl=False)
        views.show_task(task, limit or 3)


@tasks_command.command()
@click.argument("folder", type=options.PATH)
@click.option("--title", metavar="TEXT", help="Shown by `tasks list`. Default: the folder's name.")
def new(folder: str, title: str | None) -> None:
    """Make a task folder to fill in."""
    path = tryouts.new_task(folder, title)
    click.echo(f"Made {path}. Put your questions in {path / 'cases.csv'}, then:\n  tryouts tasks verify {path}")


@tasks_command.command("from-repo")
@click.argument("path", type=options.PATH)
@click.option(
    "--out", type=options.PATH, metavar="DIR", help="The new task folder. Default: NAME-tasks, outside the checkout."
)
@click.option(
    "--kind",
    "kinds",
    multiple=True,
    type=click.Choice(["history", "defect", "rewrite", "search"]),
    help="Only this kind of case. Repeatable. Default: all but rewrite, the hardest.",
)
@click.option("--limit", type=options.COUNT, default=20, metavar="N", show_default=True, help="Cases of each kind.")
@click.option(
    "--budget",
    "budget_s",
    type=parse_seconds,
    default="5m",
    metavar="TIME",
    show_default=True,
    help="How long to look.",
)
@click.option("--test-command", metavar="COMMAND", help="Exits with 0 if the tests pass. For any language.")
@click.option("--python", metavar="VERSION", help="The Python of the tests, such as 3.9.")
@click.option("--package", "packages", multiple=True, metavar="NAME", help="More for pip to install. Repeatable.")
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
@options.no_sandbox
def from_repo(path: str, env: tuple[str, ...], **arguments: Any) -> None:
    """Make a task from a Git repository's commits, without touching it."""
    if wrong := [pair for pair in env if pair.find("=") < 1]:
        raise click.BadParameter(f"{wrong[0]!r} is not KEY=VALUE.", param_hint="--env")
    variables = dict(pair.split("=", 1) for pair in env)
    views.show_made_task(tryouts.from_repo(path, env=variables, progress=tryouts.TerminalProgress(), **arguments))


@tasks_command.command()
@click.argument("names", nargs=-1, metavar="[T]...", shell_complete=completers.tasks)
@click.option("--limit", type=options.COUNT, metavar="N", help="Verify a sample of each task's cases.")
@options.task_loading
def verify(names: tuple[str, ...], **arguments: Any) -> None:
    """Prove that references score 1 and empty or off-topic replies do not. Default: all tasks."""
    results = tryouts.verify(names, show=views.show_verification, **arguments)
    sys.exit(0 if all(result.sound or (result.skipped and not names) for result in results) else 1)


@tasks_command.command()
@click.argument("names", nargs=-1, metavar="[T]...", shell_complete=completers.tasks)
@click.option("--source", type=options.PATH, metavar="PATH", help="A local copy to take instead of downloading.")
@options.tasks_dir
@options.no_sandbox
def prepare(names: tuple[str, ...], source: str | None, tasks_dir: str | None) -> None:
    """Download what tasks need, to run them offline later. Default: all tasks.

    Cases that take minutes each to build, as those of swe-bench-lite do, are built only if their task is named.
    """
    catalog, failed = tryouts.Catalog(tasks_dir), False
    for name in catalog.members(*names):
        try:
            views.show_prepared(name, *catalog.prepare(name, source, build=name in names))
        except tryouts.Unavailable as error:
            click.echo(f"{name}: {error}", err=True)
            failed = True
    sys.exit(1 if failed else 0)


@tasks_command.command()
def schema() -> None:
    """Print the JSON Schema of task.toml."""
    click.echo(tryouts.task_schema(), nl=False)
