"""The page, in real browsers."""

import asyncio
import csv
import random
import re
import shutil
import subprocess
import sys
import threading
from pathlib import Path
from urllib.parse import urljoin

import logs
import pytest
from browsers import column, exported, settled, texts
from machines import until
from pictures import draw_receipt
from playwright.sync_api import expect
from scripted import prompt_of
from stores import MACHINES, answered, ask, enter, fill, pose, record

import tryouts
from tryouts.records import Attempt, Candidate, Figure, Provenance, Score, ServerInfo, Settings, digest
from tryouts.records.machine import Footprint, Memory
from tryouts.records.tuning import Tried, Tuning
from tryouts.store.candidates import add_candidate
from tryouts.store.database import open_store
from tryouts.store.runs import RunInfo
from tryouts.store.tasks import add_suite
from tryouts.store.tunings import TuningLog, save_log
from tryouts.util.escaping import percent
from tryouts.util.images import as_data_url

VIEWS = {
    "Trade-offs": ".plot .dot",
    "Cases": "a.case-row",
    "Tasks": "button.heat",
    "Figures": ".figures .heat",
    "Failures": ".faults button.heat",
    "Side by side": ".case .pairs pre",
    "Speed": ".plot polyline",
    "Needle": ".needles button.heat",
    "Leaderboard": ".leaderboard .rail",
}
HOSTILE = "=1+1 </script><img src=x onerror=alert(1)> \x1b[31m\u202e"
SHOWN = HOSTILE.replace("\x1b", r"\x1b").replace("\u202e", r"\u202e")
CONTRASTS = """(cells) => cells.map((cell) => {
    const canvas = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
    const [a, b] = ["color", "backgroundColor"].map((name) => {
        canvas.fillStyle = getComputedStyle(cell)[name];
        canvas.fillRect(0, 0, 1, 1);
        const [r, g, b] = [...canvas.getImageData(0, 0, 1, 1).data].map((c) => ((c / 255 + 0.055) / 1.055) ** 2.4);
        return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
    });
    return Math.max(a / b, b / a);
})"""
ONCE = pytest.mark.parametrize("way", [("chromium", "disk")], ids="-".join)
QUANTS = [f"Qwen2.5-Coder-14B-Instruct-{quant}" for quant in ("Q8_0", "Q6_K", "Q4_K_M", "Q3_K_M")]


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    fill(store := tmp_path_factory.mktemp("large"), candidates=6, cases=16, extras=True)
    with open_store(store) as db:
        hosted = Provenance(tool="llm-benchpacks", provider="acme", agent="codex", thinking="high")
        record(db, enter(db, "hosted", provenance=hosted), pose(db, "one-shot", 1), [1])
    tryouts.write_report(store, images=False)
    return store


def choose_filter(page, facet, value):
    if not page.locator(".filter[open]").count():
        page.locator(".filter summary").click()
    page.locator(f"[data-facet={facet}] label", has_text=value).click()


def measured(db, name, task, values, *, tps=50, size=10**9, machine=0, **fields):
    where = RunInfo(machine=MACHINES[machine], footprint=Footprint(ram=Memory(size, size)))
    record(db, enter(db, name, **fields), task, [answered(float(n), tps=tps) for n in values], circumstances=where)


def test_each_view_draws_fits_the_screen_and_survives_a_reload(visit, large):
    page = visit(large)
    for name, drawn in VIEWS.items():
        page.get_by_role("link", name=name, exact=True).click()
        assert settled(page).locator(drawn).count(), name
        for width in (390, 960, 1280):
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") <= width, name
        text = texts(page, "main")
        page.reload()
        assert texts(page, "main") == text


def test_the_page_the_terminal_and_the_exports_agree(visit, large):
    page, ranking = visit(large, board="suite:mine"), tryouts.rank(store=large, tasks=["mine"])
    scores = {each.candidate: each.score for each in tryouts.summaries(large, tasks=["mine"]) if each.task == "mine"}
    names = [each.name for each in ranking.standings]

    assert column(page, ".name") == names
    assert column(page, ".score") == [percent(scores[name].mean) for name in names]
    assert column(page, ".range") == [f"{100 * scores[n].low:.1f}–{100 * scores[n].high:.1f}" for n in names]
    assert column(page, ".rank") == ["–".join(map(str, dict.fromkeys(each.rank))) for each in ranking.standings]
    assert (texts(page, ".pick h3")[0], texts(page, ".close .name")) == (ranking.leader, ranking.close)

    with (large / "report/dataset/results.csv").open(encoding="utf-8") as file:
        written = {(row["candidate"], row["task"]): row for row in csv.DictReader(file)}
    rows = exported(page)
    assert len(rows) == 6 * 4
    for row in rows:
        for name, value in written[row["candidate"], row["task"]].items():
            assert row[name] == value or float(row[name]) == float(value)


def test_a_short_run_has_the_same_ranks_means_and_words_as_in_the_terminal(visit, db):
    task = pose(db, "sums", 100)
    for name, values in (("all", [1] * 100), ("half", [1, 0] * 50), ("none", [0] * 5)):
        record(db, enter(db, name), task, values)
    page = visit()

    assert (column(page, ".rank"), column(page, ".score")) == (["1–2", "2–3", "1–3"], ["100.0%", "50.0%", "0.0%"])
    assert (
        f"{page.locator('h1').inner_text()} with 100.0%. {page.locator('.lede span').inner_text()}"
        == tryouts.rank().answer
    )


