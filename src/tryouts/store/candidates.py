"""Read and write the candidates in a store."""

import time
from collections import Counter, defaultdict
from collections.abc import Sequence

import msgspec
from msgspec.structs import replace

from ..errors import unknown
from ..records import Candidate, digest
from ..util.text import Names, listed
from .database import Database, as_json, fetch_value
from .labels import label_candidates, load_key
from .tasks import SWEEP


class StoredCandidate(msgspec.Struct, frozen=True):
    id: int
    fingerprint: str
    label: str  # its name; where several share a name, with what tells them apart
    candidate: Candidate
    is_named: bool | None = None  # whether the user gave its name; None if imported, or stored by release 0.1.0
    is_scored: bool = True  # False if it was only timed
    used_at: float = 0.0
    aliases: tuple[str, ...] = ()  # other names that select it
    timed_with: tuple[int, ...] = ()  # the others of the same weights, runtime and load settings, whose timings count
    joins: int | None = None  # if it was only timed: the one of those that has its name, and stands for it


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
            WHERE r.candidate = c.id AND NOT r.has_condition AND t.name != ?1 AND t.name NOT GLOB ?1 || ':*'), used_at
        FROM candidates c ORDER BY used_at DESC, id DESC"""
    for id, fingerprint, record, *columns in db.execute(query, (SWEEP,)):
        candidate = msgspec.json.decode(record, type=Candidate)
        found.setdefault(fingerprint, StoredCandidate(id, fingerprint, candidate.name, candidate, *columns))
    candidates = _relate([*found.values()]) if len(found) > 1 else found.values()
    return {stored.id: stored for stored in sorted(candidates, key=lambda stored: stored.id)}


def _relate(candidates: Sequence[StoredCandidate]) -> list[StoredCandidate]:
    """Give each candidate a label of its own, and find those that share timings. The latest come first."""
    labels, keys = label_candidates(candidates), {stored.id: load_key(stored) for stored in candidates}
    alike = defaultdict(list)
    for stored in candidates:
        alike[keys[stored.id]].append(stored)
    related: dict[str, StoredCandidate] = {}
    joined = []
    for stored in sorted(candidates, key=_precedence):
        label, *aliases = labels[stored.id]
        others = tuple(other.id for other in alike[keys[stored.id]] if not _is_other_version(stored, other))
        stored = replace(stored, label=label, aliases=tuple(aliases), timed_with=others)
        if (holder := related.get(label)) and not stored.is_scored and holder.id in others:
            joined.append(replace(stored, joins=holder.id))
        elif holder:
            label = f"{stored.candidate.name}@{stored.fingerprint[:6]}"
            related[label + stored.fingerprint[6:]] = replace(stored, label=label)
        else:
            related[label] = stored
    return [*related.values(), *joined]


def _precedence(stored: StoredCandidate) -> tuple[bool, bool]:
    """Return a sort key by which neither an import nor a timing takes a name from the user's own scores."""
    return bool(stored.candidate.provenance), not stored.is_scored


def _is_other_version(one: StoredCandidate, other: StoredCandidate) -> bool:
    """Return whether two were asked for alike, so that only a change in their server can have set them apart."""
    asked = [(stored.candidate.name, stored.candidate.settings.fingerprint_fields()) for stored in (one, other)]
    return asked[0] == asked[1]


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
    return msgspec.json.decode(record, type=Candidate)


def last_served(db: Database, cache_key: str) -> Candidate | None:
    """Return the last used candidate with this cache key, which includes what its server reported then."""
    record = fetch_value(db, "SELECT record FROM candidates WHERE recipe = ? ORDER BY used_at DESC", cache_key)
    return msgspec.json.decode(record, type=Candidate) if record else None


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
