"""From the options of `tryouts setup` to a cadre."""

import os
import re
from pathlib import Path
from typing import Literal

from msgspec.structs import replace

from ...config import parse_settings
from ...errors import UsageError
from ...models.candidates import parse_candidate
from ...records import Candidate, Json, Settings
from ..cadre_config import CadreConfig
from ..config import USUAL_LARGE, USUAL_SMALL
from ..members import source_of
from ..status import Place

Runtime = Literal["llama.cpp", "ollama"]
Profile = Literal["two", "large", "small"]

_OLLAMA_SMALL = "ollama:lfm3:latest"
_USUAL: dict[Place, Candidate] = {"large": USUAL_LARGE, "small": USUAL_SMALL, "reranker": Candidate(source="")}


def chosen(base: CadreConfig, given: Json, runtime: Runtime | None, profile: Profile | None) -> CadreConfig:
    """`given` holds the other options of `tryouts setup`, where the user gave them."""
    if "large" in given and "small" not in given and base.small == USUAL_SMALL and not profile:
        profile = "large"  # naming one model downloads no other
    for place in _USUAL.keys() & given.keys():
        base = seated(base, place, _named(given[place]))
    if profile == "large":
        base = replace(base, small=None)
    elif profile == "small" and base.small:
        base = replace(base, large=base.small, small=None)
    elif profile == "two" and not base.small and "small" not in given:
        base = replace(base, small=USUAL_SMALL)

    def sized(member: Candidate, context: str) -> Candidate:
        values = {name: given.get(name) for name in ("slots", "device", "server_args")} | {
            "context": given.get(context)
        }
        settings = parse_settings(values, "In `tryouts setup`").over(member.settings)
        return replace(member, source=_served_by(runtime, member.source), settings=settings)

    small = base.small and sized(base.small, "small_context")
    return replace(base, large=sized(base.large, "context"), small=small, port=given.get("port", base.port))


def seated(base: CadreConfig, place: Place, candidate: Candidate | None) -> CadreConfig:
    """A new model takes over the place's sizes and device. One that is only named again keeps all its settings."""
    old: Candidate = getattr(base, place) or _USUAL[place]
    if not candidate:
        if place == "large":
            raise UsageError("A cadre needs a large model. For the small one alone, give --profile small.")
    elif candidate == Candidate(source=old.source):
        candidate = old
    else:
        sizes = Settings(context=old.settings.context, slots=old.settings.slots, device=old.settings.device)
        candidate = replace(candidate, settings=candidate.settings.over(sizes))
    return replace(base, **{place: candidate})


def checked(lineup: CadreConfig, *only: str) -> CadreConfig:
    """Raises UsageError for a model that could not be started. `only` names the places to look at."""
    for place in _USUAL:
        if (candidate := getattr(lineup, place)) and place in (only or [place]):
            source_of(place, candidate)
    return lineup


def portable(candidate: Candidate) -> Candidate:
    """It then means the same in any folder."""
    prefix = "ollama:" if candidate.source.startswith("ollama:") else ""
    source = prefix + _absolute(candidate.source.removeprefix(prefix))
    is_hub_id = re.fullmatch(r"[\w-][\w.-]*/[\w.-]+(?<!\.gguf)(?<!\.sh)(?::[\w./-]+)?", source)
    settings = replace(candidate.settings, server_args=(*map(_absolute, candidate.settings.server_args or ()),) or None)
    return replace(candidate, source=f"hf:{source}" if is_hub_id else source, name="", settings=settings)


def _named(text: str) -> Candidate | None:
    text = text.strip().strip("\"'")
    return portable(parse_candidate(text)) if text and text.lower() != "none" else None


def _absolute(word: str) -> str:
    """If it names a file."""
    return str(Path(path).absolute()) if os.path.isfile(path := os.path.expanduser(word)) else word  # noqa: PTH111, PTH113 (they never raise)


def _served_by(runtime: Runtime | None, source: str) -> str:
    if runtime == "llama.cpp":
        source = re.sub(r"^ollama:(?=.*\.gguf$)", "", source.replace("ollama:hf.co/", "hf:"))
        return USUAL_SMALL.source if source == _OLLAMA_SMALL else source
    if runtime and source.startswith("hf:"):
        return _OLLAMA_SMALL if source == USUAL_SMALL.source else source.replace("hf:", "ollama:hf.co/", 1)
    return f"ollama:{source}" if runtime and Path(source).is_absolute() and source.endswith(".gguf") else source
