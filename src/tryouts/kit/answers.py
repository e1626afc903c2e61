"""Read the answer in a reply, for checks of your own."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import ClassVar

from msgspec.structs import replace

from ..checks.common import mark_ran_on, shorten
from ..checks.extraction.answers import COURTESY, SECOND_THOUGHTS, is_negated, sentences, stated_answers, without_latex
from ..checks.extraction.code import PYTHON, extract_code
from ..checks.extraction.exchange import clean_reply
from ..checks.json import JsonAnswer, json_equal, parse_json
from ..records import Attempt, Case, Score

__all__ = [
    "Lettered", "clean_reply", "extract_python", "has_second_thoughts", "is_negated", "json_equal", "mark_ran_on",
    "parse_json", "sentences", "shorten", "stated_answers", "without_courtesy", "without_latex",
]  # fmt: skip

_OPENING = re.compile(r'\{\s*"[a-l]"\s*:')
_MAX_OBJECTS = 20


def extract_python(reply: str, name: str) -> str:
    """Return the Python code of a reply, preferring the blocks that define `name`."""
    return extract_code(reply, PYTHON, [name])


def has_second_thoughts(text: str) -> bool:
    """Return whether the text has words such as "wait" or "actually", which may take an answer back."""
    return bool(SECOND_THOUGHTS.search(text))


def without_courtesy(text: str) -> str:
    """Remove opening phrases such as "Sure!" from the text."""
    return COURTESY.sub("", text)


class Lettered(JsonAnswer, frozen=True):
    """A `JsonAnswer` for an object with keys from "a" to "l". It ignores other JSON that the reply quotes."""

    quick: ClassVar[bool] = True

    def score(self, case: Case, attempt: Attempt) -> Score:
        answers = list(_lettered_objects(attempt.answer))
        if answers in ([], [attempt.answer]):
            return super().score(case, attempt)
        score = super().score(case, replace(attempt, reply="\n".join(answers)))
        return score if score.status else replace(score, marks=("format_fault",))


def _lettered_objects(text: str) -> Iterator[str]:
    for opening in islice(_OPENING.finditer(text), _MAX_OBJECTS):
        with suppress(ValueError, RecursionError):
            yield text[opening.start() : json.JSONDecoder().raw_decode(text, opening.start())[1]]
