"""Check the numbers, quotes and URLs of an answer against what the tools returned."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Literal, NamedTuple

from ...records import Message
from ..routing import is_about_the_world
from .excerpts import clip
from .guesses import NUMBER, is_known, without_commas
from .inferences import asks_for_ideas, follows_from, is_common_knowledge, is_proposal
from .messages import ToolUse, is_search, steps, turn_start, uses_in
from .ranking import Bm25, split, terms
from .results import closest_item, list_items

_MAX_CLAIMS, _MAX_FAULTS, _PASSAGE_TOKENS = 200, 8, 80
_NO_SOURCE = "is in no tool result"
_MAX_QUOTED = 50  # how many of the latest results are searched for the closest passage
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


class _Evidence:
    """A tool result, as evidence for claims."""

    def __init__(self, use: ToolUse, earlier: Sequence[Message]) -> None:
        self.use, self._earlier = use, earlier

    @cached_property
    def passages(self) -> list[str]:
        return [passage.text for passage in split(self.use.result)]

    @cached_property
    def numbers(self) -> set[str]:
        return _numbers_in(self.use.result)

    @cached_property
    def urls(self) -> set[str]:
        loaded = f"{self.use.arguments}" if self.use.is_web else ""
        return set(map(_normalise_url, _URL.findall(f"{loaded} {self.use.result}")))

    @cached_property
    def words(self) -> str:
        return _normalise_words(self.use.result)

    @cached_property
    def subject(self) -> set[str]:
        return set(terms(f"{self.use.arguments} {self.use.result}"))

    def contains(self, claim: Claim) -> bool:
        if claim.kind == "number":
            return without_commas(claim.value) in self.numbers
        if claim.kind == "URL":
            return _normalise_url(claim.value) in self.urls
        return _normalise_words(claim.value) in self.words

    def guessed(self, claim: Claim) -> bool:
        """Return whether the claim is a number that the model put in this search's query with no earlier source."""
        is_searched = self.use.searches and without_commas(claim.value) in _numbers_in(self.use.query)
        return claim.kind == "number" and is_searched and not is_known(claim.value, self._earlier)


def search_request(messages: Sequence[Message], tools: Sequence[str]) -> str | None:
    """Return a message that asks for a search, if the model could have made one but answered from memory."""
    search = next(filter(is_search, tools), None)
    if not search or not is_about_the_world(messages[turn_start(messages)].text):
        return None
    if any(not use.edits for step in steps(messages) for use in uses_in(step)):
        return None
    return f"You answered without a source. Search with {search}, then answer from what you find."


def correction_request(messages: Sequence[Message], answer: str) -> str | None:
    """Return a message that asks the model to correct unsupported claims in its answer, or None if there are none."""
    start, position = turn_start(messages), 0
    sources, turn, done = [], [], []
    for step in steps(messages):
        uses = uses_in(step)
        sources += [_Evidence(use, messages[:position] if use.searches else ()) for use in uses if not use.edits]
        # A value that the model itself put in code, a command or another local call needs no other source.
        local = [use for use in uses if not use.is_web and not _writes_prose(use)]
        done += [text for use in local for text in (*use.wrote, *map(str, use.arguments.values()))]
        if position >= start:
            turn += uses
        position += len(step)
    prompt = messages[start].text
    if not turn or not sources:
        return None
    prose = [text for use in turn if _writes_prose(use) and not use.failed for text in use.wrote]
    claims = list(dict.fromkeys(claim for text in (answer, *prose) for claim in claims_in(text)))[:_MAX_CLAIMS]
    # Earlier answers had their check when they were given.
    said = [
        each.text
        for index, each in enumerate(messages)
        if each.role in ("system", "user") or (index < start and each.role == "assistant")
    ]
    given = _Evidence(ToolUse("", {}, "\n".join([*said, *done])), ())
    subjects = list_items(prompt) or list({claim.sentence: None for claim in claims if claim.kind == "number"})
    wants_ideas, results = asks_for_ideas(prompt), [use.result for use in turn if not use.edits]
    known = [source.numbers for source in (given, *sources)]
    stated = NUMBER.findall(_POINTER.sub(" ", answer))[:_MAX_CLAIMS]
    sourced = [number for number in stated if len(number) == 1 or any(without_commas(number) in each for each in known)]
    faults: dict[str, tuple[Claim, str]] = {}
    for claim in claims:
        if len(faults) == _MAX_FAULTS:
            break
        if given.contains(claim) or (claim.kind != "URL" and (wants_ideas or is_proposal(claim.sentence))):
            continue
        fault = _why_unsupported(claim, subjects, sources)
        if fault == _NO_SOURCE and is_common_knowledge(claim.value, claim.sentence):
            continue
        if (
            fault == _NO_SOURCE
            and claim.kind == "number"
            and follows_from(claim.value, claim.sentence, sourced, [prompt, *results])
        ):
            sourced.append(claim.value)  # a later step of the same calculation may use it
        elif fault:
            faults.setdefault(claim.value, (claim, fault))
    if not faults:
        return None
    passages = [text for source in sources[-_MAX_QUOTED:] if not source.use.failed for text in source.passages]
    index = Bm25(passages)
    lines = [
        f"- The {claim.kind} {claim.value} {fault}.{_quote_closest_passage(claim, passages, index)}"
        for claim, fault in faults.values()
    ]
    ending = "Correct each from the sources or by a tool, or say that it is unconfirmed. Then give your whole answer."
    return "\n".join(["These parts of what you wrote were checked against the tool results:", *lines, ending])


