"""Trouble that is ours or the user's. A wrong answer is a score, never an exception."""

from collections.abc import Iterable

_SHORT_LIST = 12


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
    """Return the error for a name that is not among `known`.

    It suggests a close name if there is one, and then leaves out the list of known names if that is long.
    """
    from difflib import get_close_matches

    known, typed = sorted(known), name.lower()[:200]
    by_plain = {each.lower(): each for each in known}
    holders = [each for each in by_plain if len(typed) > 1 and typed in each]
    close = get_close_matches(typed, by_plain, 1, 0.65) or (holders if len(holders) == 1 else [])
    guess = f" Did you mean {by_plain[close[0]]}?" if close else ""
    choice = "" if close and len(known) > _SHORT_LIST else f" Choose one of: {', '.join(known) or 'none'}."
    return UsageError(f"There is no {what} named {name!r}.{guess}{choice}")
