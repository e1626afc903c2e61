"""Diffs and whole files, as models write them."""

from contextlib import suppress

import pytest
from hypothesis import assume, given, settings, strategies as st

from tryouts import Repository
from tryouts.checks.patching.changes import apply_patch
from tryouts.checks.patching.hunks import PatchError
from tryouts.sandbox.diffs import diff

START = "import os\n\n\ndef one():\n    x = 1\n    return x\n\n\ndef two():\n    x = 2\n    return x\n"
WANTED = START.removesuffix("x\n") + "x + 1\n"
REPOSITORY = Repository(files={"src/app.py": START, "README.md": "Read me.\n"}, shown=("src/app.py",))
HEAD = "--- a/src/app.py\n+++ b/src/app.py\n"
EDIT = "     x = 2\n-    return x\n+    return x + 1\n"
SEARCH = "<<<<<<< SEARCH\n    x = 2\n    return x\n=======\n    x = 2\n    return x + 1\n>>>>>>> REPLACE\n"


def fenced(text, tag="diff"):
    return f"```{tag}\n{text}```\n"


REPLIES = {
    "wrong counts and lines": fenced(f"{HEAD}@@ -1,40 +1,2 @@\n{EDIT}"),
    "no numbers": fenced(f"{HEAD}@@ ... @@\n{EDIT}"),
    "no hunk header": fenced(HEAD + EDIT),
    "no path": fenced(f"@@ -10,2 +10,2 @@\n{EDIT}"),
    "a short path": fenced(f"--- app.py\t2024-01-01\n+++ app.py\t2024-01-02\n@@\n{EDIT}"),
    "one name": fenced(f"--- src/app.py\n@@\n{EDIT}"),
    "a new name for the result": fenced(f"--- a/src/app.py\n+++ b/src/app_fixed.py\n@@\n{EDIT}"),
    "folders before the path": fenced(f"--- old/src/app.py\n+++ new/src/app.py\n@@\n{EDIT}"),
    "made-up names": fenced(f"--- original\n+++ modified\n@@\n{EDIT}"),
    "backslashes": fenced(f"--- src\\app.py\n+++ src\\app.py\n@@\n{EDIT}"),
    "search and replace": "src/app.py\n" + fenced(SEARCH, "python"),
    "search and replace with no fence": f"Like this:\n\nsrc/app.py\n{SEARCH}",
    "git's headers": fenced(f"diff --git a/src/app.py b/src/app.py\nindex 1a..2b 100644\n{HEAD}@@ -9 +9 @@\n{EDIT}"),
    "invented context": fenced(f'{HEAD}@@ -1,4 +1,4 @@\n def two():\n     """Two."""\n{EDIT} # the end\n'),
    "context without its space": fenced(f"{HEAD}@@ -9,3 +9,3 @@\ndef two():\n{EDIT}"),
    "lost indentation": fenced(f"{HEAD}@@\n x = 2\n-return x\n+return x + 1\n"),
    "no fence, then a list": f"Here:\n\n{HEAD}@@ -10,2 +10,2 @@\n{EDIT}\n- adds one\n- is tested\n",
    "in a list item": "1. Apply:\n" + "".join(f"   {line}\n" for line in fenced(f"{HEAD}@@\n{EDIT}").splitlines()),
    "an open fence": f"```diff\n{HEAD}@@\n{EDIT}",
    "said twice": fenced(f"{HEAD}@@\n{EDIT}") * 2,
    "a second try": fenced(f"{HEAD}@@\n-    return y\n+    return 3\n") + fenced(f"{HEAD}@@\n{EDIT}"),
    "quoted first": "In src/app.py:\n" + fenced("    return x\n", "python") + fenced(f"{HEAD}@@\n{EDIT}"),
    "another file quoted": "As README.md says:\n" + fenced("Read\n", "md") + fenced(f"{HEAD}@@\n{EDIT}"),
    "a whole file with its path in a comment": fenced(f"# src/app.py\n{WANTED}", "python"),
    "the function alone": "src/app.py\n" + fenced("def two():\n    x = 2\n    return x + 1\n", "python"),
    "the function and its import, with no path": fenced(
        "import os\n\ndef two():\n    x = 2\n    return x + 1\n", "python"
    ),
    "the new file, then the old": fenced(WANTED, "python") + "It was:\n" + fenced(START, "python"),
    "Windows line ends": fenced(f"{HEAD}@@\n{EDIT}").replace("\n", "\r\n"),
    "OpenAI's form": f"*** Begin Patch\n*** Update File: src/app.py\n@@ def two():\n{EDIT}*** End Patch",
    "a whole file under its path": "**`src/app.py`**\n\n" + fenced(WANTED, "python") + fenced("pytest\n", "bash"),
    "a whole file with its path on the fence": fenced(WANTED, "python title=src/app.py"),
    "a whole file between markers": fenced(f"*** Begin File: src/app.py\n{WANTED}*** End File\n"),
    "the only file, then its use": fenced(WANTED, "python") + "Use it:\n" + fenced("print(two())\n", "python"),
}


