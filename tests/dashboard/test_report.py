"""What `tryouts report` writes, and that it keeps up with the store. The page itself is in test_page.py."""

import csv
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
import vl_convert
from hypothesis import given, strategies as st
from machines import until
from stores import answered, ask, enter, fill, pose, record

import tryouts
from tryouts.dashboard.case_index import opening_lengths
from tryouts.dashboard.names import short_names
from tryouts.records import Provenance
from tryouts.store.database import open_store
from tryouts.store.runs import RunInfo

SITE = Path(".tryouts/report")


def report(**options):
    return tryouts.write_report(**{"images": False} | options)


def rows():
    with (SITE / "dataset/results.csv").open(encoding="utf-8", newline="") as file:
        return {(row["candidate"], row["task"]): row for row in csv.DictReader(file)}


def rank_of(row):
    return (int(row["best_rank"]), int(row["worst_rank"])) if row["best_rank"] else None


def files(folder=SITE):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("[!.]*") if path.is_file()}


def test_scores_and_ranks_are_those_of_the_terminal():
    fill(".tryouts", candidates=6, cases=40)
    report()

    found = rows()
    for each in tryouts.summaries():
        row = found[each.candidate, each.task]
        assert [float(row[name]) for name in ("score", "low", "high")] == pytest.approx(
            [each.score.mean, each.score.low, each.score.high]
        )
        assert int(row["attempts"]) == each.attempts
    for name, tasks in (("overall", []), ("mine", ["mine"]), ("code-search", ["code-search"])):
        standings = tryouts.rank(tasks=tasks).standings
        assert any(each.rank != (1, 6) for each in standings)
        for each in standings:
            assert rank_of(found[each.name, name]) == each.rank
            assert float(found[each.name, name]["score"]) == pytest.approx(each.mean)
            assert float(found[each.name, name]["decode_tps"]) == each.cost.decode_tps
    assert {"core", "prose", "coding"} <= {task for _, task in found}


def test_a_short_run_leaves_the_others_verdict_standing(db):
    task = pose(db, "sums", 60)
    for name, values in (("good", [1] * 60), ("bad", [0] * 60), ("brief", [0, 1])):
        record(db, enter(db, name), task, values)

    assert report().answer == "good leads on sums with 100.0%. Too few cases were run to rule out brief."
    assert [rank_of(rows()[name, "sums"]) for name in ("good", "brief", "bad")] == [(1, 2), (1, 3), (2, 3)]


def test_errors_count_against_a_verdict(db):
    task = pose(db, "sums", 60)
    record(db, enter(db, "good"), task, [1] * 60)
    record(db, enter(db, "unlucky"), task, [0] + [None] * 59)

    assert report().answer == "good leads on sums with 100.0%, tied with unlucky."


def test_another_tools_results_are_not_ranked(db):
    record(db, enter(db, "ours"), task := pose(db, "sums", 30), [0] * 30)
    record(db, enter(db, "theirs", provenance=Provenance(tool="lm-eval")), task, [1] * 30)

    assert report().answer == "ours scores 0.0% on sums."
    assert (rank_of(rows()["theirs", "sums"]), rows()["theirs", "sums"]["source"]) == (None, "from lm-eval")


def test_older_versions_and_retired_tasks_are_kept_apart_unless_the_work_is_the_same(db):
    old, new = enter(db, "old"), enter(db, "new")
    record(db, old, pose(db, "reworded", [ask("1", "Why?")]), [1])
    record(db, new, pose(db, "reworded", [ask("1", "How?")], version="2"), [0])
    record(db, old, pose(db, "longer", 2), [1, 0])
    record(db, new, pose(db, "longer", 2, version="2"), [0, 0])
    record(db, new, pose(db, "pilot", 2, source="pilot"), [1, 1])
    report()

    assert {task for name, task in rows() if name == "old"} == {"reworded@1", "longer", "overall"}
    assert (rows()["old", "overall"]["score"], rows()["new", "overall"]["score"]) == ("", "0.0")
    apart = re.findall(r"## (.*) \(retired", (SITE / "summary.md").read_text("utf-8"))
    assert sorted(apart) == ["pilot", r"reworded\@1"]


