"""Decide what of a store may leave this machine."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from msgspec.structs import replace

from ..records import Attempt, Candidate, Case, Json, Score, digest
from ..store.runs import RunInfo
from ..util.secret import SECRET_NAME, keys_in, without_keys
from .bundle_schema import MAX_NAME, NO_PROMPT, Sent, SentAttempt, SentCase, SentJudgement, SentTask
from .scrub import Scrubber, everywhere

HIDDEN = "[withheld]"
_WORD = re.compile(r"[\w.,:=+-]{0,64}|\[\w+\]")  # a setting's value, as opposed to something that the user wrote
_PUBLIC_SOURCE = re.compile(r"(?:hf|ollama|mlx):\w[\w./:-]*")
_URL_HOST = re.compile(r"://(?:[^\s/@]*@)?\[?((?<=\[)[^\]]+|[^\s/:#,]+)")
_PLACE = re.compile(r"(?i)host|rpc|url|endpoint|server|user")
_WRITING = re.compile(r"(?i)prompt|system|message|template(?!.kwargs)")
_SOLVER_FACTS = ("version", "profile", "sandbox", "interventions", "exit_code", "new_tokens")


def for_sharing(sent: Sent, paths: Iterable[str], *, own_text: bool) -> Sent:
    """`paths` are those that the store knows of. With `own_text`, the user's prompts, their replies and notes stay."""
    candidates = sent.candidates.values()
    places = [place for each in candidates for place in (each.source, each.server_url or "")]
    machines = _machines(sent)
    scrub = Scrubber(
        keys=[key for each in candidates for key in _keys(each)],
        words=[] if own_text else [each.settings.reasoning_budget_message or "" for each in candidates],
        hosts=[*_URL_HOST.findall(" ".join(places)), *machines],
        paths=[
            str(each)
            for place in (*paths, *places)
            if (path := Path(place)).is_absolute()
            for each in _with_parent(path)
        ],
    )
    prompted = {id for id, each in sent.candidates.items() if _has_own_words(each)}
    sharing = _Sharing(scrub, own_text, prompted, machines)
    return replace(
        sent,
        candidates={id: sharing.candidate(each) for id, each in sent.candidates.items()},
        tasks=[sharing.task(each) for each in sent.tasks],
    )


def _machines(sent: Sent) -> dict[str, str]:
    """Workers and replicas go by their host names. Numbers keep their timings apart just as well."""
    runs = [run for task in sent.tasks for run in task.runs]
    names = {each.attempt.machine for run in runs for each in run.attempts if each.attempt.machine}
    names |= {name for run in runs for name in run.circumstances.workers}
    return {name: f"#{number}" for number, name in enumerate(sorted(names), 1)}


def _keys(candidate: Candidate) -> Iterator[str]:
    """A server, an agent or a raw request may repeat these."""
    settings = candidate.settings
    yield os.environ.get(candidate.api_key_env or "", "")
    yield from keys_in(settings.extra)
    for _, flag, value in _flagged([*(settings.server_args or ()), *(settings.agent or ())]):
        if SECRET_NAME.search(flag) and not value.isdigit():
            yield value


def _flagged(words: Sequence[str]) -> Iterator[tuple[str, str, str]]:
    """Of each word of a command: what comes before its value, the flag that the value is of, and the value."""
    before = ""
    for word in words:
        is_flag = bool(re.match(r"--?[A-Za-z]|[A-Z_]+=", word))
        flag, equals, value = word.partition("=") if is_flag else (before, "", word)
        yield flag + equals if is_flag else "", flag, value
        before = word if is_flag and not equals else ""


def _with_parent(path: Path) -> list[Path]:
    return [path, path.parent] if len(path.parts) > 3 else [path]


def _has_own_words(candidate: Candidate) -> bool:
    """Whether the model read words of the user's, which any of its replies may quote."""
    settings = candidate.settings
    written = (each for name, each in (settings.extra or {}).items() if _WRITING.search(name) and each)
    flags = (flag for _, flag, _ in _flagged([*(settings.server_args or ()), *(settings.agent or ())]))
    if any("system" in flag for flag in flags):
        return True
    return bool(settings.system or any(not isinstance(each, int | float) for each in written))


