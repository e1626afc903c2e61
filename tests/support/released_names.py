"""The names that users' programs rely on. Run this once for each release, to list them in `tests/fixtures`."""

import inspect
from importlib.metadata import version
from pathlib import Path
from typing import get_args

import click

import tryouts
from tryouts.checks.kinds import BUILT_IN, built_in_class
from tryouts.cli import tryouts as command_line

FOLDER = Path(__file__).parents[1] / "fixtures"


def options_of_commands(group=command_line, prefix=""):
    for name in group.list_commands(context := click.Context(group)):
        command = group.get_command(context, name)
        options = [each for each in command.params if isinstance(each, click.Option)]
        yield prefix + name, {flag for option in options for flag in (*option.opts, *option.secondary_opts)}
        if isinstance(command, click.Group):
            yield from options_of_commands(command, f"{prefix}{name} ")


def parameters(function):
    """Return the parameters' names, with the keys of a `**options: Unpack[SomeTypedDict]` among them."""
    names = set()
    for parameter in inspect.signature(function).parameters.values():
        is_unpacked = parameter.kind == parameter.VAR_KEYWORD
        names.update(get_args(parameter.annotation)[0].__annotations__ if is_unpacked else [parameter.name])
    return names


def members(cls):
    """Return the public members, without those that Python's own classes give it."""
    own = (vars(each) for each in cls.__mro__ if each.__module__.startswith("tryouts"))
    names = {*getattr(cls, "__dataclass_fields__", ()), *(name for each in own for name in each)}
    return {name for name in names if not name.startswith("_")}


def current_names():
    """Return, by section, each name with the names inside it."""
    public = {name: getattr(tryouts, name) for name in tryouts.__all__}
    return {
        "commands": dict(options_of_commands()),
        "functions": {name: parameters(each) for name, each in public.items() if inspect.isfunction(each)},
        "classes": {name: members(each) for name, each in public.items() if inspect.isclass(each)},
        "checks": {kind: set(built_in_class(kind).__struct_fields__) for kind in BUILT_IN},
    }


def current_tasks():
    return {listing.id for listing in tryouts.Catalog().list()}


if __name__ == "__main__":
    release = version("tryouts")
    lines = [
        f"# What release {release} offered. Never remove a name.\n",
        f'tasks = "{" ".join(sorted(current_tasks()))}"',
    ]
    for section, names in current_names().items():
        lines += [f"\n[{section}]", *(f'"{name}" = "{" ".join(sorted(names[name]))}"' for name in sorted(names))]
    with (FOLDER / f"release-{release}.toml").open("x", encoding="utf-8") as file:
        print(*lines, sep="\n", file=file)
