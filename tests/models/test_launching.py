"""Servers that tryouts starts: real llama-server, and scripts that misbehave."""

import asyncio
import json
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

import tryouts
from tryouts import Settings
from tryouts.models.candidates import resolve
from tryouts.models.endpoint import open_endpoint
from tryouts.models.launch import free_port, is_listening
from tryouts.models.llama.programs import require_llama
from tryouts.store.candidates import select_candidates
from tryouts.store.database import open_store
from tryouts.util import processes as guard

CAPITALS = [("What is the capital of France?", "Paris"), ("What is the capital of Japan?", "Tokyo")]
QUICK = {"temperature": 0, "max_tokens": 16}


def script(text, name="serve.sh"):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(text)
    return name


def served():
    with open_store() as db:
        return [each.candidate.served for each in select_candidates(db)]


def is_running(pid_file):
    try:
        return psutil.Process(int(Path(pid_file).read_text())).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.fixture
def reference(refserver_script):
    """A shell command that serves on a port of its own choosing."""
    return f"{sys.executable} {refserver_script}"


def test_a_gguf_file_is_served_identified_stopped_and_not_loaded_again_for_nothing(cli, small_model, table):
    arguments = [
        "run",
        small_model,
        "--tasks",
        table(CAPITALS),
        "--temperature",
        0,
        "--server-args",
        "-t 1",
        "--context",
        1024,
    ]
    first, again = cli(*arguments), cli(*arguments)

    assert "100.0%" in first.stdout
    assert again.stdout == first.stdout.replace("0 reused from the store, 2 new", "2 reused from the store, 0 new")
    assert ("Starting" in first.stderr, "Starting" in again.stderr) == (True, False)
    [model] = served()
    assert (model.runtime, model.quant, model.context, len(model.weights_sha256)) == ("llama.cpp", "Q8_0", 1024, 64)
    assert model.arguments == ("LLAMA_ARG_CTX_SIZE 1024", "-t 1")


def test_a_script_runs_from_its_folder_and_its_own_flags_win(small_model, table):
    script("llama-server -m model.gguf -t 1 -c 1024 -np 4 --api-key hunter22 | cat", "scripts/smol.sh")
    Path("scripts/model.gguf").symlink_to(small_model)
    result = tryouts.run("smol", table(CAPITALS), script_dir="scripts", settings=Settings(context=4096, **QUICK))

    assert (result.ok, result.summaries[0].candidate) == (True, "smol")
    assert [row.expected in row.reply for row in tryouts.rows()] == [True, True]
    assert (served()[0].context, served()[0].slots) == (256, 4)
    assert b"hunter22" not in Path(".tryouts/results.sqlite").read_bytes()


def test_real_slots_that_run_out_of_shared_context_cost_no_case(small_model, table):
    prompts = [(f"{n}: " + "The sea is wide and blue. " * 35 + "Tell a story.", "") for n in range(4)]
    settings = Settings(context=512, server_args=("-t", "1"), extra={"ignore_eos": True}, **QUICK)
    tryouts.run(small_model, table(prompts), settings=settings)

    assert [row.output_tokens for row in tryouts.rows()] == [16] * 4


def test_a_reasoning_budget_and_its_message_reach_real_llama_server(small_model, fixtures, table):
    template = ("--chat-template-file", str(fixtures / "captures/llama-server/think.jinja"), "-t", "1")
    settings = Settings(
        reasoning_budget=3, reasoning_budget_message="Enough.", server_args=template, context=512, **QUICK
    )
    tryouts.run(small_model, table(CAPITALS[:1]), settings=settings)

    assert next(tryouts.rows()).reasoning.strip().endswith("Enough.")
    assert not any("/" in argument for argument in served()[0].arguments)


def test_a_server_that_dies_is_reported_with_its_log_and_the_others_still_run(cli, reference, table):
    Path("broken.gguf").write_text("not weights")
    script("echo 'cudaMalloc failed: out of memory' >&2; exit 3", "huge.sh")
    done = cli("run", "broken.gguf", "huge.sh", script(reference), "--tasks", table(CAPITALS), code=1)

    assert all(text in done.stderr for text in ("failed to load model", "exit status 3", "smaller quant", "cudaMalloc"))
    assert "2 completed" in done.stdout


