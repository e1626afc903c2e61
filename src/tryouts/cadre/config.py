"""The user's own cadre, in `cadre.toml`, which `tryouts setup` writes and `tryouts serve` starts."""

import os
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta
from msgspec.structs import replace

from ..config import parse_table
from ..records import Candidate, Json, Settings
from ..util.folders import config_dir
from ..util.text import read_toml
from .cadre_config import CadreConfig, Switch

DEFAULT_PORT = 8090
USUAL_LARGE = Candidate(source="hf:XHToken/Spark-X2.6-4B-GGUF:Q4_K_M", settings=Settings(context=32768, slots=4))
USUAL_SMALL = Candidate(source="hf:LiquidAI/LFM3-1.7B-GGUF:Q4_K_M", settings=Settings(context=16384, slots=4))


class _File(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    port: Annotated[int, Meta(ge=1, le=65535)] = DEFAULT_PORT
    without: tuple[Switch, ...] = ()
    large: Json
    small: Json | None = None
    reranker: Json | None = None


def config_path() -> Path:
    return config_dir() / "cadre.toml"


def own_cadre() -> CadreConfig:
    if not (path := config_path()).exists():
        return CadreConfig(large=USUAL_LARGE, small=USUAL_SMALL, port=DEFAULT_PORT)
    file = read_toml(path, _File)

    def member(place: str, table: Json) -> Candidate:
        candidate = parse_table(table, f"{path}, [{place}]")
        beside = path.parent / candidate.source  # so that it names the same file wherever the cadre is started
        return replace(candidate, source=str(beside)) if os.path.isfile(beside) else candidate  # noqa: PTH113 (it never raises)

    return CadreConfig(
        large=member("large", file.large),
        small=member("small", file.small) if file.small else None,
        reranker=member("reranker", file.reranker) if file.reranker else None,
        without=file.without,
        port=file.port,
    )


def as_toml(lineup: CadreConfig) -> bytes:
    fields: Json = {"port": lineup.port, "without": lineup.without}
    for place in ("large", "small", "reranker"):
        if table := msgspec.to_builtins(getattr(lineup, place)):
            settings = table.pop("settings", {})
            fields[place] = table | settings
    return msgspec.toml.encode(fields)
