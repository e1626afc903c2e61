import csv
import json
import os
import signal
import subprocess
import sys
import urllib.request
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from scripted import Scripted, llama_props

import tryouts
from tryouts.models.llama.programs import require_llama

# No test goes to GitHub. llama.cpp is compiled, once, unless one is on the PATH or in the cache.
os.environ.setdefault("TRYOUTS_LLAMA_RELEASES", "")
# Some tests press Ctrl-C, which a shell's background jobs start by ignoring.
signal.signal(signal.SIGINT, signal.default_int_handler)

TESTS = Path(__file__).resolve().parent
SHARED = TESTS.parents[1] / "shared"

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=60, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    """Each test has its own working folder, and so its own store and tryouts.toml."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TRYOUTS_PORTS", "")  # so that no test looks for models on a server that it did not start


@pytest.fixture(scope="session")
def fixtures():
    return TESTS / "fixtures"


@pytest.fixture(scope="session")
def shared():
    """The folder beside the clone that holds public data sets and other tools' real files. Skip without it."""
    if not SHARED.is_dir():
        (pytest.fail if os.environ.get("TRYOUTS_REQUIRE_SHARED") else pytest.skip)(f"{SHARED} is missing")
    return SHARED


@pytest.fixture
def cli():
    """Run the command line, and check its exit status and that it shows no traceback."""

    def run(*arguments, code=0, **options):
        command = [sys.executable, "-m", "tryouts", *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, encoding="utf-8", stdin=subprocess.DEVNULL, **options)
        assert "Traceback" not in done.stderr, done.stderr
        assert done.returncode == code, done.stdout + done.stderr
        return done

    return run


@pytest.fixture
def scripted():
    servers = []

    def start(*arguments, **options):
        servers.append(Scripted(*arguments, **options))
        return servers[-1]

    yield start
    for server in servers:
        server.stop()


@pytest.fixture
def stand_in(tmp_path, monkeypatch):
    """Put `stand_in.py` on the PATH as llama-server, and return its path there."""
    if sys.platform == "win32":
        pytest.skip("the stand-in is started by a shell script")
    (server := tmp_path / "bin/llama-server").parent.mkdir()
    server.write_text(f'#!/bin/sh\nexec "{sys.executable}" "{TESTS}/support/stand_in.py" "$@"\n')
    server.chmod(0o755)
    monkeypatch.setenv("PATH", f"{server.parent}{os.pathsep}{os.environ['PATH']}")
    return server


class ReferenceServer:
    def __init__(self, url):
        self.url = url

    def stats(self):
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(self.url.removesuffix("/v1") + "/stats") as response:
            return json.load(response)


@pytest.fixture(scope="session")
def refserver_script():
    return TESTS / "support/refserver.py"


@pytest.fixture
def refserver(refserver_script, tmp_path):
    """Start the reference server, whose timing and faults are known. `answers` maps prompts to replies."""
    processes = []

    def start(*arguments, answers=None):
        if answers:
            path = tmp_path / f"answers-{len(processes)}.jsonl"
            path.write_text("".join(json.dumps({"match": k, "reply": v}) + "\n" for k, v in answers.items()))
            arguments = (*arguments, "--answers", path)
        command = [sys.executable, refserver_script, *map(str, arguments)]
        processes.append(subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True))
        return ReferenceServer(processes[-1].stdout.readline().strip())

    yield start
    for process in processes:
        process.kill()
        process.communicate()


@pytest.fixture
def named(scripted):
    """Start a scripted llama.cpp for each responder, and return them as named candidates."""

    def start(**responders):
        start.servers = {name: scripted(respond, routes=llama_props()) for name, respond in responders.items()}
        return [f"{name}={server.url}" for name, server in start.servers.items()]

    return start


@pytest.fixture
def table(tmp_path):
    """Write a table of questions from pairs of prompt and expected value."""

    def write(rows, name="questions.csv", header=("prompt", "expected")):
        with (tmp_path / name).open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([header, *rows])
        return tmp_path / name

    return write


@pytest.fixture(scope="session")
def llama_cpp():
    """Install llama.cpp before the test, since compiling it would outlast the test's timeouts."""
    return require_llama("server")


@pytest.fixture(scope="session")
def small_model(llama_cpp):
    """SmolLM2-135M-Instruct as a Q8_0 GGUF, with llama.cpp installed."""
    return tryouts.demo_models(quants=["Q8_0"])[0]
