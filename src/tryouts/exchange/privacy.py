"""Remove from a store's results what must not leave this machine in a bundle."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from msgspec.structs import replace

from ..records import Attempt, Candidate, Case, Json, Score, Settings, digest
from ..store.judgements import StoredJudgement
from ..util.secret import SECRET_NAME, keys_in, redact_secrets
from .bundle_schema import MAX_NAME, NO_PROMPT, BundleAttempt, BundleCase, BundleResults, BundleRun, BundleTask
from .scrub import Scrubber, map_strings

HIDDEN = "[withheld]"
_WORD = re.compile(r"[\w.,:=+-]{0,64}|\[\w+\]")  # a setting's value, as opposed to text that the user wrote
_PUBLIC_SOURCE = re.compile(r"(?:hf|ollama|mlx):\w[\w./:-]*")
_URL_HOST = re.compile(r"://(?:[^\s/@]*@)?\[?((?<=\[)[^\]]+|[^\s/:#,]+)")
_ADDRESS_NAME = re.compile(r"(?i)host|rpc|url|endpoint|server|user")
_PROMPT_NAME = re.compile(r"(?i)prompt|system|message|template(?!.kwargs)")
_PUBLIC_SOLVER_FIELDS = ("version", "profile", "sandbox", "interventions", "exit_code", "new_tokens")
_GRADED_FIELDS = ("reply", "earlier_replies", "tool_calls", "files")
# An allowlist, so that a field which is added to `Attempt` later is left out.
_TEXTLESS_FIELDS = ("status", "wall_s", "max_tokens", "deadline_s", "solver", "machine")


def redact_results(results: BundleResults, paths: Iterable[str], *, own_text: bool) -> BundleResults:
    """Remove secrets, hosts, `paths` and, unless `own_text`, the user's prompts, the replies to them and notes."""
    redactor = _Redactor(results, paths, own_text)
    candidates = {id: redactor.redact_candidate(candidate) for id, candidate in results.candidates.items()}
    return replace(results, candidates=candidates, tasks=[redactor.redact_task(task) for task in results.tasks])


def _api_keys(candidate: Candidate) -> Iterator[str]:
    """Yield the keys in a candidate's settings, which a server, an agent or a raw request may repeat."""
    yield os.environ.get(candidate.api_key_env or "", "")
    yield from keys_in(candidate.settings.extra)
    for _, flag, value in _parse_flags(_command_words(candidate.settings)):
        if SECRET_NAME.search(flag) and not value.isdigit():
            yield value


def _command_words(settings: Settings) -> list[str]:
    return [*(settings.server_args or ()), *(settings.agent or ())]


def _parse_flags(words: Sequence[str]) -> Iterator[tuple[str, str, str]]:
    """Yield (prefix, flag, value) for each word: ("--a=", "--a", "1") for --a=1, and ("", "-b", "2") after -b."""
    before = ""
    for word in words:
        is_flag = bool(re.match(r"--?[A-Za-z]|[A-Z_]+=", word))
        flag, equals, value = word.partition("=") if is_flag else (before, "", word)
        yield flag + equals if is_flag else "", flag, value
        before = word if is_flag and not equals else ""


def _has_own_prompt(settings: Settings) -> bool:
    """Return whether the settings show the model the user's own text, which any of its replies may quote."""
    prompts = (value for name, value in (settings.extra or {}).items() if _PROMPT_NAME.search(name) and value)
    has_flag = any("system" in flag for _, flag, _ in _parse_flags(_command_words(settings)))
    return bool(settings.system) or has_flag or any(not isinstance(value, int | float) for value in prompts)


