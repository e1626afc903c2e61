import msgspec

from tryouts.kit.likelihood import QUESTION, Benchmark, Question


class _PiqaRow(msgspec.Struct):
    goal: str
    sol1: str
    sol2: str
    label: int

    def asked(self) -> Question:
        return Question(QUESTION.format(self.goal), (self.sol1, self.sol2), self.label)


cases = Benchmark(
    repo="baber/piqa",
    file="piqa/{split}.jsonl.gz",
    hub_file="piqa_{split}.parquet",
    splits=("train", "validation"),
    row=_PiqaRow,
    question=_PiqaRow.asked,
    per_character=True,
).cases
