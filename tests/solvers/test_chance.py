"""Scores by the chance of the right label: what counts, who is refused, and that they stay apart from accuracy."""

import asyncio
import json
import math
from itertools import pairwise
from pathlib import Path

import pytest
from hypothesis import given, strategies as st
from scripted import prompt_of, stream

import tryouts
from tryouts import Catalog, Message, Settings, UsageError
from tryouts.demo.models import REPOSITORY
from tryouts.models.template import ReplyFrame, read_reply_frame
from tryouts.records.task import label_key
from tryouts.solvers.chance import replies_by_label

REVIEWS = [
    (f"Review {n} is {label}. Positive or negative?", label) for n, label in enumerate(["positive", "negative"] * 20)
]
REAL = [
    ("Is the sky blue? Answer yes or no.", "yes"),
    ("Classify as card, card_arrival or refund: my card has not come. Reply with the label.", "card_arrival"),
    ("What is the capital of France?\nA) Rome\nB) Paris\nReply with the letter.", "B"),
]
# From one plain pass of Transformers over each whole reply, with SmolLM2-135M-Instruct in float32.
REFERENCE = [0.14540, 0.001331, 0.02604]


def chat_prompt(request):
    return "".join(f"<{m['role']}>{m['content']}<end>" for m in request["messages"]) + "<assistant>"


@pytest.fixture
def vllm(scripted):
    """Start a server whose tokens are characters. `replies(prompt)` gives the probability of each whole reply."""

    def start(replies, name="model", chat="positive", template=chat_prompt, **options):
        def echo(request):
            prompt, mark, text = request["prompt"].rpartition("<assistant>")
            assert not mark or request["add_special_tokens"] is False  # the template has put them in
            ended = {f"{reply}<end>": chance for reply, chance in (replies(prompt) if mark else {}).items()}
            starts = [sum(p for reply, p in ended.items() if reply.startswith(text[:n])) for n in range(len(text) + 1)]
            logs = [math.log(max(chance, 1e-30)) for chance in starts]
            logprobs = [-1.0] * len(prompt + mark) + [after - before for before, after in pairwise(logs)]
            return {"choices": [{"logprobs": {"token_logprobs": [*logprobs, -9.0]}}]}

        routes = {
            "/v1/models": {"data": [{"id": name, "owned_by": "vllm"}]},
            "/tokenize": lambda request: {"tokens": [template(request)]},
            "/detokenize": lambda request: {"prompt": request["tokens"][0]},
            "/v1/completions": echo,
        }
        return scripted(chat, routes=routes, **options)

    return start


def sure(chance):
    """Return a model that gives each review its right label with this probability."""

    def replies(prompt):
        right, wrong = ("positive", "negative")[:: 1 if "is positive" in prompt.rpartition("<user>")[2] else -1]
        return {right: chance, wrong: 1 - chance}

    return replies


def right_label(request):
    return "positive" if "is positive" in prompt_of(request) else "negative"


def only_row(server, prompt, expected, labels=()):
    Path("one.jsonl").write_text(
        json.dumps(
            {"prompt": prompt, "expected": expected}
            | ({"check": {"kind": "label", "labels": labels}} if labels else {})
        )
    )
    tryouts.run(server.url, "one.jsonl", chance=True)
    [row] = tryouts.rows()
    return row


@pytest.mark.parametrize(
    ("prompt", "expected", "labels", "replies", "chance"),
    [
        ("Good or bad?", "good", ["good", "bad"], {"good": 0.3, "Good.": 0.2, "good\nIt is": 0.1, "bad": 0.4}, 0.6),
        ("GOOD or BAD?", "good", ["good", "bad"], {"GOOD": 0.7, "goodness": 0.1, "good or bad": 0.2}, 0.7),
        ("Is it so?", "no", (), {"No, it is not": 0.5, "no idea": 0.2, "not sure": 0.1, "Yes": 0.2}, 0.5),
        ("Intent?", "card", ["card", "card_arrival"], {"card": 0.25, "card_arrival": 0.75}, 0.25),
        ("Intent?", "card_arrival", ["card", "card_arrival"], {"card": 0.25, "card_arrival": 0.75}, 0.75),
        ("Stars?", "1", ["1", "1.5", "10"], {"1": 0.2, "1.5": 0.3, "10": 0.5}, 0.2),
        ("Which?\nA) x\nB) y", "A", (), {"A": 0.1, "A) x": 0.2, "A. x": 0.3, "A guess: B": 0.15, "B": 0.25}, 0.6),
        ("Which?\nA) red\nB) blue", "blue", (), {"B": 0.8, "A": 0.2}, 0.8),
    ],
)
def test_the_score_is_the_probability_of_a_reply_that_gives_the_whole_label(
    vllm, prompt, expected, labels, replies, chance
):
    row = only_row(server := vllm(lambda _: replies), prompt, expected, labels)

    assert (row.score, row.status, row.task) == (pytest.approx(chance), "completed", "one:measure=chance")
    assert server.requests == []


