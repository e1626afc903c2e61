"""Read Inspect logs, as `.json` or `.eval`."""

import re
from collections.abc import Iterator
from contextlib import suppress
from statistics import fmean
from typing import Any

from msgspec import Struct, convert
from msgspec.structs import replace

from ...records import Attempt, Call, Case, Figure, Json, Message, Provenance, Score, ServerInfo, Status, digest
from ...store.runs import RunInfo
from ..bundle_schema import NO_PROMPT, BundleResults
from ..files import Archive, parse_json
from .common import ImportedAttempt, as_score, imported_candidate, reported_figure, single_run, unix_time

_GRADES = {"C": 1.0, "P": 0.5, "I": 0.0, "N": 0.0, "YES": 1.0, "TRUE": 1.0, "NO": 0.0, "FALSE": 0.0}
_SAMPLE = re.compile(r"samples/.+_epoch_\d+(?:/sample)?\.json")
_JOURNAL = re.compile(r"_journal/summaries/\d+\.json")
_STOP_REASONS: dict[str | None, Status] = {"max_tokens": "cut_off", "model_length": "context_overflow"}
_LIMITS: dict[str | None, Status] = {"time": "timeout", "working": "timeout", "context": "context_overflow"}


class _LogPart(Struct):
    text: str = ""
    reasoning: str = ""


class _LogMessage(Struct):
    role: str = "assistant"
    content: str | list[_LogPart] = ""


class _LogChoice(Struct):
    message: _LogMessage
    stop_reason: str | None = None


class _LogOutput(Struct):
    choices: list[_LogChoice] = []


class _LogUsage(Struct):
    input_tokens: int | None = None  # cached ones left out
    output_tokens: int | None = None
    input_tokens_cache_read: int | None = None
    input_tokens_cache_write: int | None = None


class _LogScore(Struct):
    value: Any = None
    explanation: str | None = None


class _ErrorOrLimit(Struct):
    message: str = ""
    type: str | None = None


class _LogSample(Struct):
    id: int | str
    epoch: int = 1
    input: str | list[_LogMessage] = ""
    target: str | list[str] = ""
    output: _LogOutput | None = None
    scores: dict[str, _LogScore] | None = None
    model_usage: dict[str, _LogUsage] = {}
    total_time: float | None = None
    working_time: float | None = None
    error: _ErrorOrLimit | str | None = None
    limit: _ErrorOrLimit | str | None = None
    attachments: dict[str, str] = {}


class _LogSpec(Struct):
    task: str
    model: str
    task_version: int | str = 0
    task_args: Json = {}
    model_base_url: str | None = None
    model_args: Json = {}
    model_generate_config: Json = {}
    solver: str | None = None
    solver_args: Json | None = None
    created: str | None = None


class _LogMetric(Struct):
    value: float | None = None


class _LogScorer(Struct):
    name: str
    metrics: dict[str, _LogMetric] = {}


class _LogResults(Struct):
    scores: list[_LogScorer] = []


class _InspectLog(Struct):
    eval: _LogSpec
    status: str = "started"
    results: _LogResults | None = None
    samples: list[_LogSample] | None = None


def read_json_log(data: bytes) -> list[BundleResults]:
    return [_convert_log(parse_json(data, _InspectLog))]


def read_eval_log(archive: Archive) -> list[BundleResults]:
    names = dict.fromkeys(archive.names)  # of two members with one name, the later is read
    if not (header := next((name for name in ("header.json", "_journal/start.json") if name in names), None)):
        return []
    # Summaries hold no reply, so they come first, and a sample that has a file of its own replaces its summary.
    lists = [name for name in names if name == "summaries.json" or _JOURNAL.fullmatch(name)]
    samples = [sample for name in lists for sample in parse_json(archive.read(name), list[_LogSample])]
    samples += [parse_json(archive.read(name), _LogSample) for name in names if _SAMPLE.fullmatch(name)]
    return [_convert_log(replace(parse_json(archive.read(header), _InspectLog), samples=samples))]


def _convert_log(log: _InspectLog) -> BundleResults:
    spec = log.eval
    served = ServerInfo(runtime=spec.model.partition("/")[0], model=spec.model)
    candidate = imported_candidate(Provenance(tool="inspect"), served, spec.model_generate_config)
    identity = (spec.model_base_url, spec.model_args, spec.solver, spec.solver_args)
    version = str(spec.task_version) + (f"-{digest(spec.task_args)[:6]}" if spec.task_args else "")
    samples = {(len(str(sample.id)), str(sample.id), sample.epoch): sample for sample in log.samples or ()}
    scorers = [scorer.name for scorer in log.results.scores] if log.results else []
    attempts = [_convert_sample(samples[key], spec.model, scorers) for key in sorted(samples)]
    note = "" if log.status == "success" else f"The log's status is {log.status}."
    info = RunInfo(note=note, reported=(*_reported_figures(log),))
    return single_run(candidate, identity, (spec.task, version), unix_time(spec.created), info, attempts)


