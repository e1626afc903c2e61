"""Find the fastest flags of llama-server for a model, on the user's own prompts."""

import time
from collections.abc import Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path
from statistics import fmean, median
from typing import Unpack, cast

from msgspec.structs import replace

from ...errors import UsageError, unknown
from ...machine.hardware import this_machine
from ...machine.header import Header, read_header
from ...machine.weights import file_stamp
from ...models.candidates import CandidateLike, resolve
from ...models.files.spares import keep_files
from ...models.llama import knobs
from ...models.llama.command import left_to_requests
from ...models.llama.limits import llama_output
from ...models.llama.placement import SPILL_NOTE
from ...models.llama.programs import require_llama
from ...models.source import Source
from ...models.sources.gguf import GgufSource
from ...progress import Progress
from ...records import Settings, Task, digest
from ...records.tuning import Ending, Flags, Tried, Tuning
from ...stats.search import Found, search
from ...store.database import StorePath, make_folder
from ...store.tasks import SWEEP
from ...tasks.tables.frames import Tasks
from ...tasks.timed import for_timing
from ...util.text import Names, PathLike, listed, user_path
from ...util.units import DEFAULT_MARGIN, as_share, duration
from ..candidate_run import common_settings
from ..job import Job, Options, open_job
from ..prompts import PromptOptions
from ..saving import save_candidate
from ..task_names import are_given
from .kv_cache import with_kv_cache
from .trials import Trials, name_of, with_flags
from .tuner import Tuner, questions_of, seconds_of

DEFAULT_BUDGET_S = 15 * 60


class TuneOptions(PromptOptions, total=False):
    """The options of `run` that bear on a tuning."""

    settings: Settings
    seed: int
    store: StorePath
    tasks_dir: PathLike | None
    fresh: bool
    progress: Progress


def tune(
    model: CandidateLike,
    tasks: Tasks = (),
    *,
    budget_s: float | None = None,
    max_memory_bytes: int | None = None,
    drafts: Names = (),
    margin: float = DEFAULT_MARGIN,
    **options: Unpack[TuneOptions],
) -> Tuning:
    """Find the flags with which llama-server answers the tasks' prompts soonest, one at a time.

    `drafts` are small GGUF models to try for speculation. `margin`, in points, is the most that a quantised KV cache
    may cost. The budget is 15 minutes by default, and the same call goes on from where it ended.
    """
    if others := options.keys() - TuneOptions.__optional_keys__:
        raise unknown("option of tune", min(others), TuneOptions.__optional_keys__)
    is_own, share = are_given(tasks), as_share(margin)
    asked = cast(Options, options | {"budget_s": DEFAULT_BUDGET_S if budget_s is None else budget_s})
    with open_job(model, tasks if is_own else SWEEP, asked) as job:
        if len(job.sources) > 1:
            raise UsageError("`tune` takes one model with one prompt. To choose among several, use `tryouts pick`.")
        source, *small = map(_as_gguf, [*job.sources, *(resolve(listed(drafts)) if drafts else ())])
        make_folder(user_path(job.store))
        for each in (source, *small):
            each.weights()
        source.install()
        job = replace(job, began=time.monotonic())  # downloading and installing are no part of the budget
        return _tune(job, source, [each.weights() for each in small], max_memory_bytes, share, is_own)


def _as_gguf(source: Source) -> GgufSource:
    if not isinstance(source, GgufSource):
        raise UsageError(
            f"`tune` starts llama-server itself, so it cannot take {source.describe()}. "
            "Name a .gguf file or hf:org/repo[:quant]."
        )
    return source


