"""Turn the options of `tryouts setup` into a cadre's configuration."""

import os
import re
from pathlib import Path
from typing import Literal

from msgspec.structs import replace

from ...config import parse_settings
from ...errors import UsageError
from ...models.candidates import parse_candidate
from ...records import Candidate, Json, Settings
from ..config import DEFAULT_LARGE, DEFAULT_SMALL, ROLES, CadreConfig, MemberRole
from ..sources import member_source

Runtime = Literal["llama.cpp", "ollama"]
ModelProfile = Literal["two", "large", "small"]

_OLLAMA_SMALL = "ollama:lfm3:latest"
_DEFAULTS = {"large": DEFAULT_LARGE, "small": DEFAULT_SMALL, "reranker": Candidate(source="")}


def apply_options(base: CadreConfig, given: Json, runtime: Runtime | None, profile: ModelProfile | None) -> CadreConfig:
    """Return `base` changed by the options of `tryouts setup`. `given` holds the other options that the user gave."""
    if "large" in given and "small" not in given and base.small == DEFAULT_SMALL and not profile:
        profile = "large"  # a user who names one model does not expect a second download
    for role in ROLES:
        if role in given:
            base = with_member(base, role, _parse_model(given[role]))
    if profile == "large":
        base = replace(base, small=None)
    elif profile == "small" and base.small:
        base = replace(base, large=base.small, small=None)
    elif profile == "two" and not base.small and "small" not in given:
        base = replace(base, small=DEFAULT_SMALL)

    def with_options(member: Candidate, context: int | None) -> Candidate:
        values = {name: given.get(name) for name in ("slots", "device", "server_args")} | {"context": context}
        settings = parse_settings(values, "In `tryouts setup`").over(member.settings)
        return replace(member, source=_source_for_runtime(runtime, member.source), settings=settings)

    small = base.small and with_options(base.small, given.get("small_context"))
    large = with_options(base.large, given.get("context"))
    return replace(base, large=large, small=small, port=given.get("port", base.port))


def with_member(base: CadreConfig, role: MemberRole, candidate: Candidate | None) -> CadreConfig:
    """Return `base` with this model in this role. A new model inherits the old one's context, slots and device."""
    old: Candidate = getattr(base, role) or _DEFAULTS[role]
    if not candidate:
        if role == "large":
            raise UsageError("A cadre needs a large model. For the small one alone, give --profile small.")
    elif candidate == Candidate(source=old.source):
        candidate = old  # naming the same model again keeps all its settings
    else:
        sizes = Settings(context=old.settings.context, slots=old.settings.slots, device=old.settings.device)
        candidate = replace(candidate, settings=candidate.settings.over(sizes))
    return replace(base, **{role: candidate})


def check_members(config: CadreConfig, only: str | None = None) -> CadreConfig:
    """Return the config, or raise UsageError if a model could not be started. `only` limits the check to one role."""
    for role, candidate in config.members.items():
        if only in (None, role):
            member_source(role, candidate)
    return config


def make_portable(candidate: Candidate) -> Candidate:
    """Return the candidate with absolute paths and an explicit `hf:`, so that it means the same in any folder."""
    prefix = "ollama:" if candidate.source.startswith("ollama:") else ""
    source = prefix + _absolute_if_file(candidate.source.removeprefix(prefix))
    is_hub_id = re.fullmatch(r"[\w-][\w.-]*/[\w.-]+(?<!\.gguf)(?<!\.sh)(?::[\w./-]+)?", source)
    arguments = tuple(map(_absolute_if_file, candidate.settings.server_args or ()))
    settings = replace(candidate.settings, server_args=arguments or None)
    return replace(candidate, source=f"hf:{source}" if is_hub_id else source, name="", settings=settings)


def _parse_model(text: str) -> Candidate | None:
    text = text.strip().strip("\"'")
    return make_portable(parse_candidate(text)) if text and text.lower() != "none" else None


def _absolute_if_file(word: str) -> str:
    return str(Path(path).absolute()) if os.path.isfile(path := os.path.expanduser(word)) else word  # noqa: PTH111, PTH113 (they never raise)


def _source_for_runtime(runtime: Runtime | None, source: str) -> str:
    """Rewrite a Hub id or a .gguf path into the form that the chosen runtime serves."""
    if runtime == "llama.cpp":
        source = re.sub(r"^ollama:(?=.*\.gguf$)", "", source.replace("ollama:hf.co/", "hf:"))
        return DEFAULT_SMALL.source if source == _OLLAMA_SMALL else source
    if runtime and source.startswith("hf:"):
        return _OLLAMA_SMALL if source == DEFAULT_SMALL.source else source.replace("hf:", "ollama:hf.co/", 1)
    return f"ollama:{source}" if runtime and Path(source).is_absolute() and source.endswith(".gguf") else source
