"""Install Python packages. pip only fetches and unpacks them, and what must be built is built in the sandbox."""

import json
import os
import re
import shutil
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from msgspec.structs import replace

from ..errors import Unavailable
from ..progress import notify
from ..records import digest
from ..util.install import build_once, cache_dir, conda_prefix
from ..util.secret import logins, with_login, without_logins
from ..util.stopping import run_program
from ..util.text import parse_toml, user_path
from .files import list_regular_files, write_files
from .run import SandboxLimits, open_sandbox
from .toolchains import Toolchain, python, run_installer

_Sources = Mapping[str, tuple[str, ...]]  # see `Tools.sources`

_GUARDED_PIP = Path(__file__).parent / "fixtures/guarded_pip.py"
_BUILD_LIMITS = SandboxLimits(seconds=1800, memory_mb=4096, processes=1024, disk_mb=2048, output_bytes=64 << 20)
_DIRECT = re.compile(r"(?:([\w.-]+) *(\[[^]]*\])? *@ *|(?=[./~]|[\w+]+:))(.+?)(\[[^]]*\])?( +;.*)?")  # a URL or a path
_PLACE_OPTIONS = ("-i", "--index-url", "--extra-index-url", "-f", "--find-links", "--trusted-host")
_UV_OPTIONS = ("index-url", "extra-index-url", "find-links")


def normalise(name: str) -> str:
    """Normalise a package's name as pip does: My_Shop becomes my-shop."""
    return re.sub(r"[-_.]+", "-", name.strip()).lower()


def python_environment(
    packages: Sequence[str], version: str | None, sources: _Sources, building: tuple[str, ...] = ()
) -> Toolchain:
    """Return a Python toolchain with these `packages`, installed once. A `version` comes from conda-forge.

    `building` names the packages whose builds wait for this one.
    """
    if packages and not version and not find_spec("ensurepip"):  # Debian ships it apart
        version = f"{sys.version_info.major}.{sys.version_info.minor}"
    base = _conda_python_toolchain(version) if version else python()
    if not packages:
        return base
    prefix = cache_dir("python").resolve() / digest(str(base.program), packages, *([sources] if sources else []))
    programs = prefix / ("Scripts" if sys.platform == "win32" else "bin")
    with build_once(prefix) as needed:
        if needed:
            notify(without_logins(f"Installing {', '.join(packages)} (once) ..."))
            run_installer("Python", [str(base.program), "-I", "-m", "venv", str(prefix)])
            with TemporaryDirectory(dir=prefix.parent, ignore_cleanup_errors=True) as scratch:
                _Installer(programs / "python", Path(scratch), version, sources, building).install(packages)
    return replace(base, folders=(prefix, *base.folders), path=(programs,), program=programs / "python")


def _conda_python_toolchain(version: str) -> Toolchain:
    prefix = conda_prefix(f"python {version}.*", "pip").resolve()
    program = prefix / ("python.exe" if sys.platform == "win32" else "bin/python")
    return Toolchain(folders=(prefix,), path=(program.parent,), env=python().env, program=program)


