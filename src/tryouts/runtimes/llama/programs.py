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
from typing import Literal

from ...errors import Unavailable
from ...install import building, cache_dir, conda_program, find_conda_program, update_conda
from ...records import digest
from .builds import Backend, Offer, Unusable, wanted_backends
from .limits import Command, ask, cpu_flags, why_unusable

Tool = Literal["server", "quantize", "perplexity"]

_GENERIC = "llama.cpp"  # conda-forge's package
_FAILURE = ".failed"  # ends the name of a file that says why one way to get a build did not work
# The CPU flags that decide where a compiled build can run. The others also change with the kernel and the firmware.
_COMPILED_IN = ("sse", "avx", "amx", "fma", "f16c", "bmi", "gfni", "asimd", "sve", "sme", "i8mm", "bf16")
_may_compile = ContextVar("may_compile", default=True)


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
    return _on_path(tool) or (str(our_program(tool)),)


def our_program(tool: Tool) -> Path:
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
    now = _install(may_compile=True)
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
    return _install(may_compile)


def _install(may_compile: bool) -> Path | None:
    """Install the best build that can be had, and return its folder. None leaves only the generic one."""
    from .compile import newest_source
    from .release import newest_release

    ways = {"release": newest_release} | ({"source": newest_source} if may_compile else {})
    said = set[str]()
    for backends in wanted_backends():
        for way, find in ways.items():
            for backend in backends:
                try:
                    if folder := _try(find, backend, _home() / f"{way}-{backend}{_FAILURE}"):
                        return folder
                except (Unavailable, OSError) as error:
                    if (message := f"Going on without llama.cpp's {way}: {error.__cause__ or error}") not in said:
                        said.add(message)
                        print(message, file=sys.stderr)
    return None


def _try(find: Callable[[Backend], Offer | None], backend: Backend, failure: Path) -> Path | None:
    if failure.exists():
        raise Unusable(f"it failed before, as {failure} tells. `tryouts doctor --update` tries again.")
    if not (offer := find(backend)):
        return None
    folder = _home() / offer.name
    folder.parent.mkdir(exist_ok=True)
    try:
        with building(folder) as needed:
            if needed:
                with tempfile.TemporaryDirectory(dir=folder, ignore_cleanup_errors=True) as scratch:
                    offer.install(folder, Path(scratch))
                server = _tool_in(folder, "server")
                if reason := why_unusable(server, with_gpu=backend != "cpu") if server else "it holds no llama-server":
                    raise Unusable(reason)
    except Unusable as error:
        shutil.rmtree(folder, ignore_errors=True)
        failure.write_text(message := f"{offer.name}: {error}", encoding="utf-8")
        raise Unusable(message) from None
    return folder
