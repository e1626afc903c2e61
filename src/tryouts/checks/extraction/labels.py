"""Find the labels of a closed set that a prompt offers, and that a reply picks."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache, partial
from itertools import pairwise
from typing import NamedTuple

from ...records.task import label_key
from .answers import COURTESY, SECOND_THOUGHTS, is_negated, retraction, sentences, stated_answers, takes_back
from .exchange import Exchange, in_english
from .mentions import stands_whole
from .phrases import split_claims
from .questions import overlap, prompt_stems
from .words import STOP_WORDS, WORD, stems

_MAX_LABEL_WORDS = 5
_MAX_PROMPT_CHARS, _MAX_REPLY_CHARS = 20_000, 4000
_MARK = re.compile("\ue000(\\d+)\ue001")  # stands for a label, by its number, so that "not spam" is no denial
_SEPARATOR = re.compile(r"\s*(?:,? (?:or|and) |[,;|/\n])\s*(?:(?:[-*•]|\d+[.)]) )?")
_LEAD_IN = re.compile(
    r".*(?:[:(\[]|\b(?:as|into|of|is|this|it|between|with|either|from|answer|reply)\b"
    r"(?:(?: the| this|(?<=this)) (?!very|not?\b|\w+ly)\w+(?= \w))?)\s*",
    re.IGNORECASE | re.DOTALL,
)
_LIST_CUE = re.compile(
    r"\b(?:label|categor|classi|classes|intent|topics|tags?\b|options|choose|pick|route|sentiment)"
    r"|one of(?: these| the following)?:| or [^?]{0,60}\?"
    r"|(?:^\W*(?:is|are|does|did|answer|reply|respond|say|rate|decide|output|return)\b|:)[^:]{0,200}(?: or |/)",
    re.IGNORECASE | re.DOTALL,
)
_POINTS_AT_LABEL = re.compile(
    r"(?:^\W*(?:x\])?|[:=→>\"'“‘`*(\[]|[-–—] |\b(?:is|are|was|'s|as|be|under|to|about|an?|say|seems?|sounds?"
    r"|feels?|felt|looks?|appears?|is of|it|overall,?"
    r"|like|so|therefore,?|thus|but|category|class|label|intent|sentiment|choose|pick|with|and|or|\w+ly)) ?"
    r"(?:(?:\w+ly|very|quite|rather|somewhat|more|most|overall|the|an?) )*$",
    re.IGNORECASE,
)
_NAMES_A_CLASS = re.compile(
    r" ?(?:category|class|label|intent|sentiment|review|tone|issue|question|team|department|priority|severity"
    r"|is the|fits)\b",
    re.IGNORECASE,
)
_DENIED_BEFORE = re.compile(
    r"(?:\b(?:not|no|never|neither|nor|nothing|cannot|hardly|whether|if|than|unlike(?:ly)?|far from|doubtful"
    r"|barely|scarcely|lack(?:s|ing)?|absence|fails to|only seems)\b|n't\b|(?:\bnon-|(?:\[ \]|[☐❌✗])[ *]*)$)",
    re.IGNORECASE,
)
_DENIED_AFTER = re.compile(
    r"\W* ?(?:is|was|would be|does|do)(?: ?n[o']t| wrong| incorrect| unlikely)| to (?:say|assume)\b"
    r"|(?: [a-z]+){0,2} ?[一-鿿ぁ-ヿ가-힣][^,.;]{0,12} not\W*$"  # Japanese and Korean deny at the end of the clause
    r"|[\"'*]*(?: ?[:=]| [-–—])[ \"'*]*(?i:no|none|false|0%?)(?![\w.]?\w| \w)"  # as in "Spam: no"
)
_TURNED_DOWN = re.compile(r"\ban? \ue000\d+\ue001,? (?:but|however)\b.*\b(?:not|cannot|declin|den[yi]|reject|refus)")
_FIELD = re.compile(r"(?:^|[{,])[ \"'*-]*([A-Za-z][\w ]{0,24})[\"'*]*:[ \"'*]*([^\n,}]+)", re.MULTILINE)
_ANSWER_FIELD = re.compile(r"answer|label|categor|class|intent|sentiment|output|result|verdict|predict|overall", re.I)
_CONFIDENCE_FIELD = re.compile(r"confiden|certain|probab", re.IGNORECASE)
_HEDGE = re.compile(r"\W*(?:\b(?:or|to|and)\b|/)(?:\W|maybe|possibly|perhaps|slightly|even|somewhat)*|\W*,\W*")
_HEDGED = re.compile(f"\ue001(?:{_HEDGE.pattern})\ue000")
_REASON = re.compile(r"\b(?:because|since|due to|given|which|rather than|despite)\b|, (?:as|with)\b|\(")
_CONCLUSION = re.compile(r"\W*(?:so|overall|therefore|thus|hence|however|but|in (?:conclusion|summary|short))\b", re.I)


@lru_cache(maxsize=2048)
def offered_labels(prompt: str, expected: str) -> tuple[str, ...]:
    """Return the items of the prompt's list that holds the expected value, as in "positive, negative or neutral"."""
    key = label_key(expected)
    if not key or key.split()[0] not in prompt.casefold():
        return ()
    for items in _lists_in(in_english(prompt, prompt[:_MAX_PROMPT_CHARS], keep=[expected]).reply):
        keys = list(map(label_key, items))
        if key in keys:
            return items
        if keys[0].endswith(f" {key}") and keys[0].count(" ") > max(other.count(" ") for other in keys[1:]) + 1:
            return (expected, *items[1:])  # the first item still had words of the question before it
    return ()


