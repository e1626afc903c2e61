"""Check that a reply picks all the right labels or options, in any order, and no others."""

import json
import re
from collections.abc import Iterator

from ...records import Attempt, Case, Score
from ..common import require_expected, shorten
from ..extraction.answers import COURTESY, last_stated, retraction, sentences, takes_back
from ..extraction.labels import Labels, offered_labels
from ..extraction.listings import listed_letters, split_values
from ..extraction.phrases import split_claims
from ..extraction.questions import asked
from ..extraction.words import stems
from ..json import embedded_json
from .base import ShortAnswer
from .choice import Options, case_options, option_named
from .label import label_set, read_with

_BULLET = re.compile(r"^ ?(?:[-*•]|\d+[.)]|(?=\W{0,2}[A-Z][.)] |.{1,40}: (?i:yes|no)$)) ?(.+)", re.MULTILINE)
_LETTER = re.compile(r"(?<![\w'°-])(?:[B-HJ-Z]|[AI](?! (?!and\b|or\b|is\b|are\b)[a-z]))(?![\w'+#-])")
_RULED_OUT = re.compile(r"❌|✗|\b(?:not|no|incorrect|wrong|false)\b|n't\b", re.IGNORECASE)


class LabelSet(ShortAnswer, frozen=True):
    """The reply picks exactly the labels or option letters that `expected` lists. With `partial`, it earns their F1."""

    labels: tuple[str, ...] = ()
    partial: bool = False

    def validate(self, case: Case) -> None:
        if not split_values(require_expected(case)):
            raise ValueError("this check needs at least one expected label")

    def score(self, case: Case, attempt: Attempt) -> Score:
        expected, options = require_expected(case), case_options(case)
        items = split_values(expected)
        letters = listed_letters(expected, options) or {option_named(item, options) for item in items}
        offered = () if all(letters) else offered_labels(asked(case), items[0])
        known = label_set(
            (*filter(None, options.values()), *options) if all(letters) else (*self.labels, *items, *offered)
        )
        exchange = read_with(known, case, attempt.answer)
        claims = list(_answer_claims(exchange.reply, known))
        if any(re.search(r"(?i)\ball (?:except|but|of)\b|\bexcept\b", claim) for claim in claims):
            return Score.unsure(f"only a reader can tell what {shorten(attempt.answer)} picks")
        if all(letters):
            wanted, picked = letters, {letter for claim in claims for letter in _letters_in(claim, options)}
        else:
            wanted = {known.named(item) or item for item in items}
            picked = {item for claim in claims for item in _items_in(claim, known, exchange.prompt)}
        if not picked or any(re.search(r"\b(?:or|maybe|possibly|perhaps)\b", claim) for claim in claims):
            return Score.unanswered("the reply leaves its choice open" if picked else "the reply picks nothing")
        faults = {"missing": wanted - picked, "not expected": picked - wanted}
        reason = "; ".join(f"{fault}: {', '.join(sorted(found)):.200}" for fault, found in faults.items() if found)
        f1 = 2 * len(wanted & picked) / (len(wanted) + len(picked))
        return Score(f1 if self.partial else float(f1 == 1), reason)


def _answer_claims(text: str, known: Labels) -> Iterator[str]:
    """Yield the parts of the reply that hold its choice: a stated answer, a JSON list, bullets or a sentence."""
    text, stated = text[:8000], last_stated(text)
    if stated and (taken_back := retraction(text, stated)):
        text, stated = taken_back, ""
    bullets = _BULLET.findall(text[max(0, text.rfind(stated)) :] if stated else text)
    values = [
        value for found in embedded_json(text) for value in (found.values() if isinstance(found, dict) else [found])
    ]
    if len(lists := [value for value in values if isinstance(value, list)]) == 1:
        yield ", ".join(item if isinstance(item, str) else json.dumps(item) for item in lists[0])
    elif len(bullets) > 1 and (not stated or _BULLET.match(stated)):
        yield from (re.split(r": | [-–—] ", line)[0] for line in bullets if not _is_ruled_out(line, known))
    else:
        parts = [part for part in sentences(stated or COURTESY.sub("", text)) if part[-1] not in ":?"]
        parts = parts[-1:] if any(map(takes_back, parts)) else parts
        is_one_a_line = all(known.named(part) for part in parts)
        additions = [part for part in parts[1:] if is_one_a_line or re.search(r"(?i)\b(?:also|too|as well)\b", part)]
        for part in (*parts[:1], *additions):
            claims = (
                claim
                for clause in re.split(r"\bbecause\b.*|(?<=[a-z]); [A-Z](?:,| and| is).*", part)
                for claim in split_claims(clause)
            )
            kept = (re.split(r"(?:,|,? and) not\b|(?:^|\()not\b", claim)[0] for claim in claims)
            yield from (claim for claim in kept if not _is_ruled_out(claim, known))


def _is_ruled_out(claim: str, known: Labels) -> bool:
    return bool(_RULED_OUT.search(known.mark(claim)))


def _letters_in(claim: str, options: Options) -> set[str]:
    if letters := listed_letters(claim.strip(" *.").upper(), options) or set(_LETTER.findall(claim)) & options.keys():
        return letters
    texts = label_set(tuple(filter(None, options.values())))
    return {option_named(mention.label, options) for mention in texts.mentions(texts.mark(claim))}


def _items_in(claim: str, known: Labels, prompt: str) -> Iterator[str]:
    """Yield the labels of a listing, and each other item of it, which is a label that the reply made up."""
    marked = re.sub(r"\([^()]*\)", "", known.mark(claim))
    for index, item in enumerate(re.split(r"[,;&]| and ", marked.rpartition(": ")[2])):
        if mentions := known.mentions(item):
            yield from (mention.label for mention in mentions)
        else:
            item = re.split(r"\b(?:is|are|include)\b", item)[-1 if index == 0 else 0].strip(" *.\"'")
            if (
                stems(item) and len(item.split()) <= 3 and (index or not stems(item) <= stems(prompt))
            ) or item.isdigit():
                yield item
