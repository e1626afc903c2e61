"""The likelihood solver on each kind of server, and the tasks that use it."""

import json
import re
from pathlib import Path

import pytest

import tryouts
from tryouts import Attempt, Catalog, Settings, UsageError
from tryouts.demo.models import REPOSITORY, smollm2

HEADER = ("question", "A", "B", "C", "answer")
QUIZ = [
    ("What is the capital of France?", "Paris", "the city of the king of the north", "the city of Rome", "A"),
    ("猫是什么?", "一种动物 🐈", "Ünïcödé — “quoted”", "a a a a a", "A"),
    ("Say the end", "<|im_end|> and more", "x", "zzqxj", "B"),
]
# From one plain pass of Transformers over each whole text, with SmolLM2-135M-Instruct in float32.
REFERENCE = [-3.332, -38.8, -20.7, -32.474, -73.031, -21.979, -42.151, -7.452, -29.406]
ANIMALS = [("Which purrs?", "a cat", "dog", "an ox", "A"), ("Which barks?", "a cat", "dog", "an ox", "dog")]


def echo(request):
    """Each word has the logprob -1, but "cat" has -0.25. One word is written after the prompt."""
    logprobs = [-0.25 if word == "cat" else -1.0 for word in request["prompt"].split()]
    choice = {"text": request["prompt"] + " so", "logprobs": {"token_logprobs": [None, *logprobs[1:], -9.0]}}
    return {"choices": [choice], "usage": {"completion_tokens": 1}}


@pytest.fixture
def quiz(table):
    return lambda rows: f"{table(rows, 'quiz.csv', HEADER)}:solver=likelihood"


@pytest.fixture
def data(monkeypatch):
    """Write the rows of a data set's file."""
    monkeypatch.setenv("TRYOUTS_DATA", str(Path("data").absolute()))

    def write(name, rows):
        Path("data", name).parent.mkdir(parents=True, exist_ok=True)
        Path("data", name).write_text("".join(f"{json.dumps(row)}\n" for row in rows))

    return write


def logprobs_of(task, **options):
    replies = {row.case: row.reply for row in tryouts.rows(**options)}
    return [float(line.split()[1]) for case in Catalog().load(task).cases for line in replies[case.id].splitlines()]


def requests_of(case):
    return [(each.context or case.prompt, each.text) for each in case.continuations]


def test_an_echoing_server_is_scored_per_character_with_plain_accuracy_beside_it(scripted, quiz):
    server = scripted(routes={"/v1/completions": echo})

    tryouts.run(server.url, task := quiz(ANIMALS))

    assert logprobs_of(task) == [-1.25, -1, -2] * 2
    # "dog" is the likeliest, but "a cat" is for its length: -1.25 / 5 against -1 / 3.
    scores = {row.prompt: (row.score, row.parts) for row in tryouts.rows()}
    assert scores == {
        "Question: Which purrs?\nAnswer:": (1, {"acc": 0}),
        "Question: Which barks?\nAnswer:": (0, {"acc": 1}),
    }
    assert server.requests == []


def test_results_resume_and_travel_in_a_bundle(cli, scripted, quiz):
    url, task = "named=" + scripted(routes={"/v1/completions": echo}).url, quiz(ANIMALS)
    cli("run", url, "--tasks", task)

    assert "2 reused from the store, 0 new" in cli("run", url, "--tasks", task).stdout
    cli("bundle", "--out", "all.zip", "--own-text")
    cli("import", "all.zip", "--store", "other")
    assert logprobs_of(task, store="other") == [-1.25, -1, -2] * 2


def test_pick_finds_the_candidate_that_knows(scripted, quiz):
    def knows_no_cats(request):
        return echo(request | {"prompt": request["prompt"].replace("cat", "bat")})

    routes = {"good": echo, "poor": knows_no_cats}
    candidates = [f"{name}={scripted(routes={'/v1/completions': route}).url}" for name, route in routes.items()]
    task = quiz([(f"Which purrs, {n}?", "a cat", "dog", "an ox", "A") for n in range(40)])

    assert tryouts.pick(candidates, task).choice == "good"


