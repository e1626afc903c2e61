"""Read the candidates that a user names."""

# ruff: noqa: PTH110, PTH113 (pathlib raises for text that is too long to be a file's name, as a URL may be)

import os
import pkgutil
import re
from collections import Counter
from collections.abc import Callable, Sequence

from msgspec.structs import replace

from ..config import Config, read_config
from ..errors import UsageError
from ..records import Candidate, Settings
from ..records.settings import AT_LOAD
from ..util.plugins import load_plugin, plugins
from .matrix import axis_name, expand, is_flag, is_given
from .source import Source, local_path

CandidateLike = str | os.PathLike[str] | Candidate
Candidates = CandidateLike | Sequence[CandidateLike]
SourceKind = Callable[[Candidate], Source]

_URL_START = r"(?i:https?://|(?:localhost|[\d.]{7,15}):\d+)"
BETWEEN_URLS = rf"\s*,\s*(?={_URL_START})"

# The built-in kinds of candidate in `sources/`, each with a pattern for its names. The first that matches is taken.
_KINDS = {
    rf"{_URL_START}.*{BETWEEN_URLS}": "replicas:Replicas",
    _URL_START: "url:Url",
    r"agent:": "hosted_agent:HostedAgentSource",
    r"hf:": "gguf:HubGguf",
    r"ollama:(?!hf\.co/).*(?i:\.gguf)$": "ollama:OllamaFile",
    r"ollama:": "ollama:OllamaModel",
    r"mlx:": "pretrained:MlxModel",
    r"transformers:": "pretrained:TransformersModel",
    r"pi:": "pi:PiModel",
    r"(?![a-z]{2,}:|[\w.]{7,}:\d).*(?i:\.gguf)$": "gguf:GgufFile",
    r"(?![a-z]{2,}:).*\.(?:ba)?sh$": "script:Script",
}


def source_kind(text: str) -> SourceKind | None:
    """Return the kind of candidate that `text` names, or None. Other packages add kinds that are named PREFIX:..."""
    name = next((name for pattern, name in _KINDS.items() if re.match(pattern, text)), None)
    prefix, has_prefix, _ = text.partition(":")
    if has_prefix and name in (None, "gguf:GgufFile", "script:Script") and (added := load_plugin("candidates", prefix)):
        if not (isinstance(added, type) and issubclass(added, Source)):
            raise UsageError(f"The entry point for {prefix}: candidates must name a subclass of tryouts.Source.")
        return added
    name = name or _kind_by_content(text)
    kind: SourceKind | None = pkgutil.resolve_name(f"{__package__}.sources.{name}") if name else None
    return kind


def _kind_by_content(text: str) -> str | None:
    """Recognise a folder of Transformers weights, or a shell script whose name has no suffix."""
    path = local_path(text)
    if os.path.isfile(path / "config.json"):
        return "pretrained:TransformersModel"
    if os.path.isfile(path):
        with path.open("rb") as file:
            return "script:Script" if re.match(rb".{0,3}#!.*sh\b", file.readline(200)) else None
    return None


def as_list(candidates: Candidates) -> Sequence[CandidateLike]:
    return [candidates] if isinstance(candidates, str | os.PathLike | Candidate) else candidates


def parse_candidate(text: str, config: Config | None = None) -> Candidate:
    """Read a candidate that is given as `SOURCE`, as `NAME=SOURCE`, or by its name in `tryouts.toml`."""
    config = config or read_config()
    named = None if text in config.candidates or os.path.exists(text) else re.fullmatch(r"([^=#?]+?)=(.+)", text)
    name, source = named.groups() if named and not _is_source(named[1]) else ("", text)
    candidate = config.candidate(source) if source in config.candidates else Candidate(source=source)
    return replace(candidate, name=name or candidate.name)


def _is_source(text: str) -> bool:
    """Return whether the text before an `=` is the start of a source that holds one, and so is no name."""
    prefix, has_prefix, _ = text.partition(":")
    return "://" in text or bool(has_prefix and prefix in plugins("candidates"))


def resolve(
    candidates: Sequence[CandidateLike],
    settings: Settings = Settings(),
    script_dir: str | os.PathLike[str] | None = None,
    source_kind: Callable[[str], SourceKind | None] = source_kind,
) -> list[Source]:
    """Return a source for each candidate, and for each combination of the values that it varies.

    `settings` win over each candidate's own, and those over the shared ones of `tryouts.toml`.
    """
    config = read_config()
    if not candidates:
        raise UsageError("Name at least one candidate: a URL, a .gguf file, a launch script or hf:org/repo.")
    sources = []
    for given in candidates:
        candidate = given if isinstance(given, Candidate) else parse_candidate(os.fspath(given), config)
        text = candidate.source
        if (folder := script_dir or config.script_dir) and not os.path.exists(text):
            paths = (local_path(folder) / name for name in (text, f"{text}.sh"))
            text = next((str(path) for path in paths if os.path.isfile(path)), text)
        if not (kind := source_kind(text)):
            added = "".join(f", {prefix}:NAME" for prefix in plugins("candidates"))
            known = f", or a name in tryouts.toml: {', '.join(config.candidates)}" if config.candidates else ""
            raise UsageError(
                f"{text!r} is not a candidate. Give a URL such as http://127.0.0.1:8080/v1, a .gguf file, "
                f"a launch script, hf:org/repo[:quant], ollama:NAME, mlx:NAME, transformers:NAME{added}{known}. "
                "If it is a task, it needs a --tasks of its own."
            )
        merged = settings.over(candidate.settings.over(config.shared_settings()))
        axes = {axis_name(key): v for key, v in candidate.vary.items() if not is_given(axis_name(key), settings)}
        candidate = replace(candidate, source=text, settings=merged, vary=axes)
        for varied in expand(candidate) if axes else [candidate]:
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
