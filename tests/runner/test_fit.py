"""`fit`, on made-up models and a stand-in for the Hub."""

import json
import os
from pathlib import Path

import made_up
import pytest
from hub import COMMIT, FolderHub
from PIL import Image

import tryouts
from tryouts import Settings
from tryouts.machine.header import read_header
from tryouts.models import memory
from tryouts.models.files import headers as model_files, hub_headers
from tryouts.models.files.hub_ggufs import list_ggufs
from tryouts.models.files.quants import quants_among
from tryouts.models.inventory import models_on_disk
from tryouts.models.launch import free_port
from tryouts.models.llama import blanks, calibration
from tryouts.models.llama.blanks import blank_tensors
from tryouts.models.llama.calibration import Calibration
from tryouts.models.memory import MemoryEstimate
from tryouts.runner import fit

MIB, GIB = 2**20, 2**30
ONE_THREAD = Settings(context=2048, server_args=("-t", "1"))


@pytest.fixture
def hub(tmp_path, monkeypatch, llama_cpp):
    """A Hub that this process and its children use, with an empty cache."""
    from huggingface_hub import constants
    from huggingface_hub.hf_api import api

    with FolderHub(tmp_path / "hub").serving() as hub:
        for name, value in {"ENDPOINT": hub.url, "HOME": tmp_path / "hf", "HUB_CACHE": tmp_path / "hf/hub"}.items():
            monkeypatch.setenv(f"HF_{name}", str(value))
        monkeypatch.delenv("HF_TOKEN", raising=False)
        monkeypatch.delenv("HF_HUB_OFFLINE", raising=False)
        monkeypatch.setattr(api, "endpoint", hub.url)
        monkeypatch.setattr(constants, "ENDPOINT", hub.url)
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hf/hub"))
        monkeypatch.setattr("huggingface_hub.utils._cache_manager.HF_HUB_CACHE", constants.HF_HUB_CACHE)
        template = hub.url + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(model_files, "models_on_disk", lambda: [m for m in models_on_disk() if "Face" in m.place])
        yield hub


@pytest.fixture
def timings(monkeypatch, tmp_path):
    """On the CPU a layer takes 0.1 ms, a GB of weights 100 ms, and a step of attention 1 ns. A GPU takes a tenth."""
    timed = []

    async def time_blank(blank, arguments):
        timed.append(blank)
        size = sum(tensor.size for tensor in blank_tensors(blank)) if blank.size else 0
        seconds = 16e-4 + size / 1e10 + 16 * blank.heads * 64 * blank.depth / 1e9
        return seconds / (10 if "-ngl" in arguments else 1), False

    monkeypatch.setattr(calibration, "time_blank", time_blank)
    monkeypatch.setattr(calibration, "cache_dir", lambda _: tmp_path)
    monkeypatch.setattr(fit, "handicaps", lambda *_, **__: ())
    return timed


def put(name, model=None, quant="Q4_K", **how):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    return made_up.write(name, model or made_up.plain(), quant, **how)


def test_every_quant_of_a_repository_is_sized_as_its_file_would_be(hub, timings):
    files = [*put("hub/org/m/m-Q4_K_M.gguf"), *put("hub/org/m/Q8_0/m-Q8_0.gguf", quant="Q8_0", tensors_a_shard=20)]
    for other in ("mmproj-F16.gguf", "imatrix_unsloth.gguf", "README.md", "m-Q2_K.gguf"):
        Path("hub/org/m", other).write_text("no model")

    broken, *remote = tryouts.fit("hf:org/m", settings=ONE_THREAD).models
    local = tryouts.fit(files[:2], settings=ONE_THREAD).models

    assert [model.candidate for model in remote] == ["hf:org/m:Q4_K_M", "hf:org/m:Q8_0"]
    for ours, theirs in zip(local, remote, strict=True):
        assert (ours.size_bytes, ours.memory_bytes) == (theirs.size_bytes, theirs.memory_bytes)
        assert theirs.kv_cache_bytes == 4 * MIB and theirs.fits and ours.is_here and not theirs.is_here
    assert remote[1].size_bytes == sum(file.stat().st_size for file in files[1:])
    assert remote[0].decode_tps > remote[1].decode_tps
    assert broken.memory_bytes is None and "m-Q2_K.gguf is cut short, damaged" in broken.note
    assert [model.candidate for model in tryouts.fit("hf:org/m:q8_0").models] == ["hf:org/m:q8_0"]
    assert not Path("hf/hub").exists() and not Path(".tryouts").exists()


def test_a_repository_of_25_quants_is_read_with_its_tokenizer_once(hub):
    [first] = put("hub/org/m/m-0.gguf", made_up.gemma_4_31b(), vocabulary=20_000, word="w" * 400)  # of 8 MB
    for number in range(1, 25):
        os.link(first, f"hub/org/m/m-{number}.gguf")

    headers = hub_headers.read_hub_headers("org/m", quants_among(list_ggufs("org/m")))

    assert headers == [read_header(first)] * 25 and hub.bytes_sent < 20e6


