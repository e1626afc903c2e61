"""The JSON and JSON Lines of llama-bench, whose rates leave out tokenizing and sampling."""

import re
from collections import defaultdict
from pathlib import Path

from msgspec import Struct, convert
from msgspec.structs import replace

from ...records import Attempt, Call, Case, Figure, Json, Provenance, Score, ServerInfo, digest
from ...store.runs import RunInfo
from ...util.text import as_text
from ..bundle_schema import NO_PROMPT, Sent, check_counts
from ..files import decode, decode_lines
from .common import Tried, candidate_of, sent_run, unix_time

_NO_SETTINGS = ("build_number", "model_n_params", "avg_ns", "stddev_ns", "stddev_ts")


class _Test(Struct):
    """Every other key of its row is a setting."""

    avg_ts: float
    n_prompt: int = 0
    n_gen: int = 0
    n_depth: int | None = None
    samples_ts: list[float] = []
    samples_ns: list[float] = []
    test_time: str | None = None
    build_commit: str | None = None
    cpu_info: str | None = None
    gpu_info: str | None = None
    model_filename: str = ""
    model_type: str | None = None
    model_size: int | None = None

    @property
    def name(self) -> str:
        """As llama-bench's own table has it."""
        parts = "+".join(f"{kind}{count}" for kind, count in (("pp", self.n_prompt), ("tg", self.n_gen)) if count)
        return f"{parts} @ d{self.n_depth}" if self.n_depth else parts


def from_lines(path: Path) -> list[Sent]:
    return _runs(list(decode_lines(path, Json)))


def from_json(data: bytes) -> list[Sent]:
    return _runs(decode(data, list[Json]))


def _runs(rows: list[Json]) -> list[Sent]:
    runs = defaultdict[str, list[tuple[_Test, Json]]](list)
    values = defaultdict[str, set[str]](set)  # of each setting
    attempts = 0
    for row in (each for each in rows if each.get("avg_ts") is not None):  # a test with no rate says nothing
        test = convert(row, _Test, strict=False)
        check_counts(attempts := attempts + len(test.samples_ts), len(runs))
        settings = {name: each for name, each in row.items() if name not in (*_Test.__struct_fields__, *_NO_SETTINGS)}
        runs[digest(_served(test), settings, test.cpu_info, test.gpu_info)].append((test, settings))
        for name, each in settings.items():
            values[name].add(as_text(each))
    varied = {name for name, each in values.items() if len(each) > 1}
    return [_run([test for test, _ in tests], tests[0][1], varied, identity) for identity, tests in runs.items()]


def _served(test: _Test) -> ServerInfo:
    weights = re.split(r"[/\\]", test.model_filename)[-1]
    return ServerInfo(
        runtime="llama.cpp",
        model=weights.removesuffix(".gguf") or test.model_type or "",
        build=test.build_commit,
        weights=weights or None,
        weights_bytes=test.model_size,
    )


def _run(tests: list[_Test], settings: Json, varied: set[str], identity: str) -> Sent:
    latest = {test.name: test for test in sorted(tests, key=lambda test: unix_time(test.test_time))}
    figures = tuple(Figure(name, test.avg_ts, unit="tokens/s") for name, test in latest.items())
    hardware = ", ".join(filter(None, (tests[0].cpu_info, tests[0].gpu_info)))
    variant = "".join(f"+{name}={as_text(each)}" for name, each in settings.items() if name in varied)
    candidate = replace(candidate_of(Provenance(tool="llama-bench"), _served(tests[0]), settings), variant=variant)
    tried = [each for test in latest.values() for each in _tried(test)]
    when = max(unix_time(test.test_time) for test in tests)
    return sent_run(candidate, identity, ("speed", "1"), when, RunInfo(note=hardware, reported=figures), tried)


def _tried(test: _Test) -> list[Tried]:
    tried = []
    for repeat, rate in enumerate(test.samples_ts or [test.avg_ts]):
        wall_s = test.samples_ns[repeat] / 1e9 if repeat < len(test.samples_ns) else None
        call = Call(
            wall_s=wall_s or 0,
            prompt_tokens=test.n_prompt + (test.n_depth or 0),
            cached_tokens=test.n_depth,
            output_tokens=test.n_gen,
            reported_tps=None if test.n_prompt else rate,  # with a prompt, the rate is not one of decoding
        )
        attempt = Attempt(calls=(call,), wall_s=wall_s)
        tried.append(Tried(Case(id=test.name, messages=NO_PROMPT), repeat, attempt, Score(None, "only timed")))
    return tried
