"""The page, in a real browser, opened from disk. Any console error or network request fails a test."""

import csv
import functools
import http.server
import os
import shutil
import threading
from pathlib import Path
from urllib.parse import urlencode

import logs
import pytest
from pictures import draw_receipt
from playwright.sync_api import expect, sync_playwright
from stores import answered, ask, enter, fill, pose, record

import tryouts
from tryouts.records import Figure, Provenance
from tryouts.store.database import open_store
from tryouts.store.runs import RunInfo
from tryouts.store.tasks import add_suite
from tryouts.util.escaping import percent
from tryouts.util.images import as_data_url

VIEWS = {
    "Trade-offs": ".chart svg .mark-symbol path",
    "Tasks": "button.heat",
    "Figures": ".figures .heat",
    "Failures": ".faults button.heat",
    "Side by side": ".case .pairs pre",
    "Speed": ".chart svg .mark-line path",
    "Needle": ".needles button.heat",
    "Leaderboard": ".leaderboard .rail",
}
HOSTILE = "=1+1 </script><img src=x onerror=alert(1)> \x1b[31m\u202e"
SHOWN = HOSTILE.replace("\x1b", r"\x1b").replace("\u202e", r"\u202e")


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium") or shutil.which("google-chrome")):
        (pytest.fail if os.environ.get("TRYOUTS_REQUIRE_SHARED") else pytest.skip)("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    fill(store := tmp_path_factory.mktemp("large"), candidates=6, cases=16, extras=True)
    with open_store(store) as db:
        hosted = Provenance(tool="llm-benchpacks", provider="acme", agent="codex", thinking="high")
        record(db, enter(db, "hosted", provenance=hosted), pose(db, "one-shot", 1), [1])
    tryouts.write_report(store, images=False)
    return store


@pytest.fixture
def db():
    with open_store(create=True) as db:
        yield db


@pytest.fixture
def visit(browser):
    """Open a store's site, by default that of the test's own store."""
    page, faults, allowed = browser.new_page(), [], ["file:", "blob:"]
    page.set_default_timeout(20_000)
    page.on("console", lambda message: message.type in ("error", "warning") and faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda request: request.url.startswith(tuple(allowed)) or faults.append(request.url))

    def open_site(store=None, *, host=None, **query):
        index = store / "report/index.html" if store else tryouts.write_report(images=False).index
        allowed.append(address := host or index.as_uri())
        page.goto(f"{address}?{urlencode(query, doseq=True)}")
        return page

    yield open_site
    page.close()
    assert faults == []


def settled(page):
    expect(page.locator("[aria-busy]")).to_have_count(0, timeout=30_000)
    expect(page.get_by_text("This could not be shown")).to_have_count(0)
    return page


def column(page, selector):
    return page.locator(f".leaderboard tbody {selector}").all_text_contents()


def exported(page):
    with page.expect_download() as download:
        page.get_by_role("button", name="Export CSV").click()
    with Path(download.value.path()).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize("width", [1280, 380])
def test_each_view_draws_fits_the_screen_and_survives_a_reload(visit, large, width):
    page = visit(large)
    page.set_viewport_size({"width": width, "height": 800})
    if width < 500:
        page.get_by_role("button", name="Light").click()
    for name, drawn in VIEWS.items():
        page.get_by_role("link", name=name).click()
        assert settled(page).locator(drawn).count(), name
        assert page.evaluate("document.documentElement.scrollWidth") <= width, name
        if width > 500:
            text = page.locator("main").text_content()
            page.reload()
            assert settled(page).locator("main").text_content() == text
    expect(page.locator("html")).to_have_attribute("data-theme", "light" if width < 500 else "dark")


def test_the_page_the_terminal_and_the_exports_agree(visit, large):
    page, ranking = visit(large, board="suite:mine"), tryouts.rank(store=large, tasks=["mine"])
    scores = {each.candidate: each.score for each in tryouts.summaries(large, tasks=["mine"]) if each.task == "mine"}
    names = [each.name for each in ranking.standings]

    assert column(page, ".name") == names
    assert column(page, ".score") == [percent(scores[name].mean) for name in names]
    assert column(page, ".range") == [f"{100 * scores[n].low:.1f}–{100 * scores[n].high:.1f}" for n in names]
    assert column(page, ".rank") == ["–".join(map(str, dict.fromkeys(each.rank))) for each in ranking.standings]
    tied = [each for each in ranking.standings if each.rank[0] == 1]
    fastest, smallest = max(tied, key=lambda s: s.cost.decode_tps), min(tied, key=lambda s: s.cost.peak_bytes)
    assert page.locator(".card .who").all_text_contents() == [names[0], fastest.name, smallest.name]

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
        f"{page.locator('h1').inner_text()} with 100.0%. {page.locator('.lede').inner_text()}" == tryouts.rank().answer
    )


