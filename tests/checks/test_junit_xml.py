"""The runner for any command that writes JUnit's XML."""

import pytest
from hypothesis import given, settings, strategies as st

from tryouts import Attempt, Case, Message, Repository, RepoTests, grade
from tryouts.checks.repository.reports import Report, junit_log, junit_results

REPORT = """<testsuites><testsuite>
<testcase classname="Sum" name="adds"/><testcase name="later"><skipped/></testcase>
<testcase classname="Sum" name="throws"><error message="boom"/></testcase>
<testcase classname="Sum" name="carries"><failure>1 is not 2
\tat org.junit.Assert.fail(Assert.java:1)
\tat Sum.carries(Sum.java:9)</failure></testcase>
</testsuite></testsuites>"""


def test_each_outcome_is_read_without_the_library_s_stack_frames():
    report = Report(REPORT, "", None)

    assert [(result.name, result.outcome, result.message) for result in junit_results(report)] == [
        ("Sum::adds", "passed", ""),
        ("later", "skipped", ""),
        ("Sum::throws", "failed", "boom"),
        ("Sum::carries", "failed", "1 is not 2\n\tat Sum.carries(Sum.java:9)"),
    ]
    assert "Sum::throws\nboom" in junit_log(report) and "adds" not in junit_log(report)


@settings(max_examples=50, derandomize=True, deadline=None)
@given(st.integers(0, len(REPORT) - 1), st.text("\0\ud800a ", max_size=3))
def test_a_report_that_is_cut_short_passes_nothing(length, tail):
    assert [*junit_results(Report(REPORT[:length] + tail, "", None))] == []


@pytest.mark.parametrize(
    ("code", "value"), [("x=1", 1), ("x=2", 0), ("exit 0", 0)], ids=["right", "wrong", "exits early"]
)
def test_the_command_is_given_the_path_of_its_report(code, value):
    script = """. ./code.sh; [ $x = 1 ] || bad='<failure/>'; echo "<testcase name='one'>$bad</testcase>" >"$1" """
    check = RepoTests("junit-xml", ("sh", "-c", script, "sh"), fail_to_pass=("one",))
    case = Case(id="1", messages=(Message("user", "Fix."),), workspace=Repository(files={"code.sh": ""}), check=check)

    assert grade(case, Attempt(files={"code.sh": code})).value == value
