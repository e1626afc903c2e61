"""Time one candidate under other flags. Each trial starts a server and asks no case twice, so no cache flatters it."""

import asyncio
import time
import zlib
from collections.abc import Callable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from ...analysis.measurement import was_disturbed
from ...errors import ServerError, UsageError
from ...executor import ExecutorOptions, LocalExecutor, open_executor
from ...machine.slots import Demand
from ...models.memory import estimate_memory
from ...models.sources.gguf import GgufSource
from ...records import Attempt, Case, Settings, Task
from ...records.candidate import UNKNOWN
from ...records.tuning import Flags, ReplyTime, Trial
from ...store.runs import RunInfo
from ...util.event_loop import run_sync
from ...util.units import gigabytes
from ..job import Job
from ..sweep import refuse_handicapped

_OPENING = 12  # characters, in which rounding seldom changes a reply
_ESTIMATE_ERROR = 1.1  # flags that are estimated to take this much more than the limit are not even started


class Question(NamedTuple):
    """A case to time, with the sampling seed that it gets in every trial."""

    task: Task
    case: Case
    seed: int


def name_of(source: GgufSource) -> str:
    return source.candidate.name or source.default_name() or "model"


def with_flags(source: GgufSource, flags: Flags, fallback: Settings = Settings()) -> GgufSource:
    """Return the source with more arguments for its server, and with any settings of `fallback` that it lacks."""
    settings = source.candidate.settings.over(fallback)
    arguments = (*(settings.server_args or ()), *flags)
    return type(source)(replace(source.candidate, settings=replace(settings, server_args=arguments or None)))


class Trials:
    """Runs the trials of one job, within its budget and a limit on memory."""

    def __init__(self, job: Job, source: GgufSource, max_memory_bytes: int | None) -> None:
        self._job, self._source, self._max_memory_bytes = job, source, max_memory_bytes
        self.served = UNKNOWN  # as the last server described itself
        self.untimed = ""  # the latest reason why a case could not be timed

    def run(
        self,
        flags: Flags,
        questions: Sequence[Question],
        limits: Settings,
        is_enough: Callable[[Trial], bool] = lambda _: False,
    ) -> Trial | None:
        """Time the questions in order, until the trial so far `is_enough`. Return None if the budget ends first.

        `limits` are those on waiting. Flags that fail give a trial that says why. If the defaults fail, this raises.
        """
        source, began = with_flags(self._source, flags, limits), time.monotonic()
        if self._job.seconds_left() <= 0:
            return None
        self._job.progress.begin(" ".join(flags) or "The defaults", len(questions))
        try:
            self._check_estimate(source)
            trial = run_sync(self._time(source, Trial(flags), questions, is_enough))
            self._check_memory(trial.peak_bytes)
        except TimeoutError:
            return None
        except ServerError as error:
            if not flags:
                raise
            cause = "it ran out of memory" if "run out of memory" in str(error) else str(error).partition(". ")[0]
            trial = Trial(flags, failure=cause[:1].lower() + cause[1:200].rstrip("."))
        finally:
            self._job.progress.end()
        return replace(trial, seconds=time.monotonic() - began)

    async def _time(
        self, source: GgufSource, trial: Trial, questions: Sequence[Question], is_enough: Callable[[Trial], bool]
    ) -> Trial:
        options = ExecutorOptions(Demand(1, timed=True, has_images=self._job.has_images))
        async with asyncio.timeout(self._job.seconds_left()), open_executor(source, options, "") as executor:
            await executor.probe()  # its short reply is the warmup
            refuse_handicapped(executor)
            self.served = executor.info
            await executor.start_meter()
            for question in questions:
                trial = replace(trial, replies=(*trial.replies, await self._ask(executor, question)))
                if is_enough(trial):
                    break
                self._job.progress.advance()
            info = await executor.read_meter()
            return replace(
                trial, peak_bytes=_peak_bytes(info), was_disturbed=was_disturbed(info.footprint, info.machine)
            )

    async def _ask(self, executor: LocalExecutor, question: Question) -> ReplyTime | None:
        if reason := await executor.prepare(question.task, [question.case]):
            raise UsageError(f"{self._source.candidate.source} cannot be timed on a task: {reason}")
        attempt = await executor.solve(*question)
        if not executor.is_alive:
            raise ServerError("The server ended during the run")
        if not (reply := _reply_time(attempt)):
            self.untimed = attempt.detail or "it had to be sent again"
        return reply

    def _check_estimate(self, source: GgufSource) -> None:
        if self._max_memory_bytes:
            estimate = estimate_memory(source.weights(), source.candidate.settings)
            if not estimate.is_rough and estimate.total_bytes > _ESTIMATE_ERROR * self._max_memory_bytes:
                self._check_memory(estimate.total_bytes)

    def _check_memory(self, peak_bytes: int | None) -> None:
        if self._max_memory_bytes and not peak_bytes:
            raise UsageError("The server's memory cannot be measured on this machine. Leave out --max-memory.")
        if peak_bytes and peak_bytes > (self._max_memory_bytes or peak_bytes):
            raise ServerError(
                f"It takes {gigabytes(peak_bytes)} of memory, which is over --max-memory. "
                "Lower --context, give --kv-cache q8_0, or take a smaller quant: `tryouts fit` shows what each takes."
            )


def _reply_time(attempt: Attempt) -> ReplyTime | None:
    """Return how long a reply took, or the part of it that came before the deadline. None if that says nothing."""
    if attempt.status not in ("completed", "timeout") or not attempt.calls or attempt.calls[0].retries:
        return None
    call = attempt.calls[0]
    first_token_s, tokens = call.first_token_s or call.wall_s, call.output_tokens or call.chunks
    read = (call.prompt_tokens or 0) - (call.cached_tokens or 0)
    opening = zlib.crc32((attempt.reasoning + attempt.reply)[:_OPENING].encode(errors="replace"))
    return ReplyTime(first_token_s, call.wall_s - first_token_s, max(0, tokens - 1), read, opening)


def _peak_bytes(info: RunInfo) -> int | None:
    """Return RAM and VRAM together, or None if either is unknown."""
    ram, vram = info.footprint.ram, info.footprint.vram
    is_known = vram or not (info.machine and info.machine.gpus)
    return ram.peak_bytes + (vram.peak_bytes if vram else 0) if ram and is_known else None
