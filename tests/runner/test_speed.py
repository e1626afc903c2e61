import json
import subprocess
import sys
from itertools import count

import psutil
import pytest
from hypothesis import given, strategies as st
from scripted import llama_props, prompt_of, stream

import tryouts
from tryouts import Settings
from tryouts.machine import meter as metering
from tryouts.stats.descriptive import spread
from tryouts.stats.parity import Prefill, parity
from tryouts.store.database import open_store
from tryouts.store.runs import read_run_infos
from tryouts.store.speed import cost_of

SHORT = {"prompts": ["short"], "repeats": 3}


def reply(prompt=100, cached=0, output=128, **fields):
    """Paced, so that its first and last tokens never come in one read."""
    usage = {"prompt_tokens": prompt, "completion_tokens": output}
    usage |= {} if cached is None else {"prompt_tokens_details": {"cached_tokens": cached}}
    role, first, *rest = stream(" ".join(["word"] * output), **{"usage": usage, "finish": "length"} | fields)
    return [role, first, 0.03, *rest]


def has_flag(measurement, words):
    return any(words in flag for flag in measurement.flags)


def test_timings_are_ordinary_attempts_that_export_shows(cli, refserver):
    server = refserver("--tokens", 200, "--token-ms", 0.1)

    shown = cli("speed", server.url, "--note", "lid \x1b[2Jclosed").stdout
    rows = [json.loads(line) for line in cli("export").stdout.splitlines()]

    assert sorted(row["case"] for row in rows) == ["long"] * 5 + ["medium"] * 5 + ["short"] * 5
    facts = {
        (row["status"], row["score"], row["output_tokens"], row["cached_tokens"], row["concurrency"]) for row in rows
    }
    assert facts == {("completed", None, 128, 0, 1)}
    assert all(row["ttft_s"] > 0 and row["decode_tps"] > 0 for row in rows)
    assert server.stats()["requests"] == 15 + 2  # the probe and the warmup are in no row
    assert "lid \\x1b[2Jclosed" in shown
    assert cli("speed", "--stored").stdout == shown


def test_every_run_measures_afresh_with_prompts_that_differ_from_their_first_word(scripted):
    server = scripted(reply())

    for _ in range(2):
        tryouts.speed(f"mine={server.url}", settings=Settings(system="Be brief."), depth=100, **SHORT)

    assert len(server.requests) == 2 * (3 + 1)
    for position in (0, 1, -1):
        assert len({request["messages"][position]["content"].split()[0] for request in server.requests}) == 8
    assert len({len(prompt_of(request)) for request in server.requests}) == 1
    assert not any("seed" in request for request in server.requests)
    assert [each.timed for each in tryouts.measurements()] == [3]


def test_a_warm_cache_keeps_the_conversation_and_changes_the_prompt(scripted):
    server = scripted(reply(prompt=1100, cached=1020))

    (found,) = tryouts.speed(server.url, depth=1000, cache=["warm"], **SHORT).measurements

    assert len({request["messages"][0]["content"] for request in server.requests}) == 1
    assert len(set(map(prompt_of, server.requests))) == 4
    assert found.prefill_tps.median * found.ttft_s.median == pytest.approx(80)
    assert not has_flag(found, "cache")


@pytest.mark.parametrize(
    ("cache", "cached", "flag"), [("cold", 1000, "cache hits on text"), ("warm", 0, "not always in the server's cache")]
)
def test_a_cache_that_is_not_as_asked_is_flagged(scripted, cache, cached, flag):
    server = scripted(reply(prompt=1100, cached=cached))

    (found,) = tryouts.speed(server.url, depth=1000, cache=cache, **SHORT).measurements

    assert has_flag(found, flag)


def test_without_a_cached_count_prefill_counts_only_unseen_words(scripted):
    server = scripted(reply(prompt=900, cached=None))

    cold, warm = tryouts.speed(server.url, cache=["cold", "warm"], **SHORT).measurements

    assert cold.prefill_estimated and 40 < cold.prefill_tps.median * cold.ttft_s.median < 64
    assert cold.cached_tokens is None and warm.prefill_tps is None


def test_reasoning_counts_as_the_first_token_and_gets_no_more_room(scripted):
    role, thought, *rest = stream("an answer", reasoning="hmm")
    server = scripted([role, thought, 0.05, *rest], routes=llama_props(chat_template="<think>"))

    (found,) = tryouts.speed(server.url, **SHORT).measurements

    assert found.ttft_s.median < found.first_answer_s.median
    assert {request["max_tokens"] for request in server.requests} == {128}


def test_a_short_reply_is_counted_as_it_is_and_flagged(scripted):
    server = scripted(reply(output=12, finish="stop"))

    (found,) = tryouts.speed(server.url, settings=Settings(max_tokens=256), **SHORT).measurements

    assert found.output_tokens == 12 and has_flag(found, "12 of the 256")