@pytest.mark.parametrize("name", REPLIES)
def test_a_loose_reply_applies(name):
    assert apply_patch(REPOSITORY, REPLIES[name]) == {"src/app.py": WANTED}


@pytest.mark.parametrize("name", ["no path", "the only file, then its use"])
def test_a_change_with_no_path_goes_to_the_one_file_that_it_fits(name):
    repository = Repository(files={"app.py": START, "test_app.py": "def test_two():\n    assert two() == 3\n"})

    assert apply_patch(repository, REPLIES[name]) == {"app.py": WANTED}


def test_an_insertion_with_drifted_context_lands_after_the_line_that_matches():
    reply = fenced(f"{HEAD}@@ -2,2 +2,3 @@\n def second():\n     x = 2\n+    x += 1\n     return  x\n")

    assert apply_patch(REPOSITORY, reply) == {"src/app.py": START.replace("= 2\n", "= 2\n    x += 1\n")}


@pytest.mark.parametrize(
    "hunk",
    [
        "def two():\n    x = 2\n+    x += 1\n    return x\n",
        "def two():\n    x = 2\n+   x += 1\n    return x\n",
        "def two():\n    x = 2\n+     x += 1\n    return x\n",
        "  def two():\n      x = 2\n+     x += 1\n      return x\n",
    ],
)
def test_a_space_too_many_or_too_few_after_the_signs_leaves_the_indentation_right(hunk):
    changes = apply_patch(REPOSITORY, fenced(f"{HEAD}@@\n{hunk}"))

    assert changes == {"src/app.py": START.replace("= 2\n", "= 2\n    x += 1\n")}


def test_lines_that_stand_further_out_are_shifted_with_the_rest():
    reply = fenced(f"{HEAD}@@\n     x = 2\n-     return x\n+     return x\n+\n+ y = two()\n")

    assert apply_patch(REPOSITORY, reply) == {"src/app.py": f"{START}\ny = two()\n"}


def test_a_diff_with_no_fence_may_hold_one():
    repository = Repository(files={"a.md": "```\nx\n```\nOld\n"})

    assert apply_patch(repository, diff("a.md", "```\nx\n```\nOld\n", "```\nx\n```\nNew\n")) == {
        "a.md": "```\nx\n```\nNew\n"
    }


def test_a_file_keeps_its_windows_line_ends():
    repository = Repository(files={"src/app.py": START.replace("\n", "\r\n")})

    assert apply_patch(repository, REPLIES["no numbers"]) == {"src/app.py": WANTED.replace("\n", "\r\n")}


@pytest.mark.parametrize(
    "header",
    [
        "diff --git a/src/app.py b/my app.py\nrename from src/app.py\nrename to my app.py\n"
        "--- a/src/app.py\n+++ b/my app.py\n",
        "*** Update File: src/app.py\n*** Move to: my app.py\n",
    ],
)
def test_a_file_is_moved_and_changed_at_once(header):
    assert apply_patch(REPOSITORY, fenced(f"{header}@@\n{EDIT}")) == {"src/app.py": None, "my app.py": WANTED}


