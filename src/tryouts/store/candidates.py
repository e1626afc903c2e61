"""Read and write the candidates in a store."""

import math
import time
from collections import Counter
from collections.abc import Sequence

import msgspec
from msgspec.structs import replace

from ..errors import unknown
from ..records import Candidate, Provenance, digest
from ..records.candidate import UNKNOWN
from ..util.text import Names, listed
from .database import Database, as_json, fetch_value, from_json, note_damage
from .labels import label_candidates, shared_timings
from .tasks import SWEEP


class StoredCandidate(msgspec.Struct, frozen=True):
    id: int
    fingerprint: str
    label: str  # its name; where several share a name, with what tells them apart
    candidate: Candidate
    is_named: bool | None = None  # whether the user gave its name; None if imported, or stored by release 0.1.0
    is_scored: bool = True  # False if it was only timed
    used_at: float = 0.0
    first_run_at: float = math.inf
    timed_at: float | None = None  # when its latest timing began
    aliases: tuple[str, ...] = ()  # other names that select it
    timed_with: tuple[int, ...] = ()  # the others of the same weights, runtime and load settings, whose timings count
    joins: int | None = None  # if it was only timed: the scored candidate under whose label its timings are shown


def add_candidate(
    db: Database, candidate: Candidate, fingerprint: str, cache_key: str, is_named: bool | None = None
) -> int:
    """Add or update the candidate with this fingerprint, and return its id. An imported one has no cache key."""
    query = """INSERT INTO candidates (fingerprint, name, recipe, used_at, record, is_named)
        VALUES (?1, ?2, ?3, ?4, ?5, ?6)
        ON CONFLICT DO UPDATE SET name = ?2, recipe = ?3, used_at = ?4, record = ?5, is_named = ?6 RETURNING id"""
    values = fingerprint, candidate.name, cache_key, time.time(), as_json(candidate), is_named
    return fetch_value(db, query, *values) or 0


def update_candidate(db: Database, id: int, candidate: Candidate) -> None:
    db.execute("UPDATE candidates SET name = ?, record = ? WHERE id = ?", (candidate.name, as_json(candidate), id))


def stored_candidates(db: Database, about_to_run: Sequence[StoredCandidate] = ()) -> dict[int, StoredCandidate]:
    """Return every candidate by its id, labelled as it will be once those `about_to_run` have run."""
    found = {stored.fingerprint: stored for stored in sorted(about_to_run, key=lambda stored: -stored.used_at)}
    query = """SELECT id, fingerprint, record, is_named, EXISTS (SELECT 1 FROM runs r JOIN tasks t ON t.id = r.task
            WHERE r.candidate = c.id AND NOT r.has_condition AND t.name != ?1 AND t.name NOT GLOB ?1 || ':*'), used_at,
            ifnull((SELECT min(started_at) FROM runs WHERE candidate = c.id), used_at),
            (SELECT max(started_at) FROM runs WHERE candidate = c.id AND has_condition)
        FROM candidates c ORDER BY used_at DESC, id DESC"""
    for id, fingerprint, record, *columns in db.execute(query, (SWEEP,)):
        candidate = _decode_candidate(db, id, record)
        found.setdefault(fingerprint, StoredCandidate(id, fingerprint, candidate.name, candidate, *columns))
    candidates = _relate([*found.values()]) if len(found) > 1 else found.values()
    return {stored.id: stored for stored in sorted(candidates, key=lambda stored: stored.id)}


def _relate(candidates: Sequence[StoredCandidate]) -> list[StoredCandidate]:
    """Give each candidate a label of its own, and find those that share timings. The latest come first."""
    timed_with = shared_timings(candidates)
    candidates = [replace(stored, timed_with=timed_with[stored.id]) for stored in candidates]
    labels, joined = label_candidates(candidates), []
    related: dict[str, StoredCandidate] = {}
    for stored in sorted(candidates, key=_precedence):
        label, *aliases = labels[stored.id]
        stored = replace(stored, label=label, aliases=tuple(aliases))
        if (holder := related.get(label)) and not stored.is_scored and stored.id in holder.timed_with:
            joined.append(replace(stored, joins=holder.id))
        elif holder:  # the label is taken, as when one candidate's name equals another's label
            related[stored.fingerprint] = replace(stored, label=f"{stored.candidate.name}@{stored.fingerprint[:6]}")
        else:
            related[label] = stored
    return [*related.values(), *joined]


