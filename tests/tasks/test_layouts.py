"""Tables as well-known data sets and tools lay them out. The rows are invented; the columns are theirs."""

import csv
import gzip
import io
import json
import re
from pathlib import Path

import pytest
from hypothesis import given, strategies as st

import tryouts
from tryouts import Catalog, UsageError

Q, PASSAGE = "Who keeps bees?", "Ida keeps bees."
OPTIONS = ["Ola", "Ida", "Per"]
CHOICE = f"{Q}\nA) Ola\nB) Ida\nC) Per"
ABOUT = f"{PASSAGE}\n\n{Q}"


def load(content, name="q.jsonl", parameters=""):
    rows = content if isinstance(content, list) else [content]
    Path(name).write_text(content if isinstance(content, str) else "\n".join(map(json.dumps, rows)), "utf-8")
    return Catalog().load(name + parameters)


def as_csv(*rows):
    writer = csv.DictWriter(text := io.StringIO(), rows[0])
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def scores(task, *replies):
    """Return the score of each reply, which is a case's index and its text."""
    cases = Catalog().load(task).cases
    Path("r.jsonl").write_text("\n".join(json.dumps({"case": cases[n].id, "reply": text}) for n, text in replies))
    return [row.score for row in tryouts.score(task, "r.jsonl")]


