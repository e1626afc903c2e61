import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from tryouts import Attempt, Case, Composite, Example, Message, Part, Regex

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


def cases() -> Iterator[Case]:
    for name, project in _PROJECTS.items():
        facts = _required_facts(project)
        parts = (Part(_line_check(label, facts[label], project.decoys.get(label)), name=label) for label in facts)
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
        "Quit": [("terminat", "kill", "stop", "shut", "SIGTERM", "SIGINT", "exit")],
    }


def _line_check(label: str, facts: list[tuple[str, ...]], decoy: str | None) -> Regex:
    """Return a check that the labelled line holds all the facts and does not choose the decoy."""
    start = rf"(?im)^[-*#>\d. ]*+{label}[* ]*+:[*\s]*+(?=.{{1,400}}$)"
    wanted = tuple(f"{start}.*({'|'.join(map(re.escape, forms))})" for forms in facts)
    # A decoy may be named in order to rule it out.
    chosen = rf"{start}(?!.*\b(not|never|rather|instead|avoid)\b).*{re.escape(decoy or '')}"
    return Regex(wanted, (chosen,) if decoy else ())
