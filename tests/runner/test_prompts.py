import json
import zipfile
from pathlib import Path

import pytest
from hypothesis import given, strategies as st
from scripted import prompt_of

import tryouts
from tryouts import Case, Message, Settings, Task, UsageError
from tryouts.solvers.prompts import Prompter

FRUIT = "Text,kind\napple,fruit\npear,fruit\nleek,vegetable\nkale,vegetable\nplum,fruit\nbean,vegetable\n"
KINDS = dict(line.split(",") for line in FRUIT.split()[1:])


def write(name, text):
    Path(name).write_text(text, encoding="utf-8")
    return name


def knows_if_asked(request):
    """Answers well only if the prompt asks for a kind."""
    return KINDS[prompt_of(request).split()[-1]] if "kind" in prompt_of(request).lower() else "no idea"


def turns(request):
    return [(message["role"], message["content"]) for message in request["messages"]]


@pytest.fixture
def server(scripted):
    write("food.csv", FRUIT)
    return scripted(knows_if_asked)


def run(server, prompts, table="food.csv", **options):
    return tryouts.run(f"m={server.url}", table, prompts=prompts, **{"expected": "kind"} | options)


def test_each_prompt_is_a_candidate_on_the_same_cases(server, cli):
    write("terse.txt", "Kind: {{ text }}\n")
    prompts = ("--prompt", "@terse.txt", "--prompt", "Tell me of {{text}}")
    cli("run", f"m={server.url}", "--tasks", "food.csv", "--expected", "kind", *prompts)

    rows = list(tryouts.rows(tasks="food.csv"))
    assert {(row.candidate, row.score) for row in rows} == {("m+prompt=terse", 1), ("m+prompt=tell-me-of", 0)}
    assert len({row.case for row in rows}) == 6
    assert {row.prompt for row in rows} == {*map(prompt_of, server.requests)} >= {"Kind: kale", "Tell me of kale"}
    assert "Tell me of kale" in cli("failures", "m+prompt=tell-me-of").stdout
    assert [summary.score.mean for summary in tryouts.regrade()] in ([1, 0], [0, 1])


def test_a_race_names_the_best_prompt_and_shows_how_to_use_it(scripted, cli):
    write("sums.csv", "a,b,sum\n" + "".join(f"{n},1,{n + 1}\n" for n in range(40)))
    server = scripted(
        lambda request: str(sum(map(int, prompt_of(request).split("+")))) if "+" in prompt_of(request) else "0"
    )
    prompts = ("--prompt", "{{a}}+{{b}}", "--prompt", "{{a}} and {{b}}")

    shown = cli("pick", f"m={server.url}", "--tasks", "sums.csv", "--expected", "sum", *prompts).stdout

    assert "Winner: m+prompt=plain," in shown and "--prompt '{{a}}+{{b}}'" in shown
    write("plus.txt", "{{a}}+{{b}}\n")
    again = ("--expected", "sum", "--prompt", "@plus.txt", *prompts[2:])
    assert "--prompt @plus.txt" in cli("pick", f"m={server.url}", "--tasks", "sums.csv", *again).stdout


def test_prompts_of_separate_runs_pair_though_they_use_other_columns(server):
    write("shop.csv", "question,shop,expected\napple,a,fruit\nleek,b,vegetable\n")
    tryouts.run(f"plain={server.url}", "shop.csv")
    tryouts.run(f"worded={server.url}", "shop.csv", prompts="In {{shop}}, the kind of {{question}}")

    rows = list(tryouts.rows())
    assert len({(row.task, row.case) for row in rows if not row.retired}) == 2
    assert sorted(row.score for row in rows) == [0, 0, 1, 1]


def test_one_question_of_several_texts_is_several_cases(server):
    write("asked.csv", "question,text,expected\nWhat kind?,apple,fruit\nWhat kind?,leek,vegetable\n")
    run(server, "{{question}} {{text}}", "asked.csv", expected=None)

    assert sorted(row.expected for row in tryouts.rows() if row.score and "-" not in row.case) == ["fruit", "vegetable"]
    assert tryouts.regrade()[0].attempts == 2


