"""Find the answer that a free-form reply gives, apart from what it repeats, explains or guesses."""

import re
from collections.abc import Collection, Iterator

from tryouts import Case
from tryouts.kit.answers import clean_reply, has_second_thoughts, is_negated, sentences, stated_answers, without_latex

_END_CHARACTERS = 1500  # only this much of each end of a reply is read, which keeps a huge reply cheap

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
    r"|, followed by\b.*|(?<=est),? (?:and )?(?:followed by|ahead of|then|with|being|(?:is )?\w+er than)\b.*"
    r"|,? (?:after (?:you|being|it)|having|(?:moved|changed|rescheduled) from \w+$).*|\bfrom (?:the )?\w+(?= to )",
    re.IGNORECASE,
)


def without_prompt_echo(case: Case, reply: str) -> str:
    """Return what follows the reply's copy of the prompt or of its last question, or else the whole reply."""
    if len(reply) > 2 * _END_CHARACTERS:
        reply = f"{reply[:_END_CHARACTERS]}\n{reply[-_END_CHARACTERS:]}"
    reply = clean_reply(reply)
    question = sentences(case.prompt)[-1]
    for echo in (case.prompt, *([question] if question.endswith("?") else [])):
        if " ".join(echo.lower().split()) in " ".join(reply.lower().split()):
            before, *rest = re.split(r"\s+".join(map(re.escape, echo.split())), reply, maxsplit=1, flags=re.IGNORECASE)
            # An answer may also come first, and the question after it.
            return "".join(rest).strip() or without_copied_sentences(case, before)
    return reply


def without_copied_sentences(case: Case, text: str) -> str:
    said = {sentence.strip() for message in case.messages for sentence in sentences(message.text)}
    return "\n".join(sentence for sentence in sentences(text) if sentence.strip() not in said)


def is_babble(text: str) -> bool:
    """Return whether the text has more than two word pairs that English never has, such as "the is"."""
    faults = [match[0] for match in _NOT_ENGLISH.finditer(text[:2000])]
    # In a reply with no capitals at all, a sentence that starts in lower case is no fault.
    return sum(not text.islower() or fault[-2] not in ".?" for fault in faults) > 2


def without_markup(text: str) -> str:
    """Strip Markdown, quotes and LaTeX, and join a column of single words with commas."""
    text = re.sub(r"[*_`\"“”\[\]]|(?<!\w)'|'(?!\w)", "", _BULLET.sub("", without_latex(text).replace("’", "'")))
    text = re.sub(r"(?m)^ +| +$", "", text)
    return re.sub(r"(?m)^(\w+),?\n+(?=\w+[,.]?$)", r"\1, ", text)


def _word_lists(text: str) -> Iterator[tuple[list[str], re.Match[str]]]:
    """Yield the items and the match of each list of single words or numbers in the text."""
    return ((re.split(_SEPARATOR, run[0]), run) for run in _RUN.finditer(text))


def given_lists(case: Case) -> list[list[str]]:
    """Return the lists of three or more items that the conversation itself holds."""
    found = (items for message in case.messages for items, _ in _word_lists(without_markup(message.text).lower()))
    return [items for items in found if len(items) > 2]


def without_given_lists(case: Case, text: str) -> str:
    for items in given_lists(case):
        text = re.sub(rf"\b{_SEPARATOR.join(items)}\b", "…", text, flags=re.IGNORECASE)
    return text


