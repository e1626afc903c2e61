"""Find out whether this worker can run a candidate, and from which of its own files or servers."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from ..config import read_config
from ..errors import TryoutsError, UsageError
from ..machine.hardware import this_machine
from ..models.candidates import source_kind
from ..models.doctor import estimate_fit
from ..models.inventory import FoundModel
from ..models.source import Source
from ..records import Candidate


class Offer(NamedTuple):
    """A worker's word that it can run a candidate, with what its own source says of that candidate."""

    description: str
    default_name: str | None
    origin: str | None
    content_digest: str | None
    servers: tuple[str | None, ...]  # the origin of each replica; None for a server that the worker starts


async def make_offer(source: Source) -> Offer:
    await source.preview()  # a running server must be within this worker's reach
    servers = tuple(replica.origin() for replica in source.replicas())
    return Offer(source.describe(), source.default_name(), source.origin(), source.content_digest(), servers)


def find_source(wanted: Candidate, named: Sequence[Candidate], found: Sequence[FoundModel]) -> Source:
    """Find a candidate on this worker: under a name that it has here, as it is written, or as a file of that name."""
    config, text = read_config(), wanted.source
    own = next((own for own in named if own.name == text), None)
    if own := own or (config.candidate(text) if text in config.candidates else None):
        how = {key: getattr(own, key) or getattr(wanted, key) for key in ("api_key_env", "backend", "server_url")}
        wanted = replace(wanted, source=own.source, **how)
    try:
        source = _make_source(wanted)
    except TryoutsError:
        paths = [*(own.source for own in named), *(model.candidate for model in found)]
        if not (alike := [path for path in paths if Path(path).is_file() and _file_name(path) == _file_name(text)]):
            raise
        source = _make_source(replace(wanted, source=alike[0]))
    _check_memory(source, found)
    return source


def _make_source(candidate: Candidate) -> Source:
    if not (kind := source_kind(candidate.source)):
        raise UsageError(f"It has no candidate of that name. Start it with {candidate.source}=CANDIDATE.")
    return kind(candidate)


def _file_name(path: str) -> str:
    return re.split(r"[/\\]", path)[-1]


def _check_memory(source: Source, found: Sequence[FoundModel]) -> None:
    text = source.candidate.source
    model = next((model for model in found if model.candidate == text), None)
    if not model and text.lower().endswith(".gguf") and (path := Path(text).expanduser()).is_file():
        model = FoundModel(text, "", path.stat().st_size)
    if model and estimate_fit(model, this_machine()).fits == "no":
        raise UsageError(f"Its memory is too small for weights of {(model.weights_bytes or 0) / 2**30:.1f} GiB.")
