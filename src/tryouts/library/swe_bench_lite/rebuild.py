"""Rebuild an instance from a release that holds its fix, and find out whether it works on this machine."""

from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec
from msgspec.structs import replace

from ...checks.repository.repo_tests import RepoTests
from ...checks.repository.runners import TestRun
from ...errors import Unavailable
from ...progress import notify
from ...records import Repository, digest
from ...sandbox.files import read_regular_file, write_files
from ...tasks.excerpts import around_changes
from ...util.downloads import SourceRelease
from ...util.git import GitFailed, run_git
from ...util.install import build_once, cache_dir
from .instance import Instance, patches
from .projects import SUPPORTED, tools_for
from .releases import releases_after, series, tree_of

RULES = 1  # raise it when instances are rebuilt in another way
_MOST_FILE_BYTES = 8 << 20


class Rebuilt(msgspec.Struct, frozen=True, tag=True):
    release: SourceRelease
    workspace: Repository
    check: RepoTests
    fixed: dict[str, str]  # the files of the gold patch, as released


class Unfit(msgspec.Struct, frozen=True, tag=True):
    reason: str


def rebuilt(instance: Instance) -> Rebuilt:
    """Raises `Unavailable` for an instance that does not count. A verdict is kept; a failed download is none."""
    if instance.project not in SUPPORTED:
        raise Unavailable(f"{instance.project} is not supported. These projects are: {', '.join(SUPPORTED)}.")
    key = digest(RULES, instance, tools_for(instance.project, series(instance.version)))
    folder = cache_dir("swe-bench-lite") / f"{instance.instance_id}-{key[:8]}"
    with build_once(folder) as needed:
        if needed:
            notify(f"Verifying {instance.instance_id} (once) ...")
            (folder / "verdict.json").write_bytes(msgspec.json.encode(_verdict(instance)))
    verdict: Rebuilt | Unfit = msgspec.json.decode((folder / "verdict.json").read_bytes(), type=Rebuilt | Unfit)
    if isinstance(verdict, Unfit):
        raise Unavailable(f"{instance.instance_id} does not count on this machine: {verdict.reason}")
    return replace(verdict, workspace=replace(verdict.workspace, base=str(tree_of(verdict.release))))


def _verdict(instance: Instance) -> Rebuilt | Unfit:
    for release in releases_after(instance.project, instance.created_at, instance.version):
        tree = tree_of(release)
        broken = {name: _undone(tree, name, patch) for name, patch in patches(instance.patch).items()}
        if None not in broken.values():
            return _verified(_built(instance, release, {name: text or "" for name, text in broken.items()}))
    return Unfit("its gold patch cannot be reversed in any of the releases that follow it")


def _built(instance: Instance, release: SourceRelease, broken: dict[str, str]) -> Rebuilt:
    tree, tests = tree_of(release), patches(instance.test_patch)
    fixed = {name: _read(tree, name) or "" for name in broken}
    hidden = {name: text for name in tests if (text := _read(tree, name)) is not None}
    # Where later changes keep the new tests from being taken out, the whole file is emptied.
    earlier = {name: _undone(tree, name, tests[name]) or "" for name in hidden}
    workspace = Repository(
        base=str(tree),
        base_digest=release.hashes["sha256"],
        files=earlier | broken,
        shown=tuple(part for name in broken for part in around_changes(name, broken[name], fixed[name])),
        tools=tools_for(instance.project, series(instance.version)),
    )
    return Rebuilt(release, workspace, replace(instance.tests(), hidden=hidden), fixed)


def _verified(built: Rebuilt) -> Rebuilt | Unfit:
    gold = _report(built, built.fixed)
    # The lists were cut from logs, and hold stray lines, and tests that were gone by the time of the release.
    check = replace(built.check, pass_to_pass=tuple(name for name in built.check.pass_to_pass if name in gold.results))
    if (score := check.score_run(gold)).value != 1:
        return Unfit(f"with its gold patch, in {built.release.name}, {score.reason}")
    if _report(built, {}).passed >= {*check.fail_to_pass}:
        return Unfit(f"its tests pass without the patch, in {built.release.name}")
    return replace(built, check=check)


def _report(built: Rebuilt, changes: dict[str, str]) -> TestRun:
    report = built.check.run(built.workspace, changes)
    if changes and report.finished.timed_out:
        raise Unavailable(f"Its tests were not done after {built.check.seconds:g} s. Run again on a quieter machine.")
    return report


def _undone(tree: Path, name: str, patch: str) -> str | None:
    """The released file without the patch: empty if the patch made it, and None if it does not hold the patch."""
    if (text := _read(tree, name)) is None:
        return None
    with TemporaryDirectory() as scratch:
        write_files(folder := Path(scratch).resolve(), {name: text})
        undo = ("apply", "--reverse", "-C1", "--unidiff-zero", "--whitespace=nowarn")
        try:
            run_git(folder, *undo, stdin=patch.encode(), env={"GIT_CEILING_DIRECTORIES": str(folder.parent)})
        except GitFailed:
            return None
        return _read(folder, name) or ""


def _read(folder: Path, name: str) -> str | None:
    return read_regular_file(folder, name, _MOST_FILE_BYTES)
