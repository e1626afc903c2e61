"""The likelihood tasks beside lm-eval's `hf` back end, on SmolLM2-135M-Instruct: agreement by case, and speed.

python benchmarks/likelihood.py agreement LM_EVAL FOLDER [--cases 500] [--candidates transformers F16]
python benchmarks/likelihood.py prompts LM_EVAL FOLDER
python benchmarks/likelihood.py speed LM_EVAL FOLDER

LM_EVAL is the `lm_eval` program, with torch and transformers. FOLDER keeps each side's results for the next time.
"""

import argparse
import gzip
import json
import os
import subprocess
import tempfile
from pathlib import Path

from harness import SHARED, TRYOUTS, in_turns, measure

import tryouts
from tryouts.demo.models import smollm2

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
# Each task's files without their split, the split that is here, and lm-eval's configuration.
TASKS = {
    "arc-easy": ("arc/easy_", "validation", "arc/arc_easy.yaml"),
    "arc-challenge": ("arc/challenge_", "validation", "arc/arc_challenge.yaml"),
    "piqa": ("piqa/", "validation", "piqa/piqa.yaml"),
    "winogrande": ("winogrande/", "validation", "winogrande/default.yaml"),
    "hellaswag": ("hellaswag/", "validation", "hellaswag/hellaswag.yaml"),
    "mmlu": ("mmlu/", "test", "mmlu/default/mmlu_{}.yaml"),
}


def read_rows(path: Path) -> list[dict]:
    return [json.loads(line) for line in gzip.decompress(path.read_bytes()).splitlines()]


def write_rows(path: Path, rows: list[dict]) -> str:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(gzip.compress("".join(f"{json.dumps(row)}\n" for row in rows).encode(), mtime=0))
    return str(path)


