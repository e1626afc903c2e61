"""The one interface through which solvers, the judge, the gateway and the cadre talk to a model."""

from typing import Protocol

from ..records import Reply, Request, ServerInfo


class Model(Protocol):
    """Answers a request with a reply: a server, a hosted agent, a cadre, or what another package provides."""

    info: ServerInfo  # says what the model is; results are kept apart by it

    async def chat(self, request: Request) -> Reply:
        """Continue the request's conversation. A failure comes back as a reply with the status "error"."""
