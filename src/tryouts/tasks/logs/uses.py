"""Tell apart the uses that an app makes of its model, and name them.

A use is a system prompt with its tools and its response format. What the app fills into the prompt does not count:
numbers and names are masked, and a sentence that few conversations have is left out.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import count
from typing import NamedTuple

from .turns import Turn

MAX_USES = 20
_END_CHARS = 3000  # of a long prompt, only so much of each end is compared
_MIN_SHARE = 0.1  # of the conversations with a prompt's most common sentence, that another sentence must be in
_NAME_WORDS, _NAME_CHARS, _OPENING_WORDS = 6, 40, 4
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|[\n。]+")
_FILLED_IN = re.compile(r"""\S*[\d@_]\S*|(?<=[^\W\d_][ ,:=]|[,:] |[ (]["'(])[A-ZÀ-Þ][\w'-]*""")
_WORD = re.compile(r"[^\W\d_]+")
_LEAD_IN = re.compile(r"([^:\n]{3,200})[:\n]")
_ROLE_PLAY = re.compile(r"(?i)^\W*(?:you are|you're|act as)(?: an?| the)? ")


class _Setting(NamedTuple):
    instructions: str
    is_system: bool  # or else they open the user's message
    tools: tuple[str, ...]
    format: str


def use_names(turns: Sequence[Turn], conversations: Sequence[str]) -> list[str]:
    """Return the name of each turn's use. Past the `MAX_USES` most common, uses are named "other"."""
    openings: dict[str, tuple[str, bool]] = {}
    shared: dict[_Setting, _Setting] = {}
    settings = [shared.setdefault(setting := _setting(turn, openings), setting) for turn in turns]
    sizes = Counter(setting for setting, _ in dict.fromkeys(zip(settings, conversations, strict=True)))
    holders: Counter[str] = Counter()
    for setting, size in sizes.items():
        holders.update(dict.fromkeys(_sentences(setting.instructions), size))
    members, totals = defaultdict(list), Counter[object]()
    templates: dict[object, dict[str, str]] = {}
    for setting, size in sizes.items():
        template = _template(setting, holders, sizes.total())
        members[use := (tuple(template), setting.tools, setting.format)].append(setting)
        templates.setdefault(use, template)
        totals[use] += size
    kept = sorted(members, key=totals.__getitem__, reverse=True)[:MAX_USES]
    sharers = Counter(sentence for use in kept for sentence in templates[use])
    names: dict[_Setting, str] = {}
    taken = {"other"}
    for use in kept:
        name = _name(members[use][0], templates[use], sharers)
        taken.add(name := next(each for n in count(1) if (each := name if n == 1 else f"{name} {n}") not in taken))
        names |= dict.fromkeys(members[use], name)
    return [names.get(setting, "other") for setting in settings]


def _setting(turn: Turn, openings: dict[str, tuple[str, bool]]) -> _Setting:
    """Return what decides a turn's use. `openings` holds the instructions of the histories that were seen."""
    for history in turn.history.backwards():
        if opening := openings.get(history.key):
            break
    else:
        text, is_system = history.last.text, history.last.role == "system"
        if not is_system:
            text = found[1] if (found := _LEAD_IN.match(text)) else ""
        opening = text if len(text) < 2 * _END_CHARS else f"{text[:_END_CHARS]}\n{text[-_END_CHARS:]}", is_system
    openings[turn.history.key] = openings[history.key] = opening
    setup = turn.setup
    shape = (setup.settings.extra or {}).get("response_format") or {}
    properties = (setup.response_schema or {}).get("properties")
    fields = " ".join(sorted(properties)) if isinstance(properties, dict) else ""
    format = f"{shape.get('json_schema', {}).get('name', '')}:{fields}" if shape else ""
    return _Setting(*opening, tuple(sorted(tool["function"]["name"] for tool in setup.tools)), format)


def _sentences(text: str) -> dict[str, str]:
    """Return a text's sentences, by their words without numbers and names."""
    found: dict[str, str] = {}
    for sentence in _SENTENCE_END.split(text):
        if words := _WORD.findall(_FILLED_IN.sub("", sentence).lower()):
            found.setdefault(" ".join(words), sentence)
    return found


def _template(setting: _Setting, holders: Counter[str], conversations: int) -> dict[str, str]:
    """Return the sentences that the app wrote itself, going by how many conversations hold each."""
    sentences = _sentences(setting.instructions)
    most = max(map(holders.__getitem__, sentences), default=0) if setting.is_system else conversations
    fixed = {words: text for words, text in sentences.items() if holders[words] >= max(2, _MIN_SHARE * most)}
    if fixed or not (sentences and setting.is_system):
        return fixed
    words, text = next(iter(sentences.items()))
    return {" ".join(words.split()[:_OPENING_WORDS]): text}


def _name(setting: _Setting, template: dict[str, str], sharers: Counter[str]) -> str:
    """Name a use after its schema, or else the first sentence that the fewest others have, or else its first tool."""
    if (schema := setting.format.partition(":")[0]) not in ("", "reply", "response", "output", "schema"):
        return schema[:_NAME_CHARS]
    if not template:
        return f"{setting.tools[0]} and other tools" if setting.tools[1:] else "".join(setting.tools) or "chat"
    sentence = _ROLE_PLAY.sub("", template[min(template, key=sharers.__getitem__)])
    name = " ".join(re.findall(r"(?<!\w)[^\W\d_]+(?:['-]\w+)*(?!\w)", sentence)[:_NAME_WORDS]).lower()
    name = name if len(name) <= _NAME_CHARS else name[: _NAME_CHARS + 1].rpartition(" ")[0] or name[:_NAME_CHARS]
    return re.sub(r"(?: (?:an?|the|as|of|to|in|into|for|and|or|with|from|that|who|is))+$", "", name) or "chat"
