"""Find llama.cpp's tools, or install them.

The user's own win. Otherwise llama.cpp's release is tried, then compiling it, and last conda-forge's generic build,
which on x86 uses none of the CPU's vector instructions.
"""

import platform
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple

from ...errors import Unavailable
from ...progress import notify
from ...records import digest
from ...util.install import build_once, cache_dir, conda_program, find_conda_program, update_conda
from .builds import Backend, BuildOffer, UnusableBuild, wanted_backends
from .limits import Command, cpu_flags, llama_output, why_unusable

Tool = Literal["server", "quantize", "perplexity"]

_GENERIC = "llama.cpp"  # conda-forge's package
_FAILURE = ".failed"  # ends the name of a file that says why a route did not work
_ROUTE = ".route"  # in a build's folder: names the route that installed it
# The CPU flags that decide where a compiled build can run. The others also change with the kernel and the firmware.
_COMPILED_IN = ("sse", "avx", "amx", "fma", "f16c", "bmi", "gfni", "asimd", "sve", "sme", "i8mm", "bf16")
_may_compile = ContextVar("may_compile", default=True)


class _InstallRoute(NamedTuple):
    """One way to install a build."""

    name: str  # such as "release-cuda"
    origin: str  # "release" or "source"
    backend: Backend
    find: Callable[[Backend], BuildOffer | None]


@contextmanager
def without_compiling() -> Iterator[None]:
    """Within the block, settle for the generic build where the only better one would have to be compiled."""
    token = _may_compile.set(False)
    try:
        yield
    finally:
        _may_compile.reset(token)


def find_llama(tool: Tool) -> Command | None:
    """Return the command for a tool on PATH, or in a build installed for this machine. Skip the generic build."""
    return _find_on_path(tool) or _find_in_build(_newest_installed_build(), tool)


def find_generic(tool: Tool) -> Command | None:
    """Return the command for a tool of conda-forge's generic build, if that is installed."""
    program = find_conda_program(f"llama-{tool}", _GENERIC)
    return (str(program),) if program else None


def find_any(tool: Tool) -> Command | None:
    """Return the command for a tool of the best build that is here, without installing one."""
    return find_llama(tool) or find_generic(tool)


def require_llama(tool: Tool) -> Command:
    """Return the command for a llama.cpp tool: the user's own, or else one that is installed if needed."""
    return _find_on_path(tool) or (str(install_llama(tool)),)


def install_llama(tool: Tool) -> Path:
    """Return the program `llama-TOOL` of the best available build, installing that if needed."""
    folder = _newest_installed_build() or _install_once(_builds_folder(), _may_compile.get())
    found = _find_in_build(folder, tool)
    return Path(found[0]) if found else conda_program(f"llama-{tool}", _GENERIC)


def update_llama() -> str | None:
    """Update the llama.cpp that tryouts installed, and return a message on the outcome. None if it installed none."""
    if not (before := _newest_installed_build()) and not find_generic("server"):
        return None
    for failure in _builds_folder().glob(f"*{_FAILURE}"):
        failure.unlink()
    _install_once.cache_clear()
    routes = _install_routes(may_compile=True)
    # If only a worse route works today, the build that we have is the better one.
    if before and (used := (before / _ROUTE).read_text()) in (names := [route.name for route in routes]):
        routes = routes[: names.index(used) + 1]
    now = _install_first_working(routes)
    if now and now == before:
        return f"{now.name} is the newest build"
    if now:
        if before:
            shutil.rmtree(before, ignore_errors=True)
        return f"updated to {now.name}"
    if before:
        raise Unavailable(f"llama.cpp could not be updated, for the reasons above. {before.name} stays in use.")
    return update_conda(_GENERIC)


def _find_on_path(tool: Tool) -> Command | None:
    if own := shutil.which(f"llama-{tool}"):
        return (own,)
    # Other projects have a command called `llama` too.
    if (single := shutil.which("llama")) and "perplexity" in llama_output(single, "help", "all"):
        return (single, "serve" if tool == "server" else tool)
    return None


def _find_in_build(folder: Path | None, tool: Tool) -> Command | None:
    program = folder and shutil.which(f"llama-{tool}", path=folder)
    return (program,) if program else None


def _builds_folder() -> Path:
    """Return the cache folder for this CPU and GPU, so that machines sharing a cache do not share a build."""
    instructions = sorted(flag for flag in cpu_flags() if flag.startswith(_COMPILED_IN))
    hardware = digest(sys.platform, platform.machine(), instructions, wanted_backends())
    return cache_dir("programs") / f"llama.cpp-for-{hardware[:8]}"


def _newest_installed_build() -> Path | None:
    marks = _builds_folder().glob("*/.complete")
    latest = max(marks, key=lambda mark: mark.stat().st_mtime_ns, default=None)
    return latest and latest.parent


@cache
def _install_once(home: Path, may_compile: bool) -> Path | None:
    """Install a build. The result is cached, so that a run with many loads asks the network only once."""
    return _install_first_working(_install_routes(may_compile=may_compile))


def _install_routes(*, may_compile: bool) -> list[_InstallRoute]:
    """Return the ways to install a build on this machine, best first."""
    from .compile import newest_source
    from .release import newest_release

    origins = {"release": newest_release} | ({"source": newest_source} if may_compile else {})
    return [
        _InstallRoute(f"{origin}-{backend}", origin, backend, find)
        for backends in wanted_backends()
        for origin, find in origins.items()
        for backend in backends
    ]


def _install_first_working(routes: list[_InstallRoute]) -> Path | None:
    """Install a build by the first route that works, and return its folder, or None if none works."""
    reported = set[str]()
    for route in routes:
        try:
            if folder := _install_by_route(route):
                return folder
        except (Unavailable, OSError) as error:
            if (message := f"Going on without llama.cpp's {route.origin}: {error.__cause__ or error}") not in reported:
                reported.add(message)
                notify(message)
    return None


def _install_by_route(route: _InstallRoute) -> Path | None:
    """Install and test the route's build, and return its folder. A failure is recorded, so it is not repeated."""
    if (failure := _builds_folder() / f"{route.name}{_FAILURE}").exists():
        raise UnusableBuild(f"it failed before, as {failure} tells. `tryouts doctor --update` tries again.")
    if not (offer := route.find(route.backend)):
        return None
    folder = _builds_folder() / offer.name
    folder.parent.mkdir(exist_ok=True)
    try:
        with build_once(folder) as needed:
            if needed:
                with tempfile.TemporaryDirectory(dir=folder, ignore_cleanup_errors=True) as scratch:
                    offer.install(folder, Path(scratch))
                if not (server := _find_in_build(folder, "server")):
                    raise UnusableBuild("it holds no llama-server")
                if reason := why_unusable(server, with_gpu=route.backend != "cpu"):
                    raise UnusableBuild(reason)
                (folder / _ROUTE).write_text(route.name)
    except UnusableBuild as error:
        shutil.rmtree(folder, ignore_errors=True)
        failure.write_text(message := f"{offer.name}: {error}", encoding="utf-8")
        raise UnusableBuild(message) from None
    return folder
