"""Thinking levels, and the settings that ask a model for each."""

import re
from typing import Literal, get_args

from ..records import Settings

ThinkingLevel = Literal["off", "minimal", "low", "medium", "high"]
LEVELS: tuple[ThinkingLevel, ...] = get_args(ThinkingLevel)
AUTO_LEVEL: ThinkingLevel = "low"  # for an agent's prompts

_NAMES: dict[str, ThinkingLevel] = {"none": "off", "xhigh": "high", "max": "high"}
_NAMES |= {level: level for level in LEVELS}
_BUDGET_TOKENS: dict[ThinkingLevel, int] = {"minimal": 256, "low": 1024, "medium": 4096, "high": 16384}
_NEEDS_THOUGHT = re.compile(
    r"\b(?:why|diagnos\w+|debug\w*|root cause|investigate|analy[sz]e|plan(?:ning)?|design|architect\w*|trade-?offs?)\b",
    re.IGNORECASE,
)


def thinking_settings(level: ThinkingLevel, max_tokens: int, *, effort: bool = True) -> Settings:
    """Return the settings for a thinking level. The budget is at most half of `max_tokens`, to leave room to answer.

    `effort` also passes `reasoning_effort` to the chat template, as low or high: the values that all templates know.
    """
    if level == "off":
        return Settings(thinking=False)
    named = {"chat_template_kwargs": {"reasoning_effort": "high" if level in ("medium", "high") else "low"}}
    budget = max(1, min(_BUDGET_TOKENS[level], max_tokens // 2))
    return Settings(thinking=True, reasoning_budget=budget, extra=named if effort else None)


def level_named(name: object) -> ThinkingLevel | None:
    """Return the level that a header or a `reasoning_effort` means, or None if it is none that we know."""
    return _NAMES.get(str(name).lower())


def choose_level(prompt: str, *, structured: bool = False, retry: bool = False) -> ThinkingLevel:
    """Return the thinking level for one request. `structured` means code or JSON; a `retry` follows a failed test."""
    return AUTO_LEVEL if retry or (not structured and _NEEDS_THOUGHT.search(prompt)) else "off"
