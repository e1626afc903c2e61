"""The flags of llama-server that are worth timing, for one build, machine, model and workload."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, zip_longest
from pathlib import Path
from typing import NamedTuple

import psutil

from ...machine.header import Header
from ...records.tuning import Flags
from ...stats.search import Step
from .limits import Command, gpu_note, llama_output

KV_CACHE_TYPES = ("q8_0", "q4_0")  # the safer first

_ALL_LAYERS = "999"  # older builds do not take "all"
_UBATCH, _BATCH = 512, 2048  # llama.cpp's defaults
_MIN_DRAFTED_TOKENS = 8  # shorter replies gain nothing from speculation
_DRAFT_TYPES = {"dflash": "draft-dflash", "eagle3": "draft-eagle3", "gemma4-assistant": "draft-mtp"}  # by architecture


class Build:
    """The flags that a build's --help offers, less those that the user has set."""

    def __init__(self, help: str, given: Sequence[str] = ()) -> None:
        self._entries: dict[str, str] = {}
        self.fixed: set[str] = set()
        words = {word.partition("=")[0].replace("_", "-") for word in given}
        variables = {name.replace("_ARG_NO_", "_ARG_") for name in os.environ}
        for entry in re.split(r"\n(?=-)", help):
            if (head := re.match(r"(?:--?\w[\w-]*,\s+)*--?\w[\w-]*", entry)) and "has been removed" not in entry:
                spellings = head[0].replace(",", " ").split()
                if words.intersection(spellings) or variables.intersection(re.findall(r"\(env: (\w+)\)", entry)):
                    self.fixed.update(spellings)
                else:
                    self._entries |= dict.fromkeys(spellings, entry)

    def offers(self, flags: Flags) -> bool:
        """Return whether it takes each flag, and each value that is a word."""
        words = zip(flags, (*flags[1:], ""), strict=True)
        return all(
            flag in self._entries and (not re.fullmatch(r"[a-z][\w-]*", value) or value in self._entries[flag])
            for flag, value in words
            if flag.startswith("--")
        )

    def first(self, *choices: Flags) -> Flags:
        """Return the first of these that it offers, or no flags. Builds differ in how they spell a thing."""
        return next(filter(self.offers, choices), ())


class Situation(NamedTuple):
    """What decides which knobs can matter."""

    header: Header | None  # None if it cannot be read
    prompt_tokens: int  # the most that one request had to read
    reply_tokens: int  # the longest
    is_own_text: bool  # the prompts are real ones, without which speculation by n-grams cannot be judged
    has_gpu: bool = False
    spills: bool = False  # part of the model is not on the GPU
    drafts: Sequence[tuple[Path, Header | None]] = ()

    def stated(self, key: str) -> int:
        return int(self.header.get(key, 0)) if self.header else 0


def has_gpu(server: Command) -> bool:
    listing = llama_output(*server, "--list-devices")
    return "Available devices:" in listing and not gpu_note(listing, "GPU")


def steps(build: Build, situation: Situation) -> tuple[Step, ...]:
    """Return the steps to try, which change a reply by no more than rounding. The knobs take turns."""
    knobs = (_placement, _speculation, _threads, _attention, _batches, _kernels)
    turns = zip_longest(*(_offered(build, knob(build, situation)) for knob in knobs))
    return tuple(step for turn in turns for step in turn if step)


def kv_cache_steps(build: Build, kind: str) -> tuple[Step, ...]:
    """Return the step to a KV cache of this type, which can change answers. Its values need flash attention."""
    keys = Step("KV cache", ("--cache-type-k", kind))
    return _offered(build, [Step("KV cache", (*keys.flags, "--cache-type-v", kind), if_it_fails=(keys,))])


def _offered(build: Build, wanted: Iterable[Step]) -> tuple[Step, ...]:
    kept = {step.flags: step for step in wanted if step.flags and build.offers(step.flags)}
    return tuple(Step(knob, flags, *(_offered(build, each) for each in then)) for knob, flags, *then in kept.values())


def _chain(knob: str, *values: Flags) -> tuple[Step, ...]:
    """Return a step that leads to the next value if it is taken, and so on."""
    return (Step(knob, values[0], _chain(knob, *values[1:])),) if values else ()


def _bisect(values: Sequence[Flags]) -> tuple[Step, ...]:
    """Return a step that leads to the last of the values that runs. Each puts more on the GPU than the one before."""
    if not values:
        return ()
    middle = len(values) // 2
    return (Step("placement", values[middle], (), _bisect(values[middle + 1 :]), _bisect(values[:middle])),)


