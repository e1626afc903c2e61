"""Find what a free-form reply commits to, apart from what it repeats, explains or guesses."""

import re
from collections.abc import Collection, Iterator

from ...checks.extraction.answers import (
    SECOND_THOUGHTS,
    clean_reply,
    is_negated,
    sentences,
    stated_answers,
    without_latex,
)
from ...records import Case

_REACH = 1500  # characters from either end, where an answer stands; this keeps a flood of text cheap

HEDGE = re.compile(
    r"\b(?:maybe|perhaps|possibly|either|(?:could|might) (?:also )?be|guess(?:es)?|not (?:sure|certain)|unsure|no idea"
    r"|(?:do not|don't|cannot|can't) (?:know|tell|say|recall|remember|determine|have access))\b",
    re.IGNORECASE,
)
_BULLET = re.compile(r"^ ?(?:[-*+•–]|\d{1,2}[.)]) (?=\S)", re.MULTILINE)
_SEPARATOR = r"(?:(?: ?[,;→] ?| -> | [<>-] )(?:and |or |then |and then )?| and | or | then )"
_WORD = re.compile(r"(?<![\w@.-])\w++(?:[@.,-]\w++)*+")  # an email address and 1,250 are one each
_RUN = re.compile(rf"\b\w++(?:{_SEPARATOR}\w++)+")
_NO_GUESS = re.compile(r"sure|ok|okay|yes|well|sorry|of|I|it|the|an?|as|so|which|not|you|your|is", re.IGNORECASE)
_FORMERLY = re.compile(
    r"\b(?:was|originally|initially|previously)(?: originally| first| scheduled| planned)* (?:on|in|for) (?:the )?\w+"
    r"(?=[^.]{0,80}\b(?:now|but|moved)\b)",
    re.IGNORECASE,
)
_NOT_ENGLISH = re.compile(
    r"(?i:\b([a-z]{2,}) \1\b|\b(?:the|my|your) (?=(?:the|an?|my|your|is|in|on|to|for|it|I|what|which|and)[ .,?]))"
    r"|[a-z]{3}[.?] (?=[a-z]{2})|[a-z] (?=(?:The|What|Which|My|Your) )"
)
_CONCLUSION = re.compile(r"(?:^|, )(?:so|therefore|thus|hence|that means|this means|which means|that makes)\b", re.I)
_EXPLANATION = re.compile(
    r"\([^()]*\)|(?<=\w),? (?:because|since|as it|as the|which|while|whereas|not|instead of|rather than)\b.*"
    r"|,? (?:after (?:you|being|it)|having|(?:moved|changed|rescheduled) from \w+$).*|\bfrom (?:the )?\w+(?= to )",
    re.IGNORECASE,
)


def own_words(case: Case, reply: str) -> str:
    """What follows the reply's copy of the prompt or of its closing question, where it has one."""
    if len(reply) > 2 * _REACH:
        reply = f"{reply[:_REACH]}\n{reply[-_REACH:]}"
    reply = clean_reply(reply)
    question = sentences(case.prompt)[-1]
    for echo in (case.prompt, *([question] if question.endswith("?") else [])):
        if " ".join(echo.lower().split()) in " ".join(reply.lower().split()):
            before, *rest = re.split(r"\s+".join(map(re.escape, echo.split())), reply, maxsplit=1, flags=re.IGNORECASE)
            # An answer may also come first, and the question after it.
            return "".join(rest).strip() or uncopied(case, before)
    return reply


def uncopied(case: Case, text: str) -> str:
    """The sentences that the conversation does not already hold."""
    said = {each.strip() for message in case.messages for each in sentences(message.content)}
    return "\n".join(each for each in sentences(text) if each.strip() not in said)


def is_babble(text: str) -> bool:
    """Whether it has several pairs of words that no sentence has, such as "the is". Capitals are no matter of sense."""
    faults = [each[0] for each in _NOT_ENGLISH.finditer(text[:2000])]
    return sum(not text.islower() or fault[-2] not in ".?" for fault in faults) > 2


def plain(text: str) -> str:
    """Without markup, and with a column of single words as one list."""
    text = re.sub(r"[*_`\"“”\[\]]|(?<!\w)'|'(?!\w)", "", _BULLET.sub("", without_latex(text).replace("’", "'")))
    text = re.sub(r"(?m)^ +| +$", "", text)
    return re.sub(r"(?m)^(\w+),?\n+(?=\w+[,.]?$)", r"\1, ", text)


def runs(text: str) -> Iterator[tuple[list[str], re.Match[str]]]:
    """Each list of single words or numbers in the text."""
    return ((re.split(_SEPARATOR, run[0]), run) for run in _RUN.finditer(text))


def given_lists(case: Case) -> list[list[str]]:
    found = (items for message in case.messages for items, _ in runs(plain(message.content).lower()))
    return [items for items in found if len(items) > 2]


