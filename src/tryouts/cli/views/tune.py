"""A tuning in the terminal."""

from ...analysis.tuning import tuning_sentence
from ...records.tuning import Tuning
from ...util.text import join_command
from ...util.units import gigabytes
from .pick import show_how_to_run
from .terminal import say, show_table


def show_tuning(tuning: Tuning) -> None:
    if tried := sorted(tuning.tried, key=lambda each: -(each.speedup or 0)):
        rows = ([f"{one.speedup:.2f}" if one.speedup else "–", join_command(one.flags), one.failure] for one in tried)
        headings = ["Search", "Flags", *(["Dropped, since"] if any(one.failure for one in tried) else [])]
        show_table(headings, (row[: len(headings)] for row in rows), numeric=["Search"])
        say("\nSearch: a rough speed-up over the defaults, from one or two runs.\n")
    say(tuning_sentence(tuning), "bold")
    if tuning.request_s:
        memory = f", and the server {gigabytes(tuning.peak_bytes)} of memory" if tuning.peak_bytes else ""
        say(f"A request takes {tuning.request_s:.2f} s on average{memory}.")
    for note in tuning.notes:
        say(note)
    show_how_to_run(tuning.command, tuning.saved_as, tuning.left_to_requests)