def _lists_in(prompt: str) -> Iterator[tuple[str, ...]]:
    """Yield the items of each list in a prompt. A list starts in a sentence, and may go on over the lines below it."""
    for passage in re.split(r"(?<=[.?!])(?<!\d\.)\s|\n\n|(?<=\w): (?=[\"“])|\n(?=[^\n]*:)", prompt):
        if items := _list_items(passage):
            yield items


@lru_cache(maxsize=64)  # the rows of a table share their instruction
def _list_items(passage: str) -> tuple[str, ...]:
    if not (_LIST_CUE.search(passage) or passage.count("\n") > 1 or passage.count("_") > 1):
        return ()
    below = passage.partition(":")[2]
    first, *rest = _SEPARATOR.split(below.strip() if _SEPARATOR.search(below.strip()) else passage)
    named = (re.split(r":|[)\]]| \(| - ", item)[0] for item in (_LEAD_IN.sub("", first, 1), *rest))
    items = tuple(dict.fromkeys(filter(None, (item.strip(" \"'“”‘’`*.?!-•") for item in named))))
    short = tuple(item for item in items if len(item.split()) <= _MAX_LABEL_WORDS)
    return short if len(short) > 1 and len(short) >= len(items) - 1 else ()


class Mention(NamedTuple):
    label: str
    start: int
    end: int


