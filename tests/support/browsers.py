"""Look at a store's site in Chromium or Firefox, from disk or through a host that lets all be cached."""

import csv
import functools
import http.server
import io
import os
import shutil
import threading
from contextlib import contextmanager
from pathlib import Path

import pytest
from playwright.sync_api import expect

_PROGRAMS = {"chromium": ("chromium", "google-chrome"), "firefox": ("firefox-esr", "firefox")}
_KEEP_EXPORT = "() => { const make = URL.createObjectURL; URL.createObjectURL = (blob) => make(window.saved = blob); }"


def launch(playwright, name):
    if not (program := next(filter(None, map(shutil.which, _PROGRAMS[name])), None)):
        (pytest.fail if os.environ.get("TRYOUTS_REQUIRE_SHARED") else pytest.skip)(f"{name} is not installed")
    channel = "moz-firefox" if name == "firefox" else None  # Mozilla's own build, over WebDriver BiDi
    return getattr(playwright, name).launch(executable_path=program, channel=channel)


class _Caching(http.server.SimpleHTTPRequestHandler):
    def end_headers(self):
        self.send_header("Cache-Control", "max-age=3600")
        super().end_headers()

    def log_message(self, *_):
        pass


@contextmanager
def caching_host(folder):
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(_Caching, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


def settled(page):
    expect(page.locator("main > *:not(noscript)").first).to_be_attached()
    expect(page.locator("[aria-busy]")).to_have_count(0)
    expect(page.get_by_text("This could not be shown")).to_have_count(0)
    return page


def texts(page, selector):
    return settled(page).locator(selector).all_text_contents()


def column(page, selector):
    return texts(page, f".leaderboard tbody {selector}")


def exported(page):
    button = settled(page).get_by_role("button", name="Export CSV")
    if page.context.browser.browser_type.name == "chromium":
        with page.expect_download() as download:
            button.click()
        text = Path(download.value.path()).read_text("utf-8")
    else:  # Firefox does not tell Playwright of a download
        page.evaluate(_KEEP_EXPORT)
        page.evaluate("window.saved = null")
        button.click()
        text = page.evaluate("async () => { while (!saved) await new Promise(setTimeout); return saved.text(); }")
    return list(csv.DictReader(io.StringIO(text)))
