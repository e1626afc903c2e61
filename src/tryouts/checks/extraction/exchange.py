"""Make a prompt and its reply ready for the rules: cleaned, and in English."""

import re
from collections.abc import Collection
from functools import lru_cache
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

from .answers import ANSWER_MARKER, TAIL
from .questions import PROMPT_WINDOW
from .words import plain_punctuation

if TYPE_CHECKING:
    from .languages import Language

_REPLY_WINDOW = 20_000  # characters at each end, where an answer is, so that a megabyte of noise is cheap to search
_NOISE = re.compile(r"~~[^~\n]{1,200}~~|[\u200b\u2060\ufeff]")  # struck out, or invisible
_NEXT_TURN = re.compile(r"\n[#* ]*(?:Question|Q|Problem|User|Human)(?: \d+)?\**:")
_ENGLISH = re.compile(r"\b(?:[Tt]h(?:e|is|at)|[Ww]h(?:at|ich|o)|[Hh]ow|and|[Yy]ou|with|are|[Ii]t|[Aa]nswer|[Dd]oes)\b")
_TWO_WORDS = re.compile(r"[A-Za-z]{2}\W+\w|\w\W+[A-Za-z]{2}")


class Exchange(NamedTuple):
    """A prompt and its reply, made ready for the rules: see `in_english`."""

    prompt: str
    reply: str
    language: "Language | None" = None  # None for English, and for a language that has no glossary


def in_english(prompt: str, reply: str, keep: Collection[str] = (), *, numbers: bool = False) -> Exchange:
    """Clean the reply. If it is in another language, gloss it and the prompt in English.

    The phrases to `keep` are left as they are. With `numbers`, number words and separators are rewritten too.
    """
    reply = clean_reply(reply)
    if _is_plainly_english(prompt, reply):
        return Exchange(prompt, reply)
    from .languages import language_of

    if not (language := language_of(prompt, reply, keep)):
        return Exchange(prompt, reply)
    texts = [plain_punctuation(prompt[-PROMPT_WINDOW:]), reply]
    if numbers:
        from .locales import english_numbers

        texts = [english_numbers(text, language.code) for text in texts]
    return Exchange(language.gloss(texts[0], keep), language.gloss(texts[1], keep), language)


@lru_cache(maxsize=32)
def _has_english(text: str) -> bool:
    return bool(_ENGLISH.search(text, 0, PROMPT_WINDOW))


def _is_plainly_english(prompt: str, reply: str) -> bool:
    """Tell the usual case quickly, without loading a glossary. An English instruction may frame a foreign question."""
    if not _has_english(prompt):
        return False
    if _has_english(reply):
        return reply.isascii() or prompt[-TAIL:].isascii()
    is_bare = len(reply) > TAIL or "=" in reply or not _TWO_WORDS.search(reply)
    return is_bare and reply.isascii() and (prompt[-TAIL:].isascii() or not re.search(r"\d[.,]\d|\w\w", reply))


def clean_reply(text: str) -> str:
    """Return the part of a reply that can hold its answer, with whitespace normalised and punctuation made plain."""
    if "  " in text or not text.replace("\n", "").isprintable():
        text = re.sub(r"[^\S\n]{2,}|[^\S\n ]", " ", text)
    if "\n\n\n" in text or "\n \n" in text:
        text = re.sub(r"\n\s*\n", "\n\n", text)
    if len(text) > 2 * _REPLY_WINDOW:
        text = f"{text[:_REPLY_WINDOW]}\n{text[-_REPLY_WINDOW:]}"
    if "~~" in text or not text.isascii():
        text = plain_punctuation(_NOISE.sub("", text)).strip()
    return _cut_invented_turns(text)


def _cut_invented_turns(text: str) -> str:
    """Cut the reply where the model, having answered, makes up another question."""
    for turn in islice(_NEXT_TURN.finditer(text), 2):
        own = text[: turn.start()].strip()
        is_bare = len(own.split()) <= 2 and not own.endswith((":", "!")) and not own.startswith("#")
        if (is_bare or ANSWER_MARKER.search(own)) and ("final" in own.lower() or "final answer" not in text.lower()):
            return own
    return text
