"""Choose the check for a case that names none, from its expected value, its prompt and the rest of its column."""

import re
from collections import Counter
from collections.abc import Iterable
from functools import cache, cached_property

from ..records import Case, Check
from ..util.text import is_json
from .extraction.answers import sentences
from .extraction.listings import listed_letters, listed_values, split_values
from .extraction.questions import asked, asks_for_an_order, last_question, options_in
from .extraction.words import is_sentence
from .kinds import built_in_class
from .short_answers.number import expected_quantity

MAX_EXACT_WORDS = 8
MAX_LABELS = 500

_PLURAL = r"\w+[^\Wisu']s"
_ASKS_FOR_SEVERAL = re.compile(
    rf"\b(?:(?:which|what) (?:(?:\w+ ){{0,4}}are|{_PLURAL})|who are|all that|list|comma.separated"
    rf"|(?:name|give|extract|find|select) (?:all|every|two|three|four|the (?:\w+ )?{_PLURAL})|{_PLURAL} that apply)\b"
    rf"|^(?:the )?(?:(?!wh|how)\w+ )?{_PLURAL}(?: (?:of|in) [\w ]+)?\?$",  # "Primary colours?"
    re.IGNORECASE,
)
_ASKS_FOR_JSON = re.compile(r"\b(?:json|array|python|returns?|output of|print)\b", re.IGNORECASE)
_ASKS_FOR_A_LABEL = re.compile(r"\b(?:classif|categor|label|intent|sentiment)", re.IGNORECASE)
_ASKS_FOR_A_FACT = re.compile(r"\b(?:who|what|when|where|which|how|why|name)\b|[?？]", re.IGNORECASE)
_ASKS_FOR_A_SYMBOL = re.compile(
    r"\b(?:symbol|formula|(?:upper|lower|camel|title|pascal).?case|capital letters)\b", re.I
)


class Column:
    """The expected values of cases that belong together, such as a table's rows or one use in a log."""

    def __init__(self, expected: Iterable[str]) -> None:
        self._counts: Counter[str] = Counter()
        for value in filter(None, expected):
            self._counts[value] += 1
            if len(self._counts) > 20 * MAX_LABELS:  # no closed set, and a fair sample of its shapes
                break

    @cached_property
    def labels(self) -> tuple[str, ...]:
        """The closed set that the values are drawn from, or nothing if they are not."""
        return _closed_set(self._counts)

    @cached_property
    def _labels_in_sets(self) -> tuple[str, ...]:
        """The closed set whose labels the values list, one or more each."""
        sets = {value: split_values(value) for value in self._counts}
        items = Counter(item for value, items in sets.items() for item in items * self._counts[value])
        combinations = Counter(item for items in sets.values() for item in items)
        is_mixed = sum(count > 1 for count in combinations.values()) > len(items) / 2  # unlike "Paris, France"
        return _closed_set(items) if is_mixed and not any(item.isdigit() for item in items) else ()

    @cached_property
    def _lists_accepted_answers(self) -> bool:
        """Whether the values are lists that mostly hold one answer, and sometimes its other names."""
        sizes = [len(listed_values(value) or ()) for value in self._counts]
        return len(sizes) > 2 and all(sizes) and sizes.count(1) >= len(sizes) / 3

    @cached_property
    def _are_padded_numbers(self) -> bool:
        """Whether a value such as 025 is one of the column's small numbers, and not a code."""
        plain = [value for value in self._counts if not value.startswith("0")]
        return all(value.isdigit() and len(value) < 4 for value in self._counts) and len(plain) > len(self._counts) / 2

    @cached_property
    def _has_sets_of_letters(self) -> bool:
        listings = (split_values(value) for value in self._counts if len(value) > 2)
        several = sum(len(items) > 1 and all(re.fullmatch("[A-J]", item) for item in items) for items in listings)
        return 4 * several >= len(self._counts) > 0

    def _for_its_options(self, check: Check) -> Check:
        """Where questions may have several right options, a reply with one too many fails those that have only one."""
        return _shared("label-set") if self._has_sets_of_letters else check

    def check_for(self, case: Case) -> Check | None:
        """Return the check that suits a case of this column, or None if its expected value is prose or missing."""
        if not (expected := case.expected):
            return None
        if isinstance(case.data, dict) and "options" in case.data:
            from .short_answers.choice import case_options

            return self._for_its_options(_for_options(expected, case_options(case)) or _shared("choice"))
        check = infer_check(case.prompt, expected)
        if self._are_padded_numbers and expected.isdigit():
            check = _shared("number")
        kind = check and check.__struct_config__.tag
        if check and (kind == "choice" or expected[0] == "{"):
            return self._for_its_options(check) if kind == "choice" else check
        if kind == "number":  # a rating or a class number, if the prompt names each
            is_named = self.labels and all(re.search(rf"\b{re.escape(n)}\b", asked(case)) for n in self.labels)
            return _shared("label", labels=self.labels) if is_named and len(self.labels) < 12 else check
        if self._labels_in_sets and not asks_for_an_order(case.prompt):
            return _shared("label-set", labels=self._labels_in_sets)
        if self.labels and kind in ("exact", "label", "label-set") and not getattr(check, "case_sensitive", False):
            return _shared("label", labels=self.labels)
        if expected[0] == "[" and self._lists_accepted_answers and _may_be_a_question(case.prompt):
            return _shared("any-of")
        return infer_check(asked(case), expected) if kind == "exact" and case.messages[0].role == "system" else check