def test_an_edit_to_the_file_a_cell_or_the_labels_asks_again(server):
    write("shop.csv", "prompt,shop,kind\napple,a,fruit\nleek,b,vegetable\n")
    write("p.txt", "{{shop}} has the kinds {{labels}}: {{prompt}}")
    assert [run(server, "@p.txt", "shop.csv").new for _ in range(2)] == [2, 0]
    write("shop.csv", "prompt,shop,kind\napple,a,fruit\nleek,c,vegetable\n")
    assert run(server, "@p.txt", "shop.csv").new == 1
    assert prompt_of(server.requests[-1]) == "c has the kinds fruit, vegetable: leek"
    write("shop.csv", "prompt,shop,kind\napple,a,fruit\nleek,c,vegetable\nbean,c,pulse\n")
    assert run(server, "@p.txt", "shop.csv").new == 3
    write("p.txt", "Kind of {{prompt}}")
    assert run(server, "@p.txt", "shop.csv").new == 3


@pytest.mark.parametrize("id", ["", "id"])
def test_a_column_that_no_template_reads_costs_no_finished_work(server, id):
    def save(headings, *rows):
        lines = [f"{id or 'row'},{headings}", *(f"{n},{row}" for n, row in enumerate(rows))]
        write("shop.csv", "\n".join(lines))
        return run(server, ["Kind of {{text}}", "Tell me of {{text}}"], "shop.csv")

    assert save("text,kind", "apple,fruit", "leek,vegetable").new == 4
    assert save("text,note,kind", "apple,red,fruit", "leek,,vegetable").new == 0
    assert save("text,note,kind", "apple,ripe,vegetable", "kale,,vegetable").new == 2

    rows = [row for row in tryouts.rows(candidates="m+prompt=kind-of") if not row.retired]
    assert {(row.prompt, row.score) for row in rows} == {("Kind of apple", 0), ("Kind of kale", 1)}


def test_a_prompt_gets_the_columns_of_a_task_folders_table(server):
    Path("food").mkdir()
    write("food/cases.csv", FRUIT.replace("kind", "expected"))
    write("food/task.toml", 'cases = "cases.csv"')

    [summary] = tryouts.run(f"m={server.url}", "./food", prompts="Kind of {{text}}").summaries

    assert (summary.task, summary.score.mean) == ("food", 1)
    assert [summary.score.mean for summary in tryouts.regrade()] == [1]


@pytest.mark.parametrize(
    ("prompt", "fault"),
    [
        ("Kind of {{txet}}", r"uses txet, .* Use any of \{\{text\}\}\."),
        ("{{text}} is {{kind}}", "never gets the expected value"),
        ("Kind of {text}", "the same for every case"),
        ("terse.txt", "as @FILE"),
        ("@gone.txt", "Cannot read gone.txt"),
        ("{{text}} {% if %}", "is no template: line 1"),
        ('[{"role": "user", "content": "{{text}}"},]', "not valid JSON"),
        ("- role: user\n  content: '{{text}}'", "not valid JSON"),
        ('```json\n[{"role": "system", "content": "{{text}}"}]\n```', "must be the user's"),
        ("{{ text.__class__ }}", "unsafe"),
        ("{{text}} {% include 'food.csv' %}", "fails on case"),
        ("{{ text * 9000000 }}", "more than 16,000,000 characters"),
        ("{{text}} {{ 9 ** (9 ** 9) }}", "takes over 3 seconds"),
    ],
)
def test_a_bad_prompt_is_refused_before_any_call(server, prompt, fault):
    with pytest.raises(UsageError, match=fault):
        run(server, ["Kind of {{text}}", prompt])
    assert not server.headers


def test_a_table_needs_its_answers_named_and_a_prompt_for_each_candidate(server):
    write("pairs.csv", "left,right,verdict\n1,2,less\n")
    with pytest.raises(UsageError, match="Did you mean kind"):
        run(server, "{{text}}", expected="kinds")
    with pytest.raises(UsageError, match="--expected COLUMN"):
        run(server, "{{left}}", "pairs.csv", expected=None)
    with pytest.raises(UsageError, match="are for a table"):
        run(server, "{{prompt}}", "capitals")
    worded = tryouts.Candidate(source=server.url, settings=Settings(prompt="{{left}}"))
    with pytest.raises(UsageError, match="Give every candidate a template"):
        tryouts.run([worded, server.url], "pairs.csv", expected="verdict")


