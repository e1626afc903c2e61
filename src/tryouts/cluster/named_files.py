"""Hash the files that a candidate names, so that a worker's file stands in only for one of the same content."""

# ruff: noqa: PTH111, PTH113 (pathlib raises for words that cannot be a file's name)

import os
import re
from pathlib import Path

from ..errors import UsageError
from ..machine.pretrained import ADAPTER_CONFIG
from ..machine.weights import file_sha256, weight_files, weights_sha256
from ..models.candidates import source_kind
from ..models.source import local_path
from ..models.sources.script import Script
from ..records import Candidate, digest

# The key "" is for the candidate's weights or script. Any other key is a path as its arguments or script write it.
FileHashes = dict[str, str]

_RUNTIME_PREFIX = re.compile(r"^(?:mlx|transformers):|^ollama:(?=.*(?i:\.gguf)$)")
_SUPPORT_FILES = ("*.json", "*.jinja", "*.model", "*.tiktoken", "merges.txt", "vocab.txt", "*.py")
_GGUF_IN_SCRIPT = re.compile(r""""([^"\n=]+\.gguf)"|'([^'\n=]+\.gguf)'|([^\s"'=]+\.gguf)""", re.IGNORECASE)


def weights_or_script(candidate: Candidate) -> Path:
    return local_path(_RUNTIME_PREFIX.sub("", candidate.source))


def hash_files(candidate: Candidate) -> FileHashes:
    """Hash what this machine has of a candidate: its weights or script, and the files that its arguments name."""
    if not (kind := source_kind(candidate.source)):
        return {}
    path, folder = weights_or_script(candidate), Path()
    words = [word.rpartition("=")[2] for word in candidate.settings.server_args or ()]
    if kind is Script and os.path.isfile(path):
        folder, code = path.parent, re.sub(r"(?m)(?:^|\s)#.*", "", path.read_text("utf-8", "replace"))
        words += map("".join, _GGUF_IN_SCRIPT.findall(code))
    paths = {"": path} | {word: folder / os.path.expandvars(os.path.expanduser(word)) for word in words if word}
    try:
        return {word: sha256 for word, named in paths.items() if (sha256 := _hash(named))}
    except OSError as error:
        raise UsageError(f"Cannot read {error.filename}: {error.strerror}. Restore it, or name another file.") from None


def _hash(path: Path) -> str | None:
    if os.path.isfile(path):
        return weights_sha256(path)
    if any(os.path.isfile(path / name) for name in ("config.json", ADAPTER_CONFIG)) and weight_files(path):
        files = {*weight_files(path), *(file for pattern in _SUPPORT_FILES for file in path.glob(pattern))}
        return digest({file.name: file_sha256(file) for file in files})
    return None


def first_difference(candidate: Candidate, found: FileHashes, wanted: FileHashes) -> str | None:
    """Return the name of a file that is not as `wanted`, or None. A script need not use every file it names."""
    if "" in wanted and found.get("") != wanted[""]:
        return candidate.source
    return next((word for word in found if word and found[word] != wanted.get(word, found[word])), None)
