"""What a run itself costs, on a server that answers at once, beside lm-eval.

python benchmarks/overhead.py --lm-eval PATH      where PATH is the lm_eval of `pip install 'lm-eval[api]'`
"""

import argparse
import json
import tempfile
from pathlib import Path

from harness import TRYOUTS, Cost, measure, reference_server, typical

LM_EVAL_TASK = """\
task: sums
dataset_path: json
dataset_kwargs: {data_files: {test: sums.jsonl}}
test_split: test
output_type: generate_until
doc_to_text: "{{prompt}}"
doc_to_target: "{{expected}}"
generation_kwargs: {until: [], max_gen_toks: 256}
metric_list: [{metric: exact_match}]
"""


def costs(url: str, cases: int, lm_eval: str | None, tries: int) -> dict[str, Cost]:
    with tempfile.TemporaryDirectory() as folder:
        with Path(folder, "sums.jsonl").open("w") as file:
            for n in range(cases):
                prompt = f"A depot holds {n} crates and receives {n % 97} more. How many crates does it hold now?"
                print(json.dumps({"prompt": prompt, "expected": str(n + n % 97)}), file=file)
        Path(folder, "sums.yaml").write_text(LM_EVAL_TASK)
        run = [*TRYOUTS, "run", url, "--tasks", "sums.jsonl", "--concurrency", 8, "--store"]
        commands = {"tryouts": lambda n: [*run, f"store-{n}"]}
        if lm_eval:
            model = f"model=reference,base_url={url}/chat/completions,num_concurrent=8"
            theirs = [lm_eval, "--model", "local-chat-completions", "--model_args", model, "--apply_chat_template"]
            commands["lm-eval"] = lambda n: [
                *theirs,
                "--include_path",
                ".",
                "--tasks",
                "sums",
                "--log_samples",
                "--output_path",
                n,
            ]
        offline = {"HF_HUB_OFFLINE": "1", "HF_HOME": f"{folder}/hub"}
        return {
            name: typical([measure(command(n), folder, **offline) for n in range(tries)])
            for name, command in commands.items()
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lm-eval")
    parser.add_argument("--tokens", default=64, help="in each reply")
    parser.add_argument("--tries", type=int, default=3, help="the median is shown")
    parser.add_argument("sizes", nargs="*", type=int, default=[1, 1_000, 10_000, 100_000])
    options = parser.parse_args()
    with reference_server("--tokens", options.tokens) as url:
        costs(url, 1, options.lm_eval, 1)  # warms the bytecode caches
        for cases in options.sizes:
            large = cases > 10_000
            for name, cost in costs(
                url, cases, None if large else options.lm_eval, 1 if large else options.tries
            ).items():
                print(f"{cases:>7,} Cases  {name:<8} {cost}", flush=True)


if __name__ == "__main__":
    main()
