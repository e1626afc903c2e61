"""`pick --quants`, on a stand-in for the Hub and for llama-server, which gets sums wrong if its file is a `q2`."""

import json
import shutil
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import pytest
from hub import model_hub
from huggingface_hub import constants
from huggingface_hub.hf_api import api
from huggingface_hub.utils import _cache_manager

import tryouts
from tryouts.models.files.hub_ggufs import download_gguf
from tryouts.models.files.spares import delete_spare
from tryouts.models.llama.programs import require_llama
from tryouts.runner.race import quants as ladder_race
from tryouts.store.speed import Cost

QUANTS = ("IQ1_S", "IQ3_S", "Q3_K_M", "Q4_0", "Q4_K_M", "Q5_K_M", "Q6_K", "Q8_0", "F16")


@pytest.fixture
def hub(stand_in, tmp_path, monkeypatch):
    """Serve org/m-GGUF, whose quants take 1 kB, 2 kB and so on, of which the `bad` ones get half of the sums wrong."""
    cache = tmp_path / "hub"
    Path("sums.csv").write_text("prompt,expected\n" + "".join(f"What is {n} plus 1?,{n + 1}\n" for n in range(48)))

    def serve(*bad, quants=QUANTS):
        files = {f"{'q2.' * (quant in bad)}m-{quant}.gguf": tmp_path / quant for quant in quants}
        for kilobytes, path in enumerate(files.values(), 1):
            path.write_bytes(bytes(1000 * kilobytes))
        url = stack.enter_context(model_hub("org/m-GGUF", files))
        for name, value in {"HF_ENDPOINT": url, "HF_HUB_CACHE": cache, "TRYOUTS_CACHE": tmp_path / "cache"}.items():
            monkeypatch.setenv(name, str(value))
        for module in (constants, _cache_manager):
            monkeypatch.setattr(module, "HF_HUB_CACHE", str(cache))
        monkeypatch.setattr(constants, "ENDPOINT", url)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", url + "/{repo_id}/resolve/{revision}/{filename}")
        monkeypatch.setattr(api, "endpoint", url)

    serve.on_disk = lambda: {path.stem.rpartition("-")[2] for path in cache.rglob("*.gguf")}
    with ExitStack() as stack:
        yield serve


def pick(quants, model="hf:org/m-GGUF", tasks="sums.csv", **options):
    return tryouts.pick(model, tasks, quants=quants, **{"margin": 15, "concurrency": 48} | options)


def sides(result):
    return {one.quant: one.side for one in result.quants.quants}


def test_a_repository_is_searched_with_few_downloads_and_its_losers_go_only_on_a_yes(hub, cli):
    hub("IQ1_S", "IQ3_S")
    download_gguf("org/m-GGUF", "Q4_0")  # the user's own
    command = "pick", "hf:org/m-GGUF", "--quants", "all", "--tasks", "sums.csv", "--margin", 15, "--concurrency", 48

    first = cli(*command)

    assert "Q3_K_M is the smallest of those tried that is shown to be within 15 points of Q8_0. It" in first.stdout
    assert "tryouts serve m-GGUF:Q3_K_M\n" in first.stdout
    assert first.stderr.index("The quants take up to") < first.stderr.index("Downloading")
    assert "of work is left" not in first.stderr  # nobody knows how many quants are still to come
    assert hub.on_disk() == {"Q8_0", "Q4_0", "IQ3_S", "Q3_K_M"}

    again = json.loads(cli(*command, "--json", "--delete-losers").stdout)

    assert (again["winner"], again["saved_as"], again["calls"]) == ("m-GGUF:Q3_K_M", "m-GGUF:Q3_K_M", 0)
    assert [one["side"] for one in again["quants"]["quants"][:5]] == ["untried", "below", "above", "above", "untried"]
    assert Path(again["command"][2]).read_bytes() == bytes(3000)
    assert hub.on_disk() == {"Q4_0", "Q3_K_M"}
    assert len([path for path in Path("hub").rglob("blobs/*") if path.is_file()]) == 2
    assert tryouts.run(again["saved_as"], "sums.csv").reused == 48


def test_a_quant_is_never_credited_for_being_larger_than_a_good_one(hub):
    hub("Q4_0", "Q6_K", quants=("Q3_K_M", "Q4_0", "Q6_K", "Q8_0"))

    result = pick("all")

    assert sides(result) == {"Q3_K_M": "untried", "Q4_0": "below", "Q6_K": "below", "Q8_0": "reference"}
    assert result.choice == "m-GGUF:Q8_0"
    assert result.quants.answer.startswith("Keep Q8_0")


