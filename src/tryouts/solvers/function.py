"""Put a case to the user's function, and serve it the model that it calls."""

from collections.abc import Sequence
from copy import deepcopy

from msgspec.structs import replace

from ..models.model import Model, count_tokens
from ..models.sources.function import FunctionModel
from ..progress import notify
from ..records import Attempt, Case, Reply, Request, Settings
from ..records.conversation import with_system
from .solver import Chat


class FunctionSolver(Chat):
    model: FunctionModel

    def skip_reason(self, cases: Sequence[Case]) -> str | None:
        return None  # what reaches the model is up to the function

    async def solve(self, case: Case, settings: Settings, seed: int | None) -> Attempt:
        attempt, function = await self._solve(case, settings, seed), self.model.function
        if attempt.status == "error" and not function.has_failed:  # most often a mistake that all cases will repeat
            function.has_failed = True
            notify(f"The first error, on case {case.id}: {attempt.detail}")
        return attempt

    async def _solve(self, case: Case, settings: Settings, seed: int | None) -> Attempt:
        turns = _Turns(self.model, case if "case" in self.model.function.takes else None)
        chat = Chat(turns, self.task, self.candidate_settings)
        if not self.model.model:
            return await chat.solve(case, settings, seed)
        from ..gateway.loopback import listen, refuse_web_pages
        from ..gateway.server import Gateway

        # Each attempt has a port of its own, so that its calls are known from those of others.
        gateway = Gateway(meter := _Meter(self.model.model, settings, seed or 0), self.model.model.info.model)
        gateway.app.middlewares.append(refuse_web_pages)
        with listen(0) as listener:
            async with gateway.serving(listener):
                turns.values["base_url"] = f"http://127.0.0.1:{listener.getsockname()[1]}/v1"
                attempt = await chat.solve(case, replace(settings, system=None), seed)
        return _with_calls(attempt, meter.replies)


class _Turns:
    """The function as a model for one attempt, each turn of which is one call of it."""

    def __init__(self, function: FunctionModel, case: Case | None) -> None:
        self.info, self._function, self._case = function.info, function, case
        self.values: dict[str, object] = {}

    async def chat(self, request: Request) -> Reply:
        shown = {"case": _visible_part(self._case, request)} if self._case else {}
        return await self._function.answer(request, **self.values, **shown)


def _visible_part(case: Case, request: Request) -> Case:
    """Return a copy of the case at this turn, with nothing that tells its answer or how it is graded."""
    shown = {"messages": tuple(request.messages), "tools": case.tools, "response_schema": request.response_schema}
    return deepcopy(Case(id=case.id, variables=case.variables or {}, max_tokens=case.max_tokens, **shown))  # type: ignore[arg-type]


class _Meter:
    """Passes a function's requests to its model, with the candidate's settings over them, and keeps the replies."""

    def __init__(self, model: Model, settings: Settings, seed: int) -> None:
        self.info, self._model, self._settings, self._seed = model.info, model, settings, seed
        self.replies: list[Reply] = []

    async def chat(self, request: Request) -> Reply:
        settings, self._seed = self._settings.over(request.settings), (self._seed + 1) % 2**31
        cap = self.info.max_tokens(settings)
        request = replace(
            request,
            messages=with_system(request.messages, settings.system),
            settings=settings,
            max_tokens=min(request.max_tokens or cap, cap) if settings.max_tokens else request.max_tokens or cap,
            seed=self._seed if request.seed is None else request.seed,
            stops_loops=True,
        )
        self.replies.append(reply := await self._model.chat(request))
        return reply

    async def count_tokens(self, request: Request) -> int:
        return await count_tokens(self._model, request)


def _with_calls(attempt: Attempt, replies: Sequence[Reply]) -> Attempt:
    """Return the attempt with its model's calls, and with the status that those explain."""
    metered = Attempt.from_replies(replies) if replies else Attempt()
    attempt = replace(attempt, calls=metered.calls, artifacts=attempt.artifacts | metered.artifacts)
    if fault := next((reply for reply in replies if reply.status == "error" and not reply.is_refusal), None):
        return replace(attempt, status="error", detail=fault.detail)  # even if the function has caught it
    if attempt.status == "error" and metered.status in ("context_overflow", "invalid_answer", "cut_off"):
        return replace(attempt, status=metered.status, detail=metered.detail)  # the model's trouble, so it counts
    return attempt
