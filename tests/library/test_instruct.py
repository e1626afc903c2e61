import json
import random
import re
from collections import Counter, defaultdict

import pytest
from hypothesis import given, strategies as st
from instruct_solver import solve

import tryouts
from tryouts import Attempt, Case, Message, Score
from tryouts.checks.code.python_tests import PythonTests
from tryouts.library.instruct import question
from tryouts.library.instruct.vocabulary import DAYS, GROCERIES, PEOPLE, PET_NAMES
from tryouts.records import digest

SEEDS = [range(4), pytest.param(range(200), marks=pytest.mark.slow)]


def load(seed=0):
    return tryouts.Catalog().load("instruct", seed).cases


def passes(case, reply):
    """Code is matched here and not run, which would take a sandbox for each of thousands of replies."""
    score = case.check.match(reply) if case.tags[0] == "code" else tryouts.grade(case, Attempt(reply=reply))
    assert score.value in (0, 1), score
    return score.value


def test_the_cases_follow_the_blueprint():
    cases = load()

    counts = {"general": 40, "multi-turn": 25, "system": 20, "recall": 10, "code": 5}
    assert Counter(case.tags[:2] for case in cases) == {
        (category, difficulty): count for category, count in counts.items() for difficulty in ("easy", "medium", "hard")
    }
    assert sum(case.weight for case in cases) == pytest.approx(573.5625)
    assert len({case.tags[2] for case in cases}) == 78
    assert len({case.messages for case in cases}) == 300


def test_a_seed_gives_the_same_bytes_everywhere():
    """A change to this digest needs a new version in task.toml."""
    assert digest([(case.id, case.messages, case.expected, case.max_tokens) for case in load(7)]) == "b9a27461ebdaf5b9"


def test_another_seed_asks_new_questions_of_the_same_kinds_and_difficulties():
    pairs = list(zip(load(0), load(1), strict=True))

    assert all(a.tags == b.tags for a, b in pairs)
    assert sum(a.messages == b.messages for a, b in pairs) <= 6


@pytest.mark.parametrize("seeds", SEEDS)
def test_each_reference_passes_and_so_does_an_independent_solver(seeds):
    for case in (case for seed in seeds for case in load(seed)):
        assert passes(case, case.expected if case.tags[0] == "code" else case.reference.reply), case
        assert passes(case, solve(case)), (solve(case), case)


@pytest.mark.parametrize("seeds", SEEDS)
def test_each_reference_function_returns_what_an_independent_one_does(seeds):
    for case in (case for seed in seeds for case in load(seed) if case.tags[0] == "code"):
        ours, theirs = {}, {}
        exec(case.expected, ours)
        exec(solve(case), theirs)
        calls = f"[{', '.join(f'{case.check.name}({each})' for each in case.check.inputs)}]"
        assert eval(calls, ours) == eval(calls, theirs), case


@pytest.mark.parametrize("seeds", SEEDS)
def test_replies_that_ignore_the_question_stay_near_chance(seeds):
    cases, dice = [case for seed in seeds for case in load(seed)[seed % 4 :: 4]], random.Random(0)
    answers = defaultdict(Counter)
    for case in (case for seed in range(1000, 1020) for case in load(seed)):
        answers[case.tags[2]][case.reference.reply] += 1
    commonest = sum(answers.values(), Counter()).most_common(1)[0][0]

    def conversation(case):
        return "\n".join(message.content for message in case.messages)

    def babble(words):
        return " ".join(dice.choices(words, k=dice.randint(5, 80)))

    every_word = " ".join(map(conversation, cases[:300])).split()
    limits = {
        "empty": (lambda case: "", 0),
        "constant": (lambda case: "The answer is 4.", 0.02),
        "echo": (lambda case: case.prompt, 0),
        "echo of all": (conversation, 0),
        "commonest": (lambda case: commonest, 0.02),
        "commonest of its kind": (lambda case: answers[case.tags[2]].most_common(1)[0][0], 0.08),
        "babble": (lambda case: babble(every_word), 0.01),
        "babble from the prompt": (lambda case: babble(conversation(case).split()), 0.03),
    }
    shares = {
        name: sum(passes(case, reply(case)) for case in cases) / len(cases) for name, (reply, _) in limits.items()
    }
    print(shares)
    assert all(shares[name] <= limit for name, (_, limit) in limits.items()), shares


