"""Decide whether a reply in plain sentences gives a phrase as its answer, or merely mentions it.

A mention counts only if the words beside it are accounted for: as grammar, or as words of the question. Any other
neighbour may change what is meant, as "Equatorial" does for "Guinea". The verdict is then None: rules cannot tell.
"""

import re
from collections.abc import Iterator
from itertools import islice, pairwise

from .answers import COURTESY, is_negated, last_question, overlap, sentences, takes_back
from .words import STOP_WORDS, UNSPACED, WORD, stem, stems

_MAX_MENTIONS = 100
_NEGATIVE = re.compile(
    r"\b(?:not|never|neither|cannot|whether|wrong|incorrect|(?<!no )doubt|used to|former(?:ly)?)\b|n't\b", re.IGNORECASE
)
_REFUTED = re.compile(
    r" (?:is|was|are)(?: not|n't) (?:the(?! only)|it|right|correct)\b| (?:is|was) (?:wrong|incorrect)\b"
)
_HEARSAY = re.compile(
    r"^if\b|\b(?:many|some|people|might|may|often|commonly) (?:\w+ ){0,2}(?:think|say|assume|believe|guess|mistake)",
    re.IGNORECASE,
)
_CLAUSE_END = re.compile(r"; |,? (?=as (?:many|some|people) )|,? (?:[Bb]ut|[Hh]owever,?|whereas|while|(?:al)?though) ")
_CONTRAST_FIRST = re.compile(r"^(?:While|Although|Though|Despite|Unlike) [^,]*, ")
_POINTS_TO_ANSWER = re.compile(
    r"(?:(?:so|thus|therefore|hence|actually|no|wait)\W+)*(?:it|that)(?:'s| is| was| (?:would|must|should) be) "
    r"(?:\w+ ){0,2}\w+$|(?:so|thus|therefore|hence)\b",
    re.IGNORECASE,
)
_BESIDE_THE_POINT = re.compile(
    r"(?:\b(?:near|(?:close|next|similar|compared) to|(?:north|south|east|west|outside)\w* of|far from|than|unlike"
    r"|(?<!looks )(?<!sounds )(?<!seems )like|ahead of|followed by|besides|between"
    r"|either|or|and|vs\.?)|, the \w+ of|(?:^|\bis |: )(?!equal|\w+ed )\w+ to|\w (?:after|before))"
    r" (?:the |an? )?$|/ ?$|, (?!which (?:is|are|was) $)(?:who|which|whose|where|as|because|an?) [^,]*$",
    re.IGNORECASE,
)
_PRONOUN = re.compile(r"(?:it|this|they)\b", re.IGNORECASE)
_PART_OF_A_NAME = re.compile(r"\b(?:new|old|(?:north|south|east|west)(?:ern)?|upper|lower|great|anti|non)[ -]$", re.I)
_ALTERNATIVE = re.compile(r"(?:, [^,]{1,30})?[,.]? ?\(?(?:or\b|/)|(?:, \w+)?,? and (?P<other>\w+)|, \w+, \w+$", re.I)


_LEADS_TO_A_NAME = re.compile(
    r"\w+(?:ly|ed|ing)|mount|mt|sir|dr|mrs?|president|maybe|perhaps|indeed|actually|now|still|known|think|believe|guess"
    r"|yes|sure|well|correct|final|option|get|means?|use|run|choose|pick|simply|always|both|all",
    re.IGNORECASE,
)
_YES, _NO = ("yes", "true"), ("no", "false")


def find_phrase(text: str, phrase: str, flags: int = re.IGNORECASE) -> Iterator[re.Match[str]]:
    """Yield each place where the phrase stands whole and is not denied."""
    matches = islice(re.finditer(whole(phrase), text, flags), _MAX_MENTIONS)
    return (hit for hit in matches if not is_negated(text, hit.start()) and not _REFUTED.match(text, hit.end()))


def whole(phrase: str, pattern: str | None = None) -> str:
    """Return a pattern for the phrase where it is no part of a longer token: 2.5, C++, AB-, a.json.bak or $10."""
    before = r"(?<![^\W_])(?<!\w[.@_])" if _has_word_boundary(phrase[0]) else ""
    after = r"(?![^\W_]|[+#]|(?<=[A-Z\d])[-−](?![\w-])|[.@_](?-i:[a-z\d]))" if _has_word_boundary(phrase[-1]) else ""
    before += r"(?<!\d,)(?<!\W-)(?<!^-)" if phrase[0].isdigit() else ""
    after += r"(?![,:]\d)" if phrase[-1].isdigit() else ""
    return before + (pattern or re.escape(phrase)) + after


