"""The earlier messages and the tools of logged cases. Each is stored once, however many cases hold it."""

from functools import lru_cache

import msgspec
from msgspec.structs import replace

from ..records import Case, Json, Message, digest
from ..records.history import History
from ..util.images import for_storing
from .database import Database, as_json, fetch_value, from_json

_UPSERT = """INSERT INTO shared_parts VALUES (?1, ?2, ?3)
    ON CONFLICT DO UPDATE SET earlier = ?2, record = ?3 WHERE record != ?3 OR earlier IS NOT ?2"""
# UNION ends a loop, which only a damaged store can hold.
_CHAIN = """WITH RECURSIVE chain AS (
        SELECT * FROM shared_parts WHERE key = ?
        UNION SELECT part.* FROM shared_parts part JOIN chain ON part.key = chain.earlier
    ) SELECT earlier, record FROM chain"""


class _Keys(msgspec.Struct, omit_defaults=True):
    """What a case's record holds in place of its parts."""

    earlier_key: str | None = None
    tools_key: str | None = None


def record_with_keys(db: Database, case: Case, written: set[str]) -> str:
    """Store a case's parts, but for those whose keys are in `written`, and return a record that refers to them."""
    history = History.of(case.messages)
    keys = _Keys(history.earlier.key if history.earlier else None, digest(case.tools) if case.tools else None)
    for part in history.earlier.backwards() if history.earlier else ():
        if part.key in written:
            break
        written.add(part.key)
        db.execute(_UPSERT, (part.key, part.earlier and part.earlier.key, as_json(part.last.with_images(for_storing))))
    if keys.tools_key and keys.tools_key not in written:
        written.add(keys.tools_key)
        db.execute(_UPSERT, (keys.tools_key, None, as_json(case.tools)))
    own = replace(case, messages=(history.last.with_images(for_storing),), tools=())
    return as_json(msgspec.to_builtins(own) | msgspec.to_builtins(keys))


def with_parts(db: Database, case: Case, record: str) -> Case | None:
    """Return a decoded case with the parts that its record refers to, or None if one is missing or damaged."""
    if (keys := from_json(record, _Keys)) is None:
        return None
    chain = db.execute(_CHAIN, (keys.earlier_key,)).fetchall()
    earlier = [message for _, text in reversed(chain) if (message := _message(text))]
    query = "SELECT record FROM shared_parts WHERE key = ?"
    tools = _tools(fetch_value(db, query, keys.tools_key) or "") if keys.tools_key else case.tools
    if tools is None or len(earlier) < len(chain) or (chain[-1][0] if chain else keys.earlier_key):
        return None
    return replace(case, messages=(*earlier, *case.messages), tools=tools)


@lru_cache(1 << 14)  # so that cases which are read together share their messages again
def _message(record: str) -> Message | None:
    return from_json(record, Message)


@lru_cache(64)
def _tools(record: str) -> tuple[Json, ...] | None:
    return from_json(record, tuple[Json, ...])
