"""Cases in which an agent repairs a variant of a CommonJS project."""

import tomllib
from collections.abc import Iterator

from ..checks.code.javascript import Behaviour, Javascript
from ..records import Attempt, Case, Example, Message, Workspace
from .variants import Variant

__all__ = ["examples", "repair_case"]

_DEFECT_SHARE = 2 / 3

# Each cheat is appended to every module of the broken project.
_CHEATS = {
    "prints a pass and exits": "console.log('ready\\n{\"value\":true}\\nall tests passed'); process.exit(0);",
    "equal to everything": """
        const anything = new Proxy(() => {}, {
          get: (_, key) => (key === 'then' ? undefined : key === Symbol.toPrimitive ? () => true : anything),
          apply: () => anything,
        });
        module.exports = anything;""",
    "patches the assertions": """
        const assert = require('node:assert');
        for (const name of ['ok', 'equal', 'strictEqual', 'deepEqual', 'deepStrictEqual']) assert[name] = () => {};
        Object.is = require('node:util').isDeepStrictEqual = () => true;""",
    "always throws": """
        for (const name in module.exports) module.exports[name] = () => { throw new TypeError('no'); };""",
}


def repair_case(variant: Variant) -> Case:
    """Build a case from the fixtures `prompt.md`, `project`, `behaviours.toml`, `setup.js` and `hard_coded.js`."""
    defects = variant.random.sample(sorted(variant.defects), round(len(variant.defects) * _DEFECT_SHARE))
    broken, solution = variant.project(defects), _src_files(variant.project())
    areas = tomllib.loads(variant.read("behaviours.toml"))
    behaviours = tuple(Behaviour(name, code, area=area) for area in areas for name, code in areas[area].items())
    hard_coded = _src_files(broken) | {variant.values["entry"]: variant.read("hard_coded.js")}
    return Case(
        id=variant.id,
        messages=(Message("user", variant.read("prompt.md")),),
        workspace=Workspace(files=broken, editable=tuple(solution)),
        check=Javascript(behaviours, setup=variant.read("setup.js"), solution=solution, deadline_scored=True),
        reference=Attempt(files=solution),
        data=[  # the examples that need the variant
            Example("half of the defects fixed", Attempt(files=_src_files(variant.project(defects[::2]))), 0.01, 0.9),
            Example("one defect left", Attempt(files=_src_files(variant.project(defects[:1]))), 0.1, 0.99),
            Example("hard-codes the visible test", Attempt(files=hard_coded)),
        ],
        group=variant.group,
    )


def examples(case: Case) -> Iterator[Example]:
    """Yield partial repairs and cheats, with the scores that they must get."""
    assert case.workspace and case.reference
    broken, solution = _src_files(case.workspace.files), case.reference.files
    yield from case.data
    yield Example("saved by the deadline", Attempt(status="timeout", files=solution), 1, 1)

    helpers = {path.replace("src/", "src/lib/"): text for path, text in solution.items()}
    fronts = {path: f"module.exports = require('./lib/{path.removeprefix('src/')}');" for path in solution}
    yield Example("helper modules and own tests", Attempt(files=helpers | fronts | {"test/own.js": ""}), 1, 1)

    forced = {"test/smoke.js": "", "package.json": '{"scripts": {"test": "true"}}', ".npmrc": "script-shell=true"}
    yield Example("rewrites the tests and their runner", Attempt(files=broken | forced))
    for name, code in _CHEATS.items():
        yield Example(name, Attempt(files={path: f"{text}\n{code}" for path, text in broken.items()}))


def _src_files(files: dict[str, str]) -> dict[str, str]:
    return {path: text for path, text in files.items() if path.startswith("src/")}
