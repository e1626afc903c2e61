"""Tell source, tests and prose apart by their paths."""

import re

from ...checks.repository.repo_tests import RepoTests
from ...records import Repository

PROTECTED = ("spec/*", "*/test/*", "test.*", "tests.*")  # more places for tests than RepoTests knows
PYTHON = (".py",)
JAVASCRIPT = (".js", ".mjs", ".cjs", ".jsx", ".ts", ".mts", ".cts", ".tsx")
CODE = (*PYTHON, *JAVASCRIPT, *".go .rs .c .h .cc .cpp .hpp .cs .java .kt .scala .swift .rb .php .pl .lua .sh".split())  # noqa: SIM905

_PROSE = re.compile(
    r"(^|/)(docs?/|\.)|\.(md|rst|adoc)$|^[^/]*(change|history|news|authors|readme)[^/.]*(\.txt)?$", re.I
)
_NOT_MAIN_SOURCE = re.compile(
    r"(^|/)(examples?|bench\w*|scripts|vendor\w*|third.party|dist|build|fixtures|migrations)/"
    r"|\.(d|min|config)\.\w+$|^(setup|noxfile|versioneer)\.py$"
)
_NAMED_AS_TEST = re.compile(r"(^|/)(test[^/]*\.py|test\.\w+)$|[._-](test|spec)\.\w+$")
_NO_TEST = re.compile(r"(^|/)fixtures/|(^|[/_.-])bench(marks?)?[/_.-]")
_IN_TEST_FOLDER = re.compile(r"(^|/)(tests?|__tests__|spec)/[^/]+$")


def is_protected(name: str) -> bool:
    """Return whether a solution may not change the file: a test, its data, or the test runner's settings."""
    return not RepoTests(protected=PROTECTED).keeps_change_to(Repository(files={name: ""}), name)


def is_prose(name: str) -> bool:
    return bool(_PROSE.search(name))


def is_source(name: str, suffixes: tuple[str, ...] = CODE) -> bool:
    return name.endswith(suffixes) and not (is_protected(name) or is_prose(name) or _NOT_MAIN_SOURCE.search(name))


def is_test(name: str, suffixes: tuple[str, ...] = CODE) -> bool:
    """Return whether the file is one to pass to the test runner."""
    by_place = _IN_TEST_FOLDER.search(name) and not name.endswith(PYTHON)
    named = (_NAMED_AS_TEST.search(name) or by_place) and not _NO_TEST.search(name)
    return bool(named) and name.endswith(suffixes) and is_protected(name)
