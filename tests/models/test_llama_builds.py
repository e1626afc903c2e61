"""Which llama.cpp is used, how one is got, and what a build that cannot use the machine may claim.

The stand-in for GitHub names and packs its files as llama.cpp's release workflow does.
"""

import csv
import hashlib
import http.server
import io
import json
import os
import platform
import shutil
import sys
import tarfile
import threading
import zipfile
from pathlib import Path

import pytest
from msgspec.structs import replace
from scripted import stream

import tryouts
from tryouts import Settings
from tryouts.machine import hardware
from tryouts.models.llama import compile, limits, programs, release
from tryouts.models.llama.programs import require_llama, without_compiling
from tryouts.models.server import Server
from tryouts.records.machine import Gpu

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the stand-ins are shell scripts")

FAST = "echo 'system_info: n_threads = 2 | CPU : AVX = 1 | AVX2 = 1 | DOTPROD = 1 |'; echo 'Available devices:'"
SLOW = "echo 'system_info: n_threads = 2 | CPU : SSE3 = 1 |'"
ON_GPU = f"{FAST}; echo '  CUDA0: RTX 4090 (24080 MiB, 23000 MiB free)'"
BROKEN = "echo 'version GLIBC_2.38 not found' >&2; exit 1"
VARIANTS = [
    *(f"{each}.tar.gz" for each in ("macos-arm64", "macos-x64", "ubuntu-x64", "ubuntu-arm64", "ubuntu-s390x")),
    *(f"ubuntu-{each}-x64.tar.gz" for each in ("vulkan", "cuda-12.8", "cuda-13.5", "rocm-10.0", "sycl-fp16")),
    *(f"win-{each}-x64.zip" for each in ("cpu", "vulkan", "cuda-12.4", "cuda-13.5", "sycl")),
]


def packed(name, top, files):
    data = io.BytesIO()
    if name.endswith(".zip"):
        with zipfile.ZipFile(data, "w") as archive:
            for path, text in files.items():
                archive.writestr(path, text)
        return data.getvalue()
    with tarfile.open(fileobj=data, mode="w:gz") as archive:
        for path, text in files.items():
            member = tarfile.TarInfo(f"{top}/{path}")
            member.size, member.mode = len(text), 0o755
            archive.addfile(member, io.BytesIO(text.encode()))
    return data.getvalue()


class Host:
    """Stands in for GitHub and for PyPI."""

    def __init__(self):
        self.files, self.releases, self.asked = {}, [], []
        host = self

        class Handler(http.server.BaseHTTPRequestHandler):
            def do_GET(self):
                host.asked.append(path := self.path.partition("?")[0])
                body = json.dumps(host.releases).encode() if path == "/releases" else host.files.get(path)
                self.send_response(404 if body is None else 200)
                self.end_headers()
                self.wfile.write(body or b"")

            def log_message(self, *_):
                pass

        self.server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server.server_port}"
        threading.Thread(target=self.server.serve_forever, args=(0.01,), daemon=True).start()

    @property
    def downloads(self):
        return [path[1:] for path in self.asked if path.endswith((".gz", ".zip"))]

    def publish(self, tag, script=FAST, variants=VARIANTS, **by_word):
        """`by_word` gives the variants with that word in their name another script."""
        assets = {}
        for variant in variants:
            text = "#!/bin/sh\n" + next((own for word, own in by_word.items() if word in variant), script)
            name = f"llama-{tag}-bin-{variant}"
            assets[name] = packed(name, f"llama-{tag}", {"llama-server": text, "llama-quantize": text})
            if "cuda" in variant:
                name = f"cudart-llama-bin-{variant}" if "win" in variant else f"cudart-{name}"
                assets[name] = packed(name, name.removesuffix(".tar.gz"), {"libcudart": ""})
        self.files |= {f"/{name}": data for name, data in assets.items()}
        listed = [
            {"name": name, "browser_download_url": f"{self.url}/{name}", "digest": f"sha256:{sha256(data)}"}
            for name, data in assets.items()
        ]
        self.releases.insert(0, {"tag_name": tag, "assets": listed})

    def publish_source(self, body):
        """A project whose three programs run the C statements in `body`."""
        project = (
            "cmake_minimum_required(VERSION 3.14)\nproject(llama C)\n"
            "set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/bin)\n"
            "if (DEFINED ENV{SOURCE_DATE_EPOCH} OR NOT GGML_NATIVE)\n message(FATAL_ERROR generic)\nendif()\n"
        ) + "".join(f"add_executable(llama-{tool} main.c)\n" for tool in ("server", "quantize", "perplexity"))
        sources = {"CMakeLists.txt": project, "main.c": f"#include <stdio.h>\nint main() {{ {body} }}"}
        name = "llama_cpp_python-0.3.10.tar.gz"
        data = packed(name, name[:-7], {f"vendor/llama.cpp/{path}": text for path, text in sources.items()})
        files = [
            {"filename": name, "url": f"/{name}", "hashes": {"sha256": sha256(data)}},
            {"filename": "llama_cpp_python-0.3.9.tar.gz", "url": "/older", "hashes": {"sha256": ""}},
            {"filename": "llama_cpp_python-0.4.0.tar.gz", "url": "/yanked", "hashes": {"sha256": ""}, "yanked": "bad"},
        ]
        self.files |= {f"/{name}": data, "/simple/llama-cpp-python/": json.dumps({"files": files}).encode()}