class _Installer:
    """Fills a new virtual environment. Its Python never runs afterwards, since a package's .pth file would run too."""

    def __init__(
        self, program: Path, scratch: Path, version: str | None, sources: _Sources, building: tuple[str, ...]
    ) -> None:
        self._program, self._version, self._sources, self._building = program, version, dict(sources), building
        self._pip, self._built, self._tmp = folders = [scratch / name for name in ("pip", "built", "tmp")]
        for folder in folders:
            folder.mkdir()
        # pip holds copies of requests, urllib3 and more, in which an agent could look up a fix.
        for folder in [*program.parents[1].glob("[Ll]ib/**/site-packages/pip*")]:
            folder.rename(self._pip / folder.name)
        for script in program.parent.glob("pip*"):
            script.unlink()
        self._options: list[str] = []  # those among the packages that say where to look

    def install(self, packages: Sequence[str]) -> None:
        words = [word for word in packages if word not in ("-e", "--editable")]
        arguments = []
        for before, word in zip(["", *words], words, strict=False):
            if before in _PLACE_OPTIONS or word.partition("=")[0] in (*_PLACE_OPTIONS, "--no-index"):
                self._options.append(word)
            else:
                arguments.append(word)
        for index, word in enumerate(arguments):
            is_value = index and re.fullmatch("-[rc]|--requirement|--constraint", arguments[index - 1])
            if (direct := _DIRECT.fullmatch(word)) and not is_value:
                arguments[index] = self._as_wheel(direct)
        built = set()
        while source := self._run_pip("install", "--no-warn-script-location", *arguments):
            if (wheel := self._build(source).name) in built:
                name = normalise(wheel.partition("-")[0])
                raise Unavailable(f"A package asks for {name} by its URL. Add it to the packages, as '{name} @ URL'.")
            built.add(wheel)

    def _as_wheel(self, direct: re.Match[str]) -> str:
        """Turn a requirement that gives a URL or a path into one of a wheel, and keep its name from every index."""
        name, extras, url, more, marker = direct.groups("")
        extras = extras or more
        if not re.match(r"[\w+]{2,}:", url):
            url = user_path(url).resolve().as_uri()
        url = with_login(url.replace("+file:///", "+file://localhost/"))  # older pips want a host
        requirement = f"{name}{extras} @ {url}{marker}" if name else f"{url}{marker}"
        if url.endswith(".whl"):
            self._sources[normalise(Path(url).name.partition("-")[0])] = ("provided",)
        elif source := self._run_pip("download", "--no-deps", "--dest", str(self._tmp), requirement):
            for name in _names_with_own_source(source, has_index="*" in self._sources):
                self._sources.setdefault(name, ())
            wheel = self._build(source)
            self._sources[name := normalise(wheel.name.partition("-")[0])] = ("provided",)
            return f"{name}{extras} @ {wheel.as_uri()}{marker}"
        return requirement

    def _run_pip(self, command: str, *arguments: str) -> Path | None:
        """Run pip until it is done, or else return the source that must be built before it can go on."""
        given = {"pip": str(self._pip), "built": str(self._built), "sources": self._sources, "logins": logins}
        options = ["--quiet", "--no-input", "--disable-pip-version-check", "--no-build-isolation", "--prefer-binary"]
        result = run_program(
            [self._program, "-I", _GUARDED_PIP, command, *options, "-f", self._built, *self._options, *arguments],
            input=json.dumps(given).encode(),
            env=os.environ | dict.fromkeys(("TMPDIR", "TEMP"), str(self._tmp)) | {"GIT_TERMINAL_PROMPT": "0"},
        )
        if source := re.search(rb"(?m)^BUILD (.*)", result.stdout):
            return Path(json.loads(source[1]))
        if result.returncode:
            output = without_logins((result.stderr or result.stdout).decode(errors="replace")).strip()[-600:]
            raise Unavailable(f"Python packages could not be installed: {output}\n{self._remedy(output)}")
        return None

    def _remedy(self, output: str) -> str:
        missing = re.search(r"No matching distribution found for ([\w.-]+)", output)
        name = normalise(missing[1]) if missing else "*"
        places = self._sources.get(name, self._sources.get("*", ("default",)))
        if not places:
            return (
                f"{name} may be private, and its source is not known, so no index was asked for it. Say where it is: "
                f"--package '{name} @ PATH_OR_URL', or --package=--index-url=URL for an index with no known address."
            )
        if places[0] in ("default", "provided"):
            return "Check their versions, the network and the disk."
        return f"Check that {places[0].removeprefix('links:')} can be reached, and put its login in ~/.netrc."

    def _build(self, source: Path) -> Path:
        """Build a wheel of `source` in the sandbox, and return its path."""
        needs = _read_pyproject(source).get("build-system", {}).get("requires", ["setuptools"])
        needs = [need for need in needs if isinstance(need, str) and not need.startswith("-")]
        needs += ["wheel"] if any(need.startswith("setuptools") for need in needs) else []
        if (key := digest(needs)) in self._building:
            raise Unavailable(f"{', '.join(needs)} cannot be built, as they need each other. Pin versions with wheels.")
        sources = {name: places for name, places in self._sources.items() if places != ("provided",)}
        sources |= dict.fromkeys(self._sources.keys() - sources.keys(), ())
        tools = python_environment(needs and (*self._options, *needs), self._version, sources, (*self._building, key))
        headers = [path for path in Path(sys.base_prefix, "include").glob("python*") if not self._version]
        pip = Toolchain(folders=(self._pip, *headers))
        start = f"import runpy, sys; sys.path.append({str(self._pip)!r}); runpy.run_module('pip', run_name='__main__')"
        options = ("--quiet", "--no-deps", "--no-index", "--no-build-isolation", "--no-cache-dir", "--use-pep517")
        with open_sandbox([tools, pip], _BUILD_LIMITS) as sandbox:
            write_files(sandbox.workspace, {}, source)
            sandbox.start(["python", "-c", start, "wheel", *options, "--wheel-dir", str(sandbox.root / "tmp"), "."])
            result = sandbox.finish()
            for name in list_regular_files(sandbox.tmp):
                if not result.exit_code and re.fullmatch(r"[^/]+\.whl", name):
                    return Path(shutil.copyfile(sandbox.tmp / name, self._built / name))
        raise Unavailable(
            f"{source.name.rsplit('_', 1)[0]} has no wheel, and cannot be built in the sandbox, which has no network: "
            f"{result.stderr.strip()[-600:]}\nChoose a version that has a wheel, or build one and give its path."
        )


def _names_with_own_source(source: Path, has_index: bool) -> list[str]:
    """Return the dependencies whose source this package declares in a way that its wheel does not keep.

    An index that it declares for all of them is taken to be the project's own index, if the project `has_index`.
    """
    pyproject = _read_pyproject(source)
    uv, poetry, pdm = (pyproject.get("tool", {}).get(name, {}) for name in ("uv", "poetry", "pdm"))
    needs = poetry.get("dependencies", {})
    names = [
        *uv.get("sources", ()),
        *(name for name in needs if re.search("'(source|path|git|url)':", str(needs[name]))),
    ]
    indexes = [*uv.get("index", ()), *poetry.get("source", ()), *pdm.get("source", ()), *filter(uv.get, _UV_OPTIONS)]
    if not has_index and any("explicit" not in str(index) for index in indexes):
        names += [
            *needs,
            *(re.split(r"[^\w.-]", need)[0] for need in pyproject.get("project", {}).get("dependencies", ())),
        ]
    return list(map(normalise, names))


def _read_pyproject(source: Path) -> dict[str, Any]:
    with suppress(OSError, ValueError):
        return dict(parse_toml((source / "pyproject.toml").read_text(encoding="utf-8-sig")))
    return {}
