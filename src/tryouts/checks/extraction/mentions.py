"""Decide whether one claim gives a phrase as its answer, or merely mentions it.

A mention counts only if what stands around it is accounted for, as grammar or as words of the question. Any other
neighbour may change what is meant, as "Equatorial" does for "Guinea". The verdict is then None: rules cannot tell.
"""

import re
from collections.abc import Iterator

from .answers import is_negated
from .questions import last_question, prompt_stems
from .words import STOP_WORDS, UNSPACED, WORD, stem, stems

_MAX_MENTIONS = 100
NEGATIVE = re.compile(
    r"\b(?:not|never|neither|cannot|whether|wrong(?:ly)?|incorrect(?:ly)?|mistaken(?:ly)?|myth|false"
    r"|(?<!no )doubt|used to|former(?:ly)?)\b|n't\b",
    re.IGNORECASE,
)
_REFUTED = re.compile(
    r" (?:is|was|are)(?: not|n't) (?:the(?! only)|it|right|correct)\b| (?:is|was) (?:wrong|incorrect)\b"
)
_BESIDE_THE_POINT = re.compile(
    r"(?:\b(?:near|(?:close|next|similar|compared) to|(?:north|south|east|west|outside)\w* of|far from|than|unlike"
    r"|(?<!looks )(?<!sounds )(?<!seems )like|ahead of|followed by|besides|between"
    r"|either|or|and|vs\.?)|, the \w+ of|(?:^|\bis |: )(?!equal|\w+ed )\w+ to|\w (?:after|before))"
    r" (?:the |an? )?$|/ ?$|, (?!which (?:is|are|was) $)(?:who|which|whose|where|as|because|an?) [^,]*$",
    re.IGNORECASE,
)
_PART_OF_A_NAME = re.compile(r"\b(?:new|old|(?:north|south|east|west)(?:ern)?|upper|lower|great|anti|non)[ -]$", re.I)
_ALTERNATIVE = re.compile(r"(?:, [^,]{1,30})?[,.]? ?\(?(?:\bor\b|/)|(?:, \w+)?,? and (?P<other>\w+)|, \w+, \w+$", re.I)
_LEADS_TO_A_NAME = re.compile(
    r"\w+(?:ly|ed|ing)|mount|mt|sir|dr|mrs?|president|maybe|perhaps|indeed|actually|now|still|known|think|believe|guess"
    r"|yes|sure|well|correct|final|option|get|means?|use|run|choose|pick|simply|always|both|all",
    re.IGNORECASE,
)
_JOINED_BEFORE = re.compile(r"(?<=[^\W_])|(?<=\w[.@_])|(?:(?<=\d,)|(?<=\W-)|(?<=^-))(?=\d)")
_JOINED_AFTER = re.compile(r"[^\W_]|[+#]|(?<=[A-Z\d])[-−](?![\w-])|[.@_][a-z\d]|(?<=\d)[,:]\d")
_GOVERNED = re.compile(r"(\w+) (?:of|that|with|against|from)(?: the| an?)? $|(\w+) that [^,]*$")
_INTRODUCES = re.compile(
    r"city|town|village|state|country|island|name|age|year|form|type|kind|consists?|made|composed|comes?|think|believe"
    r"|(?:say|state|show|suggest|indicate|mention|mean|feel|conclude|know|see|confirm)(?:s|e?d)?"
    r"|said|\w+ed|result|go|work|doubt"
)
_DETAIL = re.compile(r", (?P<participle>\w+(?:ed|ing))\b[^,]*$|,? (?:for|with|under|over|against) $")
_LEADING_NAME = re.compile(r"(?:^(?:The )?|\b(?:by|is|was) )([A-ZÀ-Þ]\w+)")
_NAME = re.compile(r"(?P<before>\S+) (?P<name>[A-ZÀ-ÞА-Я][^\W\d_]{2,})")