def sha256(data):
    return hashlib.sha256(data).hexdigest()


def forget():
    """As a new process would."""
    for remembered in (programs._install_once, release._fetch_releases, limits.llama_output, limits._startup_log):
        remembered.cache_clear()


def program(path, text):
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text(f"#!/bin/sh\n{text}\n")
    Path(path).chmod(0o755)
    return str(Path(path).absolute())


@pytest.fixture
def host(tmp_path, monkeypatch):
    """On an x86 machine with AVX2, no GPU, an empty cache, and no llama.cpp of the user's."""
    host = Host()
    monkeypatch.setenv("TRYOUTS_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("TRYOUTS_LLAMA_RELEASES", f"{host.url}/releases")
    monkeypatch.setenv("PIP_INDEX_URL", f"{host.url}/simple")
    without_llama = [each for each in os.get_exec_path() if not any(Path(each).glob("llama*"))]
    monkeypatch.setenv("PATH", os.pathsep.join([str(tmp_path / "bin"), *without_llama]))
    monkeypatch.setattr(platform, "machine", lambda: "x86_64")
    monkeypatch.setattr(limits, "cpu_flags", lambda: {"avx", "avx2"})
    monkeypatch.setattr(hardware, "nvidia_gpus", list)
    monkeypatch.setattr(hardware, "_other_gpus", list)
    monkeypatch.setattr(programs, "conda_program", lambda name, _: Path("generic", name))
    forget()
    yield host
    forget()
    host.server.shutdown()
    host.server.server_close()


@pytest.fixture
def rtx(monkeypatch):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(hardware, "nvidia_gpus", lambda: [Gpu("RTX 4090", 24 << 30)])
    monkeypatch.setattr(hardware, "cuda_version", lambda: (12, 4))
    monkeypatch.setattr(hardware, "cuda_compute_capabilities", lambda: [(8, 9)])


def build_in_use():
    return Path(require_llama("server")[0]).parent.name


needs_compiler = pytest.mark.skipif(not all(map(shutil.which, ["c++", "cmake", "ninja"])), reason="needs a compiler")


def test_the_users_own_wins_also_as_the_single_program(host):
    single = program("bin/llama", "echo 'serve quantize perplexity'")
    assert (require_llama("server"), require_llama("quantize")) == ((single, "serve"), (single, "quantize"))

    own = program("bin/llama-server", SLOW)
    assert require_llama("server") == (own,) and host.asked == []


def test_another_projects_llama_is_passed_over(host):
    program("bin/llama", "echo 'usage: llama {model,stack,download}'")
    host.publish("b100")

    assert build_in_use() == "b100-ubuntu-x64"


def test_the_newest_whole_release_is_downloaded_once(host):
    host.publish("b99")
    host.publish("b100")
    host.publish("b101", variants=VARIANTS[:2])  # still uploading
    host.publish("v1.0.0", variants=[])

    assert build_in_use() == "b100-ubuntu-x64"
    forget()
    assert build_in_use() == "b100-ubuntu-x64"
    assert host.asked == ["/releases", "/llama-b100-bin-ubuntu-x64.tar.gz"]


@pytest.mark.parametrize(
    ("system", "machine", "backend", "cuda", "variant", "files"),
    [
        ("linux", "aarch64", "cpu", None, "ubuntu-arm64", 2),
        ("linux", "x86_64", "rocm", None, "ubuntu-rocm-10.0-x64", 2),
        ("linux", "x86_64", "vulkan", None, "ubuntu-vulkan-x64", 2),
        ("linux", "x86_64", "cuda", ((13, 0), (8, 9)), "ubuntu-cuda-13.5-x64", 3),
        ("linux", "x86_64", "cuda", ((13, 0), (9, 0)), "ubuntu-cuda-12.8-x64", 3),
        ("linux", "x86_64", "cuda", ((13, 5), (6, 1)), "ubuntu-cuda-12.8-x64", 3),
        ("darwin", "arm64", "metal", None, "macos-arm64", 2),
        ("win32", "AMD64", "cpu", None, "win-cpu-x64", 2),
        ("win32", "AMD64", "cuda", ((12, 6), (7, 5)), "win-cuda-12.4-x64", 3),
    ],
)
def test_each_system_gets_its_own_archives(host, monkeypatch, system, machine, backend, cuda, variant, files):
    host.publish("b100")
    with monkeypatch.context() as patch:
        patch.setattr(release, "sys", type("System", (), {"platform": system}))
        patch.setattr(platform, "machine", lambda: machine)
        patch.setattr(hardware, "cuda_version", lambda: cuda[0])
        patch.setattr(hardware, "cuda_compute_capabilities", lambda: [cuda[1]])
        offer = release.newest_release(backend)
    Path("build").mkdir()
    offer.install(Path("build"), Path())

    assert (offer.name, len([*Path("build").iterdir()])) == (f"b100-{variant}", files)


def test_a_gpu_gets_the_first_build_that_proves_it_can_use_it(host, rtx):
    host.publish("b100", vulkan=ON_GPU)  # the CUDA build runs, but sees no device

    assert build_in_use() == "b100-ubuntu-vulkan-x64"
    assert ["cuda-12.8" in name for name in host.downloads] == [True, True, False]


def test_a_download_that_does_not_match_its_digest_is_never_run_and_is_tried_again(host, capsys):
    host.publish("b100", "touch ran")
    name = "/llama-b100-bin-ubuntu-x64.tar.gz"
    host.files[name] += b"\0"

    assert build_in_use() == "generic" and not Path("ran").exists()
    assert "does not match its published digest" in capsys.readouterr().err
    host.releases.clear()
    host.publish("b100")
    forget()
    assert build_in_use() == "b100-ubuntu-x64"


@pytest.mark.parametrize(("script", "cause"), [(BROKEN, "GLIBC_2.38"), (SLOW, "AVX2")])
def test_a_release_that_is_of_no_use_here_is_tried_again_only_by_an_update(host, capsys, monkeypatch, script, cause):
    host.publish("b100", script)
    assert build_in_use() == "generic" and cause in capsys.readouterr().err

    host.publish("b101")
    forget()
    assert build_in_use() == "generic" and "doctor --update" in capsys.readouterr().err

    monkeypatch.setattr(programs, "find_conda_program", lambda name, _: Path("generic", name))
    assert tryouts.update_runtimes() == {"llama.cpp": "updated to b101-ubuntu-x64"}
    assert build_in_use() == "b101-ubuntu-x64"


def test_an_update_replaces_our_build_and_keeps_it_if_none_can_be_had(host, cli):
    assert "none to update" in cli("doctor", "--update").stderr
    host.publish("b100")
    old = Path(require_llama("server")[0])
    assert tryouts.update_runtimes() == {"llama.cpp": "b100-ubuntu-x64 is the newest build"}

    host.publish("b101")
    forget()
    assert tryouts.update_runtimes() == {"llama.cpp": "updated to b101-ubuntu-x64"} and not old.exists()

    host.releases = {"message": "API rate limit exceeded"}
    host.publish_source('puts("system_info: CPU : AVX2 = 1 |");')  # which may be older
    forget()
    with pytest.raises(tryouts.Unavailable, match="b101-ubuntu-x64 stays in use"):
        tryouts.update_runtimes()


@needs_compiler
def test_without_a_release_it_is_compiled_once_but_not_for_the_demo(host, monkeypatch, capsys):
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "1")
    host.publish_source('puts("system_info: CPU : AVX2 = 1 |");')
    with without_compiling():
        assert build_in_use() == "generic" and host.downloads == []

    assert build_in_use() == "llama_cpp_python-0.3.10-cpu"
    assert "Compiling llama.cpp for this machine (once): 100%" in capsys.readouterr().err
    kept = {path.name for path in Path(require_llama("server")[0]).parent.iterdir()}
    assert kept == {".complete", ".route", "llama-server", "llama-quantize", "llama-perplexity"}
    with without_compiling():
        assert build_in_use() == "llama_cpp_python-0.3.10-cpu" and len(host.downloads) == 1


