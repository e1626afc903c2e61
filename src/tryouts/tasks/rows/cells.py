"""Read the shapes that data sets and tools give to cells: chats, passages, options and answers."""

import ast
import random
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from string import ascii_uppercase
from typing import Any

from ...checks.extraction.answers import up_to_closing_brace
from ...checks.json import parse_json
from ...checks.kinds import OPEN_ENDED
from ...records import Json, digest
from ...util.text import as_text, convert
from ..tables.table import Table, fold_heading
from .cases import CaseRow
from .numbering import name_options_by_letter

_MIN_PASSAGES = 20  # a few passages are the user's fixed material, and more are a sample of it
_NO_ANSWER = "unanswerable"
_ABSTAIN = f'If the passage does not give the answer, reply "{_NO_ANSWER}".'
# Headings of prompts that are no question, with the question that is meant.
_CUES = {
    "sentence": "Which option fills the blank?",
    "ctx": "Which option continues the text?",
    "goal": "Which option achieves the goal?",
}
_HOLDERS = ("input", "inputs", "question", "vars", "item", "outputs")  # may hold the row's fields as an object
_SPEAKERS = {"human": "user", "gpt": "assistant", "ai": "assistant", "bot": "assistant", "model": "assistant"}
_TEXT_KEYS = ("sentences", "contexts", "text", "content", "page_content", "paragraph_text", "passage_text")
_STRING = re.compile(r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\"""", re.DOTALL)
_LAST_LINE = re.compile(r"(?:(?<=\s)####|\nA:) *(-?\$?\d[\d,./]*)\s*$")  # of a worked solution, as in GSM8K


def spread(table: Table) -> Table:
    """Make columns of the fields in cells such as {"inputs": {"question": "...", "context": "..."}}."""
    headings = dict.fromkeys(table.headings)
    for holder in [heading for heading in table.headings if fold_heading(heading) in _HOLDERS]:
        for cells in (cells for _, cells in table.rows if isinstance(cells.get(holder), dict)):
            inner = {key: cell for key, cell in cells.pop(holder).items() if cell is not None}
            if len(inner) == 1:
                (cells[holder],) = inner.values()
            else:
                cells |= inner | cells
                headings |= dict.fromkeys(inner)
        if len(headings) > 1 and not any(holder in cells for _, cells in table.rows):
            del headings[holder]
    return table._replace(headings=tuple(headings))


def roles_by_position(table: Table) -> dict[str, list[str]]:
    """Return the roles in a table with no header, if its rows are plainly a question, any options and the answer."""
    first, *middle, last = table.headings if len(table.headings) > 1 else ("", "")
    prompts, answers = ([cells.get(heading, "") for _, cells in table.rows] for heading in (first, last))
    if middle:
        fits = len(middle) > 1 and {*map(str.upper, answers)} <= {*ascii_uppercase[: len(middle)]}
    else:
        asks = sum(bool(re.search("[?？؟]", prompt)) for prompt in prompts) > len(prompts) / 2
        is_labelled = len({*answers}) <= len(answers) / 4 or len({*answers}) <= 2 < len(answers)  # needs a template
        fits = not is_labelled and (asks or len("".join(prompts)) > 3 * len("".join(answers)) > 0)
    return {"prompt": [first], "options": middle, "expected": [last]} if fits else {}


class CellReader:
    """Turns the cells of a table's rows, by their roles, into `CaseRow`s."""

    def __init__(self, table: Table, columns: Mapping[str, list[str]], numbered: str | None, check: object) -> None:
        self._table, self._numbered, self._check = table, numbered, check
        self._names = {role: fold_heading(headings[0]) for role, headings in columns.items()}
        answers = [cells[key] for _, cells in table.rows for key in columns.get("expected", ()) if key in cells]
        # A column named `expected` is kept as written. Another is read as lists only if every row holds one, since
        # a list in one row of many may be what some code prints.
        self._is_verbatim = self._names.get("expected", "").startswith("expected")
        self._has_lists = not self._is_verbatim and all(isinstance(_literal(each), list | dict) for each in answers)
        self._may_abstain = self._has_lists and any(_accepted(_literal(each)) == [] for each in answers)
        self._passages: list[str | None] = []

    def row(self, fields: Json) -> CaseRow:
        """Return one row. Raises ValueError for a cell that cannot be read."""
        if "expected" in fields:
            self._read_answer(fields)
        if "assertions" in fields:
            from ..promptfoo.expected import read_assertions

            fields |= read_assertions([as_text(cell) for cell in fields.pop("assertions")])
        self._read_prompt(fields)
        if "options" in fields or "wrong" in fields:
            _read_options(fields)
        if isinstance(fields.get("image"), dict):
            raise ValueError("its image is stored in the table; save the images as files, and give their paths")
        if isinstance(weight := fields.get("weight"), str):
            fields["weight"] = re.sub(r"^(\d+),(\d\d?)$", r"\1.\2", weight)
        return convert(fields, CaseRow)

    def finish(self, rows: list[tuple[int, CaseRow]]) -> None:
        """Settle what only the whole table can tell."""
        name_options_by_letter(self._table, rows, self._numbered)
        if "group" not in self._names and _MIN_PASSAGES <= len({*self._passages}) < len(rows):
            for (_, row), passage in zip(rows, self._passages, strict=True):
                row.group = passage  # questions on one passage are no independent samples

    def _read_answer(self, fields: Json) -> None:
        answer = _literal(fields["expected"]) if self._has_lists else fields["expected"]
        if not self._is_verbatim and (accepted := _accepted(answer)) is not None:
            answer = accepted[0] if len(accepted) == 1 else accepted or _NO_ANSWER
            fields.setdefault("check", "any-of" if len(accepted) > 1 else None)
        elif (
            isinstance(answer, str) and "rubric" not in fields and fields.get("check", self._check) in (None, "number")
        ):
            answer = _final_answer(answer)
        fields["expected"] = answer if isinstance(answer, list | str) else fields["expected"]

    def _read_prompt(self, fields: Json) -> None:
        """Make `messages`, `prompt` and `follow_ups` of a chat, of turns, or of a question and what goes with it."""
        prompt, name = fields.pop("prompt", ""), self._names.get("prompt", "")
        messages = _chat(_literal(fields.pop("messages", [])))
        if name == "turns" and isinstance(turns := _literal(prompt), list) and turns:
            prompt, *fields["follow_ups"] = (turn.get("content") if isinstance(turn, dict) else turn for turn in turns)
            if self._names.get("expected") == "reference" and isinstance(answers := fields.get("expected"), list):
                fields["expected"], fields["check"] = answers[-1] if answers else None, OPEN_ENDED  # one for each turn
        elif isinstance(prompt, list) and any(isinstance(turn, dict) and _speaker(turn) for turn in prompt):
            prompt, messages = "", messages + _chat(prompt)
        passage = "\n\n".join(filter(None, _passages(fields.pop("context", None))))
        if self._names.get("context") == "text" and as_text(prompt) in passage:
            passage = ""  # the row as written out for training, with its answer
        if "context" in self._names:
            self._passages.append(digest(passage)[:12] if passage else None)
        prompt = as_text(prompt)
        instruction = fields.pop("instruction", _CUES.get(name, ""))
        if not prompt and messages and messages[-1]["role"] == "assistant" and "expected" not in fields:
            fields["expected"] = messages.pop()["content"]  # a chat that was saved whole
        if not prompt and messages and messages[-1]["role"] == "user" and (passage or "options" in fields):
            prompt = as_text(messages.pop()["content"])
        if prompt.strip() or (instruction and not messages):
            parts = [*_passages(instruction), passage, _ABSTAIN * self._may_abstain]
            is_new = (part for part in parts if part not in prompt)  # some tools also keep the parts of a whole prompt
            fields["prompt"] = "\n\n".join([*is_new, prompt.strip()]) if any(parts) else prompt
        fields["messages"] = messages


def _literal(cell: Any) -> Any:
    """Return the list or object that a text spells, as JSON, Python or NumPy writes one. Else return the cell."""
    if not (isinstance(cell, str) and cell.startswith(("[", "{")) and cell.endswith(("]", "}"))):
        return cell
    with suppress(ValueError, RecursionError):
        return parse_json(cell)
    with suppress(ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        code = re.sub(r"array\(|,\s*dtype=\w+\)", "", _STRING.sub("%s", cell.replace("%", "%%")))
        code = re.sub(r"(?<=%s)\s+(?=%s)", ",", code)  # NumPy writes no commas, and Python would join the strings
        value = ast.literal_eval(code % tuple(_STRING.findall(cell)))
        as_text(value)  # raises for what JSON cannot hold, such as the ellipsis in [1, ...]
        return value
    return cell


def _chat(cell: object) -> list[Json]:
    """Return the messages of a chat as OpenAI or ShareGPT writes it, or of pairs of a question and its reply."""
    messages = []
    for turn in cell if isinstance(cell, list) else [cell]:
        if isinstance(turn, list) and len(turn) == 2:
            messages += [{"role": "user", "content": turn[0]}, {"role": "assistant", "content": turn[1]}]
        elif isinstance(turn, dict) and (role := _speaker(turn)):
            if role == "system" and turn.get("name") in ("example_user", "example_assistant"):
                role = turn["name"].removeprefix("example_")
            if turn.get("tool_calls"):
                raise ValueError("a turn calls tools, which a table of questions cannot hold")
            messages.append({"role": role, "content": turn.get("content", turn.get("value"))})
        else:
            raise ValueError('a chat is a list of turns such as {"role": "user", "content": "Hello"}')
    return messages


def _speaker(turn: Json) -> str:
    name = str(turn.get("role") or turn.get("from") or turn.get("type") or "").strip().lower()
    return _SPEAKERS.get(name, name)


def _passages(cell: object) -> Iterator[str]:
    """Yield the passages of a list, a document with its title, or columns of those. Other data is sent as written."""
    value = _literal(cell)
    if isinstance(value, dict) and (key := next(filter(value.__contains__, _TEXT_KEYS), None)):
        if isinstance(titles := value.get("title"), list) and isinstance(value[key], list):
            yield from _passages([[*pair] for pair in zip(titles, value[key], strict=False)])
        else:
            yield from _passages([titles, [value[key]]] if titles else value[key])
    elif isinstance(value, list) and [*map(type, value)] == [str, list]:
        yield f"{value[0]}\n{' '.join(_passages(value[1]))}"
    elif isinstance(value, list) and all(isinstance(item, str | list | dict) for item in value):
        for item in value:
            yield from _passages(item)
    elif cell is not None:
        yield as_text(cell).strip()


def _accepted(cell: object) -> list[str] | None:
    """Return the accepted answers among spans of a passage, or a name's aliases. None for any other cell."""
    if isinstance(cell, list) and all(isinstance(span, dict) and {"text", "answer_start"} <= {*span} for span in cell):
        found = [span["text"] for span in cell]
    elif isinstance(cell, dict) and isinstance(cell.get("text"), list) and "answer_start" in cell:
        found = cell["text"]
    elif isinstance(cell, dict) and isinstance(cell.get("spans"), list) and "types" in cell:
        found = cell["spans"]
    elif isinstance(cell, dict) and isinstance(aliases := cell.get("aliases", cell.get("Aliases")), list):
        found = [*filter(None, [cell.get("value", cell.get("Value"))]), *aliases]
    else:
        return None
    return list(dict.fromkeys(map(as_text, found)))


def _final_answer(answer: str) -> str:
    """Return the result of a worked solution, which follows #### or stands in its last box. Else return all of it."""
    if marked := _LAST_LINE.search(answer):
        return marked[1]
    _, box, rest = answer.rpartition("\\boxed{")
    return up_to_closing_brace(rest) if box else answer


def _read_options(fields: Json) -> None:
    """Make `options` a list of texts. Where the right one is known by its place, shuffle them and set `expected`."""
    cell, right = _literal(fields.pop("options", [])), fields.get("expected")
    wrong = _listed(fields.pop("wrong"), r"[|\n]|; ") if "wrong" in fields else []
    if isinstance(cell, list) and cell and all(isinstance(each, dict) and "text" in each for each in cell):
        cell = {key: [each.get(key) for each in cell] for key in ("text", "label")}
    if isinstance(cell, dict) and isinstance(cell.get("text"), list):
        if isinstance(labels := cell.get("label"), list) and as_text(right).strip() in labels[:26]:
            fields["expected"] = ascii_uppercase[labels.index(as_text(right).strip())]
        cell = cell["text"]
    elif isinstance(cell, dict) and "".join(sorted(map(str, cell))).upper() == ascii_uppercase[: len(cell)]:
        cell = [cell[letter] for letter in sorted(cell) if cell[letter] is not None]
    elif isinstance(cell, dict) and (scores := _scores(cell)):
        right = max(scores, key=scores.__getitem__)
        cell, wrong = [], [text for text, score in scores.items() if score < scores[right]]
    if wrong and not cell:
        if right is None:
            raise ValueError("there are wrong answers, but no right one")
        options = list(dict.fromkeys(as_text(each).strip() for each in [right, *wrong]))
        random.Random(digest(fields.get("prompt"), options)).shuffle(options)
        fields["options"] = options
        fields["expected"] = ascii_uppercase[min(options.index(as_text(right).strip()), 25)]
    else:
        fields["options"] = _without_labels(_listed(cell, r"[|\n]"))
        if isinstance(right, list) and len(right) == 1:
            fields["expected"] = right[0]


def _scores(cell: Json) -> dict[str, float]:
    """Return each option's score, from {"option": 1} or from lists of choices and labels. Else return {}."""
    if isinstance(cell.get("choices"), list) and isinstance(cell.get("labels"), list):
        cell = dict(zip(map(as_text, cell["choices"]), cell["labels"], strict=False))
    return cell if all(isinstance(score, int | float) for score in cell.values()) and len({*cell.values()}) > 1 else {}


def _listed(cell: object, separator: str) -> list[Any]:
    """Return the items of a list, or of a text that spells one or is split by the pattern `separator`."""
    if isinstance(items := _literal(cell), list):
        return items
    if not isinstance(cell, str) or cell.startswith("["):
        raise ValueError("the options are not a list; write them like one|two|three")
    return [item for item in re.split(separator, cell) if item.strip()]


def _without_labels(options: list[Any]) -> list[Any]:
    """Strip labels such as "A)", if every option has its own."""
    pairs = zip(ascii_uppercase, options, strict=False)
    labelled = [re.fullmatch(rf"(?is) *\(?{letter}[.):] (.+)", str(option)) for letter, option in pairs]
    return [match[1] for match in labelled if match] if all(labelled) and len(labelled) == len(options) else options
