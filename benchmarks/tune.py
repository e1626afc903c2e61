"""`tryouts tune` on real models, beside an exhaustive grid and llama-optimus. Each step adds to FOLDER/MODEL.json.

python benchmarks/tune.py FOLDER MODEL.gguf grid [--for 200]      # again until it says that it is done
python benchmarks/tune.py FOLDER MODEL.gguf tune                  # with a quarter of the grid's time
python benchmarks/tune.py FOLDER MODEL.gguf optimus PROGRAM FOLDER_OF_LLAMA_BENCH [ITS OPTIONS]
python benchmarks/tune.py FOLDER MODEL.gguf final [--for 200]     # the winners, in turns, on cases that none has seen
"""

import argparse
import json
import os
import re
import subprocess
import time
from itertools import chain, product
from pathlib import Path
from random import Random

import msgspec

import tryouts
from tryouts.records.tuning import Trial
from tryouts.runner.job import open_job
from tryouts.runner.tuning.trials import Trials
from tryouts.runner.tuning.tuner import questions_of
from tryouts.stats.search import speedup
from tryouts.tasks.timed import for_timing
from tryouts.util.processes import stop_descendants

SETTINGS = tryouts.Settings(context=2048, temperature=0, max_tokens=96)
LOOKUP = "--spec-type ngram-simple --spec-ngram-simple-size-n {} --spec-ngram-simple-size-m {}"
POOL = "--spec-type ngram-mod --spec-ngram-mod-n-match 12 --spec-ngram-mod-n-min 4 --spec-ngram-mod-n-max 32"
AXES = [
    ["", LOOKUP.format(2, 8), LOOKUP.format(3, 16), LOOKUP.format(4, 32), POOL],
    ["", "--threads 1"],
    ["", "--flash-attn off"],
    ["", "--no-repack"],
]
GRID = [" ".join(filter(None, values)) for values in product(*AXES)]
FINAL_CASES, FINAL_ROUNDS = 2, 3
WORDS = [
    ["Anna", "Boris", "Chen", "Dalia", "Emil", "Farah", "Gita", "Hugo"],
    ["lamps", "chairs", "kettles", "blankets", "mirrors", "clocks", "rugs"],
    ["Leeds", "Porto", "Ghent", "Turin", "Malmo", "Graz"],
    ["Monday", "Tuesday", "Thursday", "Friday"],
]


def write_copying_task(path: Path) -> None:
    """Write notes with one misspelt word, which the model is to give back corrected."""
    random = Random(0)
    with path.open("w") as file:
        for _ in range(100):
            name, goods, town, day = map(random.choice, WORDS)
            count, order = random.randint(3, 90), random.randint(100, 999)
            sentences = [
                f"{name} ordered {count} {goods} for the shop in {town}.",
                f"The parcel was recieved late on {day}, and one box was wet.",
                f"A new invoice for order {order} went out the same week.",
            ]
            random.shuffle(sentences)
            prompt = f"Correct the spelling. Reply with the corrected text only.\n\n{' '.join(sentences)}"
            print(json.dumps({"prompt": prompt}), file=file)


def time_flags(model: Path, task: Path, flags: str, start: int, cases: int) -> dict:
    with open_job(model, task, {"settings": SETTINGS, "budget_s": 600, "store": task.parent}) as job:
        questions = questions_of(job, [for_timing(job.tasks[0], "warm")])[start : start + cases]
        return msgspec.to_builtins(Trials(job, job.sources[0], None).run((*flags.split(),), questions, SETTINGS))


def joined(trials: list[dict]) -> Trial:
    return Trial((), (*chain.from_iterable(msgspec.convert(trial, Trial).replies for trial in trials),))


def ranked(grid: dict) -> list[tuple[float, str]]:
    return sorted(
        ((speedup(joined([grid[""]]), joined([trial])), flags) for flags, trial in grid.items()), reverse=True
    )


def run_optimus(model: Path, program: str, folder: str, *options: str) -> dict:
    """Its time ends where it prints its choice, before the comparison that it then runs."""
    command, began = [program, "--llama-bin", folder, "--model", model, *options], time.monotonic()
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, text=True, env=os.environ | {"PYTHONUNBUFFERED": "1"}
    ) as process:
        line = next(line for line in process.stdout if "$LLAMA_BIN/llama-server" in line)
        seconds = time.monotonic() - began
        stop_descendants()
    flags = re.sub(r"--flash-attn\s*$", "--flash-attn on", line.partition("$MODEL")[2].replace('"', "")).strip()
    return {"flags": " ".join(flags.split()), "seconds": seconds, "options": options}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("model", type=Path)
    parser.add_argument("step", choices=["grid", "tune", "optimus", "final"])
    parser.add_argument("--for", dest="seconds", type=float, default=200, help="stop after about so many seconds")
    parser.add_argument("--cases", type=int, default=3, help="for each point of the grid")
    options, rest = parser.parse_known_args()
    model, folder, due = options.model.absolute(), options.folder.absolute(), time.monotonic() + options.seconds
    folder.mkdir(exist_ok=True)
    os.chdir(folder)  # `tune` saves its choice in the working folder
    write_copying_task(task := folder / "copying.jsonl")
    path = folder / f"{model.stem}.json"
    found = json.loads(path.read_text()) if path.exists() else {"grid": {}, "final": {}}
    grid, final = found["grid"], found["final"]
    if options.step == "grid":
        for flags in Random(0).sample(GRID, len(GRID)):
            if flags not in grid and time.monotonic() < due:
                if not (trial := time_flags(model, task, flags, 0, options.cases)).get("was_disturbed"):
                    grid[flags] = trial
                path.write_text(json.dumps(found))
    grid_s = sum(trial["seconds"] for trial in grid.values())
    print(f"The grid has {len(grid)} of {len(GRID)} points, in {grid_s:.0f} s.")
    if options.step == "tune":
        began = time.monotonic()
        tuning = tryouts.tune(model, task, budget_s=grid_s / 4 - 1, settings=SETTINGS, store=folder, fresh=True)
        found["tune"] = {"flags": " ".join(tuning.flags), "seconds": time.monotonic() - began, "claims": tuning.speedup}
        print(tuning)
    elif options.step == "optimus":
        found["optimus"] = run_optimus(model, *rest)
    elif options.step == "final":
        tuners = ("tune", "optimus")
        chosen = {"defaults": "", "grid": ranked(grid)[0][1]} | {name: found[name]["flags"] for name in tuners}
        for number in range(FINAL_ROUNDS):
            for flags in Random(number).sample(distinct := [*dict.fromkeys(chosen.values())], len(distinct)):
                if len(final.setdefault(flags, [])) == number and time.monotonic() < due:
                    trial = time_flags(model, task, flags, 80 + number * FINAL_CASES, FINAL_CASES)
                    final[flags] += [] if trial.get("was_disturbed") else [trial]
        for name, flags in chosen.items():
            seconds = found[name]["seconds"] if name in tuners else grid_s * (name == "grid")
            print(f"{name:8} {speedup(joined(final['']), joined(final[flags])):.2f} in {seconds:3.0f} s: {flags}")
    path.write_text(json.dumps(found))


if __name__ == "__main__":
    main()
