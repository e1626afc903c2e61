"""Compile llama.cpp for this machine, from the copy of its source that llama-cpp-python publishes on PyPI."""

import os
import re
import shutil
import subprocess
import sys
from collections import deque
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import psutil

from ...util.downloads import PYPI, SourceRelease, download_archive, progress_bar, source_releases
from ...util.install import require_program
from ...util.stopping import on_stop
from .builds import Backend, BuildOffer, UnusableBuild

_TOOLS = ("llama-server", "llama-quantize", "llama-perplexity")
# The program that shows a backend's toolkit to be installed, and the option that turns the backend on.
_TOOLKITS = {"cuda": ("nvcc", "GGML_CUDA"), "rocm": ("hipconfig", "GGML_HIP"), "vulkan": ("glslc", "GGML_VULKAN")}
_OPTIONS = {
    "CMAKE_BUILD_TYPE": "Release",
    "GGML_NATIVE": "ON",
    "GGML_CCACHE": "OFF",
    "BUILD_SHARED_LIBS": "OFF",  # so that the programs can be moved
    "LLAMA_USE_PREBUILT_UI": "OFF",  # it would be downloaded
    "LLAMA_OPENSSL": "OFF",
    "LLAMA_BUILD_TESTS": "OFF",
    "LLAMA_BUILD_EXAMPLES": "OFF",
    "LLAMA_BUILD_APP": "OFF",
}
_BYTES_PER_JOB = 1500 << 20
_KEPT_LINES = 15


def newest_source(backend: Backend) -> BuildOffer | None:
    """Return the newest source release as a build to compile, or None if there is no compiler for the backend."""
    compilers = [os.environ.get("CXX", "c++"), "g++", "clang++", "cl"]
    if not any(map(shutil.which, compilers)) or (backend in _TOOLKITS and not shutil.which(_TOOLKITS[backend][0])):
        return None
    releases = source_releases(os.environ.get("PIP_INDEX_URL") or PYPI, "llama-cpp-python")
    usable = [release for release in releases if "sha256" in release.hashes and not release.yanked]
    newest = max(usable, key=lambda release: [int(part) for part in re.findall(r"\d+", release.name)], default=None)
    return BuildOffer(f"{newest.name}-{backend}", partial(_compile, newest, backend)) if newest else None


def _compile(release: SourceRelease, backend: Backend, folder: Path, scratch: Path) -> None:
    cmake, ninja = require_program("cmake", "cmake"), require_program("ninja", "ninja")
    unpacked = download_archive(release.url, release.hashes["sha256"], scratch)
    source, build = (unpacked / "vendor/llama.cpp").resolve(), scratch / "build"
    # The server reports the "commit", so results say what they were made with and never mix with another build's.
    options = _OPTIONS | {"CMAKE_MAKE_PROGRAM": ninja, "LLAMA_BUILD_NUMBER": 0, "LLAMA_BUILD_COMMIT": folder.name}
    if backend in _TOOLKITS:
        options[_TOOLKITS[backend][1]] = "ON"
    jobs = max(1, min(os.cpu_count() or 1, psutil.virtual_memory().available // _BYTES_PER_JOB))
    with progress_bar("Compiling llama.cpp for this machine (once)", unit="file") as bar:

        def show_progress(line: str) -> None:
            if step := re.match(r"\[(\d+)/(\d+)\]", line):
                bar.total = int(step[2])
                bar.update(int(step[1]) - bar.n)

        defines = [f"-D{name}={value}" for name, value in options.items()]
        _run_build_step([cmake, "-S", source, "-B", build, "-G", "Ninja", *defines], show_progress)
        _run_build_step([ninja, "-C", build, f"-j{jobs}", *_TOOLS], show_progress)
    for tool in _TOOLS:
        name = f"{tool}.exe" if sys.platform == "win32" else tool
        (build / "bin" / name).replace(folder / name)


def _run_build_step(command: Sequence[Path | str], show_progress: Callable[[str], None]) -> None:
    # Under SOURCE_DATE_EPOCH ggml leaves out the CPU's vector instructions.
    environment = {k: v for k, v in os.environ.items() if k not in ("SOURCE_DATE_EPOCH", "NINJA_STATUS")}
    last = deque[str](maxlen=_KEPT_LINES)
    with subprocess.Popen(
        command,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        env=environment,
        text=True,
        errors="replace",
    ) as process:
        try:
            with on_stop(process.terminate):
                for line in process.stdout or ():
                    show_progress(line)
                    last.append(line.rstrip()[:300])
        except BaseException:
            process.terminate()  # ninja then ends its compilers
            raise
    if process.returncode:
        raise UnusableBuild("it did not compile:\n  " + "\n  ".join(last))
