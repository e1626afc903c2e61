import json
from fractions import Fraction
from pathlib import Path

import pytest
from hard_replies import GROUPS
from hypothesis import given, strategies as st

from tryouts import Attempt, Case, Message, grade
from tryouts.checks.inference import infer_check
from tryouts.checks.kinds import CheckKinds

KINDS = CheckKinds()
LABELLED = Path(__file__).parents[1] / "fixtures/cases/grader-cases.jsonl"  # model-written and model-labelled
ANIMALS = "Which is a mammal? A) Shark B) Trout C) Whale D) Squid E) Eel F) Ray G) Cod H) Crab I) Newt J) Toad"


def score(check, expected, reply, prompt="A question.", status="completed", **fields):
    check = infer_check(prompt, expected) if check is None else KINDS.build(check)
    case = Case(id="1", messages=(Message("user", prompt),), check=check, expected=expected, **fields)
    check.validate(case)
    result = grade(case, Attempt(reply=reply, status=status))
    assert result.status != "error", result.reason
    return result


@pytest.mark.parametrize("named", [True, False], ids=["named", "chosen"])
def test_checks_agree_with_every_labelled_reply(named):
    rows = map(json.loads, LABELLED.read_text(encoding="utf-8").splitlines())
    wrong = [
        row["id"]
        for row in rows
        if score(row["check"] if named else None, row["expected"], row["reply"], row["prompt"]).value != row["correct"]
    ]
    assert wrong == []


@pytest.mark.parametrize("group", GROUPS, ids=lambda group: f"{group[0] or 'chosen'} {group[2]}")
def test_hard_replies_are_graded_as_a_careful_reader_would(group):
    check, prompt, expected, right, wrong = group

    assert [reply for reply in (*right, *wrong) if score(check, expected, reply, prompt).value] == [*right]


@pytest.mark.parametrize(
    ("expected", "reply"),
    [
        ("9", "<think>maybe 7</think>9"),
        ("9", "maybe 7</think>9"),
        ("9", "<|channel|>analysis<|message|>Answer: 7<|end|><|channel|>final<|message|>9"),
        ("9", "[THINK]maybe 7[/THINK]9"),
        ("1250", "$1,250.00"),
        ("1250", "**1250**"),
        ("1250", r"\boxed{1{,}250}"),
        ("1250", r"The total is \(\boxed{\$1,\!250}\)."),
        ("1250000", "About 1.25 million people."),
        ("1250000", "Answer: 1 250 000"),
        ("-4", "−4"),
        ("-4", "The answer is negative 4."),
        ("-4", "x = 3 - 7 = -4"),
        ("4", "10-6 = 4"),
        ("0.75", r"\frac{3}{4}"),
        ("0.75", "Answer: 3/4 or 0.75"),
        ("0.75", "It is .75 of the whole."),
        ("2.5", "2 1/2 cups"),
        ("2.5", "2½"),
        ("2.5", "Die Antwort ist 2,5."),
        ("60", "60%"),
        ("0.6", "60%"),
        ("6000", r"Answer: $6 \times 10^{3}$"),
        ("0.0015", "1.5e-3"),
        ("1024", "The answer is 2^10."),
        ("72", "The answer is 72, from 8 rows of 9."),
        ("72", "Answer: 8 × 9 = 72"),
        ("72", "Answer: 72 (8 rows of 9)"),
        ("72", "There are 72 seats (8 rows of 9)."),
        ("72", "There are **72** seats in 8 rows."),
        ("72", "72\n\nThere are 8 rows with 9 seats each."),
        ("72", "It is 72, not 81."),
        ("72", "The answer is not 81. It is 72."),
        ("72", "Answer: 81\n\nWait, that is wrong. It should be 72."),
        ("72", "The answer is 72. Let me double-check: 72 / 8 = 9, as required."),
        ("72", "The final answer is:\n\n\\[\n72\n\\]"),
        ("72", '{"steps": 3, "answer": 72, "confidence": 0.9}'),
        ("72", "<answer>72</answer> after 3 steps"),
        ("72", "To find the answer, multiply 8 by 9 to get 72."),
        ("72", "The hall seats 72. Would you like 3 more examples?"),
        ("42", "The answer is forty-two."),
        ("0", "There are zero left."),
        ("18", "Water (H2O) has a molar mass of 18 g/mol."),
        ("12", "It takes 12km."),
        ("90", r"The angle is $90^\circ$."),
        ("5", "#### Step 1\nAdd them.\n#### Step 2\nWe get 5."),
    ],
)
def test_a_number_is_read_by_value(expected, reply):
    assert score("number", expected, reply).value == 1


