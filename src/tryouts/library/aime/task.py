from collections.abc import Iterator

import msgspec

from tryouts import Case, DataSet, Message

YEARS = {
    "2024": DataSet("HuggingFaceH4/aime_2024", {"aime/aime_2024.jsonl": "data/train-00000-of-00001.parquet"}),
    "2025": DataSet("math-ai/aime25", {"aime/aime_2025.jsonl": "test.jsonl"}),
}
PROMPT = """\
Solve this problem step by step. The answer is a whole number from 0 to 999. Finish with the words \
"The answer is" and that number.

{problem}"""


class _AimeRow(msgspec.Struct):
    problem: str
    answer: int | str  # as text it may have leading zeros
    id: int | str | None = None


def cases() -> Iterator[Case]:
    for year, data in YEARS.items():
        copy = data.open()
        for line, row in enumerate(copy.rows(_AimeRow)):
            yield Case(
                id=f"{year}-{line}" if row.id is None else str(row.id),
                messages=(Message("user", PROMPT.format(problem=row.problem.strip())),),
                expected=str(int(row.answer)),
                tags=(year,),
                origin=copy.origin,
            )
