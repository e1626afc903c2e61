"""Decide whether a reply in plain sentences gives a phrase as its answer, by weighing its claims."""

import re

from .answers import COURTESY, sentences, takes_back
from .mentions import NEGATIVE, asserts
from .questions import last_question, overlap, prompt_stems
from .words import STOP_WORDS, stems

_HEARSAY = re.compile(
    r"^if\b|\b(?:many|some|people|might|may|often|commonly) (?:\w+ ){0,2}(?:think|say|assume|believe|guess|mistake)",
    re.IGNORECASE,
)
_CLAUSE_END = re.compile(
    r" ?; |,? (?=as (?:many|some|people) )|(?<!anything),? (?:[Bb]ut|[Hh]owever,?|whereas|while|(?:al)?though) "
)
_CONTRAST_FIRST = re.compile(
    r"^(?:While|Although|Though|Despite|Unlike) [^,]*, |^(?:At first|Initially|Normally|On the surface)\b.*? but "
)
_POINTS_TO_ANSWER = re.compile(
    r"(?:(?:so|thus|therefore|hence|actually|no|wait)\W+)*(?:it|that)(?:'s| is| was| (?:would|must|should) be) "
    r"(?:\w+ ){0,2}\w+$|(?:so|thus|therefore|hence)\b",
    re.IGNORECASE,
)
_AT_PRESENT = re.compile(r"(?:(?:it|that)(?:'s| is) )?(?:now(?:adays)?|today|currently)\b", re.IGNORECASE)
_PRONOUN = re.compile(r"(?:it|this|they)\b", re.IGNORECASE)
_ABBREVIATION = re.compile(r"\b(Mt|St|Dr|Mrs?|Ms|Jr|Prof|[A-Z](?=\. [A-Z]))\.")
_MARKUP = re.compile(r"[*`\"“”{}]")


def answers_with(reply: str, phrase: str, prompt: str, *, case_sensitive: bool = False) -> bool | None:
    """Return whether the reply's answer is the phrase. Its first claim counts, unless a later one overrides it."""
    parts = final_sentences(reply, prompt)
    if any(re.match(r"or\b", part, re.IGNORECASE) for part in parts):
        return False
    phrase = re.sub(r"(?i)^(?:the|an?) (?=\w)", "", _plain(phrase).strip()) or phrase
    if phrase.isupper() and len(phrase) <= 3 and len(parts[0].split() if parts else ()) > 2:
        case_sensitive = True  # "US" is not "us"
    made = (claim for part in parts for claim in split_claims(part))
    claims = [(claim, asserts(claim, phrase, prompt, case_sensitive=case_sensitive)) for claim in made]
    claims = [(claim, right) for claim, right in claims if right is not False or not NEGATIVE.search(claim)]
    if phrase[0].isupper() and any(right and f" {phrase}" in claim for claim, right in claims):
        claims = [(claim, right) for claim, right in claims if right or _names_another(claim, prompt)]
    if not claims:
        return False
    if claims[0][1] and re.search(r"\b(?:was|were)\b", claims[0][0]):
        later = (claim for claim, right in claims[1:] if right is False and _AT_PRESENT.match(claim))
        if any(_names_another(claim, prompt) for claim in later) and " was " not in last_question(prompt):
            return None  # it was so once
    if _is_direct(claims[0][0]) or (claims[0][1] and overlap(prompt, claims[0][0])):
        return claims[0][1]
    last, right = claims[-1]
    if right and (_is_direct(last) or (_PRONOUN.match(last) and overlap(prompt, last))):
        return True
    rivals = [(claim, right) for claim, right in claims[1:] if right or not _PRONOUN.match(claim)]
    claim, right = max([claims[0], *rivals], key=lambda pair: overlap(prompt, pair[0]))
    if right is False and not stems(claim) - prompt_stems(prompt) and any(right for _, right in claims):
        return None  # that claim only repeats the question, so the answer may be in another
    # Another claim names something else, and answers the question as well as this one does.
    others = (other for other, verdict in claims if verdict is False and _names_another(other, prompt))
    is_contested = any(overlap(prompt, other) >= min(0.5, overlap(prompt, claim)) for other in others)
    return None if right and phrase[0].isupper() and is_contested else right


def final_sentences(reply: str, prompt: str) -> list[str]:
    """Return the sentences that may hold the answer: only the last, if the reply takes an earlier one back."""
    parts = _answer_sentences(reply, prompt)
    return parts[-1:] if any(map(takes_back, parts[1:])) else parts


def _answer_sentences(reply: str, prompt: str) -> list[str]:
    """Return the reply's sentences without markup, courtesies, questions and copies of the prompt."""
    text = re.sub(r":\s*\n\s*(?=[^\n]{1,60}(?:\n\n|$))", ": ", _plain(COURTESY.sub("", reply)))
    parts = (part.lstrip(" -•>#_").rstrip(" _") for part in sentences(text))
    kept = (part for part in parts if not part.endswith(("?", ":")) and not _is_an_echo(part, prompt))
    return [part.rstrip(".!") for part in kept if any(map(str.isalnum, part))]


def _plain(text: str) -> str:
    """Remove markup, and the full stops that end no sentence. Dashes become hyphens."""
    text = re.sub(r"\b(?:[A-Z]\. ?){2,}", lambda initials: re.sub(r"\W", "", initials[0]) + " ", _MARKUP.sub("", text))
    return re.sub(r"(?<=\w)[–‑](?=\w)", "-", _ABBREVIATION.sub(r"\1", text).replace("Saint ", "St ")).replace("  ", " ")


def _is_an_echo(sentence: str, prompt: str) -> bool:
    """Return whether the sentence is copied from the prompt, and is not the one of a passage that answers it."""
    if sentence.count(" ") <= 3 or sentence not in prompt:
        return False
    return sentence.rstrip(".") in last_question(prompt) or overlap(prompt, sentence) < 0.5


def split_claims(sentence: str) -> list[str]:
    """Split a sentence at words such as "but", leaving out what it only concedes or reports of others."""
    clauses = _CLAUSE_END.split(_CONTRAST_FIRST.sub("", sentence))
    return [clause for clause in clauses if clause and not _HEARSAY.search(clause)]


def _names_another(claim: str, prompt: str) -> bool:
    """Return whether the claim has a capitalised name that the prompt does not."""
    return bool(stems(" ".join(word for word in claim.split() if word[0].isupper())) - prompt_stems(prompt))


def _is_direct(claim: str) -> bool:
    """Return whether the claim is a direct answer, such as "Oslo", "It is Oslo" or "So the capital is Oslo"."""
    words = re.findall(r"\w+", claim.lower())
    return bool(_POINTS_TO_ANSWER.match(claim)) or (len(words) <= 2 and STOP_WORDS.isdisjoint(words))
