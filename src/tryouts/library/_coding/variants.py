"""Seeded variants of a program and its prompt, from the `fixtures` folder of a task.

Its `variants.toml` says what each `@name@` in the other files may stand for, and which defects may be put in.
"""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from random import Random

import msgspec

from ...records import digest
from .._counts import check_count

_PLACEHOLDER = re.compile(r"@(\w+)@")


class Defect(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """One edit that breaks the right program."""

    right: str
    wrong: str


class _Choices(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    values: dict[str, list[str | int]] = {}  # names and constants
    rules: dict[str, list[dict[str, str]]] = {}  # `rule = [{text = ...}, ...]` fills `@rule_text@`
    defects: dict[str, Defect] = {}


class Variant(msgspec.Struct, frozen=True):
    id: str
    group: str  # variants with the same rules are much the same problem
    random: Random
    fixtures: Path
    values: dict[str, str]
    defects: dict[str, Defect]

    def fill(self, text: str) -> str:
        return _PLACEHOLDER.sub(lambda found: self.fill(self.values[found[1]]), text)

    def read(self, name: str) -> str:
        return self.fill((self.fixtures / name).read_text("utf-8"))

    def project(self, defects: Iterable[str] = ()) -> dict[str, str]:
        """The files under `project`, with these defects."""
        root = self.fixtures / "project"
        paths = sorted(path for path in root.rglob("*") if path.is_file() and "__pycache__" not in path.parts)
        files = {path.relative_to(root).as_posix(): path.read_text("utf-8") for path in paths}
        for name in defects:
            defect = self.defects[name]
            places = [path for path, text in files.items() for _ in range(text.count(defect.right))]
            if len(places) != 1:
                raise ValueError(f"the defect {name!r} fits {len(places)} places, not one")
            files[places[0]] = files[places[0]].replace(defect.right, defect.wrong)
        return {path: self.fill(text) for path, text in files.items()}


def seeded(task: str, seed: int, count: int) -> Iterator[tuple[str, Random]]:
    """Each case's id and its own source of chance, so that asking for more cases leaves the first ones alone."""
    check_count(count)
    return ((str(index), Random(f"{task}/{seed}/{index}")) for index in range(count))


def draw(fixtures: Path, seed: int, count: int) -> Iterator[Variant]:
    choices = msgspec.toml.decode((fixtures / "variants.toml").read_bytes(), type=_Choices)
    for name, random in seeded(fixtures.parent.name, seed, count):
        rules = {
            f"{rule}_{key}": text
            for rule, options in choices.rules.items()
            for key, text in random.choice(options).items()
        }
        values = {key: str(random.choice(options)) for key, options in choices.values.items()}
        values["seed"] = str(random.randrange(1, 10**6))
        yield Variant(name, f"rules-{digest(rules)[:6]}", random, fixtures, rules | values, choices.defects)
