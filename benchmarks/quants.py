"""How often `pick --quants` chooses a quant that is outside the margin, on made-up ladders of seven.

python benchmarks/quants.py [CASES]
"""

import sys
from pathlib import Path

import numpy as np

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests/support"))
from simulation import LADDERS, ladder_passes, replay_ladder

MARGIN, SEARCHES = 0.05, 300

if __name__ == "__main__":
    cases = int(sys.argv[1]) if len(sys.argv) > 1 else 300
    for name, gaps in LADDERS.items():
        rng, good = np.random.default_rng(0), [rung for rung, gap in enumerate([*gaps, 0]) if gap <= MARGIN]
        choices = np.array([replay_ladder(ladder_passes(rng, cases, gaps), MARGIN)[0] for _ in range(SEARCHES)])
        wrong, smallest = np.isin(choices, good, invert=True).mean(), (choices == good[0]).mean()
        print(f"{name}: {wrong:.1%} wrong, {smallest:.0%} the smallest good one", flush=True)
