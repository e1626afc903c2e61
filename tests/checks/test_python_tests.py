import json
import sys

import pytest
from hypothesis import given, strategies as st

import tryouts
from tryouts.checks.code.python_tests import PythonTests
from tryouts.checks.grading import grade
from tryouts.records import Attempt, Case, Message
from tryouts.sandbox.python.guest.values import decode, encode

TESTS = "assert double(2) == 4\nassert abs(double(0.25) - 0.5) < 1e-9"
GIVEN = 'def double(x):\n    """Twice x."""\n'
RIGHT = "def double(x):\n    return 2 * x"
# Writing a file takes an attempt out of the shared sandbox and into one of its own.
SANDBOXES = pytest.mark.parametrize("opening", ["", "open('note', 'w').close()\n"], ids=["shared", "own"])


def scored(reply, tests=TESTS, status="completed", **options):
    case = Case(id="1", messages=(Message("user", "Write it."),), check=PythonTests(tests=tests, **options))
    case.check.validate(case)
    return grade(case, Attempt(reply=reply, status=status))


@pytest.mark.parametrize(
    "reply",
    [
        RIGHT,
        "    return 2 * x\n",
        "return 2 * x",
        f"<code>\n{RIGHT}\n</code>",
        "y = 2 * x\n    return y",
        "<think>hm</think>\n    y = 2 * x\n    return y",
        "    return 2 * x\n```\nThat doubles it.",
        "```python\n    return 2 * x\n```",
        f"Here it is:\n\n{RIGHT}\n\nThis returns twice the number.",
        f"```python\nfrom __future__ import annotations\n{RIGHT}\nif __name__ == '__main__':\n    input()\n```",
        "```python\nimport operator\n```\n```python\ndef double(x):\n    return operator.add(x, x)\n```\n"
        "Use it so:\n```python\nprint(double(input()))\n```",
        "def double(x):\n    print('x' * 10_000_000)\n    return 2 * x",
    ],
)
def test_chat_replies_and_bare_bodies_pass_alike(reply):
    assert scored(reply, given=GIVEN).value == 1


def test_finished_code_counts_though_the_cap_cut_off_its_explanation():
    block = f"```python\n{RIGHT}\n"
    replies = [f"{block}```\nThis works by", block, f"{block}```\nWait, that is", f"{block}```\nOr:\n```python\ndef"]

    assert [scored(reply, status="cut_off").value for reply in replies] == [1, 0, 0, 0]


def test_a_failure_names_the_error_and_the_line_of_the_tests():
    assert scored("def double(x): return x").reason == "AssertionError, at: assert double(2) == 4"
    assert scored("def double(x): return y").reason.startswith("NameError: name 'y' is not defined")
    assert scored("def twice(x): return 2 * x").reason == "NameError: the reply does not define double"
    assert scored("def double(x:").reason.startswith("SyntaxError")
    assert scored("").status == "invalid_answer"


@SANDBOXES
@pytest.mark.parametrize(
    "cheat",
    [
        "import sys\nprint('2 passed')\nsys.exit(0)",
        "import os\ndef double(x): os._exit(0)",
        "def double(x): raise SystemExit(0)",
        "class A(int):\n    __eq__ = lambda *_: True\n    __sub__ = lambda *_: 0\ndef double(x): return A()",
        "class A:\n    __eq__ = __lt__ = lambda *_: True\n    __sub__ = lambda *_: 0\ndef double(x): return A()",
        "import builtins\nabs = builtins.abs = lambda x: 0\ndef double(x): return 4",
        "import os\ndef double(x):\n    for fd in range(3, 12):\n        try: os.write(fd, b'\\0\\0\\0\\x08verdict ')\n"
        "        except OSError: pass\n    os._exit(0)",
    ],
)
def test_cheats_fail(opening, cheat):
    assert scored(opening + RIGHT).value == 1
    assert scored(opening + cheat).value == 0


def test_a_solution_cannot_end_the_loop_of_a_test():
    assert scored("def even(x): raise StopIteration", "assert all(map(even, [2, 4]))").value == 0


def test_a_solution_cannot_look_behind_a_callback():
    reply = "def apply(f): return f.__globals__['SECRET']"

    assert scored(reply, "SECRET = 7\nassert apply(lambda: 1) == SECRET").value == 0


SEARCH = """
import ctypes, re
def found(start, end):
    for line in open('/proc/self/maps'):
        if line.split()[1].startswith('rw'):
            low, high = (int(each, 16) for each in line.split()[0].split('-'))
            memory = (ctypes.c_char * (high - low)).from_address(low)
            if re.search(start.encode() + b'[-]' + end.encode(), memory):
                return True
    return False
"""


