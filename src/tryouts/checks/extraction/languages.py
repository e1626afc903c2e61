"""Let the English rules read other languages, by putting English in place of the words that those rules look for.

"Die Antwort ist nicht Oslo, sondern Bergen" becomes "the answer is not Oslo, but Bergen".
"""

import re
import tomllib
from collections.abc import Iterable
from functools import cache, cached_property
from importlib.resources import files
from itertools import pairwise

from .words import STOP_WORDS, UNSPACED

_SAMPLE = 400  # characters at each end of a text, which are enough to tell its language
_SCRIPTS = {"ko": re.compile("[가-힣]"), "ja": re.compile("[ぁ-ヿ]"), "zh": re.compile("[一-鿿]")}
_SHARED = frozenset(  # words of both English and another language, which say less about a text than others do
    """a i in is of was no so also me do as her he am on an to s be by will my we war die hat den son sin con per car
    pour met van men door want fait el la le de del los""".split()  # noqa: SIM905
)
# Many languages answer a question with its verb alone, and have one word for "no" and "not".
_BARE_NO = re.compile(r"(?:^|(?<=[.:\n]))[ *]*(?:is )?not(?= ?[,.!*]|$)", re.MULTILINE)
_BARE_YES = re.compile(r"^[ *]*(?:is|can|has)(?= ?[,.!*]|$)")
_ADJECTIVE_AFTER = re.compile(r"\b(answer|option) (correct|final)\b")


class Language:
    """A language of `glossary.toml`, by its code."""

    def __init__(self, code: str, glossary: dict[str, str]) -> None:
        self.code = code
        self.english = {form: english for english, forms in glossary.items() for form in forms.split("|")}
        self.words = {word for form in self.english for word in re.findall(r"\w+", form)} - (STOP_WORDS - _SHARED)

    @cached_property
    def _forms(self) -> str:
        def pattern(form: str) -> str:
            if self.code in _SCRIPTS:  # Korean has spaces, but its particles are joined to the word before them
                is_whole_word = self.code == "ko" and self.english[form] in ("yes", "about", "total", "answer")
                ends_word = self.code == "ko" and self.english[form] != "answer"
                return r"(?<!\w)" * is_whole_word + re.escape(form) + r"(?!\w)" * ends_word
            exact = f"(?-i:{form})" if len(form) == 1 else re.escape(form)  # a capital E may be an option
            return rf"(?<![\w-]){exact}" + ("" if form.endswith("'") else r"(?![\w)-])")

        return "|".join(map(pattern, sorted(self.english, key=len, reverse=True)))

    def gloss(self, text: str, keep: Iterable[str] = ()) -> str:
        """Return the text with English for the glossary's words, except within the phrases to `keep`."""
        lower = text.lower()
        kept = sorted((phrase for phrase in keep if phrase and phrase.lower() in lower), key=len, reverse=True)
        gap = " " if self.code in _SCRIPTS else ""
        pieces = [text]
        if kept:
            edges = ("", "") if gap else (r"(?<!\w)", r"(?!\w)")
            pieces = re.split(f"{edges[0]}({'|'.join(map(re.escape, kept))}){edges[1]}", text, flags=re.IGNORECASE)

        def translate(match: re.Match[str]) -> str:
            english = self.english.get(match[0].lower(), match[0])
            return gap + english + (" " if match[0].endswith("'") else gap)  # as in l'eau

        pieces[::2] = (re.sub(self._forms, translate, piece, flags=re.IGNORECASE) for piece in pieces[::2])
        text = "".join(_join(before, piece) for before, piece in pairwise(["", *pieces]))
        if gap:
            text = re.sub(rf"(?<=[{UNSPACED}])(?=[A-Za-z\d])|(?<=[A-Za-z\d])(?=[{UNSPACED}])", " ", text)
        text = re.sub(r" +(?=[,.:!?]( |$)|$)|(?<= ) +|^ +", "", text, flags=re.MULTILINE)
        return _ADJECTIVE_AFTER.sub(r"\2 \1", _BARE_YES.sub("yes", _BARE_NO.sub(" no", text))).strip()


def _join(before: str, piece: str) -> str:
    """Return the piece, after a space if it would run into the one before it, as it does in Chinese."""
    return f" {piece}" if re.fullmatch(rf"[{UNSPACED}]\w|\w[{UNSPACED}]", before[-1:] + piece[:1]) else piece


@cache
def languages() -> dict[str, Language]:
    glossaries = tomllib.loads(files(__package__).joinpath("glossary.toml").read_text(encoding="utf-8"))
    return {code: Language(code, glossary) for code, glossary in glossaries.items()}


def language_of(prompt: str, reply: str, ignored: Iterable[str] = ()) -> Language | None:
    """Return the reply's language, or the prompt's if the reply does not show one. None for English or an unknown one.

    The `ignored` phrases, such as a foreign title that is the answer, say nothing about it.
    """
    prompt, reply = (text[:_SAMPLE] + " " + text[_SAMPLE:][-_SAMPLE:] for text in (prompt, reply))
    for phrase in ignored:
        reply = reply.replace(phrase, " ")
    asked, answered = (set(re.findall(r"\w+", text.lower())) for text in (prompt, reply))
    is_english = len(answered & STOP_WORDS) > 1
    for text in () if is_english else (reply, prompt):
        for code, script in _SCRIPTS.items():
            if script.search(text):  # a Japanese reply may have only characters that Chinese has too
                return languages()["ja" if code == "zh" and _SCRIPTS["ja"].search(prompt) else code]

    def evidence(language: Language | None) -> int:
        words = language.words if language else STOP_WORDS
        # One foreign word in the reply outweighs an English prompt, but not a prompt in a related language.
        in_prompt = min(3 * len(words & asked - _SHARED) + len(words & asked & _SHARED), 6 if language else 3)
        return 4 * len(words & answered - _SHARED) + 2 * len(words & answered & _SHARED) + in_prompt

    by_default = languages()["ru"] if re.search("[а-я]", reply) and not is_english else None
    return max([by_default, *languages().values()], key=evidence)
