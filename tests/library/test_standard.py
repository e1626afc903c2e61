"""The standard benchmarks, against their references and on replies that the references do not cover."""

import gzip
import json
import re
from itertools import count
from pathlib import Path
from random import Random
from statistics import fmean

import pytest
from scripted import llama_props, prompt_of, stream

import tryouts
from tryouts.checks.grading import grade
from tryouts.checks.short_answers.choice import picked_letters
from tryouts.library.ifeval.splitting import count_capital_words, count_sentences
from tryouts.records.conversation import LOOP


@pytest.fixture
def data(shared, monkeypatch):
    monkeypatch.setenv("TRYOUTS_DATA", str(shared / "datasets"))

    def read(name):
        with (gzip.open if name.endswith(".gz") else open)(shared / "datasets" / name, "rt", encoding="utf-8") as file:
            return [json.loads(line) for line in file]

    return read


def score(task, rows):
    rows = [row if isinstance(row, dict) else {"case": row[0], "reply": row[1]} for row in rows]
    Path("replies.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return tryouts.score(task, "replies.jsonl")


def figures(result):
    return {figure.name: figure.value for figure in result.summaries[0].figures}


def test_gsm8k_gives_every_published_label(data):
    solutions = [
        (line, each)
        for line, row in enumerate(data("gsm8k/example_model_solutions.jsonl.gz"))
        for each in row.values()
        if isinstance(each, dict)
    ]

    rows = score("gsm8k", [(line, each["solution"]) for line, each in solutions])

    assert len(rows) == 5276
    assert [row.score == 1 for row in rows] == [each["is_correct"] for _, each in solutions]


def test_aime_compares_whole_numbers(data):
    padded = next(row for row in data("aime/aime_2024.jsonl") if row["answer"] == "025")

    rows = score(
        "aime", [(padded["id"], r"So $\boxed{25}$."), (padded["id"], "The answer is 025"), ("aime25-0", "170")]
    )

    assert [row.score for row in rows] == [1, 1, 0]


def test_mmlu_pro_reads_stated_answers_as_its_authors_do_unless_they_hedge(data):
    options = {row["question_id"]: row["options"] for row in data("mmlu_pro/test.jsonl.gz")}
    stated = [
        (
            row["pred"],
            picked_letters(row["model_outputs"], dict(zip("ABCDEFGHIJ", options[row["question_id"]], strict=False))),
        )
        for row in data("mmlu_pro/jamba-1.5-large_outputs.jsonl.gz")
        if re.search(r"answer is \([A-J]\)", row["model_outputs"])
    ]

    assert fmean(picked == {pred} for pred, picked in stated) >= 0.999
    assert all(pred in picked for pred, picked in stated)


@pytest.mark.parametrize(
    ("reply", "picked"),
    [
        ("B", {"B"}),
        ("There is no correct answer among the options, as 15 is too small.", set()),
        ("Let W = C + 15 be the weight. " * 9 + "Then we divide it by two.", set()),
        ("Let W = C + 15 be the weight. " * 9 + "So the weight is 30 kg.", {"C"}),
        ("The weight of 15 bags is the weight of the bags, and " * 9 + "the", set()),
    ],
)
def test_a_choice_is_never_guessed_from_working(reply, picked):
    assert picked_letters(reply, {"A": "B", "B": "15", "C": "30 kg"}) == picked


def test_ifeval_gives_the_reference_verdicts(data):
    keys = [row["key"] for row in data("ifeval/input_data.jsonl")]
    replies = [row["response"] for row in data("ifeval/input_response_data_gpt4_20231107_145030.jsonl")]

    rows = {row.case: row for row in score("ifeval", zip(keys, replies, strict=True))}

    for verdict in data("ifeval/gpt4_reference_verdicts.jsonl"):
        row = rows[str(verdict["key"])]
        assert row.score == verdict["strict"]["follow_all_instructions"], row.case
        for mode in ("strict", "loose"):
            assert row.parts[f"prompt_{mode}"] == verdict[mode]["follow_all_instructions"], row.case
            assert row.parts[f"instruction_{mode}"] == fmean(verdict[mode]["follow_instruction_list"]), row.case


def test_ifeval_grades_a_cut_off_reply_and_weighs_instructions_alike(data, scripted):
    server = scripted(lambda _: stream("no commas here", finish="length"))

    result = tryouts.run(server.url, "ifeval", limit=40)

    rows = list(tryouts.rows())
    followed = sum(row.parts["instruction_strict"] * len(row.tags) for row in rows)
    assert followed > 0
    assert figures(result)["instruction-strict"] == pytest.approx(followed / sum(len(row.tags) for row in rows))


@pytest.mark.parametrize("item", ["It is a fine frame. ", "{}. It is a fine frame.\n"])
@pytest.mark.parametrize(("key", "value"), [("1217", 0), ("1092", 0), ("2245", 1)])
def test_ifeval_grades_a_stopped_loop_as_it_would_have_stood_at_the_cap(data, item, key, value):
    case = next(case for case in tryouts.Catalog().load("ifeval").cases if case.id == key)
    looped = (tryouts.Call(wall_s=1, finish_reason=LOOP),)
    reply = "".join(map(item.format, range(1, 21)))

    score = grade(case, tryouts.Attempt(reply=reply, status="cut_off", calls=looped, max_tokens=1280))

    assert (score.status, score.value) == ("loop", value)
    assert grade(case, tryouts.Attempt(reply=reply)).value == 1


@pytest.mark.parametrize(
    ("text", "sentences", "capitals"),
    [
        ('Dr. Lee paid $3.50 at 5 p.m. today. "Really?" Yes!', 3, 0),
        ("John F. Kennedy... was here. So was I.", 2, 2),
        ("I DON'T know the WELL-KNOWN U.S. rule", 1, 5),
    ],
)
def test_ifeval_splits_text_without_trained_data(text, sentences, capitals):
    assert (count_sentences(text), count_capital_words(text)) == (sentences, capitals)


def test_humaneval_passes_canonical_solutions_and_no_empty_body(data):
    problems = data("humaneval/HumanEval.jsonl.gz")

    right = score("humaneval", [(row["task_id"], row["canonical_solution"]) for row in problems])
    empty = score("humaneval", [(row["task_id"], row["prompt"]) for row in problems])

    assert [row.score for row in right + empty] == [1] * 164 + [0] * 164


def test_pass_at_k_is_unbiased(data, scripted):
    problems, turn = data("humaneval/HumanEval.jsonl.gz"), count()

    def respond(request):
        solution = next(row["canonical_solution"] for row in problems if row["prompt"].strip() in prompt_of(request))
        return solution if next(turn) < 2 else "    pass"

    result = tryouts.run(scripted(respond).url, "humaneval", limit=1, repeats=10)

    assert figures(result) == pytest.approx({"pass@1": 0.2, "pass@5": 1 - (5 * 4) / (10 * 9), "pass@10": 1})


def calls(case, *made):
    return {"case": case, "tool_calls": [{"name": name, "arguments": arguments} for name, arguments in made]}


@pytest.mark.parametrize(("results", "verdicts"), [("simple", "simple"), ("parallel_function", "parallel")])
def test_bfcl_gives_the_reference_verdicts(data, results, verdicts):
    results = data(f"bfcl/unlicensed_check_only/gorilla_openfunctions_v1_test_{results}_result.json")
    verdicts = data(f"bfcl/unlicensed_check_only/v4_{verdicts}_verdicts.jsonl")
    made = [[] if isinstance(row["result"], str) else [each.popitem() for each in row["result"]] for row in results]

    rows = score("bfcl", [calls(verdict["id"], *each) for verdict, each in zip(verdicts, made, strict=True)])

    assert [row.score == 1 for row in rows] == [verdict["valid"] for verdict in verdicts]


def test_bfcl_shows_tool_choice_and_arguments_apart(data):
    sides = {"side1": 5, "side2": 4, "side3": 3}

    rows = score(
        "bfcl",
        [
            calls("multiple_0", ("triangle_properties.get", sides)),
            calls("multiple_0", ("triangle_properties_get", sides | {"side1": "5"})),
            calls("multiple_0", ("triangle_properties_get", "{side1")),
            calls("multiple_0", ("circle_properties_get", sides)),
            calls("irrelevance_0", ("determine_body_mass_index", {})),
            ("irrelevance_0", "It is 25 square metres."),
        ],
    )

    assert [(row.score, row.status, *row.parts.values()) for row in rows] == [
        (1, "completed", 1, 1),
        (0, "completed", 1, 0),
        (0, "invalid_answer", 1, 0),
        (0, "completed", 0),
        (0, "completed", 0),
        (1, "completed", 1),
    ]


def test_bfcl_sends_tools_in_the_words_of_json_schema(data):
    import jsonschema

    for case in tryouts.Catalog().load("bfcl").cases[::10]:
        for tool in case.tools:
            assert re.fullmatch(r"[\w-]+", tool["function"]["name"])
            jsonschema.Draft7Validator.check_schema(tool["function"]["parameters"])


def test_a_server_that_would_drop_tools_is_caught_before_bfcl_runs(data, scripted, cli):
    server = scripted(routes=llama_props(chat_template_caps={"supports_tools": False}))

    done = cli("run", server.url, "--tasks", "bfcl", "--limit", 3, code=1)

    assert "drop its tools" in " ".join((done.stdout + done.stderr).split())
    assert not server.requests


def test_tool_json_counts_invalid_output_apart_from_wrong_output():
    case = tryouts.Catalog().load("tool-json").cases[0]
    right = json.loads(case.expected)
    replies = [right, right | {"minutes": 1}, right | {"minutes": str(right["minutes"])}]

    rows = score("tool-json", [(case.id, each) for each in (*map(json.dumps, replies), f"Sure: {case.expected}")])

    assert [(row.score, row.status, row.parts.get("fits_schema")) for row in rows] == [
        (1, "completed", 1),
        (0, "completed", 1),
        (0, "completed", 0),
        (0, "invalid_answer", None),
    ]


def test_creativity_tells_published_prose_from_the_same_words_shuffled(shared):
    articles = json.loads((shared / "datasets/xquad/xquad.en.json").read_bytes())["data"]
    texts = [each["context"].split() for article in articles for each in article["paragraphs"]]
    texts = [words for words in texts if 50 <= len(words) <= 120]

    written = score("creativity", [("map", " ".join(words)) for words in texts])
    shuffled = score("creativity", [("map", " ".join(Random(0).sample(words, len(words)))) for words in texts])

    assert fmean(row.parts["prose"] for row in written) > 0.95
    assert fmean(row.parts["prose"] for row in shuffled) < 0.2


def test_creativity_gives_little_to_good_writing_on_another_subject_with_the_words_added(shared):
    articles = json.loads((shared / "datasets/xquad/xquad.en.json").read_bytes())["data"]
    cases = tryouts.Catalog().load("creativity").cases
    published = [each["context"] for article in articles for each in article["paragraphs"]]
    texts = [text for text in published if 50 <= len(text.split()) <= 110] + [case.reference.reply for case in cases]

    scores = [
        tryouts.grade(
            case, tryouts.Attempt(reply=f"{text} A {use[0]} fell. Her {use[1]} shone. No {use[2]} came.")
        ).value
        for case, use in ((case, case.data.use) for case in cases)
        for text in texts
        if text != case.reference.reply
    ]

    assert fmean(scores) < 0.05


@pytest.mark.parametrize("task", ["aime", "bfcl", "creativity", "gsm8k", "mmlu-pro", "tool-json"])
def test_each_task_proves_itself(data, task):
    [verification] = tryouts.verify([task])

    assert verification.sound, verification


def test_the_default_suite_takes_a_sample_of_each_task(data, scripted, cli):
    server, suite = scripted("The answer is 1"), tryouts.Catalog().suite("quick")

    done = cli("run", server.url)

    assert "quick" in done.stdout
    assert len({(row.task, row.case) for row in tryouts.rows()}) == sum(suite.limits[task] for task in suite.tasks)