def test_a_quant_is_never_taken_for_another_that_is_cached_under_a_like_name(hub):
    hub("Q4_K_M", quants=("Q4_K_M", "UD-Q4_K_M", "Q8_0"))
    download_gguf("org/m-GGUF", "UD-Q4_K_M")

    assert sides(pick("all")) == {"Q4_K_M": "below", "UD-Q4_K_M": "above", "Q8_0": "reference"}


def test_the_only_quant_of_a_repository_is_found_again_without_the_hub(hub, monkeypatch):
    hub(quants=("Q8_0",))
    weights = download_gguf("org/m-GGUF", None)
    monkeypatch.setattr("tryouts.models.files.hub_ggufs.list_files", None)

    assert download_gguf("org/m-GGUF", None) == weights


def test_a_loser_that_another_race_has_chosen_since_is_not_deleted(hub):
    hub("Q4_0", quants=("Q4_0", "Q8_0"))
    search = pick("all").quants
    assert len(search.losers) == 1

    assert tryouts.pick("hf:org/m-GGUF:Q4_0", "sums.csv", fail_under=10, concurrency=48).saved_as
    search.delete_losers()

    assert hub.on_disk() == {"Q4_0", "Q8_0"}


def test_a_named_quant_that_is_larger_than_the_reference_is_refused(hub):
    hub()

    with pytest.raises(tryouts.UsageError, match="Q8_0 is larger than Q6_K"):
        pick("Q8_0,Q4_0", "hf:org/m-GGUF:Q6_K")


def test_a_copy_of_the_reference_under_another_name_is_no_rival(hub):
    hub(quants=("Q6_K", "Q8_0"))
    shutil.copy("Q8_0", "Q6_K")

    assert sides(pick("Q6_K,Q8_0")) == {"Q6_K": "ruled_out", "Q8_0": "reference"}


def test_a_model_that_only_guesses_gets_no_quant_and_no_more_downloads(hub):
    hub()
    Path("mail.csv").write_text("prompt,expected\n" + "".join(f"Mail {n}?,{1 + (n < 6)}\n" for n in range(24)))

    result = pick("all", tasks="mail.csv")

    assert (result.ending, result.choice, result.command, result.quants.guessing) == ("guessing", None, None, 0.75)
    assert hub.on_disk() == {"Q8_0"}


def test_a_wide_margin_does_not_let_in_a_quant_that_only_guesses(hub):
    hub("Q4_0")
    rows = (f"What is {n} plus {total - n}?,{total}\n" for n in range(24) for total in (99, 198))
    Path("two.csv").write_text("prompt,expected\n" + "".join(rows))

    result = pick("Q8_0,Q4_0", tasks="two.csv", margin=90)

    assert result.choice == "m-GGUF:Q8_0"


def test_a_named_quant_takes_the_place_of_a_reference_that_fails_the_bar(hub):
    hub("Q8_0")

    result = pick("q8_0, Q4_0", fail_under=80)

    assert (result.choice, sides(result)) == ("m-GGUF:Q4_0", {"Q4_0": "reference", "Q8_0": "below"})


def test_too_few_cases_keep_the_reference_and_the_undecided(hub, capsys):
    hub()

    result = pick(["Q8_0", "Q4_0"], margin=2, progress=tryouts.TerminalProgress())

    assert (result.ending, result.choice, sides(result)["Q4_0"]) == ("out_of_cases", "m-GGUF:Q8_0", "undecided")
    assert "within about 7 points" in capsys.readouterr().err
    assert not result.quants.losers


def test_a_quant_that_the_table_cannot_decide_is_given_up_and_not_deleted(hub):
    hub()
    Path("many.csv").write_text("prompt,expected\n" + "".join(f"What is {n} plus 1?,{n + 1}\n" for n in range(400)))

    result = pick("Q8_0,Q4_0", tasks="many.csv", margin=0.1)

    quant, _ = result.quants.quants
    assert (result.choice, quant.side, result.dropped, result.quants.losers) == ("m-GGUF:Q8_0", "undecided", {}, {})
    assert quant.cases <= 300 and f"makes {quant.cases + quant.more_cases:,} in all" in result.quants.answer


def test_a_spent_budget_ends_the_search_and_names_no_losers(hub):
    hub()

    assert pick("all", budget_s=0.001).ending == "time_budget"
    assert not hub.on_disk()

    result = pick("all", max_calls=60)

    assert (result.ending, result.choice, result.calls, result.quants.losers) == ("call_budget", "m-GGUF:Q8_0", 60, {})


def test_a_budget_of_no_calls_is_not_spent_on_timing_the_choice(hub):
    hub()
    pick("Q8_0,Q4_0", max_calls=1000)

    result = pick("Q8_0,Q4_0", max_calls=0)

    assert (result.choice, result.calls) == ("m-GGUF:Q4_0", 0)


