"""Get a Hub repository's GGUF files, from the cache if they are there."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

import msgspec

from ...errors import UsageError
from ...machine.pretrained import read_json
from ...records import digest
from ...util.install import cache_dir
from .hub import download, list_files
from .projectors import choose_projector
from .quants import DEFAULT_QUANT, Quant, choose_quant, files_of_quant, quants_among


def cached_quants(repo: str) -> list[tuple[Quant, Path]]:
    """Return the quants that were downloaded before, with the path of each. The newest revision's come first."""
    return [
        (quant, folder / quant.first_file)
        for folder, names in _cached_snapshots(repo)
        for quant in quants_among({name: (folder / name).stat().st_size for name in names})
    ]


def list_ggufs(repo: str) -> dict[str, int]:
    """Return the size of each of a repository's GGUF files. The list is kept for `names_beside`."""
    if not (sizes := {name: size for name, size in list_files(repo).items() if name.endswith(".gguf")}):
        raise UsageError(f"{repo} holds no .gguf file. Look for a repository whose name ends in -GGUF.")
    with suppress(OSError):
        _listing_path(repo).write_bytes(msgspec.json.encode(sizes))
    return sizes


def names_beside(repo: str, cached: list[str]) -> list[str] | None:
    """Return all the GGUF files of a repository of which these are cached, or None if they were never listed.

    What a quant means depends on them all: Q6_K stands for UD-Q6_K only where there is no plain Q6_K.
    """
    listed = read_json(_listing_path(repo))
    return [*listed] if listed and listed.keys() >= {*cached} else None


def _listing_path(repo: str) -> Path:
    return cache_dir("listings") / digest(repo)


def download_gguf(repo: str, quant: str | None) -> Path:
    """Return a repository's GGUF file of that quant. A cached copy comes first, so a run resumes on the same file."""
    if cached := cached_gguf(repo, quant):
        return cached
    files = list(choose_quant(repo, quant, list_ggufs(repo)).files)
    return download(repo, files) / files[0]


def cached_gguf(repo: str, quant: str | None) -> Path | None:
    """Return a repository's GGUF file of that quant, if all of it was downloaded before."""
    for folder, names in _cached_snapshots(repo):
        listed = names_beside(repo, names)
        files = files_of_quant(listed, quant) if listed else files_of_quant(names, quant or DEFAULT_QUANT)
        if files and {*files} <= {*names}:
            return folder / files[0]
    return None


def download_projector(repo: str, model: str) -> Path | None:
    """Return a repository's projector for the GGUF file `model`, or None if it has none. A cached copy comes first."""
    if cached := _cached_projector(repo, model):
        return cached
    name = choose_projector(model, list_files(repo), one_source=True)
    return download(repo, [name]) / name if name else None


def gguf_download_bytes(repo: str, quant: str | None, *, with_projector: bool) -> int:
    """Return the size of what `download_gguf`, and perhaps `download_projector`, would fetch."""
    cached = cached_gguf(repo, quant)
    if cached and (not with_projector or _cached_projector(repo, cached.name)):
        return 0
    chosen = choose_quant(repo, quant, sizes := list_ggufs(repo))
    size = 0 if cached or cached_gguf(repo, chosen.first_file) else chosen.size
    model = PurePosixPath(chosen.first_file).name
    if with_projector and not _cached_projector(repo, model):
        size += sizes.get(choose_projector(model, sizes, one_source=True) or "", 0)
    return size


def _cached_projector(repo: str, model: str) -> Path | None:
    for folder, names in _cached_snapshots(repo):
        if name := choose_projector(model, [model, *names]):
            return folder / name
    return None


def _cached_snapshots(repo: str) -> Iterator[tuple[Path, list[str]]]:
    """Yield the folder of each cached revision, newest first, with the names of the GGUF files in it."""
    from huggingface_hub import scan_cache_dir
    from huggingface_hub.errors import CacheNotFound

    with suppress(CacheNotFound):
        revisions = [rev for cached in scan_cache_dir().repos if cached.repo_id == repo for rev in cached.revisions]
        for revision in sorted(revisions, key=lambda rev: rev.last_modified, reverse=True):
            folder = revision.snapshot_path
            paths = (file.file_path for file in revision.files if file.file_name.endswith(".gguf"))
            yield folder, [path.relative_to(folder).as_posix() for path in paths]
