from pathlib import Path

import pytest
from msgspec.structs import replace

from tryouts import Catalog
from tryouts.tasks.guessing import guessing_score

LABELS = "prompt,expected\n" + "".join(f"Is mail {n} spam?,{'No' if n % 4 else 'yes'}\n" for n in range(20))
SUMS = "prompt,expected\n" + "".join(f"What is {n} plus 1?,{n + 1}\n" for n in range(20))
# No letter is right more than once in four, but half of the questions have only two options.
CHOICES = "prompt,A,B,C,D,expected\n" + "Q1?,u,v,,,A\nQ2?,u,v,,,B\nQ3?,u,v,w,x,C\nQ4?,u,v,w,x,D\n"


@pytest.mark.parametrize(
    ("table", "parameters", "expected"),
    [
        (LABELS, "", 0.75),
        (LABELS, ":measure=chance", 0.75),
        (SUMS, "", 0.05),
        (CHOICES, "", 0.375),
        (CHOICES, ":measure=chance", 0.375),
        (CHOICES, ":solver=likelihood", 0.375),
    ],
)
def test_guessing_gives_the_commonest_answer_or_draws_an_option(table, parameters, expected):
    Path("t.csv").write_text(table)
    task = Catalog().load(f"t.csv{parameters}")

    assert guessing_score(task, task.cases) == pytest.approx(expected)


def test_guessing_scores_at_least_what_doing_nothing_does():
    task = Catalog().load("capitals")

    assert guessing_score(replace(task, floor=0.2), task.cases) == 0.2
