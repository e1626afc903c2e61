"""A model's quants in order of size, each of which is downloaded or made only when it is wanted."""

import re
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ...errors import UsageError
from ...machine.weights import SHARD, quant_in, weights_bytes, weights_sha256
from ...progress import notify
from ...util.install import cache_dir
from ...util.units import gigabytes
from ..llama.quantize import quant_bytes, quantize
from ..memory import total_vram_bytes, usable_ram_bytes
from ..source import Source
from ..sources.gguf import GgufFile, HubGguf
from .hub_ggufs import cached_gguf, download_gguf, list_ggufs
from .quants import Quant, choose_quant, choose_quants
from .spares import is_spare, mark_spare

# What `--quants all` makes: the types in common use that need no importance matrix.
_MADE_FOR_ALL = ("Q2_K", "Q3_K_M", "Q4_0", "Q4_K_M", "Q5_K_M", "Q6_K", "Q8_0")
_UNQUANTISED = ("F16", "BF16", "F32")


class Rung(NamedTuple):
    quant: str
    source: str  # the text that names it as a candidate
    size: int  # in bytes


class Ladder:
    """`rungs` come smallest first, and the last is the reference. What `get` fetches is spare until it is kept."""

    rungs: list[Rung]
    folder: Path  # where `get` puts them
    variable: str  # the environment variable that moves that folder

    def path(self, rung: Rung) -> Path | None:
        """Return the rung's file, if that is on the disk."""
        raise NotImplementedError

    def _fetch(self, rung: Rung) -> Path:
        raise NotImplementedError

    def get(self, rung: Rung) -> None:
        if not self.path(rung):
            mark_spare(self._fetch(rung))

    def spare_path(self, rung: Rung) -> Path | None:
        return path if (path := self.path(rung)) and is_spare(path) else None

    def reserve(self, size: int) -> None:
        """Say how much disk space the search may take, and raise UsageError if there is not so much."""
        if not size:
            return
        free = shutil.disk_usage(next(path for path in (self.folder, *self.folder.parents) if path.exists())).free
        room = f"The quants take up to {gigabytes(size)} in {self.folder}, where {free / 1e9:.2f} GB is free."
        if size > free:
            raise UsageError(f"{room} Make room, name fewer with --quants, or set {self.variable} to a larger disk.")
        notify(room)


class _Downloaded(Ladder):
    """A repository's own quants. The reference is the one that its name gives, or the largest that was asked for."""

    variable = "HF_HUB_CACHE"

    def __init__(self, source: HubGguf, names: Sequence[str]) -> None:
        from huggingface_hub.constants import HF_HUB_CACHE

        self._repo, self.folder = source.repo, Path(HF_HUB_CACHE)
        sizes = list_ggufs(source.repo)
        quants = choose_quants(source.repo, names, sizes)
        rungs = sorted(set(map(self._rung, quants)), key=_by_size)
        if source.quant:
            top = self._rung(choose_quant(source.repo, source.quant, sizes))
        else:
            top = rungs[-1] if names else _reference_among(rungs)
        if names and rungs[-1].size > top.size:
            raise UsageError(
                f"{rungs[-1].quant} is larger than {top.quant}, which the others are held against. "
                f"Leave it out, or name the model as hf:{source.repo}."
            )
        self.rungs = [*(rung for rung in rungs if rung != top and rung.size <= top.size), top]

    def _rung(self, quant: Quant) -> Rung:
        return Rung(quant.label, f"hf:{self._repo}:{quant.label}", quant.size)

    def path(self, rung: Rung) -> Path | None:
        return cached_gguf(self._repo, rung.quant)

    def _fetch(self, rung: Rung) -> Path:
        notify(f"Downloading {rung.quant} ({gigabytes(rung.size)}) ...")
        return download_gguf(self._repo, rung.quant)


class _Made(Ladder):
    """Quants of an unquantised file, which is the reference. They go to the cache, never beside it."""

    variable = "TRYOUTS_CACHE"

    def __init__(self, source: GgufFile, names: Sequence[str], *, sees: bool) -> None:
        self._weights, self._projector = source.weights(), source.projector() if sees else None
        sizes = {name: quant_bytes(self._weights, name) for name in names or _MADE_FOR_ALL if name not in _UNQUANTISED}
        own, stem = quant_in(self._weights.name), SHARD.sub("", self._weights.name)[: -len(".gguf")]
        # A quant is named like the original, with its own type in place of the last F16 or BF16.
        before, _, after = re.split(rf"(?i)({own})(?!.*{own})", stem) if own else (f"{stem}-", "", "")
        self.folder = cache_dir("quants") / weights_sha256(self._weights)[:12]
        made = (Rung(q, str(self.folder / q / f"{before}{q}{after}.gguf"), size) for q, size in sizes.items())
        reference = Rung(own or "unquantised", source.candidate.source, weights_bytes(self._weights))
        self.rungs = [*sorted(made, key=_by_size), reference]

    def path(self, rung: Rung) -> Path | None:
        if rung == self.rungs[-1]:
            return self._weights
        return path if (path := Path(rung.source)).is_file() else None

    def get(self, rung: Rung) -> None:
        super().get(rung)
        if self._projector and rung != self.rungs[-1]:  # named after its model, so that it is found beside it
            shutil.copyfile(self._projector, Path(rung.source).with_name(f"mmproj-{Path(rung.source).name}"))

    def _fetch(self, rung: Rung) -> Path:
        from filelock import FileLock

        notify(f"Making {rung.quant} ({gigabytes(rung.size)}) ...")
        (path := Path(rung.source)).parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{path.parent}.lock"):
            if not path.exists():
                quantize(self._weights, rung.quant, draft := path.with_suffix(".draft"))
                draft.replace(path)
        return path


def ladder_of(source: Source, names: Sequence[str], *, sees: bool = False) -> Ladder:
    """Return the ladder of these quants of a model, or with no `names` of all. With `sees`, they need its projector."""
    ladder: Ladder
    if isinstance(source, HubGguf):
        ladder = _Downloaded(source, names)
    elif isinstance(source, GgufFile):
        ladder = _Made(source, [name.upper() for name in names], sees=sees)
    else:
        raise UsageError(f"--quants takes hf:org/repo or an unquantised .gguf file, not {source.describe()}.")
    if len(ladder.rungs) < 2:
        raise UsageError(
            f"There is no smaller quant to hold against {ladder.rungs[-1].quant}. "
            "Name one with --quants, or name a repository that has more."
        )
    return ladder


def _by_size(rung: Rung) -> tuple[int, str]:
    return rung.size, rung.quant


def _reference_among(rungs: Sequence[Rung]) -> Rung:
    """Return Q8_0, which saves downloading twice as much, or else the largest that fits in this machine's memory."""
    room = usable_ram_bytes() + total_vram_bytes()
    fitting = [rung for rung in rungs if rung.size <= room] or rungs[:1]
    return next((rung for rung in fitting[1:] if rung.quant == "Q8_0"), fitting[-1])
