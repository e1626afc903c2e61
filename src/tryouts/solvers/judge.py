"""Ask a model for its verdict on another model's reply."""

from msgspec.structs import replace

from ..checks.judging import VERDICT_SCHEMA, read_verdict
from ..records import Attempt, Case, Reply, Request, Settings
from ..util.text import without_middle
from .solver import Solver


class JudgeSolver(Solver):
    """A case's messages are the question to the judge, and its `data` is the answer that is judged."""

    _sends_schema = True  # some servers refuse a response schema, so we keep to the way that worked last

    async def solve(self, case: Case, settings: Settings, seed: int) -> Attempt:
        settings = self.candidate_settings.over(Settings(temperature=0))
        request = Request(messages=case.messages, settings=settings, max_tokens=self.model.info.max_tokens(settings))
        replies: list[Reply] = []
        for sends_schema in (self._sends_schema, not self._sends_schema):
            schema = VERDICT_SCHEMA if sends_schema else None
            reply = await self.model.chat(replace(request, seed=0, stops_loops=True, response_schema=schema))
            replies.append(reply)
            if reply.status == "completed" and read_verdict(reply.answer, case.data):
                self._sends_schema = sends_schema
                return Attempt.from_replies(replies)
        detail = reply.detail or f"it wrote {without_middle(reply.answer, 120)!r}, not JSON with a reason and a grade"
        return replace(Attempt.from_replies(replies), status="error", detail=detail)
