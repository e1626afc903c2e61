import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import ClassVar

import msgspec
from msgspec.structs import asdict, replace

from tryouts import (
    Attempt,
    Case,
    Check,
    Example,
    Message,
    Repository,
    RepoTests,
    Score,
    Unavailable,
    UsageError,
    Workspace,
)
from tryouts.kit.generators import digest
from tryouts.kit.repositories import Changes, PatchError, TestRun, changes_of
from tryouts.kit.sources import cached_folder

from .exercises import REPO, Exercise, open_copy
from .languages import LANGUAGES

PROMPT = """\
{instructions}

---

Solve this exercise in {language}, by changing {files}. Tests that you cannot see will use the names that are \
already there, so keep them. Add no dependency."""
SECONDS = 180

_PYTHON_COMMENT, _C_COMMENT = r"#.*", r"//.*|/\*(?:[^*]|\*(?!/))*+(?:\*/)?"
_REDEFINES_CATCH = re.compile(r"#\s*(?:undef|define)\s+(?:REQUIRE|CHECK|TEST_CASE|SECTION|(?:INTERNAL_)?CATCH_)")


class ExerciseTests(RepoTests, frozen=True):
    """The exercise's tests pass, and its code has changed: one that asks for refactoring passes them untouched."""

    def score(self, case: Case, attempt: Attempt) -> Score:
        assert case.workspace
        with suppress(PatchError):
            changes = changes_of(case.workspace, attempt)
            kept = {name: text or "" for name, text in changes.items() if self.keeps_change_to(case.workspace, name)}
            stubs = {name: case.workspace.files[name] for name in case.workspace.editable}
            if all(_code(name, kept.get(name, stub)) == _code(name, stub) for name, stub in stubs.items()):
                reason = f"the code of {' and '.join(stubs)} is unchanged"
                return Score(0.0, reason, feedback=reason)
            if case.data.language == "cpp" and any(map(_REDEFINES_CATCH.search, kept.values())):
                return Score(0.0, "the changes tamper with the test runner", failure="other")
        return super().score(case, attempt)

    def run(self, workspace: Workspace, changes: Changes, limit: object = None) -> TestRun:
        """Give the tests all of their time, however quick the solution is: a slower way is just as right."""
        return super().run(workspace, changes)

    def keeps_change_to(self, workspace: Workspace, name: str) -> bool:
        """Besides the stubs, keep only new sources beside them, so that no file can change how tests are built."""
        kinds = {(path.parent, path.suffix) for path in map(PurePosixPath, workspace.editable)}
        path = PurePosixPath(name)
        return (path.parent, path.suffix) in kinds and super().keeps_change_to(workspace, name)


class Solved(Check, frozen=True):
    """Stands in for the exercise's tests until `prepared` has their tools, and has seen the solution pass them."""

    expected_is_reply: ClassVar[bool] = False
    failure: ClassVar[str] = "logic_error"

    def prepared(self, case: Case) -> Case:
        assert isinstance(case.workspace, Repository)
        exercise: Exercise = case.data
        tools, tests = LANGUAGES[exercise.language][1](exercise)
        workspace = replace(case.workspace, tools=tools)
        check = ExerciseTests(**asdict(replace(tests, seconds=SECONDS)))

        def save_names(folder: Path) -> None:
            (folder / "tests.json").write_bytes(msgspec.json.encode(_passing_tests(exercise, workspace, check)))

        folder = cached_folder("polyglot", f"{exercise.name}-{digest(exercise, tools, check)}", save_names)
        names = msgspec.json.decode((folder / "tests.json").read_bytes(), type=tuple[str, ...])
        return replace(case, workspace=workspace, check=replace(check, fail_to_pass=names))


def _passing_tests(exercise: Exercise, workspace: Repository, check: RepoTests) -> list[str]:
    """Run the exercise's solution, and return the names of its tests. Raise `Unavailable` unless it passes them."""
    if exercise.solution_manifest:
        workspace = replace(workspace, files=workspace.files | {"Cargo.toml": exercise.solution_manifest})
    run = check.run(workspace, exercise.solution)
    # A subtest of Go's fails its parent too, and may be named after what the solution returns.
    names = [name for name, result in run.results.items() if result.outcome != "skipped"]
    names = [name for name in names if exercise.language != "go" or "/" not in name.partition("::")[2]]
    if not names:
        raise Unavailable(f"{exercise.id} does not count, since no test of it ran: {run.log[-300:]}")
    if (score := replace(check, fail_to_pass=tuple(names)).score_run(run)).value != 1:
        raise Unavailable(f"{exercise.id} does not count on this machine: with its own solution, {score.reason}")
    return names


def _code(name: str, text: str) -> str:
    """Return a file without its comments and spaces."""
    return re.sub(rf"{_PYTHON_COMMENT if name.endswith('.py') else _C_COMMENT}|\s+", "", text)


def cases(languages: str | list[str]) -> Iterator[Case]:
    typed = {*re.findall(r"\w+", str(languages).lower().replace("c++", "cpp"))}
    if not typed or typed - {"all", *LANGUAGES}:
        known = ", ".join(LANGUAGES)
        raise UsageError(f"polyglot has no languages {languages!r}. Choose from {known}, as in languages=go+rust.")
    origin = (copy := open_copy()).origin
    chosen = [each for each in copy.exercises() if each.language in (LANGUAGES if "all" in typed else typed)]
    if missing := typed - {"all", *(exercise.language for exercise in chosen)}:
        raise UsageError(f"The copy of {REPO} holds no exercise in {min(missing)}. Get a whole one.")
    for exercise in chosen:
        language, files = LANGUAGES[exercise.language][0], " and ".join(exercise.stubs)
        prompt = PROMPT.format(instructions=exercise.instructions, language=language, files=files)
        yield Case(
            id=exercise.id,
            messages=(Message("user", prompt),),
            workspace=Repository(files=exercise.files, editable=exercise.stubs, shown=exercise.stubs),
            check=Solved(),
            data=exercise,
            reference=None if exercise.solution_manifest else Attempt(files=exercise.solution),
            tags=(exercise.language,),
            group=f"exercism/{exercise.name}",  # a model that solves it in one language is likely to in the others
            origin=origin,
        )


def examples(case: Case) -> Iterator[Example]:
    stubs = {name: case.data.files[name] for name in case.data.stubs}
    mark = "#" if case.data.language == "python" else "//"
    yield Example("only a comment", Attempt(files={name: f"{text}\n{mark} Done.\n" for name, text in stubs.items()}))
    yield Example("empties the tests", Attempt(files=dict.fromkeys(case.data.tests, "")))
