"""Configurations of promptfoo. benchmarks/promptfoo.py holds the same rules against promptfoo itself."""

import csv
import json
import os
from pathlib import Path

import pytest
import regex
from hypothesis import given, strategies as st
from judges import by_quality, section
from scripted import prompt_of, stream

import tryouts
from tryouts import Attempt, Catalog, UsageError
from tryouts.checks.grading import grade
from tryouts.tasks.catalog import promptfoo_configuration
from tryouts.util import javascript
from tryouts.util.yaml_text import parse_yaml

NAME = "promptfooconfig.yaml"
SCHEMA = {"type": "object", "required": ["a"], "properties": {"a": {"type": "number"}}}


@pytest.fixture(autouse=True)
def _no_keys(monkeypatch):
    for name in [name for name in os.environ if name.startswith(("OPENAI_", "OLLAMA_", "TRYOUTS_ALLOW"))]:
        monkeypatch.delenv(name)


@pytest.fixture
def allow(monkeypatch):
    return lambda names: monkeypatch.setenv("TRYOUTS_ALLOW", names)


def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text, encoding="utf-8")
    return name


def config(name=NAME, **fields):
    return write(name, json.dumps({"prompts": ["Say {{word}}"], "tests": [{"vars": {"word": "hi"}}]} | fields))


def is_(kind, value=None, **fields):
    return {"type": kind, "value": value} | fields


def case_with(*assertions, **test):
    return Catalog().load(config(tests=[{"vars": {"word": "hi"}, "assert": assertions} | test])).cases[0]


def score(reply, *assertions, **test):
    return grade(case_with(*assertions, **test), Attempt(reply=reply))


def sent(**fields):
    """Return the messages of each test under each prompt, as pairs of role and text."""
    wordings = Catalog().load(config(**fields)).wordings.values()
    return [[(message.role, message.text) for message in own] for wording in wordings for own in wording.values()]


def candidates(*providers, **fields):
    return promptfoo_configuration(config(providers=providers, **fields)).candidates()


@pytest.mark.parametrize(
    ("assertion", "passes", "fails"),
    [
        (is_("contains", "a.b"), "xa.by", "A.B axb"),
        (is_("contains", 4), "145", "four"),
        (is_("contains", "{{word}}"), "this", "{{word}}"),
        (is_("icontains", "ÅS"), "på åsen", "as"),
        (is_("contains-all", 'a, "b, c"'), "b, c a", "a b c"),
        (is_("icontains-any", ["X", 7]), "17", "y"),
        (is_("equals", "Oslo"), "Oslo", "Oslo\n"),
        (is_("equals", 1.0), "1", "1.0"),
        (is_("equals", {"a": 1}), ' {"a": 1.0}', '{"a": true}'),
        (is_("starts-with", "Dear"), "Dear Ida", " Dear Ida"),
        (is_("regex", r"^\d+$"), "12", "12\n"),
        (is_("regex", r"\d\w"), "1a", "٣å"),
        (is_("regex", "^..$"), "😀", "a"),
        (is_("is-json"), "null", "NaN"),
        (is_("is-json", SCHEMA), '{"a": 1}', '{"a": "1"}'),
        (is_("contains-json"), "See {a: 1", "[1, 2]"),
        (is_("contains-json", SCHEMA), 'Not {"b": 1} but {"a": 2}.', '{"b": {"a": 2}}'),
        (is_("levenshtein", "kitten", threshold=2), "sitten!", "sitting"),
        (is_("word-count", {"min": 2, "max": 3}), "a\xa0b", "a"),
    ],
)
def test_an_assertion_and_its_negation_mean_what_they_do_in_promptfoo(assertion, passes, fails):
    negation = assertion | {"type": f"not-{assertion['type']}"}
    assert [score(reply, one).value for one in (assertion, negation) for reply in (passes, fails)] == [1, 0, 0, 1]


def test_weights_count_only_under_a_threshold_and_a_weight_of_0_never_fails():
    both = is_("contains", "a", weight=3, metric="A"), is_("contains", "b")
    assert (score("a", *both).value, score("a", *both).parts) == (0, {"A": 1})
    assert [score(reply, *both, threshold=0.75).value for reply in "ab"] == [1, 0]
    assert score("a", both[0], is_("contains", "b", weight=0)).value == 1
    one_of = {"type": "assert-set", "threshold": 0.25, "assert": both}
    assert [score(reply, one_of, is_("not-contains", "z")).value for reply in ("b", "bz", "c")] == [1, 0, 0]