def test_images_summary_and_card_are_written_and_a_failed_image_stops_nothing(monkeypatch):
    fill(".tryouts", candidates=2, tasks=2, cases=3, extras=True)
    assert report(images=True).problems == []
    names = ["leaderboard.png", "tradeoff.png", "heatmap.png", "speed.png"]
    assert re.findall(r"!\[\w+\]\((.*)\)", card := (SITE / "dataset/README.md").read_text("utf-8")) == names
    assert all((SITE / "dataset" / name).read_bytes().startswith(b"\x89PNG") for name in names)
    assert card.startswith("---\n") and "data_files: results.csv" in card

    monkeypatch.setattr(vl_convert, "vegalite_to_png", lambda *_, **__: 1 / 0)
    with open_store() as db:
        record(db, enter(db, "alder-4b-Q8_0"), pose(db, "more", 2), [1, 1])
        record(db, enter(db, "birch-4b-Q4_K_M"), pose(db, "more", 2), [1, 0])
    problems = report(images=True).problems

    assert len(problems) == 3 and "leaderboard.png was not written" in problems[0]
    assert [path.name for path in SITE.rglob("*.png")] == ["speed.png"]  # the only one that is still true
    assert "## more" in (text := (SITE / "summary.md").read_text("utf-8")) and "leaderboard.png" not in text


def test_hostile_names_stay_text_in_the_markdown_and_the_csv(db):
    name = "=1+1 <script>x</script> [a](http://b) | \x1b[31m"
    record(db, enter(db, name), pose(db, "@<b>|", 1), [1])
    assert report(images=True).problems == []

    assert list(rows()) == [("'=1+1 <script>x</script> [a](http://b) | \\x1b[31m", "'@<b>|")]
    for path in ("summary.md", "dataset/README.md"):
        text = (SITE / path).read_text("utf-8")
        assert r"\<script\>" in text and not re.search(r"(?<!\\)<|\x1b|://|(?<!\\)\[a", text.replace(r"\://", ""))
    assert not any(b"/home/someone" in content for content in files().values())


def test_a_refreshed_site_is_the_same_as_a_new_one_and_leaves_the_rest_alone(db):
    a, b = enter(db, "a"), enter(db, "b")
    record(db, a, pose(db, "steady", [ask("1", "Left alone?")]), [1])
    record(db, a, pose(db, "edited", [ask("1", "Secret?")]), [1])
    report()
    steady = next(path for path in SITE.glob("texts/*") if b"Left alone?" in path.read_bytes())
    written = steady.stat().st_mtime_ns
    record(db, b, edited := pose(db, "edited", [ask("1", "Public?")]), [1])
    record(db, a, edited, [0])
    tryouts.refresh_reports()
    Path(".tryouts/report.cache").write_bytes(b"damaged")
    report(out="fresh")

    assert files() == files(Path("fresh"))
    assert rows()["a", "edited"]["score"] == "0.0" and steady.stat().st_mtime_ns == written


def test_the_users_files_are_never_overwritten_or_deleted(db):
    record(db, enter(db, "a"), pose(db, "sums", 1), [1])
    (taken := Path("taken")).mkdir()
    (taken / "index.html").write_text("mine")
    with pytest.raises(tryouts.UsageError, match=r"index.html is not as tryouts wrote it.*--out"):
        report(out=taken)
    assert [(path.name, path.read_text()) for path in taken.iterdir()] == [("index.html", "mine")]
    with pytest.raises(tryouts.UsageError, match="Cannot write the report"):
        report(out=taken / "index.html")

    report()
    mine = [SITE / "texts/notes.js", SITE / "dataset/README.md", Path(".tryouts/outside")]
    for path in mine:
        path.write_text("mine")
    with (SITE / ".tryouts-files").open("a") as ledger:
        ledger.write("3fd30542fe3f61b1 4 - ../outside\n")
    problems = report().problems

    assert [path.read_text() for path in mine] == ["mine"] * 3
    assert len(problems) == 1 and "README.md is not as tryouts wrote it" in problems[0]


def test_a_site_that_was_deleted_or_taken_by_another_store_is_not_refreshed(db):
    fill("other", candidates=1, tasks=1, cases=1)
    report(), report(out="shared"), report(store="other", out="shared")
    shutil.rmtree(SITE)

    assert tryouts.refresh_reports() == [] and not SITE.exists()


def test_a_run_refreshes_the_site_once_there_is_one(cli, scripted, table):
    url, questions = scripted("4").url, table([("2+2?", "4")])
    assert "There are no results" in cli("report", code=2).stderr
    tryouts.run([f"first={url}"], [questions])
    assert cli("report", "--no-images").stdout.startswith("first scores 100.0% on questions.")

    assert "Refreshed" not in (read := cli("results", "--json")).stderr and json.loads(read.stdout)
    assert "Refreshed" in cli("run", f"second={url}", "--tasks", questions, "--temperature", 1).stderr
    assert {name for name, _ in rows()} == {"first", "second"}


