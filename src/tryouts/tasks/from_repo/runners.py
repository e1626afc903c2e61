"""Work out from a repository's manifests how its tests run, and what they need. None of its code is run."""

import ast
import re
import shlex
import sys
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from configparser import ConfigParser
from configparser import Error as ConfigError
from contextlib import suppress
from typing import Any

import msgspec

from ...checks.repo_runners import Runner
from ...checks.repo_tests import RepoTests
from ...errors import UsageError
from .roles import CODE, JAVASCRIPT, PROTECTED, PYTHON, is_test

Texts = Mapping[str, str]

_TEST_GROUPS = ("test", "tests", "testing")
_REQUIREMENTS = re.compile(r"((dev|tests?)[-_])?requirements([-_/](base|dev|tests?|testing))?\.txt")
_REQUIREMENT = re.compile(r"([A-Za-z0-9][\w.-]*)(\[[^]]*\])?\s*([<>=!~(][^;]*)?(;.*)?")
_LOADERS = re.compile(r"(?<!\S)(?:--require|-r|--import|--loader|--ui)[= ][^\s&;|]+|--experimental-[\w-]+")


class Package(msgspec.Struct, rename="camel"):
    scripts: dict[str, str] = {}
    dependencies: dict[str, str] = {}
    dev_dependencies: dict[str, str] = {}


def read_package(texts: Texts) -> Package:
    try:
        return msgspec.json.decode(texts.get("package.json", "{}").removeprefix("\ufeff"), type=Package)
    except msgspec.DecodeError as error:
        raise UsageError(f"The repository's package.json cannot be read: {error}. Commit a correct one.") from None


def test_runner(texts: Texts, command: str | None) -> tuple[RepoTests, tuple[str, ...]]:
    """How the tests are run, and the suffixes of the files that they test."""
    if command:
        return _any_command(command), CODE
    python, javascript = (sum(is_test(name, each) for name in texts) for each in (PYTHON, JAVASCRIPT))
    if not python and not javascript:
        raise UsageError(
            "The repository has no committed Python or JavaScript tests. Say how its tests run with --test-command, "
            "or ask for code search alone with --kind search."
        )
    if python >= javascript:
        configured = any("DJANGO_SETTINGS_MODULE" in texts.get(name, "") for name in ("pytest.ini", "pyproject.toml"))
        is_django = "django" in texts.get("manage.py", "") and not configured
        return RepoTests(runner="django" if is_django else "pytest", protected=PROTECTED), PYTHON
    return _javascript_runner(texts), JAVASCRIPT


def _javascript_runner(texts: Texts) -> RepoTests:
    package = read_package(texts)
    script, installed = package.scripts.get("test", ""), package.dependencies | package.dev_dependencies
    loaders = [word.strip("'\"") for found in _LOADERS.findall(script) for word in found.split()]
    runners: tuple[Runner, ...] = ("vitest", "jest", "mocha")
    named = [each for each in runners if each in installed and each in script]
    if not named and any("node:test" in text for name, text in texts.items() if is_test(name, JAVASCRIPT)):
        return RepoTests(runner="node", command=("node", *loaders, "--test"), protected=PROTECTED)
    if runner := next(iter(named or [each for each in runners if each in installed]), None):
        return RepoTests(runner=runner, command=("mocha", *loaders) * (runner == "mocha"), protected=PROTECTED)
    return _any_command(script) if script else RepoTests(runner="node", protected=PROTECTED)


def _any_command(command: str) -> RepoTests:
    try:
        words = shlex.split(command)
    except ValueError as error:
        raise UsageError(f"The test command {command!r} cannot be read: {error}. Correct its quotes.") from None
    needs_shell = re.search(r"[|&;<>*$\n]|^\s*(\w+=|$)", command)
    scripts = (word.removeprefix("./") for word in words if re.fullmatch(r"[\w./-]+\.\w+", word) and "test" in word)
    return RepoTests(
        runner="command",
        command=("sh", "-c", command) if needs_shell else tuple(words),
        protected=(*PROTECTED, *scripts),
    )


def python_needs(texts: Texts, more: Sequence[str]) -> tuple[str, ...]:
    """The requirements of the project and its tests, pinned where it has a lock file. Never the project itself."""
    pyproject = _toml(texts, "pyproject.toml")
    locked = [each for lock in ("uv.lock", "poetry.lock", "pdm.lock") for each in _toml(texts, lock).get("package", ())]
    needs = {}
    for line in (*_declared(pyproject), *_legacy(texts)):
        if found := isinstance(line, str) and _REQUIREMENT.fullmatch(re.sub(r"(^|\s)(#|--|\\).*", "", line).strip()):
            name = _normal(found[1])
            versions = [each["version"] for each in locked if _normal(each["name"]) == name and "version" in each]
            wanted = f"=={versions[0]}" if len(versions) == 1 else (found[3] or "").strip()
            needs[name, found[2], found[4]] = f"{name}{found[2] or ''}{wanted}{found[4] or ''}"
    own = _normal(pyproject.get("project", {}).get("name", ""))
    return (*sorted(need for (name, *_), need in needs.items() if name not in (own, "python")), *more)


def python_version(texts: Texts) -> str | None:
    """None where the Python that runs tryouts is new enough."""
    oldest = re.search(
        r"[>~=]=\s*3\.(\d+)", _toml(texts, "pyproject.toml").get("project", {}).get("requires-python", "")
    )
    return f"3.{oldest[1]}" if oldest and int(oldest[1]) > sys.version_info.minor else None


def installed_look(texts: Texts) -> dict[str, str]:
    """The file with which a Python project that is not installed can still look up its own version."""
    project = _toml(texts, "pyproject.toml").get("project", {})
    if not (name := _normal(project.get("name", "")).replace("-", "_")).isidentifier():
        return {}
    return {f"{name}.dist-info/METADATA": f"Name: {name}\nVersion: {project.get('version', '0.0.0')}\n"}


def _declared(pyproject: dict[str, Any]) -> Iterator[Any]:
    project, poetry = pyproject.get("project", {}), pyproject.get("tool", {}).get("poetry", {})
    groups = project.get("optional-dependencies", {}) | pyproject.get("dependency-groups", {})
    groups |= {name: group.get("dependencies", ()) for name, group in poetry.get("group", {}).items()}
    yield from (*project.get("dependencies", ()), *poetry.get("dependencies", ()), *poetry.get("dev-dependencies", ()))
    for group in [name for name in _TEST_GROUPS if name in groups] or ["dev"]:
        yield from groups.get(group, ())


def _legacy(texts: Texts) -> Iterator[Any]:
    for name in filter(_REQUIREMENTS.fullmatch, texts):
        yield from texts[name].splitlines()
    with suppress(ConfigError):
        (config := ConfigParser(interpolation=None)).read_string(texts.get("setup.cfg", ""))
        for place in (("options", "install_requires"), *(("options.extras_require", each) for each in _TEST_GROUPS)):
            yield from config.get(*place, fallback="").splitlines()
    with suppress(SyntaxError, ValueError):
        for node in ast.walk(ast.parse(texts.get("setup.py", ""))):
            if isinstance(node, ast.keyword) and node.arg in ("install_requires", "tests_require"):
                yield from (each.value for each in getattr(node.value, "elts", ()) if isinstance(each, ast.Constant))


def _toml(texts: Texts, name: str) -> dict[str, Any]:
    try:
        return tomllib.loads(texts.get(name, ""))
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"The repository's {name} cannot be read: {error}. Commit a correct one.") from None


def _normal(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()
