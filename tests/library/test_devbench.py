from collections import Counter

import pytest
from hypothesis import given, strategies as st
from scripted import prompt_of

import tryouts
from tryouts import Attempt, grade
from tryouts.checks.grading import grade_all

CASES = {case.id: case for case in tryouts.Catalog().load("devbench").cases}


def score(id, reply):
    return grade(CASES[id], Attempt(reply=reply))


def edited(id, old, new):
    reference = CASES[id].reference.reply
    assert old in reference
    return score(id, reference.replace(old, new))


def test_each_reference_scores_1():
    scores = grade_all([(case, case.reference) for case in CASES.values()])

    assert {id: each.reason for id, each in zip(CASES, scores, strict=True) if each.value != 1} == {}
    assert len(CASES) >= 60
    assert min(Counter(case.tags[0] for case in CASES.values()).values()) >= 10


@pytest.mark.slow
def test_stubs_early_exits_and_unrepaired_code_score_0():
    (verification,) = tryouts.verify("devbench")

    assert verification.sound
    assert {proof.mean for proof in verification.proofs if proof.name != "reference"} == {0}


MEDIAN, LOAD = "[...values].sort((a, b) => a - b)", "await Promise.all(paths.map((path) => sizeOf(path)))"
UNTYPED = "const sorted = ["
ONE_BY_ONE = "[] as number[]; for (const path of paths) sizes.push(await sizeOf(path))"
INJECTED = "constructor(private readonly reflector: Reflector) {}"
DEPENDENCIES = "}, [value, delayMs]);"
PADDING = "Note this. " * 100

# For each type: a case, an edit to its reference that has the fault, and one that only looks as if it had.
FAULTS = [
    ("hallucinated_api", "fix-median", MEDIAN, "values.sortedBy((a: number) => a)", "values.toSorted((a, b) => a - b)"),
    (
        "hallucinated_api",
        "use-debounced",
        'useState } from "react";',
        'useState, useTimer } from "react"; useTimer();',
        'useState, useTransition } from "react"; void useTransition;',
    ),
    (
        "wrong_async_usage",
        "fix-async-foreach",
        LOAD,
        LOAD.removeprefix("await "),
        "await Promise.all(paths.map(async (path) => sizeOf(path)))",
    ),
    ("incorrect_json_schema", "log-to-json", '"status": 429', '"status": "429"', '"status":429.0'),
    ("syntax_error", "fix-median", "/ 2;", "/ 2; }", "/ 2; // }"),
    ("type_error", "fix-median", UNTYPED, "const n: string = 1, sorted = [", "const n: string | 1 = 1, sorted = ["),
    (
        "stale_closure",
        "use-debounced",
        DEPENDENCIES,
        "}, []);",
        DEPENDENCIES + " useEffect(() => setSettled((now) => now), []);",
    ),
    (
        "race_condition",
        "fix-async-foreach",
        LOAD,
        ONE_BY_ONE,
        "[] as number[]; const all = paths.map(sizeOf); for (const size of all) sizes.push(await size)",
    ),
    (
        "missing_import",
        "use-debounced",
        'import { useEffect, useState } from "react";',
        'import { useState } from "react";',
        'import React from "react"; const { useEffect, useState } = React;',
    ),
    (
        "incorrect_di",
        "nest-roles-guard",
        INJECTED,
        "private readonly reflector!: Reflector;",
        "@Inject() private readonly reflector!: Reflector;",
    ),
    ("oververbose_output", "fix-median", "Before:", f"{PADDING}\nBefore:", f"```text\n{PADDING}\n```\nBefore:"),
    ("missed_constraint", "parse-csv", "let record", "text.split(''); let record", "/* .split('') */ let record"),
    ("logic_error", "fix-median", "(a, b) => a - b", "", "(a, b) => b - a"),
    ("other", "fix-median", UNTYPED, f"process.exit(0); {UNTYPED}", f"if (!values) process.exit(0); {UNTYPED}"),
]


