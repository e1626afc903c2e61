"""How a job scales over workers and replicas, and what a case costs its coordinator. All on loopback.

python benchmarks/cluster.py scaling --seconds 120        a two-minute job on one, and on four
python benchmarks/cluster.py cost --sizes 10000 100000    CPU and memory, on servers that answer at once
"""

import argparse
import re
import subprocess
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from os import environ
from pathlib import Path

import psutil
from harness import TRYOUTS, Cost, measure, reference_server, write_sums


@contextmanager
def background_command(pattern: str, *arguments: object) -> Iterator[tuple[psutil.Process, str]]:
    """Start a tryouts command, and yield its process and the first group of `pattern` once its output matches."""
    with subprocess.Popen([*TRYOUTS, *map(str, arguments)], stdout=subprocess.PIPE, text=True) as process:
        try:
            found = next(filter(None, (re.search(pattern, line) for line in process.stdout)))
            yield psutil.Process(process.pid), found[1]
        finally:
            process.kill()


@contextmanager
def running_cluster(urls: list[str]) -> Iterator[tuple[psutil.Process, list[str]]]:
    """Start a cluster with a worker for each URL. Yield the scheduler and the arguments that send a run to it."""
    with ExitStack() as stack:
        scheduler, address = stack.enter_context(
            background_command(r"worker (\S+)", "cluster", "--host=127.0.0.1", "--port=0")
        )
        for n, url in enumerate(urls):
            stack.enter_context(
                background_command("(joined)", "worker", address, f"reference={url}", "--name", f"worker-{n}")
            )
        yield scheduler, ["reference", "--cluster", address]


def measure_run(candidate: list[str], cases: int) -> Cost:
    with tempfile.TemporaryDirectory() as folder:
        write_sums(Path(folder, "sums.jsonl"), cases)
        return measure([*TRYOUTS, "run", *candidate, "--tasks", "sums.jsonl"], folder)


def print_scaling(seconds: int, kinds: list[str]) -> None:
    """Time whole runs on one machine and on four. Each server makes one reply at a time, in half a second."""

    def timed(kind: str, count: int) -> float:
        with ExitStack() as stack:
            urls = [stack.enter_context(reference_server("--ttft-ms", 500, "--slots", 1)) for _ in range(count)]
            candidate = stack.enter_context(running_cluster(urls))[1] if kind == "workers" else [",".join(urls)]
            return measure_run(candidate, 2 * seconds).wall_s

    with ThreadPoolExecutor(2 * len(kinds)) as threads:  # they mostly wait, so they can share the machine
        ones = {kind: threads.submit(timed, kind, 1) for kind in kinds}
        fours = {kind: timed(kind, 4) for kind in kinds}
    for kind in kinds:
        one_s, four_s = ones[kind].result(), fours[kind]
        print(f"{kind:<8}  one {one_s:.1f} s, four {four_s:.1f} s: {one_s / four_s:.2f} times as fast")


def print_coordinator_cost(sizes: list[int]) -> None:
    with (
        reference_server("--tokens", 64, "--tokens-per-chunk", 64, "--slots", 32) as url,
        running_cluster([url]) as found,
    ):
        scheduler, candidate = found
        for cases in sizes:
            before_s = sum(scheduler.cpu_times()[:2])
            own = measure_run(candidate, cases)
            scheduler_s, scheduler_mb = sum(scheduler.cpu_times()[:2]) - before_s, scheduler.memory_info().rss / 1e6
            print(f"{cases:>7,} cases  run {own}; scheduler {scheduler_s:.2f} s CPU, {scheduler_mb:.0f} MB", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", nargs="?", choices=["scaling", "cost"], help="by default, both")
    parser.add_argument("--seconds", type=int, default=60, help="of the job, on one server")
    parser.add_argument("--kinds", nargs="+", default=["workers", "replicas"], choices=["workers", "replicas"])
    parser.add_argument("--sizes", nargs="+", type=int, default=[1_000, 10_000])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        environ.update(TRYOUTS_CREDENTIALS=f"{folder}/cluster.pem", TRYOUTS_PORTS="", TRYOUTS_CACHE=f"{folder}/cache")
        with background_command("(worker)", "cluster", "--host=127.0.0.1", "--port=0"):
            pass  # it makes the credentials, which the clusters then share
        if options.what != "cost":
            print_scaling(options.seconds, options.kinds)
        if options.what != "scaling":
            print_coordinator_cost(options.sizes)


if __name__ == "__main__":
    main()
