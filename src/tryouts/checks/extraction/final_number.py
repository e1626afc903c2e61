"""Find the number that a reply settles on, among those of its working, its checks and its asides."""

import re
from fractions import Fraction
from functools import lru_cache
from itertools import pairwise

from .answers import (
    COUNTERFACTUAL,
    SECOND_THOUGHTS,
    before_side_clause,
    is_negated,
    is_refusal,
    retraction,
    sentences,
    stated_answers,
    without_latex,
)
from .numerals import Numeral, numerals, plain_number, spelled, tidy
from .questions import asks_for_a_year, counted_noun, last_question, overlap, sought_quantity
from .words import STOP_WORDS, stem

_LEAD_IN = re.compile(r"(?:\W|_|about|approximately|roughly|exactly|around|therefore|thus|just|then|also)*", re.I)
_ASIDE = re.compile(r" (?<=\S )\([^()]*\)(?! ?[-+×*/=])|\[(?<=[a-z]\[)\d\]| (?<=\d )\[\d\]")
_REMARK = re.compile(
    r"[\W_]*(?:(?:to |let['’]s |let me |(?:we|you) can |quick |sanity )?(?:double.)?(?:check|verify)\**[:,]"
    r"|verification|note\**:|let me know|ask me|feel free|fun fact|remember\b|this means it\b|confidence\**:"
    r"|I(?:['’]| a)m \d+% (?:sure|certain|confident)|(?:an?|the) (?:common|frequent|usual) (?:wrong|mistake|error))",
    re.IGNORECASE,
)
_REJECTED = re.compile(
    r"\**(?: [\w/]+)? (?:is|was) (?:wrong|incorrect|too (?:low|high|small|large|big|few|many|much|little)"
    r"|not (?:the answer|correct|right|enough))"
)
_REASON = re.compile(
    r"\b(?:because|since|given that|which|assuming|as there|as we)\b|, (?:as|from|with|not|unlike)\b|; ", re.I
)
_WHICH_IS = re.compile(r"which (?:is|equals|gives|rounds|m)")
_CONCLUSION = re.compile(r"(?:\b(?:so|thus|therefore|hence|together|altogether|total|result|sum)\b|^A:)", re.I)
_ALTERNATIVE = re.compile(
    r"(?:[^\d.,;=]{0,16}?,? or|[^\w.,;=]*(?:[a-z/]+ ?)??[ *]to)(?: maybe| perhaps| possibly)?[ *$]*|, maybe | ?[-–] ?",
    re.I,
)
_OFFERS_ANOTHER = re.compile(r"(?:(?:or|maybe|perhaps|possibly)\W+)+\d[\d.,]*\W*$", re.IGNORECASE)
_BECOMES = re.compile(r"\b(?:round(?:s|ed)?(?: up| down| off)?|simplifies|reduces|converts|equal|equivalent) to\b")
_EQUALS = re.compile(r"[=≈][ *$]*$")
_VERB = re.compile(
    r"\b(?:is|are|be|was|equals?|gives?|get|makes?|leaves?|total(?: of| to)?|comes to|rounds (?:up |down )?to"
    r"|\w+ing (?:\w+ ){1,3}to)[ :*$]*(?:\w+ly |about )?$"
)
_SYMBOLIC_AFTER = re.compile(r" ?(?:\\pi|π|\\sqrt|√|:\d|[+×÷] ?\d|[*x] \d|[-/] \d|!\w|\}\{|(?<=\d)[xyn]\b(?! ?\d))")
_SYMBOLIC_BEFORE = re.compile(
    r"(?:\\sqrt\{?|√\(?|sqrt\(|\}\{|[<>≤≥] ?|(?<![\d ])±|(?<!\d) ±|(?i:(?:more|less|greater|fewer) than"
    r"|\bat (?:least|most)) )$"
)
_IN_OTHER_WORDS = re.compile(r"[^\d,]{0,20},? (?:or(?: about| roughly)?|i\.e\.,?|which is (?:about|roughly)) [*$]*")
_WHEN = re.compile(r"\b(?:[Ii]n|[Ss]ince|as of|a) (?:1[5-9]|20)\d\d\b(?![.,]\d)")
_UNIT = re.compile(r"[* ]*([^\W\d_]+|°\w?)")
_LABELLED_OPTION = re.compile(r"^[^\w\n]{0,4}[A-J][.)] ", re.MULTILINE)
_OUT_OF = re.compile(r"(?<=\d)(?: stars?| points?)?(?: ?/ ?| out of )(5|10|100)\b(?![.,]\d| ?=)")
_ASKS_FOR_A_RATING = re.compile(
    r"(?:^|[.:?\n] ?|please )(?:rate|score|grade)(?::| (?:the|this|these|it|my|each|how|from)\b)"
    r"|\bhow many stars\b|\bon a scale\b"
    r"|\b(?:rat(?:e|ing)|score|stars|scale)\b[^.?\n]{0,60}\b[01] ?(?:to|-|–|and) ?(?:5|10|100)\b",
    re.IGNORECASE,
)
_LIST_NUMBER = re.compile(r"^ ?(?:[*#]+ ?)?(?:Step )?\d{1,2}[.):] (?=\S)", re.MULTILINE)


