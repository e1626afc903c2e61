"""Compute each candidate's speed and memory under each condition, from the attempts that `tryouts speed` stored."""

import re
from collections import Counter
from collections.abc import Container, Iterator, Sequence
from itertools import groupby

import msgspec
from msgspec.structs import replace

from ..records import Attempt, Call, ServerInfo, Status
from ..records.machine import Footprint, Machine
from ..records.task import without_timing
from ..stats.descriptive import Spread, spread
from ..stats.parity import Parity, Prefill, parity
from ..store.candidates import StoredCandidate, select_candidates, stored_candidates
from ..store.database import DEFAULT_STORE, Database, StorePath, open_store
from ..store.runs import Condition, RunInfo, read_run_attempts, read_runs
from ..store.speed import read_case_attempts, read_timing_runs, tasks_run_for_speed
from ..store.tasks import StoredTask, select_tasks, stored_tasks
from ..util.text import Names

_FEW_TOKENS = 16  # a prefill of so few takes about as long as one of a single token
_NOISY_DECODE, _NOISY_FIRST_TOKEN, _JITTER_S = 0.1, 0.2, 0.005
_BUSY_SHARE = 0.2  # of the cores
_TIMINGS = (
    *("wall_s", "ttft_s", "first_answer_s"),
    *("prefill_tps", "decode_tps", "total_tps", "throughput_tps", "joules_per_token"),
)
_RECALLING = re.compile(r"ngram-(?:mod|cache)(?![\w-])")  # llama.cpp's drafts from the text of earlier requests


class Measurement(msgspec.Struct, frozen=True, kw_only=True):
    """One candidate's speed and memory under one condition.

    Times and rates are those of each stream, unless a field says otherwise. An unknown figure is None.
    """

    candidate: str
    runtime: str | None
    condition: Condition
    statuses: dict[Status, int]
    timed: int  # the attempts that the figures rest on
    prompt_tokens: float | None  # the three counts are medians
    cached_tokens: float | None
    output_tokens: float | None
    wall_s: Spread | None = None  # of the whole request
    ttft_s: Spread | None  # time to the first token, of reasoning or of the answer
    first_answer_s: Spread | None
    prefill_tps: Spread | None  # of all streams: tokens that were not cached, over the wait for the first token
    prefill_estimated: bool  # the server reports no cached count, so only text that is new to it is counted
    decode_tps: Spread | None
    total_tps: Spread | None  # output tokens over the whole request
    throughput_tps: Spread | None  # the same, of all streams together
    footprint: Footprint
    joules_per_token: float | None
    machine: Machine | None
    note: str
    parity: Parity | None = None  # whether the others under this condition did the same work; None if there are none
    flags: tuple[str, ...] = ()  # reasons to doubt the figures


def measurements(store: StorePath = DEFAULT_STORE, *, candidates: Names = (), tasks: Names = ()) -> list[Measurement]:
    """Read the latest stored timing of each candidate under each condition, or only those of these tasks' prompts."""
    with open_store(store) as db:
        found = read_measurements(db, select_candidates(db, candidates))
        wanted = {without_timing(task.name) for task in select_tasks(db, tasks)}
    return [each for each in found if not tasks or each.condition.task in wanted]


def compared_timings(store: StorePath, candidates: Names, tasks: Names) -> list[Measurement]:
    """Read the timings of those tasks on which two or more of the candidates were timed."""
    found = measurements(store, candidates=candidates, tasks=tasks)
    return [each for each in found if each.condition.task and each.parity]


def was_disturbed(footprint: Footprint, machine: Machine | None) -> bool:
    """Return whether other programs kept enough of the CPU busy to spoil a timing."""
    return (footprint.background_cores or 0) > _BUSY_SHARE * ((machine and machine.cores) or 1)


def recalls_replies(served: ServerInfo) -> bool:
    """Return whether the server is known to write a reply faster because it has written it before."""
    return any(map(_RECALLING.search, served.arguments or ()))


