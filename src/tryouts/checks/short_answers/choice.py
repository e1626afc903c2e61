"""Find the option that a reply picks in a multiple-choice question."""

import re
import unicodedata
from itertools import permutations
from string import ascii_uppercase

from ...records import Attempt, Case, Score
from ..common import require_expected
from ..extraction.answers import (
    SECOND_THOUGHTS,
    afterthought,
    is_negated,
    is_refusal,
    retraction,
    sentences,
    stated_answers,
    without_latex,
)
from ..extraction.exchange import in_english
from ..extraction.questions import options_in, overlap
from ..extraction.words import plain_punctuation
from .base import ShortAnswer
from .exact import normalise

Options = dict[str, str]

_FILLER = (
    r"(?:[\s*_$`\"'“‘(\[{:>#]|(?:option|choice|letter|answer|either|clearly|definitely|probably"
    r"|therefore|most likely)\b)*"
)
_ALONE = r"(?!_*[^\W_]|[+#]|_[{\\]|['’.-]\w)"
_LEADING = re.compile(rf"{_FILLER}([a-z]){_ALONE}", re.IGNORECASE)
_ANOTHER = re.compile(
    rf"[\s*_$)\]]*(?:\([^()]*\) ?)?(?:,? ?\(?(?:or|and)\b(?: maybe| possibly| perhaps)?|[,/&]){_FILLER}([a-z]){_ALONE}",
    re.IGNORECASE,
)
_LONE = re.compile(rf"(?<![\w°'’\\^/.-])(?:([A-Z]){_ALONE}|(?<=\()([a-z])(?=\))|(?<=[Oo]ption )([a-z])\b)")
_PICKED_BEFORE = re.compile(
    rf"\b(?:so|thus|hence|therefore|pick|choose|select|go(?:ing)? with|say|it is|it['’]s|must be|leaves"
    rf"|correct is),?{_FILLER}$",
    re.IGNORECASE,
)
_VERDICT_AFTER = re.compile(
    r"[^.\n]{0,60}?\b(?:is|are)(?P<not>n['’]t| not)? (?:the )?(correct|right|best|answer|incorrect|wrong|tempting)\b"
)
_WORD_FOLLOWS = re.compile(r" (?!(?:is|because|since|as|or|and|seems|fits|matches|would be)\b)\w")
_NAMED_THING = re.compile(r"\b(?:vitamin|type|plan|point|hepatitis|group|class|figure|section|part|\d+) $", re.I)
_NO_OPTION = re.compile(
    r"\b(?:cannot (?:be (?:answered|determined|provided)|provide|answer)|no correct answer"
    r"|none of the (?:options|choices)|answer is not (?:listed|among|in the))(?!.*\b(?:but|closest)\b)",
    re.IGNORECASE,
)
_ITEM = re.compile(r"^[-*( ]*([A-Z])[.):](.*)", re.MULTILINE)
_TICK = re.compile(r"[✅✓✔]|[-–—:(.][ *]*[Cc]orrect\b")
_UNDECIDED = re.compile(r"I (?:don['’]t|do not) know$")
_CONTRAST = re.compile(r"\b(?:than|followed by|unlike|whereas|compared (?:to|with))\b")
_SHORT_REPLY = 200  # characters


class Choice(ShortAnswer, frozen=True):
    """The reply picks the option whose letter is `expected`, by that letter or by the option's text."""

    def validate(self, case: Case) -> None:
        expected_letter(case, case_options(case))

    def score(self, case: Case, attempt: Attempt) -> Score:
        options = case_options(case)
        exchange = in_english(case.prompt, attempt.answer, keep=options.values())
        key, picked = expected_letter(case, options), picked_letters(exchange.reply, options, exchange.prompt)
        if len(picked) != 1:
            return Score.unanswered("the reply picks more than one option" if picked else "the reply picks no option")
        return Score.of(picked == {key}, f"the answer is {picked.pop()}, not {key}")


def case_options(case: Case) -> Options:
    if isinstance(case.data, dict) and "options" in case.data:
        texts = case.data["options"]
        texts = texts if "".join(texts).isascii() else map(plain_punctuation, texts)
        return dict(zip(ascii_uppercase, texts, strict=False))
    return options_in(case.prompt) or dict.fromkeys(ascii_uppercase[:10], "")


def expected_letter(case: Case, options: Options) -> str:
    expected = require_expected(case)
    if (letter := expected.strip("(). ").upper()) in options:
        return letter
    if letter := option_named(expected, options):
        return letter
    raise ValueError(f"the expected value {expected!r} is not one of the options {', '.join(options)}")


def option_named(expected: str, options: Options) -> str:
    """Return the letter of the one option whose text is `expected`, with or without its label, or ""."""
    wanted = normalise(expected)
    labelled = {letter: (text, f"{letter}) {text}", f"{letter}. {text}") for letter, text in options.items()}
    named = [letter for letter, forms in labelled.items() if wanted in map(normalise, forms)]
    return named[0] if len(named) == 1 else ""


