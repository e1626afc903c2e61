"""Install a JavaScript project's packages if all are public, and else use those that the checkout has."""

import json
import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from msgspec.structs import replace

from ...errors import Unavailable
from ...records import Tools
from ...sandbox.environments import toolchains_for
from ...sandbox.files import read_regular_file, write_files
from ...sandbox.toolchains import NPM_FILES, npm
from .project import Project
from .python_needs import Texts

_SETTINGS = (".npmrc", ".yarnrc", ".yarnrc.yml", "bunfig.toml")
_REGISTRY = re.compile(r"""(?im)^[^#;\n]*?(?:registry(?:server)?|url|"@[\w.-]+")["']?\s*[=: ]\s*["']?([\w$]\S*)""")
_RESOLVED = re.compile(r"""(?:resolved|tarball)["':\s]+(https?://\S+)""")
_PUBLIC = re.compile(r"https?://registry\.(npmjs\.org|yarnpkg\.com)(?![\w.-])")
_LOCAL = re.compile(r'"(?:(?:file|link|portal|workspace|catalog):|\.{1,2}/)')
_NEEDS = ("dependencies", "devDependencies", "optionalDependencies", "peerDependencies", "overrides")
_MAX_SETTINGS_BYTES = 1 << 20


def with_npm(project: Project, tools: Tools) -> Tools:
    """Add the project's npm packages to `tools`, or the checkout's node_modules if npm cannot install them."""
    texts = project.git.manifests_around() | project.texts
    packages = {name: _read_json(text) for name, text in texts.items() if name.endswith("package.json")}
    own = packages.pop("package.json")
    siblings = {str(package.get("name")) for name, package in packages.items() if not _is_sample(name)}
    private = siblings | {str(own.get("name"))} if own.get("private") else siblings
    try:
        if reason := next(_private_sources(project.git.folder, texts, own, siblings), None):
            raise _refusal(reason)
        with TemporaryDirectory() as scratch:
            write_files(Path(scratch), {name: texts[name] for name in NPM_FILES if name in texts})
            npm(Path(scratch), "install", "--package-lock-only")  # keeps the versions that a lock file gives
            locked = {name: Path(scratch, name).read_text(encoding="utf-8") for name in NPM_FILES}
        for name in sorted(private):
            key = f'node_modules/{name}"'
            if key in locked["package-lock.json"] and key not in texts.get("package-lock.json", ""):
                raise _refusal(f"{name}, which lies in the repository")
        toolchains_for(installed := replace(tools, npm=locked))
    except Unavailable:
        if not (modules := project.git.folder / "node_modules").is_dir():
            raise
        return replace(tools, node_modules=str(modules))
    return installed


def _private_sources(folder: Path, texts: Texts, own: dict[str, Any], siblings: set[str]) -> Iterator[str]:
    """Yield each sign that a package comes from somewhere that npm would not look, given package.json alone."""
    needs = {kind: own[kind] for kind in _NEEDS if isinstance(own.get(kind), dict)}
    if own.get("workspaces") or "pnpm-workspace.yaml" in texts or _LOCAL.search(json.dumps(needs)):
        yield "packages from its own folders"
    yield from (
        f"{name}, which lies in the repository" for names in needs.values() for name in names if name in siblings
    )
    for parent in (folder, *folder.parents):  # not only what is committed: such files hold tokens, and are ignored
        for name in _SETTINGS:
            settings = read_regular_file(parent, name, _MAX_SETTINGS_BYTES) or ""
            if not all(map(_PUBLIC.match, _REGISTRY.findall(settings))):
                yield f"the registry that {name} gives"
        if (parent / ".git").exists():
            break
    for name in ("yarn.lock", "pnpm-lock.yaml"):
        if not all(map(_PUBLIC.match, _RESOLVED.findall(texts.get(name, "")))):
            yield f"the addresses that {name} gives"


def _refusal(reason: str) -> Unavailable:
    return Unavailable(
        f"The project uses {reason}, and the public registry may hold a stranger's package of the same name. "
        "Install its packages in the checkout, whose node_modules the task will then use."
    )


def _is_sample(name: str) -> bool:
    return not {"node_modules", "test", "tests", "fixtures", "examples"}.isdisjoint(posixpath.dirname(name).split("/"))


def _read_json(text: str) -> dict[str, Any]:
    with suppress(ValueError, TypeError, RecursionError):
        return dict(json.loads(text.removeprefix("\ufeff")))
    return {}
