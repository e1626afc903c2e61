"""Measure the loading of logs: a real one, and one of a given size with short and with long conversations.

python benchmarks/logs.py [--megabytes 1000]
"""

import argparse
import json
import tempfile
from pathlib import Path

from harness import SHARED, TRYOUTS, measure

TOOL = {"type": "function", "function": {"name": "look_up", "parameters": {"properties": {"id": {"type": "string"}}}}}
FILLER = "the order is on its way and should arrive soon. " * 30


def conversation(number: int, turns: int) -> list[dict[str, object]]:
    messages: list[dict[str, object]] = [{"role": "user", "content": f"Customer {number}: where are my orders?"}]
    for turn in range(turns):
        call = {"id": f"{number}-{turn}", "function": {"name": "look_up", "arguments": f'{{"id": "A{turn}"}}'}}
        messages.append({"role": "assistant", "content": None, "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": call["id"], "content": f"{call['id']}: {FILLER}"})
    return messages


def write_log(path: Path, megabytes: int, turns: int, *, as_pairs: bool) -> None:
    """Write conversations whole, or as an app sends them: each request with all its history again."""
    with path.open("w") as file:
        number = 0
        while file.tell() < megabytes * 1e6:
            messages, number = conversation(number, turns), number + 1
            if not as_pairs:
                print(json.dumps({"tools": [TOOL], "messages": messages}), file=file)
            for end in range(1, len(messages), 2) if as_pairs else ():
                request = {"tools": [TOOL], "messages": messages[:end]}
                print(
                    json.dumps({"request": request, "response": {"choices": [{"message": messages[end]}]}}), file=file
                )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=1000)
    megabytes, show = parser.parse_args().megabytes, [*TRYOUTS, "tasks", "show"]
    print("tau-bench's airline log:", measure([*show, SHARED / "datasets/tau_airline/conversations.jsonl.gz"]))
    with tempfile.TemporaryDirectory() as folder:
        for turns, as_pairs in ((10, False), (10_000, False), (200, True)):
            write_log(log := Path(folder, "log.jsonl"), megabytes, turns, as_pairs=as_pairs)
            form = "as requests" if as_pairs else "whole"
            print(f"{megabytes} MB, conversations of {turns:,} turns, {form}:", measure([*show, log]), flush=True)


if __name__ == "__main__":
    main()