def _tune(
    job: Job, source: GgufSource, drafts: Sequence[Path], max_memory_bytes: int | None, margin: float, is_own: bool
) -> Tuning:
    questions = questions_of(job, [for_timing(task if is_own else _medium_prompt(task), "warm") for task in job.tasks])
    program, settings = require_llama("server"), source.candidate.settings
    files = [file_stamp(path) for path in (Path(program[0]), source.weights(), *drafts)]
    asked = source.cache_key(), settings.max_tokens, max_memory_bytes, margin
    # The same key finds the trials of an earlier command, from which this one goes on.
    key = digest(files, asked, [question.seed for question in questions], this_machine().hardware)
    tuner = Tuner(job, Trials(job, source, max_memory_bytes), questions, key)
    found, notes = Found((), is_complete=False), list[str]()
    if first := tuner.size_trials():
        pinned = ["--cache-type-k", "--cache-type-v"] if settings.kv_cache else []
        build = knobs.Build(llama_output(*program, "--help"), [*(settings.server_args or ()), *pinned])
        spills = any(map(SPILL_NOTE.search, tuner.log.served.notes))
        situation = knobs.Situation(
            _header(source.weights()),
            prompt_tokens=max(reply.prompt_tokens for reply in first.replies if reply),
            reply_tokens=max(reply.rest_tokens for reply in first.replies if reply),
            is_own_text=is_own,
            has_gpu=spills or knobs.has_gpu(program),
            spills=spills,
            drafts=[(path, _header(path)) for path in drafts],
        )
        found = search(knobs.steps(build, situation), tuner.time)
        if is_own:
            found, notes = with_kv_cache(job, source, tuner, build, found, margin)
    if not is_own:
        notes = ["With --tasks, it times your own prompts, and also tries n-gram speculation and a quantised KV cache."]
    tuner.log.found = _conclude(job, source, tuner, found, notes)
    tuner.save()
    return tuner.log.found


def _medium_prompt(sweep: Task) -> Task:
    return replace(sweep, solver="chat", cases=[case for case in sweep.cases if case.id == "medium"])


def _header(weights: Path) -> Header | None:
    with suppress(UsageError):  # the server will say what is wrong with the file
        return read_header(weights)
    return None


def _conclude(job: Job, source: GgufSource, tuner: Tuner, found: Found, notes: list[str]) -> Tuning:
    """Confirm what the search has found, or else keep the defaults."""
    verdict = tuner.confirm(found.flags) if found.flags else False  # None if the budget ended first
    ending: Ending = "faster" if verdict else "unconfirmed" if found.flags else "no_gain"
    if not verdict and (verdict is None or not found.is_complete):
        ending = "time_budget"
    if ending != "faster" and (earlier := tuner.log.found) and earlier.flags:
        # An earlier command was cut short sooner in the search, and confirmed what it had found by then.
        found, ending = found._replace(flags=earlier.flags), "faster"
    if ending == "faster" and not found.is_complete:
        notes.append("The budget ended before all was tried. The same command goes on from there.")
    log, flags, pairs = tuner.log, found.flags if ending == "faster" else (), tuner.speedups(found.flags)
    trials = [*log.trials, *chain.from_iterable(log.pairs)]
    own = [trial for trial in trials if trial.flags == flags]
    if (seconds := [each for trial in own for each in seconds_of(trial)]) and max(seconds) > 0.99 * log.deadline_s:
        notes.append(f"Long replies were timed for their first {duration(log.deadline_s)}. See --budget and --fresh.")
    if 4 * sum(trial.was_disturbed for trial in trials) > len(trials):
        notes.append("Other programs kept the CPU busy, which favours few threads. On an idle machine, use --fresh.")
    chosen, name = with_flags(source, flags), name_of(source)
    command = chosen.server_command(common_settings(job, source.candidate.settings, log.served), sees=job.has_images)
    keep_files(command)
    return Tuning(
        command=command,
        speedup=median(pairs) if flags else 1.0,
        flags=flags,
        ending=ending,
        pairs=pairs,
        model=name,
        tasks=[task.id for task in job.tasks if task.id != SWEEP],
        saved_as=save_candidate(chosen.candidate, f"{name}-tuned" if flags else name),
        left_to_requests=left_to_requests(source.candidate.settings),
        request_s=fmean(seconds) if seconds else None,
        peak_bytes=max(filter(None, (trial.peak_bytes for trial in own)), default=None),
        tried=[_tried(tuner, each) for each in dict.fromkeys(trial.flags for trial in log.trials) if each],
        notes=notes,
        hardware=this_machine().hardware,
        seconds=sum(trial.seconds for trial in trials),
        ended_at=time.time(),
    )


def _tried(tuner: Tuner, flags: Flags) -> Tried:
    trials = tuner.trials_of(flags)
    if failures := [each.failure for each in chain(trials, *tuner.log.pairs) if each.flags == flags and each.failure]:
        return Tried(flags, None, failures[0])
    if tuner.garbles(flags):
        return Tried(flags, None, "it changes how most replies begin")
    rough = tuner.rough_speedup(flags)
    return Tried(flags, rough) if rough else Tried(flags, None, "it failed on a case that the defaults answered")
