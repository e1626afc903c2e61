import msgspec

from tryouts.kit.likelihood import Benchmark, Question

LETTERS = "ABCD"
HEADING = "The following are multiple choice questions (with answers) about {}.\n\n"


class _MmluRow(msgspec.Struct):
    question: str
    subject: str
    choices: tuple[str, str, str, str]
    answer: int

    def asked(self) -> Question:
        prompt = "\n".join([self.question.strip(), *map("{}. {}".format, LETTERS, self.choices), "Answer:"])
        heading = HEADING.format(self.subject.replace("_", " "))
        return Question(prompt, LETTERS, self.answer, subject=self.subject, heading=heading)


cases = Benchmark(
    repo="cais/mmlu",
    file="mmlu/{split}.jsonl.gz",
    hub_file="all/{split}-00000-of-00001.parquet",
    splits=("dev", "validation", "test"),
    row=_MmluRow,
    question=_MmluRow.asked,
).cases
