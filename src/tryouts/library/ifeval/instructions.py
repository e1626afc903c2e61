"""IFEval's 25 kinds of instruction. Each rule takes the reply, then the arguments that the data set gives it.

The rules keep the reference grader's oddities, such as keywords that match inside longer words, so that scores can be
compared with published ones.
"""

import json
import re
from collections.abc import Callable
from functools import cache
from threading import Lock
from typing import Any

from .splitting import count_capital_words, count_sentences

_POSTSCRIPTS = {"P.S.": r"p\.\s?s\.", "P.P.S": r"p\.\s?p\.\s?s"}
_LOADING = Lock()


def _compare_count(count: int, relation: str, bound: int) -> bool:
    return {"less than": count < bound, "at least": count >= bound}[relation]


def _count_occurrences(word: str, text: str) -> int:
    return len(re.findall(re.escape(word.strip()), text, re.IGNORECASE))


@cache
def _language_detector_factory() -> Any:
    from langdetect.detector_factory import PROFILES_DIRECTORY, DetectorFactory

    factory = DetectorFactory()
    factory.load_profile(PROFILES_DIRECTORY)
    factory.set_seed(0)  # it samples the text at random
    return factory


def _in_language(text: str, language: str) -> bool:
    from langdetect import LangDetectException

    with _LOADING:
        detector = _language_detector_factory().create()
    detector.append(text[:20_000])
    try:
        return bool(detector.detect() == language)
    except LangDetectException:  # text with no letters is in no wrong language
        return True


def _split_at(text: str, divider: str) -> list[str]:
    """Return the non-blank parts between dividers, or no parts if one in the middle is blank."""
    parts = [part.strip() for part in text.split(divider)]
    return [part for part in parts if part] if all(parts[1:-1]) else []


def _has_two_responses(text: str) -> bool:
    parts = _split_at(text, "******")
    return len(parts) == len(set(parts)) == 2


def _paragraph_starts_with(text: str, num_paragraphs: int, nth_paragraph: int, first_word: str) -> bool:
    paragraphs = [part.split() for part in text.split("\n\n")]
    if not nth_paragraph <= num_paragraphs == sum(map(bool, paragraphs)):
        return False
    if not (words := paragraphs[nth_paragraph - 1]):
        return False
    return re.split(r"""[.,?!'"]""", words[0].lstrip("'").lstrip('"'))[0].lower() == first_word.lower()


def _is_json_or_fenced_json(text: str) -> bool:
    try:
        json.loads(re.sub(r"\A```(?:json|Json|JSON)?|```\Z", "", text.strip()).strip())
    except (ValueError, RecursionError):
        return False
    return True


def _has_highlights(text: str, num_highlights: int) -> bool:
    spans = re.findall(r"\*([^\n*]*)\*", text) + re.findall(r"\*\*([^\n*]*)\*\*", text)
    return sum(bool(span.strip()) for span in spans) >= num_highlights


def _has_bullet_count(text: str, num_bullets: int) -> bool:
    return sum(len(re.findall(rf"(?m)^[^\S\n]*{mark}.*", text)) for mark in (r"\*[^*]", "-")) == num_bullets


def _has_title(text: str) -> bool:
    inside = (line.partition("<<")[2].rpartition(">>")[0] for line in text.split("\n"))
    return any(title.lstrip("<").rstrip(">").strip() for title in inside)


def _has_postscript(text: str, postscript_marker: str) -> bool:
    marker = postscript_marker.strip()
    return bool(re.search(_POSTSCRIPTS.get(marker) or re.escape(marker.lower()), text.lower()))


RULES: dict[str, Callable[..., bool]] = {
    "change_case:capital_word_frequency": lambda text, capital_relation, capital_frequency: _compare_count(
        count_capital_words(text), capital_relation, capital_frequency
    ),
    "change_case:english_capital": lambda text: text.isupper() and _in_language(text, "en"),
    "change_case:english_lowercase": lambda text: text.islower() and _in_language(text, "en"),
    "combination:repeat_prompt": lambda text, prompt_to_repeat: (
        text.strip().lower().startswith(prompt_to_repeat.strip().lower())
    ),
    "combination:two_responses": _has_two_responses,
    "detectable_content:number_placeholders": lambda text, num_placeholders: (
        len(re.findall(r"\[[^\[\]\n]*\]", text)) >= num_placeholders
    ),
    "detectable_content:postscript": _has_postscript,
    "detectable_format:constrained_response": lambda text: bool(re.search(r"My answer is (?:yes|no|maybe)\.", text)),
    "detectable_format:json_format": _is_json_or_fenced_json,
    "detectable_format:multiple_sections": lambda text, section_spliter, num_sections: (
        len(re.findall(rf"{re.escape(section_spliter.strip())}\s?\d", text)) >= num_sections
    ),
    "detectable_format:number_bullet_lists": _has_bullet_count,
    "detectable_format:number_highlighted_sections": _has_highlights,
    "detectable_format:title": _has_title,
    "keywords:existence": lambda text, keywords: all(_count_occurrences(word, text) for word in keywords),
    "keywords:forbidden_words": lambda text, forbidden_words: (
        not any(re.search(rf"\b{re.escape(word)}\b", text, re.IGNORECASE) for word in forbidden_words)
    ),
    "keywords:frequency": lambda text, keyword, relation, frequency: _compare_count(
        _count_occurrences(keyword, text), relation, frequency
    ),
    "keywords:letter_frequency": lambda text, letter, let_relation, let_frequency: _compare_count(
        text.lower().count(letter.strip().lower()), let_relation, let_frequency
    ),
    "language:response_language": _in_language,
    "length_constraints:nth_paragraph_first_word": _paragraph_starts_with,
    "length_constraints:number_paragraphs": lambda text, num_paragraphs: len(_split_at(text, "***")) == num_paragraphs,
    "length_constraints:number_sentences": lambda text, relation, num_sentences: _compare_count(
        count_sentences(text), relation, num_sentences
    ),
    "length_constraints:number_words": lambda text, relation, num_words: _compare_count(
        len(re.findall(r"\w+", text)), relation, num_words
    ),
    "punctuation:no_comma": lambda text: "," not in text,
    "startend:end_checker": lambda text, end_phrase: (
        text.strip().strip('"').lower().endswith(end_phrase.strip().lower())
    ),
    "startend:quotation": lambda text: bool(re.fullmatch(r'(?s)".*"', text.strip())),
}
