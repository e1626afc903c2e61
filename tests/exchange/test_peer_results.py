import hashlib
import json
import math
import shutil
import struct
import sys
import zipfile
import zlib
from collections import Counter
from pathlib import Path
from statistics import median

import pytest
from hypothesis import given, settings, strategies as st
from mutations import mutated

import tryouts
from tryouts import UsageError
from tryouts.stats.parity import Prefill, parity

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

WHEN = "2026-02-03T04-05-06.789"
PACK_ROW = {
    "pack": {"id": "fix", "version": "1"},
    "case": "greet",
    "adapter": "openai-chat",
    "model": "tiny",
    "ok": True,
    "timing": {"wall_s": 2.0, "ttft_s": None, "decode_tps": 12.5},
    "tokens": {"prompt": 10, "output": 25},
    "scoring": None,
    "repo_task": {"status": "passed", "verify_exit_code": 0},
}
BENCH = {"model_filename": "/home/ann/tiny.gguf", "n_threads": 4, "flash_attn": -1, "test_time": "2026-01-01T00:00:00Z"}
BENCH_ROWS = [
    BENCH | {"n_prompt": 512, "n_gen": 0, "avg_ts": 1024.0, "samples_ts": [1024.0], "samples_ns": [5e8]},
    BENCH
    | {"n_prompt": 0, "n_gen": 128, "n_depth": 64, "avg_ts": 48.0, "samples_ts": [32, 64], "samples_ns": [4e9, 2e9]},
    BENCH | {"n_prompt": 0, "n_gen": 128, "n_threads": 8, "avg_ts": 80.0},
]
LOG = {"version": 2, "status": "started", "eval": {"task": "sums", "model": "local/tiny", "created": "2026-01-01"}}
SAMPLE = {
    "id": "a",
    "epoch": 1,
    "input": [{"role": "user", "content": [{"type": "text", "text": "attachment://k"}]}],
    "target": ["4"],
    "output": {"choices": [{"message": {"content": [{"reasoning": "hm"}, {"text": "4"}]}, "stop_reason": "stop"}]},
    "scores": {"match": {"value": "P"}},
    "model_usage": {"local/tiny": {"input_tokens": 3, "input_tokens_cache_read": 7}, "judge": {"input_tokens": 99}},
    "attachments": {"k": "2+2?"},
}
LM_EVAL = {
    "results": {
        "quiz": {"acc,none": 0.5, "acc_stderr,none": "N/A"},
        "sums": {"em,strict": 0.0, "em,loose": 1.0},
        "both": {"acc,none": 0.5},
    },
    "group_subtasks": {"both": ["quiz", "sums"]},
    "config": {"model": "local-completions", "model_args": {"api_key": "opensesame"}},
    "model_name": "tiny",
}
CHOICE = {
    "doc_id": 0,
    "target": "1",
    "arguments": {f"gen_args_{n}": {"arg_0": "Pick.", "arg_1": text} for n, text in enumerate(["red", "blue"])},
    "resps": [[["-2.0", "False"]], [["-0.5", "True"]]],
    "filtered_resps": [["-2.0", "False"], ["-0.5", "True"]],
    "acc": 1.0,
}
ONE_SHOT = {
    "schema_version": 1,
    "target": {"project": "app", "version": "1", "workload": "wrap it"},
    "rows": [{"label": "try", "status": "pass", "model": {"id": "m"}, "timing": {"wall_seconds": 9}, "diff": {}}],
}


def write(name, *documents):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text("".join(json.dumps(each) + "\n" for each in documents))
    return Path(name)


def imported(path):
    first, second = tryouts.import_results(path), tryouts.import_results(path)
    assert (second.new, second.candidates) == (0, first.candidates)
    return list(tryouts.rows())


def figures():
    return {(each.task, figure.name): figure for each in tryouts.summaries() for figure in each.figures}


@pytest.mark.parametrize(("run", "total_tps"), [("04-28-mlx-lm", 299.11), ("04-29-llama-server", 403.76)])
def test_a_real_benchpacks_speed_run_has_its_published_figures(shared, run, total_tps):
    rows = imported(shared / f"peer-files/benchpacks/results/2026-{run}-runtime")

    assert Counter((row.prompt_tokens, row.score) for row in rows) == {(104, None): 3, (376, None): 3, (811, None): 3}
    assert round(median(row.output_tokens / row.wall_s for row in rows if row.case == "short"), 2) == total_tps
    assert round(figures()["llm-benchpacks/runtime-sweep", "short, median total_tps"].value, 2) == total_tps
    assert parity([Prefill(row.prompt_tokens, row.cached_tokens) for row in rows[:3]]) == "cache-missing"
    assert not any("prefill" in name for _, name in figures())
    assert b"example.local" not in Path(".tryouts/results.sqlite").read_bytes()


