"""Read the headers of a Hub repository's GGUF files by byte ranges, and find models that are worth a look."""

import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from ...errors import UsageError
from ...machine.header import Header, KnownLists, join_shards, parse_header
from .hub import TIMEOUT_S, call_hub, require_hub
from .quants import Quant

_AT_ONCE = 8
_LIST_TITLE = "the Hub's list of models"  # stands in messages where a repository's name would
_MAX_LISTED = 200
_BYTES_PER_WEIGHT = 0.61  # at Q4_K_M


def read_hub_headers(repo: str, quants: Sequence[Quant]) -> list[Header | UsageError]:
    """Return the header of each quant, or what is wrong with its files. Their tokenizer is fetched only once."""
    known: KnownLists = {}

    def read(quant: Quant) -> Header | UsageError:
        try:
            files = quant.files.items()
            return join_shards(
                [parse_header(name, size, partial(_read_range, repo, name), known) for name, size in files]
            )
        except UsageError as error:
            return error

    def read_all() -> list[Header | UsageError]:
        first = [read(quant) for quant in quants[:1]]
        with ThreadPoolExecutor(_AT_ONCE) as pool:
            return [*first, *pool.map(read, quants[1:])]

    return call_hub(repo, read_all)


def _read_range(repo: str, name: str, offset: int, length: int) -> bytes:
    from huggingface_hub import get_session, hf_hub_url
    from huggingface_hub.utils import build_hf_headers, hf_raise_for_status  # type: ignore[attr-defined]

    headers = build_hf_headers() | {"Range": f"bytes={offset}-{offset + length - 1}", "Accept-Encoding": "identity"}
    with get_session().stream("GET", hf_hub_url(repo, name), headers=headers, timeout=TIMEOUT_S) as response:
        hf_raise_for_status(response)
        start, data = 0 if response.status_code == 206 else offset, bytearray()  # a mirror may send the whole file
        for chunk in response.iter_bytes():
            data += chunk
            if len(data) > start + length:
                break
    return bytes(data[start : start + length])


def popular_repositories(max_bytes: int) -> list[str]:
    """Return the most downloaded GGUF repositories of chat models that should take under `max_bytes` at four bits.

    Of those with one architecture and size, such as a model's fine-tunes and its other uploads, only the first counts.
    """
    from huggingface_hub import list_models

    search = partial(list_models, filter=["gguf", "conversational"], gated=False, sort="downloads", expand=["gguf"])
    require_hub(_LIST_TITLE, "models?limit=1")
    found: dict[tuple[str, str], str] = {}
    for model in call_hub(_LIST_TITLE, lambda: [*search(limit=_MAX_LISTED)]):
        facts = model.gguf or {}
        weights, architecture = facts.get("total") or 0, facts.get("architecture")
        if 0 < weights * _BYTES_PER_WEIGHT < max_bytes and not re.search(r"(?i)embed|rerank", model.id):
            found.setdefault((str(architecture), f"{weights:.1e}"), model.id)
    return [*found.values()]