def test_a_filter_hides_rows_and_changes_neither_ranks_nor_the_answer(visit, db):
    task = pose(db, "sums", 100)
    for name, right in (("best", 100), ("middle", 60), ("worst", 10)):
        record(db, enter(db, name), task, [float(n < right) for n in range(100)])
    page = visit(candidate=["middle", "worst"])

    assert (column(page, ".name"), column(page, ".rank")) == (["middle", "worst"], ["2", "3"])
    expect(page.locator("h1")).to_have_text("best leads on sums")
    expect(page.locator(".answer .notice")).to_contain_text("of all 3 ranked candidates. The filters hide 1.")
    assert [(row["candidate"], row["best_rank"]) for row in exported(page)] == [("middle", "2"), ("worst", "3")]


def test_any_task_tagged_by_length_and_position_has_the_needle_view(visit, db):
    places = [(length, at) for length in (1024, 2048) for at in (0, 100)]
    cases = [ask(f"q{n}", "?", tags=(f"length:{length}", f"position:{at}%")) for n, (length, at) in enumerate(places)]
    record(db, enter(db, "a"), pose(db, "haystack", cases), [1, 1, 0, 1])
    page = visit(view="needle")

    assert page.locator(".needles button").all_text_contents() == ["✓", "✕", "✓", "✓"]
    page.get_by_role("button", name="2048 tokens, 0% in").click()
    assert settled(page).locator(".cases > details > summary .name").all_text_contents() == ["Case q2"]


def test_an_attempt_shows_the_prompt_as_it_was_sent(visit, scripted):
    Path("food.csv").write_text("text,kind\napple,fruit\n")
    tryouts.run(f"m={scripted('fruit').url}", "food.csv", prompts="The kind of <{{text}}>", expected="kind")

    page = settled(visit(open="m", on="food"))

    expect(page.get_by_text("The kind of <apple>")).to_be_visible()


def test_halves_are_rounded_as_in_the_terminal(visit, large):
    shares = [n / 1600 for n in range(1601)]
    assert visit(large).evaluate("(shares) => shares.map(percent)", shares) == [*map(percent, shares)]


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
        ("result", "partly passed", 6),
        ("source", "measured here", 6),
        ("agent", "codex", 0),
        ("provider", "acme", 0),
    ]:
        page.locator(f"[data-facet={facet}] summary").click()
        page.locator(f"[data-facet={facet}] label", has_text=value).click()
        assert len(names := column(page, ".name")) == count, facet
        page.reload()
        assert column(page, ".name") == names
        page.get_by_role("button", name="Clear filters").click()

    page.go_back()
    page.get_by_label("Task", exact=False).first.select_option("one-shot")
    expect(page.locator("h2")).to_have_text("From other tools")
    assert (column(page, ".name"), column(page, ".rank")) == (["hosted"], ["–"])
    assert [row["candidate"] for row in exported(visit(large, view="speed", model="alder-8b"))] == [
        "alder-8b-Q4_K_M"
    ] * 5
    page = visit(large, family=["alder", "birch"], runtime="ollama")
    assert {row["candidate"] for row in exported(page)} == {"birch-4b-Q4_K_M"}


def test_the_pareto_front_holds_those_that_nothing_beats_on_both(visit, db):
    task = pose(db, "sums", 4)
    for name, right, tps in (("best", 4, 10), ("quick", 2, 90), ("outdone", 1, 50), ("slower", 2, 40)):
        record(db, enter(db, name), task, [answered(float(n < right), tps=tps) for n in range(4)])
    page = visit(view="tradeoffs")
    front = "[...document.querySelectorAll('.mark-symbol path')].map((p) => p.__data__.datum).filter((d) => d.front)"

    assert sorted(each["name"] for each in settled(page).evaluate(front)) == ["best", "quick"]
    page.get_by_role("button", name="Time").click()
    assert sorted(each["name"] for each in settled(page).evaluate(front)) == ["best", "quick"]
    page.locator("[data-facet=candidate] summary").click()
    page.locator("[data-facet=candidate] label", has_text="outdone").click()
    assert [each["name"] for each in settled(page).evaluate(front)] == ["outdone"]
    page.get_by_role("button", name="Memory").click()
    expect(page.get_by_text("Nothing to plot")).to_be_visible()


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
    expect(page.get_by_text("Its score is at least")).to_be_visible()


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
    page.get_by_role("button", name="all 2").click()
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
    for part in ("66.7%", "failed 1", "retired 1", "What is 2 + 2?", "Expected4", "five", "hmm", "not the sum", "+fix"):
        assert part in text
    assert "ran ls" in text and "fingerprinta" in text and "LOG" not in text

    page.get_by_role("button", name="Side by side").click()
    assert settled(page).locator(".cases > details > summary .name").all_text_contents() == ["Case 2"]
    page.get_by_role("button", name="All 3").click()
    expect(page.locator(".cases > details")).to_have_count(3)
    page.go_back(), page.go_back()
    page.keyboard.press("Escape")
    page.wait_for_url(lambda url: "open=" not in url)