@pytest.mark.parametrize(("response", "flag"), [(reply(usage=None), "no token counts"), (reply(output=1), "one piece")])
def test_what_cannot_be_timed_is_unknown(scripted, cli, response, flag):
    shown = cli("speed", scripted(response).url, "--prompts", "short", "--repeats", 1).stdout

    assert tryouts.measurements()[0].decode_tps is None
    assert flag in shown


def test_failed_empty_and_resent_requests_are_left_out_and_counted(scripted):
    script = iter([reply(), reply(), (404, {"error": "no"}), stream(""), (500, {"error": "busy"}), reply(), reply()])
    server = scripted(lambda _: next(script))

    result = tryouts.speed(server.url, prompts=["short"])
    (found,) = result.measurements

    assert (found.timed, found.ttft_s.count, found.statuses) == (2, 2, {"completed": 4, "error": 1})
    assert sum("1 of 5 attempts are left out" in flag for flag in found.flags) == 3
    assert not result.ok


def test_a_server_that_fails_every_third_request_is_still_timed(refserver):
    (found,) = tryouts.speed(refserver("--fault", "drop", "--fault-every", 3).url, prompts="short").measurements

    assert found.timed == 2 and has_flag(found, "3 of 5 attempts are left out")


def test_the_server_drains_before_the_timing_after_a_dropped_request(scripted):
    script = iter(["Hello", reply(), reply(output=200), "Hello", reply()])
    server = scripted(lambda _: next(script), probes=True)

    (found,) = tryouts.speed(server.url, prompts=["short"], repeats=2).measurements

    assert prompt_of(server.requests[3]) == "Say hello."
    assert has_flag(found, "past the output cap")


def test_uneven_timings_are_flagged_as_noisy(scripted):
    number = count()
    server = scripted(lambda _: [0.3 * (next(number) == 2), *reply()])

    assert has_flag(tryouts.speed(server.url, **SHORT).measurements[0], "noisy: the time to first token")


def test_streams_run_together_and_never_pass_for_single_ones(scripted):
    server = scripted([0.1, *reply()], routes=llama_props(slots=2))

    (crowd,) = tryouts.speed(server.url, concurrency=[4], **SHORT).measurements
    with open_store() as db:
        assert cost_of(db, 1).decode_tps is None
    (alone,) = tryouts.speed(server.url, **SHORT).measurements

    assert (server.peak, crowd.timed, crowd.throughput_tps.count) == (4, 12, 3)
    assert crowd.throughput_tps.median > 2 * crowd.total_tps.median
    assert has_flag(crowd, "it has 2 slots")
    assert sorted(row.concurrency for row in tryouts.rows()) == [1] * 3 + [4] * 12
    with open_store() as db:
        assert cost_of(db, 1).decode_tps == pytest.approx(alone.decode_tps.median)


def test_an_ordinary_run_of_the_sweep_is_single_stream(scripted):
    server = scripted(reply(prompt=3000), routes=llama_props(slots=4))

    (summary,) = tryouts.run(server.url, "runtime-sweep", repeats=2).summaries

    assert (server.peak, summary.statuses) == (1, {"completed": 6})


def test_a_depth_beyond_the_window_costs_no_call(scripted):
    server = scripted(reply(), routes=llama_props(n_ctx=4096))

    result = tryouts.speed(server.url, depth=[8192], **SHORT)

    assert not server.requests and not result.ok
    assert has_flag(result.measurements[0], "needs a context of 8448")


def test_prefill_is_shown_only_where_it_is_comparable(scripted, cli):
    a, b, c = (f"{name}={scripted(reply(cached=n)).url}" for name, n in {"a": 3, "b": 3, "c": 40}.items())

    def first_row(*candidates):
        return cli("speed", *candidates, "--prompts", "short", "--repeats", 1).stdout.splitlines()[2].split()

    assert first_row(a, c)[-2:] == ["–", "cache-diff"]
    *_, prefill, status = first_row(a, b)
    assert status == "comparable" and float(prefill.replace(",", "")) > 0


def test_one_candidate_that_fails_leaves_the_others_timed(scripted, cli):
    broken, sound = scripted((404, {"error": "no"}), probes=True), scripted(reply())

    done = cli("speed", f"broken={broken.url}", f"sound={sound.url}", "--prompts", "short", "--json", code=1)

    result = json.loads(done.stdout)
    assert list(result["failures"]) == ["broken"]
    assert [(each["candidate"], each["timed"]) for each in result["measurements"]] == [("sound", 5)]


def test_a_candidate_that_cannot_answer_is_told_before_the_first_is_timed(scripted):
    sound, broken = scripted(reply()), scripted((404, {"error": "no"}), probes=True)
    timed_by_then = []

    class Watch(tryouts.Progress):
        def note(self, text):
            timed_by_then.extend([len(sound.requests)] * ("broken is out" in text))

    result = tryouts.speed([sound.url, f"broken={broken.url}"], prompts="short", repeats=1, progress=Watch())

    assert (timed_by_then, len(result.measurements), list(result.failures)) == ([0], 1, ["broken"])


