"""Remove from a store's results what must not leave this machine in a bundle."""

import re
from collections.abc import Iterable

from msgspec.structs import replace

from ..analysis.sharing import WORD, Sharing, has_own_prompt
from ..records import Attempt, Candidate, Case, Logged, Score, digest
from ..store.judgements import StoredJudgement
from ..util.scrub import map_strings
from ..util.secret import redact_secrets
from .bundle_schema import MAX_NAME, NO_PROMPT, BundleAttempt, BundleCase, BundleResults, BundleRun, BundleTask

_PUBLIC_SOLVER_FIELDS = ("version", "profile", "sandbox", "interventions", "exit_code", "new_tokens", "logprobs")
_GRADED_FIELDS = ("reply", "earlier_replies", "tool_calls", "files")
# An allowlist, so that a field which is added to `Attempt` later is left out.
_TEXTLESS_FIELDS = ("status", "wall_s", "max_tokens", "deadline_s", "solver", "machine")


def redact_results(results: BundleResults, paths: Iterable[str], *, own_text: bool) -> BundleResults:
    """Remove secrets, hosts, `paths` and, unless `own_text`, the user's prompts, the replies to them and notes."""
    redactor = _Redactor(results, paths, own_text)
    candidates = {id: redactor.redact_candidate(candidate) for id, candidate in results.candidates.items()}
    return replace(results, candidates=candidates, tasks=[redactor.redact_task(task) for task in results.tasks])


class _Redactor:
    def __init__(self, results: BundleResults, paths: Iterable[str], own_text: bool) -> None:
        self.own_text = own_text
        self.prompted = {id for id, candidate in results.candidates.items() if has_own_prompt(candidate)}
        # Workers and replicas are named after their hosts. Numbers keep their timings apart just as well.
        machines = {result.attempt.machine or "" for task in results.tasks for result in task.attempts} - {""}
        machines |= {name for task in results.tasks for run in task.runs for name in run.info.workers}
        self.machines = {name: f"#{number}" for number, name in enumerate(sorted(machines), 1)}
        self.sharing = Sharing(results.candidates.values(), paths, machines, own_text=own_text)
        self.scrub = self.sharing.scrub

    def redact_candidate(self, given: Candidate) -> Candidate:
        shared = self.sharing.candidate(given)
        return replace(shared, name=shared.name[-MAX_NAME:])

    def redact_task(self, task: BundleTask) -> BundleTask:
        # A parameter that is a path or a URL brings the user's own files into a built-in task.
        is_public = task.built_in and not re.search(r"[/\\]", task.name)
        runs = [self._redact_run(run, is_public) for run in task.runs]
        cases = [self._redact_case(case, is_public) for case in task.cases]
        if task.built_in and ":" not in task.name:
            return replace(task, cases=cases, runs=runs)
        title = self.scrub.text(task.title) if task.built_in or self.own_text else ""
        name, version = self.sharing.name(task.name), self.sharing.name(task.version)
        return replace(task, name=name, version=version, title=title, cases=cases, runs=runs)

    def _redact_run(self, run: BundleRun, is_public: bool) -> BundleRun:
        workers = {self.machines[name]: machine for name, machine in run.info.workers.items()}
        info = replace(run.info, workers=workers, note=run.info.note if self.own_text else "")
        attempts = [self._redact_attempt(result, is_public, run.candidate in self.prompted) for result in run.attempts]
        return replace(run, info=map_strings(info, self.scrub.text), attempts=attempts)

    def _redact_case(self, entry: BundleCase, is_public: bool) -> BundleCase:
        """Leave out a case's text, unless it is the user's own and was asked for. A receiver has the built-in ones."""
        case = entry.case
        id = case.id if is_public else self.sharing.name(case.id)
        if self.own_text and not is_public:
            return replace(entry, case=replace(map_strings(case, self.scrub.text), id=id))
        group = case.group and digest(case.group)
        return replace(
            entry,
            case=Case(id=id, messages=NO_PROMPT, weight=case.weight, group=group, logged=case.logged and Logged()),
        )

    def _redact_attempt(self, result: BundleAttempt, is_public: bool, is_prompted: bool) -> BundleAttempt:
        """Scrub an attempt. Withhold its text if the task or the system prompt is the user's own, unless `own_text`."""
        attempt, scrub = result.attempt, self.scrub
        calls = tuple(replace(call, model=call.model and scrub.model_name(call.model)) for call in attempt.calls)
        machine = attempt.machine and self.machines[attempt.machine]
        attempt = replace(attempt, calls=calls, solver=redact_secrets(attempt.solver), machine=machine)
        if not self.own_text:
            solver = {name: value for name, value in attempt.solver.items() if name in _PUBLIC_SOLVER_FIELDS}
            if isinstance(agent := attempt.solver.get("agent"), str):  # a name, not a command
                solver["agent"] = agent
            diff = {name: text for name, text in attempt.artifacts.items() if name == "diff"}
            attempt = replace(attempt, solver=solver, artifacts=diff)
            if is_prompted or not is_public:
                return self._withhold_text(result, attempt, keep_parts=is_public)
        graded = {name: getattr(attempt, name) for name in _GRADED_FIELDS}
        kept = {name: map_strings(value, scrub.known if is_public else scrub.text) for name, value in graded.items()}
        rest = map_strings(replace(attempt, **{name: getattr(Attempt(), name) for name in _GRADED_FIELDS}), scrub.text)
        return replace(
            result,
            attempt=replace(rest, **kept),
            score=map_strings(result.score, scrub.text),
            text="redacted" if kept != graded and result.text == "whole" else result.text,
            judgements=tuple(self._redact_judgement(stored, keep_reason=True) for stored in result.judgements),
        )

    def _withhold_text(self, result: BundleAttempt, attempt: Attempt, *, keep_parts: bool) -> BundleAttempt:
        """Return `result` with only the status and timings of `attempt`, and with no reason for its score."""
        calls = tuple(replace(call, notes=()) for call in attempt.calls)
        attempt = Attempt(**{name: getattr(attempt, name) for name in _TEXTLESS_FIELDS}, calls=calls)
        score = result.score
        parts, marks = score.parts if keep_parts else {}, tuple(filter(WORD.fullmatch, score.marks))
        score = Score(score.value, parts=parts, status=score.status, marks=marks, failure=score.failure)
        attempt, score = map_strings((attempt, score), self.scrub.text)
        judgements = tuple(self._redact_judgement(stored, keep_reason=False) for stored in result.judgements)
        return replace(result, attempt=attempt, score=score, text="withheld", judgements=judgements)

    def _redact_judgement(self, stored: StoredJudgement, *, keep_reason: bool) -> StoredJudgement:
        name = self.scrub.model_name(stored.judgement.name)
        reason = self.scrub.text(stored.judgement.reason) if keep_reason else ""
        return replace(stored, judgement=stored.judgement._replace(name=name, reason=reason))
