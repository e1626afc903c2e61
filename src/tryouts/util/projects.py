"""Import a Python file of the user's afresh."""

import importlib
import importlib.util
import inspect
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from itertools import takewhile
from pathlib import Path
from types import ModuleType
from typing import Any


class Project:
    """A Python file with the modules beside it, as they are on disk now, whatever this process has imported before."""

    def __init__(self, file: Path) -> None:
        packages = [*takewhile(lambda folder: (folder / "__init__.py").exists(), file.parents)]
        self._file, self._root = file, packages[-1].parent if packages else file.parent
        self._dotted = ".".join([*(package.name for package in reversed(packages)), file.stem]) if packages else None
        self._names = {path.stem for path in self._root.glob("*.py")}
        self._names |= {path.parent.name for path in self._root.glob("*/__init__.py")}
        self._modules: dict[str, ModuleType] = {}

    def load(self) -> ModuleType:
        """Run the file, and return its module. Call this inside `importing`.

        A file in a package is imported by its dotted name. Any other gets a prefix, so that it hides no other module.
        """
        if self._dotted:
            return importlib.import_module(self._dotted)
        loader = _Uncached(name := f"tryouts_function_{self._file.stem}", str(self._file))
        spec = importlib.util.spec_from_file_location(name, self._file, loader=loader)
        assert spec
        loader.exec_module(module := sys.modules.setdefault(name, importlib.util.module_from_spec(spec)))
        return module

    @contextmanager
    def importing(self) -> Iterator[None]:
        """Have imports find this project's modules during the block, and put back those of the same names after it."""
        theirs = self._take_modules()
        sys.modules.update(self._modules)
        sys.path.insert(0, str(self._root))
        sys.meta_path.insert(sys.meta_path.index(PathFinder), self)
        importlib.invalidate_caches()
        try:
            yield
        finally:
            self._modules = self._take_modules()
            sys.modules.update(theirs)
            sys.meta_path.remove(self)
            sys.path.remove(str(self._root))

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path)
        if not (spec and isinstance(spec.loader, SourceFileLoader) and self._holds(name, spec)):
            return None
        spec.loader = _Uncached(name, spec.loader.path)
        return spec

    def _holds(self, name: str, spec: ModuleSpec | None) -> bool:
        top = name.partition(".")[0]
        if top in sys.stdlib_module_names or top in ("__main__", "tryouts"):
            return False
        if top in self._names or top.startswith("tryouts_function_"):
            return True
        places = (spec.origin, *(spec.submodule_search_locations or ())) if spec and (self._root / top).is_dir() else ()
        return any(Path(place).is_relative_to(self._root / top) for place in places if place)

    def _take_modules(self) -> dict[str, ModuleType]:
        """Take the project's modules out of `sys.modules`. Compiled ones stay, since they cannot be loaded twice."""
        specs = {name: inspect.getattr_static(module, "__spec__", None) for name, module in [*sys.modules.items()]}
        own = [name for name, spec in specs.items() if self._holds(name, spec)]
        return {name: sys.modules.pop(name) for name in own if not _is_compiled(specs[name])}


def _is_compiled(spec: ModuleSpec | None) -> bool:
    return bool(spec and spec.origin and not spec.origin.endswith(".py"))


class _Uncached(SourceFileLoader):
    """Ignores cached bytecode, which looks up to date after an edit in the same second that keeps the file's size."""

    def path_stats(self, path: str) -> Any:
        raise OSError