def test_numbers_that_the_question_gave_are_not_taken_for_the_answer():
    prompt = "Tara has 31 beads and buys 12 more. How many has she?"
    assert score("number", "43", "She has 43 beads after buying 12 more.", prompt).value == 1
    assert score("number", "12", "She has 43 beads after buying 12 more.", prompt).value == 0


@pytest.mark.parametrize(
    ("expected", "reply", "status"),
    [
        ("25", "125", "completed"),
        ("25", "-25", "completed"),
        ("25", "2.5", "completed"),
        ("25", "25k", "completed"),
        ("25", "25 + 5 = 30", "completed"),
        ("9", "<think>so it is 9, but", "invalid_answer"),
        ("9", "", "invalid_answer"),
        ("9", "Answer: 8 or 9", "invalid_answer"),
        ("9", "It is either 9 or 10.", "invalid_answer"),
        ("9", "Answer: 9-10", "invalid_answer"),
        ("9", r"\boxed{8} or \boxed{9}", "invalid_answer"),
        ("9", r"\boxed{9\pi}", "invalid_answer"),
        ("9", r"\boxed{\sqrt{9}}", "invalid_answer"),
        ("9", "It is more than 9.", "invalid_answer"),
        ("1", "I can't answer that one.", "invalid_answer"),
    ],
)
def test_a_wrong_number_is_told_from_no_answer(expected, reply, status):
    result = score("number", expected, reply)
    assert (result.value, result.status) == (0, status)


def test_a_tolerance_is_inclusive():
    check = {"kind": "number", "tolerance": 0.1}
    assert [score(check, "3.2", reply).value for reply in ("3.1", "3.3", "3.31")] == [1, 1, 0]


@given(
    st.integers(-(10**12), 10**12), st.integers(0, 3), st.sampled_from(["{}", "Answer: {}.", "**{}**", "\\boxed{{{}}}"])
)
def test_any_decimal_matches_itself_and_not_its_neighbour(digits, places, form):
    value = Fraction(digits, 10**places)
    reply = form.format(f"{float(value):,.{places}f}")
    assert score("number", f"{float(value):.{places}f}", reply).value == 1
    assert score("number", f"{float(value + 2):.{places}f}", reply).value == 0


@pytest.mark.parametrize(
    "reply",
    [
        "Answer: B\n\nWait, no. Answer: C",
        "Answer: $C$",
        "**(c)**",
        "whale",
        "A whale is a mammal, so C.",
        "I pick C",
        "Option C is correct.",
        "C is correct. A is a fish.",
        "The answer is (C) Whale, and B is a fish.",
        "It's the whale.",
        "A and B are fish, and D is a mollusc. That leaves C.",
        "A) is wrong.\nB) is wrong.\nC) is correct.\nD) is wrong.",
        "C. Whale\n\nSharks and trout are fish.",
        "Answer: B\nActually, on second thought I choose C.",
        "The correct answer is:\n\n**C) Whale**",
        "Answer: a whale",
    ],
)
def test_a_choice_is_read(reply):
    assert score("choice", "C", reply, ANIMALS).value == 1


@pytest.mark.parametrize(
    "reply",
    [
        "B or C",
        "C or B",
        "Answer: Cannot tell",
        "I cannot help.",
        "",
        ANIMALS,
        "Not C.",
        "Whale or shark",
        "Answer: C and D",
    ],
)
def test_no_choice_is_ever_guessed(reply):
    assert score("choice", "C", reply, ANIMALS).status == "invalid_answer"


