"""Turn what a user wrote for `check` into a check."""

from collections.abc import Iterable
from functools import cache

import msgspec

from ..errors import unknown
from ..records import Check, Json
from ..util.plugins import implementations
from ..util.text import as_text, convert, is_json, parse_toml
from .choice import Choice, option_named, options_in
from .composite import Composite, Part
from .date import Date, iso_date
from .exact import Exact
from .extraction.answers import ShortAnswer
from .extraction.numerals import plain_number
from .json import Json as JsonCheck
from .json import JsonAnswer, parse_json
from .number import Number

OPEN_ENDED = "none"
MAX_EXACT_WORDS = 8
_BASES = (ShortAnswer, JsonAnswer)


class CheckKinds:
    """The built-in kinds of check, and those that a task folder adds."""

    def __init__(self, own: Iterable[type[Check]] = ()) -> None:
        classes = [
            each
            for each in (
                *implementations(__package__, Check),
                *implementations(f"{__package__}.repository", Check),
                *own,
            )
            if each not in _BASES
        ]
        self.by_name: dict[str, type[Check]] = {str(each.__struct_config__.tag): each for each in classes}
        self._from_text = cache(self._from_text_uncached)

    def build(self, spec: str | Json) -> Check | None:
        """From a kind's name, or a table of its options, which a spreadsheet cell may hold as TOML or JSON."""
        if isinstance(spec, str):
            return self._from_text(spec.strip())
        name = "-".join(str(spec.get("kind", "")).lower().replace("_", " ").split())
        options = {key: value for key, value in spec.items() if key != "kind"}
        if name == OPEN_ENDED:
            return None
        if name not in self.by_name:
            raise ValueError(str(unknown("check", name, [*self.by_name, OPEN_ENDED])).rstrip("."))
        if self.by_name[name] is Composite:
            parts = tuple(self._part(part) for part in convert(options.pop("parts", ()), list[Json]))
            return msgspec.structs.replace(convert(options, Composite), parts=parts)
        return convert(options, self.by_name[name])

    def _from_text_uncached(self, text: str) -> Check | None:
        if not text.startswith("{"):
            return self.build({"kind": text})
        has_quoted_keys = text[1:].lstrip().startswith('"')
        return self.build(parse_json(text) if has_quoted_keys else parse_toml(f"check = {text}")["check"])

    def _part(self, spec: Json) -> Part:
        options = dict(spec)
        weight = convert(options.pop("weight", 1), float)
        expected = options.pop("expected", None)
        name = str(options.pop("name", ""))
        if (check := self.build(options)) is None:
            raise ValueError("each part of a composite needs a check")
        return Part(check, None if expected is None else as_text(expected), weight, name)


_NUMBER, _DATE, _CHOICE, _JSON, _PHRASE = Number(), Date(), Choice(), JsonCheck(), Exact(in_sentence=True)


def infer_check(prompt: str, expected: str | None) -> Check | None:
    """The check that an expected value calls for, or None where it is a paragraph or missing."""
    if not expected:
        return None
    if expected[0] in "{[" and is_json(expected):
        return _JSON
    is_letter = len(letter := expected.strip("().")) == 1 and letter.isalpha()
    if (options := options_in(prompt)) and (is_letter or option_named(expected, options)):
        return _CHOICE
    if iso_date(expected):
        return _DATE
    is_code = expected[0] == "0" and expected[1:2].isdigit()  # 007 is not 7
    if not is_code and plain_number(expected) is not None:
        return _NUMBER
    return _PHRASE if len(expected.split()) <= MAX_EXACT_WORDS and "\n" not in expected else None
