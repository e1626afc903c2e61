"""Checks that are chosen from a whole table, through the commands that a user runs."""

import json
from pathlib import Path

import pytest
from hypothesis import example, given, strategies as st
from unicode_rbnf import RbnfEngine

import tryouts
from tryouts import Attempt, Case, Json, Label, Message, Number, by_label, by_part, grade
from tryouts.checks.inference import Column
from tryouts.util.text import as_text

REPLIES = Path(__file__).parents[1] / "fixtures/cases/replies.jsonl"  # model-written and model-labelled


def scored(folder, rows):
    """Grade rows that have a prompt, an expected value and a reply, as one table."""
    table = [
        {"id": n} | {key: row[key] for key in ("prompt", "expected", "check") if key in row}
        for n, row in enumerate(rows)
    ]
    replies = [{"case": n, "reply": row["reply"]} for n, row in enumerate(rows)]
    for name, lines in (("table", table), ("replies", replies)):
        (folder / f"{name}.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    return tryouts.score(folder / "table.jsonl", folder / "replies.jsonl")


def table(prompt, pairs):
    return [{"prompt": f"{prompt} ({n})", "expected": want, "reply": got} for n, (want, got) in enumerate(pairs)]


def score(check, expected, reply, prompt="A question."):
    return grade(
        Case(id="1", messages=(Message("user", prompt),), check=check, expected=expected), Attempt(reply=reply)
    )


def test_every_labelled_reply_gets_its_fair_score_in_one_table_and_alone(tmp_path):
    rows = [json.loads(line) for line in REPLIES.read_text(encoding="utf-8").splitlines()]
    together, alone = scored(tmp_path, rows), [scored(tmp_path, [row])[0] for row in rows]

    for results in (together, alone):
        assert [row["id"] for row, result in zip(rows, results, strict=True) if result.score != row["score"]] == []


def test_no_tricky_wrong_reply_is_credited_and_few_right_ones_are_denied():
    values = {0: [], 1: []}
    for row in map(json.loads, REPLIES.with_name("tricky-replies.jsonl").read_text(encoding="utf-8").splitlines()):
        case = Case(id="1", messages=(Message("user", row["prompt"]),), expected=as_text(row["expected"]))
        check = Column(row.get("labels", []) * 2).check_for(case)
        values[row["score"]].append(score(check, case.expected, row["reply"], row["prompt"]).value)

    assert values[0].count(1) == 0
    assert values[1].count(0) <= 15
    assert values[1].count(1) >= 490  # of 584; the others are unsure


def test_a_column_of_labels_is_a_closed_set_although_the_prompt_lists_none(tmp_path):
    pairs = [
        ("card_arrival", "Card arrival"),
        ("card_arrival", "The intent is refund."),
        ("refund", "no refund"),
        ("refund", "Refund."),
        ("no refund", "no_refund"),
        ("no refund", "I have no idea."),
    ]
    rows = scored(tmp_path, table("What does this customer want?", pairs))

    assert [(row.score, row.picked) for row in rows] == [
        (1, "card_arrival"), (0, "refund"), (0, "no refund"), (1, "refund"), (1, "no refund"), (0, ""),
    ]  # fmt: skip
    assert {figure.name: figure.value for figure in by_label(rows)} == {
        "card_arrival taken for refund": 0.5,
        "refund taken for no refund": 0.5,
        "card_arrival: recall": 0.5,
        "card_arrival: precision": 1,
        "no refund: recall": 0.5,
        "no refund: precision": 0.5,
        "refund: recall": 0.5,
        "refund: precision": 0.5,
    }


def test_a_label_that_takes_in_all_the_others_is_the_worst(tmp_path):
    pairs = [("other", "other"), *[(label, got) for label in ("bill", "card") for got in (label, label, "other")]]
    names = [figure.name for figure in by_label(scored(tmp_path, table("Intent?", pairs)))]
    assert names[2:4] == ["other: recall", "other: precision"]


@pytest.mark.parametrize(
    ("prompt", "pairs", "picks"),
    [
        (
            "Is it spam?",
            [("yes", "Yes, it is."), ("yes", "No."), ("no", "It is not spam. No."), ("no", "Hm.")],
            ["yes", "no", "no", None],
        ),
        (
            "Say 1 if it is good, and 0 if not:",
            [("1", "1"), ("1", "Label: 0"), ("0", "0."), ("0", "7")],
            ["1", "0", "0", ""],
        ),
    ],
)
def test_yes_and_no_and_class_numbers_are_labels_too(tmp_path, prompt, pairs, picks):
    assert [row.picked for row in scored(tmp_path, table(prompt, pairs))] == picks


def test_a_label_in_two_spellings_is_one_even_if_no_reply_picks_it(tmp_path):
    pairs = [
        ("Billing", "Hm."),
        ("billing", "Hm."),
        ("Billing", "bug"),
        ("billing", "Hm."),
        ("bug", "Bug"),
        ("bug", "bug"),
    ]
    figures = by_label(scored(tmp_path, table("Route it.", pairs)))

    assert {each.name: each.cases for each in figures if "recall" in each.name} == {
        "Billing: recall": 4,
        "bug: recall": 2,
    }


def test_commands_that_a_column_repeats_keep_their_letter_case(tmp_path):
    pairs = [("git branch -d x", "git branch -D x"), ("git tag -d x", "git tag -d x")] * 2

    assert [row.score for row in scored(tmp_path, table("Delete x.", pairs))] == [0, 1, 0, 1]


def test_a_column_that_combines_labels_holds_sets_but_one_of_places_does_not(tmp_path):
    topics = [
        ("bug", "bug, login"),
        ("bug, login", "Login and bug"),
        ("login, billing", "login"),
        ("billing", "Billing"),
    ]
    places = [("Paris, France", "France, Paris"), ("Lyon, France", "Lyon, France"), ("Rome, Italy", "Italy")]

    assert [row.score for row in scored(tmp_path, table("Tag the ticket.", topics))] == [0, 1, 0, 1]
    assert [row.score for row in scored(tmp_path, table("Where is it?", places))] == [None, 1, None]


def test_one_right_option_is_a_set_where_other_rows_have_several(tmp_path):
    pairs = [("A, C", "C and A"), ("B", "B. C is one too."), ("B", "The answer is B.")]

    assert [row.score for row in scored(tmp_path, table("Which fly?\nA) bat\nB) owl\nC) bee\n", pairs))] == [1, 0, 1]


def test_lists_that_mostly_hold_one_answer_are_accepted_answers(tmp_path):
    pairs = [(["1972"], "In 1972."), (["Oslo"], "Bergen"), (["red", "crimson"], "Crimson")]

    assert [row.score for row in scored(tmp_path, table("what are they called", pairs))] == [1, 0, 1]


def test_a_leading_zero_pads_a_small_number_but_is_part_of_a_code(tmp_path):
    numbers, codes = [("025", "25"), ("204", "204"), ("113", "1")], [("02134", "2134"), ("90210", "90210")]

    assert [row.score for row in scored(tmp_path, table("Solve it.", numbers))] == [1, 1, 0]
    assert [row.score for row in scored(tmp_path, table("Which zip code?", codes))] == [0, 1]


def test_each_of_xquads_answers_passes_its_own_check(shared):
    cases = [case for case in tryouts.Catalog().load(shared / "datasets/xquad/xquad.en.json").cases if case.check]

    assert len(cases) > 1100
    assert [case.expected for case in cases if grade(case, Attempt(reply=case.expected)).value != 1] == []


def test_a_sentence_in_other_words_is_unsure_and_not_wrong(tmp_path):
    expected = "The refund window is 30 days."
    rows = scored(tmp_path, table("Refunds?", [(expected, expected), (expected, "You have 30 days."), (expected, "")]))

    assert [(row.score, row.status) for row in rows] == [(1, "completed"), (None, "unsure"), (0, "invalid_answer")]


def test_a_reply_that_only_uses_a_labels_words_is_unsure():
    result = score(Label(labels=("exchange_rate", "refund")), "exchange_rate", "Our exchange rate changes daily.")
    assert (result.value, result.status) == (None, "unsure")


@pytest.mark.parametrize(
    ("expected", "reply", "value"),
    [
        ("refund", "Refund", 1),
        ("card", "card", 0),  # it may have been going to be card_arrival
        ("refund", "The intent is refund, as the customer asks for", 1),
        ("refund", "The intent is refund, as she asks for money, but", 0),
        ("refund", "The intent is refund", 0),
    ],
)
def test_a_label_that_was_whole_at_the_output_cap_counts(expected, reply, value):
    check = Label(labels=("refund", "card", "card_arrival"))
    case = Case(id="1", messages=(Message("user", "Which?"),), check=check, expected=expected)

    assert grade(case, Attempt(reply=reply, status="cut_off")).value == value


def test_a_degree_before_a_bare_label_may_make_another_label():
    replies = ("very negative", "Sentiment: very negative", "The review is very negative.")
    assert [score(Label(labels=("negative", "positive")), "negative", reply).value for reply in replies] == [
        None,
        None,
        1,
    ]


INVOICE = '{"total": 31, "payer": {"name": "Ida", "city": "Oslo"}, "items": [1, 2]}'


def test_json_names_each_wrong_field_and_can_earn_a_share():
    reply = '{"total": 13, "payer": {"name": "Ida"}, "items": [1, 2], "tip": 0}'
    result = score(Json(), INVOICE, reply)

    assert (result.value, result.reason) == (0, "total is 13, not 31; payer.city is missing; tip is not expected")
    assert result.parts == {"total": 0, "payer.name": 1, "payer.city": 0, "items": 1}
    assert score(Json(partial=True), INVOICE, reply).value == pytest.approx(2 / 5)


def test_each_json_field_has_its_accuracy_and_a_reply_without_json_fails_all(tmp_path):
    pairs = [('{"a": 1, "b": 2}', reply) for reply in ('{"a": 1, "b": 2}', '{"a": 1, "b": 3}', '{"a": 1}', "Sorry.")]

    assert {part.name: part.value for part in by_part(scored(tmp_path, table("JSON?", pairs)))} == {
        "a": 0.75,
        "b": 0.25,
    }


def test_a_reworded_sentence_in_json_is_unsure_unless_another_field_is_wrong():
    expected = '{"id": 1, "note": "The parcel came two days late."}'
    scores = [score(Json(), expected, f'{{"id": {id}, "note": "It was late."}}').value for id in (1, 2)]
    assert scores == [None, 0]


QUESTIONS = {
    "de": "Wie viele sind es?",
    "fr": "Combien y en a-t-il ?",
    "es": "¿Cuántos hay?",
    "pt": "Quantos são?",
    "nl": "Hoeveel zijn het?",
    "pl": "Ile to jest?",
    "ru": "Сколько всего?",
    "zh": "一共多少？",
    "ja": "いくつですか？",
    "ko": "모두 몇 개입니까?",
}


@given(st.sampled_from(sorted(QUESTIONS)), st.integers(2, 99_999))
@example("es", 101)
@example("pt", 2150)
@example("fr", 80_000)
@example("zh", 312)
def test_a_number_in_words_is_never_read_as_another(language, number):
    reply = RbnfEngine.for_language(language).format_number(number).text
    values = [score(Number(), str(n), reply, QUESTIONS[language]).value for n in (number, number + 1, number // 10)]
    assert values == [1, 0, 0]


def test_an_option_may_be_named_by_its_heading(tmp_path):
    (tmp_path / "q.csv").write_text("id,question,option_a,option_b,correct_option\n1,Two and two?,3,4,option_b\n")
    (tmp_path / "r.jsonl").write_text('{"case": "1", "reply": "B"}')
    assert [row.score for row in tryouts.score(tmp_path / "q.csv", tmp_path / "r.jsonl")] == [1]
