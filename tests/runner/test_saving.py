"""A choice ends in a llama-server line, and in a name."""

import json
import shlex
from pathlib import Path

import pytest
from msgspec.structs import replace

import tryouts
from tryouts import Candidate, Settings
from tryouts.analysis.sharing import Sharing
from tryouts.cli.views import ranking_markdown
from tryouts.config import SAVED
from tryouts.models.candidates import parse_candidate, resolve
from tryouts.models.launch import free_port
from tryouts.models.llama.command import left_to_requests, llama_command
from tryouts.models.llama.programs import require_llama
from tryouts.records.candidate import Provenance
from tryouts.runner.saving import save_candidate
from tryouts.util.event_loop import run_sync


def flags(**settings):
    return shlex.join(llama_command(("llama-server",), Path("/m.gguf"), Settings(**settings))[5:])


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, "--ctx-size 32768"),
        ({"context": 4096, "slots": 3}, "--ctx-size 12288 --parallel 3"),
        ({"context": 8, "kv_cache": "q8_0"}, "--ctx-size 8 --cache-type-k q8_0 --cache-type-v q8_0"),
        ({"context": 8, "temperature": 0.0, "extra": {"top_k": 20, "x": 1}}, "--ctx-size 8 --temp 0 --top-k 20"),
        ({"context": 8, "thinking": False}, """--ctx-size 8 --chat-template-kwargs '{"enable_thinking":false}'"""),
        ({"context": 8, "server_args": ("--host", "0.0.0.0", "--api-key", "k", "-t", "2")}, "--ctx-size 8 -t 2"),
    ],
)
def test_settings_become_flags(settings, expected):
    assert flags(**settings) == expected


def test_settings_that_have_no_flag_are_named():
    assert left_to_requests(Settings(system="Be brief.", extra={"top_k": 20, "stop": ["."]})) == ["system", "stop"]


def test_the_users_variables_become_the_flags_of_the_real_build(monkeypatch):
    program = require_llama("server")
    variables = {"THREADS": "1", "CONT_BATCHING": "0", "KV_UNIFIED": "1", "HOST": "0.0.0.0", "PORT": "1"}
    for name, value in variables.items():
        monkeypatch.setenv(f"LLAMA_ARG_{name}", value)

    command = shlex.join(llama_command(program, Path("/m.gguf"), Settings()))

    assert command.endswith("--host 127.0.0.1 --threads 1 -kvu --no-cont-batching --ctx-size 32768")


def test_the_line_starts_the_real_server_with_the_same_settings():
    model = tryouts.demo_models(quants=["Q8_0"])[0]
    settings = Settings(context=512, slots=2, temperature=0.25, thinking=False, extra={"top_k": 7}, exact=True)
    [source] = resolve([model], settings)

    async def identify():
        async with source.start([*source.server_command(), "--port", str(free_port())], {}) as server:
            return await server.identify()

    served = run_sync(identify())

    assert (served.context, served.slots, served.sampling["temperature"], served.sampling["top_k"]) == (512, 2, 0.25, 7)


def test_a_pick_ends_in_a_line_and_a_name_that_reuses_its_results(cli, tmp_path, stand_in):
    for name in ("q8", "q2"):
        Path(f"{name}.gguf").write_text(name)
    Path("sums.csv").write_text("prompt,expected\n" + "".join(f"What is {n} plus 1?,{n + 1}\n" for n in range(40)))

    result = json.loads(cli("pick", "q8.gguf", "q2.gguf", "--tasks", "sums.csv", "--context", 999, "--json").stdout)

    rest = ["--host", "127.0.0.1", "--ctx-size", "999"]
    assert result["command"] == [str(stand_in), "-m", str(tmp_path / "q8.gguf"), *rest]
    assert result["saved_as"] == "q8"
    assert tryouts.run("q8", "sums.csv").reused >= 10
    assert shlex.join(result["command"]) in cli("compare", "q8", "q2").stdout
    ranking = tryouts.rank()
    assert shlex.join(["llama-server", "-m", "q8.gguf", *rest]) in (claim := ranking_markdown(ranking))
    assert str(tmp_path) not in claim
    sharing = Sharing([stored := ranking.standings[0].candidate])
    assert sharing.candidate(stored).command is None
    assert sharing.command(replace(stored, provenance=Provenance())) is None


def test_a_shared_line_holds_no_path_host_or_words_of_the_user():
    arguments = ("-md", "/home/ann/secret/draft.gguf", "--rpc", "box.internal:50052")
    settings = Settings(thinking=False, reasoning_budget_message="Hurry, Ann.", server_args=arguments)
    command = llama_command(("/home/ann/bin/llama-server",), Path("/home/ann/secret/m.gguf"), settings)
    candidate = Candidate(source="/home/ann/secret/m.gguf", settings=settings, command=tuple(command))

    assert " ".join(Sharing([candidate]).command(candidate)) == (
        "llama-server -m m.gguf --host 127.0.0.1 --ctx-size 32768 --reasoning-budget-message [withheld] "
        '-md draft.gguf --rpc [withheld] --chat-template-kwargs {"enable_thinking":false}'
    )


def test_a_saved_name_never_changes_its_meaning():
    Path("tryouts.toml").write_text(own := '# mine\n[candidates]\nmine = "a.gguf"\n')
    plain = Candidate(source="a.gguf")
    tuned = Candidate(source="a.gguf", settings=Settings(server_args=("-t", "2"), system='A "b"\n', extra={"k": [1]}))

    names = [save_candidate(*each) for each in [(plain, "mine"), (tuned, "mine"), (plain, "a.b+c=1")] * 2]

    assert names == ["mine", "mine-2", "a.b+c=1"] * 2
    assert parse_candidate("mine-2") == replace(tuned, name="mine-2")
    assert parse_candidate("a.b+c=1").source == "a.gguf"
    assert Path("tryouts.toml").read_text() == own


def test_a_saved_name_gives_way_to_files_scripts_sources_and_the_users_names():
    Path("file").touch()
    Path("fast.sh").touch()
    assert save_candidate(Candidate(source="a.gguf"), "file") == "file-2"
    assert save_candidate(Candidate(source="fast.sh"), "fast") == "fast-2"
    assert save_candidate(Candidate(source="ollama:a"), "ollama:a") == "ollama-a"
    assert save_candidate(Candidate(source="a/m.gguf"), "a/m.gguf") == "a-m"

    Path("tryouts.toml").write_text('[candidates]\nfile-2 = "b.gguf"\n')
    Path("fast-2").touch()

    assert [parse_candidate(name).source for name in ("file-2", "fast-2")] == ["b.gguf", "fast-2"]


def test_no_key_is_saved():
    save_candidate(Candidate(source="a.gguf", settings=Settings(server_args=("--api-key", "sk-1", "-t", "2"))), "a")

    assert "sk-1" not in SAVED.read_text()
    assert parse_candidate("a").settings.server_args == ("-t", "2")


def test_a_choice_that_cannot_be_saved_has_no_name():
    Path(".tryouts").touch()

    assert save_candidate(Candidate(source="a.gguf"), "a") is None


def test_a_split_model_is_served_by_its_first_shard_and_only_if_it_is_whole():
    first, second = (Path(f"m-0000{n}-of-00002.gguf").absolute() for n in (1, 2))
    second.touch()
    with pytest.raises(tryouts.UsageError, match=f"Put {first.name} beside it"):
        resolve([second])
    first.touch()

    assert str(first) in resolve([second])[0].server_command()