@pytest.mark.parametrize(
    "reply",
    [
        "Not Oslo",
        "Oslo or Bergen",
        "It isn't Oslo.",
        "New Oslo",
        "Oslo, Bergen",
        "Bergen is close to Oslo",
        "Oslo is not the capital.",
    ],
)
def test_containing_the_expected_text_is_not_enough(reply):
    assert score("exact", "Oslo", reply).value == 0
    assert score(None, "Oslo", reply).value == (None if reply == "Oslo, Bergen" else 0)  # it could be a region


@pytest.mark.parametrize(
    ("expected", "reply"),
    [
        ("Oslo", "The capital of Norway is **Oslo**."),
        ("Oslo", "Oslo is the capital. It lies on a fjord."),
        ("Oslo", "It is Oslo, not Bergen."),
        ("yes", "Yes, it is."),
        ("George Orwell", "It was written by George Orwell."),
    ],
)
def test_a_chosen_check_accepts_a_plain_sentence(expected, reply):
    assert score(None, expected, reply).value == 1


def test_contains_wants_whole_words_that_are_not_denied():
    replies = ("I'd say OSLO.", "Not Oslo", "Oslofjord")
    assert [score("contains", "Oslo", reply).value for reply in replies] == [1, 0, 0]
    assert score("contains", "東京", "首都は東京です").value == 1


def test_keywords_earn_a_share_each():
    result = score("keywords", "red, green|emerald, blue, white", "Red, emerald and blue.")
    assert (result.value, result.reason) == (0.75, "missing: white")


def test_regex_has_required_and_forbidden_patterns():
    check = {"kind": "regex", "required": [r"^\d{3}"], "forbidden": "(?i)sorry"}
    assert [score(check, None, reply).value for reply in ("123 go", "12 go", "123 Sorry")] == [1, 0, 0]


def test_a_pattern_that_backtracks_for_ever_is_stopped():
    assert score("regex", r"^(a|a)*$", "a" * 5000 + "b").value == 0


def test_recovered_json_keeps_its_score_and_records_the_fault():
    result = score("json", '{"a": 1}', 'As [1] says:\n```json\n{"a": 1}\n```')
    assert (result.value, result.marks) == (1, ("format_fault",))


def test_a_response_schema_demands_strict_json():
    result = score("json", '{"a": 1}', '```json\n{"a": 1}\n```', response_schema={"type": "object"})
    assert (result.value, result.status) == (0, "invalid_answer")


def test_a_fragment_of_unfinished_json_is_not_recovered():
    assert score("json", '{"a": 1}', '{"all": [{"a": 1}, {"b":').status == "invalid_answer"


def test_json_schema_names_what_is_wrong():
    schema = '{"type": "object", "properties": {"n": {"type": "integer"}}}'
    assert score("json-schema", schema, '{"n": 1}').value == 1
    assert "$.n" in score("json-schema", schema, '{"n": true}').reason


JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-99, 99) | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=4), inner, max_size=3),
)


@given(st.dictionaries(st.text(max_size=4), JSON_VALUES, max_size=3))
def test_any_object_is_recovered_from_prose(value):
    assert score("json", json.dumps(value), f"Here: {json.dumps(value, indent=1)} Done.").value == 1


@pytest.mark.parametrize(
    ("kind", "count"),
    [("lines", "4"), ("sentences", "5"), ("words", "12"), ("bullets", "3"), ("words", "10-20"), ("lines", "<=4")],
)
def test_counts(kind, count):
    reply = "Dr. Lee paid 3.50 today. Why?\n\n- one thing\n- two things\n3. three things"
    assert score(kind, count, reply).value == 1
    assert score(kind, ">=21", reply).value == 0


def test_a_composite_weighs_its_parts():
    parts = [{"kind": "contains", "expected": "Oslo", "weight": 3}, {"kind": "words", "max": 2}]
    result = score({"kind": "composite", "parts": parts}, None, "It is Oslo.")
    assert (result.value, result.parts) == (0.75, {"contains": 1, "words": 0})
    assert score({"kind": "composite", "parts": parts, "partial": False}, None, "It is Oslo.").value == 0


@pytest.mark.parametrize("reply", ["2024-03-01", "It was on March 1st, 2024.", "1 March 2024"])
def test_a_date_is_compared_by_value(reply):
    assert (score(None, "2024-03-01", reply).value, score(None, "2024-01-03", reply).value) == (1, 0)


