"""A row of the data set, and the tests that it names."""

import re

import msgspec

from ...checks.repository.repo_tests import RepoTests

_TEST_SECONDS = 1800
_DJANGO_RUNNER = ("python", "tests/runtests.py", "--settings=test_sqlite", "--parallel=1")


class Instance(msgspec.Struct, frozen=True, rename={"fail_to_pass": "FAIL_TO_PASS", "pass_to_pass": "PASS_TO_PASS"}):
    instance_id: str
    repo: str
    version: str
    created_at: str
    problem_statement: str
    patch: str
    test_patch: str
    fail_to_pass: str | list[str]  # a list, or its JSON
    pass_to_pass: str | list[str]

    @property
    def project(self) -> str:
        return self.repo.partition("/")[2]

    def tests(self) -> RepoTests:
        failing, passing = _names(self.fail_to_pass), _names(self.pass_to_pass)
        files = [name for name in patches(self.test_patch) if re.search(r"(^|/)test[^/]*\.py$", name)]
        check = RepoTests(fail_to_pass=failing, pass_to_pass=passing, seconds=_TEST_SECONDS)
        if self.project == "sympy":
            return msgspec.structs.replace(check, runner="sympy", arguments=tuple(files))
        if self.project == "django":
            modules = {name.removeprefix("tests/").removesuffix(".py").replace("/", ".") for name in files}
            labels = (re.fullmatch(r"\w+ \(([\w.]+)\.\w+\)", name) for name in (*failing, *passing))
            modules |= {label[1] for label in labels if label}
            return msgspec.structs.replace(
                check, runner="django", command=_DJANGO_RUNNER, arguments=(*sorted(modules),)
            )
        paths = {name.partition("::")[0] for name in (*failing, *passing) if "::" in name}
        return msgspec.structs.replace(check, arguments=(*sorted(paths),))


def patches(diff: str) -> dict[str, str]:
    """Each file's part of a Git diff, by its path."""
    parts = re.split(r"(?m)^(?=diff --git )", diff)
    return {found[1]: part for part in parts if (found := re.match(r"diff --git a/.* b/(.*)", part))}


def _names(listed: str | list[str]) -> tuple[str, ...]:
    names = msgspec.json.decode(listed, type=list[str]) if isinstance(listed, str) else listed
    # From Python 3.11 on, unittest's labels repeat the method's name.
    return tuple(re.sub(r"^(\w+) \((.+)\.\1\)$", r"\1 (\2)", name) for name in names)
