"""The candidates in a store."""

import time
from collections import Counter

import msgspec

from ..errors import unknown
from ..records import Candidate
from ..records.names import Names, listed
from .database import Database, as_json, transaction


class StoredCandidate(msgspec.Struct, frozen=True):
    id: int
    fingerprint: str
    label: str  # its name; of several with one name, all but the latest used are NAME@FINGERPRINT
    candidate: Candidate


def add_candidate(db: Database, candidate: Candidate, fingerprint: str, recipe: str) -> int:
    with transaction(db):
        row = db.execute(
            """INSERT INTO candidates (fingerprint, name, recipe, used_at, record) VALUES (?1, ?2, ?3, ?4, ?5)
            ON CONFLICT DO UPDATE SET name = ?2, recipe = ?3, used_at = ?4, record = ?5 RETURNING id""",
            (fingerprint, candidate.name, recipe, time.time(), as_json(candidate)),
        ).fetchall()
    return int(row[0][0])


def stored_candidates(db: Database) -> dict[int, StoredCandidate]:
    found: dict[int, StoredCandidate] = {}
    names = set()
    # An imported candidate has no recipe, and never takes a name from one of the user's own.
    query = "SELECT id, fingerprint, record FROM candidates ORDER BY recipe = '', used_at DESC"
    for id, fingerprint, record in db.execute(query):
        candidate = msgspec.json.decode(record, type=Candidate)
        label = f"{candidate.name}@{fingerprint[:6]}" if candidate.name in names else candidate.name
        names.add(candidate.name)
        found[id] = StoredCandidate(id, fingerprint, label, candidate)
    return dict(sorted(found.items()))


def select_candidates(db: Database, labels: Names = ()) -> list[StoredCandidate]:
    """Those with these labels, in that order; all where none is given.

    A source or a display name will do, where it means only one.
    """
    stored, labels = list(stored_candidates(db).values()), listed(labels)
    own = [each for each in stored if each.label == each.candidate.name and not each.candidate.provenance]
    aliases = [(alias, each) for each in own for alias in {each.candidate.source, each.candidate.display_name}]
    uses = Counter(alias for alias, _ in aliases)
    known = {alias: each for alias, each in aliases if uses[alias] == 1}
    known |= {f"{each.candidate.name}@{each.fingerprint[:6]}": each for each in stored}
    known |= {each.label: each for each in stored}
    for label in labels:
        if label not in known:
            raise unknown("Candidate in the store", label, (each.label for each in stored))
    return [known[label] for label in labels] or stored


def read_candidate(db: Database, id: int) -> Candidate:
    record = db.execute("SELECT record FROM candidates WHERE id = ?", (id,)).fetchone()[0]
    return msgspec.json.decode(record, type=Candidate)


def last_served(db: Database, recipe: str) -> Candidate | None:
    row = db.execute("SELECT record FROM candidates WHERE recipe = ? ORDER BY used_at DESC", (recipe,)).fetchone()
    return msgspec.json.decode(row[0], type=Candidate) if row else None


def candidate_id(db: Database, fingerprint: str) -> int | None:
    row = db.execute("SELECT id FROM candidates WHERE fingerprint = ?", (fingerprint,)).fetchone()
    return row[0] if row else None
