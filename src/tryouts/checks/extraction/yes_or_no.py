"""Read whether a reply says yes or no."""

import re
from itertools import pairwise
from typing import Literal

from .answers import is_negated, standing_answer
from .exchange import in_english
from .mentions import NEGATIVE
from .phrases import final_sentences
from .questions import last_question, overlap
from .words import STOP_WORDS

YES, NO = ("yes", "true"), ("no", "false")
_MAX_CHARS = 4000
_IN_OTHER_WORDS = {
    r"^(?:Nope|(?:Absolutely|Certainly|Definitely|Of course) not|Not at all|Incorrect)\b|\b(?:not|n't) true\b": "no",
    r"^(?:Yep|Yeah|Absolutely|Definitely|Indeed|Correct|No doubt(?: about it)?)(?=[,.:!]|$)": "yes",
}
_NO_ANSWER = re.compile(
    r"\b(?:know|idea|clue|depends|sure|unclear|uncertain|maybe|perhaps|sorry|help|answer|say|tell"
    r"|determine|or|and no)\b|/",
    re.IGNORECASE,
)


def meaning_of(value: str, prompt: str) -> Literal["yes", "no"] | None:
    """Return "yes" or "no" for a value that means so, in the prompt's language."""
    word = in_english(prompt, value).reply.lower() if " " not in value else ""
    return "yes" if word in YES else "no" if word in NO else None


def yes_or_no(reply: str, prompt: str) -> Literal["yes", "no", "neither"] | None:
    """Return what the reply says, with true as yes and false as no. None if rules cannot tell."""
    prompt, reply, _ = in_english(prompt, reply)
    reply = (standing_answer(reply) or reply)[:_MAX_CHARS]
    for pattern, word in _IN_OTHER_WORDS.items():
        reply = re.sub(pattern, f" {word}", reply.lstrip("* ")).replace("  ", " ").strip()
    parts = final_sentences(reply, prompt)
    if not (word := _stated_yes_or_no(parts) or _implied_yes_or_no(parts, prompt)):
        return "neither" if not parts or _NO_ANSWER.search(reply) else None
    is_yes = word in YES
    return None if _goes_against(is_yes, parts, prompt) else "yes" if is_yes else "no"


def _goes_against(is_yes: bool, parts: list[str], prompt: str) -> bool:
    """Return whether a reply that opens with its yes or no goes on to say the opposite."""
    opening = re.match(r"(?i)(yes|no|true|false)\b\W*(.*)", ". ".join(parts))
    if not opening or (opening[1].lower() in YES) != is_yes or NEGATIVE.search(asked := last_question(prompt)):
        return False
    if re.match(r"(?i)(?:no|not|yes)\b(?: ?[,.]|$)", rest := opening[2]) and rest.lower().startswith("n") == is_yes:
        return True
    if is_yes:  # a clause denies the question's last word
        last = [word for word in re.findall(r"[^\W\d_]+", asked.lower()) if word not in STOP_WORDS][-1:]
        denial = rf"(?:\bnot|n't|\bcannot|\bnever) (?:\w+ ){{0,3}}{last[0]}" if last else "$^"
        return bool(re.search(denial, rest.lower()))
    return _implied_yes_or_no(rest.split(". "), prompt) == "yes"


def _stated_yes_or_no(parts: list[str]) -> str:
    """Return the last yes, no, true or false that opens the reply, concludes it or corrects it, or ""."""
    word = r"(yes|no|true|false)\b(?! (?:or|and|one|idea|clue|doubt|way)\b|/|,? I can(?:'t|not)? (?:answer|help|say))"
    opening = (
        rf"(?:.*(?:\bis|'s|:|, so,?) (?=\w+(?:$|[,;]| because)))?(?!no [a-z]+ ){word}|(no) (?=(?:it|they?|there|I)\b)"
    )
    found = [re.match(opening, part, re.IGNORECASE) for part in parts[:1]]
    later = rf"(?:(?:so|thus|therefore|hence|wait|actually|sorry)\W+)+{word}|{word}$"
    found += [re.match(later, part, re.IGNORECASE) for part in parts]
    # After a second thought, the next sentence opens the reply anew.
    anew = [after for before, after in pairwise(parts) if re.search(r"(?i)\b(?:wait|sorry|oops)$", before)]
    found += [re.match(opening, part, re.IGNORECASE) for part in anew]
    return next(((match[1] or match[2]).lower() for match in reversed(found) if match), "")


def _implied_yes_or_no(parts: list[str], prompt: str) -> str:
    """Return "yes" or "no" if the reply opens by restating the question ("Penguins cannot fly"), or ""."""
    asked = last_question(prompt)
    words = [word for word in re.findall(r"[^\W\d_]+", asked.lower()) if word not in STOP_WORDS]
    if not (parts and words) or NEGATIVE.search(asked) or overlap(prompt, first := parts[0]) < 1:
        return ""
    if re.search(r"\b(?:whether|if|may|might|or)\b", first, re.IGNORECASE):
        return ""
    first = first.lower().replace("cannot", "can not")
    if any(is_negated(first, match.start()) for match in re.finditer(words[-1], first)):
        return "no"
    return "yes" if sorted(re.findall(r"\w+", first)) == sorted(re.findall(r"\w+", asked.lower())) else ""