def prepare(task: str, options: argparse.Namespace, folder: Path, cases: int) -> list[str]:
    """Write evenly spaced rows of a task for both tools, and return the names of lm-eval's tasks for them."""
    stem, split, configuration = TASKS[task]
    rows = read_rows(options.data / f"{stem}{split}.jsonl.gz")
    chosen = sorted({n * len(rows) // cases for n in range(cases)})
    # Examples come from the training split. To compare prompts, the other rows can stand in for it.
    others, rows = [row for n, row in enumerate(rows) if n not in chosen] or rows, [rows[n] for n in chosen]
    pool_split, pool = ("dev", read_rows(options.data / "mmlu/dev.jsonl.gz")) if task == "mmlu" else ("train", others)
    write_rows(folder / f"{stem}{split}.jsonl.gz", rows)
    write_rows(folder / f"{stem}{pool_split}.jsonl.gz", pool)
    library, names = next(options.lm_eval.parents[1].glob("lib/*/site-packages/lm_eval/tasks")), []
    for subject in dict.fromkeys(row.get("subject", "") for row in rows):
        names.append(name := f"local_{task}_{subject}".replace("-", "_"))
        files = {
            part: write_rows(folder / f"{name}/{part}.jsonl.gz", [r for r in some if r.get("subject", "") == subject])
            for part, some in ((split, rows), (pool_split, pool))
        }
        files |= {"test": files[split]} if task.startswith("arc") else {}
        fields = {"include": str(library / configuration.format(subject)), "task": name, "tag": []}
        fields |= {"dataset_path": "json", "dataset_name": None, "dataset_kwargs": {"data_files": files}}
        (folder / f"{name}.yaml").write_text(json.dumps(fields))
    return names


def lm_eval_command(options: argparse.Namespace, folder: Path, names: list[str], *more: object) -> list[str]:
    where = ["--include_path", folder, "--tasks", ",".join(names), "--log_samples", "--output_path", folder / "out"]
    return [str(word) for word in (options.lm_eval, *where, *more)]


def hf(model_args: str, batch_size: int = 16) -> list[object]:
    return ["--model", "hf", "--model_args", model_args, "--device", "cpu", "--batch_size", batch_size]


def lm_eval_samples(options: argparse.Namespace, folder: Path, names: list[str], *more: object) -> list[dict]:
    """Return lm-eval's record of each case, in the order of the rows. It runs only if the folder has none."""
    if not any(folder.glob("out/*/samples_*")):
        subprocess.run(lm_eval_command(options, folder, names, *more), check=True, capture_output=True)
    files = (max(folder.glob(f"out/*/samples_{name}_2*")) for name in names)
    by_task = ([json.loads(line) for line in file.read_bytes().splitlines()] for file in files)
    return [sample for samples in by_task for sample in sorted(samples, key=lambda sample: sample["doc_id"])]


def agreement(options: argparse.Namespace) -> None:
    for task in options.tasks:
        os.environ["TRYOUTS_DATA"] = str(folder := options.folder / f"{task}-{options.cases}")
        names = prepare(task, options, folder, options.cases)
        theirs = lm_eval_samples(options, folder, names, *hf(f"pretrained={MODEL},dtype=float32"))
        for kind in options.candidates:
            name, is_gguf = f"{task}:split={TASKS[task][1]}", kind != "transformers"
            model, dtype = (smollm2("135M", kind), None) if is_gguf else (f"{kind}:{MODEL}", "float32")
            tryouts.run(model, name, store=(store := folder / kind), settings=tryouts.Settings(dtype=dtype))
            rows = {row.case: row for row in tryouts.rows(store=store)}
            ours = [rows[case.id] for case in tryouts.Catalog().load(name).cases]
            pairs = list(zip(ours, theirs, strict=True))
            same = sum(row.score == sample.get("acc_norm", sample["acc"]) for row, sample in pairs)
            gap = max(
                abs(float(line.split()[1]) - float(response[0]))
                for row, sample in pairs
                for line, response in zip(row.reply.splitlines(), sample["filtered_resps"], strict=True)
            )
            print(f"{task:<14} {kind:<13} {same} of {len(pairs)} scores agree; log-likelihoods within {gap:.3f}")


def prompts(options: argparse.Namespace) -> None:
    for task, shots in ((task, shots) for task in options.tasks for shots in (0, 5)):
        os.environ["TRYOUTS_DATA"] = str(folder := options.folder / f"{task}-prompts-{shots}")
        names = prepare(task, options, folder, options.cases)
        samples = lm_eval_samples(options, folder, names, "--model", "dummy", "--num_fewshot", shots)
        theirs = [[(pair["arg_0"], pair["arg_1"]) for pair in sample["arguments"].values()] for sample in samples]
        cases = tryouts.Catalog().load(f"{task}:split={TASKS[task][1]},shots={shots}").cases
        ours = [[(each.context or case.prompt, each.text) for each in case.continuations] for case in cases]
        same = sum(own == other for own, other in zip(ours, theirs, strict=True))
        print(f"{task:<14} {shots} shots: {same} of {len(ours)} cases have the same requests", flush=True)


def speed(options: argparse.Namespace) -> None:
    """Time both whole commands on one Q8_0 file. lm-eval reads it through Transformers, which dequantises it."""
    task, gguf = options.tasks[0], smollm2("135M", "Q8_0")
    names = prepare(task, options, folder := options.folder / f"{task}-speed-{options.cases}", options.cases)

    def ours():
        with tempfile.TemporaryDirectory() as empty:
            command = [*TRYOUTS, "run", gguf, "--tasks", f"{task}:split={TASKS[task][1]}"]
            return measure(command, empty, TRYOUTS_DATA=str(folder))

    def theirs(dtype: str):
        model = f"pretrained={gguf.parent},gguf_file={gguf.name},tokenizer={MODEL},dtype={dtype}"
        return lambda: measure(lm_eval_command(options, folder, names, *hf(model)))

    timings = {"tryouts": ours} | {f"lm-eval, {dtype}": theirs(dtype) for dtype in options.dtypes}
    for name, cost in in_turns(timings, options.rounds).items():
        print(f"{name:<18} {cost}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=["agreement", "prompts", "speed"])
    parser.add_argument("lm_eval", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--data", type=Path, default=SHARED / "datasets")
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=[task for task in TASKS if task != "hellaswag"])
    parser.add_argument("--cases", type=int, default=500)
    parser.add_argument("--candidates", nargs="*", default=["transformers", "F16"])
    parser.add_argument("--dtypes", nargs="*", default=["float32", "bfloat16"], help="of lm-eval, for speed")
    parser.add_argument("--rounds", type=int, default=1)
    options = parser.parse_args()
    {"agreement": agreement, "prompts": prompts, "speed": speed}[options.what](options)


if __name__ == "__main__":
    main()