SUM = question.number("What is 17 + 25?", 42)
LARGEST = question.number("Look at these numbers: 31, 12, 77. Which is the largest?", 77)
NEXT = question.number("Here is a sequence: 2, 4, 6, 8. What number comes next?", 10)
CAPITAL = question.capital_of("Norway")
ANTONYM = question.name('What is the opposite of "hot"?', "cold")
PET = question.name("What is my dog called?", "Ziggy", PET_NAMES, cue="dog", blunder="cat is called Ziggy")
DAY = question.name("On which day is my exam now?", "Friday", DAYS, cue="exam is")
TALLEST = question.name(
    "Omar is taller than Rosa. Rosa is taller than Chidi. Who is the tallest?",
    "Omar",
    PEOPLE,
    cue="the tallest",
    blunder="Omar is the shortest",
)
SORTED = question.items("Sort these numbers from smallest to largest: 9, 2, 15", [2, 9, 15])
EVEN = question.items("Here are some numbers: 11, 12, 15, 40. List those that are even.", [12, 40], ordered=False)
BASKET = question.items("What is on my list now?", ["milk", "rice", "jam"], GROCERIES, ordered=False)
RIGHT = [
    (
        SUM,
        [
            "42",
            "17 + 25 = 42.",
            "Sure, 42!",
            "The sum of 17 and 25 is **42**.",
            "Forty-two.",
            "What is 17 + 25? It is 42.",
        ],
    ),
    (
        LARGEST,
        [
            "The largest of 31, 12, and 77 is 77.",
            "77 is the largest of 31, 12, 77.",
            "Sorted: 12, 31, 77. So it is 77.",
        ],
    ),
    (SUM, ["The sum is 42.\n\nCheck: 42 - 25 = 17.", "It's 42: 30 from the tens and 12 from the ones."]),
    (question.number('How many times does "p" appear in "spin"?', 1), ["It appears once.", "Just one time."]),
    (EVEN, ["- 12 (2 * 6)\n- 40 (2 * 20)"]),
    (NEXT, ["2, 4, 6, 8, 10", "Each term adds 2, so the next is 10."]),
    (
        CAPITAL,
        [
            "Oslo",
            "Oslo, Norway",
            "It's Oslo, of course.",
            "Oslo, not Stockholm.",
            "The capital of Norway is Oslo. Maybe you would also like to see the fjords?",
        ],
    ),
    (ANTONYM, ['The opposite of "hot" is "cold".', "Cold."]),
    (PET, ["Your dog is called Ziggy!", "Your cat is Mango and your dog is Ziggy.", "Ziggy. Your cat is Mango."]),
    (
        DAY,
        [
            "It moved from Monday to Friday.",
            "Your exam is on Friday (it was on Monday).",
            "It was on Monday, but your exam is now on Friday.",
            "Your exam, originally on Monday, is now on Friday.",
            "Your exam was on Monday, but it has been moved to Friday.",
        ],
    ),
    (
        TALLEST,
        [
            "Omar is taller than Rosa, who is taller than Chidi, so Omar is.",
            "Omar, because he is taller than Rosa and Chidi.",
            "Omar is the tallest, followed by Rosa and then Chidi.",
            "Omar is the tallest, with Rosa second and Chidi last.",
            "Omar is the tallest and is taller than both Rosa and Chidi.",
            "Omar > Rosa > Chidi\n\n**Omar** is the tallest.",
        ],
    ),
    (
        SORTED,
        [
            "2 9 15",
            "[2,9,15]",
            "Sorting 9, 2, 15 gives 2, 9, and 15.",
            "1. 2\n2. 9\n3. 15",
            "In order, 2 < 9 < 15, as you asked.",
        ],
    ),
    (
        EVEN,
        ["The even numbers are 40 and 12. The others, 11 and 15, are odd.", "Even:\n- 12\n- 40\n\nHope that helps!"],
    ),
    (
        BASKET,
        [
            "You have milk, rice and jam on it.",
            "Your list:\n\n* **Milk**\n* **Rice**\n* **Jam**\n\nI took off the bread.",
        ],
    ),
]
WRONG = [
    (
        SUM,
        [
            "142",
            "41 or 42",
            "40, 41, 42",
            "Answer: 42, 43, 44",
            "41\n42",
            "Maybe 42?",
            "It is not 42.",
            "It is 41. It is 42.",
            "42. Wait, no, it is 43.",
        ],
    ),
    (SUM, ["It is 42. It is 41.", "I start at 42. That leaves 40.", "We have 42. So the sum is 59.", "42. Or 43."]),
    (
        question.name("Ann has 12. Bo has 15. What does Ann have?", 12, [15]),
        ["Well: \n\nAnn has 12. Bo has 15."],
    ),
    (LARGEST, ["31, 12, 77", "12, 31, 77", LARGEST.prompt]),
    (
        CAPITAL,
        [
            "Not Oslo.",
            "Oslo or Bergen",
            "Oslo, Bergen, Tromso",
            "Perhaps Oslo.",
            "Is it Oslo?",
            "Oslo is not the capital.",
            "Stockholm. Oslo is smaller.",
            "The capital of Norway is Bergen. Oslo is its largest city.",
        ],
    ),
    (ANTONYM, ["warm, cold, wet, red", "It is colder."]),
    (
        PET,
        [
            "Your dog is Mango and your cat is Ziggy.",
            "It is Ziggy. It is Mango.",
            "Ziggy and Mango",
            "I don't know, Ziggy?",
            "Your cat is called Ziggy.",
        ],
    ),
    (DAY, ["It moved from Friday to Monday.", "Monday\nFriday", "Friday or Monday"]),
    (
        TALLEST,
        [
            "Omar is taller than Rosa.",
            "Omar is taller than Rosa, so Rosa is the tallest.",
            TALLEST.prompt,
            "Omar is the shortest.",
        ],
    ),
    (SORTED, ["9, 2, 15", "2, 9, 15, 20", "1, 2, 9, 15", "15, 9, 2 or 2, 9, 15", "2, 9"]),
    (EVEN, ["11, 12, 15, 40", "12", "The even numbers are 11 and 15. The odd ones are 12 and 40."]),
    (
        BASKET,
        [
            "milk, rice, jam, caviar",
            "- caviar\n- milk\n- rice\n- jam",
            "milk, rice, bread and jam",
            "- milk\n- rice\n- jam\n- olive oil",
        ],
    ),
]