def read_measurements(
    db: Database, candidates: Sequence[StoredCandidate], runs: Container[int] | None = None
) -> list[Measurement]:
    """Return the latest timings by condition and candidate. Parity is among those that were given the condition."""
    found: dict[Condition, dict[int, Measurement]] = {}
    everyone, shown = stored_candidates(db), {stored.label for stored in candidates}
    run_for_speed = tasks_run_for_speed(db) if runs is None else ()
    for_speed = [task for id, task in stored_tasks(db).items() if id in run_for_speed and task.label == task.name]
    for stored in candidates:
        # A timing that is shown under its own name is not shown again for the others that it counts for.
        owners = [id for id in stored.timed_with if everyone[id].label not in shown - {stored.label}]
        timings = [run for id in (stored.id, *owners) for run in read_timing_runs(db, id)]
        for run in sorted(timings, key=lambda run: (everyone[run.candidate].label != stored.label, -run.id)):
            condition = run.info.condition
            if not condition or stored.id in found.get(condition, {}) or (runs is not None and run.id not in runs):
                continue
            if attempts := read_run_attempts(db, run.candidate, run.id):
                found.setdefault(condition, {})[stored.id] = _measure(stored, run.info, attempts)
        for timing in (timing for task in for_speed for timing in _measure_results(db, stored, task)):
            found.setdefault(timing.condition, {}).setdefault(stored.id, timing)
    compared = []
    for condition in sorted(found, key=_sort_key):
        work = {id: Prefill(one.prompt_tokens, one.cached_tokens) for id, one in found[condition].items() if one.timed}
        asked = [work.get(id) for id in found[condition]]
        status = parity(asked) if len(asked) > 1 else None
        compared += [replace(timing, parity=status) for timing in found[condition].values()]
    return compared


def _sort_key(condition: Condition) -> tuple[str, int, int, str, int, str]:
    prompt_size = {"short": 0, "long": 2}.get(condition.prompt, 1)
    by_number = re.sub(r"\d+", lambda digits: digits[0].zfill(12), condition.prompt)
    return condition.task, condition.concurrency, condition.depth, condition.cache, prompt_size, by_number


def _measure_results(db: Database, stored: StoredCandidate, task: StoredTask) -> Iterator[Measurement]:
    """Yield the figures of each case that `tryouts run` has put to a candidate. Its prompts went as they are."""
    infos = {run.id: run.info for run in read_runs(db, stored.id)}
    for case, results in groupby(read_case_attempts(db, stored.id, task.id), lambda result: result[0]):
        _, run_ids, attempts = zip(*results, strict=True)
        condition = Condition(task=task.name, prompt=case, depth=0, cache="warm", concurrency=1)
        on_one_machine = [attempt for attempt in attempts if attempt.machine == attempts[0].machine]
        yield _measure(stored, replace(infos[max(run_ids)], condition=condition), dict(enumerate(on_one_machine)))