def _placement(build: Build, situation: Situation) -> Iterator[Step]:
    """`--fit` leaves 1 GiB of each GPU free, and stands down once layers or experts are placed by hand."""
    if not situation.has_gpu:
        return
    layers, everything = situation.stated("block_count"), ("--gpu-layers", _ALL_LAYERS)
    partial: list[Flags] = [("--gpu-layers", str(count)) for count in range(1, layers + 1)]
    if situation.stated("expert_count") > 1 and build.offers(("--n-cpu-moe",)):
        partial = [(*everything, "--n-cpu-moe", str(count)) for count in range(layers, 0, -1)]
    yield Step("placement", everything, if_it_fails=_bisect(partial))
    if not situation.spills:
        return
    yield from _chain("placement", ("--fit-target", "512"), ("--fit-target", "256"))
    if situation.stated("expert_count") > 1:
        cached = ((*everything, "--cpu-moe", "--moe-cache-mib", str(2**power)) for power in range(11, 16))
        yield from _bisect([*cached])
    yield Step("loading", build.first(("--load-mode", "none"), ("--no-mmap",)))  # pinned memory uploads faster
    yield Step("offloading", ("--no-op-offload",))


def _speculation(build: Build, situation: Situation) -> Iterator[Step]:
    if situation.reply_tokens < _MIN_DRAFTED_TOKENS or build.fixed & {"--spec-type", "--model-draft"}:
        return
    if situation.stated("nextn_predict_layers"):  # the model has layers of its own to draft with
        yield _draft(build, ("--spec-type", "draft-mtp"))
    for path, header in situation.drafts:
        kind = "draft-mtp" if header and header.get("nextn_predict_layers") else "draft-simple"
        kind = _DRAFT_TYPES.get(header.fields.get("general.architecture", ""), kind) if header else kind
        yield _draft(build, ("--model-draft", str(path), *build.first(("--spec-type", kind))))
    if not situation.is_own_text:
        return

    def lookup(matched: int, drafted: int) -> Flags:
        stems = ("--spec-ngram-simple-size", "--spec-ngram-size")
        sizes = build.first(*((f"{stem}-n", str(matched), f"{stem}-m", str(drafted)) for stem in stems))
        return "--spec-type", "ngram-simple", *sizes

    def pool(matched: int, fewest: int, most: int) -> Flags:
        sizes = {"match": matched, "min": fewest, "max": most}
        flags = chain.from_iterable((f"--spec-ngram-mod-n-{name}", str(size)) for name, size in sizes.items())
        return "--spec-type", "ngram-mod", *build.first(tuple(flags))

    longer, shorter = _chain("n-grams", lookup(4, 32), lookup(12, 48)), _chain("n-grams", lookup(2, 8))
    yield Step("n-grams", lookup(3, 16), (*shorter, *longer))
    yield from _chain("n-grams", pool(12, 4, 32), pool(24, 48, 64))


def _draft(build: Build, flags: Flags) -> Step:
    def at_most(tokens: int) -> Flags:
        return *flags, *build.first(("--spec-draft-n-max", str(tokens)), ("--draft-max", str(tokens)))

    while_sure = (*at_most(8), *build.first(("--draft-p-min", "0.75")))
    others = (*_chain("draft", at_most(6), at_most(12)), *_chain("draft", at_most(2)), *_chain("draft", while_sure))
    return Step("draft", flags, others)


def _threads(build: Build, situation: Situation) -> Iterator[Step]:
    """The default is the physical cores. Decoding waits for memory and may want fewer, and a prompt may want more."""
    logical = psutil.cpu_count() or 1
    cores = psutil.cpu_count(logical=False) or logical
    if situation.has_gpu and not situation.spills:
        return

    def threads(decoding: int, reading: int) -> Flags:
        batch = build.first(("--threads-batch", str(reading))) if reading != decoding else ()
        return () if min(decoding, reading) < 1 else ("--threads", str(decoding), *batch)

    # A container may allow fewer cores than it shows, and some cores may be slower than the others.
    yield from _chain("threads", *(threads(cores // share, cores // share) for share in (2, 4, 8, 16)))
    yield from _chain("threads", *(threads(cores // share, cores) for share in (2, 4, 8)))
    if cores > 2:
        yield Step(
            "threads", threads(fewer := min(cores * 3 // 4, cores - 1), fewer), _chain("threads", threads(fewer, cores))
        )
    if logical > cores:
        yield from _chain("threads", threads(cores, logical), threads(logical, logical))


def _attention(build: Build, situation: Situation) -> Iterator[Step]:
    """`auto` turns flash attention on wherever it can run. In older builds it is a switch, and off by default."""
    is_auto = build.offers(("--flash-attn", "auto"))
    yield Step("flash attention", ("--flash-attn", "off") if is_auto else ("--flash-attn",))


def _batches(build: Build, situation: Situation) -> Iterator[Step]:
    """A batch that holds the whole prompt is the same as any larger one."""

    def batch(size: int, *if_taken: Step) -> Step:
        logical = ("--batch-size", str(size)) if size > _BATCH else ()
        matters = situation.prompt_tokens > (size / 2 if size > _UBATCH else size)
        return Step("batch", ("--ubatch-size", str(size), *logical) if matters else (), if_taken)

    yield from (batch(2048, batch(4096)), batch(1024))
    if situation.spills or not situation.has_gpu:  # a smaller one suits a CPU's cache, and leaves VRAM to the weights
        yield batch(128, batch(256), batch(64))


def _kernels(build: Build, situation: Situation) -> Iterator[Step]:
    if situation.has_gpu:
        yield Step("sampling", ("--backend-sampling",))
    if situation.spills or not situation.has_gpu:
        yield Step("repacking", ("--no-repack",))
