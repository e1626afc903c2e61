"""Time the grading of DevBench's code cases against calling tsc, the test runner and ESLint afresh for each.

The fresh tools get the same settings, and run with no sandbox.
Usage: python benchmarks/devbench.py [N, for every Nth case]
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import fmean

import tryouts
from tryouts.checks.typescript.compiler import KIT, compile_module, toolchains
from tryouts.checks.typescript.solution import extract_solution

ESLINT_CONFIG = """
const tseslint = require("typescript-eslint");
module.exports = [{
  files: ["*.ts", "*.tsx"],
  languageOptions: { parser: tseslint.parser, parserOptions: { project: "tsconfig.json" } },
  plugins: { "@typescript-eslint": tseslint.plugin, "react-hooks": require("eslint-plugin-react-hooks") },
  rules: require(%s).rules,
}];"""


def time_fresh_tools(case: tryouts.Case) -> float:
    node, packages = toolchains()
    modules, settings = packages.folders[0], KIT / "settings.json"
    code = extract_solution(case.reference.reply, case.check.tests)
    compiled = compile_module(code, case.check.tests)
    request = json.dumps({"secret": "", "js": compiled.js, "testsJs": compiled.tests_js, "declared": compiled.declared})
    with tempfile.TemporaryDirectory() as name:
        folder, file = Path(name), "solution.tsx" if "```tsx" in case.reference.reply else "solution.ts"
        options = json.loads(settings.read_text())["compilerOptions"]
        (folder / "node_modules").symlink_to(modules)
        (folder / file).write_text(code)
        (folder / "tsconfig.json").write_text(json.dumps({"compilerOptions": options, "files": [file]}))
        (folder / "eslint.config.cjs").write_text(ESLINT_CONFIG % json.dumps(str(settings)))
        began = time.perf_counter()
        for command in (
            [modules / "typescript/bin/tsc", "--noEmit"],
            [KIT / "runner.cjs", str(len(request))],
            [modules / "eslint/bin/eslint.js", file],
        ):
            quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
            subprocess.run(
                [node.program, *command], input=request.encode(), cwd=folder, env=packages.env, check=True, **quiet
            )
        return time.perf_counter() - began


def time_grading(case: tryouts.Case) -> float:
    began = time.perf_counter()
    score = tryouts.grade(case, case.reference)
    assert score.value == 1, score.reason
    return time.perf_counter() - began


def main(step: int = 4) -> None:
    cases = [case for case in tryouts.Catalog().load("devbench").cases if hasattr(case.check, "tests")][::step]
    toolchains()
    began = time.perf_counter()
    compile_module("", "")
    print(f"Starting the compiler, once a run: {time.perf_counter() - began:.2f} s")
    times = [(case.tags[1], time_grading(case), time_fresh_tools(case)) for case in cases]
    for stack in (*sorted({stack for stack, *_ in times}), "all"):
        chosen = [seconds for name, *seconds in times if stack in (name, "all")]
        ours, afresh = map(fmean, zip(*chosen, strict=True))
        print(f"{stack:<11}{len(chosen):>3} cases: {ours:.2f} s against {afresh:.2f} s afresh, {ours / afresh:.0%}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
