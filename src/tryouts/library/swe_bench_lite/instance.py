"""A row of the data set, and the tests that it names."""

import re

import msgspec
from msgspec.structs import replace

from tryouts import RepoTests

_TEST_TIMEOUT_S = 1800
_DJANGO_RUNNER = ("python", "tests/runtests.py", "--settings=test_sqlite", "--parallel=1")


class SweInstance(msgspec.Struct, frozen=True, rename={"fail_to_pass": "FAIL_TO_PASS", "pass_to_pass": "PASS_TO_PASS"}):
    instance_id: str
    repo: str
    version: str
    created_at: str
    problem_statement: str
    patch: str
    test_patch: str
    fail_to_pass: str | list[str]
    pass_to_pass: str | list[str]

    @property
    def project(self) -> str:
        return self.repo.partition("/")[2]

    def check(self) -> RepoTests:
        """Return the check that runs this instance's tests with its project's runner."""
        failing, passing = _test_names(self.fail_to_pass), _test_names(self.pass_to_pass)
        files = [name for name in patch_by_file(self.test_patch) if re.search(r"(^|/)test[^/]*\.py$", name)]
        check = RepoTests(fail_to_pass=failing, pass_to_pass=passing, seconds=_TEST_TIMEOUT_S)
        if self.project == "sympy":
            return replace(check, runner="sympy", arguments=tuple(files))
        if self.project == "django":
            modules = {name.removeprefix("tests/").removesuffix(".py").replace("/", ".") for name in files}
            labels = (re.fullmatch(r"\w+ \(([\w.]+)\.\w+\)", name) for name in (*failing, *passing))
            modules |= {label[1] for label in labels if label}
            return replace(check, runner="django", command=_DJANGO_RUNNER, arguments=tuple(sorted(modules)))
        paths = {name.partition("::")[0] for name in (*failing, *passing) if "::" in name}
        return replace(check, arguments=tuple(sorted(paths)))


def patch_by_file(diff: str) -> dict[str, str]:
    """Split a Git diff into each file's part, by path."""
    parts = re.split(r"(?m)^(?=diff --git )", diff)
    return {found[1]: part for part in parts if (found := re.match(r"diff --git a/.* b/(.*)", part))}


def _test_names(listed: str | list[str]) -> tuple[str, ...]:
    """Return the test names of a column, which may be a list or its JSON."""
    names = msgspec.json.decode(listed, type=list[str]) if isinstance(listed, str) else listed
    # From Python 3.11 on, unittest's labels repeat the method's name.
    return tuple(re.sub(r"^(\w+) \((.+)\.\1\)$", r"\1 (\2)", name) for name in names)
