"""What each kind of question makes, and the usual ways to grade one."""

import json
from collections.abc import Callable, Iterable, Sequence

import msgspec
from msgspec.structs import replace

from ...checks.composite import Composite, Part
from ...checks.exact import Exact
from ...checks.json import Json
from ...checks.regex import Regex
from ...records import Check, Message
from .._dice import Dice
from .graders import Computes, Lists, Names
from .words import CAPITALS, PAST_TENSES, listed

SHORT, WORKED = 128, 384  # output caps: for an answer in a few sentences, and for one with its working shown

Exchange = tuple[str, str]  # what the user said, and what the assistant replied


class Question(msgspec.Struct, frozen=True):
    prompt: str
    check: Check
    expected: str
    reference: str  # a reply that passes
    max_tokens: int = SHORT
    earlier: tuple[Message, ...] = ()

    def after(self, exchanges: Iterable[Exchange]) -> "Question":
        turns = (turn for said, reply in exchanges for turn in (Message("user", said), Message("assistant", reply)))
        return replace(self, earlier=(*turns, *self.earlier))

    def under(self, system: str) -> "Question":
        return replace(self, earlier=(Message("system", system), *self.earlier))

    def also(self, reference: str, **rules: Check) -> "Question":
        """The same question, with named rules that the reply must keep as well."""
        return shaped(self.prompt, reference, answer=Part(self.check, self.expected), **rules)


Kind = Callable[[Dice, int], Question]  # of a level: 0 is easy, 1 medium and 2 hard


def number(prompt: str, value: int) -> Question:
    return Question(prompt, Computes(), str(value), str(value), WORKED)


def name(
    prompt: str, answer: object, among: Iterable[object] = (), *, cue: str = "", blunder: str = "", cap: int = SHORT
) -> Question:
    right = str(answer).split("|")
    rivals = tuple(str(each) for each in among if str(each) not in right)
    return Question(prompt, Names(rivals, cue, blunder), str(answer), right[0], cap)


def items(prompt: str, answer: Sequence[object], known: Iterable[str] = (), *, ordered: bool = True) -> Question:
    return Question(prompt, Lists(tuple(known), ordered), listed(answer), listed(answer), WORKED)


def verbatim(prompt: str, text: str, *, case_sensitive: bool = False) -> Question:
    """For a prompt that asks for the text and nothing else."""
    return Question(prompt, Exact(case_sensitive=case_sensitive), text, text)


def json_value(prompt: str, value: object) -> Question:
    return Question(prompt, Json(), json.dumps(value), json.dumps(value))


def shaped(prompt: str, reference: str, **rules: Check | Part) -> Question:
    parts = (replace(rule if isinstance(rule, Part) else Part(rule), name=label) for label, rule in rules.items())
    return Question(prompt, Composite(tuple(parts), partial=False), reference, reference)


def never(*patterns: str) -> Regex:
    return Regex(required=r"\S", forbidden=patterns)


def past_tense_of(verb: str) -> Question:
    answer = next(level[verb] for level in PAST_TENSES if verb in level)
    return name(f'What is the simple past tense of the verb "{verb}"?', answer, [f"{verb.removesuffix('e')}ed"])


def plain_fact(dice: Dice, level: int) -> Question:
    """A question with one short answer, for the kinds whose point is how it is given."""
    return (
        capital_of(dice.pick(CAPITALS[level])) if dice.between(0, 1) else past_tense_of(dice.pick(PAST_TENSES[level]))
    )


def capital_of(country: str, prompt: str = "What is the capital of {}?") -> Question:
    capitals = {each: city for level in CAPITALS for each, city in level.items()}
    city = capitals[country]
    another = rf"capital(?: city)?(?: of {country})? is (?!{city})(?-i:[A-Z][a-z]+)"
    return name(prompt.format(country), city, capitals.values(), cue=f"capital of {country}", blunder=another)
