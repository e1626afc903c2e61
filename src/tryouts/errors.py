"""Trouble that is ours or the user's. A wrong answer is a score, never an exception."""

from collections.abc import Iterable


class TryoutsError(Exception):
    """A failure whose message names the cause and the remedy."""

    exit_code = 1


class UsageError(TryoutsError):
    """Bad input: an argument, a setting or a file."""

    exit_code = 2


class ServerError(TryoutsError):
    """A model server could not be started or reached, or has stopped answering."""


class Unavailable(TryoutsError):
    """A tool or data set cannot be had here, so the work that needs it is skipped."""


def unknown(what: str, name: str, known: Iterable[str]) -> UsageError:
    from difflib import get_close_matches

    known = sorted(known)
    by_plain = {each.lower(): each for each in known}
    close = get_close_matches(name.lower()[:200], by_plain, 1, 0.65)
    guess = f" Did you mean {by_plain[close[0]]}?" if close else ""
    return UsageError(f"There is no {what} named {name!r}.{guess} Choose one of: {', '.join(known) or 'none'}.")