def test_probability_that_goes_to_no_label_is_lost_and_the_user_is_told(cli, vllm, table):
    server = vllm(lambda _: {"positive": 0.09, "negative": 0.01, "Well, it depends": 0.9})

    shown = cli("run", server.url, "--tasks", table(REVIEWS[:4]), "--chance").stdout

    assert sorted(row.score for row in tryouts.rows()) == pytest.approx([0.01, 0.01, 0.09, 0.09])
    assert "4 of 4 attempts would more likely than not start with no label" in shown


def test_of_many_labels_only_the_right_one_and_those_that_start_as_it_does_are_asked_for(table):
    labels = [f"topic_{n}" for n in range(30)]

    cases = Catalog().load(f"{table([(f'Classify {n}', labels[n % 30]) for n in range(90)])}:measure=chance").cases

    assert [each.text for each in cases[3].continuations] == ["topic_3"]
    assert {each.text for each in cases[2].continuations} == {"topic_2", *labels[20:]}


@given(
    st.lists(
        st.text("aAb1.,) _", min_size=1, max_size=4).filter(label_key), min_size=2, max_size=4, unique_by=label_key
    )
)
def test_no_reply_is_counted_twice_or_for_a_label_that_it_only_starts(labels):
    right, *_ = replies_by_label(labels, [Message("user", " ".join(labels))], ReplyFrame("", "<end>"))

    assert any(f"{labels[0]}<end>".startswith(text) for text in right)
    assert not any(one != other and one.startswith(other) for one in right for other in right)
    assert not any(f"{wrong}<end>".startswith(text) for wrong in labels[1:] for text in right)


def test_templates_and_examples_word_the_prompt_and_pick_races_them(cli, vllm, table):
    prompts = []

    def replies(prompt):
        prompts.append(prompt)
        return sure(0.9 if "Think:" in prompt else 0.6)(prompt)

    wordings = ["--prompt", "Think: {{prompt}}", "--prompt", "Say: {{prompt}}", "--shots", 2]
    shown = cli("pick", vllm(replies).url, "--tasks", table(REVIEWS), "--chance", *wordings).stdout

    assert "By the chance of the right answer: Winner: model+prompt=think" in shown
    assert all("<assistant>positive<end>" in p and "<assistant>negative<end>" in p for p in prompts)


def test_a_close_call_suggests_it_and_the_two_measures_are_never_mixed(cli, vllm, table):
    urls = [vllm(sure(chance), name, right_label).url for name, chance in (("a", 0.95), ("b", 0.7))]
    path = table(REVIEWS)

    assert "--chance may settle it" in cli("pick", *urls, "--tasks", path).stdout
    tryouts.run(urls, path, chance=True)

    plain, by_chance = tryouts.compare("a", "b"), tryouts.compare("a", "b", tasks=path, chance=True)
    assert (plain.verdict, plain.tasks, plain.unshared, plain.is_chance) == ("undecided", ["questions"], 0, False)
    assert "--chance may settle it" in plain.answer and "--chance may settle it" in tryouts.rank().advice
    assert (by_chance.verdict, by_chance.difference, by_chance.is_chance) == ("a", pytest.approx(0.25), True)
    shown = cli("compare", "--chance").stdout
    assert shown.startswith("By the chance of the right answer: a leads") and "Chance" in shown
    assert {(one.task, one.is_chance) for one in tryouts.summaries()} == {
        ("questions", False),
        ("questions:measure=chance", True),
    }
    with pytest.raises(UsageError, match="never mixed"):
        tryouts.compare("a", "b", tasks=["questions", "questions:measure=chance"])
    with pytest.raises(UsageError, match="never mixed"):
        tryouts.pick(urls, [path, f"{path}:measure=chance"])

    report = tryouts.write_report(images=False)
    summary = next(report.index.parent.glob("*.md")).read_text(encoding="utf-8")
    assert "on questions with 100.0%" in report.answer and "overall" not in summary
    assert "| Chance |" in "".join(path.read_text(encoding="utf-8") for path in report.index.parent.rglob("*.md"))


