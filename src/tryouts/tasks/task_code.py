"""Import a task folder's `task.py`, and keep track of which code has run."""

import hashlib
import importlib.machinery
import importlib.util
import os
import re
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from types import ModuleType

from ..errors import TryoutsError, UsageError
from ..records import digest
from ..util.folders import state_dir, state_path

LIBRARY = Path(__file__).resolve().parent.parent / "library"
KIT = LIBRARY.with_name("kit")
_KIT_IMPORT = re.compile(rb"tryouts\.kit\b|from tryouts import .*\bkit\b")
_RELATIVE_IMPORT = re.compile(r"^ *from (\.+)(\w*)[\w.]* import (.*)", re.MULTILINE)


def is_new_code(folder: Path) -> bool:
    """Return whether a folder that is not built in has a task.py which this user has never run."""
    return folder.parent != LIBRARY and (folder / "task.py").exists() and not os.path.exists(_mark_of_use(folder))  # noqa: PTH110 (it never raises)


def _mark_of_use(folder: Path) -> Path:
    """Return the file that says that a folder's code has run. It is not in the store, which may be someone else's."""
    return state_path() / "tasks" / digest(os.fsencode(folder))


def import_task_py(folder: Path) -> ModuleType | None:
    """Import task.py as part of a package, so that it can import its neighbours with `from . import`."""
    if not (folder / "task.py").exists():
        return None
    package = f"tryouts.library.{folder.name}"
    if folder.parent != LIBRARY:
        package = f"tryouts_task_{digest(str(folder), code_digest(folder))}"
        spec = importlib.machinery.ModuleSpec(package, None, is_package=True)
        spec.submodule_search_locations = [str(folder)]
        sys.modules.setdefault(package, importlib.util.module_from_spec(spec))
        with suppress(OSError):
            state_dir("tasks")
            _mark_of_use(folder).touch()
    with reporting_errors(folder):
        return importlib.import_module(f"{package}.task")


def code_digest(folder: Path) -> str:
    """Hash the folder's modules, the packages in it that they import, and `tryouts.kit` if they use it."""
    folders, sources = [folder], []
    for package in folders:  # the list grows as imports are found
        for path in sorted(package.glob("*.py")):
            sources.append(source := path.read_bytes().replace(b"\r\n", b"\n"))
            for dots, module, names in _RELATIVE_IMPORT.findall(source.decode(errors="replace")):
                base = [package, *package.parents][: len(dots)][-1]
                named = (base / name for name in re.findall(r"\w+", module or names))
                folders += [sub for sub in named if sub.is_dir() and folder in sub.parents and sub not in folders]
    if any(_KIT_IMPORT.search(source) for source in sources):
        sources += [path.read_bytes().replace(b"\r\n", b"\n") for path in sorted(KIT.glob("*.py"))]
    return digest([hashlib.sha256(source).hexdigest() for source in sources])


@contextmanager
def reporting_errors(folder: Path) -> Iterator[None]:
    """Turn an exception from the folder's code into a UsageError that names the file and the line."""
    try:
        yield
    except TryoutsError:
        raise
    except (Exception, SystemExit) as error:
        stack = traceback.extract_tb(error.__traceback__)
        frames = [frame for frame in stack if frame.filename.startswith(str(folder))]
        where = f"{frames[-1].filename}, line {frames[-1].lineno}" if frames else folder / "task.py"
        raise UsageError(f"{where}: {type(error).__name__}: {error}. Correct the task and run again.") from error
