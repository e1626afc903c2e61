"""The estimate of a model's memory. The logs of GPUs follow the formats in llama.cpp's source."""

import asyncio
import re
from pathlib import Path

import gguf
import made_up
import pytest
from hypothesis import given, strategies as st

import tryouts
from tryouts import Settings
from tryouts.machine.header import read_header, write_stand_in
from tryouts.machine.slots import Demand
from tryouts.models import memory
from tryouts.models.candidates import resolve
from tryouts.models.llama import sizing
from tryouts.models.memory import estimate_memory, llama_memory

MIB, GIB = 2**20, 2**30


async def loaded_log(path, settings):
    [source] = resolve([path], settings)
    async with source.connect(Demand(4)) as server:
        return server.launch.log()


@pytest.mark.parametrize("shape", made_up.SMALL)
def test_the_kv_cache_is_what_llama_cpp_allocates(shape, llama_cpp):
    [path] = made_up.write("m.gguf", shape(), random=True)
    settings = Settings(context=8192, server_args=("-t", "1", "--no-warmup"))

    estimate = estimate_memory(path, settings)

    allocated = re.findall(r"(?:KV|RS) buffer size = +([\d.]+) MiB", asyncio.run(loaded_log(path, settings)))
    assert estimate.kv_cache_bytes == pytest.approx(sum(map(float, allocated)) * MIB, rel=0.01)
    assert bool(estimate.slot_state_bytes) == (shape.__name__ in ("sliding_window", "hybrid", "recurrent"))


def test_sliding_windows_of_a_large_model_and_its_flags_are_counted_from_its_header(llama_cpp, monkeypatch):
    [path] = made_up.write("m.gguf", made_up.gemma_4_31b(), "Q4_K")
    whole, window = 10 * 4 * 512 * 4, 50 * 16 * 256 * 4  # bytes a token

    assert estimate_memory(path).kv_cache_bytes == whole * 32768 + window * (4 * 1024 + 512)  # 6.0 GiB
    assert estimate_memory(path, Settings(server_args=("--swa-full",))).kv_cache_bytes == (whole + window) * 32768
    assert estimate_memory(path, Settings(kv_cache="q8_0")).kv_cache_bytes == pytest.approx(6.02 * GIB * 17 / 32, 0.01)
    monkeypatch.setattr(memory, "can_size", lambda _: False)
    rough = estimate_memory(path)
    assert rough.is_rough and rough.kv_cache_bytes == whole * 32768 + 2 * window * 1024


def test_a_draft_model_counts_too(llama_cpp):
    [path], [draft] = made_up.write("m.gguf", made_up.plain(4)), made_up.write("draft.gguf", made_up.plain(2))

    assert estimate_memory(path, Settings(server_args=("-md", str(draft)))).kv_cache_bytes == 6 * 512 * 32768


def test_what_llama_cpp_would_not_load_is_refused_with_the_cause(llama_cpp):
    header = read_header(made_up.write("m.gguf", made_up.plain())[0])

    with pytest.raises(tryouts.Unavailable, match=r"newer than this runtime.*'novel'"):
        llama_memory(llama_cpp, header.with_fields({"general.architecture": "novel"}), Settings())
    with pytest.raises(tryouts.Unavailable, match="invalid argument: --bogus"):
        llama_memory(llama_cpp, header, Settings(server_args=("--bogus",)))


def test_a_repacked_model_is_measured_as_it_is_estimated(llama_cpp):
    [path] = tryouts.demo_models(quants=["Q4_0"])
    settings = Settings(context=8192, max_tokens=4, server_args=("-t", "1"))

    [measured] = tryouts.speed(path, prompts="short", repeats=1, settings=settings).measurements

    if (estimate := estimate_memory(path, settings)).placement == "cpu":
        assert estimate.ram_bytes == pytest.approx(measured.footprint.ram.peak_bytes, rel=0.1)


def table(*rows):
    lines = ["memory breakdown [MiB] | total   free    self   model   context   compute    unaccounted"]
    for name, free, weights, cache in rows:
        used = f"{weights + cache + 100} = {weights} + {cache} + 100"
        lines.append(f"  - {name} | " + (f"24000 = {free} + ({used}) + -300" if free else f"          {used}      "))
    return "".join(f"0.00.1 I common_memory_breakdown_print: | {line} |\n" for line in lines)