def _has_word_boundary(character: str) -> bool:
    return character.isalnum() and not "⺀" <= character <= "힣"  # CJK is written without spaces


def answers_with(reply: str, phrase: str, prompt: str, flags: int = re.IGNORECASE) -> bool | None:
    """Return whether the reply's answer is the phrase. Its first claim counts, unless a later one overrides it."""
    if phrase.lower() in (*_YES, *_NO):
        return yes_or_no(reply, prompt) is (phrase.lower() in _YES)
    parts = final_sentences(reply, prompt)
    if any(re.match(r"or\b", part, re.IGNORECASE) for part in parts):
        return False
    phrase = re.sub(r"(?i)^(?:the|an?) (?=\w)", "", phrase)
    claims = [(claim, _asserts(claim, phrase, prompt, flags)) for part in parts for claim in split_claims(part)]
    claims = [(claim, right) for claim, right in claims if right is not False or not _NEGATIVE.search(claim)]
    if phrase[0].isupper() and any(right and f" {phrase}" in claim for claim, right in claims):
        claims = [(claim, right) for claim, right in claims if right or _names_another(claim, prompt)]
    if not claims:
        return False
    if _is_direct(claims[0][0]) or (claims[0][1] and overlap(prompt, claims[0][0])):
        return claims[0][1]
    last, right = claims[-1]
    if right and (_is_direct(last) or (_PRONOUN.match(last) and overlap(prompt, last))):
        return True
    rivals = [(claim, right) for claim, right in claims[1:] if right or not _PRONOUN.match(claim)]
    claim, right = max([claims[0], *rivals], key=lambda pair: overlap(prompt, pair[0]))
    if right is False and not stems(claim) - stems(prompt[-3000:]) and any(right for _, right in claims):
        return None  # that claim only repeats the question, so the answer may be in another
    return right


def yes_or_no(reply: str, prompt: str) -> bool | None:
    """Return True for a reply that says yes or true, False for no or false, and None for neither."""
    parts = _answer_sentences(reply, prompt)
    parts = [re.sub(r"^(?:(Nope)|Yep|Yeah)\b", lambda word: "No" if word[1] else "Yes", part) for part in parts]
    word = _stated_yes_or_no(parts) or _implied_yes_or_no(parts, prompt)
    return word in _YES if word else None


def final_sentences(reply: str, prompt: str) -> list[str]:
    """Return the sentences that may hold the answer: only the last, if the reply takes an earlier one back."""
    parts = _answer_sentences(reply, prompt)
    return parts[-1:] if any(map(takes_back, parts[1:])) else parts


def _answer_sentences(reply: str, prompt: str) -> list[str]:
    """Return the reply's sentences without markup, courtesies, questions and copies of the prompt."""
    text = re.sub(r":\s*\n\s*(?=[^\n]{1,60}(?:\n\n|$))", ": ", re.sub(r"[*`\"“”{}]", "", COURTESY.sub("", reply)))
    parts = (part.lstrip(" -•>#_").rstrip(" _") for part in sentences(text))
    kept = (part for part in parts if not part.endswith(("?", ":")) and not (part.count(" ") > 3 and part in prompt))
    return [part.rstrip(".!") for part in kept if any(map(str.isalnum, part))]


def split_claims(sentence: str) -> list[str]:
    """Split a sentence at words such as "but", leaving out what it only concedes or reports of others."""
    clauses = _CLAUSE_END.split(_CONTRAST_FIRST.sub("", sentence))
    return [clause for clause in clauses if clause and not _HEARSAY.search(clause)]


def _names_another(claim: str, prompt: str) -> bool:
    """Return whether the claim has a capitalised name that the prompt does not."""
    return bool(stems(" ".join(word for word in claim.split() if word[0].isupper())) - stems(prompt[-3000:]))


def _is_direct(claim: str) -> bool:
    """Return whether the claim is a direct answer, such as "Oslo", "It is Oslo" or "So the capital is Oslo"."""
    words = re.findall(r"\w+", claim.lower())
    return bool(_POINTS_TO_ANSWER.match(claim)) or (len(words) <= 2 and STOP_WORDS.isdisjoint(words))


