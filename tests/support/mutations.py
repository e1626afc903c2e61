"""Damage JSON or a text in one place."""

import copy

from hypothesis import strategies as st

_ODD = [None, True, 0, -1, 1e-320, 1e308, 2**70, "", "\ud800", "../x", [], [[]], {}, {"": None}]


def _places(value):
    keys = value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    for key in keys:
        yield value, key
        yield from _places(value[key])


@st.composite
def mutated(draw, document):
    document = copy.deepcopy(document)
    places = list(_places(document))
    holder, key = places[draw(st.integers(0, len(places) - 1))]
    if (choice := draw(st.integers(0, len(_ODD)))) == len(_ODD):
        del holder[key]
    else:
        holder[key] = _ODD[choice]
    return document


@st.composite
def spliced(draw, text):
    """Replace a short stretch of the text with another stretch of it, or with something that syntax depends on."""
    start, other = (draw(st.integers(0, len(text))) for _ in range(2))
    filler = draw(st.sampled_from([text[other : other + 20], "", "\0", "\n", '"', "{", "]", "\\", "é", "9" * 5000]))
    return text[:start] + filler + text[start + draw(st.integers(0, 30)) :]
