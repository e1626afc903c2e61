"""The user's `tryouts.toml`: named candidates, suites, and settings that all candidates share."""

import os
import re
from pathlib import Path
from typing import Any

import msgspec

from .errors import UsageError, unknown
from .records import Candidate, Json, Settings, Suite
from .util.text import convert, read_text, read_toml, split_command, user_path
from .util.units import parse_seconds

PATH = Path("tryouts.toml")
SAVED = Path(".tryouts/candidates.toml")  # the choices that tryouts has saved, in the same form
_CANDIDATE_KEYS = {"source", "display_name", "family", "api_key_env", "backend", "server_url", "vary"}
_COMMAND_SETTINGS = {"server_args", "agent", "agent_folders"}
# Fields that `extra` may not set, since the stored results would not show it, each with the advice to give.
_NOT_EXTRA = {"messages": "The task makes them.", "model": "Name it as URL#model."} | dict.fromkeys(
    ("temperature", "top_p", "max_tokens", "stream"), "It is a setting of its own."
)
# A server argument that names a file, an address or a variable other than Ollama's, or is a flag for one.
_REACHES_OUT = re.compile(
    r"[/\\~]|:\d{2,5}$|^(?!OLLAMA_)[A-Z_][A-Z_\d]*=|^-(?:m|mu|hf\w*|-model)(?:=|$)"
    r"|(?i:(?<![a-z])(?:host|origins?|rpc|url|path|file|dir|config|repo|remote|tools|plugins?|mcp|middleware)(?![a-z]))"
)
_TYPES_IN_WORDS = {"int": "a whole number", "float": "a number", "bool": "true or false", "str": "text"}


