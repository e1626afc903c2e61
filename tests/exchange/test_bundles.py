import getpass
import hashlib
import json
import platform
import shutil
import sqlite3
import tempfile
import zipfile
from contextlib import closing
from functools import cache
from pathlib import Path

import pytest
from hypothesis import given, strategies as st
from msgspec.structs import replace
from mutations import mutated
from scripted import Scripted, prompt_of
from stores import answered, enter, fill, pose, record

import tryouts
from tryouts import Settings, UsageError
from tryouts.store.database import open_store
from tryouts.util.scrub import Scrubber

BUNDLE = "tryouts-bundle.zip"
OWN = [("What did Acme pay for the merger?", "41"), ("And for the warehouse?", "7")]


def knows_france(request):
    return "Paris" if "France" in prompt_of(request) else "It was 41."


@pytest.fixture
def sent(scripted, table):
    """A store with a built-in task and one of the user's own, and its bundle."""
    server = scripted(knows_france)
    tryouts.run([f"m={server.url}"], ["capitals", table(OWN)])
    tryouts.bundle()
    return server


def contents(path=BUNDLE):
    with zipfile.ZipFile(path) as file:
        return file.read("results.json").decode()


def write(results, path="edited.zip", sha256=None, more=(), format=1, version="0"):
    data = results if isinstance(results, bytes) else json.dumps(results).encode()
    manifest = {
        "format": format,
        "tryouts": version,
        "sha256": {"results.json": sha256 or hashlib.sha256(data).hexdigest()},
    }
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as file:
        for name, content in [("tryouts-bundle.json", json.dumps(manifest)), ("results.json", data), *more]:
            file.writestr(name, content)
    return path


@cache
def _honest():
    with tempfile.TemporaryDirectory() as store:
        tryouts.run([f"early={(server := Scripted(knows_france)).url}"], "capitals", store=store)
        server.stop()
        return contents(tryouts.bundle(store, store).path)


def honest_results():
    """Those of a run of `capitals`, as a bundle holds them."""
    return json.loads(_honest())


def honest():
    return Path(write(honest_results(), "honest.zip"))


def attempts_in(results):
    return results["tasks"][0]["runs"][0]["attempts"]


def dump(store):
    with closing(sqlite3.connect(Path(store, "results.sqlite"))) as db:
        return list(db.iterdump())


def rows(store, task=""):
    return [row for row in tryouts.rows(store) if row.task.endswith(task)]


def test_a_bundle_brings_the_same_rows_once_however_often_it_is_imported(sent):
    first, second = tryouts.import_results(BUNDLE, "theirs"), tryouts.import_results(BUNDLE, "theirs")

    assert (first.new, first.confirmed, first.unconfirmed, second.new, second.known) == (32, 30, 2, 0, 32)
    assert len(list(tryouts.attempts("theirs"))) == 32
    assert first.candidates["m"].confirmation == "partly confirmed"
    ours, theirs = (sorted(rows(store, "capitals"), key=lambda row: row.case) for store in (".tryouts", "theirs"))
    assert {row.marks for row in theirs} == {("confirmed",)}
    assert [replace(row, marks=(), provenance=None, fingerprint=ours[0].fingerprint) for row in theirs] == ours
    assert sorted(row.score for row in rows("theirs", "imported/questions")) == [0, 1]


def test_a_store_takes_nothing_from_its_own_bundle(sent):
    before = dump(".tryouts")

    assert tryouts.import_results(BUNDLE).known == tryouts.import_results(".tryouts").known == 32
    assert dump(".tryouts") == before


def test_a_store_takes_what_a_copy_of_it_has_done_since(sent):
    shutil.copytree(".tryouts", "laptop")
    tryouts.run([f"m={sent.url}"], "capitals", repeats=2, store="laptop")

    imported = tryouts.import_results("laptop")

    assert (imported.new, imported.known) == (30, 32)
    assert {row.repeat for row in tryouts.rows() if row.provenance} == {1}


