"""Measurements of speed and memory."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby

from ...analysis.measurement import Measurement
from ...records.machine import Memory
from ...stats.descriptive import Spread
from .terminal import say, show_table

_Columns = dict[str, Callable[[Measurement], str | None]]

_LATENCY_COLUMNS: _Columns = {
    "Prompt": lambda row: _format_count(row.prompt_tokens),
    "Cached": lambda row: _format_count(row.cached_tokens),
    "First token ms": lambda row: _format_number(1000 * row.ttft_s.median) if row.ttft_s else None,
    "p95": lambda row: _format_number(1000 * row.ttft_s.p95) if row.ttft_s else None,
    "Answer ms": lambda row: _format_number(1000 * row.first_answer_s.median) if row.first_answer_s else None,
    "Prefill/s": lambda row: _format_prefill(row),
    "Parity": lambda row: row.parity,
}
_THROUGHPUT_COLUMNS: _Columns = {
    "Output": lambda row: _format_count(row.output_tokens),
    "Request s": lambda row: f"{row.wall_s.median:,.2f}" if row.wall_s and row.condition.task else None,
    "Decode/s": lambda row: _format_median(row.decode_tps),
    "±": lambda row: _format_relative_stdev(row.decode_tps),
    "Total/s": lambda row: _format_median(row.total_tps),
    "All streams/s": lambda row: _format_median(row.throughput_tps) if row.condition.concurrency > 1 else None,
    "RAM MiB": lambda row: _format_mean_and_peak_mib(row.footprint.ram),
    "VRAM MiB": lambda row: _format_mean_and_peak_mib(row.footprint.vram),
    "J/token": lambda row: f"{row.joules_per_token:.3g}" if row.joules_per_token else None,
    "Timed": lambda row: f"{row.timed}/{sum(row.statuses.values())}",
}
_ALWAYS_SHOWN = {"Prompt", "Cached", "First token ms", "Prefill/s", "Decode/s"}


def show_speed(measurements: Sequence[Measurement]) -> None:
    if not measurements:
        return
    columns = dict(_LATENCY_COLUMNS)
    if all(row.first_answer_s == row.ttft_s for row in measurements):  # no candidate reasoned before it answered
        del columns["Answer ms"]
    _show_columns(measurements, columns)
    say()
    _show_columns(measurements, _THROUGHPUT_COLUMNS)
    say("\n" + "\n".join([*_legend_lines(measurements), *_hardware_and_notes(measurements)]))
    if warnings := [*_noise_warnings(measurements), *_flag_warnings(measurements)]:
        say("\n" + "\n".join(warnings))


def _show_columns(measurements: Sequence[Measurement], columns: _Columns) -> None:
    """Print a table with a row for each measurement, leaving out the optional columns that are empty."""
    shown = {name: cell for name, cell in columns.items() if name in _ALWAYS_SHOWN or any(map(cell, measurements))}
    rows = ([str(row.condition), row.candidate, *(cell(row) or "–" for cell in shown.values())] for row in measurements)
    show_table(["Case", "Candidate", *shown], rows, numeric=[name for name in shown if name != "Parity"])


def _format_number(value: float) -> str:
    return f"{value:,.{0 if value >= 1000 else 1}f}"


def _format_count(tokens: float | None) -> str | None:
    return None if tokens is None else f"{tokens:,.0f}"


def _format_median(rate: Spread | None) -> str | None:
    return _format_number(rate.median) if rate else None


def _format_relative_stdev(rate: Spread | None) -> str | None:
    return f"{rate.stdev / rate.median:.1%}" if rate and rate.stdev is not None else None


def _format_prefill(row: Measurement) -> str | None:
    if not row.prefill_tps or row.parity not in (None, "comparable"):
        return None
    return ("≥" if row.prefill_estimated else "") + _format_number(row.prefill_tps.median)


def _format_mean_and_peak_mib(memory: Memory | None) -> str | None:
    return f"{memory.mean_bytes / 2**20:,.0f}/{memory.peak_bytes / 2**20:,.0f}" if memory else None


def _legend_lines(measurements: Sequence[Measurement]) -> Iterator[str]:
    memory = " Memory is mean/peak." if any(row.footprint.ram for row in measurements) else ""
    yield f"Medians, in tokens and tokens a second; ± is the standard deviation.{memory}"
    if any(row.condition.depth for row in measurements):
        yield "@N: after N tokens of conversation."
    if any(row.condition.concurrency > 1 for row in measurements):
        yield "×N: N streams at once. Prefill is that of all streams; decode and total are those of each."
    if any(row.parity not in (None, "comparable", "missing-case") for row in measurements):
        yield "Prefill is shown only where all candidates report the same prompt and cached counts."
    if any((_format_prefill(row) or "").startswith("≥") for row in measurements):
        yield "≥: the server reports no cached count, so only the words that it had never seen are counted."


def _hardware_and_notes(measurements: Sequence[Measurement]) -> Iterator[str]:
    machines = [row.machine for row in measurements if row.machine]
    for hardware in dict.fromkeys(machine.hardware for machine in machines):
        hottest = max(machine.temperature_c or 0 for machine in machines if machine.hardware == hardware)
        yield f"Timed from: {hardware}{f', up to {hottest:.0f} °C' if hottest else ''}."
    for note in dict.fromkeys(row.note for row in measurements if row.note):
        yield f"Note: {note}"


def _noise_warnings(measurements: Sequence[Measurement]) -> Iterator[str]:
    """Yield a warning that names the conditions where the two fastest decoders cannot be told apart."""
    close = []
    for condition, group in groupby(measurements, lambda row: row.condition):
        rates = sorted((row.decode_tps for row in group if row.decode_tps), key=lambda rate: -rate.median)
        if len(rates) > 1 and (rates[0].p5 <= rates[1].p95 or min(rates[0].count, rates[1].count) < 3):
            close.append(str(condition))
    if close:
        yield f"{', '.join(close)}: the gap between the two fastest decoders may be noise. More --repeats would tell."


def _flag_warnings(measurements: Sequence[Measurement]) -> Iterator[str]:
    """Yield each flag once, with its candidates, and with their conditions unless it applies to all."""
    places = defaultdict[str, list[str]](list)
    for candidate in dict.fromkeys(row.candidate for row in measurements):
        own = [row for row in measurements if row.candidate == candidate]
        for flag in dict.fromkeys(flag for row in own for flag in row.flags):
            cases = [str(row.condition) for row in own if flag in row.flags]
            places[flag].append(f"{candidate} ({', '.join(cases)})" if len(cases) < len(own) else candidate)
    for flag, where in places.items():
        yield f"{', '.join(where)}: {flag}."
