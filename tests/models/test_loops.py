"""A reply that goes round in a loop is stopped, and an honest one never is."""

import gzip
import json
import random
import re
from itertools import product

import pytest
from hypothesis import given, strategies as st
from scripted import event, stream

import tryouts
from tryouts import Settings
from tryouts.models.loops import FIRST_SCAN_CHUNKS, SCAN_EVERY_CHUNKS, is_looping

QUESTION = "Tom has 1,200 apples and eats 3 a day. How many are left after a week?"
ROUND = "So we need to work out how many apples are left. "


def tokens(text):
    """Split a text roughly as a tokenizer does: into words, digits and marks."""
    return re.findall(r" ?[^\W\d]{1,9}|\d| ?[^\w\s]{1,2}|\s", text)


def stopped_at(text, prompt=QUESTION, greedy=True):
    """Return after how many tokens the text would be stopped as a loop, or None."""
    chunks = tokens(text)
    looks = range(FIRST_SCAN_CHUNKS, len(chunks), SCAN_EVERY_CHUNKS)
    return next((count for count in looks if is_looping(chunks[:count], [prompt], greedy=greedy)), None)


def lines_of(path):
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as file:
        return [json.loads(line) for line in file]


def hanoi(disks, start="A", goal="C", spare="B"):
    if disks:
        yield from hanoi(disks - 1, start, spare, goal)
        yield f"Move disk {disks} from peg {start} to peg {goal}."
        yield from hanoi(disks - 1, spare, goal, start)


def numbered(items):
    return "\n".join(f"{number}. {item}" for number, item in enumerate(items, 1))


@pytest.mark.parametrize("greedy", [True, False])
@pytest.mark.parametrize(
    "text",
    [
        ROUND * 200,
        "the " * 2000,
        "!" * 5000,
        "0." + "18" * 2000,
        '{"a": 1' + "\n" * 2000,
        "所以我们需要先算出还剩下多少个苹果。" * 500,
        "```python\n" + "    total = total + apples\n" * 500,
        numbered([ROUND] * 200),
        numbered([ROUND, "18,000 miles / 1 day = 18,000 days."] * 100),
        "".join(f"**Step {n}:** Solve for x\n\n" for n in range(1, 300)),
        "".join(f"{ROUND.replace('apples', fruit)}\n" for fruit in "abcdefghi") * 20,
    ],
    ids=lambda text: repr(text)[:24],
)
def test_an_exact_loop_is_stopped_within_600_tokens(text, greedy):
    assert stopped_at(text, greedy=greedy) <= 600


def test_digits_that_loop_after_prose_are_stopped_as_soon():
    prose = " ".join(f"Then comes part {n} of the working, which differs." for n in range(100))

    assert stopped_at(f"{prose} 0.{'3' * 2000}") <= len(tokens(prose)) + 600


def test_sampling_gets_more_patience():
    assert stopped_at(ROUND * 25) and not stopped_at(ROUND * 25, greedy=False)


REVIEWS = "\n".join(f"Review {n}: {'very ' * (n % 5)}good" for n in range(300))
HONEST = {
    "counting": ("Count.", ", ".join(map(str, range(2000)))),
    "counting in lines": ("Count.", "\n".join(f"{n}." for n in range(1000))),
    "a table": ("Make a table.", "\n".join(f"| {n} | none | none | 0 | 0 | no |" for n in range(300))),
    "a truth table": ("Tabulate it.", "\n".join(" | ".join(row) for row in product("TF", repeat=8))),
    "an identity matrix": ("Print it.", "\n".join(" ".join("01"[i == j] for j in range(40)) for i in range(40))),
    "a matrix of zeros": ("Print a 40x40 matrix of zeros.", ("0 " * 40 + "\n") * 40),
    "a list of zeros": ("Write out a list of 900 zeros.", str([0] * 900)),
    "decimals": ("Give 1/7 to 1,000 decimal places.", "0." + "142857" * 167),
    "tests": ("Test it.", "".join(f"def test_{n}():\n    cart = Cart()\n    assert cart.ok\n\n" for n in range(99))),
    "a drawing": ("Draw a circle.", "```python\n" + "turtle.forward(10)\nturtle.right(15)\n" * 24 + "```"),
    "a song": ("Sing it.", "".join(f"{n} bottles of beer on the wall, take one down.\n" for n in range(99, 0, -1))),
    "moves": ("Solve the Towers of Hanoi for 8 disks.", numbered(hanoi(8))),
    "a schedule": ("Plan my year.", "\n".join(f"Week {n}: Run in the park, then rest." for n in range(1, 53))),
    "one label each": (REVIEWS, "positive\n" * 300),
    "one sentence each": (REVIEWS, numbered(["This review is positive."] * 300)),
    "one refusal each": (
        numbered(f"Who signed order {n}?" for n in range(60)),
        numbered(["The document does not contain the information that is needed to answer this question."] * 60),
    ),
    "a blank table": ("Make a blank 200-row table.", "|   |   |   |\n" * 200),
    "thirds": ("Give 1/3 to 1000 decimals.", "0." + "3" * 1000),
    "lines": ("Write 'I will not talk in class' 200 times.", numbered(["I will not talk in class."] * 200)),
    "lines, in words": ("Write a line about cats one hundred times.", "Cats are the best of pets.\n" * 100),
    "a few long rounds": ("Print this five times.", (" ".join(f"word{n}a and so" for n in range(60)) + "\n") * 5),
    "repeating": ("Repeat after me, and do not stop.", ROUND * 300),
    "German": ("Schreibe diesen Satz 150 Mal.", "Ich darf im Unterricht nicht reden.\n" * 150),
    "Chinese": ("把这句话写200遍", "我以后上课再也不说话了。" * 200),
    "a copy": (f"Fix the typo:\n{ROUND * 80}teh end", f"{ROUND * 80}the end"),
    "a translation": (f"Translate:\n{ROUND * 80}", "Wir müssen also die Äpfel zählen. " * 80),
}


