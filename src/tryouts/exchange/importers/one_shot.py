"""Read the one-shot rows of llm-benchpacks. Each is one attempt by a coding agent at one large job."""

from collections.abc import Iterator
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from ...records import Attempt, Case, Json, Message, Provenance, Score, ServerInfo
from ...store.runs import RunInfo
from ..bundle_schema import BundleResults
from ..files import parse_json
from .common import ImportedAttempt, imported_candidate, single_run, unix_time


class _Named(Struct, frozen=True):
    id: str | None = None
    name: str | None = None
    family: str | None = None


class _Thinking(Struct, frozen=True):
    level: str | None = None


class _OneShotTiming(Struct, frozen=True):
    wall_seconds: float | None = None


class _OneShotRow(Struct):
    label: str
    status: str
    model: _Named
    date: str | None = None
    harness: _Named = _Named()
    provider: _Named = _Named()
    thinking: _Thinking = _Thinking()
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


def from_json(data: bytes) -> Iterator[BundleResults]:
    results = parse_json(data, _OneShotFile)
    return (_convert_row(row, results.target) for row in results.rows)


def _convert_row(row: _OneShotRow, target: _OneShotTarget) -> BundleResults:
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