def test_a_real_benchpacks_run_that_failed_its_regex_scores_zero(shared):
    rows = imported(shared / "peer-files/benchpacks/results/2026-04-30-llama-server-desktop-django-wrap")

    assert [(row.repeat, row.status, row.score, row.cached_tokens) for row in rows] == [(0, "completed", 0, 0)] * 2


def test_real_one_shot_rows_keep_agent_provider_and_thinking(shared):
    rows = imported(shared / "peer-files/benchpacks/agent-wrap-oneshot-results.excerpt.json")

    assert Counter(row.score for row in rows) == {1: 2, 0: 1, None: 1}
    first = rows[0].provenance
    assert (first.agent, first.provider, first.thinking, rows[0].wall_s) == ("Pi", "OpenAI Codex", "off", 431.7)


def test_real_lm_eval_results_keep_the_task_that_has_no_samples(shared):
    rows = imported(next((shared / "peer-files/lm-eval").glob("samples_*")))

    assert Counter((row.task, row.score, row.wall_s) for row in rows) == {("lm-eval/math_perturbed_full", 0, None): 10}
    assert [(each.value, each.cases) for each in figures().values()] == [(0, 5000), (0.0004, 5000)]


@pytest.mark.parametrize("name", ["log_read_sample.eval", "log_read_sample.json"])
def test_a_real_inspect_log_reads_the_same_in_both_forms(shared, name):
    [row] = imported(shared / "peer-files/inspect" / name)

    assert (row.candidate, row.score, row.reply.strip(), row.prompt_tokens) == ("ollama/gemma3", 1, "Yes", 66)


def test_real_inspect_epochs_are_repeats(shared):
    rows = imported(shared / "peer-files/inspect/log_streaming.eval")

    assert [(row.case, row.repeat, row.score) for row in rows] == [("1", 0, 0), ("1", 1, 1), ("2", 0, 1), ("2", 1, 1)]


def test_another_tools_results_are_never_pooled_or_ranked_with_ours(scripted):
    url = scripted("Paris").url
    tryouts.run([f"a={url}", f"b={url}"], "capitals", limit=2)
    log = LOG | {"eval": LOG["eval"] | {"task": "capitals"}, "samples": [SAMPLE | {"id": "france"}]}

    imported(write("log.json", log))

    assert {each.task for each in tryouts.regrade()} == {"capitals", "inspect/capitals"}
    assert {each.name for each in tryouts.rank().standings} == {"a", "b"}
    with pytest.raises(UsageError, match="no graded case in common"):
        tryouts.compare("a", "local/tiny")


def benchpacks_bundle(run=(), file=()):
    rows = write("pack/runs/run-001-x/run.jsonl", PACK_ROW, PACK_ROW | {"ok": False, "error": "refused"})
    said = write(rows.with_name("run-metadata.json"), {"runtime": {"name": "vllm"}, "model": "by hand"})
    files = [
        {"path": each.relative_to("pack").as_posix(), "role": role, "bytes": each.stat().st_size}
        | {"sha256": hashlib.sha256(each.read_bytes()).hexdigest()}
        for each, role in ((rows, "run-jsonl"), (said, "run-metadata"))
    ]
    listed = {"bundle_path": "runs/run-001-x", "row_count": 2, "run_jsonl_sha256": files[0]["sha256"], "files": files}
    files[1].update(file)
    listed.update(run)
    write("pack/benchpack-bundle.json", {"schema_version": 1, "provenance": "operator-curated", "runs": [listed]})
    return "pack"


def test_a_benchpacks_bundle_keeps_its_claim_and_is_one_with_its_result_folder():
    rows = imported(benchpacks_bundle())

    assert [(row.status, row.score, row.decode_tps) for row in rows] == [("completed", 1, 12.5), ("error", None, 12.5)]
    assert (rows[0].provenance.claim, rows[0].provenance.confirmation) == ("operator-curated", "unconfirmed")
    assert tryouts.import_results("pack/runs/run-001-x").new == 0


