"""What a question asks about, which tells the sentence that answers it from those around."""

import re
from functools import lru_cache

LITTLE_WORDS = frozenset(
    re.findall(
        r"\w+",
        """a an the this that these those it its he she his her they their them i you your we our my me there here
        is are was were be been am has have had do does did will would can could should may might must s
        of in on at to for from with by as into after before about
        since because until when while though although if than
        and or but so then also too not no what which who whom whose where why how many much
        name give tell say write reply answer please only just one word""",
    )
)
_REACH = 3000


def stem(word: str) -> str:
    """Crude, but the same for "egg" and "eggs", or "use", "uses" and "used"."""
    return re.sub(r"(?<=\w\w)(?:ies|ing|e[sd]|[sey])$", "", word.lower())


def stems(text: str) -> set[str]:
    return {stem(word) for word in re.findall(r"[^\W\d_]+", text.lower()) if word not in LITTLE_WORDS}


@lru_cache(maxsize=32)
def question(prompt: str) -> str:
    """The prompt's last question, or all of a prompt that has none."""
    asked, mark, _ = prompt[-_REACH:].rpartition("?")
    return re.split(r"[.!?]\s|\n", asked)[-1] if mark else prompt[-_REACH:]


@lru_cache(maxsize=32)
def _weights(prompt: str) -> dict[str, int]:
    """A name says less than a common word: many sentences are about Australia, and few about its capital."""
    words = re.findall(r"[^\W\d_]+", question(prompt))
    return {stem(word): 1 + word.islower() for word in words if word.lower() not in LITTLE_WORDS}


def echo(prompt: str, sentence: str) -> float:
    """How much of the question the sentence repeats, from 0 to 1."""
    weights = _weights(prompt)
    return sum(weights.get(each, 0) for each in stems(sentence)) / (sum(weights.values()) or 1)


@lru_cache(maxsize=32)
def counted(prompt: str) -> str:
    """The stem of "legs", in "How many legs ...?"."""
    found = re.search(r"\b[Hh]ow many (?:more |total )?([a-z]+)", question(prompt))
    return stem(found[1]) if found and found[1] not in LITTLE_WORDS else ""


@lru_cache(maxsize=32)
def asks_for_a_year(prompt: str) -> bool:
    return bool(re.search(r"\b(?:what|which|the) year\b|^\W*when\b", question(prompt), re.IGNORECASE))
