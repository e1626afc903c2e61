"""Count sentences and words by rules that imitate the trained tokenizers of IFEval's reference grader."""

import re
from itertools import pairwise

_ABBREVIATION = re.compile(
    r"mrs?|ms|dr|prof|st|jr|sr|vs|v|inc|corp|co|ltd|bros|gen|col|lt|maj|sen|rep|ave|ft|ph\.d|[ap]\.m|u\.[skn]|u\.s\.a"
    r"|[ndl]\.[yca]|jan|feb|aug|sept?|oct|nov|dec"
)
_OPENER = re.compile(
    r"(?:The|This|These|There|It|He|They|I|In|If|But|Yet|So|Some|Most|Many|Both|When|While|Since|Even|Under|Among|"
    r"Although|Though|Despite|However|Meanwhile|Moreover|Instead|Indeed|Thus|Nevertheless|According)\b"
)
_STOP = re.compile(r"""(?:(?<![!?])[!?]++|(?<!\.)\.++)(?=[)";}\]*:@'({\[!?]|\s+\S)""")
_CLOSING = re.compile(r"""\s*["')\]}]+""")
_WORD_BEFORE = re.compile(r"""[^\s()"`{}\[\]:;&#*@'!?]*$""")
_WORD_BREAK = re.compile(r"""[\s;@#$%&?!*()\[\]{}<>"`«»“”‘’„]|[:,](?!\d)|--|\.{2,}""")
_TWO_WORDS = re.compile(
    r"(.+?)(n't|'(?:[smd]|ll|re|ve))\.?|(can)(not)\.?|(gon|wan)(na)|(got)(ta)|(gim|lem)(me)", re.IGNORECASE
)


def count_sentences(text: str) -> int:
    text = text.rstrip()
    ends = [stop.end() for stop in _STOP.finditer(text) if _ends_sentence(text, stop)]
    # Of several stops with no space between them, only the last counts.
    ends = [end for end, later in pairwise(ends) if any(map(str.isspace, text[end:later]))] + ends[-1:]
    closed = bool(ends and _CLOSING.fullmatch(text, ends[-1]))
    return len(ends) if closed else len(ends) + 1


def _ends_sentence(text: str, stop: re.Match[str]) -> bool:
    if stop[0][0] != ".":
        return True
    before = _WORD_BEFORE.search(text[max(0, stop.start() - 20) : stop.start()])
    word, after = before[0].lower() if before else "", text[stop.end() : stop.end() + 40].lstrip()
    if len(stop[0]) > 1 or _ABBREVIATION.fullmatch(word.rpartition("-")[2]):
        return bool(_OPENER.match(after))
    goes_on = after[:1].islower() or after.startswith(tuple(";:,.!?"))
    if len(word) == 1 and word.isalpha():  # an initial, unless it labels a line
        is_label = not text[max(0, stop.start() - 20) : stop.start() - 1].rpartition("\n")[2].strip()
        return not goes_on and (
            is_label or not (text[stop.start() - 1] + after[:1]).isupper() or bool(_OPENER.match(after))
        )
    return not (goes_on and re.fullmatch(r"-?[.,]?\d[\d,.-]*", word))


def count_capital_words(text: str) -> int:
    """Count the words in capitals. A hyphenated word counts once, and a contraction twice."""
    count = 0
    for word in _WORD_BREAK.split(text):
        if word == word.lower():
            continue
        pair = _TWO_WORDS.fullmatch(word)
        count += sum(part.isupper() for part in (pair.groups("") if pair else [word]))
    return count
