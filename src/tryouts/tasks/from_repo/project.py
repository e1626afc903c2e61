"""The repository that cases are drafted from, at its last commit, and the drafts."""

import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path, PurePosixPath

from msgspec import field
from msgspec.structs import replace

from ...checks.repository.repo_tests import RepoTests
from ...records import Repository, digest
from ...sandbox.files import write_changes, write_files
from ...sandbox.left_behind import TREES, is_within, left_behind
from ...util.syntax import grammar_of, text_of
from ..excerpts import around_changes
from .functions import functions
from .git import Git, Tree
from .python_needs import version_files
from .roles import CODE, holds_tests, is_source
from .runners import arguments_for
from .saved import Kind, SavedCase

_RELATED_TESTS = 3
_BESIDE_LINES = 4


class Dropped(Exception):
    """Why a draft is dropped: a reason that is counted, and perhaps the tests' error."""

    def __init__(self, reason: str, detail: str = "") -> None:
        self.reason, self.detail = reason, detail


class Draft(SavedCase, frozen=True, kw_only=True):
    """A case whose tests have yet to be tried."""

    tests: tuple[str, ...] = ()  # the files that hold them
    new_lines: dict[str, list[range]] = field(default_factory=dict)  # of those files, where a commit changed them
    nearest_tests: tuple[str, ...] = ()  # the runner's arguments to use if whole test files are too slow


class Project:
    """A repository's files at its last commit, how its tests run, and the task `folder` that is being made."""

    def __init__(self, git: Git, folder: Path) -> None:
        self.git, self.folder = git, folder
        self.head = git.tree(git.head)
        self.texts = git.texts(self.head)
        self.runner: RepoTests = RepoTests()
        self.suffixes: tuple[str, ...] = CODE  # of the files that the runner tests
        self.runs_all_tests = False  # true for a given or unknown command, which is passed no test files

    @cached_property
    def sources(self) -> dict[str, str]:
        return {name: text for name, text in self.texts.items() if is_source(name, self.suffixes)}

    @cached_property
    def tests(self) -> dict[str, str]:
        return {name: text for name, text in self.texts.items() if holds_tests(name, text, self.suffixes)}

    @cached_property
    def withheld(self) -> dict[str, str]:
        """Return the tests that no candidate may see, since they are in a language whose inputs we cannot vary."""
        if 2 * sum(bool(grammar_of(name)) for name in self.tests) > len(self.tests):
            return {}
        code = {name: text for name, text in self.texts.items() if name.endswith(CODE)}
        return {
            name: text for name, text in code.items() if not self.runner.keeps_change_to(Repository(files=code), name)
        }

    def draft(self, kind: Kind, prompt: str, file: str, function: str, broken: str) -> Draft:
        """Return the draft of a case in which a function of the last commit is broken."""
        tests = self.related_tests(file, function)
        mentions = ((name, _lines_mentioning(self.tests[name], function)) for name in tests)
        return Draft(
            id=f"{kind}-{digest(file, broken)[:10]}",
            kind=kind,
            prompt=prompt,
            tree=self._tree_without_withheld,
            files=self.version_files | {file: broken},
            shown=tuple(around_changes(file, broken, self.sources[file])),
            check=self.check_for(tests),
            tests=self.files_run_with(tests),
            nearest_tests=tuple(
                test for name, lines in mentions for test in self.tests_at(name, self.tests[name], lines)
            ),
            fix={file: self.sources[file]},
            group=f"{file}:{function}" if function else None,
        )

    @cached_property
    def _tree_without_withheld(self) -> str:
        return self.export_tree({name: blob for name, blob in self.head.items() if name not in self.withheld})

    @cached_property
    def version_files(self) -> dict[str, str]:
        return version_files(self.texts)

    def export_tree(self, tree: Tree, replaced: Mapping[str, str] = {}) -> str:
        """Write the tree, with some files' texts `replaced`, into the task folder once. Return its folder's name."""
        name = digest(sorted(tree.items()), replaced) if replaced else digest(sorted(tree.items()))
        if not (path := self.folder / TREES / name).exists():
            self.git.export({file: blob for file, blob in tree.items() if file not in replaced}, path)
            write_files(path, replaced)
            behind = left_behind(path)
            write_changes(path, {file: None for file in tree if is_within(file, behind)})
        return name

    def related_tests(self, file: str, function: str = "", most: int = _RELATED_TESTS) -> list[str]:
        """Return the few test files most likely to run this code, since a whole suite can take minutes."""
        path = PurePosixPath(file)
        module = path.parent.name if path.stem in ("__init__", "index") else path.stem
        mention = re.compile(rf"{re.escape(function)}\b(?<!\w.{{{len(function)}}})" if function else "(?!)")

        def closeness(name: str) -> tuple[int, int]:
            text = self.tests[name]
            mentions = len(mention.findall(text)) if function in text else 0
            signs = (module in PurePosixPath(name).stem, mentions, function in name, module in text)
            return sum(map(bool, signs)), mentions

        closest = sorted(self.tests, key=closeness, reverse=True)[:most]
        return sorted([name for name in closest if any(closeness(name))] or closest)

    def tests_at(self, file: str, text: str, lines: Sequence[range]) -> list[str]:
        """Return pytest's ids of the tests on or near these lines. Other runners take only files, so they get none."""
        names = []
        for test in functions(file, text) if self.runner.runner == "pytest" and not self.runs_all_tests else ():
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
        """Return the check that runs these test files."""
        arguments = () if self.runs_all_tests else arguments_for(self.runner.runner, tests)
        return replace(self.runner, arguments=arguments, hidden=self.withheld)

    def files_run_with(self, tests: list[str]) -> tuple[str, ...]:
        """Return these test files, and then any others that their check runs too."""
        if self.runner.runner == "command":  # it does not say which fail
            return tuple(tests)
        check = self.check_for(tests)
        is_run = (name for name in self.tests if self.check_for([*tests, name]).arguments == check.arguments)
        return tuple(dict.fromkeys((*tests, *is_run)))


def _lines_mentioning(text: str, function: str) -> list[range]:
    return [range(at, at) for at, line in enumerate(text.split("\n")) if function in line]
