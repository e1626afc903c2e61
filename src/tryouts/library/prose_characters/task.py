"""Questions on what people saw, believe, meant and would feel."""

from collections import Counter
from collections.abc import Hashable, Iterator
from functools import cache
from itertools import permutations, product

from tryouts import Case
from tryouts.kit.generators import Dice
from tryouts.kit.prose import examples as examples, figures as figures, prose_cases
from tryouts.kit.stories import Component, Fact, Section, StoryQuestion, citation, multiple_choice, pronouns

from . import signs, wording
from .minds import FEELINGS, MOTIVES, Chain, Move, last_news
from .story import Story

SIGHTINGS = 12
ANCHOR_QUESTIONS = 24
PER_LEVEL = 8  # questions on each level of belief
PER_KIND = 4  # questions on motives and on feelings: so many that follow from the rules, and so many that only show
WHISPERS = 8
LEVELS = (1, 2, 3, 4)
_MAX_OFFERS = 80

_SEEING = """\
- Things are told in the order in which they happen, and nothing that matters is left out. People stay in or out of \
the room until the story says otherwise.
- Everybody in the room sees a move, and sees who else is in the room. People outside learn nothing of it, unless the \
story says that they look in. Nobody can see into a hiding place, and taking one thing from it shows nothing else.
- People never guess or deduce. A belief, or a belief about others' beliefs, stays as it is until a rule changes it.
- A move changes "A thinks", "A thinks that B thinks", and so on, to the new place if all the people named are in the \
room."""

RULES = f"""\
{_SEEING}
- Somebody who watches from outside sees that one move and who is in the room, and believes that nobody has noticed. \
So the move also changes a belief that starts with the watcher and otherwise names only people in the room.
- If N spots the watcher W, nobody knows that N has. The move then also changes "N thinks that W thinks", alone or \
followed by other people in the room.
- When S privately tells L where a thing is, nobody else notices. True or not, it changes exactly three beliefs to \
that place: what L thinks, what L thinks that S thinks, and what S thinks that L thinks.

The fields are:
- saw: where the person last saw the thing put, with their own eyes.
- thinks: the belief at the end of the story.
- motive: judged by the speaker's beliefs just before speaking. A speaker who believes the words means to "reassure" \
if they think that the listener already believes them, and otherwise to "inform". A speaker who does not believe the \
words means to "humour" a listener who, they think, already believes them, and otherwise to "mislead".
- feeling: on learning at the end where the thing really is. Somebody who believed that it was as they wished is \
"content" if it is, and "dismayed" if not. Somebody who believed that it was not as they wished is "relieved" if it \
is as they wished after all, and "resigned" if not.
- shows, aim: what somebody really feels, or is trying to do, in the last two paragraphs. \
No rule decides these: read between the lines.
- cite (not scored): the paragraph of the move or words that the answer rests on; for a feeling, that of the wish."""

ANCHOR_RULES = f"""\
{_SEEING}

The questions are about the end of the story. For each give the letter of the right option (choice), and the \
paragraph of the last move that set this belief, which is 1 if it never changed (evidence)."""


def cases(seed: int, count: int, difficulty: int) -> Iterator[Case]:
    return prose_cases("prose-characters", draw_hard_section, draw_anchor_section, seed, count, difficulty)


