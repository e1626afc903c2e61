from collections.abc import Iterator, Sequence
from typing import ClassVar

from msgspec.structs import replace

from tryouts import Attempt, Case, Check, DataSet, Figure, Message, Repository, Row, UsageError, by_tag, mean_of
from tryouts.kit.generators import digest

from .instance import SweInstance
from .rebuild import REBUILD_VERSION, rebuild_instance

DATA = DataSet("princeton-nlp/SWE-bench_Lite", {"swe_bench_lite/test.jsonl.gz": "data/test-00000-of-00001.parquet"})
PROMPT = """\
Resolve this issue in {repo} by changing its source. Tests that you cannot see will check the result.

<issue>
{issue}
</issue>"""


class Resolved(Check, frozen=True):
    """Stands in for the instance's own tests until `prepared` builds them and their workspace."""

    expected_is_reply: ClassVar[bool] = False
    failure: ClassVar[str] = "logic_error"

    def prepared(self, case: Case) -> Case:
        built = rebuild_instance(case.data)
        return replace(case, workspace=built.workspace, check=built.check, reference=Attempt(files=built.fixed))


def cases(project: str) -> Iterator[Case]:
    copy = DATA.open()
    instances = copy.rows(SweInstance)
    if project not in (known := ["all", *sorted({row.project for row in instances})]):
        raise UsageError(f"SWE-bench Lite has no project {project!r}. Choose one of: {', '.join(known)}.")
    for instance in instances:
        if project in ("all", instance.project):
            prompt = PROMPT.format(repo=instance.repo, issue=instance.problem_statement.replace("\r\n", "\n").strip())
            yield Case(
                id=instance.instance_id,
                messages=(Message("user", prompt),),
                workspace=Repository(base_digest=digest(REBUILD_VERSION, instance.patch, instance.test_patch)),
                check=Resolved(),
                data=instance,
                reference=Attempt(reply=f"```diff\n{instance.patch}```"),
                tags=(instance.project,),
                origin=copy.origin,
            )


def figures(rows: Sequence[Row]) -> Iterator[Figure]:
    resolved = mean_of("resolved", [(row, row.score or 0.0) for row in rows])
    note = f"{resolved.cases} of the 300 instances counted, on PyPI's releases: not the official protocol's score"
    yield replace(resolved, note=note)
    yield from by_tag(rows)
