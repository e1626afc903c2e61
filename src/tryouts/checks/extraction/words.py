"""Compare texts by the words that carry their meaning, whatever their endings and punctuation."""

import re
import unicodedata
from functools import lru_cache

UNSPACED = "぀-ヿ一-鿿가-힣"  # Chinese, Japanese and Korean, where a character stands in for a word
STOP_WORDS = frozenset(
    """a an the this that these those it its he she his her they their them i you your we our my me there here
    is are was were be been am has have had do does did will would can could should may might must s
    of in on at to for from with by as into after before about since because until when while though although if than
    and or but so then also too not no what which who whom whose where why how many much
    name give tell say write reply answer please only just one word""".split()  # noqa: SIM905
)
_IN_TITLES = frozenset("a an the of and in on at to for de del la le van von der".split())  # noqa: SIM905
WORD = re.compile(rf"[^\W\d_{UNSPACED}]+|[{UNSPACED}]")
_PUNCTUATION = {0xFF00 + code: 0x20 + code for code in range(1, 0x5F)} | str.maketrans(
    {
        "。": ". ",
        "、": ", ",
        "，": ", ",
        "：": ": ",
        "；": "; ",
        "！": "! ",
        "？": "? ",
        "（": " (",
        "）": ") ",
        "’": "'",
    }
    | dict.fromkeys("「」『』《》„", '"')
)


@lru_cache(maxsize=20_000)
def stem(word: str) -> str:
    """Strip a common suffix, so that "egg" and "eggs", or "use", "uses" and "used", compare equal."""
    return re.sub(r"(?<=\w\w)(?:ies|ing|e[sd]|[sey])$", "", word.lower())


def stems(text: str) -> set[str]:
    """Return the stems of the words in the text, without stop words."""
    return {stem(word) for word in WORD.findall(text.lower()) if word not in STOP_WORDS}


def is_sentence(text: str) -> bool:
    """Return whether the text says something that other words could say too, unlike a name, a title or a command."""
    if len(re.findall(f"[{UNSPACED}]", text)) >= 10 or text.endswith("。"):
        return True
    words = text.split()
    plain = [word for word in words[1:] if re.fullmatch(r"[^\W\d_][^\W\d_'’]*(?:['’]\w+)?[,.!?]?", word)]
    lower = [word for word in plain if word.islower() and word.strip(",.!?") not in _IN_TITLES]
    if text.endswith((".", "!", "?")) and len(words) > 2:
        return bool(lower)
    return len(words) > 3 and len(lower) > 1 and len(plain) >= len(words) - 2 and text.count(",") < len(words) / 3


def plain_punctuation(text: str) -> str:
    """Compose accents, and write East Asian punctuation and full-width letters as ASCII."""
    if text.isascii():
        return text
    text = re.sub(r"(?<=\d)，(?=\d{3})", ",", unicodedata.normalize("NFC", text))
    return re.sub(r" (?= |$)", "", text.translate(_PUNCTUATION)) if re.search("[’„-｝]", text) else text