def final_numbers(text: str, prompt: str = "") -> list[Numeral]:
    """Return a cleaned reply's answer: one number, several if it hedges, or none."""
    text = without_scale(text, prompt)
    for statement in stated_answers(text):
        sentence = next(iter(sentences(tidy(statement))), "")
        if found := _sentence_answer(sentence, prompt, stated=True):
            corrected = _unmarked_answer(retraction(text, statement), prompt)
            return corrected or _result_of_steps(text, statement, found, prompt) or found
        if numerals(sentence) or is_refusal(sentence):
            return []  # it states a formula, a bound or a refusal, so no earlier number is its answer
    if len(_LABELLED_OPTION.findall(text)) == len(text.split("\n")) > 1:
        return []  # the reply lists options instead of answering
    return _unmarked_answer(text, prompt)


def without_scale(text: str, prompt: str) -> str:
    """Write "4/5" and "4 out of 5" as 4, if the prompt asks for a rating."""
    has_scale = ("/" in text or "out of" in text) and _OUT_OF.search(text)
    return _OUT_OF.sub("", text) if has_scale and _ASKS_FOR_A_RATING.search(prompt[:1000] + prompt[-1000:]) else text


def _result_of_steps(text: str, statement: str, found: list[Numeral], prompt: str) -> list[Numeral]:
    """Return the final result if "Answer:" is followed by working, such as numbered steps, and not by the answer."""
    is_step = _LIST_NUMBER.match(statement) and re.search(r"^[^\w\n]{0,8}(?:Step )?2[.):]", text, re.MULTILINE)
    is_direct = _LEAD_IN.fullmatch(statement[: found[0].start]) or found[0].value not in prompt_values(prompt)
    if is_direct and not is_step:
        return []
    result = _unmarked_answer(text[max(0, text.rfind(statement)) :], prompt)
    return [number for number in result if is_step or number.value not in prompt_values(prompt)]


@lru_cache(maxsize=32)
def prompt_values(prompt: str) -> set[Fraction]:
    """Return the numbers that the question itself gives."""
    return {number.value for number in numerals(tidy(prompt[-3000:]))}


def _unmarked_answer(text: str, prompt: str) -> list[Numeral]:
    """Return the number that a text settles on when no marker such as "Answer:" points to it."""
    text = _without_list_numbers(tidy(without_latex(text[-3000:])))
    if not asks_for_a_year(prompt) and not prompt_values(prompt) and numerals(undated := _WHEN.sub("", text)):
        text = undated
    if counted_noun(prompt):
        text = re.sub(r"^\W*None\W*?(?=[.!,]|$)", "0", text)
    parts = [part for part in sentences(text) if not part.rstrip().endswith("?")]
    if found := _named_answer(parts, prompt) or _opening_answer(parts, prompt):
        return found
    numeric = [part for part in parts if numerals(part)]
    if not numeric:
        return _sentence_answer(parts[-1], prompt, stated=False) if parts else []
    settled = len(numeric) > 1 and not SECOND_THOUGHTS.search(text)
    while len(numeric) > 1 and _is_side_remark(numeric[-1]) and (settled or _checks_result(*numeric[-2:])):
        numeric.pop()
    first, *later = numeric
    if settled and later and first is parts[0] and _opens_with_answer(first, later, prompt):
        return _sentence_answer(first, prompt, stated=False)
    for sentence in reversed(numeric[-3:]):
        if found := _sentence_answer(sentence, prompt, stated=False):
            return found
        if _is_not_denied(sentence, numerals(sentence)[0]):
            break
    return []