def claims_in(text: str) -> Iterator[Claim]:
    """Yield the URLs, quotes and numbers that a text states outside its code."""
    for sentence, _ in split(_POINTER.sub(" ", _CODE.sub(" ", text))):
        yield from (Claim("URL", url, sentence) for url in _URL.findall(sentence))
        rest = _URL.sub(" ", sentence)
        yield from (Claim("quote", f'"{quote}"', sentence) for quote in _QUOTE.findall(rest) if len(quote.split()) > 2)
        yield from (Claim("number", number, sentence) for number in NUMBER.findall(rest) if len(number) > 1)


def _writes_prose(use: ToolUse) -> bool:
    return use.edits and bool(_PROSE_FILE.search(use.path))


def _why_unsupported(claim: Claim, subjects: list[str], sources: Sequence[_Evidence]) -> str | None:
    """Return why the sources do not support a claim, or None if one does."""
    fault = _NO_SOURCE
    for source in (source for source in reversed(sources) if source.contains(claim)):
        if source.use.failed:
            fault = "only failed to load" if claim.kind == "URL" else fault
        elif source.guessed(claim):
            fault = "was found only by a search that had already guessed it"
        elif claim.kind == "number" and source.use.is_web and not _has_same_subject(claim, subjects, source):
            fault = "is only in passages about something else"
        else:
            return None
    return fault


def _has_same_subject(claim: Claim, subjects: list[str], source: _Evidence) -> bool:
    """Return whether the source gives the number for the claim's own subject, and not only for another."""
    subject = closest_item(claim.sentence, subjects)
    ours, others = _word_terms(subject), {term for other in subjects if other != subject for term in _word_terms(other)}
    own, rivals = ours - others, others - ours - _word_terms(claim.sentence)
    holding = (_word_terms(text) for text in source.passages if without_commas(claim.value) in _numbers_in(text))
    return not own or any(own & topics or (not rivals & topics and own & source.subject) for topics in holding)


def _quote_closest_passage(claim: Claim, passages: Sequence[str], index: Bm25) -> str:
    """Return a sentence that quotes the passage closest to the claim, or "" if none matches."""
    if not any(scores := index.scores(NUMBER.sub("", claim.sentence))):
        return ""
    return f" The closest passage: {clip(passages[scores.index(max(scores))], _PASSAGE_TOKENS)}"


def _numbers_in(text: str) -> set[str]:
    """Return the numbers in a text and their roundings. A comma may group digits or separate two numbers."""
    numbers = {*map(without_commas, re.findall(r"\d+(?:[.,]\d+)*", text)), *re.findall(r"\d+(?:\.\d+)?", text)}
    return numbers | {f"{float(n):.{places}f}" for n in numbers if n.count(".") == 1 for places in range(4)}


def _word_terms(text: str) -> set[str]:
    return {term for term in terms(text) if not term.isdigit()}


def _normalise_words(text: str) -> str:
    return " ".join(re.findall(r"\w+", text.lower()))


def _normalise_url(url: str) -> str:
    return re.sub(r"^https?://(?:www\.)?|/?(?:#.*)?$", "", url.lower())
