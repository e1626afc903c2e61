"""Let the user grade open-ended replies blind, and measure how far a judge can be trusted."""

import random
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

import msgspec

from ..checks.judging import texts_to_judge
from ..records.attempt import Grade
from ..records.names import Names
from ..stats.descriptive import Estimate, estimate
from ..store.candidates import select_candidates
from ..store.database import DEFAULT_STORE, Database, StorePath, open_store
from ..store.judgements import (
    GRADE_VALUES,
    USER,
    Judgement,
    OpenEndedAttempt,
    add_judgement,
    judgements,
    open_ended_attempts,
)
from ..store.tasks import select_tasks


class Blind(NamedTuple):
    """A reply to grade, without its candidate's name or any judge's verdict."""

    number: int
    total: int
    texts: dict[str, str]  # by heading


class Agreement(msgspec.Struct, frozen=True):
    judge: str
    replies: int  # that both it and the user graded
    same: Estimate  # the share with the same grade
    by_chance: float  # the share that these two would agree on without reading
    kinder: int  # where its grade is above the user's
    harsher: int


class Review(msgspec.Struct, frozen=True):
    """How a review ended, and how often each judge agreed with it."""

    graded: int  # this time
    left: int
    agreements: list[Agreement]


Ask = Callable[[Blind], Grade | Literal["skip", "quit"]]


def review(
    ask: Ask,
    store: StorePath = DEFAULT_STORE,
    *,
    candidates: Names = (),
    tasks: Names = (),
    limit: int | None = None,
    again: bool = False,
) -> Review:
    """Put each reply to `ask` in random order, and save each grade at once. Identical replies are asked once."""
    with open_store(store) as db:
        chosen = {each.id for each in select_candidates(db, candidates)}
        attempts = [
            each
            for task in select_tasks(db, tasks)
            for each in open_ended_attempts(db, task)
            if each.key.candidate in chosen
        ]
        alike = defaultdict[tuple[str, ...], list[OpenEndedAttempt]](list)
        unfinished: list[OpenEndedAttempt] = []
        for each in attempts:
            if again or all(found.judge != USER for found in judgements(db, each.key.attempt, each.case)):
                (alike[_texts(each)] if _is_readable(each) else unfinished).append(each)
        waiting, graded = random.sample(list(alike.values()), len(alike)), 0
        for number, group in enumerate(shown := waiting[:limit], 1):
            answer = ask(Blind(number, len(shown), texts_to_judge(group[0].case, group[0].attempt)))
            if answer == "quit":
                break
            if answer != "skip":
                graded += 1
                for each in group:
                    add_judgement(db, each, Judgement(USER, "", answer))
        if graded == len(waiting):  # any sooner, and these zeros would outweigh a sample of the rest
            for each in unfinished:
                add_judgement(db, each, Judgement(USER, "", "bad", each.attempt.detail or "the reply is empty"))
        return Review(graded, len(waiting) - graded, _agreements(db, attempts))


def _is_readable(each: OpenEndedAttempt) -> bool:
    return each.attempt.status == "completed" and bool(each.attempt.answer)


def _texts(each: OpenEndedAttempt) -> tuple[str, ...]:
    return tuple(texts_to_judge(each.case, each.attempt).values())


def _agreements(db: Database, attempts: Sequence[OpenEndedAttempt]) -> list[Agreement]:
    pairs = defaultdict[tuple[str, str], dict[tuple[str, ...], tuple[float, float]]](dict)
    for each in filter(_is_readable, attempts):
        found = judgements(db, each.key.attempt, each.case)
        for other in found[1:] if found and found[0].judge == USER else ():
            pairs[other.judge, other.name][_texts(each)] = (GRADE_VALUES[found[0].grade], GRADE_VALUES[other.grade])
    return [_agreement(name, list(values.values())) for (_, name), values in pairs.items()]


def _agreement(judge: str, pairs: list[tuple[float, float]]) -> Agreement:
    users, judges = (Counter(values) for values in zip(*pairs, strict=True))
    return Agreement(
        judge,
        len(pairs),
        same=estimate([float(user == judged) for user, judged in pairs], [1.0] * len(pairs)),
        by_chance=sum(count * judges[value] for value, count in users.items()) / len(pairs) ** 2,
        kinder=sum(judged > user for user, judged in pairs),
        harsher=sum(judged < user for user, judged in pairs),
    )
