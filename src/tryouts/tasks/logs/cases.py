"""Make cases of a log's turns, and tell the user what was made of the log."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from ...checks.inference import Column
from ...checks.short_answers.exact import Exact
from ...checks.tools.tool_calls import ToolCalls
from ...errors import UsageError
from ...records import Attempt, Case, Logged, Task, digest
from ...util.text import is_json
from ...util.units import counted
from ..tables.table import MAX_ROWS, split_suffix
from .conversations import conversation_keys
from .entries import Entries
from .turns import NO_REQUEST, NO_RESPONSE, UNREADABLE, Turn, Turns
from .uses import use_names

_FENCED = re.compile(r"```(?:json)?\s*([{\[].*[}\]])\s*```", re.DOTALL | re.IGNORECASE)
_LINES_NAMED = _MODELS_NAMED = 3


def log_task(path: Path, entries: Entries) -> Task:
    turns = Turns()
    for line, entry in entries:
        turns.add(line, entry)
        if len(turns.found) > MAX_ROWS:
            raise UsageError(f"{path} holds more than {MAX_ROWS:,} replies. Split it into smaller logs.")
    turns.finish()
    left_out, found = " ".join(_left_out(turns)), turns.found
    if not found:
        remedy = "Each line needs a request and its response, or a conversation with a reply."
        if turns.left_out[NO_RESPONSE] or turns.left_out[NO_REQUEST]:
            remedy += " For a batch, put the lines of its input and its output into one file."
        raise UsageError(f"{path} holds no reply to compare with. {left_out} {remedy}")
    del turns  # its indexes are as large as the cases
    cases = _with_checks(list(_cases(found)))
    notes = (*_notes(cases), *filter(None, [left_out]))
    return Task(id=split_suffix(path.name)[0], source=str(path.resolve()), cases=cases, notes=notes)


def _cases(turns: Sequence[Turn]) -> Iterator[Case]:
    conversations, copies, logged = conversation_keys(turns), Counter[str](), cache(Logged)
    hashes, groups, ids = _request_hashes(turns), dict[str, str](), set[str]()
    for index in sorted(range(len(turns)), key=lambda index: len(turns[index].history)):
        groups.setdefault(conversations[index], hashes[index])  # so that a conversation goes by its first case
    for turn, hash, conversation, use in zip(
        turns, hashes, conversations, use_names(turns, conversations), strict=True
    ):
        setup, name = turn.setup, turn.name or hash
        messages: Any = tuple(turn.history) if len(turn.history) <= 2 else turn.history
        id = name
        while id in ids:  # the log may itself hold the name with a number after it
            copies[name] += 1
            id = f"{name}-{copies[name] + 1}"
        ids.add(id)
        reference = Attempt(reply=turn.reply.text, tool_calls=turn.reply.tool_calls)
        expected = reference.answer_and_calls
        yield Case(
            id=id,
            messages=messages,
            tools=tuple(setup.tools),
            response_schema=setup.response_schema,
            settings=setup.settings if setup.settings.given() else None,
            max_tokens=setup.max_tokens or None,
            expected=fenced[1] if (fenced := _FENCED.fullmatch(expected)) and is_json(fenced[1]) else expected,
            reference=reference,
            logged=logged(turn.model),
            tags=(use,),
            group=groups[conversation],
        )


def _request_hashes(turns: Sequence[Turn]) -> list[str]:
    """Hash each turn's request. That of a plain question is the id that it would have in a table."""
    setups = {id(turn.setup): turn.setup for turn in turns}
    keys = {
        key: digest(each.tools, each.settings) for key, each in setups.items() if each.tools or each.settings.given()
    }
    asked = (
        (turn.history if len(turn.history) <= 2 else turn.history.key, keys.get(id(turn.setup), ())) for turn in turns
    )
    return [digest(*request)[:12] for request in asked]


def _with_checks(cases: list[Case]) -> list[Case]:
    """Give each case the check that suits its reply, among the other replies of its use."""
    texts, calls = defaultdict(list), ToolCalls()
    for index, case in enumerate(cases):
        if case.expects_calls:
            cases[index] = replace(case, check=calls)
        else:
            texts[case.tags].append(index)
    for indexes in texts.values():
        column = Column(cases[index].expected or "" for index in indexes)
        checks = [column.check_for(cases[index]) for index in indexes]
        is_talk = 2 * checks.count(None) > len(checks)
        for index, check in zip(indexes, checks, strict=True):
            # A chat's "Sure!" and an agent's "It is on its way." are prose that happens to be short.
            if not (isinstance(check, Exact) and (is_talk or (check.paraphrase and cases[index].tools))):
                cases[index] = replace(cases[index], check=check)
    return cases


def _notes(cases: Sequence[Case]) -> Iterator[str]:
    models = Counter(case.logged.model for case in cases if case.logged and case.logged.model)
    by = f" by {', '.join(name for name, _ in models.most_common(_MODELS_NAMED)):.200}" if models else ""
    replies = "1 reply" if len(cases) == 1 else f"{len(cases):,} replies"
    conversations = counted(len({case.group for case in cases}), "conversation")
    yield f"A log of {replies}{by} in {conversations}. Scores are agreement with it, not accuracy."
    uses: dict[str, Counter[object]] = defaultdict(Counter)
    for case in cases:
        uses[case.tags[0]][case.check.__struct_config__.tag if case.check else "prose"] += 1
    for use, kinds in sorted(uses.items(), key=lambda item: -item[1].total()):
        yield f'Use "{use}": {", ".join(f"{count:,} {kind}" for kind, count in kinds.most_common())}.'
    if any("prose" in kinds for kinds in uses.values()):
        yield "No rule grades prose: that is for --judge, or `tryouts review`."


def _left_out(turns: Turns) -> Iterator[str]:
    for reason, lines in turns.left_out.items():
        if lines:
            named = ", ".join(map(str, sorted(lines)[:_LINES_NAMED])) + (", ..." if lines[_LINES_NAMED:] else "")
            fault = f": {turns.first_fault:.200}" if reason == UNREADABLE else ""
            yield f"Left out: {counted(len(lines), 'line')} that {reason} (line {named}{fault})."
