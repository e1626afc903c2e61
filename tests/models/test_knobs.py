"""The flags that `tune` tries. No GPU is needed: the help is a real build's, and the placements are made up."""

from pathlib import Path

import psutil
import pytest

from tryouts.machine.header import Header
from tryouts.models.llama import knobs
from tryouts.models.llama.knobs import Build, Situation
from tryouts.models.llama.limits import llama_output
from tryouts.models.llama.programs import require_llama
from tryouts.records.tuning import ReplyTime, Trial
from tryouts.stats.search import search

OLD_HELP = """\
-t,    --threads N                      threads
-fa,   --flash-attn                     a switch
-ngl,  --gpu-layers, --n-gpu-layers N   layers
-md,   --model-draft FNAME              a draft model
--draft-max, --draft, --draft-n N       tokens to draft
--no-repack                             the argument has been removed.
"""


def header(architecture="llama", **fields):
    named = {f"{architecture}.{key}": value for key, value in {"block_count": 48, **fields}.items()}
    return Header({"general.architecture": architecture} | named, {}, [])


def situation(**changes):
    return Situation(header(), prompt_tokens=3000, reply_tokens=100, is_own_text=True)._replace(**changes)


def every(steps):
    return [line for _, flags, *then in steps for line in (" ".join(flags), *every(sum(then, ())))]


@pytest.fixture
def help(llama_cpp, monkeypatch):
    monkeypatch.setattr(psutil, "cpu_count", lambda logical=True: 16 if logical else 8)
    monkeypatch.delenv("LLAMA_ARG_THREADS", raising=False)
    return llama_output(*require_llama("server"), "--help")


def test_a_real_build_offers_every_kind_of_knob(help):
    drafts = [(Path("small.gguf"), header()), (Path("head.gguf"), header("eagle3"))]
    moe = header(expert_count=64, nextn_predict_layers=1)
    tried = every(knobs.steps(Build(help), situation(header=moe, has_gpu=True, spills=True, drafts=drafts)))

    assert {
        "--gpu-layers 999 --n-cpu-moe 17",
        "--fit-target 256",
        "--spec-type draft-mtp",
        "--model-draft small.gguf --spec-type draft-simple --spec-draft-n-max 6",
        "--spec-type ngram-simple --spec-ngram-simple-size-n 3 --spec-ngram-simple-size-m 16",
        "--threads 4 --threads-batch 8",
        "--threads 16",
        "--flash-attn off",
        "--ubatch-size 4096 --batch-size 4096",
    } <= {*tried}
    assert not any("head.gguf --spec-type draft-simple" in line or "cache-type" in line for line in tried)
    assert every(knobs.kv_cache_steps(Build(help), "q8_0"))[0] == "--cache-type-k q8_0 --cache-type-v q8_0"


def test_what_cannot_matter_or_is_the_users_choice_is_not_tried(help, monkeypatch):
    monkeypatch.setenv("LLAMA_ARG_FLASH_ATTN", "on")
    build = Build(help, ["-t", "3"])

    assert every(knobs.steps(build, situation(prompt_tokens=100, reply_tokens=2))) == ["--no-repack"]
    assert not any("ngram" in line for line in every(knobs.steps(build, situation(is_own_text=False))))
    assert not any("spec" in line for line in every(knobs.steps(Build(help, ["-md", "own.gguf"]), situation())))


def test_an_old_build_is_given_only_its_own_spellings():
    tried = every(knobs.steps(Build(OLD_HELP), situation(drafts=[(Path("small.gguf"), None)])))

    assert {"--flash-attn", "--model-draft small.gguf --draft-max 6"} <= {*tried}
    assert not any(flag in line for line in tried for flag in ("--spec", "--no-repack", "--ubatch", "--threads-batch"))


@pytest.mark.parametrize("room", [1, 20, 47])
def test_the_most_layers_that_fit_are_found_in_few_starts(room):
    placements = set()

    def run(flags, _):
        layers = int(flags[flags.index("--gpu-layers") + 1]) if "--gpu-layers" in flags else 0
        placements.add(layers)
        return Trial(flags, (ReplyTime(0.9**layers, 0, 0),), failure="out of memory" * (layers > room))

    found = search(knobs.steps(Build(OLD_HELP), situation(has_gpu=True, spills=True)), run)

    assert found.flags == ("--gpu-layers", str(room))
    assert len(placements) <= 8
