"""The user's `tryouts.toml`: named Candidates, Suites, and settings for all."""

import os
from pathlib import Path

import msgspec

from .errors import UsageError
from .records import Candidate, Json, Settings, Suite, digest
from .text import read_text, read_toml

PATH = Path("tryouts.toml")
_CANDIDATE_KEYS = {"source", "display_name", "family", "api_key_env", "backend", "server_url", "vary"}


class Config(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    settings: Json = {}
    candidates: dict[str, Json] = {}
    suites: dict[str, Suite] = {}
    script_dir: str | None = None
    tasks_dir: str | None = None

    def shared_settings(self) -> Settings:
        return parse_settings(self.settings, f"{PATH}, [settings]")

    def candidate(self, name: str) -> Candidate:
        return msgspec.structs.replace(parse_table(self.candidates[name], f"{PATH}, [candidates.{name}]"), name=name)


def read_config() -> Config:
    return read_toml(PATH, Config) if PATH.exists() else Config()


def parse_table(table: Json, where: str) -> Candidate:
    """A Candidate as a TOML file holds it, with its settings beside its source."""
    settings = parse_settings({key: table[key] for key in table.keys() - _CANDIDATE_KEYS}, where)
    try:
        candidate = msgspec.convert({key: table[key] for key in table.keys() & _CANDIDATE_KEYS}, Candidate)
    except msgspec.ValidationError as error:
        raise UsageError(f"{where}: {error}. Correct the file and run again.") from None
    return msgspec.structs.replace(candidate, settings=settings)


def parse_settings(values: Json, where: str) -> Settings:
    """Settings from outside, where `system_file` may stand for `system`."""
    values = dict(values)
    if (file := values.pop("system_file", None)) is not None:
        values["system"] = read_text(Path(str(file)).expanduser()).strip()
    try:
        settings = msgspec.convert(values, Settings, strict=False)
    except msgspec.ValidationError as error:
        raise UsageError(f"{where}: {error}. `tryouts run --help` lists the settings.") from None
    if settings.agent and not settings.agent_version:  # an edited agent must not resume the old one's work
        files = [Path(word).expanduser() for word in settings.agent if os.path.isfile(os.path.expanduser(word))]  # noqa: PTH111, PTH113 (they never raise)
        return msgspec.structs.replace(settings, agent_version=digest([file.read_bytes() for file in files]))
    return settings
