"""Read and write the candidates in a store."""

import time
from collections import Counter

import msgspec

from ..errors import unknown
from ..records import Candidate
from ..util.text import Names, listed
from .database import Database, as_json, fetch_value


class StoredCandidate(msgspec.Struct, frozen=True):
    id: int
    fingerprint: str
    label: str  # its name; where several share a name, all but the last used are NAME@FINGERPRINT
    candidate: Candidate


def add_candidate(db: Database, candidate: Candidate, fingerprint: str, cache_key: str) -> int:
    """Add or update the candidate with this fingerprint, and return its id. An imported one has no cache key."""
    query = """INSERT INTO candidates (fingerprint, name, recipe, used_at, record) VALUES (?1, ?2, ?3, ?4, ?5)
        ON CONFLICT DO UPDATE SET name = ?2, recipe = ?3, used_at = ?4, record = ?5 RETURNING id"""
    return fetch_value(db, query, fingerprint, candidate.name, cache_key, time.time(), as_json(candidate)) or 0


def update_candidate(db: Database, id: int, candidate: Candidate) -> None:
    db.execute("UPDATE candidates SET name = ?, record = ? WHERE id = ?", (candidate.name, as_json(candidate), id))


def stored_candidates(db: Database) -> dict[int, StoredCandidate]:
    found: dict[int, StoredCandidate] = {}
    names = set()
    # Imported candidates come last, so that they never take a name from one of the user's own.
    query = "SELECT id, fingerprint, record FROM candidates ORDER BY recipe = '', used_at DESC"
    for id, fingerprint, record in db.execute(query):
        candidate = msgspec.json.decode(record, type=Candidate)
        label = f"{candidate.name}@{fingerprint[:6]}" if candidate.name in names else candidate.name
        names.add(candidate.name)
        found[id] = StoredCandidate(id, fingerprint, label, candidate)
    return dict(sorted(found.items()))


def select_candidates(db: Database, labels: Names = ()) -> list[StoredCandidate]:
    """Return the candidates with these labels, in that order, or all if no label is given.

    A source or a display name also serves as a label if only one candidate has it.
    """
    candidates, labels = list(stored_candidates(db).values()), listed(labels)
    own = [stored for stored in candidates if stored.label == stored.candidate.name and not stored.candidate.provenance]
    aliases = [(alias, stored) for stored in own for alias in {stored.candidate.source, stored.candidate.display_name}]
    uses = Counter(alias for alias, _ in aliases)
    known = {alias: stored for alias, stored in aliases if uses[alias] == 1}
    known |= {f"{stored.candidate.name}@{stored.fingerprint[:6]}": stored for stored in candidates}
    known |= {stored.label: stored for stored in candidates}
    for label in labels:
        if label not in known:
            raise unknown("candidate in the store", label, (stored.label for stored in candidates))
    return [known[label] for label in labels] or candidates


def read_candidate(db: Database, id: int) -> Candidate:
    [record] = db.execute("SELECT record FROM candidates WHERE id = ?", (id,)).fetchone()
    return msgspec.json.decode(record, type=Candidate)


def last_served(db: Database, cache_key: str) -> Candidate | None:
    """Return the last used candidate with this cache key, which includes what its server reported then."""
    record = fetch_value(db, "SELECT record FROM candidates WHERE recipe = ? ORDER BY used_at DESC", cache_key)
    return msgspec.json.decode(record, type=Candidate) if record else None


def candidate_id(db: Database, fingerprint: str) -> int | None:
    return fetch_value(db, "SELECT id FROM candidates WHERE fingerprint = ?", fingerprint)