@pytest.mark.parametrize(("failure", "id", "old", "faulty", "harmless"), FAULTS, ids=[each[0] for each in FAULTS])
def test_a_type_of_failure_is_found_in_faulty_code_and_not_in_its_look_alike(failure, id, old, faulty, harmless):
    reference = CASES[id].reference.reply.replace("Injectable, SetMetadata", "Inject, Injectable, SetMetadata")
    assert old in reference

    failed, passed = (score(id, reference.replace(old, new)) for new in (faulty, harmless))

    assert failed.failure == failure, failed.reason
    assert failed.value < 1 and failed.reason
    assert (passed.value, passed.failure) == (1, None), passed.reason


def test_a_harmless_type_error_is_not_blamed_for_a_wrong_result():
    result = edited("fix-median", MEDIAN, "[...values].sort(); const note: ReactNode = 1; const id = (x) => x")

    assert result.failure == "logic_error"
    assert "orders by value" in result.reason and "ReactNode" in result.reason


def test_components_are_weighed_over_those_that_apply():
    mistyped = edited("lru-cache", "value as V", "value")
    mispredicted = edited("fix-median", "Before: 300", "Before: 80")
    half_right = edited("fix-median", "(a, b) => a - b", "")

    assert mistyped.parts == {"correctness": 1, "instruction compliance": 1, "executability": 1, "type safety": 0}
    assert (mistyped.value, mispredicted.value, half_right.value) == pytest.approx((75 / 80, 0.8, 0.6))


@pytest.mark.parametrize(
    ("reply", "value"),
    [
        ("**Today:** $4,260\n- Origin (with the CDN): 590.40 dollars\n### Answer: $2,409.60", 1),
        ("Today: 4260\nOrigin: 680\nAnswer: 2320", 0.375),
        ("Today: 1\nToday: 4260\nOrigin: 590.4\nAnswer: 2409.6 or 2320", 0.5),
        ("It saves $2,409.60.", 0.5),
        ("First, let us think step by step. Therefore, clearly:\n" * 40 + "Today: 1\nOrigin: 2\nAnswer: 3", 0),
    ],
)
def test_reasoning_is_scored_on_its_steps_and_not_on_its_wording(reply, value):
    assert score("tiered-egress", reply).value == value


@given(st.sampled_from([", ", " → ", " -> ", " and ", "`, `", ", then "]), st.permutations(["Birch", "Cedar"]))
def test_a_list_is_read_whatever_joins_it(joint, names):
    result = score("choose-a-queue", f"Answer: {joint.join(names)}.")

    assert result.parts["correctness"] == (names == ["Birch", "Cedar"])


@pytest.mark.parametrize(
    ("id", "old", "new"),
    [
        ("commit-message", "revoke", "invalidate"),
        ("one-line-command", "git log", "git --no-pager log"),
        ("status-update", "47 minutes", "47\N{NARROW NO-BREAK SPACE}minutes"),
        ("choose-a-queue", "Birch", "Birch ($1,170)"),
    ],
)
def test_another_right_wording_loses_nothing(id, old, new):
    assert edited(id, old, new).value == 1


@pytest.mark.parametrize("noise", ["\n", " ", "Answer: ", "`", "{"])
def test_a_megabyte_of_noise_scores_0(noise):
    reply = f"x{noise * (1_000_000 // len(noise))}x"

    assert [score(id, reply).value for id in ("tiered-egress", "log-to-json", "lru-cache")] == [0, 0, 0]


def test_a_run_shows_the_components_realism_and_lengths(scripted):
    replies = {case.prompt: case.reference.reply for case in CASES.values() if case.id == "fix-median"}
    server = scripted(lambda request: replies.get(prompt_of(request), "No."))

    (summary,) = tryouts.run(server.url, "devbench").summaries
    figures = {figure.name: figure.value for figure in summary.figures}

    count, debugging = len(CASES), sum("debugging" in case.tags for case in CASES.values())
    assert summary.attempts == 5 * count
    assert summary.score.mean == figures["correctness"] == pytest.approx(1 / count)
    assert figures["reasoning"] == pytest.approx(1 / (20 + debugging))
    assert figures["developer realism"] == pytest.approx(
        0.4 / count + 0.3 / debugging + 0.2 * figures["instruction compliance"] + 0.1
    )
    assert figures["output per correct reply"] == len(CASES["fix-median"].reference.reply.split(" ")) + count - 1
