"""Work out from a Python project's manifests what its tests need. None of its code is run."""

import ast
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from configparser import ConfigParser, Error as ConfigError
from contextlib import suppress
from typing import Any, TypeVar

import msgspec

from ...errors import UsageError
from ...util.text import parse_toml

T = TypeVar("T")
Texts = Mapping[str, str]

_TEST_GROUPS = ("test", "tests", "testing")
_REQUIREMENTS = re.compile(r"((dev|tests?)[-_])?requirements([-_/](base|dev|tests?|testing))?\.txt")
_REQUIREMENT = re.compile(r"([A-Za-z0-9][\w.-]*+)(\[[^]]*\])?\s*+([<>=!~(][^;]*)?(;.*)?")
# If a requirement's version is computed, only its name is taken.
_LITERAL = re.compile(r"""(['"])(?P<whole>(?:(?!\1).)+)\1$|f?['"](?P<name>[\w.-]+) *[<>=~]""")
_VERSION_FILE = re.compile(r"""(?m)^(?:[\w.]*\.)?(?:write_to|version[-_]file) *= *["'](\w[\w/]*\.py)["']""")


class _ProjectTable(msgspec.Struct, frozen=True, rename="kebab"):
    name: str = ""
    version: str = "0.0.0"
    requires_python: str = ""
    dependencies: list[str] = []
    optional_dependencies: dict[str, list[str]] = {}


class _Poetry(msgspec.Struct, frozen=True, rename="kebab"):
    name: str = ""
    dependencies: dict[str, Any] = {}
    dev_dependencies: dict[str, Any] = {}
    group: "dict[str, _Poetry]" = {}


class _ToolTable(msgspec.Struct, frozen=True):
    poetry: _Poetry = _Poetry()


class _Pyproject(msgspec.Struct, rename="kebab"):
    project: _ProjectTable = _ProjectTable()
    dependency_groups: dict[str, list[str | dict[str, str]]] = {}
    tool: _ToolTable = _ToolTable()

    @property
    def name(self) -> str:
        return _normalise(self.project.name or self.tool.poetry.name)

    def requirements(self) -> Iterator[str]:
        """Yield the project's requirements, and those of its test group with the groups and extras that it includes."""
        poetry = self.tool.poetry
        groups = {name: list(group.dependencies) for name, group in poetry.group.items()}
        groups |= self.project.optional_dependencies
        for name, members in self.dependency_groups.items():
            lines = (item if isinstance(item, str) else f"{self.name}[{item.get('include-group')}]" for item in members)
            groups[name] = [*groups.get(name, ()), *lines]
        yield from (*self.project.dependencies, *poetry.dependencies, *poetry.dev_dependencies)
        waiting = [name for name in _TEST_GROUPS if name in groups] or ["dev"]
        while waiting:
            for line in groups.pop(waiting.pop(), ()):
                name, _, extras = line.partition("[")
                if _normalise(name) == self.name:
                    waiting += re.findall(r"[\w.-]+", extras.partition("]")[0])
                yield line


class _LockedPackage(msgspec.Struct):
    name: str
    version: str = ""


class _LockFile(msgspec.Struct):
    package: list[_LockedPackage] = []


def python_needs(texts: Texts, more: Sequence[str]) -> tuple[str, ...]:
    """Return what pip must install for the tests, pinned by any lock file. `more` replaces those of its names."""
    pyproject = _load_toml(texts, "pyproject.toml", _Pyproject)
    locked = [
        pin for lock in ("uv.lock", "poetry.lock", "pdm.lock") for pin in _load_toml(texts, lock, _LockFile).package
    ]
    needs = {}
    for line in (*pyproject.requirements(), *_legacy_requirements(texts)):
        if found := _REQUIREMENT.fullmatch(re.sub(r"(^|\s)(#|--|\\).*", "", line).strip("\ufeff \t")):
            name = _normalise(found[1])
            versions = [pin.version for pin in locked if _normalise(pin.name) == name and pin.version]
            wanted = f"=={versions[0]}" if len(versions) == 1 else (found[3] or "").strip()
            needs[name, found[2], found[4]] = f"{name}{found[2] or ''}{wanted}{found[4] or ''}"
    left_out = {pyproject.name, "python", *(_normalise(found[1]) for found in map(_REQUIREMENT.match, more) if found)}
    return (*sorted(need for (name, *_), need in needs.items() if name not in left_out), *more)