LAYOUTS = {
    "Inspect": ({"input": Q, "target": "Ida"}, Q, "Ida"),
    "Alpaca": ({"instruction": Q, "input": PASSAGE, "output": "Ida"}, f"{Q}\n\n{PASSAGE}", "Ida"),
    "Alpaca with no input": ({"instruction": Q, "input": "", "output": "Ida", "text": "### ..."}, Q, "Ida"),
    "Dolly": ({"instruction": Q, "context": PASSAGE, "response": "Ida", "category": "qa"}, ABOUT, "Ida"),
    "data as context": ({"context": "[3, 1]", "question": Q, "answer": "Ida"}, f"[3, 1]\n\n{Q}", "Ida"),
    "a history in prose": ({"history": PASSAGE, "question": Q, "answer": "Ida"}, ABOUT, "Ida"),
    "a prompt and its input": ({"prompt": Q, "input": PASSAGE, "expected": "Ida"}, ABOUT, "Ida"),
    "a text for training": ({"question": Q, "answer": "Ida", "text": f"Q: {Q} A: Ida"}, Q, "Ida"),
    "completions": ({"prompt": Q, "completion": " Ida"}, Q, "Ida"),
    "SQuAD": (
        {"context": PASSAGE, "question": Q, "answers": {"text": ["Ida"] * 2, "answer_start": [0, 0]}},
        ABOUT,
        "Ida",
    ),
    "TriviaQA": ({"question": Q, "answer": {"value": "Ida", "aliases": ["Ida", "I. Dahl"]}}, Q, '["Ida","I. Dahl"]'),
    "DROP": ({"passage": PASSAGE, "question": Q, "answers_spans": {"spans": ["Ida"], "types": ["span"]}}, ABOUT, "Ida"),
    "HotpotQA": (
        {
            "question": Q,
            "answer": "Ida",
            "context": {"title": ["Bees", "Cod"], "sentences": [["One.", " Two."], ["Fish."]]},
        },
        f"Bees\nOne. Two.\n\nCod\nFish.\n\n{Q}",
        "Ida",
    ),
    "HotpotQA's own": ({"question": Q, "answer": "Ida", "context": [["Bees", ["One."]]]}, f"Bees\nOne.\n\n{Q}", "Ida"),
    "old Ragas": ({"question": Q, "contexts": [PASSAGE], "answer": "Per", "ground_truth": "Ida"}, ABOUT, "Ida"),
    "Ragas": ({"user_input": Q, "retrieved_contexts": [PASSAGE], "response": "Per", "reference": "Ida"}, ABOUT, "Ida"),
    "DeepEval": (
        {"input": Q, "actual_output": "Per", "expected_output": "Ida", "context": None, "retrieval_context": [PASSAGE]},
        ABOUT,
        "Ida",
    ),
    "LangSmith's CSV": ({"input_question": Q, "output_answer": "Ida"}, Q, "Ida"),
    "Azure": ({"query": Q, "context": PASSAGE, "response": "Per", "ground_truth": "Ida"}, ABOUT, "Ida"),
    "Vertex": ({"prompt": ABOUT, "context": PASSAGE, "response": "Per", "reference": "Ida"}, ABOUT, "Ida"),
    "Vertex's pipeline": ({"input_text": Q, "output_text": "Ida"}, Q, "Ida"),
    "GSM8K": ({"question": Q, "answer": "Add 2 and 1,198.\n#### 1,200"}, Q, "1,200"),
    "MGSM": ({"question": Q, "answer": None, "answer_number": 18}, Q, "18"),
    "MATH": ({"problem": Q, "level": "Level 1", "solution": r"So it is $\boxed{\frac{1}{2}}$."}, Q, r"\frac{1}{2}"),
    "ARC": ({"question": Q, "choices": {"text": OPTIONS, "label": ["1", "2", "3"]}, "answerKey": "2"}, CHOICE, "B"),
    "OpenBookQA": (
        {"question_stem": Q, "choices": {"text": OPTIONS, "label": [*"ABC"]}, "answerKey": "B"},
        CHOICE,
        "B",
    ),
    "MMLU": ({"question": Q, "choices": OPTIONS, "answer": 0}, CHOICE, "A"),
    "MedQA": (
        {"question": Q, "answer": "Ida", "options": dict(zip("ABC", OPTIONS, strict=True)), "answer_idx": "B"},
        CHOICE,
        "B",
    ),
    "MedMCQA": ({"question": Q, "opa": "Ola", "opb": "Ida", "opc": "Per", "cop": 3, "exp": "..."}, CHOICE, "C"),
    "Social IQa": (
        {"context": PASSAGE, "question": Q, "answerA": "Ola", "answerB": "Ida", "answerC": "Per", "label": "3"},
        f"{PASSAGE}\n\n{CHOICE}",
        "C",
    ),
    "PIQA": (
        {"goal": "Get honey.", "sol1": "bees", "sol2": "ants", "label": 0},
        "Which option achieves the goal?\n\nGet honey.\nA) bees\nB) ants",
        "A",
    ),
    "WinoGrande": (
        {"sentence": "_ keeps bees.", "option1": "Ola", "option2": "Ida", "answer": "2"},
        "Which option fills the blank?\n\n_ keeps bees.\nA) Ola\nB) Ida",
        "B",
    ),
    "HellaSwag": (
        {"ind": 4, "ctx_a": "Ida smiles.", "ctx": "Ida smiles. she", "endings": ["waves.", "melts."], "label": "0"},
        "Which option continues the text?\n\nIda smiles. she\nA) waves.\nB) melts.",
        "A",
    ),
}


@pytest.mark.parametrize(("row", "prompt", "expected"), LAYOUTS.values(), ids=LAYOUTS)
def test_a_layout_is_read_alike_from_json_and_from_a_data_frames_csv(row, prompt, expected):
    for task in (load(row), load(as_csv(row), "q.csv")):
        assert [(case.prompt, case.expected) for case in task.cases] == [(prompt, expected)]


