"""A preset says how to install a coding agent, how to point it at an endpoint, and how to run it unattended."""

import json
import os
import re
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import msgspec
import tomli_w
from msgspec import Meta

from ..errors import unknown
from ..records import Json, digest
from ..util.text import read_toml, user_path

Values = Mapping[str, str | int]  # of the placeholders

_BUILT_IN = Path(__file__).parent
_PLACEHOLDER = re.compile(r"\{\{ *(\w+)(?:(?<=context) *\+ *(\d{1,9}))? *\}\}")
_NAMES = ("url", "origin", "model", "context", "max_tokens", "home", "folder", "prompt")
_PINNED = re.compile(r"@?\w[\w./-]*(?:\[[\w,-]+\])?(?:@|==)(\d+(?:\.\d+){1,3}(?:[-+.]?[a-z][\w.-]*)?)")


class Launch(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    command: tuple[str, ...] = ()
    env: dict[str, str] = {}
    files: dict[str, str | Json] = {}  # by their paths in the home folder

    def __post_init__(self) -> None:
        if name := next((name for name in self.env if not re.fullmatch(r"(?a)[^\W\d]\w*", name)), None):
            raise ValueError(f"{name!r} is no name for a variable")
        for path in self.files:
            if re.search(r"^[/~]|[\\:]|(?:^|/)\.{0,2}(?:/|$)", path):
                raise ValueError(f"the file {path!r} must be named from the home folder, as .config/agent.json is")

    def file_texts(self, values: Values) -> dict[str, str]:
        """Return the text of each file. A table is written as TOML if the name ends so, and otherwise as JSON."""
        texts = {}
        for path, content in fill(self.files, values).items():
            write = tomli_w.dumps if path.endswith(".toml") else partial(json.dumps, ensure_ascii=False, default=str)
            texts[path] = write(content) if isinstance(content, dict) else str(content)
        return texts


class Unattended(Launch, frozen=True, kw_only=True):
    """What is added to `connect` for an attempt at a case."""

    stdin: str = ""
    before: str = ""  # a shell script that prepares the workspace


class Preset(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    npm: tuple[str, ...] = ()  # packages at exact versions, with the agent's own first
    pip: tuple[str, ...] = ()
    python: Annotated[str, Meta(pattern=r"^3\.\d+$")] | None = None
    conda: tuple[Annotated[str, Meta(pattern=r"^\w")], ...] = ()  # programs that it expects on PATH
    # A glob in node_modules, for a program that only an install script would link.
    program: Annotated[str, Meta(pattern=r"^[^/]")] | None = None
    min_context: int = 0
    tools: bool = True  # whether it needs a chat template that takes tools
    connect: Launch
    run: Unattended

    def __post_init__(self) -> None:
        if self.npm and self.pip:
            raise ValueError("give npm or pip, not both")
        if loose := [package for package in (*self.npm, *self.pip) if not _PINNED.fullmatch(package)]:
            raise ValueError(f"{loose[0]} needs an exact version, as in name@1.2.3 for npm or name==1.2.3 for pip")
        if not self.connect.command:
            raise ValueError("[connect] needs a command")
        if strange := _placeholders(self) - {*_NAMES}:
            raise ValueError(str(unknown("placeholder", min(strange), _NAMES)).removesuffix("."))
        if "prompt" not in _placeholders(self.run) or "prompt" in _placeholders(self.connect):
            raise ValueError('{{prompt}} must be in [run] and only there, as in stdin = "{{prompt}}"')
        if "folder" in _placeholders(self.connect.files):
            raise ValueError("a file of [connect] serves every project, so it cannot hold {{folder}}")
        if _placeholders(self.run.before):
            raise ValueError("`before` is a shell script, so it takes variables of `env`, not placeholders")

    @property
    def version(self) -> str | None:
        """The version of the agent's own package, if it has one."""
        found = _PINNED.fullmatch(next(iter(self.npm or self.pip), ""))
        return found[1] if found else None


def built_in_names() -> list[str]:
    return sorted(path.stem for path in _BUILT_IN.glob("*.toml"))


def find_preset(word: str) -> Preset | None:
    """Return the preset that the first word of `--agent` names. None if it names a program."""
    if word in built_in_names():
        return read_toml(_BUILT_IN / f"{word}.toml", Preset, "utf-8")
    return read_toml(user_path(word), Preset) if word.lower().endswith(".toml") else None


def agent_version(words: Sequence[str], given: str | None) -> str:
    """Return what keeps an agent's builds apart, so that an edited one never resumes the old one's work.

    `given` is the user's own label, or an earlier result of this function.
    """
    if not (preset := find_preset(words[0])):
        return given or digest(_named_files(words))
    files = _named_files([*(() if preset.version else preset.connect.command), *words[1:]])
    own = f"{preset.version or 0}+{digest(preset, files)[:8]}"
    return f"{(given or '').removesuffix(own).rstrip()} {own}".lstrip()


def endpoint_values(url: str, model: str, context: int) -> dict[str, str | int]:
    """Return the placeholders that describe an endpoint. Agents keep `max_tokens` free for the reply."""
    origin = url.removesuffix("/v1")
    return {"url": url, "origin": origin, "model": model, "context": context, "max_tokens": min(context // 4, 32000)}


def fill(template: Any, values: Values) -> Any:
    """Put the values in a text, or in each text of a table or list. A placeholder alone keeps its value's type."""
    if isinstance(template, dict):
        return {str(fill(key, values)): fill(item, values) for key, item in template.items()}
    if isinstance(template, list | tuple):
        return [fill(item, values) for item in template]
    if not isinstance(template, str):
        return template

    def value(found: re.Match[str]) -> str | int:
        return int(values[found[1]]) + int(found[2]) if found[2] else values[found[1]]

    alone = _PLACEHOLDER.fullmatch(template)
    return value(alone) if alone else _PLACEHOLDER.sub(lambda found: str(value(found)), template)


def _placeholders(value: object) -> set[str]:
    return {found[1] for found in _PLACEHOLDER.finditer(msgspec.json.encode(value).decode())}


def _named_files(words: Sequence[str]) -> list[bytes]:
    return [path.read_bytes() for path in map(user_path, words) if os.path.isfile(path)]  # noqa: PTH113 (it never raises)
