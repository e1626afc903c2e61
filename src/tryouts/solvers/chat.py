"""Put a case to a model as one conversation, with no tools run."""

import time

from msgspec.structs import replace

from ..records import Attempt, Call, Case, Message, Reply, Request, Settings
from ..records.conversation import with_system
from .solver import Solver


class Chat(Solver):
    async def solve(self, case: Case, settings: Settings, seed: int | None) -> Attempt:
        messages, max_tokens = with_system(case.messages, settings.system), self.model.info.max_tokens(settings)
        replies: list[Reply] = []
        for follow_up in (*case.follow_ups, None):
            spent_s = sum(reply.call.wall_s for reply in replies if reply.call)
            request = Request(
                messages=messages,
                settings=settings,
                max_tokens=max_tokens,
                seed=seed,
                stops_loops=True,
                tools=case.tools,
                response_schema=None if follow_up else case.response_schema,
                deadline_s=settings.deadline_s and max(settings.deadline_s - spent_s, 1e-3),
            )
            began = time.perf_counter()
            reply = await self.model.chat(request)
            if reply.status == "completed" and not reply.call:  # a model from another package need not time itself
                reply = replace(reply, call=Call(wall_s=time.perf_counter() - began))
            replies.append(reply)
            if follow_up is None or reply.status != "completed":
                break
            messages = [*messages, Message("assistant", reply.answer), Message("user", follow_up)]
        texts = [reply.text for reply in replies]
        last_text = texts.pop() if len(texts) > len(case.follow_ups) else ""  # one that ended early has none to grade
        return replace(
            Attempt.from_replies(replies),
            reply=last_text,
            earlier_replies=tuple(texts),
            max_tokens=max_tokens,
            deadline_s=settings.deadline_s,
        )
