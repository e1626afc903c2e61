import csv
import datetime
import io
import json
import os
from pathlib import Path

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tryouts import Catalog, UsageError
from tryouts.tasks.catalog import sample

CLEAN = 'prompt,expected\n"Largest city in Brazil, by people?",São Paulo\nHalf of 5?,2.5\nNew Year 2025?,2024-12-31\n'


def load(content, name="questions.csv"):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return Catalog().load(name)


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("cp1252"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\n\n,\n"),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace("prompt,expected", " Question , ANSWER"),
        CLEAN.replace('",', '" , ').replace("?,", "? , "),
        "Questions\nFor the team\n\n" + CLEAN,
        CLEAN + "prompt,expected\n",
        f"```csv\n{CLEAN}```\n",
        "sep=;\nprompt;expected\nLargest city in Brazil, by people?;São Paulo\n"
        "Half of 5?;2,5\nNew Year 2025?;31.12.2024",
        "prompt\texpected\nLargest city in Brazil, by people?\tSão Paulo\nHalf of 5?\t2.5\nNew Year 2025?\t12/31/2024",
    ],
)
def test_a_table_loads_the_same_however_it_was_saved(saved):
    assert load(saved).cases == load(CLEAN).cases


def test_a_spreadsheet_and_json_lines_load_like_csv():
    rows = [
        ["Largest city in Brazil, by people?", "São Paulo"],
        ["Half of 5?", 2.5],
        ["New Year 2025?", datetime.date(2024, 12, 31)],
    ]
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet()
    for row in [["My questions"], [], ["Prompt", "Expected"], *rows]:
        sheet.append([None, *row])
    book.save("questions.xlsx")
    lines = "\n\n".join(json.dumps({"Question": prompt, "answer": answer}, default=str) for prompt, answer in rows)

    assert Catalog().load("questions.xlsx").cases == load(lines, "questions.jsonl").cases == load(CLEAN).cases


def test_non_ascii_text_survives_a_c_locale(cli):
    load(CLEAN)
    ascii_only = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    assert "São Paulo" in cli("tasks", "show", "questions.csv", env=ascii_only).stdout


@given(
    st.lists(st.text(st.sampled_from('ab ,;"\n\t{}$é'), min_size=1).map(str.strip).filter(bool), min_size=1),
    st.sampled_from(",;\t"),
)
def test_any_prompt_that_a_spreadsheet_quotes_comes_back(prompts, separator):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([("prompt", "expected"), *((each, "x") for each in prompts)])
    assert [case.prompt for case in load(text.getvalue()).cases] == prompts


def test_quotation_marks_typed_into_a_tab_separated_file_are_text():
    assert load('prompt\texpected\n"Dune" is by whom?\tHerbert\n', "q.tsv").cases[0].prompt == '"Dune" is by whom?'


def test_values_that_look_missing_or_numeric_are_kept_as_written():
    values = ["0", "false", "None", "NA", "no", "007"]
    cases = load("prompt,expected\n" + "".join(f"Q{n},{value}\n" for n, value in enumerate(values))).cases

    assert [case.expected for case in cases] == values
    assert [type(case.check).__name__ for case in cases] == ["Number", *["Exact"] * 5]
    assert [
        case.expected for case in load('{"prompt":"a","expected":0}\n{"prompt":"b","expected":false}', "q.jsonl").cases
    ] == values[:2]


def test_the_chosen_checks_are_said_and_paragraphs_are_left_ungraded():
    task = load(f'prompt,expected\nA?,1\nPick: A) x B) y,b\nC?,"{{""a"": 1}}"\nD?,{"a long story " * 5}\nE?,\n')

    assert task.notes == (
        "Checks chosen from the expected values: ungraded (open-ended) for 2, number for 1, choice for 1, json for 1.",
    )


def test_options_are_trimmed_and_lettered_for_each_row():
    cases = load("question,A,B,C,answer\nTwo?, x,y,,B\nThree?,x,y,z,z\n").cases
    assert [case.prompt for case in cases] == ["Two?\nA) x\nB) y", "Three?\nA) x\nB) y\nC) z"]


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        ("", "q.csv", "q.csv is empty"),
        ("prompt,expected\n", "q.csv", "holds no Cases"),
        ("What is 1+1?,2\n", "q.csv", "no column named prompt or question"),
        ("prompt,expected\n" + "a,1\n" * 5 + '"open,2\nb,3\n', "q.csv", "q.csv, line 7: bad quoting"),
        ("prompt,expected\nOne, two?,3\n", "q.csv", "line 2: more cells"),
        ('{"prompt": "a"}\n' * 6 + '{"prompt": oops}\n', "q.jsonl", "q.jsonl, line 7: not valid JSON"),
        ('{"prompt": ' + "[" * 100_000, "q.jsonl", "line 1: not valid JSON"),
        ('{"prompt": "a", "expceted": "b"}', "q.jsonl", "did you mean 'expected'"),
        ("prompt,gold\na,1\n", "q.csv", "no expected values, but it has 'gold'"),
        ("prompt,question\na,b\n", "q.csv", "two columns mean 'prompt'"),
        ("prompt,expected\n,1\n", "q.csv", "line 2: the row has no prompt"),
        ("prompt,expected,check\na,,exact\n", "q.csv", "line 2: this check needs an expected value"),
        ("prompt,expected,check\na,b,fuzzy\n", "q.csv", "no check named 'fuzzy'"),
        ("prompt,expected,check\na,b,number\n", "q.csv", "'b' is not one"),
        ("prompt,expected,check\na,(,regex\n", "q.csv", "is not valid"),
        ('prompt,expected,check\na,1,"{kind=""number"", tol=1}"\n', "q.csv", "unknown field `tol`"),
        ("id,prompt,expected\n1,a,1\n1,b,2\n", "q.csv", "line 3: the id '1' is used twice"),
        ("prompt,expected\nPick: A) w B) x C) y D) z,E\n", "q.csv", "not one of the options A, B, C, D"),
        ("prompt;expected\na;1.250\n", "q.csv", "1.250 may mean 1250 or 1.250"),
        ("prompt,expected\na,01/02/2024\n", "q.csv", "may mean 2024-01-02 or 2024-02-01"),
        ("not a workbook", "q.xlsx", "not a readable spreadsheet"),
    ],
)
def test_a_bad_table_is_refused_with_its_cause(content, name, message):
    with pytest.raises(UsageError) as refusal:
        load(content, name)
    assert message in str(refusal.value)


def test_a_limit_is_a_seeded_sample_that_a_larger_one_extends():
    task = load("prompt,expected\n" + "".join(f"Q{n},{n}\n" for n in range(100)))

    assert sample(task, 0, 5) == sample(task, 0, 20)[:5]
    assert sample(task, 0, 5) not in (task.cases[:5], sample(task, 1, 5))


def test_ids_survive_sorting_and_new_rows():
    before = {case.prompt: case.id for case in load("prompt,expected\na,1\nb,2\n").cases}
    after = {case.prompt: case.id for case in load("prompt,expected\nc,3\nb,2\na,1\n").cases}
    assert before.items() < after.items()