NESTED = {
    "SQuAD": (
        {
            "version": "1.1",
            "data": [
                {
                    "paragraphs": [
                        {"context": PASSAGE, "qas": [{"question": Q, "answers": [{"text": "Ida", "answer_start": 0}]}]}
                    ]
                }
            ],
        },
        ABOUT,
        "Ida",
    ),
    "CommonsenseQA": (
        {
            "answerKey": "B",
            "question": {"stem": Q, "choices": [{"label": a, "text": b} for a, b in zip("ABC", OPTIONS, strict=True)]},
        },
        CHOICE,
        "B",
    ),
    "LangSmith": ({"inputs": {"question": Q, "context": PASSAGE}, "outputs": {"response": "Ida"}}, ABOUT, "Ida"),
    "BIG-bench": (
        {"name": "bees", "task_prefix": "Be brief.", "examples": [{"input": Q, "target": "Ida"}]},
        f"Be brief.\n\n{Q}",
        "Ida",
    ),
    "OpenAI evals": ({"input": [{"role": "user", "content": Q}], "ideal": "Ida"}, Q, "Ida"),
    "ShareGPT": ({"conversations": [{"from": "human", "value": Q}, {"from": "gpt", "value": "Ida"}]}, Q, "Ida"),
    "a row with tests of its own": ({"prompt": Q, "expected": "Ida", "tests": [{"input": "1"}]}, Q, "Ida"),
}


@pytest.mark.parametrize(("row", "prompt", "expected"), NESTED.values(), ids=NESTED)
def test_rows_and_fields_are_found_inside_json(row, prompt, expected):
    assert [(case.prompt, case.expected) for case in load(row).cases] == [(prompt, expected)]


@pytest.mark.parametrize(
    "options",
    [
        {"Correct Answer": "Ida", "Incorrect Answer 1": "Ola", "Incorrect Answer 2": "Per"},
        {"correct_answer": "Ida", "distractor1": "Ola", "distractor2": "Per"},
        {"Best Answer": "Ida", "Correct Answers": "Ida; I. Dahl", "Incorrect Answers": "Ola; Per"},
        {"mc1_targets": {"choices": ["Ida", "Ola", "Per"], "labels": [1, 0, 0]}, "mc2_targets": {}, "source": "x"},
        {"target_scores": {"Ida": 1, "I. Dahl": 1, "Ola": 0, "Per": 0}},
    ],
    ids=["GPQA", "SciQ", "TruthfulQA's CSV", "TruthfulQA", "BIG-bench"],
)
def test_a_right_answer_that_is_known_by_its_place_is_shuffled_among_the_wrong(options):
    rows = [{"question": f"Who keeps hive {number}?"} | options for number in range(30)]
    cases = load(rows).cases

    assert cases == load(as_csv(*rows), "q.csv").cases
    assert {case.expected for case in cases} == {*"ABC"}
    assert all(f"{case.expected}) Ida" in case.prompt and case.prompt.count("\n") == 3 for case in cases)


@pytest.mark.parametrize("shape", [list, lambda cells: dict(enumerate(cells))], ids=["lists", "pandas"])
def test_json_may_hold_a_table_column_by_column(shape):
    task = load({"question": shape(["A?", "B?"]), "ground_truth": shape([1, 2])}, "q.json")
    assert [(case.prompt, case.expected) for case in task.cases] == [("A?", "1"), ("B?", "2")]


def test_turns_are_a_prompt_and_its_follow_ups():
    (case,) = load({"question_id": 81, "category": "facts", "turns": [Q, "Why?"], "reference": ["Ida", "Honey"]}).cases
    assert (case.messages[0].text, case.follow_ups, case.expected, case.check) == (Q, ("Why?",), "Honey", None)


def test_a_question_that_its_passage_cannot_answer_expects_the_word_that_all_are_told():
    rows = [
        {"context": PASSAGE, "question": Q, "answers": {"text": text, "answer_start": []}} for text in (["Ida"], [])
    ]
    cases = load(rows).cases

    assert [case.expected for case in cases] == ["Ida", "unanswerable"]
    assert all('reply "unanswerable"' in case.prompt for case in cases)


def test_questions_on_one_of_many_passages_are_one_group():
    def groups(passages):
        rows = [{"context": f"P{n % passages}", "question": f"Q{n}", "answer": n} for n in range(60)]
        return {case.group for case in load(rows).cases}

    assert (len(groups(30)), groups(1), groups(60)) == (30, {None}, {None})


