"""Notice a tool call that arrived as text, since the server had no parser for it or the model wrote it badly."""

import re

from ...records import Attempt, Case

UNPARSED_CALL = (
    "a tool call came as text, so either the model wrote it badly or the server has no parser for its form "
    "(vLLM needs --tool-call-parser; llama.cpp needs the model's own chat template)"
)
# What each family of models starts a call with. An empty list after it says that there is none.
_MARKED = re.compile(
    r"""(?<!`)(?: <[|｜]?(?:\w+[:|｜])?(?:tool|function)[_▁]?calls?(?:[_▁:][\w▁]+)?[|｜]?> | \[TOOL_(?:CALLS|REQUEST)\]
      | <\|(?:tools_prefix|START_ACTION|python_tag|content_invoke_tool_json)\|> | <\|open\|>call[ ]
      | <function(?:=|[ ]name=) | <(?:\w+:)?invoke[ ]name= | \bto=functions\. | \bfunctools(?=\[)
    )(?!\s*+(?:\[\s*+\]\s*+)?(?:</|$))
    | "name"\s*+:\s*+"[\w.-]+"\s*+,\s*+"arguments"\s*+:""",
    re.IGNORECASE | re.VERBOSE,
)
# Where the server drops those marks, or the family has none, an offered tool's name stands where a call's would.
_NAMED = r"""
    ["'](?:name|tool|tool_name|function|action)["']\s*+:\s*+["']NAME["'](?!\s*+,\s*+"description")
  | \{\s*+"NAME"\s*+:\s*+\{
  | (?:^[ ]*+|\[|>>>|call:|to=|print\()NAME(?:\(\s*+(?:\w+\s*+=|["'\d]|\)\]?$)|\s*+\{|\[ARGS\]|\s*+<arg_key)
  | ^Action:[ ]*+NAME$
"""


def written_call(case: Case, attempt: Attempt) -> str | None:
    """Return the text from where a reply writes out a call, or None. A draft before an answer does not count."""
    text = attempt.answer or f"{attempt.reasoning}\n{attempt.reply}"
    names = [str(tool.get("function", tool).get("name")) for tool in case.tools]
    found = _MARKED.search(text)
    if not found and (used := [re.escape(name) for name in names if name in text]):
        found = re.search(_NAMED.replace("NAME", f"(?:{'|'.join(used)})"), text, re.MULTILINE | re.VERBOSE)
    return text[found.start() :] if found else None
