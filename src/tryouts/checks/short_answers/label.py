"""Check which label of a closed set a reply picks."""

import re
from functools import lru_cache

from msgspec.structs import replace

from ...records import Attempt, Case, Score
from ...records.task import label_key
from ..common import mark_ran_on, require_expected, shorten
from ..extraction.exchange import Exchange, in_english
from ..extraction.final_number import final_numbers, without_scale
from ..extraction.labels import Labels, offered_labels
from ..extraction.questions import asked
from ..extraction.words import plain_punctuation
from ..extraction.yes_or_no import meaning_of, yes_or_no
from .base import ShortAnswer


class Label(ShortAnswer, frozen=True):
    """The reply picks the label `expected`, and no other of `labels` or of the list that its prompt offers."""

    labels: tuple[str, ...] = ()

    def validate(self, case: Case) -> None:
        expected = require_expected(case)
        if self.labels and expected not in self.labels and not label_set(self.labels).named(expected):
            raise ValueError(f"{expected!r} is not one of the labels")

    def score(self, case: Case, attempt: Attempt) -> Score:
        expected = require_expected(case)
        known = self.known(case)
        expected = known.named(plain_punctuation(expected)) or expected
        picked = [label] if (label := known.named(attempt.answer[:200])) else _read(known, case, attempt.answer)
        if picked is None:
            return Score.unsure(f"only a reader can tell which label {shorten(attempt.answer)} picks")
        if len(picked) != 1:
            shown = f"more than one label: {', '.join(picked)}" if picked else f"no label: {shorten(attempt.answer)}"
            return replace(Score.unanswered(f"the reply picks {shown}"), picked="")
        return replace(Score.of(picked[0] == expected, f"the answer is {picked[0]}, not {expected}"), picked=picked[0])

    def score_unfinished(self, case: Case, attempt: Attempt) -> Score:
        """Grade a cut-off reply whose label is clearly whole, since classifiers are often given very low caps.

        It is whole if no longer label starts with it, or if all that was cut is the reason after it.
        """
        known = self.known(case)
        claim, *reason = re.split(r",? (?:because|since) |, as ", attempt.answer, maxsplit=1)
        key = label_key(claim)
        is_whole = known.named(claim) and sum(label_key(label).startswith(key) for label in known.labels) == 1
        is_explained = reason and not re.search(r"[.\n]|\b(?:but|however)\b", attempt.answer, re.IGNORECASE)
        if attempt.status == "cut_off" and (is_whole or is_explained):
            score = self.score(case, Attempt(reply=claim))
            if score.picked:
                return mark_ran_on(score)
        score = super().score_unfinished(case, attempt)
        return replace(score, picked=score.picked or "")

    def known(self, case: Case) -> Labels:
        """Return the labels that a reply to this case may pick."""
        expected = require_expected(case)
        return label_set(tuple(dict.fromkeys((*self.labels, expected, *offered_labels(asked(case), expected)))))


@lru_cache(maxsize=32)
def label_set(labels: tuple[str, ...]) -> Labels:
    return Labels([plain_punctuation(label) for label in labels])


def _read(known: Labels, case: Case, reply: str) -> list[str] | None:
    """Return what `Labels.picked` does, reading a set of numbers, or a yes and a no, by the rules for those."""
    keys = {label_key(label): label for label in known.labels}
    if all(key.isdigit() for key in keys):
        reply = in_english("", reply, numbers=True).reply
        found = final_numbers(without_scale(reply, asked(case)))
        return [keys[key] for number in found if (key := str(number.value)) in keys]
    meant = {meaning_of(label, case.prompt): label for label in known.labels if len(known.labels) == 2}
    if meant.keys() == {"yes", "no"}:
        said = yes_or_no(reply, case.prompt)
        return said and ([] if said == "neither" else [meant[said]])
    return known.picked(read_with(known, case, reply))


def read_with(known: Labels, case: Case, reply: str) -> Exchange:
    """Return the exchange in English, with the labels left as they are."""
    exchange = in_english(asked(case), reply, keep=known.labels)
    return exchange._replace(reply=known.without_endings(exchange.reply)) if exchange.language else exchange