def test_a_missing_ground_truth_is_not_replaced_by_an_earlier_reply():
    task = load("question,answer,ground_truth\nA?,x,y\nB?,x,\n", "q.csv")
    assert [case.expected for case in task.cases] == ["y", None]


def test_joined_files_may_name_their_columns_differently():
    task = load([{"prompt": "A?", "expected": 1}, {"question": "B?", "answer": 2}])
    assert [(case.prompt, case.expected) for case in task.cases] == [("A?", "1"), ("B?", "2")]


@given(
    st.lists(
        st.text(st.sampled_from("ab'\"\\%s,( \n"), min_size=1).map(lambda text: f"x{text}x"), min_size=2, max_size=5
    )
)
def test_options_come_back_from_json_python_and_numpy(options):
    quoted = [*map(repr, options)]
    arrays = (f"[{' '.join(quoted)}]", f"{{'text': array([{', '.join(quoted)}], dtype=object)}}")
    for cell in (json.dumps(options), repr(options), *arrays):
        (case,) = load(as_csv({"question": Q, "choices": cell, "answer": "A"}), "q.csv").cases
        assert case.data == {"options": options}


def test_numbers_that_may_count_the_options_or_be_them_are_refused_with_advice_that_works():
    with pytest.raises(UsageError) as refusal:
        load("question,choices,answer\nA?,1|2|3|4,1\nB?,0|1|2|3,3\n", "q.csv")

    tasks = re.findall(r"q\.csv:numbered=\w+", str(refusal.value))
    assert [scores(task, (0, "B"), (0, "A"), (1, "C")) for task in tasks] == [[1, 0, 0], [0, 1, 1], [0, 1, 0]]


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ("A?,x|y|z,1\nB?,x|y|z,0", ["B", "A"]),
        ("A?,x|y|z,1\nB?,x|y|z,3", ["A", "C"]),
        ("A?,3|2|1,1\nB?,7|8|9,9", ["1", "9"]),
        ("A?,3|2|1,1\nB?,Oslo|Rome,Oslo", ["1", "Oslo"]),
        ('A?,"1,000|2,000",2\nB?,1.5|2.5,1', ["B", "A"]),
    ],
)
def test_the_whole_column_settles_how_numbers_name_options(rows, expected):
    assert [case.expected for case in load(f"question,choices,answer\n{rows}", "q.csv").cases] == expected


@pytest.mark.parametrize(
    ("content", "prompts", "expected"),
    [
        ("Was ist 2 plus 3?\t5\nVerdopple 8, bitte.\t16\n", ["Was ist 2 plus 3?", "Verdopple 8, bitte."], ["5", "16"]),
        (f"Pick one,Ola,Ida,B\n{Q},input,Ida,A\n", ["Pick one\nA) Ola\nB) Ida", f"{Q}\nA) input\nB) Ida"], ["B", "A"]),
    ],
)
def test_a_table_with_no_header_is_a_question_any_options_and_the_answer(content, prompts, expected):
    cases = load(content, "q.csv").cases
    assert ([case.prompt for case in cases], [case.expected for case in cases]) == (prompts, expected)


def test_a_title_and_a_total_are_no_rows_but_a_question_with_no_answer_is():
    cases = load("Sums\n\nWhat is 1 + 1?\t\nAnd 2 + 2?\t4\nAnd 3 + 3?\t6\nTotal\t10\n", "q.tsv").cases
    assert [case.expected for case in cases] == [None, "4", "6"]


def test_parameters_give_columns_their_roles_and_stay_with_the_task():
    content = f"Titel\n\nFrage;Kopf;Text;Antwort;Fach\n{Q};Bees;{PASSAGE};Ida;Natur\n"
    task = load(content, "q.csv", ":prompt=Frage,context=kopf+text,expected=Antwort,tags=Fach,check=contains")

    (case,) = task.cases
    assert (case.prompt, case.expected, case.tags) == (f"Bees\n\n{ABOUT}", "Ida", ("Natur",))
    assert type(case.check).__name__ == "Contains"
    assert Catalog().load(task.source).cases == task.cases
    assert load({"context": PASSAGE, "question": Q, "answer": "Ida"}, parameters=":context=").cases[0].prompt == Q


