"""Content hashes that are the same on every machine."""

import hashlib
from typing import Any

import msgspec

Json = dict[str, Any]

_encode = msgspec.json.Encoder(order="deterministic").encode


def digest(*values: object) -> str:
    return hashlib.sha256(_encode(values)).hexdigest()[:16]
