"""Learn from a served chat template whether the model is asked to think, its marks, and if it has a system role."""

import re
from collections.abc import Awaitable, Callable, Sequence
from typing import NamedTuple

from ..records import Json, Message
from ..records.reasoning import KNOWN, Marks, split_reasoning

NO_TEMPLATE = (
    "it has no chat template, so any chat with it is in a form that it may never have learned. "
    "If it is a base model, take the instruct one for chats"
)

_SYSTEM, _QUESTION, _THOUGHT, _ANSWER = "SomeSystemWords", "SomeQuestion", "SomeThought", "SomeAnswer"
_MARK = r"(<[^<>\s]{2,40}>|\[[A-Z/_ ]{3,40}\])"
_DIAL = re.compile(r"reasoning_effort|reasoning_strength|thinking_budget")  # only a model that thinks has one


class Template(NamedTuple):
    """What a chat template does. None means that it does not tell."""

    thinks: bool | None = None  # None also where the model is left to open a thought by itself
    opens_thought: bool | None = None  # the prompt ends inside one, so a reply has no opening mark
    has_system_role: bool | None = None
    marks: Marks = KNOWN


class ReplyFrame(NamedTuple):
    """What a chat template has the model write around the text of a reply."""

    opening: str  # a space, or nothing
    ending: str  # the mark that ends its turn
    follows_thought: bool = False  # the prompt holds an empty one, which is how thinking is turned off


async def read_reply_frame(prompt_of: Callable[[Sequence[Message]], Awaitable[str]]) -> ReplyFrame | None:
    """Find the frame in a past turn. None if there is no such mark, or if a reply starts with more than its text."""
    question = Message("user", _QUESTION)
    prompt = await prompt_of([question])
    two_turns = await prompt_of([question, Message("assistant", _ANSWER), question])
    if not prompt or not (found := re.search(rf"( ?){_ANSWER}\s*{_MARK}", two_turns)):
        return None
    # Compare what the prompt has after the question with what a past turn has between the question and its answer.
    written, needed = ("".join(text.partition(_QUESTION)[2].split()) for text in (prompt, two_turns[: found.start()]))
    from_last_mark = "".join(re.split(_MARK, needed)[-2:])
    if from_last_mark not in written or written.endswith(KNOWN.opening):
        return None
    if prompt.endswith(" "):  # that would join the reply's first token
        return None
    return ReplyFrame("" if prompt[-1].isspace() else found[1], found[2], written.endswith(KNOWN.closing))


def read_source(source: str) -> Template:
    """Judge a template that cannot be rendered. Marks that it has only for past turns say nothing of the model."""
    last_turn = source.rpartition("add_generation_prompt")[2]
    return Template(thinks=bool("enable_thinking" in source or _DIAL.search(source) or _has_marks(last_turn)) or None)


async def read_rendered(prompt_for: Callable[[Json], Awaitable[object]], source: str, body: Json) -> Template:
    """Judge a template by the prompts that its server makes of a few requests, with the thinking fields of `body`."""
    fields = {name: body[name] for name in ("model", "reasoning_effort") if name in body}
    given = given if isinstance(given := body.get("chat_template_kwargs"), dict) else {}

    async def render(*messages: Json, **variables: bool) -> str:
        prompt = await prompt_for(fields | {"messages": messages, "chat_template_kwargs": given | variables})
        return prompt if isinstance(prompt, str) else ""

    question: Json = {"role": "user", "content": _QUESTION}
    answer = {"role": "assistant", "content": _ANSWER, "reasoning_content": _THOUGHT}
    if _QUESTION not in (prompt := await render(question)):
        return read_source(source)
    marks = _learn_marks(await render(question, answer), await render(question, answer, question))
    on, off = await render(question, enable_thinking=True), await render(question, enable_thinking=False)
    thinks: bool | None
    if opens_thought := prompt.rstrip().endswith(marks.opening):
        thinks = True
    elif prompt.rstrip().endswith(marks.closing):
        thinks = False
    elif on != off and prompt in (on, off):
        thinks = prompt == on
    else:  # its own system prompt may tell the model how to mark a thought
        thinks = bool(_DIAL.search(source) or _has_marks(prompt)) or None
    with_system = await render({"role": "system", "content": _SYSTEM}, question)
    return Template(thinks, opens_thought, _SYSTEM in with_system, marks)


def _has_marks(text: str) -> bool:
    return "<think>" in text or any(mark in text for mark in KNOWN.closing)


def _learn_marks(one_turn: str, two_turns: str) -> Marks:
    """Return the known marks, and any others that the template puts around a thought or after an answer."""
    opening, closing, ending = KNOWN
    _, thought, rest = one_turn.partition(_THOUGHT)
    if not split_reasoning(thought + rest, Marks(closing=closing)).reasoning:
        opening += tuple(re.findall(rf"{_MARK}\s*{_THOUGHT}", one_turn))
        closing += tuple(re.findall(rf"{_THOUGHT}\s*{_MARK}", one_turn))
    _, answer, rest = two_turns.partition(_ANSWER)
    if split_reasoning(answer + rest).answer != answer:
        ending += tuple(re.findall(rf"{_ANSWER}\s*{_MARK}", two_turns))
    return KNOWN if (marks := Marks(opening, closing, ending)) == KNOWN else marks


def without_system_role(messages: Sequence[Message]) -> list[Message]:
    """Put each system prompt at the start of the user's next turn, on a line of its own as llama.cpp does."""
    folded: list[Message] = []
    waiting: list[str] = []
    for message in messages:
        if message.role == "system":
            waiting.append(message.text)
        elif waiting and message.role == "user":
            folded.append(message.with_text("\n".join([*waiting, message.text])))
            waiting = []
        else:
            folded.append(message)
    return [*folded, Message("user", "\n".join(waiting))] if waiting else folded
