from collections.abc import Iterator
from pathlib import Path

from tryouts import Case
from tryouts.kit.repair import examples as examples, repair_case
from tryouts.kit.variants import draw_variants


def cases(seed: int, count: int) -> Iterator[Case]:
    return map(repair_case, draw_variants("bugfix_history", Path(__file__).parent / "fixtures", seed, count))