@pytest.mark.parametrize(
    ("reply", "value", "status"),
    [
        ("First 6 times 7 is 42", 0, "cut_off"),
        ("The answer is 42", 0, "cut_off"),  # it may have been going to be 420
        ("The answer is 42.\nWait, let me", 0, "cut_off"),
        ("The answer is 42.\nNext, a poem about", 1, "completed"),
    ],
)
def test_a_reply_that_hit_the_cap_counts_only_if_it_had_stated_its_answer(reply, value, status):
    result = score("number", "42", reply, status="cut_off")
    assert (result.value, result.status) == (value, status)


@pytest.mark.parametrize(
    ("check", "expected", "reply", "counts"),
    [
        ("contains", "Oslo", "Sure! The capital is Oslo. It lies on a", True),
        (None, "Oslo", "The capital is Oslo. It lies on a", True),
        (None, "Oslo", "It is Oslo. It lies on a", True),
        (None, "Oslo", "Oslo is one candidate. Bergen was", False),
        (None, "42", "He has 42 pens. He sells them at", False),
        (None, "42", "The total so far is 42. Adding the", False),
        (None, "1", "1. Multiply the", False),
        (None, "42", "42\n\nThis is because six times", True),
        (None, '{"a": 1}', '```json\n{"a": 1}\n```\nThe field a holds', True),
        ("contains", "Oslo", "The capital is Oslo", False),
        ("contains", "Oslo", "Let me think about Oslo. It lies on a", False),
        ("contains", "Oslo", "It is Oslo. Wait, perhaps", False),
        (None, "42", "He has 42 pens. Then he buys", False),
        (None, '{"a": 1}', '{"a": 1}\nOr rather {"a":', False),
    ],
)
def test_a_reply_that_opens_with_its_answer_may_run_on_into_the_cap(check, expected, reply, counts):
    result = score(check, expected, reply, "What is the capital of Norway?", status="cut_off")

    assert (result.value, result.status, "ran_on" in result.marks) == (
        counts,
        "completed" if counts else "cut_off",
        counts,
    )


EXPECTED = {
    "number": "7",
    "choice": "C",
    "exact": "x",
    "contains": "x",
    "keywords": "x,y",
    "json": "{}",
    "date": "2024-03-01",
    "time": "14:30",
    "label": "x",
    "label-set": "x, y",
    "any-of": "x|7 km",
}
EXPECTED |= {None: "x y", "json-schema": '{"type": "string"}', "sentences": "2", "bullets": "2", "regex": "^x$"}