def _precedence(stored: StoredCandidate) -> tuple[bool, bool]:
    """Return a sort key by which neither an import nor a timing takes a name from the user's own scores."""
    return bool(stored.candidate.provenance), not stored.is_scored


def select_candidates(db: Database, labels: Names = ()) -> list[StoredCandidate]:
    """Return the candidates with these labels, in that order, or all if no label is given.

    A bare name selects its latest run, and NAME@FINGERPRINT any. So does a source or display name that only one has.
    """
    stored_by_id = stored_candidates(db)
    candidates, labels = [stored for stored in stored_by_id.values() if not stored.joins], listed(labels)
    known: dict[str, StoredCandidate] = {}
    preferred = sorted(candidates, key=lambda stored: (_precedence(stored), -stored.used_at))
    for stored in preferred:
        for alias in (*stored.aliases, stored.candidate.name):
            known.setdefault(alias, stored)
    own = [stored for stored in preferred if not stored.candidate.provenance]
    latest = {(alias, one.candidate.name): one for one in reversed(own) for alias in _other_names(one.candidate)}
    uses = Counter(alias for alias, _ in latest)
    known = {alias: stored for (alias, _), stored in latest.items() if uses[alias] == 1} | known
    for stored in stored_by_id.values():
        known[f"{stored.candidate.name}@{stored.fingerprint[:6]}"] = stored_by_id[stored.joins or stored.id]
    known |= {stored.label: stored for stored in candidates}
    for label in labels:
        if label not in known:
            raise unknown("candidate in the store", label, (stored.label for stored in candidates))
    return [known[label] for label in labels] or candidates


def _other_names(candidate: Candidate) -> list[str]:
    return [name for name in (candidate.source, candidate.display_name) if name]


def with_timings(db: Database, chosen: Sequence[StoredCandidate]) -> list[StoredCandidate]:
    """Return the candidates, and then those that hold only timings under the same labels."""
    ids = {stored.id for stored in chosen}
    return [*chosen, *(stored for stored in stored_candidates(db).values() if stored.joins in ids)]


def read_candidate(db: Database, id: int) -> Candidate:
    [record] = db.execute("SELECT record FROM candidates WHERE id = ?", (id,)).fetchone()
    return _decode_candidate(db, id, record)


def _decode_candidate(db: Database, id: int, record: str) -> Candidate:
    """Decode a stored candidate. A damaged one, which is named to the user, keeps only its name."""
    if (candidate := from_json(record, Candidate)) and candidate.name and candidate.served:
        return candidate
    name, cache_key = db.execute("SELECT name, recipe FROM candidates WHERE id = ?", (id,)).fetchone()
    note_damage(f"the candidate {name}", "Its results are kept. Its next run or import stores it again.")
    return Candidate(source="", name=name, served=UNKNOWN, provenance=None if cache_key else Provenance())


def last_served(db: Database, cache_key: str) -> Candidate | None:
    """Return the last used candidate with this cache key, which includes what its server reported then."""
    record = fetch_value(db, "SELECT record FROM candidates WHERE recipe = ? ORDER BY used_at DESC", cache_key)
    return from_json(record, Candidate) if record else None


def candidate_id(db: Database, fingerprint: str) -> int | None:
    return fetch_value(db, "SELECT id FROM candidates WHERE fingerprint = ?", fingerprint)


def generations(db: Database, fingerprint: str) -> tuple[list[str], str]:
    """Return the fingerprints under which one served fingerprint is stored, the last used first, and one for the next.

    There are several if its server was found to have changed, or was run with --fresh.
    """
    used_at: dict[str, float] = {}
    stored_as = fingerprint
    while (when := fetch_value(db, "SELECT used_at FROM candidates WHERE fingerprint = ?", stored_as)) is not None:
        used_at[stored_as] = when
        stored_as = digest(fingerprint, len(used_at))
    return sorted(used_at, key=used_at.__getitem__)[::-1], stored_as
