"""Plain prose of a known length in tokens, with no tokenizer: its words are so common that each is one token."""

from random import Random

_WORDS = [
    "teacher farmer driver doctor child student worker writer captain artist king cook",
    "carried found left painted watched moved bought opened sold dropped cleaned built",
    "old small heavy green long quiet broken wooden bright cold empty round",
    "table boat letter window chair basket clock map coat lamp wheel bottle",
    "near behind beside under beyond inside above outside",
    "river market bridge school garden station forest church harbor farm tower village",
]
_SENTENCE_TOKENS = 10


def sentences(rng: Random, tokens: int) -> list[str]:
    count = round(tokens / _SENTENCE_TOKENS)
    columns = (rng.choices(words.split(), k=count) for words in _WORDS)
    return ["The {} {} the {} {} {} the {}.".format(*words) for words in zip(*columns, strict=True)]
