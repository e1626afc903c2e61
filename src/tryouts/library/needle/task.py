import re
from collections.abc import Iterator, Sequence
from itertools import product
from random import Random

from tryouts import Attempt, Case, Example, Figure, Message, Row, Score, ShortAnswer, UsageError, by_tag
from tryouts.kit.answers import clean_reply, is_negated, stated_answers
from tryouts.kit.generators import filler_sentences

_COLOURS = ("red", "blue", "yellow", "black", "white", "silver", "purple", "orange", "brown")
_LOCKS = ("gate", "safe", "cabinet", "trunk", "locker", "vault", "drawer", "cellar", "shed")
_CODE = re.compile(r"(?<!\d)\d{3}[, -]?\d{3}(?!\d)")
_FILLED_SHARE = 0.9  # of each length, which leaves a context window of that size room for the template and reply
_FACT_TOKENS, _ASK_TOKENS = 14, 40
_MAX_TOKENS = 2**24  # in all cases together


class OneCode(ShortAnswer, frozen=True):
    """Passes if the reply gives the expected code and no other, so that copying every code earns nothing."""

    def score(self, case: Case, attempt: Attempt) -> Score:
        text = clean_reply(attempt.answer)
        codes = _codes_in(next(stated_answers(text), "")) or _codes_in(text)
        if len(codes) != 1:
            return Score.unanswered(f"the reply gives {len(codes) or 'no'} codes")
        if (code := codes.pop()) in case.data:
            return Score(0.0, f"{code} is the code of something else; it should be {case.expected}")
        return Score.of(code == case.expected, f"{code} is not in the text; it should be {case.expected}")


def _codes_in(text: str) -> set[str]:
    return {re.sub(r"\D", "", found[0]) for found in _CODE.finditer(text) if not is_negated(text, found.start())}


def cases(seed: int, shortest: int, longest: int, positions: int, distractors: int, samples: int) -> Iterator[Case]:
    if not (512 <= shortest <= longest and 1 <= positions <= 101 and 0 <= distractors <= 16 and samples >= 1):
        raise UsageError("needle takes lengths from 512 up, 1 to 101 positions, up to 16 distractors and 1+ samples.")
    lengths = [shortest << doublings for doublings in range((longest // shortest).bit_length())]
    if sum(lengths) * positions * samples > _MAX_TOKENS:
        raise UsageError(f"needle would hold over {_MAX_TOKENS:,} tokens. Lower its longest, positions or samples.")
    percents = [round(100 * step / (positions - 1)) for step in range(positions)] if positions > 1 else [50]
    for length, percent, sample in product(lengths, percents, range(samples)):
        name = f"{length}-{percent}-{sample}"
        yield _make_case(name, Random(f"needle/{seed}/{name}"), length, percent, distractors)


def _make_case(name: str, rng: Random, length: int, percent: int, distractors: int) -> Case:
    colour, lock = rng.choice(_COLOURS), rng.choice(_LOCKS)
    alike = [f"{a} {b}" for a, b in product(_COLOURS, _LOCKS) if (a == colour) != (b == lock)]
    code, *others = map(str, rng.sample(range(100_000, 1_000_000), distractors + 1))
    text = filler_sentences(rng, round(_FILLED_SHARE * length) - _ASK_TOKENS - _FACT_TOKENS * (distractors + 1))
    for thing, other in zip(rng.sample(alike, distractors), others, strict=True):
        text.insert(rng.randrange(len(text)), f"The code of the {thing} is {other}.")
    text.insert(round(len(text) * percent / 100), f"The code of the {colour} {lock} is {code}.")
    question = f"What is the code of the {colour} {lock}? Reply with the code alone."
    return Case(
        id=name,
        messages=(Message("user", f"Read the text, then answer the question.\n\n{' '.join(text)}\n\n{question}"),),
        min_context=length,
        check=OneCode(),
        expected=code,
        data=others,
        tags=(f"length:{length}", f"position:{percent}%"),
    )


def figures(rows: Sequence[Row]) -> list[Figure]:
    """Return the mean at each length, then at each position, in numeric order."""
    return sorted(by_tag(rows), key=lambda figure: (figure.name.startswith("position"), len(figure.name), figure.name))


def examples(case: Case) -> Iterator[Example]:
    yield Example("in a sentence", Attempt(reply=f"The code is **{case.expected}**."), 1, 1)
    if case.data:
        yield Example("a distractor", Attempt(reply=case.data[0]))
        yield Example("every code", Attempt(reply=", ".join([*case.data, str(case.expected)])))