def picked_letters(text: str, options: Options, prompt: str = "") -> set[str]:
    """Return the letters of the options that a cleaned reply picks: one, several if it hedges, or none."""
    for statement in stated_answers(text):
        if picked := _leading_letters(statement, options) or _equal_options(statement, options):
            return _revised_pick(text, statement, options) or picked
        if is_refusal(statement):
            return _named_options(statement, options)
        if "=" not in statement and (picked := _mentioned_options(statement, options)):
            return picked
    return _unmarked_pick(without_latex(text[-4000:].removeprefix(prompt).strip()), options, prompt)


def _revised_pick(text: str, statement: str, options: Options) -> set[str]:
    """Return the letters that the reply changes to after the statement, if it has second thoughts."""
    last = "".join(sentences(retraction(text, statement))[-1:])
    explicit = _prose_letters(afterthought(text, statement), options, only_explicit=True)
    return explicit or _mentioned_options(last, options)


def _pick_from_list(text: str, items: list[tuple[str, str]], options: Options) -> set[str]:
    """Return the pick of a reply that lists the options: the ticked one, or one placed first out of order."""
    if len(ticked := {letter for letter, line in items if _TICK.search(line)}) == 1:
        return ticked
    letters, last = [letter for letter, _ in items], text.rstrip().rpartition("\n")[2]
    if _ITEM.match(text) and letters[0] >= letters[1] and _equal_options(items[0][1], options):
        return {letters[0]}
    return set(letters) if re.match(r"[-*( ]*[A-Z][.):] \S", last) else _unmarked_pick(last, options)


def _unmarked_pick(text: str, options: Options, prompt: str = "") -> set[str]:
    """Return the letters that a text picks when no marker such as "Answer:" points to them."""
    *earlier, last = (line.strip("*_()[]. ") for line in unicodedata.normalize("NFKC", text).strip().split("\n"))
    if last in options and not any(line in options for line in earlier):
        return {last}  # even where another option's text is that letter
    if _UNDECIDED.search(last):
        return _equal_options(text, options)
    if picked := _equal_options(text, options) or _prose_letters(text, options, only_explicit=True):
        return picked
    if len(dict(items := [item for item in _ITEM.findall(text) if item[0] in options])) > 1:
        return _pick_from_list(text, items, options)
    is_a_remark = re.match(r"\W*[A-J] is ", text) and len(_prose_letters(text, options)) > 1
    if (picked := _leading_letters(text, options)) and not _VERDICT_AFTER.match(text) and not is_a_remark:
        return picked
    return _implied_pick(text, options, prompt)


def _implied_pick(text: str, options: Options, prompt: str) -> set[str]:
    """Return the options that a reply with no explicit pick clearly amounts to, or none if that would be a guess."""
    if not sentences(text):
        return set()
    if refusal := _NO_OPTION.search(text, max(0, len(text) - _SHORT_REPLY)):
        return _named_options(refusal[0], options)  # "cannot be determined" may itself be on offer
    if len(line := text.rstrip().rpartition("\n")[2]) > 2 * _SHORT_REPLY and line[-1] not in '.!?)*"':
        return set()  # it breaks off in the middle of its reasoning
    if len(text) > _SHORT_REPLY and "=" in text:
        # In a calculation a letter is a variable, and an option's number turns up by chance. Only its result counts.
        last = sentences(text)[-1]
        result = re.split(r"[=≈]|\bis\b", last)[-1]
        labels = set(re.findall(r"(?:(?<!\S)\(|[Oo]ption )([A-Z])\b(?![ ]?[-+=*/^_,])", last))
        labelled = _prose_letters(last, options) & labels
        return labelled or _equal_options(result, options) or _pick_in_result(result, options)
    opening = "" if SECOND_THOUGHTS.search(text) else text.partition(". ")[0]
    opens_on_topic = opening and overlap(prompt, opening) >= max(0.5, overlap(prompt, sentences(text)[-1]) + 0.01)
    if opens_on_topic and not _prose_letters(text, options) and _named_options(opening, options):
        text = opening  # the rest only explains it
    named = _prose_letters(text, options) or _equal_options(opening, options) or _named_options(text, options)
    if len(named) > 1 and " or " not in text and len(sentences(text)) == 1:
        return _pick_in_main_clause(text, options, prompt) or named
    return named


def _pick_in_main_clause(sentence: str, options: Options, prompt: str) -> set[str]:
    """Return the options in the clause that is closest to the question, or in the result of its sum."""
    clauses = re.split(r",? but |,? and (?=[a-z]+ [a-z])", sentence)
    clauses.sort(key=lambda clause: overlap(prompt, clause))
    if len(clauses) > 1 and " but " not in sentence and overlap(prompt, clauses[-2]) == overlap(prompt, clauses[-1]):
        return set()
    return _mentioned_options(re.split(r"(?<=\d) (?:is|=) (?=\W?\d)", clauses[-1])[-1], options)


