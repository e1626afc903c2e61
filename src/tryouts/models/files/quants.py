"""Tell from the names of a repository's GGUF files which are models, and which of them a quant stands for."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from ...errors import UsageError
from ...machine.weights import SHARD, quant_in

DEFAULT_QUANT = "Q4_K_M"
_DRAFT = re.compile(r"(?i)(?<![a-z\d])(?:mtp|eagle3?|dflash|dspark|draft)(?![a-z\d])")
_HELPER = re.compile(r"(?i)mmproj|(?:^|/)(?:mtp|eagle3|dflash|dspark|imatrix)[-_./]")


class Quant(NamedTuple):
    """One model among a repository's GGUF files."""

    label: str  # hf:REPO:LABEL names it
    files: dict[str, int]  # its file, or its shards in order, with their sizes in bytes

    @property
    def size(self) -> int:
        return sum(self.files.values())

    @property
    def first_file(self) -> str:
        return next(iter(self.files))


def quants_among(sizes: dict[str, int]) -> list[Quant]:
    """Return the whole models among these files, smallest first. Projectors, drafts and imatrices are left out."""
    names = list(sizes)
    firsts = [name for name in names if not is_helper(name) and files_of_quant(names, name)[:1] == [name]]
    quants = (Quant(gguf_label(name, names), {f: sizes[f] for f in files_of_quant(names, name)}) for name in firsts)
    return sorted(quants, key=lambda quant: (quant.size, quant.label))


def choose_quants(repo: str, quants: Sequence[str], sizes: dict[str, int]) -> list[Quant]:
    """Return the models that these quants name among a repository's GGUF files, or with none named, all."""
    if not (chosen := [choose_quant(repo, quant, sizes) for quant in quants] or quants_among(sizes)):
        raise UsageError(f"{repo} holds no whole model, only parts such as projectors or drafts.")
    return chosen


def choose_quant(repo: str, quant: str | None, sizes: dict[str, int]) -> Quant:
    """Return the model that hf:REPO:QUANT names among a repository's GGUF files."""
    names = list(sizes)
    if not (files := files_of_quant(names, quant)):
        offered = ", ".join(_offered(names))
        raise UsageError(f"{repo} has no {quant or DEFAULT_QUANT}. Write hf:{repo}:QUANT with one of: {offered}.")
    return Quant(gguf_label(files[0], names), {name: sizes[name] for name in files})


def _offered(names: list[str]) -> list[str]:
    return sorted({quant_in(name) or name for name in names if not is_helper(name)} or names)


def is_helper(name: str) -> bool:
    """Return whether a GGUF file only serves a model: as its projector, its draft model, or its importance matrix."""
    return bool(_HELPER.search(name) or (name.lower().endswith("imatrix.gguf") and not quant_in(name)))


def files_of_quant(names: list[str], quant: str | None) -> list[str]:
    """Return the GGUF file of that quant or name, or all of its shards. Return [] if a shard is missing.

    With no `quant`, it is the only one among the `names`, or else the default.
    """
    if not quant:
        quant = offered[0] if len(offered := _offered(names)) == 1 else DEFAULT_QUANT
    wanted, files = quant.upper(), [name for name in names if name.endswith(".gguf")]
    models = [name for name in files if not is_helper(name) and quant_in(name) in (wanted, f"UD-{wanted}")]
    matching = [name for name in files if name.upper() == wanted] or models
    # A draft's kind may also stand later in a name, but there it may be a whole model that has one built in.
    matching.sort(key=lambda name: (bool(_DRAFT.search(name)), quant_in(name) != wanted, len(name), name))
    if not matching or not (shard := SHARD.search(matching[0])):
        return matching[:1]
    shards = [name for name in sorted(files) if SHARD.sub("", name) == SHARD.sub("", matching[0])]
    return shards if len(shards) == int(shard[1]) else []


def gguf_label(name: str, names: list[str]) -> str:
    """Return the shortest label that selects the file `name` among `names`: its quant, or else its full name."""
    quant = quant_in(name)
    return quant if quant and files_of_quant(names, quant)[:1] == [name] else name
