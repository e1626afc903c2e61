"""Which member gets a prompt. What is unclear goes to the large one."""

import re
from typing import Literal

Role = Literal["small", "large"]
Kind = Literal["question", "edit", "other"]

SMALL_NEEDS_TOKENS = 8192  # a slot
_LONGEST_SIMPLE_PROMPT = 400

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


def classify(prompt: str) -> Kind:
    if len(prompt) > _LONGEST_SIMPLE_PROMPT:
        return "other"
    text = _without_lead(prompt)
    if _DEMANDING.search(text) or text.count("?") > 1:
        return "other"
    if _EDIT.match(text):
        return "other" if _MANY_SPOTS.search(text) else "edit"
    return "question" if _QUESTION.match(text) else "other"


def is_about_the_world(prompt: str) -> bool:
    """A question that the project's files will not answer."""
    text = re.sub(r"https?://\S+", "", prompt[:2000].strip().lower())
    asks = re.match(r"(?:what|where|which|who|when|how (?:many|much|old|long|tall|far))\b", _without_lead(text))
    personal = re.search(r"\b(?:you|your|we|our|i|my|here|this|that|these|it)\b|\d\s*[-+*/x^]\s*\d", text)
    return bool(asks and not personal and not _LOCAL_CODE.search(text))


def choose_role(prompt: str, *, can_search: bool = False) -> Role:
    research = can_search and is_about_the_world(prompt)
    return "large" if research or classify(prompt) == "other" else "small"


def _without_lead(prompt: str) -> str:
    """Such as "Please," or "In main.py,"."""
    return re.sub(rf"^{_POLITE}(?:in (?!\S*test)\S+ )?{_POLITE}", "", prompt.strip().lower())
