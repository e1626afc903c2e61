"""General questions about words, facts and simple reasoning."""

from itertools import pairwise

from tryouts.kit.generators import Dice

from . import vocabulary
from .question import WORKED, Question, capital_of, items, name, number, past_tense_of, verbatim
from .vocabulary import GROUPS, MEMBERS, listed

_SCALES = (("taller", "shorter", "tallest"), ("older", "younger", "oldest"), ("faster", "slower", "fastest"))
_REVIEWS = {
    "positive": (
        ("I love this {}. It is wonderful.", "An excellent {}, and I am very happy with it."),
        ("The {} came a day late, but it was well worth the wait.", "I had doubts, yet this {} has won me over."),
        ("I can't say a single bad thing about this {}.", "I expected to send the {} back. I have ordered two more."),
    ),
    "negative": (
        ("I hate this {}. It is terrible.", "An awful {}, and I am very unhappy with it."),
        ("The box was pretty, but the {} fell apart in a week.", "I had high hopes, yet this {} has let me down."),
        ("Brilliant: a {} that lasted one whole day.", "If you enjoy wasting money, this is the {} for you."),
    ),
}


def random_sentence(dice: Dice) -> str:
    return " ".join(dice.pick(slot) for slot in vocabulary.SENTENCE_SLOTS)


def ask_capital(dice: Dice, level: int) -> Question:
    wordings = ["What is the capital of {}?", "Name the capital city of {}.", "Which city is the capital of {}?"]
    return capital_of(dice.pick(vocabulary.CAPITALS[level]), dice.pick(wordings))


def ask_opposite(dice: Dice, level: int) -> Question:
    word, answer = dice.pick(vocabulary.OPPOSITES[level].items())
    return name(dice.pick(['What is the opposite of "{}"?', 'Give one antonym of "{}".']).format(word), answer)


def ask_past_tense(dice: Dice, level: int) -> Question:
    return past_tense_of(dice.pick(vocabulary.PAST_TENSES[level]))


def ask_odd_one_out(dice: Dice, level: int) -> Question:
    usual, other = dice.some(GROUPS, 2)
    odd = dice.pick(GROUPS[other])
    words = dice.some([odd, *dice.some(GROUPS[usual], 3 + level)])
    ask = "belongs to a different category from the rest" if level else f"does not belong with the {usual}s"
    cue = r"not belong|n't belong|different|odd one"
    return name(f"Here are some words: {listed(words)}. Which one {ask}?", odd, words, cue=cue)


def ask_count_members(dice: Dice, level: int) -> Question:
    group, count = dice.pick(GROUPS), dice.between(2, 4) + level
    others = [word for word in MEMBERS if word not in GROUPS[group]]
    words = dice.some(dice.some(GROUPS[group], count) + dice.some(others, 2 + 2 * level))
    return number(f"Here are some words: {listed(words)}. How many of them are {group}s?", count)


def ask_alphabetise(dice: Dice, level: int) -> Question:
    words = dice.some(MEMBERS, 3 + 2 * level)
    while words == sorted(words):
        words = dice.some(words)
    return items(f"Put these words in alphabetical order: {listed(words)}", sorted(words), MEMBERS)


def ask_nth_word(dice: Dice, level: int) -> Question:
    words, index = random_sentence(dice).split(), dice.pick([(1, 2), (3, 5), (5, 6, 7)][level])
    prompt = f'What is the {vocabulary.ORDINALS[index]} word of "{" ".join(words)}"? Reply with that word only.'
    return verbatim(prompt, words[index])


def ask_count_letter(dice: Dice, level: int) -> Question:
    word = dice.pick(word for word in vocabulary.REPETITIVE if (len(word) > 6) + (len(word) > 8) == level)
    letter = dice.pick(word)
    return number(f'How many times does the letter "{letter}" appear in the word "{word}"?', word.count(letter))


def ask_backwards(dice: Dice, level: int) -> Question:
    word = dice.pick(vocabulary.BY_LENGTH[level])
    return verbatim(f'Write "{word}" backwards, as one word. Reply with the result only.', word[::-1])


def ask_comparison(dice: Dice, level: int) -> Question:
    people, (more, less, most) = dice.some(vocabulary.PEOPLE, 3 + level), dice.pick(_SCALES)
    facts = [
        f"{b} is {less} than {a}." if dice.between(0, level) else f"{a} is {more} than {b}."
        for a, b in pairwise(people)
    ]
    prompt, least = f"{' '.join(dice.some(facts))} Who is the {most}?", f"{people[0]} is the {less[:-1]}st"
    return name(prompt, people[0], people, cue=f"the {most}", blunder=least, cap=WORKED)


def ask_sentiment(dice: Dice, level: int) -> Question:
    label = dice.pick(_REVIEWS)
    review = dice.pick(_REVIEWS[label][level]).format(dice.pick(vocabulary.THINGS))
    return verbatim(f'Review: "{review}"\nIs this review positive or negative? Reply with one word.', label)
