"""Read the candidates that a user names."""

# ruff: noqa: PTH110, PTH113 (pathlib raises for text that is too long to be a file's name, as a URL may be)

import os
import pkgutil
import re
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import msgspec
from msgspec.structs import replace

from ..config import PATH, Config, parse_settings, read_config
from ..errors import UsageError
from ..progress import notify
from ..records import Candidate, Settings
from ..records.settings import AT_LOAD
from ..util.plugins import load_plugin, plugins
from .endpoint import is_loopback, parse_url
from .matrix import Prompts, axis_name, expand, is_flag, is_given, prompt_axis
from .source import ServerSource, Source, local_path

if TYPE_CHECKING:
    from .sources.function import LoadedFunction

CandidateLike = str | os.PathLike[str] | Candidate


class Function(msgspec.Struct, frozen=True):
    """A Python function as a candidate, with a name, a model for it to call, or a version.

    Its results are reused only while you give it the same `name` and `version`.
    """

    function: Callable[..., Any]
    name: str | None = None
    model: CandidateLike | None = None
    version: str | int | None = None


CandidateOrFunction = CandidateLike | Function | Callable[..., Any]
Candidates = CandidateOrFunction | Sequence[CandidateOrFunction]
SourceKind = Callable[[Candidate], Source]

_URL_START = r"(?i:https?://|(?:localhost|[\d.]{7,15}):\d+)"
BETWEEN_URLS = rf"\s*,\s*(?={_URL_START})"

_FUNCTION = re.compile(r"(?![a-z]{2,}:)(.+?\.py):([\w.]+)(?:@(.+))?")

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
    """Recognise a folder of Transformers weights or of an adapter, or a shell script whose name has no suffix."""
    path = local_path(text)
    if os.path.isfile(path / "config.json") or os.path.isfile(path / "adapter_config.json"):
        return "pretrained:TransformersModel"
    if os.path.isfile(path):
        with path.open("rb") as file:
            return "script:Script" if re.match(rb".{0,3}#!.*sh\b", file.readline(200)) else None
    return None


def as_list(candidates: Any) -> Sequence[Any]:
    return candidates if isinstance(candidates, Sequence) and not isinstance(candidates, str) else [candidates]


def parse_candidate(text: str, config: Config | None = None) -> Candidate:
    """Read a candidate that is given as `SOURCE`, as `NAME=SOURCE`, or by its name in `tryouts.toml`."""
    config = config or read_config()
    named = None if text in config.candidates or os.path.exists(text) else re.fullmatch(r"([^=#?]+?)=(.+)", text)
    name, source = named.groups() if named and not _is_source(named[1]) else ("", text)
    if source in config.candidates and (_needs_no_lookup(source) or _needs_no_lookup(source.partition("=")[2])):
        raise UsageError(f"{source} names a candidate of {PATH}, and also a file or a source. Rename it in {PATH}.")
    candidate = config.candidate(source) if source in config.candidates else Candidate(source=source)
    return replace(candidate, name=name or candidate.name)


def _needs_no_lookup(text: str) -> bool:
    """Return whether the text is a source as it stands: a URL, PREFIX:NAME, or a model or a script that exists."""
    return bool(text and (":" in text or os.path.exists(local_path(text))) and source_kind(text))


def _find_script(text: str, folder: str | os.PathLike[str]) -> str | None:
    paths = (local_path(folder) / name for name in (text, f"{text}.sh"))
    return next((str(path) for path in paths if os.path.isfile(path)), None)


def _source_text(candidate: Candidate, script_dir: str | os.PathLike[str], config: Config) -> str:
    """Return the script in `script_dir` that a candidate names, or else its source. Say if a script is passed over."""
    text, script = candidate.source, _find_script(candidate.source, script_dir)
    if script and not os.path.exists(text) and not _needs_no_lookup(text):
        return script
    if not script and candidate.name in config.candidates and config.mentions(text):
        script = _find_script(candidate.name, script_dir)
    if script and os.path.realpath(script) != os.path.realpath(local_path(text)):
        notify(f"{candidate.name or text} does not mean the script {script}. To run that, give its path.")
    return text


def _name_hosts(source: Source, candidate: Candidate, config: Config) -> None:
    """Say where a source will send requests, unless the user typed that address and it is on this machine."""
    urls = re.split(BETWEEN_URLS, candidate.source) if re.match(_URL_START, candidate.source) else []
    written = candidate.source if urls else candidate.server_url
    is_typed = written and not config.mentions(written)
    urls = urls or [source.origin() or candidate.server_url or ""]
    named = []
    for url in urls:
        with suppress(UsageError):  # a model that we load has no address
            address = parse_url(url)[0]
            if not (is_typed and is_loopback(address.geturl())):
                named.append(address.netloc)
    if named:
        key = f", with the key in {candidate.api_key_env}" if candidate.api_key_env else ""
        if not key and isinstance(source, ServerSource) and source.api_key():
            key = ", with its key"
        notify(f"Requests{f' for {candidate.name}' if candidate.name else ''} go to {', '.join(named)}{key}.")


