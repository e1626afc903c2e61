"""What is on the machine. The home folder is a made-up one, and only ports of our own servers are tried."""

import asyncio
import json
import os
import socket
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest
from scripted import llama_props

from tryouts.models import memory
from tryouts.models.doctor import estimate_fit
from tryouts.models.inventory import FoundModel, find_models
from tryouts.models.llama.limits import gpu_note, handicaps, vector_note

GIB = 2**30
CONFIG = {"architectures": ["LlamaForCausalLM"], "num_hidden_layers": 2, "num_attention_heads": 4, "hidden_size": 32}


@pytest.fixture
def home(tmp_path, monkeypatch):
    for name in ("OLLAMA_MODELS", "OLLAMA_HOST", "HF_HUB_CACHE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("HF_HOME", str(tmp_path / "hf"))
    monkeypatch.setenv("OLLAMA_MODELS", str(tmp_path / "ollama"))
    monkeypatch.setenv("TRYOUTS_CACHE", str(tmp_path / "cache"))

    def write(name, content="weights"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content if isinstance(content, str) else json.dumps(content))

    return write


def ports(monkeypatch, *servers):
    monkeypatch.setenv("TRYOUTS_PORTS", ",".join(str(urlsplit(each.url).port) for each in servers))


def test_models_are_found_wherever_they_are_kept(home, cli, scripted, monkeypatch, tmp_path):
    layer = {"mediaType": "application/vnd.ollama.image.model", "digest": "sha256:0", "size": 9000 * GIB}
    home("ollama/manifests/registry.ollama.ai/library/giant/405b", {"layers": [layer]})
    home("ollama/manifests/registry.ollama.ai/library/nomic-embed-text/latest", {"layers": [layer]})
    for name in ("big-00001-of-00002.gguf", "big-00002-of-00002.gguf", "mmproj-F16.gguf"):
        home(f".lmstudio/models/org/big/{name}")
    home("hf/hub/models--org--m-GGUF/snapshots/c/m-Q4_K_M.gguf")
    for repo, more in {"m": {}, "m-4bit": {"quantization": {}}, "bert": {"architectures": ["BertModel"]}}.items():
        home(f"hf/hub/models--org--{repo}/snapshots/c/config.json", CONFIG | more)
        home(f"hf/hub/models--org--{repo}/snapshots/c/model.safetensors")
    ports(monkeypatch, server := scripted(routes=llama_props()))

    models = {each["found"]["candidate"]: each for each in json.loads(cli("doctor", "--json").stdout)["models"]}

    split = str(tmp_path / ".lmstudio/models/org/big/big-00001-of-00002.gguf")
    hub = {"hf:org/m-GGUF:Q4_K_M", "transformers:org/m", "mlx:org/m-4bit"}
    assert models.keys() == {f"{server.url}#scripted", "ollama:giant:405b", split, *hub}
    assert models[split]["found"]["weights_bytes"] == 2 * len("weights")
    assert models["transformers:org/m"]["found"]["kv_cache_bytes"] == 2 * 2 * 32768 * 2 * 32
    assert (models["ollama:giant:405b"]["fits"], models[split]["fits"] != "no") == ("no", True)
    assert not server.requests


@pytest.mark.parametrize(
    "damage",
    [
        "[" * 100_000,
        {"layers": [1], "text_config": 5},
        {"layers": [{"mediaType": "application/vnd.ollama.image.model", "size": "big"}]},
        CONFIG | {"num_hidden_layers": 1e308, "num_key_value_heads": "many"},
    ],
    ids=range(4),
)
def test_a_damaged_file_hides_no_other_model(home, damage):
    for name in ("ollama/manifests/a/b/c/d", ".lmstudio/models/org/m/config.json"):
        home(name, damage)
    home(".lmstudio/models/org/m/model.safetensors")
    home(".lmstudio/models/org/sound/sound.gguf", "GGUF" + "\x03" * 20 + "\0" * 3_000_000)

    assert any(each.candidate.endswith("sound.gguf") for each in asyncio.run(find_models()))


def test_a_bare_machine_is_told_how_to_get_each_thing_and_nothing_is_installed(home, cli, tmp_path):
    shown = cli("doctor", env=os.environ | {"PATH": ""}).stdout

    assert "conda-forge" in next(line for line in shown.splitlines() if line.startswith("Ollama"))
    assert "tryouts demo" in shown and not any((tmp_path / "cache/programs").iterdir())
    assert "tryouts demo" in cli("run", code=2).stderr


def test_with_no_candidate_and_nobody_to_ask_the_error_lists_them_and_a_mute_port_is_passed_over(
    home, cli, scripted, monkeypatch
):
    server = scripted(models=("a", "b"))
    with socket.create_server(("127.0.0.1", 0)) as mute:
        monkeypatch.setenv("TRYOUTS_PORTS", f"{mute.getsockname()[1]},{urlsplit(server.url).port}")

        assert f"2  {server.url}#b" in cli("run", code=2).stderr


def test_at_a_terminal_the_user_chooses_by_number(home, scripted, table, monkeypatch):
    pty = pytest.importorskip("pty")
    ports(monkeypatch, server := scripted(models=("a", "b", "c")))
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"9\n1 3\n")

    command = [sys.executable, "-m", "tryouts", "run", "--tasks", table([("Say ok.", "ok")])]
    done = subprocess.run(command, stdin=terminal, capture_output=True, text=True)
    os.close(keyboard), os.close(terminal)

    assert "from 1 to 3" in done.stderr and done.returncode == 0
    assert [request["model"] for request in server.requests] == ["a", "c"]


