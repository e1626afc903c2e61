"""How long `tryouts bundle` and `tryouts import` take on 100,000 attempts, and how soon a bad bundle is refused."""

import random
import subprocess
import tempfile
import time
import zipfile
from functools import partial
from pathlib import Path

from harness import TRYOUTS, measure

from tryouts import Attempt, Call, Candidate, Catalog, grade
from tryouts.checks.grading import grading_digest
from tryouts.exchange.bundle import MANIFEST
from tryouts.records import ServerInfo
from tryouts.store.candidates import add_candidate
from tryouts.store.database import open_store, transaction
from tryouts.store.runs import add_attempt, open_run
from tryouts.store.tasks import add_cases, add_task

CANDIDATES, ATTEMPTS = 50, 100_000


def fill_store(store: Path) -> None:
    """Store replies of 40 random words to a built-in task, so that every one is scrubbed and regraded."""
    rng, task = random.Random(0), Catalog().load("capitals")
    words = ["".join(rng.choices("abcdefghijklmnopqrstuvwxyz", k=rng.randint(2, 8))) for _ in range(2000)]
    with open_store(store, create=True) as db, transaction(db):
        cases = add_cases(db, task_id := add_task(db, task), task, task.cases, partial(grading_digest, task))
        for name in map("model-{}".format, range(CANDIDATES)):
            candidate = Candidate(source=name, name=name, served=ServerInfo(runtime="none", model=name))
            run = open_run(db, add_candidate(db, candidate, name, name), task_id)
            for number in range(ATTEMPTS // CANDIDATES):
                repeat, place = divmod(number, len(cases))
                case, wall_s = cases[place], 1 + rng.random()
                call = Call(wall_s=wall_s, first_token_s=rng.random(), last_token_s=wall_s, chunks=40, output_tokens=40)
                reply = " ".join([*rng.choices(words, k=39), rng.choice([case.case.expected, "Atlantis"])])
                attempt = Attempt(reply=reply, calls=(call,), wall_s=wall_s)
                add_attempt(db, run, case, repeat, attempt, grade(case.case, attempt))


def write_zip_bomb(path: Path) -> None:
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as file, file.open(MANIFEST, "w") as member:
        for _ in range(1024):
            member.write(bytes(1 << 20))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        fill_store(Path(folder, ".tryouts"))
        cost = measure([*TRYOUTS, "bundle", "--out", "all.zip"], folder)
        print(f"bundle of {ATTEMPTS:,} attempts, {Path(folder, 'all.zip').stat().st_size / 1e6:.1f} MB: {cost}")
        for label in ("import", "import again"):
            print(f"{label}: {measure([*TRYOUTS, 'import', 'all.zip', '--store', 'theirs'], folder)}")
        write_zip_bomb(Path(folder, "bomb.zip"))
        began = time.perf_counter()
        refused = subprocess.run([*TRYOUTS, "import", "bomb.zip"], cwd=folder, capture_output=True)
        print(f"1 GB expansion: exit {refused.returncode} in {time.perf_counter() - began:.2f} s")
