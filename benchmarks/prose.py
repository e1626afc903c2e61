"""For each prose task: the time to generate its default cases, its chance level, and what blind replies score."""

import argparse
import time
from statistics import fmean

from tryouts import Catalog, grade
from tryouts.kit.prose import SHARES, examples
from tryouts.kit.stories import chance_score

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--seeds", type=int, default=200)
parser.add_argument("--difficulty", type=int, default=2)
options = parser.parse_args()

catalog = Catalog()
for task in catalog.members("prose"):
    seconds, scores = [], {}
    for seed in range(options.seeds):
        began = time.process_time()
        cases = catalog.load(f"{task}:difficulty={options.difficulty}", seed).cases
        seconds.append(time.process_time() - began)
        for case in cases:
            guessing = sum(share * chance_score(case.data[section].values()) for section, share in SHARES.items())
            scores.setdefault("chance", []).append(guessing)
            for example in examples(case):
                scores.setdefault(example.name, []).append(grade(case, example.attempt).value)
    print(f"{task}: {fmean(seconds):.2f} s of CPU to generate, {max(seconds):.2f} s at worst")
    for name, values in scores.items():
        print(f"  {name}: {fmean(values):.1%}, at most {max(values):.1%}")
