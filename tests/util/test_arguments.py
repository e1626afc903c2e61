"""The Python API and the cases of a task.py refuse values of the wrong type, with a UsageError."""

import inspect
import io
import pickle
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import get_args

import numpy as np
import pytest

import tryouts
from tryouts import Attempt, Candidate, Case, Message, Settings, TryoutsError, UsageError

WRONG = [object(), b"bytes", [object()], {1j: 2}, [[None]], 1j, Settings, Candidate(source=3), np.array(None)]
ODD = [None, -1, 0, 2.5, float("nan"), True, "", "?", "\0", [], ["?"], {}, Path("none"), (None,)]
FUNCTIONS = [name for name in tryouts.__all__ if inspect.isfunction(getattr(tryouts, name))]
READERS = ["attempts", "bundle", "by_part", "by_tag", "compare", "dry_run", "export", "grade", "import_results"]
READERS += ["mean_of", "measurements", "new_task", "rank", "regrade", "review", "rows", "score", "slice_function"]
READERS += ["summaries", "from_repo_cases", "refresh_reports", "scan_symbols", "pick", "speed", "run"]


def parameters(function):
    for parameter in inspect.signature(function).parameters.values():
        is_unpacked = parameter.kind == parameter.VAR_KEYWORD
        yield from get_args(parameter.annotation)[0].__annotations__ if is_unpacked else [parameter.name]


def required(function, **more):
    values = {
        "rows": [],
        "values": [],
        "out": "log.jsonl" if function is tryouts.record else io.StringIO(),
        "ask": print,
        "case": Case(id="1", messages=(Message("user", "Hi"),)),
        "attempt": Attempt(),
    } | more
    needed = (
        p for p in inspect.signature(function).parameters.values() if p.default is p.empty and p.kind != p.VAR_KEYWORD
    )
    return {parameter.name: values.get(parameter.name, "a") for parameter in needed}


def call(function, **arguments):
    result = function(**arguments)
    return list(result) if inspect.isgenerator(result) else result


@pytest.mark.parametrize("name", FUNCTIONS)
def test_every_argument_of_every_function_is_checked(name):
    function = getattr(tryouts, name)
    for parameter in parameters(function):
        for value in WRONG:
            with pytest.raises(UsageError, match=rf"\b{parameter}\b.* must be"):
                call(function, **required(function) | {parameter: value})
    with pytest.raises(UsageError, match="typo"):
        call(function, **required(function), typo=1)
    with pytest.raises(UsageError, match=r"too many positional arguments\. It takes"):
        function(*"abcdefgh")


@pytest.mark.parametrize("name", READERS)
def test_no_odd_value_raises_an_error_of_python(name, scripted, table):
    function, questions, url = getattr(tryouts, name), table([("Say 1", "1")]), scripted("1").url
    tryouts.run(pair := [f"a={url}", f"b={url}"], questions)
    base, failures = required(function, candidates=pair, b="b", task=questions), []
    base |= {"tasks": questions} if name in ("run", "pick", "dry_run") else {}
    base |= {"prompts": "short", "repeats": 1} if name == "speed" else {}
    for parameter in set(parameters(function)) - {"cluster"}:
        for value in ODD:
            if parameter == "tasks" and value in ([], {}, ""):  # that would run the default suite
                continue
            try:
                with suppress(TryoutsError):
                    call(function, **base | {parameter: value})
            except Exception as error:
                failures.append(f"{parameter}={value!r}: {error!r}")
    assert not failures, "\n".join(failures)


def test_paths_tuples_generators_and_numbers_of_numpy_are_accepted(scripted, table):
    urls, questions = (f"{name}={scripted('1').url}" for name in "ab"), table([("Say 1", "1"), ("Say 2", "2")])

    result = tryouts.run(urls, (questions,), limit=np.int64(1), seed=np.int32(3), store=Path("s"), keep_raw=1)

    assert result.calls == 2
    assert tryouts.compare("a", "b", "s", margin=np.float32(5)).cases == 1
    assert tryouts.rank(np.array(["a", "b"]), "s", tasks={"questions"}).cases == 1
    assert tryouts.measurements("s", candidates="a") == []


def test_the_message_names_the_place_the_type_and_the_value():
    with pytest.raises(UsageError, match=r"In the call of run, tasks\[1\] must be .* or a path or .*, not 7"):
        tryouts.run("model.gguf", ["capitals", 7])
    with pytest.raises(UsageError, match=r"each of rows must be a tryouts\.Row, not 0"):
        tryouts.export(iter(range(2)), io.StringIO())
    with pytest.raises(UsageError, match=r"Catalog\.load, seed must be a whole number"):
        tryouts.Catalog().load("capitals", "one")


def test_a_checked_function_is_one_object_and_importing_stays_lazy():
    code = "import sys, tryouts; print([name for name in sys.modules if name.startswith(('tryouts.', 'msgspec'))])"

    assert pickle.loads(pickle.dumps(tryouts.run)) is tryouts.run
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"


@pytest.mark.parametrize(
    "fields",
    [
        *(
            f"messages=(Message('user', {text}),)"
            for text in ("['a']", "[{'type': 'text'}]", "{}", "None", "4", "b'a'")
        ),
        *(f"messages={value}" for value in ("'Hi'", "[{'role': 'user'}]", "None", "()", "[[Message('user', 'a')]]")),
        "messages=(Message('bot', 'a'), Message('user', 'b'))",
        *("id=None", "id=['a']", "tags='easy'", "tags=[1]", "follow_ups='more'", "follow_ups=[None]", "weight='2'"),
        *("weight=-1", "weight=float('nan')", "max_tokens='9'", "check='exact'", "check=Exact", "group=['a']"),
        *("tools=['f']", "tools=[{'a': object()}]", "response_schema='{}'", "workspace='src'", "reference='4'"),
        *("expected=object()", "rubric=3", "data=object()"),
    ],
)
def test_an_ill_typed_case_is_refused_before_any_call(scripted, fields):
    server = scripted("4")
    write_task(fields)

    with pytest.raises(UsageError, match=r"task\.py"):
        tryouts.run(server.url, "./mine")
    assert server.requests == []


def test_a_case_may_have_lists_and_numbers_where_the_first_release_took_them(scripted):
    write_task("id=7, group=1, expected=4, tags=['a'], weight=2, messages=[Message('user', '2 + 2?')]")

    assert tryouts.run(scripted("4").url, "./mine").ok
    assert [(row.case, row.expected, row.score) for row in tryouts.rows()] == [("7", "4", 1)]


def write_task(fields):
    Path("mine").mkdir()
    Path("mine/task.toml").write_text('title = "Mine"')
    usual = "dict(id='1', messages=(Message('user', 'Hi'),), expected='4')"
    code = f"from tryouts import Case, Exact, Message\ndef cases():\n    yield Case(**{usual} | dict({fields}))\n"
    Path("mine/task.py").write_text(code)