def test_a_server_that_dies_during_the_run_is_reported_with_its_log(reference, table):
    class Crash(tryouts.Progress):
        def advance(self):
            if is_running("pid"):
                os.kill(int(Path("pid").read_text()), signal.SIGKILL)

    name = script(f"echo $$ > pid; echo last words; exec {reference} --slots 1")
    failure = tryouts.run(name, table([*CAPITALS, ("Q", "1")]), progress=Crash()).failures["serve"]
    assert all(text in failure for text in ("ended during the run", "out of memory", "last words"))


def test_loading_has_its_own_timeout(table):
    result = tryouts.run(
        script("echo $$ > pid; trap '' TERM; sleep 600"), table(CAPITALS), settings=Settings(load_timeout_s=1)
    )

    assert "--load-timeout" in result.failures["serve"]
    assert not is_running("pid")


def test_another_program_on_the_port_is_never_measured(cli, scripted, reference, table):
    other = scripted()
    name = script(f"{reference} --port {other.url.split(':')[2].removesuffix('/v1')} 2>&1 | tail -1; exit 1")

    assert "address already in use" in cli("run", name, "--tasks", table(CAPITALS), code=1).stderr
    assert "Another program" in cli("run", name, "--tasks", table(CAPITALS), "--server-url", other.url, code=1).stderr
    assert other.requests == []


