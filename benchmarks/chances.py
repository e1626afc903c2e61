"""How many cases a verdict between quants of SmolLM2-360M needs: by chance, by greedy and by sampled replies.

python benchmarks/chances.py collect FOLDER [--quants Q8_0 Q4_K_M Q4_0] [--seconds 280]
python benchmarks/chances.py resample FOLDER

`collect` scores each case once by each measure, and goes on from what FOLDER holds. `resample` draws tables from that.
"""

import argparse
import asyncio
import csv
import gzip
import itertools
import json
import sys
import time
from pathlib import Path

import numpy as np
from harness import SHARED
from msgspec.structs import replace

from tryouts import Candidate, Catalog, Settings
from tryouts.checks.grading import grade
from tryouts.demo.models import smollm2
from tryouts.executor import ExecutorOptions, open_executor
from tryouts.machine.slots import Demand
from tryouts.models.candidates import resolve
from tryouts.stats.verdicts import PairTest
from tryouts.tasks.sampling import sample

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests/support"))
from simulation import task_scores

CASES, DRAWS, MARGIN = 200, 200, 0.02
SIZES = np.geomspace(20, 40_000, 56).round().astype(int).tolist()
TOPICS = {
    "age_limit": "age",
    "card_arrival": "delivery",
    "card_delivery_estimate": "delivery",
    "exchange_rate": "exchange",
    "request_refund": "refund",
}
# Each task's question, and its solved examples.
PROMPTS = {
    "sst2": (
        "Review: {}\nWas the critic's opinion positive or negative?",
        {
            "warm , funny and wise": "positive",
            "a dull , lifeless mess": "negative",
            "it never finds a reason to exist": "negative",
            "a small gem with a big heart": "positive",
            "the cast makes it well worth seeing": "positive",
            "too long , and the jokes fall flat": "negative",
        },
    ),
    "banking": (
        "Message: {}\nIs this message about age, delivery, exchange or refund?",
        {
            "Can my son of 15 open an account?": "age",
            "I want my money back for this order.": "refund",
            "My new card has not come yet.": "delivery",
            "How many euros do I get for a pound?": "exchange",
            "Please refund what I bought.": "refund",
            "Which rate do you use for dollars?": "exchange",
            "Am I old enough to join?": "age",
            "When will the card reach me?": "delivery",
            "Is there a fee in your currency rates?": "exchange",
            "Can I track the card that you sent?": "delivery",
            "I would like to return an item and be repaid.": "refund",
            "Do I have to be 18?": "age",
        },
    ),
}


def write_table(task: str, folder: Path) -> Path:
    if task == "sst2":
        rows = map(
            json.loads, gzip.decompress((SHARED / "datasets/sst2/validation.jsonl.gz").read_bytes()).splitlines()
        )
        pairs = [(row["sentence"], ("negative", "positive")[row["label"]]) for row in rows]
    else:
        rows = csv.DictReader((SHARED / "datasets/banking77/test.csv").read_text().splitlines(keepends=True))
        pairs = [(row["text"], TOPICS[row["category"]]) for row in rows if row["category"] in TOPICS]
    path = folder / f"{task}.jsonl"
    path.write_text("".join(f"{json.dumps({'prompt': text.strip(), 'expected': label})}\n" for text, label in pairs))
    return path


def template(task: str) -> str:
    question, examples = PROMPTS[task]
    turns = [turn for text, label in examples.items() for turn in (question.format(text), label)]
    roles = itertools.cycle(["user", "assistant"])
    return json.dumps([{"role": next(roles), "content": turn} for turn in (*turns, question.format("{{prompt}}"))])


async def collect(task: str, quant: str, folder: Path, due: float) -> None:
    """Ask each case in all ways before the next, so that the server reads its prompt once."""
    table, path = write_table(task, folder), folder / f"{task}-{quant}.scores"
    sampled, by_chance = Catalog().load(table), Catalog().load(f"{table}:measure=chance")
    greedy = replace(sampled, source="greedy", defaults=Settings(temperature=0))
    done = len(path.read_text().splitlines()) if path.exists() else 0
    left = [*enumerate(zip(sample(sampled, 0, CASES), sample(by_chance, 0, CASES), strict=True))][done:]
    if not left or time.monotonic() > due:
        return
    settings = Settings(prompt=template(task), max_tokens=8, context=1024, slots=1)
    [source] = resolve([Candidate(source=str(smollm2("360M", quant)), settings=settings)])
    async with open_executor(source, ExecutorOptions(Demand(at_once=1)), "") as executor:
        for each in (sampled, greedy, by_chance):
            assert not (reason := await executor.prepare(each, each.cases)), reason
        for n, (case, twin) in itertools.takewhile(lambda _: time.monotonic() < due, left):
            ways = {"greedy": (greedy, case, 0), "chance": (by_chance, twin, 0)}
            ways |= {"sampled": (sampled, case, 2 * n), "other seed": (sampled, case, 2 * n + 1)}
            attempts = {name: await executor.solve(*way) for name, way in ways.items()}
            scores = {name: grade(ways[name][1], attempt).value or 0 for name, attempt in attempts.items()}
            with path.open("a") as file:
                print(json.dumps(scores | {"replies": [attempt.reply for attempt in attempts.values()]}), file=file)


