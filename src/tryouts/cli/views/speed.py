"""Speed and memory in the terminal."""

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby

from ...analysis.measurement import Measurement
from ...records.machine import Memory
from ...stats.descriptive import Spread
from .terminal import say, show_table

_UNKNOWN = "–"
_Columns = dict[str, Callable[[Measurement], str | None]]

_WAIT: _Columns = {
    "Prompt": lambda each: _count(each.prompt_tokens),
    "Cached": lambda each: _count(each.cached_tokens),
    "First token ms": lambda each: _figure(1000 * each.ttft_s.median) if each.ttft_s else None,
    "p95": lambda each: _figure(1000 * each.ttft_s.p95) if each.ttft_s else None,
    "Answer ms": lambda each: _figure(1000 * each.first_answer_s.median) if each.first_answer_s else None,
    "Prefill/s": lambda each: _prefill(each),
    "Parity": lambda each: each.parity,
}
_WORK: _Columns = {
    "Output": lambda each: _count(each.output_tokens),
    "Decode/s": lambda each: _rate(each.decode_tps),
    "±": lambda each: _variation(each.decode_tps),
    "Total/s": lambda each: _rate(each.total_tps),
    "All streams/s": lambda each: _rate(each.throughput_tps) if each.condition.concurrency > 1 else None,
    "RAM MiB": lambda each: _mib(each.footprint.ram),
    "VRAM MiB": lambda each: _mib(each.footprint.vram),
    "J/token": lambda each: f"{each.joules_per_token:.3g}" if each.joules_per_token else None,
    "Timed": lambda each: f"{each.timed}/{sum(each.statuses.values())}",
}
_ALWAYS = {"Prompt", "Cached", "First token ms", "Prefill/s", "Decode/s"}


def show_speed(measurements: Sequence[Measurement]) -> None:
    if not measurements:
        return
    reasons = any(each.first_answer_s != each.ttft_s for each in measurements)
    _show(measurements, {name: cell for name, cell in _WAIT.items() if reasons or name != "Answer ms"})
    say()
    _show(measurements, _WORK)
    say("\n" + "\n".join([*_legend(measurements), *_circumstances(measurements)]))
    if doubts := [*_close_calls(measurements), *_flags(measurements)]:
        say("\n" + "\n".join(doubts))


def _show(measurements: Sequence[Measurement], columns: _Columns) -> None:
    shown = {name: cell for name, cell in columns.items() if name in _ALWAYS or any(map(cell, measurements))}
    rows = (
        [str(each.condition), each.candidate, *(cell(each) or _UNKNOWN for cell in shown.values())]
        for each in measurements
    )
    show_table(["Case", "Candidate", *shown], rows, numeric=[name for name in shown if name != "Parity"])


def _figure(value: float) -> str:
    return f"{value:,.{0 if value >= 1000 else 1}f}"


def _count(tokens: float | None) -> str | None:
    return None if tokens is None else f"{tokens:,.0f}"


def _rate(rate: Spread | None) -> str | None:
    return _figure(rate.median) if rate else None


def _variation(rate: Spread | None) -> str | None:
    return f"{rate.stdev / rate.median:.1%}" if rate and rate.stdev is not None else None


def _prefill(each: Measurement) -> str | None:
    if not each.prefill_tps or each.parity not in (None, "comparable"):
        return None
    return "≥" * each.prefill_estimated + _figure(each.prefill_tps.median)


def _mib(memory: Memory | None) -> str | None:
    return f"{memory.mean_bytes / 2**20:,.0f}/{memory.peak_bytes / 2**20:,.0f}" if memory else None


def _legend(measurements: Sequence[Measurement]) -> Iterator[str]:
    memory = " Memory is mean/peak." if any(each.footprint.ram for each in measurements) else ""
    yield f"Medians, in tokens and tokens a second; ± is the standard deviation.{memory}"
    if any(each.condition.depth for each in measurements):
        yield "@N: after N tokens of conversation."
    if any(each.condition.concurrency > 1 for each in measurements):
        yield "×N: N streams at once. Prefill is that of all streams; decode and total are those of each."
    if any(each.parity not in (None, "comparable", "missing-case") for each in measurements):
        yield "Prefill is shown only where all candidates report the same prompt and cached counts."
    if any((_prefill(each) or "").startswith("≥") for each in measurements):
        yield "≥: the server reports no cached count, so only the words that it had never seen are counted."


def _circumstances(measurements: Sequence[Measurement]) -> Iterator[str]:
    machines = [each.machine for each in measurements if each.machine]
    for hardware in dict.fromkeys(machine.hardware for machine in machines):
        hottest = max((each.temperature_c or 0 for each in machines if each.hardware == hardware), default=0)
        yield f"Timed from: {hardware}{f', up to {hottest:.0f} °C' if hottest else ''}."
    for note in dict.fromkeys(each.note for each in measurements if each.note):
        yield f"Note: {note}"


def _close_calls(measurements: Sequence[Measurement]) -> Iterator[str]:
    close = []
    for condition, group in groupby(measurements, lambda each: each.condition):
        rates = sorted((each.decode_tps for each in group if each.decode_tps), key=lambda rate: -rate.median)
        if len(rates) > 1 and (rates[0].p5 <= rates[1].p95 or min(rates[0].count, rates[1].count) < 3):
            close.append(str(condition))
    if close:
        yield f"{', '.join(close)}: the gap between the two fastest decoders may be noise. More --repeats would tell."


def _flags(measurements: Sequence[Measurement]) -> Iterator[str]:
    """Each once, with the cases that it holds for."""
    for candidate in dict.fromkeys(each.candidate for each in measurements):
        own = [each for each in measurements if each.candidate == candidate]
        for flag in dict.fromkeys(flag for each in own for flag in each.flags):
            cases = [str(each.condition) for each in own if flag in each.flags]
            where = f" ({', '.join(cases)})" if len(cases) < len(own) else ""
            yield f"{candidate}{where}: {flag}."