def test_a_filter_hides_rows_and_changes_neither_ranks_nor_the_answer(visit, db):
    task = pose(db, "sums", 100)
    for name, right in (("best", 100), ("middle", 60), ("worst", 10)):
        record(db, enter(db, name), task, [float(n < right) for n in range(100)])
    page = visit(candidate=["middle", "worst"])

    assert (column(page, ".name"), column(page, ".rank")) == (["middle", "worst"], ["2", "3"])
    expect(page.locator("h1")).to_have_text("best leads on sums Of all 3 ranked candidates. The filters hide 1.")
    assert [(row["candidate"], row["best_rank"]) for row in exported(page)] == [("middle", "2"), ("worst", "3")]


def test_any_task_tagged_by_length_and_position_has_the_needle_view(visit, db):
    places = [(length, at) for length in (1024, 2048) for at in (0, 100)]
    cases = [ask(f"q{n}", "?", tags=(f"length:{length}", f"position:{at}%")) for n, (length, at) in enumerate(places)]
    record(db, enter(db, "a"), pose(db, "haystack", cases), [1, 1, 0, 1])
    page = visit(view="needle")

    assert page.locator(".needles button").all_text_contents() == ["✓", "✕", "✓", "✓"]
    page.get_by_role("button", name="2048 tokens, 0% in").click()
    assert texts(page, ".cases summary .note") == ["Case q2 · length:2048 · position:0%"]


def test_an_attempt_shows_the_prompt_as_it_was_sent(visit, scripted):
    Path("food.csv").write_text("text,kind\napple,fruit\n")
    tryouts.run(f"m={scripted('fruit').url}", "food.csv", prompts="The kind of <{{text}}>", expected="kind")

    page = settled(visit(open="m", on="food"))

    expect(page.get_by_text("The kind of <apple>")).to_be_visible()


@ONCE
def test_halves_are_rounded_as_in_the_terminal(visit, large):
    shares = [n / 1600 for n in range(1601)]
    assert visit(large).evaluate("(shares) => shares.map(percent)", shares) == [*map(percent, shares)]


@ONCE
def test_each_filter_narrows_the_selection_and_is_kept_in_the_address(visit, large):
    page = visit(large)
    for facet, value, count in [
        ("candidate", "elm-4b-Q4_K_M", 1),
        ("model", "alder-8b", 1),
        ("family", "alder", 2),
        ("runtime", "ollama", 2),
        ("settings", "temperature=0.7", 3),
        ("thinking", "on", 2),
        ("machine", "Laptop", 3),
    ]:
        choose_filter(page, facet, value)
        assert len(names := column(page, ".name")) == count, facet
        page.reload()
        assert column(page, ".name") == names
        page.get_by_role("button", name="Clear filters").click()

    choose_filter(page, "family", "alder")
    assert texts(page, "[data-facet=runtime] label") == ["llama.cpp1", "mlx1", "ollama0"]
    page.keyboard.press("Escape")
    expect(page.locator(".filter summary")).to_be_focused()
    assert len(column(visit(large, result="partly passed", source="measured here"), ".name")) == 6

    page = visit(large, agent="codex", provider="acme")
    page.get_by_label("Results on").select_option("one-shot")
    expect(page.locator("h2")).to_have_text("From other tools")
    assert (column(page, ".name"), column(page, ".rank")) == (["hosted"], ["–"])
    assert [row["candidate"] for row in exported(visit(large, view="speed", model="alder-8b"))] == [
        "alder-8b-Q4_K_M"
    ] * 5
    page = visit(large, family=["alder", "birch"], runtime="ollama")
    assert {row["candidate"] for row in exported(page)} == {"birch-4b-Q4_K_M"}


def test_a_missing_task_leaves_a_mean_unranked_until_only_shared_tasks_count(visit, db):
    one, two, three, four = (pose(db, name, 2) for name in ("one", "two", "three", "four"))
    add_suite(db, tryouts.Suite(id="s", tasks={"one": 0.3, "two": 0.1, "three": 0.2, "four": 0.4}))
    for name, tasks in (("whole", [one, two, three, four]), ("most", [one, two, three]), ("some", [one, two])):
        for task in tasks:
            record(db, enter(db, name), task, [1, name == "some"] if task is one else [0, 0])
    page = visit(board="suite:s")
    assert column(page, ".score") == ["15.0%", "–", "–"]
    expect(page.get_by_text("missing three, four")).to_be_visible()

    page.get_by_role("button", name="Compare on shared tasks").click()
    assert (column(page, ".score"), column(page, ".rank")) == (["75.0%", "37.5%", "37.5%"], ["1–3"] * 3)
    assert [row["method"] for row in exported(page)] == ["mean, shared tasks"] * 3 + ["mean"] * 6
    page = visit(board="suite:s", shared=1, candidate=["whole", "most"])
    assert (column(page, ".score"), column(page, ".range")) == (["25.0%"] * 2, [""] * 2)


