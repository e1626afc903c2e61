"""Every command, option and Python name of release 0.1.0 still exists."""

import inspect
import tomllib
from pathlib import Path
from typing import get_args

import click
import pytest

import tryouts
from tryouts.checks.kinds import built_in_class
from tryouts.cli import tryouts as command_line

RELEASE = tomllib.loads((Path(__file__).parent / "fixtures/release-0.1.0.toml").read_text(encoding="utf-8"))


def options_of_command(name):
    command = command_line
    for word in name.split():
        command = command.get_command(click.Context(command), word)
    return {flag for option in command.params for flag in (*option.opts, *option.secondary_opts)}


def parameters_of_function(name):
    """Return the parameters' names, with the keys of a `**options: Unpack[SomeTypedDict]` among them."""
    names = set()
    for parameter in inspect.signature(getattr(tryouts, name)).parameters.values():
        is_unpacked = parameter.kind == parameter.VAR_KEYWORD
        names.update(get_args(parameter.annotation)[0].__annotations__ if is_unpacked else [parameter.name])
    return names


def members_of_class(name):
    cls = getattr(tryouts, name)
    return {*dir(cls), *getattr(cls, "__dataclass_fields__", ())}


def options_of_check(kind):
    return set(built_in_class(kind).__struct_fields__)


@pytest.mark.parametrize(
    ("section", "current_names"),
    [
        ("commands", options_of_command),
        ("functions", parameters_of_function),
        ("classes", members_of_class),
        ("checks", options_of_check),
    ],
)
def test_nothing_is_missing(section, current_names):
    missing = {name: set(released.split()) - current_names(name) for name, released in RELEASE[section].items()}

    assert {name: lost for name, lost in missing.items() if lost} == {}


def test_every_built_in_task_and_suite_is_listed():
    assert set(RELEASE["tasks"].split()) <= {listing.id for listing in tryouts.Catalog().list()}