def _is_source(text: str) -> bool:
    """Return whether the text before an `=` is the start of a source that holds one, and so is no name."""
    prefix, has_prefix, _ = text.partition(":")
    return "://" in text or bool(has_prefix and prefix in plugins("candidates"))


def _parse(given: CandidateLike, config: Config) -> Candidate:
    return given if isinstance(given, Candidate) else parse_candidate(os.fspath(given), config)


def _split_function(given: CandidateOrFunction, config: Config) -> tuple["LoadedFunction | None", Candidate]:
    """Return the function that a candidate is, if any, and the candidate for its model and settings."""
    if isinstance(given, str | os.PathLike | Candidate):
        if not (named := _FUNCTION.fullmatch((given := _parse(given, config)).source)):
            return None, given
        from .sources.function import load_function

        function, outer = load_function(*named.groups()), given
    else:
        from .sources.function import LoadedFunction

        function = LoadedFunction(given if isinstance(given, Function) else Function(given))
        outer = Candidate(source="")
    model = _parse(function.model, config) if function.model else Candidate(source="")
    return function, replace(
        outer,
        source=model.source,
        name=outer.name or (model.name and f"{function.name}@{model.name}"),
        settings=outer.settings.over(parse_settings(model.settings.given(), "settings")),
        vary=model.vary | outer.vary,
        api_key_env=outer.api_key_env or model.api_key_env,
        backend=outer.backend or model.backend,
        server_url=outer.server_url or model.server_url,
    )


def resolve(
    candidates: Sequence[CandidateOrFunction],
    settings: Settings = Settings(),
    script_dir: str | os.PathLike[str] | None = None,
    source_kind: Callable[[str], SourceKind | None] = source_kind,
    prompts: Prompts = (),
    default_prompts: Callable[[], Prompts] = tuple,
) -> list[Source]:
    """Return a source for each candidate, and for each combination of the values that it varies.

    `settings` win over each candidate's own, and those over the shared ones of `tryouts.toml`. `prompts` win over
    all, and `default_prompts` over none. The user is told of the hosts here, so before anything is sent to one.
    """
    config = read_config()
    if not candidates:
        raise UsageError("Name at least one candidate: a URL, a .gguf file, a launch script or hf:org/repo.")
    sources, functions = list[Source](), dict[int, "LoadedFunction"]()  # by index of source
    for given in candidates:
        function, candidate = _split_function(given, config)
        folder = script_dir or config.script_dir
        text = _source_text(candidate, folder, config) if folder else candidate.source
        if not (kind := Source if function and not function.model else source_kind(text)):
            added = "".join(f", {prefix}:NAME" for prefix in plugins("candidates"))
            known = f", or a name in tryouts.toml: {', '.join(config.candidates)}" if config.candidates else ""
            raise UsageError(
                f"{text!r} is not a candidate. Give a URL such as http://127.0.0.1:8080/v1, a .gguf file, "
                f"a launch script, FILE.py:FUNCTION, hf:org/repo[:quant], ollama:NAME, mlx:NAME, transformers:NAME"
                f"{added}{known}. If it is a task, it needs a --tasks of its own."
            )
        merged = settings.over(candidate.settings.over(config.shared_settings()))
        axes = {axis_name(key): v for key, v in candidate.vary.items() if not is_given(axis_name(key), settings)}
        if own := prompts or (not merged.prompt and "prompt" not in axes and default_prompts()):
            axes |= prompt_axis(own)
        candidate = replace(candidate, source=text, settings=merged, vary=axes)
        for varied in expand(candidate) if axes else [candidate]:
            functions |= {len(sources): function} if function else {}
            sources.append(source := kind(varied))
            fixed = [key for key in axes if key in AT_LOAD - {"context"} or is_flag(key)]
            if fixed and source.origin():
                raise UsageError(
                    f"{source.describe()} is already running, so {fixed[0]} cannot be varied. "
                    "Name its model file or launch script instead."
                )
        _name_hosts(sources[-1], candidate, config)
    if functions:
        from .sources.function import with_functions

        sources = with_functions(sources, functions)
    names = Counter(source.candidate.name for source in sources if source.candidate.name)
    if twice := [name for name, count in names.items() if count > 1]:
        raise UsageError(f"Two candidates are named {twice[0]!r}. Give each its own name.")
    return sources
