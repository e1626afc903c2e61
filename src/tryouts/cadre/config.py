"""The user's own cadre, which `tryouts setup` writes and `tryouts serve` starts."""

import os
from pathlib import Path
from typing import Annotated

import msgspec
import platformdirs
from msgspec import Meta

from ..records import Candidate, Settings
from ..records.lineup import Lineup, Switch
from ..text import read_toml

DEFAULT_PORT = 8090

_Count = Annotated[int, Meta(ge=1)]


class CadreConfig(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Models are named as on the command line. An empty name leaves that place empty."""

    small: str = "hf:LiquidAI/LFM3-1.7B-GGUF:Q4_K_M"
    large: Annotated[str, Meta(min_length=1)] = "hf:XHToken/Spark-X2.6-4B-GGUF:Q4_K_M"
    reranker: str = ""
    slots: _Count = 4
    context: _Count = 32768  # of each slot of the large one
    small_context: _Count = 16384
    device: str = ""
    server_args: tuple[str, ...] = ()
    port: Annotated[int, Meta(ge=1, le=65535)] = DEFAULT_PORT
    without: tuple[Switch, ...] = ()  # the parts of context care that are off

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}/v1"

    def lineup(self) -> Lineup:
        def member(name: str, context: int) -> Candidate:
            from ..runtimes.candidates import parse_candidate

            candidate = parse_candidate(name)
            ours = Settings(
                context=context, slots=self.slots, device=self.device or None, server_args=self.server_args or None
            )
            return msgspec.structs.replace(candidate, settings=candidate.settings.over(ours))

        return Lineup(
            large=member(self.large, self.context),
            small=member(self.small, self.small_context) if self.small else None,
            reranker=Candidate(source=self.reranker) if self.reranker else None,
            without=self.without,
            port=self.port,
        )

    def as_toml(self) -> bytes:
        return msgspec.toml.encode(self)


def config_path() -> Path:
    return _folder("XDG_CONFIG_HOME", platformdirs.user_config_path("tryouts")) / "cadre.toml"


def state_dir(*parts: str) -> Path:
    """For logs and kept tool results, which other users may not read."""
    path = _folder("XDG_STATE_HOME", platformdirs.user_state_path("tryouts"))
    for folder in (path, path.joinpath(*parts)):
        folder.mkdir(0o700, parents=True, exist_ok=True)
    return folder


def read_cadre_config() -> CadreConfig:
    return read_toml(config_path(), CadreConfig) if config_path().exists() else CadreConfig()


def write_cadre_config(config: CadreConfig) -> None:
    path = config_path().resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    (draft := path.with_suffix(".new")).write_bytes(config.as_toml())
    draft.replace(path)


def _folder(variable: str, usual: Path) -> Path:
    """Whoever sets the variable means it, on any system."""
    return Path(os.environ[variable], "tryouts").absolute() if os.environ.get(variable) else usual
