"""How often `pick --quants` chooses a quant that is outside the margin, on made-up ladders of seven.

It then shows what giving up on a quant saves and loses, on a table of 1,000 cases.

python benchmarks/quants.py [CASES]
"""

import sys
from pathlib import Path

import numpy as np

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests/support"))
from simulation import LADDERS, ladder_passes, replay_bar, replay_ladder

MARGIN, SEARCHES = 0.05, 300

if __name__ == "__main__":
    cases = int(sys.argv[1]) if len(sys.argv) > 1 else 300
    for name, gaps in LADDERS.items():
        rng, good = np.random.default_rng(0), [rung for rung, gap in enumerate([*gaps, 0]) if gap <= MARGIN]
        choices = np.array([replay_ladder(ladder_passes(rng, cases, gaps), MARGIN)[0] for _ in range(SEARCHES)])
        wrong, smallest = np.isin(choices, good, invert=True).mean(), (choices == good[0]).mean()
        print(f"{name}: {wrong:.1%} wrong, {smallest:.0%} the smallest good one", flush=True)
    for gap in (0, 0.01, 0.02, MARGIN):
        rng = np.random.default_rng(0)
        tables = [ladder_passes(rng, 1000, [gap]) for _ in range(SEARCHES)]
        for gives_up in (False, True):
            sides, run = zip(*(replay_bar(table, MARGIN, 7, gives_up) for table in tables), strict=True)
            print(f"gap {gap:.0%}, {gives_up=}: {sides.count('above')} pass, after {np.mean(run):.0f} cases on average")
