"""Find which turns of a log are of one conversation, and so are not independent samples.

Logs seldom say, and many apps rewrite the system prompt or drop old turns as they go. So a turn is taken to continue
the conversation in which a reply of its history was made.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, islice

from ...records import Message, digest
from ...records.history import History
from .turns import MAX_REPEATS, Turn

_DISTINCTIVE_CHARS = 80
_MESSAGES_SEARCHED = 40


def conversation_keys(turns: Sequence[Turn]) -> list[str]:
    """Return a key for each turn's conversation.

    Copies of a request are all in the first one's, since they would otherwise join every conversation that opens
    with "Hi" into one sample.
    """
    keys = [""] * len(turns)
    made_in: dict[object, str] = {}  # the first conversation with a reply of this mark
    common: set[object] = set()  # the marks that several conversations have
    continued: Counter[object] = Counter()
    first_copies: dict[tuple[str, int], str] = {}
    for index in sorted(range(len(turns)), key=lambda index: len(turns[index].history)):
        history, own = turns[index].history, None
        known = (mark for mark in _earlier_marks(history) if mark in made_in)
        if (nearest := next(known, None)) is not None:
            mark = next((mark for mark in chain([nearest], known) if mark not in common), nearest)
            continued.update({nearest, mark})
            own = made_in[mark] if continued[mark] <= (1 if mark in common else MAX_REPEATS) else None
        request = history.key, id(turns[index].setup)
        if not own and request in first_copies:
            own = digest(history.key, index) if nearest is None else first_copies[request]
        keys[index] = first_copies.setdefault(request, own := own or history.key)
        common.update(mark for mark in _marks(history, turns[index].reply) if made_in.setdefault(mark, own) != own)
    return keys


def _earlier_marks(history: History) -> Iterator[object]:
    for each in islice(history.backwards(), _MESSAGES_SEARCHED):
        if each.earlier and each.last.role == "assistant":
            yield from _marks(each.earlier, each.last)


def _marks(history: History, reply: Message) -> tuple[object, object]:
    """Return what a reply is known by when an app sends it back: the history that it answered, or else what it says."""
    text, calls = reply.text.strip(), tuple((call.id, call.name) for call in reply.tool_calls)
    return history.key, hash((text, calls, history.last.content if len(text) < _DISTINCTIVE_CHARS else ""))
