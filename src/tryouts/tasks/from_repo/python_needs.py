"""Work out from a Python project's manifests what its tests need. None of its code is run."""

import ast
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from configparser import ConfigParser
from configparser import Error as ConfigError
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
# Of a requirement whose version is computed, the name alone is taken.
_LITERAL = re.compile(r"""(['"])(?P<whole>(?:(?!\1).)+)\1$|f?['"](?P<name>[\w.-]+) *[<>=~]""")
_VERSION_FILE = re.compile(r"""(?m)^(?:[\w.]*\.)?(?:write_to|version[-_]file) *= *["'](\w[\w/]*\.py)["']""")


class _Project(msgspec.Struct, frozen=True, rename="kebab"):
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


class _Tool(msgspec.Struct, frozen=True):
    poetry: _Poetry = _Poetry()


class _Pyproject(msgspec.Struct, rename="kebab"):
    project: _Project = _Project()
    dependency_groups: dict[str, list[str | dict[str, str]]] = {}
    tool: _Tool = _Tool()

    @property
    def name(self) -> str:
        return _normal(self.project.name or self.tool.poetry.name)

    def requirements(self) -> Iterator[str]:
        """Its own, and those of its group for tests with all the groups and extras that this takes in."""
        poetry = self.tool.poetry
        groups = {name: list(group.dependencies) for name, group in poetry.group.items()}
        groups |= self.project.optional_dependencies
        for name, members in self.dependency_groups.items():
            lines = (each if isinstance(each, str) else f"{self.name}[{each.get('include-group')}]" for each in members)
            groups[name] = [*groups.get(name, ()), *lines]
        yield from (*self.project.dependencies, *poetry.dependencies, *poetry.dev_dependencies)
        waiting = [name for name in _TEST_GROUPS if name in groups] or ["dev"]
        while waiting:
            for line in groups.pop(waiting.pop(), ()):
                name, _, extras = line.partition("[")
                if _normal(name) == self.name:
                    waiting += re.findall(r"[\w.-]+", extras.partition("]")[0])
                yield line


class _Locked(msgspec.Struct):
    name: str
    version: str = ""


class _Lock(msgspec.Struct):
    package: list[_Locked] = []


def python_needs(texts: Texts, more: Sequence[str]) -> tuple[str, ...]:
    """The requirements of the project and its tests, pinned where it has a lock file. Never the project itself.

    One of `more` takes the place of a requirement of its name.
    """
    pyproject = _toml(texts, "pyproject.toml", _Pyproject)
    locked = [each for lock in ("uv.lock", "poetry.lock", "pdm.lock") for each in _toml(texts, lock, _Lock).package]
    needs = {}
    for line in (*pyproject.requirements(), *_legacy(texts)):
        if found := _REQUIREMENT.fullmatch(re.sub(r"(^|\s)(#|--|\\).*", "", line).strip("\ufeff \t")):
            name = _normal(found[1])
            versions = [each.version for each in locked if _normal(each.name) == name and each.version]
            wanted = f"=={versions[0]}" if len(versions) == 1 else (found[3] or "").strip()
            needs[name, found[2], found[4]] = f"{name}{found[2] or ''}{wanted}{found[4] or ''}"
    left_out = {pyproject.name, "python", *(_normal(found[1]) for each in more if (found := _REQUIREMENT.match(each)))}
    return (*sorted(need for (name, *_), need in needs.items() if name not in left_out), *more)


def python_version(texts: Texts) -> str | None:
    """None where the Python that runs tryouts is new enough."""
    oldest = re.search(r"[>~=]=\s*3\.(\d+)", _toml(texts, "pyproject.toml", _Pyproject).project.requires_python)
    return f"3.{oldest[1]}" if oldest and int(oldest[1]) > sys.version_info.minor else None


def installed_look(texts: Texts) -> dict[str, str]:
    """The files with which a project that is neither built nor installed can still look up its own version."""
    pyproject, files = _toml(texts, "pyproject.toml", _Pyproject), {}
    version = pyproject.project.version
    if (name := pyproject.name.replace("-", "_")).isidentifier():
        files[f"{name}.dist-info/METADATA"] = f"Name: {name}\nVersion: {version}\n"
    for path in set(_VERSION_FILE.findall(texts.get("pyproject.toml", ""))) - texts.keys():
        files[path] = f"__version__ = version = {version!r}\n__version_tuple__ = version_tuple = (0, 0, 0)\n"
    return files


def _legacy(texts: Texts) -> Iterator[str]:
    for name in filter(_REQUIREMENTS.fullmatch, texts):
        yield from texts[name].splitlines()
    with suppress(ConfigError):
        (config := ConfigParser(interpolation=None)).read_string(texts.get("setup.cfg", ""))
        for place in (("options", "install_requires"), *(("options.extras_require", each) for each in _TEST_GROUPS)):
            yield from config.get(*place, fallback="").splitlines()
    with suppress(SyntaxError, ValueError, RecursionError, MemoryError):
        for node in ast.walk(ast.parse(texts.get("setup.py", ""))):
            for value in _requirement_lists(node):
                lines = (_LITERAL.match(ast.unparse(each)) for each in getattr(value, "elts", ()))
                yield from (line["whole"] or line["name"] for line in lines if line)


def _requirement_lists(node: ast.AST) -> Iterator[ast.expr]:
    """Only under setuptools' own names, since any other list would have pip install strangers' packages."""
    for name, value in _given(node):
        if name.lower() in ("install_requires", "tests_require"):
            yield value
        elif name.lower() == "extras_require":
            yield from (members for extra, members in _given(value) if extra in _TEST_GROUPS)


def _given(node: ast.AST) -> Iterator[tuple[str, ast.expr]]:
    """Values by the name of their argument, variable or key."""
    match node:
        case ast.keyword(arg=str(name), value=value) | ast.Assign(targets=[ast.Name(id=name)], value=value):
            yield name, value
        case ast.Dict(keys=keys, values=values):
            yield from ((str(getattr(key, "value", "")), value) for key, value in zip(keys, values, strict=True))


def _toml(texts: Texts, name: str, shape: type[T]) -> T:
    try:
        return msgspec.convert(parse_toml(texts.get(name, "").removeprefix("\ufeff")), shape)
    except (ValueError, msgspec.ValidationError, RecursionError) as error:
        raise UsageError(f"The repository's {name} cannot be read: {error}. Commit a correct one.") from None


def _normal(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name.strip()).lower()
