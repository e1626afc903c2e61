from collections.abc import Iterator
from pathlib import Path

from ...records import Case
from .._coding.repair import examples as examples
from .._coding.repair import repair_case
from .._coding.variants import draw


def cases(seed: int, count: int) -> Iterator[Case]:
    return map(repair_case, draw(Path(__file__).parent / "fixtures", seed, count))
