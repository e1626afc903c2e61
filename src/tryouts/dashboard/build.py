"""Write a store's site, and keep it up to date."""

import gc
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path

import msgspec
from filelock import FileLock

from ..analysis.sharing import Sharing
from ..errors import UsageError
from ..records import digest
from ..store.database import DEFAULT_STORE, StorePath, begin_snapshot, open_store
from . import SITES, charts
from .background import BackgroundJobs
from .boards import Boards
from .cache import Cache
from .cells import Cells
from .documents import answer, csv_files, documents
from .folder import Folder, clear_folder, open_folder, owner_of
from .profiles import profiles, timings
from .records import Site
from .shards import DEFAULT_SITE, TEXTS, has_texts, shard, write_texts
from .task_words import with_shared_tasks

_HERE = Path(__file__).parent


class Report(msgspec.Struct, frozen=True):
    """What `write_report` wrote."""

    index: Path
    answer: str  # who leads, in a sentence
    problems: list[str]  # images, figures and documents that could not be written


def write_report(
    store: StorePath = DEFAULT_STORE, out: StorePath | None = None, *, images: bool = True, texts: bool = True
) -> Report:
    """Write the site, images, summary and dataset card to `out`, by default the folder `report` in the store.

    Without `texts`, no file holds a prompt, a reply, a note, or a title or a tag of the user's own.
    """
    return _write_site(store, out, images=images, texts=texts, refresh=False)


def _write_site(store: StorePath, out: StorePath | None, *, images: bool, texts: bool, refresh: bool) -> Report:
    home = Path(store).expanduser().resolve()
    path = (home / DEFAULT_SITE if out is None else Path(out).expanduser()).resolve()
    with open_store(store) as db, _locked_folder(path, home, refresh) as folder, _gc_paused(), BackgroundJobs() as jobs:
        folder.check_writable("index.html")
        if not texts and not refresh and not clear_folder(path / TEXTS):
            raise UsageError(f"{path / TEXTS} holds files that tryouts did not write. Move it, or give another --out.")
        begin_snapshot(db)
        cache = Cache(home / "report.cache", _code_hash())
        cells = Cells(home, db, cache, jobs)
        write = partial(write_texts, home, path, cells.shown, cells.task_stamps, refresh=refresh)
        wait_for_texts = jobs.start(write) if texts else lambda: None
        pending: dict[str, tuple[Callable[[], bytes], str]] = {}  # files that the page works without, and their basis
        if not folder.keep("page/vega.js", version := charts.vega_version()):
            pending["page/vega.js"] = jobs.start(charts.vega_script), version
        if images and not (path / "dataset").exists():
            jobs.start(partial(charts.render_png, {"mark": "point"}))  # the first image takes a second longer
        paths = [os.fspath(home), *(task.source for task in cells.tasks.values())]
        sharing = Sharing([stored.candidate for stored in cells.candidates.values()], paths)
        candidates = profiles(cells, sharing)
        site = Site(
            candidates, Boards(cells, candidates).all(), cells.by_task, timings(cells, sharing), charts.read_specs()
        )
        site = with_shared_tasks(site, cells, sharing, own_words=texts)
        specs = dict(charts.image_specs(site)) if images else {}
        specs = {name: spec for name, spec in specs.items() if not folder.is_unwanted(f"dataset/{name}.png")}
        for name, spec in specs.items():
            if not folder.keep(file := f"dataset/{name}.png", digest(spec)):
                pending[file] = jobs.start(partial(charts.render_png, spec)), digest(spec)
        results_csv, export_lines = csv_files(site)
        wait_for_texts()
        folder.write("page/results.js", shard("site", site))
        folder.write("page/export.js", shard("export", export_lines))
        for page in _HERE.glob("page/*.*"):
            folder.write(page.name if page.suffix == ".html" else f"page/{page.name}", page.read_bytes())
        cache.save()
        with suppress(OSError):  # a store that cannot be written gets no more runs, so there is nothing to refresh
            (home / SITES).write_bytes(msgspec.json.encode(_known_sites(home) | {os.fspath(path): images}))
        failed = _write_optional(folder, pending)
        drawn = [name for name in specs if f"dataset/{name}.png" not in failed]
        written = documents(site, drawn) | {"dataset/results.csv": results_csv}
        failed |= _write_optional(folder, {name: (text.encode, "-") for name, text in written.items()})
        return Report(path / "index.html", answer(site), [*cells.problems, *failed.values()])


def refresh_reports(store: StorePath = DEFAULT_STORE) -> list[Report]:
    """Bring up to date each site that `write_report` wrote for this store. The command line does so by itself.

    What was left out or deleted stays out, and a site outside the store gets new scores but no new texts.
    """
    sites = _known_sites(Path(store).expanduser().resolve())
    return [_write_site(store, out, images=sites[out], texts=has_texts(Path(out)), refresh=True) for out in sites]


def _known_sites(home: Path) -> dict[str, bool]:
    """Return the folders that still hold this store's site, and whether each has images."""
    with suppress(OSError, msgspec.DecodeError):
        known = msgspec.json.decode((home / SITES).read_bytes(), type=dict[str, bool])
        return {out: images for out, images in known.items() if owner_of(Path(out)) == _store_id(home)}
    return {}


def _store_id(home: Path) -> str:
    return digest(os.fsencode(home))


@contextmanager
def _locked_folder(path: Path, home: Path, refresh: bool) -> Iterator[Folder]:
    try:
        with ExitStack() as stack:
            with suppress(OSError):  # the store may be read-only
                stack.enter_context(FileLock(home / "report.lock"))
            yield stack.enter_context(open_folder(path, _store_id(home), refresh=refresh))
    except OSError as error:
        cause = f"{error.strerror} ({error.filename})" if error.filename else error.strerror
        raise UsageError(f"Cannot write the report to {path}: {cause}. Give another --out.") from None


@contextmanager
def _gc_paused() -> Iterator[None]:
    """Pause the garbage collector. Results hold no cycles, and searching for some would take a fifth of the time."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


def _code_hash() -> str:
    """Return a digest of this package's code, so that an upgrade reuses nothing that older code computed."""
    return digest(*(path.read_bytes() for path in sorted(_HERE.parent.rglob("*.py"))))


def _write_optional(folder: Folder, files: Mapping[str, tuple[Callable[[], bytes], str]]) -> dict[str, str]:
    """Make and write each file under its basis. One that fails stops nothing: its problem is returned by its name."""
    problems = {}
    for name, (make, basis) in files.items():
        try:
            folder.write(name, make(), basis)
        except Exception as error:
            problems[name] = f"{name} was not written: {error}"
    return problems
