"""The one rule for all that is made for sharing: bundles, published claims, their commands and the site.

Keys, hosts, user names and paths are replaced. Of the user's own words, only names and one-word settings are kept.
"""

import os
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from msgspec.structs import replace

from ..records import Candidate, Json, Settings, digest
from ..records.candidate import ELSEWHERE, PYTHON
from ..util.scrub import Scrubber, file_name, map_strings
from ..util.secret import SECRET_NAME, keys_in, redact_secrets
from ..util.text import as_text

HIDDEN = "[withheld]"
WORD = re.compile(r"[\w.,:=+-]{0,64}|\[\w+\]")  # a setting's value, as opposed to text that the user wrote
_PUBLIC_SOURCE = re.compile(r"(?:hf|ollama|mlx):\w[\w./:-]*")
_URL_HOST = re.compile(r"://(?:[^\s/@]*@)?\[?((?<=\[)[^\]]+|[^\s/:#,]+)")
_ADDRESS_NAME = re.compile(r"(?i)host|rpc|url|endpoint|server|user")
_PROMPT_NAME = re.compile(r"(?i)prompt|system|message|template(?!.kwargs)")
_OUR_VALUE = re.compile(r'127\.0\.0\.1|\{"enable_thinking":(?:true|false)\}')  # in a llama-server command
_VARIED = re.compile(r"\+([\w.-]+)=((?:(?!\+[\w.-]+=)[^ ])*)")  # a setting in a candidate's name


class Sharing:
    """Returns candidates and names as they may be shared. `own_text` keeps the user's words, but still no secret."""

    def __init__(
        self,
        candidates: Collection[Candidate],
        paths: Iterable[str] = (),
        machines: Iterable[str] = (),
        *,
        own_text: bool = False,
    ) -> None:
        self.own_text = own_text
        sources = [source for candidate in candidates for source in (candidate.source, candidate.server_url or "")]
        local = [path for path in map(Path, (*paths, *sources)) if path.is_absolute()]
        timed_on = [candidate.variant.partition(" on ")[2] for candidate in candidates]
        self.scrub = Scrubber(
            keys=[key for candidate in candidates for key in _api_keys(candidate)],
            words=[] if own_text else [candidate.settings.reasoning_budget_message or "" for candidate in candidates],
            hosts=[*_URL_HOST.findall(" ".join(sources)), *machines, *timed_on],
            paths=map(str, local + [path.parent for path in local if len(path.parts) > 3]),
        )

    def candidate(self, given: Candidate) -> Candidate:
        if served := given.served:
            pairs = (" ".join(self._redact_args(pair.split(" ", 1))) for pair in served.arguments or ())
            served = replace(
                served,
                model=self.scrub.model_name(served.model),
                sampling=self._redact_json(served.sampling),
                arguments=served.arguments and tuple(pairs),
            )
        shared = Candidate(
            source=given.source if _PUBLIC_SOURCE.fullmatch(given.source) else "",
            name=self._label(given.name, given) or "model",
            display_name=given.display_name,
            family=given.family,
            settings=self._settings(given.settings),
            served=served,
            provenance=given.provenance,
        )
        return map_strings(shared, self.scrub.text)

    def command(self, given: Candidate) -> list[str] | None:
        """Return a candidate's llama-server command, with each file by its name alone. None if it has none."""
        if not given.command or given.provenance:  # whoever sent an imported candidate must not write our commands
            return None
        pairs = zip(given.command, self._redact_args(given.command), strict=True)
        return [word if _OUR_VALUE.fullmatch(word) else self.scrub.text(shared) for word, shared in pairs]

    def labels(self, candidates: Mapping[str, Candidate]) -> dict[str, str]:
        """Return what to call each of these labelled candidates. Different ones keep different labels."""
        shared = {label: self._label(label, candidate) for label, candidate in candidates.items()}
        uses = Counter(shared.values())
        return {old: new if new == old or uses[new] == 1 else f"{new}@{digest(old)[:6]}" for old, new in shared.items()}

    def name(self, name: str) -> str:
        """Scrub the name of a task or a case. If that changes it, add a digest, so that different names stay so."""
        return name if (scrubbed := self.scrub.text(name)) == name else f"{scrubbed}-{digest(name)[:6]}"

    def source(self, source: str) -> str:
        """Return what to type for a candidate or a task: a file without its folders, and no host but loopback."""
        return ",".join(map(self._source_part, source.split(",")))

    def _source_part(self, text: str) -> str:
        if function := re.fullmatch(r"(?:.*?[/\\])??([^/\\]+\.py:[\w.]+@)(.+)", text):
            return self.scrub.text(function[1]) + self._source_part(function[2])
        rest = re.sub(r"^(?:[a-z]{2,}:(?!//|\d)|[\w:-]+=)*", "", text)
        prefix = text.removesuffix(rest)
        if url := re.fullmatch(r"(?i)(https?://|(?=localhost:|[\d.]{7,15}:))([^/?#]*)([^?#]*)[^#]*#?(.*)", rest):
            scheme, host, route, model = url.groups()
            host = host if re.fullmatch(r"(?:localhost|127(?:\.\d+){3}|\[::1\])(?::\d+)?", host) else "[host]"
            route = route if re.fullmatch(r"(?:/(?:api|v\d|chat|completions|generate))*/?", route) else "/[path]"
            return f"{prefix}{scheme}{host}{route}{model and '#' + self.scrub.model_name(model)}"
        is_file = not prefix or "=" in prefix or (rest.lower().endswith(".gguf") and prefix != "hf:")
        return prefix + self.scrub.model_name(re.split(r"[/\\]", rest.rstrip("/\\"))[-1] if is_file else rest)

    def _label(self, label: str, given: Candidate) -> str:
        """Take out of a name its folders, the settings that are withheld, and the folder that another tool wrote to."""
        if given.provenance and given.variant and "=" not in given.variant and not self.own_text:
            label = label.replace(given.variant, f"-{digest(given.variant)[:6]}")
        if given.variant and (settings := self._settings(given.settings)) != given.settings:
            shown, template = as_text(settings.given()), (given.settings.prompt or "").lower()

            def hide(varied: re.Match[str]) -> str:
                key, value = varied.groups()
                is_shown = value in shown and not (_PROMPT_NAME.search(key) and not self.own_text)
                is_plain = re.fullmatch(r"\d{1,6}(?:\.\d+)?|on|off|none", value)
                is_name = key == "prompt" and not all(word in template for word in value.split("-"))  # not a quotation
                return varied[0] if is_shown or is_plain or is_name else f"+{key}={digest(value)[:6]}"

            label = label.replace(given.variant, _VARIED.sub(hide, given.variant))
        return self.scrub.known(file_name(label))

    def _settings(self, given: Settings) -> Settings:
        return replace(
            given,
            system=self._hide_own_text(given.system),
            prompt=self._hide_own_text(given.prompt),
            reasoning_budget_message=self._hide_own_text(given.reasoning_budget_message),
            extra=given.extra and self._redact_json(given.extra),
            server_args=given.server_args and self._redact_args(given.server_args),
            agent=given.agent and (self.source(given.agent[0]), *self._redact_args(given.agent[1:])),
            agent_folders=None,
        )

    def _hide_own_text(self, text: str | None) -> str | None:
        return text if self.own_text or not text else HIDDEN

    def _hide_unless_one_word(self, text: str) -> str:
        return text if self.own_text or WORD.fullmatch(text) else HIDDEN

    def _redact_json(self, values: Json) -> Json:
        shared = {}
        for name, value in redact_secrets(values).items():
            if _ADDRESS_NAME.search(name) or (_PROMPT_NAME.search(name) and not self.own_text):
                shared[name] = map_strings(value, lambda _: HIDDEN)
            elif isinstance(value, dict):
                shared[self._hide_unless_one_word(name)] = self._redact_json(value)
            else:
                shared[self._hide_unless_one_word(name)] = map_strings(value, self._hide_unless_one_word)
        return shared

    def _redact_args(self, words: Sequence[str]) -> tuple[str, ...]:
        shared = []
        for prefix, flag, value in _parse_flags(words):
            is_prompt = _PROMPT_NAME.search(flag) and not self.own_text
            is_private = value and (is_prompt or SECRET_NAME.search(flag) or _ADDRESS_NAME.search(flag))
            value = HIDDEN if is_private else self._hide_unless_one_word(self.scrub.model_name(value))
            shared.append(self._hide_unless_one_word(prefix) + value)
        return tuple(shared)


