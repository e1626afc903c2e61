"""What one reply is shown of a file that it has to change."""

from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import groupby

_WHOLE_LINES = 400
_BLOCK_LINES = 100
_MARGIN_LINES = 20


def changed_spans(before: str, after: str) -> list[tuple[range, range]]:
    """Each change, as its lines in the one text and in the other, counted from 0."""
    old, new = before.split("\n"), after.split("\n")
    same = next((at for at, pair in enumerate(zip(old, new, strict=False)) if pair[0] != pair[1]), 0)
    steps = SequenceMatcher(None, old[same:], new[same:]).get_opcodes()
    return [(range(same + a, same + b), range(same + c, same + d)) for kind, a, b, c, d in steps if kind != "equal"]


def excerpts(name: str, text: str, spans: list[range]) -> Iterator[str]:
    """A short file whole. Of a long one, fixed blocks, so that the middle of an excerpt tells nothing."""
    if text.count("\n") <= _WHOLE_LINES:
        yield name
        return
    near = (range(max(0, span.start - _MARGIN_LINES), span.stop + _MARGIN_LINES) for span in spans)
    blocks = sorted({line // _BLOCK_LINES for lines in near for line in lines if line < text.count("\n")})
    for _, run in groupby(enumerate(blocks), key=lambda pair: pair[1] - pair[0]):
        together = [block for _, block in run]
        yield f"{name}:{together[0] * _BLOCK_LINES + 1}-{(together[-1] + 1) * _BLOCK_LINES}"


def around_changes(name: str, before: str, after: str) -> Iterator[str]:
    """The excerpts of `before` that hold all that `after` changes."""
    return excerpts(name, before, [old for old, _ in changed_spans(before, after)])
