"""A night shift, told as it is made up: who does which job, wears what and stands where when each line is heard."""

from collections import Counter
from collections.abc import Hashable, Sequence
from itertools import permutations

import msgspec
from msgspec.structs import replace

from .._dice import Dice
from .._prose.people import cast
from . import plots, wording

MODES = ("live", "quoted", "recorded", "synthetic")
CHANNELS = {"hall": "direct", "yard": "radio", "office": "telephone", "gate": "intercom"}
_LOOKAHEAD = 4  # a message is left at most this many lines before it is heard


class Officer(msgspec.Struct, frozen=True):
    name: str
    role: str
    clothing: str
    place: str


class Note(msgspec.Struct, frozen=True):
    carrier: str
    author: str
    paragraph: int


class Line(msgspec.Struct, frozen=True):
    mode: str
    author: Officer  # as they are when it is heard
    channel: str
    in_hall: tuple[str, ...]
    paragraph: int  # where its words were composed


class Shift:
    def __init__(self, dice: Dice, *, people: int, absent: int, obliqueness: float) -> None:
        """`obliqueness` is the chance that somebody who acts is called by job or clothes. Speakers always are."""
        self._dice, self._obliqueness = dice, obliqueness
        self._used: Counter[Hashable] = Counter()
        self._waiting: dict[int, Note] = {}  # by the line that it will be
        names = cast(dice, people + absent)
        self.absent = names[people:]
        places = dice.shuffled([*CHANNELS, *CHANNELS][:people])
        outfits = zip(names, dice.shuffled(wording.ROLES), dice.shuffled(wording.CLOTHES), places, strict=False)
        self.officers = {outfit[0]: Officer(*outfit) for outfit in outfits}
        self.post = dice.pick(wording.POSTS)
        roll = [
            dice.say(wording.POSTED, who=each.name, role=each.role, clothing=each.clothing, at=_at(each.place))
            for each in self.officers.values()
        ] + [dice.say(wording.ABSENT, who=name) for name in self.absent]
        self.paragraphs = [f"{self.post} {wording.LINKS}", " ".join(dice.shuffled(roll)), dice.say(wording.EVENINGS)]
        self.lines: list[Line] = []

    def play(self, plot: Sequence[plots.Beat], modes: Sequence[str], changes: int) -> None:
        """A paragraph for each step of the plot, with its line. Before each come `changes` to the officers."""
        dice = self._dice
        props = {
            "traveller": dice.pick(plots.TRAVELLERS),
            "cargo": dice.pick(plots.CARGOES),
            "find": dice.pick(plots.FINDS),
        }
        for (tellings, remarks), mode in zip(plot, modes, strict=True):
            lull = [dice.say(wording.LULLS)] if self.lines and dice.chance(0.6) else []
            business = [*lull, *self._leave_notes(modes), *(self._change() for _ in range(changes))]
            self.paragraphs[-1] += f" {' '.join(business)}"
            self.paragraphs.append(f"{dice.say(tellings, **props)} {self._line(mode, dice.pick(remarks))}")

    def _called(self, officer: Officer, obliqueness: float | None = None) -> str:
        if not self._dice.chance(self._obliqueness if obliqueness is None else obliqueness):
            return officer.name
        wordings = self._dice.pick((wording.BY_ROLE, wording.BY_CLOTHING))
        return self._dice.phrase(wordings, role=officer.role, clothing=officer.clothing)

    def _change(self) -> str:
        dice, officers = self._dice, list(self.officers.values())
        pairs = list(permutations(officers, 2))
        together = [(one, other) for one, other in pairs if one.place == other.place]
        kind = dice.phrase(("walk", "walk", "walk", "role", "role", "clothing", "clothing", "declined"))
        one, other = dice.pick(together if kind == "clothing" and together else pairs)
        crowds = Counter[Hashable](each.place for each in officers)
        [place] = dice.balanced(((place, [place]) for place in CHANNELS if place != one.place), 1, crowds)
        words = {"who": self._called(one), "other": self._called(other), "place": place}
        if kind == "declined":
            return dice.say(wording.DECLINED, **words)
        if kind == "walk" or (kind == "clothing" and not together):
            self.officers[one.name] = replace(one, place=place)
            return dice.say(wording.WALKS, why=dice.phrase(wording.WHYS), **words)
        self.officers[one.name] = replace(one, **{kind: getattr(other, kind)})
        self.officers[other.name] = replace(other, **{kind: getattr(one, kind)})
        return dice.say(wording.TRADES_ROLES if kind == "role" else wording.TRADES_CLOTHES, **words)

    def _leave_notes(self, modes: Sequence[str]) -> list[str]:
        """For the coming lines, in their order, so that a carrier is always free for the next one."""
        dice, now, sentences = self._dice, len(self.lines), list[str]()
        for line, mode in list(enumerate(modes))[now : now + _LOOKAHEAD]:
            if mode == "live" or line in self._waiting:
                continue
            taken = [note.carrier for note in self._waiting.values()]
            free = [
                each for each in (wording.NOTEBOOKS if mode == "quoted" else wording.RECORDERS) if each not in taken
            ]
            if not free or (sentences and line > now + 1):
                break
            [author] = dice.balanced(((name, [name]) for name in self.officers), 1, self._used)
            self._waiting[line] = note = Note(dice.pick(free), author, len(self.paragraphs))
            voice = dice.pick([name for name in self.officers if name != author])
            who = self._called(self.officers[author])
            sentences.append(dice.say(wording.COMPOSES[mode], who=who, carrier=note.carrier, other=voice))
        return sentences

    def _line(self, mode: str, remark: str) -> str:
        dice, note = self._dice, self._waiting.pop(len(self.lines), None)
        offers = [
            (each, [CHANNELS[each.place]] if note else [CHANNELS[each.place], *msgspec.structs.astuple(each)])
            for each in self.officers.values()
            if not note or each.name != note.author
        ]
        [speaker] = dice.balanced(offers, 1, self._used)
        author = self.officers[note.author] if note else speaker
        if note:
            self._used.update((author.role, author.clothing, author.place))
        in_hall = tuple(each.name for each in self.officers.values() if each.place == "hall")
        paragraph = note.paragraph if note else len(self.paragraphs) + 1
        self.lines.append(Line(mode, author, CHANNELS[speaker.place], in_hall, paragraph))
        wordings = {"live": wording.SPEAKS, "quoted": wording.READS}.get(mode, wording.PLAYS)
        line = f'<{len(self.lines)}> "{remark.removesuffix(".")}'
        return dice.say(wordings, who=self._called(speaker, 1), line=line, carrier=note and note.carrier)


def _at(place: str) -> str:
    return f"at the {place}" if place == "gate" else f"in the {place}"
