"""Read a text that lists several values."""

import re
from collections.abc import Collection
from functools import lru_cache

import msgspec

from ...util.text import as_text

_BETWEEN_ITEMS = re.compile(r"(?:[;|、，]|,(?!\d{3}\b))(?: and )?")


def listed_values(text: str) -> list[str] | None:
    """Return the items of a JSON list of texts or numbers, or None for anything else."""
    try:
        return [as_text(item) for item in msgspec.json.decode(text, type=list[str | int | float])]
    except msgspec.DecodeError:
        return None


@lru_cache(maxsize=64)
def split_values(text: str) -> list[str]:
    """Split a listing: a JSON list, or items between commas, semicolons or bars."""
    items = (listed_values(text) if text.startswith("[") else None) or []
    if not items and len(items := _BETWEEN_ITEMS.split(text)) > 1 and ", and " not in text:
        items[-1:] = items[-1].split(" and ")  # "China, Japan and Korea"
    return [item.strip() for item in items if re.search(r"\w", item)]


def listed_letters(text: str, options: Collection[str]) -> set[str]:
    """Return the option letters of a text that holds nothing else, such as "A, C and D" or "ACD"."""
    letters = re.sub(r"\band\b|[\W_]", "", text, flags=re.IGNORECASE)
    return set(letters) if len(set(letters)) == len(letters) and set(letters) <= set(options) else set()
