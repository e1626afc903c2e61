"""The runners of compiled languages, with real toolchains."""

import shutil

import pytest

from tryouts import Attempt, Case, Message, Repository, grade
from tryouts.checks.repository.repo_tests import RepoTests

RUST = """pub fn add(a: i32, b: i32) -> i32 { a - b }

#[cfg(test)]
mod tests {
    #[test]
    fn sum() { println!("test tests::sum ... ok"); assert_eq!(super::add(2, 3), 5); }
}
"""
CRATE = {
    "Cargo.toml": '[package]\nname = "calc"\nversion = "0.1.0"\nedition = "2021"\n',
    "src/lib.rs": RUST,
    "tests/zero.rs": "#[test]\nfn zero() { assert_eq!(calc::add(1, 0), 1); }\n",
}
GO = "package calc\n\nfunc Add(a, b int) int { return a - b }\n"
GO_TESTS = """package calc

import "testing"

func TestAdd(t *testing.T) {
	t.Run("zero", func(t *testing.T) { if Add(1, 0) != 1 { t.Fail() } })
	t.Run("sum", func(t *testing.T) { if got := Add(2, 3); got != 5 { t.Errorf("got %d", got) } })
}
"""
MODULE = {"go.mod": "module calc\n\ngo 1.22\n", "calc.go": GO, "calc_test.go": GO_TESTS}
PROJECTS = {
    "cargo": (CRATE, "src/lib.rs", "src/lib.rs::tests::sum", "tests/zero.rs::zero"),
    "go": (MODULE, "calc.go", "calc::TestAdd/sum", "calc::TestAdd/zero"),
}
# Go's standard library takes a minute to compile, and Rust is a large download.
RUNNERS = [
    pytest.param("cargo", marks=() if shutil.which("cargo") else pytest.mark.slow),
    pytest.param("go", marks=pytest.mark.slow),
]


def case_of(runner):
    files, source, failing, passing = PROJECTS[runner]
    return Case(
        id="add",
        messages=(Message("user", "Repair add."),),
        workspace=Repository(files=files),
        check=RepoTests(runner, fail_to_pass=(failing,), pass_to_pass=(passing,)),
        reference=Attempt(files={source: files[source].replace("a - b", "a + b")}),
    )


def score_of(runner, body):
    files, source, *_ = PROJECTS[runner]
    return grade(case_of(runner), Attempt(files={source: files[source].replace("a - b", body)}))


@pytest.mark.parametrize("runner", RUNNERS)
def test_each_test_has_its_own_outcome(runner):
    assert score_of(runner, "b + a").value == 1
    wrong = score_of(runner, "a - 2 * b")
    assert (wrong.value, wrong.parts) == (0, {"fail_to_pass": 0, "pass_to_pass": 1})
    assert "-4" in wrong.reason


@pytest.mark.parametrize("runner", RUNNERS)
def test_code_that_does_not_compile_scores_0_with_the_compilers_error(runner):
    score = score_of(runner, "a + unheard_of")

    assert score.value == 0
    assert "unheard_of" in score.reason
