"""Condense steps by code: the request word for word, then each step's call and outcome."""

from collections.abc import Sequence
from typing import NamedTuple

from ...records import Message
from .excerpts import clipped
from .messages import Use
from .ranking import split, terms
from .tokens import as_json, estimate

_CALL_TOKENS, _OUTCOME_TOKENS, _SAID_TOKENS, _PROMPT_TOKENS = 30, 50, 60, 200
_EDIT_WORTH, _PROMPT_WORTH = 100, 1000


class Line(NamedTuple):
    text: str
    worth: int = 0  # the lines worth least go first, and of those the oldest
    is_request: bool = False


def request_line(prompt: Message) -> Line:
    return Line(prompt.text, _PROMPT_WORTH, is_request=True)


def step_lines(step: Sequence[Message], uses: Sequence[Use], request: str) -> list[Line]:
    """From the step as it is shown, whose results may be cleared already."""
    role, wanted = step[0].role, frozenset(terms(request))
    said = clipped(step[0].text, _SAID_TOKENS if role == "assistant" else _PROMPT_TOKENS)
    lines = [Line(f"- {role} said: {said}", _PROMPT_WORTH if role == "system" else 1)] if said else []
    for use, shown in zip(uses, step[1:], strict=True):
        passages = [each.text for each in split(shown.text) if each.text.strip() and not each.text.startswith("[…")]
        matches = [len(wanted.intersection(terms(text))) for text in passages]
        best = passages[matches.index(max(matches))] if passages else "nothing"
        arguments = {"path": use.path} if use.edits and use.path else use.arguments
        text = f"- {use.name} {clipped(as_json(arguments), _CALL_TOKENS)} -> {clipped(best, _OUTCOME_TOKENS)}"
        lines.append(Line(text, _EDIT_WORTH if use.edits else max(matches, default=0)))
    return lines


def condensed(lines: Sequence[Line], tokens: float, *, request_follows: bool) -> list[Line]:
    """Within `tokens`, the current request aside. It cuts deep, so that the next compactions need only append."""
    requests = [index for index, line in enumerate(lines) if line.is_request]
    earlier = requests if request_follows else requests[:-1]
    kept = {
        index: Line(f"- user asked: {clipped(line.text, _PROMPT_TOKENS)}", line.worth) if index in earlier else line
        for index, line in enumerate(lines)
    }
    sizes = {index: estimate(line.text) for index, line in kept.items() if not line.is_request}
    if (total := sum(sizes.values())) <= tokens:
        return list(kept.values())
    for index in sorted(sizes, key=lambda index: (kept[index].worth, index)):
        if total > tokens * 2 / 3:
            total -= sizes[index]
            del kept[index]
    return list(kept.values())


def summary(lines: Sequence[Line]) -> str:
    parts = [] if lines and lines[0].is_request else ["[Earlier in this conversation, condensed]"]
    for index, line in enumerate(lines):
        if line.is_request and index:
            parts.append("\n[The current request]")
        parts.append(line.text)
        if line.is_request and index + 1 < len(lines):
            parts.append("\n[Your steps on it so far, condensed; minor ones may be left out]")
    return "\n".join(parts)
