import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from random import Random
from statistics import fmean
from typing import Any

import msgspec

from ...records import Attempt, Case, Example, Json, Message, Score, Workspace
from .._coding.lettered import Lettered
from .._coding.variants import seeded
from .snapshot import DIGEST, VERSION, snapshot

MOST_LINES = 30
_LETTERS = "abcdef"
_PROMPT = """\
This folder holds the sources of SillyTavern {version}. Find these six settings and functions, which have to do with \
{topic}.

{listing}

For each, give its name, its file, and a range of at most {most_lines} lines that includes the first line of its \
declaration. For a setting or constant, that is the JavaScript line that gives it its initial value: a variable, or a \
property of an object of defaults. Lines count from 1.

End with one JSON object, and no other, that has the keys "a" to "f". Each value is an object with "symbol" (the \
name), "file" (the path from this folder), "start_line" and "end_line". Each of name, file and lines earns credit, so \
answer for all that you found."""


class _Target(msgspec.Struct, frozen=True, array_like=True):
    symbol: str
    file: str
    line: int
    description: str


class Citations(Lettered, frozen=True):
    """For each target, a third each for symbol, file and lines. A file alone is too easy a guess to count."""

    def score_value(self, case: Case, value: Any) -> Score:
        targets: dict[str, _Target] = case.data
        if not isinstance(value, dict) or not value.keys() & targets.keys():
            return Score.unanswered(f"the reply is not an object with the fields {', '.join(targets)}")
        credit = {letter: _credit(value.get(letter), target) for letter, target in targets.items()}
        parts = {part: fmean(each[part] for each in credit.values()) for part in ("symbol", "file", "lines")}
        lost = [
            f"{letter}: no credit for {', '.join(missed)} ({target.symbol}, {target.file}:{target.line})"
            for letter, target in targets.items()
            if (missed := [part for part, earned in credit[letter].items() if not earned])
        ]
        return Score(fmean(parts.values()), "; ".join(lost), parts)


def _credit(given: Any, target: _Target) -> dict[str, bool]:
    cited = given if isinstance(given, dict) else {}
    name = re.fullmatch(r"(?:\w+\.)*(\w+)(?:\(\))?", str(cited.get("symbol")).strip())
    symbol = bool(name and name[1] == target.symbol)
    path = str(cited.get("file")).strip().replace("\\", "/")
    file = path.removeprefix("./") == target.file or path.endswith(f"/workspace/{target.file}")
    try:
        start, end = msgspec.convert([cited.get("start_line"), cited.get("end_line")], tuple[int, int], strict=False)
    except msgspec.ValidationError:
        start = end = 0
    lines = file and start <= target.line <= end < start + MOST_LINES
    return {"symbol": symbol, "file": file and (symbol or lines), "lines": lines}


def prepare(source: Path | None) -> None:
    snapshot(source)


def cases(seed: int, count: int) -> Iterator[Case]:
    pool = msgspec.toml.decode(
        (Path(__file__).parent / "fixtures/targets.toml").read_bytes(), type=dict[str, list[_Target]]
    )
    topics = Random(f"code-search/{seed}").sample(sorted(pool), len(pool))  # none comes twice until all have come
    draws = seeded("code-search", seed, count)
    workspace = Workspace(base=str(snapshot()), base_digest=DIGEST)
    for index, (name, random) in enumerate(draws):
        topic = topics[index % len(topics)]
        targets = dict(zip(_LETTERS, random.sample(pool[topic], len(_LETTERS)), strict=True))
        listing = "\n".join(f"{letter}: {target.description}" for letter, target in targets.items())
        prompt = _PROMPT.format(version=VERSION, topic=topic, listing=listing, most_lines=MOST_LINES)
        yield Case(
            id=name,
            messages=(Message("user", prompt),),
            workspace=workspace,
            check=Citations(),
            data=targets,
            reference=_citing(list(targets.values())),
            group=topic,
        )


def _citing(targets: Sequence[_Target], **changes: Any) -> Attempt:
    cited: list[Json] = [
        {"symbol": each.symbol, "file": each.file, "start_line": each.line, "end_line": each.line} | changes
        for each in targets
    ]
    return Attempt(reply=json.dumps(dict(zip(_LETTERS, cited, strict=False))))


def examples(case: Case) -> Iterator[Example]:
    targets = list(case.data.values())
    everything = {"start_line": 1, "end_line": 20_000}
    yield Example("half of the targets", _citing(targets[:3]), 0.5, 0.5)
    yield Example("symbols alone", _citing(targets, file=""), 1 / 3, 1 / 3)
    yield Example("cites whole files", _citing(targets, **everything), 2 / 3, 2 / 3)
    yield Example("guesses the files", _citing(targets, symbol="", **everything))
    yield Example("lists every symbol", _citing(targets, symbol=" ".join(each.symbol for each in targets), file=""))