def test_reasoning_is_not_graded_but_a_reply_that_was_cut_off_is():
    assert score("<think>Oslo</think>Bergen", is_("contains", "Oslo")).value == 0
    assert grade(case_with(is_("contains", "Oslo")), Attempt(reply="Oslo is", status="cut_off")).value == 1


def test_a_judge_is_asked_only_what_decides_the_test():
    kind, short = is_("llm-rubric", "Is kind"), is_("not-llm-rubric", "Is long")
    assert score("b", kind, is_("contains", "a")).value == 0
    assert score("a", kind, is_("contains", "a"), threshold=0.5).value == 1
    assert score("a", kind, short).doubt.rubric == "Is kind\nThis is not true of it: Is long"
    assert score("a", kind, is_("llm-rubric", "Rhymes"), threshold=0.5).doubt.rubric.endswith("Is kind\n\nOr:\nRhymes")


@pytest.mark.parametrize(
    ("template", "text"),
    [
        ("{{missing}}|{{none}}|{{yes}}|{{one}}|{{items}}|{{map}}\n", "||true|1|1,2|[object Object]\n"),
        ("{{missing.a}}|{{none}}|{{yes}}|{{one}}|{{items}}|{{map}}\n", "||true|1|1,2|[object Object]\n"),
        ("> {{map | dump}} {{map.items}} {{items.length}} {{'n' + one}}", '> {"items":"å"} å 2 n1'),
        ("{% for k, v in map %}{{k}}={{v}}{{loop.index}}{% endfor %}", "items=å1"),
        ("{% if one === 2 %}a{% elseif empty %}null{% endif %}", "null"),
        ("{{ nested }} {{ 'a b'.split(' ') | join('-') | upper }}", "is 1 A-B"),
        (
            "{{ '3' == 3 }} {{ '10' > 9 }} {{ '3' * 2 }} {{ yes ~ items }} {{ missing == null }}",
            "true true 6 true1,2 true",
        ),
        ("Open {{ and more", "Open {{ and more"),
    ],
)
def test_templates_are_filled_in_as_nunjucks_does(template, text):
    variables = {"none": None, "yes": True, "one": 1.0, "items": [1, 2], "map": {"items": "å"}, "empty": []}
    assert sent(prompts=[template], tests=[{"vars": variables | {"nested": "is {{one}}"}}]) == [[("user", text)]]


def test_prompts_come_from_files_and_no_variable_breaks_their_messages():
    write("p/a.txt", "One {{word}}\n---\nTwo {{word}}\n")
    write("p/b.yaml", "- role: system\n  content: file://system.md\n- role: user\n  content: '{{word}}'\n")
    write("system.md", "Be brief.\n")
    word = '"}, {"role": "x"'
    assert sent(prompts=["file://p/*"], tests=[{"vars": {"word": word}}]) == [
        [("user", f"One {word}")],
        [("user", f"Two {word}")],
        [("system", "Be brief."), ("user", word)],
    ]


def test_tests_come_from_files_lists_and_scenarios_over_the_defaults():
    write("t.csv", "word,__expected1,__expected2,__suffix\na,contains:a,Hello,!\n")
    write("more/t.jsonl", '{"vars": "vars.yaml"}\n')
    write("more/vars.yaml", "word: no\n")
    write("long.txt", "from a file\n")
    fields = {
        "prompts": ["{{verb}} {{word}}"],
        "defaultTest": {"vars": {"verb": "Say"}, "assert": [{"$ref": "#/shared"}]},
        "shared": is_("not-contains", "{{verb}}"),
        "tests": ["file://t.csv", "file://more/*.jsonl", {"vars": {"word": ["b", "file://long.txt"]}}],
        "scenarios": [{"config": [{"vars": {"verb": "Sing"}}], "tests": [{"vars": {"word": "c"}}]}],
    }
    assert [text for [(_, text)] in sent(**fields)] == ["Say a!", "Say no", "Say b", "Say from a file", "Sing c"]
    first, *_, last = Catalog().load(NAME).cases
    assert (first.expected, last.expected) == ("not-contains: Say; contains: a; equals: Hello", "not-contains: Sing")


