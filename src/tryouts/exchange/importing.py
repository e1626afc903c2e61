"""Recognise the results at a path, and merge them into a store in one transaction."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import msgspec

from ..analysis.figures import figures_of
from ..analysis.measurement import read_measurements
from ..errors import UsageError
from ..progress import Progress
from ..records import Json, Provenance
from ..store.candidates import StoredCandidate, stored_candidates
from ..store.database import DEFAULT_STORE, FILE, Database, StorePath, open_store, transaction
from ..store.images import write_image
from ..store.tasks import stored_tasks
from ..tasks.benchpack import is_benchpack
from ..tasks.folder import built_in_folders
from ..util.text import user_path
from .built_in import regrade_task
from .bundle import MANIFEST, read_bundle, read_unpacked
from .bundle_schema import BundleResults, check_counts
from .files import MAX_MEMBERS, open_archive, parse_json, parse_json_lines, read_as_utf8
from .images import with_true_names
from .importers import benchpacks, inspect_log, llama_bench, lm_eval
from .merge import Dispute, Merger
from .store_reading import read_other_store

_KINDS = "a bundle, a store, or results of llm-benchpacks, lm-eval, Inspect or llama-bench (from -o json)"
_RESULTS_KEY = re.compile(r'"(?:eval|results|target|avg_ts|adapter)"\s*:')
_CAUSES = {RecursionError: "its values are nested too deep", MemoryError: "it does not fit in the free memory"}
_SUFFIXES = (".zip", ".eval", ".json", ".jsonl")


class Imported(msgspec.Struct, frozen=True, kw_only=True):
    """What `import_results` found in one source."""

    candidates: dict[str, Provenance]  # by their label in the store
    new: int  # attempts
    known: int  # attempts that the store had already
    confirmed: int  # scores
    unconfirmed: int
    disputes: list[Dispute]


def import_results(path: StorePath, store: StorePath = DEFAULT_STORE, *, progress: Progress = Progress()) -> Imported:
    """Merge results into the store. Importing the same results again adds nothing.

    `path` is a bundle, another store, a file of another tool's results, or a folder with any of those in it.
    """
    path = user_path(path)
    if not path.exists():
        raise UsageError(f"{path} does not exist. Give {_KINDS}.")
    with _refuse_on_error(path):
        found = _collect_within_limits(_read_folder(path) if path.is_dir() else _read_file(path))
    if not found and is_benchpack(path):
        raise UsageError(f"{path} is a task, and holds no results. Give it to `tryouts run` with --tasks.")
    if not found:
        raise UsageError(f"{path} holds no results that tryouts reads. Give {_KINDS}.")
    # Regrading is slow, so it comes before the store is locked.
    regraded = [[regrade_task(task, progress) for task in results.tasks] for results in found]
    with open_store(store, create=True) as db, transaction(db):
        merger = Merger(db)
        for results, graded in zip(found, regraded, strict=True):
            merger.merge(results, graded)
        merger.update_candidates()
        ids = {*merger.ids.values()}
        candidates = [stored for id, stored in stored_candidates(db).items() if id in ids]
        with _refuse_on_error(path):
            _check_readable(db, candidates)
        for results in found:
            for name, content in (results.images or {}).items():
                write_image(user_path(store), name, content)
    return Imported(
        candidates={stored.label: stored.candidate.provenance or Provenance() for stored in candidates},
        disputes=merger.disputes,
        **{name: merger.counts[name] for name in ("new", "known", "confirmed", "unconfirmed")},
    )


def _collect_within_limits(parts: Iterable[BundleResults]) -> list[BundleResults]:
    """Return the parts as a list. Raise ValueError as soon as their totals pass the limits of one import."""
    found, attempts, candidates, tasks = [], 0, set[str](), set[str]()
    for results in parts:
        found.append(results)
        candidates.update(results.candidates)
        tasks.update(task.name for task in results.tasks)
        check_counts(attempts := attempts + results.attempt_count, len(candidates), len(tasks))
    return found


def _check_readable(db: Database, candidates: list[StoredCandidate]) -> None:
    """Raise ValueError if the imported candidates' measurements or figures cannot be worked out from the store."""
    try:
        read_measurements(db, candidates)
        for task in stored_tasks(db).values():
            for stored in candidates if task.source in built_in_folders() else ():
                figures_of(db, stored.id, task)
    except (UsageError, LookupError, TypeError, ArithmeticError) as error:
        raise ValueError(f"it lacks what a run of tryouts records ({error})") from None