def test_an_unpacked_bundle_is_read_too():
    shutil.unpack_archive(honest(), "unpacked")

    assert tryouts.import_results("unpacked").confirmed == 30


def test_results_that_come_by_two_ways_are_kept_once_with_the_fuller_text(sent):
    tryouts.import_results(BUNDLE, "relay")
    tryouts.bundle("relayed.zip", "relay")

    news = [tryouts.import_results(path, "theirs").new for path in (BUNDLE, ".tryouts", "relayed.zip", "relay")]

    assert news == [32, 0, 0, 0]
    assert {(row.prompt, row.reply) for row in rows("theirs", "questions")} == {(q, "It was 41.") for q, _ in OWN}


def test_imported_attempts_are_never_reused_nor_take_the_users_name(sent):
    tryouts.import_results(BUNDLE, "theirs")
    sent.requests.clear()

    tryouts.run([f"m={sent.url}"], "capitals", store="theirs")

    assert len(sent.requests) == 30
    labels = {row.candidate: row.provenance for row in rows("theirs")}
    other = next(label for label in labels if label != "m")
    assert labels["m"] is None
    assert tryouts.compare("m", other, "theirs").cases == 30


def test_scores_without_replies_join_the_same_table_here_and_survive_regrading(sent, table):
    tryouts.run([f"mine={sent.url}"], table(OWN), store="theirs")
    tryouts.import_results(BUNDLE, "theirs")

    tryouts.regrade("theirs")

    found = tryouts.compare("m", "mine", "theirs", tasks=["questions"])
    assert (found.cases, found.difference) == (2, 0)


def test_own_prompts_replies_and_what_quotes_them_go_in_only_when_asked(sent):
    tryouts.run([f"told={sent.url}"], "capitals", settings=Settings(system="You work for Initech."), limit=3)
    tryouts.bundle("private.zip", candidates=["told"])
    tryouts.bundle("questions.zip", tasks=["questions"])
    tryouts.bundle("open.zip", own_text=True)

    for words in ("Initech", "Acme", "It was 41"):
        assert words not in contents("private.zip") + contents("questions.zip")
        assert words in contents("open.zip")


def test_judgements_and_circumstances_travel(scripted, table):
    tryouts.run([f"m={scripted('A poem.').url}"], table([("Write a poem.", "")]), note="fans at full speed")
    tryouts.review(lambda _: "partial")
    tryouts.bundle("default.zip")
    tryouts.bundle(own_text=True)

    tryouts.import_results(BUNDLE, "theirs")

    [summary] = tryouts.summaries("theirs")
    assert (summary.score.mean, summary.opinions) == (0.5, {"user-reviewed": 1})
    assert "fans at full speed" in "".join(dump("theirs")) and "fans" not in contents("default.zip")
    assert sum('INTO "judgements"' in line for line in dump("theirs")) == 1


def test_speed_measurements_travel(scripted):
    tryouts.speed([f"m={scripted('one two three four').url}"], prompts=["short"], concurrency=[1, 2], repeats=2)
    tryouts.bundle()

    tryouts.import_results(BUNDLE, "theirs")

    assert len(tryouts.measurements()) == 2
    assert tryouts.measurements("theirs") == tryouts.measurements()