def test_open_shows_a_run_whose_work_is_all_stored(cli, scripted, table, monkeypatch):
    tryouts.run(url := scripted("4").url, questions := table([("2+2?", "4")]))
    monkeypatch.setenv("BROWSER", "true")

    assert "Follow it at" in cli("run", url, "--tasks", questions, "--open").stderr
    assert "scripted scores 100.0% on questions" in Path(".tryouts/tryouts-live.js").read_text("utf-8")


def test_a_task_that_must_be_allowed_is_not_taken_for_a_retired_one(db):
    record(db, enter(db, "a"), pose(db, "one-shot-django-resume", 1, source="one-shot-django-resume"), [1])
    report()

    assert "retired" not in (SITE / "summary.md").read_text("utf-8")


def test_candidates_that_are_named_by_a_path_lose_it_and_stay_apart(scripted):
    paths = ["/home/mreyes/a/m.gguf", "/home/mreyes/b/m.gguf", "C:\\Users\\mreyes\\n.gguf"]
    tryouts.run([scripted("x", models=[path]).url for path in paths], "capitals", limit=1)
    report()

    assert len(names := {name for name, _ in rows()}) == 3 and "n.gguf" in names
    assert not any(b"mreyes" in content for content in files().values())


def test_a_short_lucky_run_does_not_lead(db):
    task = pose(db, "sums", 60)
    record(db, enter(db, "steady"), task, [1] * 57 + [0] * 3)
    record(db, enter(db, "lucky"), task, [1] * 3)

    assert report().answer == "steady leads on sums with 95.0%. Too few cases were run to rule out lucky."


def test_means_of_different_cases_are_said_not_to_be_comparable(db):
    id, cases = pose(db, "sums", 40)
    record(db, enter(db, "a"), (id, cases[:20]), [1] * 20)
    record(db, enter(db, "b"), (id, cases[20:]), [0] * 20)

    assert report().answer.endswith("tied with b. They did not all run the same cases.")
    assert "not comparable" in (SITE / "summary.md").read_text("utf-8")


def test_the_csv_keeps_the_settings_and_limits_of_each_result(db):
    limits = {"max_tokens": 8192, "deadline_s": 900.0, "solver": {"profile": "editable-v1"}}
    id = enter(db, "a", settings=tryouts.Settings(temperature=0.1, reasoning_budget=-1))
    record(db, id, pose(db, "fix", 2, version="2.2"), [answered(1, **limits), answered(1, status="timeout", **limits)])
    report()

    expected = {"temperature": "0.1", "reasoning_budget": "-1", "max_tokens": "8192", "deadline_s": "900"}
    expected |= {"agent_profile": "editable-v1", "version": "2.2", "timeout": "1", "deadline_scored": "1", "error": "0"}
    assert expected.items() <= rows()["a", "fix"].items()


def test_only_the_folder_of_texts_holds_the_users_words(db):
    settings = tryouts.Settings(system="Initech", extra={"prefix": "Initech", "api_key": "sesame"})
    id, task = enter(db, "a", model="C:\\Initech\\m.gguf", settings=settings), pose(db, "sums", [ask("1", "Initech?")])
    record(db, id, task, [answered(0, "Initech!")], circumstances=RunInfo(note="Initech's"))
    record(db, enter(db, "b"), task, [1])
    report()

    assert {path.parts[0] for path, content in files().items() if b"Initech" in content} == {"texts"}
    assert not any(b"sesame" in content for content in files().values())


def test_a_tasks_figures_follow_its_code_once_it_is_regraded(scripted):
    (folder := Path("quiz")).mkdir()
    (folder / "task.toml").write_text('[[cases]]\nprompt = "2+2?"\nexpected = "4"\n')
    code = "from tryouts import Figure\n\n\ndef figures(rows):\n    return [Figure('length', {}, unit='words')]\n"
    (folder / "task.py").write_text(code.format("len(rows)"))
    tryouts.run([f"m={scripted('4').url}"], folder)
    report()
    assert "m,quiz,length,1.0,,,words" in (SITE / "dataset/figures.csv").read_text("utf-8")
    assert "| m | 1.0 words |" in (SITE / "summary.md").read_text("utf-8")

    (folder / "task.py").write_text(code.format("2 * len(rows)"))
    assert report().problems == [] and "| m | 1.0 words |" in (SITE / "summary.md").read_text("utf-8")
    tryouts.regrade()
    assert report().problems == [] and "| m | 2.0 words |" in (SITE / "summary.md").read_text("utf-8")


