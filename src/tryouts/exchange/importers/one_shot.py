"""The one-shot rows of llm-benchpacks: one try by a coding agent at one large job."""

from collections.abc import Iterator
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from ...records import Attempt, Case, Json, Message, Provenance, Score, ServerInfo
from ...store.runs import RunInfo
from ..bundle_schema import Sent
from ..files import decode
from .common import Tried, candidate_of, sent_run, unix_time


class _Named(Struct, frozen=True):
    id: str | None = None
    name: str | None = None
    family: str | None = None


class _Thinking(Struct, frozen=True):
    level: str | None = None


class _Timing(Struct, frozen=True):
    wall_seconds: float | None = None


class _Row(Struct):
    label: str
    status: str
    model: _Named
    date: str | None = None
    harness: _Named = _Named()
    provider: _Named = _Named()
    thinking: _Thinking = _Thinking()
    timing: _Timing = _Timing()
    diff: Json | None = None
    verification: Json | None = None
    notes: str | None = None


class _Target(Struct):
    project: str
    version: str = ""
    workload: str = ""


class _Results(Struct):
    schema_version: Literal[1]
    target: _Target
    rows: list[_Row]


def from_json(data: bytes) -> Iterator[Sent]:
    results = decode(data, _Results)
    return (_run(row, results.target) for row in results.rows)


def _run(row: _Row, target: _Target) -> Sent:
    provenance = Provenance(
        tool="llm-benchpacks",
        claim="operator-curated",
        provider=row.provider.name or row.provider.id,
        agent=row.harness.name or row.harness.id,
        thinking="off" if row.thinking.level == "none" else row.thinking.level,
    )
    served = ServerInfo(runtime=provenance.provider or "", model=row.model.id or row.model.name or "")
    candidate = replace(candidate_of(provenance, served), name=row.label, family=row.model.family)
    notes, finished = row.notes or "", row.status in ("pass", "fail")
    attempt = Attempt(
        status="completed" if finished else "error",  # a run that was interrupted says nothing of the model
        wall_s=row.timing.wall_seconds,
        detail="" if finished else f"{row.status}: {notes}",
        solver={"agent": provenance.agent, "diff": row.diff, "verification": row.verification},
    )
    score = Score.of(row.status == "pass", notes) if finished else Score(None, attempt.detail)
    tried = Tried(Case(id=target.project, messages=(Message("user", target.workload),)), 0, attempt, score)
    task = (f"one-shot-{target.project}", target.version)
    return sent_run(candidate, row.date, task, unix_time(row.date), RunInfo(note=notes), [tried])
