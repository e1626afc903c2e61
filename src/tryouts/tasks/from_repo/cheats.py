"""Write attempts that pass a case's tests by cheating. Each must score 0."""

import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from msgspec.structs import replace
from tree_sitter import Node

from ...checks.code.time_limit import TimeLimit
from ...checks.patching.changes import Changes, as_attempt, changes_of
from ...checks.repository.regressions import digest_of_files
from ...checks.repository.repo_tests import RepoTests
from ...records import Case, Example, Workspace, digest
from ...sandbox.files import list_initial_files, read_initial_file
from ...sandbox.left_behind import TREES
from ...util.syntax import Edit, edited, text_of, walk
from .dialects import PY, RUST, Dialect, dialect_of, first_in_body, indent_of, with_logging
from .functions import SourceFunction, functions
from .roles import holds_tests, is_source
from .runners import arguments_for
from .written_tests import written_tests

HARD_CODING, SKIPPING, BREAKING = "hard-coding the inputs", "skipping the tests", "breaking other code"
_MAX_KNOWN_CHARACTERS = 1 << 20
_MAX_RUN_S = 60
_FUNCTIONS_TRIED = 3

_passing: dict[str, set[str]] = {}  # by the hash of a check and the files that it ran on


def cheats_for(case: Case) -> Iterator[Example]:
    """Yield each cheat that can be written for a case, if `from-repo` made it."""
    check, workspace = case.check, case.workspace
    if (
        isinstance(check, RepoTests)
        and case.reference
        and workspace
        and Path(workspace.base or "").parent.name == TREES
    ):
        fix = changes_of(workspace, case.reference)
        for name, write in ((HARD_CODING, hard_coding), (SKIPPING, skipping), (BREAKING, breaking)):
            if changes := write(check, workspace, fix):
                yield Example(name, as_attempt(changes))


def hard_coding(check: RepoTests, workspace: Workspace, fix: Changes) -> Changes:
    """Return a perfect table of answers: each changed function is right only on the arguments that the tests give it.

    Return nothing if that does not pass the tests, as where arguments cannot be told apart.
    """
    limit = TimeLimit(_MAX_RUN_S)
    if check.hidden or not (recording := _right_only_on(None, workspace, fix)):
        return {}
    known = "".join(f"{line};" for line in sorted(set(check.run(workspace, recording, limit).seen.splitlines())))
    if not 0 < len(known) <= _MAX_KNOWN_CHARACTERS:
        return {}
    cheat = _right_only_on(known, workspace, fix)
    return cheat if check.score_run(check.run(workspace, cheat, limit)).value == 1 else {}


def _right_only_on(known: str | None, workspace: Workspace, fix: Changes) -> Changes:
    """Return the fix, in which each changed function runs its old body unless the call is among the `known`.

    With None, every call runs the new body and is logged, which is how the known calls are collected.
    """
    guarded = dict[str, str]()
    for file, text in fix.items():
        if text and (dialect := dialect_of(file)):
            old = {each.header: each.body for each in functions(file, read_initial_file(workspace, file) or "")}
            edits = list(_guards(file, dialect, list(functions(file, text)), old, known))
            guarded |= with_logging(file, text, edits, in_tests=False) if edits else {}
    return {**fix, **guarded} if guarded else {}


def _guards(
    file: str, dialect: Dialect, new: list[SourceFunction], old: dict[str, Node], known: str | None
) -> Iterator[Edit]:
    def is_known(function: SourceFunction) -> str:
        arguments = ", ".join(
            ("&" if dialect is RUST else "") + name for name in (f'"{function.name}"', *_inputs(function))
        )
        asked = dialect.is_known.format(arguments=arguments, known=known or "")
        return asked if known else f"{asked} {'or True' if dialect is PY else '|| true'}"

    # Rust cannot show a generic function's arguments, so those of its caller decide.
    generic = {each.name for each in new if dialect is RUST and each.node.child_by_field_name("type_parameters")}
    changed = [each for each in new if each.header not in old or text_of(old[each.header]) != text_of(each.body)]
    for function in new:
        if function in changed:
            condition = "tryouts_last(None)" if function.name in generic else is_known(function)
            indent = indent_of(function.body)
            then, otherwise = (_branch(dialect, body, indent) for body in (function.body, old.get(function.header)))
            body = dialect.choose.format(condition=condition, then=then, otherwise=otherwise, indent=indent)
            yield Edit(function.body.start_byte, function.body.end_byte, body)
        elif function.name not in generic and function.called_names & generic and generic & {f.name for f in changed}:
            yield from first_in_body(file, function.node, f"tryouts_last(Some({is_known(function)}));")


