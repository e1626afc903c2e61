"""The server of `tryouts serve`, measured as a candidate."""

from contextlib import suppress

import aiohttp
import msgspec
from msgspec.structs import replace

from ...errors import ServerError
from ...records import Json, ServerInfo, Settings
from ..server import Server, wants_thinking

_NAMED_ROLES = ("model", "embedder")  # the roles of members that answer only to their names


class CadreServer(Server):
    runtime = "cadre"
    rewrites_requests = parses_reasoning = True
    launch_settings = frozenset({"context", "slots", "kv_cache", "device", "dtype"})

    def choose_model(self, wanted: str | None) -> Json:
        # Keep this machine's files and the date out of its replies: they would affect scores, and leak to an agent.
        self.endpoint.http.headers["X-Tryouts-Isolated"] = "1"
        return super().choose_model(wanted or "cadre")

    async def identify(self) -> ServerInfo:
        status = await self.endpoint.ask_object("/cadre/status")
        members = [await self._identified(member) for member in self._answering(status.get("members", []))]
        await self.endpoint.read_listing()  # loading may have shown the model's context
        self.entry = self.choose_model(self.model)
        writers = [member for member in members if member["role"] != "reranker"]
        fingerprints = [f"{member['role']} {member['fingerprint']}" for member in members]
        return replace(
            await super().identify(),
            arguments=(*fingerprints, f"care {','.join(status.get('care', [])) or 'off'}"),
            slots=min((member["slots"] or 1 for member in writers), default=1),
            thinks=any(member["thinks"] for member in writers) or None,
            notes=(*dict.fromkeys(member["handicap"] for member in writers if member.get("handicap")),),
        )

    def _answering(self, members: list[Json]) -> list[Json]:
        """Return the members that have a part in this model's replies."""
        named = [member for member in members if member["name"] == self.model and member["role"] in _NAMED_ROLES]
        roles = ("reranker",) if named else ("small", "large", "reranker")
        return named + [member for member in members if member["role"] in roles]

    async def _identified(self, member: Json) -> Json:
        """Return a member's status, after having it loaded if it never was: only then is its fingerprint known."""
        if member["fingerprint"]:
            return member
        url, name = f"{self.endpoint.root}/cadre/hold", member["name"]
        with suppress(aiohttp.ClientError, ValueError):
            async with self.endpoint.http.post(url, json={"model": name}) as response:
                if "fingerprint" in (found := msgspec.json.decode(await response.content.readline(), type=Json)):
                    return found
        raise ServerError(f"{self.endpoint.origin} could not load {name}. See `tryouts serve --status`.")

    def runtime_fields(self, settings: Settings) -> Json:
        return {"reasoning_effort": "none"} if wants_thinking(settings) is False else {}

    def unsupported(self, settings: Settings) -> list[str]:
        return [] if self.launch else super().unsupported(settings)  # a cadre that we start passes them to its members