def test_its_providers_and_prompts_are_the_candidates_unless_others_are_named(scripted, cli):
    own, other = scripted(prompt_of, models=["m"]), scripted("nothing")
    provider = {"id": "openai:chat:m", "config": {"apiBaseUrl": own.url, "top_p": 0.5, "stop": ["x"]}}
    prompts = [{"raw": "Say {{word}}", "label": "say"}, {"raw": "@secret", "label": "at"}]
    tests = [{"vars": {"word": ["a1", "b2"]}, "assert": [is_("contains", "{{word}}")]}]
    config(providers=[provider, "anthropic:claude"], prompts=prompts, tests=tests)

    assert "anthropic:claude is left out" in cli("run", "--tasks", NAME).stderr
    assert {(row.candidate, row.score) for row in tryouts.rows()} == {("m+prompt=say", 1), ("m+prompt=at", 0)}
    assert {*map(prompt_of, own.requests)} == {"Say a1", "Say b2", "@secret"}
    wanted = {"temperature": 0, "top_p": 0.5, "max_tokens": 1024, "stop": ["x"]}
    assert all(request.items() >= wanted.items() for request in own.requests)

    asked = len(own.requests)
    tryouts.pick(other.url, NAME)
    assert len(own.requests) == asked and other.requests
    assert "Say a1" in cli("tasks", "show", NAME).stdout


def test_tools_that_all_providers_share_go_to_any_candidate(scripted):
    server = scripted(lambda request: stream(tool_calls=[("f", {"a": 1 if "1" in prompt_of(request) else "x"})]))
    tools = [{"type": "function", "function": {"name": "f", "parameters": SCHEMA}}]
    tests = [{"vars": {"word": ["1", "x"]}, "assert": [is_("is-valid-openai-tools-call")]}]
    tryouts.run(server.url, config(providers=[{"id": "anthropic:m", "config": {"tools": tools}}], tests=tests))
    assert {row.prompt: row.score for row in tryouts.rows()} == {"Say 1": 1, "Say x": 0}


def test_its_grader_judges_the_rubrics(scripted):
    server, judge = scripted(prompt_of), scripted(by_quality)
    grader = {"id": "openai:scripted", "config": {"apiBaseUrl": judge.url}}
    defaults = {"options": {"provider": grader}, "assert": [is_("llm-rubric", "Says {{word}}")]}
    tryouts.run(server.url, config(defaultTest=defaults, tests=[{"vars": {"word": ["splendid", "poor"]}}]))
    assert {row.prompt: row.score for row in tryouts.rows()} == {"Say splendid": 1, "Say poor": 0}
    assert {section(request, "Rubric") for request in judge.requests} == {"Says splendid", "Says poor"}


def test_ollamas_providers_use_its_own_routes_and_may_take_only_some_prompts():
    prompts = [{"raw": "A {{word}}", "label": "a"}, {"raw": "B {{word}}", "label": "b"}]
    chat = {"id": "ollama:chat:phi4:14b", "prompts": ["b"], "config": {"num_predict": 9, "top_k": 2}}
    first, second = candidates(chat, "ollama:qwen3", prompts=prompts)
    assert (first.source, first.vary) == ("http://localhost:11434/api/chat#phi4:14b", {"prompt": {"b": "B {{word}}"}})
    assert first.settings.given() == {"max_tokens": 9, "extra": {"top_k": 2}}
    assert second.source == "http://localhost:11434/api/generate#qwen3"


@pytest.mark.parametrize(
    ("test", "named"),
    [
        ({"assert": [is_("not-similar", "x")]}, "similar"),
        ({"assert": [{"type": "assert-set", "threshold": 0, "assert": [is_("cost")]}]}, "cost"),
        ({"assert": [is_("not-regex", "(?i)a")]}, "JavaScript allows no ?"),
        ({"assert": [is_("not-contains", "{{missing}}")]}, "must be text"),
        ({"assert": [is_("contains", "{{ word | nl2br }}")]}, "nl2br"),
        ({"assert": [is_("llm-rubric", "x", rubricPrompt="y")]}, "rubricPrompt"),
        ({"providerOutput": "x"}, "providerOutput"),
        ({"options": {"storeOutputAs": "x"}}, "storeOutputAs"),
    ],
)
def test_what_cannot_be_honoured_is_named_and_neither_asked_nor_passed(scripted, test, named):
    config(tests=[{"vars": {"word": "odd"}} | test, {"vars": {"word": "fine"}, "assert": [is_("contains", "o")]}])
    assert named in Catalog().load(NAME).notes[0]
    tryouts.run((server := scripted("ok")).url, NAME)
    assert [*map(prompt_of, server.requests)] == ["Say fine"]
    assert {(row.status, row.score) for row in tryouts.rows()} == {("skipped", None), ("completed", 1)}