@pytest.mark.parametrize("kind", HONEST)
def test_an_honest_reply_is_never_stopped(kind):
    prompt, reply = HONEST[kind]

    assert stopped_at(reply, prompt) is None


def test_a_prompt_that_forbids_repeats_or_multiplies_asks_for_none():
    for prompt in (
        "Do not repeat yourself.",
        "Shout less than 90 times.",
        "Ann has 500 times as many.",
        "Solve 250x + 3 = 4.",
        "Use itertools.repeat",
    ):
        assert stopped_at(ROUND * 200, prompt) <= 600


def test_a_loop_that_outlasts_the_count_asked_for_is_stopped():
    assert 50 * 12 < stopped_at(ROUND * 200, "Say it 50 times.") < 60 * 12


@given(st.integers(), st.integers(2, 12))
def test_random_draws_from_a_few_words_are_no_loop(seed, kinds):
    words = random.Random(seed).choices([f"label{'x' * n}" for n in range(kinds)], k=500)

    assert stopped_at("\n".join(words), "") is None


@given(st.lists(st.text(max_size=30), max_size=30), st.integers(1, 300), st.text())
def test_any_text_is_judged_and_a_new_ending_is_no_loop(chunks, rounds, prompt):
    ending = ["And now for something that has not been said before, at some length, so that it counts."]

    assert is_looping(chunks * rounds, [prompt], greedy=True) in (True, False)
    assert not is_looping(chunks * rounds + ending, [prompt], greedy=True)


def real_loops(fixtures):
    """SmolLM2's looping replies to GSM8K. Each run of eight or more words from the data set has been removed."""
    return lines_of(fixtures / "cases/loops.jsonl")


def test_most_real_loops_are_stopped(fixtures):
    assert sum(bool(stopped_at(loop["reply"])) for loop in real_loops(fixtures)) >= 13


def test_their_own_questions_do_not_excuse_real_loops(fixtures, shared):
    questions = [row["question"] for row in lines_of(shared / "datasets/gsm8k/test.jsonl")]

    assert sum(bool(stopped_at(loop["reply"], questions[int(loop["case"])])) for loop in real_loops(fixtures)) >= 13


def test_no_real_reply_that_scored_is_stopped(shared):
    data = shared / "datasets"
    replies = [line["response"] for line in lines_of(data / "ifeval/input_response_data_gpt4_20231107_145030.jsonl")]
    for row in lines_of(data / "gsm8k/example_model_solutions.jsonl.gz"):
        replies += [answer["solution"] for answer in row.values() if isinstance(answer, dict) and answer["is_correct"]]
    answered = lines_of(data / "mmlu_pro/jamba-1.5-large_outputs.jsonl.gz")
    replies += [line["model_outputs"] for line in answered if line["pred"]]
    for conversation in lines_of(data / "tau_airline/conversations.jsonl.gz"):
        for turn in conversation["messages"]:
            replies.append(turn.get("content") or "")
            replies += [call["function"]["arguments"] for call in turn.get("tool_calls") or ()]

    assert len(replies) > 20_000 and not any(stopped_at(reply, prompt="") for reply in replies)


