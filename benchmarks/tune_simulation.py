"""How often `tryouts tune` claims a gain among equal flags, and finds the best of unequal ones, on a simulated machine.

python benchmarks/tune_simulation.py
"""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests/support"))
from simulated_tuning import STEPS, Machine, landscape

RUNS = 1000

if __name__ == "__main__":
    for noise, drift in ((0.02, 0), (0.02, 0.01), (0.05, 0), (0.1, -0.02)):
        claims = sum(bool(Machine(lambda _: 4, seed, noise, drift).tune(STEPS)) for seed in range(RUNS))
        near = 0
        for seed in range(RUNS):
            seconds, best_s = landscape(seed)
            near += seconds(Machine(seconds, seed, noise, drift).tune(STEPS)) <= 1.05 * best_s
        print(
            f"noise {noise:.0%}, drift {drift:+.0%}: false claims {claims / RUNS:.1%}, near the best {near / RUNS:.1%}"
        )
