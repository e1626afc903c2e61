"""How accurate `tryouts speed` is.

python benchmarks/timing.py                       against the reference server's own clock
python benchmarks/timing.py --llama-benchy PATH   the same, beside the llama-benchy of `pip install llama-benchy`
python benchmarks/timing.py CANDIDATE...          against real servers' own timings and the kernel's account of memory
                                                  (Linux; candidates that tryouts starts, such as a .gguf file)
"""

import argparse
import hashlib
import json
import re
import sys
import tempfile
import urllib.request
from collections.abc import Callable
from datetime import datetime
from functools import partial
from itertools import product
from pathlib import Path
from statistics import median
from typing import NamedTuple

import psutil
from harness import TRYOUTS, Cost, measure, reference_server

import tryouts

SHAPES = {"plain": [], "reasoning": ["--reasoning-tokens", 32], "4 tokens a chunk": ["--tokens-per-chunk", 4]}
PROMPT_TOKENS, REPLY_TOKENS, REPEATS = 512, 64, 5


class Reading(NamedTuple):
    """Medians of each stream's figures, and what the whole command cost."""

    ttft_s: float
    decode_tps: float
    cost: Cost


def by_tryouts(url: str, streams: int, folder: Path) -> Reading:
    work = ["--prompts", "medium", "--max-tokens", REPLY_TOKENS, "--repeats", REPEATS, "--concurrency", streams]
    cost = measure([*TRYOUTS, "speed", url, "--store", folder, *work])
    (found,) = tryouts.measurements(folder)
    return Reading(found.ttft_s.median, found.decode_tps.median, cost)


def by_llama_benchy(program: str, url: str, streams: int, folder: Path) -> Reading:
    """Measure with llama-benchy, giving it the server's exact tokenizer and a cached text, as on a second run."""
    words = {"type": "WordLevel", "vocab": {"?": 0, "word": 1, "think": 2}, "unk_token": "?"}
    (folder / "tokenizer.json").write_text(json.dumps({"model": words, "pre_tokenizer": {"type": "WhitespaceSplit"}}))
    book = f"{url}/book"
    (cache := folder / ".cache/llama-benchy").mkdir(parents=True)
    (cache / f"{hashlib.md5(book.encode()).hexdigest()}.txt").write_text("word " * 10_000)
    server = ["--base-url", url, "--model", "reference", "--tokenizer", folder, "--book-url", book, "--skip-coherence"]
    work = ["--pp", PROMPT_TOKENS, "--tg", REPLY_TOKENS, "--runs", REPEATS, "--concurrency", streams]
    command = [program, *server, *work, "--format", "json", "--save-result", folder / "result.json"]
    cost = measure(command, HOME=str(folder), HF_HUB_OFFLINE="1", no_proxy="127.0.0.1")
    (found,) = json.loads((folder / "result.json").read_text())["benchmarks"]
    return Reading(median(found["e2e_ttft"]["values"]) / 1000, median(found["tg_req_throughput"]["values"]), cost)


def against_reference(tool: Callable[[str, int, Path], Reading], shape: str, streams: int) -> str:
    with (
        reference_server("--ttft-ms", 100, "--token-ms", 10, "--tokens", REPLY_TOKENS, *SHAPES[shape]) as url,
        tempfile.TemporaryDirectory() as folder,
    ):
        reading = tool(url, streams, Path(folder))
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(url.removesuffix("/v1") + "/stats") as response:
            stats = json.load(response)
    ttft_ms = 1000 * (reading.ttft_s - stats["median_ttft_s"])
    decode = reading.decode_tps / stats["median_decode_tps"] - 1
    return f"first token {ttft_ms:+6.2f} ms, decode {decode:+7.2%}; {reading.cost}"


class KernelsPeak(tryouts.Progress):
    """Reads the high-water marks after each wave, while the server is still there."""

    peak_bytes = 0

    def advance(self) -> None:
        servers = [process for guard in psutil.Process().children() for process in guard.children(recursive=True)]
        marks = (re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{server.pid}/status").read_text()) for server in servers)
        self.peak_bytes = sum(1024 * int(mark[1]) for mark in marks if mark) or self.peak_bytes


def own_decode_tps(timings: dict) -> float:
    """Return the server's own decode rate, leaving out the first token, which belongs to prefill."""
    return (timings["predicted_n"] - 1) / timings["predicted_ms"] * 1e3


def stamped_decode_tps(response: str, tokens: int) -> float:
    """Return the decode rate by the timestamps on Ollama's chunks, which include sampling, unlike its own total."""
    events = [json.loads(line) for line in response.splitlines()]
    first, *_, last = (datetime.fromisoformat(event["created_at"]) for event in events if not event["done"])
    return (tokens - 1) / (last - first).total_seconds()


def format_errors(calls: list[tryouts.Call], rates: list[float]) -> str:
    found = [call.decode_tps / rate - 1 for call, rate in zip(calls, rates, strict=True)]
    return f"{median(found):+.2%} (worst of {len(found)}: {max(found, key=abs):+.2%})"


def against_real(candidate: str) -> None:
    with tempfile.TemporaryDirectory() as store:
        result = tryouts.speed(
            candidate, prompts="short", store=store, keep_raw=True, progress=(kernel := KernelsPeak())
        )
        attempts = [attempt for attempt in tryouts.attempts(store) if attempt["repeat"] >= 0]
    if not result.ok:
        sys.exit(f"{candidate} failed: {result.failures}")
    (found,), calls = result.measurements, [attempt["calls"][0] for attempt in attempts]
    print(candidate)
    print(
        f"  decode, against its own timings: {format_errors(calls, [own_decode_tps(c.server_timings) for c in calls])}"
    )
    if found.runtime == "ollama":
        streamed = [call.output_tokens - (call.finish_reason == "stop") for call in calls]
        rates = [*map(stamped_decode_tps, (attempt["artifacts"]["response"] for attempt in attempts), streamed)]
        print(f"  decode, against the times on its chunks: {format_errors(calls, rates)}")
    error = found.footprint.ram.peak_bytes / kernel.peak_bytes - 1
    print(f"  peak memory: {error:+.2%} of {kernel.peak_bytes / 2**20:.0f} MiB", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--llama-benchy", metavar="PATH")
    parser.add_argument("candidates", nargs="*")
    options = parser.parse_args()
    tools = {"tryouts": by_tryouts}
    if options.llama_benchy:
        tools["llama-benchy"] = partial(by_llama_benchy, options.llama_benchy)
    for candidate in options.candidates:
        against_real(candidate)
    for streams, shape, name in () if options.candidates else product((1, 8), SHAPES, tools):
        print(f"{shape:<16} ×{streams}  {name:<12}  {against_reference(tools[name], shape, streams)}", flush=True)


if __name__ == "__main__":
    main()