def find_phrase(text: str, phrase: str, *, case_sensitive: bool = False) -> Iterator[tuple[int, int]]:
    """Yield the start and end of each place where the phrase stands whole and is not denied."""
    for start, end in occurrences(text, phrase, case_sensitive=case_sensitive):
        if not is_negated(text, start) and not _REFUTED.match(text, end):
            yield start, end


def occurrences(text: str, phrase: str, *, case_sensitive: bool = False) -> Iterator[tuple[int, int]]:
    """Yield the start and end of each place where the phrase stands whole."""
    # İ is the one letter whose lower case is longer, which would shift all that follows.
    searched, sought = (part if case_sensitive else part.replace("İ", "i").lower() for part in (text, phrase))
    start = -1
    for _ in range(_MAX_MENTIONS):
        if (start := searched.find(sought, start + 1)) < 0:
            return
        if stands_whole(text, start, start + len(sought)):
            yield start, start + len(sought)


def stands_whole(text: str, start: int, end: int) -> bool:
    """Return whether this part of the text is no part of a longer token, such as 2.5, C++, AB- or a.json.bak."""
    is_open_before = _has_word_boundary(text[start]) and _JOINED_BEFORE.match(text, start)
    return not is_open_before and not (_has_word_boundary(text[end - 1]) and _JOINED_AFTER.match(text, end))


def _has_word_boundary(character: str) -> bool:
    return character.isalnum() and not "⺀" <= character <= "힣"  # CJK is written without spaces


def asserts(claim: str, phrase: str, prompt: str, *, case_sensitive: bool) -> bool | None:
    """Return whether the claim gives the phrase as an answer, and not in a denial, a comparison or a list."""
    given = prompt_stems(prompt)
    for start, end in find_phrase(claim, phrase, case_sensitive=case_sensitive):
        before, mention, after = claim[:start], claim[start:end], claim[end:]
        aside = _BESIDE_THE_POINT.search(before[-40:]) and not re.search(r"\w \w+ \w+, and $", before)
        if aside or NEGATIVE.search(before.rpartition(", ")[2]) or _PART_OF_A_NAME.search(before[-12:]):
            continue
        if _is_one_of_several(before, mention, after, given):
            # "An economist and professor" and "Ottawa, Ontario" may each be one answer.
            is_open = re.match(r" and [a-z]", after) if before else re.fullmatch(r", [A-Z]\w+", after)
            return None if is_open else False
        if (
            _is_subordinate(before, given)
            or _has_another_subject(before, given)
            or (phrase[0].isupper() and (_has_a_rival(before, after, given) or _follows_a_name(before, given)))
        ):
            return None
        own_clause = re.split(r"[,;(–—]| - | (?:and|because|which|as|since|so) |^ not \w", after)[0]
        if NEGATIVE.search(own_clause) and not NEGATIVE.search(last_question(prompt)):
            return None
        if len(STOP_WORDS.intersection(WORD.findall(f"{prompt[-3000:]} {claim}".lower()))) < 2:
            return stems(before + after) <= given or None  # in an unknown language, any word may be a denial
        return (_may_precede(before, mention, prompt) and _may_follow(before, mention, after, given)) or None
    return False


def _is_one_of_several(before: str, phrase: str, after: str, given: set[str]) -> bool:
    """Return whether the phrase is only one item of a list, or one of two alternatives."""
    if other := _ALTERNATIVE.match(after):
        word = other["other"] or ""
        if word.lower() not in STOP_WORDS and not (word.islower() and before and phrase[0].isupper()):
            return True
    if phrase.count(",") > 1:  # a listing, which one more item of its kind makes another
        items = (re.search(r"(\w+), ?$", before), re.match(r",? ?(?:and )?(\w+)(?:,|$)", after))
        if any(item and (item[1].isdigit() or stems(item[1]) & given) for item in items):
            return True
    is_list = re.fullmatch(r"(?:\w+, )*", before) and re.fullmatch(r"(?:, \w+)*", after)
    return bool(is_list and not stems(before + after) <= given)


