"""A cadre that we start: `cadre:LARGE` or `cadre:SMALL,LARGE`, then any of `rerank:CANDIDATE` and `no-PART`."""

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
        names = [
            word for word in words if not word.startswith("rerank:") and word.removeprefix("no-") not in self._without
        ]
        members = [parse_candidate(name) for name in names if name]
        if (
            len(members) not in (1, 2)
            or len(rerankers) > 1
            or any(m.source.startswith("cadre:") for m in members + rerankers)
        ):
            raise UsageError(
                f"{candidate.source!r} is not a cadre. Write cadre:LARGE or cadre:SMALL,LARGE with two models, "
                "and after them any of ,no-care or ,no-PART or ,rerank:CANDIDATE."
            )
        self._lineup = CadreConfig(
            large=members[-1],
            small=members[0] if members[1:] else None,
            reranker=rerankers[0] if rerankers else None,
            without=cast(tuple[Switch, ...], (*self._without,)),
            private=True,
        ).under(replace(candidate.settings, system=None))
        self._members, self._rerankers = ([resolve([each])[0] for each in of] for of in (members, rerankers))

    def connect(self, demand: Demand | None = None) -> AbstractAsyncContextManager[Server]:
        for member in (*self._members, *self._rerankers):  # or compiling would use up the time for loading
            if isinstance(member, ServerSource):
                member.install()
        environment = {CONFIG_VARIABLE: msgspec.json.encode(self._lineup).decode()}
        return self.start([sys.executable, "-P", "-m", "tryouts.cadre"], environment)

    async def is_ready(self, endpoint: Endpoint) -> bool:
        return await super().is_ready(endpoint) and endpoint.listing[0]["id"] == MODEL  # its members listen too

    def describe(self) -> str:
        members = [each.describe() for each in self._members]
        rerankers = [f"reranker {each.describe()}" for each in self._rerankers]
        return f"tryouts serve ({'; '.join([*members, *rerankers, *(f'without {name}' for name in self._without)])})"

    def default_name(self) -> str:
        names = [each.candidate.name or each.default_name() for each in self._members]
        extras = [*["rerank"] * len(self._rerankers), *(f"no-{name}" for name in self._without)]
        return "-".join(["cadre", *filter(None, ["+".join(filter(None, names))]), *extras])