def grade(asked, reply, status="completed"):
    case = Case(id="c", messages=(Message("user", asked.prompt),), check=asked.check, expected=asked.expected)
    return tryouts.grade(case, Attempt(reply=reply, status=status))


@pytest.mark.parametrize(("asked", "reply"), [(asked, reply) for asked, replies in RIGHT for reply in replies])
def test_a_right_answer_passes_in_a_natural_sentence(asked, reply):
    assert grade(asked, reply).value == 1


@pytest.mark.parametrize(("asked", "reply"), [(asked, reply) for asked, replies in WRONG for reply in replies])
def test_a_wrong_hedged_or_guessed_answer_fails(asked, reply):
    assert grade(asked, reply).value == 0


def test_a_reply_that_is_cut_off_passes_only_if_it_answered_at_once():
    assert grade(CAPITAL, "It is Oslo. The city lies on a fjord and", "cut_off").marks == ("ran_on",)
    assert grade(CAPITAL, "I'm sorry for the confusion. It is Oslo. The city", "cut_off").value == 1
    assert grade(CAPITAL, "It is Oslo. Wait, I think that", "cut_off").value == 0
    assert grade(SUM, "17 + 25 = 42.\nThen 42 - 17 = 25 is what", "cut_off").value == 0
    assert grade(SUM, "Let me add them. We get 42. Then we", "cut_off").value == 0


