"""Questions that ask for a number, and named servers that know a share of them."""

from scripted import prompt_of


def questions(count):
    return [(f"Say {n}", str(n)) for n in range(count)]


def knows(share):
    """Answers rightly the same `share` of every hundred questions."""
    return lambda request: n if int(n := prompt_of(request).split()[-1]) * 37 % 100 < 100 * share else "-1"
