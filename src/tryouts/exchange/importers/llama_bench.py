"""Read the JSON and JSON Lines of llama-bench. Its rates leave out tokenizing and sampling."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from msgspec import Struct, convert
from msgspec.structs import replace

from ...records import Attempt, Call, Case, Figure, Json, Provenance, Score, ServerInfo, digest
from ...store.runs import RunInfo
from ...util.text import as_text
from ..bundle_schema import NO_PROMPT, BundleResults, check_counts
from .common import ImportedAttempt, imported_candidate, single_run, unix_time


class _BenchTest(Struct):
    """The measurements in one row. The row's other keys are settings."""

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
        """Return the test's name as llama-bench's table shows it, such as pp512."""
        parts = "+".join(f"{kind}{count}" for kind, count in (("pp", self.n_prompt), ("tg", self.n_gen)) if count)
        return f"{parts} @ d{self.n_depth}" if self.n_depth else parts


_NOT_SETTINGS = {*_BenchTest.__struct_fields__, "build_number", "model_n_params", "avg_ns", "stddev_ns", "stddev_ts"}


def from_rows(rows: Iterable[Json]) -> list[BundleResults]:
    """Return a run for each combination of model, hardware and settings in llama-bench's rows."""
    runs = defaultdict[str, list[_BenchTest]](list)
    settings_of: dict[str, Json] = {}  # both by a digest of model, settings and hardware
    attempts = 0
    for row in (row for row in rows if row.get("avg_ts") is not None):  # a test with no rate is skipped
        test = convert(row, _BenchTest, strict=False)
        check_counts(attempts := attempts + len(test.samples_ts), len(runs))
        settings = {name: value for name, value in row.items() if name not in _NOT_SETTINGS}
        runs[identity := digest(_server_info(test), settings, test.cpu_info, test.gpu_info)].append(test)
        settings_of.setdefault(identity, settings)
    values = {(name, as_text(value)) for settings in settings_of.values() for name, value in settings.items()}
    varied = {name for name, count in Counter(name for name, _ in values).items() if count > 1}
    return [_tests_as_run(tests, settings_of[identity], varied, identity) for identity, tests in runs.items()]


def _server_info(test: _BenchTest) -> ServerInfo:
    weights = re.split(r"[/\\]", test.model_filename)[-1]
    return ServerInfo(
        runtime="llama.cpp",
        model=weights.removesuffix(".gguf") or test.model_type or "",
        build=test.build_commit,
        weights=weights or None,
        weights_bytes=test.model_size,
    )


def _tests_as_run(tests: list[_BenchTest], settings: Json, varied: set[str], identity: str) -> BundleResults:
    latest = {test.name: test for test in sorted(tests, key=lambda test: unix_time(test.test_time))}
    figures = tuple(Figure(name, test.avg_ts, unit="tokens/s") for name, test in latest.items())
    hardware = ", ".join(filter(None, (tests[0].cpu_info, tests[0].gpu_info)))
    variant = "".join(f"+{name}={as_text(value)}" for name, value in settings.items() if name in varied)
    candidate = imported_candidate(Provenance(tool="llama-bench"), _server_info(tests[0]), settings)
    candidate = replace(candidate, variant=variant)
    attempts = [attempt for test in latest.values() for attempt in _convert_attempts(test)]
    when = max(unix_time(test.test_time) for test in tests)
    return single_run(candidate, identity, ("speed", "1"), when, RunInfo(note=hardware, reported=figures), attempts)


def _convert_attempts(test: _BenchTest) -> Iterator[ImportedAttempt]:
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
        yield ImportedAttempt(Case(id=test.name, messages=NO_PROMPT), repeat, attempt, Score(None, "only timed"))
