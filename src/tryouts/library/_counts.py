"""The parameters with which a user sizes a generated task."""

from ..errors import UsageError

MOST_CASES = 1000


def check_count(value: object, name: str = "count", most: int = MOST_CASES) -> None:
    if type(value) is not int or not 1 <= value <= most:
        raise UsageError(f"The {name} cannot be {value!r}. Give a whole number from 1 to {most}.")