def test_the_same_table_by_chat_is_another_task(scripted, quiz):
    task = quiz(ANIMALS)

    tryouts.run(scripted("A", routes={"/v1/completions": echo}).url, [task, task.rpartition(":")[0]])

    assert sorted(row.task for row in tryouts.rows()) == ["quiz"] * 2 + ["quiz:solver=likelihood"] * 2


@pytest.mark.parametrize(
    "route",
    [
        None,
        (400, {"error": {"message": "echo is not supported"}}),
        {"choices": [{"text": " so", "logprobs": None}]},
        {"choices": [{"text": " so", "logprobs": {"token_logprobs": [-0.5]}}]},  # only of what it wrote
    ],
)
def test_a_server_that_cannot_is_told_so_before_any_case(scripted, quiz, route):
    server = scripted(routes={"/v1/completions": route} if route else {})

    [failure] = tryouts.run(server.url, quiz(ANIMALS)).failures.values()

    assert "needs the likelihood of a text" in failure and "llama-server" in failure
    assert list(tryouts.rows()) == []


def test_a_passing_fault_is_retried_and_a_missing_logprob_is_no_score(scripted, quiz):
    faults = [(503, {"error": "busy"})]

    def flaky(request):
        answer = echo(request)
        if "barks" in request["prompt"] and request["prompt"].endswith("dog"):
            answer["choices"][0]["logprobs"]["token_logprobs"][-2] = None
        return faults.pop() if faults and "purrs" in request["prompt"] else answer

    tryouts.run(scripted(routes={"/v1/completions": flaky}).url, quiz(ANIMALS))

    assert {(row.status, row.score) for row in tryouts.rows()} == {("completed", 1), ("error", None)}


def test_a_base_model_whose_server_refuses_every_chat_is_still_scored(scripted, quiz):
    refusal = (400, {"message": "you must provide a chat template if the tokenizer does not define one"})

    tryouts.run(scripted(refusal, probes=True, routes={"/v1/completions": echo}).url, task := quiz(ANIMALS))

    assert logprobs_of(task) == [-1.25, -1, -2] * 2


def test_a_prompt_template_is_refused_and_not_ignored(cli, scripted, quiz):
    url = scripted(routes={"/v1/completions": echo}).url

    assert "do not apply" in cli("run", url, "--tasks", quiz(ANIMALS), "--prompt", "Q: {{question}}", code=1).stderr


def test_llama_cpp_gives_the_reference_for_repeated_tokens_broken_characters_and_end_marks(llama_cpp, quiz):
    task = quiz([*QUIZ, ("word " * 300, "a", "b", "c", "A")])

    tryouts.run(smollm2("135M", "F16"), task, settings=Settings(context=256))

    assert logprobs_of(task) == pytest.approx(REFERENCE, abs=0.1)
    assert [row.status for row in tryouts.rows() if not row.reply] == ["context_overflow"]


@pytest.mark.slow
def test_transformers_gives_the_reference(quiz):
    tryouts.run(
        f"transformers:{REPOSITORY.format(size='135M')}", task := quiz(QUIZ), settings=Settings(dtype="float32")
    )

    assert logprobs_of(task) == pytest.approx(REFERENCE, abs=0.005)


@pytest.mark.slow
def test_an_adapter_is_put_on_its_base_model(quiz):
    peft, transformers = pytest.importorskip("peft"), pytest.importorskip("transformers")
    model = transformers.AutoModelForCausalLM.from_pretrained(REPOSITORY.format(size="135M"), dtype="float32")
    tuned = peft.get_peft_model(model, peft.LoraConfig(r=2, target_modules=["v_proj"], init_lora_weights=False))
    tuned.save_pretrained("tuned")

    tryouts.run("tuned", task := quiz(QUIZ), settings=Settings(dtype="float32"))

    assert {row.candidate for row in tryouts.rows()} == {"transformers:tuned"}
    assert logprobs_of(task) != pytest.approx(REFERENCE, abs=0.1)


def test_the_suite_holds_the_six_and_all_leaves_them_out_since_many_servers_cannot_run_them():
    six = {"arc-easy", "arc-challenge", "piqa", "winogrande", "hellaswag", "mmlu"}

    assert set(Catalog().members("likelihood")) == six
    assert six.isdisjoint(Catalog().members("all"))


def test_a_table_without_options_is_refused(table):
    with pytest.raises(UsageError, match="is no multiple-choice question"):
        Catalog().load(f"{table([('What is 1 plus 1?', '2')])}:solver=likelihood")


