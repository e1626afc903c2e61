"""Decide what stays behind when a folder goes to a model or a worker: what Git ignores, and what looks secret."""

import os
from collections.abc import Iterable
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path
from tempfile import TemporaryDirectory

from ..util.git import GitFailed, run_git
from ..util.install import cache_dir
from ..util.secret import is_secret_file

NEVER_COPIED = (".git", ".tryouts", "__pycache__", ".DS_Store")  # the history and the store may hold the solution
INCLUDE_FILE = ".tryoutsinclude"  # paths or globs, one a line, that come along all the same
ARCHIVES = "parcels"  # the folder of the cache in which a worker unpacks tasks
TREES = "trees"  # the folder of a task in which `from-repo` keeps commits

_PACKAGE = Path(__file__).resolve().parents[1]
_latest: dict[Path, frozenset[str]] = {}  # the result of the last search of each folder


def left_behind(folder: Path, named: Iterable[str] = ()) -> frozenset[str]:
    """Return the paths in `folder` that stay behind, with all that is in them. The paths `named` come along."""
    real = folder.resolve()
    in_cache = real.relative_to(cache).parts if real.is_relative_to(cache := cache_dir().resolve()) else ()
    is_download = in_cache[:1] == ("python",) or any(
        cache.joinpath(*in_cache[:depth], ".complete").exists() for depth in range(1, len(in_cache) + 1)
    )
    found: set[str] = set()
    if not (is_download or real.is_relative_to(_PACKAGE)):  # those are public
        # These folders were filtered when they were made. They have no index, so Git would also drop the files that
        # were added by force.
        is_filtered = in_cache[:1] == (ARCHIVES,) or (real.parent.name == TREES and len(real.name) == 16)
        found = _search(real, {*named}, ask_git=not is_filtered)
    behind = frozenset(found)
    if not named:
        _latest[folder] = behind
    return behind


def is_left_behind(folder: Path, name: str) -> bool:
    """Return whether one file stays behind, by the last search of `folder`."""
    behind = _latest[folder] if folder in _latest else left_behind(folder)
    return is_within(name, behind)


def is_within(name: str, paths: frozenset[str]) -> bool:
    return bool(paths) and any(path.as_posix() in paths for path in (Path(name), *Path(name).parents))


def _search(folder: Path, named: set[str], ask_git: bool) -> set[str]:
    behind, ignored, globs = set[str](), set[str](), set[str]()
    has_asked = False
    waiting = [("", False)]  # each folder's path, and whether only the files that are named in it come along
    for prefix, only_named in waiting:  # the list grows as folders are found
        try:
            entries = {entry.name: entry for entry in os.scandir(folder / prefix)}
        except OSError:
            continue
        if INCLUDE_FILE in entries and entries[INCLUDE_FILE].is_file():
            lines = map(str.strip, (folder / prefix / INCLUDE_FILE).read_text("utf-8-sig", "replace").splitlines())
            globs |= {prefix + line.removeprefix("./").strip("/") for line in lines if line and line[0] != "#"}
        in_repository = ".git" in entries or (not prefix and any((up / ".git").exists() for up in folder.parents))
        if ask_git and (in_repository or (".gitignore" in entries and not has_asked)):
            ignored |= {prefix + name for name in _ignored_by_git(folder / prefix, in_repository)}
            has_asked |= not prefix
        for name, entry in entries.items():
            path, is_folder = prefix + name, entry.is_dir(follow_symlinks=False)
            if name in NEVER_COPIED:
                continue
            is_named = path in named or name == INCLUDE_FILE or any(fnmatchcase(path, glob) for glob in globs)
            stays = not is_named and (only_named or path in ignored or is_secret_file(path, Path(entry.path)))
            if is_folder and (not stays or any(other.startswith(f"{path}/") for other in (*named, *globs))):
                waiting.append((f"{path}/", stays))
            elif stays:
                behind.add(path)
    return behind


def _ignored_by_git(folder: Path, in_repository: bool) -> set[str]:
    """Return the ignored paths. A folder that is ignored as a whole, or in no repository, has only its own rules."""
    shown = set(os.listdir(folder)) - {*NEVER_COPIED}  # noqa: PTH208 (only names are wanted)
    if in_repository:
        with suppress(GitFailed):
            if "." not in (ignored := _list_ignored(folder)) and not shown <= ignored:
                return ignored
    with TemporaryDirectory() as scratch, suppress(GitFailed):
        run_git(Path(scratch), "init", "--quiet", "--bare", "--template=")
        if not shown <= (ignored := _list_ignored(folder, f"--git-dir={scratch}", "--work-tree=.")):
            return ignored
    return set()


def _list_ignored(folder: Path, *options: str) -> set[str]:
    # The monitor is the one program that a repository's settings could start here, besides a partial clone's fetch.
    command = ("-c", "core.fsmonitor=", *options, "ls-files", "-z", "-oi", "--exclude-standard", "--directory")
    env = {"GIT_OPTIONAL_LOCKS": "0", "GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": "none"}
    output = os.fsdecode(run_git(folder, *command, env=env, with_global_ignores=True))
    return {name.rstrip("/") for name in output.split("\0") if name}
