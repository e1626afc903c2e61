"""Which models to put in the user's cadre: those asked for, the winners in a store, or the usual pair."""

import re
from collections.abc import Sequence
from contextlib import chdir, suppress
from pathlib import Path
from typing import Any, Literal, get_args

import msgspec

from ...errors import UsageError
from ...records import Candidate, Json
from ...runtimes.candidates import parse_candidate
from ...store.candidates import select_candidates
from ...store.database import FILE, StorePath, open_store
from ...store.results import has_scores
from ...store.tasks import select_tasks
from ...verdicts.compare import Ranking, Standing, rank
from ..config import CadreConfig
from ..members import Place, source_of

Runtime = Literal["llama.cpp", "ollama"]
Profile = Literal["two", "large", "small"]

_USUAL = CadreConfig()
_OLLAMA_SMALL = "ollama:lfm3:latest"
_CHEAPER = 1.5  # times as fast, or as small, for a second model to be worth its memory


class Winners(msgspec.Struct, frozen=True):
    large: str
    small: str  # empty where none is much cheaper
    reason: str


def find_winners(store: StorePath, tasks: Sequence[str] = ()) -> Winners | None:
    """Among the Candidates that can still be served and that ran the Task which most of them ran."""
    if not (folder := Path(store).expanduser().absolute()).joinpath(FILE).exists():
        return None
    with open_store(store) as db:
        stored = select_candidates(db)
        names = {each.label: _lasting_name(each.candidate, folder.parent) for each in stored}
        usable = [each for each in stored if names[each.label]]
        fields = [[each for each in usable if has_scores(db, each.id, task.id)] for task in select_tasks(db, tasks)]
    if not (labels := [each.label for each in max(reversed(fields), key=len, default=[])]):
        return None
    if not (ranking := _ranked(labels, store, tasks)):
        return Winners(
            names[labels[-1]],
            "",
            f"{labels[-1]} is the latest Candidate with results, and has none to be compared with.",
        )
    best, *rest = ranking.standings
    small = next((each for each in rest if names[each.name] != names[best.name] and _is_cheaper(each, best)), None)
    lead = "a real lead" if best.rank[1] == 1 else "a lead that may be chance"
    reason = (
        f"{best.name} scored best on {', '.join(ranking.tasks)}: {best.mean or 0:.1%} of {ranking.cases} Cases, {lead}."
    )
    if small:
        reason += f" {small.name} scored best of the much faster or smaller ones: {small.mean or 0:.1%}."
    return Winners(names[best.name], names[small.name] if small else "", reason)


def chosen(base: CadreConfig, given: Json, runtime: Runtime | None, profile: Profile | None) -> CadreConfig:
    """`given` holds fields of the config."""
    given = given | {place: _name(given[place]) for place in ("large", "small", "reranker") if place in given}
    if "large" in given and "small" not in given and base.small == _USUAL.small and not profile:
        profile = "large"  # naming one model downloads no other
    fields: dict[str, Any] = msgspec.structs.asdict(base) | given
    if profile == "large":
        fields["small"] = ""
    elif profile == "small" and fields["small"]:
        fields |= {"large": fields["small"], "small": "", "context": given.get("context", fields["small_context"])}
    elif profile == "two" and not fields["small"] and "small" not in given:
        fields["small"] = _USUAL.small
    if runtime:
        fields |= {place: _served_by(runtime, fields[place]) for place in ("large", "small")}
    try:
        return msgspec.convert(fields, CadreConfig)
    except msgspec.ValidationError as error:
        raise UsageError(f"That is no cadre: {error}. See `tryouts setup --help`.") from None


def checked(config: CadreConfig, *only: str) -> CadreConfig:
    """Raises UsageError for a model that could not be started. `only` names the fields to look at."""
    lineup = config.lineup()
    for place in get_args(Place):
        if (candidate := getattr(lineup, place)) and place in (only or [place]):
            source_of(place, candidate)
    return config


def _ranked(labels: list[str], store: StorePath, tasks: Sequence[str]) -> Ranking | None:
    """The oldest are left out until the rest share Cases."""
    for first in range(len(labels) - 1):
        with suppress(UsageError):
            return rank(labels[first:], store, tasks=tasks)
    return None


def _name(text: str) -> str:
    """One that means the same in any folder."""
    if not (text := text.strip().strip("\"'")) or text.lower() == "none":
        return ""
    source = parse_candidate(text).source
    prefix, rest = ("ollama:", source.removeprefix("ollama:")) if source.startswith("ollama:") else ("", source)
    with suppress(OSError, RuntimeError):
        if (path := Path(rest).expanduser()).is_file():
            return f"{prefix}{path.absolute()}"
    is_hub_id = re.fullmatch(r"[\w-][\w.-]*/[\w.-]+(?<!\.gguf)(?<!\.sh)(?::[\w./-]+)?", source)
    return f"hf:{source}" if is_hub_id else source


def _served_by(runtime: Runtime, name: str) -> str:
    if runtime == "llama.cpp":
        name = re.sub(r"^ollama:(?=.*\.gguf$)", "", name.replace("ollama:hf.co/", "hf:"))
        return _USUAL.small if name == _OLLAMA_SMALL else name
    if name.startswith("hf:"):
        return _OLLAMA_SMALL if name == _USUAL.small else name.replace("hf:", "ollama:hf.co/", 1)
    return f"ollama:{name}" if Path(name).is_absolute() and name.endswith(".gguf") else name


def _lasting_name(candidate: Candidate, project: Path) -> str:
    """Empty for what cannot be a member: a cadre, a server that needs a key, a file that is gone."""
    if not (served := candidate.served) or served.runtime == "cadre" or candidate.api_key_env:
        return ""
    with suppress(UsageError), chdir(project):
        is_ollamas = served.runtime == "ollama" and re.match(
            r"http://(?:127\.0\.0\.1|localhost):11434", candidate.source
        )
        name = f"ollama:{served.model}" if is_ollamas else _name(candidate.source)
        source_of("large", Candidate(source=name))
        return name
    return ""


def _is_cheaper(one: Standing, other: Standing) -> bool:
    sizes = [each.candidate.served and each.candidate.served.weights_bytes for each in (other, one)]
    speeds = [each.cost.decode_tps if one.cost.timed_on == other.cost.timed_on else None for each in (one, other)]
    return any(more and less and more >= _CHEAPER * less for more, less in (sizes, speeds))
