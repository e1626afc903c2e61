"""Programs that sandboxed code may use. Each is visible read-only, at the same path as outside the sandbox."""

import os
import shutil
import site
import subprocess
import sys
import sysconfig
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import msgspec

from ..errors import Unavailable
from ..progress import notify
from ..records import digest
from ..util.install import build_once, cache_dir, conda_prefix, conda_program
from ..util.stopping import run_program

_MIN_NODE_VERSION = (22, 19)
CONDA_NODE = "nodejs 24.*"
NPM_FILES = ("package.json", "package-lock.json")


class Toolchain(msgspec.Struct, frozen=True, kw_only=True):
    folders: tuple[Path, ...]  # made visible; a file will do too
    path: tuple[Path, ...] = ()  # put on PATH
    env: dict[str, str] = {}
    program: Path | None = None


@cache
def python() -> Toolchain:
    """Return the toolchain for `python` and `python3`: tryouts' own interpreter, with only the standard library."""
    program = Path(getattr(sys, "_base_executable", sys.executable)).resolve()
    libraries = [Path(sys.base_prefix, "lib"), Path(sysconfig.get_path("stdlib")), program.parent.parent / "lib"]
    env = {"PYTHONDONTWRITEBYTECODE": "1", "PYTHONHASHSEED": "0", "PYTHONUTF8": "1"}
    return _link_interpreter(program, ("python", "python3"), libraries, env)


@cache
def node() -> Toolchain:
    """Return the toolchain for `node`."""
    program = node_program()
    return _link_interpreter(program, ("node",), [program.parent.parent / "lib"], {"NO_COLOR": "1"})


def npm_packages(folder: Path) -> Toolchain:
    """Return the toolchain of the npm packages that `folder` pins. `folders[0]` is its node_modules."""
    return npm_installed(folder.name, {name: (folder / name).read_bytes() for name in NPM_FILES})


def npm_installed(title: str, manifests: dict[str, bytes]) -> Toolchain:
    """Install once the npm packages that these manifest files pin, and return them as a toolchain."""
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
    """Return the folders that a sandbox hides even if they lie inside a visible one."""
    data = Path(os.environ.get("TRYOUTS_DATA") or ".tryouts")
    ours = (Path(__file__).parents[1], cache_dir(), Path(".tryouts"), data)
    packages = map(Path, (site.getusersitepackages(), *site.getsitepackages([sys.base_prefix, sys.prefix])))
    return {folder.resolve() for folder in (Path.home(), *ours, *packages) if os.path.isdir(folder)}  # noqa: PTH112 (it never raises)


def _link_interpreter(program: Path, names: tuple[str, ...], libraries: list[Path], env: dict[str, str]) -> Toolchain:
    """Return a toolchain with the program under `names`. Its prefix stays hidden, since it may be the home folder."""
    if sys.platform == "win32":
        return Toolchain(folders=(program.parent,), path=(program.parent,), env=env, program=program)
    links = cache_dir("links").resolve() / digest(str(program), names)
    with build_once(links) as needed:
        for name in names if needed else ():
            (links / name).symlink_to(program)
    found = {path for folder in libraries if folder.is_dir() for path in (folder, folder.resolve())} - {Path("/lib")}
    outermost = sorted(folder for folder in found if not found & set(folder.parents))
    return Toolchain(folders=(program, links, *outermost), path=(links,), env=env, program=program)


@cache
def node_program() -> Path:
    """Return the user's own `node` if it is new enough, or else conda-forge's."""
    if found := shutil.which("node"):  # it may be a version manager's shim, so it is asked for its real path
        result = subprocess.run([found, "-p", "process.versions.node + ' ' + process.execPath"], capture_output=True)
        version, _, program = os.fsdecode(result.stdout).strip().partition(" ")
        if not result.returncode and tuple(map(int, version.split(".")[:2])) >= _MIN_NODE_VERSION:
            return Path(program).resolve()
    return conda_program("node", CONDA_NODE).resolve()


def npm(prefix: Path, *arguments: str) -> None:
    """Run npm in `prefix`. It needs the network, so it runs outside the sandbox, with packages' scripts disabled."""
    path = os.pathsep.join([str(node_program().parent), *os.get_exec_path()])
    found = shutil.which("npm", path=path) or str(conda_prefix(CONDA_NODE) / "bin/npm")
    command = [found, *arguments, "--ignore-scripts", "--no-audit", "--no-fund", "--loglevel=error"]
    # npm prepares a package from Git or a folder in spite of that option, so it is also given no shell to do it with.
    no_scripts = {"npm_config_ignore_scripts": "true", "npm_config_script_shell": os.devnull, "npm_config_git": "git"}
    inherited = {name: value for name, value in os.environ.items() if name.lower() not in no_scripts}
    run_installer("npm", command, cwd=prefix, env=inherited | no_scripts | {"PATH": path})


def run_installer(what: str, command: Sequence[str], **options: Any) -> bytes:
    """Run a program that installs packages, and return what it prints."""
    result = run_program(command, **options)
    if result.returncode:
        output = (result.stderr or result.stdout).decode(errors="replace").strip()[-600:]
        raise Unavailable(
            f"{what} packages could not be installed: {output}\nCheck their versions, the network and the disk."
        )
    return result.stdout
