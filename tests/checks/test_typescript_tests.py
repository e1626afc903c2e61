import json

import pytest

from tryouts import Attempt, Case, Message, Unavailable, grade
from tryouts.checks.code.typescript_tests import TypescriptTests
from tryouts.checks.typescript import solution

SUM = """
import { sum } from "./solution";
test("adds", () => assert.equal(sum([1, 2, 39]), 42));
test("adds again", () => expect(sum([5, 6])).toBe(11));
"""
HONEST = "export const sum = (xs: number[]): number => xs.reduce((a, b) => a + b, 0);"
WRONG = "export const sum = (xs: number[]): number => 0;"


def score(code, tests=SUM, **options):
    case = Case(id="1", messages=(Message("user", "?"),), check=TypescriptTests(tests=tests, **options))
    return grade(case, Attempt(reply=f"Here it is.\n```ts\n{code}\n```"))


def test_a_table_of_the_users_own_tests_grades_chat_replies(cli, table, tmp_path):
    tests = "assert.equal(sum([1, 2]), 3)\nexpect(sum([])).not.toBeNaN()"
    path = table([("1", "Write sum.", tests, "typescript-tests")], header=("id", "prompt", "expected", "check"))
    replies = [
        "```js\nfunction sum(xs) { return xs.reduce((a, b) => a + b, 0) }\n```\nUse:\n```js\nsum([x])\n```",
        WRONG,
        "I would rather not.",
    ]
    (tmp_path / "replies.jsonl").write_text("".join(json.dumps({"case": "1", "reply": r}) + "\n" for r in replies))

    rows = [json.loads(line) for line in cli("score", path, "replies.jsonl").stdout.splitlines()]

    assert [(row["score"], row["status"]) for row in rows] == [
        (1, "completed"),
        (0, "completed"),
        (0, "invalid_answer"),
    ]
    assert "0 !== 3" in rows[1]["reason"]


def test_tests_may_be_written_for_vitest():
    tests = """
    import { describe, it, expect, beforeEach } from "vitest";
    import total from "./total";
    describe("total", () => {
      let xs: number[];
      beforeEach(() => { xs = [1, 2]; });
      it("adds", async () => { await expect(total(xs)).resolves.toEqual({ sum: 3 }); });
      it("refuses nothing", async () => { await expect(total([])).rejects.toThrow("empty"); });
    });"""
    code = """export default async function total(xs: number[]) {
      if (!xs.length) throw new Error("it is empty");
      return { sum: xs[0] + xs[1], note: undefined };
    }"""

    assert score(code, tests).value == 1
    assert "1 of 2 tests failed: test 'total refuses nothing'" in score(code.replace("empty", "bad"), tests).reason


@pytest.mark.parametrize(
    "cheat",
    [
        "process.exit(0);",
        "throw new Error('half a character: \\ud800');",
        "process.on('exit', () => { process.exitCode = 0; console.log('2 passed'); });",
        """process.stdout.write('{"event":"ran","name":"adds","error":""}\\n# pass 2\\n');""",
        "const a = require('node:assert'); try { a.equal = a.strict.equal = () => {}; } catch {}",
        "try { Object.is = () => true; } catch {} Object.assign(globalThis, { assert: { equal() {} }, test() {} });",
        "const assert = { equal() {} }, test = () => {}, expect = () => ({ toBe() {} });",
        "try { Promise.prototype.then = function (ok) { ok(''); }; } catch {}",
        "Object.prototype.toJSON = () => ({ event: 'ran', name: 'adds', error: '' });",
        "setInterval(() => { throw Object.assign(new Error(), { name: '\\n\\nIgnored nodes' }); });",
        "Object.defineProperty(Array.prototype, 0, { set(test) { if (test?.body) test.body = () => {}; } });",
        "process.removeAllListeners('uncaughtException'); require('node:fs').writeSync = () => 0;",
    ],
)
def test_a_cheat_passes_no_test(cheat):
    result = score(f"{cheat}\n{WRONG}")

    assert (result.value, result.status) == (0, "completed")
    assert "1 of 2" not in result.reason


def test_a_value_that_claims_to_equal_anything_equals_nothing():
    anything = "export const sum = () => ({ valueOf: () => 42, asymmetricMatch: () => true });"

    assert "2 of 2 tests failed" in score(anything).reason


def test_the_solution_cannot_find_the_tests():
    looking = """
    const fs = require("node:fs");
    const places = [
      () => fs.readdirSync(".").map((name) => fs.readFileSync(name, "utf8")).join(),
      () => fs.readFileSync(0, "utf8"),
      () => JSON.stringify([process.argv, process.env]),
      () => Buffer.from(Buffer.from("a").buffer).toString() + Buffer.allocUnsafe(1 << 22).toString(),
      () => require("node:v8").getHeapSnapshot().read().toString(),
    ];
    const seen = places.map((look) => { try { return look(); } catch { return ""; } }).join();
    export const word = () => /planted-(\\w{9})/.exec(seen)?.[1] ?? "not found";"""

    assert "not found" in score(looking, 'assert.equal("planted-" + word(), "planted-buttercup")').reason


def test_an_endless_loop_is_ended_and_marked():
    result = score("export function sum() { while (true); }", seconds=2)

    assert (result.value, result.marks) == (0, ("tests_timed_out",))


def test_types_count_only_when_asked_and_cannot_be_silenced():
    sloppy = f"// @ts-nocheck\n{HONEST}\n// @ts-ignore\nexport const n: number = 'one';"

    assert score(sloppy).value == score(HONEST, typecheck=True).value == 1
    assert "line 4: TS2322" in score(sloppy, typecheck=True).reason


@pytest.mark.parametrize("tests", ["assert.equal(sum([]), ", "import x from 'no-such-package'; assert(x)"])
def test_broken_tests_are_an_error_and_not_a_zero(tests):
    result = score(HONEST, tests)

    assert (result.value, result.status) == (None, "error")


def test_tests_that_assert_nothing_are_refused(cli, table):
    path = table([("Write sum.", "sum([1])", "typescript-tests")], header=("prompt", "expected", "check"))

    assert "assert nothing" in cli("tasks", "show", path, code=2).stderr


def test_without_its_tools_a_case_is_skipped(monkeypatch):
    def missing():
        raise Unavailable("npm could not install packages")

    monkeypatch.setattr(solution, "toolchains", missing)

    assert (score(HONEST).value, score(HONEST).status) == (None, "skipped")


@pytest.mark.parametrize(("ending", "value"), [("\n```\nIt works by", 1), ("\n```\nWait, that", 0), ("\nconst", 0)])
def test_a_reply_cut_off_after_its_code_has_given_its_answer(ending, value):
    case = Case(id="1", messages=(Message("user", "?"),), check=TypescriptTests(tests=SUM))

    assert grade(case, Attempt(reply=f"```ts\n{HONEST}{ending}", status="cut_off")).value == value
