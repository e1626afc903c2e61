"""The candidates in a store that would make the best cadre."""

import re
from collections.abc import Sequence
from contextlib import chdir, suppress
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from ...errors import UsageError
from ...records import Candidate, Settings
from ...store.candidates import select_candidates
from ...store.database import FILE, StorePath, open_store
from ...store.results import has_scores
from ...store.tasks import select_tasks
from ..members import source_of
from .choices import portable

if TYPE_CHECKING:
    from ...analysis.compare import Ranking, Standing

_CHEAPER = 1.5  # times as fast, or as small, for a second model to be worth its memory
# The others size or time a measurement, or choose its solver.
_KEPT_SETTINGS = (
    *("temperature", "top_p", "thinking", "reasoning_budget", "reasoning_budget_message", "system", "extra"),
    *("kv_cache", "device", "dtype", "server_args", "stream", "stream_usage", "load_timeout_s"),
)
_HIDDEN = re.compile(r"\[hidden]|--api.key|--hf.token|-hft")  # the store keeps no key


class Winners(msgspec.Struct, frozen=True):
    large: Candidate
    small: Candidate | None  # None where none is much cheaper
    reason: str


def find_winners(store: StorePath, tasks: Sequence[str] = ()) -> Winners | None:
    """Among the candidates that can still be served and that ran the task which most of them ran."""
    if not (folder := Path(store).expanduser().absolute()).joinpath(FILE).exists():
        return None
    with open_store(store) as db:
        stored = select_candidates(db)
        last_model = {each.candidate.source: _model(each.candidate) for each in stored}
        members = {
            each.label: member
            for each in stored
            if _model(each.candidate) == last_model[each.candidate.source]  # a URL may since serve another
            and (member := _as_member(each.candidate, folder.parent))
        }
        usable = [each for each in stored if each.label in members]
        fields = [[each for each in usable if has_scores(db, each.id, task.id)] for task in select_tasks(db, tasks)]
    if not (labels := [each.label for each in max(reversed(fields), key=len, default=[])]):
        return None
    if not (ranking := _ranked(labels, store, tasks)):
        reason = f"{labels[-1]} is the latest candidate with results, and has none to be compared with."
        return Winners(members[labels[-1]], None, reason)
    best, *rest = ranking.standings
    large = members[best.name]
    small = next((each for each in rest if members[each.name].source != large.source and _is_cheaper(each, best)), None)
    lead = "a real lead" if best.rank[1] == 1 else "a lead that may be chance"
    reason = (
        f"{best.name} scored best on {', '.join(ranking.tasks)}: {best.mean or 0:.1%} of {ranking.cases} cases, {lead}."
    )
    if small:
        reason += f" {small.name} scored best of the much faster or smaller ones: {small.mean or 0:.1%}."
    return Winners(large, members[small.name] if small else None, reason)


def _ranked(labels: list[str], store: StorePath, tasks: Sequence[str]) -> "Ranking | None":
    """The oldest are left out until the rest share cases."""
    from ...analysis.compare import rank  # numpy is slow to load

    for first in range(len(labels) - 1):
        with suppress(UsageError):
            return rank(labels[first:], store, tasks=tasks)
    return None


def _model(candidate: Candidate) -> str | None:
    return candidate.served.model if candidate.served else None


def _as_member(stored: Candidate, project: Path) -> Candidate | None:
    """None for another's results, a cadre, a hosted agent, a server that needs a key, and a file that is gone."""
    if not (served := stored.served) or served.runtime == "cadre" or stored.api_key_env or stored.provenance:
        return None
    settings = {name: value for name, value in stored.settings.given().items() if name in _KEPT_SETTINGS}
    settings["server_args"] = [word for word in settings.get("server_args", ()) if not _HIDDEN.fullmatch(word)]
    member = Candidate(
        source=stored.source, backend=stored.backend, server_url=stored.server_url, settings=Settings(**settings)
    )
    if served.runtime == "ollama" and re.match(r"http://(?:127\.0\.0\.1|localhost):11434", stored.source):
        member = Candidate(source=f"ollama:{served.model}", settings=member.settings)  # so that it is started
    with suppress(UsageError), chdir(project):
        source_of("large", member := portable(member))
        return member
    return None


def _is_cheaper(one: "Standing", other: "Standing") -> bool:
    sizes = [each.candidate.served and each.candidate.served.weights_bytes for each in (other, one)]
    speeds = [each.cost.decode_tps if one.cost.timed_on == other.cost.timed_on else None for each in (one, other)]
    return any(more and less and more >= _CHEAPER * less for more, less in (sizes, speeds))
