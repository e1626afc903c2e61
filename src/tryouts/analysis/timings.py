"""Read stored timings, and say where candidates can be compared."""

from collections.abc import Container, Sequence

from msgspec.structs import replace

from ..stats.parity import Prefill, parity
from ..store.candidates import StoredCandidate, select_candidates
from ..store.database import DEFAULT_STORE, Database, StorePath, open_store
from ..store.runs import Condition, read_run_attempts, read_run_infos
from .measurement import Measurement, measurement


def measurements(store: StorePath = DEFAULT_STORE, *, candidates: Sequence[str] = ()) -> list[Measurement]:
    """Read the stored timings.

    The latest of each candidate under each condition that `speed` has timed.
    """
    with open_store(store) as db:
        return read_measurements(db, select_candidates(db, candidates))


def read_measurements(
    db: Database, candidates: Sequence[StoredCandidate], runs: Container[int] | None = None
) -> list[Measurement]:
    """By condition, then by candidate. A candidate that was never timed has no say in the parity."""
    found: dict[Condition, dict[int, Measurement]] = {}
    for stored in candidates:
        for run, circumstances in read_run_infos(db, stored.id).items():
            condition = circumstances.condition
            if not condition or stored.id in found.get(condition, {}) or (runs is not None and run not in runs):
                continue
            if attempts := read_run_attempts(db, stored.id, run):
                found.setdefault(condition, {})[stored.id] = measurement(stored, circumstances, attempts)
    timed = {id for by_candidate in found.values() for id in by_candidate}
    compared = []
    for condition in sorted(found, key=_order):
        status = parity([_prefill(found[condition].get(id)) for id in timed]) if len(timed) > 1 else None
        compared += [replace(each, parity=status) for each in found[condition].values()]
    return compared


def _prefill(found: Measurement | None) -> Prefill | None:
    return Prefill(found.prompt_tokens, found.cached_tokens) if found and found.timed else None


def _order(condition: Condition) -> tuple[int, int, str, bool, bool]:
    return (
        condition.concurrency,
        condition.depth,
        condition.cache,
        condition.prompt != "short",
        condition.prompt == "long",
    )
