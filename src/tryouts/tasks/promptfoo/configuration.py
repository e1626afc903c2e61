"""A configuration as a whole: its task, its prompts, its providers and its judge."""

from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from ...checks.promptfoo.assertion import LANGUAGES, RUBRICS
from ...checks.promptfoo.check import Promptfoo
from ...errors import Unavailable, UsageError
from ...models.endpoint import is_loopback
from ...models.matrix import prompt_axis
from ...progress import notify
from ...records import Candidate, Json, Settings, Task, digest
from ...sandbox.unconfined import SCRIPTS
from ...util.text import convert, with_parameters
from .cases import CaseMaker
from .expected import kind_of
from .files import Files
from .prompts import Prompt, prompt_settings, read_prompts
from .providers import TASK_KEYS, Provider, as_candidate, has_schema, read_providers
from .templates import Templates
from .tests import Test, read_tests

_NOT_HONOURED = ("redteam", "extensions", "nunjucksFilters")  # each could change any result
_UNUSED = ("derivedMetrics", "outputPath", "sharing", "tracing", "commandLineOptions")
_CODE_SUFFIXES = (".py", ".js", ".cjs", ".mjs")


class Configuration:
    def __init__(self, path: Path) -> None:
        self.path, self._files = path, Files(path)
        self._config = self._files.data(path)
        if not (isinstance(self._config, dict) and self._config.keys() & {"prompts", "tests", "scenarios", "redteam"}):
            raise UsageError(f"{path} is no configuration of promptfoo, as it has neither prompts nor tests. Give one.")

    def prompts(self) -> dict[str, str] | list[str]:
        with self._reading():
            return prompt_settings(self._prompts)

    def candidates(self) -> list[Candidate]:
        """Return the providers that we can ask, and name the others."""
        candidates, names = [], Counter[str]()
        with self._reading() as templates:
            for provider in self._providers:
                config = provider.config | self._prompt_config
                own = {key: value for key, value in config.items() if key not in self._task_config}
                if candidate := self._candidate("provider", provider, own, templates):
                    names[name := candidate.name] += 1
                    name = f"{name}-{names[name]}" if names[name] > 1 else name
                    candidates.append(replace(candidate, name=name, vary=self._own_prompts(provider)))
        if not candidates:
            raise UsageError(f"{self.path.name} has no provider that tryouts can ask. Name candidates in their place.")
        return candidates

    def judge(self, candidates: Collection[Candidate]) -> Candidate | None:
        """Return the one provider that grades the rubrics, if it is on this machine or at a candidate's URL."""
        with self._reading() as templates:
            named = {digest(given): given for test in self._tests for given in _graders(test)}
            if len(named) != 1:
                return None
            [given] = named.values()
            given = given.get("text", given) if isinstance(given, dict) else given
            [provider] = read_providers(given, self._files)
            try:
                judge = self._candidate("grader", provider, provider.config, templates)
            except UsageError as error:
                notify(f"The grader {provider.id} is left out. {error}")
                return None
        url = judge.source.partition("#")[0] if judge else ""
        return judge if is_loopback(url) or any(url == each.source.partition("#")[0] for each in candidates) else None

    def task(self, parameters: dict[str, str]) -> Task:
        """Return the tests as a task. The parameter `ignore=A+B` drops those assertions and fields."""
        if wrong := parameters.keys() - {"ignore", "variables"}:
            raise UsageError(f"{self.path.name} has no parameter {min(wrong)}, only ignore. Leave it out.")
        ignored = sorted(filter(None, parameters.get("ignore", "").split("+")))
        if lacking := [key for key in _NOT_HONOURED if self._config.get(key) and key not in ignored]:
            raise UsageError(f"tryouts does not honour the {lacking[0]} of {self.path.name}. {self._remedy(lacking)}")
        with self._reading() as templates:
            maker = CaseMaker(self._prompts, self._task_config, ignored, self._files, templates)
            cases = maker.cases(self._tests)
            repeats = convert(convert(self._config.get("evaluateOptions") or {}, Json).get("repeat") or 1, int)
        notes = [f"{count:,} of its {len(cases):,} tests cannot run: {why}." for why, count in maker.faults.items()]
        notes += [self._remedy(maker.lacking)] if maker.lacking else []
        if maker.faults.total() == len(cases):
            raise UsageError("\n".join([f"No test of {self.path.name} can run.", *notes]))
        checks = [case.check for case in cases if isinstance(case.check, Promptfoo)]
        if unused := [key for key in _UNUSED if self._config.get(key)]:
            notes.append(f"tryouts makes no use of its {', '.join(unused)}.")
        if bare := sum(case.check is None for case in cases):
            notes.append(f"{bare:,} of its tests assert nothing, so they are open-ended, and no pass.")
        name = self.path.parent.name if self.path.stem == "promptfooconfig" else self.path.stem
        return Task(
            id="-no-".join((name, *ignored)),
            title=str(self._config.get("description") or ""),
            source=with_parameters(str(self.path), {"ignore": "+".join(ignored)} if ignored else {}),
            cases=cases,
            needs_prompt=True,
            wordings=maker.wordings,
            needs=(SCRIPTS,) if any(check.scripts for check in checks) else (),
            defaults=Settings(temperature=0),
            repeats=min(max(repeats, 1), 1000),
            code_digest=self._code_digest(),
            notes=tuple(notes),
        )

    def _own_prompts(self, provider: Provider) -> Json:
        """Return the axis of a provider that takes only some of the prompts."""
        names = convert(provider.fields.get("prompts") or [], list[str])
        if wrong := [name for name in names if not any(prompt.is_named(name) for prompt in self._prompts)]:
            raise ValueError(f"no prompt has the label {wrong[0]}")
        return prompt_axis(prompt_settings([prompt for prompt in self._prompts if any(map(prompt.is_named, names))]))

    def _remedy(self, lacking: Collection[str]) -> str:
        return f"To run without, give --tasks {self.path.name}:ignore={'+'.join(sorted(lacking))}"

    def _candidate(self, role: str, provider: Provider, config: Json, templates: Templates) -> Candidate | None:
        try:
            if role == "provider" and has_schema(self._files.filled(config)) and any(map(_has_script, self._tests)):
                raise ValueError("scripts would get its replies as objects, and those of other providers as text")
            return as_candidate(provider, config, self._env, self._files, templates)
        except ValueError as error:
            notify(f"The {role} {provider.id:.100} is left out: {error}.")
            return None

    @contextmanager
    def _reading(self) -> Iterator[Templates]:
        try:
            with Templates(self.path.name, self._env) as templates:
                yield templates
        except (ValueError, RuntimeError) as error:
            raise UsageError(f"{self.path} cannot be run: {error}. Correct it and run again.") from None
        except Unavailable as error:  # a script makes its tests or prompts
            raise UsageError(str(error)) from None

    def _code_digest(self) -> str:
        """Hash the scripts that are files, with the code beside them, which they may import."""
        if not (folders := {path.parent for path in self._files.scripts}):
            return ""
        from ...checks.promptfoo.scripts import forget_scripts

        forget_scripts()
        paths = sorted(path for folder in folders for path in folder.iterdir() if path.suffix in _CODE_SUFFIXES)
        return digest([path.read_bytes() for path in paths if path.is_file()])

    @property
    def _env(self) -> Json:
        return convert(self._config.get("env") or {}, Json)

    @cached_property
    def _prompts(self) -> list[Prompt]:
        return read_prompts(self._config.get("prompts"), self._files)

    @cached_property
    def _providers(self) -> list[Provider]:
        return read_providers(self._config.get("providers") or self._config.get("targets"), self._files)

    @cached_property
    def _tests(self) -> list[Test]:
        return read_tests(self._config, self._files)

    @property
    def _prompt_config(self) -> Json:
        if any(prompt.config != self._prompts[0].config for prompt in self._prompts):
            raise ValueError("its prompts have different configs, and tryouts takes one for all")
        return self._prompts[0].config or {}

    @cached_property
    def _task_config(self) -> Json:
        """The tools and the form of the reply that all providers get, and so any candidate in their place too."""
        providers = [provider for provider in self._providers if provider.is_known] or self._providers
        first, *others = [provider.config | self._prompt_config for provider in providers] or [self._prompt_config]
        shared = (key for key in TASK_KEYS if key in first and all(other.get(key) == first[key] for other in others))
        return {key: self._files.filled(self._files.value(first[key])) for key in shared}


def _assertions(test: Test) -> list[Json]:
    """Return a test's assertions, and those of its sets."""
    return [one for each in test.assertions for one in (each, *convert(each.get("assert") or [], list[Json]))]


def _has_script(test: Test) -> bool:
    return any("transform" in one or kind_of(one) in LANGUAGES for one in (test.options, *_assertions(test)))


def _graders(test: Test) -> Iterator[Any]:
    """Yield the provider that is named for each of the test's rubrics."""
    for assertion in _assertions(test):
        if kind_of(assertion) in RUBRICS and (given := assertion.get("provider") or test.options.get("provider")):
            yield given
