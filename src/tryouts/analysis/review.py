"""Let the user grade replies blind, and measure how far a judge can be trusted."""

import random
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec

from ..errors import UsageError
from ..records.attempt import Grade, Opinion
from ..records.question import Question
from ..stats.descriptive import Estimate, estimate
from ..store.candidates import select_candidates
from ..store.database import DEFAULT_STORE, Database, StorePath, open_store, transaction
from ..store.images import with_image_paths
from ..store.judgements import (
    USER,
    Judgement,
    StoredReply,
    add_judgement,
    differing_replies,
    drawn_attempts,
    judgements,
    mark_drawn,
    open_replies,
)
from ..store.runs import USER_REVIEWED
from ..store.tasks import select_tasks
from ..util.text import Names, user_path

Answer = Literal[Grade, "1", "2", "both", "neither", "skip", "quit"]


class Blind(NamedTuple):
    """A reply to grade, or two to compare, without who wrote them or any judge's verdict."""

    number: int
    total: int
    texts: dict[str, str]  # by heading
    answers: tuple[str, ...] = ("good", "partial", "bad")  # of two replies, which is right: 1, 2, both or neither


class Agreement(msgspec.Struct, frozen=True):
    """How far one judge agrees with the user."""

    judge: str
    replies: int  # of the random sample, that both it and the user graded
    same: Estimate  # the share with the same score
    by_chance: float  # the share that these two would agree on without reading
    kinder: int  # where its score is above the user's
    harsher: int


class Review(msgspec.Struct, frozen=True):
    """How a review ended, and how often each judge agreed with it."""

    graded: int  # this time
    left: int
    agreements: list[Agreement]


Ask = Callable[[Blind], Answer]


def review(
    ask: Ask,
    store: StorePath = DEFAULT_STORE,
    *,
    candidates: Names = (),
    tasks: Names = (),
    limit: int | None = None,
    again: bool = False,
    disagreements: bool = False,
) -> Review:
    """Put each reply to `ask` in random order, and save each grade at once. Identical replies are asked once.

    First come those that no check could grade, as a random sample, then those that a check found to differ from a log.
    With `disagreements`, only those come that are unsure or lost points beside a log, and they are no sample.
    """
    with open_store(store) as db:
        ids, chosen_tasks = {stored.id for stored in select_candidates(db, candidates)}, select_tasks(db, tasks)
        undecided, differing = (
            [reply for task in chosen_tasks for reply in read(db, task.id) if reply.key.candidate in ids]
            for read in (open_replies, differing_replies)
        )
        drawn, chosen = undecided, differing
        if disagreements:
            drawn, chosen = [], [*filter(_is_disputed, undecided), *differing]
        order = [(reply, part is drawn) for part in (drawn, chosen) for reply in random.sample(part, len(part))]
        waiting = defaultdict[str, list[StoredReply]](list)
        for reply, _ in order:
            if not reply.question.obvious and (again or not _is_reviewed(db, reply)):
                waiting[reply.question.key].append(reply)
        left, show = len(waiting), partial(_ask, ask, user_path(store))
        graded = _ask_in_order(db, show, order, waiting, left if limit is None else min(left, limit))
        return Review(graded, left - graded, _agreements(db, undecided))


def _ask_in_order(
    db: Database,
    ask: Callable[[Question, int, int], Opinion | None],
    order: Sequence[tuple[StoredReply, bool]],
    waiting: dict[str, list[StoredReply]],
    total: int,
) -> int:
    """Ask `total` of the `waiting` questions as their replies come up, and return how many were answered.

    The sample is all that come up, whether they are graded now, were graded before, need no question or are skipped.
    So no reply is more likely to be in it than another. One that is graded because its twin came up is not yet in it.
    """
    asked, graded, came_up = 0, 0, []
    for reply, is_drawn in order:
        came_up += [reply] * is_drawn
        if alike := waiting.pop(reply.question.key, None):
            asked += 1
            if asked > total or (grade := ask(reply.question, asked, total)) is None:
                return graded  # to keep those since the last answer would favour replies that need no question
            with transaction(db):
                for each in alike if grade != "unsure" else ():
                    add_judgement(db, each, Judgement(USER, "", grade))
                _add_to_sample(db, came_up)
            graded, came_up = graded + (grade != "unsure"), []
    _add_to_sample(db, came_up)
    return graded


def _add_to_sample(db: Database, replies: Sequence[StoredReply]) -> None:
    for reply in replies:
        with transaction(db):
            if (obvious := reply.question.obvious) and not _is_reviewed(db, reply):
                add_judgement(db, reply, Judgement(USER, "", *obvious))
            mark_drawn(db, reply)


def _ask(ask: Ask, store: Path, question: Question, number: int, total: int) -> Opinion | None:
    """Return the user's grade, "unsure" if they skip the reply, or None if they quit."""
    log_first = random.random() < 0.5
    grades: dict[str, Opinion] = {grade: grade for grade in question.values}
    if question.is_comparison:
        grades = {"1": "bad", "2": "better"} if log_first else {"1": "better", "2": "bad"}
        grades |= {"both": "good", "neither": "neither"}
    images = {"Images": "\n".join(with_image_paths(question.case, store).images)} if question.case.images else {}
    answer = ask(Blind(number, total, images | question.texts(log_first=log_first), tuple(grades)))
    if not question.is_comparison:
        grades.setdefault("partial", "bad")
    if answer not in (*grades, "skip", "quit"):
        raise UsageError(f"{answer!r} is no answer here. Return one of {', '.join(grades)}, skip or quit.")
    return None if answer == "quit" else grades.get(answer, "unsure")


def _is_disputed(reply: StoredReply) -> bool:
    """Return whether it is unsure, or beside a log has lost points or has been settled before."""
    score, question = reply.score, reply.question
    if USER_REVIEWED in score.marks:
        return question.is_comparison or question.is_unsure
    return score.status == "unsure" or (question.is_comparison and score.value == 0)


def _is_reviewed(db: Database, reply: StoredReply) -> bool:
    if not reply.question.is_open:  # the review of another reply with the same answer will do
        return USER_REVIEWED in reply.score.marks
    return any(found.judge == USER for found in judgements(db, reply.key.attempt, reply.question))


def _agreements(db: Database, replies: Sequence[StoredReply]) -> list[Agreement]:
    """Compare each judge with the user, on the distinct replies of the random sample that both graded."""
    pairs, sample = defaultdict[tuple[str, str], dict[str, tuple[float, float]]](dict), drawn_attempts(db)
    for reply in replies:
        if reply.key.attempt in sample and not (question := reply.question).obvious:
            found = [each for each in judgements(db, reply.key.attempt, question) if each.grade in question.values]
            for other in found if found and found[0].judge == USER else ():
                if other.judge != USER:
                    values = question.values[found[0].grade], question.values[other.grade]
                    pairs[other.judge, other.name][question.key] = values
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