@pytest.mark.parametrize("own_text", [False, True])
def test_no_field_keeps_a_key_a_host_a_user_or_a_path(scripted, table, tmp_path, monkeypatch, own_text):
    monkeypatch.setenv("LAB", "plainsesame")
    monkeypatch.setattr(getpass, "getuser", lambda: "mreyes")
    monkeypatch.setattr(platform, "node", lambda: "gpubox7.lab.example")
    leak = f"mreyes on gpubox7 with plainsesame and sk-proj-Abc123Def456Ghi789 in {tmp_path}/notes.txt"
    server = scripted(
        lambda request: (
            (400, {"error": f"{leak} at http://inner.example/v1 /srv/llm/x"})
            if "warehouse" in prompt_of(request)
            else leak
        ),
        models=["/home/mreyes/my models/tiny.gguf"],
    )
    settings = Settings(extra={"x_auth": "opensesame", "top_k": 20}, agent_folders=(str(tmp_path),))
    candidate = tryouts.Candidate(source=server.url, api_key_env="LAB")
    note = f"{leak}, C:\\Work\\llm, 10.1.2.3:8080, bob@firm.example"
    tryouts.run([candidate], ["capitals", table(OWN)], limit=2, settings=settings, note=note, keep_raw=True)

    bundled = tryouts.bundle(own_text=own_text)

    text = contents()
    secrets = [
        "mreyes",
        "gpubox7",
        "sesame",
        "Abc123",
        tmp_path.name,
        "127.0.0.1",
        "inner.example",
        "/srv",
        "my models",
    ]
    assert [each for each in [*secrets, "Work", "10.1.2.3", "bob@"] if each in text] == []
    assert (bundled.candidates, '"top_k":20' in text) == (["tiny.gguf"], True)
    assert tryouts.import_results(BUNDLE, "theirs").disputes == []


def test_workers_stay_apart_without_their_host_names():
    results = honest_results()
    circumstances = results["tasks"][0]["runs"][0]["circumstances"]
    circumstances |= {"workers": {"annas-mac": circumstances["machine"]}, "note": "annas-mac was hot"}
    for number, each in enumerate(attempts_in(results)):
        each["attempt"]["machine"] = "annas-mac" if number % 2 else "rig:8080"
    tryouts.import_results(write(results))

    tryouts.bundle(own_text=True)

    assert "annas" not in contents()
    assert {each["attempt"]["machine"] for each in attempts_in(json.loads(contents()))} == {"#1", "#2"}


def test_server_arguments_keep_their_values_but_no_secret():
    results = honest_results()
    words = ["-ngl", "99", "--api-key", "abc1", "--rpc=rig:50052", "--lora", "/opt/a/b.gguf", "--system-prompt", "Hush"]
    for candidate in results["candidates"].values():
        candidate["settings"] = {"server_args": words, "agent": ["/opt/bin/aider", "--openai-api-key=abc2"]}
    tryouts.import_results(write(results))

    tryouts.bundle()

    [settings] = (each["settings"] for each in json.loads(contents())["candidates"].values())
    assert " ".join(settings["server_args"] + settings["agent"]) == (
        "-ngl 99 --api-key [withheld] --rpc=[withheld] --lora b.gguf --system-prompt [withheld] "
        "aider --openai-api-key=[withheld]"
    )


@pytest.mark.parametrize("text", ["and/or 1/2 km/h", "org/model:Q4_K_M", "the square root of max_tokens", "</think>"])
def test_ordinary_text_is_not_scrubbed(text):
    assert Scrubber([], [], []).text(text) == text


@pytest.mark.parametrize(
    ("secret", "kind"),
    [
        ("ghp_" + "A1" * 10, "key"),
        ("xoxb-" + "A1" * 10, "key"),
        ("AKIA" + "A1" * 8, "key"),
        ("eyJhbGciOiJ9.eyJzdWIiOiJ9.c2ln", "key"),
        ("-----BEGIN RSA PRIVATE KEY-----\nabc\n-----END RSA PRIVATE KEY-----", "key"),
        ("Bearer abc123", "key"),
        ("PASSWORD=hunter2", "key"),
        ("Sesame", "key"),
        ("/Users/ann/x", "path"),
        ("D:\\models\\x", "path"),
        ("~/x", "path"),
        ("ftp://a/b", "host"),
        ("ann@firm.example", "host"),
        ("10.0.0.5:80", "host"),
        ("rig.ts.net", "host"),
        ("GPUBOX", "host"),
    ],
)
def test_each_kind_of_secret_is_found_on_its_own(secret, kind):
    assert Scrubber(["Sesame"], ["gpubox"], []).text(f"see {secret} now") == f"see [{kind}] now"


