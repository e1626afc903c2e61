"""Measures of a short piece of English, each from 0 (worst) to 1 (best)."""

import re
from collections.abc import Sequence
from itertools import combinations, pairwise
from statistics import fmean

_WORD = r"[^\W\d_]+(?:['’][^\W\d_]+)*"


def words_of(text: str) -> list[str]:
    return re.findall(_WORD, text.lower())


_ARTICLES = frozenset(words_of("a an the my your our their its every"))
_PREPOSITIONS = frozenset(words_of("of from into with at onto upon during among"))
_CONJUNCTIONS = frozenset(words_of("and or but nor because although if"))
_SUBJECTS = frozenset(words_of("i he she we they"))
_AUXILIARIES = frozenset(words_of("is are was were am been has had have does did would could should"))
_GRAMMAR = _ARTICLES | _PREPOSITIONS | _CONJUNCTIONS | _SUBJECTS | _AUXILIARIES
_OTHER_FUNCTION_WORDS = words_of(
    "to in on for by as it you me him her his us them this that these those not no so than then when where who "
    "which what while be do will can all each some there here out up over under through after before until"
)
_FUNCTION_WORDS = _GRAMMAR.union(_OTHER_FUNCTION_WORDS)
_STOPS = frozenset(".!?,;:")
# Each kind of word, and the words that hardly ever come right after it.
_CLASHES = (
    (_ARTICLES, _GRAMMAR | _STOPS | {"to", "in", "on", "for", "by", "as", "it", "you", "that", "this"}),
    (_PREPOSITIONS, _PREPOSITIONS | _SUBJECTS | _AUXILIARIES | {"to", "in", "on", "for"}),
    (_SUBJECTS, _PREPOSITIONS | _SUBJECTS | _ARTICLES),
    (_CONJUNCTIONS, _CONJUNCTIONS - {"if", "because", "although"} | {".", "!", "?"}),
)
_UNPRONOUNCEABLE = re.compile(r"^[^aeiouy]{4,}$|[^aeiouyh'’]{5}|(.)\1\1|q[^u]|.{21}")
_WINDOW = 30


def content_words(text: str) -> list[str]:
    return [word for word in words_of(text) if word not in _FUNCTION_WORDS]


def _scale_to_0_1(value: float, worst: float, best: float) -> float:
    return min(1.0, max(0.0, (value - worst) / (best - worst)))


def _ngrams(items: Sequence[str], length: int) -> list[tuple[str, ...]]:
    return list(zip(*(items[start:] for start in range(length)), strict=False))


def _repeated_share(items: Sequence[object]) -> float:
    return 1 - len(set(items)) / len(items) if items else 0.0


def prose(text: str) -> float:
    """Measure how well the words form sentences. A word list lacks function words, and a shuffle misplaces them."""
    if not (words := words_of(text)):
        return 0.0
    tokens = [*re.findall(rf"{_WORD}|[.!?,;:]|\d+", text.lower()), "."]
    clashes = [second in never for first, second in pairwise(tokens) for kind, never in _CLASHES if first in kind]
    function_share = fmean(re.split("['’]", word)[0] in _FUNCTION_WORDS for word in words)
    return min(
        _scale_to_0_1(function_share, 0.12, 0.25),
        _scale_to_0_1(function_share, 0.85, 0.7),
        _scale_to_0_1(sum(clashes) / max(len(clashes), 10), 0.17, 0.05),
        _scale_to_0_1(fmean(bool(_UNPRONOUNCEABLE.search(word)) for word in words), 0.15, 0.05),
        _scale_to_0_1(len(words) / len(_sentences(text)), 100, 60),
    )


def _sentences(text: str) -> list[list[str]]:
    return [words for sentence in re.split(r"[.!?;\n]", text) if (words := words_of(sentence))]


def word_variety(text: str) -> float:
    """Measure the share of distinct words, in a moving window so that longer texts do not score lower."""
    windows = _ngrams(words := words_of(text), _WINDOW) or [tuple(words)]
    return _scale_to_0_1(1 - fmean(map(_repeated_share, windows)), 0.55, 0.82) if words else 0.0


def no_repetition(text: str) -> float:
    """Measure how seldom phrases and sentence frames recur, as in "The cat sat on a mat. The dog lay on a rug"."""
    sentences = (words for words in _sentences(text) if len(words) > 3)
    frames = [tuple(word if word in _FUNCTION_WORDS else "" for word in words) for words in sentences]
    return min(
        _scale_to_0_1(_repeated_share(_ngrams(words_of(text), 3)), 0.2, 0.03),
        _scale_to_0_1(_repeated_share(frames), 0.6, 0.2),
    )


def variety_between(texts: Sequence[str], given: str) -> float:
    """Measure how little the two closest texts share, in phrases and in content words that are not in `given`."""
    common = _FUNCTION_WORDS | set(words_of(given))
    words = [words_of(text) for text in texts]
    pairs = list(combinations(words, 2))
    shared_words = max(_overlap(set(one) - common, set(other) - common) for one, other in pairs)
    shared_phrases = max(_overlap(set(_ngrams(one, 3)), set(_ngrams(other, 3))) for one, other in pairs)
    return min(_scale_to_0_1(shared_words, 0.6, 0.1), _scale_to_0_1(shared_phrases, 0.4, 0.05))


def _overlap(one: set[str] | set[tuple[str, ...]], other: set[str] | set[tuple[str, ...]]) -> float:
    return len(one & other) / min(len(one), len(other)) if one and other else 1.0