class Config(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    settings: Json = {}
    candidates: dict[str, Json | str] = {}  # a table, or only a source
    suites: dict[str, Suite] = {}
    script_dir: str | None = None
    tasks_dir: str | None = None

    def shared_settings(self) -> Settings:
        """Return `[settings]`, and refuse any that would reach a file or host outside this folder.

        They apply without the user asking for them by name, and the file may be a stranger's.
        """
        where, move = f"{PATH}, [settings]", "Move it to a table of [candidates], or give it on the command line."
        values = {_as_field_name(key): value for key, value in self.settings.items()}
        if "system_file" in values and not _is_project_file(str(values["system_file"])):
            raise UsageError(f"{where}: system_file is hidden, or outside this folder, and would be sent. {move}")
        if (file := prompt_file(values.get("prompt"))) and not _is_project_file(file):
            raise UsageError(f"{where}: the prompt's file is hidden, or outside this folder, and would be sent. {move}")
        settings = parse_settings(values, where)
        if settings.agent or settings.agent_folders:
            raise UsageError(f"{where}: an agent's command and folders cannot be set for every candidate. {move}")
        if word := next(filter(_REACHES_OUT.search, settings.server_args or ()), None):
            raise UsageError(f"{where}: the server argument {word} may name a file, a host or code to run. {move}")
        return settings

    def mentions(self, text: str) -> bool:
        """Return whether a candidate's source or address is one that this file gives."""
        return any(
            text in (table.values() if isinstance(table, dict) else [table]) for table in self.candidates.values()
        )

    def candidate(self, name: str) -> Candidate:
        table = {"source": given} if isinstance(given := self.candidates[name], str) else given
        return msgspec.structs.replace(parse_table(table, f"{PATH}, [candidates.{name}]"), name=name)


def read_config() -> Config:
    config = read_toml(PATH, Config) if PATH.exists() else Config()
    for name, table in config.candidates.items():
        if isinstance(table, dict) and table and all(isinstance(value, dict) for value in table.values()):
            raise UsageError(f'{PATH}: a name with a dot needs quotes, as in [candidates."{name}.{min(table)}"].')
    # A saved name gives way to the user's own, and to a file.
    saved = {name: table for name, table in read_saved().items() if not os.path.exists(name)}  # noqa: PTH110 (it never raises)
    return msgspec.structs.replace(config, candidates=saved | config.candidates)


def read_saved() -> dict[str, Json | str]:
    return read_toml(SAVED, Config, "utf-8-sig").candidates if os.path.exists(SAVED) else {}  # noqa: PTH110


def as_table(candidate: Candidate) -> Json:
    """Return a candidate as the TOML table that `parse_table` reads."""
    fields: Json = msgspec.json.decode(msgspec.json.encode(candidate))
    return {key: value for key, value in fields.items() if key in _CANDIDATE_KEYS} | dict(fields.get("settings", {}))


def parse_table(table: Json, where: str) -> Candidate:
    """Parse a candidate's TOML table, which has its settings beside its source. `where` is for error messages."""
    table = {_as_field_name(key): value for key, value in table.items()}
    if "source" not in table:
        raise UsageError(f'{where} does not say what to run. Add a line such as source = "model.gguf".')
    settings = parse_settings({key: table[key] for key in table.keys() - _CANDIDATE_KEYS}, where)
    try:
        candidate = convert({key: table[key] for key in table.keys() & _CANDIDATE_KEYS}, Candidate)
    except ValueError as error:
        raise UsageError(f"{where}: {error}. Correct the file and run again.") from None
    return msgspec.structs.replace(candidate, settings=settings)


def parse_settings(values: Json, where: str) -> Settings:
    """Parse and validate a user's settings, which may be spelt as the options are. `system_file` gives `system`."""
    values = {_as_field_name(key): value for key, value in values.items()}
    if (file := values.pop("system_file", None)) is not None:
        if "system" in values:
            raise UsageError(f"{where}: there is both a system prompt and a file with one. Leave out one of the two.")
        values["system"] = read_text(user_path(str(file))).strip()
    if file := prompt_file(values.get("prompt")):
        values["prompt"] = read_text(user_path(file)).strip()
    if isinstance(prompt := values.get("prompt"), str) and not prompt.strip():
        raise UsageError(f"{where}: {file or 'the prompt'} is empty. Write a template like 'Intent of: {{{{text}}}}'.")
    settings = Settings(**dict(_parse_setting(key, value, where) for key, value in values.items()))
    if reserved := sorted((settings.extra or {}).keys() & _NOT_EXTRA):
        raise UsageError(f"{where}: {reserved[0]} cannot be an extra request field. {_NOT_EXTRA[reserved[0]]}")
    if settings.agent:
        from .agents.presets import agent_version

        return msgspec.structs.replace(settings, agent_version=agent_version(settings.agent, settings.agent_version))
    return settings


def prompt_file(prompt: object) -> str | None:
    """Return the file of a prompt that is given as @FILE. A template may start with @ too."""
    return prompt[1:] if isinstance(prompt, str) and prompt.startswith("@") and "{" not in prompt else None


def _is_project_file(name: str) -> bool:
    """Return whether a file lies in the working folder, after links are followed, and is not hidden as .env is."""
    if "\0" in name:
        return False
    path, here = Path(os.path.realpath(user_path(name))), Path.cwd().resolve()
    return path.is_relative_to(here) and not any(part.startswith(".") for part in path.relative_to(here).parts)


def _as_field_name(key: str) -> str:
    return key.lower().replace("-", "_")


def _parse_setting(key: str, value: Any, where: str) -> tuple[str, Any]:
    name = f"{key}_s" if f"{key}_s" in Settings.__struct_fields__ else key
    if name not in Settings.__struct_fields__:
        hint = " A field of the server's own goes in `extra`."
        raise UsageError(f"{where}: {unknown('setting', key, Settings.__struct_fields__)}{hint}")
    try:
        if isinstance(value, str) and name in _COMMAND_SETTINGS:
            return name, tuple(split_command(value))
        seconds = isinstance(value, str) and name.endswith("_s") and parse_seconds(value)
        return name, getattr(convert({name: seconds or value}, Settings), name)
    except ValueError as error:
        raise UsageError(f"{where}: {key} cannot be {value!r}: {_in_words(error)}. See `tryouts run --help`.") from None


def _in_words(error: ValueError) -> str:
    """Reword a complaint of msgspec's, such as "Expected `int` >= 1 - at `$.slots`", for someone who knows no types."""
    text = str(error).partition(" - at `")[0].rstrip(".")
    if (wanted := re.match(r"Expected `(\w+)[^`]*`( [<>]=? [\d.]+)?", text)) and wanted[1] in _TYPES_IN_WORDS:
        return f"give {_TYPES_IN_WORDS[wanted[1]]}{(wanted[2] or '').removesuffix('.0')}"
    return text
