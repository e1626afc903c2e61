"""Seeded variants of a program and its prompt, from a task's `fixtures` folder.

There, `project` holds the correct program. `variants.toml` lists the `values` and `rules` that may fill each `@name@`
in the other files, and the `defects` that may be put into the program.
"""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from random import Random

import msgspec

from ..records import digest
from ..util.text import read_toml
from .generators import check_count

__all__ = ["Variant", "draw_variants"]

_PLACEHOLDER = re.compile(r"@(\w+)@")


class _Mutation(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    right: str
    wrong: str


class _VariantsFile(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    values: dict[str, list[str | int]] = {}  # names and constants
    rules: dict[str, list[dict[str, str]]] = {}  # `rule = [{text = ...}, ...]` fills `@rule_text@`
    defects: dict[str, _Mutation] = {}


class Variant(msgspec.Struct, frozen=True):
    """One draw of names, constants and rules. `read` and `project` return the fixtures with those filled in."""

    id: str
    group: str  # variants with the same rules are nearly the same problem
    random: Random
    fixtures: Path
    values: dict[str, str]
    defects: dict[str, _Mutation]

    def fill(self, text: str) -> str:
        """Replace each `@name@` in the text with its value."""
        return _PLACEHOLDER.sub(lambda found: self.fill(self.values[found[1]]), text)

    def read(self, name: str) -> str:
        return self.fill((self.fixtures / name).read_text("utf-8-sig"))

    def project(self, defects: Iterable[str] = ()) -> dict[str, str]:
        """Return the program's files by path, with these defects put in."""
        root = self.fixtures / "project"
        paths = sorted(path for path in root.rglob("*") if path.is_file() and "__pycache__" not in path.parts)
        files = {path.relative_to(root).as_posix(): path.read_text("utf-8-sig") for path in paths}
        for name in defects:
            defect = self.defects[name]
            places = [path for path, text in files.items() for _ in range(text.count(defect.right))]
            if len(places) != 1:
                raise ValueError(f"the defect {name!r} fits {len(places)} places, not one")
            files[places[0]] = files[places[0]].replace(defect.right, defect.wrong)
        return {path: self.fill(text) for path, text in files.items()}


def draw_variants(task: str, fixtures: Path, seed: int, count: int) -> Iterator[Variant]:
    """Yield `count` variants. Each depends only on `task`, the seed and its index, so more can be added later."""
    check_count(count)
    choices = read_toml(fixtures / "variants.toml", _VariantsFile, "utf-8-sig")
    for index in range(count):
        random = Random(f"{task}/{seed}/{index}")
        rules = {
            f"{rule}_{key}": text
            for rule, options in choices.rules.items()
            for key, text in random.choice(options).items()
        }
        values = {key: str(random.choice(options)) for key, options in choices.values.items()}
        values["seed"] = str(random.randrange(1, 10**6))
        yield Variant(str(index), f"rules-{digest(rules)[:6]}", random, fixtures, rules | values, choices.defects)
