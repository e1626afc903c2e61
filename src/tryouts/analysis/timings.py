"""Read stored timings, and say where candidates can be compared."""

from collections.abc import Container, Sequence

from msgspec.structs import replace

from ..stats.parity import Prefill, parity
from ..store.candidates import StoredCandidate, select_candidates
from ..store.database import DEFAULT_STORE, Database, StorePath, open_store
from ..store.runs import Condition, read_run_attempts, read_run_infos
from .measurement import Measurement, measure


def measurements(store: StorePath = DEFAULT_STORE, *, candidates: Sequence[str] = ()) -> list[Measurement]:
    """Read the latest stored timing of each candidate under each condition."""
    with open_store(store) as db:
        return read_measurements(db, select_candidates(db, candidates))


def read_measurements(
    db: Database, candidates: Sequence[StoredCandidate], runs: Container[int] | None = None
) -> list[Measurement]:
    """Return the latest timings by condition and candidate. Parity ignores a candidate that was never timed."""
    found: dict[Condition, dict[int, Measurement]] = {}
    for stored in candidates:
        for run, info in read_run_infos(db, stored.id).items():
            condition = info.condition
            if not condition or stored.id in found.get(condition, {}) or (runs is not None and run not in runs):
                continue
            if attempts := read_run_attempts(db, stored.id, run):
                found.setdefault(condition, {})[stored.id] = measure(stored, info, attempts)
    timed = {id for by_candidate in found.values() for id in by_candidate}
    compared = []
    for condition in sorted(found, key=_sort_key):
        status = parity([_prefill_counts(found[condition].get(id)) for id in timed]) if len(timed) > 1 else None
        compared += [replace(timing, parity=status) for timing in found[condition].values()]
    return compared


def _prefill_counts(found: Measurement | None) -> Prefill | None:
    return Prefill(found.prompt_tokens, found.cached_tokens) if found and found.timed else None


def _sort_key(condition: Condition) -> tuple[int, int, str, int]:
    prompt_size = {"short": 0, "long": 2}.get(condition.prompt, 1)
    return condition.concurrency, condition.depth, condition.cache, prompt_size
