import json
from pathlib import Path

import datasets
import numpy as np
import pandas as pd
import PIL.Image
import polars as pl
import pytest
from scripted import prompt_of

import tryouts
from tryouts import Cases, UsageError

ROWS = [{"question": f"Say {word}", "answer": word} for word in ("red", "green", "blue")]


def last_word(prompt):
    return prompt.split()[-1]


def only(result):
    [summary] = result.summaries
    return summary


def test_every_kind_of_table_is_one_task_whose_replies_are_reused(scripted, table):
    model = "m=" + scripted(lambda request: last_word(prompt_of(request))).url
    columns = {key: [row[key] for row in ROWS] for key in ROWS[0]}
    frames = [pd.DataFrame(ROWS), pl.DataFrame(ROWS), pl.LazyFrame(ROWS), datasets.Dataset.from_list(ROWS)]
    results = [tryouts.run(model, rows) for rows in (ROWS, ROWS[::-1], iter(ROWS), columns, *frames)]

    assert len({(only(result).task, only(result).score.mean) for result in results}) == 1
    assert [result.new for result in results] == [3] + [0] * 7
    assert tryouts.run(model, table([row.values() for row in ROWS])).new == 0


def test_a_corrected_answer_regrades_and_other_questions_are_another_task():
    function = tryouts.Function(last_word, name="f", version="1")
    wrong = only(tryouts.run(function, [*ROWS[:2], ROWS[2] | {"answer": "pink"}]))
    other = only(tryouts.run(function, [{"prompt": "Say yes", "expected": "yes"}]))
    right = tryouts.run(function, ROWS)

    assert (wrong.task, wrong.score.mean, right.new) == (only(right).task, pytest.approx(2 / 3), 0)
    assert {summary.task: summary.score.mean for summary in tryouts.regrade()} == {wrong.task: 1, other.task: 1}


def test_the_cells_of_a_frame_are_read_as_they_are_shown():
    frame = pd.DataFrame(
        {
            "prompt": ["Due 2024-03-01", "Count 7", "Pick B", "Open"],
            "expected": [pd.Timestamp("2024-03-01"), np.int64(7), "B", pd.NA],
            "options": [None, np.nan, np.array(["x", "y"]), pd.NaT],
        },
        index=pd.Index([5, 6, 7, 8], name="id"),
    )
    tryouts.run(last_word, frame)
    assert {row.case: row.expected for row in tryouts.rows()} == {"5": "2024-03-01", "6": "7", "7": "B", "8": None}


def test_a_data_set_has_its_classes_by_name_and_is_worded_by_templates():
    features = datasets.Features(text=datasets.Value("string"), label=datasets.ClassLabel(names=["bad", "good"]))
    data = datasets.Dataset.from_dict({"text": ["so good", "so bad"], "label": [1, 0]}, features).with_format("numpy")
    result = tryouts.run(last_word, data, prompts={"a": "Rate: {{text}}", "b": "{{text}} or good"}, expected="label")
    assert [summary.score.mean for summary in result.summaries] == [1, 0.5]


def test_images_are_taken_from_memory_and_from_the_working_folder():
    PIL.Image.new("RGB", (4, 4), "red").save("red.png")
    rows = [{"prompt": "Colour?", "image": image} for image in ("red.png", PIL.Image.new("L", (4, 4)))]
    tryouts.run(lambda case: case.images[0][:14], rows)
    assert [row.reply for row in tryouts.rows()] == ["data:image/png"] * 2


def test_a_function_as_a_check_regrades_every_candidate_after_an_edit(cli):
    longest = 3

    async def is_short(reply, expected):
        return np.bool_(reply == expected and len(reply) <= longest)

    assert only(tryouts.run(last_word, Cases(ROWS, check=is_short))).score.mean == pytest.approx(1 / 3)
    longest = 5
    tryouts.run(str.upper, Cases(ROWS, check=is_short))
    assert "is_short" in cli("regrade", code=2).stderr
    assert [summary.score.mean for summary in tryouts.summaries()] == [1, 0]
    for check in (lambda a, b: a.endswith(b.upper()), lambda expected, a: a.endswith(expected.upper())):
        assert [summary.score.mean for summary in tryouts.regrade(tasks=Cases(ROWS, check=check))] == [0, 1]


@pytest.mark.parametrize("check", [lambda reply: None, lambda reply: "no", lambda reply: 7, lambda reply: 1 / 0])
def test_a_check_that_gives_no_score_is_an_error(check):
    assert only(tryouts.run(last_word, Cases(ROWS, check=check))).statuses == {"error": 3}


def test_open_ended_rows_are_judged_and_reviewed(scripted):
    judge = scripted(json.dumps({"reason": "It will do.", "grade": "good"}))
    poems = Cases([{"prompt": f"Write of {word}", "rubric": "It rhymes."} for word in ("sun", "rain")], name="poems")
    assert only(tryouts.run(last_word, poems, judge=judge.url)).opinions == {"model-judged": 2}
    assert tryouts.review(lambda blind: "bad", tasks="poems").graded == 2


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (pd.DataFrame(), "no cases"),
        ([{"a": "x", "b": "y"}], r"tryouts.Cases\(rows, columns=\{'prompt': 'COLUMN', 'expected': 'COLUMN'\}\)"),
        ([ROWS[0], {"answer": "x"}], "The table, row 2: the row has no prompt"),
        ([ROWS[0], "text"], "not a dict"),
        ([{"prompt": object()}], "cannot be saved"),
        (ROWS[0], "Put a single row in a list"),
        (datasets.DatasetDict(test=datasets.Dataset.from_list(ROWS)), r"data\['test'\]"),
        (Cases(ROWS, name="../up"), "cannot name a task"),
        (Cases(ROWS, check=lambda reply, expected, other: 1), "parameter other"),
        (Cases(7), "rows must be a frame"),
    ],
)
def test_rows_that_cannot_be_read_are_refused_in_the_terms_of_python(rows, message):
    with pytest.raises(UsageError, match=message):
        tryouts.run(last_word, rows)


def test_a_dry_run_and_a_plain_score_write_nothing():
    assert [*tryouts.dry_run(last_word, ROWS)[0].missing_calls.values()] == [3]
    assert [row.score for row in tryouts.score(ROWS, pd.DataFrame({"prompt": ["Say red"], "reply": ["red"]}))] == [1]
    assert not [*Path().iterdir()]


def test_replies_under_a_name_are_compared_and_replace_the_earlier_ones(cli, table):
    task = table([(f"Say {n}", n) for n in range(12)])
    table([(f"Say {n}", "99") for n in range(12)], "replies.csv", ("prompt", "reply"))
    cli("score", task, "replies.csv", "--name", "hosted")
    tryouts.run(last_word, task)
    assert tryouts.compare("last_word", "hosted").verdict == "a"

    tryouts.score(task, [{"prompt": "Say 1", "reply": "1"}, {"prompt": "Say 2", "reply": "99"}], name="hosted")
    [summary] = tryouts.summaries(candidates="hosted")
    assert (summary.score.mean, summary.attempts, summary.planned) == (0.5, 2, 12)
    assert len([*tryouts.attempts(candidates="hosted")]) == 13


def test_replies_to_a_template_pair_with_a_run_of_it():
    rows, options = (
        [{"text": f"a {n}", "label": n} for n in range(12)],
        {"prompts": "Say {{text}}", "expected": "label"},
    )
    tryouts.score(rows, [{"prompt": f"Say a {n}", "reply": "99"} for n in range(12)], name="hosted", **options)
    tryouts.run(last_word, rows, **options)
    assert tryouts.compare("last_word", "hosted").cases == 12
