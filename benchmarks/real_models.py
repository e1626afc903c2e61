"""The time from the command to the result on real models, beside lm-eval on the same llama-server, cases and cap.

python benchmarks/real_models.py --lm-eval PATH

PATH is the command of `pip install 'lm-eval[api]'`, in a venv of its own. tryouts starts the server itself, and that
counts in its time. lm-eval gets one that has loaded, with llama.cpp's default slots, and sends 4 requests at once.
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from harness import SHARED, TRYOUTS, Cost, in_turns, measure

import tryouts
from tryouts.demo.models import smollm2
from tryouts.models.launch import free_port
from tryouts.models.llama.programs import require_llama
from tryouts.tasks.sampling import sample

MODELS = {"135M": "Q4_0", "360M": "Q4_0", "1.7B": "Q4_K_M"}
CASES, CAP, LM_EVAL_CAP = 40, 2048, 256
LM_EVAL_TASK = """\
task: sample
dataset_path: json
dataset_kwargs: {{data_files: {{test: sample.jsonl}}}}
test_split: test
output_type: generate_until
doc_to_text: prompt
doc_to_target: expected
generation_kwargs: {{until: [], temperature: 0, max_gen_toks: {cap}}}
metric_list: [{{metric: exact_match}}]
"""


@contextmanager
def serving(model: Path) -> Iterator[str]:
    url = f"http://127.0.0.1:{(port := free_port())}"
    command = [*require_llama("server"), "-m", model, "-c", "32768", "--port", str(port)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            while server.poll() is None:
                with suppress(OSError), urllib.request.urlopen(f"{url}/health"):
                    break
                time.sleep(0.1)
            yield url
        finally:
            server.terminate()


def measure_lm_eval(program: str, model: Path, cap: int, cases: list[tryouts.Case], work: Path) -> Cost:
    folder = Path(tempfile.mkdtemp(dir=work, prefix=f"lm-eval-{model.stem}-{cap}-"))
    rows = (json.dumps({"prompt": case.prompt, "expected": case.expected}) + "\n" for case in cases)
    (folder / "sample.jsonl").write_text("".join(rows))
    (folder / "sample.yaml").write_text(LM_EVAL_TASK.format(cap=cap))
    with serving(model) as url:
        server = f"model=m,base_url={url}/v1/chat/completions,num_concurrent=4,max_length=8192,timeout=3600"
        arguments = "--model local-chat-completions --apply_chat_template --include_path . --tasks sample --log_samples"
        command = [program, *arguments.split(), "--model_args", server, "--output_path", "results"]
        cost = measure(command, folder, HF_HUB_OFFLINE="1", HF_HOME=f"{folder}/hub")
    # Its replies are graded as ours are, to show that stopping loops costs no points.
    logged = [json.loads(line) for line in next(folder.rglob("samples_*.jsonl")).read_text().splitlines()]
    scores = [tryouts.grade(cases[row["doc_id"]], tryouts.Attempt(reply=row["resps"][0][0])).value for row in logged]
    print(f"  lm-eval: {cost.wall_s:.0f} s, {sum(scores):.0f} of {len(scores)} right", flush=True)
    return cost


def measure_tryouts(command: list[object], work: Path) -> Cost:
    store = tempfile.mkdtemp(dir=work, prefix=f"tryouts-{command[0]}-")
    cost = measure([*TRYOUTS, *command, "--tasks", "gsm8k", "--store", store])
    for summary in tryouts.summaries(store):
        right = f"{summary.score.mean * summary.attempts:.0f} of {summary.attempts} right"
        print(f"  tryouts: {cost.wall_s:.0f} s, {summary.candidate} {right}, {summary.statuses}", flush=True)
    return cost


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lm-eval", required=True)
    parser.add_argument("--tries", type=int, default=1, help="of each command; the median is shown")
    parser.add_argument("--keep", type=Path, help="a folder to keep both tools' results in")
    options = parser.parse_args()
    os.environ.setdefault("TRYOUTS_DATA", str(SHARED / "datasets"))
    task = tryouts.Catalog().load("gsm8k")
    cases, models = [*sample(task, 0, CASES)], {size: smollm2(size, quant) for size, quant in MODELS.items()}
    with tempfile.TemporaryDirectory() as scratch:
        work, whole_run_s = options.keep or Path(scratch), 0.0
        for size, cap in [*((size, CAP) for size in MODELS), ("360M", LM_EVAL_CAP), ("1.7B", LM_EVAL_CAP)]:
            timings = {
                "tryouts": partial(measure_tryouts, ["run", models[size], "--limit", CASES, "--max-tokens", cap], work),
                "lm-eval": partial(measure_lm_eval, options.lm_eval, models[size], cap, cases, work),
            }
            our_s, their_s = (cost.wall_s for cost in in_turns(timings, options.tries).values())
            print(f"{size} at {cap}: tryouts {our_s:.0f} s, lm-eval {their_s:.0f} s, {our_s / their_s:.2f} of its time")
            whole_run_s += their_s / CASES * len(task.cases) if cap == CAP else 0
        race = partial(measure_tryouts, ["pick", *models.values(), "--max-tokens", CAP], work)
        pick_s = in_turns({"pick": race}, options.tries)["pick"].wall_s
        print(f"pick: {pick_s:.0f} s; lm-eval's whole run: {whole_run_s:.0f} s, {whole_run_s / pick_s:.0f} times that")


if __name__ == "__main__":
    main()
