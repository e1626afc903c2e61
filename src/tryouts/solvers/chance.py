"""Ask how likely the model is to answer a chat with each of a case's labels. Nothing is sampled."""

import math
import re
from collections.abc import Sequence
from functools import partial

from msgspec.structs import replace

from ..errors import ServerError
from ..models.server_model import ServerModel
from ..models.template import ReplyFrame, read_reply_frame
from ..records import Attempt, Case, Continuation, Message, Settings
from ..records.conversation import with_system
from ..records.task import label_key
from .solver import Solver

_LEAST = 1e-300  # stands for a chance of 0, which has no logarithm
_THINKS = (
    "this model thinks before it answers, so one call cannot give the chance of a label. "
    "If its chat template can turn that off, give --no-thinking. Otherwise leave out --chance."
)
_CANNOT = (
    "it needs the exact probability of a reply, which this candidate cannot give ({}). "
    "Use a GGUF file, llama-server, transformers:NAME or vLLM, or leave out --chance."
)


class Chance(Solver):
    _frame: ReplyFrame

    async def probe(self) -> str | None:
        if not isinstance(model := self.model, ServerModel):
            return _CANNOT.format("it only chats")
        settings = self.candidate_settings.over(self.task.defaults)
        frame = await read_reply_frame(partial(model.prompt_of, settings=settings))
        may_think = model.info.thinking in ("plain", "hidden") and not (frame and frame.follows_thought)
        if may_think or model.info.reasoning_tokens(settings):
            return _THINKS
        if fault := await model.probe_likelihoods():
            return _CANNOT.format(fault)
        if not frame:
            return _CANNOT.format("it shows no chat template in which a reply comes at once and ends with a mark")
        self._frame = frame
        return None

    async def solve(self, case: Case, settings: Settings, seed: int) -> Attempt:
        assert isinstance(self.model, ServerModel)
        messages, labels = with_system(case.messages, settings.system), [each.text for each in case.continuations]
        try:
            prompt = await self.model.prompt_of(messages, settings)
        except ServerError as error:
            return Attempt(status="error", detail=str(error))
        if not prompt:
            return Attempt(status="error", detail="the server did not apply its chat template to the messages")
        # The right label goes last, since the first tokens that a server lists for the others mostly include its own.
        replies = replies_by_label(labels, messages, self._frame)[::-1]
        asked = [Continuation(text, prompt, templated=True) for texts in replies for text in texts]
        reply = await self.model.likelihoods(asked, settings)
        attempt = replace(Attempt.from_replies([reply]), deadline_s=settings.deadline_s)
        if not reply.logprobs:
            return attempt
        found = map(math.exp, reply.logprobs)
        chances = [sum(next(found) for _ in texts) for texts in replies][::-1]
        lines = (f"{label}: {chance:.1%}" for chance, label in sorted(zip(chances, labels, strict=True), reverse=True))
        logprobs = [math.log(max(chance, _LEAST)) for chance in chances]
        return replace(attempt, reply="\n".join(lines), solver={"logprobs": logprobs})


def replies_by_label(labels: Sequence[str], messages: Sequence[Message], frame: ReplyFrame) -> list[list[str]]:
    """Return for each label the ways in which a reply that gives it begins. None is a prefix of another.

    The first label is the one that is scored, so each of its texts includes an ending: "no idea" must not count as
    "no", nor 10 as 1. Endings take more calls, so another label gets them only if it is a prefix of a longer one.
    """
    asked = "\n".join(message.text for message in messages)
    spellings = [_spellings(label, asked) for label in labels]
    replies = []
    for own in spellings:
        others = [spelling for each in spellings if each is not own for spelling in each]
        texts = []
        for spelling in own:
            longer = [other for other in others if other.startswith(spelling)]
            ended = [spelling + ending for ending in (frame.ending, "\n", ".", ")" if len(spelling) == 1 else ",")]
            whole = [text for text in ended if not any(other.startswith(text) for other in longer)]  # 1.5 is not 1.
            texts += whole if own is spellings[0] or longer else [spelling]
        distinct = [text for text in texts if not any(text != other and text.startswith(other) for other in texts)]
        replies.append([frame.opening + text for text in dict.fromkeys(distinct)])
    return replies


def _spellings(label: str, asked: str) -> list[str]:
    """Return a label as it is given, in lower case, with a capital, and as the prompt spells it."""
    if len(label) == 1:  # the option "A" must not match the article "a"
        return [label]
    words = map(re.escape, label_key(label).split())
    as_asked = re.findall(rf"(?i)(?<!\w){'[ _-]'.join(words)}(?!\w)", asked) if label_key(label) else []
    return list(dict.fromkeys([label, label.lower(), label.capitalize(), *as_asked]))
