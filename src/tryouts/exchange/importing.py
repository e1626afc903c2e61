"""Find out what a path holds, and merge all of it into a store or none."""

import json
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import msgspec

from ..analysis.summary import figures_of
from ..analysis.timings import read_measurements
from ..errors import UsageError
from ..progress import Progress
from ..records import Provenance
from ..store.candidates import StoredCandidate, stored_candidates
from ..store.database import DEFAULT_STORE, FILE, Database, StorePath, open_store, transaction
from ..store.tasks import stored_tasks
from ..tasks.benchpack import is_benchpack
from .built_in import built_in_folder, regrade_sent
from .bundle import MANIFEST, read_bundle, read_unpacked
from .bundle_schema import Sent, check_counts
from .files import MAX_MEMBERS, decode, open_archive, read_json
from .importers import benchpacks, inspect_log, llama_bench, lm_eval, one_shot
from .merge import Dispute, Merger
from .stores import read_other_store

_KINDS = "a bundle, a store, or results of llm-benchpacks, lm-eval, Inspect or llama-bench (from -o json)"
_TELLING_KEY = re.compile(r'"(?:eval|results|target|avg_ts|adapter)"\s*:')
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
    """Merge results into the store, once however often it is repeated.

    `path` is a bundle, another store, a file of another tool's results, or a folder with any of those in it.
    """
    path = Path(path).expanduser()
    if not path.exists():
        raise UsageError(f"{path} does not exist. Give {_KINDS}.")
    with _refusing(path):
        found = _within_limits(_in_folder(path) if path.is_dir() else _read(path))
    if not found and is_benchpack(path):
        raise UsageError(f"{path} is a task, and holds no results. Give it to `tryouts run` with --tasks.")
    if not found:
        raise UsageError(f"{path} holds no results that tryouts reads. Give {_KINDS}.")
    regraded = [[regrade_sent(task, progress) for task in sent.tasks] for sent in found]  # slow, so before any lock
    with open_store(store, create=True) as db, transaction(db):
        merger = Merger(db)
        for sent, graded in zip(found, regraded, strict=True):
            merger.merge(sent, graded)
        merger.label()
        ids = {*merger.ids.values()}
        stored = [each for id, each in stored_candidates(db).items() if id in ids]
        with _refusing(path):
            _try_reading(db, stored)
    return Imported(
        candidates={each.label: each.candidate.provenance or Provenance() for each in stored},
        disputes=merger.disputes,
        **{name: merger.counts[name] for name in ("new", "known", "confirmed", "unconfirmed")},
    )


def _within_limits(parts: Iterable[Sent]) -> list[Sent]:
    """They hold for all together, and are checked as the parts come."""
    found, attempts, candidates, tasks = [], 0, set[str](), set[str]()
    for sent in parts:
        found.append(sent)
        candidates.update(sent.candidates)
        tasks.update(task.name for task in sent.tasks)
        check_counts(attempts := attempts + sent.attempts, len(candidates), len(tasks))
    return found


def _try_reading(db: Database, candidates: list[StoredCandidate]) -> None:
    """So that a file cannot leave the store unreadable to code that trusts what a run records."""
    try:
        read_measurements(db, candidates)
        for task in stored_tasks(db).values():
            for each in candidates if built_in_folder(task.source) else ():
                figures_of(db, each.id, task)
    except (UsageError, LookupError, TypeError, ArithmeticError) as error:
        raise ValueError(f"it lacks what a run of tryouts records ({error})") from None


def _in_folder(root: Path) -> Iterator[Sent]:
    seen = count(1)
    for folder, inner, names in os.walk(root):
        inner.sort()
        if whole := next((name for name in (FILE, benchpacks.MANIFEST, benchpacks.ROWS) if name in names), None):
            inner.clear()
            names = [whole]
        for name in sorted(names):
            if next(seen) > MAX_MEMBERS:
                raise UsageError(f"{root} has over {MAX_MEMBERS:,} files. Name the folder that holds the results.")
            path = Path(folder, name)
            if whole or (path.suffix in _SUFFIXES and not lm_eval.is_samples(path)):
                yield from _read(path)


@contextmanager
def _refusing(path: Path) -> Iterator[None]:
    try:
        yield
    except RecursionError:
        raise _refusal(path, "its values are nested too deep") from None
    except MemoryError:
        raise _refusal(path, "it does not fit in the memory that is free") from None
    except (ValueError, OverflowError, OSError) as error:
        raise _refusal(path, str(error)[:500]) from None


def _refusal(path: Path, cause: str) -> UsageError:
    return UsageError(
        f"{path} was refused: {cause}. Nothing was imported. Leave it out, or get a sound or smaller copy."
    )


def _read(path: Path) -> Iterator[Sent]:
    """Nothing, for a file that holds no results."""
    with _refusing(path):
        for sent in _recognised(path) if path.is_file() else ():
            sent.validate()
            if sent.tasks:
                yield sent


def _recognised(path: Path) -> Iterable[Sent]:
    with path.open("rb") as file:
        start = file.read(1 << 16)
    if start.startswith(b"SQLite format 3"):
        return [read_other_store(path)]
    if start.startswith(b"PK") or path.suffix in (".zip", ".eval"):
        with open_archive(path) as archive:
            return [read_bundle(archive)] if MANIFEST in archive.names else inspect_log.from_archive(archive)
    if path.name == MANIFEST:
        return [read_unpacked(path.parent)]
    if path.name == benchpacks.MANIFEST:
        return benchpacks.from_bundle(path.parent)
    if path.name == benchpacks.HARDWARE and path.with_name(benchpacks.ROWS).is_file():
        return benchpacks.from_rows(path.with_name(benchpacks.ROWS))
    if lm_eval.is_samples(path):
        return lm_eval.from_samples(path)
    return _recognised_json(path, start.decode(json.detect_encoding(start), "ignore").lstrip())


def _recognised_json(path: Path, start: str) -> Iterable[Sent]:
    """Other JSON may lie among results, and is passed over even if it does not parse."""
    if not start.startswith(("{", "[")) or not (_TELLING_KEY.search(start) or path.name == benchpacks.ROWS):
        return []
    first_line = start.partition("\n")[0]
    if path.name == benchpacks.ROWS or ('"pack"' in first_line and '"adapter"' in first_line):
        return benchpacks.from_rows(path)
    if start.startswith("["):
        return llama_bench.from_json(read_json(path)) if '"avg_ts"' in start else []
    if '"avg_ts"' in first_line:
        return llama_bench.from_lines(path)
    if path.suffix == ".jsonl":
        return []
    match decode(data := read_json(path), dict[str, msgspec.Raw]):
        case {"eval": _, "version": _}:
            return inspect_log.from_json(data)
        case {"results": tasks, "config": _} | {"results": tasks, "configs": _} if bytes(tasks).startswith(b"{"):
            return lm_eval.from_results(path)
        case {"rows": _, "target": _}:
            return one_shot.from_json(data)
    return []
