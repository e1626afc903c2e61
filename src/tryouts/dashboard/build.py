"""Write a store's site, and keep it up to date."""

import gc
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import msgspec
from filelock import FileLock
from msgspec.structs import replace

from ..errors import TryoutsError, UsageError
from ..records import digest
from ..store.database import DEFAULT_STORE, StorePath, begin_snapshot, open_store
from . import SITES, charts, documents
from .background import Background
from .boards import Boards
from .cache import Cache
from .cells import Cells
from .folder import Folder, open_folder, owner_of
from .profiles import profiles, timings
from .records import Site
from .shards import shard, write_texts

_HERE = Path(__file__).parent


class Report(msgspec.Struct, frozen=True):
    """What `write_report` wrote."""

    index: Path
    answer: str  # who leads, in a sentence
    problems: list[str]  # images, figures and documents that could not be written


def write_report(store: StorePath = DEFAULT_STORE, out: StorePath | None = None, *, images: bool = True) -> Report:
    """Write the site, images, summary and dataset card to `out`, by default the folder `report` in the store."""
    home = Path(store).expanduser().resolve()
    path = (home / "report" if out is None else Path(out).expanduser()).resolve()
    with open_store(store) as db, _locked_folder(path, home) as folder, _gc_paused(), Background() as background:
        folder.check_writable("index.html")
        begin_snapshot(db)
        cache = Cache(home / "report.cache", _code_hash())
        cells = Cells(home, db, cache, background)
        wait_for_texts = background.start(partial(write_texts, home, path, cells.shown, cells.task_stamps))
        extras = _Extras(folder, background)
        extras.start("page/vega.js", charts.vega_script, charts.vega_version())
        if images and not (path / "dataset").exists():
            background.start(charts.warm_up)
        site = _make_site(cells)
        specs = dict(charts.image_specs(site)) if images else {}
        for name, spec in specs.items():
            extras.start(f"dataset/{name}.png", partial(charts.render_png, spec), digest(spec))
        site = _with_figures(site, cells, extras.problems)
        results_csv, export_lines = documents.csv_files(site)
        wait_for_texts()
        folder.write("page/results.js", shard("site", site))
        folder.write("page/export.js", shard("export", export_lines))
        for page in _HERE.glob("page/*.*"):
            folder.write(page.name if page.suffix == ".html" else f"page/{page.name}", page.read_bytes())
        cache.save()
        (home / SITES).write_bytes(msgspec.json.encode(_known_sites(home) | {os.fspath(path): images}))
        failed = extras.wait()
        summary, card = documents.summary_and_card(site, [n for n in specs if f"dataset/{n}.png" not in failed])
        extras.write("summary.md", summary.encode)
        extras.write("dataset/README.md", card.encode)
        extras.write("dataset/results.csv", results_csv.encode)
        if documents.has_figures(site):
            extras.write("dataset/figures.csv", lambda: documents.figures_csv(site).encode())
        return Report(path / "index.html", documents.answer(site), extras.problems)


def refresh_reports(store: StorePath = DEFAULT_STORE) -> list[Report]:
    """Bring up to date each site that `write_report` wrote for this store. The command line does so by itself."""
    home = Path(store).expanduser().resolve()
    return [write_report(store, out, images=images) for out, images in _known_sites(home).items()]


def _known_sites(home: Path) -> dict[str, bool]:
    """Return the folders that still hold this store's site, and whether each has images."""
    with suppress(OSError, msgspec.DecodeError):
        known = msgspec.json.decode((home / SITES).read_bytes(), type=dict[str, bool])
        return {out: images for out, images in known.items() if owner_of(Path(out)) == _store_id(home)}
    return {}


def _store_id(home: Path) -> str:
    return digest(os.fsencode(home))


@contextmanager
def _locked_folder(path: Path, home: Path) -> Iterator[Folder]:
    try:
        with FileLock(home / "report.lock"), open_folder(path, _store_id(home)) as folder:
            yield folder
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


def _make_site(cells: Cells) -> Site:
    """Return everything that the page shows, except the tasks' figures."""
    candidates = profiles(cells)
    names = {profile.id: profile.name for profile in candidates}
    return Site(
        candidates=candidates,
        boards=Boards(cells, names, foreign={profile.id for profile in candidates if profile.tool}).all(),
        cells=[cell for found in cells.by_task.values() for cell in found.values()],
        timings=timings(cells),
        specs=dict(sorted(charts.read_specs().items())),
    )


def _with_figures(site: Site, cells: Cells, problems: list[str]) -> Site:
    """Add each task's figures to its cells. Where the task's own code fails, add to `problems` instead."""
    found = []
    for task, own in cells.by_task.items():
        try:
            found += [replace(cell, figures=cells.figures(cell)) for cell in own.values()]
        except TryoutsError as error:
            found += own.values()
            problems.append(f"The figures of {task} are left out: {error}")
    return replace(site, cells=found)


class _Extras:
    """Files that the leaderboard works without. One that fails is noted in `problems`, and stops nothing."""

    def __init__(self, folder: Folder, background: Background) -> None:
        self.folder, self.background, self.problems = folder, background, list[str]()
        self._pending: dict[str, tuple[Callable[[], bytes], str]] = {}

    def start(self, name: str, make: Callable[[], bytes], basis: str) -> None:
        """Make a file in the background, unless the one in the folder was made from `basis`."""
        if not self.folder.keep(name, basis):
            self._pending[name] = self.background.start(make), basis

    def wait(self) -> set[str]:
        """Write the files that were started, and return the names of those that failed."""
        return {name for name, (result, basis) in self._pending.items() if not self.write(name, result, basis)}

    def write(self, name: str, make: Callable[[], bytes], basis: str = "-") -> bool:
        """Make and write a file now, and return whether that worked."""
        try:
            self.folder.write(name, make(), basis)
        except Exception as error:
            self.problems.append(f"{name} was not written: {error}")
            return False
        return True
