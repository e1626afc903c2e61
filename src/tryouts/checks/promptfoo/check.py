"""Decide whether a reply passes one test of promptfoo."""

import itertools
import math
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any, ClassVar

from ...records import Attempt, Case, Check, Json, Score
from ...records.attempt import Doubt
from ...util import javascript
from ...util.text import as_text, json_or_text, without_middle
from .assertion import LANGUAGES, RUBRICS, SET, Assertion, Result, Script
from .matching import MATCHERS, Output, validate

_MAX_WEIGHED_RUBRICS = 8


class Promptfoo(Check, frozen=True):
    """The reply passes all of promptfoo's `assertions`, or their weighted score reaches `threshold`."""

    expected_is_reply: ClassVar[bool] = False
    failure: ClassVar[str] = "missed_constraint"

    assertions: tuple[Assertion, ...] = ()
    threshold: float | None = None
    transform: Script | None = None  # of the output, before all assertions
    parses_json: bool = False  # the request has a JSON Schema, so scripts get an object

    @property
    def quick(self) -> bool:  # type: ignore[override]
        return not self.scripts

    @property
    def scripts(self) -> list[Script]:
        own = (script for leaf in self._whole.leaves() for script in (leaf.script, leaf.transform))
        return [script for script in (self.transform, *own) if script]

    @property
    def rubrics(self) -> list[Assertion]:
        return [leaf for leaf in self._whole.leaves() if leaf.type in RUBRICS]

    @property
    def _whole(self) -> Assertion:
        return Assertion(SET, threshold=self.threshold, parts=self.assertions)

    def validate(self, case: Case) -> None:
        if not self.assertions:
            raise ValueError("the check promptfoo needs assertions")
        for leaf in self._whole.leaves():
            if leaf.type not in (*MATCHERS, *RUBRICS) and not (leaf.type in LANGUAGES and leaf.script):
                raise ValueError(f"tryouts has no check for promptfoo's assertion {leaf.type}")
            if leaf.type in RUBRICS and (not leaf.value or leaf.transform or self.transform):
                raise ValueError(f"{leaf.type} needs a value, and the reply as it is, without a transform")
            try:
                if leaf.type in MATCHERS:
                    validate(leaf, case)
            except ValueError as error:
                raise ValueError(f"the assertion {leaf!s:.80} is faulty, as {error}") from None
        if self._is_weighed and len(self.rubrics) > _MAX_WEIGHED_RUBRICS:
            raise ValueError(f"a threshold weighs more than {_MAX_WEIGHED_RUBRICS} rubrics")

    def score(self, case: Case, attempt: Attempt) -> Score:
        leaves = self._whole.leaves()
        try:
            output = _transformed(self.transform, Output(self._output_of(attempt), case, attempt))
            results = {id(leaf): _decide(leaf, output) for leaf in leaves if leaf.type not in RUBRICS}
        except (ValueError, TimeoutError) as error:  # a transform has raised, or a pattern backtracks for ever
            return Score(0.0, str(error))

        def outcome(met: Iterable[Assertion]) -> Result:
            """Return the test's result if the reply meets these rubrics, and no others."""
            known = results | {id(rubric): Result(True, 1.0) for rubric in met}
            return _combine(self._whole, lambda leaf: known.get(id(leaf)) or Result(False, 0.0, str(leaf)))

        best = outcome(self.rubrics)
        if best.passed and self.rubrics and not outcome(()).passed:
            if not attempt.answer_and_calls:
                return Score.unanswered("the reply is empty")
            doubt = Doubt(self._rubric(lambda met: outcome(met).passed))
            return Score(None, "a judge or `tryouts review` must grade it", status="unsure", doubt=doubt)
        metrics = {} if self.rubrics else self._metrics(lambda leaf: results[id(leaf)])
        return Score(float(best.passed), best.reason, metrics)

    def score_unfinished(self, case: Case, attempt: Attempt) -> Score:
        """promptfoo grades what was written up to the output cap."""
        is_graded = attempt.shown_status == "cut_off" and attempt.answer
        return self.score(case, attempt) if is_graded else Score(0.0, attempt.detail)

    def _output_of(self, attempt: Attempt) -> Any:
        """Return the reply with the spaces around it but without reasoning, and tool calls as OpenAI writes them."""
        text = attempt.reply if (answer := attempt.answer) == attempt.reply.strip() else answer
        if calls := [
            {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
            for call in attempt.tool_calls
        ]:
            return {"role": "assistant", "content": text, "tool_calls": calls} if text else calls
        with suppress(ValueError):
            return javascript.parse(text) if self.parses_json else text
        return text

    @property
    def _is_weighed(self) -> bool:
        return any(each.threshold is not None for each in (self._whole, *self.assertions) if each.type == SET)

    def _rubric(self, suffices: Callable[[Sequence[Assertion]], bool]) -> str:
        """Join the test's rubrics into one, which a reply meets exactly when it meets enough of them to pass."""
        ways: list[Sequence[Assertion]] = [] if self._is_weighed else [[one for one in self.rubrics if one.weight]]
        for size in range(len(self.rubrics) if self._is_weighed else 0):
            for met in itertools.combinations(self.rubrics, size + 1):
                if suffices(met) and not any({*map(id, way)} <= {*map(id, met)} for way in ways):
                    ways.append(met)
        texts = ["\n".join(map(_point, way)) for way in ways]
        return "It is enough to meet one of these groups in full.\n\n" * (len(ways) > 1) + "\n\nOr:\n".join(texts)

    def _metrics(self, result_of: Callable[[Assertion], Result]) -> dict[str, float]:
        """Return the weighted mean score of each metric that the assertions name."""
        scores: dict[str, list[tuple[float, float]]] = {}
        for named in (one for each in self.assertions for one in (each, *each.parts) if one.metric):
            scores.setdefault(named.metric, []).append((_combine(named, result_of).score, named.weight or 1))
        return {metric: _weighted_mean(pairs) for metric, pairs in scores.items()}


def _point(rubric: Assertion) -> str:
    return "This is not true of it: " * rubric.negated + RUBRICS[rubric.type].format(as_text(rubric.value).strip())


def _weighted_mean(pairs: Sequence[tuple[float, float]]) -> float:
    earned = total = 0.0
    for score, weight in pairs:  # sum() rounds differently from JavaScript, which matters at a threshold
        earned, total = earned + score * weight, total + weight
    return earned / total if total > 0 else 0.0


def _combine(assertion: Assertion, result_of: Callable[[Assertion], Result]) -> Result:
    if assertion.type != SET:
        result = result_of(assertion)
        return result if assertion.weight else Result(True, result.score)
    results = [_combine(part, result_of) for part in assertion.parts]
    score = _weighted_mean([(result.score, part.weight) for result, part in zip(results, assertion.parts, strict=True)])
    reasons = [result.reason for result in results if not result.passed]
    if assertion.threshold is None:
        return Result(not reasons, score, "; ".join(reasons))
    if score >= assertion.threshold:
        return Result(True, score)
    return Result(False, score, "; ".join([f"the score {score:.2f} is under {assertion.threshold:g}", *reasons]))


def _decide(assertion: Assertion, output: Output) -> Result:
    output, said = _transformed(assertion.transform, output), ""
    if assertion.script:
        from .scripts import ScriptRaised, call

        try:
            context = _context(output) | ({"config": assertion.config} if assertion.config else {})
            passed, score, said = _read_result(assertion, call(assertion.script, output=output.value, context=context))
        except ScriptRaised as error:
            passed, score, said = False, 0.0, str(error)
    else:
        score = passed = MATCHERS[assertion.type](assertion, output) != assertion.negated
    reason = "" if passed else f"fails {without_middle(' '.join(str(assertion).split()), 200)}"
    return Result(passed, float(score), f"{reason} ({said:.300})" if reason and said else reason)


def _read_result(assertion: Assertion, given: Any) -> Result:
    """Read what a script gave: a truth value, a score, or an object with both and a reason."""
    is_python, threshold = assertion.type == "python", assertion.threshold
    if is_python and isinstance(given, str):
        given = json_or_text(given.lower() if given.lower() in ("true", "false") else given)
    if is_python and isinstance(given, dict) and "pass_" in given:
        given = {"pass": given["pass_"]} | given
    match given:
        case bool():
            return Result(given != assertion.negated, float(given != assertion.negated))
        case int() | float() if math.isfinite(given):
            passed = given > 0 if threshold is None else given >= threshold
            return Result(passed != assertion.negated, given, f"it scored {given:g}")
        case {"pass": bool(passed), "score": int(score) | float(score), "reason": str(reason)} if math.isfinite(score):
            passed = passed and not (is_python and threshold is not None and score < threshold)
            return Result(passed != assertion.negated, score, reason)
    return Result(False, 0.0, f"it gave {as_text(given):.80}, not true, false, a number or pass, score and reason")


def _transformed(transform: Script | None, output: Output) -> Output:
    if not transform:
        return output
    from .scripts import call

    context = _context(output)
    if (
        value := call(transform, output=output.value, context=context | {"prompt": {"raw": context["prompt"]}})
    ) is None:
        raise ValueError("the transform gave no value")
    return Output(value, output.case, output.attempt)


def _context(output: Output) -> Json:
    case, turns = output.case, [{"role": message.role, "content": message.text} for message in output.case.messages]
    prompt = case.prompt if len(turns) == 1 else javascript.stringify(turns, 2)
    test = {"vars": case.variables or {}} | (case.data or {})
    return {"prompt": prompt, "vars": test["vars"], "test": test, "providerResponse": {"output": output.value}}
