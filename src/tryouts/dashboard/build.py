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
from ..records import Json, digest
from ..store.database import DEFAULT_STORE, StorePath, begin_snapshot, open_store
from . import SITES, charts, documents
from .boards import Boards
from .cells import Cells
from .folder import Folder, open_folder, owner_of
from .helper import Helper
from .memo import Cache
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
    with open_store(store) as db, _opened(path, home) as folder, _no_collection(), Helper() as helper:
        folder.claim("index.html")
        begin_snapshot(db)
        memo = Cache(home / "report.cache", edition := _edition())
        cells = Cells(home, db, memo, edition, helper)
        texts = helper.start(partial(write_texts, home, path, cells.scored, cells.case_shards))
        extras = _Extras(folder, helper)
        if images and not (path / "dataset").exists():
            helper.start(charts.warm_up)
        site = _site(cells, lambda early: extras.draw(dict(charts.images(early)) if images else {}))
        site = _with_figures(site, cells, extras.problems)
        texts()
        folder.write("page/results.js", shard("site", site))
        for page in _HERE.glob("page/*.*"):
            folder.write(page.name if page.suffix == ".html" else f"page/{page.name}", page.read_bytes())
        memo.save()
        (home / SITES).write_bytes(msgspec.json.encode(_sites(home) | {os.fspath(path): images}))
        return Report(path / "index.html", documents.answer(site), extras.finish(site))


def refresh_reports(store: StorePath = DEFAULT_STORE) -> list[Report]:
    """Bring up to date each site that `write_report` wrote for this store. The command line does so by itself."""
    home = Path(store).expanduser().resolve()
    return [write_report(store, out, images=images) for out, images in _sites(home).items()]


def _sites(home: Path) -> dict[str, bool]:
    """Whether each has images. A site that was deleted, or that another store wrote since, is forgotten."""
    with suppress(OSError, msgspec.DecodeError):
        known = msgspec.json.decode((home / SITES).read_bytes(), type=dict[str, bool])
        return {out: figures for out, figures in known.items() if owner_of(Path(out)) == _owner(home)}
    return {}


def _owner(home: Path) -> str:
    return digest(os.fsencode(home))


@contextmanager
def _opened(path: Path, home: Path) -> Iterator[Folder]:
    try:
        with FileLock(home / "report.lock"), open_folder(path, _owner(home)) as folder:
            yield folder
    except OSError as error:
        cause = f"{error.strerror} ({error.filename})" if error.filename else error.strerror
        raise UsageError(f"Cannot write the report to {path}: {cause}. Give another --out.") from None


@contextmanager
def _no_collection() -> Iterator[None]:
    """Results hold no cycles, and searching them for some again and again would take a fifth of the time."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


def _edition() -> str:
    """Changes with the code that works out the results, so that an upgrade reuses none."""
    return digest(*(path.read_bytes() for path in sorted(_HERE.parents[1].rglob("*.py"))))


def _site(cells: Cells, draw: Callable[[Site], None]) -> Site:
    """`draw` is called as soon as there is enough for the images, which take as long as all the rest."""
    candidates = profiles(cells)
    boards = Boards(cells, {each.id for each in candidates if not each.tool})
    untested = boards.all()
    first = {each.id for each in charts.drawn(untested)}
    site = Site(
        candidates=candidates,
        boards=[boards.tested(each) if each.id in first else each for each in untested],
        cells=[cell for found in cells.by_board.values() for cell in found.values()],
        timings=timings(cells),
        specs=dict(sorted(charts.read_specs().items())),
        columns=documents.COLUMNS,
    )
    draw(site)
    return replace(site, boards=[*map(boards.tested, untested)])


def _with_figures(site: Site, cells: Cells, problems: list[str]) -> Site:
    """They are the work of a task's own code, which may fail."""
    found = []
    for name, own in cells.by_board.items():
        try:
            found += [replace(cell, figures=cells.figures(key)) for key, cell in own.items()]
        except TryoutsError as error:
            found += own.values()
            problems.append(f"The figures of {name} are left out: {error}")
    return replace(site, cells=found)


class _Extras:
    """What the page stands without. Images are drawn while the rest is written."""

    def __init__(self, folder: Folder, helper: Helper) -> None:
        self.folder, self.helper, self.problems = folder, helper, list[str]()
        self.pending: dict[str, tuple[Callable[[], bytes], str]] = {}
        self._start("page/vega.js", charts.vega_script, charts.vega_version())

    def draw(self, specs: dict[str, Json]) -> None:
        self.images = [*specs]
        for name, spec in specs.items():
            self._start(f"dataset/{name}.png", partial(charts.png, spec), digest(spec))

    def _start(self, name: str, make: Callable[[], bytes], basis: str) -> None:
        if not self.folder.keep(name, basis):
            self.pending[name] = self.helper.start(make), basis

    def finish(self, site: Site) -> list[str]:
        """Returns what went wrong."""
        failed = {name for name, (made, basis) in self.pending.items() if not self._write(name, made, basis)}
        drawn = [name for name in self.images if f"dataset/{name}.png" not in failed]
        self._write("summary.md", lambda: documents.summary(site, drawn, "dataset/").encode())
        self._write("dataset/README.md", lambda: documents.card(site, drawn).encode())
        self._write("dataset/results.csv", lambda: documents.results_csv(site).encode())
        if documents.has_figures(site):
            self._write("dataset/figures.csv", lambda: documents.figures_csv(site).encode())
        return self.problems

    def _write(self, name: str, make: Callable[[], bytes], basis: str = "-") -> bool:
        try:
            self.folder.write(name, make(), basis)
        except Exception as error:
            self.problems.append(f"{name} was not written: {error}")
            return False
        return True
