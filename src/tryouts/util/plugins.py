"""Find what other installed packages add to tryouts through entry points."""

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
    """Return the public subclasses of `base` that the module itself defines."""
    classes = [value for name, value in vars(module).items() if isinstance(value, type) and not name.startswith("_")]
    return [cls for cls in classes if issubclass(cls, base) and cls.__module__ == module.__name__]
