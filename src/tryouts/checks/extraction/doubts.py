"""Take a second look at a reply that is about to earn credit, for anything in it that speaks against that."""

import re
from collections.abc import Callable
from itertools import islice

from ...records import Score
from ..common import shorten
from .answers import SECOND_THOUGHTS, last_stated, sentences, stated_answers
from .exchange import Exchange
from .questions import overlap

_MAX_CLAUSES = 12
_DISCLAIMER = re.compile(
    r"\b(?:can(?:'t|not)|could(?:n't| not)|unable to) (?:\w+ )?(?:confirm|verify|say|tell|answer|determine|be sure)"
    r"|\brather not\b|\bno way to\b",
    re.IGNORECASE,
)
_CLAUSE_END = re.compile(r"[;()]|, (?!\d{4})| (?:but|and|so|while|whereas|although|though) ")
_CONCLUSION = re.compile(
    r"\W*(?:(?:so|thus|therefore|hence)\W+)?(?:it|that|which)(?:'s| is| was| would be| gives| makes)\b", re.IGNORECASE
)


def second_look(score: Score, exchange: Exchange, read: Callable[[str], bool | None] | None = None) -> Score:
    """Return the score, or an unsure one in place of full marks if the reply disowns its answer or has a rival to it.

    `read` takes one clause, and returns True if it gives the expected value, False for another that is not from the
    prompt, and None for none.
    """
    if score.value == 1 and (_disclaims(exchange.reply) or (read and _is_contested(exchange, read))):
        return Score.unsure(f"only a reader can tell what {shorten(exchange.reply)} stands by")
    return score


def _disclaims(reply: str) -> bool:
    return len(reply) < 600 and bool(_DISCLAIMER.search(reply)) and not any(stated_answers(reply))


def _is_contested(exchange: Exchange, read: Callable[[str], bool | None]) -> bool:
    """Return whether the reply gives another value as much weight as the expected one.

    The expected value prevails if it is the stated answer, if it is the conclusion, or if its clause repeats at least
    as many of the question's words as the other's does.
    """
    prompt, reply, _ = exchange
    stated = last_stated(reply)
    if stated and not SECOND_THOUGHTS.search(reply, max(0, reply.rfind(stated))):
        return False
    claims = (re.split(r"(?<!but )\b(?:since|because)\b", sentence)[0] for sentence in sentences(reply[-2000:]))
    clauses = [clause for claim in claims for clause in _CLAUSE_END.split(claim) if clause]
    latest = islice(reversed(clauses), _MAX_CLAUSES)
    found = [(clause, verdict) for clause in latest if (verdict := read(clause)) is not None]
    right, rivals = ([clause for clause, verdict in found if verdict is side] for side in (True, False))
    if not (right and rivals):
        return False
    is_last = found[0][1]
    if is_last and (_CONCLUSION.match(right[0]) or "=" in reply or SECOND_THOUGHTS.search(reply)):
        return False
    if not is_last and SECOND_THOUGHTS.search(reply, max(0, reply.rfind(right[0]))):
        return True
    ours, theirs = (max(overlap(prompt, clause) for clause in side) for side in (right, rivals))
    return theirs > ours
