"""Shorten long names to the part that tells them apart, for charts and narrow columns."""

import re
from collections import defaultdict
from collections.abc import Collection

_MAX_CHARS = 24
_PART = re.compile(r"[-/:+ ]*[^-/:+ ]+")  # with the separators before it


def short_names(names: Collection[str]) -> dict[str, str]:
    """Leave out of each long name the parts that all of its family have. A family is those that start alike.

    A long name with no family keeps its first part and its last.
    """
    families, found = defaultdict[str, dict[str, list[str]]](dict), {name: name for name in names}
    for name in names:
        if parts := _PART.findall(name):
            families[parts[0]][name] = parts
    for first, family in families.items():
        if len(names) < 2 or max(map(len, family)) <= _MAX_CHARS:
            continue
        shared = set.intersection(*map(set, family.values())) - ({first} if len(families) > 1 else set())
        short = {name: _without(parts, shared, is_alone=len(families) == 1) for name, parts in family.items()}
        if len(set(short.values())) == len(short):
            found |= short
    return found


def _without(parts: list[str], shared: set[str], *, is_alone: bool) -> str:
    """Join a name's parts, with an ellipsis in place of the `shared` ones. If all are shared, the last is kept."""
    has_own = any(part not in shared for part in parts[0 if is_alone else 1 :])
    kept = ("\0" if part in shared and (has_own or index < len(parts)) else part for index, part in enumerate(parts, 1))
    return re.sub(r"\0+[-/:+ ]*", "…", "".join(kept).rstrip("\0"))
