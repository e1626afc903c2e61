"""Inspect logs, as `.json` or `.eval`."""

import re
from collections.abc import Iterator
from contextlib import suppress
from statistics import fmean
from typing import Any

from msgspec import Struct, convert
from msgspec.structs import replace

from ...records import Attempt, Call, Case, Figure, Json, Message, Provenance, Score, ServerInfo, Status, digest
from ...store.runs import RunInfo
from ..bundle_schema import NO_PROMPT, Sent
from ..files import Archive, decode
from .common import Tried, candidate_of, reported, sent_run, share, unix_time

_GRADES = {"C": 1.0, "P": 0.5, "I": 0.0, "N": 0.0, "YES": 1.0, "TRUE": 1.0, "NO": 0.0, "FALSE": 0.0}
_SAMPLE = re.compile(r"samples/.+_epoch_\d+(?:/sample)?\.json")
_JOURNAL = re.compile(r"_journal/summaries/\d+\.json")
_ENDINGS: dict[str | None, Status] = {"max_tokens": "cut_off", "model_length": "context_overflow"}
_LIMITS: dict[str | None, Status] = {"time": "timeout", "working": "timeout", "context": "context_overflow"}


class _Part(Struct):
    text: str = ""
    reasoning: str = ""


class _Message(Struct):
    role: str = "assistant"
    content: str | list[_Part] = ""


class _Choice(Struct):
    message: _Message
    stop_reason: str | None = None


class _Output(Struct):
    choices: list[_Choice] = []


class _Usage(Struct):
    input_tokens: int | None = None  # cached ones left out
    output_tokens: int | None = None
    input_tokens_cache_read: int | None = None
    input_tokens_cache_write: int | None = None


class _Grade(Struct):
    value: Any = None
    explanation: str | None = None


class _Trouble(Struct):
    message: str = ""
    type: str | None = None


class _Sample(Struct):
    id: int | str
    epoch: int = 1
    input: str | list[_Message] = ""
    target: str | list[str] = ""
    output: _Output | None = None
    scores: dict[str, _Grade] | None = None
    model_usage: dict[str, _Usage] = {}
    total_time: float | None = None
    working_time: float | None = None
    error: _Trouble | str | None = None
    limit: _Trouble | str | None = None
    attachments: dict[str, str] = {}


class _Eval(Struct):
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


class _Metric(Struct):
    value: float | None = None


class _Scorer(Struct):
    name: str
    metrics: dict[str, _Metric] = {}


class _Results(Struct):
    scores: list[_Scorer] = []


class _Log(Struct):
    eval: _Eval
    status: str = "started"
    results: _Results | None = None
    samples: list[_Sample] | None = None


def from_json(data: bytes) -> list[Sent]:
    return [_run(decode(data, _Log))]


def from_archive(archive: Archive) -> list[Sent]:
    names = dict.fromkeys(archive.names)  # of two members with one name, the later is read
    if not (header := next((name for name in ("header.json", "_journal/start.json") if name in names), None)):
        return []
    # Summaries hold no reply, so they stand only for samples that are not there whole.
    lists = [name for name in names if name == "summaries.json" or _JOURNAL.fullmatch(name)]
    samples = [sample for name in lists for sample in decode(archive.read(name), list[_Sample])]
    samples += [decode(archive.read(name), _Sample) for name in names if _SAMPLE.fullmatch(name)]
    return [_run(replace(decode(archive.read(header), _Log), samples=samples))]


def _run(log: _Log) -> Sent:
    spec = log.eval
    served = ServerInfo(runtime=spec.model.partition("/")[0], model=spec.model)
    candidate = candidate_of(Provenance(tool="inspect"), served, spec.model_generate_config)
    identity = (spec.model_base_url, spec.model_args, spec.solver, spec.solver_args)
    version = str(spec.task_version) + (f"-{digest(spec.task_args)[:6]}" if spec.task_args else "")
    samples = {(len(str(each.id)), str(each.id), each.epoch): each for each in log.samples or ()}
    scorers = [each.name for each in log.results.scores] if log.results else []
    tried = [_tried(samples[key], spec.model, scorers) for key in sorted(samples)]
    note = "" if log.status == "success" else f"The log's status is {log.status}."
    circumstances = RunInfo(note=note, reported=(*_figures(log),))
    return sent_run(candidate, identity, (spec.task, version), unix_time(spec.created), circumstances, tried)