def _closed_set(counts: Counter[str]) -> tuple[str, ...]:
    """Return the values if they are short, and so few are seen only once that a further row would hardly add one."""
    if not 1 < len(counts) <= MAX_LABELS or any(len(value) > 60 or value[0] in "[{" for value in counts):
        return ()
    are_identifiers = sum("_" in value and " " not in value for value in counts) > len(counts) / 2
    repeat = 4 * sum(count == 1 for count in counts.values()) <= counts.total()
    are_alike = len({value[0].isdigit() for value in counts}) == 1 and not any(map(is_sentence, counts))
    return tuple(sorted(counts)) if are_alike and (repeat or (are_identifiers and counts.total() > len(counts))) else ()


def _may_be_a_question(prompt: str) -> bool:
    return not (_ASKS_FOR_JSON.search(prompt[-1000:]) or re.search(r"(?i)\b(?:extract|list|all the)\b", prompt[-1000:]))


def infer_check(prompt: str, expected: str | None, *, one_value: bool = False) -> Check | None:
    """Return the check that suits an expected value, or None if the value is a paragraph or missing.

    With `one_value`, it is one of several accepted answers, and so neither a listing nor one of a closed set.
    """
    if not expected:
        return None
    options = options_in(prompt)
    if options and (check := _for_options(expected, options)) and (not one_value or expected in options):
        return check
    if expected[0] in "{[" and is_json(expected):
        return _shared(_kind_of_list(prompt, expected) if listed_values(expected) and not one_value else "json")
    is_code = expected[0] == "0" and expected[1:2].isdigit()  # 007 is not 7
    if re.fullmatch(r"\d+\.\d+", expected) and re.search(r"(?i)\bversion\b", last_question(prompt)[-200:]):
        is_code = True  # nor is 3.10 3.1
    if not is_code and expected_quantity(expected, prompt):
        return _shared("number")
    if len(expected) < 40 and re.match(r"(?:[A-Za-z]{3,9}\.? )?\d+\D+\d|\d+ ?[ap]\.?m", expected, re.IGNORECASE):
        from .short_answers.date import only_date
        from .short_answers.time_of_day import parse_time

        if only_date(expected) or parse_time(expected):
            return _shared("date" if only_date(expected) else "time")
    if len(expected.split()) > MAX_EXACT_WORDS or "\n" in expected:
        return None
    return _for_words(prompt, expected, one_value)


def _for_words(prompt: str, expected: str, one_value: bool) -> Check:
    from .extraction.labels import offered_labels

    is_listing = not one_value and len(split_values(expected)) > 1 and not asks_for_an_order(prompt)
    if is_listing and (_asks_for_several(prompt) or offered_labels(prompt, split_values(expected)[0])):
        return _shared("label-set")
    if expected.lower() not in ("yes", "no", "true", "false") and not one_value:
        is_identifier = "_" in expected and _ASKS_FOR_A_LABEL.search(prompt)
        is_a_name = expected.istitle() and not _ASKS_FOR_A_LABEL.search(prompt)  # "Which is larger, Mars or Venus?"
        if is_identifier or (not is_a_name and offered_labels(prompt, expected)):
            return _shared("label")
    if re.search(r" --?[A-Za-z]", expected) or _ASKS_FOR_A_SYMBOL.search(last_question(prompt)):
        return _shared("exact", in_sentence=True, case_sensitive=True)  # -d is not -D, nor CO Co
    if is_sentence(expected) and not asks_for_an_order(prompt):
        return _shared("exact", in_sentence=True, paraphrase=True)
    return _shared("exact", in_sentence=True)


def _for_options(expected: str, options: dict[str, str]) -> Check | None:
    from .short_answers.choice import option_named

    if (len(letter := expected.strip("().")) == 1 and letter.isalpha()) or option_named(expected, options):
        return _shared("choice")
    is_set = listed_letters(expected, options) or all(
        option_named(item, options) for item in split_values(expected) or [""]
    )
    return _shared("label-set") if is_set else None


def _kind_of_list(prompt: str, expected: str) -> str:
    """Return what a JSON list means. Where in doubt it is a value, since one item of it must not pass for all."""
    if asks_for_an_order(prompt) or _ASKS_FOR_JSON.search(prompt[-1000:]):
        return "json"
    if _asks_for_several(prompt):
        return "label-set"
    is_fact = _ASKS_FOR_A_FACT.search(last_question(prompt) + prompt[-1:]) and _may_be_a_question(prompt)
    return "any-of" if is_fact and expected.lstrip("[ \n").startswith('"') else "json"


def _asks_for_several(prompt: str) -> bool:
    """Look in the first and the last sentences, which hold the instruction, and not in a passage between them."""
    parts = sentences(prompt[:300])[:2] + sentences(prompt[-300:])[-2:] if len(prompt) > 300 else [prompt]
    return any(map(_ASKS_FOR_SEVERAL.search, parts))


@cache
def _shared(kind: str, **options: object) -> Check:
    """Return a built-in check that all rows of a table can share."""
    return built_in_class(kind)(**options)
