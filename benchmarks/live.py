"""What `--open` adds to the CPU time of a run of two real models, for so many seconds: python benchmarks/live.py [120]

The machine's speed varies by more than that. So only tryouts' own process is compared, with and without, and the
difference is set against the whole run with its servers. So is what Chromium spends on the page once it has loaded.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil
from harness import write_sums
from playwright.sync_api import sync_playwright

import tryouts

METERED = """
import atexit, os
from tryouts.cli import main
atexit.register(lambda: print(sum(os.times()[:2]), sum(os.times()[:4])))
main()
"""


def chromium_seconds() -> float:
    total = 0.0
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            total += sum(process.cpu_times()[:4]) if "chrom" in process.name() else 0
    return total


def watch(entrance: Path, run: subprocess.Popen[str]) -> float:
    """Keep the live page open until the run ends, and return the browser's CPU time."""
    while not entrance.exists() and run.poll() is None:
        time.sleep(0.1)
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto(entrance.as_uri())
        page.wait_for_selector(".racers li")
        time.sleep(2)  # the browser is still starting
        before = chromium_seconds()
        run.wait()
        spent = chromium_seconds() - before
        page.get_by_role("heading", name="Finished").wait_for()
    return spent


def cpu_seconds(models: list[Path], seconds: int, *, is_live: bool) -> tuple[float, float, float]:
    """Return the CPU time of tryouts itself, of it with the servers that it started, and of the browser."""
    with tempfile.TemporaryDirectory() as folder:
        write_sums(Path(folder, "sums.jsonl"), 2000)
        options = ["--tasks", "sums.jsonl", "--max-tokens", "48", "--budget", f"{seconds}s", *["--open"] * is_live]
        command = [sys.executable, "-c", METERED, "run", *models, *options]
        environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
        environment["BROWSER"] = "true"
        with subprocess.Popen(command, cwd=folder, env=environment, stdout=subprocess.PIPE, text=True) as run:
            browser = watch(Path(folder, ".tryouts/live.html"), run) if is_live else 0
            own, whole = map(float, run.communicate()[0].splitlines()[-1].split())
    if run.returncode:
        sys.exit("The run failed.")
    return own, whole, browser


if __name__ == "__main__":
    models, seconds = tryouts.demo_models(), int(sys.argv[1]) if sys.argv[1:] else 120
    plain, whole, _ = cpu_seconds(models, seconds, is_live=False)
    live, _, browser = cpu_seconds(models, seconds, is_live=True)
    print(f"tryouts takes {plain:.2f} s of {whole:.1f} s of CPU, and {live:.2f} s with --open")
    print(f"Chromium takes {browser:.2f} s")
    print(f"The live page adds {(live - plain) / whole:.1%} in tryouts, and {browser / whole:.1%} in the browser")
