"""Check that the whole answer is a given word or phrase."""

import re
import unicodedata

from ...records import Attempt, Case, Score
from ..common import require_expected, shorten
from ..extraction.answers import last_stated, retraction, sentences
from ..extraction.doubts import second_look
from ..extraction.exchange import Exchange, clean_reply, in_english
from ..extraction.mentions import occurrences
from ..extraction.phrases import answers_with, final_sentences
from ..extraction.questions import asks_for_an_order, last_question
from ..extraction.words import plain_punctuation, stems
from ..extraction.yes_or_no import meaning_of, yes_or_no
from .base import ShortAnswer

_WRAPPING = " *_`\"'“”‘’«»"
_MAX_SENTENCE_CHARS = 4000


class Exact(ShortAnswer, frozen=True):
    """The reply, or its last stated answer, is `expected`, apart from letter case, emphasis and a full stop.

    With `in_sentence`, a plain sentence that gives it counts too: "The capital is Oslo." With `paraphrase`, a reply in
    other words is unsure, not wrong.
    """

    case_sensitive: bool = False
    in_sentence: bool = False
    paraphrase: bool = False

    def validate(self, case: Case) -> None:
        require_expected(case)

    def score(self, case: Case, attempt: Attempt) -> Score:
        expected = normalise(require_expected(case), case_sensitive=True)
        if not (text := clean_reply(attempt.answer)):
            return Score.unanswered("the reply is empty")
        if self._equals(text, expected):
            return Score(1.0)
        if self.in_sentence and (meant := meaning_of(expected, case.prompt)):
            return _score_yes_or_no(meant, expected, text, case.prompt)
        spelled = _spelled_as(expected, text) if self.in_sentence else text
        exchange = in_english(case.prompt, spelled, keep=[expected])
        stated = last_stated(exchange.reply)
        answer = stated or exchange.reply
        reason = f"the answer is {shorten(stated or text)}, not {shorten(expected)}"
        if stated and (taken_back := retraction(exchange.reply, stated)):
            verdict = self._gives(sentences(taken_back)[-1], expected, exchange)
            reason = f"the reply takes back its answer: {shorten(taken_back)}"
        elif re.search(r"\. or\b|\(or ", answer.casefold().replace(expected.casefold(), "")):
            return Score.unanswered("the reply offers more than one answer")
        else:
            forms = [stated.rstrip(", }"), *sentences(stated)[:1]] if stated else []
            forms.append(answer.removeprefix("# "))
            verdict = any(self._equals(form, expected) for form in forms)
            verdict = verdict or (self.in_sentence and self._gives(answer, expected, exchange))
        if verdict is False and self.in_sentence and not any(occurrences(answer, expected)):
            verdict = None if self.paraphrase or _is_near(answer, expected, exchange) else False
            if surname := _surname(expected, exchange.prompt, answer):
                verdict = self._gives(answer, surname, exchange) or verdict
        if verdict is None:
            return Score.unsure(f"only a reader can tell whether {shorten(stated or text)} means {shorten(expected)}")
        return second_look(Score.of(verdict, reason), exchange) if self.in_sentence else Score.of(verdict, reason)

    def _equals(self, text: str, expected: str) -> bool:
        return normalise(text, self.case_sensitive) == (expected if self.case_sensitive else expected.casefold())

    def _gives(self, text: str, expected: str, exchange: Exchange) -> bool | None:
        return answers_with(text[:_MAX_SENTENCE_CHARS], expected, exchange.prompt, case_sensitive=self.case_sensitive)


def _score_yes_or_no(meant: str, expected: str, reply: str, prompt: str) -> Score:
    if (said := yes_or_no(reply, prompt)) is None:
        return Score.unsure(f"only a reader can tell whether {shorten(reply)} means {expected}")
    if said == "neither":
        return Score.unanswered("the reply says neither yes nor no")
    return Score.of(said == meant, f"the answer is {said}, not {expected}")


def _surname(expected: str, prompt: str, answer: str) -> str | None:
    """Return the last word of a person's name, if the answer has it with no other first name."""
    *first_names, surname = expected.split()
    is_person = first_names and expected.istitle() and re.search(r"(?i)\bwho\b", last_question(prompt))
    return surname if is_person and not re.search(rf"[A-Z]\w*\.? {re.escape(surname)}", answer) else None


def _without_accents(text: str) -> str:
    return re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", text))


def _spelled_as(name: str, text: str) -> str:
    """Rewrite a name as it is expected where only its accents differ, as in Zurich. Other words need theirs."""
    if not name[0].isupper() or (name.isascii() and text.isascii()) or not _without_accents(name).isascii():
        return text
    bare = _without_accents(name).lower()
    pattern = r"\b" + "".join(r"\w" if letter.isalpha() else re.escape(letter) for letter in bare) + r"\b"
    return re.sub(pattern, lambda word: name if _without_accents(word[0]).lower() == bare else word[0], text)


def _is_near(answer: str, expected: str, exchange: Exchange) -> bool:
    """Return whether the answer has the expected words in another form or order, or a part of them and nothing else."""
    opening = " ".join(final_sentences(answer[:_MAX_SENTENCE_CHARS], exchange.prompt)[:1])
    if asks_for_an_order(exchange.prompt) or not re.fullmatch(r"[\w\s,.'&()-]+", expected):
        return False
    said, wanted = (stems(text) | set(re.findall(r"\d+", text)) for text in (opening, expected))
    root = max(4 if exchange.language else 8, len(expected) - 3)  # for endings that `stems` does not know
    said, wanted = ({word[:root] for word in words} for words in (said, wanted))
    if re.search(rf"(?i){re.escape(expected)}[-+#._]|[._]{re.escape(expected)}", opening):
        return False  # a longer token is another thing, as C# is to C
    own = said - stems(last_question(exchange.prompt))
    return bool(wanted) and (wanted <= said or bool(own & wanted and (own <= wanted or len(wanted) > 2)))


def normalise(text: str, case_sensitive: bool = False) -> str:
    """Strip outer emphasis, quotes and a full stop, collapse whitespace, and fold case unless `case_sensitive`."""
    text = " ".join(plain_punctuation(text).split())
    text = text.strip(_WRAPPING).removesuffix(".").strip(_WRAPPING) or text
    return text if case_sensitive else text.casefold()
