from collections.abc import Iterator

from tryouts import Case
from tryouts.kit.battery import battery_cases
from tryouts.kit.packs import examples as examples


def cases() -> Iterator[Case]:
    return battery_cases(described=True)