@pytest.mark.parametrize("takes_ranges", [True, False])
def test_a_tokenizer_that_only_starts_like_another_is_read_for_itself(hub, takes_ranges):
    hub.takes_ranges = takes_ranges
    words = ("short", "a longer word", "short")
    files = [put(f"hub/org/m/m-{n}.gguf", vocabulary=8000, word=word)[0] for n, word in enumerate(words)]
    quants = sorted(quants_among(list_ggufs("org/m")))

    assert hub_headers.read_hub_headers("org/m", quants) == [*map(read_header, files)]


def test_the_hubs_refusals_name_their_remedy_and_the_token_goes_to_the_hub_alone(hub, timings, monkeypatch):
    put("hub/org/gated/m-Q4_K_M.gguf")
    hub.gated.add("org/gated")

    for name, remedy in {
        "org/gated": "Accept its terms",
        "org/none": "Check the name",
        "org/gated:Q9": "Q4_K_M",
    }.items():
        with pytest.raises(tryouts.UsageError, match=remedy):
            tryouts.fit(f"hf:{name}")
    monkeypatch.setenv("HF_TOKEN", "hf_made_up")
    assert tryouts.fit("hf:org/gated").models[0].fits and hub.keys_at_storage == {None}


def cache(repo, name):
    """Put a model in the Hub's cache, laid out as a download leaves it."""
    root = Path("hf/hub", f"models--{repo.replace('/', '--')}").absolute()
    [blob] = put(root / "blobs/0")
    (root / "snapshots" / COMMIT).mkdir(parents=True)
    (root / "snapshots" / COMMIT / name).symlink_to(blob)


def test_without_the_hub_the_quants_that_are_here_are_shown(hub, timings, monkeypatch, capsys):
    cache("org/m", "m-Q4_K_M.gguf")
    monkeypatch.setattr("huggingface_hub.constants.ENDPOINT", f"http://127.0.0.1:{free_port()}")

    assert [(model.candidate, model.is_here) for model in tryouts.fit("hf:org/m").models] == [("hf:org/m:Q4_K_M", True)]
    with pytest.raises(tryouts.Unavailable, match="Check the network"):
        tryouts.fit("hf:org/other")
    assert [model.candidate for model in tryouts.fit(progress=tryouts.TerminalProgress()).models] == ["hf:org/m:Q4_K_M"]
    assert "no shortlist" in capsys.readouterr().err


def test_with_no_name_it_covers_what_is_here_and_popular_models_that_fit(hub, timings, monkeypatch):
    for module in (fit, memory):
        monkeypatch.setattr(module, "usable_ram_bytes", lambda: 20 * GIB)
        monkeypatch.setattr(module, "total_vram_bytes", lambda: 0)
    sizes = {"giant": 400e9, "here": 1e6, "cache-too-big": 31e9, "small": 3e6, "same-again": 3e6, "no-quant": 4e6}
    hub.listing = [{"id": f"org/{name}", "gguf": {"total": int(n), "architecture": "a"}} for name, n in sizes.items()]
    hub.listing.append({"id": "org/unknown"})
    cache("org/here", "m-Q4_K_M.gguf")
    put("hub/org/cache-too-big/m-Q4_K_M.gguf", made_up.gemma_4_31b())
    for name in ("small/m-Q4_K_M", "same-again/m-Q4_K_M", "no-quant/m-Q2_K", "no-quant/m-Q3_K"):
        put(f"hub/org/{name}.gguf")

    models = tryouts.fit(settings=Settings(server_args=("--device", "none"))).models

    assert [model.candidate for model in models] == ["hf:org/here:Q4_K_M", "hf:org/small:Q4_K_M"]
    assert hub.queries[-1]["sort"] == ["downloads"] and "gguf" in hub.queries[-1]["filter"]


def speed_of(model, placement="cpu", gpu_weights=0):
    where = MemoryEstimate(placement=placement, ram_bytes=0, kv_cache_bytes=0, gpu_weights_bytes=gpu_weights)
    return Calibration().decode_tps((__file__,), read_header(put("m.gguf", model, "Q8_0")[0]), where, Settings())


def test_a_token_reads_only_the_experts_that_it_uses_and_those_spill_first(timings):
    dense, experts = 0.98e6, 4 * 256 * 3 * 256 * 512 * 34 / 32  # bytes, of which a token reads 2 experts in 256
    dense += 4 * 256 * 256 * 34 / 32  # the routers

    def seconds(on_gpu, on_cpu):
        return pytest.approx((4e-5 if on_gpu else 4e-4) + on_gpu / 1e11 + on_cpu / 1e10, rel=0.01)

    assert 1 / speed_of(made_up.experts(256)) == seconds(0, dense + experts / 128)
    assert 1 / speed_of(made_up.experts(256), "gpu") == seconds(dense + experts / 128, 0)
    assert 1 / speed_of(made_up.experts(256), "split", dense + experts / 2 + 1e5) == seconds(
        dense + experts / 256, experts / 256
    )
    assert len(timings) == 4  # a thin model and one of Q8_0, once on each device


