"""The figures that DevBench shows beside its mean."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from statistics import fmean, stdev

from msgspec.structs import replace

from tryouts import Figure, Row, by_part, by_tag, mean_of

from .components import CORRECTNESS, INSTRUCTIONS

_CATEGORIES = ("code", "frontend", "reasoning", "math", "instruction")
_FAST_REPLY_S = 10  # a reply this fast earns all the latency points, and one that takes twice as long earns half


def figures(rows: Sequence[Row]) -> Iterator[Figure]:
    yield from by_part(rows)
    for figure in by_tag(rows):
        if figure.name in (*_CATEGORIES, "debugging"):
            yield replace(figure, name=f"{figure.name} cases")
    yield from _realism_figure(rows)
    yield from _length_figures(rows)
    yield from _repeat_spread(rows)
    for failure, _ in Counter(row.failure for row in rows if row.failure).most_common():
        yield mean_of(f"failed: {failure}", [(row, float(row.failure == failure)) for row in rows])


def _realism_figure(rows: Sequence[Row]) -> Iterator[Figure]:
    debugging = [row for row in rows if "debugging" in row.tags]
    if debugging and (waits_s := [row.wall_s for row in rows if row.wall_s]):
        latency = fmean(min(1, _FAST_REPLY_S / wait_s) for wait_s in waits_s)
        correct, repaired = _mean_part(rows, CORRECTNESS), _mean_part(debugging, CORRECTNESS)
        value = 0.4 * correct + 0.3 * repaired + 0.2 * _mean_part(rows, INSTRUCTIONS) + 0.1 * latency
        note = "a tenth of it is latency, which depends on the machine and on --concurrency."
        yield Figure("developer realism", value, cases=_count_cases(rows), note=note)


def _length_figures(rows: Sequence[Row]) -> Iterator[Figure]:
    # A reply that was stopped in a loop has no token count. It is estimated: omitting it would flatter the model.
    counted = [row for row in rows if row.output_tokens or row.status == "loop"]
    if tokens := sum(row.output_tokens or len(row.reply + row.reasoning) // 4 for row in counted):
        points = sum(row.score or 0 for row in counted)
        yield Figure("Score per 1,000 output tokens", 1000 * points / tokens, unit="", cases=_count_cases(counted))
        if correct := sum(row.parts.get(CORRECTNESS, 0) for row in counted):
            yield Figure("output per correct reply", tokens / correct, unit="tokens", cases=_count_cases(counted))


def _repeat_spread(rows: Sequence[Row]) -> Iterator[Figure]:
    by_repeat = defaultdict(list)
    for row in rows:
        by_repeat[row.repeat].append(row.score or 0)
    cases = _count_cases(rows)
    if len(means := [fmean(scores) for scores in by_repeat.values() if len(scores) == cases]) > 1:
        yield Figure("standard deviation between repeats", 100 * stdev(means), unit="points", cases=cases)


def _mean_part(rows: Sequence[Row], name: str) -> float:
    return mean_of(name, [(row, row.parts.get(name, 0)) for row in rows]).value


def _count_cases(rows: Sequence[Row]) -> int:
    return len({row.case for row in rows})
