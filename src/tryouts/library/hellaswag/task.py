import re

import msgspec

from tryouts.kit.likelihood import Benchmark, Question


def _without_markup(text: str) -> str:
    """Remove the marks in brackets that the rows from wikiHow have. A title starts a new sentence."""
    return re.sub(r"\[.*?\]", "", text.strip().replace(" [title]", ". ")).replace("  ", " ")


class _HellaswagRow(msgspec.Struct):
    ind: int
    activity_label: str
    ctx_a: str
    ctx_b: str  # the first words of the sentence that the endings finish
    endings: list[str]
    label: int

    def asked(self) -> Question:
        scene = _without_markup(f"{self.activity_label}: {self.ctx_a} {self.ctx_b.capitalize()}")
        return Question(scene, list(map(_without_markup, self.endings)), self.label, id=str(self.ind))


cases = Benchmark(
    repo="Rowan/hellaswag",
    file="hellaswag/{split}.jsonl.gz",
    hub_file="data/{split}-00000-of-00001.parquet",
    splits=("train", "validation"),
    row=_HellaswagRow,
    question=_HellaswagRow.asked,
    per_character=True,
).cases
