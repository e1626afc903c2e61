"""The names of candidates: stable, telling, and never taken by a timing."""

import json
import sqlite3
import zipfile
from contextlib import closing
from pathlib import Path

import pytest
from scripted import llama_props
from stores import pose, record

import tryouts
from tryouts import Candidate, ServerInfo, Settings
from tryouts.records import digest
from tryouts.store.candidates import add_candidate, select_candidates
from tryouts.store.database import empty_store
from tryouts.store.runs import Condition, RunInfo

QUESTIONS = [(f"Say {n}", "one two three") for n in range(4)]
COLD = Settings(temperature=0)


@pytest.fixture
def db():
    with empty_store() as db:
        yield db


def add(db, source, name="model", *, is_named=False, settings=Settings(), **served):
    info = ServerInfo(runtime="llama.cpp", model="model", **served)
    candidate = Candidate(source=source, name=name, served=info, settings=settings)
    id = add_candidate(db, candidate, digest(source, info, settings), "key", is_named)
    record(db, id, pose(db, "sums", 1), [1])
    return id


def labels(db):
    return [stored.label for stored in select_candidates(db)]


def chosen(db, label):
    return select_candidates(db, label)[0].id


@pytest.mark.parametrize(
    ("sources", "expected"),
    [
        (
            ["run1/checkpoint-100/model.gguf", "run1/checkpoint-200/model.gguf"],
            "checkpoint-100/model checkpoint-200/model",
        ),
        (["/srv/a/final/model.gguf", "/srv/b/final/model.gguf"], "a/final/model b/final/model"),
        (["/home/anna/model.gguf", r"C:\Users\anna\old\model.gguf"], "./model old/model"),
        (["hf:one/model", "hf:two/model"], "one/model two/model"),
        (["http://gpu.lan:8080/v1", "http://gpu.lan:8081/v1#model"], "model+port=8080 model+port=8081"),
        (["http://a.lan/v1", "http://b.lan/v1"], " ".join(f"model+server={digest(f'{n}.lan')[:4]}" for n in "ab")),
    ],
)
def test_models_of_one_name_are_told_apart_by_their_place_in_any_order(db, sources, expected):
    ids = [add(db, source) for source in sources]
    assert labels(db) == expected.split() and chosen(db, "model") == ids[1]

    add(db, sources[0])
    assert labels(db) == expected.split() and chosen(db, "model") == ids[0]


def test_runs_are_told_apart_by_their_settings_and_a_bare_name_is_the_latest(db):
    plain, cold = add(db, "model.gguf"), add(db, "model.gguf", settings=Settings(temperature=0.0))
    assert labels(db) == ["model+defaults", "model+temperature=0"] and chosen(db, "model") == cold

    add(db, "model.gguf")
    assert labels(db) == ["model", "model+temperature=0"]
    assert chosen(db, "model") == chosen(db, "model+defaults") == chosen(db, "model.gguf") == plain
    assert chosen(db, f"model@{select_candidates(db)[1].fingerprint[:6]}") == cold


def test_a_name_that_the_user_gave_stays_with_the_latest_run(db):
    for build, temperature in (("b1", 0.0), ("b2", 0.0), ("b2", 0.7)):
        add(db, "model.gguf", "mine", is_named=True, build=build, settings=Settings(temperature=temperature))

    assert labels(db) == ["mine+temperature=0+build=b1", "mine+temperature=0", "mine"]
    assert chosen(db, "mine+temperature=0.7") == 3


def test_results_that_differ_in_nothing_known_go_by_their_date(db):
    add(db, "http://localhost:1/v1"), add(db, "http://127.0.0.1:1/v1")
    db.execute("UPDATE candidates SET used_at = 1781524800 WHERE id = 1")

    assert labels(db)[0].startswith("model+until=2026-06-1") and labels(db)[1] == "model"


def test_an_older_label_stays_when_the_latest_runs_again_even_in_the_same_second(db):
    add(db, "http://localhost:1/v1"), add(db, "http://127.0.0.1:1/v1")
    db.execute("UPDATE candidates SET used_at = 1781524800 + id / 10.0")
    before = labels(db)
    db.execute("UPDATE candidates SET used_at = used_at + 86400 WHERE id = 2")

    assert labels(db) == before and "@" not in before[0]


def test_a_label_holds_no_private_text(db):
    private = [
        {"system": "hush"},
        {"extra": {"user": "hush"}},
        {"server_args": ("--rpc", "hush")},
        {"agent": ("hush",)},
    ]
    for settings in [*private, {"extra": {"top_k": 20}}, {"server_args": ("-fa", "on")}]:
        add(db, "model.gguf", settings=Settings(**settings))

    assert "hush" not in "".join(labels(db)) and "@" not in "".join(labels(db))
    assert labels(db)[-2:] == ["model+top_k=20", "model+server_args=fa_on"]