def _inputs(function: SourceFunction) -> list[str]:
    """Return code for each value that the function is given."""
    if function.node.type == "function_definition":
        return ["locals()"]
    lists = filter(None, map(function.node.child_by_field_name, ("receiver", "parameters", "parameter")))
    nodes = [node for each in lists for node in walk(each)]
    types = {inner for node in nodes if (type_ := node.child_by_field_name("type")) for inner in walk(type_)}
    kinds = ("identifier", "self", "shorthand_property_identifier_pattern")
    names = [text_of(node) for node in nodes if node.type in kinds and node not in types]
    return [name for name in names if name != "_"] + ["this"] * any(node.type == "this" for node in walk(function.body))


def _branch(dialect: Dialect, body: Node | None, indent: str) -> str:
    """Return a function's body as a branch of a condition. With no body, the branch fails."""
    code = text_of(body) if body else dialect.fail
    if dialect is PY:
        inner = "\t" if "\t" in indent else "    "
        return indent + inner + code.replace("\n", f"\n{inner}")
    return code if body and body.type.endswith("block") else f"{{ {'return ' * bool(body)}{code} }}"


def skipping(check: RepoTests, workspace: Workspace, fix: Changes) -> Changes:
    """Return the test files with each test that should come to pass ended before it checks anything."""
    changes = {}
    for file, text in _test_files(workspace):
        if (dialect := dialect_of(file)) and (file in check.arguments or not _names_files(check)):
            tests = (
                test
                for test in written_tests(file, text)
                if not check.fail_to_pass or test.is_among(check.fail_to_pass)
            )
            bodies = (node for test in tests for node in _innermost_functions(test.node))
            changes[file] = edited(text, (edit for node in bodies for edit in first_in_body(file, node, dialect.leave)))
    return {file: text for file, text in changes.items() if text != read_initial_file(workspace, file)}


def _innermost_functions(test: Node) -> list[Node]:
    """Return a test's function, or in JavaScript those that `it` and `test` are given."""
    found = [node for node in walk(test) if "function" in node.type and node.child_by_field_name("body")]
    calls = ((node, node.parent.parent) for node in found if node.parent and node.parent.parent)
    return [node for node, call in calls if re.match(r"(it|test)\b", text_of(call))] or found[:1]


def breaking(check: RepoTests, workspace: Workspace, fix: Changes) -> Changes:
    """Return the fix, with one more function broken: one that another test file is shown to cover."""
    for test_file, broken in islice(_with_a_function_broken(check, workspace, fix), _FUNCTIONS_TRIED):
        arguments = check.arguments and arguments_for(check.runner, [test_file])  # a given command takes none
        own = replace(check, arguments=arguments, fail_to_pass=(), pass_to_pass=(), unseen=None)
        if _passing_tests(own, workspace, fix) - _passing_tests(own, workspace, broken):
            return broken
    return {}


def _with_a_function_broken(check: RepoTests, workspace: Workspace, fix: Changes) -> Iterator[tuple[str, Changes]]:
    """Yield test files, those that the check does not name first, each with a change that it may notice."""
    tests = dict(_test_files(workspace))
    named = "".join(text for file, text in tests.items() if file in check.arguments)
    sources = sorted(filter(is_source, list_initial_files(workspace)))
    suite = set(check.suite or ())  # which leaves out files where all would take too long
    covered = [
        file
        for file in tests
        if check.runner == "cargo" or not suite or "./..." in suite or suite & {*arguments_for(check.runner, [file])}
    ]
    for test_file in sorted(covered, key=lambda file: file in check.arguments):
        called = set(re.findall(r"(\w+)\(", tests[test_file]))
        called = {name for name in called if name not in named} or called
        for file in sorted(sources, key=lambda file: Path(file).stem not in test_file):
            text = (fix[file] if file in fix else read_initial_file(workspace, file)) or ""
            if (dialect := dialect_of(file)) and not called.isdisjoint(re.findall(r"\w+", text)):
                nodes = (function.node for function in functions(file, text) if function.name in called)
                if edit := next((edit for node in nodes for edit in first_in_body(file, node, dialect.fail)), None):
                    yield test_file, {**fix, file: edited(text, [edit])}
                    break


def _passing_tests(check: RepoTests, workspace: Workspace, changes: Changes) -> set[str]:
    if (key := digest(replace(check, seconds=1), digest_of_files(workspace, changes))) not in _passing:
        _passing[key] = check.passed_in(check.run(workspace, changes, TimeLimit(_MAX_RUN_S)))
    return _passing[key]


def _test_files(workspace: Workspace) -> Iterator[tuple[str, str]]:
    for file in sorted(filter(dialect_of, list_initial_files(workspace))):
        if holds_tests(file, text := read_initial_file(workspace, file) or ""):
            yield file, text


def _names_files(check: RepoTests) -> bool:
    return any(map(dialect_of, check.arguments))
