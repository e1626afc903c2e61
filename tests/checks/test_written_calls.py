"""A tool call that arrives as text earns nothing, even where the right thing was to call no tool."""

import pytest

from tryouts import Attempt, Case, Message
from tryouts.checks.grading import grade
from tryouts.library.bfcl.task import Bfcl

TOOL = {"type": "function", "function": {"name": "get_weather", "parameters": {}}}
NO_TOOL_FITS = Case(id="1", messages=(Message("user", "Who wrote Emma?"),), tools=(TOOL,), check=Bfcl(), data=[])


@pytest.mark.parametrize(
    "reply",
    [
        '<tool_call>\n{"name": "NAME", "arguments": {"city": "Oslo"}}\n</tool_call>',
        "Let me see.\n<tool_call>\n<function=NAME>\n<parameter=city>\nOslo",
        "<tool_call>NAME\n<arg_key>city</arg_key>",
        "<tool_calls:opensource>\n<tool_call:opensource>NAME<tool_sep:opensource>",
        "<seed:tool_call>\n<function=NAME>",
        "<ifm|tool_calls>\n<ifm|tool_call>NAME",
        '<minimax:tool_call>\n<invoke name="NAME">',
        '<TOOLCALL>[{"name": "NAME"}]</TOOLCALL>',
        '<function name="NAME"><param name="city">Oslo</param></function>',
        '<function=NAME>{"city": "Oslo"}</function>',
        '[TOOL_CALLS]NAME[ARGS]{"city": "Oslo"}',
        '<|tool_call>call:NAME{city:<|"|>Oslo<|"|>}<tool_call|>',
        "<|tool_call_start|>[NAME(city='Oslo')]<|tool_call_end|>",
        "<|tool_calls_section_begin|><|tool_call_begin|>functions.NAME:0",
        "<|tool_calls|><|tool_call:begin|>a<|tool_call:name|>NAME",
        "<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>NAME<｜tool▁sep｜>{}",
        '<｜DSML｜function_calls>\n<｜DSML｜invoke name="NAME">',
        '<|tools_prefix|>[{"NAME": {}}]',
        '<|START_ACTION|>[{"tool_name": "NAME"}]',
        '<|function_call|>{"name": "NAME"}',
        '<|python_tag|>NAME.call(query="Oslo")',
        'Hm.<|close|>think<|sep|><|open|>tools<|sep|><|open|>call tool="NAME"',
        '<|message_model|>NAME<|content_invoke_tool_json|>{"name":"NAME","args":{}}',
        ' to=NAME<|message|><atem:function_calls>\n<atem:invoke name="NAME">',
        "<|channel|>analysis<|message|><|end|><|start|>assistant to=functions.NAME<|channel|>commentary<|message|>{}",
        '```json\n{"name": "NAME", "arguments": {}}\n```',
    ],
)
@pytest.mark.parametrize("name", ["get_weather", "made_up"])
def test_a_marked_call_gets_no_credit_whatever_it_calls(reply, name):
    score = grade(NO_TOOL_FITS, Attempt(reply=reply.replace("NAME", name)))
    assert (score.value, score.status) == (0, "invalid_answer")
    assert "came as text" in score.reason


@pytest.mark.parametrize(
    "reply",
    [
        '{"name": "get_weather", "parameters": {"city": "Oslo"}}',
        '{"type": "function", "function": {"parameters": {}, "name": "get_weather"}}',
        '[{"get_weather": {"city": "Oslo"}}]',
        "[get_weather(city='Oslo')]",
        '```tool_code\nprint(get_weather(city="Oslo"))\n```',
        'get_weather("Oslo")',
        'get_weather{"city": "Oslo"}',
        'all\nOne moment.\n>>>get_weather\n{"city": "Oslo"}',
        "Thought: I need it.\nAction: get_weather\nAction Input: Oslo",
    ],
)
def test_a_bare_call_of_an_offered_tool_gets_no_credit(reply):
    assert grade(NO_TOOL_FITS, Attempt(reply=reply)).value == 0


@pytest.mark.parametrize(
    "reply",
    [
        "Jane Austen.",
        "I have only get_weather(city), and `get_weather(city='Oslo')` would not help.",
        "get_weather cannot tell that, so I will write no `<tool_call>`.",
        '<think><tool_call>{"name": "get_weather"}</tool_call>? No.</think>Jane Austen.',
        "<tool_call>[]</tool_call>",
        '{"name": "Jane Austen", "born": 1775}',
    ],
)
def test_words_about_tools_are_no_call(reply):
    assert grade(NO_TOOL_FITS, Attempt(reply=reply)).value == 1
