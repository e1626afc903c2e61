"""Read the results and samples of lm-evaluation-harness."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from msgspec import Struct, convert, field
from msgspec.structs import replace

from ...records import Attempt, Case, Figure, Json, Message, Provenance, Score, ServerInfo
from ...store.runs import RunInfo
from ...util.text import as_text
from ..bundle_schema import BundleResults
from ..files import parse_json, parse_json_lines, read_as_utf8
from .common import ImportedAttempt, as_score, imported_candidate, reported_figure, single_run

_TIME = r"\d{4}-\d\d-\d\dT\d\d-\d\d-\d\d(?:\.\d+)?"
_SAMPLES = re.compile(rf"samples_(.+)_({_TIME})\.jsonl")
_NOT_SCORES = re.compile(r"perplexity|bits_per_byte|bleu|chrf|^ter$|brier|mcc|bypass")


class _LmEvalConfig(Struct, frozen=True):
    model: str | None = None
    model_args: str | Json | None = None
    gen_kwargs: str | Json | None = None


class _LmEvalResults(Struct):
    results: dict[str, Json]
    config: _LmEvalConfig = _LmEvalConfig()
    model_name: str | None = None
    date: float | None = None
    lm_eval_version: str | None = None
    chat_template_sha: str | None = None
    system_instruction_sha: str | None = None
    versions: Json = {}
    group_subtasks: dict[str, list[str]] = {}
    higher_is_better: dict[str, Json | None] = {}
    shots: dict[str, int | None] = field(name="n-shot", default={})
    sizes: dict[str, dict[str, int | None]] = field(name="n-samples", default={})


class _LmEvalSample(Struct):
    doc_id: int | str
    target: Any = None
    arguments: dict[str, Json] | list[list[Any]] = {}
    resps: list[Any] = []
    filtered_resps: list[Any] = []
    filter: str = "none"


def is_samples_file(path: Path) -> bool:
    return bool(_SAMPLES.fullmatch(path.name))


def from_samples(path: Path) -> Iterator[BundleResults]:
    """Read the results file beside a samples file, since only the results file names the model."""
    when = _SAMPLES.findall(path.name)[0][1]
    for results in sorted(path.parent.glob(f"*_{when}.json")):
        return from_results(results)
    raise ValueError(f"results_{when}.json, which names the model, must be beside it")


def from_results(path: Path) -> Iterator[BundleResults]:
    """Yield a run for each task and filter in a results file, with the samples that lie beside it."""
    results = parse_json(read_as_utf8(path), _LmEvalResults)
    config = results.config
    served = ServerInfo(
        runtime=config.model or "lm-eval",
        model=results.model_name or config.model or "",
        build=results.lm_eval_version,
        template_sha256=results.chat_template_sha,
    )
    candidate = imported_candidate(Provenance(tool="lm-eval"), served, {"gen_kwargs": config.gen_kwargs})
    identity = (config.model_args, results.system_instruction_sha)  # only hashed, since it may hold a key
    named = ((_SAMPLES.fullmatch(file.name), file) for file in path.parent.iterdir())
    files = {found[1]: file for found, file in named if found and path.stem.endswith(found[2]) and file.is_file()}
    for task, figures in results.results.items():
        by_filter, metrics = defaultdict[str, list[ImportedAttempt]](list), _score_metrics(results, task)
        for line in parse_json_lines(files[task], Json) if task in files else ():
            sample = convert(line, _LmEvalSample, strict=False)
            by_filter[sample.filter].append(_convert_sample(sample, line, metrics))
        filters = dict.fromkeys([*(key.partition(",")[2] for key in figures if "," in key), *by_filter])
        shots = results.shots.get(task)
        version = str(results.versions.get(task) or "") + (f"-{shots}shot" if shots else "")
        for name in filters:  # each filter reads the replies in its own way, so each is a task
            info = RunInfo(reported=(*_reported_figures(results, task, name, len(by_filter[name])),))
            label = task if len(filters) == 1 else f"{task},{name}"
            yield single_run(candidate, identity, (label, version), results.date or 0, info, by_filter[name])


def _score_metrics(results: _LmEvalResults, task: str) -> list[str]:
    """Return the names of the task's metrics that run from 0 for the worst to 1 for the best."""
    directions = results.higher_is_better.get(task) or {}
    names = dict.fromkeys([*directions, *(key.partition(",")[0] for key in results.results[task] if "," in key)])
    return [name for name in names if directions.get(name) is not False and not _NOT_SCORES.search(name)]


def _reported_figures(results: _LmEvalResults, task: str, filter: str, sampled: int) -> Iterator[Figure]:
    figures, size = results.results[task], results.sizes.get(task, {}).get("effective")
    note = ""
    if results.group_subtasks.get(task):
        note = "over a group of lm-eval's tasks."
    elif size and sampled < size:
        note = f"{sampled:,} of its {size:,} samples came with it."
    for key, value in figures.items():
        metric, _, of_filter = key.partition(",")
        if of_filter == filter and not metric.endswith("_stderr") and isinstance(value, int | float):
            is_share = metric in _score_metrics(results, task) and as_score(value) is not None
            figure = reported_figure(metric, value, figures.get(f"{metric}_stderr,{filter}"), is_share=is_share)
            yield replace(figure, cases=size, note=note)


def _convert_sample(sample: _LmEvalSample, line: Json, metrics: list[str]) -> ImportedAttempt:
    given = sample.arguments
    requests = [list(request.values()) for request in given.values()] if isinstance(given, dict) else given
    prompt = as_text(requests[0][0]) if requests and requests[0] else ""
    expected = None if sample.target is None else as_text(sample.target)
    case = Case(id=str(sample.doc_id), messages=(Message("user", prompt),), expected=expected)
    parts = {name: value for name in metrics if (value := as_score(line.get(name))) is not None}
    if not parts:
        score = Score(None, "none of its metrics is a share from 0 to 1")
    else:
        name, value = next(iter(parts.items()))
        score = Score(value, f"{name} is {value:g}" if value < 1 else "", parts if len(parts) > 1 else {})
    return ImportedAttempt(case, 0, Attempt(reply=_reply_text(sample, requests)), score)


def _reply_text(sample: _LmEvalSample, requests: list[list[Any]]) -> str:
    """Return what the model wrote, or else the choice that it found likeliest."""
    match sample.resps:
        case [[str(reply), *_], *_]:
            return reply
    try:
        chances = [float(response[0]) for response in sample.filtered_resps]
        return as_text(requests[chances.index(max(chances))][1]) if len(chances) > 1 else ""
    except (TypeError, ValueError, LookupError):
        return ""