def _measure(stored: StoredCandidate, run: RunInfo, attempts: dict[int, Attempt]) -> Measurement:
    """Compute the figures of one timed run from its attempts, which are given by repeat."""
    condition, served = run.condition, stored.candidate.served
    assert condition and served
    streams = condition.concurrency
    timed = {repeat: attempt for repeat, attempt in attempts.items() if not _why_not_timed(attempt, streams)}
    calls = [attempt.calls[0] for attempt in timed.values()]
    grouped = ([timed[repeat] for repeat in wave] for _, wave in groupby(timed, lambda repeat: repeat // streams))
    waves = [wave for wave in grouped if len(wave) == streams]  # the attempts of a wave ran side by side
    footprint = run.footprint if timed else Footprint()
    output = _output_tokens(calls) if len(timed) == len(attempts) else None
    found = Measurement(
        candidate=stored.label,
        runtime=served.runtime,
        condition=condition,
        statuses=dict(Counter(attempt.status for attempt in attempts.values())),
        timed=len(timed),
        prompt_tokens=_median([call.prompt_tokens for call in calls]),
        cached_tokens=_median([call.cached_tokens for call in calls]),
        output_tokens=_median([call.output_tokens for call in calls]),
        wall_s=spread(call.wall_s for call in calls),
        ttft_s=spread(call.first_token_s for call in calls),
        first_answer_s=spread(call.first_answer_s for call in calls),
        prefill_tps=spread(map(_prefill_tps, waves)),
        prefill_estimated=any(call.cached_tokens is None or not call.prompt_tokens for call in calls),
        decode_tps=spread(call.decode_tps for call in calls),
        total_tps=spread(_output_tps([call]) for call in calls),
        throughput_tps=spread(_output_tps([attempt.calls[0] for attempt in wave]) for wave in waves),
        footprint=footprint,
        joules_per_token=footprint.energy_j / output if footprint.energy_j and output and not run.is_timed else None,
        machine=run.machine,
        note=run.note,
    )
    if served.handicap:  # the raw timings stay in the attempts
        withheld = f"its speed is not shown, since {served.handicap}"
        return replace(found, **dict.fromkeys(_TIMINGS), flags=(withheld,))
    left_out = Counter(filter(None, (_why_not_timed(attempt, streams) for attempt in attempts.values())))
    flags = [f"{count} of {len(attempts)} attempts are left out: {reason}" for reason, count in left_out.items()]
    flags += [*_doubt_flags(found, [*timed.values()]), *_noise_flags(found)]
    if timed and streams > (served.slots or streams):
        flags.append(f"it has {served.slots} slots, so streams waited for their first token; raise --slots")
    if condition.task and recalls_replies(served):
        flags.append("it drafts from its earlier replies, so only the first time that it is asked a prompt is true")
    return replace(found, flags=(*dict.fromkeys(flags), *served.notes))


def _why_not_timed(attempt: Attempt, streams: int) -> str | None:
    """Return why an attempt's timing cannot be used, or None if it can."""
    if attempt.status == "skipped":
        return f"{attempt.detail[:200]}; raise --context or lower --depth"
    if attempt.status not in ("completed", "cut_off") or not attempt.calls:
        return f"{attempt.status} ({attempt.detail[:200]})"
    if (call := attempt.calls[0]).retries:  # a retry may find its prompt cached, or the server busy with the first try
        return "they had to be sent again"
    if not call.chunks:
        return "the reply was empty"
    if call.concurrency > streams:
        return "other requests ran beside them"
    return None if call.concurrency == streams else "fewer streams ran than were asked for"


def _prefill_tps(wave: Sequence[Attempt]) -> float | None:
    """Return the uncached prompt tokens of simultaneous attempts, over the longest wait for a first token."""
    waits = [attempt.ttft_s for attempt in wave if attempt.ttft_s]
    tokens = [_uncached_tokens(attempt) for attempt in wave]
    return sum(tokens) / max(waits) if len(waits) == len(wave) and min(tokens) >= _FEW_TOKENS else None


def _uncached_tokens(attempt: Attempt) -> int:
    call = attempt.calls[0]
    if call.prompt_tokens and call.cached_tokens is not None:
        return call.prompt_tokens - call.cached_tokens
    return int(attempt.solver.get("new_tokens", 0))


def _output_tps(together: Sequence[Call]) -> float | None:
    """Return the output tokens of simultaneous calls, over the time that the slowest took."""
    tokens = _output_tokens(together)
    return tokens / max(call.wall_s for call in together) if tokens else None


def _output_tokens(calls: Sequence[Call]) -> int | None:
    counts = [call.output_tokens for call in calls]
    return None if None in counts else sum(filter(None, counts))


def _median(counts: Sequence[int | None]) -> float | None:
    return found.median if (found := spread(counts)) else None


def _doubt_flags(found: Measurement, timed: Sequence[Attempt]) -> Iterator[str]:
    """Yield reasons to doubt what the server reported."""
    for attempt in timed:
        call = attempt.calls[0]
        yield from call.notes
        if call.output_tokens is None:
            yield "a reply came with no token counts, so its rates are unknown"
        elif call.chunks < 2:
            yield "a reply came in one piece, so its decoding could not be timed"
        if call.prompt_tokens and call.cached_tokens is not None and "new_tokens" in attempt.solver:
            cacheable = max(0, call.prompt_tokens - attempt.solver["new_tokens"])
            if call.cached_tokens > cacheable + _FEW_TOKENS:
                yield "the server reports cache hits on text that it had never seen"
            elif found.condition.cache == "warm" and call.cached_tokens < cacheable / 2:
                yield "the prefix was not always in the server's cache"
    asked = 0 if found.condition.task or not timed else timed[0].max_tokens or 0
    if found.output_tokens and found.output_tokens < asked / 2:
        yield f"a short sample: replies had {found.output_tokens:.0f} of the {asked} tokens asked for"


def _noise_flags(found: Measurement) -> Iterator[str]:
    """Yield signs that the timings varied, or that the machine was busy or slowed."""
    if found.condition.concurrency == 1:  # streams that take turns differ by design
        if (decode := found.decode_tps) and (decode.stdev or 0) > _NOISY_DECODE * decode.median:
            yield f"noisy: the decode rate varies by over {_NOISY_DECODE:.0%}"
        if (wait := found.ttft_s) and (wait.stdev or 0) > _NOISY_FIRST_TOKEN * wait.median + _JITTER_S:
            yield f"noisy: the time to first token varies by over {_NOISY_FIRST_TOKEN:.0%}"
    elif (total := found.throughput_tps) and (total.stdev or 0) > _NOISY_DECODE * total.median:
        yield f"noisy: the throughput varies by over {_NOISY_DECODE:.0%}"
    if found.timed and (machine := found.machine) and found.footprint.ram:  # the server is on this machine
        if was_disturbed(found.footprint, machine):
            yield f"noisy: other programs used over {_BUSY_SHARE:.0%} of the CPU"
        if machine.throttled:
            yield "noisy: the machine was slowed by heat"
        if machine.power == "battery":
            yield "the machine ran on its battery"
