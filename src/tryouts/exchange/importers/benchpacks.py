"""Result folders and bundles of llm-benchpacks."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from ...records import Attempt, Call, Case, Figure, Json, Provenance, Score, ServerInfo
from ...records.machine import Gpu, Machine
from ...records.provenance import Claim
from ...stats.parity import Prefill, parity
from ...store.runs import RunInfo
from ...util.text import read_bytes
from ..bundle_schema import NO_PROMPT, Sent, check_counts
from ..files import check_relative, decode, decode_lines, inside, read_json
from .common import Tried, candidate_of, sent_run, unix_time

MANIFEST, ROWS, HARDWARE, METADATA = "benchpack-bundle.json", "run.jsonl", "hardware.json", "run-metadata.json"


class _Pack(Struct, frozen=True):
    id: str
    version: str = ""


class _Timing(Struct, frozen=True):
    wall_s: float | None = None
    ttft_s: float | None = None
    prefill_tps: float | None = None
    decode_tps: float | None = None
    total_tps: float | None = None


class _Tokens(Struct, frozen=True):
    prompt: int | None = None
    output: int | None = None
    cached_prompt: int | None = None


class _Scoring(Struct, frozen=True):
    mode: str = ""
    passed: bool | None = None
    error: str | None = None


class _RepoTask(Struct, frozen=True):
    status: str


class _Row(Struct, frozen=True):
    pack: _Pack
    case: str
    model: str
    ok: bool
    adapter: str = ""
    timing: _Timing | None = None
    tokens: _Tokens | None = None
    scoring: _Scoring | None = None
    repo_task: _RepoTask | None = None
    error: str | None = None


class _Gpu(Struct):
    model: str | None = None
    vram_mb: float | None = None


class _Hardware(Struct):
    """Its host name is left unread."""

    platform: str | None = None
    cpu_model: str | None = None
    cpu_count: int | None = None
    ram_mb: float | None = None
    gpus: list[_Gpu] | None = None


class _File(Struct):
    path: str
    role: Literal["run-jsonl", "hardware", "run-metadata", "patch", "model-call-log"]
    sha256: str
    bytes: int


class _Run(Struct):
    bundle_path: str
    row_count: int
    run_jsonl_sha256: str
    files: list[_File]
    source_result_name: str = ""


class _Manifest(Struct):
    schema_version: Literal[1]
    runs: list[_Run]
    provenance: Claim = "self-reported"


def from_rows(path: Path) -> list[Sent]:
    beside = {name: inside(path.parent, name) for name in (HARDWARE, METADATA) if path.with_name(name).is_file()}
    rows = list(decode_lines(path, _Row))
    return _runs(rows, beside.get(HARDWARE), beside.get(METADATA), path.resolve().parent.name, "self-reported")


def from_bundle(folder: Path) -> list[Sent]:
    manifest = decode(read_json(folder / MANIFEST), _Manifest)
    paths = Counter(file.path for run in manifest.runs for file in run.files)
    if repeated := [path for path, count in paths.items() if count > 1]:
        raise ValueError(f"it lists {repeated[0]} twice")
    found = []
    for run in manifest.runs:
        check_relative(run.bundle_path)
        files = {file.role: _verified(folder, file) for file in run.files}
        if [file.sha256 for file in run.files if file.role == "run-jsonl"] != [run.run_jsonl_sha256]:
            raise ValueError(f"{run.bundle_path} has no {ROWS} with the hash that its manifest gives")
        if len(rows := list(decode_lines(files["run-jsonl"], _Row))) != run.row_count:
            raise ValueError(f"{run.bundle_path} has {len(rows)} rows, and its manifest says {run.row_count}")
        hardware, metadata = files.get("hardware"), files.get("run-metadata")
        found += _runs(rows, hardware, metadata, run.source_result_name, manifest.provenance)
    return found


def _verified(folder: Path, file: _File) -> Path:
    path = inside(folder, file.path)
    if path.stat().st_size != file.bytes or hashlib.sha256(read_bytes(path)).hexdigest() != file.sha256:
        raise ValueError(f"{file.path} does not have the size and hash that its manifest gives")
    return path


def _runs(rows: list[_Row], hardware: Path | None, metadata: Path | None, name: str, claim: Claim) -> list[Sent]:
    said = decode(read_json(metadata), Json) if metadata else {}
    machine = _machine(decode(read_json(hardware), _Hardware)) if hardware else None
    groups = defaultdict[tuple[_Pack, str, str], list[_Row]](list)
    for row in rows:
        groups[row.pack, row.model, row.adapter].append(row)
    check_counts(candidates=len(groups))
    found = []
    for (pack, model, adapter), group in groups.items():
        served = ServerInfo(
            runtime=_text(said, "runtime", "name") or adapter,
            model=model,
            build=_text(said, "runtime", "version"),
            quant=_text(said, "model", "quantization"),
            weights_sha256=_text(said, "model", "sha256"),
        )
        candidate = candidate_of(Provenance(tool="llm-benchpacks", claim=claim), served)
        candidate = replace(candidate, variant=name and f"+{name}")
        circumstances = RunInfo(note=_text(said, "notes") or "", machine=machine, reported=(*_figures(group),))
        # Rows hide the server's flags, so each run is a candidate of its own, known by its first row and named
        # after its folder.
        task, when = (pack.id, pack.version), unix_time(name[:10])
        found.append(sent_run(candidate, group[0], task, when, circumstances, list(_tried(group))))
    return found


def _text(said: Any, *keys: str) -> str | None:
    """That file is written by hand, so any part of it may have any shape."""
    for key in keys:
        said = said.get(key) if isinstance(said, dict) else None
    return said if isinstance(said, str) else None


def _machine(hardware: _Hardware) -> Machine | None:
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


def _tried(rows: list[_Row]) -> Iterator[Tried]:
    repeats: Counter[str] = Counter()
    for row in rows:
        timing, tokens = row.timing or _Timing(), row.tokens or _Tokens()
        call = Call(
            wall_s=timing.wall_s or 0,
            first_token_s=timing.ttft_s,
            prompt_tokens=tokens.prompt,
            cached_tokens=tokens.cached_prompt,
            output_tokens=tokens.output,
            reported_tps=timing.decode_tps,
        )
        status: Literal["completed", "error"] = "completed" if row.ok else "error"
        attempt = Attempt(status=status, calls=(call,), wall_s=timing.wall_s, detail=row.error or "")
        yield Tried(Case(id=row.case, messages=NO_PROMPT), repeats[row.case], attempt, _score(row))
        repeats[row.case] += 1


def _score(row: _Row) -> Score:
    if not row.ok:
        return Score(None, row.error or "the request failed")
    if row.scoring and row.scoring.passed is not None:
        return Score.of(row.scoring.passed, row.scoring.error or f"it failed its {row.scoring.mode} check")
    if row.repo_task:
        return Score.of(row.repo_task.status == "passed", "it failed its verifier")
    return Score(None, "not graded")


def _figures(rows: list[_Row]) -> Iterator[Figure]:
    """Medians by case. Prefill speed means nothing unless it is known how much of the prompt was cached."""
    by_case = defaultdict[str, list[_Row]](list)
    for row in rows:
        by_case[row.case] += [row] * row.ok
    for case, group in by_case.items():
        status = parity([Prefill(row.tokens.prompt, row.tokens.cached_prompt) if row.tokens else None for row in group])
        for rate in ("total_tps", "decode_tps", *(["prefill_tps"] if status == "comparable" else [])):
            if values := [value for row in group if row.timing and (value := getattr(row.timing, rate))]:
                note = f"prefill speed is left out: {status}" if status != "comparable" and rate == "total_tps" else ""
                yield Figure(f"{case}, median {rate}", median(values), unit="tokens/s", note=note)
