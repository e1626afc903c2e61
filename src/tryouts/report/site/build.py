"""Write a store's site, and keep it up to date."""

import gc
import multiprocessing
import os
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import msgspec
from filelock import FileLock

from ...errors import UsageError
from ...records import digest
from ...store.database import DEFAULT_STORE, StorePath, open_store
from . import SITES, charts, documents
from .boards import Boards
from .cells import Cells
from .folder import Folder, open_folder, owner_of
from .memo import Memo
from .profiles import profiles, timings
from .records import Site
from .shards import write_shard, write_texts

_HERE = Path(__file__).parent


class Report(msgspec.Struct, frozen=True):
    """What `write_report` wrote."""

    index: Path
    answer: str  # who leads, in a sentence
    problems: list[str]  # figures and documents that could not be written


def write_report(store: StorePath = DEFAULT_STORE, out: StorePath | None = None, *, figures: bool = True) -> Report:
    """Write the site, figures, summary and dataset card to `out`, by default the folder `report` in the store."""
    home = Path(store).expanduser().resolve()
    path = (home / "report" if out is None else Path(out).expanduser()).resolve()
    with open_store(store) as db, FileLock(home / "report.lock"), _opened(path, home) as folder:
        folder.claim("index.html")
        db.execute("BEGIN")  # one view of a store that a run may be writing to
        memo = Memo(home / "report.cache", edition := _edition())
        with _no_collection(), _artist() as artist:
            site = _site(cells := Cells(db, memo, edition))
            extras = _Extras(folder, site, artist, figures)
            write_texts(db, folder, ((key[1], cell) for own in cells.by_board.values() for key, cell in own.items()))
            write_shard(folder, "site", site)
            for page in _HERE.glob("page/*.*"):
                folder.write(page.name if page.suffix == ".html" else f"page/{page.name}", page.read_bytes())
            memo.save()
            (home / SITES).write_bytes(msgspec.json.encode(_sites(home) | {os.fspath(path): figures}))
            return Report(path / "index.html", documents.answer(site), extras.finish())


def refresh_reports(store: StorePath = DEFAULT_STORE) -> list[Report]:
    """Bring up to date each site that `write_report` wrote for this store. The command line does so by itself."""
    home = Path(store).expanduser().resolve()
    return [write_report(store, out, figures=figures) for out, figures in _sites(home).items()]


def _sites(home: Path) -> dict[str, bool]:
    """Whether each has figures. A site that was deleted, or that another store wrote since, is forgotten."""
    with suppress(OSError, msgspec.DecodeError):
        known = msgspec.json.decode((home / SITES).read_bytes(), type=dict[str, bool])
        return {out: figures for out, figures in known.items() if owner_of(Path(out)) == _owner(home)}
    return {}


def _owner(home: Path) -> str:
    return digest(os.fsencode(home))


@contextmanager
def _opened(path: Path, home: Path) -> Iterator[Folder]:
    try:
        with open_folder(path, _owner(home)) as folder:
            yield folder
    except OSError as error:
        raise UsageError(f"Cannot write the report to {path}: {error.strerror}. Give another --out.") from None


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


def _artist() -> Executor:
    """Drawing holds the interpreter's lock. Only a fork is a process that does not run the caller's script again."""
    if sys.platform == "linux":
        return ProcessPoolExecutor(1, multiprocessing.get_context("fork"))
    return ThreadPoolExecutor(1)


def _edition() -> str:
    """Changes with the code that works out the figures, so that an upgrade reuses none."""
    root = _HERE.parents[1]
    sources = [*_HERE.glob("*.py"), *root.glob("stats/*.py"), *root.glob("store/*.py"), *root.glob("runner/**/*.py")]
    return digest(*(path.read_text("utf-8") for path in sorted(sources)))


def _site(cells: Cells) -> Site:
    candidates = profiles(cells)
    return Site(
        candidates=candidates,
        boards=Boards(cells, {each.id for each in candidates if not each.tool}).all(),
        cells=[cell for found in cells.by_board.values() for cell in found.values()],
        timings=timings(cells),
        specs=dict(sorted(charts.read_specs().items())),
    )


class _Extras:
    """What the page stands without. Figures are drawn while the rest is written."""

    def __init__(self, folder: Folder, site: Site, artist: Executor, figures: bool) -> None:
        self.folder, self.site, self.problems = folder, site, list[str]()
        self.specs = dict(charts.figures(site)) if figures else {}
        wanted = {f"dataset/{name}.png": (partial(charts.png, each), digest(each)) for name, each in self.specs.items()}
        wanted["page/vega.js"] = partial(charts.vega_script), charts.vega_version()
        self.pending = {
            name: (artist.submit(make), basis) for name, (make, basis) in wanted.items() if not folder.keep(name, basis)
        }

    def finish(self) -> list[str]:
        """Returns what went wrong."""
        failed = {name for name, (made, basis) in self.pending.items() if not self._write(name, made.result, basis)}
        drawn = [name for name in self.specs if f"dataset/{name}.png" not in failed]
        self._write("summary.md", lambda: documents.summary(self.site, drawn, "dataset/").encode())
        self._write("dataset/README.md", lambda: documents.card(self.site, drawn).encode())
        self._write("dataset/results.csv", lambda: documents.table(self.site).encode())
        return self.problems

    def _write(self, name: str, make: Callable[[], bytes], basis: str = "-") -> bool:
        try:
            self.folder.write(name, make(), basis)
        except Exception as error:
            self.problems.append(f"{name} was not written: {error}")
            return False
        return True