def test_depth_slows_the_layers_that_attend_to_it(timings, llama_cpp):
    def added_s(shape):
        [path], settings = put("m.gguf", shape(), "Q8_0"), Settings(server_args=("--device", "none"))
        early, late = (tryouts.fit(path, settings=settings, depth=depth).models[0].decode_tps for depth in (0, 10_000))
        return pytest.approx((1 / late - 1 / early) * 1e9 / 256, abs=1)  # in tokens, for its 4 heads of 64

    assert added_s(made_up.plain) == 4 * 10_000
    assert added_s(made_up.sliding_window) == 10_000 + 5 * (512 - 128)
    assert added_s(made_up.hybrid) == 2 * 10_000
    assert added_s(made_up.recurrent) == 0
    assert "beyond its context" in tryouts.fit("m.gguf", depth=40_000).models[0].note


def test_a_timing_on_a_busy_machine_is_not_kept(timings, monkeypatch):
    async def busy(*_):
        return 1.0, True

    with monkeypatch.context() as patch:
        patch.setattr(calibration, "time_blank", busy)
        slowed = speed_of(made_up.plain())

    assert speed_of(made_up.plain()) > 100 * slowed


def test_real_timings_give_an_estimate_that_measurements_replace(small_model, tmp_path, monkeypatch, cli):
    monkeypatch.setattr(calibration, "_CPU_BLANK", (20 * MIB, 32))
    monkeypatch.setattr(blanks, "_TIMING_S", 0)
    monkeypatch.setattr(blanks, "_VOCABULARY", 1024)
    monkeypatch.setattr(calibration, "cache_dir", lambda _: tmp_path)

    def fitted(**changed):
        return tryouts.fit(small_model, settings=Settings(**changed).over(ONE_THREAD)).models[0]

    assert (before := fitted()).decode_tps > 0 and not before.measured
    [timed] = tryouts.speed(
        small_model, prompts="short", repeats=1, settings=Settings(max_tokens=4).over(ONE_THREAD)
    ).measurements

    assert (fitted().decode_tps, fitted().ram_bytes) == (timed.decode_tps.median, timed.footprint.ram.peak_bytes)
    assert fitted(context=4096).measured == ("speed",) and not fitted(slots=2).measured
    shown = cli("fit", small_model, "--context", 2048, "--server-args", "-t 1", "--json").stdout
    assert json.loads(shown)["models"][0]["measured"] == ["speed", "memory"]


def test_a_model_that_is_too_large_has_no_speed_and_bad_names_are_refused(cli, llama_cpp):
    put("huge.gguf", made_up.experts(512, inner=2**19), "F16")  # of 1.6 TB
    Path("text.gguf").write_text("not a model")

    assert "does not fit" in cli("fit", "huge.gguf").stdout
    assert "text.gguf is cut short, damaged" in cli("fit", "text.gguf", code=2).stderr
    assert "not here to be read" in cli("fit", f"http://127.0.0.1:{free_port()}", code=2).stderr
    assert "--bogus" in cli("fit", "huge.gguf", "--server-args=--bogus", code=1).stdout


def test_without_a_llama_cpp_to_ask_the_memory_is_said_to_be_rough(monkeypatch):
    def refuse(_):
        raise tryouts.Unavailable("There is no network.")

    monkeypatch.setattr(fit, "require_llama", refuse)

    [model] = tryouts.fit(put("m.gguf"), settings=ONE_THREAD).models

    assert (model.kv_cache_bytes, model.decode_tps) == (4 * MIB, None) and "rough" in model.note


def test_a_dry_run_counts_the_shards_and_the_projector_that_it_would_download(hub, table, cli):
    files = put("hub/org/m/m-Q4_K_M.gguf", tensors_a_shard=20)
    Path("hub/org/m/mmproj-F16.gguf").write_bytes(bytes(1000))
    Image.new("RGB", (8, 8), "red").save("a.png")
    size, words = sum(file.stat().st_size for file in files), table([("Say ok.", "ok")])
    images = table([("What is it?", "a.png", "red")], "images.csv", ("prompt", "image", "expected"))

    assert [tryouts.dry_run("hf:org/m", task)[0].download_bytes for task in (words, images)] == [size, size + 1000]
    assert "Download:" in cli("run", "hf:org/m", "--tasks", words, "--dry-run").stdout
    cache("org/m", "m-Q4_K_M.gguf")
    assert [tryouts.dry_run("hf:org/m", task)[0].download_bytes for task in (words, images)] == [0, 1000]
    assert tryouts.dry_run("hf:org/none", words)[0].download_bytes is None
