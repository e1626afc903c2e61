"""How long `tryouts compare` takes on a store of a million attempts."""

import random
import tempfile

from harness import TRYOUTS, measure, typical

from tryouts import Attempt, Call, Candidate, Case, Message, Score, Task
from tryouts.records import ServerInfo
from tryouts.store.candidates import add_candidate
from tryouts.store.database import open_store
from tryouts.store.runs import add_attempt, open_run
from tryouts.store.tasks import add_cases, add_task

CASES = 500_000


def fill_store(store: str) -> None:
    rng = random.Random(0)
    cases = [Case(id=str(n), messages=(Message("user", f"Question {n}? " * 8),), expected="1") for n in range(CASES)]
    call = Call(wall_s=1, first_token_s=0.1, last_token_s=1, chunks=40, prompt_tokens=30, output_tokens=40)
    attempt = Attempt(reply="word " * 40, calls=(call,), wall_s=1)
    with open_store(store, create=True) as db:
        db.execute("PRAGMA synchronous = OFF")
        task = Task(id="large", source="large", cases=cases)
        stored = add_cases(db, task_id := add_task(db, task), task, cases, lambda _: "")
        for name, skill in (("a", 0.7), ("b", 0.69)):
            candidate = Candidate(source=name, name=name, served=ServerInfo(runtime="none", model=name))
            run = open_run(db, add_candidate(db, candidate, name, name), task_id)
            for case in stored:
                add_attempt(db, run, case, 0, attempt, Score(float(rng.random() < skill), status="completed"))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        fill_store(folder)
        command = [*TRYOUTS, "compare", "a", "b", "--store", folder]
        print(f"{2 * CASES:,} attempts: {typical([measure(command) for _ in range(3)])}")
