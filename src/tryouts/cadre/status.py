"""The status that a running cadre reports."""

from typing import Literal

import msgspec

from ..records import Settings
from ..util.escaping import for_terminal
from .config import FEATURES, ContextFeature, ServedRole
from .routing import SMALL_NEEDS_TOKENS

MODEL = "cadre"  # the model name that leaves the choice to us

MemberState = Literal["idle", "loading", "up", "unloading", "down"]


class MemberStatus(msgspec.Struct, frozen=True, kw_only=True):
    """What only its server can tell is None until a model has been loaded."""

    role: ServedRole
    name: str
    state: MemberState = "up"
    healthy: bool  # it is not down
    url: str | None  # this and the next are None unless it is loaded now
    model: str | None  # as its own server names it
    runtime: str | None
    model_file: str | None
    context: int | None  # of one slot
    slots: int | None
    thinks: bool | None
    fingerprint: str | None
    settings: Settings  # the settings sent with each request
    api_key_env: str | None
    log: str | None  # None unless the cadre starts its server
    handicap: str | None = None  # hardware that its build of llama.cpp cannot use


class CadreStatus(msgspec.Struct, frozen=True, kw_only=True):
    url: str
    members: list[MemberStatus]
    routes_to_small: bool
    care: list[ContextFeature]  # the features of context management that are on

    @property
    def healthy(self) -> bool:
        return all(member.healthy for member in self.members)

    def describe(self) -> str:
        lines = [f"Serving at {self.url}"]
        for member in self.members:
            slots = f" x {member.slots} slots" if member.slots else ""
            size = f"{member.context} tokens{slots}" if member.context else None
            facts = filter(None, [member.state if member.healthy else "DOWN", member.model_file, size, member.url])
            lines.append(f"{member.role}: {member.name} ({', '.join(facts)})")
            if member.log and (member.runtime or not member.healthy):
                lines.append(f"  log: {member.log}")
        if (first := self.members[0]).role == "small" and not self.routes_to_small:
            cause = f"needs {SMALL_NEEDS_TOKENS} tokens a slot" if first.healthy else "is down"
            lines.append(f"Everything goes to the large one, since the small one {cause}.")
        off = ", ".join(feature for feature in FEATURES if feature not in self.care)
        state = f"on, without {off}" if off else "on"
        lines.append(f"Context care: {state if self.care else 'off'}")
        return for_terminal("\n".join(lines))
