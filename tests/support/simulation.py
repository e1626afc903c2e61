"""Made-up scores as the statistics take them, for simulations that need no store."""

from functools import cache

import numpy as np

from tryouts.stats.bars import BarTest
from tryouts.stats.betting import ALPHA
from tryouts.stats.ladder import next_rung
from tryouts.stats.looks import look_shares
from tryouts.stats.paired import Plan, Reviews, TaskScores
from tryouts.stats.race import PACE, PACE_WITH_RELOADS, Race
from tryouts.stats.verdicts import PairTest


def task_scores(scores, *, planned=None, table=None, first=None, weights=None):
    """Return the scores of candidates (rows) on cases (columns), where NaN is an error.

    They were first asked to run `planned` cases of a `table`, and scored `first` on those before any added repeats.
    """
    scores = np.asarray(scores, float)
    first = scores if first is None else np.asarray(first, float)
    cases, failed = np.arange(scores.shape[1]), np.isnan(scores)
    plan = Plan([(0, table or planned, planned)], 1, len(cases)) if planned else Plan()
    return TaskScores(
        candidates=[*range(len(scores))],
        plans=[plan] * len(scores),
        reviews={},
        case_ids=cases,
        samples=cases,
        questions=cases,
        weights=np.ones(len(cases)) if weights is None else weights,
        low=np.where(failed, 0, scores),
        high=np.where(failed, 1, scores),
        means=np.where(failed, 0, scores),
        attempts=np.ones(scores.shape, np.int32),
        scored=~failed,
        failed=1.0 * failed,
        unsure=np.zeros(scores.shape, np.int32),
        turns=np.broadcast_to(1.0 * cases, scores.shape),
        first_low=np.where(np.isnan(first), 0, first),
        first_high=np.where(np.isnan(first), 1, first),
        is_prose=np.zeros(first.shape, dtype=bool),
    )


def tells_apart(task):
    """Return whether `compare` would call one of the two candidates better."""
    ahead = int(task.low[1].sum() > task.low[0].sum())
    return PairTest([task], None, ahead, 1 - ahead).shows(0)


def replay_race(scores, pace=PACE, margin=0.02, costs=None):
    """Race candidates (rows) through a table of cases (columns) as `pick` does. Returns the race and its finish."""
    size, cases = scores.shape
    race, seen = Race(size, margin, costs, ALPHA * (1 - sum(look_shares(cases, cases)))), 0
    for end in pace.round_ends(cases):
        if not race.settled:
            race.feed(np.stack([scores[race.running, seen:end]] * 2), np.ones(end - seen))
            seen = end

    @cache
    def pair_test(a, b, shared):
        return PairTest([task_scores(scores[[a, b], :shared], planned=cases)], None, 0, 1)

    def shows(a, b, line):
        return pair_test(a, b, min(race.samples[[a, b]])).shows(line)

    while step := race.catch_up(finish := race.finish(shows), cases, pace):
        race.samples[step[0]] = race.samples[step[0]].clip(min=step[1])
    return race, finish


def replay_bar(scores, margin, tries, gives_up=True):
    """Race the first row against the second less the margin, as `pick` does. Returns its side, and the cases run."""
    cases = scores.shape[1]
    for end in PACE_WITH_RELOADS.round_ends(cases):
        test = BarTest([task_scores(scores[:, :end], planned=cases)], None, 0, 1, -margin, tries)
        if test.side != "undecided" or (gives_up and test.is_futile(cases)):
            break
    return test.side, end


def replay_ladder(scores, margin):
    """Search rungs (rows; the last is the reference) as `pick --quants` does. Returns the choice, and all tried."""
    size = len(scores) - 1
    descends = {}
    while (rung := next_rung(size, descends)) is not None:
        descends[rung] = replay_bar(scores[[rung, -1]], margin, size)[0] == "above"
    return min((rung for rung, down in descends.items() if down), default=size), [*descends]