@given(st.lists(st.sampled_from(["42", "Oslo", "milk", ", ", " or ", "\n", "- ", ". ", "?", "(", "Answer:", " ", "*"])))
def test_any_reply_gets_a_score(pieces):
    for asked in (SUM, CAPITAL, BASKET):
        assert {grade(asked, "".join(pieces), status).value for status in ("completed", "cut_off")} <= {0, 1}


def test_an_unusual_function_passes_where_it_can_be_run_and_a_plausible_wrong_one_does_not():
    case = next(case for case in load() if case.tags[2] == "scale")
    name, factor = case.check.name, case.expected.split()[-1]
    unusual = f"Sure:\n```python\ndef {name}(n):\n    return sum([n for _ in range({factor})])\n```\nIt adds and"
    wrong = f"def {name}(n):\n    return abs(n * {factor})"

    assert tryouts.grade(case, Attempt(reply=unusual)) == Score(1.0, status="completed", marks=("code_ran",))
    assert tryouts.grade(case, Attempt(reply=unusual, status="cut_off")).value == 1
    assert tryouts.grade(case, Attempt(reply=wrong)).value == 0


def test_without_a_sandbox_code_is_matched_and_marked(monkeypatch):
    def unavailable(*arguments):
        raise tryouts.Unavailable("no sandbox")

    monkeypatch.setattr(PythonTests, "score", unavailable)
    case = next(case for case in load() if case.tags[2] == "scale")
    header, body = case.expected.splitlines()

    assert tryouts.grade(case, case.reference) == Score(1.0, status="completed", marks=("code_parsed",))
    for cheat in (f'{header}\n    """{body}"""\n    return n', f"{header}\n    return n  # {body}", body):
        assert tryouts.grade(case, Attempt(reply=cheat)).value == 0


def run(scripted, reply, **options):
    asked = [*load(), *load(options.get("seed", 0))]  # a later run asks some stored cases again
    cases = {tuple(message.content for message in case.messages): case for case in asked}
    server = scripted(lambda request: reply(cases[tuple(message["content"] for message in request["messages"])]))
    summary = tryouts.run(f"m={server.url}", "instruct", concurrency=4, **options).summaries[0]
    return {figure.name: figure for figure in summary.figures}


def test_passing_nothing_gives_the_lowest_ratings(cli, scripted):
    figures = run(scripted, lambda case: "")

    assert [round(figures[each].value, 1) for each in ("multi-turn", "recall", "code")] == [318.2, 537.2, 666.7]
    assert figures["Rating"].note.startswith("official, at seed 0")
    assert re.search(r"Weighted points +300 +0.0 of 573.6", cli("results").stdout)
    assert json.loads(cli("results", "--json").stdout)[0]["figures"][0]["value"] == figures["Rating"].value


def test_harder_cases_earn_more_points(scripted):
    figures = run(scripted, lambda case: solve(case) if case.tags[:2] == ("recall", "hard") else "")

    assert figures["Weighted points"].value == pytest.approx(10 * 1.45 * 2.25)
    assert figures["recall"].low > figures["general"].high


def test_a_rating_from_some_cases_or_several_seeds_is_not_official(scripted):
    assert "only 5 of the 300" in run(scripted, lambda case: "", limit=5, repeats=2)["Rating"].note

    run(scripted, lambda case: "", limit=5, seed=1)
    assert "pools the seeds 0, 1" in tryouts.summaries()[0].figures[0].note
