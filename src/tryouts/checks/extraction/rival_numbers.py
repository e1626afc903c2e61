"""Find the numbers of a short reply that have a better claim to be its answer than the one that was picked.

In working, the last number is the result. But a short reply may give its answer first and another figure after it, as
in "She earns $630. After tax, that is $504." Rules cannot always tell the two apart.
"""

import re
from itertools import takewhile

from .answers import SECOND_THOUGHTS, is_negated, sentences, stated_answers
from .exchange import Exchange
from .final_number import is_bare, prompt_values
from .numerals import Numeral, numerals, spelled, tidy
from .questions import overlap

_MAX_CHARS, _MAX_SENTENCES = 300, 2
_CLAUSE_END = re.compile(r"[;:()—]|, (?!\d{4}\b)| (?:but|while|whereas) ")
_CONCLUDES = re.compile(
    r"(?i)\b(?:so|thus|therefore|hence|that means|then|now|total\w*|(?:al)?together|leav\w+|left|remain\w*)\b"
)
_LEAD_IN = re.compile(r"(?i)^\W*(?:(?:it|that)(?:'s| is| comes to) )?(?:about |roughly )?")


def rival_numbers(exchange: Exchange, picked: Numeral) -> list[Numeral]:
    """Return the earlier new numbers that open the reply as an answer, or have twice the question's words by them."""
    prompt, reply, _ = exchange
    if len(reply) > _MAX_CHARS or "=" in reply or len(parts := sentences(tidy(reply))) > _MAX_SENTENCES:
        return []
    clauses = [clause for part in parts for clause in _CLAUSE_END.split(part) if clause.strip()]
    if len(clauses) < 2 or SECOND_THOUGHTS.search(reply) or any(stated_answers(reply)):
        return []

    def gives_picked(text: str) -> bool:
        return any(number.value == picked.value for number in _asserted(text))

    own = list(filter(gives_picked, clauses))
    if len(parts) > 1 and not gives_picked(parts[0]):
        own = parts[1:]  # all of a later sentence speaks for its number
    opens_with_answer = _is_only_a_number(clauses[0])
    if not own or _is_a_step(own[-1], prompt) or (opens_with_answer and clauses[0] in own):
        return []
    enough = 2 * max(overlap(prompt, text) for text in own)
    better = clauses[:1] if opens_with_answer else []
    earlier = takewhile(lambda clause: not gives_picked(clause), clauses)
    better += [clause for clause in earlier if 0 < overlap(prompt, clause) >= enough]
    return [number for clause in better for number in _asserted(clause) if number.value not in prompt_values(prompt)]


def _is_a_step(text: str, prompt: str) -> bool:
    """Return whether the text draws a conclusion, or works with one of the question's numbers."""
    return bool(_CONCLUDES.search(text)) or any(number.value in prompt_values(prompt) for number in _asserted(text))


def _asserted(clause: str) -> list[Numeral]:
    return [number for number in numerals(clause) or spelled(clause) if not is_negated(clause, number.start)]


def _is_only_a_number(clause: str) -> bool:
    found = _asserted(rest := _LEAD_IN.sub("", clause))
    return bool(found) and is_bare(rest, found[0])