@pytest.mark.parametrize(
    "unit", ["1", "1,", "{", "[", '{"a":', " ", "\n", "Answer: ", "\\boxed{", "A ", "<think>", '["', "1 ", "*"]
)
def test_a_megabyte_of_noise_scores_nothing(unit):
    reply = "." + unit * (1_000_000 // len(unit)) + "."
    assert {kind: score(kind, expected, reply, ANIMALS).value for kind, expected in EXPECTED.items()} == dict.fromkeys(
        EXPECTED, 0
    )


@given(
    st.lists(
        st.sampled_from([*'0123456789.,-/^{}()[]$%*\\\n "eABC', "Answer:", "\\boxed{", "\\frac", " or ", "</think>"])
    )
)
def test_no_reply_breaks_a_check(pieces):
    for kind, expected in EXPECTED.items():
        assert 0 <= (score(kind, expected, "".join(pieces), ANIMALS).value or 0) <= 1


@pytest.mark.parametrize("reply", ["\\[\\]", "$$. ", "\\[\nx = 1"])
def test_a_reply_of_bare_markup_picks_nothing(reply):
    assert {score("choice", "C", reply, ANIMALS, status).value for status in ("completed", "cut_off")} == {0}


@given(st.sampled_from([each for each in GROUPS if each[0] != "python-tests"]), st.data())
def test_no_splice_of_two_replies_breaks_a_check(group, data):
    check, prompt, expected, right, wrong = group
    first, second = (data.draw(st.sampled_from([*right, *wrong])) for _ in range(2))
    reply = first[data.draw(st.integers(0, len(first))) :] + second[: data.draw(st.integers(0, len(second)))]

    assert {score(check, expected, reply, prompt, status).value for status in ("completed", "cut_off")} <= {0, 1, None}


PENS = "Sam buys 6 boxes of 12 pens. How many pens has he?"


@pytest.mark.parametrize(
    ("reply", "value"),
    [
        ("Sam has 72 pens.\n\nTo verify: 72 ÷ 12 = 6 boxes.", 1),
        ("Sam has 72 pens. Each of the 6 boxes holds 12.", 1),
        ("Sam has 72 pens. Let me know if you have 1 or 2 more questions!", 1),
        ("There are 6 boxes. Note that 6 × 12 = 72.", 1),
        ("He has seventy-two pens in his 6 boxes.", 1),
        ("It is _72_.", 1),
        ("Sam has 72 pens. Let me double-check: 72 / 6 = 12.", 1),
        ("Answer: 62\nLet me recompute: 6 × 12 = 72.", 1),
        ("I cannot tell whether it is 72.", 0),
        ("Answer: 72, 84", 0),
        ("答案是72。", 1),
        ("The answer is not 62; it is 72.", 1),
        ("The answer is 62. Wait, no: 6 × 12 = 72.", 1),
        ("The answer is 72. Wait, could it be 84? No, that needs 7 boxes.", 1),
        ("The answer is 72. If he had 7 boxes, the answer would be 84.", 1),
        ("Answer: ~~62~~ 72", 1),
        ("**Answer:**\n\n1. There are 6 boxes.\n2. So he has 72 pens.", 1),
        ("Answer: Sam buys 6 boxes. So he has 72.", 1),
        ("Answer: 72\n\nCorrection: 84", 0),
        ("The answer is 72. No wait, it's 84.", 0),
        ("You might think the answer is 72, but it is 84.", 0),
        ("72 is wrong.", 0),
        ("6 × 12 = 72\n\nAnswer: unknown", 0),
        ("Maybe 84, maybe 72.", 0),
        (r"\boxed{\frac{72}{x}}", 0),
    ],
)
def test_the_number_that_a_reply_stands_by_counts(reply, value):
    assert score("number", "72", reply, PENS).value == value


@pytest.mark.parametrize(
    ("reply", "value"),
    [
        ("The whale, unlike the shark.", 1),
        ("**C) Whale**\n\nWhy not the others:\nA) Shark is a fish\nB) Trout is a fish", 1),
        ("A) Shark ❌\nB) Trout ❌\nC) Whale ✅\nD) Squid ❌", 1),
        ("The answer is __C__.", 1),
        ("Whale. It is no shark.", 1),
        ("C<|im_end|>", 1),
        ("D is tempting, but C is the mammal.", 1),
        ("Answer: C. A common answer is D.", 1),
        ("The answer is D. Actually, it's C.", 1),
        ("Answer: C\nLet me verify: shark is wrong.", 1),
        ("The answer is C. Wait, that's wrong. It's the squid.", 0),
        ("Answer: C) Whale or D) Squid", 0),
        ("Answer: C (or possibly D)", 0),
        ("I can rule out C.", 0),
    ],
)
def test_the_option_that_a_reply_stands_by_counts(reply, value):
    assert score("choice", "C", reply, ANIMALS).value == value


@pytest.mark.parametrize("expected", ["Whale", "C) Whale", "c. whale"])
def test_an_expected_value_that_names_an_option_accepts_its_letter(expected):
    assert [score(None, expected, reply, ANIMALS).value for reply in ("C", "Whale", "D")] == [1, 1, 0]


@pytest.mark.parametrize(
    "reply", ["Answer: Oslo\nActually, no, it is Bergen.", "Answer: Oslo. Or maybe Bergen.", "Oslo (or Bergen)"]
)
def test_a_phrase_that_is_taken_back_is_not_the_answer(reply):
    assert score("exact", "Oslo", reply).value == score(None, "Oslo", reply).value == 0


@pytest.mark.parametrize("reply", ['{result: {"a": 1}}', """{'result': {"a": 1}}"""])
def test_a_part_of_malformed_json_is_not_recovered(reply):
    assert score("json", '{"a": 1}', reply).value == 0