def test_a_response_may_be_an_earlier_systems_so_the_user_says():
    with pytest.raises(UsageError) as refusal:
        load({"query": Q, "response": "Ida"})

    tasks = re.findall(r"q\.jsonl:\w+=\w+", str(refusal.value))
    assert [Catalog().load(task).cases[0].expected for task in tasks] == ["Ida", None]


@pytest.mark.parametrize(
    ("content", "parameters", "message"),
    [
        ("text,category\nWhere is my card?,card_arrival\n", "", "{{text}}' --expected category"),
        ("sentence,label,idx\nA joy.,1,0\n", "", "{{sentence}}' --expected label"),
        ("A joy.,1\nDull.,0\nSo very long.,0\n", "", "no header"),
        ("prompt,entry_point,canonical_solution,test\na,b,c,d\n", "", "built-in task humaneval"),
        ("question,choices,answer\nA?,x|y,\n", "", "split=validation"),
        ("question,choices,answer\nA?,x|y,0\nB?,x|y,1\nC?,x|y,7\n", "", "line 4: the answers seem to count"),
        ("prompt,review,expected\nIs it kind?,A joy.,yes\nIs it kind?,So dull.,no\n", "", "q.csv:context=review"),
        ("prompt,expected\na,1\n", ":expected=gold", "no column of q.csv named 'gold'"),
        ("prompt,expected\na,1\n", ":promt=a", "Did you mean prompt?"),
        ("prompt,expected,tags\nOne, two?,3\nB?,4\n", "", "line 2: the comma in 'One, two?'"),
        ("prompt,expected,tags\nA?,4,sums\nColours?,red, blue\n", "", "line 3: the comma in 'red, blue'"),
        ("prompt,expected,notes\nA?,4\nHow many?,1,250\n", "", "line 3: the comma in '1,250'"),
        (
            "prompt,expected\nA?,2024-12-30\nB?,45657\n",
            "",
            "line 3: 45657 may be a spreadsheet's serial number for 2024-12-31",
        ),
        ("prompt,expected\nA?,7\nOn what date does the year end?,45657\n", "", "serial number"),
        ("prompt,__expected\nA?,similar(0.8):Oslo\n", "", "promptfoo's assertion similar"),
    ],
    ids=lambda value: value[:30],
)
def test_what_is_unclear_is_refused_with_what_settles_it(content, parameters, message):
    with pytest.raises(UsageError) as refusal:
        load(content, "q.csv", parameters)
    assert message in str(refusal.value)


@pytest.mark.parametrize(
    "rows", ["A?, 4, sums\nB?,5,sums", "A?, 4,sums\nB?,5", '"One, two?",3,sums\nB?,5', "A?,4,101\nB?,5,102\nC?,6"]
)
def test_commas_that_part_cells_are_not_taken_for_text(rows):
    assert load(f"prompt,expected,tags\n{rows}\n", "q.csv").cases[1].expected == "5"


def test_a_serial_number_is_a_date_only_where_the_check_says_so():
    rows = 'When?,45657,date\nWhen?,45657,number\n"When Ida sold it, she got how much?",45657,\n'
    task = load(f"prompt,expected,check\n{rows}", "q.csv")
    assert [case.expected for case in task.cases] == ["2024-12-31", "45657", "45657"]


