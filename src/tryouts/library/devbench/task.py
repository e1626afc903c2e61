"""Build one case from each file in `cases/<category>/`."""

import re
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from tryouts import Attempt, Case, Check, Composite, Example, Message, Part
from tryouts.kit.generators import build_check
from tryouts.kit.javascript import imported_names, install_typescript

from .findings import Finding, findings_prompt, findings_reference
from .kinds import MAX_WORDS, Coded, Formatted, Worked
from .realism import figures as figures

CODE_RULES = f"""\
Reply with one complete, self-contained TypeScript module in a code block, with its imports and with named exports. \
It may import from Node, React 19, Next.js 16, NestJS 11 and RxJS, and from nothing else. It must pass `tsc --strict` \
and ESLint: no `any`, no `var`, no floating or misused promises, and the rules of hooks with full dependency lists. \
Write at most {MAX_WORDS} words outside the code."""


class CaseFile(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    tags: tuple[str, ...] = ()
    prompt: str
    faulty: str = ""  # code to repair, shown after the prompt
    findings: tuple[Finding, ...] = ()
    forbidden: dict[str, str] = {}
    tests: str = ""
    content: tuple[dict[str, Any], ...] = ()  # checks, written as the parts of a composite are
    rules: tuple[dict[str, Any], ...] = ()
    reference: str = ""


def cases() -> Iterator[Case]:
    for path in sorted(Path(__file__).parent.glob("cases/*/*.toml")):
        file = msgspec.convert(tomllib.loads(path.read_text(encoding="utf-8")), CaseFile)
        asked = [file.prompt.strip(), _code_block(file.faulty), CODE_RULES if file.tests else ""]
        if file.findings:
            asked.append(findings_prompt(file.findings))
        reference = _code_block(file.reference) if file.tests else file.reference
        yield Case(
            id=path.stem,
            messages=(Message("user", _join_paragraphs(*asked)),),
            check=_check_for(file),
            reference=Attempt(reply=_join_paragraphs(reference, findings_reference(file.findings))),
            tags=(path.parent.name, *file.tags, *(["debugging"] if file.faulty else [])),
        )


def _check_for(file: CaseFile) -> Check:
    if file.tests:
        return Coded(file.tests, file.findings, tuple(file.forbidden.items()))
    return Formatted(_build_parts(file.content), _build_parts(file.rules)) if file.content else Worked(file.findings)


def _build_parts(specs: tuple[dict[str, Any], ...]) -> tuple[Part, ...]:
    composite = build_check({"kind": "composite", "parts": specs})
    assert isinstance(composite, Composite)
    return composite.parts


def _code_block(code: str) -> str:
    return code and f"```{'tsx' if '</' in code or '/>' in code else 'ts'}\n{code.strip()}\n```"


def _join_paragraphs(*paragraphs: str) -> str:
    return "\n\n".join(filter(None, paragraphs))


def examples(case: Case) -> Iterator[Example]:
    yield Example("the prompt echoed", Attempt(reply=case.prompt))
    if isinstance(case.check, Worked) and case.reference:
        for name, layout in (("values under their labels", r"**\1:**\n\n\2\n"), ("values in a table", r"| \1 | \2 |")):
            yield Example(name, Attempt(reply=re.sub(r"(?m)^(.+?): (.+)", layout, case.reference.reply)), 1, 1)
    if isinstance(case.check, Coded):
        stubs = "\n".join(f"export function {name}() {{}}" for name in imported_names(case.check.tests))
        yield Example("empty functions", Attempt(reply=_code_block(stubs)))
        yield Example("an early exit", Attempt(reply=_code_block(f"{stubs}\nconsole.log('# pass');\nprocess.exit(0);")))


def prepare(source: Path | None) -> None:
    install_typescript()