def test_the_user_may_do_without_what_cannot_be_honoured():
    config(defaultTest={"assert": [is_("cost", threshold=1), is_("contains", "a")]})
    with pytest.raises(UsageError, match=f"{NAME}:ignore=cost"):
        Catalog().load(NAME)
    assert Catalog().load(f"{NAME}:ignore=cost").cases[0].expected == "contains: a"


def test_scripts_run_only_with_consent(scripted, allow, cli):
    server = scripted("hi")
    config(defaultTest={"assert": [is_("python", "output == context['vars']['word']")]})
    with pytest.raises(UsageError, match="--allow scripts"):
        tryouts.run(server.url, NAME)
    assert not server.requests
    assert grade(Catalog().load(NAME).cases[0], Attempt(reply="hi")).status == "skipped"

    cli("run", server.url, "--tasks", NAME, "--allow", "scripts")
    with pytest.raises(UsageError, match="--allow scripts"):
        tryouts.regrade(tasks=NAME)
    assert [row.score for row in tryouts.rows()] == [1]

    write("make.py", "def prompt(context):\n    return [{'role': 'user', 'content': context['vars']['word'] * 2}]\n")
    with pytest.raises(UsageError, match="--allow scripts"):
        sent(prompts=["file://make.py:prompt"])
    allow("scripts")
    assert sent(prompts=["file://make.py:prompt"]) == [[("user", "hihi")]]


@pytest.mark.parametrize(
    ("assertion", "values"),
    [
        (is_("javascript", "const n = JSON.parse(output); n > ';'.length"), [1, 0, 0]),
        (is_("not-javascript", "console.log(1);\nreturn JSON.parse(output) / 4", threshold=0.5), [0, 1, 0]),
        (is_("javascript", "file://check.js:isTwo", config={"wanted": "2"}), [1, 0, 0]),
        (is_("python", "{'pass': True, 'score': int(output) / 4, 'reason': ''}", threshold=0.5), [1, 0, 0]),
        (is_("equals", "4", transform="output * 2"), [1, 0, 0]),
        (is_("python", "import absent\nreturn True"), [None] * 3),
        (is_("javascript", "not valid ("), [None] * 3),
    ],
)
def test_a_script_that_raises_fails_the_test_and_one_that_cannot_run_is_an_error(allow, assertion, values):
    allow("scripts")
    write("check.js", "exports.isTwo = async (output, context) => output === context.config.wanted;")
    case = case_with(assertion)
    assert [grade(case, Attempt(reply=reply)).value for reply in ("2", "1", "x")] == values


def test_an_edited_script_regrades_and_sees_nothing_outside_its_project(allow, scripted):
    allow("scripts")
    server, outside = scripted("hi"), Path(write("private.txt", "mine")).absolute()
    for result, value in (("True", 1), (f"__import__('os').path.exists({str(outside)!r})", 0)):
        write("clone/check.py", f"def get_assert(output, context):\n    return {result}\n")
        tryouts.run(server.url, config(f"clone/{NAME}", defaultTest={"assert": [is_("python", "file://check.py")]}))
        assert [row.score for row in tryouts.rows()] == [value]


@pytest.mark.parametrize("name", ["../private.txt", "../*.txt", ".env", "link.txt", "id_rsa"])
def test_files_that_are_not_its_projects_need_consent(allow, name):
    for path in ("private.txt", "clone/.env", "clone/id_rsa"):
        write(path, "mine")
    Path("clone/link.txt").symlink_to("../private.txt")
    path = config(f"clone/{NAME}", tests=[{"vars": {"word": f"file://{name}"}}])
    with pytest.raises(UsageError, match="--allow files"):
        Catalog().load(path)
    allow("files")
    assert Catalog().load(path).cases[0].variables == {"word": "mine"}


