"""Narrate a `Day` as the accounts of its witnesses."""

from tryouts.kit.generators import Dice
from tryouts.kit.stories import join_with_and, pronouns

from . import wording
from .day import Day, Deed

_STEPS_PER_PARAGRAPH = 2  # a step is one sentence, with one or two deeds


class Accounts:
    def __init__(self, dice: Dice, day: Day, backwards: int) -> None:
        """Write all the paragraphs. `backwards` is how many witnesses tell their day from its end."""
        self._dice, self._day = dice, day
        self._links = [link if dice.chance(0.5) else link[::-1] for link in day.links]  # the teller's deed first
        things = join_with_and([f"the {thing} in the {place}" for thing, place in day.start.items()])
        self.paragraphs = [f"{day.house.opening} {dice.say(wording.START, things=things)}"]
        self.told_in: dict[Deed, int] = {}
        from_the_end = dice.sample(day.people, backwards)
        for who in day.people:
            self._add_account(who, backwards=who in from_the_end)
        self.paragraphs.append(day.house.closing)

    def _add_account(self, who: str, *, backwards: bool) -> None:
        dice, deeds, steps = self._dice, self._day.deeds_of(who), []
        while deeds:
            size = 2 if dice.chance(0.35) else 1
            steps.append(deeds[:size])
            deeds = deeds[size:]
        if backwards:
            steps.reverse()
        opener, follower = (wording.LAST, wording.EARLIER) if backwards else (wording.FIRST, wording.LATER)
        for at in range(0, len(steps), _STEPS_PER_PARAGRAPH):
            said, told = list[str](), list[Deed]()
            for step in steps[at : at + _STEPS_PER_PARAGRAPH]:
                said.append(dice.say(follower if at or said else opener, deeds=self._describe_deeds(step)))
                told += step
            said += [self._describe_link(mine, theirs) for mine, theirs in self._links if mine in told]
            if dice.chance(0.2):
                said += self._describe_move_not_made()
            scene = dice.say(wording.PAUSE if at else wording.MEETING, who=who, **pronouns(who))
            self.paragraphs.append(f'{scene} "{" ".join(said)}"')
            self.told_in |= dict.fromkeys(told, len(self.paragraphs))

    def _describe_deeds(self, step: list[Deed]) -> str:
        if len(step) == 1:
            return f"I {step[0].did}, {step[0].aside or self._dice.phrase(wording.MOVE_ASIDES)}"
        return self._dice.phrase(wording.TWO_DEEDS, first=step[0].did, second=step[1].did)

    def _describe_link(self, mine: Deed, theirs: Deed) -> str:
        wordings = wording.OTHER_FIRST if theirs in self._day.earlier[mine] else wording.OTHER_SECOND
        return self._dice.say(wordings, mine=mine.did, other=theirs.who, theirs=theirs.did)

    def _describe_move_not_made(self) -> list[str]:
        day = self._day
        thing = self._dice.pick(list(day.start))
        visited = [day.start[thing], *(deed.place for deed in day.deeds if deed.thing == thing)]
        places = self._dice.sample([place for place in day.house.places if place not in visited], 1)
        return [self._dice.say(wording.UNDONE, thing=thing, place=place) for place in places]
