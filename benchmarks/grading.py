"""How long `tryouts score` takes on the public reference files and on a table of 100,000 rows, as a whole command.

Run it with `uv run --with human-eval benchmarks/grading.py` to time that package on the same replies.
"""

import gzip
import json
import sys
import tempfile
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from harness import SHARED, TRYOUTS, in_turns, measure

DATA = SHARED / "datasets"
ROUNDS = 5
HUMAN_EVAL = """
import sys
from human_eval.evaluation import evaluate_functional_correctness as evaluate
assert evaluate(sys.argv[1], k=[1], problem_file=sys.argv[2])["pass@1"] == 1
"""


def extract_columns(source: Path, target: Path, **columns: str) -> Path:
    with gzip.open(source, "rt", encoding="utf-8") as lines:
        rows = ({name: row[column] for name, column in columns.items()} for row in map(json.loads, lines))
        target.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return target


def main(folder: Path) -> None:
    outputs, problems = DATA / "mmlu_pro/jamba-1.5-large_outputs.jsonl.gz", DATA / "humaneval/HumanEval.jsonl.gz"
    choices = extract_columns(outputs, folder / "choices.jsonl", case="question_id", reply="model_outputs")
    bodies = extract_columns(problems, folder / "bodies.jsonl", case="task_id", reply="canonical_solution")
    commands = {
        "mmlu-pro, 12,032 replies": [*TRYOUTS, "score", "mmlu-pro", choices],
        "humaneval, 164 solutions": [*TRYOUTS, "score", "humaneval", bodies],
    }
    for rows in (10_000, 100_000):
        table, replies = folder / f"{rows}.csv", folder / f"{rows}.jsonl"
        table.write_text("id,prompt,expected\n" + "".join(f"{n},What is {n} plus 1?,{n + 1}\n" for n in range(rows)))
        replies.write_text("".join(f'{{"case": {n}, "reply": "It is {n + 1}."}}\n' for n in range(rows)))
        print(f"a table, {rows:,} replies: {measure([*TRYOUTS, 'score', table, replies], folder)}")
    if find_spec("human_eval"):
        samples = extract_columns(
            problems, folder / "samples.jsonl", task_id="task_id", completion="canonical_solution"
        )
        commands["the human-eval package"] = [sys.executable, "-c", HUMAN_EVAL, samples, problems]
    timings = {name: partial(measure, argv, folder, TRYOUTS_DATA=str(DATA)) for name, argv in commands.items()}
    for name, cost in in_turns(timings, ROUNDS).items():
        print(f"{name}: {cost}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(name))
