"""Logs as gateways and tracers export them."""

import json

import pytest
from logs import ORDER_TOOL, called, load_log, said, system, user

from tryouts.records import Settings

ASKED = [system("Help with orders."), user("Hi"), said("Hello."), user("Where is A7?")]
CALL = called("get_order")
RESPONSE = {"model": "large", "choices": [{"message": CALL, "finish_reason": "tool_calls"}]}
SAMPLING = {"temperature": 0.5, "max_tokens": 50}
BODY = {"model": "large", "messages": ASKED, "tools": [ORDER_TOOL], **SAMPLING}
LITELLM = {"model": "large", "messages": ASKED, "model_parameters": {"tools": [ORDER_TOOL], **SAMPLING}}
LANGFUSE = {
    "traceId": "t",
    "type": "GENERATION",
    "model": "large",
    "modelParameters": {"temperature": "0.5", "max_tokens": 50, "max_completion_tokens": "Infinity"},
    "input": {"messages": ASKED, "tools": [ORDER_TOOL]},
    "output": CALL,
}
ENTRIES = {
    "litellm": LITELLM | {"response": RESPONSE, "status": "success"},
    "litellm's spend logs": {"messages": {}, "proxy_server_request": BODY, "response": RESPONSE},
    "helicone": {"request_body": BODY, "response_body": RESPONSE, "response_status": 200},
    "langfuse": LANGFUSE,
    "langfuse, as text": {key: json.dumps(v) if isinstance(v, dict) else v for key, v in LANGFUSE.items()},
    "langsmith": {"run_type": "llm", "inputs": BODY, "outputs": RESPONSE, "error": None},
    "bedrock": {"input": {"inputBodyJson": BODY}, "output": {"outputBodyJson": RESPONSE}},
    "keyword arguments": {"req": BODY | {"top_p": "NOT_GIVEN"}, "completion": RESPONSE},
}


@pytest.mark.parametrize("name", ENTRIES)
def test_a_request_keeps_its_tools_and_sampling(name):
    [case] = load_log([ENTRIES[name]]).cases

    assert (len(case.messages), case.tools, case.logged.model) == (4, (ORDER_TOOL,), "large")
    assert (case.settings, case.max_tokens) == (Settings(temperature=0.5), 50)
    assert [call.name for call in case.reference.tool_calls] == ["get_order"]


@pytest.mark.parametrize(
    "other",
    [
        LITELLM | {"response": {}, "status": "failure"},
        LITELLM | {"response": None},
        LANGFUSE | {"output": None, "level": "ERROR"},
        LANGFUSE | {"type": "SPAN"},
    ],
)
def test_a_failure_or_a_step_of_the_app_gives_no_case(other):
    task = load_log([other, LANGFUSE])

    assert len(task.cases) == 1 and task.notes[-1].startswith("Left out: 1 line")


def test_a_table_of_inputs_and_outputs_is_still_a_table():
    [case] = load_log([{"input": [user("2 + 2?")], "output": "4"}]).cases

    assert (case.logged, case.expected) == (None, "4")
