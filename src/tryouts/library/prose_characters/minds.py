"""What people believe, and believe of each other, after the news that has reached them."""

from collections.abc import Sequence

import msgspec

Chain = tuple[str, ...]  # ("Ada", "Ivo") is what Ada thinks that Ivo thinks; () is the truth. Nobody is in it twice.


class Move(msgspec.Struct, frozen=True):
    thing: str
    place: str
    paragraph: int
    present: tuple[str, ...]
    spy: str = ""  # watches from outside
    noticer: str = ""  # is present, and spots the spy without showing it

    def changes_belief(self, chain: Chain) -> bool:
        unseen = (self.noticer, self.spy) if chain[:1] == (self.noticer,) else (self.spy,)
        rest = chain[len(unseen) :] if chain[: len(unseen)] == unseen else chain
        return all(who in self.present for who in rest)


class Whisper(msgspec.Struct, frozen=True):
    thing: str
    place: str
    paragraph: int
    speaker: str
    listener: str

    def changes_belief(self, chain: Chain) -> bool:
        return chain in ((self.listener,), (self.listener, self.speaker), (self.speaker, self.listener))


def last_news(news: Sequence[Move | Whisper], thing: str, chain: Chain) -> Move | Whisper:
    """Return the last event that set this belief about the thing. Everybody sees each thing's first move."""
    return next(event for event in reversed(news) if event.thing == thing and event.changes_belief(chain))


# Keyed by (the speaker believes the words, the speaker thinks that the listener already does).
MOTIVES = {(True, False): "inform", (True, True): "reassure", (False, False): "mislead", (False, True): "humour"}

# Keyed by (the person expects things to be as they wish, things really are).
FEELINGS = {(True, True): "content", (True, False): "dismayed", (False, True): "relieved", (False, False): "resigned"}
