"""One rule for all that is made for sharing, tried with a canary planted wherever the user's own words go."""

import os
import platform
import re
import shutil
import zipfile
from pathlib import Path

import pytest
from stores import answered, ask, enter, pose, record

import tryouts
from tryouts import Candidate, Settings
from tryouts.analysis.sharing import Sharing
from tryouts.records import ServerInfo
from tryouts.store.candidates import add_candidate
from tryouts.store.database import open_store
from tryouts.store.runs import RunInfo


def contents(folder):
    return {
        path.relative_to(folder).as_posix(): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()
    }


def leaks(files, pattern=rb"(?i).{0,40}canary.{0,20}"):
    return {name: found[0] for name, content in files.items() if (found := re.search(pattern, content))}


def shared_files(cli, **options):
    cli("report", "--out", "site", "--no-texts", "--no-images", **options)
    cli("bundle", **options)
    with zipfile.ZipFile("tryouts-bundle.zip") as bundle:
        files = contents("site") | {name: bundle.read(name) for name in bundle.namelist()}
    return files | {"claim": cli("compare", "--markdown", **options).stdout.encode()}


def test_no_canary_of_a_run_is_shared(cli, scripted, tmp_path):
    (task := Path("canary-client/work")).mkdir(parents=True)
    (task / "task.toml").write_text(
        'title = "Canary title"\ncases = [{prompt = "canary prompt?", expected = "canary", tags = ["canary-tag"]},'
        '{prompt = "canary too?", expected = "no"}]'
    )
    server = scripted("canary reply", models=["/home/canary-user/models/m.gguf"])
    env = os.environ | {
        "CANARY_KEY": "canary-key-1234",
        "HOME": str(tmp_path / "canary-home"),
        "LOGNAME": "canary-login",
    }
    options = ["--vary", "system=Canary pirate,canary", "--note", "canary note", "--api-key-env", "CANARY_KEY"]
    options += ["--extra", "user=canary", "--extra", "prefix=a canary sings", "--extra", "top_k=7"]
    cli("run", f"{server.url}?key=canary-query", "--tasks", task, *options, env=env)

    files = shared_files(cli, env=env)

    assert leaks(files) == {}
    assert b"--extra=top_k=7" in files["claim"] and b"They differ in system" in files["claim"]


def test_no_canary_of_a_store_is_shared(cli):
    settings = Settings(
        reasoning_budget_message="Canary, stop",
        server_args=("--api-key", "canary-key", "--lora", "/srv/canary/a.bin", "--host", "canary-host", "-t", "4"),
        agent=("canary/bin/agent", "--system-prompt", "canary", "--rules", "be a canary"),
        agent_folders=("/opt/canary",),
        extra={"chat_template_kwargs": {"system_prompt": "canary"}},
    )
    served = ServerInfo(
        runtime="llama.cpp",
        model="C:\\canary\\m.gguf",
        arguments=("--system-prompt canary",),
        notes=(f"It read /home/canary/x on {platform.node()}.",),
    )
    first = Candidate(
        source="https://canary.example.com/canary/v1", name="/srv/canary/m", settings=settings, served=served
    )
    second = Candidate(source="canary/models/m.gguf", name="m on canary-box", variant=" on canary-box", served=served)
    with open_store(create=True) as db:
        ids = [add_candidate(db, candidate, str(n), str(n)) for n, candidate in enumerate([first, second])]
        name = "search:path=/srv/canary/code"
        task = pose(db, name, [ask("1", "canary?", "canary")], source=f"/srv/canary/{name}")
        for id in ids:
            record(db, id, task, [answered(1, "canary")], circumstances=RunInfo(note="canary"))
        db.execute("UPDATE runs SET seed = 0, planned = 1")

    files = shared_files(cli)

    assert leaks(files) == {}
    assert b"tryouts run" in files["claim"] and b"-t 4" in files["claim"]


