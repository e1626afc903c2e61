"""How true `tryouts speed` is.

python benchmarks/timing.py                against the reference server's own clock
python benchmarks/timing.py CANDIDATE...   against real servers' own timings and the kernel's account of their memory
                                           (Linux; Candidates that tryouts starts, such as a .gguf file or ollama:NAME)
"""

import json
import re
import subprocess
import sys
import tempfile
import urllib.request
from pathlib import Path
from statistics import median

import psutil
from harness import TRYOUTS, reference_server

import tryouts

SHAPES = {"plain": [], "reasoning": ["--reasoning-tokens", 32], "4 tokens a chunk": ["--tokens-per-chunk", 4]}


def against_reference(shape: str, streams: int) -> None:
    with (
        reference_server("--ttft-ms", 100, "--token-ms", 10, "--tokens", 64, *SHAPES[shape]) as url,
        tempfile.TemporaryDirectory() as store,
    ):
        command = [*TRYOUTS, "speed", url, "--store", store, "--concurrency", str(streams)]
        subprocess.run(command, check=True, capture_output=True)
        rows = list(tryouts.results(store))
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(url.removesuffix("/v1") + "/stats") as response:
            stats = json.load(response)
    ttft_ms = 1000 * (median(row.ttft_s for row in rows) - stats["median_ttft_s"])
    decode = median(row.decode_tps for row in rows) / stats["median_decode_tps"] - 1
    print(f"{shape}, {streams} at once: first token {ttft_ms:+.2f} ms, decode {decode:+.3%}", flush=True)


class KernelsPeak(tryouts.Progress):
    """Reads the high-water marks as the last step ends, while the server is still there."""

    peak_bytes = 0

    def end(self) -> None:
        servers = [process for guard in psutil.Process().children() for process in guard.children(recursive=True)]
        marks = (re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{each.pid}/status").read_text()) for each in servers)
        self.peak_bytes = sum(1024 * int(mark[1]) for mark in marks if mark) or self.peak_bytes


def own_decode_tps(timings: dict) -> float:
    """Both time the steps after the first token, which prefill pays for."""
    if "predicted_ms" in timings:
        return (timings["predicted_n"] - 1) / timings["predicted_ms"] * 1e3
    return (timings["eval_count"] - 1) / timings["eval_duration"] * 1e9


def against_real(candidate: str) -> None:
    with tempfile.TemporaryDirectory() as store:
        result = tryouts.speed(candidate, prompts=["short", "medium"], store=store, progress=(kernel := KernelsPeak()))
        calls = [attempt["calls"][0] for attempt in tryouts.all_attempts(store)]
    if not result.ok:
        sys.exit(f"{candidate} failed: {result.failures}")
    errors = [call.decode_tps / own_decode_tps(call.server_timings) - 1 for call in calls]
    peak_bytes = max(each.footprint.ram.peak_bytes for each in result.measurements)
    print(
        f"{candidate}: decode {median(errors):+.2%} (worst of {len(errors)}: {max(errors, key=abs):+.2%}), "
        f"peak memory {peak_bytes / kernel.peak_bytes - 1:+.2%} of {kernel.peak_bytes / 2**20:.0f} MiB",
        flush=True,
    )


if __name__ == "__main__":
    for name in sys.argv[1:]:
        against_real(name)
    for count in () if sys.argv[1:] else (1, 8):
        for name in SHAPES:
            against_reference(name, count)