def test_files_are_made_moved_and_deleted():
    made = "--- /dev/null\n+++ b/src/new.py\n@@ -0,0 +1,9 @@\n+y = 1\n"
    moved = "diff --git a/README.md b/NOTES.md\nsimilarity index 100%\nrename from README.md\nrename to NOTES.md\n"
    deleted = "diff --git a/src/app.py b/src/app.py\ndeleted file mode 100644\n"
    empty = "diff --git a/src/__init__.py b/src/__init__.py\nnew file mode 100644\n"

    changes = apply_patch(REPOSITORY, fenced(made + moved + empty + deleted))

    new = {"src/new.py": "y = 1\n", "src/__init__.py": "", "NOTES.md": "Read me.\n"}
    assert changes == new | {"README.md": None, "src/app.py": None}


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        ("Add one to x.", "no diff"),
        (fenced(f"{HEAD}@@\n-    return y\n+    return 3\n"), "no lines like the hunk's, at 'return y'"),
        (fenced(f"{HEAD}@@\n-    return x\n+    return 3\n"), "fits in 2 places"),
        (fenced("--- a/other.py\n+++ b/other.py\n@@\n-y = 1\n+y = 2\n"), "no such file"),
        pytest.param("```\n" * 30_000, "more than 20,000 lines", id="too long"),
        pytest.param("```a\n*** Begin File: x\n*** End File\n" * 3000, "more than 500 edits", id="nested"),
        (fenced("--- /dev/null\n+++ b/src/../../out.py\n@@\n+x\n"), "does not lie in the repository"),
        (fenced("--- /dev/null\n+++ ..\\out.py\n@@\n+x\n"), "does not lie in the repository"),
        (fenced("diff --git a/README.md b/x\nrename to ../out.py\n"), "does not lie in the repository"),
        ("*** Begin File: src\nx\n*** End File", "no file can have that path"),
        pytest.param(fenced(f"{HEAD}@@\n" + " import os\n+x\n" * 5000), "more than 500 edits", id="endless"),
        ("*** Begin File: ../out.py\nx\n*** End File", "does not lie in the repository"),
        ("*** Begin File: /etc/out.py\nx\n*** End File", "does not lie in the repository"),
        ("*** Begin File: README.md/x.py\nx\n*** End File", "no file can have that path"),
    ],
)
def test_what_cannot_be_applied_says_why(reply, reason):
    with pytest.raises(PatchError, match=reason):
        apply_patch(REPOSITORY, reply)


LINES = st.lists(st.sampled_from(["a", "b", "  a", "", "-- c", "++ c", "```", "@@", "--- d"]), max_size=25)


@settings(max_examples=400)
@given(LINES, LINES, st.sampled_from(["\n", ""]), st.sampled_from(["\n", ""]))
def test_an_exact_diff_gives_exactly_its_file(old, new, old_end, new_end):
    before, after = "\n".join(old) + old_end, "\n".join(new) + new_end
    assume(before != after)

    assert apply_patch(Repository(files={"f.txt": before}), fenced(diff("f.txt", before, after))) == {"f.txt": after}


@settings(max_examples=300)
@given(st.lists(st.sampled_from([line for reply in REPLIES.values() for line in reply.split("\n")]) | st.text()))
def test_any_reply_stays_inside_the_repository(lines):
    with suppress(PatchError):
        for path in apply_patch(REPOSITORY, "\n".join(lines)):
            assert not path.startswith("/") and ".." not in path.split("/")


SHOP = """\
import os


class Cart:
    @property
    def total(self):
        return 0

    def clear(self):
        pass
"""


@pytest.mark.parametrize(
    ("block", "wanted"),
    [
        ("@property\ndef total(self):\n    return 1\n", SHOP.replace("return 0", "return 1")),
        ("    def clear(self):\n        self.items = []\n", SHOP.replace("pass", "self.items = []")),
        (
            "import math\ndef half(x):\n    return x / 2\ndef clear(self):\n    half(math.pi)\n",
            SHOP.replace("class", "import math\ndef half(x):\n    return x / 2\nclass").replace(
                "pass", "half(math.pi)"
            ),
        ),
        ("class Cart:\n    pass\n", None),  # it has all of the file's definitions
        ("def other():\n    pass\n", None),
        ("RATE = 2\ndef clear(self):\n    pass\n", None),
        ("def clear(self:\n", None),
    ],
)
def test_definitions_that_come_alone_replace_their_namesakes_and_anything_else_is_a_whole_file(block, wanted):
    changes = apply_patch(Repository(files={"shop.py": SHOP}), "shop.py\n" + fenced(block, "python"))

    assert changes == {"shop.py": wanted or block}