def test_the_page_opens_on_the_tasks_that_both_ran_and_gives_no_mean_of_an_easy_remainder(visit, db):
    one, two, three = (
        pose(db, name, [ask(str(n), f"{name} {n}") for n in range(50)]) for name in ("one", "two", "three")
    )
    for name, task, values in (("a", one, [1] * 50), ("a", two, [1] * 20 + [None] * 30), ("a", three, [1])):
        record(db, enter(db, name), task, values)
    for task in (one, two):
        record(db, enter(db, "b"), task, [0] * 50)
    page = visit()

    assert (column(page, ".score"), column(page, ".rank")) == (["–", "0.0%"], ["1", "2"])
    expect(page.get_by_text("anywhere in 70.0–100.0")).to_be_visible()
    expect(page.locator(".pick")).to_contain_text("≥70.0%")


def test_best_of_is_a_labelled_option_and_the_newest_wins_ties(visit, db):
    repeats = [[answered(1, "older"), answered(1, "newer"), answered(0, "wrong")], [0, 0, 0]]
    record(db, enter(db, "a"), pose(db, "sums", 2), repeats)
    page = visit()
    assert column(page, ".score") == ["33.3%"]

    page.get_by_label("Best of N").check()
    assert column(page, ".score") == ["50.0%"]
    expect(page.get_by_role("columnheader", name="Best of 3")).to_be_visible()
    assert {"method": "best of repeats", "score": "0.5", "low": ""}.items() <= exported(page)[0].items()
    page.get_by_role("button", name="a", exact=True).click()
    page.get_by_role("button", name="All 2").click()
    expect(page.locator("dialog .case")).to_contain_text("newer")


def test_a_cell_opens_by_keyboard_on_its_failures_and_provenance(visit, db):
    settings, agent = tryouts.Settings(reasoning_budget=4096), {"transcript": "ran ls", "diff": "+fix", "stderr": "LOG"}
    failed = answered(0, "five", reasoning="hmm", artifacts=agent, status="cut_off", max_tokens=512)
    id = enter(db, "a", settings=settings)
    record(db, id, pose(db, "sums", [ask("gone", "Once asked?")]), [1])
    record(db, id, task := pose(db, "sums", 3), [1, 1, failed])
    record(db, enter(db, "b"), task, [1, 1, 1])
    page = visit()
    expect(page.locator(".leaderboard")).to_contain_text("reasoning budget 4096")
    expect(page.locator(".leaderboard")).to_contain_text("1 cut off at 512 tokens")

    page.get_by_role("link", name="Tasks").press("Enter")
    page.locator("button.heat").first.press("ArrowDown")
    page.keyboard.press("Enter")
    page.reload()
    text = settled(page).locator("dialog").text_content()
    for part in (
        "66.7%",
        "Lost points 1",
        "Retired 1",
        "What is 2 + 2?",
        "Expected4",
        "five",
        "hmm",
        "not the sum",
        "+fix",
    ):
        assert part in text
    assert "ran ls" in text and "fingerprinta" in text and "LOG" not in text

    page.get_by_role("button", name="Side by side").click()
    assert texts(page, ".cases summary .note") == ["Case 2 · expects 4"]
    page.get_by_role("button", name="All 3").click()
    expect(page.locator(".cases > details")).to_have_count(3)
    page.go_back(), page.go_back()
    expect(settled(page).locator("dialog")).to_be_visible()
    page.keyboard.press("Escape")
    page.wait_for_url(lambda url: "open=" not in url)


def test_hostile_text_stays_text_everywhere(visit, db):
    task = pose(db, HOSTILE, [ask(HOSTILE, HOSTILE, HOSTILE, tags=(HOSTILE,)), ask("2", "?")])
    record(db, enter(db, HOSTILE, family=HOSTILE), task, [answered(0, HOSTILE + "x" * 10**6, failure="__proto__"), 1])
    record(db, enter(db, "__proto__"), task, [1, 1])
    page = visit()
    for name in ("Trade-offs", "Tasks", "Cases", "Figures", "Failures", "Side by side", "Leaderboard"):
        page.get_by_role("link", name=name).click()
        assert SHOWN[:15] in settled(page).locator("main").text_content(), name
        assert page.locator("img").count() == 1  # the logo
    page.get_by_role("button", name="onerror").click()
    assert settled(page).locator("dialog pre").all_text_contents()[:2] == [SHOWN, SHOWN]
    page.get_by_role("button", name="more characters").click()
    expect(page.locator("dialog")).to_contain_text("characters …]")
    page.keyboard.press("Escape")
    assert {row["candidate"] for row in exported(page)} == {f"'{SHOWN}", "__proto__"}
    assert f"'{SHOWN}" in {row["prompt"] for row in exported(visit(view="cases"))}


def test_an_empty_store_and_a_stale_address_say_what_to_do(visit, db, large):
    page = visit()
    for name in VIEWS:
        if name != "Needle":  # which is listed only once it has results
            page.get_by_role("link", name=name).click()
            expect(page.locator(".empty code")).to_contain_text("tryouts")
    page = visit(large, view="constructor", runtime="gone")
    expect(page.get_by_text("No candidate matches")).to_be_visible()


def test_a_run_that_is_unbeaten_only_for_being_short_is_not_recommended(visit, db):
    task = pose(db, "sums", 30)
    record(db, enter(db, "good"), task, [answered(1, tps=10)] * 30)
    record(db, enter(db, "brief"), task, [answered(0, tps=90)] * 3)
    page = visit()

    expect(page.locator(".lede span")).to_have_text("Too few cases were run to rule out brief.")
    assert texts(page, ".pick h3") == ["good"]


