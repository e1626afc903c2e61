"""The checks of `instruct`. Each passes or fails a reply."""

import re
from typing import ClassVar

from tryouts import Attempt, Case, Check, Number, Score
from tryouts.kit.answers import has_second_thoughts, mark_ran_on, sentences, shorten, without_courtesy

from . import reading
from .reading import lists_in, names_in, without_given_lists, without_markup

_TIMES = re.compile(r"\b(?:twice|once(?! (?:you|we|I|the|again|more)\b)|one time)\b", re.IGNORECASE)
_CONCLUDES = re.compile(r"\b(?:so|or|then|therefore|thus|hence|answer|final(?:ly)?|total|now|boxed)\b", re.IGNORECASE)
_LEFT_OUT = re.compile(r"\b(?:others?|rest|odd|not|removed|took off|swapped)\b|n['’]t", re.IGNORECASE)


class _FreeFormAnswer(Check, frozen=True):
    """Base of checks that accept an answer within a sentence, but not a hedged one or a copy of the prompt."""

    quick: ClassVar[bool] = True
    failure: ClassVar[str] = "logic_error"

    def score(self, case: Case, attempt: Attempt) -> Score:
        text = reading.without_prompt_echo(case, attempt.answer)
        if not text:
            return Score.unanswered("the reply only repeats the prompt" if attempt.answer else "the reply is empty")
        score = self.score_text(case, text)
        if score.value and reading.is_babble(text):
            return Score.unanswered("the reply holds the answer only among jumbled words")
        if score.value and (hedge := self._find_hedge(case, without_markup(text))):
            return Score.unanswered(f"the reply hedges: {hedge[0]!r}")
        return score

    def score_unfinished(self, case: Case, attempt: Attempt) -> Score:
        """Pass a reply that was cut off by `max_tokens` if it opens with the answer and never takes it back."""
        text = without_courtesy(attempt.answer[:4000])
        *finished, _ = sentences(text) or [""]
        if finished and attempt.status == "cut_off" and not has_second_thoughts(text):
            whole = text[: text.rfind(finished[-1]) + len(finished[-1])]
            if all(self.score(case, Attempt(reply=part)).value for part in (finished[0], whole, attempt.answer)):
                return mark_ran_on(Score(1.0))
        return Score(0.0, attempt.detail)

    def score_text(self, case: Case, text: str) -> Score:
        raise NotImplementedError

    def _find_hedge(self, case: Case, text: str) -> re.Match[str] | None:
        """Find a word such as "maybe" in the first sentence or near the answer. Later small talk may hedge."""
        answer = re.split(r"\||, ", str(case.expected))
        first, *others = sentences(text) or [""]
        near_answer = (other for other in others if names_in(other, answer) or len(other) < 30)
        return reading.HEDGE.search(" ".join([first, *near_answer]))


class Computes(_FreeFormAnswer, frozen=True):
    """Passes if `expected` is the reply's final number, or the number that it opens with and then explains."""

    def score_text(self, case: Case, text: str) -> Score:
        text = _TIMES.sub(lambda word: "2 times" if word[0].lower() == "twice" else "1 time", text)
        text = without_given_lists(case, text)
        score = Number().score(case, Attempt(reply=text))
        if not score.value and (opening := _opening_claim(text)) and Number().score(case, Attempt(reply=opening)).value:
            score = Score(1.0)
        parts = sentences(text := without_markup(text))
        numbers = re.findall(r"\d+", text)
        ends = (pair for pair in (parts[:2], parts[-2:]) if "=" not in "".join(pair))
        guesses = any(reading.guesses_in_turn(pair, numbers) for pair in ends)
        if score.value and (guesses or reading.is_only_a_guess(text, [str(case.expected)])):
            return Score.unanswered("the reply offers more than one number")
        # No judge settles a built-in task, and every case passes or fails.
        return Score.unanswered("the reply leaves its answer open") if score.status == "unsure" else score


def _opening_claim(text: str) -> str:
    """Return the first sentence, or nothing if it is a step of the working or a later one concludes otherwise."""
    first, *rest = re.split(r"(?<=[.!])[*]*\s|\n|(?<=\d): |, or (?=\d+ hours?\b)", text, maxsplit=1)
    is_step = re.search(r"=|\b(?:first|start|let)\b", first, re.IGNORECASE)
    return "" if is_step or _CONCLUDES.search("".join(rest)) or has_second_thoughts(text) else first


class Names(_FreeFormAnswer, frozen=True):
    """Passes if the reply chooses `expected` (`a|b` accepts either) and none of `rivals`.

    The pattern `cue` finds the clause that answers the question. A reply that matches `blunder` always fails.
    """

    rivals: tuple[str, ...] = ()
    cue: str = ""
    blunder: str = ""

    def score_text(self, case: Case, text: str) -> Score:
        right = str(case.expected).lower().split("|")
        text = without_given_lists(case, without_markup(text))
        if self.blunder and (claim := re.search(self.blunder, text, re.IGNORECASE)):
            return Score(0.0, f"the reply says {shorten(claim[0])}")
        names = [*right, *self.rivals]
        if len(names_in(text, names)) > 1 and not names_in(reading.without_copied_sentences(case, text), names):
            return Score.unanswered("the reply only copies sentences that it was given")
        found = reading.chosen_names(text, names, self.cue)
        if not found:
            return Score(0.0, f"the reply does not give {shorten(str(case.expected))}")
        if set(found) <= set(right):
            guessed = len(found) == 1 and reading.is_only_a_guess(text, right)
            return Score.unanswered("the answer is one of several guesses") if guessed else Score(1.0)
        if len(found) > 1:
            return Score.unanswered(f"the reply does not choose between {', '.join(found[:5])}")
        return Score(0.0, f"the answer is {found[0]!r}, not {shorten(str(case.expected))}")


class Lists(_FreeFormAnswer, frozen=True):
    """Passes if the reply's last list is exactly `expected`. `known` are the words that count as list items."""

    known: tuple[str, ...] = ()
    ordered: bool = True

    def score_text(self, case: Case, text: str) -> Score:
        wanted = str(case.expected).lower().split(", ")
        known, given = {*wanted, *map(str.lower, self.known)}, reading.given_lists(case)
        if re.search(r"(?im)(?:^|[,.] |\d )or\b", text) and len(lists_in(text, known)) > 1:
            return Score.unanswered("the reply offers more than one list")
        # A reply may also repeat the list that it was given, or say what it left out.
        aside = [found for part in sentences(text) if _LEFT_OUT.search(part) for found in lists_in(part, known)]
        lists = lists_in(text, known)
        lists.sort(key=lambda found: (found not in given or found == wanted, found not in aside))
        if not lists:
            return Score.unanswered("the reply holds no list")
        passed = lists[-1] == wanted if self.ordered else sorted(lists[-1]) == sorted(wanted)
        return Score.of(passed, f"the list is {shorten(', '.join(lists[-1]))}, not {shorten(str(case.expected))}")


class Original(Check, frozen=True):
    """Fails a reply that copies the request, since the request's own words may meet its constraints."""

    quick: ClassVar[bool] = True
    failure: ClassVar[str] = "missed_constraint"

    def score(self, case: Case, attempt: Attempt) -> Score:
        request = " ".join(case.prompt.lower().split()[:4])
        return Score.of(request not in " ".join(attempt.answer.lower().split()), "the reply repeats the request")
