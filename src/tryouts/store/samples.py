"""Find which stored cases are not independent of each other, and so count as one sample."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import msgspec

from .database import Database, as_json, fetch_value


class Samples(NamedTuple):
    """Which stored cases are not independent of each other. A case that is not listed is a sample by itself."""

    firsts: Mapping[int, int] = {}  # the first case of each case's sample
    originals: Mapping[int, int] = {}  # the first case that asks each case's question
    copies: Mapping[int, int] = {}  # how many times the case's own task asks its question; the copies share one weight

    def of(self, case_id: int) -> int:
        """Return the id of the case's sample, which is that of its first case."""
        return self.firsts.get(case_id, case_id)

    def weigh(self, case_id: int, weight: float) -> float:
        return weight / self.copies.get(case_id, 1)


def read_samples(db: Database, tasks: Iterable[int]) -> Samples:
    """Find the samples among the current cases of these tasks. This alone decides what counts as independent.

    Cases are copies if the model sees the same in them, or if they have one `question_hash`. A sample is all the cases
    that are joined by being copies or by sharing a group, directly or through others.
    """
    tasks = list(tasks)
    # Another tool's results are counted as that tool counted them: they often come without their prompts.
    query = "SELECT id FROM tasks WHERE source != '' OR name GLOB 'imported/*'"
    ours = as_json([id for (id,) in db.execute(query) if id in tasks])
    firsts: dict[int, int] = {}  # a union-find forest, in which each case points to an earlier one of its sample
    owners: dict[int, int] = {}  # the task of each case that has been joined to another

    def first(id: int) -> int:
        while (earlier := firsts.setdefault(id, id)) != id:
            firsts[id] = firsts[earlier]  # keeps the chains short
            id = earlier
        return id

    def join_by(column: str) -> None:
        cases = f"FROM cases WHERE task IN (SELECT value FROM json_each(?)) AND NOT retired AND {column} != ''"
        values = (fetch_value(db, f"SELECT group_concat({column}) {cases}", ours) or "").split(",")
        if len(set(values)) == len(values):  # as is usual, and much quicker to see than by sorting
            return
        query = f"SELECT json_group_array(id), json_group_array(task) {cases} GROUP BY {column} HAVING count(*) > 1"
        for columns in db.execute(query, (ours,)):
            owners.update(alike := dict(zip(*map(msgspec.json.decode, columns), strict=True)))
            joined = set(map(first, alike))
            firsts.update(dict.fromkeys(joined, min(joined)))

    join_by("hash")
    join_by("question")
    originals = {id: first(id) for id in owners}
    counts = Counter((task, originals[id]) for id, task in owners.items())
    copies = {id: count for id, task in owners.items() if (count := counts[task, originals[id]]) > 1}
    join_by("group_name")
    return Samples({id: first(id) for id in owners}, originals, copies)
