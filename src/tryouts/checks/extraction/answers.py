"""Find where a reply states its answer, as against what it only mentions, denies or takes back."""

import re
from collections.abc import Iterator
from itertools import islice

TAIL = 120  # characters: about one sentence
_MAX_STATEMENT_CHARS = 400
_MAX_STATEMENTS = 40

ANSWER_MARKER = re.compile(
    r"""
    (?P<box> \\(?:boxed|fbox)\s*\{ )
    | \b(?:change|changing|switch|revise)[ ]my[ ]answer[ ]to
    | "(?:choice|option|result)":
    | <answer> | <\|begin_of_box\|>
    | ^[ ]?\#{4}(?=[ ]?[-−$]?\d[\d,./]*[ ]?$)
    | (?<!incorrect[ ])(?<!wrong[ ])
      \b(?: answer | (?:correct|best|right|final)[ ](?:option|choice|result|letter|statement) )
      (?: [*_"'\s]{0,4}[:=：]
        | (?:[ ](?:to|for|here|in)\b[^.:\n]{0,80}?)?[*_]*[ ](?:is|would[ ]be|should[ ]be|must[ ]be|will[ ]be)\b
          (?![*_]*[ ](?:not|incorrect|wrong)\b)[*_]*[ ]?:?
        | [*_]*[ ]?$ )
    """,
    re.IGNORECASE | re.VERBOSE | re.MULTILINE,
)
# Every marker holds one of these, which are twenty times quicker to look for.
_MARKER_WORDS = ("answer", "box", "####", "option", "choice", "result", "letter", "statement")
_WRAPPER = re.compile(r"\\(?:text|textbf|textit|textrm|mathrm|mathbf|operatorname|boxed|fbox)\s*\{([^{}]*)\}")
_MATH_DELIMITER = re.compile(r"\\[\[\]()]|\\(?:left|right|displaystyle)\b|\$\$")
SENTENCE_END = re.compile(r"(?<=[.!?])[*_\"”]*\s+|\n+")
_DENIAL = re.compile(
    r"(?:\bnot|n['’]t|\bnever|\bneither|\bnor|\brather than|\binstead of|\bexcept|≠|!="
    r"|\brul(?:es?|ed|ing) out|\banything but|\bwhether it is|\bwrongly (?:pick|choose)"
    r"|\b(?:might|may) (?:think|guess) (?:the answer|it) is|\b(?:no|without)(?= (?:an? )?$))"
    r"(?: (?:be|equal|to|a|an|the|in|option|choice|exactly|quite|really))*[\s*_\"'(]*$",
    re.IGNORECASE,
)
SECOND_THOUGHTS = re.compile(
    r"\b(?:wait|actually|sorry|correction|mistake|oops|hmm+|second thought|just kidding|scratch that"
    r"|let me (?:re|check|double|verify))",
    re.IGNORECASE,
)
_WITHDRAWAL = re.compile(
    r"\b(?:correction|(?:my|made a) mistake|should be|recompute|recalculate|I (?:meant?|mis\w+|was wrong)"
    r"|(?:that|this)(?:['’]s| is| was) (?:wrong|incorrect|not right)|just kidding|scratch that)\b"
    r"|^\W*(?:no\W+\w|\w+\W+no[,.:!]|(?:wait|actually|sorry|oops)\W+it(?:['’]s| is)\b)",
    re.IGNORECASE,
)
_SUPPOSED = re.compile(
    r"\b(?:(?:(?:might|may|many|most|some|people) (?:think|say|guess|believe)|if|whether|(?:suppos|assum)(?:e|ing))"
    r"(?: that)?(?: the)?|common|tempting|naive)(?: \w+)? $",
    re.IGNORECASE,
)
_QUESTIONED = re.compile(r" ?[^\s?]{1,20}\? +(?:No|Not)\b")
_NOTE_IF = re.compile(r"Note\W+(?:that )?[Ii]f [^.\n]*$")
COUNTERFACTUAL = re.compile(r"\bIf [^.\n]*\b(?:had|were|meant|instead)\b[^.\n]*(?:\bwould|'d)\b")
# Words that start a remark on the main clause. The participles that are left out lead to a result instead.
_SIDE_CLAUSE = re.compile(
    r"(?<![,;])(?<! and)(?<! but)(?<! so)(?<! then)(?:, [a-z]+ (?:day|week|month|year)s?|,)? "
    r"(?:after|before|if|when|whereas|(?:al)?though|out of (?:the|his|her|its|their)|(?:up|down) from|instead of"
    r"|rather than|compared (?:to|with)|at(?= \d+ ?(?:°|atm\b)))\b"
    r"|, (?:with|an? \w+ of|(?!(?:leav|mak|giv|total|result|yield|equal|mean|add)|(?:\w+ ){1,4}to [$\d])\w+ing)\b"
)
_GOES_ON = re.compile(r"[;:=]|,(?! ?\d)|\b(?:and|but|so|then|total|is|are|will|would)\b")
COURTESY = re.compile(
    r"^(?:(?:(?:I['’]m (?:so )?sorry for|I apologi[sz]e for|(?:that['’]s a )?(?:good|great) question)[\w ]*[.!]"
    r"|(?:sure(?: thing)?|no problem|of course|certainly|absolutely|okay|hello|hi)[.!,])\s+)+",
    re.IGNORECASE,
)


