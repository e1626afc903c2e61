"""`tune` on a stand-in for llama-server, whose fast flags are 30 times as fast as its defaults."""

import json
import os
import sys
from collections import Counter
from pathlib import Path

import made_up
import pytest

import tryouts
from tryouts import Settings
from tryouts.models.llama.limits import llama_output
from tryouts.runner.tuning import trials, tuner

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the stand-in is a shell script")
ONLY_KV_CACHE = Settings(server_args=("-t", "1", "-fa", "auto", "--repack"))


@pytest.fixture(autouse=True)
def server(tmp_path, monkeypatch):
    (program := tmp_path / "bin/llama-server").parent.mkdir()
    program.write_text(f'#!/bin/sh\nexec "{sys.executable}" -S "{Path(made_up.__file__).parent}/tunable.py" "$@"\n')
    program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{program.parent}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setattr(tuner, "_TRIAL_SHARE", 0)  # one case a trial
    made_up.write("model.gguf", made_up.plain())
    llama_output.cache_clear()
    return program


@pytest.fixture
def sums(table):
    return table([(f"What is {n} plus {n * 7}?", n * 8) for n in range(1, 21)])


def requests():
    return [json.loads(line) for line in Path("requests.log").read_text().splitlines()]


def test_it_finds_and_confirms_a_gain_past_crashes_and_goes_on_after_an_interruption(cli, sums, server, monkeypatch):
    run, starts = trials.Trials.run, []

    def interrupted(*arguments):
        if len(starts) == 3:
            raise KeyboardInterrupt
        starts.append(run(*arguments))
        return starts[-1]

    options = {"settings": Settings(server_args=("-t", "1")), "max_memory_bytes": 150_000_000}
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(trials.Trials, "run", interrupted)
        tryouts.tune("model.gguf", sums, **options)
    found = tryouts.tune("model.gguf", sums, **options)

    assert found.command[:3] == [str(server), "-m", str(Path("model.gguf").absolute())]
    assert found.command[-4:] == ["-t", "1", "--spec-type", "ngram-simple"]
    assert found.ending == "faster" and found.speedup > 2 and len(found.pairs) >= 5
    assert {" ".join(each.flags): each.failure for each in found.tried if each.failure} == {
        "--no-repack": "the server ended during the run (exit status 3)",
        "--flash-attn off": f"it takes {found.tried[1].failure.split()[2]} GB of memory, which is over --max-memory",
    }
    assert "too few graded cases (20)" in found.notes[0]
    asked = requests()
    assert sum("--flash-attn" in flags for _, flags, _ in asked) == 1
    assert max(Counter((pid, prompt) for pid, _, prompt in asked).values()) == 1
    assert {prompt for _, _, prompt in asked[-10:]}.isdisjoint({asked[0][2]})
    assert tryouts.tunings() == [found]

    arguments = ["tune", "model.gguf", "--tasks", sums, "--server-args", "-t 1", "--max-memory", "150MB"]
    assert json.loads(cli(*arguments, "--json").stdout)["command"] == found.command
    assert "tryouts serve model-tuned" in cli(*arguments).stdout
    assert requests() == asked
    tryouts.run("model-tuned", sums, limit=1)
    assert requests()[-1][1] == found.command[-4:]


def test_experts_go_to_the_gpu_until_it_runs_out_of_memory():
    made_up.write("gpu.gguf", made_up.experts())

    found = tryouts.tune("gpu.gguf", settings=ONLY_KV_CACHE)

    assert found.flags == ("--gpu-layers", "999", "--n-cpu-moe", "1")
    assert found.tried[0].failure == "it ran out of memory"


@pytest.mark.parametrize(("model", "is_chosen"), [("model.gguf", True), ("frail.gguf", False)])
def test_a_quantised_kv_cache_is_chosen_only_if_it_answers_as_well(sums, model, is_chosen):
    made_up.write("frail.gguf", made_up.plain())
    settings = Settings(server_args=(*ONLY_KV_CACHE.server_args, "--spec-type", ""))

    found = tryouts.tune(model, sums, settings=settings, margin=30)

    assert ("--cache-type-k" in found.command) == (found.speedup != 1) == is_chosen
    assert any("not shown to answer as well" in note for note in found.notes) != is_chosen
    if is_chosen:
        Path(sums).write_text(Path(sums).read_text().replace("?,", "?,1"))  # now it gets none right

        assert tryouts.tune(model, sums, settings=settings, margin=30).flags == ()


def test_a_task_that_the_model_fails_anyway_cannot_vouch_for_a_quantised_kv_cache(table):
    products = table([(f"What is {n} times 9?", n * 9) for n in range(2, 22)])
    settings = Settings(server_args=(*ONLY_KV_CACHE.server_args, "--spec-type", ""))

    found = tryouts.tune("model.gguf", products, settings=settings, margin=30)

    assert (found.flags, found.speedup) == ((), 1) and "not shown to beat guessing" in found.notes[0]


def test_a_budget_that_ends_at_once_leaves_the_defaults():
    found = tryouts.tune("model.gguf", budget_s=0.01)

    assert (found.ending, found.speedup, found.flags) == ("time_budget", 1, ())


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        (["model.gguf", "model.gguf"], 2, "Name one model"),
        (["ollama:qwen3"], 2, "Name a .gguf file"),
        (["model.gguf", "--draft", "absent.gguf"], 2, "There is no file absent.gguf"),
        (["model.gguf", "--max-memory", "1MB"], 1, "Lower --context"),
    ],
)
def test_what_cannot_be_tuned_is_refused_with_a_remedy(cli, arguments, code, message):
    assert message in cli("tune", *arguments, code=code).stderr
