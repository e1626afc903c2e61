"""Questions on what holds in every order of events that the accounts allow."""

from collections import Counter
from collections.abc import Hashable, Iterator
from itertools import pairwise

from tryouts import Case
from tryouts.kit.generators import Dice
from tryouts.kit.prose import examples as examples, figures as figures, prose_cases
from tryouts.kit.stories import Component, Fact, Section, StoryQuestion, citation, multiple_choice

from .accounts import Accounts
from .day import Day, Deed

MOMENTS = 12
ANCHOR_QUESTIONS = 24
ORDERS = ("before", "after", "either")
VERDICTS = ("always", "sometimes", "never")
UNSETTLED = ("two places", "more places")

RULES = """\
- Every speaker is truthful. Each deed happened once, in an instant, and no two happened at the same time.
- Each account gives the full order of the speaker's own deeds. Opening words such as "then" or "before that" put a \
sentence's deeds after, or before, all of the speaker's own deeds told so far. They, and words such as "first of all", \
say nothing about other people. Any amount of time may pass between two deeds.
- Deeds of different people are ordered only by sentences that name both deeds, and by whatever follows from those. \
The order of the interviews, and common sense about chores, prove nothing.
- A thing stays where it is until somebody carries it off, from wherever it then lies. The accounts tell every move.
- An allowed order is any order of all the deeds that fits all the accounts.

Each question names a moment, and asks:
- order1 to order4: did this other deed come "before" the moment in every allowed order, "after" it in every one, or \
could it be "either"?
- place1, place2: where was this thing at the moment? If the allowed orders disagree, answer "two places" \
where they give exactly two, and "more places" where they give three or more.
- claim1, claim2: at the moment, is this true in every allowed order ("always"), in only some ("sometimes"), or in \
none ("never")?
- cite (not scored): the paragraph in which the doer first tells of the moment."""

ANCHOR_RULES = """\
Every speaker is truthful, and tells all of their own deeds. Opening words such as "then" or "before that" put a \
sentence's deeds after, or before, all of the speaker's deeds told so far. For each question give the letter of the \
right option (choice), and the paragraph that tells of the deed in that option (evidence)."""


def cases(seed: int, count: int, difficulty: int) -> Iterator[Case]:
    return prose_cases("prose-transitions", draw_hard_section, draw_anchor_section, seed, count, difficulty)


def draw_hard_section(dice: Dice, difficulty: int) -> Section:
    day = Day(
        dice,
        people=2 + difficulty,
        things=3 + difficulty // 3,
        chores=MOMENTS + 2 * (difficulty - 1),
        moves=3 + difficulty // 2,
        links=2 + 6 * difficulty,
    )
    accounts = Accounts(dice, day, backwards=difficulty - 1)
    used: Counter[Hashable] = Counter()
    moments = dice.sample([deed for deed in day.deeds if not deed.thing], MOMENTS)
    questions = [_ask_about_moment(dice, day, accounts, moment, used) for moment in moments]
    return Section(day.house.opening, RULES, accounts.paragraphs, questions)


def _ask_about_moment(dice: Dice, day: Day, accounts: Accounts, moment: Deed, used: Counter[Hashable]) -> StoryQuestion:
    asked: list[tuple[str, Component]] = []
    # Only pairs that no single sentence or account puts in order.
    others = [
        (deed, [day.order(deed, moment)])
        for deed in day.deeds
        if deed.who != moment.who and (deed, moment) not in day.links and (moment, deed) not in day.links
    ]
    for n, deed in enumerate(dice.shuffled(dice.balanced(others, 4, used)), 1):
        asked.append((f"{deed.who} {deed.did}", Component(f"order{n}", "order", ORDERS, day.order(deed, moment))))

    possible = {thing: day.possible_places(thing, moment) for thing in day.start}
    settled = {thing: (places[0], *UNSETTLED)[min(len(places) - 1, 2)] for thing, places in possible.items()}
    things = dice.shuffled(dice.balanced(((thing, [place]) for thing, place in settled.items()), 2, used))
    vocabulary = (*sorted(day.house.places), *UNSETTLED)
    for n, thing in enumerate(things, 1):
        asked.append((f"the {thing}", Component(f"place{n}", "place", vocabulary, settled[thing])))

    # Only places where the thing is at some time of the day.
    visits = [*day.start.items(), *((deed.thing, deed.place) for deed in day.deeds if deed.thing)]
    verdicts = {}
    for thing, place in visits:
        unless_always = "sometimes" if place in possible[thing] else "never"
        verdicts[f"the {thing} was in the {place}"] = "always" if settled[thing] == place else unless_always
    claims = dice.balanced(((claim, [verdict]) for claim, verdict in verdicts.items()), 2, used)
    for n, claim in enumerate(dice.shuffled(claims), 1):
        asked.append((claim, Component(f"claim{n}", "claim", VERDICTS, verdicts[claim])))

    fields = "; ".join(f"{component.field}: {text}" for text, component in asked)
    cite = citation(accounts.told_in[moment], accounts.paragraphs)
    return StoryQuestion(f"When {moment.who} {moment.did}. {fields}.", (*(component for _, component in asked), cite))


def draw_anchor_section(dice: Dice) -> Section:
    day = Day(dice, people=3, things=2, chores=ANCHOR_QUESTIONS - 4, moves=2, links=0)
    accounts = Accounts(dice, day, backwards=1)
    offers = []
    for who in day.people:
        own = day.deeds_of(who)
        for first, second in pairwise(own):
            for given, key, word in ((first, second, "after"), (second, first, "before")):
                text = f"Which of {who}'s deeds came right {word} {who} {given.did}?"
                wrong = [deed.did for deed in own if deed not in (given, key)]
                offers.append((Fact(text, key.did, wrong, accounts.told_in[key]), [key, (first, second)]))
    questions = multiple_choice(dice, accounts.paragraphs, dice.balanced(offers, ANCHOR_QUESTIONS, Counter()))
    return Section(day.house.opening, ANCHOR_RULES, accounts.paragraphs, questions)
