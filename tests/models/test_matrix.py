"""Lists of settings become candidates, and each is tried before a long run."""

from pathlib import Path

import pytest
from hypothesis import given, strategies as st
from scripted import llama_props

import tryouts
from tryouts import Candidate, Settings
from tryouts.models.candidates import resolve
from tryouts.models.matrix import expand, parse_axes
from tryouts.store.candidates import select_candidates
from tryouts.store.database import open_store

OK = [("Say ok.", "ok")]


def stored():
    with open_store() as db:
        return {found.label: found.candidate for found in select_candidates(db)}


class Notes(tryouts.Progress):
    def __init__(self):
        self.lines = []

    def note(self, text):
        self.lines.append(text)


def test_each_combination_is_a_named_candidate_with_its_settings(cli, scripted, table):
    server = scripted()

    cli("run", server.url, "--tasks", table(OK), "--vary", "thinking=on,off", "--vary", "extra.top_k=1,20")

    assert list(stored()) == [f"scripted+thinking={switch}+top_k={k}" for switch in ("on", "off") for k in (1, 20)]
    sent = [(request["chat_template_kwargs"]["enable_thinking"], request["top_k"]) for request in server.requests]
    assert sent == [(True, 1), (True, 20), (False, 1), (False, 20)]


def test_a_longer_list_runs_only_what_is_new_but_only_under_a_name_that_the_user_gave(scripted, table):
    url, questions = scripted().url, table(OK)

    def calls(name, *temperatures):
        return tryouts.run(Candidate(source=url, name=name, vary={"temperature": temperatures}), questions).new

    assert [calls("m", 0, 1), calls("m", 0, 0.5, 1)] == [2, 1]
    assert [calls("", 0, 1), calls("", 0, 1)] == [2, 2]


def test_the_config_varies_settings_and_flags_and_the_command_line_fixes_one():
    Path("m.gguf").touch()
    Path("tryouts.toml").write_text(
        '[candidates.m]\nsource = "m.gguf"\nserver_args = ["-t", "1"]\n'
        'vary = { temperature = [0, 0.7], "-ub" = [256, 512], "--mlock" = [true] }\n'
    )

    varied = [source.candidate for source in resolve(["m"], Settings(temperature=0.2))]

    assert [one.name for one in varied] == ["m+ub=256+mlock=on", "m+ub=512+mlock=on"]
    assert varied[1].settings == Settings(temperature=0.2, server_args=("-t", "1", "-ub", "512", "--mlock"))
    assert len(resolve(["m"])) == 4


def test_real_servers_get_each_kv_cache_and_the_whole_context_in_every_slot(small_model, table):
    settings = Settings(context=256, slots=2, max_tokens=1, server_args=("-t", "1"))

    tryouts.run(Candidate(source=str(small_model), vary={"kv_cache": ["f16", "q8_0"]}), table(OK), settings=settings)

    for kind in ("f16", "q8_0"):
        served = stored()[f"{small_model.stem}+kv_cache={kind}"].served
        assert (served.context, served.slots) == (256, 2) and f"LLAMA_ARG_CACHE_TYPE_K {kind}" in served.arguments


@pytest.mark.parametrize(
    ("axes", "words"),
    [
        ({"temprature": [0, 1]}, "no setting named 'temprature'"),
        ({"temperature": [0, "hot"]}, "temperature = 'hot'"),
        ({"temperature": 0.7}, "must be a list"),
        ({"temperature": ["0", "0.0"]}, "one value twice"),
        ({"max_tokens": [8, 16]}, "cannot be varied"),
        ({"kv-cache": ["f16", "q8_0"]}, "already running"),
        ({"context": list(range(1, 99)), "temperature": [0, 1, 2]}, "294 combinations"),
    ],
)
def test_a_bad_matrix_is_refused_before_any_call(scripted, table, axes, words):
    server = scripted()

    with pytest.raises(tryouts.UsageError, match=words):
        tryouts.run(Candidate(source=server.url, vary=axes), table(OK))
    assert not server.headers


def test_a_setting_cannot_be_both_set_and_varied(cli, scripted):
    assert "both set and varied" in cli("run", scripted().url, "--top-p", 1, "--vary", "top-p=0.5,1", code=2).stderr


def test_values_with_commas_are_a_json_list_and_long_ones_are_numbered():
    axes = parse_axes(['system=["Be brief, please.", "Be kind."]', "server-args=,-fa on"])

    varied = expand(Candidate(source="m.gguf", name="m", vary=axes))

    assert [one.name for one in varied[:2]] == ["m+system=1+server_args=none", "m+system=1+server_args=-fa_on"]
    assert varied[1].settings == Settings(system="Be brief, please.", server_args=("-fa", "on"))


@given(st.lists(st.text(max_size=40), min_size=1, max_size=5, unique=True))
def test_every_combination_has_a_name_of_its_own(prompts):
    varied = expand(Candidate(source="m.gguf", name="m", vary={"system": prompts, "thinking": [True, False]}))

    assert len({one.name for one in varied}) == 2 * len(prompts)


def test_before_a_long_run_a_broken_candidate_is_told_first_and_holds_up_no_other(scripted, table):
    Path("typo.sh").write_text("echo unknown flag --fsat; exit 3")
    notes, many = Notes(), table([(f"Say ok ({n}).", "ok") for n in range(60)], "many.csv")

    result = tryouts.run([scripted().url, "typo.sh"], many, repeats=2, progress=notes)

    told = next(n for n, line in enumerate(notes.lines) if "typo is out" in line and "exit status 3" in line)
    assert told < next(n for n, line in enumerate(notes.lines) if "can be shown" in line)  # the outlook of the rest
    assert "unknown flag --fsat" in result.failures["typo"] and result.calls == 120


def test_a_short_run_loads_nothing_twice(scripted, table):
    Path("counted.sh").write_text("echo started >> starts; exit 3")

    tryouts.run([scripted().url, "counted.sh"], table(OK))

    assert Path("starts").read_text() == "started\n"


def test_unequal_windows_and_a_context_that_a_running_server_cannot_take_are_told(scripted, table):
    urls, notes = [f"{size}={scripted(routes=llama_props(size)).url}" for size in (2048, 4096)], Notes()

    tryouts.run(urls, table(OK), settings=Settings(context=4096), progress=notes)

    assert any("The contexts differ (2048 2048, 4096 4096)" in line for line in notes.lines)
    assert any("context is not applied" in line for line in notes.lines)
