"""Write the pages that come from the code: `python dev.py docs`. A test fails when they are stale."""

import importlib
import inspect
import pkgutil
from collections.abc import Iterator
from pathlib import Path
from types import GenericAlias, ModuleType

import click
import msgspec

import tryouts
import tryouts.kit
from tryouts.checks.kinds import BUILT_IN, built_in_class
from tryouts.cli import tryouts as command_line


def commands(command: click.Command, parent: click.Context | None = None) -> Iterator[click.Context]:
    """Yield each command that can be run. That includes a group such as `setup`, which also runs by itself."""
    context = click.Context(command, parent, command.name, terminal_width=110)
    is_group = isinstance(command, click.Group)
    if parent and (not is_group or command.invoke_without_command):
        yield context
    for name in command.list_commands(context) if is_group else ():
        yield from commands(command.get_command(context, name), context)


def options(context: click.Context) -> list[tuple[str, str]]:
    """Return the flags and the help of each option."""
    records = (each.get_help_record(context) for each in context.command.params if isinstance(each, click.Option))
    return [record for record in records if record]


def describe(context: click.Context, of_run: list[tuple[str, str]]) -> Iterator[str]:
    """Describe a command. The options that it shares with `run` are described only there."""
    command, taken = context.command, options(context)
    shared = [each for each in of_run if each in taken and command.name != "run"]
    others = [each for each in of_run if each[0].split()[0] not in (flags.split()[0] for flags, _ in taken)]
    usage = " ".join([context.command_path, *command.collect_usage_pieces(context)])
    yield f"### {context.command_path}\n\n`{usage}`"
    yield inspect.cleandoc(command.help).replace("\b\n", "")
    if command.name == "run":
        yield f"```text\n{command.epilog.removeprefix(chr(8)).strip()}\n```"
    if own := [f"| `{cell(flags)}` | {cell(text)} |" for flags, text in taken if (flags, text) not in shared]:
        yield "\n".join(["| Option | Meaning |\n|---|---|", *own])
    if len(others) < len(shared):
        yield f"It also takes the options of [`run`](#tryouts-run), except {flag_list(others)}."
    elif shared:
        yield f"It takes {flag_list(shared)} as [`run`](#tryouts-run) does."


def flag_list(records: list[tuple[str, str]]) -> str:
    return ", ".join(f"`{flags.split()[0]}`" for flags, _ in records)


def checks() -> Iterator[str]:
    yield "| Kind | Options | Meaning |\n|---|---|---|"
    for name in sorted(BUILT_IN):
        kind = built_in_class(name)
        options = ", ".join(f"`{field.name}`" for field in msgspec.structs.fields(kind))
        yield f"| `{name}` | {options} | {cell(kind.__doc__)} |"


def tasks() -> Iterator[str]:
    yield "| Id | Kind | Title |\n|---|---|---|"
    for each in tryouts.Catalog().list():
        yield f"| `{each.id}` | {each.kind.title()} | {cell(each.title)} |"


def api(module: ModuleType) -> Iterator[str]:
    """Describe each public name, except the kinds of check, which `checks` describes."""
    kinds = [built_in_class(name) for name in BUILT_IN]
    values = {name: getattr(module, name) for name in sorted(module.__all__, key=str.lower)}
    yield "| Name | Meaning |\n|---|---|"
    for name, value in values.items():
        if isinstance(value, str | GenericAlias):  # a constant or a type alias, which cannot have a docstring
            yield f"| `{name}` | `{cell(repr(value))}` |"
        elif value not in kinds:
            has_parameters = inspect.isfunction(value) or getattr(value, "__struct_fields__", None)
            parameters = f"({', '.join(inspect.signature(value).parameters)})" if has_parameters else ""
            text = value.__doc__ or inspect.getmodule(value).__doc__
            yield f"| `{name}{parameters}` | {cell(text.split(chr(10) * 2)[0])} |"
    if names := [f"`{name}`" for name, value in values.items() if value in kinds]:
        yield f"\nThese classes are the [checks](reference.md#checks) of the same names: {', '.join(names)}."


def kit() -> Iterator[str]:
    for found in pkgutil.iter_modules(tryouts.kit.__path__, "tryouts.kit."):
        module = importlib.import_module(found.name)
        yield f"### {found.name}\n\n{module.__doc__.strip()}"
        yield "\n".join(api(module))


def cell(text: str) -> str:
    return " ".join(text.split()).replace("|", "\\|")


def pages() -> dict[Path, str]:
    notice = "This page is generated from the code by `python dev.py docs`."
    contexts = list(commands(command_line))
    [of_run] = (options(each) for each in contexts if each.command.name == "run")
    reference = [
        f"# Reference\n\nEvery [command](#commands), [task](#built-in-tasks-and-suites) and [check](#checks). {notice}",
        "## Commands",
        *(part for each in contexts for part in describe(each, of_run)),
        "## Built-in tasks and suites",
        "\n".join(tasks()),
        "## Checks",
        "\n".join(checks()),
    ]
    python = [
        f"# Python API\n\nEvery public name of `tryouts`. [Python and notebooks](python.md) has examples. {notice}",
        "\n".join(api(tryouts)),
        "## The kit\n\nHelpers for the authors of [tasks](task-folders.md#generators-and-your-own-checks).",
        *kit(),
    ]
    folder = Path(__file__).parent
    return {
        folder / "reference.md": "\n\n".join(reference) + "\n",
        folder / "api.md": "\n\n".join(python) + "\n",
        folder / "task.schema.json": tryouts.task_schema(),
    }


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8", newline="\n")
