"""Find the candidates in a store that would make the best cadre."""

import re
from collections.abc import Sequence
from contextlib import chdir, suppress
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from ...analysis.ranking import mean_text
from ...errors import UsageError
from ...records import Candidate, Settings
from ...store.candidates import select_candidates
from ...store.database import FILE, StorePath, open_store
from ...store.results import has_scores
from ...store.tasks import select_tasks
from ...util.text import user_path
from ..sources import member_source
from .choices import make_portable

if TYPE_CHECKING:
    from ...analysis.compare import Ranking, Standing

_MIN_RATIO = 1.5  # a second model is worth its memory if it is this many times as fast or as small
# The other settings only size or time a measurement, or choose its solver.
_KEPT_SETTINGS = (
    *("temperature", "top_p", "thinking", "reasoning_budget", "reasoning_budget_message", "system", "extra"),
    *("kv_cache", "device", "dtype", "server_args", "stream", "stream_usage", "load_timeout_s"),
)
_HIDDEN = re.compile(r"\[hidden]|--api.key|--hf.token|-hft")  # the store redacts keys, so their options go too


class Winners(msgspec.Struct, frozen=True):
    large: Candidate
    small: Candidate | None  # None if no candidate is much faster or smaller
    reason: str


def find_winners(store: StorePath, tasks: Sequence[str] = ()) -> Winners | None:
    """Pick a large and a small model among the candidates that can still be served and ran the most common task."""
    if not (folder := user_path(store).absolute()).joinpath(FILE).exists():
        return None
    with open_store(store) as db:
        stored = select_candidates(db)
        last_model = {row.candidate.source: _served_model(row.candidate) for row in stored}
        members = {
            row.label: member
            for row in stored
            if _served_model(row.candidate) == last_model[row.candidate.source]  # a URL may since serve another
            and (member := _as_member(row.candidate, folder.parent))
        }
        usable = [row for row in stored if row.label in members]
        by_task = [[row for row in usable if has_scores(db, row.id, task.id)] for task in select_tasks(db, tasks)]
    if not (labels := [row.label for row in max(reversed(by_task), key=len, default=[])]):
        return None
    if not (ranking := _rank_comparable(labels, store, tasks)):
        reason = f"{labels[-1]} is the latest candidate with results, and has none to be compared with."
        return Winners(members[labels[-1]], None, reason)
    best, *rest = sorted(ranking.standings, key=lambda standing: standing.name != ranking.leader)
    large = members[best.name]
    small = next((row for row in rest if members[row.name].source != large.source and _is_cheaper(row, best)), None)
    lead = "a real lead" if best.rank[1] == 1 else "a lead that may be chance"
    score = f"{mean_text(best.mean, best.bounds)} of {best.cases} cases"
    reason = f"{best.name} scored best on {', '.join(ranking.tasks)}: {score}, {lead}."
    if small:
        reason += (
            f" {small.name} scored best of the much faster or smaller ones: {mean_text(small.mean, small.bounds)}."
        )
    return Winners(large, members[small.name] if small else None, reason)


def _rank_comparable(labels: list[str], store: StorePath, tasks: Sequence[str]) -> "Ranking | None":
    """Rank the candidates, leaving out the oldest until the rest have cases in common."""
    from ...analysis.compare import rank  # numpy is slow to load

    for first in range(len(labels) - 1):
        with suppress(UsageError):
            return rank(labels[first:], store, tasks=tasks)
    return None


def _served_model(candidate: Candidate) -> str | None:
    return candidate.served.model if candidate.served else None


def _as_member(stored: Candidate, project: Path) -> Candidate | None:
    """Return a stored candidate as a cadre's member, or None if it is imported, needs a key or cannot be served."""
    if not (served := stored.served) or served.runtime == "cadre" or stored.api_key_env or stored.provenance:
        return None
    settings = {name: value for name, value in stored.settings.given().items() if name in _KEPT_SETTINGS}
    settings["server_args"] = [word for word in settings.get("server_args", ()) if not _HIDDEN.fullmatch(word)]
    member = Candidate(
        source=stored.source, backend=stored.backend, server_url=stored.server_url, settings=Settings(**settings)
    )
    if served.runtime == "ollama" and re.match(r"http://(?:127\.0\.0\.1|localhost):11434", stored.source):
        member = Candidate(source=f"ollama:{served.model}", settings=member.settings)  # so that the cadre starts Ollama
    with suppress(UsageError), chdir(project):
        member_source("large", member := make_portable(member))
        return member
    return None


def _is_cheaper(one: "Standing", other: "Standing") -> bool:
    """Return whether `one` is much smaller or much faster than `other`."""
    sizes = [row.candidate.served and row.candidate.served.weights_bytes for row in (other, one)]
    speeds = [row.cost.decode_tps if one.cost.timed_on == other.cost.timed_on else None for row in (one, other)]
    return any(more and less and more >= _MIN_RATIO * less for more, less in (sizes, speeds))