def _figures(log: _Log) -> Iterator[Figure]:
    for scorer in log.results.scores if log.results else ():
        values = {name: each.value for name, each in scorer.metrics.items() if each.value is not None}
        # One standard error is that of the mean, which Inspect lists first.
        error = values.pop("stderr") if "stderr" in values and next(iter(values)) in ("accuracy", "mean") else None
        for name, value in values.items():
            yield reported(f"{scorer.name}, reported {name}", value, error, is_share=share(value) is not None)
            error = None


def _tried(sample: _Sample, model: str, scorers: list[str]) -> Tried:
    given = [_Message("user", sample.input)] if isinstance(sample.input, str) else sample.input
    turns = [each for each in given if each.role in ("system", "user", "assistant")]
    messages = tuple(convert({"role": each.role, "content": _texts(each, sample)[0]}, Message) for each in turns)
    expected = sample.target if isinstance(sample.target, str) else " | ".join(sample.target)
    case = Case(id=str(sample.id), messages=messages or NO_PROMPT, expected=expected or None)
    attempt = _attempt(sample, model)
    score = Score(None, attempt.detail) if attempt.status == "error" else _score(sample.scores or {}, scorers)
    if sample.epoch < 1:
        raise ValueError(f"sample {sample.id} has the epoch {sample.epoch}")
    return Tried(case, sample.epoch - 1, attempt, score)


def _texts(message: _Message, sample: _Sample) -> tuple[str, str]:
    """Its text and its reasoning."""

    def attached(text: str) -> str:
        return sample.attachments.get(text.removeprefix("attachment://"), text) if "://" in text else text

    parts = [_Part(message.content)] if isinstance(message.content, str) else message.content
    text, reasoning = ([each.text for each in parts], [each.reasoning for each in parts])
    return "\n".join(map(attached, filter(None, text))), "\n".join(map(attached, filter(None, reasoning)))


def _attempt(sample: _Sample, model: str) -> Attempt:
    choice = sample.output.choices[0] if sample.output and sample.output.choices else _Choice(_Message())
    reply, reasoning = _texts(choice.message, sample)
    limit = sample.limit.type if isinstance(sample.limit, _Trouble) else sample.limit
    status = _LIMITS.get(limit, "cut_off") if limit else _ENDINGS.get(choice.stop_reason, "completed")
    detail = f"it reached its {limit} limit" if limit else ""
    if sample.error:
        status, detail = "error", sample.error if isinstance(sample.error, str) else sample.error.message
    wall_s, calls = sample.working_time or sample.total_time, []
    if usage := sample.model_usage.get(model):  # any other model there is a grader
        cached, written = usage.input_tokens_cache_read, usage.input_tokens_cache_write
        prompt = None if usage.input_tokens is None else usage.input_tokens + (cached or 0) + (written or 0)
        calls = [
            Call(wall_s=wall_s or 0, prompt_tokens=prompt, cached_tokens=cached, output_tokens=usage.output_tokens)
        ]
    return Attempt(status=status, reply=reply, reasoning=reasoning, calls=tuple(calls), wall_s=wall_s, detail=detail)


def _score(grades: dict[str, _Grade], scorers: list[str]) -> Score:
    """By the log's first scorer. The others are its parts."""
    if not grades:
        return Score(None, "not graded")
    name = next((each for each in scorers if each in grades), next(iter(grades)))
    parts = {each: value for each, grade in grades.items() if (value := _value(grade.value)) is not None}
    if (value := parts.get(name)) is None:
        return Score(None, f"{name} gave no value from 0 to 1", parts)
    return Score(
        value,
        f"{name}: {grades[name].explanation or value}" if value < 1 else "",
        parts if parts.keys() - {name} else {},
    )


def _value(value: object) -> float | None:
    if isinstance(value, dict | list):
        known = [
            each
            for part in (value.values() if isinstance(value, dict) else value)
            if (each := _value(part)) is not None
        ]
        return fmean(known) if known and len(known) == len(value) else None
    if isinstance(value, str):
        with suppress(ValueError):
            return share(float(value))
        return _GRADES.get(value.upper())
    return share(value)