@pytest.mark.parametrize(
    ("weights", "vram", "fits"),
    [
        (4, 12, "on the GPU"),
        (10, 12, "partly on the GPU"),
        (4, 0, "in memory"),
        (10, 0, "with a smaller --context"),
        (13, 0, "no"),
    ],
)
def test_a_model_fits_with_its_kv_cache_in_three_quarters_of_the_memory(weights, vram, fits, home, monkeypatch):
    monkeypatch.setattr(memory.psutil, "virtual_memory", lambda: SimpleNamespace(total=16 * GIB))
    monkeypatch.setattr(memory, "total_vram_bytes", lambda: vram * GIB)
    monkeypatch.setattr(memory, "weights_bytes", lambda _: weights * GIB)
    home("m/config.json", CONFIG | {"num_hidden_layers": 32, "hidden_size": 1024})  # a cache of 4 GiB

    assert estimate_fit(FoundModel("transformers:m", "", weights * GIB, path="m")).fits == fits


def test_the_kv_cache_of_a_real_model_is_what_llama_cpp_allocates(small_model):
    sized = estimate_fit(FoundModel("m", "", 1, path=str(small_model)))

    assert sized.found.kv_cache_bytes == 720 * 2**20  # its log's figure for the default context


def test_a_build_without_the_cpus_vector_instructions_is_named():
    plain = "I system_info: n_threads = 2 / 2 | CPU : SSE3 = 1 | LLAMAFILE = 1 | OPENMP = 1 |"

    assert "AVX2" in vector_note(plain, {"avx", "avx2"})
    assert vector_note(plain + " AVX = 1 | AVX2 = 1 |", {"avx", "avx2"}) is None
    assert vector_note(plain, {"sse3"}) is vector_note("", {"avx2"}) is None


def test_a_build_that_sees_no_gpu_is_named():
    listing = "Available devices:\n  BLAS: MKL (0 MiB, 0 MiB free)\n"

    assert "cannot use the RTX 4090" in gpu_note(listing, "RTX 4090")
    assert gpu_note(listing + "  CUDA0: RTX 4090 (24080 MiB, 23000 MiB free)\n", "RTX 4090") is None
    assert gpu_note("error: invalid argument: --list-devices", "RTX 4090") is None


@pytest.mark.skipif(
    sys.platform != "linux" or "avx2" not in Path("/proc/cpuinfo").read_text(), reason="needs AVX2 on Linux"
)
def test_a_build_is_asked_what_it_can_use(tmp_path):
    program = tmp_path / "llama-server"
    program.write_text("#!/bin/sh\necho 'system_info: n_threads = 2 | CPU : SSE3 = 1 |' >&2; exit 1\n")
    program.chmod(0o755)

    assert "AVX2" in handicaps((str(program),))[0]
