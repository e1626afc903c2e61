import json
import re
from collections import Counter
from statistics import fmean

import jsonschema
import prose_readers
import pytest
from hypothesis import given, strategies as st

import tryouts
from tryouts import Attempt, Catalog, grade
from tryouts.kit.prose import examples
from tryouts.records import digest

READERS = {
    "dialogue-customs": prose_readers.dialogue,
    "prose-transitions": prose_readers.transitions,
    "prose-characters": prose_readers.characters,
}
each_task = pytest.mark.parametrize("task", READERS)
each_reading_task = pytest.mark.parametrize("task", ["prose-transitions", "prose-characters"])


def cases(task, seed=0, **parameters):
    given = ",".join(f"{name}={value}" for name, value in parameters.items())
    return Catalog().load(f"{task}:{given}" if given else task, seed).cases


def graded(case, answer):
    return grade(case, Attempt(reply=json.dumps(answer)))


def assert_sound(task, case):
    solved = prose_readers.solve(READERS[task], case.prompt)
    assert solved == json.loads(case.expected), case.id
    assert graded(case, solved).value == 1


@pytest.fixture(scope="module")
def dialogue():
    return cases("dialogue-customs", count=1)[0]


@each_task
def test_over_200_seeds_a_reader_of_the_prompt_finds_every_key_and_blind_replies_stay_near_chance(task):
    for seed in range(200):
        [case] = cases(task, seed, count=1)
        assert_sound(task, case)
        for example in examples(case):
            value = grade(case, example.attempt).value
            assert example.low <= value <= example.high, (seed, example.name)


@each_task
@pytest.mark.parametrize("difficulty", [1, 3, 4, 5])
def test_keys_hold_at_every_difficulty(task, difficulty):
    for case in cases(task, difficulty=difficulty, count=3):
        assert_sound(task, case)


@each_task
def test_the_keys_of_many_anchors_hold(task):
    for case in cases(task, difficulty=1, count=30):
        assert_sound(task, case)


@pytest.mark.parametrize(
    ("task", "pinned"),
    [
        ("dialogue-customs", "781ac69fc0294ace"),
        ("prose-transitions", "509cbd2e14a8b414"),
        ("prose-characters", "fa0e9c6c64a3c152"),
    ],
)
def test_a_seed_gives_the_same_bytes_everywhere(task, pinned):
    """Whoever changes these on purpose raises the task's version."""
    assert digest([(case.prompt, json.dumps(case.response_schema), case.expected) for case in cases(task)]) == pinned


@each_task
def test_seed_and_difficulty_change_the_hard_section_but_not_the_anchor(task):
    loads = [cases(task, count=2), cases(task, seed=1, count=2), cases(task, count=2, difficulty=4)]
    hard, anchors = zip(*(case.prompt.split("# Anchor section") for load in loads for case in load), strict=True)

    assert len(set(hard)) == 6
    assert anchors == anchors[:2] * 3
    assert anchors[0] != anchors[1]


@pytest.mark.parametrize(
    ("task", "components"), [("dialogue-customs", 96), ("prose-transitions", 96), ("prose-characters", 60)]
)
def test_the_reference_fits_the_schema_and_earns_every_component(task, components):
    for case in cases(task):
        jsonschema.validate(json.loads(case.expected), case.response_schema)
        assert list(case.response_schema["properties"]) == ["hard", "anchor"]
        assert grade(case, Attempt(reply=case.expected)).parts["components"] == components


@each_reading_task
def test_neither_position_nor_length_gives_a_reading_answer_away(task):
    for case in cases(task):
        keys, ranks = json.loads(case.expected)["anchor"], Counter()
        for label, question in prose_readers.questions(case.prompt.split("# Anchor section")[1]):
            lengths = {letter: len(option) for option, letter in prose_readers.options(question).items()}
            ranks[sorted(lengths.values()).index(lengths[keys[label]["choice"]])] += 1

        assert ranks == {0: 6, 1: 6, 2: 6, 3: 6}
        assert Counter(key["choice"] for key in keys.values()) == {"A": 6, "B": 6, "C": 6, "D": 6}


