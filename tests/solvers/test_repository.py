"""All that a repository case asks reaches the model, or else the case is skipped."""

from pathlib import Path

import pytest
from PIL import Image

import tryouts
from tryouts import Settings

TASK = """
[[cases]]
prompt = "Make x what the picture shows."
workspace = "repo"
{more}

[cases.check]
kind = "repo-tests"
runner = "unittest"
fail_to_pass = ["test_x.X.test_x"]
hidden."test_x.py" = '''
import unittest, a
class X(unittest.TestCase):
    def test_x(self):
        self.assertEqual(a.x, 42)
'''
"""
SOLUTION = "a.py\n```python\nx = 42\n```"


@pytest.fixture
def task():
    def write(more):
        Path("task/repo").mkdir(parents=True)
        Path("task/repo/a.py").write_text("x = 0\n")
        Path("task/task.toml").write_text(TASK.format(more=more))
        Image.new("RGB", (8, 8)).save("task/x.png")
        return "./task"

    return write


def test_a_chat_gets_the_image_beside_the_files(named, task):
    tryouts.run(named(a=SOLUTION), task('image = "x.png"'))

    text, image = named.servers["a"].requests[-1]["messages"][-1]["content"]
    assert "x = 0" in text["text"]
    assert image["image_url"]["url"].startswith("data:image/png")


def test_a_follow_up_does_not_take_the_place_of_the_prompt(named, task):
    tryouts.run(named(a=SOLUTION), task('follow_ups = ["Check it again."]'))

    first, _, last = (message["content"] for message in named.servers["a"].requests[-1]["messages"])
    assert first.startswith("Make x what the picture shows.") and "x = 0" in first
    assert last == "Check it again."


def test_an_agent_is_not_scored_on_an_image_that_it_cannot_be_given(named, task):
    Path("agent.py").write_text("open('a.py', 'w').write('x = 1')")

    result = tryouts.run(named(a="unused"), task('image = "x.png"'), settings=Settings(agent=("python", "agent.py")))

    assert "an agent takes no follow-ups, images" in repr(result)
    assert not list(tryouts.rows())