def lists_in(text: str, known: Collection[str]) -> list[list[str]]:
    """Return each list, inline or bulleted, in which at least two items are numbers or `known` words."""

    def is_item(word: str) -> bool:
        return word in known or word.isdigit()

    def join_bullets(bullets: re.Match[str]) -> str:
        lines = [re.findall(r"\w+", without_markup(line)) for line in bullets[0].splitlines() if line.strip()]
        items = [[*filter(is_item, words)] or ["_".join(words)] for words in lines]
        if any(len(set(words)) > 1 for words in items):
            return bullets[0]
        return ", ".join(words[0] for words in items) + ".\n"

    text = re.sub(r"(?<=[\w.*])\s+\([^()]*\)", "", text)
    text = re.sub(rf"(?m)(?:{_BULLET.pattern}.*\n*){{2,}}", join_bullets, text.lower())
    text = re.sub(r"\b(?:the|an?) ", "", without_markup(text))
    text = re.sub(r"\b(\w++) (?=(\w++))", lambda m: f"{m[1]}, " if is_item(m[1]) and is_item(m[2]) else m[0], text)
    lists = []
    for items, run in _word_lists(text):
        # A comma also joins the list to the sentence around it: "In order, a, b, as you asked".
        leads_in = re.fullmatch(r"\w ", text[: run.start()][-2:]) or _NO_GUESS.fullmatch(items[0])
        items = items[1:] if leads_in and not is_item(items[0]) else items
        items = items[:-1] if re.match(r" \w", text[run.end() :]) and not is_item(items[-1]) else items
        if sum(map(is_item, items)) > 1:
            lists.append(items)
    return lists


def is_only_a_guess(text: str, answers: Collection[str]) -> bool:
    """Return whether every mention of an answer is within a list or beside an "or"."""
    listed = 0
    for items, run in _word_lists(text):
        guesses = {item for item in items if not _NO_GUESS.fullmatch(item)}
        two_numbers = run[0] == text.strip(" .\n") and sum(map(str.isdigit, items)) > 1
        if len(guesses) > 2 or two_numbers or (len(guesses) > 1 and " or " in run[0]):
            listed += len(names_in(run[0], answers, every=True))
    return 0 < listed == len(names_in(text, answers, every=True))


def names_in(text: str, names: Collection[str], *, every: bool = False) -> list[str]:
    """Return the names that the text mentions and does not deny, with repeats only if `every` is set."""
    forms = {name.lower() + plural: name.lower() for plural in ("es", "s", "") for name in names}
    words = (word for word in _WORD.finditer(text) if word[0].lower() in forms and not is_negated(text, word.start()))
    found = [forms[word[0].lower()] for word in words]
    return found if every else list(dict.fromkeys(found))


def chosen_names(text: str, names: Collection[str], cue: str = "") -> list[str]:
    """Return the names that the reply gives as its answer: several if it does not choose.

    An explicit answer wins, then the last clause that matches `cue`, then a conclusion, then the first mention.
    """
    for statement in stated_answers(text):
        if found := _names_in_main_clause(statement, names):
            return found
    text = _FORMERLY.sub("", text)
    mentions = [part for part in sentences(text) if names_in(part, names) and not part.rstrip().endswith("?")]
    if not mentions or guesses_in_turn(mentions, names):
        return names_in(" ".join(mentions), names)
    if has_second_thoughts(text.partition(mentions[0])[2]):
        mentions = mentions[-1:]
    for sentence in reversed(mentions if cue else []):
        for clause in reversed(re.split(r"[,;] (?:and |but |while )|; | while |(?<=\w) and (?=your |the )", sentence)):
            if re.search(cue, clause, re.IGNORECASE) and len(found := _names_in_main_clause(clause, names)) == 1:
                return names_in(sentence, names) if " or " in sentence else found
    if len(re.findall(r"\w+", mentions[-1])) == 1:  # a name on its own, after the working
        return names_in(mentions[-1], names)
    *before, conclusion = _CONCLUSION.split(mentions[-1])
    return _names_in_main_clause(conclusion if before and names_in(conclusion, names) else mentions[0], names)


def _names_in_main_clause(sentence: str, names: Collection[str]) -> list[str]:
    if re.search(r"(?i)\b(?:is|was)(?: not|n't) (?:the (?:answer|one|capital|\w+est)|right|correct|it)\b", sentence):
        return []
    found = names_in(sentence, names)
    return found if " or " in sentence else names_in(_EXPLANATION.sub("", sentence), names) or found


def guesses_in_turn(mentions: list[str], names: Collection[str]) -> bool:
    """Return whether two sentences differ only in the name that they give, as in "It is Rex. It is Tom"."""
    frames: dict[str, list[str]] = {}
    for sentence in mentions:
        found = names_in(sentence, names)
        frame = re.sub("|".join(map(re.escape, found)) + r"|\W|\bor\b", "", sentence.lower())
        if len(found) == 1 and frames.setdefault(frame, found) != found:
            return True
    return False
