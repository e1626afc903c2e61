"""Keep scores by chance apart from all others, and say where they would settle a close call."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

from ..errors import UsageError
from ..records import Candidate
from ..records.task import is_chance
from ..store.database import Database
from ..store.tasks import first_cases, stored_suites, stored_tasks
from ..util.text import split_parameters

Entrants = TypeVar("Entrants", bound=Collection[int])

BY_CHANCE = "By the chance of the right answer:"
_SUGGESTION = "The answers are labels, so --chance may settle it in fewer cases, by the chance of the right one."
_EXACT_RUNTIMES = ("llama.cpp", "transformers", "vllm")
_CASES_READ = 200


def of_one_measure(entrants: Mapping[str, Entrants]) -> dict[str, Entrants]:
    """Return the tasks that may be ranked together: those scored by chance only if they alone compare candidates."""
    compared = [task for task, candidates in entrants.items() if len(candidates) > 1] or [*entrants]
    wants_chance = all(map(is_chance, compared))
    return {task: candidates for task, candidates in entrants.items() if is_chance(task) == wants_chance}


def chance_labels(db: Database, names: Sequence[str]) -> list[str]:
    """Return the stored tasks and suites that are scored by chance: all, or those made of the named ones."""
    sources = {task.label: task.source for task in stored_tasks(db).values()} | dict.fromkeys(stored_suites(db), "")
    bases = {
        label: (label, split_parameters(label)[0], split_parameters(source)[0])
        for label, source in sources.items()
        if is_chance(label)
    }
    labels = []
    for name in names or [""]:
        own = [label for label, known in bases.items() if not name or {name, str(Path(name).resolve())} & {*known}]
        if not own:
            raise UsageError(
                f"Nothing is stored by chance{name and ' on '}{name}. First give --chance to `tryouts run`."
            )
        labels += own
    return labels


def chance_suggestion(db: Database, tasks: Iterable[int], candidates: Iterable[Candidate]) -> str:
    """Return the sentence that suggests --chance, or nothing unless these tasks and candidates can be run so."""
    can_give_it = (
        one.served
        and one.served.runtime in _EXACT_RUNTIMES
        and one.served.thinking == "none"
        and not (one.served.reasoning_tokens(one.settings) or one.provenance)
        for one in candidates
    )
    return _SUGGESTION if all(can_give_it) and all(_has_labels(db, task) for task in tasks) else ""


def _has_labels(db: Database, task: int) -> bool:
    """Tell from the stored cases, which come without their checks, whether the answers are a few words or letters."""
    from ..checks.inference import Column
    from ..tasks.chances import is_plain_question

    cases = first_cases(db, task, _CASES_READ)
    labels = Column(case.expected or "" for case in cases).labels
    are_single_words = all(label[0].isalpha() and "," not in label for label in labels)
    return bool(labels) and are_single_words and all(map(is_plain_question, cases))
