"""Fill in Jinja templates in a sandbox. As a program, try them on the variables that come on standard input.

Jinja's sandbox keeps a template from files and from Python, but limits neither its time nor its memory. So each is
first tried in this separate process, which has both limits. A template gives the same text every time.
"""

import faulthandler
import json
import pickle
import sys
import time
from typing import Any

import jinja2
from jinja2 import nodes
from jinja2.sandbox import ImmutableSandboxedEnvironment

from ..util.limits import MAX_CHARACTERS, MAX_MEMORY_BYTES, MAX_SECONDS, limit_memory

REFUSED = 2  # the exit code when a template fails, with the index of its variables and the reason on standard output


def _as_text(value: object) -> object:
    """Return how a value is written: a tuple, which the labels are, with commas, and a nested cell as JSON."""
    if isinstance(value, tuple):
        return ", ".join(map(str, value))
    return json.dumps(value, ensure_ascii=False, default=str) if isinstance(value, list | dict | bool) else value


JINJA = ImmutableSandboxedEnvironment(undefined=jinja2.StrictUndefined, finalize=_as_text)
del JINJA.filters["random"], JINJA.globals["lipsum"]


def names_in(text: str) -> set[str]:
    """Return the names that a template mentions, without running any of it. Raises ValueError for bad syntax."""
    try:
        return {node.name for node in JINJA.parse(text).find_all(nodes.Name)}
    except jinja2.TemplateSyntaxError as error:
        raise ValueError(f"line {error.lineno}: {error.message}".rstrip(".")) from None
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def _try_all() -> None:
    """Read the texts of one prompt's messages, and then batches of variables until an empty one."""
    limit_memory()
    texts, index = pickle.load(sys.stdin.buffer), 0
    faulthandler.dump_traceback_later(MAX_SECONDS + 1, exit=True)  # which also ends one long operation in C
    timer_set_at = time.monotonic()
    try:
        templates = [JINJA.from_string(text) for text in texts]
        batch: list[dict[str, Any]]
        while batch := pickle.load(sys.stdin.buffer):
            for variables in batch:
                if time.monotonic() - timer_set_at > 1:  # setting it for every prompt would be slow
                    faulthandler.dump_traceback_later(MAX_SECONDS + 1, exit=True)
                    timer_set_at = time.monotonic()
                if sum(len(template.render(variables)) for template in templates) > MAX_CHARACTERS:
                    raise ValueError(f"it makes more than {MAX_CHARACTERS:,} characters")
                index += 1
    except Exception as error:
        reason = f"it needs over {MAX_MEMORY_BYTES >> 30} GB" if isinstance(error, MemoryError) else str(error)
        print(json.dumps([index, reason[:300].rstrip(".")]))
        sys.exit(REFUSED)


if __name__ == "__main__":
    _try_all()