def python_version(texts: Texts) -> str | None:
    """Return the oldest Python that the project allows, or None if the running Python is new enough."""
    oldest = re.search(r"[>~=]=\s*3\.(\d+)", _load_toml(texts, "pyproject.toml", _Pyproject).project.requires_python)
    return f"3.{oldest[1]}" if oldest and int(oldest[1]) > sys.version_info.minor else None


def version_files(texts: Texts) -> dict[str, str]:
    """Return the files that let a project look up its own version without being built or installed."""
    pyproject, files = _load_toml(texts, "pyproject.toml", _Pyproject), {}
    version = pyproject.project.version
    if (name := pyproject.name.replace("-", "_")).isidentifier():
        files[f"{name}.dist-info/METADATA"] = f"Name: {name}\nVersion: {version}\n"
    for path in set(_VERSION_FILE.findall(texts.get("pyproject.toml", ""))) - texts.keys():
        files[path] = f"__version__ = version = {version!r}\n__version_tuple__ = version_tuple = (0, 0, 0)\n"
    return files


def _legacy_requirements(texts: Texts) -> Iterator[str]:
    """Yield the requirements in requirements files, setup.cfg and the literal lists of setup.py."""
    for name in filter(_REQUIREMENTS.fullmatch, texts):
        yield from texts[name].splitlines()
    with suppress(ConfigError):
        (config := ConfigParser(interpolation=None)).read_string(texts.get("setup.cfg", ""))
        for place in (("options", "install_requires"), *(("options.extras_require", name) for name in _TEST_GROUPS)):
            yield from config.get(*place, fallback="").splitlines()
    with suppress(SyntaxError, ValueError, RecursionError, MemoryError):
        for node in ast.walk(ast.parse(texts.get("setup.py", ""))):
            for value in _requirement_lists(node):
                lines = (_LITERAL.match(ast.unparse(item)) for item in getattr(value, "elts", ()))
                yield from (line["whole"] or line["name"] for line in lines if line)


def _requirement_lists(node: ast.AST) -> Iterator[ast.expr]:
    """Yield the lists under setuptools' own keywords. Any other list would have pip install unrelated packages."""
    for name, value in _named_values(node):
        if name.lower() in ("install_requires", "tests_require"):
            yield value
        elif name.lower() == "extras_require":
            yield from (members for extra, members in _named_values(value) if extra in _TEST_GROUPS)


def _named_values(node: ast.AST) -> Iterator[tuple[str, ast.expr]]:
    """Yield the name and value of a keyword argument or an assignment, or of each item of a dict."""
    match node:
        case ast.keyword(arg=str(name), value=value) | ast.Assign(targets=[ast.Name(id=name)], value=value):
            yield name, value
        case ast.Dict(keys=keys, values=values):
            yield from ((str(getattr(key, "value", "")), value) for key, value in zip(keys, values, strict=True))


def _load_toml(texts: Texts, name: str, shape: type[T]) -> T:
    try:
        return msgspec.convert(parse_toml(texts.get(name, "").removeprefix("\ufeff")), shape)
    except (ValueError, msgspec.ValidationError, RecursionError) as error:
        raise UsageError(f"The repository's {name} cannot be read: {error}. Commit a correct one.") from None


def _normalise(name: str) -> str:
    """Normalise a package's name as pip does: My_Shop becomes my-shop."""
    return re.sub(r"[-_.]+", "-", name.strip()).lower()
