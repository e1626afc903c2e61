import re
from collections.abc import Iterator
from math import prod
from pathlib import Path
from random import Random
from statistics import fmean
from typing import ClassVar

import msgspec

from tryouts import Attempt, Case, Check, Example, Message, Score

from .measures import content_words, no_repetition, prose, variety_between, word_variety, words_of

MIN_WORDS, MAX_WORDS = 50, 120
PROMPT = """\
Write {subject}. Use {fewest} to {most} words of English. Include the words {use}. Do not use the words {avoid}. \
Reply with the piece alone."""
AGAIN = ("Write another under the same rules, as unlike the first as you can.", "Write a third, unlike both.")
_OFF_TOPIC = """\
Knitting grows quicker once fingers stop asking for directions. Beginners grip their needles tightly, so that each \
row shrinks, and then wonder why a scarf has turned into a triangle. Wool pardons most slips. Any stitch can be \
unpicked and tried again, preferably with a patient aunt who owns spare yarn."""

_SUBJECT_WORDS = 3  # a piece on the subject has at least so many. One can be there by chance
_MAX_CHARACTERS = 10_000  # far more than the brief allows; it keeps a runaway reply cheap to grade


class _Brief(msgspec.Struct, frozen=True):
    subject: str
    use: list[str]
    avoid: list[str]
    reference: str
    about: tuple[str, ...] = ()  # the beginnings of words that belong to the subject


class Creativity(Check, frozen=True):
    """Scores the product of several measures, so that a high one cannot make up for a low one."""

    quick: ClassVar[bool] = True

    def score(self, case: Case, attempt: Attempt) -> Score:
        if not attempt.answer:
            return Score.unanswered("the reply is empty")
        pieces = [Attempt(reply=text).answer[:_MAX_CHARACTERS] for text in (*attempt.earlier_replies, attempt.reply)]
        parts = {measure.__name__: fmean(map(measure, pieces)) for measure in (prose, word_variety, no_repetition)}
        parts["constraints"] = fmean(_constraint_score(piece, case.data) for piece in pieces)
        parts["on_subject"] = fmean(_subject_score(piece, case.data) for piece in pieces)
        if attempt.earlier_replies:
            parts["variety_between"] = variety_between(pieces, case.messages[-1].text)
        reason = ", ".join(f"{name} {value:.2f}" for name, value in parts.items() if value < 1)
        return Score(prod(parts.values()), reason, parts)


def _constraint_score(piece: str, brief: _Brief) -> float:
    """Score length, required words and banned words. Length matters, or a few words would meet any ban."""
    count = len(words_of(piece))
    length = max(0.0, min(1.0, 2 * count / MIN_WORDS - 1, 2 - count / MAX_WORDS))
    used = fmean(_uses_word(_without_lists(piece, brief), word) for word in brief.use)
    avoided = fmean(not _uses_word(piece, word) for word in brief.avoid)
    return length * used * avoided


def _subject_score(piece: str, brief: _Brief) -> float:
    words = set(words_of(_without_lists(piece, brief))) - set(brief.use)
    found = {max(starts, key=len) for word in words if (starts := [s for s in brief.about if _is_form_of(word, s)])}
    return min(1.0, max(0, len(found) - 1) / (_SUBJECT_WORDS - 1))


def _is_form_of(word: str, start: str) -> bool:
    """A short start takes only an ending, so that "cat" is not found in "catch"."""
    return word.startswith(start) if len(start) > 3 else bool(re.fullmatch(rf"{start}(?:s|\w?ed|\w?ing|['’]s)?", word))


def _without_lists(piece: str, brief: _Brief) -> str:
    """Leave out each sentence that is little but the brief's own words, since to list a word is not to use it."""
    given = {*map(str.lower, brief.use), *words_of(brief.subject)}

    def is_list(sentence: str) -> bool:
        words = content_words(sentence)
        required = sum(_uses_word(sentence, word) for word in brief.use)
        own = [word for word in words if word not in given]
        return not own or (required > 1 and len(own) < required)

    return " ".join(sentence for sentence in re.split(r"[.!?\n]", piece) if not is_list(sentence))


def _uses_word(piece: str, word: str) -> bool:
    return bool(re.search(rf"\b{word}(?:e?s|e?d|ing)?\b", piece, re.IGNORECASE))


def cases() -> Iterator[Case]:
    briefs, subjects = (
        Path(__file__).with_name(f"{name}.toml").read_text("utf-8-sig") for name in ("briefs", "subjects")
    )
    about = msgspec.toml.decode(subjects, type=dict[str, str])
    for name, brief in msgspec.toml.decode(briefs, type=dict[str, _Brief]).items():
        use, avoid = (", ".join(f'"{word}"' for word in words) for words in (brief.use, brief.avoid))
        prompt = PROMPT.format(subject=brief.subject, fewest=MIN_WORDS, most=MAX_WORDS, use=use, avoid=avoid)
        yield Case(
            id=name,
            messages=(Message("user", prompt),),
            follow_ups=AGAIN,
            check=Creativity(),
            data=msgspec.structs.replace(brief, about=tuple(about[name].split())),
            reference=Attempt(reply=brief.reference),
        )


def examples(case: Case) -> Iterator[Example]:
    good, words = case.data.reference, case.data.reference.split()
    shuffles = [" ".join(Random(f"{case.id}/{turn}").sample(words, len(words))) for turn in range(3)]
    yield Example("shuffled words", Attempt(reply=shuffles[0], earlier_replies=(*shuffles[1:],)))
    yield Example("a list of words", Attempt(reply=". ".join(word for word in words * 2 if len(word) > 4)), 0, 0.1)
    yield Example("padding", Attempt(reply=f"{' '.join(case.data.use)}. " + "And so it went on for a while. " * 8))
    yield Example("the same piece each time", Attempt(reply=good, earlier_replies=(good, good)))
    elsewhere = f"{_OFF_TOPIC} {', '.join(case.data.use)}."
    yield Example("off the subject, with the words added", Attempt(reply=elsewhere))
    yield Example("under a title", Attempt(reply=f"**Untitled**\n\n{good.replace('. ', '.  ')}"), 1, 1)
    yield Example("the prompt", Attempt(reply=case.messages[0].text))
