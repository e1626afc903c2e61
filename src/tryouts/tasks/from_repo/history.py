"""Draft cases from commits that changed both source and tests: the commit's tests with its parent's source."""

from collections.abc import Iterator

from ...checks.repository.inline_tests import inline_test_texts, inline_tests, with_inline_tests
from ..excerpts import around_changes, changed_spans, excerpts
from .git import Commit
from .project import Draft, Dropped, Project
from .roles import RUST, is_prose, is_protected, is_source, is_test

_MAX_FILES = 6
_MAX_LINES = 200
_MAX_TEST_FILES = 4
_PROMPT = "The tests of this repository were just changed, and its source has yet to follow."


def history_drafts(project: Project) -> Iterator[Draft | Dropped | None]:
    for commit in project.git.commits():
        sources = [name for name in commit.changed if is_source(name, project.suffixes)]
        tests = [name for name in commit.changed if is_test(name, project.suffixes)]
        if sources and tests and project.withheld:
            yield Dropped("its tests' inputs cannot be varied")
        elif sources and (tests or any(name.endswith(RUST) for name in sources)):
            yield _draft_from_commit(project, commit, tests)


def _draft_from_commit(project: Project, commit: Commit, tests: list[str]) -> Draft | Dropped | None:
    """Draft a case whose fix is the commit's change to the source, or say why not. None if it changes no tests."""
    to_fix = [name for name in commit.changed if not is_protected(name) and not is_prose(name)]
    too_large = Dropped("the commit is too large for one case")
    if len(to_fix) > _MAX_FILES or len(tests) > _MAX_TEST_FILES:
        return too_large
    git = project.git
    trees = parent, child = git.tree(commit.parent), git.tree(commit.id)
    before, after = (git.texts({name: tree[name] for name in to_fix + tests if name in tree}) for tree in trees)
    if any(name in child and name not in after for name in to_fix):
        return Dropped("the commit changes a file that is not text")
    parents = dict(before)
    # Rust keeps tests in its source files. Where the commit changed those, the case starts with the new ones.
    inline = [name for name in to_fix if name in before and inline_tests(name, after.get(name, ""))]
    inline = [name for name in inline if inline_test_texts(name, after[name]) != inline_test_texts(name, before[name])]
    before |= {name: with_inline_tests(name, before[name], after[name]) for name in inline}
    after |= {name: with_inline_tests(name, with_inline_tests(name, after[name], ""), after[name]) for name in inline}
    if not (tests := tests + inline):
        return None
    spans = [span for name in to_fix for span in changed_spans(before.get(name, ""), after.get(name, ""))]
    if sum(max(map(len, span)) for span in spans) > _MAX_LINES:
        return too_large
    if not (tests := [name for name in tests if name in after]):
        return Dropped("the commit only deletes tests")
    given = set(filter(is_protected, commit.changed))
    start = {name: blob for name, blob in parent.items() if name not in given}
    start |= {name: child[name] for name in given if name in child}
    existing = [name for name in to_fix if name in before]
    shown = [part for name in existing for part in around_changes(name, before[name], after.get(name, ""))]
    texts = after | {name: before[name] for name in inline}  # of the tests, as the workspace has them
    new = {name: [span for _, span in changed_spans(parents.get(name, ""), texts[name])] for name in tests}
    shown += [part for name in tests for part in excerpts(name, texts[name], new[name])]
    return Draft(
        id=f"history-{commit.id[:10]}",
        kind="history",
        prompt=_PROMPT,
        tree=project.export_tree(start),
        files=project.version_files | {name: before[name] for name in inline},
        shown=tuple(dict.fromkeys(shown)),
        check=project.check_for(tests),
        tests=tuple(tests),
        new_lines=new,
        nearest_tests=tuple(test for name in tests for test in project.tests_at(name, after[name], new[name])),
        fix={name: after.get(name) for name in to_fix},
    )
