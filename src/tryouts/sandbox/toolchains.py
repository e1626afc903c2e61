"""Programs that sandboxed code may use. Each is seen read-only, at the path that it has outside."""

import os
import shutil
import site
import subprocess
import sys
import sysconfig
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import msgspec

from ..errors import Unavailable
from ..progress import notify
from ..records import digest
from ..util.install import build_once, cache_dir, conda_prefix

_OLDEST_NODE = (22, 19)
CONDA_NODE = "nodejs 24.*"
NPM_FILES = ("package.json", "package-lock.json")


class Toolchain(msgspec.Struct, frozen=True, kw_only=True):
    folders: tuple[Path, ...]  # made visible; a file will do too
    path: tuple[Path, ...] = ()  # put on PATH
    env: dict[str, str] = {}
    program: Path | None = None


@cache
def python() -> Toolchain:
    """`python` and `python3`: the interpreter that runs tryouts, with the standard library alone."""
    program = Path(getattr(sys, "_base_executable", sys.executable)).resolve()
    libraries = (Path(sys.base_prefix, "lib"), Path(sysconfig.get_path("stdlib")), program.parent.parent / "lib")
    env = {"PYTHONDONTWRITEBYTECODE": "1", "PYTHONHASHSEED": "0", "PYTHONUTF8": "1"}
    return _interpreter(program, ("python", "python3"), libraries, env)


@cache
def node() -> Toolchain:
    """`node`: the user's own if it is new enough, else conda-forge's."""
    if not (program := _own_node()):
        prefix = conda_prefix(CONDA_NODE)
        program = (prefix / ("node.exe" if sys.platform == "win32" else "bin/node")).resolve()
    return _interpreter(program, ("node",), (program.parent.parent / "lib",), {"NO_COLOR": "1"})


def npm_packages(folder: Path) -> Toolchain:
    """What the package-lock.json in `folder` pins, installed once. Node's `require` finds it, and `folders[0]` is
    its node_modules. Use it together with `node()`."""
    return npm_installed(folder.name, {name: (folder / name).read_bytes() for name in NPM_FILES})


def npm_installed(title: str, manifests: dict[str, bytes]) -> Toolchain:
    prefix = cache_dir("npm").resolve() / f"{title}-{digest(manifests)[:8]}"
    with build_once(prefix) as needed:
        if needed:
            notify(f"Installing the npm packages of {title} (once) ...")
            for name, content in manifests.items():
                (prefix / name).write_bytes(content)
            npm(prefix, "ci")
    modules = prefix / "node_modules"
    return Toolchain(folders=(modules,), path=(modules / ".bin",), env={"NODE_PATH": str(modules)})


def private_folders() -> set[Path]:
    """What stays hidden even where it lies inside a folder that is shown."""
    ours = (
        Path(__file__).parents[1],
        cache_dir(),
        Path(".tryouts"),
        Path(os.environ.get("TRYOUTS_DATA") or ".tryouts"),
    )
    packages = map(Path, (site.getusersitepackages(), *site.getsitepackages([sys.base_prefix, sys.prefix])))
    return {folder.resolve() for folder in (Path.home(), *ours, *packages) if os.path.isdir(folder)}  # noqa: PTH112 (it never raises)


def _interpreter(program: Path, names: tuple[str, ...], libraries: tuple[Path, ...], env: dict[str, str]) -> Toolchain:
    """Shows the program and its libraries, and not their prefix, which can be the home folder itself."""
    if sys.platform == "win32":
        return Toolchain(folders=(program.parent,), path=(program.parent,), env=env, program=program)
    links = cache_dir("links").resolve() / digest(str(program), names)
    with build_once(links) as needed:
        for name in names if needed else ():
            (links / name).symlink_to(program)
    found = {each for folder in libraries if folder.is_dir() for each in (folder, folder.resolve())} - {Path("/lib")}
    outermost = sorted(folder for folder in found if not found & set(folder.parents))
    return Toolchain(folders=(program, links, *outermost), path=(links,), env=env, program=program)


def _own_node() -> Path | None:
    if not (found := shutil.which("node")):
        return None
    # What is on PATH may be a version manager's shim.
    asked = subprocess.run([found, "-p", "process.versions.node + ' ' + process.execPath"], capture_output=True)
    version, _, program = os.fsdecode(asked.stdout).strip().partition(" ")
    if asked.returncode or tuple(map(int, version.split(".")[:2])) < _OLDEST_NODE:
        return None
    return Path(program).resolve()


def npm(prefix: Path, *arguments: str) -> None:
    """Outside the sandbox, for the network, and so without any package's scripts."""
    program = node().program
    assert program
    path = os.pathsep.join([str(program.parent), *os.get_exec_path()])
    found = shutil.which("npm", path=path) or str(conda_prefix(CONDA_NODE) / "bin/npm")
    command = [found, *arguments, "--ignore-scripts", "--no-audit", "--no-fund", "--loglevel=error"]
    install("npm", command, cwd=prefix, env=os.environ | {"PATH": path})


def install(what: str, command: Sequence[str], cwd: Path | None = None, env: dict[str, str] | None = None) -> None:
    done = subprocess.run(command, cwd=cwd, env=env, stdin=subprocess.DEVNULL, capture_output=True)
    if done.returncode:
        complaint = (done.stderr or done.stdout).decode(errors="replace").strip()[-600:]
        raise Unavailable(
            f"{what} packages could not be installed: {complaint}\nCheck their versions, the network and the disk."
        )
