import csv
import datetime
import io
import json
import os
import sys
from pathlib import Path

import openpyxl
import pytest
from hypothesis import given, strategies as st

from tryouts import Catalog, UsageError
from tryouts.records import Settings
from tryouts.tasks.sampling import sample

CLEAN = 'prompt,expected\n"Largest city in Brazil, by people?",São Paulo\nHalf of 5?,2.5\nNew Year 2025?,2024-12-31\n'


def load(content, name="questions.csv"):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return Catalog().load(name)


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode("utf-8-sig"),
        f"\ufeff{CLEAN}".encode("utf-8-sig"),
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


def test_json_lines_files_with_byte_order_marks_can_be_joined():
    joined = b"".join(f'{{"prompt": "{prompt}"}}\n'.encode("utf-8-sig") for prompt in "ab")

    assert [case.prompt for case in load(joined, "joined.jsonl").cases] == ["a", "b"]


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


def workbook(*sheets):
    book = openpyxl.Workbook()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in [("prompt", "expected"), *rows]:
            sheet.append(row)
    return book


def test_of_a_workbook_the_first_visible_table_is_used_and_the_others_are_named():
    book = workbook([("old", 1)], [("long", 1234567890123456, None, "a note in the margin")], [("more", 3)])
    book["Sheet1"].sheet_state = "hidden"
    book.save("q.xlsx")

    task = Catalog().load("q.xlsx")

    assert [(case.prompt, case.expected) for case in task.cases] == [("long", "1234567890123456")]
    assert "Only the sheet Sheet2 is used, not Sheet3." in task.notes


def test_a_formula_that_failed_is_not_taken_for_an_empty_cell():
    workbook([("a", "#DIV/0!")]).save("q.xlsx")

    with pytest.raises(UsageError, match="line 2: expected is the error #DIV/0!"):
        Catalog().load("q.xlsx")


def test_a_formula_that_was_never_calculated_is_refused_only_where_it_is_used():
    book = workbook([("a", 1), ("b", 2)])
    book["Sheet1"]["C1"], book["Sheet1"]["C2"] = "total", "=SUM(B2:B3)"
    book.save("q.xlsx")
    assert [case.expected for case in Catalog().load("q.xlsx").cases] == ["1", "2"]

    book["Sheet1"]["B3"] = "=1+1"
    book.save("q.xlsx")
    with pytest.raises(UsageError, match="line 3: expected is a formula that was never calculated"):
        Catalog().load("q.xlsx")


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap on memory")
def test_a_small_workbook_that_needs_gigabytes_is_refused():
    book = workbook([("a", 1)])
    book["Sheet1"]["BZ1048576"] = " "
    book.save("q.xlsx")

    with pytest.raises(UsageError, match="stray cell"):
        Catalog().load("q.xlsx")


@pytest.mark.parametrize(
    ("content", "name"),
    [
        ("question,options,answer\nPick,A) x|B) y,B\n", "q.csv"),
        ("question,choices,answer\nPick,\"['x', 'y']\",B\n", "q.csv"),
        ("| question | A | B | answer |\n|---|---|---|:---:|\n| Pick | x | y | B |\n", "q.txt"),
        ('{"question": "Pick", "options": {"A": "x", "B": "y"}, "answer": "B", "tags": NaN}', "q.jsonl"),
        ('{"name": "Quiz", "questions": [{"question": "Pick", "options": ["x", "y"], "answer": "B"}]}', "q.json"),
    ],
)
def test_options_load_the_same_from_other_tools(content, name):
    assert load(content, name).cases == load("question,A,B,answer\nPick,x,y,B\n").cases


def test_the_last_turn_of_a_saved_chat_is_its_expected_value():
    chat = {"messages": [{"role": "user", "content": "1+1?"}, {"role": "assistant", "content": "2"}]}

    [saved], [row] = load(json.dumps(chat), "q.jsonl").cases, load("prompt,expected\n1+1?,2\n").cases

    assert (saved.id, saved.messages, saved.expected, saved.check) == (row.id, row.messages, row.expected, row.check)
    assert saved.content_hash(Settings()) == row.content_hash(Settings()) and saved.logged


@pytest.mark.parametrize("prompt", ["What is +AGEAYgBj- here?", "a ~{<:Ky2;S{#~} b", "Fill {x}, {{x}} and $HOME"])
def test_a_prompt_is_kept_as_typed(prompt):
    assert load(f'prompt,expected\n"{prompt}",1\n').cases[0].prompt == prompt