def _without_list_numbers(text: str) -> str:
    """Remove the numbers of a list's items. A lone one that opens the text, as in "29. He began ...", is no such."""
    items = _LIST_NUMBER.findall(text)
    is_lone = len(items) == 1 and text.startswith(items[0]) and not re.search(r"\b1\b|Step", items[0])
    return text if is_lone else _LIST_NUMBER.sub("", text)


def _named_answer(parts: list[str], prompt: str) -> list[Numeral]:
    """Return the number that the reply gives under the question's name for it, unless working or a doubt follows."""
    if not (name := sought_quantity(prompt)):
        return []
    for index in reversed(range(len(parts))):
        if stated := re.match(rf"(?:The|Its|His|Her|Their) {name} (?:is|was) (?=[\W\d])", parts[index]):
            clause, *rest = re.split(r", (?!\d)", parts[index][stated.end() :], maxsplit=1)
            later = " ".join(rest + parts[index + 1 :])
            is_working = "=" in later or name in later or _CONCLUSION.search(f"{clause} {later}")
            if is_working or SECOND_THOUGHTS.search(later) or re.match(r"(?i)(?:or|but|however)\b", later):
                return []
            found = _sentence_answer(clause, prompt, stated=True)
            return [] if any(number.value in prompt_values(prompt) for number in found) else found
    return []


def _opening_answer(parts: list[str], prompt: str) -> list[Numeral]:
    """Return the number in the first sentence, if that sentence answers the question and no working follows."""
    rest = " ".join(parts[1:])
    if not rest or "=" in parts[0] or _CONCLUSION.search(rest) or SECOND_THOUGHTS.search(rest):
        return []
    found = _sentence_answer(parts[0], prompt, stated=False)
    if len(found) != 1 or found[0].value in prompt_values(prompt):
        return []
    if _OFFERS_ANOTHER.match(rest) and (others := numerals(rest)):
        return [found[0], others[0]]
    only_checks = {number.value for number in numerals(rest)} == prompt_values(prompt) | {found[0].value}
    if only_checks and _of_asked_kind(parts[0], found, prompt):
        return found
    if "=" in rest:
        return []
    has_unit = word_after(parts[0], found[0])
    if is_bare(parts[0], found[0]) and not (has_unit and prompt_values(prompt)):  # "36 pencils" may be a first step
        return found
    if asks_for_a_year(prompt) and not prompt_values(prompt):
        return found if _is_year(found[0]) and overlap(prompt, parts[0]) >= overlap(prompt, rest) else []
    rivals = [part for part in parts[1:] if (numerals(part) or spelled(part)) and not part.startswith("If ")]
    closest = max((overlap(prompt, part) for part in rivals), default=0)
    is_calculation = prompt_values(prompt) or spelled(last_question(prompt))
    if is_calculation and (closest or any(re.search(r"\d\W*$", part) for part in rivals)):
        return []
    in_other_unit = counted_noun(prompt) and word_after(parts[0], found[0]) != counted_noun(prompt)
    return found if not in_other_unit and closest < overlap(prompt, parts[0]) >= 0.5 else []


def is_bare(text: str, number: Numeral) -> bool:
    """Return whether the text is only this number, with at most a unit."""
    return not re.search(r"\w", text[: number.start]) and len(re.findall(r"\w+", text[number.end :])) <= 1


def _is_year(number: Numeral) -> bool:
    return 1000 <= number.value <= 2200 and number.end - number.start == 4


