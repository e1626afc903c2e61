from collections.abc import Iterator

import msgspec

from tryouts import Attempt, Case, DataSet, Message

DATA = DataSet("openai/gsm8k", {"gsm8k/test.jsonl": "main/test-00000-of-00001.parquet"})
PROMPT = """\
Solve this problem step by step, then finish with the words "The answer is" and the number.

{question}"""


class _Gsm8kRow(msgspec.Struct):
    question: str
    answer: str  # a worked solution, with the number after ####


def cases() -> Iterator[Case]:
    copy = DATA.open()
    for line, row in enumerate(copy.rows(_Gsm8kRow)):
        yield Case(
            id=str(line),
            messages=(Message("user", PROMPT.format(question=row.question.strip())),),
            expected=row.answer.rpartition("####")[2].strip().replace(",", ""),
            reference=Attempt(reply=row.answer),
            origin=copy.origin,
        )
