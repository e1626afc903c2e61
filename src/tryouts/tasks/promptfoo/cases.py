"""Make a case of each test, and its messages under each prompt. A test that we cannot honour is skipped."""

import mimetypes
from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any, ClassVar

from msgspec.structs import replace

from ...checks.promptfoo.assertion import LANGUAGES, RUBRICS, SET
from ...checks.promptfoo.check import Promptfoo
from ...checks.promptfoo.matching import MATCHERS
from ...errors import Unavailable
from ...records import Case, Check, Json, Message, digest
from ...util import javascript
from ...util.text import as_text, convert
from .expected import kind_of, read_assertion
from .files import FILE, Files, as_list, is_script
from .prompts import Prompt, messages_for
from .providers import as_settings, has_schema
from .templates import Templates
from .tests import Test

_KINDS = {*MATCHERS, *RUBRICS, *LANGUAGES, SET}
_OPTIONS = {"prefix", "suffix", "transform", "postprocess", "transformVars", "provider", "runSerially"}
_OPTIONS |= {"disableVarExpansion", "disableDefaultAsserts", "disableConversationVar"}
_ASSERTION_OPTIONS = {"rubricPrompt", "normalizeUnicode"}


class Unsupported(Check, frozen=True):
    """tryouts cannot run this test as promptfoo does, so it is skipped."""

    quick: ClassVar[bool] = True
    skips: ClassVar[bool] = True

    reason: str = ""

    def prepared(self, case: Case) -> Case:
        raise Unavailable(self.reason)


class CaseMaker:
    """`request` holds the tools and the form of the reply, and `ignored` the names of what the user does without."""

    def __init__(
        self, prompts: Sequence[Prompt], request: Json, ignored: Collection[str], files: Files, templates: Templates
    ) -> None:
        self._prompts, self._request, self._ignored = prompts, request, {*ignored}
        self._files, self._templates = files, templates
        self.wordings: dict[str, dict[str, tuple[Message, ...]]] = {prompt.setting: {} for prompt in prompts}
        self.faults = Counter[str]()  # how many tests cannot run, by reason
        self.lacking: set[str] = set()  # the assertions and fields among those reasons

    def cases(self, tests: Sequence[Test]) -> list[Case]:
        """A case is named by its description, or else by its variables, so that adding a test renames no other."""
        descriptions, taken, cases = Counter(str(test.description) for test in tests), Counter[str](), []
        for test in tests:
            is_described = test.description and descriptions[str(test.description)] == 1
            name = " ".join(str(test.description).split())[:80] if is_described else digest(test.vars)[:8]
            taken[name] += 1
            case = _case_of(f"{name} #{taken[name]}" if taken[name] > 1 else name, test.vars)
            try:
                case, worded = self._read(case.id, test)
            except ValueError as error:
                self.faults[reason := str(error)] += 1
                case, worded = replace(case, check=Unsupported(reason)), [case.messages] * len(self._prompts)
            for wording, messages in zip(self.wordings.values(), worded, strict=True):
                wording[case.id] = messages
            cases.append(case)
        copies = Counter(case.group for case in cases)  # tests that differ only in their assertions are one sample
        return [case if copies[case.group] > 1 else replace(case, group=None) for case in cases]

    def _read(self, name: str, test: Test) -> tuple[Case, list[tuple[Message, ...]]]:
        options = {key: value for key, value in test.options.items() if key not in self._ignored}
        lacking = options.keys() - _OPTIONS | test.others.keys()
        given = self._kept(test.assertions, lacking)
        if lacking := lacking - self._ignored:
            self.lacking |= lacking
            raise ValueError(f"tryouts does not honour {', '.join(sorted(lacking))}")
        variables = self._variables(test.vars, options)
        worded = [messages_for(prompt, variables, options, self._templates) for prompt in self._prompts]
        case, request = _case_of(name, variables), self._templates.fill_all(self._request, variables)
        if request:
            tools = tuple(convert(as_list(request.pop("tools", None)), list[Json]))
            if not all(isinstance(tool.get("function"), dict) and "name" in tool["function"] for tool in tools):
                raise ValueError("one of its tools is no function as OpenAI writes them")
            case = replace(case, tools=tools, settings=as_settings(request) if request else None)
        if not given:
            return case, worded
        transform = options.get("transform") or options.get("postprocess")
        check = Promptfoo(
            tuple(read_assertion(assertion, variables, self._files, self._templates) for assertion in given),
            test.threshold,
            self._files.script(str(transform), "get_transform") if transform else None,
            has_schema(request),
        )
        check.validate(case)
        data = {"description": test.description, "metadata": test.metadata, "assert": given} if check.scripts else None
        return replace(case, check=check, expected="; ".join(map(str, check.assertions)), data=data), worded

    def _kept(self, assertions: list[Json], lacking: set[str]) -> list[Json]:
        """Return the assertions without what is ignored. Add to `lacking` what we do not honour in them."""
        kept = []
        for given in assertions:
            if (kind := kind_of(given)) in self._ignored:
                continue
            lacking |= given.keys() & _ASSERTION_OPTIONS | ({kind} - _KINDS if "type" in given else set())
            if kind == SET:
                given = given | {"assert": self._kept(convert(given.get("assert"), list[Json]), lacking)}
            if kind != SET or given["assert"]:
                kept.append(given)
        return kept

    def _variables(self, given: Json, options: Json) -> Json:
        if change := options.get("transformVars"):
            from ...checks.promptfoo.scripts import call

            given = given | convert(
                call(self._files.script(str(change), "get_transform"), vars=given, context={}), Json
            )
        return self._templates.resolve({name: self._load(name, value, given) for name, value in given.items()})

    def _load(self, name: str, value: Any, variables: Json) -> Any:
        """Return a variable's value, which may be in a file or be made by a script."""
        if not (isinstance(value, str) and value.startswith((FILE, "package:"))):
            return value
        if is_script(value):
            from ...checks.promptfoo.scripts import call

            script, prompt = self._files.script(value, "get_var"), self._prompts[0].text
            match call(script, name=name, prompt=prompt, vars=variables):
                case {"output": str(output)}:
                    return output.strip() if script.language == "python" else output
            raise ValueError(f"{value} gave no output")
        path = self._files.find(value)[0]
        if (mimetypes.guess_type(path)[0] or "").startswith(("image/", "audio/", "video/m", "application/pdf")):
            raise ValueError(f"tryouts takes only text as a variable, and no {path.suffix} file")
        is_yaml = path.suffix in (".yaml", ".yml")
        return javascript.stringify(self._files.value(value)) if is_yaml else self._files.text(path).strip()


def _case_of(name: str, variables: Json) -> Case:
    """Return a case whose message only lists its variables."""
    listing = "\n".join(f"{key}: {as_text(value)}" for key, value in variables.items())
    return Case(id=name, messages=(Message("user", listing),), variables=variables, group=digest(listing))