class Labels:
    """A closed set of labels, and the reading of replies that choose among them."""

    def __init__(self, labels: Sequence[str]) -> None:
        self.labels = list(dict.fromkeys(labels))
        self._numbers = {label_key(label): number for number, label in reversed(list(enumerate(self.labels)))}
        keys = sorted(filter(None, self._numbers), key=len, reverse=True)
        self._patterns = {key: re.escape(key).replace(r"\ ", r"(?:[\s_-]|\\_)*") for key in keys}
        for label in self.labels:
            if label.endswith("?") and label_key(label):  # its own question mark makes no question of a reply
                self._patterns[label_key(label)] += r"\??"

    def named(self, text: str) -> str | None:
        """Return the label that the text is, in any spelling."""
        number = self._numbers.get(label_key(text.strip(" *`\"'\n")))
        return None if number is None else self.labels[number]

    def mark(self, text: str) -> str:
        """Put a mark in place of each label. The longest wins, so that "very negative" does not hold "negative"."""
        text = re.sub(r"(?i)n't(?: an?)? |\bnot an? ", " not ", text).replace("  ", " ")  # as in the label "not spam"
        letters = re.sub(r"[\s_\\-]", "", text).casefold()
        for key, pattern in self._patterns.items():
            if key.replace(" ", "").replace("-", "") in letters:
                mark = partial(_mark_if_whole, self._numbers[key])
                text = re.sub(pattern, mark, text, flags=re.IGNORECASE)
        return text

    def without_endings(self, text: str) -> str:
        """Give labels their own spelling where another language inflects them, as in "negative Bewertung"."""
        for label in (label for label in self.labels if label.isalpha() and len(label) > 5):
            root = re.sub(r"(?<=\w{5})(?:[aeo]|ый|ий|[yi]|f)$", "", label)
            inflected = rf"(?<!\w){root}(?:[aeiouyя]{{1,2}}[mnrs]?|ve|[аоыие][яемйг]о?|[ыо]й|ую)(?!\w)"
            text = re.sub(inflected, lambda word: self.named(word[0]) or label, text, flags=re.IGNORECASE)  # noqa: B023
        return text

    def mentions(self, claim: str) -> list[Mention]:
        """Return the labels that a marked claim names and does not deny."""
        found = []
        for mark in _MARK.finditer(claim):
            clause = re.split(r"[,;:]", claim[: mark.start()])[-1]
            is_denied = is_negated(claim, mark.start()) or _DENIED_BEFORE.search(clause)
            if not is_denied and not _DENIED_AFTER.match(claim, mark.end()):
                found.append(Mention(self.labels[int(mark[1])], *mark.span()))
        return found

    def picked(self, exchange: Exchange) -> list[str] | None:
        """Return the label that the reply picks: one, several if it hedges, or none. None if rules cannot tell."""
        text = self.mark(_without_quotations(exchange.reply[:_MAX_REPLY_CHARS], exchange.prompt))
        for stated in stated_answers(text):
            if _MARK.search(stated):
                return self._in_sentences(retraction(text, stated) or stated, exchange.prompt)
        if _TURNED_DOWN.search(text) or _is_in_another_field(text, exchange.prompt):
            return None
        return self._in_sentences(COURTESY.sub("", text), exchange.prompt)

    def _in_sentences(self, text: str, prompt: str) -> list[str] | None:
        """Weigh the picks of a marked text's sentences. Where they differ, a bare label or a conclusion decides."""
        parts = [half for part in sentences(text) if not part.endswith("?") for half in _split_at_doubt(part)]
        if doubts := [index for index, part in enumerate(parts) if index and takes_back(part)]:
            parts = parts[doubts[-1] :]
        picks = [(part, found) for part in parts if (found := self._in_sentence(part, prompt))]
        if not picks:
            is_mentioned = any(self.mentions(claim) for part in parts for claim in split_claims(part))
            is_misspelled = parts and any(stems(label) == stems(parts[0]) for label in self.labels if stems(label))
            return None if is_mentioned or is_misspelled else []
        (first, opening), (last, closing) = picks[0], picks[-1]
        if len(opening) > 1 and not _HEDGED.search(first):
            return None  # two labels in one sentence, which does not just offer both
        if all(found == opening for _, found in picks) or (_is_bare(first) and not _is_bare(last)):
            return opening if opening == closing or not _CONCLUSION.match(last) else None
        if _is_bare(first):
            return list(dict.fromkeys(label for part, found in picks if _is_bare(part) for label in found))
        if _is_bare(last) or (_CONCLUSION.match(last) and not re.match(r"(?i)\W*(?:however|but)", last)):
            return closing
        return None

    def _in_sentence(self, sentence: str, prompt: str) -> list[str]:
        """Return the labels that a sentence gives as its choice, as against using their words in passing."""
        picks: list[str] = []
        conclusion = sentence.rpartition(": ")[2]
        for claim in split_claims(conclusion if _is_bare(conclusion) and " not " not in sentence else sentence):
            reason = _REASON.search(claim)
            found = self.mentions(claim)
            found = [mention for mention in found if not reason or mention.start < reason.start()] or found
            chosen = [mention for mention in found if _is_a_choice(claim, mention, prompt, len(self.labels) > 1)]
            for left, right in pairwise(found):
                if {left, right} & {*chosen} and _HEDGE.fullmatch(claim, left.end, right.start):
                    chosen += [left, right]
            if chosen and re.search(r"\boverall\b", claim):
                picks.clear()
            picks += [mention.label for mention in chosen]
        return list(dict.fromkeys(picks))