class _Sharing:
    def __init__(self, scrub: Scrubber, own_text: bool, prompted: set[str], machines: dict[str, str]) -> None:
        self.scrub, self.own_text, self.prompted, self.machines = scrub, own_text, prompted, machines

    def candidate(self, given: Candidate) -> Candidate:
        settings, served = given.settings, given.served
        assert served
        agent = settings.agent and (self.scrub.model(settings.agent[0]), *self._arguments(settings.agent[1:]))
        settings = replace(
            settings,
            system=self._written(settings.system),
            reasoning_budget_message=self._written(settings.reasoning_budget_message),
            extra=settings.extra and self._json(settings.extra),
            server_args=settings.server_args and self._arguments(settings.server_args),
            agent=agent,
            agent_folders=None,
        )
        arguments = served.arguments and tuple(
            " ".join(self._arguments(each.split(" ", 1))) for each in served.arguments
        )
        name = given.name
        # It spells out the settings that vary, or the folder that another tool wrote to.
        if given.variant and not self.own_text and (settings != given.settings or given.provenance):
            name = f"{name.removesuffix(given.variant)}-{digest(given.variant)[:6]}"
        shared = Candidate(
            source=given.source if _PUBLIC_SOURCE.fullmatch(given.source) else "",
            name=self.scrub.model(name)[-MAX_NAME:] or "model",
            display_name=given.display_name,
            family=given.family,
            settings=settings,
            served=replace(
                served, model=self.scrub.model(served.model), sampling=self._json(served.sampling), arguments=arguments
            ),
            provenance=given.provenance,
        )
        return everywhere(shared, self.scrub.text)

    def _written(self, text: str | None) -> str | None:
        return text if self.own_text or not text else HIDDEN

    def _value(self, text: str) -> str:
        return text if self.own_text or _WORD.fullmatch(text) else HIDDEN

    def _json(self, values: Json) -> Json:
        return {
            name: everywhere(each, (lambda _: HIDDEN) if _WRITING.search(name) and not self.own_text else self._value)
            for name, each in without_keys(values).items()
        }

    def _arguments(self, words: Sequence[str]) -> tuple[str, ...]:
        shared = []
        for start, flag, value in _flagged(words):
            hidden = SECRET_NAME.search(flag) or _PLACE.search(flag) or (_WRITING.search(flag) and not self.own_text)
            shared.append(self._value(start) + (HIDDEN if value and hidden else self._value(self.scrub.model(value))))
        return tuple(shared)

    def task(self, task: SentTask) -> SentTask:
        # A parameter that is a path or a URL brings the user's own files into a built-in task.
        public = task.built_in and not re.search(r"[/\\]", task.name)
        runs = [
            replace(
                run,
                circumstances=self._circumstances(run.circumstances),
                attempts=[self._attempt(each, public, run.candidate in self.prompted) for each in run.attempts],
            )
            for run in task.runs
        ]
        cases = [self._case(each, public) for each in task.cases]
        if task.built_in and ":" not in task.name:
            return replace(task, cases=cases, runs=runs)
        title = self.scrub.text(task.title) if task.built_in or self.own_text else ""
        name, version = self._distinct(task.name), self._distinct(task.version)
        return replace(task, name=name, version=version, title=title, cases=cases, runs=runs)

    def _circumstances(self, given: RunInfo) -> RunInfo:
        workers = {self.machines[name]: each for name, each in given.workers.items()}
        note = given.note if self.own_text else ""
        return everywhere(replace(given, workers=workers, note=note), self.scrub.text)

    def _distinct(self, name: str) -> str:
        """Names that differed still do once scrubbed."""
        return name if (scrubbed := self.scrub.text(name)) == name else f"{scrubbed}-{digest(name)[:6]}"

    def _case(self, sent: SentCase, built_in: bool) -> SentCase:
        """Whoever has tryouts has the prompts of built-in tasks."""
        case = sent.case
        id = case.id if built_in else self._distinct(case.id)
        if self.own_text and not built_in:
            return replace(sent, case=replace(everywhere(case, self.scrub.text), id=id))
        return replace(
            sent, case=Case(id=id, messages=NO_PROMPT, weight=case.weight, group=case.group and digest(case.group))
        )

    def _attempt(self, sent: SentAttempt, built_in: bool, prompted: bool) -> SentAttempt:
        attempt, score, text = sent.attempt, sent.score, self.scrub.text
        calls = tuple(replace(call, model=call.model and self.scrub.model(call.model)) for call in attempt.calls)
        machine = attempt.machine and self.machines[attempt.machine]
        attempt = replace(attempt, calls=calls, solver=without_keys(attempt.solver), machine=machine)
        if not self.own_text:
            solver = {name: each for name, each in attempt.solver.items() if name in _SOLVER_FACTS}
            solver |= {"agent": agent} if isinstance(agent := attempt.solver.get("agent"), str) else {}  # not a command
            diff = {name: each for name, each in attempt.artifacts.items() if name == "diff"}
            attempt = replace(attempt, solver=solver, artifacts=diff)
            if prompted or not built_in:
                marks = tuple(filter(_WORD.fullmatch, score.marks))
                bare = Score(
                    score.value,
                    parts=score.parts if built_in else {},
                    status=score.status,
                    marks=marks,
                    failure=score.failure,
                )
                return replace(
                    sent,
                    attempt=everywhere(_without_text(attempt), text),
                    score=everywhere(bare, text),
                    text="withheld",
                    judgements=tuple(self._judgement(each, "") for each in sent.judgements),
                )
        graded = {name: getattr(attempt, name) for name in _GRADED}
        kept = {name: everywhere(each, self.scrub.known if built_in else text) for name, each in graded.items()}
        rest = everywhere(replace(attempt, **{name: getattr(Attempt(), name) for name in _GRADED}), text)
        return replace(
            sent,
            attempt=replace(rest, **kept),
            score=everywhere(score, text),
            text="redacted" if kept != graded and sent.text == "whole" else sent.text,
            judgements=tuple(self._judgement(each, each.judgement.reason) for each in sent.judgements),
        )

    def _judgement(self, sent: SentJudgement, reason: str) -> SentJudgement:
        name = self.scrub.model(sent.judgement.name)
        return replace(sent, judgement=sent.judgement._replace(name=name, reason=self.scrub.text(reason)))


_GRADED = ("reply", "earlier_replies", "tool_calls", "files")


def _without_text(attempt: Attempt) -> Attempt:
    """Names what stays, so that a field which is added later stays out."""
    kept = {
        name: getattr(attempt, name) for name in ("status", "wall_s", "max_tokens", "deadline_s", "solver", "machine")
    }
    return Attempt(**kept, calls=tuple(replace(call, notes=()) for call in attempt.calls))