def _reported_figures(log: _InspectLog) -> Iterator[Figure]:
    for scorer in log.results.scores if log.results else ():
        values = {name: metric.value for name, metric in scorer.metrics.items() if metric.value is not None}
        # The standard error belongs to the mean, which Inspect lists first.
        error = values.pop("stderr") if "stderr" in values and next(iter(values)) in ("accuracy", "mean") else None
        for name, value in values.items():
            yield reported_figure(f"{scorer.name}, reported {name}", value, error, is_share=as_score(value) is not None)
            error = None


def _convert_sample(sample: _LogSample, model: str, scorers: list[str]) -> ImportedAttempt:
    given = [_LogMessage("user", sample.input)] if isinstance(sample.input, str) else sample.input
    turns = [{"role": turn.role, "content": _text_and_reasoning(turn, sample)[0]} for turn in given]
    messages = tuple(convert(turn, Message) for turn in turns if turn["role"] in ("system", "user", "assistant"))
    expected = sample.target if isinstance(sample.target, str) else " | ".join(sample.target)
    case = Case(id=str(sample.id), messages=messages or NO_PROMPT, expected=expected or None)
    attempt = _convert_attempt(sample, model)
    score = Score(None, attempt.detail) if attempt.status == "error" else _convert_score(sample.scores or {}, scorers)
    if sample.epoch < 1:
        raise ValueError(f"sample {sample.id} has the epoch {sample.epoch}")
    return ImportedAttempt(case, sample.epoch - 1, attempt, score)


def _text_and_reasoning(message: _LogMessage, sample: _LogSample) -> tuple[str, str]:
    def resolve_attachment(text: str) -> str:
        return sample.attachments.get(text.removeprefix("attachment://"), text) if "://" in text else text

    parts = [_LogPart(message.content)] if isinstance(message.content, str) else message.content
    text = "\n".join(resolve_attachment(part.text) for part in parts if part.text)
    return text, "\n".join(resolve_attachment(part.reasoning) for part in parts if part.reasoning)


def _convert_attempt(sample: _LogSample, model: str) -> Attempt:
    choice = sample.output.choices[0] if sample.output and sample.output.choices else _LogChoice(_LogMessage())
    reply, reasoning = _text_and_reasoning(choice.message, sample)
    limit = sample.limit.type if isinstance(sample.limit, _ErrorOrLimit) else sample.limit
    status = _LIMITS.get(limit, "cut_off") if limit else _STOP_REASONS.get(choice.stop_reason, "completed")
    detail = f"it reached its {limit} limit" if limit else ""
    if sample.error:
        status, detail = "error", sample.error if isinstance(sample.error, str) else sample.error.message
    wall_s, calls = sample.working_time or sample.total_time, []
    if usage := sample.model_usage.get(model):  # any other model in the log is a grader
        cached, written = usage.input_tokens_cache_read, usage.input_tokens_cache_write
        prompt = None if usage.input_tokens is None else usage.input_tokens + (cached or 0) + (written or 0)
        output = usage.output_tokens
        calls.append(Call(wall_s=wall_s or 0, prompt_tokens=prompt, cached_tokens=cached, output_tokens=output))
    return Attempt(status=status, reply=reply, reasoning=reasoning, calls=tuple(calls), wall_s=wall_s, detail=detail)


def _convert_score(grades: dict[str, _LogScore], scorers: list[str]) -> Score:
    """Return the score that the log's first scorer gave. The other scorers' values become its parts."""
    if not grades:
        return Score(None, "not graded")
    name = next((scorer for scorer in scorers if scorer in grades), next(iter(grades)))
    parts = {scorer: value for scorer, grade in grades.items() if (value := _score_value(grade.value)) is not None}
    if (value := parts.get(name)) is None:
        return Score(None, f"{name} gave no value from 0 to 1", parts)
    reason = f"{name}: {grades[name].explanation or value}" if value < 1 else ""
    return Score(value, reason, parts if len(parts) > 1 else {})


def _score_value(value: object) -> float | None:
    """Convert an Inspect value to a number from 0 to 1, or None. A list or a dict gives the mean of its values."""
    if isinstance(value, dict | list):
        parts = map(_score_value, value.values() if isinstance(value, dict) else value)
        known = [part for part in parts if part is not None]
        return fmean(known) if known and len(known) == len(value) else None
    if isinstance(value, str):
        with suppress(ValueError):
            return as_score(float(value))
        return _GRADES.get(value.upper())
    return as_score(value)
