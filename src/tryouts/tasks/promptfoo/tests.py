"""Collect a configuration's tests, from its files and scenarios, each with its defaults and one set of variables."""

import csv
import io
import itertools
import json
import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from ...errors import UsageError
from ...records import Json
from ...util.text import MAX_FILE_BYTES, convert
from .expected import parse_cell
from .files import DATA_SUFFIXES, FILE, Files, as_list, is_script

MAX_TESTS = 1_000_000


class Test(msgspec.Struct, frozen=True, rename={"assertions": "assert"}):
    vars: Json = {}
    assertions: list[Json] = []
    threshold: float | None = None
    description: Any = None
    options: Json = {}
    metadata: Json = {}
    others: Json = {}  # the fields that tryouts does not know


def read_tests(config: Json, files: Files) -> list[Test]:
    """Raises ValueError for a test of the wrong shape."""
    if len(given_defaults := _read(config.get("defaultTest") or {}, files, files.folder)) != 1:
        raise ValueError(f"its defaultTest holds {len(given_defaults)} tests, and must be one")
    tests = _read(config.get("tests"), files, files.folder)
    for scenario in (one for given in as_list(config.get("scenarios")) for one in as_list(files.value(given))):
        shared = _read(convert(scenario, Json).get("tests") or {}, files, files.folder)
        tests += [_over(own, test) for own in _read(scenario.get("config"), files, files.folder) for test in shared]
    if not tests and (config.get("tests") or config.get("scenarios")):
        raise ValueError("its files hold no tests")
    merged = [_over(given_defaults[0], test) for test in tests or [Test()]]
    choices = [{name: _values(value, test, files) for name, value in test.vars.items()} for test in merged]
    if sum(math.prod(map(len, values.values())) for values in choices) > MAX_TESTS:
        raise ValueError(f"its lists of variables make more than {MAX_TESTS:,} tests")
    return [
        msgspec.structs.replace(test, vars=dict(zip(values, combination, strict=True)))
        for test, values in zip(merged, choices, strict=True)
        for combination in itertools.product(*values.values())
    ]


def _over(defaults: Test, test: Test) -> Test:
    return Test(
        defaults.vars | test.vars,
        [*(() if test.options.get("disableDefaultAsserts") else defaults.assertions), *test.assertions],
        defaults.threshold if test.threshold is None else test.threshold,
        test.description,
        defaults.options | test.options,
        defaults.metadata | test.metadata,
        defaults.others | test.others,
    )


def _values(value: Any, test: Test, files: Files) -> list[Any]:
    """Return the values that a variable takes in turn: those of a list of texts, or the files of a glob."""
    if test.options.get("disableVarExpansion"):
        return [value]
    if isinstance(value, str) and value.startswith(FILE) and "*" in value:
        return [f"{FILE}{path}" for path in files.find(value)]
    return value if isinstance(value, list) and value and isinstance(value[0], str) else [value]


def _read(given: Any, files: Files, folder: Path) -> list[Test]:
    tests = []
    for item in as_list(given):
        if isinstance(item, dict) and "path" not in item:
            tests.append(_as_test(item, files, folder))
            continue
        name, arguments = (item["path"], item.get("config")) if isinstance(item, dict) else (item, None)
        if is_script(name := convert(name, str)):
            from ...checks.promptfoo.scripts import call

            script = files.script(FILE + name.removeprefix(FILE), "generate_tests")
            rows = call(script, **{} if arguments is None else {"config": files.filled(arguments)})
            tests += [_as_test(row, files, folder) for row in as_list(rows)]
        else:
            tests += [
                _as_test(row, files, path.parent) for path in files.find(name, folder) for row in _rows(path, files)
            ]
    return tests


def _as_test(given: Any, files: Files, folder: Path) -> Test:
    fields = {key: value for key, value in convert(given, Json).items() if value is not None}
    if isinstance(names := fields.get("vars"), str | list):
        paths = (path for name in as_list(names) for path in files.find(convert(name, str), folder))
        fields["vars"] = {name: value for path in paths for name, value in convert(files.data(path), Json).items()}
    if "assert" in fields:
        fields["assert"] = [one for each in as_list(fields["assert"]) for one in as_list(files.value(each))]
    known = {key: fields.pop(key) for key in Test.__struct_encode_fields__[:-1] if key in fields}
    return convert(known | {"others": fields}, Test)


def _rows(path: Path, files: Files) -> list[Any]:
    if path.suffix in DATA_SUFFIXES:
        return as_list(files.data(path))
    if path.suffix.lower() not in (".csv", ".jsonl"):
        raise UsageError(f"tryouts does not read tests from {path.name}. Save them as CSV, JSONL, JSON or YAML.")
    try:
        if path.suffix.lower() == ".jsonl":
            return [json.loads(line) for line in files.text(path).split("\n") if line.strip()]
        return [*map(_row_as_test, _csv_rows(files.text(path)))]
    except (ValueError, csv.Error, RecursionError) as error:
        raise UsageError(f"{path} cannot be read: {error}. Correct the file and run again.") from None


def _csv_rows(text: str) -> Iterator[dict[str, str]]:
    csv.field_size_limit(MAX_FILE_BYTES)
    rows = csv.reader(io.StringIO(text), strict=True)
    headings = [heading.strip() for heading in next(filter(None, rows), [])]
    if len(headings) == 1 and re.search("[;\t]", headings[0]):
        raise ValueError("its columns are not separated by commas")
    if len({*headings}) < len(headings):
        raise ValueError("two of its columns have one name")
    for row in filter(any, rows):
        if len(row) != len(headings):
            raise ValueError(f"line {rows.line_num} has {len(row)} cells, not {len(headings)}")
        yield dict(zip(headings, row, strict=True))


def _row_as_test(row: dict[str, str]) -> Json:
    special = {heading[2:]: cell for heading, cell in row.items() if heading.startswith("__") and cell.strip()}
    metric = special.pop("metric", "")
    assertions = [parse_cell(special.pop(key)) | {"metric": metric} for key in [*special] if key.startswith("expected")]
    test: Json = {"assert": assertions, "options": {}, "metadata": {}}
    for key, cell in special.items():
        if key in ("prefix", "suffix"):
            test["options"][key] = cell
        elif key.startswith("metadata:"):
            test["metadata"][key.removeprefix("metadata:")] = cell
        elif setting := re.fullmatch(r"config:__expected([1-9]\d*)?:threshold", key):
            for assertion in assertions[int(setting[1] or 1) - 1 :][:1]:
                assertion["threshold"] = float(cell)
        else:
            test[key] = float(cell) if key == "threshold" else cell
    return test | {"vars": {heading: cell for heading, cell in row.items() if not heading.startswith("__")}}