def _api_keys(candidate: Candidate) -> Iterator[str]:
    """Yield the keys in a candidate's settings, which a server, an agent or a raw request may repeat."""
    yield os.environ.get(candidate.api_key_env or "", "")
    yield from keys_in(candidate.settings.extra)
    for _, flag, value in _parse_flags(_command_words(candidate.settings)):
        if SECRET_NAME.search(flag) and not value.isdigit():
            yield value


def _command_words(settings: Settings) -> list[str]:
    return [*(settings.server_args or ()), *(settings.agent or ())]


def _parse_flags(words: Sequence[str]) -> Iterator[tuple[str, str, str]]:
    """Yield (prefix, flag, value) for each word: ("--a=", "--a", "1") for --a=1, and ("", "-b", "2") after -b."""
    before = ""
    for word in words:
        is_flag = bool(re.match(r"--?[A-Za-z]|[A-Z_]+=", word))
        flag, equals, value = word.partition("=") if is_flag else (before, "", word)
        yield flag + equals if is_flag else "", flag, value
        before = word if is_flag and not equals else ""


def has_own_prompt(candidate: Candidate) -> bool:
    """Return whether settings or a function show the model the user's own text, which any of its replies may quote."""
    if candidate.served and candidate.served.runtime.partition("+")[0] in (PYTHON, ELSEWHERE):
        return True
    settings = candidate.settings
    prompts = (value for name, value in (settings.extra or {}).items() if _PROMPT_NAME.search(name) and value)
    has_flag = any("system" in flag for _, flag, _ in _parse_flags(_command_words(settings)))
    return (
        bool(settings.system or settings.prompt)
        or has_flag
        or any(not isinstance(value, int | float) for value in prompts)
    )
