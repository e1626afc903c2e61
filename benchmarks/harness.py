"""What the benchmarks share: the reference server, a table of sums, and the cost of a whole command."""

import json
import os
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from typing import NamedTuple

SHARED = Path(__file__).resolve().parents[2] / "shared"
REFSERVER = Path(__file__).resolve().parents[1] / "tests/support/refserver.py"
TRYOUTS = [sys.executable, "-m", "tryouts"]


class Cost(NamedTuple):
    wall_s: float
    cpu_s: float
    peak_mb: float

    def __str__(self) -> str:
        return f"{self.wall_s:.2f} s, {self.cpu_s:.2f} s CPU, {self.peak_mb:.0f} MB"


# A child's peak memory starts at its parent's, so a small process does the measuring.
_METER = """
import os, subprocess, sys, time
began = time.perf_counter()
process = subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
_, status, usage = os.wait4(process.pid, 0)
print(status, time.perf_counter() - began, usage.ru_utime + usage.ru_stime, usage.ru_maxrss)
"""


def measure(command: Sequence[object], folder: Path | str | None = None, **environment: str) -> Cost:
    """Run a command and return its time, CPU and peak memory, with bytecode caches on as users have them."""
    inherited = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    meter = [sys.executable, "-S", "-c", _METER, *map(str, command)]
    status, wall_s, cpu_s, peak = map(
        float, subprocess.check_output(meter, cwd=folder, env=inherited | environment).split()
    )
    if status:
        sys.exit(f"This failed: {' '.join(map(str, command))}")
    return Cost(wall_s, cpu_s, peak / (1e6 if sys.platform == "darwin" else 1e3))


def typical(costs: Sequence[Cost]) -> Cost:
    """Return the median of each figure."""
    return Cost(*map(median, zip(*costs, strict=True)))


def in_turns(timings: Mapping[str, Callable[[], Cost]], rounds: int) -> dict[str, Cost]:
    """Return each timing's median cost. They take turns, so that a change in the machine's load affects all alike."""
    costs = [{name: timing() for name, timing in timings.items()} for _ in range(rounds)]
    return {name: typical([turn[name] for turn in costs]) for name in timings}


def write_sums(path: Path, cases: int) -> None:
    with path.open("w") as file:
        for n in range(cases):
            prompt = f"A depot holds {n} crates and receives {n % 97} more. How many crates does it hold now?"
            print(json.dumps({"prompt": prompt, "expected": str(n + n % 97)}), file=file)


@contextmanager
def reference_server(*arguments: object) -> Iterator[str]:
    """Start the reference server, and yield its URL."""
    command = [sys.executable, REFSERVER, *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server.stdout.readline().strip()
        finally:
            server.kill()
