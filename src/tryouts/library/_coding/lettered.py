"""Answers that are one JSON object with letters for keys."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import ClassVar

from msgspec.structs import replace

from ...checks.json import JsonAnswer
from ...records import Attempt, Case, Score

_OPENING = re.compile(r'\{\s*"[a-h]"\s*:')
_MOST_OBJECTS = 20


class Lettered(JsonAnswer, frozen=True):
    """A reply about code quotes other objects, from `{}` to whole settings. Those are not rival answers."""

    quick: ClassVar[bool] = True

    def score(self, case: Case, attempt: Attempt) -> Score:
        answers = list(_lettered(attempt.answer))
        if answers in ([], [attempt.answer]):
            return super().score(case, attempt)
        score = super().score(case, replace(attempt, reply="\n".join(answers)))
        return score if score.status else replace(score, marks=("format_fault",))


def _lettered(text: str) -> Iterator[str]:
    for opening in islice(_OPENING.finditer(text), _MOST_OBJECTS):
        with suppress(ValueError, RecursionError):
            yield text[opening.start() : json.JSONDecoder().raw_decode(text, opening.start())[1]]
