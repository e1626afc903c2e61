"""Read a repository's commits. Only its objects are read, so no index, hook, filter or working file is touched."""

import os
import posixpath
import re
import shutil
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, NamedTuple

from ...errors import UsageError
from ...util.git import GitFailed, run_git
from ...util.secret import is_secret_file, remember_logins
from .roles import CODE

_MAX_FILES, _MAX_BYTES = 100_000, 1 << 30  # each test run copies them into the sandbox
_MAX_COMMITS = 2000
_MAX_TEXT_BYTES = 1 << 20
_MANIFEST = re.compile(
    r"(^|/)((pyproject|uv)\.toml|setup\.(py|cfg)|pip\.conf|Pipfile|\w+\.lock|package\.json|pnpm-workspace\.yaml)$"
    r"|(requirements|constraints).*\.(txt|in)$"
)
_LINK, _PROGRAM, _SUBMODULE = "120000", "100755", "160000"


class Blob(NamedTuple):
    mode: str
    id: str


class Commit(NamedTuple):
    id: str
    parent: str
    changed: list[str]


Tree = Mapping[str, Blob]


class Git:
    """A reader of `folder`, which may be part of a repository. Each file that it reads is cached in `scratch`."""

    def __init__(self, folder: Path, scratch: Path) -> None:
        self.folder, self._scratch = folder, scratch
        self.head = self._run_git("rev-parse", "--verify", "HEAD^{commit}").decode().strip()
        sizes = [line.split()[3] for line in self._run_git("ls-tree", "-r", "-l", self.head).splitlines()]
        if len(sizes) > _MAX_FILES or sum(map(int, filter(bytes.isdigit, sizes))) > _MAX_BYTES:
            limit = f"{_MAX_FILES:,} files or {_MAX_BYTES >> 30} GB"
            raise UsageError(f"{folder} has more than {limit}. Give a folder inside it.")

    def commits(self) -> Iterator[Commit]:
        """Yield the recent commits that have exactly one parent, newest first."""
        options = ("--min-parents=1", "--max-parents=1", "--no-renames", "--no-show-signature", "--relative", "-z")
        log = self._run_git(
            "log", f"-{_MAX_COMMITS}", *options, "--name-only", "--format=%x01%H %P", self.head, "--", "."
        )
        for entry in os.fsdecode(log).split("\x01")[1:]:
            ids, *names = entry.split("\0")
            commit, parent = ids.split()
            yield Commit(commit, parent, [name.lstrip("\n") for name in names if name.strip()])

    def manifests_around(self) -> dict[str, str]:
        """Return the manifests in the rest of the repository, by their paths from the folder."""
        if not (prefix := os.fsdecode(self._run_git("rev-parse", "--show-prefix")).strip()):
            return {}
        whole = self.tree(self.head, "--full-tree")
        outside = [name for name in whole if _MANIFEST.search(name) and not name.startswith(prefix)]
        return self.texts({posixpath.relpath(f"/{name}", f"/{prefix}"): whole[name] for name in outside})

    def tree(self, commit: str, *options: str) -> Tree:
        """Return the commit's files by path, without submodules and unsafe paths."""
        tree = {}
        for line in filter(None, os.fsdecode(self._run_git("ls-tree", "-r", "-z", *options, commit)).split("\0")):
            about, _, name = line.partition("\t")
            mode, _, id = about.split()
            if mode != _SUBMODULE and name.isprintable() and {"..", ".git"}.isdisjoint(name.lower().split("/")):
                tree[name] = Blob(mode, id)
        return tree

    def texts(self, tree: Tree) -> dict[str, str]:
        """Return the contents of the tree's UTF-8 text files of up to 1 MB, by path, except secret ones."""
        self._cache_missing_blobs(tree)
        texts = {}
        for name, blob in tree.items():
            with suppress(FileNotFoundError, UnicodeDecodeError):
                copy = self._cached_path(blob)
                if blob.mode != _LINK and copy.stat().st_size <= _MAX_TEXT_BYTES and not is_secret_file(name, copy):
                    texts[name] = copy.read_bytes().decode()
        return texts

    def export(self, tree: Tree, target: Path) -> None:
        """Write the tree's files into `target`. Files that several trees share are stored once, as hard links."""
        self._cache_missing_blobs(tree)
        target.mkdir(parents=True)
        for name, blob in sorted(tree.items(), key=lambda entry: entry[1].mode == _LINK):
            copy, path = self._cached_path(blob), target / name
            if not copy.exists() or os.path.lexists(path):  # not in a partial clone, or differs only in case
                continue
            path.parent.mkdir(parents=True, exist_ok=True)
            if blob.mode != _LINK:
                try:
                    path.hardlink_to(copy)
                except OSError:
                    shutil.copy(copy, path)
            elif _link_stays_in_tree(name, link := os.fsdecode(copy.read_bytes())):
                with suppress(OSError):
                    path.symlink_to(link)

    def _cached_path(self, blob: Blob) -> Path:
        return self._scratch / f"{blob.id}-{blob.mode}"

    def _cache_missing_blobs(self, tree: Tree) -> None:
        """Fetch the tree's files. Those that are not code lose the logins in their URLs, such as a private index's."""
        wanted = {blob: name for name, blob in tree.items() if not self._cached_path(blob).exists()}
        if not wanted:
            return
        with TemporaryFile(dir=self._scratch) as stream:
            self._run_git("cat-file", "--batch", stdin="".join(f"{blob.id}\n" for blob in wanted), into=stream)
            stream.seek(0)
            for blob, name in wanted.items():
                if (size := stream.readline().split()[-1]).isdigit():
                    content = stream.read(int(size) + 1)[:-1]
                    if name.endswith(("setup.py", ".sh")) or not name.endswith(CODE):
                        with suppress(UnicodeDecodeError):
                            content = remember_logins(content.decode()).encode()
                    self._cached_path(blob).write_bytes(content)
                    self._cached_path(blob).chmod(0o755 if blob.mode == _PROGRAM else 0o644)

    def _run_git(self, *arguments: str, stdin: str = "", into: IO[bytes] | None = None) -> bytes:
        # Nothing is written, and a partial clone does not fetch what it lacks.
        env = {"GIT_OPTIONAL_LOCKS": "0", "GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": "none"}
        try:
            return run_git(self.folder, *arguments, stdin=stdin.encode(), into=into, env=env)
        except GitFailed as error:
            remedy = "Give a Git repository that has a commit."
            raise UsageError(f"Git cannot read {self.folder}: {error}\n{remedy}") from None


def _link_stays_in_tree(name: str, link: str) -> bool:
    return not posixpath.normpath(posixpath.join(posixpath.dirname(name), link)).startswith(("/", ".."))
