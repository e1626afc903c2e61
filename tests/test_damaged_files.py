"""A file that is damaged in one place is read, or refused with a message. Nothing else may be raised."""

import json
import tomllib
from contextlib import suppress
from itertools import count
from pathlib import Path

import pytest
import tomli_w
from hypothesis import assume, given, settings, strategies as st
from mutations import mutated, spliced

from tryouts import Attempt, Case, Catalog, Message, Settings, Task, UsageError, agents
from tryouts.agents.instructions import shell_commands
from tryouts.agents.presets import endpoint_values, find_preset
from tryouts.checks.grading import grade
from tryouts.checks.repository import reports
from tryouts.errors import TryoutsError
from tryouts.solvers.prompts import Prompter
from tryouts.tasks.catalog import promptfoo_configuration
from tryouts.tasks.from_repo.python_needs import python_needs
from tryouts.tasks.from_repo.variants import variants_of
from tryouts.tasks.from_repo.written_tests import written_tests

often = settings(max_examples=200)

PROMPTFOO = {
    "description": "Greetings",
    "prompts": ["Say {{word}}", {"label": "short", "raw": "{{word | upper}}!"}],
    "providers": [{"id": "openai:chat:m", "label": "a", "config": {"apiBaseUrl": "http://h/v1", "temperature": 0}}],
    "defaultTest": {"vars": {"tone": "kind"}, "options": {"prefix": "Now: "}, "assert": [{"type": "not-is-json"}]},
    "scenarios": [{"config": [{"vars": {"word": "ho"}}], "tests": [{"assert": [{"type": "equals", "value": "ho"}]}]}],
    "tests": [
        {
            "description": "One",
            "vars": {"word": ["hi", "yo"]},
            "threshold": 0.5,
            "metadata": {"topic": "words"},
            "assert": [
                {"type": "contains-any", "value": ["{{word}}", "b"], "weight": 2, "metric": "said"},
                {"type": "regex", "value": "^h"},
                {"type": "levenshtein", "value": "hi", "threshold": 2},
                {"type": "is-json", "value": {"type": "object", "required": ["a"]}},
                {"type": "assert-set", "threshold": 1, "assert": [{"type": "starts-with", "value": "h"}]},
            ],
        }
    ],
}
TEMPLATES = [
    "{% for each in examples %}{{each.text}}{% endfor %}{{ labels | join('; ') }} {{ text[:9] * 2 }} {# x #}",
    '[{"role": "system", "content": "{{labels}}"}, {"role": "user", "content": "{% if text %}{{text}}{% endif %}"}]',
]
REPORTS = {
    reports.cargo_results: "     Running unittests src/lib.rs (target/a-1)\ntest a::b ... ok\ntest c ... FAILED\n\n"
    "---- c stdout ----\nthread 'c' panicked at src/lib.rs:3:5\n\nfailures:\n    c\n",
    reports.go_results: '{"Action":"output","Package":"p","Test":"T","Output":"no\\n"}\n'
    '{"Action":"fail","Package":"p","Test":"T"}\n{"Action":"fail","Package":"p"}\n',
    reports.jest_results: '{"testResults":[{"name":"/w/a.js","status":"failed","message":"m","assertionResults":'
    '[{"fullName":"a b","status":"failed","failureMessages":["no"]}]}]}',
    reports.junit_results: '<?xml version="1.0" encoding="UTF-8"?><testsuite><testcase classname="A" name="b">'
    '<failure message="no">at A</failure></testcase><testcase name="c"><skipped/></testcase></testsuite>',
}
PROJECT_FILES = {
    "pyproject.toml": '[project]\nname = "shop"\ndependencies = ["a>=1", "b[x]"]\n[dependency-groups]\n'
    'test = ["pytest", {include-group = "dev"}]\ndev = ["c"]\n[tool.uv.sources]\na = { git = "https://h/a" }\n'
    '[tool.poetry.dependencies]\nd = { version = "^1.2", source = "ours" }\n',
    "requirements.txt": "--extra-index-url https://me:pw@h:8/s\n-e ./lib[x]\na==1 ; python_version > '3'\n-r b.txt",
    "setup.cfg": "[options]\ninstall_requires =\n  a>=1\n[options.extras_require]\ntest = b\n",
    "setup.py": "NEEDS = ['a @ https://h/a.zip']\nsetup(install_requires=NEEDS, extras_require={'test': ['b']})\n",
}
TEST_FILES = {
    "test_a.py": "ROWS = [(3, 'a\\n')]\n@parametrize('n, s', ROWS)\ndef test_a(n, s):\n    assert f(n, 0x1F) == s\n",
    "a.test.ts": "describe('a', () => { it('b', () => { expect(f(10n, `x${1}`)).toBe('é'); }); });\n",
    "a_test.go": 'package a\nfunc TestA(t *testing.T) {\n\tfor k, v := range map[string]int{"a": 1_0} {\n'
    '\t\tif f(k) != v {\n\t\t\tt.Fatalf("%d", v)\n\t\t}\n\t}\n}\n',
    "tests/a.rs": '#[test]\nfn a() {\n    assert_eq!(f(3u8, "x\\u{e9}"), 1.5f32, "no");\n}\n',
}