def slowly(opening="", field="content", then=""):
    """A loop of 1,200 tokens that takes long enough to be stopped, and ends at the cap unless something follows."""
    events = [event({field: opening})] * bool(opening)
    for _ in range(100):
        events += [*(event({field: token}) for token in tokens(ROUND)), 0.002]
    return [*events, event({"content": then}, "stop" if then else "length"), b"data: [DONE]\n\n"]


def test_a_loop_is_shown_as_one_with_fitting_advice(cli, scripted, table):
    shown = cli("run", scripted(slowly()).url, "--tasks", table([(QUESTION, 1179)]), "--temperature", 0).stdout
    [row], [attempt] = tryouts.rows(), tryouts.attempts()

    assert "1 loop" in shown and "went round in a loop" in shown and "Raise --max-tokens" not in shown
    assert (row.status, row.score, row.failure) == ("loop", 0, "oververbose_output")
    assert attempt["status"] == "cut_off" and attempt["calls"][0].chunks < 600
    assert "loop" in cli("failures").stdout and tryouts.write_report(images=False).problems == []


def test_an_answer_stated_before_the_loop_counts_as_in_a_reply_that_was_cut_off(scripted, table):
    tryouts.run(scripted(slowly("The answer is 1179. ")).url, table([(QUESTION, 1179)]))

    assert [(row.score, row.marks) for row in tryouts.rows()] == [(1, ("ran_on",))]


def test_a_looping_thought_is_stopped_unless_its_budget_will_end_it(scripted, table):
    server = scripted(
        slowly(field="reasoning_content", then="1179"), routes={"/props": {"default_generation_settings": {}}}
    )
    tryouts.run(server.url, table([(QUESTION, 1179)]))
    tryouts.run(server.url, table([(QUESTION, 1179)]), settings=Settings(reasoning_budget=1200))

    assert [(row.status, row.score) for row in tryouts.rows()] == [("loop", 0), ("completed", 1)]


def test_a_looping_tool_call_is_stopped(scripted, table):
    def call(**function):
        return event({"tool_calls": [{"index": 0, "function": function}]})

    pieces = [piece for _ in range(200) for piece in (*[call(arguments="0, ")] * 10, 0.002)]
    tryouts.run(scripted([call(name="add", arguments="["), *pieces]).url, table([(QUESTION, 1179)]))

    assert next(tryouts.rows()).status == "loop"


def test_a_reply_that_comes_whole_is_a_loop_only_if_it_reached_the_cap(scripted, table):
    def respond(request):
        finish = "length" if "first" in request["messages"][-1]["content"] else "stop"
        return 200, {"choices": [{"message": {"content": ROUND * 100}, "finish_reason": finish}]}

    tryouts.run(scripted(respond).url, table([("first", 1), ("second", 2)]), settings=Settings(stream=False))

    assert {row.prompt: row.status for row in tryouts.rows()} == {"first": "loop", "second": "invalid_answer"}


def test_only_turning_it_off_runs_a_loop_again_and_under_the_same_fingerprint(scripted, table):
    server, questions = f"m={scripted(slowly()).url}", table([(QUESTION, 1179)])
    runs = [Settings(max_tokens=2000), Settings(max_tokens=4000), Settings(max_tokens=4000, stop_loops=False)]

    assert [tryouts.run(server, questions, settings=settings).new for settings in runs] == [1, 0, 1]
    assert [(row.candidate, row.status, row.reply) for row in tryouts.rows()] == [("m", "cut_off", ROUND * 100)]


def test_a_timing_is_never_stopped(scripted):
    events = [piece for chunk in stream(ROUND * 60, finish="length") for piece in (chunk, 0.0002)]
    result = tryouts.speed(scripted(events).url, prompts="short", repeats=1, settings=Settings(max_tokens=1000))

    assert result.measurements[0].output_tokens == 661


def test_a_loop_keeps_its_status_through_a_bundle(scripted, table):
    tryouts.run(scripted(slowly()).url, table([(QUESTION, 1179)]))
    tryouts.bundle("out.zip")
    tryouts.import_results("out.zip", store="theirs")

    assert [row.status for row in tryouts.rows("theirs")] == ["loop"]


def test_progress_shows_tokens_before_any_attempt_ends(scripted, table):
    class Watch(tryouts.Progress):
        def on_event(self, event):
            if isinstance(event, tryouts.TokensWritten):
                heard.append(event.count)

        def advance(self):
            heard.append("ended")

    heard = []
    events = [event({"content": "one "}), event({"content": "two "}), 1.5, *stream("3")]
    tryouts.run(scripted(events).url, table([("Count.", 3)]), progress=Watch())

    assert (heard[0], heard[-1]) == (2, "ended")