def estimated(log, monkeypatch):
    monkeypatch.setattr(memory, "can_size", lambda _: True)
    monkeypatch.setattr(memory, "_PROGRAM_BYTES", 0)
    monkeypatch.setattr(memory, "_TOKENIZER_ENTRY_BYTES", 0)
    monkeypatch.setattr(sizing, "_log_until_fitted", lambda *_: log)
    found = llama_memory(("llama-server",), read_header(made_up.write("m.gguf", made_up.plain())[0]), Settings())
    return found.placement, found.ram_bytes // MIB, found.vram_bytes // MIB, found.overflows_gpu


def test_a_model_is_placed_where_llama_cpp_would_put_it(monkeypatch):
    def tried(on_gpu, gpu="CUDA0 (RTX 4090)", free=8000):
        return table((gpu, free, on_gpu, 1000), ("Host", None, 10300 - on_gpu, 0))

    def fitted(layers):
        return (
            f"common_params_fit_impl:   - CUDA0 (NVIDIA GeForce RTX 4090): {layers},   6900 MiB used,   1100 MiB free"
        )

    search = tried(10000) + tried(5800) + tried(6100)
    assert estimated(tried(10000, free=23000), monkeypatch) == ("gpu", 400, 11100, False)
    assert estimated(tried(10000), monkeypatch) == ("gpu", 400, 11100, True)  # as with -ngl 99
    assert estimated(search + fitted("28 layers"), monkeypatch) == ("split", 4600, 6900, False)
    assert estimated(search + fitted("49 layers (20 overflowing)"), monkeypatch) == ("split", 4600, 6900, False)
    assert estimated("offloaded 20/49 layers to GPU\n" + tried(4000), monkeypatch) == ("split", 6400, 5100, False)
    assert estimated(tried(10000, "MTL0 (Apple M2)", 20000), monkeypatch) == ("unified", 11500, 0, False)
    assert estimated(tried(0), monkeypatch) == ("cpu", 10400, 1100, False)


def test_a_model_that_is_only_shared_out_anew_among_gpus_is_not_split(monkeypatch):
    def tried(first):
        return table(("CUDA0 (A)", 8000, first, 0), ("CUDA1 (B)", 8000, 9999 - first, 0), ("Host", None, 300, 0))

    fitted = "- CUDA0 (A): 20 layers,   5100 MiB used,\n- CUDA1 (B): 20 layers,   5099 MiB used,"

    assert estimated(tried(8500) + tried(5000) + fitted, monkeypatch) == ("gpu", 400, 10199, False)


def test_a_header_holds_the_tensors_of_all_shards_and_its_stand_in_takes_no_space():
    files = made_up.write("m.gguf", made_up.experts(), "Q4_K", tensors_a_shard=20)
    theirs = [tensor for file in files for tensor in gguf.GGUFReader(file).tensors]

    header = read_header(files[0])
    write_stand_in(header, Path("stand-in.gguf"))

    assert len(files) == 3 and header.file_bytes == sum(file.stat().st_size for file in files)
    assert [(t.name, t.kind, t.size) for t in header.tensors] == [(t.name, t.tensor_type, t.n_bytes) for t in theirs]
    assert [t.name for t in gguf.GGUFReader("stand-in.gguf").tensors] == [t.name for t in theirs]
    assert Path("stand-in.gguf").stat().st_blocks * 512 < header.file_bytes / 20


@given(st.integers(0, 1500), st.binary(min_size=1, max_size=8), st.integers(0, 30_000) | st.none())
def test_a_damaged_header_is_read_or_refused_clearly(at, damage, length):
    if not Path("sound.gguf").exists():
        made_up.write("sound.gguf", made_up.plain(1))
    sound = Path("sound.gguf").read_bytes()
    Path("m.gguf").write_bytes((sound[:at] + damage + sound[at + len(damage) :])[:length])

    try:
        assert read_header(Path("m.gguf")).file_bytes == len(sound)
    except tryouts.UsageError as error:
        assert "m.gguf is cut short, damaged" in str(error)