@often
@given(mutated(PROMPTFOO))
def test_a_promptfoo_configuration(damaged):
    Path("promptfooconfig.json").write_text(json.dumps(damaged))
    with suppress(UsageError):
        cases = Catalog().load("promptfooconfig.json").cases
        scores = [grade(case, Attempt(reply="hi")) for case in cases]
        assert all(0 <= (score.value or 0) <= 1 for score in scores if score)
        assert all(candidate.source for candidate in promptfoo_configuration("promptfooconfig.json").candidates())


@often
@given(st.data(), st.sampled_from(sorted(Path(agents.__file__).parent.glob("*.toml"))))
def test_an_agent_s_preset(data, path):
    try:
        Path("mine.toml").write_text(tomli_w.dumps(data.draw(mutated(tomllib.loads(path.read_text())))))
    except (TypeError, UnicodeError):  # TOML cannot say it
        assume(False)
    with suppress(UsageError):
        assert shell_commands(find_preset("mine.toml"), endpoint_values("http://h/v1", "m", 8192))


@settings(max_examples=40)  # each is tried in a process of its own
@given(st.sampled_from(TEMPLATES).flatmap(spliced))
def test_a_template(template):
    case = Case(id="1", messages=(Message("user", "row"),), variables={"text": "Hello"}, expected="a")
    with suppress(UsageError):
        (prompter := Prompter(Task(id="t", source="t", cases=[case]), Settings(prompt=template))).check([case])
        assert prompter(case).messages


@pytest.mark.parametrize("read", REPORTS)
@often
@given(st.data())
def test_a_test_runner_s_report(read, data):
    text = data.draw(spliced(REPORTS[read]))
    assert all(each.outcome in ("passed", "failed", "skipped") for each in read(reports.Report(text, text, Path("/w"))))


@pytest.mark.filterwarnings("ignore:invalid escape sequence")
@pytest.mark.parametrize("name", PROJECT_FILES)
@often
@given(st.data())
def test_a_project_s_dependencies(name, data):
    with suppress(TryoutsError):
        assert all(python_needs({name: data.draw(spliced(PROJECT_FILES[name]))}, []).packages)


def test_a_setup_cfg_with_a_section_twice():
    twice = "[options]\ninstall_requires =\n  a>=1\n[options]\nzip_safe = no\n"
    assert python_needs({"setup.cfg": twice}, []).packages == ("a>=1",)


def test_a_go_test_without_its_package_clause():
    text = TEST_FILES["a_test.go"].removeprefix("package a")
    assert "a_test.go" in variants_of("a_test.go", text, list(written_tests("a_test.go", text)), range(1), count())


@pytest.mark.parametrize("name", TEST_FILES)
@often
@given(st.data())
def test_a_file_of_tests_to_vary(name, data):
    text = data.draw(spliced(TEST_FILES[name]))
    if tests := list(written_tests(name, text)):
        assert variants_of(name, text, tests, range(3), count())[name]
