"""Read the candidates that a user names."""

# ruff: noqa: PTH110, PTH113 (pathlib raises for text that is too long to be a file's name, as a URL may be)

import os
import re
from collections import Counter
from collections.abc import Callable, Sequence

from msgspec.structs import replace

from ..config import Config, read_config
from ..errors import UsageError
from ..records import Candidate, Settings
from ..records.settings import AT_LOAD
from .matrix import axis_name, expand, is_flag, is_given
from .source import Source, local_path, source_kind

CandidateLike = str | os.PathLike[str] | Candidate
Candidates = CandidateLike | Sequence[CandidateLike]


def several(candidates: Candidates) -> Sequence[CandidateLike]:
    return [candidates] if isinstance(candidates, str | os.PathLike | Candidate) else candidates


def parse_candidate(text: str, config: Config | None = None) -> Candidate:
    """`SOURCE`, `NAME=SOURCE`, or a name from `tryouts.toml`."""
    config = config or read_config()
    named = None if text in config.candidates or os.path.exists(text) else re.fullmatch(r"([^=#?]+?)=(.+)", text)
    name, source = named.groups() if named and not re.search(r"://|^cadre:", named[1]) else ("", text)
    candidate = config.candidate(source) if source in config.candidates else Candidate(source=source)
    return replace(candidate, name=name or candidate.name)


def resolve(
    candidates: Sequence[CandidateLike],
    settings: Settings = Settings(),
    script_dir: str | os.PathLike[str] | None = None,
    source_kind: Callable[[str], Callable[[Candidate], Source] | None] = source_kind,
) -> list[Source]:
    """`settings` win over each candidate's own, and those over the shared ones of `tryouts.toml`."""
    config = read_config()
    if not candidates:
        raise UsageError("Name at least one candidate: a URL, a .gguf file, a launch script or hf:org/repo.")
    sources = []
    for each in candidates:
        candidate = each if isinstance(each, Candidate) else parse_candidate(os.fspath(each), config)
        text = candidate.source
        if (folder := script_dir or config.script_dir) and not os.path.exists(text):
            paths = (local_path(folder) / name for name in (text, f"{text}.sh"))
            text = next((str(path) for path in paths if os.path.isfile(path)), text)
        if not (kind := source_kind(text)):
            known = (
                f", or one of the names in tryouts.toml: {', '.join(config.candidates)}" if config.candidates else ""
            )
            raise UsageError(
                f"{text!r} is not a candidate. Give a URL such as http://127.0.0.1:8080/v1, a .gguf file, "
                f"a launch script, hf:org/repo[:quant], ollama:NAME, mlx:NAME, transformers:NAME{known}. "
                "If it is a task, it needs a --tasks of its own."
            )
        merged = settings.over(candidate.settings.over(config.shared_settings()))
        axes = {axis_name(key): each for key, each in candidate.vary.items() if not is_given(axis_name(key), settings)}
        for varied in expand(replace(candidate, source=text, settings=merged, vary=axes)):
            sources.append(source := kind(varied))
            fixed = [key for key in axes if key in AT_LOAD - {"context"} or is_flag(key)]
            if fixed and source.origin():
                raise UsageError(
                    f"{source.describe()} is already running, so {fixed[0]} cannot be varied. "
                    "Name its model file or launch script instead."
                )
    names = Counter(source.candidate.name for source in sources if source.candidate.name)
    if twice := [name for name, count in names.items() if count > 1]:
        raise UsageError(f"Two candidates are named {twice[0]!r}. Give each its own name.")
    return sources