def test_one_model_is_loaded_at_a_time(reference, table):
    second = script(f"kill -0 $(cat pid) 2>/dev/null && exit 1; {reference} --model b", "b.sh")
    assert tryouts.run([script(f"echo $$ > pid; exec {reference}"), second], table(CAPITALS)).ok


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_no_server_outlives_tryouts_even_one_that_left_its_script(reference, table, ending):
    name = script(f"setsid sh -c 'echo $$ > pid; exec {reference} --ttft-ms 600000' &")
    command = [sys.executable, "-m", "tryouts", "run", name, "--tasks", table(CAPITALS)]
    with subprocess.Popen(command, start_new_session=True, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None and not (Path("pid").exists() and Path("pid").read_text()):
            time.sleep(0.05)
        assert is_running("pid")
        os.killpg(process.pid, ending)
    due = time.monotonic() + 30
    while is_running("pid") and time.monotonic() < due:
        time.sleep(0.05)
    assert not is_running("pid")


def test_a_server_url_gives_a_script_its_port_and_leaves_other_candidates_alone(cli, reference, small_model, table):
    name, url = script(f"{reference} --port $LLAMA_ARG_PORT"), f"localhost:{free_port()}#reference"
    options = ["--server-url", url, "--backend", "vllm", "--max-tokens", 2, "--context", 512, "--load-timeout", 60]

    cli("run", name, small_model, "--tasks", table(CAPITALS[:1]), *options, "--server-args", "-t 1")

    assert sorted(each.runtime for each in served()) == ["llama.cpp", "vllm"]


@pytest.mark.parametrize(("ending", "is_noted"), [("", True), (' "$@"', False)])
def test_arguments_that_a_script_never_reads_are_noted_as_not_applied(reference, table, ending, is_noted):
    tryouts.run(script(reference + ending), table(CAPITALS[:1]), settings=Settings(server_args=("--tokens", "3")))

    assert any("server_args is not applied" in note for note in next(tryouts.rows()).notes) == is_noted


@pytest.mark.parametrize("saved", [b"true\r\n", b"true\rtrue", b"\xef\xbb\xbftrue\n", "true\n".encode("utf-16")])
def test_a_script_that_bash_would_misread_is_refused_with_the_remedy(table, saved):
    Path("serve.sh").write_bytes(saved)

    with pytest.raises(tryouts.UsageError, match="UTF-8, with LF"):
        tryouts.run("serve.sh", table(CAPITALS))


def test_where_orphans_cannot_be_adopted_a_server_that_left_its_script_is_still_ended():
    as_on_macos = f"import sys, {guard.__name__} as guard; sys.platform = 'darwin'; guard.run_guard(sys.argv[1:])"
    command = [sys.executable, "-c", as_on_macos, "bash", "-c", "sleep 600 & echo $! > pid"]

    with subprocess.Popen(command, stdin=subprocess.PIPE) as process:
        process.wait()

    with suppress(psutil.NoSuchProcess):
        psutil.wait_procs([psutil.Process(int(Path("pid").read_text()))], timeout=0.5)
    assert not is_running("pid")


def test_a_router_loads_one_model_at_a_time_and_each_is_identified(small_model, table):
    Path("models").mkdir()
    for name in ("a-Q8_0", "b-Q8_0"):
        Path(f"models/{name}.gguf").symlink_to(small_model)
    Path("models/broken.gguf").write_text("not weights")
    port, told = free_port(), []
    flags = f"--models-dir models --port {port} -t 1 -c 512 --offline".split()

    class Watch(tryouts.Progress):
        note = told.append

    with subprocess.Popen(
        [*require_llama("server"), *flags], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as router:
        try:
            while router.poll() is None and not is_listening(url := f"http://127.0.0.1:{port}"):
                time.sleep(0.05)
            names = [f"{url}#{name}" for name in ("a-Q8_0", "b-Q8_0", "broken")]
            settings = Settings(**QUICK, load_timeout_s=60)
            result = tryouts.run(names, table(CAPITALS[:1]), settings=settings, progress=Watch())
        finally:
            for process in (*psutil.Process(router.pid).children(recursive=True), router):
                with suppress(psutil.NoSuchProcess):
                    process.kill()  # asked politely, it may wait for ever on a model that failed to load

    assert [(each.weights, each.context) for each in served()] == [("a-Q8_0.gguf", 512), ("b-Q8_0.gguf", 512)]
    assert ["could not load broken" in each for each in result.failures.values()] == [True]
    assert not any("also holds" in note for note in told)


def test_a_llama_server_that_tryouts_starts_answers_nobody_else(small_model):
    async def ask_without_the_key():
        async with (
            resolve([small_model], Settings(context=256))[0].connect() as server,
            open_endpoint(server.endpoint.origin) as other,
        ):
            return (await server.identify()).context, await other.ask_object("/props")

    assert asyncio.run(ask_without_the_key()) == (256, {})


def test_a_dry_run_starts_nothing(cli, table):
    done = cli("run", script("touch started"), "--tasks", table(CAPITALS), "--reasoning-budget", 64, "--dry-run")

    assert "LLAMA_ARG_THINK_BUDGET=64 bash serve.sh" in done.stdout
    assert not Path("started").exists()


def test_hub_weights_are_chosen_by_quant_and_cached(cli, small_model, table):
    from hub import model_hub

    with model_hub("org/smol-GGUF", {"smol-Q8_0.gguf": small_model, "smol-Q2_K.gguf": small_model}) as url:
        environment = os.environ | {
            "HF_ENDPOINT": url,
            "HF_HOME": str(Path("hub").absolute()),
            "HF_HUB_DISABLE_XET": "1",
        }
        options = ["--tasks", table(CAPITALS), "--temperature", 0, "--server-args", "-t 1", "--context", 512]
        assert "Q2_K, Q8_0" in cli("run", "hf:org/smol-GGUF", *options, env=environment, code=2).stderr
        cli("run", "hf:org/smol-GGUF:q8_0", *options, env=environment)

    offline = cli("run", "hf:org/smol-GGUF:q8_0", *options, env=environment | {"HF_HUB_OFFLINE": "1"})
    assert "100.0%" in offline.stdout
    assert json.loads(cli("results", "--json").stdout)[0]["candidate"] == "smol-GGUF:q8_0"


@pytest.mark.skipif(sys.platform == "win32", reason="no process lingers there")
def test_a_model_whose_end_the_router_missed_is_not_waited_for(scripted, table):
    entry = {"id": "broken", "owned_by": "llamacpp", "status": {"value": "unloaded"}}

    class Router(dict):
        def get(self, path):
            if path == "/models/load":
                entry["status"]["value"] = "loading"
            return super().get(path)

    server = scripted()
    server.routes = Router({"/v1/models": {"data": [entry]}, "/models/load": {}, "/models/unload": {}})
    with subprocess.Popen(["false"]):  # a child of the server's process, not yet waited for
        result = tryouts.run(server.url, table(CAPITALS), settings=Settings(load_timeout_s=10))

    assert ["could not load broken" in each for each in result.failures.values()] == [True]
