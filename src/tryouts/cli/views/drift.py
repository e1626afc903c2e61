"""How far quants stray from their reference."""

from collections.abc import Sequence

from ...models.llama.drift import Drift
from ...util.escaping import percent
from ...util.units import gigabytes
from .terminal import say, show_table


def show_drifts(drifts: Sequence[Drift]) -> None:
    headings = ["Candidate", "KV cache", "Size", "Mean KL", "99th percentile", "Same top token"]
    show_table(headings, map(_drift_row, drifts), numeric=headings[2:])
    say(f"\nOver {drifts[0].tokens:,} tokens, the closest first. `tryouts pick` tells whether it matters.")


def _drift_row(drift: Drift) -> list[str]:
    divergences = [f"{drift.mean_kl:.4f} ± {drift.mean_kl_error:.4f}", f"{drift.p99_kl:.4f}"]
    size = gigabytes(drift.weights_bytes)
    return [drift.candidate, drift.kv_cache, size, *divergences, percent(drift.top_token_agreement)]