@ONCE
def test_a_tasks_figures_are_shown_as_the_terminal_has_them(visit, db, scripted, cli):
    tryouts.run([f"m={scripted('no').url}"], "instruct", limit=3)
    cases = [ask(str(n), f"{n}?", tags=("odd" if n % 2 else "even",)) for n in range(4)]
    record(db, enter(db, "a"), pose(db, "sums", cases), [1, 0, 1, 1])
    said = RunInfo(reported=(Figure("acc", 0.0004), Figure("perplexity", 1234.56, unit="")))
    theirs = enter(db, "theirs", provenance=Provenance(tool="lm-eval"))
    record(db, theirs, pose(db, "lm-eval/quiz", 0), [], circumstances=said)
    db.execute("UPDATE tasks SET source = '' WHERE name = 'lm-eval/quiz'")

    page, terminal = visit(view="figures", board="instruct"), cli("results").stdout
    rating, interval = page.locator(".figures .heat").first.inner_text().split("\n")
    assert rating.endswith(" Elo") and f"{rating} ({interval})" in terminal
    expect(page.get_by_text("Rating: not official")).to_be_visible()
    page = visit(view="figures", board="sums")
    assert texts(page, ".figures .heat") == ["100.0%15.8–100.0", "50.0%1.3–98.7"]
    assert visit(board="lm-eval/quiz").locator(".figures .heat").all_text_contents() == ["0.040%", "1,234.6"]
    assert "0.040%" in terminal


def test_runs_of_other_cases_or_settings_are_said_to_differ(visit, db):
    id, cases = pose(db, "sums", 40)
    record(db, enter(db, "cool", settings=tryouts.Settings(temperature=0, top_p=0.9)), (id, cases[:20]), [1] * 20)
    record(db, enter(db, "warm", settings=tryouts.Settings(temperature=1, top_p=0.9)), (id, cases[20:]), [0] * 20)
    page = visit()

    expect(page.locator(".lede")).to_contain_text("They did not all run the same cases.")
    assert column(page, ".badges") == ["llama.cpp · temperature 0.0", "llama.cpp · temperature 1.0"]
    assert column(page, ".rank") == ["1–2", "1–2"]


def test_a_site_without_its_texts_keeps_its_scores_and_says_why(visit, db):
    record(db, enter(db, "a"), pose(db, "sums", 2), [1, 0])
    tryouts.write_report(images=False, texts=False, out="bare/report")
    expect(visit("bare", view="cases").locator("main")).to_contain_text("Prompts and replies were left out")
    assert visit.faults == []  # it did not even ask for them

    shutil.rmtree(tryouts.write_report(images=False).index.with_name("texts"))
    page = visit(".tryouts", open="a", on="sums")

    expect(page.locator("dialog")).to_contain_text("Prompts and replies were left out")
    assert column(page, ".score") == ["50.0%"] and ".js" not in page.locator("dialog").inner_text()
    visit.faults.clear()


def test_a_stored_image_is_shown_and_a_link_is_never_loaded(visit, scripted):
    draw_receipt("tea.png", {"tea": 1})
    urls = [as_data_url(Path("tea.png").read_bytes()), "https://images.invalid/a.png"]
    Path("looks").mkdir()
    Path("looks/task.toml").touch()
    Path("looks/task.py").write_text(
        "from tryouts import Case, Exact, Image, Message, Text\n"
        "def cases(seed):\n"
        f"    asked = Message('user', (*map(Image, {urls}), Text('Total?')))\n"
        "    return [Case(id='1', messages=(asked,), expected='1', check=Exact())]"
    )
    tryouts.run([scripted("2").url], ["./looks"])
    page = settled(visit(open="scripted", on="looks"))

    expect(page.locator(".pictures img")).to_have_js_property("naturalWidth", 420)
    expect(page.locator(".pictures")).to_contain_text(urls[1])
    assert not list(tryouts.write_report(images=False, texts=False).index.parent.rglob("*.png"))


def test_a_logged_turn_shows_its_calls_and_its_figure_is_called_agreement(visit, scripted):
    chat = [logs.user(HOSTILE), logs.called("get_order", number="A7"), logs.result("late"), logs.called("refund", n=5)]
    chat += [logs.result("done"), logs.said("I have sent your money back, and it should be with you in a few days.")]
    server = scripted(logs.replayer([chat], lambda given: given | {"n": 6} if "n" in given else given))
    tools = [logs.ORDER_TOOL, {"type": "function", "function": {"name": "refund"}}]
    tryouts.run([f"small={server.url}"], logs.write_log([{"tools": tools, "messages": chat}]))

    page = visit()
    expect(page.get_by_role("columnheader", name="Agreement")).to_be_visible()
    expect(page.locator(".leaderboard").get_by_text("1 ungraded")).to_be_visible()
    page.locator(".leaderboard .name").click()

    blocks = settled(page).locator("dialog .case > .block > pre").all_text_contents()
    assert blocks[:4] == ['get_order({"number": "A7"})', "late", 'refund({"n": 5})', 'refund({"n": 6})']
    expect(page.get_by_text("1 earlier message")).to_be_visible()


@pytest.mark.parametrize("way", [("chromium", "host"), ("firefox", "host")], ids="-".join)
def test_a_reload_shows_a_new_candidate_whatever_is_cached(visit, db):
    record(db, enter(db, "old"), task := pose(db, "sums", 2), [1, 0])
    page = visit(view="cases")
    record(db, enter(db, "new"), task, [1, 1])
    tryouts.refresh_reports()

    page.reload()

    assert texts(page, ".numbers li") == ["1new", "2old"]
    assert {row["candidate"] for row in exported(visit(".tryouts"))} == {"new", "old"}


