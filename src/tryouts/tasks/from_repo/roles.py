"""Tell source, tests and prose apart by their paths."""

import re

from ...checks.repository.inline_tests import inline_tests
from ...checks.repository.repo_tests import RepoTests
from ...checks.repository.runners import Runner
from ...records import Repository

PROTECTED = ("spec/*", "*/test/*", "test.*", "tests.*")  # more places for tests than RepoTests knows
PYTHON = (".py",)
JAVASCRIPT = (".js", ".mjs", ".cjs", ".jsx", ".ts", ".mts", ".cts", ".tsx")
GO, RUST = (".go",), (".rs",)
_C_FAMILY = (".c", ".h", ".cc", ".cpp", ".hpp", ".cs")
_OTHER_LANGUAGES = (".java", ".kt", ".scala", ".swift", ".rb", ".php", ".pl", ".lua", ".sh")
CODE = (*PYTHON, *JAVASCRIPT, *GO, *RUST, *_C_FAMILY, *_OTHER_LANGUAGES)

_PROSE = re.compile(
    r"(^|/)(docs?/|\.)|\.(md|rst|adoc)$|^[^/]*(change|history|news|authors|readme)[^/.]*(\.txt)?$", re.I
)
_NOT_MAIN_SOURCE = re.compile(
    r"(^|/)(examples?|bench\w*|scripts|vendor\w*|third.party|dist|build|fixtures|migrations)/"
    r"|\.(d|min|config)\.\w+$|^(setup|noxfile|versioneer)\.py$"
)
_NAMED_AS_TEST = re.compile(r"(^|/)(test[^/]*\.py|test\.\w+|(\w+_)?tests\.rs)$|[._-](test|spec)\.\w+$")
_NO_TEST = re.compile(r"(^|/)fixtures/|(^|[/_.-])bench(marks?)?[/_.-]")
_GO_FILE = re.compile(r"\.go$|(^|/)(go\.\w+$|testdata/)")
_IN_TEST_FOLDER = re.compile(r"(^|/)(tests?|__tests__|spec)/[^/]+$")


def is_protected(name: str) -> bool:
    """Return whether a solution may not change the file: a test, its data, or the test runner's settings."""
    runner: Runner = "cargo" if re.search(r"\.rs$|Cargo\.", name) else "go" if _GO_FILE.search(name) else "pytest"
    return not RepoTests(runner, protected=PROTECTED).keeps_change_to(Repository(files={name: ""}), name)


def is_prose(name: str) -> bool:
    return bool(_PROSE.search(name))


def is_source(name: str, suffixes: tuple[str, ...] = CODE) -> bool:
    return name.endswith(suffixes) and not (is_protected(name) or is_prose(name) or _NOT_MAIN_SOURCE.search(name))


def is_test(name: str, suffixes: tuple[str, ...] = CODE) -> bool:
    """Return whether the file is one to pass to the test runner."""
    by_place = _IN_TEST_FOLDER.search(name) and not name.endswith(PYTHON)
    named = (_NAMED_AS_TEST.search(name) or by_place) and not _NO_TEST.search(name)
    return bool(named) and name.endswith(suffixes) and is_protected(name)


def holds_tests(name: str, text: str, suffixes: tuple[str, ...] = CODE) -> bool:
    """Return whether the file is a test, or a source file with tests inside it."""
    return is_test(name, suffixes) or (is_source(name, suffixes) and bool(inline_tests(name, text)))
