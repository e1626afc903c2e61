"""Helpers that turn another tool's run into the records of a bundle."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from msgspec.structs import replace

from ...records import Attempt, Candidate, Case, Figure, Json, Provenance, Score, ServerInfo, Settings, digest
from ...store.runs import RunInfo
from ...util.secret import redact_secrets
from ..bundle_schema import MAX_NAME, BundleAttempt, BundleCase, BundleResults, BundleRun, BundleTask


class ImportedAttempt(NamedTuple):
    case: Case
    repeat: int
    attempt: Attempt
    score: Score


def imported_candidate(provenance: Provenance, served: ServerInfo, settings: Json | None = None) -> Candidate:
    extra = redact_secrets({name: value for name, value in (settings or {}).items() if value is not None})
    name = served.model[-MAX_NAME:] or "unknown"
    return Candidate(source="", name=name, settings=Settings(extra=extra or None), served=served, provenance=provenance)


def single_run(
    candidate: Candidate,
    identity: object,
    task: tuple[str, str],
    when: float,
    info: RunInfo,
    attempts: Sequence[ImportedAttempt],
) -> BundleResults:
    """Return the results of one run of `task`, which is a name and a version.

    Runs with equal `candidate` and `identity` get the same candidate id. The `variant` is only appended to the name.
    """
    assert candidate.provenance
    id = digest(candidate.provenance.tool, replace(candidate, provenance=None, variant=""), identity)
    candidate = replace(candidate, name=(candidate.name + candidate.variant)[:MAX_NAME])
    cases = {attempt.case.id: attempt.case for attempt in attempts}
    indexes = {name: index for index, name in enumerate(cases)}
    run = BundleRun(candidate=id, started_at=when, info=info)
    for case, repeat, attempt, score in attempts:
        score = replace(score, status=attempt.status)
        result = BundleAttempt(case=indexes[case.id], repeat=repeat, ended_at=when, attempt=attempt, score=score)
        run.attempts.append(result)
    hashed = [BundleCase(case, digest(task[0], case.messages, case.expected)) for case in cases.values()]
    tasks = [BundleTask(name=task[0], version=task[1], cases=hashed, runs=[run])]
    return BundleResults(candidates={id: candidate}, tasks=tasks)


def reported_figure(name: str, value: float, error: object, *, is_share: bool) -> Figure:
    """Return a tool's own result as a figure, with the 95% interval that its standard error gives."""
    figure = Figure(name, value, unit=None if is_share else "")
    if not isinstance(error, int | float) or error <= 0:
        return figure
    low, high = value - 1.96 * error, value + 1.96 * error
    return replace(figure, low=max(0, low), high=min(1, high)) if is_share else replace(figure, low=low, high=high)


def unix_time(text: str | None) -> float:
    """Parse an ISO date, as UTC if it has no time zone. Return 0 if it is missing or invalid."""
    try:
        moment = datetime.fromisoformat(text or "")
    except ValueError:
        return 0.0
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def as_score(value: object) -> float | None:
    """Return `value` if it is a number from 0 to 1, and otherwise None."""
    return float(value) if isinstance(value, int | float) and 0 <= value <= 1 else None
