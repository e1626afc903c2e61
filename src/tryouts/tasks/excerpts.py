"""Choose which parts of a file to show to a model that must change it in one reply."""

from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import groupby

_MAX_WHOLE_FILE_LINES = 400
_BLOCK_LINES = 100
_MARGIN_LINES = 20


def changed_spans(before: str, after: str) -> list[tuple[range, range]]:
    """Return each change as its range of lines in `before` and in `after`, counted from 0."""
    old, new = before.split("\n"), after.split("\n")
    same = next((at for at, pair in enumerate(zip(old, new, strict=False)) if pair[0] != pair[1]), 0)
    steps = SequenceMatcher(None, old[same:], new[same:]).get_opcodes()
    return [(range(same + a, same + b), range(same + c, same + d)) for kind, a, b, c, d in steps if kind != "equal"]


def excerpts(name: str, text: str, spans: list[range]) -> Iterator[str]:
    """Yield NAME for a short file, else NAME:FIRST-LAST around `spans`, in fixed blocks that do not give them away."""
    if text.count("\n") <= _MAX_WHOLE_FILE_LINES:
        yield name
        return
    near = (range(max(0, span.start - _MARGIN_LINES), span.stop + _MARGIN_LINES) for span in spans)
    blocks = sorted({line // _BLOCK_LINES for lines in near for line in lines if line < text.count("\n")})
    for _, run in groupby(enumerate(blocks), key=lambda pair: pair[1] - pair[0]):
        together = [block for _, block in run]
        yield f"{name}:{together[0] * _BLOCK_LINES + 1}-{(together[-1] + 1) * _BLOCK_LINES}"


def around_changes(name: str, before: str, after: str) -> Iterator[str]:
    """Yield the excerpts of `before`, as NAME or NAME:FIRST-LAST, that hold every line which `after` changes."""
    return excerpts(name, before, [old for old, _ in changed_spans(before, after)])