def test_questions_that_differ_only_in_their_options_are_two_cases(quiz):
    first, second = Catalog().load(quiz([("Which?", "a", "b", "c", "A"), ("Which?", "x", "y", "z", "A")])).cases

    assert first.content_hash(Settings()) != second.content_hash(Settings())
    assert first.question_hash() != second.question_hash()


def test_a_reply_in_words_earns_nothing(quiz):
    assert tryouts.grade(Catalog().load(quiz(ANIMALS)).cases[0], Attempt(reply="A")).status == "invalid_answer"


def test_winogrande_scores_the_rest_of_the_sentence_after_each_option(data):
    data("winogrande/train.jsonl", [{"sentence": "_ won.", "option1": "Al", "option2": "Bo", "answer": "2"}])
    data("winogrande/validation.jsonl", [{"sentence": "So _ left.", "option1": "Cy", "option2": "Di", "answer": "1"}])

    [case] = Catalog().load("winogrande:shots=1").cases

    assert requests_of(case) == [("Bo won.\n\nSo Cy", " left."), ("Bo won.\n\nSo Di", " left.")]
    assert (case.id, case.expected, case.check.per_character) == ("0", "A", False)


def test_hellaswag_loses_its_markup_and_keeps_rows_with_one_id_apart(data):
    row = {"ind": 7, "activity_label": "Tea", "ctx_a": "[header] Make tea [title] Boil.", "ctx_b": "the MAN"}
    data("hellaswag/validation.jsonl", [row | {"endings": ["pours. [step] It", "sits."], "label": "1"}] * 2)

    first, second = Catalog().load("hellaswag").cases

    assert requests_of(first) == [("Tea: Make tea. Boil. The man", text) for text in (" pours. It", " sits.")]
    assert (first.id, second.id, first.expected) == ("7", "7-1", "B")


def test_mmlu_shows_the_first_examples_of_the_subject(data):
    def row(question, subject):
        return {"question": question, "subject": subject, "choices": list("wxyz"), "answer": 2}

    data("mmlu/dev.jsonl", [row("Other?", "law"), row("First? ", "world_art"), row("Second?", "world_art")])
    data("mmlu/test.jsonl", [row("Asked?", "world_art")])

    [case] = Catalog().load("mmlu:shots=1").cases

    heading = "The following are multiple choice questions (with answers) about world art."
    options = "A. w\nB. x\nC. y\nD. z\nAnswer:"
    assert requests_of(case) == [(f"{heading}\n\nFirst?\n{options} C\n\nAsked?\n{options}", f" {n}") for n in "ABCD"]
    for wrong, words in (("shots=3", "only 2 examples"), ("shots=x", "whole number"), ("split=train", "dev, valid")):
        with pytest.raises(UsageError, match=words):
            Catalog().load(f"mmlu:{wrong}")


def test_examples_are_drawn_as_lm_eval_draws_them_and_never_hold_the_question(data):
    rows = [{"goal": f"g{n}", "sol1": "a", "sol2": "b", "label": 0} for n in range(20)]
    data("piqa/train.jsonl", rows)
    data("piqa/validation.jsonl", [row | {"goal": "v"} for row in rows[:2]])

    drawn = [re.findall(r"g\d+", case.prompt) for case in Catalog().load("piqa:shots=2").cases]

    assert drawn == [["g14", "g3"], ["g2", "g18"]]  # by lm-eval's sampler
    for case in Catalog().load("piqa:shots=19,split=train").cases:
        assert len(set(re.findall(r"g\d+", case.prompt))) == 20


@pytest.mark.parametrize(
    ("task", "cases", "first_id"),
    [("arc-easy", 570, "MCAS_2000_4_6"), ("piqa", 1838, "0"), ("winogrande", 1267, "0")],
)
def test_the_published_rows_load_and_prove_themselves(shared, monkeypatch, task, cases, first_id):
    monkeypatch.setenv("TRYOUTS_DATA", str(shared / "datasets"))
    loaded = Catalog().load(name := f"{task}:split=validation")

    assert (len(loaded.cases), loaded.cases[0].id) == (cases, first_id)
    assert tryouts.verify(name)[0].sound
