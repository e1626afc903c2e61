"""Find the implementations in a package, so that a new one is one new file and nothing else."""

import importlib
import pkgutil
from functools import cache
from types import ModuleType
from typing import Any


def defined_in(module: ModuleType, base: type) -> list[Any]:
    """The public subclasses of `base` that the module itself defines."""
    classes = [value for name, value in vars(module).items() if isinstance(value, type) and not name.startswith("_")]
    return [each for each in classes if issubclass(each, base) and each.__module__ == module.__name__]


@cache
def implementations(package: str, base: type) -> list[Any]:
    modules = pkgutil.iter_modules(importlib.import_module(package).__path__, f"{package}.")
    return [each for module in modules for each in defined_in(importlib.import_module(module.name), base)]
