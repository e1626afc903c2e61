"""Rebuild an instance from a PyPI release that holds its fix, and find out whether it works on this machine."""

import re
from pathlib import Path

import msgspec
from msgspec.structs import replace

from tryouts import Repository, RepoTests, Unavailable
from tryouts.kit.generators import digest
from tryouts.kit.sources import (
    SourceRelease,
    around_changes,
    cached_folder,
    notify,
    release_folder,
    source_releases,
    undo_patch,
)

from .instance import SweInstance, patch_by_file
from .projects import SUPPORTED, tools_for

REBUILD_VERSION = 1  # raise it when instances are rebuilt in another way
INDEX = "https://pypi.org/simple/"
_MAX_SERIES = 3  # a pull request can stay open over several releases


class Rebuilt(msgspec.Struct, frozen=True, tag=True):
    release: SourceRelease
    workspace: Repository
    check: RepoTests
    fixed: dict[str, str]  # the files of the gold patch, as released


class Unfit(msgspec.Struct, frozen=True, tag=True):
    reason: str


def rebuild_instance(instance: SweInstance) -> Rebuilt:
    """Return the verified instance, or raise `Unavailable`. Either verdict is cached, but a failed download is not."""
    if instance.project not in SUPPORTED:
        raise Unavailable(f"{instance.project} is not supported. These projects are: {', '.join(SUPPORTED)}.")

    def save_verdict(folder: Path) -> None:
        notify(f"Verifying {instance.instance_id} (once) ...")
        (folder / "verdict.json").write_bytes(msgspec.json.encode(_build_and_verify(instance)))

    key = digest(REBUILD_VERSION, instance, tools_for(instance.project, _release_series(instance.version)))
    folder = cached_folder("swe-bench-lite", f"{instance.instance_id}-{key[:8]}", save_verdict)
    verdict: Rebuilt | Unfit = msgspec.json.decode((folder / "verdict.json").read_bytes(), type=Rebuilt | Unfit)
    if isinstance(verdict, Unfit):
        raise Unavailable(f"{instance.instance_id} does not count on this machine: {verdict.reason}")
    return replace(verdict, workspace=replace(verdict.workspace, base=str(release_folder(verdict.release))))


def _build_and_verify(instance: SweInstance) -> Rebuilt | Unfit:
    """Rebuild the instance from the first release in which its gold patch can be undone."""
    for release in _later_releases(instance):
        tree = release_folder(release)
        broken = {name: _text_before(tree, name, patch) for name, patch in patch_by_file(instance.patch).items()}
        if None not in broken.values():
            return _verify(_build(instance, release, {name: text or "" for name, text in broken.items()}))
    return Unfit("its gold patch cannot be reversed in any of the releases that follow it")


def _later_releases(instance: SweInstance) -> list[SourceRelease]:
    """Return the first release of each series after the issue. Backports to older series lack the code near a fix."""
    firsts: dict[tuple[int, int], SourceRelease] = {}
    for release in source_releases(INDEX, instance.project):
        series = _release_series(release.name)
        if release.upload_time > instance.created_at and series >= _release_series(instance.version):
            firsts.setdefault(series, release)
    return [firsts[series] for series in sorted(firsts)[:_MAX_SERIES]]


def _release_series(version: str) -> tuple[int, int]:
    """Return the major and minor version: (3, 1) for 3.1, 3.1a1 and Django-3.1.4."""
    found = re.search(r"(\d+)\.(\d+)", version)
    return (int(found[1]), int(found[2])) if found else (0, 0)


def _build(instance: SweInstance, release: SourceRelease, broken: dict[str, str]) -> Rebuilt:
    """Make the workspace and the check: the release with the `broken` files, and with the new tests hidden."""
    tree, tests = release_folder(release), patch_by_file(instance.test_patch)
    fixed = {name: _read_file(tree / name) or "" for name in broken}
    hidden = {name: text for name in tests if (text := _read_file(tree / name)) is not None}
    # If later changes keep the new tests from being taken out, the whole file is emptied.
    earlier = {name: _text_before(tree, name, tests[name]) or "" for name in hidden}
    workspace = Repository(
        base=str(tree),
        base_digest=release.hashes["sha256"],
        files=earlier | broken,
        shown=tuple(part for name in broken for part in around_changes(name, broken[name], fixed[name])),
        tools=tools_for(instance.project, _release_series(instance.version)),
    )
    return Rebuilt(release, workspace, replace(instance.check(), hidden=hidden), fixed)


def _verify(built: Rebuilt) -> Rebuilt | Unfit:
    """Run the tests, which must pass with the gold patch and fail without it."""
    gold = built.check.run(built.workspace, built.fixed)
    if gold.finished.timed_out:
        raise Unavailable(f"Its tests were not done after {built.check.seconds:g} s. Run again on a quieter machine.")
    # The data set's lists come from logs, so they hold stray lines, and tests that the release no longer has.
    check = replace(built.check, pass_to_pass=tuple(name for name in built.check.pass_to_pass if name in gold.results))
    if (score := check.score_run(gold)).value != 1:
        return Unfit(f"with its gold patch, in {built.release.name}, {score.reason}")
    if built.check.run(built.workspace, {}).passed >= set(check.fail_to_pass):
        return Unfit(f"its tests pass without the patch, in {built.release.name}")
    return replace(built, check=check)


def _text_before(tree: Path, name: str, patch: str) -> str | None:
    """Return a released file with the patch undone, or None if the release lacks the file or the patch."""
    text = _read_file(tree / name)
    return None if text is None else undo_patch(name, text, patch)


def _read_file(path: Path) -> str | None:
    return path.read_bytes().decode(errors="replace") if path.is_file() else None
