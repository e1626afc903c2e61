"""Refuse JSON that is nested so deeply that code which walks it would overflow the stack."""

from typing import Any

import msgspec

MAX_DEPTH = 100

_TOO_DEEP = f"it is nested more than {MAX_DEPTH} levels deep"


def decode_object(data: bytes | str) -> dict[str, Any]:
    """Parse a JSON object. Raises ValueError."""
    try:
        fields = msgspec.json.decode(data, type=dict[str, Any])
    except RecursionError:
        raise ValueError(_TOO_DEEP) from None
    check_depth(fields)
    return fields


def check_depth(value: object) -> None:
    """Raise ValueError if a JSON value has more than `MAX_DEPTH` levels."""
    level: list[Any] = [[value]]
    for _ in range(MAX_DEPTH + 1):
        items = (outer.values() if type(outer) is dict else outer for outer in level)
        if not (level := [item for inner in items for item in inner if type(item) in (dict, list)]):
            return
    raise ValueError(_TOO_DEEP)
