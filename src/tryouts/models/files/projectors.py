"""Choose the projector through which a GGUF model sees images, by the names of the files that lie together."""

import re
from collections.abc import Collection
from pathlib import Path, PurePosixPath

from ...machine.weights import SHARD, quant_in

_PRECISIONS = ("F16", "BF16", "F32", "Q8_0")  # best first


def projector_beside(weights: Path) -> Path | None:
    name = choose_projector(weights.name, [path.name for path in weights.parent.iterdir() if path.is_file()])
    return weights.with_name(name) if name else None


def choose_projector(model: str, names: Collection[str], *, one_source: bool = False) -> str | None:
    """Return the projector of the model file `model` among `names`, or None if none is clearly its own.

    Another model's may load, and then the model sees nonsense. So a projector must be named after the model, or else
    be named after none and lie with no other model. `one_source` says that the files have one maker, as in a
    repository. Then projectors of any name will do, if they are all named after the same model.
    """
    files = [name for name in names if name.lower().endswith(".gguf")]
    projectors = {name: _family(name) for name in files if "mmproj" in name.lower()}
    families = {_family(name) for name in files if name not in projectors}
    own = [name for name, family in projectors.items() if family and _family(model)[: len(family)] == family]
    if not own and one_source and len({*projectors.values()}) == 1:
        own = list(projectors)
    elif not own and len(families) == 1:
        own = [name for name, family in projectors.items() if not family]

    def rank(name: str) -> tuple[int, int, str]:
        quant = quant_in(name)
        return -len(projectors[name]), _PRECISIONS.index(quant) if quant in _PRECISIONS else len(_PRECISIONS), name

    return min(own, key=rank, default=None)


def _family(name: str) -> tuple[str, ...]:
    """Return the words of a file's name that say which model it belongs to."""
    stem = SHARD.sub("", PurePosixPath(name).name).upper().removesuffix(".GGUF")
    if quant := quant_in(stem):
        stem = "-".join(stem.rsplit(quant, 1))
    return tuple(word for word in re.findall(r"[^\W_]+", stem) if word not in ("MMPROJ", "MODEL", "GGML"))