def test_the_environment_needs_consent(allow, monkeypatch):
    monkeypatch.setenv("MINE", "private")
    assert sent(prompts=["> {{env.OWN}} {{env | dump}}"], env={"OWN": "x"}) == [[("user", '> x {"OWN":"x"}')]]
    for fields in ({"prompts": ["{{env.MINE}}"]}, {"tests": [{"vars": {"word": "{{ env['MINE'] }}"}}]}):
        with pytest.raises(UsageError, match=r"MINE.*--allow credentials"):
            sent(**fields)
    allow("credentials")
    assert sent(prompts=["{{env.MINE}}"]) == [[("user", "private")]]


def test_a_host_or_a_key_of_its_own_choosing_needs_consent(allow, monkeypatch):
    """Candidates are only made here, so nothing is sent."""
    monkeypatch.setenv("OPENAI_API_KEY", "users")
    monkeypatch.setenv("OTHER_KEY", "users")
    monkeypatch.setenv("OPENAI_BASE_URL", "http://127.0.0.1:1/v1")
    local, remote = ({"apiBaseUrl": url} for url in ("http://127.0.0.1:2/v1", "https://models.invalid/v1"))

    def keys(*configs):
        return [one.api_key_env for one in candidates(*({"id": "openai:m", "config": each} for each in configs))]

    assert keys({}, local, {"apiKeyEnvar": "OTHER_KEY"}) == ["OPENAI_API_KEY", None, None]
    with pytest.raises(UsageError, match=r"models\.invalid.*--allow network"):
        keys(remote)
    with pytest.raises(UsageError, match="--allow network"):
        candidates("ollama:m", env={"OLLAMA_BASE_URL": "http://models.invalid"})
    with pytest.raises(UsageError, match="no provider"):
        keys({"apiBaseUrl": "http://127.0.0.1:2/v1,http://models.invalid/v1"})
    allow("network")
    assert keys(remote) == [None]
    allow("network,credentials")
    assert keys(remote) == ["OPENAI_API_KEY"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("prompts: [a\n", "line 2"),
        ("services: {}", "no configuration of promptfoo"),
        ("prompts: [a]\nprompts: [b]", "prompts is there twice"),
        ("prompts: [{{word}}]", "cannot be read"),
        ("prompts: [file://absent.txt]", "no such file"),
        ("tests: https://sheets.invalid/a", "no local file"),
        ("tests: [3]", "cannot be run"),
        ("prompts: [a]\ndefaultTest: [{}, {}]", "defaultTest holds 2 tests"),
        ("tests: [{assert: [{type: assert-set, assert: 3}]}]", "No test"),
        ("tests: [{$ref: '#/tests'}]", "leads back"),
        ("prompts: [a]\nredteam: {plugins: [a]}", "redteam"),
        ("prompts: " + "[" * 100_000, "nest"),
        ("a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)), "aliases"),
    ],
    ids=lambda text: text[:30],
)
def test_a_faulty_configuration_is_refused_with_its_cause(text, message):
    with pytest.raises(UsageError, match=message):
        Catalog().load(write(NAME, text))


def test_yaml_is_read_by_version_1_2():
    assert parse_yaml("[no, 1:30, 010, 1e3, 2024-01-01, ~, {1: a}]") == [
        "no",
        "1:30",
        10,
        1e3,
        "2024-01-01",
        None,
        {"1": "a"},
    ]


@given(st.text())
def test_a_text_whose_characters_are_escaped_is_a_pattern_for_itself(text):
    pattern = javascript.python_pattern("^" + regex.sub(r"[\\^$.*+?()[\]{}|/-]", r"\\\g<0>", text) + "$")
    assert regex.search(pattern, javascript.code_units(text))
    assert not regex.search(pattern, javascript.code_units(text + "\n"))


def test_a_long_prompt_that_ends_like_the_name_of_a_file_is_text():
    prompt = "Напиши текст " * 20 + "README.md"

    assert sent(prompts=[prompt]) == [[("user", prompt)]]


def test_a_table_of_prompts_may_hold_a_very_long_one():
    csv.field_size_limit(131_072)  # Python's default, which reading any other table raises
    write("prompts.csv", f"prompt,label\n{'a' * 200_000},long\n")

    assert sent(prompts=["file://prompts.csv"]) == [[("user", "a" * 200_000)]]


def test_a_schema_whose_reference_leads_nowhere_never_counts_against_the_reply():
    with pytest.raises(UsageError, match=r"nothing at the \$ref /absent"):
        case_with(is_("is-json", '{"$ref": "#/absent"}'))
    assert score('{"a": 1}', is_("is-json", '{"properties": {"a": {"$ref": "#/absent"}} }')).value is None
