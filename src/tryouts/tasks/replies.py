"""Read replies that were made elsewhere."""

from pathlib import Path

import msgspec

from ..errors import UsageError
from ..records import Attempt, Case, Json, Task, ToolCall
from ..util.text import as_text
from .table import Sought, fold_heading, read_table

_SOUGHT = Sought({"case"}, {"reply", "tool calls"})


def read_replies(path: Path, task: Task) -> list[tuple[Case, Attempt]]:
    """Read a table of case ids and replies, and pair each reply with its case."""
    cases = {case.id: case for case in task.cases}
    pairs = []
    table = read_table(path, _SOUGHT)
    table.check_cells([heading for heading in table.headings if fold_heading(heading) == "reply"])
    for line, cells in table.rows if _SOUGHT.among(table.headings) > 1 else ():
        row = {fold_heading(heading): cell for heading, cell in cells.items()}
        if (name := as_text(row.get("case", "")).strip()) not in cases:
            remedy = f"Its ids look like {task.cases[0].id!r}; `tryouts tasks show --json` lists them."
            raise UsageError(f"{path}, line {line}: {task.id} has no case {name!r}. {remedy}")
        try:
            calls = tuple(map(_tool_call, msgspec.convert(row.get("tool calls", []), list[Json])))
        except msgspec.ValidationError as error:
            raise UsageError(f"{path}, line {line}: tool_calls: {error}. Give each a name and arguments.") from None
        if "reply" not in row and not calls:  # it may never have been asked, which is no fault of the model's
            remedy = 'Remove the row; or, for a reply that was empty, write "reply": "" in JSON Lines.'
            raise UsageError(f"{path}, line {line}: the row has no reply. {remedy}")
        pairs.append((cases[name], Attempt(reply=as_text(row.get("reply", "")), tool_calls=calls)))
    if not pairs:
        raise UsageError(f'{path} holds no replies. Write each row as {{"case": "...", "reply": "..."}}.')
    return pairs


def _tool_call(call: Json) -> ToolCall:
    """Parse a tool call that is in OpenAI's form, or is only a name and arguments."""
    function = msgspec.convert(call.get("function", call), Json)
    return ToolCall(msgspec.convert(function.get("name"), str), as_text(function.get("arguments", {})))