@needs_compiler
def test_a_compilation_that_fails_is_explained_and_not_repeated(host, capsys):
    host.publish_source("not C")
    assert build_in_use() == "generic" and "main.c" in capsys.readouterr().err

    forget()
    assert build_in_use() == "generic" and len(host.downloads) == 1


def test_with_no_compiler_no_source_is_fetched(host, monkeypatch):
    monkeypatch.setenv("PATH", "")

    assert compile.newest_source("cpu") is None and host.asked == []


def test_machines_that_share_a_cache_do_not_share_a_build(host, monkeypatch):
    host.publish("b100")
    first = require_llama("server")
    monkeypatch.setattr(programs, "cpu_flags", lambda: {"avx9"})

    assert require_llama("server") != first


@pytest.fixture
def handicapped(scripted, monkeypatch):
    """Two servers, and the list of notes that each is given."""
    notes, identify = [limits.vector_note("system_info: CPU : SSE3 = 1", {"avx2"})], Server.identify

    async def with_notes(self):
        return replace(await identify(self), notes=tuple(notes))

    monkeypatch.setattr(Server, "identify", with_notes)
    events = [piece for each in stream("It is 4 .", usage={"completion_tokens": 4}) for piece in (each, 0.002)]
    return [f"{name}={scripted(events).url}" for name in "ab"], notes


