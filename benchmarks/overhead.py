"""What a run itself costs, on a server that answers at once, beside lm-eval and Inspect.

python benchmarks/overhead.py --lm-eval PATH --inspect PATH

The paths are the commands of `pip install 'lm-eval[api]'` and `pip install inspect-ai openai`, each in its own venv.
"""

import argparse
import json
import tempfile
import urllib.request
from functools import partial
from pathlib import Path

from harness import TRYOUTS, Cost, in_turns, measure, reference_server, write_sums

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
INSPECT_TASK = """\
from inspect_ai import Task, task
from inspect_ai.dataset import FieldSpec, json_dataset
from inspect_ai.scorer import match


@task
def sums():
    return Task(json_dataset("sums.jsonl", FieldSpec(input="prompt", target="expected")), scorer=match(numeric=True))
"""
# Each is followed by the folder that its results go to.
ARGUMENTS = {
    "tryouts": "run {url} --tasks sums.jsonl --concurrency 8 --store",
    "lm-eval": "--model local-chat-completions --apply_chat_template --include_path . --tasks sums --log_samples "
    "--model_args model=reference,base_url={url}/chat/completions,num_concurrent=8 --output_path",
    "Inspect": "eval sums.py --model openai-api/local/reference --model-base-url {url} --max-connections 8 "
    "--display none --log-dir",
}


def measure_tool(tool: str, program: list[str], url: str, cases: int) -> Cost:
    with tempfile.TemporaryDirectory() as folder:
        write_sums(Path(folder, "sums.jsonl"), cases)
        Path(folder, "sums.yaml").write_text(LM_EVAL_TASK)
        Path(folder, "sums.py").write_text(INSPECT_TASK)
        environment = {"HF_HUB_OFFLINE": "1", "HF_HOME": f"{folder}/hub", "LOCAL_API_KEY": "none"}
        before = requests_served(url)
        found = measure([*program, *ARGUMENTS[tool].format(url=url).split(), "results"], folder, **environment)
        assert requests_served(url) - before >= cases, f"{tool} did not ask every question"
        return found


def requests_served(url: str) -> int:
    with urllib.request.urlopen(url.removesuffix("/v1") + "/stats") as response:
        return json.load(response)["requests"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lm-eval")
    parser.add_argument("--inspect")
    parser.add_argument("--tokens", default=64, help="in each reply")
    parser.add_argument("--tries", type=int, default=3, help="up to 1,000 cases; the median is shown")
    parser.add_argument("sizes", nargs="*", type=int, default=[1, 1_000, 10_000, 100_000])
    options = parser.parse_args()
    peers = {"lm-eval": options.lm_eval, "Inspect": options.inspect}
    tools = {"tryouts": TRYOUTS} | {name: [path] for name, path in peers.items() if path}
    with reference_server("--tokens", options.tokens, "--slots", 8) as url:
        for tool, program in tools.items():
            measure_tool(tool, program, url, 1)  # warms the bytecode caches
        for cases in options.sizes:
            timed = [tool for tool in tools if cases <= 10_000 or tool == "tryouts"]
            timings = {tool: partial(measure_tool, tool, tools[tool], url, cases) for tool in timed}
            for tool, found in in_turns(timings, options.tries if cases <= 1_000 else 1).items():
                print(f"{tool:<8} {cases:>7,} cases  {found}", flush=True)


if __name__ == "__main__":
    main()