def test_the_answer_names_what_is_close_and_cheaper_and_how_to_run_it(visit, db, way):
    task, right = pose(db, "sums", 400), [n >= 40 for n in range(400)]
    command = ("/opt/llama-server", "-m", "/home/mreyes/best.gguf", "--ctx-size", "4096")
    measured(db, "best", task, [True, *right[1:]], tps=10, size=9 * 10**9, command=command)
    measured(db, "quick", task, right, tps=30, size=8 * 10**9)
    measured(db, "elsewhere", task, right, tps=300, size=4 * 10**9, machine=1)
    measured(db, "poor", task, [n >= 100 for n in range(400)], tps=900)
    record(db, enter(db, "unrun"), pose(db, "other", [ask("1", "Why?")]), [1])
    record(db, 1, pose(db, "other", [ask("1", "Why?")]), [(Attempt(), Score(1.0, status="completed"))])
    page = visit(board="sums")
    assert texts(page, ".pick h3") == ["best", "quick", "elsewhere"]
    assert texts(page, ".pick .eyebrow") == ["Leader", "Fastest", "Smallest"]
    shared = "llama-server -m best.gguf --ctx-size 4096"
    assert column(page, ".cost")[::3] == ["10.0", "30.0", "* 300.0", "900.0"]
    assert texts(page, ".pick code")[0] == (" ".join(command) if way[1] == "disk" else shared)
    assert not any(b"mreyes" in path.read_bytes() for path in Path(".tryouts/report").rglob("*.*"))

    page = visit(board="sums", view="tradeoffs", against="speed")
    assert (texts(page, ".legend .close + .name"), texts(page, ".legend b")) == (
        ["best", "quick", "elsewhere"],
        ["Leader", "Fastest", "Smallest"],
    )
    assert texts(page, ".legend .unlike + .name") == ["elsewhere"] and "Laptop" in texts(page, ".legend .warn")[0]
    assert page.locator("polyline").get_attribute("points").count(",") == 3  # all but the one that was timed elsewhere
    page = visit(view="tradeoffs", board="suite:*")
    assert texts(page, ".legend .absent ~ .note") == ["Not drawn: missing other"] * 3 + ["Not drawn: missing sums"]


@ONCE
def test_a_better_candidate_that_ran_one_task_is_named_and_the_lead_is_not_called_real(visit, db):
    one, two = (pose(db, name, [ask(str(n), f"{name} {n}") for n in range(40)]) for name in ("one", "two"))
    for task in (one, two):
        record(db, enter(db, "fair"), task, [1, 1, 1, 0] * 10)
        record(db, enter(db, "poor"), task, [0] * 40)
    record(db, enter(db, "third"), one, [1] * 40)
    page = visit()

    assert texts(page, ".lede b") == ["Not all are ranked"]
    assert "third has not run every task" in texts(page, ".lede span")[0]


@ONCE
def test_a_fast_candidate_that_is_only_not_told_apart_is_not_recommended(visit, db):
    task = pose(db, "sums", 30)
    for number in range(20):
        measured(db, f"m{number}", task, [n < 26 - number for n in range(30)], tps=10 * 1.2**number)
    page = visit()

    tied = sum(rank.startswith("1–") for rank in column(page, ".rank"))
    close = texts(page, ".close .name")
    assert len(close) < 4 < tied and set(texts(page, ".pick h3")) <= set(close)


@ONCE
def test_the_choice_of_pick_is_the_answer_until_its_results_change(visit, db, named, table, cli):
    candidates = named(small=lambda request: "no" if "7" in prompt_of(request) else "yes", large="yes")
    questions = table([(f"Is {n} a number?", "yes") for n in range(60)])
    tryouts.run(candidates, questions)
    cli("pick", candidates[0], "--tasks", questions, "--fail-under", 50)
    page = visit()
    assert texts(page, ".pick h3") == ["large", "small"] and texts(page, "h1") == ["large leads on questions"]
    assert texts(page, ".pick .eyebrow")[1].startswith("Chosen by pick")

    said = cli("pick", *candidates, "--tasks", questions, "--fail-under", 50).stdout
    page = visit()
    assert texts(page, "h1")[0].endswith(" is the choice on questions")
    assert texts(page, ".lede span")[0] in " ".join(said.split())

    tryouts.run(candidates, questions, repeats=2)
    assert "pick" not in texts(visit(), ".answer")[0]


def test_nothing_is_recommended_where_nobody_scores(visit, db):
    for name in "ab":
        measured(db, name, pose(db, "sums", 9), [0] * 9)
    page = visit()

    assert (texts(page, "h1"), texts(page, ".pick, .close")) == (["No candidate leads on sums"], [])


