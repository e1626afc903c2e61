"""A cadre: the candidates that share an agent's work, and the care that their context gets."""

from typing import Literal, Self, get_args

import msgspec
from msgspec.structs import replace

from ..records.candidate import Candidate
from ..records.settings import Settings

Part = Literal[
    "sizes",
    "fitting",
    "clearing",
    "restoring",
    "originals",
    "guesses",
    "compaction",
    "project",
    "symbols",
    "syntax",
    "thinking",
    "claims",
    "recovery",
]
Switch = Literal["care", Part]  # "care" stands for every part
PARTS: tuple[Part, ...] = get_args(Part)
SWITCHES: tuple[Switch, ...] = get_args(Switch)
CONFIG_VARIABLE = "TRYOUTS_LINEUP"  # hands a Lineup, as JSON, to `python -m tryouts.cadre`


class CadreConfig(msgspec.Struct, frozen=True, kw_only=True):
    large: Candidate
    small: Candidate | None = None
    reranker: Candidate | None = None
    without: tuple[Switch, ...] = ()
    port: int = 0  # 0 for any that is free
    private: bool = False  # started by a run, so `serve --status` and `--stop` do not know of it

    @property
    def care(self) -> frozenset[Part]:
        return frozenset(() if "care" in self.without else (part for part in PARTS if part not in self.without))

    def under(self, settings: Settings) -> Self:
        """With `settings` over each member's own."""
        large, small = (
            each and replace(each, settings=settings.over(each.settings)) for each in (self.large, self.small)
        )
        return replace(self, large=large, small=small)
