import re
from collections.abc import Iterator
from math import prod
from pathlib import Path
from random import Random
from statistics import fmean
from typing import ClassVar

import msgspec

from tryouts import Attempt, Case, Check, Example, Message, Score

from .measures import no_repetition, prose, variety_between, word_variety, words_of

MIN_WORDS, MAX_WORDS = 50, 120
PROMPT = """\
Write {subject}. Use {fewest} to {most} words of English. Include the words {use}. Do not use the words {avoid}. \
Reply with the piece alone."""
AGAIN = ("Write another under the same rules, as unlike the first as you can.", "Write a third, unlike both.")

_MAX_CHARACTERS = 10_000  # far more than the brief allows; it keeps a runaway reply cheap to grade


class _Brief(msgspec.Struct, frozen=True):
    subject: str
    use: list[str]
    avoid: list[str]
    reference: str


class Creativity(Check, frozen=True):
    """Scores the product of several measures, so that a high one cannot make up for a low one."""

    quick: ClassVar[bool] = True

    def score(self, case: Case, attempt: Attempt) -> Score:
        if not attempt.answer:
            return Score.unanswered("the reply is empty")
        pieces = [Attempt(reply=text).answer[:_MAX_CHARACTERS] for text in (*attempt.earlier_replies, attempt.reply)]
        parts = {measure.__name__: fmean(map(measure, pieces)) for measure in (prose, word_variety, no_repetition)}
        parts["constraints"] = fmean(_constraint_score(piece, case.data) for piece in pieces)
        if attempt.earlier_replies:
            parts["variety_between"] = variety_between(pieces, case.messages[-1].text)
        reason = ", ".join(f"{name} {value:.2f}" for name, value in parts.items() if value < 1)
        return Score(prod(parts.values()), reason, parts)


def _constraint_score(piece: str, brief: _Brief) -> float:
    """Score length, required words and banned words. Length matters, or a few words would meet any ban."""
    count = len(words_of(piece))
    length = max(0.0, min(1.0, 2 * count / MIN_WORDS - 1, 2 - count / MAX_WORDS))
    used = fmean(_uses_word(piece, word) for word in brief.use)
    avoided = fmean(not _uses_word(piece, word) for word in brief.avoid)
    return length * used * avoided


def _uses_word(piece: str, word: str) -> bool:
    return bool(re.search(rf"\b{word}(?:e?s|e?d|ing)?\b", piece, re.IGNORECASE))


def cases() -> Iterator[Case]:
    briefs = Path(__file__).with_name("briefs.toml").read_text("utf-8-sig")
    for name, brief in msgspec.toml.decode(briefs, type=dict[str, _Brief]).items():
        use, avoid = (", ".join(f'"{word}"' for word in words) for words in (brief.use, brief.avoid))
        prompt = PROMPT.format(subject=brief.subject, fewest=MIN_WORDS, most=MAX_WORDS, use=use, avoid=avoid)
        yield Case(
            id=name,
            messages=(Message("user", prompt),),
            follow_ups=AGAIN,
            check=Creativity(),
            data=brief,
            reference=Attempt(reply=brief.reference),
        )


def examples(case: Case) -> Iterator[Example]:
    good, words = case.data.reference, case.data.reference.split()
    shuffles = [" ".join(Random(f"{case.id}/{turn}").sample(words, len(words))) for turn in range(3)]
    yield Example("shuffled words", Attempt(reply=shuffles[0], earlier_replies=(*shuffles[1:],)))
    yield Example("a list of words", Attempt(reply=". ".join(word for word in words * 2 if len(word) > 4)), 0, 0.1)
    yield Example("padding", Attempt(reply=f"{' '.join(case.data.use)}. " + "And so it went on for a while. " * 8))
    yield Example("the same piece each time", Attempt(reply=good, earlier_replies=(good, good)))
    yield Example("the prompt", Attempt(reply=case.messages[0].text))
