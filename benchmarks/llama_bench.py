"""The decode rate that `tryouts speed` reports, beside llama-bench's on a build of llama.cpp for this machine.

python benchmarks/llama_bench.py PATH_OF_LLAMA_BENCH
"""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path
from statistics import median

import tryouts
from tryouts.demo.models import smollm2

MODELS = [("360M", "Q8_0"), ("360M", "Q4_0"), ("1.7B", "Q8_0"), ("1.7B", "Q4_K_M")]
REPEATS = 2


def tryouts_decode_tps(model: Path) -> float:
    with tempfile.TemporaryDirectory() as store:
        return tryouts.speed(model, prompts="short", repeats=REPEATS, store=store).measurements[0].decode_tps.median


def llama_bench_decode_tps(program: str, model: Path) -> float:
    command = [program, "-m", model, "-p", "0", "-n", "128", "-r", str(REPEATS), "-o", "json"]
    return median(json.loads(subprocess.check_output(command, stderr=subprocess.DEVNULL))[0]["samples_ts"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("llama_bench")
    parser.add_argument("--tries", type=int, default=2, help="they take turns, and the median is shown")
    options = parser.parse_args()
    for model in (smollm2(size, quant) for size, quant in MODELS):
        rates = [
            (tryouts_decode_tps(model), llama_bench_decode_tps(options.llama_bench, model))
            for _ in range(options.tries)
        ]
        our_tps, their_tps = map(median, zip(*rates, strict=True))
        gap = our_tps / their_tps - 1
        print(f"{model.stem:<22} tryouts {our_tps:5.1f}, llama-bench {their_tps:5.1f} tokens/s, {gap:+.1%}", flush=True)


if __name__ == "__main__":
    main()
