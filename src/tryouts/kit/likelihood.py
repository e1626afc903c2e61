"""Multiple-choice benchmarks that are scored by likelihood, with examples drawn as lm-eval draws them."""

import random
from collections.abc import Callable, Iterator, Sequence
from typing import Generic, NamedTuple, TypeVar

import msgspec

from ..errors import UsageError
from ..records import Case, Continuation, Message
from ..tasks.datasets import DataSet
from ..tasks.likelihood import QUESTION, with_continuations

__all__ = ["QUESTION", "Benchmark", "Question", "arc"]

T = TypeVar("T")

_SEED = 1234  # lm-eval's, for examples
_MAX_SHOTS = 1000


class Question(NamedTuple):
    """One multiple-choice question of a `Benchmark`."""

    prompt: str
    options: Sequence[str]  # each is scored after the prompt and a space
    right: int
    contexts: Sequence[str] = ()  # one for each option, where they differ; the prompt is then only shown
    id: str | None = None  # by default, its line from 0
    subject: str = ""  # its examples are of the same one
    heading: str = ""  # goes before the examples

    @property
    def solved(self) -> str:
        return f"{self.contexts[self.right] if self.contexts else self.prompt} {self.options[self.right]}\n\n"


class Benchmark(msgspec.Struct, Generic[T], frozen=True, kw_only=True):
    """A data set of multiple-choice questions. `{split}` in the names of its files stands for one of `splits`."""

    repo: str
    file: str  # under TRYOUTS_DATA
    hub_file: str
    splits: tuple[str, ...]  # those with answers; examples come from the first
    row: type[T]
    question: Callable[[T], Question]
    per_character: bool = False

    def cases(self, split: str, shots: int) -> Iterator[Case]:
        if split not in self.splits:
            raise UsageError(f"{self.repo} has no split {split!r} with answers. Use one of: {', '.join(self.splits)}.")
        if type(shots) is not int or not 0 <= shots <= _MAX_SHOTS:
            raise UsageError(f"shots must be a whole number from 0 to {_MAX_SHOTS}, not {shots!r}.")
        questions, origin = self._read(split)
        pool, rng = self._read(self.splits[0])[0] if shots else [], random.Random(_SEED)
        for line, question in enumerate(questions):
            examples = self._examples(question, pool, shots, rng) if shots else ()
            before = question.heading + "".join(example.solved for example in examples)
            contexts = [before + context for context in question.contexts] or [""] * len(question.options)
            case = Case(
                id=question.id or str(line),
                messages=(Message("user", before + question.prompt),),
                tags=(question.subject,) if question.subject else (),
                origin=origin,
            )
            continuations = list(map(Continuation, (f" {option}" for option in question.options), contexts))
            yield with_continuations(case, continuations, question.right, per_character=self.per_character)

    def _read(self, split: str) -> tuple[list[Question], str]:
        copy = DataSet(self.repo, {self.file.format(split=split): self.hub_file.format(split=split)}).open()
        questions, seen = list(map(self.question, copy.rows(self.row))), set[str]()
        for line, question in enumerate(questions):
            if question.id in seen:  # as some of HellaSwag's are
                questions[line] = question._replace(id=f"{question.id}-{line}")
            elif question.id:
                seen.add(question.id)
        return questions, copy.origin

    def _examples(self, asked: Question, pool: Sequence[Question], shots: int, rng: random.Random) -> list[Question]:
        """Return the first of the question's subject, or else a new draw. The question itself is never among them."""
        if asked.subject:
            drawn = [example for example in pool if example.subject == asked.subject]
        else:  # lm-eval draws one to spare where a task has no test split, which changes all later draws
            drawn = rng.sample(pool, min(len(pool), shots + ("test" not in self.splits)))
            if sum(example != asked for example in drawn) < shots:
                drawn = rng.sample(pool, len(pool))
        if len(others := [example for example in drawn if example != asked]) < shots:
            raise UsageError(f"{self.repo} has only {len(others)} examples for a question. Give fewer shots.")
        return others[:shots]


class _ArcChoices(msgspec.Struct):
    text: list[str]
    label: list[str]


class _ArcRow(msgspec.Struct, rename="camel"):
    id: str
    question: str
    choices: _ArcChoices
    answer_key: str

    def asked(self) -> Question:
        right = self.choices.label.index(self.answer_key)
        return Question(QUESTION.format(self.question), self.choices.text, right, id=self.id)


def arc(part: str) -> Benchmark[_ArcRow]:
    """Return the part "Easy" or "Challenge" of ARC."""
    return Benchmark(
        repo="allenai/ai2_arc",
        file=f"arc/{part.lower()}_{{split}}.jsonl.gz",
        hub_file=f"ARC-{part}/{{split}}-00000-of-00001.parquet",
        splits=("train", "validation", "test"),
        row=_ArcRow,
        question=_ArcRow.asked,
        per_character=True,
    )
