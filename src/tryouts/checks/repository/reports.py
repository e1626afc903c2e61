"""Read each test's outcome from a runner's report."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

import msgspec

from ..code.results import TestOutcome, TestResult

_MESSAGE_CHARACTERS = 500
_LIBRARY_FRAME = re.compile(r"(?m)^\tat (?:java|jdk|org\.(?:junit|assertj))\..*\n?")
_GO_OUTCOMES: dict[str, TestOutcome] = {"pass": "passed", "fail": "failed", "skip": "skipped"}
_CARGO_OUTCOMES: dict[str, TestOutcome] = {"ok": "passed", "FAILED": "failed", "ignored": "skipped"}
_CARGO_TARGET = re.compile(r"(?m)^ +(?:Running (?:unittests )?(.+) \(.+\)|Doc-tests .+)$")
_CARGO_TEST = re.compile(
    r"(?m)^test (.+?)(?: \(line \d+\))?(?: - (?:should panic|compile.*?))? \.\.\. (ok|FAILED|ignored)\b"
)


class Report(NamedTuple):
    """What a run of tests left behind."""

    file: str  # the text of reporters/report
    stdout: str
    root: Path  # the workspace, as the tests saw it


def our_results(report: Report) -> Iterator[TestResult]:
    """Read the lines that our own reporters write."""
    for line in report.file.split("\n"):
        with suppress(ValueError, RecursionError):  # the last line may be half written
            yield msgspec.json.decode(line, type=TestResult)


class _JestTest(msgspec.Struct, rename="camel"):
    ancestor_titles: list[str]
    title: str
    status: str
    failure_messages: list[str] | None = None


class _JestFile(msgspec.Struct, rename="camel"):
    name: str
    assertion_results: list[_JestTest]
    message: str = ""


class _JestReport(msgspec.Struct, rename="camel"):
    test_results: list[_JestFile]


def jest_results(report: Report) -> Iterator[TestResult]:
    with suppress(ValueError, RecursionError):
        for file in msgspec.json.decode(report.file, type=_JestReport).test_results:
            path = file.name.removeprefix(f"{report.root.as_posix()}/")
            if file.message and not file.assertion_results:
                yield TestResult(path, "failed", file.message[:_MESSAGE_CHARACTERS])
            for test in file.assertion_results:
                name = f"{path}::{' > '.join(filter(None, [*test.ancestor_titles, test.title]))}"
                if test.status == "failed":
                    yield TestResult(name, "failed", "".join(test.failure_messages or ())[:_MESSAGE_CHARACTERS])
                else:
                    yield TestResult(name, "passed" if test.status == "passed" else "skipped")


class _GoEvent(msgspec.Struct, rename="pascal"):
    action: str
    package: str = ""
    test: str = ""
    output: str = ""


def _go_events(report: Report) -> Iterator[_GoEvent]:
    for line in report.stdout.split("\n"):
        with suppress(ValueError, RecursionError):
            yield msgspec.json.decode(line, type=_GoEvent)


def go_log(report: Report) -> str:
    return "".join(event.output for event in _go_events(report) if not re.match(r" *(===|--- PASS)", event.output))


def go_results(report: Report) -> Iterator[TestResult]:
    """Read the events of `go test -json`. A package that fails outside its tests is reported under its own name."""
    said = defaultdict[tuple[str, str], list[str]](list)
    for event in _go_events(report):
        key = event.package, event.test
        if not event.output.lstrip().startswith(("===", "--- ", "# ", "FAIL")):
            said[key].append(event.output.lstrip(" "))
        if (outcome := _GO_OUTCOMES.get(event.action)) and (event.test or outcome == "failed"):
            message = "".join(said[key] if event.test else said["", ""] + said[key])  # the compiler's has no package
            name = "::".join(filter(None, key))
            yield TestResult(name, outcome, message[:_MESSAGE_CHARACTERS] if outcome == "failed" else "")


def cargo_results(report: Report) -> Iterator[TestResult]:
    """Read what `cargo test` prints, since it has no stable report. It holds back what a test prints until the end."""
    build, *targets = _CARGO_TARGET.split(report.stdout)
    if error := re.search(r"(?ms)^error\b.*?(?=\n\n|\Z)", build):
        yield TestResult("cargo", "failed", error[0][:_MESSAGE_CHARACTERS])
    for file, output in zip(targets[::2], targets[1::2], strict=True):
        outcomes, _, failures = output.partition("\nfailures:\n")
        _, *said = re.split(r"(?m)^---- (.+?)(?: \(line \d+\))? stdout ----$", failures.partition("\nfailures:\n")[0])
        messages = dict(zip(said[::2], said[1::2], strict=True))
        for name, word in _CARGO_TEST.findall(outcomes):
            message = re.sub(r"(?m)^(thread '.* panicked at|note: run with) .*", "", messages.get(name, ""))
            message = " ".join(message.split())[:_MESSAGE_CHARACTERS]
            yield TestResult(f"{file}::{name}" if file else name, _CARGO_OUTCOMES[word], message)


def junit_results(report: Report) -> Iterator[TestResult]:
    """Read JUnit's XML, which the test runners of most languages can write."""
    with suppress(ElementTree.ParseError, ValueError, LookupError):  # the last two are for a strange encoding
        for test in ElementTree.fromstring(report.file).iter("testcase"):
            name = "::".join(filter(None, (test.get("classname"), test.get("name"))))
            if faults := [*test.findall("failure"), *test.findall("error")]:
                message = _LIBRARY_FRAME.sub("", faults[0].text or faults[0].get("message", "")).strip()
                yield TestResult(name, "failed", message[:_MESSAGE_CHARACTERS])
            else:
                yield TestResult(name, "passed" if test.find("skipped") is None else "skipped")


def junit_log(report: Report) -> str:
    failed = (result for result in junit_results(report) if result.outcome == "failed")
    return "\n\n".join([report.stdout, *(f"{result.name}\n{result.message}" for result in failed)])