def test_every_dot_is_named_by_keyboard_and_by_touch_and_no_axis_repeats_itself(visit, db):
    task = pose(db, "sums", 20)
    for number, name in enumerate([*QUANTS, *(f"m{n}" for n in range(16))]):
        measured(db, name, task, [n >= number for n in range(20)], tps=50 + number / 1000, size=10**9 + number)
    page = visit(view="tradeoffs")

    page.locator(".dot").first.focus()
    for name in QUANTS:
        expect(page.locator(".dot:focus .tip b").first).to_have_text(name)
        expect(page.locator(".dot:focus .tip")).to_be_visible()
        page.keyboard.press("Tab")
    page.locator(".dot").last.dispatch_event("click")
    expect(page.locator(".dot:focus .tip b").first).to_have_text("m15")
    assert len(texts(page, ".legend .name")) == 20
    assert "Smallest" not in texts(page, ".legend li:not(:first-child) b")  # by a few bytes
    for against in ("Speed", "Time", "Memory"):
        page.get_by_role("button", name=against, exact=True).click()
        assert len(ticks := texts(page, ".tick.x")) == len(set(ticks)) > 2


def test_long_names_stay_readable_and_apart_on_small_screens(visit, db):
    task = pose(db, "sums", 60)
    for number, name in enumerate(QUANTS):
        measured(db, name, task, [n > 50 - number for n in range(60)], tps=10 + number, runtime=f"r{number % 2}")
    page = visit(runtime="r0")
    for width, least in ((960, 250), (390, 180)):
        page.set_viewport_size({"width": width, "height": 700})
        assert page.locator(".leaderboard tbody th").first.bounding_box()["width"] > least
    for part in (page.locator(".chip"), page.locator("h1 small")):
        expect(part).to_be_in_viewport(ratio=1)
    assert page.locator(".leaderboard .cost:visible").all_text_contents()[:2] == ["12.0", "1.00 GB"]

    page = visit(view="tradeoffs")
    assert [label.partition(" ·")[0] for label in texts(page, ".label")] == ["…Q3_K_M", "…Q4_K_M", "…Q6_K", "…Q8_0"]
    page = visit(open=QUANTS[0], on="sums")
    assert page.locator("dialog .gist").first.bounding_box()["width"] > 250
    page.get_by_role("button", name="Show more").scroll_into_view_if_needed()
    expect(page.get_by_role("button", name="Close")).to_be_in_viewport()


def test_a_case_is_found_by_its_own_words_its_tag_and_its_score_and_has_a_link(visit, db):
    opening = "You sort the tickets of a help desk. Reply with one word, and nothing else.\n\n"
    numbers = sorted(range(1, 101), key=digest)
    cases = [ask(digest(n)[:12], f"{opening}Ticket {n} is late", tags=("rush",) * (n % 10 == 0)) for n in numbers]
    record(db, enter(db, "a"), task := pose(db, "tickets", cases), [n != 57 for n in numbers])
    record(db, enter(db, "b"), task, [answered(float(n < 99), f"reply {n}") for n in numbers])
    page = visit(view="cases")
    assert texts(page, ".gist")[8:10] == ["Ticket 9 is late", "Ticket 10 is late"]

    for typed, found in (("help desk", 40), ("late 57", 1), (digest(57)[:8], 1), ("nowhere", 0), ("TICKET 57", 1)):
        page.get_by_role("searchbox").fill(typed)
        assert len(texts(page, ".gist")) == found, typed
    assert [(row["prompt"], row["a"], row["b"]) for row in exported(page)] == [("Ticket 57 is late", "0", "1")]
    page.reload()
    page.goto(urljoin(page.url, settled(page).locator("a.case-row").get_attribute("href")))
    assert texts(page, "dialog pre")[0] == f"{opening}Ticket 57 is late" and "reply 57" in texts(page, "dialog pre")

    page = visit(view="cases", sort="low")
    assert texts(page, ".gist")[:3] == [f"Ticket {n} is late" for n in (57, 99, 100)]
    page.get_by_label("Tag", exact=True).select_option("rush")
    assert len(texts(page, ".gist")) == 10
    page.get_by_label("Score", exact=True).select_option("They differ")
    assert texts(page, ".gist") == ["Ticket 100 is late"]


def test_side_by_side_counts_as_compare_does_and_exports_what_it_shows(visit, db):
    task, rng = pose(db, "sums", 60), random.Random(1)
    for name, repeats in (("a", 3), ("b", 2)):
        record(db, enter(db, name), task, [rng.choices([0, 0, 0.5, 1, 1, None], k=repeats) for _ in range(60)])
    ahead, behind = (flips.count for flips in tryouts.compare("a", "b").flips)
    page = visit(view="replies", a="a", b="b", where="b")

    assert texts(page, ".segments button")[:3] == [
        f"Disagree {ahead + behind}",
        f"A better {ahead}",
        f"B better {behind}",
    ]
    assert [(row["better"], row["b"]) for row in exported(page)] == [("b", "b")] * behind


def test_an_address_gets_what_it_asks_for_or_a_message(visit, db):
    task, alone = pose(db, "sums", 2), pose(db, "alone", [ask("1", "Why?")])
    for name in "ab":
        record(db, enter(db, name), task, [answered(0, f"first of {name}")] * 2)
    record(db, 1, alone, [1])
    page = visit(open="a", on="alone")
    page.get_by_role("button", name="Side by side").click()
    expect(page.locator("main")).to_contain_text("Only a has results on alone")

    link = visit(view="replies", board="sums").url
    rerun = Candidate(source="m", name="a", served=ServerInfo(runtime="x", model="a"), settings=Settings(top_p=0.5))
    record(db, add_candidate(db, rerun, "other settings", "a"), task, [answered(1, "second of a")] * 2)
    tryouts.refresh_reports()
    page.goto(link)
    assert "first of a" in texts(page, "main pre") and "second of a" not in texts(page, "main pre")

    for query in (
        {"view": "replies", "a": "a@000000"},
        {"board": "gone"},
        {"open": "gone"},
        {"on": "sums", "case": "9"},
    ):
        expect(visit(".tryouts", **query).get_by_text("is not in this report")).to_be_visible()


