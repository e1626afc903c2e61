"""The files of a model's weights: their shards, sizes and hashes, and the quant that a name states."""

import hashlib
import re
from contextlib import suppress
from pathlib import Path

from ..records import digest
from ..util.install import cache_dir

_QUANT = re.compile(r"(?i)(?<![a-z\d])((?:UD-)?(?:[IT]?Q\d(?:_[a-z\d]{1,3})*|B?F(?:16|32)|MXFP4))(?![a-z\d])")

SHARD = re.compile(r"-\d{5}-of-(?!00000)(\d{5})(?=\.gguf$)")


def file_stamp(path: Path) -> str:
    """Return a cheap digest of a file's path, size and times, which changes when the file does."""
    status = path.stat()
    return digest(str(path.resolve()), status.st_size, status.st_mtime_ns, status.st_ctime_ns)


def file_sha256(path: Path) -> str:
    """Return a file's SHA-256. It is cached on disk, since hashing a large model takes a minute."""
    cached = cache_dir("hashes") / file_stamp(path)
    if cached.exists() and len(known := cached.read_text()) == 64:
        return known
    with path.open("rb") as file:
        sha256 = hashlib.file_digest(file, "sha256").hexdigest()
    with suppress(OSError):
        cached.write_text(sha256)
    return sha256


def shards(path: Path) -> list[Path]:
    """Return all the files of a split GGUF model, or just `path` if the model is not split."""
    if not (shard := SHARD.search(path.name)):
        return [path]
    names = (SHARD.sub(f"-{index:05}-of-{shard[1]}", path.name) for index in range(1, int(shard[1]) + 1))
    return [path.with_name(name) for name in names]


def weights_sha256(path: Path) -> str:
    """Return a GGUF file's SHA-256, or for a split model the SHA-256 of its shards' hashes."""
    if not SHARD.search(path.name):
        return file_sha256(path)
    return hashlib.sha256("".join(map(file_sha256, shards(path))).encode()).hexdigest()


def weights_bytes(weights: Path) -> int:
    files = weight_files(weights) if weights.is_dir() else shards(weights)
    return sum(file.stat().st_size for file in files if file.is_file())


def quant_in(name: str) -> str | None:
    """Return the quantisation that a GGUF file's name states, such as Q4_K_M."""
    found = _QUANT.findall(name)
    return found[-1].upper() if found else None


def weight_files(folder: Path) -> list[Path]:
    pickled = sorted(folder.glob("pytorch_model*.bin")) or sorted(folder.glob("adapter_model.bin"))
    return sorted(folder.glob("*.safetensors")) or pickled
