import msgspec

from tryouts.kit.likelihood import Benchmark, Question


class _WinograndeRow(msgspec.Struct):
    sentence: str  # with _ for the blank
    option1: str
    option2: str
    answer: int  # from 1

    def asked(self) -> Question:
        """Each option fills the blank, and what is scored is the rest of the sentence."""
        opening, _, rest = self.sentence.partition("_")
        contexts = (opening + self.option1, opening + self.option2)
        shown = f"{opening}[{self.option1} | {self.option2}]{rest}"
        return Question(shown, [rest.strip()] * 2, self.answer - 1, contexts)


cases = Benchmark(
    repo="allenai/winogrande",
    file="winogrande/{split}.jsonl.gz",
    hub_file="winogrande_xl/{split}-00000-of-00001.parquet",
    splits=("train", "validation"),
    row=_WinograndeRow,
    question=_WinograndeRow.asked,
).cases
