"""Summarise steps without a model: the request word for word, then each step's call and outcome."""

from collections.abc import Sequence
from typing import NamedTuple

from ...records import Message
from .excerpts import clip
from .messages import ToolUse
from .ranking import split, terms
from .tokens import as_json, estimate

_CALL_TOKENS, _OUTCOME_TOKENS, _SAID_TOKENS, _PROMPT_TOKENS = 30, 50, 60, 200
_EDIT_PRIORITY, _PROMPT_PRIORITY = 100, 1000


class SummaryLine(NamedTuple):
    text: str
    priority: int = 0  # lines are dropped by lowest priority, then oldest first
    is_request: bool = False


def request_line(prompt: Message) -> SummaryLine:
    return SummaryLine(prompt.text, _PROMPT_PRIORITY, is_request=True)


def step_lines(step: Sequence[Message], uses: Sequence[ToolUse], request: str) -> list[SummaryLine]:
    """Summarise a step: a line for what was said, and one for each call with its most relevant passage."""
    role, wanted = step[0].role, frozenset(terms(request))
    said = clip(step[0].text, _SAID_TOKENS if role == "assistant" else _PROMPT_TOKENS)
    lines = [SummaryLine(f"- {role} said: {said}", _PROMPT_PRIORITY if role == "system" else 1)] if said else []
    for use, shown in zip(uses, step[1:], strict=True):
        passages = [text for text, _ in split(shown.text) if text.strip() and not text.startswith("[…")]
        matches = [len(wanted.intersection(terms(text))) for text in passages]
        best = passages[matches.index(max(matches))] if passages else "nothing"
        arguments = {"path": use.path} if use.edits and use.path else use.arguments
        text = f"- {use.name} {clip(as_json(arguments), _CALL_TOKENS)} -> {clip(best, _OUTCOME_TOKENS)}"
        lines.append(SummaryLine(text, _EDIT_PRIORITY if use.edits else max(matches, default=0)))
    return lines


def drop_lines_to_fit(lines: Sequence[SummaryLine], tokens: float, *, request_follows: bool) -> list[SummaryLine]:
    """Fit the lines into `tokens`, not counting the current request.

    If any must go, it drops enough to leave a third free, so that the next compactions only append.
    """
    requests = [index for index, line in enumerate(lines) if line.is_request]
    earlier = requests if request_follows else requests[:-1]
    kept = {
        index: SummaryLine(f"- user asked: {clip(line.text, _PROMPT_TOKENS)}", line.priority)
        if index in earlier
        else line
        for index, line in enumerate(lines)
    }
    sizes = {index: estimate(line.text) for index, line in kept.items() if not line.is_request}
    if (total := sum(sizes.values())) <= tokens:
        return list(kept.values())
    for index in sorted(sizes, key=lambda index: (kept[index].priority, index)):
        if total > tokens * 2 / 3:
            total -= sizes[index]
            del kept[index]
    return list(kept.values())


def join_summary(lines: Sequence[SummaryLine]) -> str:
    """Join the lines into the text of one message, with headings around the current request."""
    parts = [] if lines and lines[0].is_request else ["[Earlier in this conversation, condensed]"]
    for index, line in enumerate(lines):
        if line.is_request and index:
            parts.append("\n[The current request]")
        parts.append(line.text)
        if line.is_request and index + 1 < len(lines):
            parts.append("\n[Your steps on it so far, condensed; minor ones may be left out]")
    return "\n".join(parts)
