"""Simulate and narrate an afternoon in which people come, go, move things and whisper."""

from collections import Counter
from collections.abc import Hashable
from itertools import permutations

from tryouts.kit.generators import Dice
from tryouts.kit.stories import draw_names, join_with_and, pronouns

from . import wording
from .minds import MOTIVES, Chain, Move, Whisper, last_news


class Story:
    """A story with at most one move in each paragraph, so that a paragraph's number identifies the move."""

    def __init__(self, dice: Dice, *, people: int, things: int) -> None:
        self._dice = dice
        self.occasion = occasion = dice.pick(wording.OCCASIONS)
        self.people = draw_names(dice, people)
        self.things = dice.sample(occasion.things, things)
        self.motives: dict[Whisper, str] = {}
        self._inside = list(self.people)
        self._used: Counter[Hashable] = Counter()
        start = list(zip(self.things, dice.sample(occasion.places, things), strict=True))
        self.news: list[Move | Whisper] = [Move(thing, place, 1, tuple(self.people)) for thing, place in start]
        put = join_with_and([f"the {thing} went into the {place}" for thing, place in start])
        gathered = dice.say(wording.START, people=join_with_and(self.people), room=occasion.room, things=put)
        self.paragraphs = [f"{occasion.opening} {gathered}"]

    def belief(self, thing: str, chain: Chain) -> str:
        """Return where the thing is according to the chain of believers."""
        return last_news(self.news, thing, chain).place

    def add_scene(self, *, spying: float = 0, noticing: float = 0, whisper: bool = False) -> None:
        """Add a paragraph. `spying` is the chance that its move is spied on, and `noticing` that the spy is seen."""
        sentences = [self._dice.say(wording.LULLS)] if self._dice.chance(0.5) else []
        sentences += self._come_and_go() + self._move_thing(spying, noticing)
        if whisper:
            sentences += self._whisper()
        self.paragraphs.append(" ".join(sentences))

    def _people_outside(self) -> list[str]:
        return [who for who in self.people if who not in self._inside]

    def _come_and_go(self) -> list[str]:
        """Move people into and out of the room, and return the sentences that say so."""
        dice = self._dice
        # Usually few people are away. Otherwise nested beliefs would never change.
        away = dice.pick((1, 1, 2, 2, len(self.people) - 2))
        back = dice.sample(self._people_outside(), max(len(self._people_outside()) - away, dice.chance(0.7)))
        gone = dice.sample(self._inside, away - len(self._people_outside()) + len(back))
        self._inside = [who for who in self._inside if who not in gone] + back
        ways = ((back, wording.RETURNS, wording.RETURN_TOGETHER), (gone, wording.LEAVES, wording.LEAVE_TOGETHER))
        return [self._narrate_coming_or_going(people, alone, together) for people, alone, together in ways if people]

    def _narrate_coming_or_going(self, people: list[str], alone: tuple[str, ...], together: tuple[str, ...]) -> str:
        if len(people) > 1:
            return self._dice.say(together, people=join_with_and(people))
        errand = self._dice.phrase(self.occasion.errands + wording.ERRANDS, **pronouns(people[0]))
        return self._dice.say(alone, who=people[0], errand=errand, **pronouns(people[0]))

    def _move_thing(self, spying: float, noticing: float) -> list[str]:
        dice = self._dice
        # Only somebody who knows where a thing is can fetch it out.
        able = [
            ((who, thing), [thing, thing, ("mover", who)])
            for who in self._inside
            for thing in self.things
            if self.belief(thing, (who,)) == self.belief(thing, ())
        ]
        if not able:
            return []
        [(who, thing)] = dice.balanced(able, 1, self._used)
        old = self.belief(thing, ())
        elsewhere = [(place, [place, (thing, place)]) for place in self.occasion.places if place != old]
        [place] = dice.balanced(elsewhere, 1, self._used)
        spy = dice.pick(self._people_outside()) if dice.chance(spying) else ""
        noticer = dice.pick(self._inside) if spy and dice.chance(noticing) else ""
        self.news.append(Move(thing, place, len(self.paragraphs) + 1, tuple(self._inside), spy, noticer))
        reason = dice.phrase(wording.REASONS, **pronouns(who))
        sentences = [dice.say(wording.MOVES, who=who, thing=thing, old=old, place=place, reason=reason)]
        if spy:
            sentences.append(dice.say(wording.SPIES, spy=spy, peephole=self.occasion.peephole))
        if noticer:
            sentences.append(dice.say(wording.NOTICES, noticer=noticer))
        return sentences

    def _whisper(self) -> list[str]:
        """Have one person tell another where a thing is, and return the sentence, if anybody can."""
        dice, offers = self._dice, []
        for speaker, listener in (*permutations(self._inside, 2), *permutations(self._people_outside(), 2)):
            for thing in self.things:
                if last_news(self.news, thing, ()).changes_belief((listener,)):
                    continue  # nobody takes a whisper over their own eyes
                own, supposed = self.belief(thing, (speaker,)), self.belief(thing, (speaker, listener))
                for place in dict.fromkeys((own, supposed, dice.pick(self.occasion.places))):
                    whisper = Whisper(thing, place, len(self.paragraphs) + 1, speaker, listener)
                    motive = MOTIVES[place == own, place == supposed]
                    offers.append(((whisper, motive), [motive, motive, (listener, thing)]))
        if not offers:
            return []
        [(whisper, motive)] = dice.balanced(offers, 1, self._used)
        self.news.append(whisper)
        self.motives[whisper] = motive
        aside = dice.phrase(wording.ASIDES[whisper.speaker in self._inside], room=self.occasion.room)
        words = {name: getattr(whisper, name) for name in ("speaker", "listener", "thing", "place")}
        return [dice.say(wording.WHISPERS, aside=aside, **words)]
