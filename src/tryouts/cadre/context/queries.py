"""What a tool result is searched for: the request, each item that it lists, and the call's own query."""

import re

from .messages import Use
from .ranking import terms

_ITEM = re.compile(r"^[ \t]*(?:\d{1,3}[.)]|[-*•])[ \t]+(.+)", re.MULTILINE)
_MOST_ITEMS, _LONGEST_QUERY = 24, 2000


def items_of(prompt: str) -> list[str]:
    """Empty unless it lists several."""
    items = _ITEM.findall(prompt)[:_MOST_ITEMS]
    return items if len(items) > 1 else []


def closest(text: str, items: list[str]) -> str:
    wanted = set(terms(text))
    return max(items, key=lambda item: len(wanted.intersection(terms(item))))


def queries_for(use: Use, prompt: str) -> list[str]:
    """The first is for the item that the call served."""
    asked = use.query or use.argument("pattern") or ""
    if not (items := items_of(prompt)):
        return [f"{prompt[-_LONGEST_QUERY:]} {asked}".strip() if asked != prompt else prompt]
    served = closest(asked or f"{use.arguments}"[:_LONGEST_QUERY], items)
    return [f"{served} {asked}".strip(), *(item for item in items if item != served)]
