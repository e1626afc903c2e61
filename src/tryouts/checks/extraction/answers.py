"""Read what a prompt asks, and find where a reply answers it, as against what it only mentions or denies."""

import re
import unicodedata
from collections.abc import Collection, Iterator
from functools import lru_cache
from itertools import islice
from string import ascii_uppercase
from typing import TYPE_CHECKING, ClassVar, NamedTuple

import msgspec

from ...records import Attempt, Case, Check, Score
from ...util.escaping import quoted
from .words import STOP_WORDS, WORD, stem, stems

if TYPE_CHECKING:
    from .languages import Language

# An answer is near one end of the reply. These limits, in characters, keep a megabyte of noise cheap to search.
_REPLY_WINDOW = 20_000
_PROMPT_WINDOW = 3000
_TAIL = 120
_MAX_STATEMENT_CHARS = 400
_MAX_STATEMENTS = 40

_MARKER = re.compile(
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
_OPTION_LABEL = re.compile(r"(?<!\S)\(?([A-Za-z])[.):]\s")
_WRAPPER = re.compile(r"\\(?:text|textbf|textit|textrm|mathrm|mathbf|operatorname|boxed|fbox)\s*\{([^{}]*)\}")
_MATH_DELIMITER = re.compile(r"\\[\[\]()]|\\(?:left|right|displaystyle)\b|\$\$")
_SENTENCE_END = re.compile(r"(?<=[.!?])[*_\"”]*\s+|\n+")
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
COUNTERFACTUAL = re.compile(r"\bIf [^.\n]*\b(?:had|were|meant|instead)\b[^.\n]*\bwould\b")
COURTESY = re.compile(
    r"^(?:(?:(?:I['’]m (?:so )?sorry for|I apologi[sz]e for|(?:that['’]s a )?(?:good|great) question)[\w ]*[.!]"
    r"|(?:sure(?: thing)?|no problem|of course|certainly|absolutely|okay|hello|hi)[.!,])\s+)+",
    re.IGNORECASE,
)
_NOISE = re.compile(r"~~[^~\n]{1,200}~~|[\u200b\u2060\ufeff]")  # struck out, or invisible
_NEXT_TURN = re.compile(r"\n[#* ]*(?:Question|Q|Problem|User|Human)(?: \d+)?\**:")
_STEP = re.compile(
    r"=|^\W*(?:first\b|step\b|to \w+ |1\.$)|\b(?:so far|let(?:['’]s| me| us| \w be)|starts? with|(?:I|we) need to)\b",
    re.IGNORECASE,
)
_CONTINUATION = re.compile(r"^[^\w\n]{0,8}(?:then|next|now|but|however|or)\b", re.IGNORECASE | re.MULTILINE)
_ENGLISH = re.compile(r"\b(?:[Tt]h(?:e|is|at)|[Ww]h(?:at|ich|o)|[Hh]ow|and|[Yy]ou|with|are|[Ii]t|[Aa]nswer|[Dd]oes)\b")
_TWO_WORDS = re.compile(r"[A-Za-z]{2}\W+\w|\w\W+[A-Za-z]{2}")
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


class Exchange(NamedTuple):
    """A prompt and its reply, made ready for the rules: see `in_english`."""

    prompt: str
    reply: str
    language: "Language | None" = None  # None for English, and for a language that has no glossary


def in_english(prompt: str, reply: str, keep: Collection[str] = (), *, numbers: bool = False) -> Exchange:
    """Clean the reply. If it is in another language, gloss it and the prompt in English, but for phrases to `keep`."""
    reply = clean_reply(reply)
    if _is_plainly_english(prompt, reply):
        return Exchange(prompt, reply)
    from .languages import language_of

    if not (language := language_of(prompt, reply, keep)):
        return Exchange(prompt, reply)
    texts = [plain_punctuation(prompt[-_PROMPT_WINDOW:]), reply]
    if numbers:
        from .locales import english_numbers

        texts = [english_numbers(text, language.code) for text in texts]
    return Exchange(language.gloss(texts[0], keep), language.gloss(texts[1], keep), language)


@lru_cache(maxsize=32)
def _has_english(text: str) -> bool:
    return bool(_ENGLISH.search(text, 0, _PROMPT_WINDOW))


def _is_plainly_english(prompt: str, reply: str) -> bool:
    """Tell the usual case quickly, without loading a glossary. An English instruction may frame a foreign question."""
    if not _has_english(prompt):
        return False
    if _has_english(reply):
        return reply.isascii() or prompt[-_TAIL:].isascii()
    is_bare = len(reply) > _TAIL or "=" in reply or not _TWO_WORDS.search(reply)
    return is_bare and reply.isascii() and (prompt[-_TAIL:].isascii() or not re.search(r"\d[.,]\d|\w\w", reply))


def plain_punctuation(text: str) -> str:
    """Compose accents, and write East Asian punctuation and full-width letters as ASCII."""
    if text.isascii():
        return text
    text = re.sub(r"(?<=\d)，(?=\d{3})", ",", unicodedata.normalize("NFC", text))
    return re.sub(r" (?= |$)", "", text.translate(_PUNCTUATION)) if re.search("[’„-｝]", text) else text


@lru_cache(maxsize=32)
def last_question(prompt: str) -> str:
    """Return the prompt's last question, or the end of a prompt that has none."""
    asked, mark, _ = prompt[-_PROMPT_WINDOW:].rpartition("?")
    return re.split(r"[.!?]\s|\n", asked)[-1] if mark else prompt[-_PROMPT_WINDOW:]


@lru_cache(maxsize=32)
def _question_weights(prompt: str) -> dict[str, int]:
    """Return the weight of each stem in the question. A name counts half, since many sentences may repeat it."""
    words = WORD.findall(last_question(prompt))
    return {stem(word): 1 if word[0].isupper() else 2 for word in words if word.lower() not in STOP_WORDS}


@lru_cache(maxsize=32)
def prompt_stems(prompt: str) -> set[str]:
    return stems(prompt[-_PROMPT_WINDOW:])


def overlap(prompt: str, sentence: str) -> float:
    """Return the share of the question's words that the sentence repeats, from 0 to 1."""
    weights = _question_weights(prompt)
    return sum(weights.get(term, 0) for term in stems(sentence)) / (sum(weights.values()) or 1)


@lru_cache(maxsize=32)
def counted_noun(prompt: str) -> str:
    """Return the stem of what the question counts, such as "leg" for "How many legs ...?", or ""."""
    found = re.search(r"\b[Hh]ow many (?:more |total )?([a-z]+)", last_question(prompt))
    return stem(found[1]) if found and found[1] not in STOP_WORDS else ""


@lru_cache(maxsize=32)
def asks_for_a_year(prompt: str) -> bool:
    return bool(re.search(r"\b(?:what|which|the) year\b|^\W*when\b", last_question(prompt), re.IGNORECASE))


@lru_cache(maxsize=32)
def asks_for_an_order(prompt: str) -> bool:
    cue = r"\b(?:sort|(?:in|the|this|what|which|reverse) (?:\w+ )?order|order (?:the|these)|rank|arrange|alphabetical"
    return bool(re.search(cue + r"|sequence|reverse|respectively|steps|path|coordinates)", prompt[-1000:], re.I))


def options_in(prompt: str) -> dict[str, str]:
    """Return the text of each option by its letter, from the prompt's last list labelled A, B, ..."""
    best: list[re.Match[str]] = []
    run: list[re.Match[str]] = []
    prompt = plain_punctuation(re.sub("(?<=[A-J])[、．]", ". ", prompt)) if not prompt.isascii() else prompt
    for label in _OPTION_LABEL.finditer(prompt):
        index = ascii_uppercase.index(label[1].upper())
        if index == 0:
            run = [label]
        elif index == len(run):
            run.append(label)
            best = run
    ends = [label.start() for label in best[1:]] + [len(prompt)]
    return {
        label[1].upper(): prompt[label.end() : end].strip().partition("\n")[0].strip()
        for label, end in zip(best, ends, strict=False)
    }


def clean_reply(text: str) -> str:
    """Return the part of a reply that can hold its answer, with whitespace normalised and punctuation made plain."""
    if "  " in text or not text.replace("\n", "").isprintable():
        text = re.sub(r"[^\S\n]{2,}|[^\S\n ]", " ", text)
    if "\n\n\n" in text or "\n \n" in text:
        text = re.sub(r"\n\s*\n", "\n\n", text)
    if len(text) > 2 * _REPLY_WINDOW:
        text = f"{text[:_REPLY_WINDOW]}\n{text[-_REPLY_WINDOW:]}"
    if "~~" in text or not text.isascii():
        text = plain_punctuation(_NOISE.sub("", text)).strip()
    return _cut_invented_turns(text)


def _cut_invented_turns(text: str) -> str:
    """Cut the reply where the model, having answered, makes up another question."""
    for turn in islice(_NEXT_TURN.finditer(text), 2):
        own = text[: turn.start()].strip()
        is_bare = len(own.split()) <= 2 and not own.endswith((":", "!")) and not own.startswith("#")
        if (is_bare or _MARKER.search(own)) and ("final" in own.lower() or "final answer" not in text.lower()):
            return own
    return text


def _answer_markers(text: str) -> Iterator[re.Match[str]]:
    """Yield each marker such as "Answer:", last first. The tail is searched first, since that usually suffices."""
    if not any(map(text.casefold().__contains__, _MARKER_WORDS)):
        return
    last = list(_MARKER.finditer(text, tail := max(0, len(text) - _TAIL)))
    yield from reversed(last)
    if tail:
        yield from (marker for marker in reversed(list(_MARKER.finditer(text))) if marker.start() < tail)


def stated_answers(text: str) -> Iterator[str]:
    """Yield the text after each "Answer:" or "the answer is", and in each LaTeX box, last first."""
    for marker in islice(_answer_markers(text), _MAX_STATEMENTS):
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
    start = max(0, marker.start() - _TAIL)
    if _SUPPOSED.search(text, max(0, marker.start() - 40), marker.start()) or _QUESTIONED.match(text, marker.end()):
        return True
    is_aside = "would" in marker[0] and COUNTERFACTUAL.search(text, start, marker.end())
    is_aside = is_aside or _NOTE_IF.search(text, start, marker.start())
    return bool(is_aside and _MARKER.search(text, 0, marker.start()))


def afterthought(text: str, statement: str) -> str:
    """Return the text from the first doubt ("Wait", "Actually") that follows the statement, or ""."""
    if (start := text.rfind(statement)) < 0 or not (end := _SENTENCE_END.search(text, start)):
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
    return [sentence for sentence in _SENTENCE_END.split(text) if sentence.strip()]


def is_negated(text: str, position: int) -> bool:
    """Return whether the words just before `position` negate what stands there."""
    return bool(_DENIAL.search(text[max(0, position - 40) : position]))


def shorten(text: str, limit: int = 80) -> str:
    """Return the text in quotes for a message, cut to `limit` characters."""
    return quoted(text if len(text) <= limit else f"{text[:limit]}…")


def asked(case: Case) -> str:
    """Return the prompt with the system prompt before it, since either may list the labels."""
    system = case.messages[0].text if case.messages[0].role == "system" else ""
    return plain_punctuation(f"{system}\n\n{case.prompt}" if system else case.prompt)


def require_expected(case: Case) -> str:
    """Return the case's expected value. Raise ValueError if it has none."""
    if not case.expected:
        raise ValueError("this check needs an expected value")
    return case.expected


class ShortAnswer(Check, frozen=True):
    """The base of checks that grade one short answer, which a reply may give before it reaches the output cap."""

    quick: ClassVar[bool] = True
    failure: ClassVar[str] = "logic_error"

    def score_unfinished(self, case: Case, attempt: Attempt) -> Score:
        """Grade a cut-off reply if a whole sentence states its answer, or it opens with the right one."""
        text = clean_reply(attempt.answer)
        marker = next(_answer_markers(text), None)
        after = text[marker.end() :].strip(" *_\n") if marker else COURTESY.sub("", text)
        ends = list(_SENTENCE_END.finditer(after))
        if attempt.status != "cut_off" or not ends or SECOND_THOUGHTS.search(after):
            return Score(0.0, attempt.detail)
        score = self.score(case, Attempt(reply=text[: text.rfind(after) + ends[0].start()]))
        if not marker:
            opening, rest, finished = after[: ends[0].start()], after[ends[0].end() :], after[: ends[-1].start()]
            is_working = not _is_direct_answer(case, opening) or _CONTINUATION.search(rest)
            if is_working or not (score.value and self.score(case, Attempt(reply=finished)).value):
                return Score(0.0, attempt.detail)
        return Score(0.0, attempt.detail) if score.status else mark_ran_on(score)


def _is_direct_answer(case: Case, opening: str) -> bool:
    """Return whether a first sentence is a bare answer or answers in the question's words, and is not a step."""
    is_bare = len(opening.split()) <= 2 or stems(opening) <= stems(case.expected or "")
    return (is_bare or overlap(case.prompt, opening) >= 0.5) and not _STEP.search(opening)


def mark_ran_on(score: Score) -> Score:
    """Mark a score as completed, for an answer that was whole before the output cap ended the reply."""
    return msgspec.structs.replace(score, status="completed", marks=(*score.marks, "ran_on"))