def test_the_counts_of_a_cell_agree_whatever_became_of_its_attempts(visit, db):
    skipped, unsure = (Attempt(), Score(None, status="skipped")), (Attempt(), Score.unsure("it may be"))
    looping = answered(0)[0], Score(0.0, status="loop")
    results = [1] * 5 + [0] * 4 + [looping] * 3 + [skipped] * 25 + [None] * 2 + [unsure]
    record(db, enter(db, "a"), pose(db, "sums", 40), results)
    page = visit(open="a", on="sums", view="failures")

    shown = ["All 40", "Lost points 7", "Error 2", "Unsure 1", "Skipped 25", "Full marks 5"]
    assert texts(page, "dialog .segments button") == shown
    page.keyboard.press("Escape")
    counts = {row["kind"]: int(row["count"]) for row in exported(page)}
    assert counts == {"logic_error": 4, "other": 3, "skipped": 25, "loop": 3, "error": 2, "unsure": 1}
    expect(page.locator(".remedies")).to_contain_text("3 of 40 attempts went round in a loop")
    page.get_by_role("button", name="a: 3 loop").click()
    assert texts(page, "dialog .cases .verdict") == ["✕ 0.0% loop"] * 3


def test_speed_has_every_timed_candidate_in_one_colour_and_what_tuning_found(visit):
    fill(".tryouts", candidates=10, tasks=1, cases=1, extras=True)
    command = ["/home/mreyes/llama-server", "-m", "/home/mreyes/m.gguf", "--threads", "4"]
    tried = [
        Tried(("--model-draft", "/home/mreyes/d.gguf"), None, "no /home/mreyes/d.gguf"),
        Tried(("--threads", "4"), 1.6),
    ]
    found = Tuning(command=command, speedup=1.5, ending="faster", pairs=[1.4, 1.6], model="alder-4b-Q8_0", tried=tried)
    save_log(".tryouts", "key", TuningLog(found=found))
    page = visit(view="speed")

    marks = "(dots) => dots.map((dot) => `${dot.ariaLabel.split(',')[0]} ${getComputedStyle(dot).backgroundColor}`)"
    by_chart = [set(chart.locator(".dot").evaluate_all(marks)) for chart in page.locator(".plot").all()]
    assert [len(own) for own in by_chart] == [10] * 4 and all(own == by_chart[0] for own in by_chart)
    assert "Decode\ntokens/s" in texts(page, ".timings th")
    expect(page.get_by_text("Tuned, alder-4b-Q8_0 is 1.50 times as fast")).to_be_visible()
    assert texts(page, "td code") == ["--threads 4", "--model-draft d.gguf"]
    assert texts(page, ".tried .warn")[0].startswith("Dropped: no ")
    assert b"mreyes" not in Path(".tryouts/report/page/results.js").read_bytes()


def test_a_tuning_alone_makes_a_page_with_its_command_and_its_saved_name(visit, way):
    command = ["/home/mreyes/llama-server", "-m", "/home/mreyes/m.gguf"]
    found = Tuning(command=command, speedup=1, ending="no_gain", model="m", saved_as="m-2", left_to_requests=["system"])
    Path(".tryouts").mkdir()
    save_log(".tryouts", "key", TuningLog(found=found))
    page = visit()

    local, shared = [" ".join(command), "tryouts serve", "m-2"], ["llama-server -m m.gguf"]
    assert texts(page, ".usage code") == (local if way[1] == "disk" else shared)
    assert "must carry these settings: system." in texts(page, ".usage")[0]


@ONCE
def test_tries_are_shown_and_a_reason_has_no_escapes(visit, scripted, table):
    server = scripted(lambda request: "a\\b\nc" if len(request["messages"]) > 1 else "first")
    tryouts.run(f"m={server.url}", table([("Say it.", "word")]), settings=Settings(tries=2))
    page = visit(view="figures", open="m", on="questions")

    assert texts(page, ".figures .name") == ["passed by try 1", "passed by try 2"]
    assert "first" in texts(page, "dialog details.block:has-text('Earlier tries') pre")[0]
    assert "a\\b ↵ c" in texts(page, ".reason pre")[0]


def test_confusions_fields_and_prompts_are_laid_out_and_lead_to_their_cases(visit, scripted, table):
    pets = table([(f"{kind} {n}", kind) for n in range(6) for kind in ("cat", "dog")], "pets.csv", ("text", "kind"))
    server = scripted(lambda request: "dog" if re.search("dog|cat [01]", prompt_of(request)) else "cat")
    tryouts.run(f"m={server.url}", pets, prompts=["Cat or not? {{text}}", "Name it: {{text}}"], expected="kind")
    tryouts.run("j=" + scripted('{"age": 3, "name": "Bo"}').url, table([("Who?", '{"age": 3, "name": "Al"}')]))

    assert texts(visit(board="pets"), ".prompts pre") == ["Cat or not? {{text}}", "Name it: {{text}}"]
    page = visit(view="figures", board="pets")
    assert texts(page, ".matrix .heat")[:4] == ["67%", "33%", "·", "100%"]
    assert ("cat taken for dog", str(1 / 3)) in {(row["name"], row["value"]) for row in exported(page)}
    page.get_by_role("button", name="33%").first.click()
    assert texts(page, "dialog .gist") == ["cat 0", "cat 1"]
    page = visit(view="figures", board="questions", open="j", on="questions")
    assert (texts(page, ".figures .name"), texts(page, ".parts span")) == (["age", "name"], ["✓ age", "✕ name"])