@pytest.mark.parametrize(
    ("run", "file", "cause"),
    [
        ({}, {"sha256": "0" * 64}, "size and hash"),
        ({}, {"bytes": 1}, "size and hash"),
        ({}, {"path": "../outside.json"}, "leads outside"),
        ({}, {"path": "link.json"}, "leads outside"),
        ({}, {"path": "runs/run-001-x/run.jsonl"}, "twice"),
        ({}, {"role": "script"}, "script"),
        ({"row_count": 3}, {}, "has 2 rows"),
    ],
)
def test_a_bad_benchpacks_bundle_is_refused(run, file, cause):
    folder = benchpacks_bundle(run, file)
    Path(folder, "link.json").symlink_to(write("outside.json", {}).resolve())

    with pytest.raises(UsageError, match=cause):
        tryouts.import_results(folder)

    assert not Path(".tryouts").exists()


def test_one_bad_file_in_a_folder_keeps_all_of_it_out():
    write("all/a.json", BENCH_ROWS)
    write("all/b/run.jsonl", PACK_ROW, {"pack": 7})

    with pytest.raises(UsageError, match=r"line 2 of run\.jsonl"):
        tryouts.import_results("all")

    assert not Path(".tryouts").exists()


@pytest.mark.parametrize("documents", [[BENCH_ROWS], BENCH_ROWS], ids=["json", "jsonl"])
def test_llama_bench_gives_a_candidate_for_each_setting_and_no_decode_rate_for_a_prompt(documents):
    rows = imported(write("bench.out", *documents))

    assert [(row.case, row.decode_tps, row.wall_s) for row in rows] == [
        ("pp512", None, 0.5),
        ("tg128 @ d64", 32, 4),
        ("tg128 @ d64", 64, 2),
        ("tg128", 80, None),
    ]
    assert {row.candidate for row in rows} == {"tiny+n_threads=4", "tiny+n_threads=8"}
    assert figures()["llama-bench/speed", "pp512"].value == 1024


@pytest.mark.parametrize("encoding", ["utf-16", "utf-8-sig"])
@pytest.mark.parametrize("documents", [[BENCH_ROWS], BENCH_ROWS], ids=["json", "jsonl"])
def test_output_that_powershell_redirected_reads_the_same(documents, encoding):
    path = write("bench.txt", *documents)
    path.write_text(path.read_text(), encoding, newline="\r\n")

    assert len(imported(path)) == 4


def test_other_files_in_a_folder_are_passed_over_even_if_they_are_broken():
    write("all/a.json", BENCH_ROWS)
    Path("all/tsconfig.json").write_text("{ // a comment")
    write("all/search.json", {"results": [], "config": {}})
    with zipfile.ZipFile("all/photos.zip", "w") as file:
        file.writestr("C:\\photos\\a.txt", "a")

    assert len(imported("all")) == 4


def test_the_limits_hold_for_all_the_files_of_a_folder_together():
    for name in "ab":
        write(f"all/{name}.json", [BENCH_ROWS[2] | {"n_batch": f"{name}{n}"} for n in range(1001)])

    with pytest.raises(UsageError, match="over 2,000 candidates"):
        tryouts.import_results("all")


def test_a_name_at_the_limit_of_length_can_still_be_bundled():
    imported(write("bench.json", [BENCH_ROWS[2] | {"lora": name * 400} for name in "ab"]))

    assert tryouts.import_results(tryouts.bundle().path, "theirs").new == 2


def test_a_llama_bench_test_with_no_rate_leaves_the_others_standing():
    assert len(imported(write("bench.json", [BENCH | {"n_gen": 1, "avg_ts": math.nan}, *BENCH_ROWS]))) == 4


def test_an_inspect_standard_error_is_the_interval_of_its_mean():
    metrics = {"accuracy": {"value": 0.5}, "stderr": {"value": 0.1}}
    imported(write("log.json", LOG | {"results": {"scores": [{"name": "match", "metrics": metrics}]}}))

    assert [(each.value, each.low, each.high) for each in figures().values()] == [pytest.approx((0.5, 0.304, 0.696))]


