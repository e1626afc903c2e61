"""What the readers share: from another tool's run to ours."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from msgspec.structs import replace

from ...records import Attempt, Candidate, Case, Figure, Json, Provenance, Score, ServerInfo, Settings, digest
from ...store.runs import RunInfo
from ...util.secret import without_keys
from ..bundle_schema import MAX_NAME, Sent, SentAttempt, SentCase, SentRun, SentTask


class Tried(NamedTuple):
    case: Case
    repeat: int
    attempt: Attempt
    score: Score


def candidate_of(provenance: Provenance, served: ServerInfo, settings: Json | None = None) -> Candidate:
    extra = without_keys({name: value for name, value in (settings or {}).items() if value is not None})
    name = served.model[-MAX_NAME:] or "unknown"
    return Candidate(source="", name=name, settings=Settings(extra=extra or None), served=served, provenance=provenance)


def sent_run(
    candidate: Candidate,
    identity: object,
    task: tuple[str, str],
    when: float,
    circumstances: RunInfo,
    tried: Sequence[Tried],
) -> Sent:
    """Runs are of one candidate where its record and `identity` are the same. `task` is a name and a version.

    The candidate's `variant` only ends its name, to tell it from others of the same model.
    """
    assert candidate.provenance
    id = digest(candidate.provenance.tool, replace(candidate, provenance=None, variant=""), identity)
    candidate = replace(candidate, name=(candidate.name + candidate.variant)[:MAX_NAME])
    cases = {each.case.id: each.case for each in tried}
    places = {name: place for place, name in enumerate(cases)}
    attempts = [
        SentAttempt(
            case=places[case.id],
            repeat=repeat,
            ended_at=when,
            attempt=attempt,
            score=replace(score, status=attempt.status),
        )
        for case, repeat, attempt, score in tried
    ]
    run = SentRun(candidate=id, started_at=when, circumstances=circumstances, attempts=attempts)
    hashed = [SentCase(case, digest(task[0], case.messages, case.expected)) for case in cases.values()]
    return Sent(candidates={id: candidate}, tasks=[SentTask(name=task[0], version=task[1], cases=hashed, runs=[run])])


def reported(name: str, value: float, error: object, *, is_share: bool) -> Figure:
    """A tool's own result, with the 95% interval that its standard error gives."""
    figure = Figure(name, value, unit=None if is_share else "")
    if not isinstance(error, int | float) or error <= 0:
        return figure
    low, high = value - 1.96 * error, value + 1.96 * error
    return replace(figure, low=max(0, low), high=min(1, high)) if is_share else replace(figure, low=low, high=high)


def unix_time(text: str | None) -> float:
    """0 where there is no date."""
    try:
        moment = datetime.fromisoformat(text or "")
    except ValueError:
        return 0.0
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def share(value: object) -> float | None:
    """A number that can stand as a score."""
    return float(value) if isinstance(value, int | float) and 0 <= value <= 1 else None
