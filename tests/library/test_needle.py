import re

import pytest
from scripted import llama_props, prompt_of

import tryouts
from tryouts import Attempt, Catalog

SMALL = "needle:longest=4096"


def finder(request):
    prompt = prompt_of(request)
    thing = re.search(r"What is the code of the (\w+ \w+)\?", prompt)[1]
    return re.search(rf"The code of the {thing} is (\d+)", prompt)[1]


@pytest.mark.parametrize("task", [SMALL, "smoke-chat"])
def test_the_task_proves_itself(task):
    assert all(each.sound and each.proofs for each in tryouts.verify([task]))


def test_the_needle_lies_where_its_tags_say_among_distractors():
    for case in Catalog().load(SMALL, 3).cases:
        length, position = (int(re.search(r"\d+", tag)[0]) for tag in case.tags)

        assert case.prompt.index(case.expected) / len(case.prompt) == pytest.approx(position / 100, abs=0.04)
        assert 0.75 * length < len(case.prompt.split()) < 0.85 * length
        assert len(set(re.findall(r"The code of the (\w+ \w+) is", case.prompt))) == 5


def test_cases_depend_on_the_seed_alone():
    def prompts(task, seed):
        return {case.prompt for case in Catalog().load(task, seed).cases}

    assert prompts("needle:longest=1024", 1) < prompts(SMALL, 1)
    assert not prompts(SMALL, 1) & prompts(SMALL, 2)


@pytest.mark.parametrize(
    ("reply", "value"),
    [
        ("{code}", 1),
        ("It is {spaced}.", 1),
        ("It is {code}, not {other}.", 1),
        ("I see {other} and {code}.\nAnswer: {code}", 1),
        ("{other} or {code}", 0),
        ("Not {code}", 0),
        ("1{code}", 0),
        ("<think>{code}</think>I do not know.", 0),
    ],
)
def test_a_reply_must_give_the_one_code(reply, value):
    case = Catalog().load("needle:longest=1024").cases[0]
    text = reply.format(code=case.expected, spaced=f"{int(case.expected):,}", other=case.data[0])

    assert tryouts.grade(case, Attempt(reply=text)).value == value


def test_lengths_beyond_the_window_are_neither_sent_nor_scored(scripted):
    server = scripted(finder, routes=llama_props(n_ctx=2048))

    result = tryouts.run(f"mine={server.url}", SMALL)

    (summary,) = result.summaries
    assert (summary.score.mean, summary.statuses) == (1, {"completed": 10, "skipped": 5})
    assert result.ok and len(server.requests) == 10
    assert [figure.name for figure in summary.figures][:4] == [
        "length:1024",
        "length:2048",
        "position:0%",
        "position:25%",
    ]
    tryouts.run(f"mine={server.url}", SMALL)
    assert len(list(tryouts.attempts())) == 15


def test_a_window_that_the_server_does_not_tell_costs_no_points_either(scripted):
    too_long = (400, {"error": "This model's maximum context length is 2048 tokens"})
    server = scripted(lambda request: finder(request) if len(prompt_of(request).split()) < 2048 else too_long)

    (summary,) = tryouts.run(server.url, SMALL).summaries

    assert (summary.score.mean, summary.statuses) == (1, {"completed": 10, "skipped": 5})


@pytest.mark.parametrize("parameters", ["longest=100", "positions=0", "distractors=99", "longest=1000000000"])
def test_impossible_parameters_are_refused(parameters):
    with pytest.raises(tryouts.UsageError, match="needle"):
        Catalog().load(f"needle:{parameters}")
