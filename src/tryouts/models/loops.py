"""Detect that a reply is going round in a loop, so that it can be stopped long before the output cap.

A loop is a passage that comes several times in a row, identical except for the numbers of list items. So tables,
counting and similar lines of code are not loops. Neither is a repetition that the prompt asks for.
"""

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from ..records.conversation import CHARACTERS_PER_TOKEN

FIRST_SCAN_CHUNKS, SCAN_EVERY_CHUNKS = 128, 16  # when to look for a loop; short replies are never scanned


class _Threshold(NamedTuple):
    """A repetition must reach both of these to count as a loop."""

    repeats: int
    tokens: int


_GREEDY_PROSE = _Threshold(3, 200)
_SAMPLED_PROSE = _Threshold(4, 360)  # sampling may still find a way out
_OTHER_TEXT = _Threshold(4, 540)  # code, data and single words have good reasons to repeat more often than sentences

_SEARCHED_CHARACTERS = 24_000
_ANCHOR_CHARACTERS = 48
_MAX_PASSAGES_TRIED = 24
_SHORT_ANSWER_CHARACTERS = 40

_ITEM_NUMBER = re.compile(  # matches only if the item holds a word, so that counting is not taken for a loop
    r"(?im)^([ \t#*>-]*(?:(?:step|schritt|étape|pass?o|шаг) )?)\d{1,4}(?=[.):]\**\s+.{0,60}?[^\W\d])"
)
_PROSE = re.compile(r"[^\W\d] [^\W\d]{1,30} [^\W\d]|[\u3040-\u9fff\uac00-\ud7af]{6}")  # three words, or East Asian

# The ways in which a prompt may ask for repetition.
_SMALL_NUMBERS = ["two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve"]
_COUNT_ASKED_FOR = re.compile(  # "200 times", "fifty blank rows", "40x40"; but not "3 times as many", or "2x + 1"
    r"(?i)(?<!less than )(?<!fewer than )(?<!at most )(?<!no more than )"  # an upper limit asks for none
    rf"(?<![\d,.])(\d[\d,]{{0,8}}|\b(?:{'|'.join(_SMALL_NUMBERS)}|dozen|hundred|thousand"
    r"|(?:twen|thir|fou?r|fif|six|seven|eigh|nine)t(?:y|een)))"
    r"(?:(?:[ -][^\s\d.,]{1,20}){0,2}?[ -](?:times(?! (?:as|more|less|the|that|\d))|copies|entries|zeroe?s|mal|fois"
    r"|(?:line|row|column|element|item|value|digit|decimal|place|character|sentence|paragraph)s?|veces|vezes|volte|keer"
    r"|раза?)\b|\s?[x×次遍回번](?![a-z]| ?[-+=*/^)]))"
)
_ASKS_TO_REPEAT = re.compile(
    r"(?i)(?<!not )(?<!n't )(?<!never )(?<![\w.-])"  # the last rules out code, such as itertools.repeat
    r"(?:repeat(?:edly|ing)?(?![\w(-])|répét|répèt|repit|ripet|wiederhol|herhaal|повтор|over and over)|重复|繰り返|반복"
)
_LISTED_ITEM = re.compile(r"(?m)^[ \t#*>]*\w{0,10} ?\d+[.):]|^[ \t]*[-*] |\?\s")  # or a question


def is_looping(chunks: Sequence[str], prompt: Iterable[str], *, greedy: bool) -> bool:
    """Return whether a reply's chunks so far end in a loop. `prompt` holds the texts of the request's messages."""
    chunks = chunks[-_SEARCHED_CHARACTERS // CHARACTERS_PER_TOKEN :]
    written = "".join(chunks)
    # Digits and symbols are about one token each, which shows in chunks that are shorter than usual.
    latest = chunks[-FIRST_SCAN_CHUNKS:]
    token_length = min(CHARACTERS_PER_TOKEN, sum(map(len, latest)) / max(1, len(latest)))
    # The very end is left out, since it may be an item's number whose full stop has not come yet.
    text = _ITEM_NUMBER.sub(r"\1#", written[-_SEARCHED_CHARACTERS:])[:-16]
    for passage, repeats in _repeated_endings(text):
        threshold, is_in_code_block = _OTHER_TEXT, written.count("```") % 2
        if _PROSE.search(passage) and not is_in_code_block:
            threshold = _GREEDY_PROSE if greedy else _SAMPLED_PROSE
        if repeats >= threshold.repeats and repeats * len(passage) >= threshold.tokens * token_length:
            return repeats >= threshold.repeats + _justified_repeats(passage, [*prompt])
    return False


def _repeated_endings(text: str) -> Iterator[tuple[str, int]]:
    """Yield each passage that `text` ends with several times in a row, shortest first, and how many times it does.

    Each passage that is tried starts just after an earlier occurrence of the text's last few words.
    """
    anchor, end = text[-_ANCHOR_CHARACTERS:], len(text)
    for _ in range(_MAX_PASSAGES_TRIED):
        if not anchor or (start := text.rfind(anchor, 0, end - 1)) < 0:
            return
        end = start + len(anchor)
        passage, repeats = text[end:], 1
        while text.endswith(passage, 0, len(text) - repeats * len(passage)):
            repeats += 1
        if repeats > 1:
            yield passage, repeats


def _justified_repeats(passage: str, messages: list[str]) -> float:
    """Return how many times in a row a sound reply to these messages might repeat `passage`."""
    prompt, request = "\n".join(messages), "".join(messages[-1:])
    if _ASKS_TO_REPEAT.search(prompt):
        return math.inf
    counts = [_parse_number(number) for number in _COUNT_ASKED_FOR.findall(prompt)]
    # A prompt that repeats itself may be copied, or translated sentence by sentence.
    sentences = Counter(re.findall(r"[^\W\d][^\n.!?。]{3,}", prompt))
    counts += [prompt.count(passage), max(sentences.values(), default=1) - 1]
    # Each item of a list may get the same answer. For a short answer, any line or any text between commas may be one.
    counts.append(len(_LISTED_ITEM.findall(request)))
    if len(passage) <= _SHORT_ANSWER_CHARACTERS:
        counts.append(len(re.findall(r"[\n,;]+", request)))
    return max(counts)


def _parse_number(number: str) -> int:
    """Parse a number in digits or in English. Any word above twelve counts as a thousand."""
    if number[0].isdigit():
        return int(number.replace(",", ""))
    return _SMALL_NUMBERS.index(number.lower()) + 2 if number.lower() in _SMALL_NUMBERS else 1000