def test_a_claim_does_not_name_the_candidates_that_it_leaves_out(cli):
    with open_store(create=True) as db:
        sums, words = pose(db, "sums", 3), pose(db, "words", [ask("1", "Why?")])
        for name in ("a", "b"):
            record(db, enter(db, name), sums, [1, 0, 1]), record(db, enter(db, name), words, [1])
        record(db, enter(db, "/srv/canary/m"), sums, [1, 1, 1])

    claim = cli("compare", "--markdown", "--tasks", "sums", "--tasks", "words").stdout

    assert "canary" not in claim and "1 candidate" in claim


@pytest.mark.parametrize(
    ("source", "shared"),
    [
        ("hf:org/repo:Q4_K_M", "hf:org/repo:Q4_K_M"),
        ("ollama:qwen3:4b", "ollama:qwen3:4b"),
        ("ollama:clients/m.gguf", "ollama:m.gguf"),
        ("transformers:/srv/clients/m/", "transformers:m"),
        ("C:\\clients\\m.gguf", "m.gguf"),
        ("localhost:8080/v1", "localhost:8080/v1"),
        ("http://127.0.0.1:1/v1?key=x#org/m,http://gpu:1/acme/v1", "http://127.0.0.1:1/v1#org/m,http://[host]/[path]"),
        ("cadre:a/small.gguf,10.0.0.7:80", "cadre:small.gguf,[host]"),
        ("needle:lengths=1,2", "needle:lengths=1,2"),
        ("code-search:path=/srv/clients/app", "code-search:path=app"),
        ("/srv/clients/quiz:count=3", "quiz:count=3"),
    ],
)
def test_a_source_keeps_what_a_reader_can_use(source, shared):
    assert Sharing([]).source(source) == shared


def add_results(name):
    with open_store(create=True) as db:
        record(db, enter(db, name), pose(db, name, [ask("1", f"canary of {name}?")]), [answered(1, "canary")])


@pytest.mark.parametrize("out", ["site", ".tryouts/report"])
@pytest.mark.parametrize("how", ["left out", "folder deleted", "files deleted"])
def test_a_refresh_does_not_bring_texts_back(out, how):
    add_results("first")
    tryouts.write_report(out=out, images=False)
    if how == "left out":
        tryouts.write_report(out=out, images=False, texts=False)
    elif how == "folder deleted":
        shutil.rmtree(Path(out, "texts"))
    else:
        for path in Path(out).glob("texts/*.js"):
            path.unlink()

    for name in ("second", "third"):
        add_results(name)
        tryouts.refresh_reports()
        assert leaks(files := contents(out)) == {} and name.encode() in files["summary.md"]
    tryouts.write_report(out=out, images=False)
    assert leaks(contents(out))


def test_a_refresh_adds_no_texts_outside_the_store_and_nothing_that_was_deleted():
    add_results("first")
    tryouts.write_report(images=False), tryouts.write_report(out="site", images=False)
    home = Path(".tryouts/report")
    for name in leaks(contents(home), b"canary of first"):
        (home / name).unlink()
    shutil.rmtree("site/dataset")
    Path("site/summary.md").unlink()

    for name in ("second", "third"):
        add_results(name)
        assert [report.problems for report in tryouts.refresh_reports()] == [[], []]

    assert not leaks(contents(home), b"canary of")
    assert leaks(contents("site"), b"canary of first") and not leaks(contents("site"), b"canary of (second|third)")
    assert {path.name for path in Path("site").glob("[!.]*")} == {"index.html", "page", "texts"}


def test_texts_that_cannot_be_removed_are_not_passed_off_as_gone():
    add_results("first")
    tryouts.write_report(out="site", images=False)
    next(Path("site").glob("texts/*.js")).write_text("canary, edited")

    with pytest.raises(tryouts.UsageError, match="did not write"):
        tryouts.write_report(out="site", images=False, texts=False)