@each_reading_task
def test_a_reading_anchor_is_three_parts_choice_to_one_part_evidence(task):
    [case] = cases(task, count=1)
    choices = {label: {"choice": key["choice"]} for label, key in json.loads(case.expected)["anchor"].items()}

    score = graded(case, {"anchor": choices})

    assert (score.parts["hard"], score.parts["anchor"]) == (0, 0.75)
    assert score.value == pytest.approx(0.15)


def test_one_wrong_component_costs_only_itself_and_is_named(dialogue):
    answer = json.loads(dialogue.expected)
    key, answer["hard"]["H3"]["job"] = answer["hard"]["H3"]["job"], "admiral"
    answer["hard"]["H4"]["cite"] = 99

    score = graded(dialogue, answer)

    assert score.value == pytest.approx(1 - 0.8 / 96)
    assert score.reason == f"H3.job is 'admiral', not '{key}'"
    assert (score.parts["components"], score.parts["hard.job"], score.parts["hard.cite"]) == (95, 15 / 16, 15 / 16)


def test_capitals_and_articles_cost_nothing_but_a_list_of_guesses_earns_nothing(dialogue):
    answer = json.loads(dialogue.expected)
    answer["hard"]["H1"]["job"] = f" The {answer['hard']['H1']['job'].upper()}"
    answer["hard"]["H2"]["mode"] = ["live", "quoted", "recorded", "synthetic"]

    assert graded(dialogue, answer).parts["components"] == 95


@pytest.mark.parametrize("reply", ["", "[]", "{}", '{"hard": 3}', '{"hard": {"H1": '])
def test_a_reply_without_a_section_is_no_answer(dialogue, reply):
    assert grade(dialogue, Attempt(reply=reply)).status == "invalid_answer"


_NAMES = st.sampled_from(["hard", "anchor", "H1", "A1", "author", "cite"])
_LEAVES = st.sampled_from([None, True, 7, 0.5, "", "live"])


@given(st.recursive(_LEAVES, lambda each: st.lists(each, max_size=2) | st.dictionaries(_NAMES, each), max_leaves=8))
def test_json_of_any_shape_is_graded(dialogue, answer):
    assert 0 <= graded(dialogue, answer).value < 0.02


def test_deep_beliefs_cannot_be_had_from_shallow_ones():
    """Answering with the first person's own belief, or with where the thing began, stays near chance (1 in 7)."""
    own, unchanged = [], []
    for case in cases("prose-characters", count=20):
        hard, keys = case.prompt.split("# Anchor section")[0], json.loads(case.expected)["hard"]
        shallow = prose_readers.characters(re.sub(r"(?<= think )(\w+ thinks )+(?=the )", "", hard))
        for label in (f"H{number}" for number in range(21, 45)):
            own.append(shallow[label]["thinks"] == keys[label]["thinks"])
            unchanged.append(keys[label]["cite"] == 1)

    assert max(fmean(own), fmean(unchanged)) < 0.2


@pytest.mark.parametrize("parameter", ["difficulty=0", "difficulty=6", "difficulty=hard", "count=0", "count=1.5"])
def test_a_parameter_out_of_range_is_refused(parameter):
    with pytest.raises(tryouts.UsageError, match="Give a whole number from 1 to"):
        Catalog().load(f"prose-characters:{parameter}")


def test_the_prose_suite_runs_with_schemas_and_no_tools(scripted):
    keys = {case.prompt: case.expected for task in READERS for case in cases(task)}
    requests = []

    def respond(request):
        requests.append(request)
        return keys[request["messages"][-1]["content"]]

    tryouts.run([scripted(respond).url], ["prose"], limit=1)

    assert {row.task: row.score for row in tryouts.rows()} == dict.fromkeys(READERS, 1)
    assert all(each["response_format"]["type"] == "json_schema" and "tools" not in each for each in requests)
    assert Catalog().suite("prose").tasks == pytest.approx(dict.fromkeys(READERS, 1 / 3))


def test_the_core_suite_weighs_prose_like_each_coding_family():
    weights = Catalog().suite("core").tasks

    assert sum(weights[task] for task in READERS) == pytest.approx(0.2)
    assert weights["bugfix-history"] + weights["bugfix-reply-filter"] == pytest.approx(0.2)
    assert [weights[task] for task in ("code-search", "feature-trace", "regression-tests")] == pytest.approx([0.2] * 3)
