"""Find what other installed packages add to tryouts through entry points."""

import importlib
import pkgutil
from functools import cache
from types import ModuleType
from typing import TYPE_CHECKING, Any, Literal

from ..errors import UsageError

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

Group = Literal["tasks", "checks", "candidates"]


@cache
def plugins(group: Group) -> dict[str, "EntryPoint"]:
    """Return the entry points of `tryouts.GROUP` by name. It reads every installed package: try built-ins first."""
    from importlib.metadata import entry_points

    return {entry.name: entry for entry in entry_points(group=f"tryouts.{group}")}


def load_plugin(group: Group, name: str) -> Any:
    """Import and return the object that an entry point names, or None if no package has one of that name."""
    entry = plugins(group).get(name)
    if entry is None:
        return None
    try:
        return entry.load()
    except Exception as error:
        package = entry.dist.name if entry.dist else entry.module
        raise UsageError(
            f"The package {package} could not load {name!r} ({type(error).__name__}: {error}). Repair or remove it."
        ) from None


def defined_in(module: ModuleType, base: type) -> list[Any]:
    """The public subclasses of `base` that the module itself defines."""
    classes = [value for name, value in vars(module).items() if isinstance(value, type) and not name.startswith("_")]
    return [each for each in classes if issubclass(each, base) and each.__module__ == module.__name__]


@cache
def implementations(package: str, base: type) -> list[Any]:
    modules = pkgutil.iter_modules(importlib.import_module(package).__path__, f"{package}.")
    return [each for module in modules for each in defined_in(importlib.import_module(module.name), base)]
