import functools
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import urlencode

import pytest
from browsers import caching_host, launch, settled
from playwright.sync_api import expect, sync_playwright

import tryouts
from tryouts.store.database import open_store

PATIENCE_MS = 30_000
WAYS = [
    ("chromium", "disk"),
    ("firefox", "host"),
    pytest.param(("chromium", "host"), marks=pytest.mark.slow),
    pytest.param(("firefox", "disk"), marks=pytest.mark.slow),
]


@pytest.fixture
def db():
    with open_store(create=True) as db:
        yield db


@pytest.fixture(scope="module")
def browser_named():
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield functools.cache(functools.partial(launch, playwright))


@pytest.fixture(params=WAYS, ids="-".join)
def way(request):
    return request.param


@pytest.fixture
def visit(browser_named, way):
    """Open a store's site, by default that of the test's own. An error, or a request to elsewhere, fails the test."""
    page, faults, allowed = browser_named(way[0]).new_page(), [], ["file:", "blob:"]
    page.set_default_timeout(PATIENCE_MS)
    page.on("console", lambda message: message.type in ("error", "warning") and faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda request: request.url.startswith(tuple(allowed)) or faults.append(request.url))

    with ExitStack() as hosts:

        @functools.cache
        def address_of(index):
            allowed.append(hosts.enter_context(caching_host(index.parent)) if way[1] == "host" else index.as_uri())
            return allowed[-1]

        def open_site(store=None, *, file="report/index.html", **query):
            index = Path(store, file).absolute() if store else tryouts.write_report(images=False).index
            page.goto(f"{address_of(index)}?{urlencode(query, doseq=True)}")
            return settled(page)

        open_site.faults = faults
        yield open_site
        page.close()
    assert faults == []
