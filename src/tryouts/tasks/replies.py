"""Read replies that were made elsewhere."""

import os
from collections import defaultdict
from pathlib import Path

import msgspec

from ..errors import UsageError
from ..records import Attempt, Case, Json, Task, ToolCall
from ..util.text import PathLike, as_text
from .tables.frames import Rows, frame_table
from .tables.table import Sought, fold_heading, read_table

_SOUGHT = Sought({"case", "prompt"}, {"reply", "tool calls"})


def read_replies(replies: PathLike | Rows, task: Task) -> list[tuple[Case, Attempt]]:
    """Read a table of replies, from a file or from memory, and pair each reply with its case."""
    cases = {case.id: case for case in task.cases}
    pairs, by_prompt = [], defaultdict[tuple[str, ...], list[Case]](list)
    if isinstance(replies, str | os.PathLike):
        table = read_table(Path(replies), _SOUGHT)
    else:
        table = frame_table("the replies", replies)
    path, headings = table.name, {*map(fold_heading, table.headings)}
    for case in () if "case" in headings else task.cases:
        by_prompt[tuple(case.prompt.split())].append(case)
    table.check_cells([heading for heading in table.headings if fold_heading(heading) == "reply"])
    for line, cells in table.rows if _SOUGHT.among(headings) and headings & {*_SOUGHT.others} else ():
        row = {fold_heading(heading): cell for heading, cell in cells.items()}
        where, name = f"{path}, {table.unit} {line}", as_text(row.get("case", "")).strip()
        if by_prompt:
            if len(asked := by_prompt[tuple(as_text(row.get("prompt", "")).split())]) != 1:
                remedy = 'Give the id of each in a column "case"; `tryouts tasks show --json` lists them.'
                raise UsageError(
                    f"{where}: {'several' if asked else 'no'} cases of {task.id} have that prompt. {remedy}"
                )
            name = asked[0].id
        if name not in cases:
            remedy = f"Its ids look like {task.cases[0].id!r}; `tryouts tasks show --json` lists them."
            raise UsageError(f"{where}: {task.id} has no case {name!r}. {remedy}")
        try:
            calls = tuple(map(_tool_call, msgspec.convert(row.get("tool calls", []), list[Json])))
        except msgspec.ValidationError as error:
            raise UsageError(f"{where}: tool_calls: {error}. Give each a name and arguments.") from None
        if "reply" not in row and not calls:  # it may never have been asked, which is no fault of the model's
            remedy = 'Remove the row; or, for a reply that was empty, write "reply": "" in JSON Lines.'
            raise UsageError(f"{where}: the row has no reply. {remedy}")
        pairs.append((cases[name], Attempt(reply=as_text(row.get("reply", "")), tool_calls=calls)))
    if not pairs:
        raise UsageError(f'There is no row in {path}. Write each row as {{"case": "...", "reply": "..."}}.')
    return pairs


def _tool_call(call: Json) -> ToolCall:
    """Parse a tool call that is in OpenAI's form, or is only a name and arguments."""
    function = msgspec.convert(call.get("function", call), Json)
    return ToolCall(msgspec.convert(function.get("name"), str), as_text(function.get("arguments", {})))
