"""Read what `tryouts tune` has found, and say it in words."""

from ..records.tuning import Tuning
from ..store.database import DEFAULT_STORE, StorePath
from ..store.tunings import read_logs


def tunings(store: StorePath = DEFAULT_STORE) -> list[Tuning]:
    """Read the latest stored tuning of each model on each set of tasks and each machine, the newest first."""
    found = sorted((log.found for log in read_logs(store) if log.found), key=lambda tuning: tuning.ended_at)
    latest = {(tuning.model, *tuning.tasks, tuning.hardware): tuning for tuning in found}
    return sorted(latest.values(), key=lambda tuning: -tuning.ended_at)


def tuning_sentence(tuning: Tuning) -> str:
    """Say how a tuning ended. The words name no flag and no path."""
    where = f"on {', '.join(tuning.tasks) or 'the medium prompt of `speed`'}"
    if tuning.ending == "faster":
        return (
            f"Tuned, {tuning.model} is {tuning.speedup:.2f} times as fast as with the defaults {where} "
            f"({min(tuning.pairs):.2f} to {max(tuning.pairs):.2f} in {len(tuning.pairs)} fresh pairs of runs)."
        )
    why = {
        "no_gain": "Nothing that was tried is faster.",
        "unconfirmed": "The fastest flags of the search did not hold up in fresh runs.",
        "time_budget": "The budget ended before any gain was confirmed, and the same command goes on from there.",
    }
    return f"Keep the defaults for {tuning.model} {where}. {why[tuning.ending]}"
