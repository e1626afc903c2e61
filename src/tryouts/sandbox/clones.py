"""Make fresh copies of a Git repository at one commit, and read what was changed in a copy."""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from ..errors import Unavailable
from ..progress import notify
from ..records import Workspace, digest
from ..util.git import GitFailed, run_git
from ..util.install import build_once, cache_dir
from ..util.text import user_path

DIFF = "changes.diff"  # the one file that an attempt on a `Clone` saves; empty if it would be too large
MAX_DIFF_BYTES = 64 << 20  # of the files that an attempt adds or changes
_DEPENDENCY_FOLDERS = ("node_modules", ".venv", "__pycache__")


class Clone(Workspace, frozen=True, kw_only=True):
    """The workspace of a one-shot build."""

    source: str  # a URL or a folder, which is only read
    commit: str  # its hash, since a branch moves
    editable: tuple[str, ...] = ("*",)

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[0-9a-f]{7,64}", self.commit):
            raise ValueError(f"the commit {self.commit!r} is not a hash; `git rev-parse` gives it")


@contextmanager
def cloned(clone: Clone, diff: str = "") -> Iterator[Path]:
    """Yield a temporary folder whose `workspace` is the commit with `diff` applied, with no history or remote."""
    with TemporaryDirectory(prefix="tryouts-", ignore_cleanup_errors=True) as name:
        workspace = Path(name).resolve() / "workspace"
        _git(Path(name), "clone", "--quiet", "--depth=1", _cached_bare_clone(clone).as_uri(), str(workspace))
        _git(workspace, "remote", "remove", "origin")
        if diff:
            _git(workspace, "apply", "--whitespace=nowarn", "-", stdin=diff.encode())
        yield workspace.parent


def changes_in(folder: Path, clone: Clone) -> str | None:
    """Return the diff from the commit to `folder`, or None if too large. The agent's own .git is not trusted."""
    with cloned(clone) as fresh:
        (info := fresh / "workspace/.git/info").mkdir(exist_ok=True)
        (info / "exclude").write_text("".join(f"{name}/\n" for name in _DEPENDENCY_FOLDERS))
        folder.mkdir(exist_ok=True)
        for parent, folders, _ in os.walk(folder):
            if ".git" in folders:  # project generators run `git init`, and Git would skip such a nested repository
                shutil.rmtree(Path(parent, ".git"), ignore_errors=True)
            folders[:] = [name for name in folders if name not in (".git", *_DEPENDENCY_FOLDERS)]
        git_dirs = (f"--git-dir={info.parent}", f"--work-tree={folder}")
        changed = _git(folder, *git_dirs, "ls-files", "-z", "--modified", "--others", "--exclude-standard").split(b"\0")
        paths = (folder / os.fsdecode(name) for name in changed)
        if sum(path.lstat().st_size for path in paths if path.is_file()) > MAX_DIFF_BYTES:
            return None
        _git(folder, *git_dirs, "add", "--all")
        diff_command = (*git_dirs, "diff-index", "--cached", "--patch", "--binary", "HEAD")
        try:
            return _git(folder, *diff_command).decode()
        except UnicodeDecodeError:
            (info / "attributes").write_text("* -diff\n")
            return _git(folder, *diff_command).decode()


def _cached_bare_clone(clone: Clone) -> Path:
    folder = cache_dir("sources") / f"clone-{digest(clone.source, clone.commit)}"
    with build_once(folder) as needed:
        if needed:
            notify(f"Cloning {clone.source} (once) ...")
            source = str(local.resolve()) if (local := user_path(clone.source)).exists() else clone.source
            _git(folder, "clone", "--quiet", "--bare", "--no-hardlinks", "--", source, "git")
            _git(folder, "--git-dir=git", "update-ref", "refs/heads/start", f"{clone.commit}^{{commit}}")
            _git(folder, "--git-dir=git", "symbolic-ref", "HEAD", "refs/heads/start")
    return folder / "git"


def _git(folder: Path, *arguments: str, stdin: bytes = b"") -> bytes:
    try:
        return run_git(folder, *arguments, stdin=stdin)
    except GitFailed as error:
        raise Unavailable(f"Git failed: {error}\nCheck the task's source and commit, and the network.") from None
