"""How fast the dashboard is with 50 candidates, 20 tasks and 100,000 attempts, and its search with 100,000 cases."""

import shutil
import sys
import tempfile
from pathlib import Path
from statistics import median

from harness import TRYOUTS, measure, reference_server, typical
from playwright.sync_api import sync_playwright

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests/support"))
from stores import fill

# Until the frame after the change has been drawn.
FILTER = """async () => {
    const began = performance.now();
    document.querySelector("[data-facet=runtime] input").click();
    await new Promise((drawn) => requestAnimationFrame(() => setTimeout(drawn)));
    return performance.now() - began;
}"""
SEARCH = """async (text) => {
    const [began, box] = [performance.now(), document.querySelector("input[type=search]")];
    box.value = text;
    box.dispatchEvent(new Event("input"));
    await new Promise((drawn) => requestAnimationFrame(() => setTimeout(drawn)));
    return performance.now() - began;
}"""
SEARCHES = ["w", "what is 57", "57 + 57", "alone 57", "not in any case", "9", ""]
DRAWN = "new Promise((drawn) => requestAnimationFrame(() => setTimeout(() => drawn(performance.now()))))"


def time_page(index: Path) -> None:
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        loads = []
        for _ in range(5):
            page.goto(index.as_uri())
            loads.append(page.evaluate(DRAWN))
            assert page.locator(".leaderboard tbody tr").count() == 50
        print(f"Leaderboard shown after {median(loads):.0f} ms")
        for view in ("leaderboard", "tasks", "tradeoffs", "failures"):
            page.goto(f"{index.as_uri()}?view={view}")
            page.wait_for_function("() => !document.querySelector('[aria-busy=true]')")
            print(f"A filter on {view}: {median(page.evaluate(FILTER) for _ in range(9)):.0f} ms")


def time_search(index: Path) -> None:
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto(f"{index.as_uri()}?view=cases")
        page.wait_for_selector("a.case-row")
        print(f"{page.get_by_role('status').inner_text()} listed after {page.evaluate(DRAWN):.0f} ms")
        waits = [median(page.evaluate(SEARCH, text) for _ in range(5)) for text in SEARCHES]
        print(f"A search: {min(waits):.0f} to {max(waits):.0f} ms")


def time_runs(folder: Path, store: Path) -> None:
    (table := folder / "one.csv").write_text("prompt,expected\nSay ok,ok\n")
    with reference_server() as url:
        run = [*TRYOUTS, "run", url, "--tasks", table, "--store", store]
        print(f"A run of one case, and the refresh: {typical([measure(run) for _ in range(3)])}")
        (store / "reports.json").unlink()
        print(f"The same with no site: {typical([measure(run) for _ in range(3)])}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        fill(store := Path(name, "store"), candidates=50, tasks=20, cases=100)
        builds = []
        for _ in range(3):
            shutil.rmtree(store / "report", ignore_errors=True)
            (store / "report.cache").unlink(missing_ok=True)
            builds.append(measure([*TRYOUTS, "report", "--store", store]))
        print(f"Building from nothing: {typical(builds)}")
        time_page(store / "report/index.html")
        time_search(store / "report/index.html")
        time_runs(Path(name), store)
        fill(store := Path(name, "one table"), candidates=1, tasks=1, cases=100_000)
        print(f"Building for one table: {measure([*TRYOUTS, 'report', '--store', store])}")
        time_search(store / "report/index.html")
