"""A cadre's configuration, and `cadre.toml`, where `tryouts setup` saves the user's own."""

import os
from pathlib import Path
from typing import Annotated, Literal, Self, get_args

import msgspec
from msgspec.structs import replace

from ..config import as_table, parse_table
from ..errors import UsageError
from ..records import Candidate, Json, Settings
from ..util.folders import config_dir
from ..util.text import read_toml
from ..util.units import parse_bytes, parse_seconds

MemberRole = Literal["large", "small", "reranker"]
ServedRole = Literal[MemberRole, "model", "embedder"]  # the last two answer only to their names
# The features of context management. Cadres' fingerprints depend on their names and their order.
ContextFeature = Literal[
    "sizes", "fitting", "clearing", "restoring", "originals", "guesses", "compaction",
    "project", "symbols", "syntax", "thinking", "claims", "recovery",
]  # fmt: skip
Features = frozenset[ContextFeature]
Switch = Literal["care", ContextFeature]  # a value of `--without`, where "care" stands for every feature
ROLES: tuple[MemberRole, ...] = get_args(MemberRole)
FEATURES: tuple[ContextFeature, ...] = get_args(ContextFeature)
SWITCHES: tuple[Switch, ...] = get_args(Switch)

CONFIG_VARIABLE = "TRYOUTS_CADRE_CONFIG"  # passes a `CadreConfig`, as JSON, to `python -m tryouts.cadre`
DEFAULT_PORT = 8090
DEFAULT_IDLE = "15m"
DEFAULT_LARGE = Candidate(source="hf:XHToken/Spark-X2.6-4B-GGUF:Q4_K_M", settings=Settings(context=32768, slots=4))
DEFAULT_SMALL = Candidate(source="hf:LiquidAI/LFM3-1.7B-GGUF:Q4_K_M", settings=Settings(context=16384, slots=4))


class CadreConfig(msgspec.Struct, frozen=True, kw_only=True):
    large: Candidate
    small: Candidate | None = None
    reranker: Candidate | None = None
    models: tuple[Candidate, ...] = ()  # the others, which answer only to their names
    without: tuple[Switch, ...] = ()
    idle: str = DEFAULT_IDLE  # this and `max_memory` are as the user wrote them; `limits` parses them
    max_memory: str | None = None
    port: int = 0  # 0 picks a free port
    private: bool = False  # started by a run, so `serve --status` and `--stop` do not see it

    @property
    def members(self) -> dict[MemberRole, Candidate]:
        return {role: candidate for role in ROLES if (candidate := getattr(self, role))}

    @property
    def features(self) -> Features:
        """The features of context management that are on."""
        return frozenset() if "care" in self.without else frozenset(FEATURES).difference(self.without)

    def with_overrides(self, settings: Settings) -> Self:
        """Return a copy in which `settings` override those of each model but the reranker."""
        small = self.small and override_settings(self.small, settings)
        models = tuple(override_settings(model, settings) for model in self.models)
        return replace(self, large=override_settings(self.large, settings), small=small, models=models)

    def limits(self) -> tuple[float | None, int | None]:
        """Return the seconds after which an idle model is unloaded, and the bytes that all may take."""
        try:
            idle_s = None if self.private or self.idle.lower() in ("never", "0") else parse_seconds(self.idle)
            return idle_s, parse_bytes(self.max_memory) if self.max_memory else None
        except ValueError as error:
            raise UsageError(str(error)) from None


class _CadreFile(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    port: Annotated[int, msgspec.Meta(ge=1, le=65535)] = DEFAULT_PORT
    without: tuple[Switch, ...] = ()
    idle: str = DEFAULT_IDLE
    max_memory: str | None = None
    large: Json
    small: Json | None = None
    reranker: Json | None = None
    models: dict[str, Json | str] = {}  # a table, or only a source


def override_settings(candidate: Candidate, settings: Settings) -> Candidate:
    return replace(candidate, settings=settings.over(candidate.settings))


def config_path() -> Path:
    return config_dir() / "cadre.toml"


def load_user_config() -> CadreConfig:
    """Read the user's `cadre.toml`, or return the default cadre if there is no such file."""
    if not (path := config_path()).exists():
        return CadreConfig(large=DEFAULT_LARGE, small=DEFAULT_SMALL, port=DEFAULT_PORT)
    file = read_toml(path, _CadreFile)

    def parse_member(table: Json | str, heading: str) -> Candidate:
        candidate = parse_table({"source": table} if isinstance(table, str) else table, f"{path}, [{heading}]")
        model_file = path.parent / candidate.source  # a relative path starts at cadre.toml, not at the working folder
        return replace(candidate, source=str(model_file)) if os.path.isfile(model_file) else candidate  # noqa: PTH113 (it never raises)

    models = [replace(parse_member(table, f"models.{name}"), name=name) for name, table in file.models.items()]
    return CadreConfig(
        large=parse_member(file.large, "large"),
        small=parse_member(file.small, "small") if file.small else None,
        reranker=parse_member(file.reranker, "reranker") if file.reranker else None,
        models=tuple(models),
        without=file.without,
        idle=file.idle,
        max_memory=file.max_memory,
        port=file.port,
    )


def as_toml(config: CadreConfig) -> bytes:
    fields: Json = {"port": config.port, "without": config.without}
    fields |= {"idle": config.idle} if config.idle != DEFAULT_IDLE else {}
    fields |= {"max_memory": config.max_memory} if config.max_memory else {}
    fields |= {role: as_table(candidate) for role, candidate in config.members.items()}
    fields |= {"models": {model.name: as_table(model) for model in config.models}} if config.models else {}
    return msgspec.toml.encode(fields)