class _Redactor:
    def __init__(self, results: BundleResults, paths: Iterable[str], own_text: bool) -> None:
        self.own_text, candidates = own_text, results.candidates.values()
        self.prompted = {id for id, candidate in results.candidates.items() if _has_own_prompt(candidate.settings)}
        # Workers and replicas are named after their hosts. Numbers keep their timings apart just as well.
        machines = {result.attempt.machine or "" for task in results.tasks for result in task.attempts} - {""}
        machines |= {name for task in results.tasks for run in task.runs for name in run.info.workers}
        self.machines = {name: f"#{number}" for number, name in enumerate(sorted(machines), 1)}
        sources = [source for candidate in candidates for source in (candidate.source, candidate.server_url or "")]
        local = [path for path in map(Path, (*paths, *sources)) if path.is_absolute()]
        self.scrub = Scrubber(
            keys=[key for candidate in candidates for key in _api_keys(candidate)],
            words=[] if own_text else [candidate.settings.reasoning_budget_message or "" for candidate in candidates],
            hosts=[*_URL_HOST.findall(" ".join(sources)), *machines],
            paths=map(str, local + [path.parent for path in local if len(path.parts) > 3]),
        )

    def redact_candidate(self, given: Candidate) -> Candidate:
        settings, served = given.settings, given.served
        assert served
        agent = settings.agent and (self.scrub.model_name(settings.agent[0]), *self._redact_args(settings.agent[1:]))
        settings = replace(
            settings,
            system=self._hide_own_text(settings.system),
            reasoning_budget_message=self._hide_own_text(settings.reasoning_budget_message),
            extra=settings.extra and self._redact_json(settings.extra),
            server_args=settings.server_args and self._redact_args(settings.server_args),
            agent=agent,
            agent_folders=None,
        )
        args = served.arguments and tuple(" ".join(self._redact_args(pair.split(" ", 1))) for pair in served.arguments)
        model, name = self.scrub.model_name(served.model), given.name
        # A variant spells out the settings that vary, or the folder that another tool wrote to.
        if given.variant and not self.own_text and (settings != given.settings or given.provenance):
            name = f"{name.removesuffix(given.variant)}-{digest(given.variant)[:6]}"
        shared = Candidate(
            source=given.source if _PUBLIC_SOURCE.fullmatch(given.source) else "",
            name=self.scrub.model_name(name)[-MAX_NAME:] or "model",
            display_name=given.display_name,
            family=given.family,
            settings=settings,
            served=replace(served, model=model, sampling=self._redact_json(served.sampling), arguments=args),
            provenance=given.provenance,
        )
        return map_strings(shared, self.scrub.text)

    def _hide_own_text(self, text: str | None) -> str | None:
        return text if self.own_text or not text else HIDDEN

    def _hide_unless_one_word(self, text: str) -> str:
        return text if self.own_text or _WORD.fullmatch(text) else HIDDEN

    def _redact_json(self, values: Json) -> Json:
        shared = {}
        for name, value in redact_secrets(values).items():
            is_prompt = _PROMPT_NAME.search(name) and not self.own_text
            shared[name] = map_strings(value, (lambda _: HIDDEN) if is_prompt else self._hide_unless_one_word)
        return shared

    def _redact_args(self, words: Sequence[str]) -> tuple[str, ...]:
        shared = []
        for prefix, flag, value in _parse_flags(words):
            is_prompt = _PROMPT_NAME.search(flag) and not self.own_text
            is_private = value and (is_prompt or SECRET_NAME.search(flag) or _ADDRESS_NAME.search(flag))
            value = HIDDEN if is_private else self._hide_unless_one_word(self.scrub.model_name(value))
            shared.append(self._hide_unless_one_word(prefix) + value)
        return tuple(shared)

    def redact_task(self, task: BundleTask) -> BundleTask:
        # A parameter that is a path or a URL brings the user's own files into a built-in task.
        is_public = task.built_in and not re.search(r"[/\\]", task.name)
        runs = [self._redact_run(run, is_public) for run in task.runs]
        cases = [self._redact_case(case, is_public) for case in task.cases]
        if task.built_in and ":" not in task.name:
            return replace(task, cases=cases, runs=runs)
        title = self.scrub.text(task.title) if task.built_in or self.own_text else ""
        name, version = self._scrub_name(task.name), self._scrub_name(task.version)
        return replace(task, name=name, version=version, title=title, cases=cases, runs=runs)

    def _redact_run(self, run: BundleRun, is_public: bool) -> BundleRun:
        workers = {self.machines[name]: machine for name, machine in run.info.workers.items()}
        info = replace(run.info, workers=workers, note=run.info.note if self.own_text else "")
        attempts = [self._redact_attempt(result, is_public, run.candidate in self.prompted) for result in run.attempts]
        return replace(run, info=map_strings(info, self.scrub.text), attempts=attempts)

    def _scrub_name(self, name: str) -> str:
        """Scrub a name. If that changes it, add a digest, so that different names stay different."""
        return name if (scrubbed := self.scrub.text(name)) == name else f"{scrubbed}-{digest(name)[:6]}"

    def _redact_case(self, entry: BundleCase, is_public: bool) -> BundleCase:
        """Leave out a case's text, unless it is the user's own and was asked for. A receiver has the built-in ones."""
        case = entry.case
        id = case.id if is_public else self._scrub_name(case.id)
        if self.own_text and not is_public:
            return replace(entry, case=replace(map_strings(case, self.scrub.text), id=id))
        group = case.group and digest(case.group)
        return replace(entry, case=Case(id=id, messages=NO_PROMPT, weight=case.weight, group=group))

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
        parts, marks = score.parts if keep_parts else {}, tuple(filter(_WORD.fullmatch, score.marks))
        score = Score(score.value, parts=parts, status=score.status, marks=marks, failure=score.failure)
        attempt, score = map_strings((attempt, score), self.scrub.text)
        judgements = tuple(self._redact_judgement(stored, keep_reason=False) for stored in result.judgements)
        return replace(result, attempt=attempt, score=score, text="withheld", judgements=judgements)

    def _redact_judgement(self, stored: StoredJudgement, *, keep_reason: bool) -> StoredJudgement:
        name = self.scrub.model_name(stored.judgement.name)
        reason = self.scrub.text(stored.judgement.reason) if keep_reason else ""
        return replace(stored, judgement=stored.judgement._replace(name=name, reason=reason))
