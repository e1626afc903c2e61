"""The one option that a reply picks."""

import re
import unicodedata
from string import ascii_uppercase

from ..records import Attempt, Case, Score
from .exact import normalise
from .extraction.answers import (
    SECOND_THOUGHTS,
    ShortAnswer,
    afterthought,
    clean_reply,
    declines,
    echo,
    is_negated,
    require_expected,
    retraction,
    sentences,
    stated_answers,
    without_latex,
)

Options = dict[str, str]

_LABEL = re.compile(r"(?<!\S)\(?([A-Za-z])[.):]\s")
_FILLER = (
    r"(?:[\s*_$`\"'“‘(\[{:>#]|(?:option|choice|letter|either|clearly|definitely|probably|therefore|most likely)\b)*"
)
_ALONE = r"(?!_*[^\W_]|[+#]|_[{\\]|['’.-]\w)"
_LEADING = re.compile(rf"{_FILLER}([a-z]){_ALONE}", re.IGNORECASE)
_ANOTHER = re.compile(
    rf"[\s*_$)\]]*(?:\([^()]*\) ?)?(?:,? ?\(?(?:or|and)\b(?: maybe| possibly| perhaps)?|[,/&]){_FILLER}([a-z]){_ALONE}",
    re.IGNORECASE,
)
_LONE = re.compile(rf"(?<![\w°'’\\^/.-])(?:([A-Z]){_ALONE}|(?<=\()([a-z])(?=\))|(?<=[Oo]ption )([a-z])\b)")
_PICKED_BEFORE = re.compile(
    rf"\b(?:so|thus|hence|therefore|pick|choose|select|go(?:ing)? with|say|it is|it['’]s|must be|leaves),?{_FILLER}$",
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
_TICK = re.compile(r"[✅✓✔]|[-–—:(][ *]*[Cc]orrect\b")
_UNDECIDED = re.compile(r"I (?:don['’]t|do not) know$")
_CONTRAST = re.compile(r"\b(?:than|followed by|unlike|whereas|compared (?:to|with))\b")
_SHORT = 200  # characters


class Choice(ShortAnswer, frozen=True):
    """The reply picks the option whose letter is `expected`, by that letter or by the option's text."""

    def validate(self, case: Case) -> None:
        _key(case, _options(case))

    def score(self, case: Case, attempt: Attempt) -> Score:
        options = _options(case)
        key, picked = _key(case, options), picked_letters(attempt.answer, options, case.prompt)
        if len(picked) != 1:
            return Score.unanswered("the reply picks more than one option" if picked else "the reply picks no option")
        return Score.of(picked == {key}, f"the answer is {picked.pop()}, not {key}")


def _options(case: Case) -> Options:
    if isinstance(case.data, dict) and "options" in case.data:
        return dict(zip(ascii_uppercase, case.data["options"], strict=False))
    return options_in(case.prompt) or dict.fromkeys(ascii_uppercase[:10], "")


def _key(case: Case, options: Options) -> str:
    expected = require_expected(case)
    if (letter := expected.strip("(). ").upper()) in options:
        return letter
    if letter := option_named(expected, options):
        return letter
    raise ValueError(f"the expected value {expected!r} is not one of the options {', '.join(options)}")


def option_named(expected: str, options: Options) -> str:
    """The letter of the one option that is written out, with or without its label."""
    named = [
        letter
        for letter, text in options.items()
        if normalise(expected) in (normalise(label + text) for label in ("", f"{letter}) ", f"{letter}. "))
    ]
    return named[0] if len(named) == 1 else ""


def options_in(prompt: str) -> Options:
    """The prompt's last run of options labelled A, B, ..., by letter."""
    best: list[re.Match[str]] = []
    run: list[re.Match[str]] = []
    for label in _LABEL.finditer(prompt):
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


def picked_letters(reply: str, options: Options, prompt: str = "") -> set[str]:
    """The letters that the reply settles on: several where it hedges, none where it picks none."""
    text = clean_reply(reply)
    for statement in stated_answers(text):
        if picked := _opening(statement, options) or _whole_text(statement, options):
            return _revised(text, statement, options) or picked
        if declines(statement):
            return _named(statement, options)
        if "=" not in statement and (picked := _argued(statement, options) or _named(statement, options)):
            return picked
    return _unstated(without_latex(text[-4000:].removeprefix(prompt).strip()), options, prompt)


def _revised(text: str, statement: str, options: Options) -> set[str]:
    last = "".join(sentences(retraction(text, statement))[-1:])
    explicit = _argued(afterthought(text, statement), options, only_explicit=True)
    return explicit or _argued(last, options) or _named(last, options)


def _from_list(text: str, items: list[tuple[str, str]], options: Options) -> set[str]:
    """The pick in a review of the options: the one that is ticked, or the one that heads it out of turn."""
    if len(ticked := {letter for letter, line in items if _TICK.search(line)}) == 1:
        return ticked
    letters, last = [letter for letter, _ in items], text.rstrip().rpartition("\n")[2]
    if _ITEM.match(text) and letters[0] >= letters[1] and _whole_text(items[0][1], options):
        return {letters[0]}
    return set(letters) if re.match(r"[-*( ]*[A-Z][.):] \S", last) else _unstated(last, options)


def _unstated(text: str, options: Options, prompt: str = "") -> set[str]:
    *earlier, last = (line.strip("*_()[]. ") for line in unicodedata.normalize("NFKC", text).strip().split("\n"))
    if last in options and not any(line in options for line in earlier):
        return {last}  # even where another option's text is that letter
    if _UNDECIDED.search(last):
        return _whole_text(text, options)
    if picked := _whole_text(text, options) or _argued(text, options, only_explicit=True):
        return picked
    if len(dict(items := [each for each in _ITEM.findall(text) if each[0] in options])) > 1:
        return _from_list(text, items, options)
    if (picked := _opening(text, options)) and not _VERDICT_AFTER.match(text):
        return picked
    return _implied(text, options, prompt)


def _implied(text: str, options: Options, prompt: str) -> set[str]:
    """What a reply that picks nothing in so many words comes down to, where that is no guess."""
    if not sentences(text):
        return set()
    if refusal := _NO_OPTION.search(text, max(0, len(text) - _SHORT)):
        return _named(refusal[0], options)  # "cannot be determined" may itself be on offer
    if len(line := text.rstrip().rpartition("\n")[2]) > 2 * _SHORT and line[-1] not in '.!?)*"':
        return set()  # it breaks off in the middle of its reasoning
    if len(text) > _SHORT and "=" in text:
        # In a calculation a letter is a variable, and an option's number turns up by chance. Only its result counts.
        last = sentences(text)[-1]
        result = re.split(r"[=≈]|\bis\b", last)[-1]
        labels = set(re.findall(r"(?:(?<!\S)\(|[Oo]ption )([A-Z])\b(?![ ]?[-+=*/^_,])", last))
        return (_argued(last, options) & labels) or _whole_text(result, options) or _concluded(result, options)
    opening = "" if SECOND_THOUGHTS.search(text) else text.partition(". ")[0]
    if opening and echo(prompt, opening) >= max(0.5, echo(prompt, sentences(text)[-1]) + 0.01):
        text = text if _argued(text, options) or not _named(opening, options) else opening  # the rest explains
    named = _argued(text, options) or _whole_text(opening, options) or _named(text, options)
    if len(named) > 1 and " or " not in text and len(sentences(text)) == 1:
        return _in_main_clause(text, options, prompt) or named
    return named


def _in_main_clause(sentence: str, options: Options, prompt: str) -> set[str]:
    """Of several options in a sentence, those in the clause that speaks to the question, or that ends a sum."""
    clauses = re.split(r",? but |,? and (?=[a-z]+ [a-z])", sentence)
    clauses.sort(key=lambda each: echo(prompt, each))
    if len(clauses) > 1 and " but " not in sentence and echo(prompt, clauses[-2]) == echo(prompt, clauses[-1]):
        return set()
    main = re.split(r"(?<=\d) (?:is|=) (?=\W?\d)", clauses[-1])[-1]
    return _argued(main, options) or _named(main, options)


def _concluded(result: str, options: Options) -> set[str]:
    """The option that a result names, where that is a finished sentence and not one more formula."""
    is_formula = re.search(r"[+×*/^_]|\\|\d - ", result.replace("**", ""))
    return _named(result, options) if result.rstrip(" *\n").endswith(".") and not is_formula else set()


def _opening(text: str, options: Options) -> set[str]:
    """The letter that the text opens with, and any that are offered beside it."""
    match = _LEADING.match(text)
    if not match or match[1].upper() not in options or not _is_label(text, match.start(1), options):
        return set()
    letters = {match[1].upper()}
    end, own = match.end(), options[match[1].upper()]
    if text.startswith((") ", ". "), end) and not _whole_text(label := text[end + 2 :], options) & letters:
        letters |= _whole_text(label, options) if len(label) > 3 else set()  # one's letter, and another's text
    if text.startswith((f") {own} or ", f". {own} or "), end):
        end += len(f") {own}")
    while (other := _ANOTHER.match(text, end)) and other[1].upper() in options:
        if not _is_label(text, other.start(1), options) or re.match(r"\W* (?:is|are)\b", text[other.end() :]):
            break
        letters.add(other[1].upper())
        end = other.end()
    return letters


def _is_label(text: str, position: int, options: Options) -> bool:
    """False for an article, a pronoun, a variable or a part of a name such as "vitamin D"."""
    letter, after = text[position], text[position + 1 : position + 200]
    if re.match(r" ?[=+^<>]", after) or _NAMED_THING.search(text[max(0, position - 12) : position]):
        return False
    if letter.upper() not in "AI" or not _WORD_FOLLOWS.match(after):
        return True
    own = options.get(letter.upper())
    return text[:position].lower().endswith(("option ", "choice ")) or bool(own and after[1:].startswith(own))


def _argued(text: str, options: Options, *, only_explicit: bool = False) -> set[str]:
    """Letters in running prose: the last that is picked in so many words, else all that are not ruled out."""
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
            verdict = verdict if _ANOTHER.match(text, match.end()) else None  # it judges a later letter
        wrong = verdict and bool(verdict["not"]) != (verdict[2] in ("incorrect", "wrong", "tempting"))
        if start < ruled_out_until or is_negated(text, start) or wrong:
            another = _ANOTHER.match(text, match.end())
            ruled_out_until = another.end() if another else 0
            continue
        if verdict or _PICKED_BEFORE.search(before):
            explicit = explicit | {letter} if before.rstrip(" (*").endswith(" or") else _opening(text[start:], options)
        mentioned.add(letter)
    return explicit if only_explicit else explicit or mentioned


def _whole_text(text: str, options: Options) -> set[str]:
    """Options whose text is all that is said. Case decides between two that differ only in it."""
    if len(text) > 500:
        return set()
    bare = normalise(text)
    same = {letter for letter, option in options.items() if option and normalise(option) == bare}
    return {letter for letter in same if options[letter] in text} or same


def _named(text: str, options: Options) -> set[str]:
    """Options whose text stands in the opening or closing sentence, and is not denied there."""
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
        inside_another = {
            a for a in spans for b in spans if a != b and spans[b][0] <= spans[a][0] < spans[a][1] <= spans[b][1]
        }
        if named := spans.keys() - inside_another:
            contrast = _CONTRAST.search(sentence, min(spans[letter][1] for letter in named))
            return {letter for letter in named if not contrast or spans[letter][0] <= contrast.start()}
    return set()
