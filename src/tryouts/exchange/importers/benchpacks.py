"""Read the result folders, bundles and one-shot rows of llm-benchpacks."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from ...records import Attempt, Call, Case, Figure, Json, Message, Provenance, Score, ServerInfo, Status
from ...records.candidate import Claim
from ...records.machine import Gpu, Machine
from ...stats.parity import Prefill, parity
from ...store.runs import RunInfo
from ...util.text import read_bytes
from ..bundle_schema import NO_PROMPT, BundleResults
from ..files import check_relative, file_inside, parse_json, parse_json_lines, read_as_utf8
from .common import ImportedAttempt, imported_candidate, single_run, unix_time

MANIFEST, ROWS, HARDWARE, METADATA = "benchpack-bundle.json", "run.jsonl", "hardware.json", "run-metadata.json"


class _PackId(Struct, frozen=True):
    id: str
    version: str = ""


class _PackTiming(Struct, frozen=True):
    wall_s: float | None = None
    ttft_s: float | None = None
    prefill_tps: float | None = None
    decode_tps: float | None = None
    total_tps: float | None = None


class _PackTokens(Struct, frozen=True):
    prompt: int | None = None
    output: int | None = None
    cached_prompt: int | None = None


class _PackScoring(Struct, frozen=True):
    mode: str = ""
    passed: bool | None = None
    error: str | None = None


class _PackRepoTask(Struct, frozen=True):
    status: str


class _PackRow(Struct, frozen=True):
    pack: _PackId
    case: str
    model: str
    ok: bool
    adapter: str = ""
    timing: _PackTiming | None = None
    tokens: _PackTokens | None = None
    scoring: _PackScoring | None = None
    repo_task: _PackRepoTask | None = None
    error: str | None = None


class _PackGpu(Struct):
    model: str | None = None
    vram_mb: float | None = None


class _PackHardware(Struct):
    """The machine of a run. Its host name is deliberately not read."""

    platform: str | None = None
    cpu_model: str | None = None
    cpu_count: int | None = None
    ram_mb: float | None = None
    gpus: list[_PackGpu] | None = None


class _PackFile(Struct):
    path: str
    role: Literal["run-jsonl", "hardware", "run-metadata", "patch", "model-call-log"]
    sha256: str
    bytes: int


class _PackRun(Struct):
    bundle_path: str
    row_count: int
    run_jsonl_sha256: str
    files: list[_PackFile]
    source_result_name: str = ""


class _PackManifest(Struct):
    schema_version: Literal[1]
    runs: list[_PackRun]
    provenance: Claim = "self-reported"


class _OneShotName(Struct, frozen=True):
    id: str | None = None
    name: str | None = None
    family: str | None = None


class _OneShotThinking(Struct, frozen=True):
    level: str | None = None


class _OneShotTiming(Struct, frozen=True):
    wall_seconds: float | None = None


class _OneShotRow(Struct):
    label: str
    status: str
    model: _OneShotName
    date: str | None = None
    harness: _OneShotName = _OneShotName()
    provider: _OneShotName = _OneShotName()
    thinking: _OneShotThinking = _OneShotThinking()
    timing: _OneShotTiming = _OneShotTiming()
    diff: Json | None = None
    verification: Json | None = None
    notes: str | None = None


class _OneShotTarget(Struct):
    project: str
    version: str = ""
    workload: str = ""


class _OneShotFile(Struct):
    schema_version: Literal[1]
    target: _OneShotTarget
    rows: list[_OneShotRow]


def from_rows(path: Path) -> Iterator[BundleResults]:
    """Read a run.jsonl, with the hardware and metadata files that lie beside it."""
    names = {"hardware": HARDWARE, "run-metadata": METADATA}
    files = {role: file_inside(path.parent, name) for role, name in names.items() if path.with_name(name).is_file()}
    return _convert_runs(list(parse_json_lines(path, _PackRow)), files, path.resolve().parent.name, "self-reported")


def from_bundle(folder: Path) -> Iterator[BundleResults]:
    """Read the folder of a bundle, and check the hashes, sizes and row counts that its manifest gives."""
    manifest = parse_json(read_as_utf8(folder / MANIFEST), _PackManifest)
    paths = Counter(file.path for run in manifest.runs for file in run.files)
    if repeated := [path for path, count in paths.items() if count > 1]:
        raise ValueError(f"it lists {repeated[0]} twice")
    for run in manifest.runs:
        check_relative(run.bundle_path)
        files: dict[str, Path] = {file.role: _verified_path(folder, file) for file in run.files}
        if [file.sha256 for file in run.files if file.role == "run-jsonl"] != [run.run_jsonl_sha256]:
            raise ValueError(f"{run.bundle_path} has no {ROWS} with the hash that its manifest gives")
        if len(rows := list(parse_json_lines(files["run-jsonl"], _PackRow))) != run.row_count:
            raise ValueError(f"{run.bundle_path} has {len(rows)} rows, and its manifest says {run.row_count}")
        yield from _convert_runs(rows, files, run.source_result_name, manifest.provenance)


def _verified_path(folder: Path, file: _PackFile) -> Path:
    path = file_inside(folder, file.path)
    if path.stat().st_size != file.bytes or hashlib.sha256(read_bytes(path)).hexdigest() != file.sha256:
        raise ValueError(f"{file.path} does not have the size and hash that its manifest gives")
    return path


def _convert_runs(rows: list[_PackRow], files: dict[str, Path], name: str, claim: Claim) -> Iterator[BundleResults]:
    """Yield a run for each pack, model and adapter in `rows`. `files` are by role, and `name` is their folder's."""
    metadata = parse_json(read_as_utf8(files["run-metadata"]), Json) if "run-metadata" in files else {}
    machine = _read_machine(files["hardware"]) if "hardware" in files else None
    groups = defaultdict[tuple[_PackId, str, str], list[_PackRow]](list)
    for row in rows:
        groups[row.pack, row.model, row.adapter].append(row)
    for (pack, model, adapter), group in groups.items():
        served = ServerInfo(
            runtime=_nested_text(metadata, "runtime", "name") or adapter,
            model=model,
            build=_nested_text(metadata, "runtime", "version"),
            quant=_nested_text(metadata, "model", "quantization"),
            weights_sha256=_nested_text(metadata, "model", "sha256"),
        )
        candidate = imported_candidate(Provenance(tool="llm-benchpacks", claim=claim), served)
        candidate = replace(candidate, variant=name and f"+{name}")
        info = RunInfo(note=_nested_text(metadata, "notes") or "", machine=machine, reported=(*_median_rates(group),))
        # Rows don't record the server's flags, so each run is a candidate of its own, identified by its first row.
        task, when = (pack.id, pack.version), unix_time(name[:10])
        yield single_run(candidate, group[0], task, when, info, list(_convert_attempts(group)))