@pytest.mark.parametrize(
    ("assertions", "right", "wrong"),
    [
        (["icontains:oslo"], "It is OSLO.", "Bergen"),
        (["contains: a.b"], "a.b!", "A.B or axb"),
        (["equals:42"], "42", "42 or 43"),
        (["not-equals:42"], "43", "42"),
        (["contains-any:red, blue"], "blue", "green"),
        (["icontains-all:red,blue"], "Blue and red", "red"),
        (["not-icontains:sorry"], "Here.", "Sorry!"),
        (["not-contains-all:a,b"], "a", "b\na"),
        (["starts-with:Dear"], "Dear Ida", "Hi. Dear Ida"),
        ([r"regex:^\d+$"], "12", "12 eggs"),
        (["is-json"], '{"a": 1}', 'Here: {"a": 1}'),
        (["contains-json"], 'Here: {"a": 1}', "none"),
        (["note: late"], "note: late", "late"),
        (["contains:Ida", "not-contains:Per"], "Ida", "Ida and Per"),
    ],
)
def test_promptfoos_assertions_grade_as_they_say(assertions, right, wrong):
    load(as_csv({"question": Q} | {f"__expected{n}": cell for n, cell in enumerate(assertions, 1)}), "q.csv")
    assert scores("q.csv", (0, right), (0, wrong)) == [1, 0]


@pytest.mark.parametrize("heading", ["__EXPECTED", "Expected"])
def test_promptfoos_column_is_known_however_it_is_headed(heading):
    assert load(f"question,{heading}\n{Q},llm-rubric:Is polite\n", "q.csv").cases[0].expected == "llm-rubric: Is polite"


def test_a_packed_file_is_read_and_a_cut_one_is_refused():
    Path("q.csv.gz").write_bytes(packed := gzip.compress(b"prompt,expected\nA?,1\n"))
    task = Catalog().load("q.csv.gz")
    assert (task.id, task.cases) == ("q", load("prompt,expected\nA?,1\n", "q.csv").cases)

    Path("q.csv.gz").write_bytes(packed[:-9])
    with pytest.raises(UsageError, match="cannot be unpacked"):
        Catalog().load("q.csv.gz")


def test_a_row_with_no_reply_is_refused_and_an_empty_reply_scores_nothing():
    load("id,prompt,expected\na,A?,1\nb,B?,2\n", "q.csv")
    assert scores("q.csv", (0, "1"), (1, "")) == [1, 0]

    Path("r.jsonl").write_text('{"case": "a", "reply": "1"}\n{"case": "b"}\n')
    with pytest.raises(UsageError, match="line 2: the row has no reply"):
        tryouts.score("q.csv", "r.jsonl")


def test_show_prints_what_is_sent_and_how_it_is_graded(cli):
    load(as_csv({"passage": PASSAGE, "question": Q, "__expected": "contains:Ida"}), "q.csv")
    shown = cli("tasks", "show", "q.csv").stdout
    assert all(text in shown for text in (PASSAGE, "graded by promptfoo", "contains: Ida", "passes all of"))


VALUES = st.recursive(
    st.sampled_from([None, True, 0, 1, 2.5, "", "A", "1", "x", "[1]", "user", "{'text': 1}"]),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(
            st.sampled_from(
                [
                    "text",
                    "label",
                    "role",
                    "content",
                    "title",
                    "A",
                    "aliases",
                    "answer_start",
                    "choices",
                    "labels",
                    "question",
                ]
            ),
            inner,
            max_size=3,
        )
    ),
    max_leaves=6,
)
HEADINGS = [
    "question",
    "input",
    "turns",
    "instruction",
    "context",
    "messages",
    "choices",
    "A",
    "B",
    "distractors",
    "answer",
    "reference",
    "outputs",
    "check",
    "__expected",
]


@given(
    st.lists(
        st.dictionaries(st.sampled_from(HEADINGS), VALUES, max_size=4).map({"question": Q}.__or__),
        min_size=1,
        max_size=2,
    )
)
def test_cells_of_any_shape_load_or_are_refused_with_the_files_name(rows):
    try:
        assert load(rows).cases
    except UsageError as refusal:
        assert "q.jsonl" in str(refusal)


