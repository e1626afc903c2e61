"""Each command and its Python call, on a table of the usual size and on ten times that.

python benchmarks/commands.py [CASES ...]
"""

import csv
import io
import json
import os
import random
import sys
import tempfile
import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack, chdir
from functools import partial
from itertools import chain
from pathlib import Path

from harness import TRYOUTS, measure, reference_server

import tryouts

SKILLS = {"a": 0.8, "b": 0.75, "c": 0.5}


def make_question(rng: random.Random, number: int) -> tuple[str, str, str, str]:
    """Return a prompt, its right answer, a wrong one, and a tag."""
    story = " ".join(
        rng.choices(["the", "depot", "holds", "crates", "of", "pears", "since", "May"], k=rng.randint(5, 120))
    )
    kinds = {
        "number": (str(number), str(number + 1)),
        "word": ("Oslo", "Bergen"),
        "date": ("2024-03-05", "2024-05-13"),
        "json": (json.dumps({"n": number}), "{}"),
    }
    kind = rng.choice([*kinds])
    return f"{number}: {story}?", *kinds[kind], kind


def start_candidates(stack: ExitStack, cases: int) -> list[str]:
    """Write the table, and serve a candidate of each skill."""
    rng = random.Random(cases)
    rows = [make_question(rng, number) for number in range(cases)]
    with Path("questions.csv").open("w", newline="") as file:
        csv.writer(file).writerows(
            [("id", "prompt", "expected", "tags"), *((n, p, e, t) for n, (p, e, _, t) in enumerate(rows))]
        )
    candidates = []
    for name, skill in SKILLS.items():
        replies = ["Let me think it over. " * 6 + f"\nAnswer: {row[1 if rng.random() < skill else 2]}" for row in rows]
        lines = (json.dumps({"case": str(n), "match": rows[n][0], "reply": reply}) for n, reply in enumerate(replies))
        Path(f"{name}.jsonl").write_text("\n".join(lines))
        candidates.append(f"{name}={stack.enter_context(reference_server('--answers', f'{name}.jsonl', '--slots', 8))}")
    return candidates


def steps(candidates: list[str]) -> Iterator[tuple[str, str, Callable[[], object]]]:
    """Yield each step's label, command line and Python call. The two use separate stores."""
    field, table = f"{' '.join(candidates)} --tasks questions.csv", "questions.csv"
    yield "tasks show", f"tasks show {table}", lambda: tryouts.Catalog().load(table)
    yield "tasks verify", f"tasks verify {table}", lambda: list(tryouts.verify([table]))
    yield "run --dry-run", f"run {field} --dry-run", lambda: tryouts.dry_run(candidates, table)
    yield "pick", f"pick {field} --store race", lambda: tryouts.pick(candidates, table, store="other-race")
    yield "run", f"run {field} --store cli", lambda: tryouts.run(candidates, table)
    yield "run, with nothing missing", f"run {field} --store cli", lambda: tryouts.run(candidates, table)
    yield "results", "results --store cli", tryouts.summaries
    yield "compare", "compare a b --store cli", lambda: tryouts.compare("a", "b")
    yield "failures", "failures --store cli", lambda: next(tryouts.rows(failed=True))
    yield "export", "export --store cli --format csv", lambda: tryouts.export(tryouts.rows(), io.StringIO(), "csv")
    yield "export --raw", "export --store cli --raw", lambda: deque(tryouts.attempts(), 0)
    yield "regrade", "regrade --store cli", tryouts.regrade
    yield "score", f"score {table} a.jsonl", lambda: tryouts.score(table, "a.jsonl")
    yield "bundle", "bundle --store cli --own-text --out cli.zip", lambda: tryouts.bundle("api.zip", own_text=True)
    yield "import", "import cli.zip --store theirs", lambda: tryouts.import_results("api.zip", "other-theirs")
    yield "report", "report --store cli", tryouts.write_report
    yield "speed", f"speed {candidates[0]} --store timings", lambda: tryouts.speed(candidates[0], store="other-timings")
    yield "tasks list", "tasks list", lambda: tryouts.Catalog().list()
    yield "doctor", "doctor", tryouts.doctor
    yield "--help", "--help", lambda: None


def write_other_forms() -> None:
    """Write the table's rows again as a log, a promptfoo configuration and open-ended cases, and write a function."""
    with Path("questions.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    turns = (
        [{"role": "user", "content": row["prompt"]}, {"role": "assistant", "content": row["expected"]}] for row in rows
    )
    tests = [{"vars": {"q": row["prompt"]}, "assert": [{"type": "contains", "value": row["expected"]}]} for row in rows]
    open_ended = ({"prompt": row["prompt"], "rubric": "It is polite."} for row in rows)
    Path("log.jsonl").write_text("\n".join(json.dumps({"model": "a", "messages": each}) for each in turns))
    Path("promptfooconfig.yaml").write_text(json.dumps({"prompts": ["{{q}}"], "tests": tests}))
    Path("open.jsonl").write_text("\n".join(map(json.dumps, open_ended)))
    Path("answer.py").write_text("def answer(prompt):\n    return prompt.partition(':')[0]\n")


def steps_of_one(candidate: str, judge: str) -> Iterator[tuple[str, str, Callable[[], object]]]:
    """Yield such steps for the other kinds of task and candidate. Each has one candidate and a new store."""
    write_other_forms()
    table, template = "questions.csv", "{{prompt|trim}}"
    runs = {
        "run --prompt --shots 4": (candidate, table, f"--prompt {template} --shots 4"),
        "run --tries 2": (candidate, table, "--tries 2"),
        "run --judge": (candidate, "open.jsonl", f"--judge {judge}"),
        "run LOG": (candidate, "log.jsonl", ""),
        "run PROMPTFOO": (candidate, "promptfooconfig.yaml", ""),
        "run FUNCTION": ("answer.py:answer", table, ""),
    }
    arguments = {
        "run --prompt --shots 4": {"prompts": template, "settings": tryouts.Settings(shots=4)},
        "run --tries 2": {"settings": tryouts.Settings(tries=2)},
        "run --judge": {"judge": judge},
    }
    for number, (name, (who, task, options)) in enumerate(runs.items()):
        call = partial(tryouts.run, who, task, store=f"api-{number}", **arguments.get(name, {}))
        yield name, f"run {who} --tasks {task} {options} --store cli-{number}", call


def main(sizes: list[int]) -> None:
    os.environ["TRYOUTS_PORTS"] = ""  # so that `doctor` asks no server of the user's
    cells = defaultdict(list)
    for cases in [10, *sizes]:  # the first warms the imports and the bytecode caches
        with tempfile.TemporaryDirectory() as folder, chdir(folder), ExitStack() as stack:
            candidates = start_candidates(stack, cases)
            Path("judge.jsonl").write_text(json.dumps({"match": "grade", "reply": '{"reason": "", "grade": "good"}'}))
            judge = stack.enter_context(reference_server("--answers", "judge.jsonl", "--slots", 8))
            for name, command, call in chain(steps(candidates), steps_of_one(candidates[0], judge)):
                cost, began = measure([*TRYOUTS, *command.split()]), time.perf_counter()
                call()
                cells[name].append(f"{cost.wall_s:.2f} s, {cost.peak_mb:.0f} MB | {time.perf_counter() - began:.2f} s")
    print("| Command |", *(f"{cases:,} cases | From Python |" for cases in sizes))
    for name, row in cells.items():
        print(f"| `{name}` | {' | '.join(row[1:])} |")


if __name__ == "__main__":
    main([int(word) for word in sys.argv[1:]] or [1_000, 10_000])
