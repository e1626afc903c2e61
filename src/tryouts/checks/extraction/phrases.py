"""Whether a reply in plain sentences gives a phrase as its answer, and does not merely mention it."""

import re
from collections.abc import Iterator
from itertools import islice, pairwise

from .answers import COURTESY, LITTLE_WORDS, echo, is_negated, question, sentences, stem, stems, takes_back

_MOST_MENTIONS = 100
_POLAR = ("yes", "no", "true", "false")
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
_POINTS = re.compile(
    r"(?:(?:so|thus|therefore|hence|actually|no|wait)\W+)*(?:it|that)(?:'s| is| was| (?:would|must|should) be) "
    r"(?:\w+ ){0,2}\w+$|(?:so|thus|therefore|hence)\b",
    re.IGNORECASE,
)
_BESIDE_THE_POINT = re.compile(
    r"(?:\b(?:near|(?:close|next|similar|compared) to|(?:north|south|east|west|outside)\w* of|far from|than|unlike"
    r"|(?<!looks )(?<!sounds )(?<!seems )like|ahead of|followed by|besides|between"
    r"|either|or|and|vs\.?)|, the \w+ of|(?:\bis|:) (?!equal|\w+ed )\w+ to|\w (?:after|before))"
    r" (?:the |an? )?$|/ ?$|, (?!which (?:is|are|was) $)(?:who|which|whose|where|as|because|an?) [^,]*$",
    re.IGNORECASE,
)
_GOES_ON = re.compile(r"(?:it|this|they)\b", re.IGNORECASE)
_PART_OF_A_NAME = re.compile(r"\b(?:new|old|(?:north|south|east|west)(?:ern)?|upper|lower|great|anti|non)[ -]$", re.I)
_ALTERNATIVE = re.compile(r"(?:, [^,]{1,30})?[,.]? ?\(?(?:or\b|/)|(?:, \w+)?,? and (?P<other>\w+)|, \w+, \w+$", re.I)


def find(text: str, phrase: str, flags: int = re.IGNORECASE) -> Iterator[re.Match[str]]:
    """Where the phrase stands whole and is not denied. 5 is not in 2.5, nor C in C++."""
    left, right = (edge.isalnum() and not "⺀" <= edge <= "힣" for edge in (phrase[0], phrase[-1]))  # CJK has no edges
    before = r"(?<![^\W_])" * left + r"(?<!\d[.,])(?<!\W-)(?<!^-)" * phrase[0].isdigit()
    after = r"(?![^\W_]|\+\+|#)" * right + r"(?![.,]\d)" * phrase[-1].isdigit()
    matches = islice(re.finditer(before + re.escape(phrase) + after, text, flags), _MOST_MENTIONS)
    return (each for each in matches if not is_negated(text, each.start()) and not _REFUTED.match(text, each.end()))


def gives(reply: str, phrase: str, prompt: str, flags: int = re.IGNORECASE) -> bool:
    """The reply's first claim is its answer, unless a later one takes it back or speaks more to the question."""
    parts = _own_sentences(reply, prompt)
    if phrase.lower() in _POLAR:
        parts = [re.sub(r"^(?:(Nope)|Yep|Yeah)\b", lambda word: "No" if word[1] else "Yes", part) for part in parts]
        return (_verdict(parts) or _restated(parts, prompt)) == phrase.lower()
    if doubts := [index for index, part in enumerate(parts) if index and takes_back(part)]:
        parts = parts[doubts[-1] :][-1:]
    if any(re.match(r"Or\b", part) for part in parts):
        return False
    phrase = re.sub(r"(?i)^the (?=\w)", "", phrase)
    claims = [(claim, _asserts(claim, phrase, prompt, flags)) for part in parts for claim in _claims(part)]
    claims = [(claim, right) for claim, right in claims if right or not _NEGATIVE.search(claim)]
    if phrase[0].isupper() and any(right and f" {phrase}" in claim for claim, right in claims):
        claims = [(claim, right) for claim, right in claims if right or _names_another(claim, prompt)]
    if not claims:
        return False
    if _is_direct(claims[0][0]) or (claims[0][1] and echo(prompt, claims[0][0])):
        return claims[0][1]
    last, right = claims[-1]
    if right and (_is_direct(last) or (_GOES_ON.match(last) and echo(prompt, last))):
        return True
    rivals = [(claim, right) for claim, right in claims[1:] if right or not _GOES_ON.match(claim)]
    return max([claims[0], *rivals], key=lambda each: echo(prompt, each[0]))[1]


