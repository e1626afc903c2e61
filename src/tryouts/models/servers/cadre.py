"""`tryouts serve`, as a candidate."""

from typing import ClassVar

from msgspec.structs import replace

from ...records import Json, ServerInfo, Settings
from ..server import Server, wants_thinking


class CadreServer(Server):
    runtime: ClassVar[str] = "cadre"
    rewrites_requests: ClassVar[bool] = True
    launch_settings: ClassVar[frozenset[str]] = frozenset({"context", "slots", "kv_cache", "device", "dtype"})

    def choose_model(self, wanted: str | None) -> Json:
        # What is measured must not depend on this machine's files or the date, nor show them to a sandboxed agent.
        self.endpoint.http.headers["X-Tryouts-Isolated"] = "1"
        return super().choose_model(wanted or "cadre")

    async def identify(self) -> ServerInfo:
        status = await self.endpoint.ask_object("/cadre/status")
        members = [each for each in status.get("members", ()) if each["role"] != "reranker"]
        fingerprints = [f"{each['role']} {each['fingerprint']}" for each in status.get("members", ())]
        care = status.get("care", [])
        return replace(
            await super().identify(),
            arguments=(*fingerprints, f"care {','.join(care) or 'off'}"),
            slots=min((each["slots"] or 1 for each in members), default=1),
            thinks=any(each["thinks"] for each in members) or None,
            notes=(*dict.fromkeys(each["handicap"] for each in members if each.get("handicap")),),
        )

    def runtime_fields(self, settings: Settings) -> Json:
        return {"reasoning_effort": "none"} if wants_thinking(settings) is False else {}

    def unsupported(self, settings: Settings) -> list[str]:
        return [] if self.launch else super().unsupported(settings)  # the members that we start get them