def _nested_text(metadata: Any, *keys: str) -> str | None:
    """Return the string at the path `keys`, or None. The metadata is written by hand, so it may have any shape."""
    for key in keys:
        metadata = metadata.get(key) if isinstance(metadata, dict) else None
    return metadata if isinstance(metadata, str) else None


def _read_machine(path: Path) -> Machine | None:
    hardware = parse_json(read_as_utf8(path), _PackHardware)
    if not hardware.ram_mb:
        return None
    gpus = (Gpu(gpu.model or "GPU", int(gpu.vram_mb * 2**20) if gpu.vram_mb else None) for gpu in hardware.gpus or ())
    return Machine(
        system=(hardware.platform or "").title(),
        cpu=hardware.cpu_model or "",
        cores=hardware.cpu_count,
        ram_bytes=int(hardware.ram_mb * 2**20),
        gpus=tuple(gpus),
    )


def _convert_attempts(rows: list[_PackRow]) -> Iterator[ImportedAttempt]:
    repeats: Counter[str] = Counter()
    for row in rows:
        timing, tokens = row.timing or _PackTiming(), row.tokens or _PackTokens()
        call = Call(
            wall_s=timing.wall_s or 0,
            first_token_s=timing.ttft_s,
            prompt_tokens=tokens.prompt,
            cached_tokens=tokens.cached_prompt,
            output_tokens=tokens.output,
            reported_tps=timing.decode_tps,
        )
        status: Status = "completed" if row.ok else "error"
        attempt = Attempt(status=status, calls=(call,), wall_s=timing.wall_s, detail=row.error or "")
        yield ImportedAttempt(Case(id=row.case, messages=NO_PROMPT), repeats[row.case], attempt, _convert_score(row))
        repeats[row.case] += 1


def _convert_score(row: _PackRow) -> Score:
    if not row.ok:
        return Score(None, row.error or "the request failed")
    if row.scoring and row.scoring.passed is not None:
        return Score.of(row.scoring.passed, row.scoring.error or f"it failed its {row.scoring.mode} check")
    if row.repo_task:
        return Score.of(row.repo_task.status == "passed", "it failed its verifier")
    return Score(None, "not graded")


def _median_rates(rows: list[_PackRow]) -> Iterator[Figure]:
    """Yield each case's median rates. Prefill speed is left out unless the rows' cached tokens make it comparable."""
    by_case = defaultdict[str, list[_PackRow]](list)
    for row in rows:
        by_case[row.case] += [row] if row.ok else []
    for case, group in by_case.items():
        status = parity([Prefill(row.tokens.prompt, row.tokens.cached_prompt) if row.tokens else None for row in group])
        for rate in ("total_tps", "decode_tps", *(["prefill_tps"] if status == "comparable" else [])):
            if values := [value for row in group if row.timing and (value := getattr(row.timing, rate))]:
                note = f"prefill speed is left out: {status}" if status != "comparable" and rate == "total_tps" else ""
                yield Figure(f"{case}, median {rate}", median(values), unit="tokens/s", note=note)


def from_one_shot(data: bytes) -> Iterator[BundleResults]:
    """Read one-shot rows. Each is one attempt by a coding agent at one large job."""
    results = parse_json(data, _OneShotFile)
    return (_convert_one_shot_row(row, results.target) for row in results.rows)


def _convert_one_shot_row(row: _OneShotRow, target: _OneShotTarget) -> BundleResults:
    provenance = Provenance(
        tool="llm-benchpacks",
        claim="operator-curated",
        provider=row.provider.name or row.provider.id,
        agent=row.harness.name or row.harness.id,
        thinking="off" if row.thinking.level == "none" else row.thinking.level,
    )
    served = ServerInfo(runtime=provenance.provider or "", model=row.model.id or row.model.name or "")
    candidate = replace(imported_candidate(provenance, served), name=row.label, family=row.model.family)
    notes, finished = row.notes or "", row.status in ("pass", "fail")
    attempt = Attempt(
        status="completed" if finished else "error",  # a run that was interrupted says nothing about the model
        wall_s=row.timing.wall_seconds,
        detail="" if finished else f"{row.status}: {notes}",
        solver={"agent": provenance.agent, "diff": row.diff, "verification": row.verification},
    )
    score = Score.of(row.status == "pass", notes) if finished else Score(None, attempt.detail)
    imported = ImportedAttempt(Case(id=target.project, messages=(Message("user", target.workload),)), 0, attempt, score)
    task = (f"one-shot-{target.project}", target.version)
    return single_run(candidate, row.date, task, unix_time(row.date), RunInfo(note=notes), [imported])
