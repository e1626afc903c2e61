"""Say what memory models would take on this machine, where they would sit and how fast they would be."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property

import msgspec
from msgspec.structs import replace

from ..analysis.measurement import Measurement, read_measurements
from ..config import read_config
from ..errors import ServerError, Unavailable, UsageError
from ..machine.hardware import this_machine
from ..machine.header import Header
from ..models.candidates import CandidateLike, as_list, resolve
from ..models.files.headers import ModelFiles, default_files, files_here, files_of
from ..models.files.hub_headers import popular_repositories
from ..models.llama.calibration import Calibration
from ..models.llama.limits import Command, handicaps
from ..models.llama.programs import require_llama
from ..models.llama.sizing import can_size
from ..models.memory import MemoryEstimate, Placement, llama_memory, rough_memory, total_vram_bytes, usable_ram_bytes
from ..models.servers.llama_cpp import CPU_ON_PURPOSE
from ..progress import Progress, notify, reporting_to
from ..records import Candidate, Settings
from ..records.candidate import UNKNOWN
from ..records.machine import Machine
from ..records.settings import AT_LOAD, DEFAULT_CONTEXT
from ..store.candidates import stored_candidates
from ..store.database import DEFAULT_STORE, StorePath, open_if_any

_SHORTLIST = 6


class ModelFit(msgspec.Struct, frozen=True, kw_only=True):
    """How one model would run here. Sizes are in bytes, and a figure that cannot be told is None."""

    candidate: str
    size_bytes: int  # of its files
    is_here: bool  # False if it would have to be downloaded
    context: int
    trained_context: int | None = None
    memory_bytes: int | None = None  # RAM and VRAM together
    ram_bytes: int | None = None
    vram_bytes: int | None = None
    kv_cache_bytes: int | None = None  # with any recurrent state; part of the memory
    resident_bytes: int | None = None  # RAM as `top` shows it, which counts repacked weights twice
    placement: Placement | None = None
    fits: bool | None = None
    decode_tps: float | None = None  # of one stream; None if it does not fit
    measured: tuple[str, ...] = ()  # "memory" and "speed", where `speed` measured them; the rest are estimates
    note: str = ""


class FitResult(msgspec.Struct, frozen=True):
    """What `fit` found."""

    machine: Machine
    depth: int  # the tokens of conversation that the speeds hold after
    models: list[ModelFit]


def fit(
    models: CandidateLike | Sequence[CandidateLike] = (),
    *,
    settings: Settings = Settings(),
    depth: int = 0,
    store: StorePath = DEFAULT_STORE,
    progress: Progress = Progress(),
) -> FitResult:
    """Say what memory each model would take, where it would sit, and how fast it would be. Only headers are read.

    `hf:org/repo` stands for all its quants. With no models, it covers those here and a shortlist from the Hub.
    The speed is that after `depth` tokens of conversation.
    """
    if depth < 0:
        raise UsageError(f"The depth is a number of tokens, from 0 up, not {depth}.")
    with reporting_to(progress):
        if named := as_list(models):
            sources = resolve(named, settings)
            wanted = [(files, source.candidate.settings) for source in sources for files in files_of(source)]
        else:
            settings = settings.over(read_config().shared_settings())
            wanted = [(files, settings) for files in files_here()]
        fitter, found = _Fitter(store, depth), []
        progress.begin("Sizing", len(wanted))
        try:
            for files, its_settings in wanted:
                found.append(fitter.fit(files, its_settings))
                progress.advance()
        finally:
            progress.end()
        if not named:
            found += _shortlist(fitter, settings, found)
        if fitter.calibration.was_busy:
            notify("Other programs were busy, so the speeds may be too low. They will be timed again next time.")
    return FitResult(fitter.machine, depth, found)


def _shortlist(fitter: "_Fitter", settings: Settings, here: Sequence[ModelFit]) -> list[ModelFit]:
    """Return the most downloaded models that fit and are not here, each in its usual quant."""
    found: list[ModelFit] = []
    notify("Looking on the Hub for popular models that fit ...")
    try:
        for repo in popular_repositories(usable_ram_bytes() + total_vram_bytes())[: 2 * _SHORTLIST]:
            if len(found) < _SHORTLIST and not any(each.candidate.startswith(f"hf:{repo}:") for each in here):
                with suppress(UsageError):  # such as one without that quant
                    if (model := fitter.fit(default_files(repo), settings)).fits:
                        found.append(model)
    except Unavailable as error:
        notify(f"There is no shortlist from the Hub. {error}")
    return sorted(found, key=lambda each: each.size_bytes)


class _Fitter:
    """Sizes one model after another, with what is known of this machine."""

    def __init__(self, store: StorePath, depth: int) -> None:
        self.machine = this_machine()
        self.calibration, self._depth = Calibration(), depth
        self._timings = [*_stored_timings(store, self.machine, depth)]

    @cached_property
    def _server(self) -> Command | None:
        """A llama.cpp that can be asked, which is installed if there is none."""
        try:
            server = require_llama("server")
        except Unavailable as error:
            notify(str(error))
            return None
        return server if can_size(server) else None

    def fit(self, files: ModelFiles, settings: Settings) -> ModelFit:
        context, header = settings.context or DEFAULT_CONTEXT, files.header
        found = ModelFit(candidate=files.candidate, size_bytes=files.size, is_here=bool(files.path), context=context)
        if isinstance(header, UsageError):
            return replace(found, note=str(header))

        def rough(why: str) -> ModelFit:
            note = f"{why}, so its memory is a rough bound and its speed is unknown."
            return replace(_with_memory(found, rough_memory(files.size, header or files.path, settings)), note=note)

        if not header:
            return rough("llama.cpp does not run it")
        if not (server := self._server):
            return rough("There is no llama.cpp here that is new enough to have --fit")
        try:
            memory = llama_memory(server, header, settings)
        except Unavailable as error:  # Ollama runs some files that llama.cpp does not
            is_ollamas = files.candidate.startswith("ollama:")
            return rough("llama.cpp does not run it") if is_ollamas else replace(found, note=str(error))
        found = replace(_with_memory(found, memory), trained_context=header.get("context_length"))
        for used, timing in self._timings_of(files, header, settings):
            found = _with_timing(found, memory, timing, (used.context or DEFAULT_CONTEXT) == context)
        return self._with_speed(found, server, header, memory, settings)

    def _timings_of(
        self, files: ModelFiles, header: Header, wanted: Settings
    ) -> Iterator[tuple[Settings, Measurement]]:
        """Yield the stored timings of these weights whose server differed in nothing but its context."""
        size = sum(tensor.size for tensor in header.tensors)
        for candidate, timing in self._timings:
            served, used = candidate.served or UNKNOWN, candidate.settings
            is_same = served.weights == files.file_name and math.isclose(served.weights_bytes or 0, size, rel_tol=1e-3)
            if is_same and all(getattr(used, name) == getattr(wanted, name) for name in AT_LOAD - {"context"}):
                yield used, timing

    def _with_speed(
        self, found: ModelFit, server: Command, header: Header, memory: MemoryEstimate, settings: Settings
    ) -> ModelFit:
        if found.decode_tps or not found.fits:
            return found
        if limits := handicaps(server, with_gpu=not CPU_ON_PURPOSE.search(" ".join(settings.server_args or ()))):
            return replace(found, note=f"Its speed is not shown, since {limits[0]}. See `tryouts doctor`.")
        if self._depth >= min(found.context, found.trained_context or found.context):
            return replace(found, note="It has no speed at that depth, which is beyond its context.")
        try:
            return replace(found, decode_tps=self.calibration.decode_tps(server, header, memory, settings, self._depth))
        except ServerError as error:
            return replace(found, note=f"Its speed could not be estimated: {error}")


def _with_timing(found: ModelFit, memory: MemoryEstimate, timing: Measurement, same_context: bool) -> ModelFit:
    """Put in the figures of a timing that hold for this context, unless a later timing has given them."""
    # On a GPU, the context decides how much of the model fits there.
    if timing.decode_tps and "speed" not in found.measured and (same_context or not memory.gpu_weights_bytes):
        found = replace(found, decode_tps=timing.decode_tps.median, measured=(*found.measured, "speed"))
    ram, vram = timing.footprint.ram, timing.footprint.vram
    # `speed` starts one slot where llama-server would start four, which matters if each has a state.
    holds = same_context and not memory.slot_state_bytes and (vram or not memory.vram_bytes)
    if ram and holds and "memory" not in found.measured:
        peaks = replace(memory, ram_bytes=ram.peak_bytes, vram_bytes=vram.peak_bytes if vram else 0)
        found = replace(_with_memory(found, peaks), measured=(*found.measured, "memory"))
    return found


def _with_memory(found: ModelFit, memory: MemoryEstimate) -> ModelFit:
    return replace(
        found,
        memory_bytes=memory.total_bytes,
        ram_bytes=memory.ram_bytes,
        vram_bytes=memory.vram_bytes,
        kv_cache_bytes=memory.kv_cache_bytes,
        resident_bytes=memory.ram_bytes + memory.reclaimable_bytes,
        placement=memory.placement,
        fits=memory.fits,
    )


def _stored_timings(store: StorePath, machine: Machine, depth: int) -> Iterator[tuple[Candidate, Measurement]]:
    """Yield the timings of one stream at that depth which llama.cpp made on this hardware, the latest first."""
    with open_if_any(store) as db:
        for stored in sorted(stored_candidates(db).values(), key=lambda stored: -(stored.timed_at or 0)):
            served = stored.candidate.served
            if stored.timed_at and served and served.runtime == "llama.cpp" and served.arguments is not None:
                for timing in read_measurements(db, [stored]):
                    work = timing.condition
                    is_plain = (work.task, work.prompt, work.concurrency, work.depth) == ("", "short", 1, depth)
                    if is_plain and timing.machine and timing.machine.hardware == machine.hardware:
                        yield stored.candidate, timing
