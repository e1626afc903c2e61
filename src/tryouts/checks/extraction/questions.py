"""Read what a prompt asks."""

import re
from functools import lru_cache
from string import ascii_uppercase

from ...records import Case
from .words import STOP_WORDS, WORD, plain_punctuation, stem, stems

PROMPT_WINDOW = 3000  # characters at its end, where the question is
_OPTION_LABEL = re.compile(r"(?<!\S)\(?([A-Za-z])[.):]\s")


@lru_cache(maxsize=32)
def last_question(prompt: str) -> str:
    """Return the prompt's last question, or the end of a prompt that has none."""
    asked, mark, _ = prompt[-PROMPT_WINDOW:].rpartition("?")
    return re.split(r"[.!?]\s|\n", asked)[-1] if mark else prompt[-PROMPT_WINDOW:]


@lru_cache(maxsize=32)
def _question_weights(prompt: str) -> dict[str, int]:
    """Return the weight of each stem in the question. A name counts half, since many sentences may repeat it."""
    words = WORD.findall(last_question(prompt))
    return {stem(word): 1 if word[0].isupper() else 2 for word in words if word.lower() not in STOP_WORDS}


@lru_cache(maxsize=32)
def prompt_stems(prompt: str) -> set[str]:
    return stems(prompt[-PROMPT_WINDOW:])


def overlap(prompt: str, sentence: str) -> float:
    """Return the share of the question's words that the sentence repeats, from 0 to 1."""
    weights = _question_weights(prompt)
    return sum(weights.get(term, 0) for term in stems(sentence)) / (sum(weights.values()) or 1)


@lru_cache(maxsize=32)
def counted_noun(prompt: str) -> str:
    """Return the stem of what the question counts, such as "leg" for "How many legs ...?", or ""."""
    found = re.search(r"\b[Hh]ow many (?:more |total )?([a-z]+)", last_question(prompt))
    return stem(found[1]) if found and found[1] not in STOP_WORDS else ""


@lru_cache(maxsize=32)
def sought_quantity(prompt: str) -> str:
    """Return what the question calls its answer, such as "sale price" for "What is the sale price?", or ""."""
    pattern = r"\b[Ww]hat(?:'s| is| was) (?:the|its|his|her|their) ((?:[a-z]+ ){0,2}?[a-z]+)(?= (?:of|in|for|at)\b|$)"
    return found[1] if (found := re.search(pattern, last_question(prompt))) else ""


@lru_cache(maxsize=32)
def asks_for_a_year(prompt: str) -> bool:
    return bool(re.search(r"\b(?:what|which|the) year\b|^\W*when\b", last_question(prompt), re.IGNORECASE))


@lru_cache(maxsize=32)
def asks_for_an_order(prompt: str) -> bool:
    cue = r"\b(?:sort|(?:in|the|this|what|which|reverse) (?:\w+ )?order|order (?:the|these)|rank|arrange|alphabetical"
    return bool(re.search(cue + r"|sequence|reverse|respectively|steps|path|coordinates)", prompt[-1000:], re.I))


def options_in(prompt: str) -> dict[str, str]:
    """Return the text of each option by its letter, from the prompt's last list labelled A, B, ..."""
    best: list[re.Match[str]] = []
    run: list[re.Match[str]] = []
    prompt = plain_punctuation(re.sub("(?<=[A-J])[、．]", ". ", prompt)) if not prompt.isascii() else prompt
    for label in _OPTION_LABEL.finditer(prompt):
        index = ascii_uppercase.index(label[1].upper())
        if index == 0:
            run = [label]
        elif index == len(run):
            run.append(label)
            best = run
    ends = [label.start() for label in best[1:]] + [len(prompt)]
    return {
        label[1].upper(): prompt[label.end() : end].strip().partition("\n")[0].strip()
        for label, end in zip(best, ends, strict=False)
    }


def asked(case: Case) -> str:
    """Return the prompt with the system prompt before it, since either may list the labels."""
    system = case.messages[0].text if case.messages[0].role == "system" else ""
    return plain_punctuation(f"{system}\n\n{case.prompt}" if system else case.prompt)