@pytest.mark.parametrize(
    "options",
    [
        {"prompts": ["huge"]},
        {"prompts": []},
        {"limit": 3},
        {"depth": [-1]},
        {"depth": [10**9]},
        {"cache": ["hot"]},
        {"concurrency": [0]},
        {"concurrency": [4], "settings": Settings(exact=True)},
    ],
)
def test_bad_options_are_refused_before_any_request(scripted, options):
    server = scripted()

    with pytest.raises(tryouts.UsageError):
        tryouts.speed(server.url, **options)
    assert not server.headers


@pytest.mark.parametrize(
    ("other", "status"),
    [
        (None, "missing-case"),
        (Prefill(None, None), "prompt-missing"),
        (Prefill(1100, None), "prompt-diff"),
        (Prefill(1000, None), "cache-missing"),
        (Prefill(1000, 910), "cache-diff"),
        (Prefill(1000, 901), "comparable"),
    ],
)
def test_parity_is_the_first_status_that_holds(other, status):
    assert parity([Prefill(1000, 900), other]) == status


@given(st.lists(st.none() | st.floats(0.001, 1e6)))
def test_a_spread_lies_within_the_known_values(values):
    known, found = [value for value in values if value is not None], spread(values)

    assert (found.count if found else 0) == len(known)
    if found:
        figures = [min(known), found.p5, found.median, found.p95, max(known)]
        assert figures == pytest.approx(sorted(figures))


def test_an_ordinary_run_keeps_its_note_the_machine_and_the_servers_memory(refserver, table, cli):
    cli("run", refserver().url, "--tasks", table([("Hi?", "word")]), "--note", "new driver")

    with open_store() as db:
        (circumstances,) = read_run_infos(db, 1).values()
        assert 5e6 < cost_of(db, 1).peak_bytes < 1e8
    assert circumstances.note == "new driver"
    assert circumstances.machine.ram_bytes == psutil.virtual_memory().total


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux keeps a high-water mark")
def test_peak_memory_holds_every_process_and_a_spike_between_samples(monkeypatch):
    monkeypatch.setattr(metering, "_SAMPLE_INTERVAL_S", 60)
    code = "print(flush=True); input(); len(b'x' * 100_000_000); print(flush=True); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "bufsize": 0}
    with subprocess.Popen([sys.executable, "-c", code], **pipes) as a, subprocess.Popen(a.args, **pipes) as b:
        for child in (a, b):
            child.stdout.readline()
        resting = sum(psutil.Process(child.pid).memory_info().rss for child in (a, b))
        with metering.ResourceMeter(lambda: [psutil.Process(a.pid), psutil.Process(b.pid)]) as meter:
            b.stdin.write(b"\n")
            b.stdout.readline()

    assert meter.footprint.ram.peak_bytes == pytest.approx(resting + 100e6, rel=0.03)
    assert meter.footprint.ram.mean_bytes == pytest.approx(resting, rel=0.1)


def test_energy_is_that_of_the_packages_across_a_counters_wrap(tmp_path, monkeypatch):
    monkeypatch.setattr(metering, "POWERCAP", tmp_path)
    for zone, name in {"intel-rapl:0": "package-0", "intel-rapl:0:0": "core"}.items():
        (tmp_path / zone).mkdir()
        for file, text in {"name": name, "energy_uj": "9000000", "max_energy_range_uj": "10000000"}.items():
            (tmp_path / zone / file).write_text(text)

    with metering.ResourceMeter(lambda: [psutil.Process()]) as meter:
        for counter in tmp_path.glob("*/energy_uj"):
            counter.write_text("2000000")

    assert meter.footprint.energy_j == 3


def test_a_server_elsewhere_has_no_footprint():
    with metering.ResourceMeter(list) as meter:
        pass

    assert meter.footprint == metering.Footprint()


def test_llama_cpp_is_timed_cold_and_warm(small_model):
    settings = Settings(max_tokens=8, context=2048, server_args=("-t", "1"))

    result = tryouts.speed(small_model, prompts=["short"], cache=["cold", "warm"], repeats=1, settings=settings)

    cold, warm = result.measurements
    assert cold.prompt_tokens == warm.prompt_tokens
    assert cold.cached_tokens < cold.prompt_tokens / 2 and warm.cached_tokens == warm.prompt_tokens - 1
    assert cold.decode_tps.median > 0 and cold.footprint.ram.peak_bytes > small_model.stat().st_size


def test_the_unseen_token_that_ends_a_reply_does_not_raise_its_decode_rate():
    call = tryouts.Call(wall_s=3, first_token_s=1, last_token_s=2, chunks=11, output_tokens=12, finish_reason="stop")

    assert call.decode_tps == 10


def test_even_a_tiny_model_passes_smoke_chat_on_a_sound_server(small_model):
    result = tryouts.run(small_model, "smoke-chat", settings=Settings(context=2048, server_args=("-t", "1")))

    assert result.summaries[0].score.mean == 1, [row.reply for row in tryouts.rows()]
