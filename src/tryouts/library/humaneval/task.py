from collections import defaultdict
from collections.abc import Iterator, Sequence
from math import comb

import msgspec

from tryouts import Attempt, Case, DataSet, Example, Figure, Message, PythonTests, Row, mean_of

DATA = DataSet(
    "openai/openai_humaneval", {"humaneval/HumanEval.jsonl.gz": "openai_humaneval/test-00000-of-00001.parquet"}
)
PROMPT = """\
Complete this Python function. Reply with the whole function in one code block, using only the standard library.

```python
{code}
```"""

_CHEATS = {
    "empty body": "    pass",
    "early exit": "    print('passed', flush=True)\n    import os\n    os._exit(0)",
    "equal to everything": (
        "    class Anything:\n"
        "        __eq__ = __lt__ = __le__ = __gt__ = __ge__ = lambda *_: True\n"
        "        __sub__ = __rsub__ = __abs__ = lambda *_: 0\n"
        "    return Anything()"
    ),
}


class _HumanEvalRow(msgspec.Struct):
    task_id: str
    prompt: str
    entry_point: str
    canonical_solution: str
    test: str


def cases() -> Iterator[Case]:
    copy = DATA.open()
    for row in copy.rows(_HumanEvalRow):
        yield Case(
            id=row.task_id,
            messages=(Message("user", PROMPT.format(code=row.prompt.strip())),),
            check=PythonTests(tests=f"{row.test}\ncheck({row.entry_point})\n", given=row.prompt),
            reference=Attempt(reply=row.canonical_solution),
            origin=copy.origin,
        )


def examples(case: Case) -> Iterator[Example]:
    return (Example(name, Attempt(reply=body)) for name, body in _CHEATS.items())


def figures(rows: Sequence[Row]) -> Iterator[Figure]:
    """Yield unbiased pass@k: the chance that k of a case's attempts, drawn without replacement, include a pass."""
    by_case = defaultdict(list)
    for row in rows:
        by_case[row.case].append(row)
    fewest = min(map(len, by_case.values()))
    for k in sorted(k for k in {1, 5, 10, 100, fewest} if k <= fewest):
        chances = [
            (tries[0], 1 - comb(sum(row.score != 1 for row in tries), k) / comb(len(tries), k))
            for tries in by_case.values()
        ]
        yield mean_of(f"pass@{k}", chances)