def test_lm_eval_filters_are_tasks_and_a_group_adds_no_attempts():
    write(f"out/results_{WHEN}.json", LM_EVAL)
    write(f"out/samples_quiz_{WHEN}.jsonl", CHOICE)
    write("out/samples_quiz_2020-01-01T00-00-00.1.jsonl", CHOICE | {"doc_id": 1})
    lines = [{"doc_id": 0, "resps": [["4"]], "filter": name, "em": name == "loose"} for name in ("strict", "loose")]
    write(f"out/samples_sums_{WHEN}.jsonl", *lines)

    rows = imported("out")

    assert [(row.task, row.reply, row.score) for row in rows] == [
        ("lm-eval/quiz", "blue", 1),
        ("lm-eval/sums,strict", "4", 0),
        ("lm-eval/sums,loose", "4", 1),
    ]
    assert figures()["lm-eval/both", "acc"].value == 0.5
    assert b"opensesame" not in Path(".tryouts/results.sqlite").read_bytes()


def zstandard_archive(path, members):
    """Each member in two frames. zipfile cannot write these, so the records are packed here."""
    body = directory = b""
    for name, document in members.items():
        data = json.dumps(document).encode()
        packed = zstd.compress(data[:9]) + zstd.compress(data[9:])
        facts = struct.pack("<5H3L2H", 63, 0, 93, 0, 33, zlib.crc32(data), len(packed), len(data), len(name), 0)
        directory += b"PK\1\2\x3f\0" + facts + struct.pack("<3H2L", 0, 0, 0, 0, len(body)) + name.encode()
        body += b"PK\3\4" + facts + name.encode() + packed
    end = struct.pack("<4H2LH", 0, 0, len(members), len(members), len(directory), len(body), 0)
    Path(path).write_bytes(body + directory + b"PK\5\6" + end)
    return path


def test_an_unfinished_zstandard_inspect_log_is_read_from_its_journal():
    members = {
        "_journal/start.json": LOG,
        "_journal/summaries/1.json": [{"id": "a", "epoch": 1}, {"id": "b", "epoch": 1, "error": "the server died"}],
        "samples/a_epoch_1.json": SAMPLE,
        "samples/c_epoch_1/sample.json": SAMPLE | {"id": "c", "scores": {"match": {"value": math.nan}}},
    }

    first, *rest = imported(zstandard_archive("run.eval", members))

    assert (first.prompt, first.reply, first.reasoning, first.score) == ("2+2?", "4", "hm", 0.5)
    assert (first.prompt_tokens, first.cached_tokens, first.output_tokens) == (10, 7, None)
    assert [(row.status, row.score) for row in rest] == [("error", None), ("completed", None)]


@pytest.mark.parametrize(
    ("value", "score"), [("N", 0), (True, 1), ("yes", 1), ("0.25", 0.25), ({"a": "C", "b": 0}, 0.5), (7, None)]
)
def test_inspect_values_become_scores_only_from_0_to_1(value, score):
    [row] = imported(write("log.json", LOG | {"samples": [SAMPLE | {"scores": {"s": {"value": value}}}]}))

    assert row.score == score


def test_a_file_of_another_kind_names_the_kinds_that_are_read():
    with zipfile.ZipFile("photos.zip", "w") as file:
        file.writestr("a.txt", "a")

    for path in ("photos.zip", write("package.json", {"name": "x"}), "missing"):
        with pytest.raises(UsageError, match="lm-eval, Inspect or llama-bench"):
            tryouts.import_results(path)


FUZZED = [
    {"run.jsonl": PACK_ROW, "hardware.json": {"ram_mb": 8, "gpus": [{"model": "x", "vram_mb": 1}]}},
    {"bench.json": BENCH_ROWS},
    {"log.json": LOG | {"samples": [SAMPLE]}},
    {f"results_{WHEN}.json": LM_EVAL, f"samples_quiz_{WHEN}.jsonl": CHOICE},
    {"one-shot.json": ONE_SHOT},
]


@settings(max_examples=200)
@given(st.sampled_from(FUZZED).flatmap(mutated))
def test_any_damaged_file_is_refused_or_leaves_a_readable_store(files):
    shutil.rmtree("fuzzed", ignore_errors=True)
    for name, document in files.items():
        write(f"fuzzed/in/{name}", document)

    try:
        found = tryouts.import_results("fuzzed/in", "fuzzed/store")
    except UsageError:
        return

    assert found.new == len(list(tryouts.rows("fuzzed/store")))
    assert found.new == sum(each.attempts for each in tryouts.summaries("fuzzed/store"))