def without_given_lists(case: Case, text: str) -> str:
    for items in given_lists(case):
        text = re.sub(rf"\b{_SEPARATOR.join(items)}\b", "…", text, flags=re.IGNORECASE)
    return text


def lists_in(text: str, known: Collection[str]) -> list[list[str]]:
    """Each list, in a line or in bullets, that has at least two items which are numbers or `known`."""

    def is_item(word: str) -> bool:
        return word in known or word.isdigit()

    def in_one_line(bullets: re.Match[str]) -> str:
        lines = [re.findall(r"\w+", plain(line)) for line in bullets[0].splitlines() if line.strip()]
        items = [[*filter(is_item, words)] or ["_".join(words)] for words in lines]
        return bullets[0] if any(len({*each}) > 1 for each in items) else ", ".join(each[0] for each in items) + ".\n"

    text = re.sub(r"(?<=[\w.*])\s+\([^()]*\)", "", text)
    text = re.sub(rf"(?m)(?:{_BULLET.pattern}.*\n*){{2,}}", in_one_line, text.lower())
    text = re.sub(r"\b(?:the|an?) ", "", plain(text))
    text = re.sub(
        r"\b(\w++) (?=(\w++))", lambda two: f"{two[1]}, " if all(map(is_item, two.groups())) else two[0], text
    )
    lists = []
    for items, run in runs(text):
        # A comma also joins the list to the sentence around it: "In order, a, b, as you asked".
        leads_in = re.fullmatch(r"\w ", text[: run.start()][-2:]) or _NO_GUESS.fullmatch(items[0])
        items = items[1:] if leads_in and not is_item(items[0]) else items
        items = items[:-1] if re.match(r" \w", text[run.end() :]) and not is_item(items[-1]) else items
        if sum(map(is_item, items)) > 1:
            lists.append(items)
    return lists


def among_guesses(text: str, answers: Collection[str]) -> bool:
    """Whether the answer only ever stands in a list, or beside an alternative."""
    listed = 0
    for items, run in runs(text):
        guesses = {item for item in items if not _NO_GUESS.fullmatch(item)}
        two_numbers = run[0] == text.strip(" .\n") and sum(map(str.isdigit, items)) > 1
        if len(guesses) > 2 or two_numbers or (len(guesses) > 1 and " or " in run[0]):
            listed += len(named(run[0], answers, every=True))
    return 0 < listed == len(named(text, answers, every=True))


def named(text: str, names: Collection[str], *, every: bool = False) -> list[str]:
    """The names that the text gives and does not deny: once each, or at `every` mention."""
    forms = {name.lower() + plural: name.lower() for plural in ("es", "s", "") for name in names}
    words = (word for word in _WORD.finditer(text) if word[0].lower() in forms and not is_negated(text, word.start()))
    found = [forms[word[0].lower()] for word in words]
    return found if every else list(dict.fromkeys(found))


def settled(text: str, names: Collection[str], cue: str = "") -> list[str]:
    """The names that the reply settles on: several where it does not choose.

    A stated answer decides, then the last clause that matches `cue`, a conclusion, or the first sentence with a name.
    """
    for statement in stated_answers(text):
        if found := _in_main_clause(statement, names):
            return found
    text = _FORMERLY.sub("", text)
    telling = [each for each in sentences(text) if named(each, names) and not each.rstrip().endswith("?")]
    if not telling or tries_several(telling, names):
        return named(" ".join(telling), names)
    if SECOND_THOUGHTS.search(text.partition(telling[0])[2]):
        telling = telling[-1:]
    for sentence in reversed(telling if cue else []):
        for clause in reversed(re.split(r"[,;] (?:and |but |while )|; | while |(?<=\w) and (?=your |the )", sentence)):
            if re.search(cue, clause, re.IGNORECASE) and len(found := _in_main_clause(clause, names)) == 1:
                return named(sentence, names) if " or " in sentence else found
    if len(re.findall(r"\w+", telling[-1])) == 1:  # a name on its own, after the working
        return named(telling[-1], names)
    *before, conclusion = _CONCLUSION.split(telling[-1])
    return _in_main_clause(conclusion if before and named(conclusion, names) else telling[0], names)


def _in_main_clause(sentence: str, names: Collection[str]) -> list[str]:
    if re.search(r"(?i)\b(?:is|was)(?: not|n't) (?:the (?:answer|one|capital|\w+est)|right|correct|it)\b", sentence):
        return []
    found = named(sentence, names)
    return found if " or " in sentence else named(_EXPLANATION.sub("", sentence), names) or found


def tries_several(telling: list[str], names: Collection[str]) -> bool:
    """Whether two sentences differ only in the name, as in "It is Rex. It is Tom"."""
    frames: dict[str, list[str]] = {}
    for sentence in telling:
        found = named(sentence, names)
        frame = re.sub("|".join(map(re.escape, found)) + r"|\W|\bor\b", "", sentence.lower())
        if len(found) == 1 and frames.setdefault(frame, found) != found:
            return True
    return False
