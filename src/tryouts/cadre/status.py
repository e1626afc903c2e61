"""What a running cadre says of itself."""

from typing import Literal

import msgspec

from ..records import Settings
from ..util.escaping import for_terminal
from .cadre_config import PARTS, Part
from .routing import SMALL_NEEDS_TOKENS

Place = Literal["small", "large", "reranker"]

MODEL = "cadre"  # the name to ask for, to have a prompt routed


class MemberStatus(msgspec.Struct, frozen=True, kw_only=True):
    role: Place
    name: str
    url: str
    runtime: str
    model: str  # as its own server names it
    healthy: bool
    model_file: str | None
    context: int  # of one slot
    slots: int | None
    thinks: bool | None
    fingerprint: str
    settings: Settings  # those that go with each request
    api_key_env: str | None
    log: str | None  # None unless the cadre started its server
    handicap: str | None = None  # what its build of llama.cpp cannot use of the machine


class Status(msgspec.Struct, frozen=True, kw_only=True):
    url: str
    members: list[MemberStatus]
    routes_to_small: bool
    care: list[Part]  # the parts that are on
    folder: str  # of the project, for a request that names none

    @property
    def healthy(self) -> bool:
        return all(member.healthy for member in self.members)

    def describe(self) -> str:
        lines = [f"Serving at {self.url}"]
        for member in self.members:
            size = f"{member.context} tokens" + (f" x {member.slots} slots" if member.slots else "")
            facts = filter(None, ["up" if member.healthy else "DOWN", member.model_file, size, member.url])
            lines.append(f"{member.role}: {member.name} ({', '.join(facts)})")
            lines += [f"  log: {member.log}"] if member.log else []
        if (first := self.members[0]).role == "small" and not self.routes_to_small:
            cause = f"needs {SMALL_NEEDS_TOKENS} tokens a slot" if first.healthy else "is down"
            lines.append(f"Everything goes to the large one, since the small one {cause}.")
        off = ", ".join(part for part in PARTS if part not in self.care)
        lines.append(f"Context care: {'off' if not self.care else f'on, without {off}' if off else 'on'}")
        return for_terminal("\n".join(lines))
