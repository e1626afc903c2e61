"""Find out whether this worker can run a candidate, and from which of its own files or servers."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from ..config import read_config
from ..errors import TryoutsError, UsageError
from ..models.candidates import source_kind
from ..models.inventory import FoundModel
from ..models.memory import rough_memory
from ..models.source import Source
from ..records import Candidate
from ..util.text import user_path
from .named_files import FileHashes, first_difference, hash_files, weights_or_script


class Wanted(NamedTuple):
    """A candidate that a run asks for, with the hashes that a worker's copies of its files must have."""

    candidate: Candidate
    files: FileHashes


class Offer(NamedTuple):
    """A worker's word that it can run a candidate, with what its own source says of that candidate."""

    description: str
    default_name: str | None
    origin: str | None
    content_digest: str | None
    servers: tuple[str | None, ...]  # the origin of each replica; None for a server that the worker starts
    files: FileHashes
    path: str  # of its file or folder on the worker, if it is one


async def make_offer(source: Source, files: FileHashes) -> Offer:
    await source.preview()  # a running server must be within this worker's reach
    servers = tuple(replica.origin() for replica in source.replicas())
    path = str(weights_or_script(source.candidate)) if "" in files else ""
    return Offer(
        source.describe(), source.default_name(), source.origin(), source.content_digest(), servers, files, path
    )


def find_source(wanted: Wanted, named: Sequence[Candidate], found: Sequence[FoundModel]) -> tuple[Source, FileHashes]:
    """Return this worker's first source for a candidate whose files are the wanted ones, and their hashes."""
    # If none will do, the error is that of the first whose files differ, or else of the last that was tried.
    refusals, faults = list[TryoutsError](), list[TryoutsError]()
    for candidate in _readings(wanted.candidate, named, found):
        try:
            source = _make_source(candidate)
            _check_memory(source, found)
            files = hash_files(candidate)
        except TryoutsError as error:
            faults.insert(0, error)
            continue
        if not (name := first_difference(wanted.candidate, files, wanted.files)):
            return source, files
        refusals.append(
            UsageError(
                f"Its {name} is not the same as yours. Copy yours there, "
                "or start the worker with the path of a copy: tryouts worker ADDRESS PATH."
            )
        )
    raise [*refusals, *faults][0]


def _readings(wanted: Candidate, named: Sequence[Candidate], found: Sequence[FoundModel]) -> Iterator[Candidate]:
    """Yield what a candidate may mean here: a name of this worker's, what is written, or a file of that name."""
    config, text = read_config(), wanted.source
    own = next((own for own in named if own.name == text), None)
    if own := own or (config.candidate(text) if text in config.candidates else None):
        how = {key: getattr(own, key) or getattr(wanted, key) for key in ("api_key_env", "backend", "server_url")}
        wanted = replace(wanted, source=own.source, **how)
    yield wanted
    for path in [*(own.source for own in named), *(model.candidate for model in found)]:
        if _file_name(path) == _file_name(text) and Path(path).exists():
            yield replace(wanted, source=path)


def _make_source(candidate: Candidate) -> Source:
    if not (kind := source_kind(candidate.source)):
        raise UsageError(f"It has no candidate of that name. Start it with {candidate.source}=CANDIDATE.")
    return kind(candidate)


def _file_name(path: str) -> str:
    return re.split(r"[/\\]", path.rstrip("/\\"))[-1]


def _check_memory(source: Source, found: Sequence[FoundModel]) -> None:
    text = source.candidate.source
    model = next((model for model in found if model.candidate == text), None)
    if not model and text.lower().endswith(".gguf") and (path := user_path(text)).is_file():
        model = FoundModel(text, "", path.stat().st_size)
    if model and not rough_memory(model.weights_bytes or 0).fits:
        raise UsageError(f"Its memory is too small for weights of {(model.weights_bytes or 0) / 2**30:.1f} GiB.")