def _is_subordinate(before: str, given: set[str]) -> bool:
    """Return whether the phrase hangs on a word that is not accounted for, as in "a rival of Cervantes"."""
    head = (found := _GOVERNED.search(before[-80:])) and (found[1] or found[2]).lower()
    return bool(head and head not in STOP_WORDS and not _is_given(head, given) and not _INTRODUCES.fullmatch(head))


def _has_another_subject(before: str, given: set[str]) -> bool:
    """Return whether the clause says much that is new before it comes to the phrase, as "Croatia beat France" does."""
    clause = re.split(r"[,:(]|\b(?:so|and|because)\b", before)[-1]
    # What follows a linking word only describes the phrase, as in "was written by the American author".
    linked = re.match(r".*\b(?:is|are|was|were|be|in|at|by|the|an?) |(?= ?(?:[A-Z]\w+ )*$)", clause)
    words = re.findall(rf"[^\W\d_{UNSPACED}]{{3,}}", linked[0] if linked else clause)
    new = [word for word in words if not _is_accounted_for(word, given) and not _INTRODUCES.fullmatch(word.lower())]
    opens_with_a_name = bool(new) and clause.lstrip().startswith(new[0]) and new[0].istitle() and new[0][-1] != "s"
    return len(new) > 2 if linked else len(new) > 1 or opens_with_a_name


def _has_a_rival(before: str, after: str, given: set[str]) -> bool:
    """Return whether the claim has a new name that stands where an answer could, and not as in "in Norway"."""
    after = re.split(r"[(:–—]| - |\b(?:which|who|whose|where|because|with|as)\b", after)[0]
    for found in (*_NAME.finditer(before.rstrip().rpartition(" ")[0]), *_NAME.finditer(after)):
        lead = found["before"].strip(",")
        is_placed = lead[:1].isupper() or lead in STOP_WORDS - {"is", "was", "then", "also"} or lead.endswith("ed")
        if lead and not is_placed and not _is_given(found["name"], given) and not re.match(r"near|like|than", lead):
            return True
    return False


def _follows_a_name(before: str, given: set[str]) -> bool:
    """Return whether the phrase is only a detail about a new name, as in "Raphael, working under Leonardo"."""
    if not (detail := _DETAIL.search(before[-80:])) or _is_given(detail["participle"] or "", given):
        return False
    names = _LEADING_NAME.findall(before.removesuffix(detail[0]))
    return any(not _is_accounted_for(name, given) for name in names)


def _is_accounted_for(word: str, given: set[str]) -> bool:
    return word.lower() in STOP_WORDS or _is_given(word, given) or bool(_LEADS_TO_A_NAME.fullmatch(word))


def _is_given(word: str, given: set[str]) -> bool:
    """Return whether the prompt has the word or a relative of it, such as "Japan" for "Japanese"."""
    return stem(word) in given or (len(word) > 4 and any(other.startswith(word[:4].lower()) for other in given))


def _may_precede(before: str, phrase: str, prompt: str) -> bool:
    """Return whether the word before the phrase leaves its meaning alone, unlike "very" or "Papua"."""
    if not (preceding := re.search(rf"([{UNSPACED}]|[^\W\d_]+)[ -]$", before)):
        return True
    word = preceding[1]
    if _is_accounted_for(word, prompt_stems(prompt)):
        return True
    if word.islower():  # a verb, or an adjective that describes a name but would narrow a noun
        return before.endswith(" ") and (not phrase[0].islower() or word.endswith("s"))
    is_first_name = phrase.istitle() and " " not in phrase and re.search(r"(?i)\bwho\b", last_question(prompt))
    return bool(is_first_name)


def _may_follow(before: str, phrase: str, after: str, given: set[str]) -> bool:
    """Return whether the word after the phrase leaves its meaning alone, unlike "City" after "Mexico"."""
    if before.endswith(", ") and re.match(r"'s [a-z]", after):  # as in "Max Planck, Einstein's mentor"
        return False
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
