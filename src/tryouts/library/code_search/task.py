import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from random import Random
from statistics import fmean
from typing import Any

import msgspec

from tryouts import Attempt, Case, Example, Message, Score, Workspace
from tryouts.kit.answers import Lettered
from tryouts.kit.generators import check_count

from .snapshot import DIGEST, VERSION, snapshot

MAX_LINES = 30
_LETTERS = "abcdef"
_TARGETS = Path(__file__).parent / "fixtures/targets.toml"
_PROMPT = """\
This folder holds the sources of SillyTavern {version}. Find these six settings and functions, which have to do with \
{topic}.

{listing}

For each, give its name, its file, and a range of at most {max_lines} lines that includes the first line of its \
declaration. For a setting or constant, that is the JavaScript line that gives it its initial value: a variable, or a \
property of an object of defaults. Lines count from 1.

End with one JSON object, and no other, that has the keys "a" to "f". Each value is an object with "symbol" (the \
name), "file" (the path from this folder), "start_line" and "end_line". Each of name, file and lines earns credit, so \
answer for all that you found."""


class _SearchTarget(msgspec.Struct, frozen=True, array_like=True):
    symbol: str
    file: str
    line: int
    description: str


class Citations(Lettered, frozen=True):
    """Gives each target a third each for symbol, file and lines. A right file alone is too easy to guess to count."""

    def score_value(self, case: Case, value: Any) -> Score:
        targets: dict[str, _SearchTarget] = case.data
        if not isinstance(value, dict) or not value.keys() & targets.keys():
            return Score.unanswered(f"the reply is not an object with the fields {', '.join(targets)}")
        credit = {letter: _grade_citation(value.get(letter), target) for letter, target in targets.items()}
        parts = {part: fmean(earned[part] for earned in credit.values()) for part in ("symbol", "file", "lines")}
        lost = [
            f"{letter}: no credit for {', '.join(missed)} ({target.symbol}, {target.file}:{target.line})"
            for letter, target in targets.items()
            if (missed := [part for part, earned in credit[letter].items() if not earned])
        ]
        return Score(fmean(parts.values()), "; ".join(lost), parts)


def _grade_citation(given: Any, target: _SearchTarget) -> dict[str, bool]:
    cited = given if isinstance(given, dict) else {}
    name = re.fullmatch(r"(?:\w+\.)*(\w+)(?:\(\))?", str(cited.get("symbol")).strip())
    symbol = bool(name and name[1] == target.symbol)
    path = str(cited.get("file")).strip().replace("\\", "/")
    file = path.removeprefix("./") == target.file or path.endswith(f"/workspace/{target.file}")
    try:
        start, end = msgspec.convert([cited.get("start_line"), cited.get("end_line")], tuple[int, int], strict=False)
    except msgspec.ValidationError:
        start = end = 0
    lines = file and start <= target.line <= end < start + MAX_LINES
    return {"symbol": symbol, "file": file and (symbol or lines), "lines": lines}


def prepare(source: Path | None) -> None:
    snapshot(source)


def cases(seed: int, count: int) -> Iterator[Case]:
    check_count(count)
    pool = msgspec.toml.decode(_TARGETS.read_bytes(), type=dict[str, list[_SearchTarget]])
    topics = Random(f"code-search/{seed}").sample(sorted(pool), len(pool))  # no topic repeats until all are used
    workspace = Workspace(base=str(snapshot()), base_digest=DIGEST)
    for index in range(count):
        random, topic = Random(f"code-search/{seed}/{index}"), topics[index % len(topics)]
        targets = dict(zip(_LETTERS, random.sample(pool[topic], len(_LETTERS)), strict=True))
        listing = "\n".join(f"{letter}: {target.description}" for letter, target in targets.items())
        prompt = _PROMPT.format(version=VERSION, topic=topic, listing=listing, max_lines=MAX_LINES)
        yield Case(
            id=str(index),
            messages=(Message("user", prompt),),
            workspace=workspace,
            check=Citations(),
            data=targets,
            reference=_reply_citing(list(targets.values())),
            group=topic,
        )


def _reply_citing(targets: Sequence[_SearchTarget], **changes: Any) -> Attempt:
    cited: list[dict[str, Any]] = [
        {"symbol": target.symbol, "file": target.file, "start_line": target.line, "end_line": target.line} | changes
        for target in targets
    ]
    return Attempt(reply=json.dumps(dict(zip(_LETTERS, cited, strict=False))))


def examples(case: Case) -> Iterator[Example]:
    targets = list(case.data.values())
    everything = {"start_line": 1, "end_line": 20_000}
    yield Example("half of the targets", _reply_citing(targets[:3]), 0.5, 0.5)
    yield Example("symbols alone", _reply_citing(targets, file=""), 1 / 3, 1 / 3)
    yield Example("cites whole files", _reply_citing(targets, **everything), 2 / 3, 2 / 3)
    yield Example("guesses the files", _reply_citing(targets, symbol="", **everything))
    every_symbol = " ".join(target.symbol for target in targets)
    yield Example("lists every symbol", _reply_citing(targets, symbol=every_symbol, file=""))
