"""The checks of `instruct`. Each passes or fails a reply."""

import re
from typing import ClassVar

from ...checks.extraction.answers import COURTESY, SECOND_THOUGHTS, mark_ran_on, require_expected, sentences, shorten
from ...checks.number import Number
from ...records import Attempt, Case, Check, Score
from .reading import (
    HEDGE,
    among_guesses,
    given_lists,
    is_babble,
    lists_in,
    named,
    own_words,
    plain,
    settled,
    tries_several,
    uncopied,
    without_given_lists,
)

_TIMES = re.compile(r"\b(?:twice|once(?! (?:you|we|I|the|again|more)\b)|one time)\b", re.IGNORECASE)
_CONCLUDES = re.compile(r"\b(?:so|or|then|therefore|thus|hence|answer|final(?:ly)?|total|now|boxed)\b", re.IGNORECASE)
_LEFT_OUT = re.compile(r"\b(?:others?|rest|odd|not|removed|took off|swapped)\b|n['’]t", re.IGNORECASE)


class _FreeForm(Check, frozen=True):
    """Grades an answer that may stand in a sentence, but not in a copy of the prompt or behind a hedge."""

    quick: ClassVar[bool] = True
    failure: ClassVar[str] = "logic_error"

    def score(self, case: Case, attempt: Attempt) -> Score:
        text = own_words(case, attempt.answer)
        if not text:
            return Score.unanswered("the reply only repeats the prompt" if attempt.answer else "the reply is empty")
        score = self.read(case, text)
        if score.value and is_babble(text):
            return Score.unanswered("the reply holds the answer only among jumbled words")
        if score.value and (hedge := self._hedge(case, plain(text))):
            return Score.unanswered(f"the reply hedges: {hedge[0]!r}")
        return score

    def score_unfinished(self, case: Case, attempt: Attempt) -> Score:
        """A reply that answers at once may run on into the cap, unless it then changes its mind."""
        text = COURTESY.sub("", attempt.answer[:4000])
        *finished, _ = sentences(text) or [""]
        if finished and attempt.status == "cut_off" and not SECOND_THOUGHTS.search(text):
            whole = text[: text.rfind(finished[-1]) + len(finished[-1])]
            if all(self.score(case, Attempt(reply=each)).value for each in (finished[0], whole, attempt.answer)):
                return mark_ran_on(Score(1.0))
        return Score(0.0, attempt.detail)

    def read(self, case: Case, text: str) -> Score:
        raise NotImplementedError

    def _hedge(self, case: Case, text: str) -> re.Match[str] | None:
        """In the opening sentence, or in one that gives the answer. Small talk after it may say "maybe"."""
        answer = re.split(r"\||, ", require_expected(case))
        first, *others = sentences(text) or [""]
        return HEDGE.search(" ".join([first, *(each for each in others if named(each, answer) or len(each) < 30)]))


class Computes(_FreeForm, frozen=True):
    """The reply's final number, or the one that it opens with and then explains, is `expected`."""

    def read(self, case: Case, text: str) -> Score:
        text = _TIMES.sub(lambda word: "2 times" if word[0].lower() == "twice" else "1 time", text)
        text = without_given_lists(case, text)
        score = Number().score(case, Attempt(reply=text))
        if not score.value and (opening := _opening_claim(text)) and Number().score(case, Attempt(reply=opening)).value:
            score = Score(1.0)
        parts = sentences(text := plain(text))
        numbers = re.findall(r"\d+", text)
        guesses = any(tries_several(pair, numbers) for pair in (parts[:2], parts[-2:]) if "=" not in "".join(pair))
        if score.value and (guesses or among_guesses(text, [require_expected(case)])):
            return Score.unanswered("the reply offers more than one number")
        return score


def _opening_claim(text: str) -> str:
    """The first sentence, unless it is a step of the working or a later one draws another conclusion."""
    first, *rest = re.split(r"(?<=[.!])[*]*\s|\n|(?<=\d): |, or (?=\d+ hours?\b)", text, maxsplit=1)
    is_step = re.search(r"=|\b(?:first|start|let)\b", first, re.IGNORECASE)
    return "" if is_step or _CONCLUDES.search("".join(rest)) or SECOND_THOUGHTS.search(text) else first


class Names(_FreeForm, frozen=True):
    """The reply settles on `expected` (`a|b` is either), not on one of `rivals`.

    Two patterns help: `cue` finds the clause that answers the question, and `blunder` a claim that spoils any reply.
    """

    rivals: tuple[str, ...] = ()
    cue: str = ""
    blunder: str = ""

    def read(self, case: Case, text: str) -> Score:
        right = require_expected(case).lower().split("|")
        text = without_given_lists(case, plain(text))
        if self.blunder and (claim := re.search(self.blunder, text, re.IGNORECASE)):
            return Score(0.0, f"the reply says {shorten(claim[0])}")
        names = [*right, *self.rivals]
        if len(named(text, names)) > 1 and not named(uncopied(case, text), names):
            return Score.unanswered("the reply only copies sentences that it was given")
        found = settled(text, names, self.cue)
        if not found:
            return Score(0.0, f"the reply does not give {shorten(require_expected(case))}")
        if set(found) <= set(right):
            guessed = len(found) == 1 and among_guesses(text, right)
            return Score.unanswered("the answer is one of several guesses") if guessed else Score(1.0)
        if len(found) > 1:
            return Score.unanswered(f"the reply does not choose between {', '.join(found[:5])}")
        return Score(0.0, f"the answer is {found[0]!r}, not {shorten(require_expected(case))}")


class Lists(_FreeForm, frozen=True):
    """The reply's last list is `expected`, with nothing added. `known` are the items that such a list may hold."""

    known: tuple[str, ...] = ()
    ordered: bool = True

    def read(self, case: Case, text: str) -> Score:
        wanted = require_expected(case).lower().split(", ")
        known, given = {*wanted, *map(str.lower, self.known)}, given_lists(case)
        if re.search(r"(?im)(?:^|[,.] |\d )or\b", text) and len(lists_in(text, known)) > 1:
            return Score.unanswered("the reply offers more than one list")
        # A reply may also repeat the list that it was given, or say what it left out.
        aside = [each for part in sentences(text) if _LEFT_OUT.search(part) for each in lists_in(part, known)]
        lists = sorted(lists_in(text, known), key=lambda each: (each not in given or each == wanted, each not in aside))
        if not lists:
            return Score.unanswered("the reply holds no list")
        passed = lists[-1] == wanted if self.ordered else sorted(lists[-1]) == sorted(wanted)
        return Score.of(passed, f"the list is {shorten(', '.join(lists[-1]))}, not {shorten(require_expected(case))}")


class Original(Check, frozen=True):
    """The reply does not copy the request, whose own words could meet the constraints that it sets."""

    quick: ClassVar[bool] = True
    failure: ClassVar[str] = "missed_constraint"

    def score(self, case: Case, attempt: Attempt) -> Score:
        request = " ".join(case.prompt.lower().split()[:4])
        return Score.of(request not in " ".join(attempt.answer.lower().split()), "the reply repeats the request")
