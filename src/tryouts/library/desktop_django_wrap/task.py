import re
from collections.abc import Iterator
from pathlib import Path
from typing import ClassVar, NamedTuple

from tryouts import Attempt, Case, Check, Composite, Example, Message, Part, Score

_PROMPT = """\
Plan how to ship this Django project as an offline Electron app for one user.

{project}
Reply with these six lines. Keep each to one or two sentences that name what this project needs, and nothing that it \
should not use.

Settings: the module to run with
Server: the module of the WSGI application, and the address to listen on
Data: the variable to set, and the Electron folder to point it at
Static: the management command to run at build time, and the folder to package
Ready: the URL path to poll before the window opens
Quit: what happens to Django's process
"""
_MAX_LINE_CHARACTERS = 400  # so that pasting the project into a line earns nothing
_CLAUSE_END = re.compile(r"[.;,](?: |$)|[()]| [-–—] |—| (?:and|but|so|then) (?!not\b)")
_DENIAL = re.compile(r"(?i)\b(?:not|never|no|nothing|nor|without|avoid\w*|rather than|instead of)\b|n['’]t\b")
_DENIAL_AFTER = re.compile(r"(?i)\W*(?:is|are|should|must|will)(?: not|n['’]t| never)\b")
# The app's own end, as in "when the window closes", says nothing of Django's.
_APP_ENDS = re.compile(
    r"(?i)\b(?:on|upon|at|when|after|before|once|if)[ -](?:[\w'’`]+[ -]){0,4}?(?:quit|exit|clos|shut)\w*"
)
_ENDS = ("stop", "terminat", "kill", "shut", "SIGTERM", "SIGINT", "exit", "end", "clos", "quit", "dies", "down")
_GOES_ON = r"(?:keeps?|kept|continues?(?: to)?|stays?|remains?|left|leaves? \w+) (?:run|alive|up|in the background)"


class _DjangoProject(NamedTuple):
    settings: str
    wsgi: str
    variable: str
    static: str
    ready: str
    decoys: dict[str, str]  # a wrong value from the project, by the label of the line that might give it


_PROJECTS = {
    "described": _DjangoProject(
        *("herbsite.settings.local", "herbsite.wsgi", "HERB_DATA_DIR", "build/assets", "/status/ready"),
        {"Settings": "settings.cloud", "Ready": "/status/alive"},
    ),
    "files": _DjangoProject(
        *("ledgerly.conf.single", "ledgerly.gateway", "LEDGERLY_HOME", "var/public", "/ops/usable"),
        {"Settings": "conf.hosted", "Data": "LEDGERLY_DB_HOST", "Ready": "/ops/ping"},
    ),
}


class PlanLine(Check, frozen=True):
    """The line with this label must affirm each fact, in one of its spellings, and not the decoy."""

    quick: ClassVar[bool] = True

    label: str
    facts: tuple[tuple[str, ...], ...]
    decoy: str | None = None  # a pattern. It may be named in order to rule it out

    def score(self, case: Case, attempt: Attempt) -> Score:
        start = rf"(?im)^[-*#>|\d. ]*+{self.label}[* ]*+[:|\n][*\s]*+"
        if not (found := re.search(rf"{start}(.{{1,{_MAX_LINE_CHARACTERS}}})$", attempt.answer)):
            return Score(0.0, "there is no short line with that label")
        line = _APP_ENDS.sub(",", found[1]) if self.label == "Quit" else found[1]
        if self.decoy and (wrong := _affirmed(self.decoy, line)):
            return Score(0.0, f"it says {wrong}")
        missing = [forms[0] for forms in self.facts if not _affirmed("|".join(map(re.escape, forms)), line)]
        return Score.of(not missing, f"it does not say {' or '.join(missing)}")


def _affirmed(pattern: str, line: str) -> str | None:
    """Return the first match that starts a word, in a clause that does not deny it."""
    for clause in _CLAUSE_END.split(line):
        for found in re.finditer(rf"(?i)(?:(?<![a-z])|(?=\W))(?:{pattern})", clause):
            if not (_DENIAL.search(clause, 0, found.start()) or _DENIAL_AFTER.match(clause, found.end())):
                return found[0]
    return None


def cases() -> Iterator[Case]:
    for name, project in _PROJECTS.items():
        facts = _required_facts(project)
        decoys = {label: re.escape(decoy) for label, decoy in project.decoys.items()} | {"Quit": _GOES_ON}
        parts = (Part(PlanLine(label, tuple(facts[label]), decoys.get(label)), name=label) for label in facts)
        lines = (f"{label}: {', '.join(spellings[0] for spellings in facts[label])}" for label in facts)
        text = (Path(__file__).parent / f"fixtures/{name}.md").read_text(encoding="utf-8")
        yield Case(
            id=name,
            messages=(Message("user", _PROMPT.format(project=text)),),
            check=Composite(tuple(parts)),
            reference=Attempt(reply="\n".join(lines)),
        )


def examples(case: Case) -> Iterator[Example]:
    assert case.reference
    yield Example("in Markdown", Attempt(reply=re.sub(r"(?m)^(\w+:) ", r"- **\1**\n  ", case.reference.reply)), 1, 1)
    for name, line, value in (
        ("in other words", "When the last window closes, Electron ends it, so that it does not keep running.", 1),
        ("Django is left running", "When the app quits, Django is never stopped and keeps running.", 5 / 6),
    ):
        yield Example(name, Attempt(reply=re.sub(r"(?<=Quit: ).*", line, case.reference.reply)), value, value)
    yield Example("each fact denied", Attempt(reply=re.sub(r"(:|,) ", r"\1 never ", case.reference.reply)))
    yield Example("repeats the prompt", Attempt(reply=case.prompt))
    pasted = "\n".join(f"{label}: {' '.join(case.prompt.split())}" for label in _required_facts(_PROJECTS[case.id]))
    yield Example("pastes the project into each line", Attempt(reply=pasted))


def _required_facts(project: _DjangoProject) -> dict[str, list[tuple[str, ...]]]:
    """Return the facts that each labelled line must hold. A fact is a tuple of accepted spellings."""
    return {
        "Settings": [(project.settings, project.settings.replace(".", "/"))],
        "Server": [(project.wsgi,), ("127.0.0.1", "localhost", "loopback")],
        "Data": [(project.variable,), ("userData", "user data", "user-data", "appData", "app data")],
        "Static": [("collectstatic",), (project.static,)],
        "Ready": [(project.ready,)],
        "Quit": [_ENDS],
    }
