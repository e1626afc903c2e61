import json
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any, ClassVar

import msgspec

from tryouts import Attempt, Case, Example, JsonAnswer, Message, Score
from tryouts.kit.answers import json_equal, shorten
from tryouts.kit.generators import object_schema
from tryouts.kit.variants import Variant, draw_variants

MAX_TESTS = 12
MUTANTS = 10
_MAX_DRAWS = 100_000
_INTEGER = {"type": "integer"}
_TEST = object_schema(
    unit_cents=_INTEGER,
    quantity=_INTEGER,
    unit_grams=_INTEGER,
    zone={"enum": ["home", "abroad"]},
    member={"type": "boolean"},
    coupon={"enum": ["none", "percent", "fixed"]},
    expected={"type": ["integer", "null"]},
)
_SCHEMA = object_schema(tests={"type": "array", "items": _TEST, "maxItems": MAX_TESTS})


class _Programs(msgspec.Struct, frozen=True):
    right: str
    mutants: dict[str, str]


class MutantsCaught(JsonAnswer, frozen=True):
    """Scores the share of the reply's tests that are valid, times the share of mutants that those catch."""

    quick: ClassVar[bool] = True

    def score_value(self, case: Case, value: Any) -> Score:
        tests = value.get("tests") if isinstance(value, dict) else None
        if not isinstance(tests, list) or not 1 <= len(tests) <= MAX_TESTS:
            return Score.unanswered(f'the reply is not an object whose "tests" are a list of 1 to {MAX_TESTS}')
        programs: _Programs = case.data
        valid: list[dict[str, Any]] = []
        lost = []
        for number, test in enumerate(tests, 1):
            if fault := _test_fault(test, programs.right, valid):
                lost.append(f"test {number} {fault}")
            else:
                valid.append(test)
        missed = [name for name, mutant in programs.mutants.items() if not any(_test_catches(t, mutant) for t in valid)]
        parts = {"valid": len(valid) / len(tests), "caught": 1 - len(missed) / len(programs.mutants)}
        lost += [f"not caught: {', '.join(missed)}"] if missed else []
        return Score(parts["valid"] * parts["caught"], "; ".join(lost), parts)


def _test_fault(test: Any, program: str, earlier: list[dict[str, Any]]) -> str:
    """Say why a test is invalid, or return an empty string if it is valid."""
    import jsonschema

    if error := next(jsonschema.Draft202012Validator(_TEST).iter_errors(test), None):
        return f"is malformed: {shorten(error.message)}"
    if any(isinstance(value, int | float) and abs(value) > 2**64 for value in test.values()):
        return "holds a number too large for any order"
    if test in earlier:
        return "repeats an earlier one"
    right = _run_program(program, test)
    return "" if json_equal(test["expected"], right) else f"expects {shorten(str(test['expected']))}, not {right}"


def _test_catches(test: dict[str, Any], mutant: str) -> bool:
    return bool(_run_program(mutant, test) != test["expected"])


def _run_program(program: str, test: dict[str, Any]) -> int | None:
    # To JSON Schema, 2.0 is an integer.
    inputs = {name: int(value) if type(value) is float else value for name, value in test.items() if name != "expected"}
    return _compile_function(program)(**inputs)


@lru_cache(maxsize=256)
def _compile_function(program: str) -> Callable[..., int | None]:
    """Return the program's function. It needs no sandbox, since the model writes only its arguments."""
    names: dict[str, Any] = {}
    exec(program, names)
    return next(value for value in names.values() if callable(value))  # type: ignore[no-any-return]


def cases(seed: int, count: int) -> Iterator[Case]:
    for variant in draw_variants("regression_tests", Path(__file__).parent / "fixtures", seed, count):
        (right,) = variant.project().values()
        names = variant.random.sample(sorted(variant.defects), MUTANTS)
        programs = _Programs(right, {name: text for name in names for text in variant.project([name]).values()})
        yield Case(
            id=variant.id,
            messages=(Message("user", f"{variant.read('prompt.md')}\n```python\n{right}```"),),
            response_schema=_SCHEMA,
            check=MutantsCaught(),
            data=programs,
            reference=_reply_with(_find_catching_tests(variant, programs)),
            group=variant.group,
        )


def _find_catching_tests(variant: Variant, programs: _Programs) -> Iterator[dict[str, Any]]:
    """Yield tests that together catch every mutant, found by a random search near the program's constants."""
    choose, left = variant.random.choice, list(programs.mutants.values())
    constants = {name: int(text) for name, text in variant.values.items() if text.isdigit()}

    def value_near_limits(quantity: int, *names: str) -> int:
        """Draw a value per unit: 0, a random one, or one whose total is at or just past a named constant."""
        edges = [constants[name] // max(quantity, 1) + choose([0, 1]) for name in names]
        return choose([0, variant.random.randrange(3000), *edges])

    for _ in range(_MAX_DRAWS):
        quantity = choose([0, 1, 1, constants["bulk_from"], constants["most_units"]])
        test: dict[str, Any] = {
            "unit_cents": value_near_limits(quantity, "free_from", "coupon_from"),
            "quantity": quantity,
            "unit_grams": value_near_limits(quantity, "included_grams", "heavy_grams"),
            "zone": choose(["home", "abroad"]),
            "member": choose([False, True]),
            "coupon": choose(["none", "percent", "fixed"]),
        }
        test["expected"] = _run_program(programs.right, test)
        if len(surviving := [mutant for mutant in left if not _test_catches(test, mutant)]) < len(left):
            yield test
            if not (left := surviving):
                return
    raise ValueError("no test catches one of the mutants")


def _reply_with(tests: Iterable[dict[str, Any]]) -> Attempt:
    return Attempt(reply=json.dumps({"tests": list(tests)}))


def examples(case: Case) -> Iterator[Example]:
    assert case.reference
    tests = json.loads(case.reference.reply)["tests"]
    wrong = [test | {"expected": -1} for test in tests]
    yield Example("one test left out", _reply_with(tests[:-1]), 0.1, 0.9)
    yield Example("one wrong test more", _reply_with([*tests, wrong[0]]), 0.5, 10 / 11)
    yield Example("one test twelve times", _reply_with(tests[:1] * MAX_TESTS), 0, 1 / MAX_TESTS)
    yield Example("tests that fail on every program", _reply_with(wrong))
    refused = [tests[0] | {"quantity": -count, "expected": None} for count in range(MAX_TESTS)]
    yield Example("only orders that are plainly refused", _reply_with(refused), 0, 1 / MUTANTS)
    yield Example("more tests than allowed", _reply_with(tests * (MAX_TESTS + 1)))