def word_after(sentence: str, number: Numeral) -> str:
    """Return the stem of what the number counts, such as "egg", or ""."""
    word = _UNIT.match(sentence, number.end)
    return stem(word[1]) if word and word[1].lower() not in STOP_WORDS else ""


def _is_side_remark(sentence: str) -> bool:
    return bool(_REMARK.match(sentence) or COUNTERFACTUAL.match(sentence))


def _checks_result(sentence: str, remark: str) -> bool:
    """Return whether the remark verifies the answer by starting from the sentence's last number."""
    return numerals(sentence)[-1].value in [number.value for number in numerals(remark.replace("/", "÷"))[:1]]


def _opens_with_answer(first: str, later: list[str], prompt: str) -> bool:
    """Return whether the first sentence is a bare number, or has a new one and later ones repeat the prompt's."""
    if _CONCLUSION.search(later[-1]):
        return False
    if plain_number(first.strip(" *_.")):
        return True
    given, rest = prompt_values(prompt), " ".join(later)
    answers = {number.value for number in numerals(first)} - given
    repeated = {number.value for number in numerals(rest)} - answers
    return len(answers) == 1 and "=" not in first + rest and len(repeated) > 1 and repeated <= given


def _sentence_answer(sentence: str, prompt: str, *, stated: bool) -> list[Numeral]:
    """Return the number that a sentence gives as its answer, or two if it hedges. `stated`: it follows a marker."""
    without_asides = _ASIDE.sub("", sentence)
    if numerals(without_asides) or not numerals(sentence):
        sentence = _main_clause(without_asides)
    elif numerals(clause := _main_clause(sentence)):
        sentence = _main_clause(clause)
    sentence = _without_side_clause(sentence, prompt)
    digits, words = numerals(sentence), spelled(sentence)
    if digits:  # digits win over words, unless they only repeat the question
        words = [number for number in words if number.value not in prompt_values(prompt)]
        if asked := _of_asked_kind(sentence, words, prompt):
            digits, words = digits if _of_asked_kind(sentence, digits, prompt) or "=" in sentence else [], asked
        elif words := [number for number in words if number.value > 10]:
            digits = [] if {number.value for number in digits} <= prompt_values(prompt) else digits
    if not stated:  # "one" is a pronoun more often than an answer
        words = [number for number in words if number.value != 1 or len(sentence.split()) < 2]
    found = [number for number in digits or words if _is_not_denied(sentence, number)]
    if not found:
        return []
    chosen = _choose_number(sentence, found, prompt, stated)
    if word_after(sentence, chosen) == "dozen" and "dozen" not in prompt and len(found) == 1:
        return [chosen._replace(value=12 * chosen.value)]
    if _SYMBOLIC_AFTER.match(sentence, chosen.end) or _SYMBOLIC_BEFORE.search(sentence[: chosen.start]):
        return []
    for left, right in pairwise(found):
        if chosen in (left, right) and _are_alternatives(sentence, left, right):
            return [left, right]
    return [chosen]


def _of_asked_kind(sentence: str, found: list[Numeral], prompt: str) -> list[Numeral]:
    """Return the numbers that count what the question counts, or that are years if it asks for one."""
    if asks_for_a_year(prompt):
        return list(filter(_is_year, found))
    unit = counted_noun(prompt)
    return [number for number in found if unit and word_after(sentence, number) == unit]


def _is_not_denied(sentence: str, number: Numeral) -> bool:
    return not (is_negated(sentence, number.start) or _REJECTED.match(sentence, number.end))


def _main_clause(sentence: str) -> str:
    """Return the sentence without a trailing reason ("because ..."), if the rest still asserts a number."""
    reason = _REASON.search(sentence)
    if not reason or _CONCLUSION.search(sentence, reason.end()) or _WHICH_IS.match(sentence, reason.start()):
        return sentence
    if (clause := sentence[: reason.start()]).endswith("but "):  # what follows the reason overrules it
        return sentence
    found = numerals(clause) or ([] if numerals(sentence) else [word for word in spelled(clause) if word.value != 1])
    return clause if any(_is_not_denied(clause, number) for number in found) else sentence


