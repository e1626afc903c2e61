"""Draft cases from commits that changed both source and tests: the commit's tests with its parent's source."""

from collections.abc import Iterator

from ..excerpts import around_changes, changed_spans
from .git import Commit
from .project import Draft, Dropped, Project
from .roles import is_prose, is_protected, is_source, is_test

_MAX_FILES = 6
_MAX_LINES = 200
_MAX_TEST_FILES = 4
_PROMPT = "The tests of this repository were just changed, and its source has yet to follow."


def history_drafts(project: Project) -> Iterator[Draft | Dropped]:
    for commit in project.git.commits():
        sources = [name for name in commit.changed if is_source(name, project.suffixes)]
        if sources and (tests := [name for name in commit.changed if is_test(name, project.suffixes)]):
            yield _draft_from_commit(project, commit, tests)


def _draft_from_commit(project: Project, commit: Commit, tests: list[str]) -> Draft | Dropped:
    """Draft a case whose fix is the commit's change to the source, or return why the commit is unsuitable."""
    to_fix = [name for name in commit.changed if not is_protected(name) and not is_prose(name)]
    too_large = Dropped("the commit is too large for one case")
    if len(to_fix) > _MAX_FILES or len(tests) > _MAX_TEST_FILES:
        return too_large
    git = project.git
    trees = parent, child = git.tree(commit.parent), git.tree(commit.id)
    before, after = (git.texts({name: tree[name] for name in to_fix + tests if name in tree}) for tree in trees)
    if any(name in child and name not in after for name in to_fix):
        return Dropped("the commit changes a file that is not text")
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
    shown += [part for name in tests for part in around_changes(name, after[name], before.get(name, ""))]
    new = {name: [span for _, span in changed_spans(before.get(name, ""), after[name])] for name in tests}
    return Draft(
        id=f"history-{commit.id[:10]}",
        kind="history",
        prompt=_PROMPT,
        tree=project.export_tree(start),
        files=project.version_files,
        shown=tuple(shown),
        check=project.check_for(tests),
        nearest_tests=tuple(test for name in tests for test in project.tests_at(name, after[name], new[name])),
        fix={name: after.get(name) for name in to_fix},
    )