@pytest.mark.skipif(sys.platform != "linux", reason="only there is the helper a process")
def test_a_killed_report_leaves_no_process_and_holds_up_no_other(cli):
    fill(".tryouts", candidates=2, tasks=2, cases=3)
    with subprocess.Popen([sys.executable, "-m", "tryouts", "report"]) as process:
        [helper] = until(psutil.Process(process.pid).children)
        process.kill()

    until(lambda: not helper.is_running() or helper.status() == psutil.STATUS_ZOMBIE)
    assert cli("report").stderr == "" and (SITE / "dataset/leaderboard.png").exists()


def test_a_site_that_is_up_to_date_is_refreshed_without_numpy():
    fill(".tryouts", candidates=3, tasks=2, cases=3)
    report()

    code = "import sys, tryouts; assert tryouts.refresh_reports() and 'numpy' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_site_is_still_refreshed_once_its_project_is_renamed_but_not_by_a_copy():
    fill("project/.tryouts", candidates=1, tasks=1, cases=1)
    for out in (None, "project/docs", "published"):
        report(store="project/.tryouts", out=out)

    def refreshed(project):
        return {
            str(each.index.parent.relative_to(Path.cwd())) for each in tryouts.refresh_reports(f"{project}/.tryouts")
        }

    Path("project").rename("renamed")
    report(store="renamed/.tryouts")
    assert refreshed("renamed") == {"renamed/.tryouts/report", "renamed/docs", "published"}
    shutil.copytree("renamed", "copy")
    assert refreshed("copy") == {"copy/.tryouts/report", "copy/docs"}
    assert len(refreshed("renamed")) == 3


def test_later_timings_change_neither_the_settings_of_scores_nor_the_others_prefill(refserver, table):
    urls = [f"{name}={refserver().url}" for name in "abc"]
    tryouts.run(urls[:2], table([("Hi?", "word")]), settings=tryouts.Settings(max_tokens=64))
    timed = {"repeats": 1, "settings": tryouts.Settings(max_tokens=16)}
    tryouts.speed(urls[:2], prompts="short", **timed)
    tryouts.speed(urls[2], prompts="medium", **timed)
    report()

    site = json.loads(json.loads((SITE / "page/results.js").read_text("utf-8").partition(", ")[2][:-3]))
    assert "max tokens" not in str(site["candidates"]) and rows()["a", "questions"]["max_tokens"] == "64"
    assert [(one["parity"], bool(one["prefill_tps"])) for one in site["timings"]] == [
        *[("comparable", True)] * 2,
        (None, True),
    ]


def test_a_short_name_keeps_what_sets_it_apart():
    stem = "Qwen2.5-Coder-14B-Instruct"
    assert [*short_names([f"{stem}-Q8_0", f"{stem}-Q4_K_M", stem]).values()] == ["…Q8_0", "…Q4_K_M", "…Instruct"]
    assert [*short_names([f"{stem}-Q8_0", "Qwen2.5-Coder-7B-Instruct-Q8_0", "phi-4"]).values()] == [
        *("Qwen2.5…14B", "Qwen2.5…7B", "phi-4")
    ]
    assert [*short_names([f"{stem}-Q8_0", "phi-4"]).values()] == ["Qwen2.5…Q8_0", "phi-4"]


@given(st.lists(st.lists(st.sampled_from(["Qwen2.5", "Instruct" * 2, "-", "7B", "+"])).map("".join), unique=True))
def test_different_names_have_different_short_ones(names):
    assert len(set(short_names(names).values())) == len(names)


@given(st.lists(st.text("ab .:\n", max_size=12), max_size=8))
def test_an_opening_is_shared_and_never_the_whole_prompt(prompts):
    for prompt, length in zip(prompts, opening_lengths(prompts), strict=True):
        assert not length or (length < len(prompt) and sum(one.startswith(prompt[:length]) for one in prompts) > 1)


def test_a_store_and_a_site_may_start_with_a_tilde_that_names_no_user(cli, named, table, monkeypatch):
    monkeypatch.setenv("BROWSER", "true")
    race = ["pick", *named(right="1", wrong="2"), "--tasks", table([(f"Q{n}", "1") for n in range(30)])]
    cli(*race, "--store", "~kept-here", "--open")
    cli("report", "--store", "~kept-here", "--out", "~shown-here", "--no-images")

    assert Path("~shown-here/index.html").exists()
    assert "Refreshed" in cli(*race, "--store", "~kept-here", "--fresh").stderr


def test_building_a_site_detects_no_encoding():
    fill(".tryouts", candidates=2, tasks=2, cases=3)

    code = "import sys, tryouts; tryouts.write_report(images=False); assert 'chardet' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