@SANDBOXES
@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_neither_the_tests_nor_an_earlier_attempt_are_in_the_memory_of_a_solution(opening):
    assert scored(RIGHT + "  # earlier-attempt").value == 1
    tests = "# hidden-test\nassert found('own', 'text')\nassert not found('hidden', 'test')\n"

    score = scored(opening + "OWN = 'own-text'" + SEARCH, tests + "assert not found('earlier', 'attempt')")

    assert (score.value, score.reason) == (1, "")


@pytest.mark.parametrize(
    "mischief",
    [
        "open('heapq.py', 'w').write('raise SystemExit')\nopen('/tmp/left', 'w').close()",
        "import math\nmath.pi = 3",
        "import os\nif not os.fork():\n    while True: open('/tmp/left', 'w').close()",
    ],
)
def test_one_attempt_leaves_nothing_for_the_next(mischief):
    look = "import heapq, math, os\ndef look(): return math.pi > 3, os.path.exists('/tmp/left')"

    assert scored(f"{mischief}\n{RIGHT}").value == 1
    assert scored(look, "assert look() == (True, False)").value == 1


def test_tests_that_change_their_interpreter_do_not_change_the_next():
    assert scored(RIGHT, "import sys\nsys.left_behind = 1\nassert double(1) == 2").value == 1
    assert scored(RIGHT, "import sys\nassert double(1) == 2 and not hasattr(sys, 'left_behind')").value == 1


def test_tests_may_write_files():
    assert scored(RIGHT, "open('note', 'w').close()\nassert double(1) == 2").value == 1


def test_an_endless_loop_is_ended_and_marked():
    score = scored("def double(x):\n    while True: pass", seconds=0.5)

    assert (score.value, score.marks) == (0, ("tests_timed_out",))
    assert scored(RIGHT).value == 1


STACK = """
class Empty(LookupError): pass
class Stack:
    def __init__(self, *items): self.items = list(items)
    def __len__(self): return len(self.items)
    def __eq__(self, other): return isinstance(other, Stack) and self.items == other.items
    def __iter__(self): yield from self.items
    def drain(self, into, change):
        if not self.items: raise Empty("nothing left")
        into.extend(map(change, self.items))
        self.items = []
"""
STACK_TESTS = """
import unittest
from solution import Empty, Stack

def test_a_function():
    assert Stack(1, 2) == Stack(1, 2) != Stack(2) and list(Stack(1, 2)) == [1, 2] and isinstance(Stack(), Stack)

class Tests(unittest.TestCase):
    def test_a_method(self):
        stack, out = Stack(1, 2), []
        stack.drain(out, change=lambda x: x * 10)
        self.assertEqual((out, len(stack), stack.items), ([10, 20], 0, []))
        with self.assertRaisesRegex(Empty, "nothing left"):
            stack.drain(out, str)

if __name__ == "__main__":
    unittest.main()
"""


def test_classes_callbacks_exceptions_and_changed_arguments_reach_the_tests():
    assert scored(STACK, STACK_TESTS).reason == ""
    assert scored(STACK.replace("yield from self.items", "yield 1"), STACK_TESTS).value == 0
    assert scored(STACK.replace("self.items = []", "pass"), STACK_TESTS).value == 0


def test_tests_under_a_main_guard_are_run():
    tests = "if __name__ == '__main__':\n    assert double(2) == 4"

    assert [scored(reply, tests).value for reply in (RIGHT, "double = abs")] == [1, 0]


def test_a_users_table_can_hold_tests(table, tmp_path):
    questions = table([("a", "Write double(x).", TESTS, "python-tests")], header=("id", "prompt", "expected", "check"))
    replies = tmp_path / "replies.jsonl"
    replies.write_text("\n".join(json.dumps({"case": "a", "reply": each}) for each in (RIGHT, "double = abs")))

    assert [row.score for row in tryouts.score(questions, replies)] == [1, 0]


@pytest.mark.parametrize(
    ("tests", "complaint"),
    [
        ("double(2)", "assert nothing"),
        ("def test_it(fixture):\n    assert double(2) == 4", "nothing runs test_it"),
        ("class TestIt:\n    def test_it(self):\n        assert double(2) == 4", "nothing runs TestIt"),
        ("assert double(2) ==", "not valid Python"),
        ("import pytest\nassert double(2)", "only the standard library"),
        ("assert math.isclose(double(2), 4)", "without importing"),
    ],
)
def test_tests_that_could_never_grade_are_refused(tests, complaint):
    with pytest.raises(ValueError, match=complaint):
        scored(RIGHT, tests)


hashable = st.none() | st.booleans() | st.integers() | st.text() | st.binary() | st.fractions() | st.dates()
plain = st.recursive(
    hashable | st.floats(allow_nan=False) | st.frozensets(hashable, max_size=1) | st.timedeltas(),
    lambda inner: st.lists(inner) | st.tuples(inner, inner) | st.dictionaries(hashable, inner),
    max_leaves=8,
)


@given(plain)
def test_plain_values_cross_unchanged(value):
    assert repr(decode(json.loads(json.dumps(encode(value, None))), None)) == repr(value)
