"""A cadre as a candidate: `cadre:LARGE` or `cadre:SMALL,LARGE`, then any of `rerank:CANDIDATE` and `no-PART`."""

import sys
from contextlib import AbstractAsyncContextManager
from typing import cast

import msgspec
from msgspec.structs import replace

from ..errors import UsageError, unknown
from ..machine.slots import Demand
from ..models.candidates import parse_candidate, resolve
from ..models.endpoint import Endpoint
from ..models.server import Server
from ..models.source import ServerSource
from ..records import Candidate
from .config import CONFIG_VARIABLE, SWITCHES, CadreConfig, Switch
from .status import MODEL


class CadreSource(ServerSource):
    def __init__(self, candidate: Candidate) -> None:
        super().__init__(candidate)
        words = [word.strip() for word in candidate.source.removeprefix("cadre:").split(",")]
        self._without = [word.removeprefix("no-") for word in words if word.startswith("no-") and "." not in word]
        if wrong := [name for name in self._without if name not in SWITCHES]:
            raise unknown("part of context care", wrong[0], SWITCHES)
        rerankers = [parse_candidate(word.removeprefix("rerank:")) for word in words if word.startswith("rerank:")]
        switches = {f"no-{name}" for name in self._without}
        names = [word for word in words if word and word not in switches and not word.startswith("rerank:")]
        members = [parse_candidate(name) for name in names]
        is_nested = any(member.source.startswith("cadre:") for member in members + rerankers)
        if len(members) not in (1, 2) or len(rerankers) > 1 or is_nested:
            raise UsageError(
                f"{candidate.source!r} is not a cadre. Write cadre:LARGE or cadre:SMALL,LARGE with two models, "
                "and after them any of ,no-care or ,no-PART or ,rerank:CANDIDATE."
            )
        self._config = CadreConfig(
            large=members[-1],
            small=members[0] if members[1:] else None,
            reranker=rerankers[0] if rerankers else None,
            without=cast(tuple[Switch, ...], (*self._without,)),
            private=True,
        ).with_overrides(replace(candidate.settings, system=None))
        self._members = [resolve([member])[0] for member in members]
        self._rerankers = [resolve([reranker])[0] for reranker in rerankers]

    def connect(self, demand: Demand | None = None) -> AbstractAsyncContextManager[Server]:
        for member in (*self._members, *self._rerankers):  # first, so that compiling does not count as loading
            if isinstance(member, ServerSource):
                member.install()
        environment = {CONFIG_VARIABLE: msgspec.json.encode(self._config).decode()}
        return self.start([sys.executable, "-P", "-m", "tryouts.cadre"], environment)

    async def is_ready(self, endpoint: Endpoint) -> bool:
        return await super().is_ready(endpoint) and endpoint.listing[0]["id"] == MODEL  # not a member's own port

    def describe(self) -> str:
        parts = [source.describe() for source in self._members]
        parts += [f"reranker {source.describe()}" for source in self._rerankers]
        parts += [f"without {name}" for name in self._without]
        return f"tryouts serve ({'; '.join(parts)})"

    def default_name(self) -> str:
        names = "+".join(filter(None, (source.candidate.name or source.default_name() for source in self._members)))
        parts = ["cadre", names, "rerank" if self._rerankers else "", *(f"no-{name}" for name in self._without)]
        return "-".join(filter(None, parts))
