"""How far quants and KV cache types stray from a reference model, without generating: llama.cpp's llama-perplexity."""

import asyncio
import re
import shutil
import tempfile
from collections.abc import Sequence
from itertools import product
from pathlib import Path

import msgspec

from ...errors import ServerError, UsageError
from ...machine.header import read_header
from ...machine.weights import weights_bytes
from ...progress import Progress
from ...records import Settings
from ...util.event_loop import run_sync
from ...util.install import cache_dir
from ...util.text import Names, PathLike, listed, read_text
from ..candidates import CandidateLike, as_list, resolve
from ..launch import launched
from ..sources.gguf import GgufFile, HubGguf
from .programs import require_llama

FULL_CACHE = "f16"
_MIN_TOKENS = 100  # llama-perplexity gives no statistics on fewer
_FIGURES = (r"Mean\s+KLD:\s*(\S+)\s*±\s*(\S+)", r"99\.0%\s+KLD:\s*(\S+)", r"Same top p:\s*(\S+)")


class Drift(msgspec.Struct, frozen=True, kw_only=True):
    """How far one quant and KV cache type strays from the reference.

    Divergences are in nats a token; 0 is no different from the reference.
    """

    candidate: str
    kv_cache: str
    weights_bytes: int
    mean_kl: float
    mean_kl_error: float  # its standard error, as if tokens were independent
    p99_kl: float
    top_token_agreement: float
    tokens: int


def drift(
    reference: CandidateLike,
    quants: CandidateLike | Sequence[CandidateLike],
    text: PathLike,
    *,
    kv_caches: Names = (FULL_CACHE,),
    context: int = 512,
    chunks: int = 16,
    server_args: Sequence[str] = (),
    progress: Progress = Progress(),
) -> list[Drift]:
    """Measure how far quants and KV cache types stray from a reference, on a text file.

    Returns the closest first. Each quant is tried with each KV cache type, and the reference with those it did not use.
    """
    if min(context, chunks) < 1:
        raise UsageError("context and chunks must each be at least 1. Leave them out for the defaults.")
    content = read_text(Path(text))
    base, *others = _names_and_weights([reference, *as_list(quants)])
    combinations = [pair for pair in product([base, *others], listed(kv_caches)) if pair != (base, FULL_CACHE)]
    if not combinations:
        raise UsageError("Name a quant to hold against the reference, or a --kv-cache type such as q8_0.")
    vocabularies = {name: _vocabulary_size(path) for name, path in (base, *others)}
    if len(set(vocabularies.values())) > 1:
        raise UsageError(f"{', '.join(vocabularies)} have different vocabularies. Give quants of one model.")
    needed = min(chunks, len(content.encode()) // context + 1) * (context // 2) * vocabularies[base[0]] * 2
    folder = cache_dir("drift")
    progress.note(f"The reference's probabilities take up to {needed / 1e6:,.0f} MB in {folder}, until this ends.")
    if needed > shutil.disk_usage(folder).free:
        raise UsageError("The disk has no room for that. Lower --chunks, or set TRYOUTS_CACHE to a larger disk.")
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        Path(scratch, "text").write_text(content, encoding="utf-8")
        common = ["-c", str(context), "--kl-divergence-base", "logits", *server_args]

        def run_perplexity(name: str, arguments: list[str], success: str) -> str:
            progress.note(f"Reading with {name} ...")
            return run_sync(_run_perplexity(name, [*arguments, *common], Path(scratch), success))

        log = run_perplexity(base[0], ["-m", str(base[1]), "-f", "text", "--chunks", str(chunks)], "Final estimate")
        tokens = int(re.findall(r"over (\d+) chunks", log)[-1]) * (context - 1 - context // 2)
        if tokens < _MIN_TOKENS:
            raise UsageError(f"Only {tokens} tokens would be compared. Give more text, or raise --chunks.")

        def measure_drift(name: str, path: Path, cache: str) -> Drift:
            arguments = ["-m", str(path), "-ctk", cache, "-ctv", cache, "--kl-divergence"]
            mean, error, p99, same = _parse_figures(run_perplexity(f"{name}, cache {cache}", arguments, "Same top p:"))
            return Drift(
                candidate=name,
                kv_cache=cache,
                weights_bytes=weights_bytes(path),
                mean_kl=mean,
                mean_kl_error=error,
                p99_kl=p99,
                top_token_agreement=same / 100,
                tokens=tokens,
            )

        return sorted((measure_drift(*model, cache) for model, cache in combinations), key=lambda drift: drift.mean_kl)


def _names_and_weights(candidates: Sequence[CandidateLike]) -> list[tuple[str, Path]]:
    found = []
    for source in resolve(candidates, Settings()):
        if not isinstance(source, GgufFile | HubGguf):
            raise UsageError(
                f"Drift reads weights, which {source.describe()} is not. Give a .gguf file or hf:org/repo."
            )
        found.append((source.candidate.name or source.default_name(), source.weights()))
    return list(dict.fromkeys(found))


def _vocabulary_size(path: Path) -> int:
    if not isinstance(size := read_header(path).get("vocab_size"), int):
        raise UsageError(
            f"{path} is not a GGUF model with a vocabulary. Name the model, not a projector or an adapter."
        )
    return size


async def _run_perplexity(name: str, arguments: list[str], folder: Path, success: str) -> str:
    """Run llama-perplexity in `folder` and return its log. Raise if the log lacks the text `success`."""
    async with launched([*require_llama("perplexity"), *arguments], folder=folder) as launch:
        while launch.alive:
            await asyncio.sleep(0.1)
        log = launch.log()
        if short := re.search(r"need at least (\d+) tokens.*?only (\d+) tokens", log, re.DOTALL):
            raise UsageError(
                f"The text has {short[2]} tokens, and {short[1]} are needed. Give more, or lower --context."
            )
        if success not in log:  # it exits with 0 either way
            raise ServerError(launch.report(f"llama-perplexity failed on {name}"))
        return log


def _parse_figures(log: str) -> list[float]:
    """Return the mean KL divergence, its error, its 99th percentile, and the percentage of equal top tokens."""
    found = [re.search(pattern, log) for pattern in _FIGURES]
    if not all(found):
        raise ServerError("This llama-perplexity words its results in a way that tryouts does not know. Upgrade both.")
    return [float(number) for match in found if match for number in match.groups()]
