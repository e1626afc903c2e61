"""Ask who composed each line, and what that officer's job, clothing and place are when it is heard."""

from collections import Counter
from collections.abc import Hashable, Iterator
from pathlib import Path

import msgspec

from tryouts import Case
from tryouts.kit.generators import Dice
from tryouts.kit.prose import examples as examples, figures as figures, prose_cases
from tryouts.kit.stories import Component, Section, StoryQuestion, citation

from .shift import CHANNELS, MODES, PlotStep, Shift

PLOTS = msgspec.toml.decode(Path(__file__).with_name("plots.toml").read_bytes(), type=dict[str, list[PlotStep]])
HARD_PLOTS = ("search", "limbo", "lost_stamp")
LINES = 16
YES_NO = ("yes", "no")

_KEEPING_TRACK = """\
- Things are told in the order in which they happen, and nothing that matters is left out.
- Each officer has one job, one piece of clothing and one place, and keeps each until the story changes it. An \
exchange of jobs changes only the two jobs, and an exchange of clothes only the two pieces of clothing.
- "The clerk" or "the officer in the fur hat" is whoever has that job or clothing as the sentence begins.
- Numbers such as <1> mark the lines that you are asked about."""

RULES = f"""\
{_KEEPING_TRACK}
- The notebooks and recorders are passed around, which moves no officer. Each gives out only the last thing put in it.

For each line, the fields are:
- author: who composed the words, by saying, writing, dictating or typing them. That is never somebody who only reads \
them out, plays them or is imitated.
- mode: "live" for a speaker's own words, "quoted" for writing read out, "recorded" for dictation played back, \
"synthetic" for typed words in a machine's voice.
- channel: how the line reaches the hall from where the officer who speaks, reads or plays it is. In the hall itself \
it is "direct".
- job, clothing, place: those of the author at the moment when the line is heard, not when it was composed.
- cite (not scored): the paragraph in which the words were composed."""

ANCHOR_RULES = f"""\
{_KEEPING_TRACK}

Say who is at the post that night and who is only mentioned (appears), who says each line (speaker), and whether \
somebody is in the hall as it is said (present)."""


def cases(seed: int, count: int, difficulty: int) -> Iterator[Case]:
    return prose_cases("dialogue-customs", draw_hard_section, draw_anchor_section, seed, count, difficulty)


def draw_hard_section(dice: Dice, difficulty: int) -> Section:
    shift = Shift(dice, people=5 + difficulty // 2, absent=0, indirectness=0.2 * (difficulty - 1))
    shift.play(PLOTS[dice.pick(HARD_PLOTS)], dice.shuffled(MODES * (LINES // len(MODES))), changes=difficulty)
    officers = shift.officers.values()
    vocabularies = {
        "author": tuple(sorted(shift.officers)),
        "mode": MODES,
        "channel": tuple(CHANNELS.values()),
        "job": tuple(sorted(officer.role for officer in officers)),
        "clothing": tuple(sorted(officer.clothing for officer in officers)),
        "place": tuple(CHANNELS),
    }
    questions = []
    for number, line in enumerate(shift.lines, 1):
        keys = (line.author.name, line.mode, line.channel, line.author.role, line.author.clothing, line.author.place)
        asked = [Component(name, name, vocabularies[name], key) for name, key in zip(vocabularies, keys, strict=True)]
        questions.append(StoryQuestion(f"Line <{number}>.", (*asked, citation(line.paragraph, shift.paragraphs))))
    return Section(shift.post, RULES, shift.paragraphs, questions)


def draw_anchor_section(dice: Dice) -> Section:
    shift = Shift(dice, people=4, absent=4, indirectness=0)
    shift.play(PLOTS["inspection"], ["live"] * len(PLOTS["inspection"]), changes=1)
    names = tuple(sorted(shift.officers))
    questions = []
    for name in sorted((*names, *shift.absent)):
        appears = Component("appears", "appears", YES_NO, "yes" if name in names else "no")
        questions.append(StoryQuestion(f"Is {name} at the post?", (appears,)))
    used: Counter[Hashable] = Counter()
    for number, line in dice.shuffled(enumerate(shift.lines, 1)):
        others = [(name, [name in line.in_hall]) for name in names if name != line.author.name]
        [other] = dice.balanced(others, 1, used)
        speaker = Component("speaker", "speaker", names, line.author.name)
        present = Component("present", "present", YES_NO, "yes" if other in line.in_hall else "no")
        questions.append(StoryQuestion(f"Who says line <{number}>, and is {other} in the hall?", (speaker, present)))
    return Section(shift.post, ANCHOR_RULES, shift.paragraphs, questions if used[True] == used[False] else [])