def ladder_passes(rng, cases, gaps, flips=0.04):
    """Return the passes of rungs that trail a reference of 80% by `gaps`, and then its own. `flips` go each way."""
    reference, draws, gaps = rng.random(cases) < 0.8, rng.random((len(gaps), cases)), np.array(gaps)[:, None]
    return 1.0 * np.vstack([np.where(reference, draws >= (flips + gaps) / 0.8, draws < flips / 0.2), reference])


# How far each of seven rungs trails the reference, smallest first, where the margin is 5 points.
LADDERS = {
    "all just outside the margin": [0.0501] * 7,
    "every other one just outside": [0.0501, 0, 0.0501, 0, 0.0501, 0, 0.0501],
    "only the middle one good": [0.0501] * 3 + [0] + [0.0501] * 3,
    "worse as they grow": [0, 0.01, 0.03, 0.0501, 0.06, 0.1, 0.2],
    "a cliff": [0.4, 0.15, 0, 0, 0, 0, 0],
    "a slope": [0.2, 0.1, 0.0501, 0.02, 0.01, 0, 0],
}


def passes(rng, cases, gap, losses=0.05):
    """Return two candidates' passes, where the second alone passes a share `losses`, and the first `gap` more."""
    draws = rng.random(cases)
    return 1.0 * np.stack([draws >= losses, (draws < losses) | (draws >= 2 * losses + gap)])


# Ways for two equals to score on so many cases.
EQUALS = {
    "passes, 10% differing": lambda rng, cases: passes(rng, cases, 0),
    "passes, all differing": lambda rng, cases: passes(rng, cases, 0, 0.5),
    "partial scores": lambda rng, cases: rng.beta(0.5, 0.5, (2, cases)).round(2),
    "small leads, rare zeros": lambda rng, cases: np.stack([1.0 * (rng.random(cases) < 0.9), np.full(cases, 0.9)]),
}


def ever_told_apart(rng, draw, planned, looks):
    """Return whether two equals are told apart at any of the sizes in `looks`, or after a second or third repeat."""
    first, *repeats = (draw(rng, max(looks)) for _ in range(3))
    seen = [task_scores(first[:, :size], planned=planned) for size in looks]
    for count in (1, 2):
        means = np.mean([first, *repeats[:count]], axis=0)
        seen += [task_scores(means[:, :size], planned=planned, first=first[:, :size]) for size in (planned, max(looks))]
    return any(map(tells_apart, seen))


# The chances that a judge passes a right reply and a wrong one. Where 70% are right, each is off by 10 points.
JUDGES = {
    "kind": (1, 1 / 3),
    "harsh": (6 / 7, 0),
    "kind and careless": (13 / 14, 1 / 2),
    "blind": (0.8, 0.8),
}


def judged_replies(rng, judge, cases, turns=1, right=0.7, alike=0.5):
    """Return the user's and the judge's scores. A share `alike` of a conversation's turns go as its first does."""
    draws = rng.random((2, cases))
    draws = np.where(rng.random(cases) < alike, draws[:, np.arange(cases) // turns * turns], draws)
    truth = draws[0] < right
    return 1.0 * truth, 1.0 * (draws[1] < np.where(truth, *judge))


def reviewed_scores(replies, drawn, turns=1):
    """Return the scores of candidates with these `replies`, of which the user has reviewed those at `drawn`."""
    cases, stored, reviews = np.arange(len(replies[0][0])), [], {}
    for candidate, ((truth, judge), own) in enumerate(zip(replies, drawn, strict=True)):
        is_drawn = np.isin(cases, own)
        stored.append(np.where(is_drawn, truth, judge))
        reviews[candidate] = Reviews(cases, judge, np.where(is_drawn, truth, np.nan), is_drawn)
    return task_scores(stored, planned=len(cases))._replace(reviews=reviews, samples=cases // turns)
