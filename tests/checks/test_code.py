from hypothesis import given, strategies as st

from tryouts.checks.extraction.code import PYTHON, TYPESCRIPT, blocks, extract_code


def fenced(*pieces, language="python"):
    return "\nThen:\n".join(f"```{language}\n{piece}\n```" for piece in pieces)


def test_the_defining_block_is_taken_with_its_helpers_and_imports_but_not_its_usage():
    pieces = ["import math", "def half(x):\n    return x / 2", "def f(x):\n    result = half(x)\n    return result"]

    code = extract_code(fenced(*pieces, "result = f(2)\nprint(result)"), PYTHON, ["f"])

    assert code.split() == " ".join(pieces).split()


def test_a_revised_solution_replaces_the_first():
    reply = fenced("export function f() { return 111 }", "export const f = () => 2", language="tsx")

    assert extract_code(reply, TYPESCRIPT, ["f"]) == "export const f = () => 2\n"


def test_blocks_of_other_languages_are_not_code():
    assert extract_code(fenced("pip install x", language="bash"), PYTHON) == ""


def test_a_reply_without_a_fence_is_all_code():
    assert extract_code("    return 1\n```", PYTHON, ["f"]) == "    return 1\n"


def test_fences_may_be_indented_longer_unclosed_or_begun_in_prose():
    reply = "1. First\n   ```Python\n   a = 1\n   ```\n````md\n```\nb\n```\n````\nHere: ```ts title=x\n"

    assert blocks(reply.replace(" title=x", "") + "c") == [("python", "a = 1\n"), ("md", "```\nb\n```\n"), ("ts", "c")]


@given(st.lists(st.sampled_from(["```", "```py", "~~~", "\n", " ", "def f():", "x = f()", "import a"])))
def test_any_reply_yields_only_its_own_lines(parts):
    reply = "".join(parts)

    assert all(line in reply for line in extract_code(reply, PYTHON, ["f"]).splitlines())
