"""Download llama.cpp's own release for this system."""

import os
import platform
import re
import sys
from collections.abc import Iterator, Sequence
from functools import cache, partial
from pathlib import Path

import msgspec

from ...machine import hardware
from ...util.downloads import download_archive, fetch_json
from .builds import Backend, BuildOffer

_RELEASES = "https://api.github.com/repos/ggml-org/llama.cpp/releases"
_MIN_FOR_CUDA_13, _CARDS_WITH_MACHINE_CODE = (7, 5), {(8, 6), (8, 9)}  # compute capabilities
_CPUS = {"x86_64": "x64", "amd64": "x64", "aarch64": "arm64"}


class _Asset(msgspec.Struct, frozen=True):
    name: str
    browser_download_url: str
    digest: str | None = None  # "sha256:..."


class _Release(msgspec.Struct, frozen=True):
    tag_name: str
    assets: list[_Asset]


def newest_release(backend: Backend) -> BuildOffer | None:
    """Return the newest release that has all its files for this system and backend, or None.

    The release that GitHub calls the latest holds no programs, and the very newest may still be uploading its own.
    """
    for release in _fetch_releases(os.environ.get("TRYOUTS_LLAMA_RELEASES", _RELEASES)):
        for variant, assets in _suitable_variants(release, backend):
            if re.fullmatch(r"[\w.-]+", name := f"{release.tag_name}-{variant}"):
                return BuildOffer(name, partial(_download_assets, assets))
    return None


@cache
def _fetch_releases(address: str) -> list[_Release]:
    return fetch_json(f"{address}?per_page=10", list[_Release]) if address else []


def _suitable_variants(release: _Release, backend: Backend) -> Iterator[tuple[str, list[_Asset]]]:
    """Yield each variant that suits, such as win-cuda-12.4-x64, with its archives. The newest toolkit comes first."""
    checkable = [asset for asset in release.assets if (asset.digest or "").startswith("sha256:")]
    pattern = re.compile(rf"llama-{re.escape(release.tag_name)}-bin-({_variant_pattern(backend)})\.(?:tar\.gz|zip)")
    matches = [(found, asset) for asset in checkable if (found := pattern.fullmatch(asset.name))]
    for found, asset in sorted(matches, key=lambda match: _toolkit_version(match[0][1]), reverse=True):
        variant = found[1]
        if backend != "cuda":
            yield variant, [asset]
        elif _cuda_build_runs_here(_toolkit_version(variant)):  # CUDA's own libraries come in a second archive
            libraries = re.compile(rf"cudart-llama-(?:[\w.]+-)?bin-{re.escape(variant)}\.(?:tar\.gz|zip)")
            yield from ((variant, [asset, extra]) for extra in checkable if libraries.fullmatch(extra.name))


def _variant_pattern(backend: Backend) -> str:
    cpu = _CPUS.get(machine := platform.machine().lower(), re.escape(machine))
    if sys.platform == "darwin":
        return f"macos-{cpu}"
    system = "win" if sys.platform == "win32" else "ubuntu"
    if backend == "cpu":
        return f"{system}-(?:cpu-)?{cpu}"
    return rf"{system}-{backend}-(?:[\d.]+-)?{cpu}"


def _toolkit_version(variant: str) -> tuple[int, int]:
    version = re.search(r"-(\d+)\.(\d+)", variant)
    return (int(version[1]), int(version[2])) if version else (0, 0)


def _cuda_build_runs_here(toolkit: tuple[int, int]) -> bool:
    """Return whether a build for this CUDA version has kernels for every card here. One without them still starts."""
    driver, cards = hardware.cuda_version(), hardware.cuda_compute_capabilities()
    if toolkit >= (13, 0) and any(card < _MIN_FOR_CUDA_13 for card in cards):
        return False
    # For other cards it holds intermediate code, which only a driver as new as the toolkit can compile.
    has_machine_code = all(card in _CARDS_WITH_MACHINE_CODE for card in cards)
    return toolkit[0] <= driver[0] if has_machine_code else toolkit <= driver


def _download_assets(assets: Sequence[_Asset], folder: Path, scratch: Path) -> None:
    for asset in assets:
        sha256 = (asset.digest or "").removeprefix("sha256:")
        for path in [*download_archive(asset.browser_download_url, sha256, scratch).iterdir()]:
            path.replace(folder / path.name)
