"""Write a store and a bundle that every later version must still read, and what it must find in them.

Run it once for each release. Every table, column and field is given a value. The fixtures of earlier releases are
never written again.
"""

import shutil
import sqlite3
import tempfile
from contextlib import closing
from importlib.metadata import version
from itertools import count
from pathlib import Path

import msgspec
from msgspec import inspect
from scripted import Scripted, prompt_of, stream

import tryouts
from tryouts import Attempt, Candidate, Case, Figure, Message, Score, Suite, Task
from tryouts.records.attempt import Doubt
from tryouts.records.conversation import Image, Text
from tryouts.records.question import Question
from tryouts.store.candidates import add_candidate, stored_candidates
from tryouts.store.database import FILE, open_store
from tryouts.store.figures import save_figures
from tryouts.store.judgements import Judgement, add_judgement, judgements, mark_drawn, open_replies
from tryouts.store.runs import (
    RunInfo,
    RunOptions,
    add_attempt,
    finish_runs,
    open_run,
    read_run_infos,
    set_run_options,
    update_run_info,
)
from tryouts.store.tasks import add_cases, add_suite, add_task, read_cases, stored_suites

FOLDER = Path(__file__).parents[1] / "fixtures" / "exchange"
NEVER_STORED = dict.fromkeys(("check", "data", "reference", "workspace", "variables"))


def full(kind, **given):
    """A record with a value of its own in each field, so that a field which is added later is covered too."""
    numbers = count(2)

    def value(shape, name):
        match shape:
            case inspect.Metadata():
                return value(shape.type, name)
            case inspect.UnionType():
                return value(shape.types[0], name)
            case inspect.StructType():
                own = given if shape.cls is kind else {}
                fields = (each for each in shape.fields if each.name not in own)
                return shape.cls(**{each.name: value(each.type, each.name) for each in fields} | own)
            case inspect.VarTupleType():
                return (value(shape.item_type, name),)
            case inspect.DictType():
                return {f"{name}-name": value(shape.value_type, name)}
            case inspect.LiteralType():
                return shape.values[-1]
            case inspect.BoolType():
                return True
            case inspect.IntType():
                return next(numbers)
            case inspect.FloatType():
                return next(numbers) / 128
        return f"its-{name}"

    return value(inspect.type_info(kind), "")


def record_everything(store):
    messages = (Message("system", "Be brief."), Message("assistant", "Hello."), Message("user", "Write a poem."))
    cases = [full(Case, id=id, messages=messages, **NEVER_STORED) for id in ("graded", "judged", "retired")]
    cases[1] = msgspec.structs.replace(cases[1], logged=None)  # or half credit would not be on offer
    parts = (Text("Write a poem."), Image("https://example.invalid/rose.png", {"detail": "low"}))  # never loaded
    cases[2] = msgspec.structs.replace(cases[2], messages=(*messages[:2], Message("user", parts)), follow_ups=())
    task = Task(id="poems", version="3", title="Poems", source="/tasks/poems.csv", cases=cases, seed=7)
    with open_store(store) as db:
        id = add_task(db, task)
        stored = add_cases(db, id, task, cases, lambda _: "its-grading")
        add_suite(db, full(Suite, id="verse", tasks={"poems": 1.0}))
        run = open_run(db, add_candidate(db, full(Candidate, name="full"), "f" * 16, "its-recipe"), id)
        set_run_options(db, run, RunOptions(seed=7, limit=3, repeats=2, planned=6))
        update_run_info(db, run.id, full(RunInfo, condition=None, is_timed=False))
        add_attempt(db, run, stored[0], 1, Attempt(reply="superseded"), Score(0.0, status="completed"))
        attempt = full(Attempt, status="cut_off", solver={"profile": "its-profile"})
        add_attempt(
            db, run, stored[0], 1, attempt, full(Score, value=0.25, status="cut_off", doubt=Doubt("its-rubric"))
        )
        for each in stored[1:]:
            add_attempt(db, run, each, 0, Attempt(reply="Roses."), Score(None, status="completed"))
        finish_runs(db, [run])
        add_cases(db, id, msgspec.structs.replace(task, cases=cases[:2]), [], lambda _: "its-grading")
        [judged] = open_replies(db, id)
        add_judgement(db, judged, Judgement("j" * 16, "judge", "good", "it rhymes"))
        add_judgement(db, judged, Judgement("", "", "partial"))
        mark_drawn(db, judged)
        save_figures(db, run.candidate, id, "its-code", [full(Figure)])


def contents(store, candidates=()):
    """All that the readers of a store give, by name."""
    rows = tryouts.rows(store, candidates=candidates)
    with open_store(store) as db:
        chosen = [each for each in stored_candidates(db).values() if each.label in (candidates or [each.label])]
        judged = db.execute(
            "SELECT DISTINCT attempt, case_id FROM judgements JOIN scores USING (attempt) ORDER BY 1"
        ).fetchall()
        found = {
            "candidates": {each.label: each.candidate for each in chosen},
            "runs": {each.label: list(read_run_infos(db, each.id).values()) for each in chosen},
            "suites": stored_suites(db),
            "judged": [
                (case := read_cases(db, [id])[0][1], judgements(db, attempt, Question(case, Attempt(), Score(None))))
                for attempt, id in judged
            ],
            "attempts": list(tryouts.attempts(store, candidates=candidates)),
            "rows": {f"{row.candidate} {row.task} {row.case} {row.repeat}": row for row in rows},
        }
    return msgspec.json.decode(msgspec.json.encode(found))


def empty_columns(path):
    with closing(sqlite3.connect(path)) as db:
        columns = db.execute("SELECT t.name, c.name FROM sqlite_master t, pragma_table_info(t.name) c").fetchall()
        query = "SELECT 1 FROM {} WHERE {} NOT IN ('', 0)"
        return [each for each in columns if not db.execute(query.format(*each)).fetchone()]


def respond(request):
    events = stream("It is Paris" if "France" in prompt_of(request) else "I do not know.")
    return [*events[:2], 0.01, *events[2:]]


def make(folder):
    folder.mkdir()
    server = Scripted(respond)
    with tempfile.TemporaryDirectory() as store, tempfile.TemporaryDirectory() as imported:
        tryouts.run([f"early={server.url}"], "capitals", store=store)
        tryouts.speed([f"early={server.url}"], prompts=["short"], repeats=2, store=store)
        server.stop()
        record_everything(store)
        assert not (empty := empty_columns(Path(store, FILE))), f"give a value to {empty}"
        shutil.copy(Path(store, FILE), folder)
        tryouts.bundle(folder / "bundle.zip", store=store, own_text=True, claim="operator-curated")
        tryouts.import_results(folder / "bundle.zip", store=imported)
        expected = {"store": contents(store), "bundle": contents(imported, ["full"])}
        (folder / "expected.json").write_bytes(msgspec.json.encode(expected))


if __name__ == "__main__":
    make(FOLDER / version("tryouts"))
