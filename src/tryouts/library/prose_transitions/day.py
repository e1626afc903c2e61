"""One day's deeds, and what can be deduced from the known part of their order."""

from collections.abc import Sequence
from itertools import pairwise

import msgspec

from tryouts.kit.generators import Dice
from tryouts.kit.stories import draw_names

from .wording import CARRIED, CHORES, HOUSES, House


class Deed(msgspec.Struct, frozen=True):
    who: str
    did: str  # a phrase that can follow both "I" and "had"
    aside: str = ""
    thing: str = ""  # what the deed moves, if anything
    place: str = ""


class Day:
    def __init__(self, dice: Dice, *, people: int, things: int, chores: int, moves: int, links: int) -> None:
        self.house: House = dice.pick(HOUSES)
        self.people = draw_names(dice, people)
        self.start: dict[str, str] = {}
        doings = [(did, aside, "", "") for did, aside in dice.sample(self.house.chores + CHORES, chores)]
        for thing in dice.sample(self.house.things, things):
            self.start[thing], *places = dice.sample(self.house.places, moves + 1)
            doings += [(f"{dice.phrase(CARRIED)} the {thing} to the {place}", "", thing, place) for place in places]
        turns = dice.shuffled(self.people[index % people] for index in range(len(doings)))
        # The order in which they really happened, so that no account contradicts another.
        self.deeds = [Deed(who, *doing) for who, doing in zip(turns, dice.shuffled(doings), strict=True)]
        self.earlier: dict[Deed, set[Deed]] = {deed: set() for deed in self.deeds}
        for who in self.people:
            for first, second in pairwise(self.deeds_of(who)):
                self._record_order(first, second)
        self.links: list[tuple[Deed, Deed]] = []
        near = [(deed, later) for at, deed in enumerate(self.deeds) for later in self.deeds[at + 1 : at + 1 + people]]
        for first, second in dice.shuffled(near):
            if len(self.links) < links and first not in self.earlier[second]:
                self.links.append((first, second))
                self._record_order(first, second)

    def _record_order(self, first: Deed, second: Deed) -> None:
        for deed, earlier in self.earlier.items():
            if deed is second or second in earlier:
                earlier |= self.earlier[first] | {first}

    def deeds_of(self, who: str) -> list[Deed]:
        return [deed for deed in self.deeds if deed.who == who]

    def order(self, deed: Deed, moment: Deed) -> str:
        """Return "before", "after" or "either": when the deed happened, relative to the moment."""
        return "before" if deed in self.earlier[moment] else "after" if moment in self.earlier[deed] else "either"

    def possible_places(self, thing: str, moment: Deed) -> Sequence[str]:
        """Return where the thing may be at the moment, over all orders that the accounts allow."""
        moves = [deed for deed in self.deeds if deed.thing == thing and moment not in self.earlier[deed]]
        done = [move for move in moves if move in self.earlier[moment]]
        latest = [move.place for move in moves if not any(move in self.earlier[other] for other in done)]
        return latest if done else [self.start[thing], *latest]
