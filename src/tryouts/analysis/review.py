"""Let the user grade open-ended replies blind, and measure how far a judge can be trusted."""

import random
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

import msgspec

from ..checks.judging import texts_to_judge
from ..records.attempt import Grade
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
from ..util.text import Names


class Blind(NamedTuple):
    """A reply to grade, without its candidate's name or any judge's verdict."""

    number: int
    total: int
    texts: dict[str, str]  # by heading


class Agreement(msgspec.Struct, frozen=True):
    """How far one judge agrees with the user."""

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
        chosen = {stored.id for stored in select_candidates(db, candidates)}
        replies = (reply for task in select_tasks(db, tasks) for reply in open_ended_attempts(db, task))
        attempts = [reply for reply in replies if reply.key.candidate in chosen]
        alike = defaultdict[tuple[str, ...], list[OpenEndedAttempt]](list)
        unfinished: list[OpenEndedAttempt] = []
        for reply in attempts:
            if again or all(found.judge != USER for found in judgements(db, reply.key.attempt, reply.case)):
                (alike[_shown_texts(reply)] if _has_answer(reply) else unfinished).append(reply)
        waiting, graded = random.sample(list(alike.values()), len(alike)), 0
        for number, group in enumerate(shown := waiting[:limit], 1):
            answer = ask(Blind(number, len(shown), texts_to_judge(group[0].case, group[0].attempt)))
            if answer == "quit":
                break
            if answer != "skip":
                graded += 1
                for reply in group:
                    add_judgement(db, reply, Judgement(USER, "", answer))
        if graded == len(waiting):  # added earlier, these zeros would outweigh a small sample of graded replies
            for reply in unfinished:
                add_judgement(db, reply, Judgement(USER, "", "bad", reply.attempt.detail or "the reply is empty"))
        return Review(graded, len(waiting) - graded, _agreements(db, attempts))


def _has_answer(reply: OpenEndedAttempt) -> bool:
    return reply.attempt.status == "completed" and bool(reply.attempt.answer)


def _shown_texts(reply: OpenEndedAttempt) -> tuple[str, ...]:
    return tuple(texts_to_judge(reply.case, reply.attempt).values())


def _agreements(db: Database, attempts: Sequence[OpenEndedAttempt]) -> list[Agreement]:
    """Compare each judge with the user, on the distinct replies that both graded."""
    pairs = defaultdict[tuple[str, str], dict[tuple[str, ...], tuple[float, float]]](dict)
    for reply in filter(_has_answer, attempts):
        found = judgements(db, reply.key.attempt, reply.case)
        for other in found[1:] if found and found[0].judge == USER else ():
            grades = GRADE_VALUES[found[0].grade], GRADE_VALUES[other.grade]
            pairs[other.judge, other.name][_shown_texts(reply)] = grades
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