def _read_folder(root: Path) -> Iterator[BundleResults]:
    seen = count(1)
    for folder, inner, names in os.walk(root):
        inner.sort()
        if marker := next((name for name in (FILE, benchpacks.MANIFEST, benchpacks.ROWS) if name in names), None):
            inner.clear()  # the whole folder is one store or one set of results
            names = [marker]
        for name in sorted(names):
            if next(seen) > MAX_MEMBERS:
                raise UsageError(f"{root} has over {MAX_MEMBERS:,} files. Name the folder that holds the results.")
            path = Path(folder, name)
            if marker or (path.suffix in _SUFFIXES and not lm_eval.is_samples_file(path)):
                yield from _read_file(path)


@contextmanager
def _refuse_on_error(path: Path) -> Iterator[None]:
    """Turn an error from reading `path` into a UsageError that says why it was refused."""
    try:
        yield
    except (ValueError, OverflowError, OSError, RecursionError, MemoryError) as error:
        cause = _CAUSES.get(type(error), str(error)[:500])
        remedy = "Nothing was imported. Leave it out, or get a sound or smaller copy."
        raise UsageError(f"{path} was refused: {cause}. {remedy}") from None


def _read_file(path: Path) -> Iterator[BundleResults]:
    """Yield the validated results in a file, or nothing if it holds none."""
    with _refuse_on_error(path):
        for results in _read_by_kind(path) if path.is_file() else ():
            results.validate()
            if results.tasks:
                yield with_true_names(results)


def _read_by_kind(path: Path) -> Iterable[BundleResults]:
    """Read a file with the reader that its name or first bytes call for."""
    with path.open("rb") as file:
        start = file.read(1 << 16)
    if start.startswith(b"SQLite format 3"):
        return [read_other_store(path)]
    if start.startswith(b"PK") or path.suffix in (".zip", ".eval"):
        with open_archive(path) as archive:
            return [read_bundle(archive)] if MANIFEST in archive.names else inspect_log.read_eval_log(archive)
    if path.name == MANIFEST:
        return [read_unpacked(path.parent)]
    if path.name == benchpacks.MANIFEST:
        return benchpacks.from_bundle(path.parent)
    if path.name == benchpacks.HARDWARE and path.with_name(benchpacks.ROWS).is_file():
        return benchpacks.from_rows(path.with_name(benchpacks.ROWS))
    if lm_eval.is_samples_file(path):
        return lm_eval.from_samples(path)
    # The keys that tell formats apart are ASCII, so this finds them in any encoding, UTF-16 included.
    return _read_json_by_kind(path, start.replace(b"\0", b"").decode("ascii", "ignore").lstrip())


def _read_json_by_kind(path: Path, start: str) -> Iterable[BundleResults]:
    """Read a JSON file with the reader that the keys in `start` call for. Other JSON is skipped without parsing."""
    if not start.startswith(("{", "[")) or not (_RESULTS_KEY.search(start) or path.name == benchpacks.ROWS):
        return []
    first_line = start.partition("\n")[0]
    if path.name == benchpacks.ROWS or ('"pack"' in first_line and '"adapter"' in first_line):
        return benchpacks.from_rows(path)
    if start.startswith("["):
        return llama_bench.from_rows(parse_json(read_as_utf8(path), list[Json])) if '"avg_ts"' in start else []
    if '"avg_ts"' in first_line:
        return llama_bench.from_rows(parse_json_lines(path, Json))
    if path.suffix == ".jsonl":
        return []
    match parse_json(data := read_as_utf8(path), dict[str, msgspec.Raw]):
        case {"eval": _, "version": _}:
            return inspect_log.read_json_log(data)
        case {"results": tasks, "config": _} | {"results": tasks, "configs": _} if bytes(tasks).startswith(b"{"):
            return lm_eval.from_results(path)
        case {"rows": _, "target": _}:
            return benchpacks.from_one_shot(data)
    return []
