"""A question with its check, and one constructor for each usual kind of answer."""

import json
from collections.abc import Iterable, Sequence

import msgspec
from msgspec.structs import replace

from tryouts import Check, Composite, Exact, Json, Message, Part, Regex
from tryouts.kit.generators import Dice

from .graders import Computes, Lists, Names
from .vocabulary import CAPITALS, PAST_TENSES, listed

SHORT, WORKED = 128, 384  # max_tokens for an answer of a few sentences, and for one that shows its working

Exchange = tuple[str, str]  # what the user said, and what the assistant replied


class Question(msgspec.Struct, frozen=True):
    prompt: str
    check: Check
    expected: str
    reference: str  # a reply that passes
    max_tokens: int = SHORT
    earlier: tuple[Message, ...] = ()

    def with_history(self, exchanges: Iterable[Exchange]) -> "Question":
        turns = (turn for said, reply in exchanges for turn in (Message("user", said), Message("assistant", reply)))
        return replace(self, earlier=(*turns, *self.earlier))

    def with_system(self, system: str) -> "Question":
        return replace(self, earlier=(Message("system", system), *self.earlier))

    def with_rules(self, reference: str, **rules: Check) -> "Question":
        """Return this question with more checks that the reply must pass, and a new reference reply."""
        return shaped(self.prompt, reference, answer=Part(self.check, self.expected), **rules)


def number(prompt: str, value: int) -> Question:
    """Return a question whose answer is a number."""
    return Question(prompt, Computes(), str(value), str(value), WORKED)


def name(
    prompt: str, answer: object, among: Iterable[object] = (), *, cue: str = "", blunder: str = "", cap: int = SHORT
) -> Question:
    """Return a question whose answer is one of the words `among`. See `Names` for `cue` and `blunder`."""
    right = str(answer).split("|")
    rivals = tuple(str(word) for word in among if str(word) not in right)
    return Question(prompt, Names(rivals, cue, blunder), str(answer), right[0], cap)


def items(prompt: str, answer: Sequence[object], known: Iterable[str] = (), *, ordered: bool = True) -> Question:
    """Return a question whose answer is a list."""
    return Question(prompt, Lists(tuple(known), ordered), listed(answer), listed(answer), WORKED)


def verbatim(prompt: str, text: str, *, case_sensitive: bool = False) -> Question:
    """Return a question whose reply must be exactly `text`."""
    return Question(prompt, Exact(case_sensitive=case_sensitive), text, text)


def json_value(prompt: str, value: object) -> Question:
    """Return a question whose reply must be `value` as JSON."""
    return Question(prompt, Json(), json.dumps(value), json.dumps(value))


def shaped(prompt: str, reference: str, **rules: Check | Part) -> Question:
    """Return a question whose reply must pass all the named checks in `rules`."""
    parts = (replace(rule if isinstance(rule, Part) else Part(rule), name=label) for label, rule in rules.items())
    return Question(prompt, Composite(tuple(parts), partial=False), reference, reference)


def never(*patterns: str) -> Regex:
    """Return a check that fails an empty reply, or one that matches any of the patterns."""
    return Regex(required=r"\S", forbidden=patterns)


def past_tense_of(verb: str) -> Question:
    """Return a question on the verb's past tense."""
    answer = next(level[verb] for level in PAST_TENSES if verb in level)
    return name(f'What is the simple past tense of the verb "{verb}"?', answer, [f"{verb.removesuffix('e')}ed"])


def plain_fact(dice: Dice, level: int) -> Question:
    """Return an easy question on a capital or a verb, for kinds that test the form of the reply."""
    if dice.between(0, 1):
        return capital_of(dice.pick(CAPITALS[level]))
    return past_tense_of(dice.pick(PAST_TENSES[level]))


def capital_of(country: str, prompt: str = "What is the capital of {}?") -> Question:
    """Return a question on the country's capital."""
    capitals = {nation: city for level in CAPITALS for nation, city in level.items()}
    city = capitals[country]
    another = rf"capital(?: city)?(?: of {country})? is (?!{city})(?-i:[A-Z][a-z]+)"
    return name(prompt.format(country), city, capitals.values(), cue=f"capital of {country}", blunder=another)
