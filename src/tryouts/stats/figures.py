"""The figures that any task has, and the pieces from which a `figures(rows)` in task.py makes its own."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

from ..errors import UsageError
from ..records import Figure, Row
from ..records.attempt import TRY_MARK
from ..records.task import label_key
from .descriptive import estimate, samples

_MAX_PARTS = 50
_LEADING_CONFUSIONS = 8


def mean_of(name: str, values: Sequence[tuple[Row, float]]) -> Figure:
    """Make a figure of one value from 0 to 1 for each row, with the weights and interval of the task's own mean."""
    if not values:
        raise UsageError(f"The figure {name!r} is a mean of no values. Give at least one, or leave it out.")
    scores = ((row.case, (bool(row.group), row.group or row.case), row.weight, value) for row, value in values)
    named, weights = samples(sorted(scores))
    mean = estimate(list(named.values()), weights)
    return Figure(name, mean.mean, mean.low, mean.high, cases=len({row.case for row, _ in values}))


def by_tag(rows: Sequence[Row]) -> Iterator[Figure]:
    """Yield the mean score of each tag, except a tag that every row has, which would repeat the task's mean."""
    tagged = _group_by_name((tag, row, row.score or 0.0) for row in rows for tag in dict.fromkeys(row.tags))
    return (mean_of(tag, values) for tag, values in sorted(tagged.items()) if len(values) < len(rows))


def by_part(rows: Sequence[Row]) -> Iterator[Figure]:
    """Yield the mean of each part of the score, such as "tests" or "style", whose values are from 0 to 1.

    A failed attempt has no parts. It scores 0 in each part that all the others have, unless it shares no tag with them.
    """
    parts = _group_by_name((name, row, value) for row in rows for name, value in row.parts.items())
    tags = {tag for row in rows if row.parts for tag in row.tags}
    alike = (row for row in rows if not row.tags or not tags.isdisjoint(row.tags))
    failed = [(row, 0.0) for row in alike if not row.parts and not row.score and row.status != "completed"]
    with_parts = sum(bool(row.parts) for row in rows)
    for name, values in parts.items():
        is_rare = len(parts) > _MAX_PARTS and len(values) == 1  # as where each case's JSON has keys of its own
        if not is_rare and all(0 <= value <= 1 for _, value in values):
            yield mean_of(name, values + failed if len(values) == with_parts else values)


def by_try(rows: Sequence[Row]) -> Iterator[Figure]:
    """Yield the share of attempts that had full marks by each try, if any took more than one."""
    marks = ((mark for mark in row.marks if re.fullmatch(rf"{TRY_MARK}\d\d?", mark)) for row in rows)
    taken = [int(next(own, "1").removeprefix(TRY_MARK)) for own in marks]
    for count in range(1, max(taken) + 1) if {*taken} - {1} else ():
        passed = [(row, float(row.score == 1 and own <= count)) for row, own in zip(rows, taken, strict=True)]
        yield mean_of(f"passed by try {count}", passed)


def by_label(rows: Sequence[Row]) -> Iterator[Figure]:
    """Yield the commonest confusions, each label's recall and precision, worst first, and the other confusions.

    A confusion is the share of one label's cases that were given another.
    """
    graded = [row for row in rows if row.picked is not None]
    names = sorted({row.expected or "" for row in graded}, reverse=True) + [row.picked for row in graded if row.picked]
    spelled = {label_key(name): name for name in names}
    rows = [row for row in rows if label_key(row.expected or "") in spelled]  # also those that a judge graded
    labels = [spelled[label_key(row.expected or "")] for row in rows]
    recalls = _group_by_name((label, row, row.score or 0.0) for label, row in zip(labels, rows, strict=True))
    if len(rows) < 2 * len(recalls):
        return  # each question has options of its own
    picks = [label if row.score == 1 else row.picked for label, row in zip(labels, rows, strict=True)]
    precisions = _group_by_name((pick, row, row.score or 0.0) for pick, row in zip(picks, rows, strict=True) if pick)
    counts = Counter((label, pick) for label, pick in zip(labels, picks, strict=True) if pick and pick != label)
    confusions = [
        mean_of(f"{label} taken for {pick}", [(row, float(row.picked == pick)) for row, _ in recalls[label]])
        for (label, pick), _ in sorted(counts.items(), key=lambda item: (-item[1], item[0]))
    ]
    yield from confusions[:_LEADING_CONFUSIONS]
    recall = {label: mean_of(f"{label}: recall", values) for label, values in recalls.items()}
    precision = {label: mean_of(f"{label}: precision", values) for label, values in precisions.items()}
    pairs = {label: [own[label] for own in (recall, precision) if label in own] for label in {*recall, *precision}}
    for label in sorted(pairs, key=lambda name: (name not in recall, min(each.value for each in pairs[name]), name)):
        yield from pairs[label]
    yield from confusions[_LEADING_CONFUSIONS:]


def _group_by_name(entries: Iterable[tuple[str, Row, float]]) -> dict[str, list[tuple[Row, float]]]:
    named = defaultdict(list)
    for name, row, value in entries:
        named[name].append((row, value))
    return named
