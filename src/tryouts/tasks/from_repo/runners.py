"""Work out how a repository's tests run. None of its code is run."""

import posixpath
import re
import shlex
from collections.abc import Iterable

import msgspec

from ...checks.repository.repo_tests import RepoTests
from ...checks.repository.runners import Runner
from ...errors import UsageError
from .python_needs import Texts
from .roles import CODE, GO, JAVASCRIPT, PROTECTED, PYTHON, RUST, holds_tests, is_test

_LOADERS = re.compile(r"(?<!\S)(?:--require|-r|--import|--loader|--ui)[= ][^\s&;|]+|--experimental-[\w-]+")
_SCRIPT = re.compile(r"\b(?:npm|pnpm|yarn)(?: run)? ([\w:.-]+)(?: --(?= ))?")
_LAUNCHER = re.compile(r"(?:^|(?<=[&|;] ))(?:(?:uv|poetry|pdm) run|npx|pnpm exec) ")
_RUNNER_COMMANDS: dict[Runner, str] = {
    "pytest": r"(python3? -m )?pytest",
    "unittest": r"python3? -m unittest",
    "django": r"(python3? |\./)manage\.py test",
    "jest": "jest",
    "vitest": "vitest",
    "mocha": "mocha",
    "cargo": "cargo test",
    "go": "go test",
}
_SUFFIXES = dict.fromkeys(("pytest", "unittest", "django"), PYTHON) | {"cargo": RUST, "go": GO, "command": CODE}
_MANIFESTS = {"go": "go.mod", "rust": "Cargo.toml"}  # by language
_OTHER_RUNNER = re.compile(r"(?<!\S)(ava|tap|tape|uvu|jasmine|qunit|lab|borp|node)(?!\S)")
_MAX_NESTED_SCRIPTS = 3


class PackageJson(msgspec.Struct, rename="camel"):
    scripts: dict[str, str | list[str]] = {}  # a list is a comment
    dependencies: dict[str, str] = {}
    dev_dependencies: dict[str, str] = {}

    def expand_command(self, command: str) -> str:
        """Expand npm scripts in a command and drop launchers such as npx, since the sandbox has no package manager."""
        for _ in range(_MAX_NESTED_SCRIPTS):
            command = _SCRIPT.sub(lambda found: str(self.scripts.get(found[1], found[0])), command)
        return _LAUNCHER.sub("", command.strip())


def read_package_json(texts: Texts) -> PackageJson:
    try:
        return msgspec.json.decode(texts.get("package.json", "{}").removeprefix("\ufeff"), type=PackageJson)
    except (msgspec.DecodeError, RecursionError) as error:
        raise UsageError(f"The repository's package.json cannot be read: {error}. Commit a correct one.") from None


def detect_test_runner(texts: Texts, command: str | None) -> tuple[RepoTests, tuple[str, ...]]:
    """Return the check that runs the repository's tests, and the suffixes of the files that they test."""
    if command:
        check = _check_for_command(read_package_json(texts).expand_command(command))
        return check, _SUFFIXES.get(check.runner, JAVASCRIPT)
    known = [PYTHON, JAVASCRIPT, *({"go": GO, "rust": RUST}[language] for language in languages_of(texts))]
    counts = {suffixes: sum(holds_tests(name, text, suffixes) for name, text in texts.items()) for suffixes in known}
    if not counts[most := max(counts, key=counts.__getitem__)]:
        raise UsageError(
            "The repository has no committed tests in Python, JavaScript, Go or Rust. Say how its tests run with "
            "--test-command, or ask for code search alone with --kind search."
        )
    if most == RUST:
        return RepoTests(runner="cargo", protected=PROTECTED), RUST
    if most == GO:
        return RepoTests(runner="go", protected=PROTECTED), GO
    if most == PYTHON:
        settings = "".join(texts.get(name, "") for name in ("pytest.ini", "pyproject.toml", "setup.cfg", "tox.ini"))
        is_django = "django" in texts.get("manage.py", "") and "DJANGO_SETTINGS_MODULE" not in settings
        return RepoTests(runner="django" if is_django else "pytest", protected=PROTECTED), PYTHON
    return _detect_javascript_runner(texts), JAVASCRIPT


def languages_of(texts: Texts) -> tuple[str, ...]:
    return tuple(language for language, manifest in _MANIFESTS.items() if manifest in texts)


def arguments_for(runner: Runner, tests: Iterable[str], *, whole: bool = False) -> tuple[str, ...]:
    """Return the arguments with which a runner runs these test files. `whole` says that they are all there are."""
    if runner == "cargo":  # compiling takes the time, so all are run but the examples in documentation
        return ("--workspace",) if whole else ("--workspace", "--tests")
    if runner == "go":
        return ("./...",) if whole else tuple(sorted({f"./{posixpath.dirname(name)}" for name in tests}))
    return tuple(name.removesuffix(".py").replace("/", ".") if runner == "django" else name for name in tests)


def _detect_javascript_runner(texts: Texts) -> RepoTests:
    package = read_package_json(texts)
    script = package.expand_command("npm test") if "test" in package.scripts else ""
    installed = package.dependencies | package.dev_dependencies
    loaders = list(dict.fromkeys(_LOADERS.findall(script)))
    options = [word.strip("'\"") for loader in loaders for word in loader.split()]
    runners: tuple[Runner, ...] = ("vitest", "jest", "mocha")
    named = [runner for runner in runners if runner in installed and runner in script]
    if not named and any("node:test" in text for name, text in texts.items() if is_test(name, JAVASCRIPT)):
        return RepoTests(runner="node", command=("node", *options, "--test"), protected=PROTECTED)
    if runner := next((runner for runner in named or runners if runner in installed), None):
        return RepoTests(runner=runner, command=("mocha", *options) if runner == "mocha" else (), protected=PROTECTED)
    steps = [step.strip() for step in script.split("&&") if _OTHER_RUNNER.search(step)]  # and not the linter
    return _check_for_command(" && ".join(steps) or script) if script else RepoTests(runner="node", protected=PROTECTED)


def _check_for_command(command: str) -> RepoTests:
    """Make a check of a test command. With a known runner each test's outcome counts, else only the exit status."""
    try:
        words = shlex.split(command)
    except ValueError as error:
        raise UsageError(f"The test command {command!r} cannot be read: {error}. Correct its quotes.") from None
    needs_shell = re.search(r"[|&;<>*$\n]|^\s*(\w+=|$)", command)
    known = (
        runner for runner, start in _RUNNER_COMMANDS.items() if re.match(rf"{start}( |$)", command) and not needs_shell
    )
    scripts = (word.removeprefix("./") for word in words if re.fullmatch(r"[\w./-]+\.\w+", word) and "test" in word)
    return RepoTests(
        runner=next(known, "command"),
        command=("sh", "-c", command) if needs_shell else tuple(words),
        protected=(*PROTECTED, *scripts),
    )