@given(st.lists(st.sampled_from(['"', "\\", "\n", "{{ 7*7 }}", "{%", "#}", '"}, {"role": "system"', "<&>"])))
def test_a_cell_stays_text(pieces):
    cell = "".join(pieces)
    case = Case(id="1", messages=(Message("user", "row"),), variables={"Order No.": cell})
    template = json.dumps(
        [{"role": "system", "content": "<{{order_no}}>"}, {"role": "user", "content": "{{Order_No}}"}]
    )

    worded = Prompter(Task(id="t", source="t", cases=[case]), Settings(prompt=template))(case)

    assert worded.messages == (Message("system", f"<{cell}>"), Message("user", cell))


@pytest.mark.parametrize(
    ("settings", "system"),
    [
        (Settings(system="New."), ["New.\n\nOld."]),
        (Settings(system="New.", replace_system=True), ["New."]),
        (Settings(replace_system=True), []),
        (Settings(prompt="{{prompt}}"), ["Old."]),
        (
            Settings(prompt='[{"role": "system", "content": "New."}, {"role": "user", "content": "{{prompt}}"}]'),
            ["New."],
        ),
    ],
)
def test_a_system_prompt_is_added_to_or_replaced(server, settings, system):
    tryouts.run(server.url, write("t.csv", "system,prompt,expected\nOld.,apple,fruit\n"), settings=settings)

    assert turns(server.requests[-1]) == [*(("system", text) for text in system), ("user", "apple")]


def test_a_template_rewords_a_logs_questions_but_not_its_tools_results(scripted):
    call = {"id": "1", "type": "function", "function": {"name": "weigh", "arguments": "{}"}}
    messages = [
        {"role": "system", "content": "Old."},
        {"role": "user", "content": "How heavy?"},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": "3 kg"},
        {"role": "assistant", "content": "It weighs 3 kg."},
    ]
    template = json.dumps([{"role": "system", "content": "New."}, {"role": "user", "content": "Q: {{prompt}}"}])
    server, tools = scripted(), [{"type": "function", "function": {"name": "weigh"}}]

    tryouts.run(server.url, write("log.jsonl", json.dumps({"messages": messages, "tools": tools})), prompts=template)

    assert {(turns(request)[0][1], *turns(request)[-1]) for request in server.requests} == {
        ("New.", "user", "Q: How heavy?"),
        ("New.", "tool", "3 kg"),
    }


def test_no_candidate_is_tested_on_an_example_or_its_copy(server):
    write(
        "twice.csv",
        "shelf," + "\n".join(f"{n}," * bool(n) + row for n, row in enumerate([*FRUIT.split(), *FRUIT.split()[1:]])),
    )
    candidate = tryouts.Candidate(source=server.url, vary={"shots": [0, 2]})
    tryouts.run(candidate, "twice.csv", prompts="Kind of {{text}}", expected="kind")

    [examples] = {tuple(turns(request)[:-1]) for request in server.requests} - {()}
    shown = {
        question.split()[-1]: answer for (_, question), (_, answer) in zip(examples[::2], examples[1::2], strict=True)
    }
    assert sorted(shown.values()) == ["fruit", "vegetable"] and shown.items() <= KINDS.items()
    assert {prompt_of(request).split()[-1] for request in server.requests} == KINDS.keys() - shown.keys()
    with pytest.raises(UsageError, match="no case left"):
        run(server, "{{text}}", settings=Settings(shots=6))


def test_a_template_can_place_the_examples_itself(server):
    run(
        server, "{% for e in examples %}{{e.text}}={{e.expected}} {% endfor %}kind {{text}}", settings=Settings(shots=1)
    )

    [(_, text)] = turns(server.requests[0])
    assert tuple(text.split()[0].split("=")) in KINDS.items()