def test_hostile_text_stays_text_everywhere(visit, db):
    task = pose(db, HOSTILE, [ask(HOSTILE, HOSTILE, HOSTILE, tags=(HOSTILE,)), ask("2", "?")])
    record(db, enter(db, HOSTILE, family=HOSTILE), task, [answered(0, HOSTILE + "x" * 10**6, failure="__proto__"), 1])
    record(db, enter(db, "__proto__"), task, [1, 1])
    page = visit()
    for name in ("Trade-offs", "Tasks", "Figures", "Failures", "Side by side", "Leaderboard"):
        page.get_by_role("link", name=name).click()
        assert SHOWN[:15] in settled(page).locator("main").text_content(), name
        assert page.locator("img").count() == 1  # the logo
    page.get_by_role("button", name="onerror").click()
    assert settled(page).locator("dialog pre").all_text_contents()[:2] == [SHOWN, SHOWN]
    expect(page.locator("dialog")).to_contain_text("characters …]")
    page.keyboard.press("Escape")
    assert {row["candidate"] for row in exported(page)} == {f"'{SHOWN}", "__proto__"}


def test_an_empty_store_and_a_stale_address_say_what_to_do(visit, db, large):
    page = visit()
    for name in VIEWS:
        page.get_by_role("link", name=name).click()
        expect(page.locator(".empty code")).to_contain_text("tryouts")
    page = visit(large, view="constructor", board="gone", open="gone", on="gone", runtime="gone")
    expect(page.get_by_text("No candidate matches")).to_be_visible()


def test_it_works_from_a_static_host(visit, large):
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=large / "report")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        page = settled(visit(large, host=f"http://127.0.0.1:{server.server_port}/", view="replies"))
        assert page.locator(VIEWS["Side by side"]).count()
        server.shutdown()


def test_a_run_that_is_unbeaten_only_for_being_short_is_not_recommended(visit, db):
    task = pose(db, "sums", 30)
    record(db, enter(db, "good"), task, [answered(1, tps=10)] * 30)
    record(db, enter(db, "brief"), task, [answered(0, tps=90)] * 3)
    page = visit()

    expect(page.locator(".lede")).to_have_text("Too few cases were run to rule out brief.")
    assert page.locator(".card .who").all_text_contents() == ["good", "good", "Not measured"]


def test_a_tasks_figures_are_shown_as_the_terminal_has_them(visit, db, scripted, cli):
    tryouts.run([f"m={scripted('no').url}"], "instruct", limit=3)
    cases = [ask(str(n), f"{n}?", tags=("odd" if n % 2 else "even",)) for n in range(4)]
    record(db, enter(db, "a"), pose(db, "sums", cases), [1, 0, 1, 1])
    said = RunInfo(reported=(Figure("acc", 0.0004), Figure("perplexity", 1234.56, unit="")))
    theirs = enter(db, "theirs", provenance=Provenance(tool="lm-eval"))
    record(db, theirs, pose(db, "lm-eval/quiz", 0), [], circumstances=said)
    db.execute("UPDATE tasks SET source = '' WHERE name = 'lm-eval/quiz'")

    page, terminal = visit(board="instruct"), cli("results").stdout
    rating, interval = page.locator(".figures .heat").first.inner_text().split("\n")
    assert rating.endswith(" Elo") and f"{rating} ({interval})" in terminal
    expect(page.get_by_text("Rating: not official")).to_be_visible()
    page = visit(view="figures", board="sums")
    assert page.locator(".figures .heat").all_inner_texts() == ["100.0%\n15.8–100.0", "50.0%\n1.3–98.7"]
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


def test_a_site_without_its_texts_keeps_its_scores_and_says_why(browser, db):
    record(db, enter(db, "a"), pose(db, "sums", 2), [1, 0])
    index = tryouts.write_report(images=False).index
    shutil.rmtree(index.with_name("texts"))

    with browser.new_page() as page:
        page.goto(f"{index.as_uri()}?open=a&on=sums")
        expect(page.locator("dialog")).to_contain_text("published without its texts")
        assert column(page, ".score") == ["50.0%"]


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
