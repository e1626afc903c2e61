"""Turn a repository's `Tools` into toolchains: a pinned Python with its packages, Node, and other folders."""

import os
import sys
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import msgspec

from ..errors import Unavailable
from ..progress import notify
from ..records import Repository, Tools, Workspace, digest
from ..util.install import build_once, cache_dir, conda_prefix
from .base import Sandbox
from .files import write_files
from .toolchains import NPM_FILES, Toolchain, node, npm_installed, python, run_installer


def tools_of(workspace: Workspace | None) -> Tools:
    return workspace.tools if isinstance(workspace, Repository) else Tools()


def toolchains_for(tools: Tools, *, with_node: bool = True) -> list[Toolchain]:
    """Return the toolchains that a repository's `tools` ask for, installing any that are missing."""
    folders = [Path(folder) for folder in (*tools.folders, node_modules(tools)) if folder]
    if missing := [folder for folder in folders if not folder.exists()]:
        raise Unavailable(
            f"The task needs {missing[0]}, which is not on this machine. Install it, or correct its path."
        )
    path = [folder / name for folder in folders for name in ("bin", ".bin") if (folder / name).is_dir()]
    custom = Toolchain(folders=tuple(folders), path=tuple(path), env=tools.env)
    return [python_environment(tools.packages, tools.python), *([node()] if with_node else []), custom]


def node_modules(tools: Tools) -> Path | None:
    """Return the node_modules folder that `tools` name, installing it first if they give npm manifests."""
    if not tools.npm:
        return Path(tools.node_modules) if tools.node_modules else None
    return npm_installed("repository", {name: tools.npm.get(name, "").encode() for name in NPM_FILES}).folders[0]


def fill_workspace(sandbox: Sandbox, workspace: Workspace) -> None:
    """Write a workspace's files into the sandbox, with links to its npm packages."""
    write_files(sandbox.workspace, workspace.files, workspace.base)
    link = sandbox.workspace / "node_modules"
    if (modules := node_modules(tools_of(workspace))) and not os.path.lexists(link):
        link.mkdir()  # not one link, since test runners keep their caches in it
        for package in modules.iterdir():
            if package.name not in (".cache", ".vite", ".vite-temp"):
                (link / package.name).symlink_to(package)


@cache
def python_environment(packages: tuple[str, ...] = (), version: str | None = None) -> Toolchain:
    """Return a Python toolchain with these pip `packages`, installed once. A `version` comes from conda-forge."""
    if packages and not version and not find_spec("ensurepip"):  # Debian ships it apart
        version = f"{sys.version_info.major}.{sys.version_info.minor}"
    base = _conda_python_toolchain(version) if version else python()
    if not packages:
        return base
    prefix = cache_dir("python").resolve() / digest(str(base.program), packages)
    programs = prefix / ("Scripts" if sys.platform == "win32" else "bin")
    with build_once(prefix) as needed:
        if needed:
            notify(f"Installing {', '.join(packages)} from PyPI (once) ...")
            pip = [str(programs / "python"), "-I", "-m", "pip", "--quiet", "--no-input"]
            run_installer("Python", [str(base.program), "-I", "-m", "venv", str(prefix)])
            run_installer("Python", [*pip, "install", *packages])
            # pip holds copies of requests, urllib3 and more, in which an agent could look up a fix.
            run_installer("Python", [*pip, "uninstall", "--yes", "pip"])
    return msgspec.structs.replace(base, folders=(prefix, *base.folders), path=(programs,), program=programs / "python")


def _conda_python_toolchain(version: str) -> Toolchain:
    prefix = conda_prefix(f"python {version}.*", "pip").resolve()
    program = prefix / ("python.exe" if sys.platform == "win32" else "bin/python")
    return Toolchain(folders=(prefix,), path=(program.parent,), env=python().env, program=program)