@pytest.mark.parametrize(
    ("name", "count", "first"),
    [
        ("xquad/xquad.en.json", 1190, "308"),
        ("gsm8k/test.jsonl", 1319, "18"),
        ("arc/easy_validation.jsonl.gz", 570, "A"),
        ("mmlu/test.jsonl.gz", 521, "A"),
        ("piqa/validation.jsonl.gz", 1838, "A"),
        ("winogrande/validation.jsonl.gz", 1267, "B"),
        ("aime/aime_2025.jsonl", 30, "70"),
    ],
)
def test_public_files_run_as_they_are(shared, name, count, first):
    cases = Catalog().load(shared / "datasets" / name).cases
    assert (len(cases), cases[0].expected) == (count, first)


@pytest.mark.parametrize(
    ("name", "case", "right", "wrong"),
    [
        ("answer-aliases.jsonl", 1, "Ibsen", "Hamsun"),
        ("answer-aliases.jsonl", 0, "Oslo", "Bergen"),
        ("squad-answers.jsonl", 1, "Tromsø", "Oslo"),
        ("promptfoo-expected.csv", 2, "blue", "green"),
        ("choices-index-numeric.csv:numbered=0", 0, "B", "A"),
        ("choices-index-numeric.jsonl:numbered=0", 0, "B", "A"),
        ("ragas-old.jsonl", 0, "4", "I do not know"),
        ("passage-column.jsonl", 2, "Dahl", "Tern"),
        ("gsm8k-worked.jsonl", 0, "There are 12 eggs.", "6"),
        ("choices-index.csv", 0, "B", "A"),
        ("choices-index.jsonl", 1, "whale", "B"),
        ("openai-evals.jsonl", 1, "42", "41"),
        ("input-target.jsonl", 0, "Oslo", "Bergen"),
        ("alpaca.json", 1, "Tromsø", "Oslo"),
        ("sharegpt.json", 2, "Jupiter", "Mars"),
        ("arc.jsonl", 2, "D", "C"),
        ("multi-answer.jsonl", 0, "C, A", "A"),
        ("multi-answer.jsonl", 2, "B", "B, C"),
        ("mmlu-no-header.csv", 0, "B", "A"),
        ("mgsm-no-header.tsv", 0, "5", "6"),
    ],
)
def test_a_shared_layout_tells_a_right_reply_from_a_wrong_one(shared, name, case, right, wrong):
    assert scores(f"{shared}/cases/layouts/{name}", (case, right), (case, wrong)) == [1, 0]


def test_a_question_whose_answer_is_true_or_false_takes_yes_or_no():
    load([{"passage": PASSAGE, "question": f"does {name} keep bees", "answer": name == "Ida"} for name in OPTIONS])
    assert scores("q.jsonl", (1, "Yes."), (1, "True"), (1, "No."), (0, "No")) == [1, 1, 0, 1]


@pytest.mark.parametrize("answer", ["[1, ...]", "[1j]", r"['\ud800']"])
def test_an_answer_that_only_python_could_read_as_a_list_stays_text(answer):
    [case] = load(as_csv({"question": Q, "answer": answer}), "q.csv").cases

    assert case.expected == answer


def test_options_in_a_dict_with_numbers_as_keys_are_refused():
    with pytest.raises(UsageError, match="line 2: the options are not a list"):
        load(as_csv({"question": Q, "options": "{1: 'Ola', 2: 'Ida'}", "answer": "Ida"}), "q.csv")


def test_a_table_may_have_a_name_that_starts_with_a_tilde():
    assert load({"prompt": Q}, "~draft.jsonl").cases[0].prompt == Q


@pytest.mark.parametrize(
    "name", ["~draft.yaml", "~draft.csv", "x" * 300, "x" * 300 + ".csv"], ids=lambda name: name[-9:]
)
def test_a_name_that_no_file_has_is_refused_however_odd(name):
    with pytest.raises(UsageError):
        Catalog().load(name)
