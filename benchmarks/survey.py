"""A sample of each built-in task on three sizes of one real model, as a table. Running again resumes.

python benchmarks/survey.py FOLDER [TASK ...]

FOLDER keeps the store, so `tryouts failures --store FOLDER` shows the replies.
"""

import argparse
import os
import time
from itertools import pairwise

from harness import SHARED

import tryouts
from tryouts.demo.models import smollm2

SIZES = ("135M", "360M", "1.7B")
CONTEXT, CAP = 8192, 640
PROSE, PROSE_CAP = "dialogue-customs", 2048  # a whole answer takes over 1,000 tokens
SAMPLES = {
    "arc-easy:split=validation": 200,
    "arc-challenge:split=validation": 200,
    "piqa": 200,
    "winogrande": 200,
    "mmlu": 60,
    "capitals": 30,
    "instruct": 150,
    "ifeval": 30,
    "humaneval": 30,
    "tool-json": 18,
    "gsm8k": 24,
    "mmlu-pro": 10,
    "aime": 2,
    "creativity": 4,
    "smoke-chat": 1,
    "needle:longest=1024": 3,
    "battery-described": 3,
    "battery-symptom": 3,
    "devbench": 6,
    "desktop-django-wrap": 1,
    "patch-from-failure": 1,
    "endpoint-python-correctness": 1,
    "python-regression-fix": 1,
    "django-dashboard-regression-fix": 1,
    "mini-project-completion": 1,
    "regression-tests": 1,
    PROSE: 1,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder")
    parser.add_argument("tasks", nargs="*", default=list(SAMPLES))
    options = parser.parse_args()
    os.environ.setdefault("TRYOUTS_DATA", str(SHARED / "datasets"))
    models = [f"{size}={smollm2(size, 'Q4_0')}" for size in SIZES]
    for task in options.tasks:
        began = time.monotonic()
        settings = tryouts.Settings(context=CONTEXT, max_tokens=PROSE_CAP if task == PROSE else CAP)
        result = tryouts.run(models, task, limit=SAMPLES[task], settings=settings, store=options.folder)
        scores = [f"{100 * each.score.mean:.0f}" if each.score else "none" for each in result.summaries]
        pairs = [*pairwise(SIZES), SIZES[::2]]
        verdicts = [tryouts.compare(*pair, tasks=task, store=options.folder).verdict for pair in pairs]
        print(task, SAMPLES[task], *scores, *verdicts, f"{time.monotonic() - began:.0f} s", sep=" | ", flush=True)


if __name__ == "__main__":
    main()
