"""Where a model sits, and what memory it takes there. The logs follow the formats in llama.cpp's source."""

import asyncio
from pathlib import Path

import psutil
import pytest
from hypothesis import given, strategies as st
from scripted import stream

import tryouts
from tryouts.machine import hardware
from tryouts.machine.slots import Demand
from tryouts.models.candidates import resolve
from tryouts.models.llama.builds import wanted_backends
from tryouts.models.llama.placement import mapped_bytes, spill_note, vram_bytes
from tryouts.models.server import Server
from tryouts.records.machine import Gpu

MIB = 2**20


def log(gpu="CUDA0", layers=49, weights=9700, splits=2, free=23000, fit=""):
    """Of a model of 10,000 MiB, of which 300 are embeddings."""
    return f"""{fit}
llama_prepare_model_devices: using device {gpu} (A Card (RADV NAVI31)) (0000:01:00.0) - {free} MiB free
load_tensors: offloaded {layers}/49 layers to GPU
load_tensors:   CPU_Mapped model buffer size = {10000 - weights:8.2f} MiB
load_tensors: {gpu + "_Mapped" * (gpu == "MTL0"):>12} model buffer size = {weights:8.2f} MiB
llama_context:  CUDA_Host  output buffer size =     0.58 MiB
llama_kv_cache: {gpu:>10} KV buffer size =  1000.00 MiB
llama_kv_cache: {gpu:>10} KV buffer size =   200.00 MiB
sched_reserve: {gpu:>10} compute buffer size =   300.00 MiB
sched_reserve: Vulkan_Host compute buffer size =    40.01 MiB
sched_reserve: graph (pp bs=512, tg bs=1): nodes = 801 / 801, splits = {splits} / 2, input objects = 4 / 4
sched_reserve: {gpu:>10} compute buffer size =   300.00 MiB
"""


def note(**how):
    return spill_note(log(**how), 10000 * MIB, 600 * MIB)


@pytest.mark.parametrize("gpu", ["CUDA0", "Vulkan0", "ROCm0", "MTL0"])
def test_spill_is_reported_for_every_make_of_gpu(gpu):
    overflow = (
        f"common_params_fit_impl:   - {gpu} (A Card): 49 layers ( 7 overflowing),  22000 MiB used,   1000 MiB free"
    )

    assert note(gpu=gpu) is None
    assert note(gpu=gpu, layers=20) == "29 of its 49 layers are on the CPU, not the GPU"
    assert note(gpu=gpu, layers=0) == "49 of its 49 layers are on the CPU, not the GPU"
    assert note(gpu=gpu, fit=overflow) == "parts of 7 of its 49 layers are on the CPU, not the GPU"
    assert note(gpu=gpu, weights=2400, splits=98) == "at least 70% of its weights are on the CPU, not the GPU"
    assert "70%" in spill_note(log(gpu, weights=2400) + "llama_context: graph splits = 98", 10000 * MIB, 600 * MIB)
    assert f"3,200 MiB more than {gpu} had free" in note(gpu=gpu, free=8000)


def test_pages_of_the_file_are_set_aside_only_where_weights_were_repacked():
    assert mapped_bytes(log()) is None
    assert mapped_bytes(log() + "CPU_REPACK model buffer size = 9.00 MiB") == pytest.approx(340.59 * MIB)


def test_embeddings_and_overflow_to_the_next_gpu_are_no_spill():
    fit = "- CUDA0 (A): 30 layers ( 1 overflowing),\n- CUDA1 (B): 19 layers ( 0 overflowing),"

    assert note(weights=6000) is note(fit=fit) is None


def test_vram_is_what_the_gpus_own_memory_holds():
    assert vram_bytes(log("Vulkan0")) == (9700 + 1000 + 200 + 300) * MIB
    assert vram_bytes(log("MTL0")) == vram_bytes(log("CPU")) == 0
    assert vram_bytes("srv  llama_server: model loaded") is None


@given(st.lists(st.sampled_from([*log().split(), "\n", "1.2.3", "."]), max_size=60))
def test_any_log_can_be_read(words):
    text = " ".join(words)

    assert (vram_bytes(text) or 0) >= 0 and isinstance(spill_note(text, 1, 0), str | None)


def test_a_real_server_tells_where_its_model_is_and_keeps_no_past_prompts(small_model):
    async def look():
        async with resolve([small_model])[0].connect(Demand()) as server:
            return server.vram_bytes(), server.launch.log()

    vram, said = asyncio.run(look())
    assert vram is not None and (vram == 0 or hardware.gpus())
    assert "prompt cache is disabled" in said


def card(number, vendor, address, vram_gib=None, *, given=True):
    device = Path("pci", address).absolute()
    device.mkdir(parents=True)
    (device / "vendor").write_text(f"{vendor}\n")
    if vram_gib:
        (device / "mem_info_vram_total").write_text(f"{vram_gib << 30}\n")
    Path(f"drm/renderD{number}").mkdir(parents=True)
    Path(f"drm/renderD{number}/device").symlink_to(device)
    if given:
        Path(f"dri/renderD{number}").mkdir(parents=True)


@pytest.fixture
def linux_cards(monkeypatch):
    monkeypatch.setattr(hardware, "DRM", Path("drm"))
    monkeypatch.setattr(hardware, "DEVICES", Path("dri"))
    monkeypatch.setattr(hardware, "nvidia_gpus", list)
    hardware._other_gpus.cache_clear()
    yield
    hardware._other_gpus.cache_clear()


@pytest.mark.skipif(not psutil.LINUX, reason="reads sysfs")
def test_cards_of_amd_and_intel_are_found_but_not_the_graphics_in_a_cpu(linux_cards):
    card(128, "0x8086", "0000:00:02.0")
    card(129, "0x1002", "0000:0c:00.0", 2)
    card(130, "0x1002", "0000:04:00.0", 16, given=False)
    card(131, "0x8086", "0000:05:00.0")
    card(132, "0x1002", "0000:03:00.0", 24)

    assert hardware.gpus() == [Gpu("Intel GPU", None), Gpu("AMD GPU", 24 << 30)]
    assert wanted_backends() == [["vulkan"], ["cpu"]]


@pytest.fixture
def race(scripted, table, monkeypatch):
    """Races two servers on a machine whose GPU's driver tells nothing of processes, given what each says it holds."""
    monkeypatch.setattr(hardware, "_other_gpus", lambda: [Gpu("AMD GPU", 24 << 30)])
    servers = [scripted(stream("4"), models=[name]).url for name in "ab"]

    def run(stated, **limits):
        monkeypatch.setattr(Server, "vram_bytes", lambda self: stated[self.model])
        return tryouts.pick(servers, table([(f"{n}: 2 + 2?", 4) for n in range(5)]), **limits)

    return run


@pytest.mark.parametrize("limit", [{"prefer": "memory"}, {"max_memory_bytes": 8 << 30}])
def test_unknown_vram_is_not_taken_for_none(race, limit):
    with pytest.raises(tryouts.UsageError, match="memory of b cannot be measured: the GPU's driver"):
        race({"a": 0, "b": None}, **limit)


def test_the_runtimes_own_figure_stands_in_for_the_drivers(race):
    result = race({"a": 0, "b": 20 << 30}, max_memory_bytes=8 << 30)

    assert (result.winner, [*result.dropped]) == ("a", ["b"])
