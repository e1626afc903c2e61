"""What tryouts adds around one attempt of Pi, on a server that answers at once, and what a sandbox costs to start.

python benchmarks/agent.py
"""

import json
import os
import subprocess
import tempfile
import time
from pathlib import Path
from statistics import median

from harness import TRYOUTS, measure, reference_server

from tryouts.sandbox.run import run_sandboxed
from tryouts.sandbox.toolchains import node, npm_packages, python
from tryouts.solvers.pi import FLAGS, KIT

TRIES = 7


def pi_alone_s(url: str) -> float:
    """Time Pi by itself, with the same flags and a fresh configuration but no sandbox, gateway or grader."""
    with tempfile.TemporaryDirectory() as folder:
        provider = {"baseUrl": url, "api": "openai-completions", "apiKey": "none", "models": [{"id": "reference"}]}
        Path(folder, "models.json").write_text(json.dumps({"providers": {"local": provider}}))
        command = [node().program, npm_packages(KIT).path[0] / "pi", *FLAGS, "--model", "local/reference"]
        environment = os.environ | {"PI_CODING_AGENT_DIR": folder, "TMPDIR": folder}
        began = time.perf_counter()
        subprocess.run(command, input=b"Repair it.", cwd=folder, env=environment, capture_output=True, check=True)
        return time.perf_counter() - began


def whole_command_s(url: str) -> float:
    with tempfile.TemporaryDirectory() as folder:
        return measure([*TRYOUTS, "run", url, "--tasks", "bugfix-history", "--limit", 1], folder).wall_s


def sandbox_ms() -> float:
    began = time.perf_counter()
    run_sandboxed(["true"], toolchains=[python(), node()])
    return (time.perf_counter() - began) * 1000


if __name__ == "__main__":
    with reference_server("--ttft-ms", 0, "--token-ms", 0, "--tokens", 3) as reference:
        whole_command_s(reference)  # installs what is missing
        pairs = [(pi_alone_s(reference), whole_command_s(reference)) for _ in range(TRIES)]
    alone, whole = map(median, zip(*pairs, strict=True))
    print(f"Pi alone: {alone:.2f} s")
    print(f"tryouts run, from its start to the graded table: {whole:.2f} s, which is {whole - alone:.2f} s more")
    print(f"A sandbox, from its start to its end: {median(sandbox_ms() for _ in range(100)):.0f} ms")
