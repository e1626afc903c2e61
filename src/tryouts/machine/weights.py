"""Identify weights by their content."""

import hashlib
import re
from contextlib import suppress
from pathlib import Path

from ..records import digest
from ..util.install import cache_dir

SHARD = re.compile(r"-\d{5}-of-(\d{5})(?=\.gguf$)")


def file_stamp(path: Path) -> str:
    """Changes when the file does, without reading it."""
    status = path.stat()
    return digest(str(path.resolve()), status.st_size, status.st_mtime_ns, status.st_ctime_ns)


def file_sha256(path: Path) -> str:
    """Remembered, since reading a large model takes a minute."""
    memo = cache_dir("hashes") / file_stamp(path)
    if memo.exists() and len(known := memo.read_text()) == 64:
        return known
    with path.open("rb") as file:
        sha256 = hashlib.file_digest(file, "sha256").hexdigest()
    with suppress(OSError):
        memo.write_text(sha256)
    return sha256


def shards(path: Path) -> list[Path]:
    """The files of a split model, or else just the one."""
    if not (shard := SHARD.search(path.name)):
        return [path]
    names = (SHARD.sub(f"-{index:05}-of-{shard[1]}", path.name) for index in range(1, int(shard[1]) + 1))
    return [path.with_name(name) for name in names]


def weights_sha256(path: Path) -> str:
    """Of the file; for a split model, of its shards' hashes."""
    if not SHARD.search(path.name):
        return file_sha256(path)
    return hashlib.sha256("".join(map(file_sha256, shards(path))).encode()).hexdigest()
