"""Where imported results come from, and how far they could be checked."""

from typing import Literal

import msgspec

Tool = Literal["tryouts", "llm-benchpacks", "lm-eval", "inspect", "llama-bench"]
Claim = Literal["self-reported", "operator-curated", "independently-reproduced"]
Confirmation = Literal["confirmed", "partly confirmed", "unconfirmed", "disputed"]


class Provenance(msgspec.Struct, frozen=True, kw_only=True):
    """Where an imported result came from, and how far it is confirmed."""

    tool: Tool = "tryouts"  # another tool's results have tasks of their own, and are never ranked with ours
    claim: Claim = "self-reported"  # the sender's word
    confirmation: Confirmation = "unconfirmed"  # by grading its replies here; each score has its own among its marks
    provider: str | None = None  # these three are of hosted agents
    agent: str | None = None
    thinking: str | None = None

    def __str__(self) -> str:
        return f"imported, {self.confirmation}" if self.tool == "tryouts" else f"from {self.tool}"