def verdict(scores: np.ndarray) -> str | None:
    """Return what `compare` says of a table of this size."""
    tables = [task_scores(scores, planned=scores.shape[1])]
    a, b = PairTest(tables, None, 0, 1), PairTest(tables, None, 1, 0)
    return "a" if a.shows(0) else "b" if b.shows(0) else "same" if a.shows(-MARGIN) and b.shows(-MARGIN) else None


def draw(rng: np.random.Generator, scores: np.ndarray, size: int, *, as_equals: bool = False) -> np.ndarray:
    """Draw a table of the cases. `as_equals` swaps the two scores of each at random, which leaves only the noise."""
    table = scores[:, rng.integers(scores.shape[1], size=size)]
    return np.where(as_equals & (rng.random(size) < 0.5), table[::-1], table)


def cases_needed(rng: np.random.Generator, scores: np.ndarray, *, as_equals: bool) -> int:
    """Return the size of table at which half the draws get a verdict, found by bisection."""
    low, high = 0, len(SIZES) - 1
    while low < high:
        middle = (low + high) // 2
        decided = sum(bool(verdict(draw(rng, scores, SIZES[middle], as_equals=as_equals))) for _ in range(DRAWS))
        low, high = (low, middle) if 2 * decided >= DRAWS else (middle + 1, high)
    return SIZES[low]


def resample(task: str, quants: tuple[str, str], folder: Path) -> None:
    rng = np.random.default_rng(0)
    rows = [[*map(json.loads, (folder / f"{task}-{quant}.scores").read_text().splitlines())] for quant in quants]
    count = min(map(len, rows))
    own = {
        way: np.array([[row[way] for row in each[:count]] for each in rows]) for way in rows[0][0] if way != "replies"
    }
    first, second = own["sampled"], own["other seed"]
    measures = {"chance": own["chance"], "greedy": own["greedy"], "sampled": np.hstack([first, second])}
    measures["sampled, unequal seeds"] = np.hstack([[first[0], second[1]], [second[0], first[1]]])
    print(f"\n{task}, {' against '.join(quants)}, {count} cases")
    print(f"{'':<24}{'means':>14}{'SD of gap':>11}{'differ':>8}{'needed':>8}{'as equals':>11}{'false':>8}")
    for name, scores in measures.items():
        gaps, needed = scores[0] - scores[1], [cases_needed(rng, scores, as_equals=flag) for flag in (False, True)]
        false = np.mean([verdict(draw(rng, scores, 300, as_equals=True)) in ("a", "b") for _ in range(10 * DRAWS)])
        figures = f"{gaps.std():11.1%}{np.mean(abs(gaps) > 0.5):8.1%}{needed[0]:8,}{needed[1]:11,}{false:8.1%}"
        print(f"{name:<24}{scores[0].mean():7.1%}{scores[1].mean():7.1%}{figures}")
    drawn = rng.integers(count, size=(5 * DRAWS, count))
    leads = {name: np.sign((own[name][0] - own[name][1])[drawn].sum(axis=1)) for name in own}
    verdicts = {name: [verdict(own[name][:, cases]) for cases in drawn] for name in ("chance", "greedy", "sampled")}
    for name in ("greedy", "sampled"):
        opposed = np.mean([{*pair} == {"a", "b"} for pair in zip(verdicts["chance"], verdicts[name], strict=True)])
        leader = np.mean(leads["chance"] * leads[name] < 0)
        print(f"Chance and {name}: another leader in {leader:.1%} of tables, and opposite verdicts in {opposed:.1%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=["collect", "resample"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--quants", nargs="+", default=["Q8_0", "Q4_K_M", "Q4_0"])
    parser.add_argument("--tasks", nargs="+", choices=PROMPTS, default=[*PROMPTS])
    parser.add_argument("--seconds", type=float, default=float("inf"), help="after which `collect` stops")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    due = time.monotonic() + options.seconds
    for task in options.tasks:
        for quant in options.quants if options.what == "collect" else ():
            asyncio.run(collect(task, quant, options.folder, due))
        for pair in itertools.combinations(options.quants, 2) if options.what == "resample" else ():
            resample(task, pair, options.folder)


if __name__ == "__main__":
    main()