def test_it_is_not_suggested_for_a_server_or_a_task_that_cannot_have_it(scripted, vllm, table):
    tryouts.run([f"{name}={scripted(right_label).url}" for name in "ab"], table(REVIEWS))
    sums = table([(f"What is {n} plus 1?", n + 1) for n in range(10)], "sums.csv")
    tryouts.run([vllm(sure(1), name).url for name in "cd"], sums)

    for found in (tryouts.compare("a", "b"), tryouts.compare("c", "d")):
        assert found.verdict == "undecided" and "--chance" not in found.answer
    with pytest.raises(UsageError, match="Nothing is stored by chance"):
        tryouts.compare("a", "b", chance=True)
    with pytest.raises(UsageError, match="sums cannot be scored by chance"):
        tryouts.run(vllm(sure(1)).url, sums, chance=True)


def test_a_suite_keeps_its_weights_and_its_scores_survive_a_bundle_and_a_regrade(cli, vllm, table):
    table(REVIEWS[:10], "x.csv"), table(REVIEWS[10:], "y.csv")
    Path("tryouts.toml").write_text('[suites.mine]\ntasks = { "x.csv" = 3, "y.csv" = 1 }')
    a, b = vllm(sure(0.9), "a"), vllm(lambda prompt: sure(0.5 if "Review 0 " in prompt else 0.9)(prompt), "b")
    urls = [f"a={a.url}", f"b={b.url}"]

    tryouts.run(urls, "mine", chance=True)
    assert tryouts.run(urls, "mine:measure=chance").new == 0  # as a claim names it
    tryouts.regrade()
    cli("bundle", "--out", "all.zip")
    cli("import", "all.zip", "--store", "other")

    found = tryouts.compare("a", "b", tasks="mine", chance=True)
    assert (found.tasks, found.difference) == (["mine:measure=chance"], pytest.approx(0.4 / 10 * 3 / 4))
    assert all(one.is_chance for one in tryouts.summaries("other"))
    assert tryouts.verify("x.csv:measure=chance")[0].sound


def test_a_model_that_thinks_and_a_server_that_cannot_are_told_before_any_case(scripted, vllm, table):
    asked = []
    refused = {
        "thinks before it answers": vllm(asked.append, chat=lambda _: stream("Hi", reasoning="Hm"), probes=True),
        "exact probability": scripted(),
        "ends with a mark": vllm(asked.append, template=lambda r: chat_prompt(r).replace("<end>", "\nUser:")),
    }

    for words, server in refused.items():
        [failure] = tryouts.run(server.url, table(REVIEWS), chance=True).failures.values()
        assert words in failure and "--chance" in failure
    assert (asked, [*tryouts.rows()]) == ([], [])


def test_a_model_whose_template_turns_thinking_off_is_scored_only_so(vllm, table):
    def template(request):
        thinks = request.get("chat_template_kwargs", {}).get("enable_thinking", True)
        return chat_prompt(request) + ("<think>" if thinks else "<think></think>")

    url = vllm(lambda _: {"<think></think>positive": 0.75, "<think></think>negative": 0.25}, template=template).url

    assert "--no-thinking" in tryouts.run(url, table(REVIEWS[:2]), chance=True).failures["model"]
    tryouts.run(url, table(REVIEWS[:2]), chance=True, settings=Settings(thinking=False))
    assert sorted(row.score for row in tryouts.rows()) == pytest.approx([0.25, 0.75])


def test_llama_cpp_gives_the_reference(small_model, table):
    tryouts.run(small_model, table(REAL), chance=True, settings=Settings(context=512))

    scores = {row.expected: row.score for row in tryouts.rows()}
    assert [scores[expected] for _, expected in REAL] == pytest.approx(REFERENCE, rel=0.4)  # it is a quant


@pytest.mark.slow
def test_transformers_gives_the_reference(table):
    tryouts.run(
        f"transformers:{REPOSITORY.format(size='135M')}", table(REAL), chance=True, settings=Settings(dtype="float32")
    )

    scores = {row.expected: row.score for row in tryouts.rows()}
    assert [scores[expected] for _, expected in REAL] == pytest.approx(REFERENCE, rel=0.005)


@pytest.mark.parametrize(
    ("turn", "opening", "frame"),
    [
        ("<bot>\n{}<end>\n", "<bot>\n", ("", "<end>", False)),
        ("<bot>\n{}<end>\n", "<bot>\n<think>\n\n</think>\n\n", ("", "<end>", True)),
        ("assistant: {}<sep>", "assistant:", (" ", "<sep>", False)),
        ("<bot>{}<end>", "<bot><think>\n", None),
        ("<bot><|channel|>final<|message|>{}<end>", "<bot>", None),
        ("assistant: {}<sep>", "assistant: ", None),
    ],
)
def test_a_template_is_used_only_if_the_label_can_come_first(turn, opening, frame):
    async def render(messages):
        return "".join((turn if m.role == "assistant" else "<user>{}").format(m.text) for m in messages) + opening

    assert asyncio.run(read_reply_frame(render)) == frame
