"""Decide which model gets a prompt. A prompt that the rules do not recognise goes to the large model."""

import re
from typing import Literal

ModelSize = Literal["small", "large"]

SMALL_NEEDS_TOKENS = 8192  # the smallest context, per slot, with which the small model gets work
_MAX_SIMPLE_PROMPT_CHARS = 400

_POLITE = r"(?:(?:please|now|ok(?:ay)?|(?:can|could|would|will) you),? )*"
_CHANGE = (
    r"add|fix|correct|rename|update|change|remove|delete|replace|write|make|create|move|convert|bump|insert|edit|run"
)
_DEMANDING = re.compile(
    r"\b(?:(?:py|doc|unit)?test(?:s|ed|ing)?|test_\w+|specs?|implement|refactor\w*|rewrite|(?:re)?design|migrate|debug\w*"
    r"|diagnos\w+|optimi[sz]e|investigate|research|review|compare|prove|plan|bugs?|crash\w*|fail\w*|broken|behaviou?rs?"
    r"|features?|so that|so it|then|after(?:wards| that)|also|steps?|everywhere|throughout|across)\b"
    rf"|(?:\band|[,;.?!])\s+{_POLITE}(?:{_CHANGE})\b|^\s*(?:\d+[.)]|[-*•])\s",
    re.MULTILINE,
)
_QUESTION = re.compile(
    r"(?:what|where|which|who|when|how|why|is|are|does|do (?:we|i|you)|did|explain|describe"
    r"|summari[sz]e|show me|tell me|list|find|locate)\b"
)
_EDIT = re.compile(
    rf"(?:rename\b|(?:{_CHANGE}|reword)\b(?: (?!(?:for|of|to|in|with|on|that) )\S+){{0,4}} "
    r"(?:docstring|typo|comment|(?:mis)?spelling|type (?:hint|annotation)|unused import|wording)s?"
    r"(?! (?:support|handling|pars\w+|check\w*|detect\w+|feature))\b)"
)
_MANY_SPOTS = re.compile(r"\b(?:all|every|each|whole|entire)\b")
_LOCAL_CODE = re.compile(
    r"`|\w\(\)|[a-z]_[a-z]|\w/\w|\w\.[a-z]{1,4}\b|\b(?:functions?|methods?|class(?:es)?|variables?|modules?|files?"
    r"|folders?|director(?:y|ies)|repo(?:sitory)?|project|code(?:base)?|defined|imports?|readme|this line)\b"
)


def is_about_the_world(prompt: str) -> bool:
    """Return whether the prompt is a factual question that the project's files will not answer."""
    text = re.sub(r"https?://\S+", "", prompt[:2000].strip().lower())
    asks = re.match(r"(?:what|where|which|who|when|how (?:many|much|old|long|tall|far))\b", _strip_opening(text))
    personal = re.search(r"\b(?:you|your|we|our|i|my|here|this|that|these|it)\b|\d\s*[-+*/x^]\s*\d", text)
    return bool(asks and not personal and not _LOCAL_CODE.search(text))


def choose_size(prompt: str, *, can_search: bool = False) -> ModelSize:
    """Return "small" for one short question or a single-spot edit, and "large" for any other prompt."""
    if len(prompt) > _MAX_SIMPLE_PROMPT_CHARS or (can_search and is_about_the_world(prompt)):
        return "large"
    text = _strip_opening(prompt)
    if _DEMANDING.search(text) or text.count("?") > 1:
        return "large"
    is_simple = not _MANY_SPOTS.search(text) if _EDIT.match(text) else _QUESTION.match(text)
    return "small" if is_simple else "large"


def _strip_opening(prompt: str) -> str:
    """Return the prompt in lower case, without an opening such as "Please," or "In main.py,"."""
    return re.sub(rf"^{_POLITE}(?:in (?!\S*test)\S+ )?{_POLITE}", "", prompt.strip().lower())
