import pytest

from tryouts import Attempt, Case, Message, grade
from tryouts.checks.kinds import CheckKinds

BOTH = {"kind": "composite", "parts": [{"kind": "number"}, {"kind": "words", "max": 2}]}


@pytest.mark.parametrize(
    ("check", "expected", "attempt", "failure"),
    [
        ("number", "4", Attempt(reply="4"), None),
        ("number", "4", Attempt(reply="5"), "logic_error"),
        ("number", "4", Attempt(reply="I cannot say."), "missed_constraint"),
        ("number", "4", Attempt(reply="Let me", status="cut_off"), "oververbose_output"),
        ("number", "4", Attempt(status="context_overflow"), "other"),
        ("number", "4", Attempt(status="error"), None),
        ("number", "4", Attempt(status="skipped"), None),
        ("none", None, Attempt(reply="Let me", status="cut_off"), None),
        ("json", '{"a": [1]}', Attempt(reply='{"a": [2.5, 3]}'), "logic_error"),
        ("json", '{"a": [1]}', Attempt(reply='{"a": ["1"]}'), "incorrect_json_schema"),
        ("json", '{"a": [1]}', Attempt(reply="{a: [1]}"), "incorrect_json_schema"),
        ("json-schema", '{"required": ["a"]}', Attempt(reply='{"b": 1}'), "incorrect_json_schema"),
        ("words", "2-3", Attempt(reply="one two three"), None),
        ("words", "2-3", Attempt(reply="one two three four"), "oververbose_output"),
        ("words", "2-3", Attempt(reply="one"), "missed_constraint"),
        ("contains", "Ankara", Attempt(reply="It is Istanbul."), "logic_error"),
        ("regex", "^fix: ", Attempt(reply="Fix it"), "missed_constraint"),
        (BOTH, "4", Attempt(reply="The answer is 4"), "oververbose_output"),
    ],
)
def test_a_failed_attempt_of_any_task_has_a_type(check, expected, attempt, failure):
    case = Case(id="1", messages=(Message("user", "?"),), check=CheckKinds().build(check), expected=expected)

    assert grade(case, attempt).failure == failure


@pytest.mark.parametrize(
    ("body", "failure"),
    [
        ("import math; return math.isqrt(x)", None),
        ("return math.isqrt(x)", "missing_import"),
        ("return isqrt(x)", "missing_import"),
        ("return root(x)", "hallucinated_api"),
        ("import math; return math.root(x)", "hallucinated_api"),
        ("return x +", "syntax_error"),
        ("return x + 'a'", "type_error"),
        ("return [].sort().pop()", "logic_error"),
        ("return 3", "logic_error"),
        ("import os; os._exit(0)", "other"),
    ],
)
def test_python_fails_with_the_type_that_its_error_shows(body, failure):
    case = Case(
        id="1", messages=(Message("user", "?"),), check=CheckKinds().build("python-tests"), expected="assert f(4) == 2"
    )

    assert grade(case, Attempt(reply=f"```python\ndef f(x):\n    {body}\n```")).failure == failure