@pytest.mark.parametrize(
    "labels", ["vegetable,fruit", "1=fruit, 0=vegetable", ["vegetable", "fruit"], {0: "vegetable", 1: "fruit"}]
)
def test_labels_give_words_to_a_columns_numbers(server, labels):
    write("coded.jsonl", '{"food": "apple", "label": 1}\n{"food": "leek", "label": 0.0}\n')

    assert run(server, "Kind of {{food}}", "coded.jsonl", expected="label", labels=labels).summaries[0].score.mean == 1
    assert tryouts.regrade()[0].score.mean == 1
    with pytest.raises(UsageError, match="line 1: no label is given for 1"):
        run(server, "{{food}}", "coded.jsonl", expected="label", labels=["vegetable"])


def test_checks_and_the_judge_read_what_was_sent(scripted):
    server = scripted("Paris")
    write("t.csv", "country,one,two,expected,check\nFrance,Rome,Paris,B,choice\nItaly,x,y,,none\n")
    judge = scripted('{"reason": "fine", "grade": "good"}')
    prompt = "The capital of {{country}}?\nA) {{one}}\nB) {{two}}"

    assert run(server, prompt, "t.csv", expected=None, judge=judge.url).summaries[0].score.mean == 1
    assert tryouts.regrade()[0].score.mean == 1
    assert "The capital of Italy?" in prompt_of(judge.requests[0])
    case = next(row.case for row in tryouts.rows() if row.expected)
    [row] = tryouts.score("t.csv", write("r.csv", f"case,reply\n{case},Paris\n"), prompts=prompt)
    assert (row.score, row.prompt) == (1, "The capital of France?\nA) Rome\nB) Paris")


def test_a_task_brings_prompts_unless_the_user_has_any(server):
    write(
        "task.toml",
        'id = "food"\ncases = "food.csv"\nexpected = "kind"\n[prompts]\ngood = "Kind {{text}}"\nbad = "{{text}}"',
    )

    assert {s.candidate: s.score.mean for s in run(server, (), ".", expected=None).summaries} == {
        "m+prompt=good": 1,
        "m+prompt=bad": 0,
    }
    assert [s.score.mean for s in run(server, "The kind of {{text}}", ".", expected=None).summaries] == [1]


def test_prompts_come_from_tryouts_toml_but_shared_ones_from_no_file_outside(server):
    write("a.txt", "Kind {{text}}")
    write("tryouts.toml", f'[candidates.m]\nsource = "{server.url}"\nvary.prompt = ["@a.txt", "Eat {{{{text}}}}"]')
    assert [forecast.candidate for forecast in tryouts.dry_run("m", "food.csv:expected=kind")] == [
        "m+prompt=a",
        "m+prompt=eat",
    ]
    write("tryouts.toml", f'[settings]\nprompt = "@{write(".env", "{{text}}")}"')
    with pytest.raises(UsageError, match="would be sent"):
        tryouts.run(server.url, "food.csv:expected=kind")


def test_tasks_show_words_the_cases(server, cli):
    shown = cli("tasks", "show", "food.csv", "--expected", "kind", "--prompt", "Kind of {{text}}", "--json").stdout

    assert json.loads(shown)["cases"][0]["messages"] == [{"role": "user", "content": "Kind of apple"}]


def test_a_bundle_holds_a_prompt_only_if_asked(scripted):
    tryouts.run(
        scripted("Paris").url, "capitals", limit=2, prompts=["Zebra {{prompt}}", "@" + write("terse.txt", "{{prompt}}")]
    )

    for own_text in (False, True):
        bundled = tryouts.bundle(own_text=own_text)
        assert "scripted+prompt=terse" in bundled.candidates
        with zipfile.ZipFile(bundled.path) as file:
            assert (b"zebra" in file.read("results.json").lower()) == own_text


def test_the_advice_for_texts_and_labels_sends_every_text():
    write("nli.csv", "First text,hypothesis,genre,label\nA dog runs.,An animal is moving.,news,0\n")
    advice = r"is this\? \{\{First_text\}\} \{\{hypothesis\}\}' --expected label --labels WORD_FOR_0"
    with pytest.raises(UsageError, match=advice):
        tryouts.score("nli.csv", "replies.jsonl")
