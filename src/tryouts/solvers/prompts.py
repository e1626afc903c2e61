"""Word a task's cases as a candidate's settings ask: by its prompt template, and with solved examples."""

import json
import pickle
import re
import subprocess
import sys
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import Literal

import msgspec
from jinja2 import Template
from msgspec.structs import replace

from ..errors import UsageError
from ..records import Case, Json, Message, Settings, Task, digest
from ..records.conversation import Role
from ..records.task import fold
from ..util.limits import MAX_CHARACTERS, MAX_SECONDS
from ..util.text import as_text, convert, without_middle
from ..util.units import counted
from . import templates

_BATCH_SIZE = 100
_FILES = "Give a file as @FILE."
# A list of messages, perhaps under a comment or in the fence of a chat. YAML matches too, so that it is refused.
_MESSAGES = re.compile(
    r"""(?:\s|```\w*|(?://|#)[^\n]*\n)*+((?:\[\s*\{\s*["'“]?|- +)(?:role|content)["'”]? *:.*)""", re.DOTALL
)


class _Turn(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    role: Literal["system", "user", "assistant"]
    content: str


class Prompter:
    """Makes the messages that one candidate is sent for the cases of one task. Nothing is filled in before `check`."""

    def __init__(self, task: Task, settings: Settings) -> None:
        self.task, self._settings = task, settings
        self._worded = task.wordings.get(settings.prompt or "")
        text = "" if self._worded else settings.prompt or ""
        self._name = f"The prompt {without_middle(' '.join(text.split()), 80)!r}"
        try:
            self._turns = _parse_turns(text) if text else []
            self._names = {name for turn in self._turns for name in templates.names_in(turn.content)}
        except ValueError as error:
            raise UsageError(f"{self._name} is no template: {error}. Correct it and run again.") from None
        self.examples = draw_examples(task, settings.shots or 0)

    def __call__(self, case: Case) -> Case:
        """Return the case with the messages that are to be sent."""
        history, (*opening, last) = case.messages[:-1], self._fill_in(case)
        if history and history[0].role == "system":
            is_replaced = self._settings.replace_system or (opening and opening[0].role == "system")
            opening, history = opening if is_replaced else [history[0], *opening], history[1:]
        return replace(case, messages=(*opening, *self._solved_turns, *history, last))

    def check(self, cases: Sequence[Case]) -> None:
        """Raise UsageError unless the template makes a prompt of each of these cases, within the limits."""
        if not self._turns:
            return
        cases = [*cases, *self.examples]
        batches = ([*map(self._variables, cases[n : n + _BATCH_SIZE])] for n in range(0, len(cases), _BATCH_SIZE))
        sent = b"".join(map(pickle.dumps, ([turn.content for turn in self._turns], *batches, [])))
        done = subprocess.run([sys.executable, "-P", "-m", templates.__name__], input=sent, capture_output=True)
        if done.returncode == templates.REFUSED:
            index, reason = json.loads(done.stdout)
            raise self._explain(cases[index], reason)
        if done.returncode:
            why = done.stderr.decode(errors="replace").strip()
            why = f"it takes over {MAX_SECONDS} seconds" if why.startswith("Timeout") else why[-200:]
            raise UsageError(f"{self._name} could not be filled in: {why}. Simplify it.")
        if cases and not any(case.images or self._names & self._cells(case).keys() for case in cases):
            raise UsageError(f"{self._name} would be the same for every case. {self._advice(cases[0])} {_FILES}")

    def question(self, case: Case) -> str:
        """Return what is asked in a case. It is the same for rows that differ only in columns the template omits."""
        cells = [cell for name, cell in self._cells(case).items() if name in self._names]
        return fold(as_text([cells if self._turns else case.messages[-1].text, case.images]))

    def _explain(self, case: Case, reason: str) -> UsageError:
        if missing := re.fullmatch(r"'(\w+)' is undefined", reason):
            fault = f"uses {missing[1]}, which {self.task.id} does not offer"
            return UsageError(f"{self._name} {fault}. {self._advice(case)} A prompt never gets the expected value.")
        return UsageError(f"{self._name} fails on case {case.id} of {self.task.id}: {reason}. Correct the prompt.")

    def _advice(self, case: Case) -> str:
        names = dict.fromkeys(_as_name(name).lower() for name in self._cells(case))
        return f"Use any of {', '.join(f'{{{{{name}}}}}' for name in names):.500}."

    def _fill_in(self, case: Case) -> list[Message]:
        """Return the template's messages. Each is filled in by itself, so no cell can add or end one."""
        if not self._turns:
            return [*self._worded[case.id]] if self._worded else [case.messages[-1]]
        variables = self._variables(case)
        *earlier, last = (Message(role, template.render(variables)) for role, template in self._templates)
        asked = case.messages[-1]  # in a log it may be a tool's result, which must stay as it is
        return [*earlier, asked.with_text(last.text) if asked.role == "user" else asked]

    def _cells(self, case: Case) -> Json:
        """Return a case's variables. `Order No.` also goes by `Order_No` and `order_no`."""
        cells = case.variables or {}
        cells = {name: cell for key, cell in cells.items() for name in (_as_name(key).lower(), _as_name(key))} | cells
        return cells if self.task.needs_prompt else cells | {"prompt": case.messages[-1].text}

    def _variables(self, case: Case) -> Json:
        return self._shared | {name: cell for name, cell in self._cells(case).items() if name in self._names}

    @cached_property
    def _templates(self) -> list[tuple[Role, Template]]:
        return [(turn.role, templates.JINJA.from_string(turn.content)) for turn in self._turns]

    @cached_property
    def _shared(self) -> Json:
        """The variables that are the same for all cases."""
        shared: Json = {"examples": [self._cells(case) | {"expected": _solution(case)} for case in self.examples]}
        if "labels" in self._names:  # sorted, since the order of the rows could give answers away
            shared["labels"] = tuple(sorted({case.expected for case in self.task.cases if case.expected}))
        return shared

    @cached_property
    def _solved_turns(self) -> list[Message]:
        """The examples as earlier turns of the conversation, unless the template places them itself."""
        examples = () if "examples" in self._names else self.examples
        return [turn for case in examples for turn in (self._fill_in(case)[-1], Message("assistant", _solution(case)))]


def _as_name(heading: str) -> str:
    return re.sub(r"^(?=\d)", "_", re.sub(r"\W+", "_", heading).strip("_"))


def _parse_turns(text: str) -> list[_Turn]:
    """Parse a template that is a JSON list of messages, or else is the user's message. Raises ValueError."""
    if len(text) > MAX_CHARACTERS:
        raise ValueError(f"it has more than {MAX_CHARACTERS:,} characters")
    if not (listed := _MESSAGES.fullmatch(text.rstrip().removesuffix("```"))):
        return [_Turn("user", text)]
    try:
        turns = convert(json.loads(listed[1], strict=False), list[_Turn])
    except (json.JSONDecodeError, RecursionError) as error:
        raise ValueError(f"it starts as a list of messages, but is not valid JSON ({error})") from None
    if turns[-1].role != "user":
        raise ValueError("its last message must be the user's")
    return turns


def _solution(case: Case) -> str:
    """Return a reply that solves the case in one turn, or nothing if none is known."""
    if case.follow_ups or case.workspace:
        return ""
    if case.reference:
        return case.reference.reply
    return (case.expected or "") if not case.check or case.check.expected_is_reply else ""


def draw_examples(task: Task, count: int) -> list[Case]:
    """Return cases to show as solved, in a fixed random order that gives each expected value its turn.

    A larger count only adds to a smaller one. The seed of a run plays no part, since no fingerprint holds it.
    """
    if not count:
        return []
    seen, turns = Counter[str](), {}
    solved = sorted(filter(_solution, task.cases), key=lambda case: digest("example", case.id))
    for case in solved:
        turns[case.id] = seen[answer := _solution(case)]
        seen[answer] += 1
    if len(solved) < count:
        raise UsageError(f"{task.id} has {len(solved)} cases with an answer to show, not {count}. Ask for fewer shots.")
    return sorted(solved, key=lambda case: turns[case.id])[:count]


def holding_out(task: Task, prompters: Sequence[Prompter]) -> Task:
    """Return the task with every prompter's examples kept from being tested, and with them their copies and groups."""
    held_out: frozenset[str] = frozenset()
    for prompter in prompters:
        questions = set(map(prompter.question, prompter.examples))
        groups = {case.group for case in prompter.examples} - {None}
        held_out |= {case.id for case in task.cases if prompter.question(case) in questions or case.group in groups}
    if len(held_out) == len(task.cases):
        raise UsageError(f"Beside the examples, {task.id} has no case left to test. Ask for fewer shots.")
    note = f"Kept for examples, and not tested: {counted(len(held_out), 'case')}."
    return replace(task, held_out=held_out, notes=(*task.notes, note))