def test_a_build_that_cannot_use_the_machine_is_not_timed_and_chooses_nothing_by_speed(handicapped, table):
    both, questions = handicapped[0], table([(f"{n}: 2 + 2?", 4) for n in range(5)])
    for timed in (tryouts.speed(both), tryouts.speed(both[0])):
        assert not timed.ok and not timed.measurements and "AVX2" in timed.failures["a"]
    for limit in ({"prefer": "speed"}, {"min_speed_tps": 1}):
        with pytest.raises(tryouts.UsageError, match=r"No choice by speed.*AVX2"):
            tryouts.pick(both, questions, **limit)


def test_its_scores_and_memory_are_shown_and_its_speed_is_not(handicapped, table, cli):
    result = tryouts.pick(handicapped[0], table([(f"{n}: 2 + 2?", 4) for n in range(5)]), prefer="memory")
    tryouts.write_report(out="site")

    assert [(each.score.mean, each.decode_tps) for each in result.summaries] == [(1, None)] * 2
    assert all(each.footprint.ram and not each.decode_tps and not each.ttft_s for each in tryouts.measurements())
    assert "No speed is shown for a, b, since this llama.cpp build" in cli("compare", "a", "b").stdout
    with Path("site/dataset/results.csv").open() as file:
        shown = [*csv.DictReader(file)]
    assert {row[name] for row in shown for name in ("decode_tps", "task_decode_tps", "seconds_an_attempt")} == {""}
    assert all(row.decode_tps for row in tryouts.rows())  # the timings themselves are kept


def test_the_same_version_compiled_properly_does_not_inherit_the_slow_timings(handicapped, table):
    (server, _), notes = handicapped
    questions, settings = table([("2 + 2?", 4)]), Settings(temperature=0)
    slow = tryouts.run(server, questions, settings=settings)
    notes.clear()
    fast, again = (tryouts.run(server, questions, settings=settings) for _ in range(2))

    assert [result.new for result in (slow, fast, again)] == [1, 1, 0]
    assert [bool(each.decode_tps) for each in tryouts.summaries()] == [False, True]


def test_a_model_that_is_newer_than_the_build_says_so(small_model, table, cli):
    data = small_model.read_bytes()
    Path("new.gguf").write_bytes(data.replace(b"\5\0\0\0\0\0\0\0llama", b"\5\0\0\0\0\0\0\0vicun", 1))
    said = cli("run", "new.gguf", "--tasks", table([("2 + 2?", 4)]), code=1).stderr

    assert "newer than this runtime (unknown model architecture: 'vicun')" in said and "doctor --update" in said
