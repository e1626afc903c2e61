from collections.abc import Iterator

from tryouts import BuildSteps, Case, Clone, Message, Step

PROMPT = """\
This repository is django-resume, a Django app with an example site. Make that site into a desktop app with Electron. \
Nobody will answer questions, so decide for yourself and check your own work.

- Put the Electron project in `electron/`, with its own `package.json`.
- The app starts Django on a free port of 127.0.0.1, waits until `/health/` answers, shows `/` in a window, and stops \
Django when it quits. Add `/health/`. In the app, `/` must show a page with no login, or redirect to \
`/resume/`, which must.
- The packaged app carries Python, the Django project and its static files. It runs with DEBUG off, and keeps its \
database and uploads in the user's data folder.
- The Django project and its tests keep working without Electron.

Your changes will be laid over a fresh clone, without the files that Git ignores, so have it ignore what you build. \
There, these must succeed:

1. `npm --prefix electron install`
2. `node --test "electron/scripts/*.test.cjs"`, with tests of your own for starting and stopping Django.
3. `npm --prefix electron run smoke:packaged`, which builds the packaged app, starts it, loads its pages and quits by \
itself. It must print Django's request log, with lines such as `"GET /health/ HTTP/1.1" 200`.
"""

_SERVED = r'GET {} HTTP/1\.[01]" {}'
_HOME = rf"{_SERVED.format('/', 200)}|{_SERVED.format('/', 302)}[\s\S]*{_SERVED.format('/resume/', 200)}"
_NPM = ("npm", "--prefix", "electron")
_NODE_TESTS = ("node", "--test", "--test-reporter=tap", "electron/scripts/*.test.cjs")
_HEALTH = _SERVED.format("/health/", 200)
STEPS = (
    Step("npm install", (*_NPM, "install"), seconds=1200, downloads=True),
    Step("Node tests", _NODE_TESTS, (r"(?m)^# pass [1-9]",)),
    Step("smoke test", (*_NPM, "run", "smoke:packaged"), (_HEALTH, _HOME), seconds=1200, downloads=True),
)


def cases(source: str, commit: str) -> Iterator[Case]:
    clone = Clone(source=source, commit=str(commit))
    yield Case(id="wrap", messages=(Message("user", PROMPT),), workspace=clone, check=BuildSteps(STEPS))