def test_a_task_that_the_race_leaves_out_does_not_lower_the_score_of_guessing(hub, table):
    hub()
    table([(f"Mail {n}?", 1 + (n < 6)) for n in range(24)], "mail.csv"), table([("Write a poem.", "")], "open.csv")
    Path("tryouts.toml").write_text('[suites.both]\ntasks = { "mail.csv" = 1, "open.csv" = 1 }\n')

    assert pick("all", tasks="both").quants.guessing == 0.75


@pytest.fixture
def speeds(monkeypatch):
    """Give each quant the speed that this dict holds, or else 10, and twice its size in memory."""

    async def measure(db, job, runs, requirements):
        quant = runs[0].source.quant
        memory = {"peak_ram_bytes": 2000 * (QUANTS.index(quant) + 1), "peak_vram_bytes": None}
        return {runs[0]: Cost(decode_tps=given.get(quant, 10), timed_on="", **memory)}

    monkeypatch.setattr(ladder_race, "measure_costs", measure)
    return (given := {})


def test_the_fastest_need_not_be_the_smallest_but_must_pass_its_own_race(hub, speeds):
    hub("Q5_K_M")
    speeds.update(Q4_K_M=20, Q5_K_M=30)

    result = pick("Q3_K_M,Q4_0,Q4_K_M,Q5_K_M,Q8_0", prefer="speed")

    assert result.choice == "m-GGUF:Q4_K_M"
    assert result.dropped["m-GGUF:Q5_K_M"] == "it is shown to fall short"


def test_a_larger_quant_is_tried_where_the_smaller_are_too_slow(hub, speeds):
    hub(quants=("Q3_K_M", "Q4_0", "Q8_0"))
    speeds.update(Q4_0=20)

    assert pick("all", min_speed_tps=15).choice == "m-GGUF:Q4_0"


def test_what_takes_too_much_memory_is_not_chosen_nor_downloaded_if_its_size_tells(hub, speeds):
    hub("IQ1_S", "IQ3_S")

    assert pick("all", max_memory_bytes=999).ending == "none_qualifies"
    assert not hub.on_disk()

    result = pick("all", max_memory_bytes=4500)

    assert (result.ending, result.choice) == ("none_qualifies", None)
    assert hub.on_disk() == {"Q8_0", "IQ3_S", "Q3_K_M"}


def test_a_short_disk_is_refused_before_any_download(hub, monkeypatch):
    hub()
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=24_999))  # 8 + 4 + 6 + 7 kB are needed

    with pytest.raises(tryouts.UsageError, match="Make room"):
        pick("all")
    assert not hub.on_disk()


@pytest.fixture
def unquantised(hub, stand_in):
    weights, program = tryouts.demo_models(quants=["F16"])[0], require_llama("quantize")
    stand_in.with_name("llama-quantize").write_text(f'#!/bin/sh\nexec {" ".join(program)} "$@"\n')
    stand_in.with_name("llama-quantize").chmod(0o755)
    Path("my.f16.gguf").symlink_to(weights)
    Path("q8.gguf").symlink_to(tryouts.demo_models(quants=["Q8_0"])[0])
    hub()
    return "my.f16.gguf"


def test_quants_are_made_of_an_unquantised_file_which_is_never_deleted(unquantised):
    result = pick("q8_0,Q2_K", unquantised)
    result.quants.delete_losers()

    assert (result.choice, sides(result)) == ("my.Q8_0", {"Q2_K": "below", "Q8_0": "above", "F16": "reference"})
    [made] = Path("cache").absolute().rglob("*.gguf")
    assert result.command[1:3] == ["-m", str(made)]
    assert made.stat().st_size == Path("q8.gguf").stat().st_size
    for path in (made, Path(unquantised).absolute()):
        delete_spare(path)
        assert path.exists()


@pytest.mark.parametrize(
    ("models", "quants", "cause"),
    [
        ("q8.gguf", "all", "is a quant already"),
        ("my.f16.gguf", "Q9", "no quant named 'Q9'"),
        ("my.f16.gguf", "IQ2_XXS", "importance matrix"),
        ("my.f16.gguf", "F16", "no smaller quant"),
        ("my.f16.gguf", "all,Q4_0", "the one word all"),
        ("my.f16.gguf", "", "the one word all"),
        ("Q4_0.gguf", "all", "cannot read"),
        (["my.f16.gguf", "q8.gguf"], "all", "one model"),
        (str.upper, "all", "hf:org/repo or an unquantised"),
    ],
)
def test_what_has_no_ladder_is_refused(unquantised, models, quants, cause):
    Path("Q4_0.gguf").write_text("<html>")

    with pytest.raises(tryouts.UsageError, match=cause):
        pick(quants, models)