def test_the_numbered_names_of_the_first_release_get_labels_and_are_still_accepted(db):
    add(db, "a/model.gguf", is_named=None), add(db, "b/model.gguf", "model-2", is_named=None)
    add(db, "model-3.gguf", "model-3", is_named=None)

    assert labels(db) == ["a/model", "b/model", "model-3"] and chosen(db, "model-2") == 2


def test_two_servers_keep_their_names_in_a_run_a_dry_run_and_a_bundle(scripted, table):
    urls, questions = [scripted("one two three").url, scripted("no").url], table(QUESTIONS)
    names = [f"scripted+port={url.split(':')[2].removesuffix('/v1')}" for url in urls]

    assert [forecast.candidate for forecast in tryouts.dry_run(urls, questions)] == names
    for order in (urls, urls[::-1]):
        means = {summary.candidate: summary.score.mean for summary in tryouts.run(order, questions).summaries}
        assert means == {names[0]: 1, names[1]: 0}
    assert sorted(tryouts.pick(urls, questions).contenders) == sorted(names)
    tryouts.bundle("ours.zip")
    assert sorted(tryouts.import_results("ours.zip", "theirs").candidates) == sorted(names)


@pytest.mark.parametrize("is_timed_first", [False, True])
def test_a_timing_joins_the_scores_of_its_model_whatever_their_sampling(cli, scripted, table, is_timed_first):
    pair = [f"a={scripted('one two three').url}", f"b={scripted('four five six').url}"]
    steps = [
        lambda: tryouts.run(pair, table(QUESTIONS), settings=COLD),
        lambda: tryouts.speed(pair, prompts="short", repeats=2),
    ]
    for step in reversed(steps) if is_timed_first else steps:
        step()

    assert [(row.candidate, row.task) for row in tryouts.summaries()] == [("a", "questions"), ("b", "questions")]
    assert [(row.name, row.mean) for row in tryouts.compare("a", "b").standings] == [("a", 1), ("b", 0)]
    assert [timing.candidate for timing in tryouts.measurements()] == ["a", "b"]
    assert "Say 0" in cli("failures", "b").stdout
    assert len(list(tryouts.rows(candidates="a"))) == 6
    tryouts.write_report(out="site", images=False)
    assert "+" not in Path("site/dataset/results.csv").read_text().replace("e+", "")

    tryouts.bundle("a.zip", candidates="a")
    with zipfile.ZipFile("a.zip") as file:
        assert [one["name"] for one in json.loads(file.read("results.json"))["candidates"].values()] == ["a"]
    assert (tryouts.import_results("a.zip").new, tryouts.import_results("a.zip", "theirs").new) == (0, 6)
    assert [timing.candidate for timing in tryouts.measurements("theirs")] == ["a"]


def test_a_timing_counts_for_every_sampling_but_not_for_another_context(scripted, table):
    server, questions = scripted("one two three", routes=llama_props()), table(QUESTIONS)
    tryouts.run(server.url, questions)
    tryouts.run(server.url, questions, settings=COLD)
    tryouts.speed(server.url, prompts="short", repeats=1)
    server.routes |= llama_props(n_ctx=4096)
    [timing] = tryouts.speed(server.url, prompts="short", repeats=1, settings=COLD).measurements

    assert timing.candidate == "scripted+temperature=0+context=4096"
    assert [row.candidate for row in tryouts.summaries()] == ["scripted+defaults", "scripted+temperature=0"]
    assert [row.candidate for row in tryouts.summaries(candidates="scripted")] == ["scripted+temperature=0"]
    assert [timing.candidate for timing in tryouts.measurements(candidates=["scripted"])] == ["scripted+temperature=0"]
    with closing(sqlite3.connect(".tryouts/results.sqlite")) as db:
        assert select_candidates(db, "scripted")[0].timed_with == (1,)


def test_a_timing_stays_with_the_scores_that_its_server_gave_then(db):
    def enter(fingerprint, settings, info):
        served = ServerInfo(runtime="llama.cpp", model="model")
        candidate = Candidate(source="http://localhost:1/v1", name="mine", served=served, settings=settings)
        record(db, add_candidate(db, candidate, fingerprint, "key", True), pose(db, "sums", 1), [1], circumstances=info)

    timing = RunInfo(condition=Condition(prompt="short", depth=0, cache="cold", concurrency=1))
    enter("before", COLD, None), enter("timed", Settings(), timing), enter("after", COLD, None)
    assert [stored.timed_with for stored in select_candidates(db)] == [(2,), ()]

    enter("timed", Settings(), timing)
    assert [stored.timed_with for stored in select_candidates(db)] == [(), (2,)] and labels(db)[1] == "mine"
