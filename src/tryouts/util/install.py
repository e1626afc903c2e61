"""Find the programs that tryouts needs, or install them from conda-forge into its cache, without root."""

import importlib.util
import os
import platform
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
from .text import join_command

_CHANNEL = "https://conda.anaconda.org/conda-forge"
# For each conda platform: the version and build of micromamba, and its archive's SHA-256.
_MICROMAMBA = {
    "linux-64": ("2.9.0-0", "8761c382127e6363bd9e0a2451aa3ef90d071a79133f736e2f759a3bf13040dd"),
    "linux-aarch64": ("2.9.0-0", "e705ffeed90ce0659eb546e4b1e1028c9eaf0bc9cc854867b19ac5ce0ba5852f"),
    "osx-64": ("2.5.0-1", "a3b4390290481d5ea22fe8014cb99c857117013beea05ad95fd9268239e04a26"),
    "osx-arm64": ("2.5.0-1", "1fb6b0c237ac6fa07b3d33baa56c08f51316564cd5cfa536d5ff5ecf114efadb"),
    "win-64": ("2.9.0-0", "97a336f4ab794bd96a6a4da5e6ed63e75a1d31830414a182419b23d3b36f3fe0"),
}
# micromamba.exe needs Microsoft's C++ runtime, which neither Windows nor Python brings.
_WINDOWS_RUNTIME = (
    f"{_CHANNEL}/win-64/vc14_runtime-14.51.36247-habf1de7_41.conda",
    "4e4cb599cdc41bf2109d1464c127b5bcbddf548ce3e322e612afb691338b48f8",
)


def cache_dir(*parts: str) -> Path:
    path = Path(os.environ.get("TRYOUTS_CACHE") or platformdirs.user_cache_dir("tryouts"), *parts).absolute()
    path.mkdir(parents=True, exist_ok=True)
    return path


@contextmanager
def build_once(folder: Path) -> Iterator[bool]:
    """Yield whether `folder` must still be filled, under a lock. It is marked complete if the block succeeds."""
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
    """Return the program on PATH, or else the copy already installed from the conda-forge `packages`."""
    return Path(found) if (found := shutil.which(name)) else find_conda_program(name, *packages)


def require_program(name: str, *packages: str) -> Path:
    """Return the program on PATH, or else from the conda-forge `packages`, installing them if needed."""
    return find_program(name, *packages) or conda_program(name, *packages)


def find_conda_program(name: str, *packages: str) -> Path | None:
    prefix = _install_folder_for(packages)
    return _program_in(prefix, name) if (prefix / ".complete").exists() else None


def conda_program(name: str, *packages: str) -> Path:
    """Return a program of these conda-forge packages, installing them if needed."""
    if not (found := _program_in(conda_prefix(*packages), name)):
        raise Unavailable(f"conda-forge's {packages[0]} holds no {name} for this system. Put {name} on your PATH.")
    return found


def pip_install_command(*packages: str) -> str:
    """Return a shell command that installs `packages` into tryouts' own environment, with pip or else uv."""
    has_pip = importlib.util.find_spec("pip")
    words = [sys.executable, "-m", "pip", "install"] if has_pip else ["uv", "pip", "install", "-p", sys.executable]
    return join_command([*words, *packages])


def conda_prefix(*packages: str) -> Path:
    """Return a folder that holds these conda-forge packages and their dependencies, installing them once."""
    prefix = _install_folder_for(packages)
    with build_once(prefix) as needed:
        if needed:
            notify(f"Installing {', '.join(packages)} from conda-forge (once) ...")
            _run_micromamba("create", prefix, packages)
    return prefix


def update_conda(package: str) -> str | None:
    """Update a conda-forge package, and return a message on the outcome. None if we never installed it."""
    prefix = _install_folder_for([package])
    if not (prefix / ".complete").exists():
        return None

    def installed_build() -> str:
        return ", ".join(sorted(record.stem for record in prefix.glob(f"conda-meta/{package}-[0-9]*.json")))

    before = installed_build()
    _run_micromamba("update", prefix, [package])
    return f"{before} is the newest build" if installed_build() == before else f"updated to {installed_build()}"


def _run_micromamba(action: str, prefix: Path, packages: Sequence[str]) -> None:
    """Create or update `prefix` from conda-forge alone, ignoring the user's own conda settings."""
    from urllib.request import getproxies

    from filelock import FileLock

    from .stopping import run_program

    root = cache_dir("conda")
    options = ["--yes", "--no-rc", "--no-env", "--no-pyc", "--no-shortcuts", "--override-channels", "-c", _CHANNEL]
    if certificates := os.environ.get("SSL_CERT_FILE"):
        options += ["--ssl-verify", certificates]
    # The system's proxy settings, which on macOS and Windows are not in the environment.
    env = {f"{scheme.upper()}_PROXY": url for scheme, url in getproxies().items()} | os.environ
    env |= dict.fromkeys(("HOME", "USERPROFILE", "XDG_CACHE_HOME"), str(root))  # it keeps lists and caches there
    progress = 2 if os.isatty(2) else subprocess.DEVNULL  # to standard error, if that is a terminal
    try:
        command = [str(_micromamba()), action, *options, "-r", str(root), "-p", str(prefix), *packages]
        with FileLock(root / "install.lock"):  # all prefixes share one package cache
            result = run_program(command, stdout=progress, env=env)
        if result.returncode:
            raise Unavailable(result.stderr.decode(errors="replace").strip()[-600:])
    except (Unavailable, OSError) as error:
        raise Unavailable(
            f"Could not install {', '.join(packages)} from conda-forge: {error.__cause__ or error}\n"
            "Check the network and the disk, or install it yourself and put it on your PATH."
        ) from None


def _micromamba() -> Path:
    """Return the pinned micromamba for this system, which is downloaded on first use."""
    from .downloads import download_archive

    system = {"darwin": "osx", "win32": "win"}.get(sys.platform, sys.platform)
    cpu = "64" if system == "win" else platform.machine().replace("x86_", "")  # Windows on Arm runs x64 programs
    if (subdir := f"{system}-{cpu}") not in _MICROMAMBA:
        raise Unavailable(f"tryouts has no installer for {subdir}.")
    version, sha256 = _MICROMAMBA[subdir]
    program = cache_dir("conda") / f"micromamba-{version}-{subdir}" / "micromamba.exe"  # Unix ignores the suffix
    with build_once(folder := program.parent) as needed:
        if needed:
            contents = download_archive(f"{_CHANNEL}/{subdir}/micromamba-{version}.tar.bz2", sha256, folder)
            next(contents.glob("**/bin/micromamba*")).replace(program)
            if system == "win":
                shutil.copytree(download_archive(*_WINDOWS_RUNTIME, folder), folder, dirs_exist_ok=True)
    return program


def _install_folder_for(packages: Sequence[str]) -> Path:
    return cache_dir("programs") / f"{packages[0].split()[0]}-{digest(packages)[:8]}"


def _program_in(prefix: Path, name: str) -> Path | None:
    found = shutil.which(name, path=os.pathsep.join(str(prefix / folder) for folder in ("bin", "Library/bin", ".")))
    return Path(found) if found else None
