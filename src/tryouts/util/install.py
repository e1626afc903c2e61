"""Programs that tryouts needs: the user's own where there is one, else conda-forge's build, with no root."""

import importlib.util
import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import platformdirs

from ..errors import Unavailable
from ..progress import notify
from ..records import digest
from .event_loop import run_sync


def cache_dir(*parts: str) -> Path:
    path = Path(os.environ.get("TRYOUTS_CACHE") or platformdirs.user_cache_dir("tryouts"), *parts).absolute()
    path.mkdir(parents=True, exist_ok=True)
    return path


@contextmanager
def build_once(folder: Path) -> Iterator[bool]:
    """Yield whether `folder` still has to be filled. It counts as done only if the block ends well."""
    done = folder / ".complete"
    if done.exists():
        yield False
        return
    from filelock import FileLock

    with FileLock(f"{folder}.lock"):
        if needed := not done.exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(parents=True)
        yield needed
        done.touch()


def find_program(name: str, *packages: str) -> Path | None:
    """The program on PATH, or else the copy that `require_program` installed."""
    return Path(found) if (found := shutil.which(name)) else find_conda_program(name, *packages)


def require_program(name: str, *packages: str) -> Path:
    """Like `find_program`, but installs the conda-forge `packages` if there is none."""
    return find_program(name, *packages) or conda_program(name, *packages)


def find_conda_program(name: str, *packages: str) -> Path | None:
    prefix = _prefix(packages)
    found = (prefix / ".complete").exists() and shutil.which(name, path=_bin_path(prefix))
    return Path(found) if found else None


def conda_program(name: str, *packages: str) -> Path:
    """The program of these conda-forge packages, which are installed if need be."""
    if not (found := shutil.which(name, path=_bin_path(conda_prefix(*packages)))):
        raise Unavailable(f"conda-forge's {packages[0]} holds no {name} for this system. Put {name} on your PATH.")
    return Path(found)


def pip_install_command(*packages: str) -> str:
    """For the environment that tryouts runs in, which need not be the active one, nor have pip."""
    has_pip = importlib.util.find_spec("pip")
    words = [sys.executable, "-m", "pip", "install"] if has_pip else ["uv", "pip", "install", "-p", sys.executable]
    return (subprocess.list2cmdline if sys.platform == "win32" else shlex.join)([*words, *packages])


def conda_prefix(*packages: str) -> Path:
    """A folder that holds exactly these conda-forge packages and what they depend on."""
    prefix = _prefix(packages)
    with build_once(prefix) as needed:
        if needed:
            notify(f"Installing {', '.join(packages)} from conda-forge (once) ...")
            run_sync(_install(packages, prefix))
    return prefix


def update_conda(package: str) -> str | None:
    """Bring a package that we installed up to date, and say what happened. None if we never installed it."""
    prefix = _prefix([package])
    if not (prefix / ".complete").exists():
        return None

    def installed() -> str:
        return ", ".join(sorted(record.stem for record in prefix.glob(f"conda-meta/{package}-[0-9]*.json")))

    before = installed()
    run_sync(_install([package], prefix))
    return f"{before} is the newest build" if installed() == before else f"updated to {installed()}"


async def _install(packages: Sequence[str], prefix: Path) -> None:
    import rattler

    try:
        records = await rattler.solve(["conda-forge"], packages, virtual_packages=rattler.VirtualPackage.detect())
        await rattler.install(records, prefix, cache_dir=cache_dir("packages"), show_progress=sys.stderr.isatty())
    except Exception as error:  # rattler's errors share no base class
        raise Unavailable(
            f"Could not install {', '.join(packages)} from conda-forge: {error}\n"
            "Check the network and the disk, or install it yourself and put it on your PATH."
        ) from None


def _prefix(packages: Sequence[str]) -> Path:
    return cache_dir("programs") / f"{packages[0].split()[0]}-{digest(packages)[:8]}"


def _bin_path(prefix: Path) -> str:
    return os.pathsep.join(str(prefix / folder) for folder in ("bin", "Library/bin", "."))
