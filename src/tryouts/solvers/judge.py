"""Ask a model for its verdict on another model's reply."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from ..checks.judging import Verdict, grades_for, judge_messages, read_verdict, verdict_schema
from ..records import Attempt, Case, Message, Reply, Request, Settings
from ..records.question import Question
from ..util.stopping import in_thread
from ..util.text import without_middle
from .solver import Solver, with_image_data


class Ballot(NamedTuple):
    """The `data` of a case for the judge. The prompt is written only when its turn comes, since a log's are long."""

    question: Question
    log_first: bool
    may_retry: bool

    def read(self, answer: str) -> Verdict | None:
        material = "\n".join(text for heading, text in self.question.texts().items() if heading != "Rubric")
        return read_verdict(answer, material, grades_for(self.question))


class JudgeSolver(Solver):
    _sends_schema = True  # some servers refuse a response schema, so the way that worked last is tried first

    async def solve(self, case: Case, settings: Settings, seed: int) -> Attempt:
        ballot: Ballot = case.data
        settings = self.candidate_settings.over(Settings(temperature=0))
        messages: Sequence[Message] = judge_messages(ballot.question, log_first=ballot.log_first)
        messages = await in_thread(with_image_data, messages) if case.images else messages
        request = Request(messages=messages, settings=settings, max_tokens=self.model.info.max_tokens(settings))
        replies: list[Reply] = []
        for sends_schema in (self._sends_schema, not self._sends_schema)[: 1 + ballot.may_retry]:
            schema = verdict_schema(grades_for(ballot.question)) if sends_schema else None
            reply = await self.model.chat(replace(request, seed=0, stops_loops=True, response_schema=schema))
            replies.append(reply)
            if reply.status == "context_overflow":  # as an error, a few long cases would stop the judging of all
                return Attempt.from_replies(replies)
            if reply.status == "completed" and ballot.read(reply.answer):
                self._sends_schema = sends_schema
                return Attempt.from_replies(replies)
        detail = reply.detail or f"it wrote {without_middle(reply.answer, 120)!r}, not JSON with a reason and a grade"
        return replace(Attempt.from_replies(replies), status="error", detail=detail)
