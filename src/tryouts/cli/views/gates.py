"""Which candidates are good enough: the answer, and a table of each one's standing, use by use."""

from collections.abc import Sequence

from ...analysis.gate import Entrant, Finding, Gate
from ...util.units import gigabytes
from .terminal import percent_or_dash, say, show_table

_SIDES = {"above": "yes", "below": "no", "undecided": "undecided", "yardstick": "(yardstick)"}
_MAX_USES = 30


def show_gates(gates: Sequence[Gate]) -> None:
    for gate in gates:
        say(f"\nGate {'passed' if gate.passed else 'failed'}: {gate.answer}", "bold")


def show_entrants(gate: Gate) -> None:
    """Print each candidate's standing and what it costs, and under it that of each use."""
    everyone = [*gate.entrants, *filter(None, [gate.yardstick])]
    rows = []
    for one in everyone:
        rows.append([one.name, *_standing(one), *_costs(one)])
        rows += ([f"  {use.name}", *_standing(use)] for use in one.uses[:_MAX_USES])
    score = "Agreement" if gate.is_agreement else "Mean"
    headings = ["Candidate", "Good enough", score, "Cases", "Memory", "Median", "95th"]
    show_table(headings, rows, numeric=headings[2:])
    busiest = max(one.concurrency or 1 for one in everyone)
    load = f", with up to {busiest} at once; --concurrency 1 times them alone" if busiest > 1 else ""
    say(f"Times are of a whole reply{load}.\n")


def _standing(finding: Finding) -> list[str]:
    return [_SIDES[finding.side], percent_or_dash(finding.mean), f"{finding.cases:,}"]


def _costs(one: Entrant) -> list[str]:
    waits = (
        [f"{seconds:.2f} s" for seconds in (one.latency_s.median, one.latency_s.p95)] if one.latency_s else ["–"] * 2
    )
    return [gigabytes(one.cost.peak_bytes), *waits]
