from collections.abc import Iterator
from string import ascii_uppercase

import msgspec

from tryouts import Case, DataSet, Message

DATA = DataSet("TIGER-Lab/MMLU-Pro", {"mmlu_pro/test.jsonl.gz": "data/test-00000-of-00001.parquet"})
PROMPT = """\
Answer this multiple-choice question about {category}. Think step by step, then finish with the words \
"The answer is" and the letter of your choice.

{question}
{options}"""


class _MmluProRow(msgspec.Struct, gc=False):
    question_id: int
    question: str
    options: list[str]
    answer: str
    category: str


def cases() -> Iterator[Case]:
    copy = DATA.open()
    for row in copy.rows(_MmluProRow):
        options = [option.strip() for option in row.options]
        listed = "\n".join(map("{}. {}".format, ascii_uppercase, options))
        prompt = PROMPT.format(category=row.category, question=row.question.strip(), options=listed)
        yield Case(
            id=str(row.question_id),
            messages=(Message("user", prompt),),
            expected=row.answer,
            data={"options": options},
            tags=(row.category,),
            origin=copy.origin,
        )
