"""What went into a bundle, and what came out of an import."""

from ...exchange.bundle import Bundled
from ...exchange.importing import Imported
from .terminal import percent_or_dash, say, show_table

_DISPUTES_SHOWN = 10


def show_bundled(bundled: Bundled) -> None:
    say(f"Wrote {bundled.path} ({bundled.bytes / 1000:,.0f} kB), with {bundled.attempts:,} attempts.")
    say(f"Candidates: {', '.join(bundled.candidates)}\nTasks: {', '.join(bundled.tasks)}\nSHA-256: {bundled.sha256}")
    if bundled.withheld:
        say(
            f"{bundled.withheld:,} attempts went in with only their scores and timings, since their text may quote "
            "your own prompts. --own-text puts it in."
        )


def show_imported(imported: Imported) -> None:
    rows = [[name, origin.tool, origin.claim, origin.confirmation] for name, origin in imported.candidates.items()]
    if rows:
        show_table(["Candidate", "From", "Claim", "Regrading"], rows)
        say()
    say(f"Attempts: {imported.new:,} new, {imported.known:,} already in the store.")
    counts = {"confirmed": imported.confirmed, "unconfirmed": imported.unconfirmed, "disputed": len(imported.disputes)}
    if any(counts.values()):
        say(f"Scores: {', '.join(f'{count:,} {name}' for name, count in counts.items() if count)}.")
    if imported.disputes:
        say("\nThese replies do not earn the scores that came with them, so the regraded scores count instead.")
        say("They were edited, or graded by another version of tryouts.\n")
        rows = [
            [dispute.candidate, dispute.task, dispute.case, *map(percent_or_dash, (dispute.claimed, dispute.regraded))]
            for dispute in imported.disputes[:_DISPUTES_SHOWN]
        ]
        show_table(["Candidate", "Task", "Case", "Claimed", "Regraded"], rows, numeric=["Claimed", "Regraded"])
        if len(imported.disputes) > _DISPUTES_SHOWN:
            say(f"--json lists all {len(imported.disputes):,}.")
