"""Write the pages that come from the code: `python dev.py docs`. A test fails when they are stale."""

import importlib
import inspect
import pkgutil
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType

import click
import msgspec

import tryouts
import tryouts.kit
from tryouts.checks.kinds import BUILT_IN, built_in_class
from tryouts.cli import tryouts as command_line


def commands(
    command: click.Command, parent: click.Context | None = None, shared: frozenset = frozenset()
) -> Iterator[str]:
    """Options that `run` has too are named, not described again."""
    context = click.Context(command, parent, command.name, terminal_width=110)
    if isinstance(command, click.Group):
        run = command_line.get_command(context, "run")
        of_run = frozenset(each.get_help_record(context) for each in run.params)
        for name in command.list_commands(context):
            yield from commands(command.get_command(context, name), context, frozenset() if name == "run" else of_run)
        return
    records = [record for each in command.params if (record := each.get_help_record(context))]
    own = "".join(f"| `{cell(flags)}` | {cell(text)} |\n" for flags, text in records if (flags, text) not in shared)
    same = [f"`{flags.split()[0]}`" for flags, text in records if (flags, text) in shared]
    usage = " ".join([context.command_path, *command.collect_usage_pieces(context)])
    yield f"### {context.command_path}\n\n`{usage}`\n\n{inspect.cleandoc(command.help).replace(chr(8) + chr(10), '')}"
    if command.name == "run":
        yield f"```text\n{command.epilog.removeprefix(chr(8)).strip()}\n```"
    if own:
        yield f"| Option | Meaning |\n|---|---|\n{own.rstrip()}"
    if same:
        yield f"As for `run`: {', '.join(same)}."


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
    yield "| Name | Meaning |\n|---|---|"
    for name in sorted(module.__all__, key=str.lower):
        value = getattr(module, name)
        has_parameters = inspect.isfunction(value) or getattr(value, "__struct_fields__", None)
        parameters = f"({', '.join(inspect.signature(value).parameters)})" if has_parameters else ""
        text = value.__doc__ or inspect.getmodule(value).__doc__
        yield f"| `{name}{parameters}` | {cell(text.split(chr(10) * 2)[0])} |"


def kit() -> Iterator[str]:
    for found in pkgutil.iter_modules(tryouts.kit.__path__, "tryouts.kit."):
        module = importlib.import_module(found.name)
        yield f"### {found.name}\n\n{module.__doc__.strip()}"
        yield "\n".join(api(module))


def cell(text: str) -> str:
    return " ".join(text.split()).replace("|", "\\|")


def pages() -> dict[Path, str]:
    parts = [
        "# Reference\n\nGenerated from the code by `python dev.py docs`.",
        "## Commands",
        *commands(command_line),
        "## Built-in tasks and suites",
        "\n".join(tasks()),
        "## Checks",
        "\n".join(checks()),
        "## Python API\n\nAll are names in `tryouts`, with type annotations.",
        "\n".join(api(tryouts)),
        "## The kit\n\nHelpers for the authors of tasks. See [Start from a built-in task](tasks/copying.md).",
        *kit(),
    ]
    folder = Path(__file__).parent
    return {folder / "reference.md": "\n\n".join(parts) + "\n", folder / "task.schema.json": tryouts.task_schema()}


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8", newline="\n")