def test_edited_scores_are_exposed_and_the_regraded_ones_count(cli):
    results = honest_results()
    for each in attempts_in(results):
        each["score"] = {"value": 1.0, "status": "completed", "marks": ["confirmed"]}

    shown = cli("import", write(results), code=1).stdout

    [summary] = tryouts.summaries()
    assert "29 disputed" in shown
    assert (summary.score.mean, summary.provenance.confirmation) == (pytest.approx(1 / 30), "disputed")
    assert sum("the sender claimed 1" in row.reason for row in tryouts.rows()) == 29


def test_an_edit_is_exposed_after_the_honest_bundle_too():
    tryouts.import_results(honest())
    results = honest_results()
    attempts_in(results)[0]["score"]["value"] = 0.5

    assert [each.claimed for each in tryouts.import_results(write(results)).disputes] == [0.5]


def test_a_sender_cannot_confirm_its_own_scores():
    results = honest_results()
    for candidate in results["candidates"].values():
        candidate["provenance"]["confirmation"] = "confirmed"
    for each in attempts_in(results):
        each |= {"text": "withheld", "score": {"value": 1.0, "status": "completed", "marks": ["confirmed"]}}

    imported = tryouts.import_results(write(results))

    assert imported.candidates["early"].confirmation == "unconfirmed"
    assert {row.marks for row in tryouts.rows()} == {("withheld", "unconfirmed")}


@pytest.mark.parametrize("change", [{"version": "0"}, {"name": "capitals:count=999999999"}, {"name": "./trap"}])
def test_only_the_librarys_own_tasks_are_ever_loaded(change, tmp_path):
    for folder in (tmp_path, tmp_path / "trap"):
        folder.mkdir(exist_ok=True)
        (folder / "task.toml").write_text("")
        (folder / "task.py").write_text("open('ran', 'w').close()")
    results = honest_results()
    results["tasks"][0] |= change | {"source": str(tmp_path / "trap")}

    imported = tryouts.import_results(write(results))

    assert (imported.confirmed, imported.unconfirmed) == (0, 30)
    assert [each.task.partition("/")[0] for each in tryouts.regrade()] == ["imported"]
    assert not Path("ran").exists()


def test_sent_code_is_graded_in_the_sandbox_or_not_at_all(scripted, monkeypatch):
    [case] = tryouts.Catalog().load("patch-from-failure").cases
    tryouts.run([f"m={scripted(case.reference.reply).url}"], "patch-from-failure")
    tryouts.bundle()
    assert tryouts.import_results(BUNDLE, "theirs").confirmed == 1
    monkeypatch.setenv("TRYOUTS_NO_SANDBOX", "1")

    assert tryouts.import_results(BUNDLE, "unsafe").unconfirmed == 1
    tryouts.regrade("theirs")
    assert [(row.score, row.marks[-1]) for row in rows("theirs")] == [(1, "confirmed")]  # regrading drops this mark


def test_a_case_with_another_prompt_is_kept_apart_until_it_matches():
    results = honest_results()
    results["tasks"][0]["cases"][0]["hash"] = "0" * 16

    tryouts.import_results(write(results))
    apart = {each.task: each.attempts for each in tryouts.summaries()}
    tryouts.import_results(honest())

    assert apart == {"capitals": 29, "imported/capitals": 1}
    assert {each.task: each.attempts for each in tryouts.summaries()} == {"capitals": 30}


def _nested(depth):
    results = honest_results()
    attempts_in(results)[0]["attempt"]["solver"] = {"a": "NEST"}
    return write(json.dumps(results).replace('"NEST"', "[" * depth + "1" + "]" * depth).encode())


def _with_score(value):
    results = honest_results()
    attempts_in(results)[-1]["score"]["value"] = value
    return write(results)


def _false_speed_run():
    results = honest_results()
    condition = {"prompt": "short", "depth": 0, "cache": "cold", "concurrency": 0}
    results["tasks"][0]["runs"][0]["circumstances"]["condition"] = condition
    for result in results["tasks"][0]["runs"][0]["attempts"]:
        result["attempt"]["calls"][0]["concurrency"] = 0
    return write(results)


