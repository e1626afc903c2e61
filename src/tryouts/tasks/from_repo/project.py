"""A repository at its last commit, on its way to becoming a task folder."""

import re
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path, PurePosixPath

from msgspec.structs import replace

from ...checks.repository.repo_tests import RepoTests
from ...records import digest
from .functions import functions, text_of
from .git import Git, Tree
from .python_needs import installed_look
from .roles import CODE, is_source, is_test
from .saved import TREES, SavedCase

_RELATED_TESTS = 3
_BESIDE_LINES = 4


class Dropped(Exception):
    """Why a case is not kept: a reason to count by, and perhaps what the tests said."""

    def __init__(self, reason: str, detail: str = "") -> None:
        self.reason, self.detail = reason, detail


class Draft(SavedCase, frozen=True, kw_only=True):
    """A case whose tests have yet to be tried."""

    fewer: tuple[str, ...] = ()  # the runner's arguments for just the nearest tests, should whole files be slow


class Project:
    def __init__(self, git: Git, folder: Path) -> None:
        self.git, self.folder = git, folder
        self.head = git.tree(git.head)
        self.texts = git.texts(self.head)
        self.runner: RepoTests = RepoTests()
        self.suffixes: tuple[str, ...] = CODE  # of the files that the runner tests
        self.runs_whole = False  # a command that is given, or unknown, is handed no test files

    @cached_property
    def sources(self) -> dict[str, str]:
        return {name: text for name, text in self.texts.items() if is_source(name, self.suffixes)}

    @cached_property
    def tests(self) -> dict[str, str]:
        return {name: text for name, text in self.texts.items() if is_test(name, self.suffixes)}

    @cached_property
    def metadata(self) -> dict[str, str]:
        return installed_look(self.texts)

    def exported(self, tree: Tree) -> str:
        """The name of the folder that now holds the tree."""
        name = digest(sorted(tree.items()))
        if not (path := self.folder / TREES / name).exists():
            self.git.export(tree, path)
        return name

    def related_tests(self, file: str, function: str = "") -> list[str]:
        """The few test files most likely to run this code, since a whole suite can take minutes."""
        path = PurePosixPath(file)
        module = path.parent.name if path.stem in ("__init__", "index") else path.stem
        mention = re.compile(rf"{re.escape(function)}\b(?<!\w.{{{len(function)}}})" if function else "(?!)")

        def closeness(name: str) -> tuple[int, int]:
            text = self.tests[name]
            mentions = len(mention.findall(text)) if function in text else 0
            signs = (module in PurePosixPath(name).stem, mentions, function in name, module in text)
            return sum(map(bool, signs)), mentions

        closest = sorted(self.tests, key=closeness, reverse=True)[:_RELATED_TESTS]
        return sorted([name for name in closest if any(closeness(name))] or closest)

    def tests_at(self, file: str, text: str, lines: Sequence[range]) -> list[str]:
        """pytest's names for the tests on or beside these lines. Other runners take only files."""
        names = []
        for test in functions(file, text) if self.runner.runner == "pytest" and not self.runs_whole else ():
            first, last = test.lines[0] - _BESIDE_LINES, test.lines[-1] + _BESIDE_LINES
            if test.name.startswith("test") and any(first <= span.stop and span.start <= last for span in lines):
                path, node = [test.name], test.node.parent
                while node and node.type != "function_definition":
                    if node.type == "class_definition" and (name := node.child_by_field_name("name")):
                        path.insert(0, text_of(name))
                    node = node.parent
                names += [] if node else ["::".join([file, *path])]
        return names

    def check_for(self, tests: list[str]) -> RepoTests:
        if self.runs_whole:
            return self.runner
        if self.runner.runner == "django":
            tests = [name.removesuffix(".py").replace("/", ".") for name in tests]
        return replace(self.runner, arguments=tuple(tests))
