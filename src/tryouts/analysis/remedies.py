"""What to do about attempts that were not completed."""

from collections.abc import Iterator, Mapping

from ..records import Status

_MIN_SHARE = 0.05  # of a task's attempts
_REMEDIES = {
    "cut_off": "were cut off by the output cap. Raise --max-tokens (only those are run again), "
    "or, for a model that thinks, set --reasoning-budget or --no-thinking",
    "loop": "went round in a loop and were stopped. A higher cap would not help: a larger model or quant may, "
    "and so may --temperature 0.7 or the server's penalty for repeats",
    "context_overflow": "did not fit the context and score 0. Raise the server's context size, or use fewer slots",
    "timeout": "passed the deadline. On slow hardware, raise --deadline (only those are run again)",
}
_NO_LABEL = (
    "would more likely than not start with no label, which counts as wrong. Have the prompt ask for the label alone, "
    "or give --shots"
)


def common_faults(statuses: Mapping[Status, int], *, is_chance: bool) -> Iterator[tuple[int, str]]:
    """For each status that is common among one candidate's attempts at a task, yield its count and its remedy."""
    attempts = sum(statuses.values())
    for status, count in statuses.items():
        remedy = _NO_LABEL if is_chance and status == "invalid_answer" else _REMEDIES.get(status)
        if remedy and count >= _MIN_SHARE * attempts:
            yield count, remedy


def remedies(statuses: Mapping[Status, int], *, is_chance: bool) -> Iterator[str]:
    """Yield a sentence for each of the `common_faults`."""
    for count, remedy in common_faults(statuses, is_chance=is_chance):
        yield f"{count} of {sum(statuses.values())} attempts {remedy}."