def draw_hard_section(dice: Dice, difficulty: int) -> Section:
    story = Story(dice, people=5 + difficulty // 2, things=3 + difficulty // 4)
    scenes = 8 + 4 * difficulty
    whispers = dice.sample(range(2, scenes), WHISPERS + difficulty)
    for scene in range(scenes):
        story.add_scene(spying=0.25 + 0.1 * difficulty, noticing=0.2 * (difficulty - 1), whisper=scene in whispers)
    questions = []
    if len(story.motives) >= WHISPERS:
        feelings = _feeling_questions(dice, story)  # first, because it adds the last paragraphs
        questions = [*_sighting_questions(dice, story), *_belief_questions(dice, story)]
        questions += [*_motive_questions(dice, story), *feelings, *_sign_questions(dice, story)]
    return Section(story.occasion.room, RULES, story.paragraphs, questions)


def _question_with_citation(story: Story, text: str, answer: Component, paragraph: int) -> StoryQuestion:
    return StoryQuestion(text, (answer, citation(paragraph, story.paragraphs)))


def _belief_question_text(thing: str, chain: Chain) -> str:
    return f"Where does {chain[0]} think {''.join(f'{who} thinks ' for who in chain[1:])}the {thing} is?"


def _sighting_questions(dice: Dice, story: Story) -> Iterator[StoryQuestion]:
    """Ask where somebody last saw a thing, just after a move that they usually missed."""
    moves, offers = [event for event in story.news if isinstance(event, Move)], []
    for at, move in enumerate(moves):
        for who in story.people if move.paragraph > 1 else ():
            seen = last_news(moves[: at + 1], move.thing, (who,))
            text = f"By the end of paragraph {move.paragraph}, where did {who} last see the {move.thing} put?"
            present = ["in the room"] if who in move.present else []
            offers.append(((text, seen), [seen.place, seen.place, at, *present]))
    for text, seen in dice.shuffled(dice.balanced(offers, SIGHTINGS, Counter())):
        answer = Component("saw", "saw", tuple(sorted(story.occasion.places)), seen.place)
        yield _question_with_citation(story, text, answer, seen.paragraph)


def _belief_questions(dice: Dice, story: Story) -> Iterator[StoryQuestion]:
    """Ask for beliefs at each level, preferring those that differ from the truth and from shallower beliefs."""
    used: Counter[Hashable] = Counter()
    belief = cache(story.belief)
    for level in LEVELS:
        offers = []
        for thing, chain in dice.sample(product(story.things, permutations(story.people, level)), _MAX_OFFERS):
            news = last_news(story.news, thing, chain)
            shortcuts = {"truth": (), "first": chain[:1], "last": chain[-1:]} if level > 1 else {"truth": ()}
            cheap = [name for name, shorter in shortcuts.items() if belief(thing, shorter) == news.place]
            cheap += ["start"] if news.paragraph == 1 else []
            offers.append(((thing, chain, news), [news.place, *[(level, news.place)] * 3, *cheap]))
        for thing, chain, news in dice.shuffled(dice.balanced(offers, PER_LEVEL, used)):
            answer = Component("thinks", f"thinks{level}", tuple(sorted(story.occasion.places)), news.place)
            yield _question_with_citation(story, _belief_question_text(thing, chain), answer, news.paragraph)


def _motive_questions(dice: Dice, story: Story) -> Iterator[StoryQuestion]:
    chosen = dice.balanced(((whisper, [motive]) for whisper, motive in story.motives.items()), PER_KIND, Counter())
    for whisper in dice.shuffled(chosen):
        text = f"Why did {whisper.speaker} speak to {whisper.listener} in paragraph {whisper.paragraph}?"
        answer = Component("motive", "motive", tuple(MOTIVES.values()), story.motives[whisper])
        yield _question_with_citation(story, text, answer, whisper.paragraph)


def _feeling_questions(dice: Dice, story: Story) -> list[StoryQuestion]:
    """End the story with people's wishes, and ask how they would feel. Each feeling comes up equally often."""
    used: Counter[Hashable] = Counter()
    pairs, wishes = list(product(story.people, story.things)), []
    for _ in range(PER_KIND):
        offers = []
        for (who, thing), wanted in product(pairs, (True, False)):
            believed, real = story.belief(thing, (who,)), story.belief(thing, ())
            for place in dict.fromkeys((believed, real)):
                feeling = FEELINGS[(place == believed) == wanted, (place == real) == wanted]
                offers.append(((who, thing, place, wanted, feeling), [feeling, feeling, feeling, who]))
        wishes += dice.balanced(offers, 1, used)
        pairs.remove(wishes[-1][:2])
    told: list[tuple[str, Component, int]] = []
    for half in (wishes[: PER_KIND // 2], wishes[PER_KIND // 2 :]):
        sentences = [wording.STAKES[1 if told else 0]]
        for who, thing, place, wanted, feeling in dice.shuffled(half):
            sentences.append(dice.say(wording.WISHES[wanted], who=who, thing=thing, place=place, **pronouns(who)))
            answer = Component("feeling", "feeling", tuple(FEELINGS.values()), feeling)
            told.append((f"How would {who} feel about the {thing}?", answer, len(story.paragraphs) + 1))
        story.paragraphs.append(" ".join(sentences))
    story.paragraphs[-1] += f" {story.occasion.closing}"
    return [_question_with_citation(story, text, answer, paragraph) for text, answer, paragraph in dice.shuffled(told)]


def _sign_questions(dice: Dice, story: Story) -> Iterator[StoryQuestion]:
    """Add later scenes, in which people give away what they feel and what they are after, and ask about each."""
    for field, scenes, asked in (
        ("shows", signs.EMOTIONS, "What does {} really feel in paragraph {}?"),
        ("aim", signs.AIMS, "What is {} trying to do in paragraph {}?"),
    ):
        told = list(zip(dice.sample(story.people, PER_KIND), dice.sample(scenes, PER_KIND), strict=True))
        sentences = [dice.say(scenes[key], who=who, **pronouns(who)) for who, key in told]
        story.paragraphs.append(" ".join([signs.OPENINGS[field], *sentences]))
        for who, key in dice.shuffled(told):
            answer, paragraph = Component(field, field, tuple(scenes), key), len(story.paragraphs)
            yield _question_with_citation(story, asked.format(who, paragraph), answer, paragraph)


def draw_anchor_section(dice: Dice) -> Section:
    story = Story(dice, people=4, things=4)
    for _ in range(9):
        story.add_scene()
    story.paragraphs[-1] += f" {story.occasion.closing}"
    offers = []
    for thing, chain in product(story.things, (*permutations(story.people, 1), *permutations(story.people, 2))):
        news = last_news(story.news, thing, chain)
        fact = Fact(_belief_question_text(thing, chain), news.place, story.occasion.places, news.paragraph)
        offers.append((fact, [news.place, news.paragraph, ("level", len(chain))]))
    questions = multiple_choice(dice, story.paragraphs, dice.balanced(offers, ANCHOR_QUESTIONS, Counter()))
    return Section(story.occasion.room, ANCHOR_RULES, story.paragraphs, questions)