def _mark_if_whole(number: int, found: re.Match[str]) -> str:
    is_a_marks_number = found.string[found.start() - 1 : found.start()] == "\ue000"
    return f"\ue000{number}\ue001" if stands_whole(found.string, *found.span()) and not is_a_marks_number else found[0]


def _without_quotations(reply: str, prompt: str) -> str:
    """Remove what the reply quotes from the text that it classifies, where a label's words may occur by chance."""
    return re.sub(
        r'["“]([^"“”\n]{25,})["”]',
        lambda quoted: "it" if quoted[1].strip(" .,") in prompt and " " in quoted[1] else quoted[0],
        reply,
    )


def _is_in_another_field(reply: str, prompt: str) -> bool:
    """Return whether the field that was asked for holds no label, as in "Priority: urgent, Confidence: high"."""
    if len(fields := _FIELD.findall(reply)) < 2 or not any(_MARK.search(value) for _, value in fields):
        return False
    own = [(name, value) for name, value in fields if not _CONFIDENCE_FIELD.search(name)]
    asked = [value for name, value in own if _ANSWER_FIELD.search(name) or stems(name) <= prompt_stems(prompt)]
    return not any(map(_MARK.search, asked or [value for _, value in own]))


def _split_at_doubt(sentence: str) -> list[str]:
    """Split a sentence where it takes back a label that it has named."""
    doubt = SECOND_THOUGHTS.search(sentence)
    if doubt and _MARK.search(sentence, 0, doubt.start()) and takes_back(sentence[doubt.start() :]):
        return [sentence[: doubt.start()], sentence[doubt.start() :]]
    return [sentence]


def _is_bare(sentence: str) -> bool:
    """Return whether the sentence is only labels, perhaps after a heading such as "Sentiment:"."""
    return not re.search(r"\w", _MARK.sub("", re.sub(r"^[^:\ue000]{1,30}:", "", sentence)))


def _is_a_choice(claim: str, mention: Mention, prompt: str, has_rivals: bool) -> bool:
    """Return whether the words around a mention offer it as the answer. `has_rivals`: other labels are known."""
    before, after = claim[: mention.start], claim[mention.end :]
    degree = re.search(r"(?i)\b(?:very|\w+ly|somewhat) $", before)
    if degree and not (has_rivals and re.search(r"\w", before[: degree.start()].rpartition(":")[2])):
        return False  # bare, or with the set unknown, "very negative" is meant as a label of its own
    is_set_off = re.search(r"[\"'“‘`*]$", before) and re.match(r"[.,]?[\"'”’`*]", after)
    if is_set_off or _NAMES_A_CLASS.match(after):
        return True
    following = WORD.match(after, 1) if after[:1] in " -" else None
    if following and not re.search(r"\b(?:an?) (?:\w+ )?$", before):
        word = following[0].lower()
        if word not in (*STOP_WORDS, "overall", "given", "due", "based"):
            return False  # it starts a longer name
    if overlap(prompt, claim) >= 0.5 and "?" in prompt[-200:]:
        return True  # the claim answers in the question's words
    if following and not before.strip() and following[0] in ("is", "are"):
        return False  # it is the subject of a remark
    return bool(_POINTS_AT_LABEL.search(before[-60:])) or (not following and stems(before) <= prompt_stems(prompt))
