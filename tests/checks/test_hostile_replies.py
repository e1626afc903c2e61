"""Whatever a model or an agent sends, it is graded or refused, and nothing of ours fails."""

import json
from functools import cache

import pytest
from hypothesis import given, strategies as st

from tryouts import Attempt, Catalog, grade
from tryouts.wire.chat_completions import ChatResponder
from tryouts.wire.responder import decode_body

WORDS = """a b tests expected unit_cents quantity unit_grams zone home member coupon none symbol file start_line
end_line hard anchor H1 A1 author choice role user assistant content type text image_url url tool_calls function name
arguments tools max_tokens stop""".split()  # noqa: SIM905
text = st.sampled_from(WORDS) | st.text(st.characters(exclude_categories=()), max_size=6)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | text,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(text, inner, max_size=4),
    max_leaves=12,
)


@cache
def first_case(task):
    return Catalog().load(task).cases[0]


def spoilt(value, data):
    """With one of its parts, at any depth, replaced by any value."""
    if not (isinstance(value, dict | list) and value and data.draw(st.integers(0, 5))):
        return data.draw(values)
    key, copy = data.draw(st.sampled_from(list(value) if isinstance(value, dict) else range(len(value)))), value.copy()
    copy[key] = spoilt(value[key], data)
    return copy


@pytest.mark.parametrize("task", ["code-search", "feature-trace", "regression-tests", "dialogue-customs"])
@given(data=st.data(), before=st.text('{}[]":a, `\n', max_size=8))
def test_a_spoilt_answer_is_graded(task, data, before):
    case = first_case(task)
    reply = before + json.dumps(spoilt(json.loads(case.expected or case.reference.reply), data))

    score = grade(case, Attempt(reply=reply))

    assert score.status in ("completed", "invalid_answer"), score.reason


@pytest.mark.parametrize("task", ["code-search", "regression-tests"])
@pytest.mark.parametrize(
    "reply",
    [
        '{"a":' * 200_000,
        '{"a": {"symbol": "' + "a." * 500_000 + '"}}',
        '{"tests": [{"unit_cents": %s, "quantity": 19, "unit_grams": 0, "zone": "home", "member": false, '
        '"coupon": "none", "expected": 1}]}' % ("9" * 4300),
    ],
    ids=["nested", "long", "number"],
)
def test_a_huge_reply_scores_nothing(task, reply):
    assert grade(first_case(task), Attempt(reply=reply)).value == 0


@given(data=st.data())
def test_a_spoilt_request_is_refused_or_holds_only_plain_messages(data):
    call = {"id": "1", "type": "function", "function": {"name": "ls", "arguments": "{}"}}
    messages = [
        {"role": "user", "content": [{"type": "text", "text": "a"}]},
        {"role": "assistant", "tool_calls": [call]},
    ]
    body = json.dumps(spoilt({"messages": messages, "tools": [{}], "max_tokens": 5, "stop": ["a"]}, data))

    try:
        asked = ChatResponder("m").decode(decode_body(body.encode()))
    except ValueError:
        return

    request = asked.request
    assert request.max_tokens >= 0 and all(isinstance(each.text, str) for each in request.messages)
