"""Check the numbers, quotes and URLs of an answer against what the tools returned."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Literal, NamedTuple

from ...records import Message
from ..routing import is_about_the_world
from .excerpts import clipped
from .guesses import NUMBER, is_known, plain
from .messages import Use, is_search, steps, turn_start, uses_in
from .queries import closest, items_of
from .ranking import Bm25, split, terms

_MOST_CLAIMS, _MOST_FAULTS, _PASSAGE_TOKENS = 200, 8, 80
_MOST_QUOTED = 50  # of the latest results, in which the closest passage is sought
_PROSE_FILE = re.compile(r"\.(?:md|markdown|txt|rst|adoc)$", re.IGNORECASE)
_URL = re.compile(r"https?://(?:[^\s<>\"'`()\[\]]|\([^\s()]*\))+(?<![.,;:!?*])")
_QUOTE = re.compile(r"[\"“]([^\"“”\n]{1,400})[\"”]")
_CODE = re.compile(r"```.*?(?:```|\Z)|`[^`\n]*`", re.DOTALL)
# Numbers that only count off items, or point into a file.
_POINTER = re.compile(
    r"^[^\w\n]{0,20}\d{1,3}[.)|]\s|^\| *\d{1,3} *\||(?:\b(?:lines?|steps?) |[a-z]:)\d+(?:[-–]\d+)?", re.I | re.M
)


class Claim(NamedTuple):
    kind: Literal["number", "quote", "URL"]
    value: str
    sentence: str


class _Source:
    def __init__(self, use: Use, earlier: Sequence[Message]) -> None:
        self.use, self._earlier = use, earlier

    @cached_property
    def passages(self) -> list[str]:
        return [each.text for each in split(self.use.result)]

    @cached_property
    def numbers(self) -> set[str]:
        return _numbers_in(self.use.result)

    @cached_property
    def urls(self) -> set[str]:
        loaded = f"{self.use.arguments}" if self.use.is_web else ""
        return set(map(_bare, _URL.findall(f"{loaded} {self.use.result}")))

    @cached_property
    def words(self) -> str:
        return _words(self.use.result)

    @cached_property
    def subject(self) -> set[str]:
        return set(terms(f"{self.use.arguments} {self.use.result}"))

    def holds(self, claim: Claim) -> bool:
        if claim.kind == "number":
            return plain(claim.value) in self.numbers
        return _bare(claim.value) in self.urls if claim.kind == "URL" else _words(claim.value) in self.words

    def guessed(self, claim: Claim) -> bool:
        asked = self.use.searches and claim.kind == "number" and plain(claim.value) in _numbers_in(self.use.query)
        return asked and not is_known(claim.value, self._earlier)


def objection(messages: Sequence[Message], answer: str, tools: Sequence[str]) -> str | None:
    """What to tell a model whose `answer` would end the turn. None if it may stand."""
    start, sources, turn, done, position = turn_start(messages), [], [], [], 0
    for step in steps(messages):
        uses = uses_in(step)
        sources += [_Source(use, messages[:position] if use.searches else ()) for use in uses if not use.edits]
        # What the model has put in code or in a command is so because it did, and needs no other source.
        done += [text for use in uses if not use.is_web and not _writes_prose(use) for text in use.said]
        turn += uses if position >= start else []
        position += len(step)
    prompt = messages[start].text
    if not sources and (searches := list(filter(is_search, tools))) and is_about_the_world(prompt):
        return f"You answered without a source. Search with {searches[0]}, then answer from what you find."
    if not turn or not sources:
        return None
    prose = [text for use in turn if _writes_prose(use) and not use.failed for text in use.wrote]
    claims = list(dict.fromkeys(claim for text in (answer, *prose) for claim in claims_in(text)))[:_MOST_CLAIMS]
    told = [message.text for message in messages if message.role in ("system", "user")]
    given = _Source(Use("", {}, "\n".join([*told, *done])), ())
    subjects = items_of(prompt) or list({claim.sentence: None for claim in claims if claim.kind == "number"})
    faults: dict[str, tuple[Claim, str]] = {}
    for claim in claims:
        if len(faults) < _MOST_FAULTS and not given.holds(claim) and (fault := _fault(claim, subjects, sources)):
            faults.setdefault(claim.value, (claim, fault))
    if not faults:
        return None
    passages = [text for source in sources[-_MOST_QUOTED:] if not source.use.failed for text in source.passages]
    index = Bm25(passages)
    lines = [
        f"- The {claim.kind} {claim.value} {fault}.{_nearest(claim, passages, index)}"
        for claim, fault in faults.values()
    ]
    ending = "Correct each from the sources or by a tool, or say that it is unconfirmed. Then give your whole answer."
    return "\n".join(["These parts of what you wrote were checked against the tool results:", *lines, ending])


def claims_in(text: str) -> Iterator[Claim]:
    for sentence, _ in split(_POINTER.sub(" ", _CODE.sub(" ", text))):
        yield from (Claim("URL", url, sentence) for url in _URL.findall(sentence))
        rest = _URL.sub(" ", sentence)
        yield from (Claim("quote", f'"{quote}"', sentence) for quote in _QUOTE.findall(rest) if len(quote.split()) > 2)
        yield from (Claim("number", number, sentence) for number in NUMBER.findall(rest) if len(number) > 1)


def _writes_prose(use: Use) -> bool:
    return use.edits and bool(_PROSE_FILE.search(use.path))


def _fault(claim: Claim, subjects: list[str], sources: Sequence[_Source]) -> str | None:
    fault = "is in no tool result"
    for source in (each for each in reversed(sources) if each.holds(claim)):
        if source.use.failed:
            fault = "only failed to load" if claim.kind == "URL" else fault
        elif source.guessed(claim):
            fault = "was found only by a search that had already guessed it"
        elif claim.kind == "number" and source.use.is_web and not _is_about_the_same(claim, subjects, source):
            fault = "is only in passages about something else"
        else:
            return None
    return fault


def _is_about_the_same(claim: Claim, subjects: list[str], source: _Source) -> bool:
    subject = closest(claim.sentence, subjects)
    ours, others = _topics(subject), {term for each in subjects if each != subject for term in _topics(each)}
    own, rivals = ours - others, others - ours - _topics(claim.sentence)
    holding = (_topics(text) for text in source.passages if plain(claim.value) in _numbers_in(text))
    return not own or any(own & topics or (not rivals & topics and own & source.subject) for topics in holding)


def _nearest(claim: Claim, passages: Sequence[str], index: Bm25) -> str:
    if not any(scores := index.scores(NUMBER.sub("", claim.sentence))):
        return ""
    return f" The closest passage: {clipped(passages[scores.index(max(scores))], _PASSAGE_TOKENS)}"


def _numbers_in(text: str) -> set[str]:
    """With what they round to. A comma may group digits or part numbers."""
    numbers = {*map(plain, re.findall(r"\d+(?:[.,]\d+)*", text)), *re.findall(r"\d+(?:\.\d+)?", text)}
    return numbers | {f"{float(each):.{places}f}" for each in numbers if each.count(".") == 1 for places in range(4)}


def _topics(text: str) -> set[str]:
    return {term for term in terms(text) if not term.isdigit()}


def _words(text: str) -> str:
    return " ".join(re.findall(r"\w+", text.lower()))


def _bare(url: str) -> str:
    return re.sub(r"^https?://(?:www\.)?|/?(?:#.*)?$", "", url.lower())
