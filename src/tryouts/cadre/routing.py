"""Decide which model gets a prompt. Only the forms of request that are known to be easy go to the small one."""

import re
from typing import Literal

ModelSize = Literal["small", "large"]

SMALL_NEEDS_TOKENS = 8192  # the smallest context, per slot, with which the small model gets work
_MAX_SIMPLE_PROMPT_CHARS = 400

_POLITE = r"(?:(?:please|now|ok(?:ay)?|(?:can|could|would|will) you),? )*"
_CHANGE = (
    r"add|fix|correct|rename|update|change|remove|delete|replace|write|make|create|move|convert|bump|insert|edit|run"
)
# Words of several steps, of trouble, of judgement or of a condition. Any of them makes an easy form hard.
_DEMANDING = re.compile(
    r"\b(?:(?:py|doc|unit)?test(?:s|ed|ing)?|test_\w+|specs?|implement|refactor\w*|rewrite|(?:re)?design|migrate|debug\w*"
    r"|diagnos\w+|optimi[sz]e|investigate|research|review|compare|prove|plan|bugs?|crash\w*|fail\w*|broken|behaviou?rs?"
    r"|features?|so that|so it|then|after(?:wards| that)|also|steps?|everywhere|throughout|across"
    r"|wrong\w*|incorrect\w*|problems?|issues?|flaws?|mistakes?|caus\w+|leak\w*|races?|deadlock\w*|slow\w*|risk\w*"
    r"|(?:un)?safe\w*|(?:in)?secur\w+|vulnerab\w+|dead|missing|happening|next|production|be(?:st|tter)|wors[et]|too"
    r"|why|should|could|would|might|if|when|unless|without|while|during|that|not|never)\b"
    rf"|(?:\band|[,;.?!])\s+{_POLITE}(?:{_CHANGE})\b|^\s*(?:\d+[.)]|[-*•])\s",
    re.MULTILINE,
)
_FEW = r"[^\s,;?]+(?: [^\s,;?]+){0,4}"  # words
# Spelt as code is: in backticks, with brackets, an underscore, a dot or a slash, or with a capital.
_NAME = r"(?=\S*(?:[`(_/]|\.\w|(?-i:[A-Z])))[^\s$\\]+"
_THING = rf"(?:the )?{_NAME}(?: (?:function|method|class|file|folder|module))?(?: in \S+)?"
_PARTS = (
    r"(?:file|folder|director(?:y|ie)|module|class(?:e)?|function|method|field|column|table|route|import|branch(?:e)?"
    r"|argument|parameter|option|flag|variable|dependenc(?:y|ie)|definition|usage|caller|signature|content)s?"
)
_FACTS = r"(?:default )?(?:value|(?:return )?type|name|version|path|port|licen[cs]e|default)"
# Questions that one look at the project answers.
_LOOKUPS = (
    rf"where(?: is| are|'s) {_FEW} (?:defined|declared|set|configured|used|called|imported|located|stored|kept)",
    rf"(?:where(?: is|'s)|is there an?|show(?: me)?|open|print|read|summari[sz]e|locate|find) {_THING}",
    rf"(?:which|what) {_PARTS} (?:has|contains|defines|declares|implements|imports|calls|uses) {_FEW}",
    rf"(?:who|what) (?:calls|uses|imports) {_THING}",
    rf"(?:what does|explain what) {_THING} (?:do|does|returns?|takes?|contains?|stands? for)",
    rf"(?:what(?: is| are|'s)|show(?: me)?|list|print|find)(?: all)?(?: the)? (?:{_PARTS}|{_FACTS}) (?:of|in) {_THING}",
    rf"(?:what|which) (?:\w+ )?(?:{_PARTS}|{_FACTS}) (?:does|do) {_FEW} (?:take|accept|have|use|need|require|read)",
    r"what(?: is|'s) (?:an? (?:\w+ )?\w+|(?!this|it|up)\w+)",
)
_LOOKUP = re.compile(rf"(?:{'|'.join(_LOOKUPS)})[?.]?", re.IGNORECASE)
_EDIT = re.compile(
    rf"(?:rename (?:the \w+ )?\S+ to \S+(?: in \S+)?$"
    rf"|(?:{_CHANGE}|reword)\b(?: (?!(?:for|of|to|in|with|on) )\S+){{0,4}} "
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
    """Return "small" for a lookup or a single-spot edit, and "large" for any other prompt."""
    if len(prompt) > _MAX_SIMPLE_PROMPT_CHARS or (can_search and is_about_the_world(prompt)):
        return "large"
    text = _strip_opening(prompt.replace("’", "'"))
    if _DEMANDING.search(lower := text.lower()):
        return "large"
    is_simple = not _MANY_SPOTS.search(lower) if _EDIT.match(lower) else _LOOKUP.fullmatch(text)
    return "small" if is_simple else "large"


def _strip_opening(prompt: str) -> str:
    """Return the prompt without an opening such as "Please," or "In main.py,"."""
    return re.sub(rf"^{_POLITE}(?:in (?!\S*test)\S+ )?{_POLITE}", "", prompt.strip(), flags=re.IGNORECASE)
