"""The one interface through which solvers, the judge, the gateway and the cadre talk to a model."""

import asyncio
import traceback
from time import perf_counter
from typing import Protocol

import msgspec
from msgspec.structs import replace

from ..errors import TryoutsError
from ..records import Call, Reply, Request, ServerInfo
from ..records.conversation import CHARACTERS_PER_TOKEN, estimate_tokens


class Model(Protocol):
    """Answers a request with a reply: a server, a hosted agent, a cadre, or what another package provides."""

    @property
    def info(self) -> ServerInfo:
        """Says what the model is. Results are kept apart by it."""

    async def chat(self, request: Request) -> Reply:
        """Continue the request's conversation. A failure comes back as a reply with the status "error"."""


async def count_tokens(model: Model, request: Request) -> int:
    """Return the tokens of a request's prompt: as the model counts them if it can, and otherwise an estimate."""
    counted: int | None = await model.count_tokens(request) if hasattr(model, "count_tokens") else None
    tools = sum(len(msgspec.json.encode(tool)) for tool in request.tools) // CHARACTERS_PER_TOKEN
    return counted or max(1, estimate_tokens(request.messages) + tools)


def timed_out(deadline_s: float | None, so_far: Reply | None = None) -> Reply:
    """Return the reply to a request whose deadline has passed, with whatever had arrived by then."""
    return replace(so_far or Reply(), status="timeout", detail=f"the deadline of {deadline_s:g} s passed")


def storable(reply: Reply) -> Reply:
    """Return a reply from other people's code as the store would read it back. Raises if the store could not."""
    return msgspec.json.decode(msgspec.json.encode(reply), type=Reply)


class GuardedModel:
    """Wraps another package's model: times it, holds it to the deadline, and turns its mistakes into errors."""

    def __init__(self, model: Model, slots: int | None) -> None:
        self._model, self.info = model, replace(model.info, slots=slots or model.info.slots)
        self._concurrency: dict[object, int] = {}  # for each request in flight, the most that have run together

    async def chat(self, request: Request) -> Reply:
        key, began = object(), perf_counter()
        in_flight = self._concurrency | {key: 0}
        self._concurrency = {other: max(most, len(in_flight)) for other, most in in_flight.items()}
        try:
            async with asyncio.timeout(request.deadline_s) as deadline:
                reply = await self._model.chat(request)
            reply = storable(reply)
        except TryoutsError:
            raise
        except Exception as error:
            if deadline.expired():
                reply = timed_out(request.deadline_s)
            else:
                return Reply(status="error", detail=_describe(error))
        finally:
            concurrency = self._concurrency.pop(key)
        return replace(reply, call=replace(reply.call or Call(wall_s=perf_counter() - began), concurrency=concurrency))


def guarded(model: Model, slots: int | None) -> Model:
    """Return a model of our own as it is, and wrap any other."""
    return model if type(model).__module__.startswith("tryouts.") else GuardedModel(model, slots)


def _describe(error: Exception) -> str:
    place = traceback.extract_tb(error.__traceback__)[-1]
    if place.filename == __file__:
        return f"the model's chat must be async, and return a valid Reply: {error}"
    return f"the model raised {type(error).__name__}: {error} (in {place.name}, line {place.lineno})"
