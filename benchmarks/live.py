"""What `--open` adds to the CPU time of a run of two real models, for so many seconds: python benchmarks/live.py [120]

The machine's speed varies by more than that. So only tryouts' own process is compared, with and without, and the
difference is set against the whole run with its servers. No browser is started.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from harness import write_sums

import tryouts

METERED = """
import atexit, os
from tryouts.cli import main
atexit.register(lambda: print(sum(os.times()[:2]), sum(os.times()[:4])))
main()
"""


def cpu_seconds(models: list[Path], seconds: int, *options: str) -> tuple[float, float]:
    """Return the CPU time of tryouts itself, and with the servers that it started."""
    with tempfile.TemporaryDirectory() as folder:
        write_sums(Path(folder, "sums.jsonl"), 2000)
        run = ["run", *models, "--tasks", "sums.jsonl", "--max-tokens", "48", "--budget", f"{seconds}s", *options]
        environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
        said = subprocess.check_output(
            [sys.executable, "-c", METERED, *run], cwd=folder, env=environment | {"BROWSER": "true"}, text=True
        )
    own, whole = map(float, said.splitlines()[-1].split())
    return own, whole


if __name__ == "__main__":
    models, seconds = tryouts.demo_models(), int(sys.argv[1]) if sys.argv[1:] else 120
    (plain, whole), (live, _) = cpu_seconds(models, seconds), cpu_seconds(models, seconds, "--open")
    print(f"tryouts takes {plain:.2f} s of {whole:.1f} s of CPU, and {live:.2f} s with --open")
    print(f"The live page adds {(live - plain) / whole:.1%}")
