"""How often routing and the claims check are right, on cases that are split in two: to tune on, and held out.

python benchmarks/cadre_rules.py tuning [--show]
python benchmarks/cadre_rules.py held-out
"""

import argparse
import gzip
import json
import random
import re
import tomllib
from collections.abc import Iterator
from pathlib import Path

from harness import SHARED

from tryouts.cadre.context.claims import claims_in, correction_request
from tryouts.cadre.routing import choose_size
from tryouts.records import Message, ToolCall
from tryouts.wire.chat_completions import read_request

Answers = Iterator[tuple[list[Message], str, str | None]]  # a conversation, a right answer, and perhaps a wrong one


def rows(name: str) -> list[dict]:
    with (gzip.open if name.endswith(".gz") else open)(SHARED / "datasets" / name, "rt", encoding="utf-8") as lines:
        return list(map(json.loads, lines))


def looked_up(prompt: str, tool: str, result: str) -> list[Message]:
    call = Message("assistant", "", tool_calls=(ToolCall(tool, "{}", "1"),))
    return [Message("user", prompt), call, Message("tool", result, tool_call_id="1")]


def misquoted(answer: str, source: str, rng: random.Random) -> str | None:
    """Return the answer with another last digit in one number that it took from the source."""
    taken = [claim.value for claim in claims_in(answer) if claim.kind == "number" and claim.value in source]
    if not taken:
        return None
    number = rng.choice(taken)
    other = number[:-1] + rng.choice([digit for digit in "0123456789" if digit != number[-1]])
    return re.sub(rf"(?<![\w.,]){re.escape(number)}(?![.,]?\w)", other, answer)


def airline(half: int) -> Answers:
    """Yield gpt-4o's answers after a tool result, in the conversations that reached their goal."""
    rng = random.Random(0)
    for row in rows("tau_airline/conversations.jsonl.gz"):
        if row["reward"] == 1 and row["task_id"] % 2 == half:
            messages = list(read_request({"messages": row["messages"]}).messages)
            for index, message in enumerate(messages):
                if message.role == "assistant" and not message.tool_calls and messages[index - 1].role == "tool":
                    yield messages[:index], message.text, misquoted(message.text, messages[index - 1].text, rng)


def xquad(half: int) -> Answers:
    """Yield the answers that hold a number, after a search that found their paragraph."""
    rng = random.Random(0)
    articles = json.loads((SHARED / "datasets/xquad/xquad.en.json").read_text(encoding="utf-8"))["data"]
    for paragraph in (paragraph for article in articles[half::2] for paragraph in article["paragraphs"]):
        for asked in paragraph["qas"]:
            if wrong := misquoted(answer := asked["answers"][0]["text"], paragraph["context"], rng):
                yield looked_up(asked["question"], "web_search", paragraph["context"]), answer, wrong


def report(what: str, outcomes: list[tuple[bool, str]], shown: bool | None) -> None:
    hits = sum(hit for hit, _ in outcomes)
    print(f"{what}: {hits} of {len(outcomes)} ({hits / len(outcomes):.1%})")
    print(*(f"    {text[:700]!r}\n" for hit, text in outcomes if hit == shown), sep="", end="")


def main(split: str, show: bool) -> None:
    half, (hits, misses) = int(split == "held-out"), (True, False) if show else (None, None)
    cases = tomllib.loads((Path(__file__).parent / f"cases/cadre-{split}.toml").read_text(encoding="utf-8"))
    exams = [row["question"] for name in ("gsm8k/test.jsonl", "mmlu_pro/test.jsonl.gz") for row in rows(name)[half::2]]
    for name, prompts, shown in (("easy", cases["easy"], misses), ("hard", cases["hard"], hits), ("exam", exams, hits)):
        report(f"{name} prompts sent to the small model", [(choose_size(p) == "small", p) for p in prompts], shown)
    written = [
        (looked_up(prompt, tool, result), right, wrong) for prompt, tool, result, right, wrong in cases["claims"]
    ]
    for name, answers in (("written", written), ("airline", list(airline(half))), ("xquad", list(xquad(half)))):
        right = [(correction_request(messages, answer), answer) for messages, answer, _ in answers]
        wrong = [(correction_request(messages, answer), answer) for messages, _, answer in answers if answer]
        report(f"{name}: right answers challenged", [(bool(found), f"{a} {found}") for found, a in right], hits)
        report(f"{name}: wrong answers challenged", [(bool(found), a) for found, a in wrong], misses)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("split", choices=["tuning", "held-out"])
    parser.add_argument("--show", action="store_true", help="print the cases that go wrong")
    main(**vars(parser.parse_args()))