def _later_setting():
    results = honest_results()
    for candidate in results["candidates"].values():
        candidate["settings"] = {"wit": 3}
    return write(results, version="99.1")


def _many_values():
    Path("rows.json").write_bytes(b'{"target": 1, "rows": [' + b"[]," * 26_000_000)
    return "rows.json"


def _cut_short():
    Path("cut.zip").write_bytes(honest().read_bytes()[:-200])
    return "cut.zip"


REFUSED = {
    "does not have the hash": lambda: write(honest_results(), sha256="0" * 64),
    "leads outside": lambda: write(honest_results(), more=[("../../escaped", "x")]),
    "nothing else": lambda: write(honest_results(), more=[("task.py", "x")]),
    "would expand": lambda: write(b" " * (40 << 20)),
    "Upgrade tryouts": lambda: write(honest_results(), format=2),
    "from tryouts 99.1, and holds what": _later_setting,
    "over 50,000,000 values": _many_values,
    "nested over": lambda: _nested(100),
    "nested too deep": lambda: _nested(100_000),
    "outside 0 to 1": lambda: _with_score(7),
    "lacks what a run": _false_speed_run,
    "damaged": _cut_short,
}


@pytest.mark.parametrize("cause", REFUSED)
def test_a_bad_bundle_is_refused_with_the_store_unchanged(cause):
    fill(".tryouts", candidates=1, tasks=1, cases=1)
    before, path = dump(".tryouts"), REFUSED[cause]()

    with pytest.raises(UsageError, match=cause):
        tryouts.import_results(path)

    assert dump(".tryouts") == before


def test_a_member_that_understates_its_size_is_not_expanded():
    with zipfile.ZipFile("lying.zip", "w", zipfile.ZIP_DEFLATED) as file:
        file.writestr("tryouts-bundle.json", b" " * (40 << 20))
        file.getinfo("tryouts-bundle.json").file_size = 100

    with pytest.raises(UsageError, match="damaged"):
        tryouts.import_results("lying.zip")


def test_a_store_with_a_view_is_refused():
    fill("other", candidates=1, tasks=1, cases=1)
    with closing(sqlite3.connect("other/results.sqlite")) as db:
        db.executescript("DROP TABLE suites; CREATE VIEW suites AS SELECT 1, 2")

    with pytest.raises(UsageError, match="views or triggers"):
        tryouts.import_results("other")


def test_a_store_whose_scores_all_name_one_large_attempt_is_refused():
    with open_store("other", create=True) as db:
        record(db, enter(db, "m"), pose(db, "sums", 400), [answered(1, "x" * 10**6), *[1] * 399])
        db.execute("UPDATE scores SET attempt = 1")

    with pytest.raises(UsageError, match="share attempts"):
        tryouts.import_results("other")


def test_bundle_overwrites_no_other_file(sent):
    with pytest.raises(UsageError, match="not a bundle"):
        tryouts.bundle("questions.csv")


def test_replies_that_compress_like_a_bomb_still_travel(scripted):
    tryouts.run([f"m={scripted('la' * 600_000).url}"], "capitals")

    assert tryouts.import_results(tryouts.bundle().path, "theirs").confirmed == 30


def test_replies_about_a_repository_that_a_parameter_names_are_the_users_own():
    with open_store(create=True) as db:
        name = "one-shot-django-resume:source=/work/merger"
        record(db, enter(db, "m"), pose(db, name, 1, source=name), [answered(1, "Acme", files={"a.py": "Acme"})])

    assert tryouts.bundle().withheld == 1
    assert "Acme" not in contents() and "merger" not in contents()


@given(st.data())
def test_any_edit_is_refused_or_leaves_a_readable_store(data):
    results = honest_results()
    del attempts_in(results)[2:], results["tasks"][0]["cases"][2:]
    shutil.rmtree("fuzzed", ignore_errors=True)

    try:
        imported = tryouts.import_results(write(data.draw(mutated(results))), "fuzzed")
    except UsageError:
        return

    assert len(rows("fuzzed")) == imported.new == sum(each.attempts for each in tryouts.summaries("fuzzed"))