def answer_markers(text: str) -> Iterator[re.Match[str]]:
    """Yield each marker such as "Answer:", last first. The tail is searched first, since that usually suffices."""
    if not any(map(text.casefold().__contains__, _MARKER_WORDS)):
        return
    last = list(ANSWER_MARKER.finditer(text, tail := max(0, len(text) - TAIL)))
    yield from reversed(last)
    if tail:
        yield from (marker for marker in reversed(list(ANSWER_MARKER.finditer(text))) if marker.start() < tail)


def stated_answers(text: str) -> Iterator[str]:
    """Yield the text after each "Answer:" or "the answer is", and in each LaTeX box, last first."""
    for marker in islice(answer_markers(text), _MAX_STATEMENTS):
        if _is_hypothetical(text, marker):
            continue
        rest = text[marker.end() : marker.end() + _MAX_STATEMENT_CHARS]
        if marker["box"]:
            line_start = text.rfind("\n", 0, marker.start()) + 1
            if re.search(r"\}[\s$\\)(]*or\b[\s$\\)(]*$", before := text[line_start : marker.start()][-80:]):
                yield without_latex(before[before.rfind("\\boxed") :] + marker[0] + rest)  # two boxes joined by "or"
            else:
                yield without_latex(up_to_closing_brace(rest))
        else:
            lines = without_latex(re.split(r"</answer>|<\|end_of_box", rest)[0]).splitlines()
            yield next((line.strip() for line in lines if line.strip(" *_:#`>$") and "```" not in line), "")


def last_stated(text: str) -> str:
    """Return the last answer that the text states, or ""."""
    return next(filter(None, stated_answers(text)), "")


def standing_answer(text: str) -> str:
    """Return the last stated answer, or the text that takes it back. Empty if the text states none."""
    stated = last_stated(text)
    return (stated and retraction(text, stated)) or stated


def _is_hypothetical(text: str, marker: re.Match[str]) -> bool:
    """Return whether the marker introduces what others would answer, or the answer to a different question."""
    start = max(0, marker.start() - TAIL)
    if _SUPPOSED.search(text, max(0, marker.start() - 40), marker.start()) or _QUESTIONED.match(text, marker.end()):
        return True
    is_aside = "would" in marker[0] and COUNTERFACTUAL.search(text, start, marker.end())
    is_aside = is_aside or _NOTE_IF.search(text, start, marker.start())
    return bool(is_aside and ANSWER_MARKER.search(text, 0, marker.start()))


def afterthought(text: str, statement: str) -> str:
    """Return the text from the first doubt ("Wait", "Actually") that follows the statement, or ""."""
    if (start := text.rfind(statement)) < 0 or not (end := SENTENCE_END.search(text, start)):
        return ""
    doubt = SECOND_THOUGHTS.search(text, end.end())
    return text[max(end.end(), doubt.start() - len("No, ")) :] if doubt else ""


def retraction(text: str, statement: str) -> str:
    """Return the text that takes the statement back, such as "Wait, it should be 12", or ""."""
    return after if takes_back(after := afterthought(text, statement)) else ""


def takes_back(text: str) -> bool:
    """Return whether the text withdraws an earlier answer."""
    return bool(SECOND_THOUGHTS.search(text) and _WITHDRAWAL.search(text))


def is_refusal(statement: str) -> bool:
    return bool(re.match(r"\W*(?:none|cannot|can['’]t|unknown|unclear)\b", statement, re.IGNORECASE))


def up_to_closing_brace(text: str) -> str:
    depth = 1
    for brace in re.finditer(r"[{}]", text):
        depth += 1 if brace[0] == "{" else -1
        if depth == 0:
            return text[: brace.start()]
    return text


def without_latex(text: str) -> str:
    """Remove LaTeX's maths delimiters and its wrappers for text, fonts and boxes, keeping what they hold."""
    if "\\" not in text and "$$" not in text:
        return text
    for _ in range(3):  # wrappers nest
        text = _WRAPPER.sub(r"\1", text)
    return _MATH_DELIMITER.sub(" ", text)


def sentences(text: str) -> list[str]:
    """Split text at line breaks and at the space after a full stop, ! or ?, leaving out blank parts."""
    return [sentence for sentence in SENTENCE_END.split(text) if sentence.strip()]


def before_side_clause(sentence: str) -> str:
    """Return the sentence without a closing remark that holds a figure, such as "after a $10 discount"."""
    for clause in islice(_SIDE_CLAUSE.finditer(sentence), _MAX_STATEMENTS):
        if re.search(r"\d", rest := sentence[clause.start() + 1 :]) and not _GOES_ON.search(rest):
            return sentence[: clause.start()]
    return sentence


def is_negated(text: str, position: int) -> bool:
    """Return whether the words just before `position` negate what stands there."""
    return bool(_DENIAL.search(text[max(0, position - 40) : position]))
