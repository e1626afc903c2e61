"""Simulate and narrate a night shift, noting each officer's job, clothing and place whenever a line is heard."""

from collections import Counter
from collections.abc import Hashable, Sequence
from itertools import permutations

import msgspec
from msgspec.structs import replace

from tryouts.kit.generators import Dice
from tryouts.kit.stories import draw_names

from . import wording

MODES = ("live", "quoted", "recorded", "synthetic")
CHANNELS = {"hall": "direct", "yard": "radio", "office": "telephone", "gate": "intercom"}
_LOOKAHEAD = 4  # a remark is stored at most this many lines before it is heard


class PlotStep(msgspec.Struct, frozen=True):
    told: tuple[str, ...]  # the ways to narrate it
    remarks: tuple[str, ...]  # lines that suit it, even if they were written down earlier


class Officer(msgspec.Struct, frozen=True):
    name: str
    role: str
    clothing: str
    place: str


class StoredRemark(msgspec.Struct, frozen=True):
    carrier: str  # the notebook or recorder that holds it
    author: str
    paragraph: int


class HeardLine(msgspec.Struct, frozen=True):
    mode: str
    author: Officer  # in their state when the line is heard
    channel: str
    in_hall: tuple[str, ...]
    paragraph: int  # where its words were composed


class Shift:
    def __init__(self, dice: Dice, *, people: int, absent: int, indirectness: float) -> None:
        """Set the scene. `indirectness` is the chance that an officer who acts is called by job or clothing."""
        self._dice, self._indirectness = dice, indirectness
        self._used: Counter[Hashable] = Counter()
        self._waiting: dict[int, StoredRemark] = {}  # by the index of the line that will deliver it
        names = draw_names(dice, people + absent)
        self.absent = names[people:]
        places = dice.shuffled([*CHANNELS, *CHANNELS][:people])
        outfits = zip(names, dice.shuffled(wording.ROLES), dice.shuffled(wording.CLOTHES), places, strict=False)
        self.officers = {outfit[0]: Officer(*outfit) for outfit in outfits}
        self.post = dice.pick(wording.POSTS)
        roll = [
            dice.say(wording.POSTED, who=one.name, role=one.role, clothing=one.clothing, at=_at_place(one.place))
            for one in self.officers.values()
        ] + [dice.say(wording.ABSENT, who=name) for name in self.absent]
        self.paragraphs = [f"{self.post} {wording.LINKS}", " ".join(dice.shuffled(roll)), dice.say(wording.EVENINGS)]
        self.lines: list[HeardLine] = []

    def play(self, plot: Sequence[PlotStep], modes: Sequence[str], changes: int) -> None:
        """Add a paragraph with one line for each step of the plot, and `changes` changes of state before each."""
        dice = self._dice
        props = {
            "traveller": dice.pick(wording.TRAVELLERS),
            "cargo": dice.pick(wording.CARGOES),
            "find": dice.pick(wording.FINDS),
        }
        for step, mode in zip(plot, modes, strict=True):
            lull = [dice.say(wording.LULLS)] if self.lines and dice.chance(0.6) else []
            business = [*lull, *self._store_remarks(modes), *(self._change_officers() for _ in range(changes))]
            self.paragraphs[-1] += f" {' '.join(business)}"
            self.paragraphs.append(
                f"{dice.say(step.told, **props)} {self._deliver_line(mode, dice.pick(step.remarks))}"
            )

    def _refer_to(self, officer: Officer, indirectness: float | None = None) -> str:
        """Return the officer's name or, by chance, a description by job or clothing."""
        if not self._dice.chance(self._indirectness if indirectness is None else indirectness):
            return officer.name
        wordings = self._dice.pick((wording.BY_ROLE, wording.BY_CLOTHING))
        return self._dice.phrase(wordings, role=officer.role, clothing=officer.clothing)

    def _change_officers(self) -> str:
        """Move an officer, or swap two officers' jobs or clothes, and return the sentence that says so."""
        dice, officers = self._dice, list(self.officers.values())
        pairs = list(permutations(officers, 2))
        together = [(one, other) for one, other in pairs if one.place == other.place]
        kind = dice.phrase(("walk", "walk", "walk", "role", "role", "clothing", "clothing", "declined"))
        one, other = dice.pick(together if kind == "clothing" and together else pairs)
        crowds = Counter[Hashable](officer.place for officer in officers)
        [place] = dice.balanced(((place, [place]) for place in CHANNELS if place != one.place), 1, crowds)
        words = {"who": self._refer_to(one), "other": self._refer_to(other), "place": place}
        if kind == "declined":
            return dice.say(wording.DECLINED, **words)
        if kind == "walk" or (kind == "clothing" and not together):
            self.officers[one.name] = replace(one, place=place)
            return dice.say(wording.WALKS, why=dice.phrase(wording.WHYS), **words)
        self.officers[one.name] = replace(one, **{kind: getattr(other, kind)})
        self.officers[other.name] = replace(other, **{kind: getattr(one, kind)})
        return dice.say(wording.TRADES_ROLES if kind == "role" else wording.TRADES_CLOTHES, **words)

    def _store_remarks(self, modes: Sequence[str]) -> list[str]:
        """Have officers write or record the coming lines, in order, and return the sentences that say so."""
        dice, now, sentences = self._dice, len(self.lines), list[str]()
        for line, mode in list(enumerate(modes))[now : now + _LOOKAHEAD]:
            if mode == "live" or line in self._waiting:
                continue
            taken = [note.carrier for note in self._waiting.values()]
            carriers = wording.NOTEBOOKS if mode == "quoted" else wording.RECORDERS
            free = [carrier for carrier in carriers if carrier not in taken]
            if not free or (sentences and line > now + 1):
                break
            [author] = dice.balanced(((name, [name]) for name in self.officers), 1, self._used)
            self._waiting[line] = note = StoredRemark(dice.pick(free), author, len(self.paragraphs))
            voice = dice.pick([name for name in self.officers if name != author])
            who = self._refer_to(self.officers[author])
            sentences.append(dice.say(wording.COMPOSES[mode], who=who, carrier=note.carrier, other=voice))
        return sentences

    def _deliver_line(self, mode: str, remark: str) -> str:
        """Have an officer say, read or play the remark. Note its answers, and return its sentence."""
        dice, note = self._dice, self._waiting.pop(len(self.lines), None)
        offers = []
        for officer in self.officers.values():
            if not note:
                offers.append((officer, [CHANNELS[officer.place], *msgspec.structs.astuple(officer)]))
            elif officer.name != note.author:
                offers.append((officer, [CHANNELS[officer.place]]))
        [speaker] = dice.balanced(offers, 1, self._used)
        author = self.officers[note.author] if note else speaker
        if note:
            self._used.update((author.role, author.clothing, author.place))
        in_hall = tuple(officer.name for officer in self.officers.values() if officer.place == "hall")
        paragraph = note.paragraph if note else len(self.paragraphs) + 1
        self.lines.append(HeardLine(mode, author, CHANNELS[speaker.place], in_hall, paragraph))
        wordings = {"live": wording.SPEAKS, "quoted": wording.READS}.get(mode, wording.PLAYS)
        line = f'<{len(self.lines)}> "{remark.removesuffix(".")}'
        return dice.say(wordings, who=self._refer_to(speaker, 1), line=line, carrier=note and note.carrier)


def _at_place(place: str) -> str:
    """Return "at the gate", "in the hall" and so on."""
    return f"at the {place}" if place == "gate" else f"in the {place}"