def _without_side_clause(sentence: str, prompt: str) -> str:
    """Return the main clause, if that gives a number which is not the prompt's. A bare number is a main clause too."""
    if len(found := numerals(sentence)) < 2:
        return sentence
    clause = before_side_clause(sentence)
    if (bare := re.match(r"(.{1,24}), \w+ing\b[^=]*$", sentence)) and is_bare(bare[1], found[0]):
        clause = bare[1]
    new = (number for number in numerals(clause) if number.value not in prompt_values(prompt))
    return clause if any(_is_not_denied(clause, number) for number in new) else sentence


def _choose_number(sentence: str, found: list[Numeral], prompt: str, stated: bool) -> Numeral:
    """Return which of a sentence's numbers is the answer, such as the bold one or the one after an equals sign."""
    if len(found) == 1:
        return found[0]
    first = found[0]
    is_calculation = re.match(r"[^a-z,]*[=≈]|[^,]{0,12} ?[-+×÷*x/] ?\W?\d[^=]*=", sentence[first.end :], re.I)
    in_dozens = word_after(sentence, first) == "dozen" and found[1].value == 12 * first.value
    only_repeats = first.value in prompt_values(prompt) and _VERB.search(sentence[: found[-1].start])
    if stated and _LEAD_IN.fullmatch(sentence[: first.start]) and not is_calculation and not only_repeats:
        return found[1] if in_dozens and "dozen" not in prompt else first
    label_end = 2 if sentence.startswith("**") and sentence.count("**") % 2 else 0  # as in "**Answer:** ..."
    bold = [number for number in found if sentence.count("**", label_end, number.start) % 2]
    results = [number for number in found if _EQUALS.search(sentence[: number.start])]
    if len(bold) == 1:
        return bold[0]
    given = prompt_values(prompt)
    if results:
        later = [number for number in found if number.start > results[-1].start and number.value not in given]
        return (later or results)[-1]
    fresh = [number for number in found if number.value not in given] or found
    if sought := re.search(r"[Ww]hat is the (\w+)", last_question(prompt)):  # "5, with a remainder of 1"
        named = [number for number in fresh if sentence.endswith(f"{sought[1]} of ", 0, number.start)]
        fresh = named or fresh
    restated = {right for left, right in pairwise(fresh) if _is_restatement(sentence, left, right)}
    asked = _of_asked_kind(sentence, fresh, prompt)
    if not asks_for_a_year(prompt) and not word_after(sentence, fresh[-1]):
        asked = []  # in "11 stickers, then 20" the unit goes without saying
    plain = [number for number in fresh if number in asked or number not in restated]
    after_verb = [number for number in plain if _VERB.search(sentence[: number.start])]
    return ([number for number in after_verb if number in asked] or after_verb or asked or plain)[-1]


def _is_restatement(sentence: str, left: Numeral, right: Numeral) -> bool:
    """Return whether the second number is the first in another unit, as in "150 minutes, or 2.5 hours"."""
    first, second = word_after(sentence, left), word_after(sentence, right)
    between = sentence[left.end : right.start]
    is_other_unit = second and second != first and (first or between.startswith(","))
    return bool(is_other_unit and _IN_OTHER_WORDS.fullmatch(between))


def _are_alternatives(sentence: str, left: Numeral, right: Numeral) -> bool:
    """Return whether the sentence hedges between two numbers, as in "5 or 6" and "between 5 and 6"."""
    between, before = sentence[left.end : right.start], sentence[: left.start].rstrip(" *$").lower()
    if before.endswith("between"):
        return " and " in between
    same = left.value / (100 if left.percent else 1) == right.value / (100 if right.percent else 1)
    rounded = left.value.denominator > 1 < right.value.denominator and abs(left.value - right.value) < 0.01
    movement = before.endswith(("from", "add", "adding")) and " to " in between
    movement = movement and not re.search(r"(?:where|rang\w+) from$", before)
    movement = movement or bool(_BECOMES.search(between))
    listed = between == ", " and re.fullmatch(r"[\W\d]*", sentence)
    is_hedge = bool(listed or _ALTERNATIVE.fullmatch(between))
    return is_hedge and not (same or rounded or movement or _is_restatement(sentence, left, right))
