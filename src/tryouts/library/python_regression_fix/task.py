from pathlib import Path

from tryouts import Case
from tryouts.kit.packs import examples as examples, pack_case


def cases() -> list[Case]:
    return [pack_case(Path(__file__).parent / "fixtures")]