def _pick_in_result(result: str, options: Options) -> set[str]:
    """Return the options that the result of a calculation names, unless it is unfinished or another formula."""
    is_formula = re.search(r"[+×*/^_]|\\|\d - ", result.replace("**", ""))
    return _named_options(result, options) if result.rstrip(" *\n").endswith(".") and not is_formula else set()


def _leading_letters(text: str, options: Options) -> set[str]:
    """Return the option letter that the text opens with, and any offered beside it, as in "A or B"."""
    match = _LEADING.match(text)
    if not match or match[1].upper() not in options or not _is_label(text, match.start(1), options):
        return set()
    letters = {match[1].upper()}
    end, own = match.end(), options[match[1].upper()]
    if text.startswith((") ", ". "), end) and not _equal_options(label := text[end + 2 :], options) & letters:
        letters |= _equal_options(label, options) if len(label) > 3 else set()  # another option's text
    if text.startswith((f") {own} or ", f". {own} or "), end):
        end += len(f") {own}")
    while (other := _ANOTHER.match(text, end)) and other[1].upper() in options:
        if not _is_label(text, other.start(1), options) or re.match(r"\W* (?:is|are)\b", text[other.end() :]):
            break
        letters.add(other[1].upper())
        end = other.end()
    return letters


def _is_label(text: str, position: int, options: Options) -> bool:
    """Return whether the letter at `position` is an option, and not an article, a variable or as in "vitamin D"."""
    letter, after = text[position], text[position + 1 : position + 200]
    if re.match(r" ?[=+^<>]", after) or _NAMED_THING.search(text[max(0, position - 12) : position]):
        return False
    if letter.upper() not in "AI" or not _WORD_FOLLOWS.match(after):
        return True
    own = options.get(letter.upper())
    return text[:position].lower().endswith(("option ", "choice ")) or bool(own and after[1:].startswith(own))


def _prose_letters(text: str, options: Options, *, only_explicit: bool = False) -> set[str]:
    """Return the last letter that the prose picks explicitly, or else all that it mentions and does not rule out."""
    explicit: set[str] = set()
    mentioned: set[str] = set()
    ruled_out_until = 0
    for match in _LONE.finditer(text):
        start, letter = match.start(), match[0].upper()
        if letter not in options or not _is_label(text, start, options):
            continue
        before = text[max(0, start - 40) : start]
        verdict = _VERDICT_AFTER.match(text, match.end())
        if verdict and any(_is_label(text, other.start(), options) for other in _LONE.finditer(text, *verdict.span())):
            verdict = verdict if _ANOTHER.match(text, match.end()) else None  # the verdict is on a later letter
        wrong = verdict and bool(verdict["not"]) != (verdict[2] in ("incorrect", "wrong", "tempting"))
        if start < ruled_out_until or is_negated(text, start) or wrong:
            another = _ANOTHER.match(text, match.end())
            ruled_out_until = another.end() if another else 0
            continue
        if verdict or _PICKED_BEFORE.search(before):
            follows_or = before.rstrip(" (*").endswith((" or", " and") if verdict else " or")
            explicit = explicit | {letter} if follows_or else _leading_letters(text[start:], options)
        mentioned.add(letter)
    return explicit if only_explicit else explicit or mentioned


def _mentioned_options(text: str, options: Options) -> set[str]:
    return _prose_letters(text, options) or _named_options(text, options)


def _equal_options(text: str, options: Options) -> set[str]:
    """Return the letters of the options whose text is the whole of `text`. Letter case only breaks a tie."""
    if len(text) > 500:
        return set()
    bare = normalise(text)
    same = {letter for letter, option in options.items() if option and normalise(option) == bare}
    return {letter for letter in same if options[letter] in text} or same


def _named_options(text: str, options: Options) -> set[str]:
    """Return the letters of the options whose text the last or first sentence contains and does not deny."""
    parts = sentences(text)
    for sentence in (*parts[-1:], *parts[:1]):
        spans = {
            letter: found.span()
            for letter, option in options.items()
            if option and (name := option.rstrip(".")).lower() in sentence.lower()
            for found in re.finditer(rf"(?<![\w.-]){re.escape(name)}(?!\w|[.,]\d)", sentence, re.IGNORECASE)
            if not is_negated(sentence, found.start())
            and not re.match(r" (?:is|are)(?: not|n['’]t)", sentence[found.end() :])
        }
        pairs = permutations(spans.items(), 2)
        inside_another = {inner for (inner, a), (_, b) in pairs if b[0] <= a[0] < a[1] <= b[1]}
        if named := spans.keys() - inside_another:
            contrast = _CONTRAST.search(sentence, min(spans[letter][1] for letter in named))
            return {letter for letter in named if not contrast or spans[letter][0] <= contrast.start()}
    return set()
