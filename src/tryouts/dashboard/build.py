"""Write a store's site, and keep it up to date."""

import gc
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import cache, partial
from pathlib import Path

import msgspec
from filelock import FileLock

from ..analysis.sharing import Sharing
from ..analysis.tuning import tunings
from ..errors import UsageError
from ..records import digest
from ..records.tuning import Tuning
from ..store.database import DEFAULT_STORE, FILE, StorePath, begin_snapshot, open_store
from ..util.scrub import renamer
from ..util.text import user_path
from . import charts
from .background import BackgroundJobs
from .boards import Boards
from .cache import Cache
from .cells import Cells
from .choices import Choice
from .csv_files import results_csv_and_export
from .documents import answer, documents
from .folder import Folder, clear_folder, open_folder
from .page_files import page_files
from .profiles import profiles, timings
from .records import Profile, Site
from .shards import DEFAULT_SITE, TEXTS, has_texts, shard, write_local, write_texts
from .sites import known_sites, remember_site, store_id
from .task_words import with_shared_tasks
from .usage import local_usages, shown_tuning

_HERE = Path(__file__).parent
_Pending = dict[str, tuple[Callable[[], bytes], str]]  # by file name: what makes its content, and its basis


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


def _write_site(
    store: StorePath, out: StorePath | None, *, images: bool, texts: bool, refresh: bool, draws: bool = True
) -> Report:
    """Write or refresh one site.

    `images` is remembered for later refreshes. With `draws` off, this one build goes without them to save time.
    """
    home, draws = user_path(store).resolve(), draws and images
    path = (home / DEFAULT_SITE if out is None else user_path(out)).resolve()
    tuned = tunings(home)  # a store may hold tunings and no database
    with (
        open_store(store, create=bool(tuned) and not (home / FILE).exists()) as db,
        _locked_folder(path, home, refresh) as folder,
        _gc_paused(),
        BackgroundJobs() as jobs,
    ):
        folder.check_writable("index.html")
        if not texts and not refresh and not clear_folder(path / TEXTS):
            raise UsageError(f"{path / TEXTS} holds files that tryouts did not write. Move it, or give another --out.")
        begin_snapshot(db)
        cells = Cells(home, db, Cache(home / "report.cache", _code_hash()), jobs)
        write = partial(write_texts, home, path, cells.shown, cells.task_stamps, refresh=refresh)
        wait_for_texts = jobs.start(write) if texts else lambda: None
        if draws and not (path / "dataset").exists():
            jobs.start(partial(charts.render_png, {"mark": "point"}))  # the first image takes a second longer
        site = _read_site(home, cells, tuned, texts=texts)
        image_names, pending = _start_images(site, folder, jobs) if draws else ([], {})
        results_csv, export_lines = results_csv_and_export(site)
        wait_for_texts()
        folder.write("page/results.js", shard("site", site))
        folder.write("page/export.js", shard("export", export_lines))
        for name, content in page_files().items():
            folder.write(name, content)
        cells.cache.save()
        remember_site(home, path, images=images)
        failed = _write_optional(folder, pending)
        drawn = [name for name in image_names if f"dataset/{name}.png" not in failed]
        written = documents(site, drawn) | {"dataset/results.csv": results_csv}
        failed |= _write_optional(folder, {name: (text.encode, "-") for name, text in written.items()})
        return Report(path / "index.html", answer(site), [*cells.problems, *failed.values()])


def refresh_reports(store: StorePath = DEFAULT_STORE) -> list[Report]:
    """Bring up to date each site that `write_report` wrote for this store. The command line does so by itself.

    What was left out or deleted stays out, and a site outside the store gets new scores but no new texts.
    """
    sites = known_sites(user_path(store).resolve())
    return [_write_site(store, out, images=sites[out], texts=has_texts(out), refresh=True) for out in sites]


def update_own_site(home: Path) -> None:
    """Write or refresh the site that lies in the store, quickly, and so without drawing images."""
    images = known_sites(home).get(path := home / DEFAULT_SITE)
    refresh = images is not None and (path / "index.html").exists()
    _write_site(home, None, images=bool(images), texts=not refresh or has_texts(path), refresh=refresh, draws=False)


def _read_site(home: Path, cells: Cells, tuned: list[Tuning], *, texts: bool) -> Site:
    paths = [os.fspath(home), *(task.source for task in cells.tasks.values())]
    paths += [word for tuning in tuned for word in tuning.command]
    sharing = Sharing([stored.candidate for stored in cells.candidates.values()], paths)
    candidates = profiles(cells, sharing)
    choices = [_shared_choice(choice, candidates, sharing) for choice in cells.choices]
    site = Site(
        candidates=candidates,
        boards=Boards(cells, candidates, choices, own_words=texts).all(),
        cells=cells.by_task,
        timings=timings(cells, sharing),
        tunings=[shown_tuning(tuning, sharing) for tuning in tuned],
        has_texts=texts,
        store=sharing.scrub.text(home.name) if texts else None,
        stamp=digest([*cells.stamps.values()], [each.name for each in candidates.values()], tuned, choices, texts),
    )
    write_local(home, "usages", local_usages(cells.candidates, tuned, choices))
    return with_shared_tasks(site, cells, sharing, own_words=texts)


def _start_images(site: Site, folder: Folder, jobs: BackgroundJobs) -> tuple[list[str], _Pending]:
    """Start drawing the images that are missing or out of date. Return the names of all, and those being drawn."""
    names, pending = [], _Pending()
    for name, spec in dict(charts.image_specs(site)).items():
        if folder.is_unwanted(file := f"dataset/{name}.png"):
            continue
        names.append(name)
        if not folder.keep(file, basis := digest(spec)):
            pending[file] = jobs.start(partial(charts.render_png, spec)), basis
    return names, pending


def _shared_choice(choice: Choice, candidates: Mapping[int, Profile], sharing: Sharing) -> Choice:
    """Return the choice with its verdict scrubbed, and with each racer named as the page names it."""
    rename = renamer({label: candidates[id].name for label, id in choice.racers.items()})
    return msgspec.structs.replace(choice, verdict=sharing.scrub.text(rename(choice.verdict)))


@contextmanager
def _locked_folder(path: Path, home: Path, refresh: bool) -> Iterator[Folder]:
    try:
        with ExitStack() as stack:
            with suppress(OSError):  # the store may be read-only
                stack.enter_context(FileLock(home / "report.lock"))
            yield stack.enter_context(open_folder(path, store_id(home), refresh=refresh))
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


@cache
def _code_hash() -> str:
    """Return a digest of this package's code, so that an upgrade reuses nothing that older code computed."""
    return digest(*(path.read_bytes() for path in sorted(_HERE.parent.rglob("*.py"))))


def _write_optional(folder: Folder, files: _Pending) -> dict[str, str]:
    """Make and write each file. A failure does not stop the others, and is returned as a message by file name."""
    problems = {}
    for name, (make, basis) in files.items():
        try:
            folder.write(name, make(), basis)
        except Exception as error:
            problems[name] = f"{name} was not written: {error}"
    return problems
