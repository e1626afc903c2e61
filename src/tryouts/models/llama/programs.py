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
from .builds import Backend, BuildOffer, Unusable, wanted_backends
from .limits import Command, ask, cpu_flags, why_unusable

Tool = Literal["server", "quantize", "perplexity"]

_GENERIC = "llama.cpp"  # conda-forge's package
_FAILURE = ".failed"  # ends the name of a file that says why a route did not work
_ROUTE = ".route"  # in a build's folder: how it was got
# The CPU flags that decide where a compiled build can run. The others also change with the kernel and the firmware.
_COMPILED_IN = ("sse", "avx", "amx", "fma", "f16c", "bmi", "gfni", "asimd", "sve", "sme", "i8mm", "bf16")
_may_compile = ContextVar("may_compile", default=True)


class _Route(NamedTuple):
    """One way to get a build."""

    origin: str  # "release" or "source"
    backend: Backend
    find: Callable[[Backend], BuildOffer | None]

    @property
    def name(self) -> str:
        return f"{self.origin}-{self.backend}"


@contextmanager
def without_compiling() -> Iterator[None]:
    """Within the block, settle for the generic build where the only better one would have to be compiled."""
    token = _may_compile.set(False)
    try:
        yield
    finally:
        _may_compile.reset(token)


def find_llama(tool: Tool) -> Command | None:
    """The user's own, or that of a build which we installed for this machine. Never the generic build's."""
    return _on_path(tool) or _tool_in(_installed(), tool)


def find_generic(tool: Tool) -> Command | None:
    program = find_conda_program(f"llama-{tool}", _GENERIC)
    return (str(program),) if program else None


def require_llama(tool: Tool) -> Command:
    return _on_path(tool) or (str(install_llama(tool)),)


def install_llama(tool: Tool) -> Path:
    """The program `llama-TOOL` of the best build that can be had, which is installed if need be."""
    folder = _installed() or _install_once(_home(), _may_compile.get())
    found = _tool_in(folder, tool)
    return Path(found[0]) if found else conda_program(f"llama-{tool}", _GENERIC)


def update_llama() -> str | None:
    """Replace a llama.cpp that we installed with the newest, and say what happened. None if we installed none."""
    if not (before := _installed()) and not find_generic("server"):
        return None
    for failure in _home().glob(f"*{_FAILURE}"):
        failure.unlink()
    _install_once.cache_clear()
    routes = _routes(may_compile=True)
    # If only a worse route works today, the build that we have is the better one.
    if before and (used := (before / _ROUTE).read_text()) in (names := [route.name for route in routes]):
        routes = routes[: names.index(used) + 1]
    now = _install(routes)
    if now and now == before:
        return f"{now.name} is the newest build"
    if now:
        if before:
            shutil.rmtree(before, ignore_errors=True)
        return f"updated to {now.name}"
    if before:
        raise Unavailable(f"llama.cpp could not be updated, for the reasons above. {before.name} stays in use.")
    return update_conda(_GENERIC)


def _on_path(tool: Tool) -> Command | None:
    if own := shutil.which(f"llama-{tool}"):
        return (own,)
    # Other projects have a command called `llama` too.
    if (single := shutil.which("llama")) and "perplexity" in ask(single, "help", "all"):
        return (single, "serve" if tool == "server" else tool)
    return None


def _tool_in(folder: Path | None, tool: Tool) -> Command | None:
    program = folder and shutil.which(f"llama-{tool}", path=folder)
    return (program,) if program else None


def _home() -> Path:
    """The folder for this machine's builds. Machines that share a cache must not share a build made for one's CPU."""
    instructions = sorted(flag for flag in cpu_flags() if flag.startswith(_COMPILED_IN))
    hardware = digest(sys.platform, platform.machine(), instructions, wanted_backends())
    return cache_dir("programs") / f"llama.cpp-for-{hardware[:8]}"


def _installed() -> Path | None:
    marks = _home().glob("*/.complete")
    latest = max(marks, key=lambda mark: mark.stat().st_mtime_ns, default=None)
    return latest and latest.parent


@cache
def _install_once(home: Path, may_compile: bool) -> Path | None:
    """Remembers that none could be had, so that a run with many loads asks the network only once."""
    return _install(_routes(may_compile=may_compile))


def _routes(*, may_compile: bool) -> list[_Route]:
    """From the best to the worst."""
    from .compile import newest_source
    from .release import newest_release

    origins = {"release": newest_release} | ({"source": newest_source} if may_compile else {})
    return [
        _Route(origin, backend, find)
        for backends in wanted_backends()
        for origin, find in origins.items()
        for backend in backends
    ]


def _install(routes: list[_Route]) -> Path | None:
    """Install a build by the first route that works, and return its folder. None leaves only the generic one."""
    said = set[str]()
    for route in routes:
        try:
            if folder := _try(route):
                return folder
        except (Unavailable, OSError) as error:
            if (message := f"Going on without llama.cpp's {route.origin}: {error.__cause__ or error}") not in said:
                said.add(message)
                notify(message)
    return None


def _try(route: _Route) -> Path | None:
    if (failure := _home() / f"{route.name}{_FAILURE}").exists():
        raise Unusable(f"it failed before, as {failure} tells. `tryouts doctor --update` tries again.")
    if not (offer := route.find(route.backend)):
        return None
    folder = _home() / offer.name
    folder.parent.mkdir(exist_ok=True)
    try:
        with build_once(folder) as needed:
            if needed:
                with tempfile.TemporaryDirectory(dir=folder, ignore_cleanup_errors=True) as scratch:
                    offer.install(folder, Path(scratch))
                if not (server := _tool_in(folder, "server")):
                    raise Unusable("it holds no llama-server")
                if reason := why_unusable(server, with_gpu=route.backend != "cpu"):
                    raise Unusable(reason)
                (folder / _ROUTE).write_text(route.name)
    except Unusable as error:
        shutil.rmtree(folder, ignore_errors=True)
        failure.write_text(message := f"{offer.name}: {error}", encoding="utf-8")
        raise Unusable(message) from None
    return folder