def _own_sentences(reply: str, prompt: str) -> list[str]:
    """Without markup, courtesies, questions and copies of the prompt."""
    text = re.sub(r":\s*\n\s*(?=[^\n]{1,60}(?:\n\n|$))", ": ", re.sub(r"[*`\"“”{}]", "", COURTESY.sub("", reply)))
    parts = (part.strip(" -•>#_") for part in sentences(text))
    kept = (part for part in parts if not part.endswith(("?", ":")) and not (part.count(" ") > 3 and part in prompt))
    return [part.rstrip(".!") for part in kept if any(map(str.isalnum, part))]


def _claims(sentence: str) -> list[str]:
    return [each for each in _CLAUSE_END.split(_CONTRAST_FIRST.sub("", sentence)) if each and not _HEARSAY.search(each)]


def _names_another(claim: str, prompt: str) -> bool:
    return bool(stems(" ".join(word for word in claim.split() if word[0].isupper())) - stems(prompt[-3000:]))


def _is_direct(claim: str) -> bool:
    """Such as "Oslo", "It is Oslo" or "So the capital is Oslo"."""
    words = re.findall(r"\w+", claim.lower())
    return bool(_POINTS.match(claim)) or (len(words) <= 2 and LITTLE_WORDS.isdisjoint(words))


def _asserts(claim: str, phrase: str, prompt: str, flags: int) -> bool:
    for mention in find(claim, phrase, flags):
        before, after = claim[: mention.start()], claim[mention.end() :]
        aside = _BESIDE_THE_POINT.search(before[-40:]) and not re.search(r"\w \w+ \w+, and $", before)
        if not (aside or _NEGATIVE.search(before.rpartition(", ")[2]) or _PART_OF_A_NAME.search(before[-12:])):
            return _stands_alone(before, mention[0], after, stems(prompt[-3000:]))
    return False


def _stands_alone(before: str, phrase: str, after: str, given: set[str]) -> bool:
    """False for one item of a list, and for the start of a longer name: "carbon dioxide", "Mexico City"."""
    if other := _ALTERNATIVE.match(after):
        word = other["other"] or ""
        if word.lower() not in LITTLE_WORDS and not (word.islower() and before and phrase[0].isupper()):
            return False
    if re.fullmatch(r"(?:\w+, )*", before) and re.fullmatch(r"(?:, \w+)*", after):
        return stems(before + after) <= given
    if not (following := re.match(r"[ -]([^\W\d_]+)", after)):
        return True
    word = following[1]
    is_name = phrase[0].isupper() and (bool(before) or not word.isascii() or " " in after[1:])
    is_prose = word.islower() and after[0] == " " and (is_name or word.endswith(("s", "ed", "ly", "ing")))
    is_label = stems(phrase) <= given and bool(re.search(r"\b(?:an?|the) $", before))  # "a billing issue"
    return is_prose or is_label or word in LITTLE_WORDS or stem(word) in given


def _verdict(parts: list[str]) -> str:
    """The last yes or no that opens the reply, draws its conclusion or takes an earlier one back."""
    word = rf"({'|'.join(_POLAR)})\b(?! (?:or|and|one|idea|clue|doubt|way)\b|/|,? I can(?:'t|not)? (?:answer|help|say))"
    opening = (
        rf"(?:.*(?:\bis|'s|:|, so,?) (?=\w+(?:$|[,;]| because)))?(?!no [a-z]+ ){word}|(no) (?=(?:it|they?|there|I)\b)"
    )
    found = [re.match(opening, part, re.IGNORECASE) for part in parts[:1]]
    later = rf"(?:(?:so|thus|therefore|hence|wait|actually|sorry)\W+)+{word}|{word}$"
    found += [re.match(later, part, re.IGNORECASE) for part in parts]
    # After a second thought, the next sentence opens the reply anew.
    anew = [after for before, after in pairwise(parts) if re.search(r"(?i)\b(?:wait|sorry|oops)$", before)]
    found += [re.match(opening, part, re.IGNORECASE) for part in anew]
    return next(((each[1] or each[2]).lower() for each in reversed(found) if each), "")


def _restated(parts: list[str], prompt: str) -> str:
    """Yes or no, where the reply opens with the question as a statement: "Penguins cannot fly"."""
    asked = question(prompt)
    words = [word for word in re.findall(r"[^\W\d_]+", asked.lower()) if word not in LITTLE_WORDS]
    if not (parts and words) or _NEGATIVE.search(asked) or echo(prompt, first := parts[0]) < 1:
        return ""
    if re.search(r"\b(?:whether|if|may|might|or)\b", first, re.IGNORECASE):
        return ""
    first = first.lower().replace("cannot", "can not")
    if any(is_negated(first, each.start()) for each in re.finditer(words[-1], first)):
        return "no"
    return "yes" if sorted(re.findall(r"\w+", first)) == sorted(re.findall(r"\w+", asked.lower())) else ""
