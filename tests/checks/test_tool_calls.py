import json

import pytest

from tryouts import Attempt, Case, Message, grade
from tryouts.checks.tools.tool_calls import ToolCalls
from tryouts.records import Logged, ToolCall

PROPERTIES = {
    "cabin": {"anyOf": [{"$ref": "#/$defs/Cabin"}, {"type": "null"}]},
    "limit": {"type": "integer", "default": 10},
}
SCHEMA = {"properties": PROPERTIES, "$defs": {"Cabin": {"enum": ["economy", "business", "a seat in front"]}}}
SUMMARY = "User Omar Rossi wants to move reservation FQ8APE to 2024-05-20 in economy, and offers $1,200 for 2 seats."


def calls(*pairs):
    return tuple(ToolCall(name, given if isinstance(given, str) else json.dumps(given)) for name, given in pairs)


def score(logged, made, reply=""):
    case = Case(
        id="1",
        messages=(Message("user", "Help"),),
        tools=({"function": {"name": "f", "parameters": SCHEMA}},),
        check=ToolCalls() if logged else None,
        reference=Attempt(tool_calls=calls(*logged)),
        logged=Logged(),
    )
    return grade(case, Attempt(reply=reply, tool_calls=calls(*made)))


@pytest.mark.parametrize(
    ("logged", "made", "value"),
    [
        ({"id": "A7", "n": 250}, {"n": 250.0, "id": "A7"}, 1),
        ({"id": "A7"}, {"id": "A7", "cabin": None, "limit": 10}, 1),
        ({}, "", 1),
        ({"expression": "152 + 103"}, {"expression": "152+103"}, 1),
        ({"expression": "152 + 103"}, {"expression": "152 - 103"}, 0),
        ({"id": "A7"}, {"id": "a7"}, 0),
        ({"id": "A7"}, {}, 0),
        ({"id": "A7"}, {"id": "A7", "limit": 5}, 0),
        ({"id": "A7"}, '{"id": "A7"', 0),
        ({"n": 1}, {"n": True}, 0),
        ({"n": 1}, {"n": "1"}, 0),
        ({"legs": [{"date": "2024-05-20"}]}, {"legs": [{"date": "2024-05-21"}]}, 0),
        ({"legs": ["JFK", "SEA"]}, {"legs": ["SEA", "JFK"]}, 0),
        ({"city": "New York"}, {"city": "New Delhi"}, 0),
        ({"name": "Mary Ann Smith"}, {"name": "Mary Ann Jones"}, 0),
        ({"cabin": "a seat in front"}, {"cabin": "seat in front"}, 0),
        ({"query": "weather in Paris"}, {"query": "Paris weather"}, 1),
        ({"query": "weather in Paris"}, {"query": "weather in London"}, 0),
        ({"query": "flights from Paris to Rome"}, {"query": "flights from Rome to Paris"}, 0),
        ({"query": "flights from paris to rome"}, {"query": "flights from rome to paris"}, None),
        ({"query": "refund policy"}, {"query": "shipping policy"}, None),
        ({"sql": "select id from a where n > 1"}, {"sql": "select id from a where n < 1"}, None),
        (
            {"note": "The customer can be given a refund today"},
            {"note": "The customer cannot be given a refund today"},
            None,
        ),
        (
            {"note": "The customer cannot fly today and is not eligible for a refund of the whole fare"},
            {"note": "The customer cannot fly today and is eligible for a refund of the whole fare"},
            None,
        ),
    ],
)
def test_arguments_are_compared_by_value(logged, made, value):
    assert score([("f", logged)], [("f", made)]).value == value


@pytest.mark.parametrize(
    ("summary", "value"),
    [
        ("For two economy seats on 2024-05-20, Omar Rossi offers 1200.00 dollars. His reservation is FQ8APE.", 1),
        (SUMMARY.replace("wants to move", "would like us to change"), 1),
        (SUMMARY.replace("FQ8APE", "FQ8APF"), 0),
        (SUMMARY.replace("05-20", "05-21"), 0),
        (SUMMARY.replace("1,200", "1,300"), 0),
        (SUMMARY.replace("economy", "business"), 0),
        (SUMMARY.replace("Omar", "Ivan"), 0),
        ("For three economy seats on 2024-05-20, Omar Rossi offers 1200 dollars. His reservation is FQ8APE.", 0),
        ("Omar Rossi wants to move his reservation.", None),
        (SUMMARY.replace("wants", "refuses"), None),
        ("", 0),
    ],
)
def test_free_text_may_be_reworded_but_its_facts_hold(summary, value):
    assert score([("f", {"summary": SUMMARY})], [("f", {"summary": summary})]).value == value


def test_a_wrong_value_beside_free_text_fails_and_is_named():
    found = score([("f", {"summary": SUMMARY, "id": "A7"})], [("f", {"summary": "He needs help.", "id": "A8"})])

    assert (found.value, found.reason) == (0, "f.id is 'A8', where the log has 'A7'")


def test_the_same_calls_agree_in_any_order_and_no_others_do():
    one, two, other = ("f", {"id": 1}), ("f", {"id": 2}), ("g", {})

    assert score([one, two, other], [other, two, one], "Let me see.").value == 1
    assert [score([one, two], made).value for made in ([one], [one, one], [one, two, other], [one, other])] == [0] * 4


def test_text_and_a_call_disagree_both_ways():
    assert score([("f", {})], [], "f({})").reason == "it called no tool, where the log called f"
    assert score([], [("f", {})]).value == 0 and score([], [], "Hello").value is None