def _asserts(claim: str, phrase: str, prompt: str, flags: int) -> bool | None:
    """Return whether the claim gives the phrase as an answer, and not in a denial, a comparison or a list."""
    given = stems(prompt[-3000:])
    for mention in find_phrase(claim, phrase, flags):
        before, after = claim[: mention.start()], claim[mention.end() :]
        aside = _BESIDE_THE_POINT.search(before[-40:]) and not re.search(r"\w \w+ \w+, and $", before)
        if aside or _NEGATIVE.search(before.rpartition(", ")[2]) or _PART_OF_A_NAME.search(before[-12:]):
            continue
        if _is_one_of_several(before, mention[0], after, given):
            return False
        own_clause = re.split(r"[,;(–—]| - | (?:and|because|which|as|since|so) |^ not \w", after)[0]
        if _NEGATIVE.search(own_clause) and not _NEGATIVE.search(last_question(prompt)):
            return None
        if len(STOP_WORDS.intersection(WORD.findall(f"{prompt[-3000:]} {claim}".lower()))) < 2:
            return stems(before + after) <= given or None  # in an unknown language, any word may be a denial
        return (_may_precede(before, mention[0], prompt) and _may_follow(before, mention[0], after, given)) or None
    return False


def _is_one_of_several(before: str, phrase: str, after: str, given: set[str]) -> bool:
    if other := _ALTERNATIVE.match(after):
        word = other["other"] or ""
        if word.lower() not in STOP_WORDS and not (word.islower() and before and phrase[0].isupper()):
            return True
    is_list = re.fullmatch(r"(?:\w+, )*", before) and re.fullmatch(r"(?:, \w+)*", after)
    return bool(is_list and not stems(before + after) <= given)


def _may_precede(before: str, phrase: str, prompt: str) -> bool:
    """Return whether the word before the phrase leaves its meaning alone, unlike "very" or "Papua"."""
    if not (preceding := re.search(rf"([{UNSPACED}]|[^\W\d_]+)[ -]$", before)):
        return True
    word = preceding[1]
    given = stems(prompt[-3000:])
    if word.lower() in STOP_WORDS or stem(word) in given or _LEADS_TO_A_NAME.fullmatch(word):
        return True
    if len(word) > 4 and any(other.startswith(word[:4].lower()) for other in given):  # "Japanese", asked of Japan
        return True
    if word.islower():  # a verb, or an adjective that describes a name but would narrow a noun
        return before.endswith(" ") and (not phrase[0].islower() or word.endswith("s"))
    is_first_name = phrase.istitle() and " " not in phrase and re.search(r"(?i)\bwho\b", last_question(prompt))
    return bool(is_first_name)


def _may_follow(before: str, phrase: str, after: str, given: set[str]) -> bool:
    """Return whether the word after the phrase leaves its meaning alone, unlike "City" after "Mexico"."""
    if not (following := re.match(rf"[ -]([{UNSPACED}]|[^\W\d_]+|\d+\b(?! \w))", after)):
        return True
    word = following[1]
    is_name = phrase[0].isupper() and (bool(before) or not word.isascii() or " " in after[1:])
    is_prose = word.islower() and after[0] == " " and (is_name or word.endswith(("s", "ed", "ly", "ing")))
    is_label = stems(phrase) <= given and bool(re.search(r"\b(?:an?|the) $", before))  # "a billing issue"
    starts_longer_name = word == "of" and phrase[0].isupper() and re.match(r" of (?:the )?[A-Z]", after)
    if starts_longer_name:
        return stems(after) <= given
    return is_prose or is_label or word in STOP_WORDS or stem(word) in given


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
    if not (parts and words) or _NEGATIVE.search(asked) or overlap(prompt, first := parts[0]) < 1:
        return ""
    if re.search(r"\b(?:whether|if|may|might|or)\b", first, re.IGNORECASE):
        return ""
    first = first.lower().replace("cannot", "can not")
    if any(is_negated(first, match.start()) for match in re.finditer(words[-1], first)):
        return "no"
    return "yes" if sorted(re.findall(r"\w+", first)) == sorted(re.findall(r"\w+", asked.lower())) else ""
