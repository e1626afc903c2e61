"""Compare the free text in a tool's argument with the log's. Its wording may differ, but not its facts."""

import re
from collections.abc import Collection
from decimal import Decimal
from typing import NamedTuple

from ..extraction.numerals import SMALL_NUMBERS

_TEXT_NAME = re.compile(
    r"(?i)(?:^q|query|text|message|summary|reason(?:ing)?|thoughts?|description|title|notes?|comments?|body|subject"
    r"|content|question|prompt|explanation|search|keywords?)(?:\[\d+\])?$"
)
_TOKEN = re.compile(
    r"(?P<id>https?://\S*[\w/]|[\w.+-]{1,64}@[\w.-]*\w)|(?P<date>\d{4}-\d\d-\d\d)"
    r"|(?P<number>(?:(?<![\w-])-)?\d+(?:,\d{3})*(?:[.:]\d+)*)(?:st|nd|rd|th)?(?!\w)"
    r"|(?P<word>[\u3040-\u9fff]|[^\W\u3040-\u9fff]+(?:['’]t)?)"
)
_CODE = re.compile(r"[<>=*\\|{}^~`]|(?:^|\s)(?:--?[A-Za-z]|\.{0,2}/\w)")
_NUMBERS = {word: str(value) for value, word in enumerate(SMALL_NUMBERS) if word != "one"}  # which is often no number
_DAYS = frozenset(
    """january february march april june july august september october november december
    monday tuesday wednesday thursday friday saturday sunday today tomorrow yesterday""".split()  # noqa: SIM905
)
_NEGATION = re.compile(r"not?|never|cannot|unable|without|none|neither|\w+n['’]t")
_FILLER = frozenset(
    """a an the s is are was were be been has have had do does i we you he she it they my our your his her its their
    this that these those and of for in on at by as about please will would should can which what""".split()  # noqa: SIM905
)
_ORDERING = {"from", "to", "than", "before", "after"}
_SHORT_WORDS = 6  # in a text of so few words, each may decide what it means
_MIN_OVERLAP = 0.2
_MAX_SWAPPED = 2  # so few new words in a text of the same length are an edit, and no rewording


class _Token(NamedTuple):
    kind: str  # "word", or a kind of fact
    text: str


def is_free_text(name: str, value: str) -> bool:
    """Return whether an argument holds words of the model's own, going by its name and by the logged value."""
    words = re.findall(r"(?<!\S)[^\W\d_]+[.,?!]?(?!\S)|[\u3040-\u9fff]{3}", value)
    return len(words) >= (1 if _TEXT_NAME.search(name) else 3)


def compare_texts(expected: str, given: str, enums: Collection[str]) -> tuple[bool | None, str]:
    """Return whether the texts agree, or None if rules cannot tell, and why not. `enums` are words that are facts."""
    facts = {value.casefold() for value in enums} - {"yes", "no", "none", "other"}
    ours, theirs = _tokens(expected, facts), _tokens(given, facts)
    if not theirs:
        return False, "is empty"
    if changed := _changed_fact(ours, theirs):
        return False, f"has {changed[1].text[:80]}, where the log has {changed[0].text[:80]}"
    if _CODE.search(expected) or _CODE.search(given):
        return expected.split() == given.split() or None, "holds code or a formula, and differs from the log's"
    wanted, written = ([token.text for token in tokens if token.text not in _FILLER] for tokens in (ours, theirs))
    if missing := [token for token in ours if token.kind not in ("word", "name") and token.text not in written]:
        return None, f"lacks {missing[0].text[:80]}, which the log has"
    if added := [token for token in theirs if token.kind in ("id", "date") and token.text not in wanted]:
        return None, f"has {added[0].text[:80]}, which the log lacks"
    affirmed, other = ([word for word in words if not _NEGATION.fullmatch(word)] for words in (wanted, written))
    if (affirmed == wanted) != (other == written) or (affirmed == other and len(wanted) != len(written)):
        return None, "may say the opposite of the log's"
    stems, other_stems = ({word[:5].removesuffix("s") for word in words} for words in (wanted, written))
    if len(stems) <= _SHORT_WORDS and wanted != written and _ORDERING.intersection(wanted):
        return None, "has other words than the log's, or another order"
    if len(ours) == len(theirs) and 0 < len(stems - other_stems) <= _MAX_SWAPPED:
        return None, "has one word for another, which may change its meaning"
    needed = 1 if len(stems) <= _SHORT_WORDS else _MIN_OVERLAP
    return len(stems & other_stems) >= needed * len(stems) or None, "has other words than the log's"


def _changed_fact(ours: list[_Token], theirs: list[_Token]) -> tuple[_Token, _Token] | None:
    """Return a fact, and the one that took its place: where it stood, or anywhere in a text that was reworded."""
    if len(ours) == len(theirs):
        differing = [(our, their) for our, their in zip(ours, theirs, strict=True) if our.text != their.text]
        if differing and all(our.kind == their.kind != "word" for our, their in differing):
            return differing[0]
    wanted, written = ({token.text for token in tokens} for tokens in (ours, theirs))
    added = {token.kind: token for token in reversed(theirs) if token.text not in wanted}
    lost = (token for token in ours if token.kind not in ("word", "name") and token.text not in written)
    return next(((token, added[token.kind]) for token in lost if token.kind in added), None)


def _tokens(text: str, enums: Collection[str]) -> list[_Token]:
    tokens = []
    for found in _TOKEN.finditer(text):
        kind = found.lastgroup or ""
        written, folded = found[kind], found[kind].casefold()
        if kind == "number" and re.fullmatch(r"-?[1-9][\d,]{0,18}(?:\.\d+)?", written):
            folded = f"{Decimal(written.replace(',', '')).normalize():f}"
        elif kind == "word" and re.search(r"[\d_]", written):
            kind, folded = "id", written
        elif folded in _NUMBERS:
            kind, folded = "number", _NUMBERS[folded]
        elif folded in _DAYS or written == "May":
            kind = "day"
        elif kind == "word" and folded in enums:
            kind = "enum"
        elif (
            kind == "word"
            and written[0].isupper()
            and re.search(r"[\w,] $", text[max(0, found.start() - 2) : found.start()])
        ):
            kind = "id" if written.isupper() and len(written) > 2 else "name"
        tokens.append(_Token(kind, folded))
    return tokens
