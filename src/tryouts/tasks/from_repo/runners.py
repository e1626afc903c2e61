"""Work out how a repository's tests run. None of its code is run."""

import re
import shlex
from collections.abc import Mapping

import msgspec

from ...checks.repository.repo_tests import RepoTests
from ...checks.repository.runners import Runner
from ...errors import UsageError
from .roles import CODE, JAVASCRIPT, PROTECTED, PYTHON, is_test

Texts = Mapping[str, str]

_LOADERS = re.compile(r"(?<!\S)(?:--require|-r|--import|--loader|--ui)[= ][^\s&;|]+|--experimental-[\w-]+")
_SCRIPT = re.compile(r"\b(?:npm|pnpm|yarn)(?: run)? ([\w:.-]+)(?: --(?= ))?")
_LAUNCHER = re.compile(r"(?:^|(?<=[&|;] ))(?:(?:uv|poetry|pdm) run|npx|pnpm exec) ")
_KNOWN: dict[Runner, str] = {
    "pytest": r"(python3? -m )?pytest",
    "unittest": r"python3? -m unittest",
    "django": r"(python3? |\./)manage\.py test",
    "jest": "jest",
    "vitest": "vitest",
    "mocha": "mocha",
}
_OTHER_RUNNER = re.compile(r"(?<!\S)(ava|tap|tape|uvu|jasmine|qunit|lab|borp|node)(?!\S)")
_MOST_NESTED_SCRIPTS = 3


class Package(msgspec.Struct, rename="camel"):
    scripts: dict[str, str | list[str]] = {}  # a list is a comment
    dependencies: dict[str, str] = {}
    dev_dependencies: dict[str, str] = {}

    def spelt_out(self, command: str) -> str:
        """The sandbox has no package manager, and has the packages' programs on its PATH."""
        for _ in range(_MOST_NESTED_SCRIPTS):
            command = _SCRIPT.sub(lambda found: str(self.scripts.get(found[1], found[0])), command)
        return _LAUNCHER.sub("", command.strip())


def read_package(texts: Texts) -> Package:
    try:
        return msgspec.json.decode(texts.get("package.json", "{}").removeprefix("\ufeff"), type=Package)
    except (msgspec.DecodeError, RecursionError) as error:
        raise UsageError(f"The repository's package.json cannot be read: {error}. Commit a correct one.") from None


def test_runner(texts: Texts, command: str | None) -> tuple[RepoTests, tuple[str, ...]]:
    """How the tests are run, and the suffixes of the files that they test."""
    if command:
        check = _any_command(read_package(texts).spelt_out(command))
        is_python = check.runner in ("pytest", "unittest", "django")
        return check, PYTHON if is_python else CODE if check.runner == "command" else JAVASCRIPT
    python, javascript = (sum(is_test(name, each) for name in texts) for each in (PYTHON, JAVASCRIPT))
    if not python and not javascript:
        raise UsageError(
            "The repository has no committed Python or JavaScript tests. Say how its tests run with --test-command, "
            "or ask for code search alone with --kind search."
        )
    if python >= javascript:
        settings = "".join(texts.get(name, "") for name in ("pytest.ini", "pyproject.toml", "setup.cfg", "tox.ini"))
        is_django = "django" in texts.get("manage.py", "") and "DJANGO_SETTINGS_MODULE" not in settings
        return RepoTests(runner="django" if is_django else "pytest", protected=PROTECTED), PYTHON
    return _javascript_runner(texts), JAVASCRIPT


def _javascript_runner(texts: Texts) -> RepoTests:
    package = read_package(texts)
    script = package.spelt_out("npm test") if "test" in package.scripts else ""
    installed = package.dependencies | package.dev_dependencies
    loaders = list(dict.fromkeys(_LOADERS.findall(script)))
    options = [word.strip("'\"") for loader in loaders for word in loader.split()]
    runners: tuple[Runner, ...] = ("vitest", "jest", "mocha")
    named = [each for each in runners if each in installed and each in script]
    if not named and any("node:test" in text for name, text in texts.items() if is_test(name, JAVASCRIPT)):
        return RepoTests(runner="node", command=("node", *options, "--test"), protected=PROTECTED)
    if runner := next(iter(named or [each for each in runners if each in installed]), None):
        return RepoTests(runner=runner, command=("mocha", *options) * (runner == "mocha"), protected=PROTECTED)
    steps = [step.strip() for step in script.split("&&") if _OTHER_RUNNER.search(step)]  # and not the linter
    return _any_command(" && ".join(steps) or script) if script else RepoTests(runner="node", protected=PROTECTED)


def _any_command(command: str) -> RepoTests:
    """Where it starts a runner that we can read, each test's outcome counts, and not only its exit status."""
    try:
        words = shlex.split(command)
    except ValueError as error:
        raise UsageError(f"The test command {command!r} cannot be read: {error}. Correct its quotes.") from None
    needs_shell = re.search(r"[|&;<>*$\n]|^\s*(\w+=|$)", command)
    known = (runner for runner, start in _KNOWN.items() if re.match(rf"{start}( |$)", command) and not needs_shell)
    scripts = (word.removeprefix("./") for word in words if re.fullmatch(r"[\w./-]+\.\w+", word) and "test" in word)
    return RepoTests(
        runner=next(known, "command"),
        command=("sh", "-c", command) if needs_shell else tuple(words),
        protected=(*PROTECTED, *scripts),
    )
