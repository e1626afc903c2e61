"""Tell from a model's replies whether it thinks, and keep its thoughts apart where its server does not."""

import re

import msgspec
from msgspec.structs import replace

from ..records import Json, Reply, Settings
from ..records.candidate import Thinking
from ..records.reasoning import KNOWN, Marks, split_reasoning
from ..wire.stream import Habits
from .template import Template

# llama.cpp's defaults. A server that would decode greedily gets them, so that a model which thinks is sampled alike.
DEFAULT_SAMPLING = {"temperature": 0.8, "top_k": 40, "top_p": 0.95, "min_p": 0.05}


class Findings(msgspec.Struct):
    """What a server's replies have shown of it. This outlasts a connection, so that it holds for a whole job."""

    thinking: Thinking | None = None  # None until the server has been probed
    template: Template = msgspec.field(default_factory=Template)
    habits: Habits = msgspec.field(default_factory=Habits)

    def add_probe(self, reply: Reply, template: Template, *, is_claimed: bool) -> None:
        """Take in the reply to the first probe. `is_claimed` says that the server has told of thinking."""
        thought = split_reasoning(reply.text, template.marks).reasoning
        is_all_hidden = reply.status == "cut_off" and not reply.text and not reply.tool_calls
        if reply.reasoning or (template.thinks and is_claimed) or "<think" in reply.text[:32]:
            self.thinking = "plain"
        elif template.thinks or is_all_hidden or shows_reasoning(reply, template.marks):
            self.thinking = "hidden"
        else:
            self.thinking = "none"
        closes_only = _has_words(thought) and not any(mark in thought for mark in template.marks.opening)
        self.template = template._replace(opens_thought=not reply.reasoning and (template.opens_thought or closes_only))


def shows_reasoning(reply: Reply, marks: Marks = KNOWN) -> bool:
    is_apart = reply.reasoning.strip() or (reply.call and reply.call.reasoning_tokens)
    return bool(is_apart) or _has_words(split_reasoning(reply.text, marks).reasoning)


def _has_words(thought: str) -> bool:
    """Return whether a thought is more than its marks."""
    return bool(thought and re.sub(r"<[^<>]*>|\[[^][]*\]|\s", "", thought))


def with_thought_apart(reply: Reply, template: Template) -> Reply:
    """Move to `reasoning` what only the template shows to be so, since a stored reply is graded without it."""
    if template.marks is not KNOWN and (split := split_reasoning(reply.text, template.marks)).answer != reply.answer:
        return replace(reply, text=split.answer, reasoning=reply.reasoning + split.reasoning)
    is_unfinished = template.opens_thought and reply.status in ("cut_off", "timeout") and not reply.reasoning
    if is_unfinished and not split_reasoning(reply.text).reasoning:
        return replace(reply, text="", reasoning=reply.text)
    return reply


def with_sampling(settings: Settings, sampling: Json) -> Settings:
    """Return the settings, with `sampling` for all that they leave open."""
    extra = {name: value for name, value in sampling.items() if name not in ("temperature", "top_p")}
    return settings.over(Settings(temperature=sampling["temperature"], top_p=sampling["top_p"], extra=extra))
