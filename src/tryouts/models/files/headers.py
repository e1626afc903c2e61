"""Find the files of the model that a candidate names, on disk or on the Hub, and read only their headers."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ...errors import Unavailable, UsageError
from ...machine.header import Header, read_header
from ...machine.weights import weights_bytes
from ...progress import notify
from ..inventory import models_on_disk
from ..source import Source, local_path
from ..sources.gguf import GgufFile, HubGguf
from .hub_ggufs import cached_quants, list_ggufs
from .hub_headers import read_hub_headers
from .quants import Quant, choose_quant, choose_quants


class ModelFiles(NamedTuple):
    candidate: str
    file_name: str
    size: int
    path: Path | None  # None if it is only on the Hub
    header: Header | UsageError | None  # or what is wrong with it; None for a folder of weights in another format


def files_of(source: Source) -> list[ModelFiles]:
    """Return the model that a source would load. A repository with no quant stands for all of its quants."""
    candidate = source.candidate
    name = (candidate.name or candidate.source) + candidate.variant
    if isinstance(source, HubGguf):
        found = _in_repository(source.repo, source.quant)
        return [each._replace(candidate=name if source.quant else each.candidate + candidate.variant) for each in found]
    if isinstance(source, GgufFile):
        path = source.weights()
    elif known := _stored_path(candidate.source):
        path = Path(known)
    else:
        path = local_path(candidate.source.removeprefix("ollama:").removeprefix("mlx:").removeprefix("transformers:"))
        if not (path.is_dir() or path.suffix == ".gguf"):
            raise UsageError(
                f"The weights of {name} are not here to be read. Name a .gguf file or hf:org/repo instead."
            )
    if isinstance((files := _on_disk(name, path)).header, UsageError):
        raise files.header
    return [files]


def _stored_path(source: str) -> str | None:
    """Return the weights of a model that Ollama, LM Studio or the Hub's cache holds under this name."""
    return {found.candidate: found.path for found in models_on_disk()}.get(source.removesuffix(":latest"))


def files_here() -> list[ModelFiles]:
    return [_on_disk(found.candidate, Path(found.path)) for found in models_on_disk() if found.path]


def default_files(repo: str) -> ModelFiles:
    """Return the quant that hf:REPO would run."""
    return _read_quants(repo, [choose_quant(repo, None, list_ggufs(repo))])[0]


def _on_disk(candidate: str, path: Path) -> ModelFiles:
    header: Header | UsageError | None
    try:
        header = None if path.is_dir() else read_header(path)
    except UsageError as error:
        header = error
    return ModelFiles(candidate, path.name, weights_bytes(path), path, header)


def _in_repository(repo: str, quant: str | None) -> list[ModelFiles]:
    """Return one quant of a repository, or else all. If the Hub cannot be reached, those in its cache will do."""
    try:
        sizes = list_ggufs(repo)
    except Unavailable:
        if not (sizes := {name: size for each, _ in cached_quants(repo) for name, size in each.files.items()}):
            raise
        notify(f"The Hub could not be reached, so only the quants of {repo} that are here are known.")
    return _read_quants(repo, choose_quants(repo, [quant] if quant else [], sizes))


def _read_quants(repo: str, quants: Sequence[Quant]) -> list[ModelFiles]:
    paths = {each.first_file: path for each, path in reversed(cached_quants(repo))}
    headers = iter(read_hub_headers(repo, [each for each in quants if each.first_file not in paths]))
    return [
        _on_disk(f"hf:{repo}:{each.label}", path)
        if (path := paths.get(each.first_file))
        else ModelFiles(f"hf:{repo}:{each.label}", Path(each.first_file).name, each.size, None, next(headers))
        for each in quants
    ]
