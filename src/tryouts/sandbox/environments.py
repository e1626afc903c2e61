"""Turn a repository's `Tools` into toolchains: a pinned Python with its packages, Node, and other folders."""

import os
from pathlib import Path

from ..errors import Unavailable
from ..records import Repository, Tools, Workspace
from .base import Sandbox
from .files import given_files, write_files
from .languages import language_toolchains
from .toolchains import NPM_FILES, Toolchain, node, npm_installed, python


def tools_of(workspace: Workspace | None) -> Tools:
    return workspace.tools if isinstance(workspace, Repository) else Tools()


def toolchains_of(workspace: Workspace | None, *, with_node: bool = True) -> list[Toolchain]:
    """Return all that a workspace needs: its `tools`, and each of its languages with its dependencies."""
    tools = tools_of(workspace)
    compiled = [
        toolchain for name in tools.languages if workspace for toolchain in language_toolchains(name, workspace)
    ]
    return [*compiled, *toolchains_for(tools, with_node=with_node)]


def toolchains_for(tools: Tools, *, with_node: bool = True) -> list[Toolchain]:
    """Return the toolchains that a repository's `tools` ask for, installing any that are missing."""
    folders = [Path(folder) for folder in (*tools.folders, node_modules(tools)) if folder]
    if missing := [folder for folder in folders if not folder.exists()]:
        raise Unavailable(
            f"The task needs {missing[0]}, which is not on this machine. Install it, or correct its path."
        )
    path = [folder / name for folder in folders for name in ("bin", ".bin") if (folder / name).is_dir()]
    custom = Toolchain(folders=tuple(folders), path=tuple(path), env=tools.env)
    return [python_toolchain(tools), *([node()] if with_node else []), custom]


def python_toolchain(tools: Tools) -> Toolchain:
    if not (tools.packages or tools.python):
        return python()
    from .packages import python_environment

    return python_environment(tools.packages, tools.python, tools.sources)


def node_modules(tools: Tools) -> Path | None:
    """Return the node_modules folder that `tools` name, installing it first if they give npm manifests."""
    if not tools.npm:
        return Path(tools.node_modules) if tools.node_modules else None
    return npm_installed("repository", {name: tools.npm.get(name, "").encode() for name in NPM_FILES}).folders[0]


def fill_workspace(sandbox: Sandbox, workspace: Workspace) -> None:
    """Write a workspace's files into the sandbox, with links to its npm packages."""
    write_files(sandbox.workspace, given_files(workspace), workspace.base)
    link = sandbox.workspace / "node_modules"
    if (modules := node_modules(tools_of(workspace))) and not os.path.lexists(link):
        link.mkdir()  # not one link, since test runners keep their caches in it
        for package in modules.iterdir():
            if package.name not in (".cache", ".vite", ".vite-temp"):
                (link / package.name).symlink_to(package)