PIECES = [*'\n\n,,;\t""{}[]:|\\ 1aB.', "prompt", "expected", "check", "options", "json", "null", "01/02/2024", "1,250"]


@given(
    st.lists(st.sampled_from(PIECES)),
    st.sampled_from(["prompt,expected,check\n", "question;A;B;answer\n", '{"prompt":"a","expected":', ""]),
)
def test_any_text_loads_or_is_refused_with_its_name(pieces, start):
    try:
        assert all(case.prompt for case in load(start + "".join(pieces)).cases)
    except UsageError as refusal:
        assert "questions.csv" in str(refusal)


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
        ("prompt,expected\n", "q.csv", "holds no cases"),
        ("Frage,Antwort\nWas ist 1+1?,2\n", "q.csv", "no column named prompt or question"),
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
        ('prompt,expected,check\na,1,"{kind=""number"", tol=1}"\n', "q.csv", "no key named 'tol'"),
        ("id,prompt,expected\n1,a,1\n1,b,2\n", "q.csv", "line 3: the id '1' is used twice"),
        ("prompt,expected\nPick: A) w B) x C) y D) z,E\n", "q.csv", "not one of the options A, B, C, D"),
        ("prompt;expected\na;1.250\n", "q.csv", "1.250 may mean 1250 or 1.250"),
        ("prompt,expected\na,01/02/2024\n", "q.csv", "may mean 2024-01-02 or 2024-02-01"),
        ("not a workbook", "q.xlsx", "not a readable spreadsheet"),
        ("question,A,B,C,answer\npick,w,,y,C\n", "q.csv", "option B is empty"),
        ('{"question": "pick", "choices": ["3", "1"], "answer": 1}', "q.jsonl", "q.jsonl:numbered=0 or"),
        (json.dumps({"prompt": "pick", "options": [*range(27)]}), "q.jsonl", "only 26 letters"),
        ('{"prompt": "a", "expected": 1, "expected": 2}', "q.jsonl", "'expected' is given twice"),
        ('{"prompt": "a", "question": "b"}', "q.jsonl", "two columns mean 'prompt'"),
        ('{"rows": [\n{"prompt": "a"},\n{"prompt": oops}\n]}', "q.json", "line 3: not valid JSON"),
        ('{"prompt": "a", "check": "json-schema", "expected": {"name": "Ada"}}', "q.jsonl", "any reply would fit"),
        ('{"prompt": "a", "check": "json-schema", "expected": 5}', "q.jsonl", "is an object"),
        (
            '{"prompt": "a", "check": {"kind": "composite", "parts": 5}}',
            "q.jsonl",
            "Expected `array`, got `int`",
        ),
        ("prompt,expected,check\na,|,keywords\n", "q.csv", "at least one keyword"),
        ("prompt,expected,weight\na,1,inf\n", "q.csv", "weight"),
        ("prompt,expected,workspace\na,1,app\n", "q.csv", "belongs in a task folder"),
        ("prompt,expected,check\na,((a{999}){999}){999},regex\n", "q.csv", "repeats groups"),
        ("prompt,expected,check\na,b,{kind=" + "[" * 5000, "q.csv", "nested too deeply"),
        ("prompt,expected,check\na," + "(" * 5000 + ")" * 5000 + ",regex", "q.csv", "nested too deeply"),
        ("prompt,expected,check\na,assert f(" + "-" * 100_000 + "1),python-tests", "q.csv", "nested too deeply"),
        ("prompt,expected,options\na,b," + "[" * 5000, "q.csv", "not a list"),
    ],
    ids=lambda value: value[:30],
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


@pytest.mark.parametrize(
    "prompt",
    [
        "What is 6 × 7?",
        "Half of 4 m² is ½ of it?",
        "Who wrote “Faust”?",
        "£5 or €6?",
    ],
)
def test_a_short_file_from_excel_on_windows_keeps_its_symbols(prompt):
    Path("short.csv").write_bytes(f"prompt,expected\r\n{prompt},42\r\n".encode("cp1252"))
    assert Catalog().load("short.csv").cases[0].prompt == prompt


@pytest.mark.parametrize(
    ("prompt", "expected", "encoding"),
    [
        ("Столица России?", "Москва", "cp1251"),
        ("日本の首都はどこですか?", "東京", "cp932"),
        ("中国的首都是哪里?", "北京", "gbk"),
    ],
)
def test_a_file_from_excel_in_another_script_keeps_its_letters(prompt, expected, encoding):
    (case,) = load(f"prompt,expected\r\n{prompt},{expected}\r\n".encode(encoding)).cases
    assert (case.prompt, case.expected) == (prompt, expected)
