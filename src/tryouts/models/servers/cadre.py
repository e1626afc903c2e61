"""The server of `tryouts serve`, measured as a candidate."""

from msgspec.structs import replace

from ...records import Json, ServerInfo, Settings
from ..server import Server, wants_thinking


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
        members = status.get("members", ())
        writers = [member for member in members if member["role"] != "reranker"]
        fingerprints = [f"{member['role']} {member['fingerprint']}" for member in members]
        return replace(
            await super().identify(),
            arguments=(*fingerprints, f"care {','.join(status.get('care', [])) or 'off'}"),
            slots=min((member["slots"] or 1 for member in writers), default=1),
            thinks=any(member["thinks"] for member in writers) or None,
            notes=(*dict.fromkeys(member["handicap"] for member in writers if member.get("handicap")),),
        )

    def runtime_fields(self, settings: Settings) -> Json:
        return {"reasoning_effort": "none"} if wants_thinking(settings) is False else {}

    def unsupported(self, settings: Settings) -> list[str]:
        return [] if self.launch else super().unsupported(settings)  # a cadre that we start passes them to its members