def test_a_log_with_its_own_model_opens_with_who_could_replace_it(visit, scripted):
    chats = [[logs.user(f"Order {n}?"), logs.called("get_order", number=f"A{n}")] for n in range(12)]
    log = logs.write_log([{"model": "big", "tools": [logs.ORDER_TOOL], "messages": chat} for chat in chats])
    tryouts.run([f"big={scripted(logs.replayer(chats)).url}", f"small={scripted('No.').url}"], log)
    page = visit()

    assert f"{texts(page, 'h1')[0]}. {texts(page, '.lede span')[0]}" == tryouts.rank().gate.answer
    assert texts(page, ".gate .verdict") == ["✕ no", "the yardstick"]


def test_a_reply_is_read_to_its_end_in_its_own_direction_and_the_drawer_behaves(visit, db):
    long = "\n".join([*(f"Step {n} of the work." for n in range(300)), "The answer is 5."])
    record(db, enter(db, "a"), pose(db, "sums", [ask("1", "ما هي عاصمة مصر؟ (Egypt)")]), [answered(0, long)])
    page = visit()
    page.locator(".leaderboard .name").press("Enter")
    prompt, reply = settled(page).locator("dialog pre").all()[:2]

    assert prompt.evaluate("(pre) => getComputedStyle(pre).direction") == "rtl"
    assert reply.inner_text().endswith("The answer is 5.") and reply.bounding_box()["height"] < 450
    reply.get_by_role("button").click()
    assert reply.text_content() == long
    page.locator("dialog h2").hover()
    page.mouse.down(), page.mouse.move(5, 300), page.mouse.up()
    expect(page.locator("dialog")).to_be_visible()
    page.keyboard.press("Escape")
    expect(page.locator(".leaderboard .name")).to_be_focused()


@ONCE
@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_it_follows_the_systems_theme_and_shaded_cells_can_be_read(visit, large, scheme):
    page = visit(large)
    page.emulate_media(color_scheme=scheme)
    expect(page.locator("html")).to_have_attribute("data-theme", scheme)
    for view in ("tasks", "failures", "needle"):
        assert min(visit(large, view=view).locator("button.heat").evaluate_all(CONTRASTS)) >= 4.5
    page.locator("#theme button").click()
    page.reload()
    expect(page.locator("html")).to_have_attribute("data-theme", "dark" if scheme == "light" else "light")


@pytest.mark.parametrize("way", [("chromium", "disk"), ("firefox", "disk")], ids="-".join)
def test_a_race_is_followed_as_it_goes_and_nothing_moves_under_the_reader(visit, named, table, monkeypatch):
    gates = {"start": threading.Event(), "end": threading.Event()}

    def replying(answer):
        async def respond(_):
            asked = len(named.servers["good"].requests)
            await asyncio.to_thread(gates["start" if asked < 150 else "end"].wait if asked > 8 else int)
            return answer

        return respond

    candidates = named(poor=replying("no"), good=replying("yes"), twin=replying("yes"))
    Path("browser").write_text('#!/bin/sh\necho "$1" > opened\n')
    Path("browser").chmod(0o700)
    monkeypatch.setenv("BROWSER", str(Path("browser").absolute()))
    questions = table([(f"Is {n} a number?", "yes") for n in range(1000)])
    with subprocess.Popen(
        [sys.executable, "-m", "tryouts", "pick", *candidates, "--tasks", questions, "--open"]
    ) as race:
        try:
            until(lambda: Path("opened").exists() and Path("opened").read_text())
            assert Path("opened").read_text().strip() == Path(".tryouts/live.html").absolute().as_uri()
            page = visit(".tryouts", file="live.html")
            expect(page.locator(".racers .range").nth(2)).not_to_be_empty()
            rows = page.locator(".racers li")
            places = [row.bounding_box() for row in rows.all()]
            reader = page.context.browser.new_page()
            reader.goto(page.url.replace("view=live", "view=leaderboard"))
            read = texts(reader, "main")

            gates["start"].set()
            expect(page.locator(".racers .out .name")).to_have_text("poor")
            expect(page.locator("h1")).to_have_text(re.compile("At most .* left|Running"))
            expect(page.locator(".racers .range").nth(1)).to_have_text(re.compile(r"^9\d.\d–100"))
        finally:
            for gate in gates.values():
                gate.set()
    expect(page.locator("h1")).to_have_text("Finished")

    assert race.returncode == 0 and "Safe choice: good" in texts(page, ".so-far")[0]
    assert texts(page, ".racers .name") == ["poor", "good", "twin"]
    assert (texts(page, ".racers .close .name"), texts(page, ".usage code")) == (["good"], [named.servers["good"].url])
    assert [row.bounding_box() for row in rows.all()] == places
    expect(reader.get_by_role("button", name="Show new results")).to_be_visible()
    assert texts(reader, "main") == read
    reader.get_by_role("button", name="Show new results").click()
    assert column(reader, ".name") == ["good", "twin", "poor"]
    assert texts(reader, "h1") == ["good is the choice on questions"]
