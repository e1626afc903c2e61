"""What a judge or the user is asked about a reply, and what each grade is worth."""

import json
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property

from .attempt import Attempt, Opinion, Score
from .candidate import digest
from .conversation import Message
from .row import Row
from .task import Case

_OPEN_ENDED: dict[Opinion, float] = {"good": 1.0, "partial": 0.5, "bad": 0.0}
_RIGHT_OR_WRONG: dict[Opinion, float] = {"good": 1.0, "bad": 0.0}
_AGAINST_LOG: dict[Opinion, float] = {"better": 1.0, "good": 1.0, "bad": 0.0, "neither": 0.0}
_WORDS_AGAINST_LOG: dict[Opinion, str] = {
    "better": "better than the log",
    "good": "equal to the log",
    "bad": "worse than the log",
    "neither": "wrong, like the log",
}


class Question:
    """One reply, as it is put to a judge or the user. `checked` is the score that its check gave it, if it has one.

    A reply to a logged case is compared with the logged one. Otherwise an open-ended reply is graded, and of one that
    left its check unsure it is asked whether it is right.
    """

    def __init__(self, case: Case, attempt: Attempt, checked: Score) -> None:
        self.case, self.attempt, self.checked = case.as_sent(attempt), attempt, checked
        self.is_comparison = case.logged is not None
        self.is_open = checked.value is None  # no check has decided it
        self.is_unsure = checked.status == "unsure"
        self.rubric = checked.doubt.rubric if checked.doubt else case.rubric

    @cached_property
    def reply(self) -> str:
        text = self.attempt.answer_and_calls
        return _in_one_style(text) if self.is_comparison else text

    @property
    def answer(self) -> str:
        """What another reply must share with this one to be just as right."""
        return self.reply if self.is_open else self.checked.picked or self.reply

    @cached_property
    def reference(self) -> str | None:
        if self.is_comparison:
            return _in_one_style(self.case.expected or "")
        return None if self.checked.doubt else self.case.expected

    @property
    def values(self) -> Mapping[Opinion, float]:
        """The grades that can be given, and the score of each."""
        if self.is_comparison:
            return _AGAINST_LOG
        if doubt := self.checked.doubt:
            return doubt.values
        return _RIGHT_OR_WRONG if self.is_unsure else _OPEN_ENDED

    @property
    def basis(self) -> str:
        """A digest of what the reply is held against. A judgement that was made on another basis does not count."""
        kind = ["logged"] if self.is_comparison else ["unsure"] if self.is_unsure else []
        return digest(self.rubric, self.reference, *kind)

    @cached_property
    def key(self) -> str:
        """A digest that replies share if one grade holds for both."""
        turns = self.case.messages, self.case.follow_ups, self.attempt.earlier_replies
        return digest(turns, self.basis, self.answer, self.obvious, list(self.values))

    @property
    def repeats_log(self) -> bool:
        return self.is_comparison and (self.checked.value == 1 or self.reply.split() == (self.reference or "").split())

    @property
    def obvious(self) -> tuple[Opinion, str] | None:
        """The grade and its reason, where nobody need be asked."""
        if not self.is_unsure and self.checked.value != 1 and (self.attempt.status != "completed" or not self.reply):
            return "bad", self.attempt.detail or "the reply is empty"
        return ("good", "") if self.repeats_log else None

    def texts(self, *, log_first: bool = False) -> dict[str, str]:
        """Return what a judge or the user sees, by heading. None of it says who wrote a reply."""
        history = Row.of(None, "", self.case, 0, self.attempt, self.checked).history
        last = Message("user", self.case.prompt) if self.case.follow_ups else self.case.messages[-1]
        earlier, prompt = (history, _content(last)) if last.role == "user" else ((*history, last), None)
        turns = "\n\n".join(f"{message.role}: {_content(message)}" for message in earlier)
        texts = {"Earlier turns": turns, "Prompt": prompt, "Rubric": self.rubric}
        if self.is_comparison:
            first, second = (self.reference, self.reply) if log_first else (self.reply, self.reference)
            texts |= {"Reply 1": first or "(empty)", "Reply 2": second or "(empty)"}
        else:
            texts |= {"Reference answer": self.reference, "Reply": self.reply}
        return {heading: text for heading, text in texts.items() if text}

    def score(self, grade: Opinion, mark: str, judge: str = "", reason: str = "") -> Score:
        """Return the score that a grade gives. One that is not among `values` counts as bad."""
        if grade == "unsure":
            return Score.unsure(f"the judge {judge} could not tell: {reason}")
        value = self.values.get(grade, self.values["bad"])
        words = _WORDS_AGAINST_LOG.get(grade, grade) if self.is_comparison else grade
        verdict = f"{mark}{judge and f' by {judge}'} as {words}{reason and f': {reason}'}"
        if (doubt := self.checked.doubt) and doubt.lost:
            verdict = f"{doubt.lost}; the rest is {verdict}"
        failure = "oververbose_output" if self.attempt.status == "cut_off" else "other"
        marks = (*self.checked.marks, mark)
        return Score(value, verdict, {}, self.attempt.shown_status, marks, None if value == 1 else failure)


def _content(message: Message) -> str:
    return "\n".join(filter(None, (*("[image]" for _ in message.images), message.text_and_calls)))


def _in_one_style(text: str) -> str:
    """Write JSON, and the arguments of tool calls, in one way: a model's spacing would give it away."""

    def restyled(code: str) -> str:
        with suppress(ValueError, RecursionError):
            if code.startswith(("{", "[")):
                return json.dumps(json.loads(code), sort_keys=True, ensure_ascii=False)
        return code

    lines = (line.partition("(") for line in restyled(text.strip()).split("\n"))
    return "\n".join(name + bracket + restyled(rest[:-1]) + rest[-1:] for name, bracket, rest in lines)
