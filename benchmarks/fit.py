"""Compare what `fit` estimates with what `speed` then measures: python benchmarks/fit.py MODEL.gguf ..."""

import argparse
import tempfile
from pathlib import Path

import tryouts

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("models", nargs="+", type=Path)
parser.add_argument("--contexts", nargs="+", type=int, default=[2048, 8192])
parser.add_argument("--depth", type=int, default=0)
options = parser.parse_args()

print(f"{'':26}{'context':>8}{'MiB':>8}{'measured':>10}{'error':>8}{'tokens/s':>10}{'measured':>10}{'error':>8}")
for model in options.models:
    for context in options.contexts:
        settings = tryouts.Settings(context=context, max_tokens=48)
        with tempfile.TemporaryDirectory() as store:
            shared = {"settings": settings, "depth": options.depth, "store": store}
            [estimate] = tryouts.fit(model, **shared).models
            [timing] = tryouts.speed(
                model, prompts="short", cache="warm" if options.depth else "cold", repeats=2, **shared
            ).measurements
        memory = sum(part.peak_bytes for part in (timing.footprint.ram, timing.footprint.vram) if part)
        speed = timing.decode_tps.median
        print(
            f"{model.stem:26}{context:>8}"
            f"{estimate.memory_bytes >> 20:>8}{memory >> 20:>10}{estimate.memory_bytes / memory - 1:>+8.1%}"
            f"{estimate.decode_tps:>10.1f}{speed:>10.1f}{estimate.decode_tps / speed - 1:>+8.1%}",
            flush=True,
        )
