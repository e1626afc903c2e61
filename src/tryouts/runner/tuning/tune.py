"""Find the fastest flags of llama-server for a model, on the user's own prompts."""

import time
from collections.abc import Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path
from statistics import fmean, median
from typing import Unpack, cast

from msgspec.structs import replace

from ...analysis.gating import Bar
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
from ...stats.descriptive import fewest_samples
from ...stats.search import Found, search
from ...store.database import StorePath, make_folder, open_store
from ...store.tasks import SWEEP
from ...tasks.tables.frames import Tasks
from ...tasks.timed import for_timing
from ...util.event_loop import run_sync
from ...util.text import Names, PathLike, listed
from ...util.units import DEFAULT_MARGIN, as_share, duration
from ..candidate_run import CandidateRun, candidate_runs, common_settings
from ..job import Job, Options, open_job
from ..plan import select_cases
from ..prompts import PromptOptions
from ..race.bar import bar_over, race_to_bar
from ..race.schedule import RaceSchedule
from ..run import conclude
from ..saving import save_candidate
from ..task_names import are_given
from .trials import Trials, with_flags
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
        make_folder(Path(job.store).expanduser())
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
        found, notes = _with_kv_cache(job, source, tuner, build, found, margin)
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


def _with_kv_cache(
    job: Job, source: GgufSource, tuner: Tuner, build: knobs.Build, found: Found, margin: float
) -> tuple[Found, list[str]]:
    """Quantise the KV cache further while that is faster and is shown to answer as well. Also return any notes."""
    if not found.is_complete or not knobs.kv_cache_steps(build, knobs.KV_CACHE_TYPES[0]):
        return found, []
    graded = sum(case.has_rules for task in job.tasks for case in task.cases)
    if not margin or graded < fewest_samples(1 - margin):
        return found, [
            "A quantised KV cache was not tried. It can change answers, and the tasks have too few graded cases "
            f"({graded:,}) to show that it is within --margin."
        ]
    safe = found.flags
    for kind in knobs.KV_CACHE_TYPES:
        faster = search(knobs.kv_cache_steps(build, kind), tuner.time, safe)
        if not faster.is_complete or faster.flags == safe:
            return Found(found.flags, faster.is_complete), []
        if found.flags != safe and tuner.rough_speedup(faster.flags) <= tuner.rough_speedup(found.flags):
            break
        race = replace(job, began=time.monotonic(), budget_s=max(0, tuner.spare_s()), fresh=False)
        if doubt := run_sync(_race_for_quality(race, source, faster.flags, margin)):
            note = f"A KV cache of {kind} seems faster, but {doubt}, so it is not chosen."
            return Found(found.flags, is_complete=race.seconds_left() > 0), [note]
        found = faster
    return found, []


async def _race_for_quality(job: Job, source: GgufSource, flags: Flags, margin: float) -> str | None:
    """Hold the flags to the tests that `pick` holds a quant to. Return why they did not pass, or None if they did."""
    rival = with_flags(source, flags)
    rival.candidate = replace(rival.candidate, name=f"{_name(source)}-tuned")
    job = replace(job, sources=[rival, source])
    with open_store(job.store, create=True) as db:
        selections, runs = select_cases(db, job), candidate_runs(db, job)
        schedule = RaceSchedule(db, job, selections)

        async def passes(racers: list[CandidateRun], bar: Bar) -> bool:
            return (await race_to_bar(schedule, racers, runs, None, bar, as_log=False)).ending == "winner"

        doubt = None
        if not await passes(runs, Bar(yardstick=1, margin=margin)):
            doubt = "it is not shown to answer as well"
        elif not await passes(runs[:1], Bar(bar_over(schedule.guessing_score()))):
            doubt = "the tasks cannot show that it answers as well, as the model is not shown to beat guessing"
        conclude(db, job, runs, selections, finished=job.seconds_left() > 0)
    return doubt


def _name(source: GgufSource) -> str:
    return source.candidate.name or source.default_name() or "model"


def _conclude(job: Job, source: GgufSource, tuner: Tuner, found: Found, notes: list[str]) -> Tuning:
    """Confirm what the search has found, or else keep the defaults."""
    verdict = tuner.confirm(found.flags) if found.flags else False
    ending: Ending = "faster" if verdict else "unconfirmed" if found.flags else "no_gain"
    if not verdict and (verdict is None or not found.is_complete):
        ending = "time_budget"
    if ending != "faster" and (earlier := tuner.log.found) and earlier.flags:  # from a search that was cut short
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
    chosen, name = with_flags(source, flags), _name(source)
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
