"""Stores of made-up results, written without a server."""

import random

from tryouts import Attempt, Call, Candidate, Case, Catalog, Message, Score, Settings, Suite, Task
from tryouts.records import ServerInfo
from tryouts.records.machine import Footprint, Machine, Memory
from tryouts.store.candidates import add_candidate
from tryouts.store.database import open_store
from tryouts.store.runs import Condition, RunInfo, add_attempt, finish_runs, open_run, update_run_info
from tryouts.store.tasks import add_cases, add_suite, add_task

FAMILIES = ("alder", "birch", "cedar", "elm", "fir")
QUANTS = ("Q8_0", "Q6_K", "Q4_K_M", "Q3_K_M", "Q2_K")
MACHINES = [Machine(system="Linux", cpu=cpu, cores=8, ram_bytes=2**35) for cpu in ("Desktop", "Laptop")]
FAILURES = ("logic_error", "logic_error", "syntax_error", "missed_constraint", "hallucinated_api", "type_error")


def enter(db, name, *, runtime="llama.cpp", model=None, quant=None, **fields):
    served = ServerInfo(runtime=runtime, model=model or name, quant=quant, context=32768, thinks=True)
    return add_candidate(db, Candidate(source="/home/someone/m", name=name, served=served, **fields), name, name)


def pose(db, name, cases, *, version="1", source=None, grading=""):
    """`cases` are cases, or how many to make up. Returns the stored task and its cases."""
    if isinstance(cases, int):
        cases = [ask(str(n), f"What is {n} + {n}? Reply with the number alone.", str(2 * n)) for n in range(cases)]
    task = Task(id=name, version=version, source=source or f"{name}.csv", cases=cases)
    return (id := add_task(db, task)), add_cases(db, id, task, cases, lambda _: grading)


def ask(id, prompt, expected="", **fields):
    return Case(id=id, messages=(Message("user", prompt),), expected=expected, **fields)


def record(db, candidate, posed, results, *, circumstances=None):
    """`results` has, for each case, a value, a pair of attempt and score, or a list of those for its repeats."""
    run = open_run(db, candidate, posed[0])
    update_run_info(db, run.id, circumstances or RunInfo())
    for case, repeats in zip(posed[1], results, strict=False):
        for repeat, result in enumerate(repeats if isinstance(repeats, list) else [repeats]):
            add_attempt(db, run, case, repeat, *(result if isinstance(result, tuple) else answered(result)))
    finish_runs(db, [run])


def answered(value, reply=None, *, tps=50.0, failure="logic_error", streams=1, prompt_tokens=30, **fields):
    wait = prompt_tokens / tps / 20
    timing = {"wall_s": wait + 40 / tps, "first_token_s": wait, "last_token_s": wait + 40 / tps, "chunks": 41}
    call = Call(**timing, prompt_tokens=prompt_tokens, cached_tokens=0, output_tokens=41, concurrency=streams)
    attempt = Attempt(reply=reply or "Adding the two gives a sum. " * 6, calls=(call,), wall_s=call.wall_s, **fields)
    if value is None:
        return attempt, Score(None, "the server failed", status="error")
    lost = {"reason": "the answer is not the sum", "failure": failure} if value < 1 else {}
    return attempt, Score(value, status=attempt.status, **lost)


def fill(store, *, candidates, tasks=8, cases=20, extras=False):
    """Fill a store with random results, on the tasks of `core` first. `extras` adds the needle task and timings."""
    rng, core = random.Random(0), Catalog().suite("core")
    names = [*core.tasks, *(f"table-{n}" for n in range(tasks))][:tasks]
    with open_store(store, create=True) as db:
        db.execute("PRAGMA synchronous = OFF")
        posed = [pose(db, name, cases, source=name if name in core.tasks else None) for name in names]
        add_suite(
            db, Suite(id="mine", title="The first three", tasks=dict(zip(names, (0.5, 0.25, 0.25), strict=False)))
        )
        for n in range(candidates):
            family, size, quant = FAMILIES[n % 5], 4 << (n // 5 % 4), QUANTS[(n // 20 * 2 + n % 2 * 2) % 5]
            settings = Settings(temperature=n % 2 * 0.7, thinking=n % 3 == 0, reasoning_budget=None if n % 3 else 4096)
            served = {"runtime": ("llama.cpp", "ollama", "mlx")[n % 3], "model": f"{family}-{size}b", "quant": quant}
            id = enter(db, f"{family}-{size}b-{quant}", family=family, settings=settings, **served)
            skill, tps = 0.62 - 0.17 * (n % 5) ** 0.6 + size / 100, rng.uniform(400, 700) / size
            ram = Memory(*[int(size * rng.uniform(0.5e9, 1.1e9))] * 2)
            where = {"machine": MACHINES[n % 2], "footprint": Footprint(ram=ram)}
            for index, task in enumerate(posed):
                chance = skill + rng.uniform(-0.12, 0.12) + 0.04 * (index % 5 - 2)
                results = [_made_up(rng, chance, tps, partial=index % 4 == 0) for _ in range(cases)]
                record(db, id, task, results, circumstances=RunInfo(**where))
            if extras:
                _needles_and_timings(db, id, rng, tps, where)


def _made_up(rng, chance, tps, *, partial):
    if rng.random() < 0.03:
        return answered(0.0, tps=tps, status="cut_off", max_tokens=512, failure="oververbose_output")
    value = min(1.0, max(0.0, round(rng.gauss(chance, 0.3), 2))) if partial else float(rng.random() < chance)
    return answered(value, tps=tps, failure=rng.choice(FAILURES))


def _needles_and_timings(db, id, rng, tps, where):
    places = [(1024 << n, position) for n in range(6) for position in (0, 50, 100)]
    hidden = [
        ask(f"s0-{n}-{at}-0", f"Find code {n}-{at}.", tags=(f"length:{n}", f"position:{at}%")) for n, at in places
    ]
    needle = pose(db, "needle", hidden, source="needle")
    record(db, id, needle, [answered(float(rng.random() * 40000 > n), tps=tps) for n, _ in places])
    sweep = pose(db, "runtime-sweep", [ask("short", "Write.")], source="runtime-sweep")
    for depth, streams in ((0, 1), (2048, 1), (8192, 1), (0, 2), (0, 4)):
        condition = Condition(prompt="short", depth=depth, cache="cold", concurrency=streams)
        rate = tps / (1 + depth / 20000) / streams**0.4
        attempt, _ = answered(1, tps=rate, streams=streams, prompt_tokens=64 + depth, solver={"new_tokens": 64 + depth})
        results = [[(attempt, Score(None, status="completed"))] * streams]
        record(db, id, sweep, results, circumstances=RunInfo(condition=condition, **where))
