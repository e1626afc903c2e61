"""Everyday instructions. Each seed has the same kinds of question at the same difficulties, with other contents."""

from collections.abc import Iterator

from ...records import Attempt, Case, Example, Message
from .._dice import Dice
from . import general_formats, general_numbers, general_words, multi_turn, programs, recall, system_prompts
from .blueprint import CATEGORIES, DIFFICULTIES
from .question import Kind
from .rating import figures as figures

KINDS = {
    "general": general_numbers.KINDS + general_words.KINDS + general_formats.KINDS,
    "multi-turn": multi_turn.KINDS,
    "system": system_prompts.KINDS,
    "recall": recall.KINDS,
    "code": programs.KINDS,
}


def cases(seed: int) -> Iterator[Case]:
    asked: set[tuple[Message, ...]] = set()
    for category, plan in CATEGORIES.items():
        for index in range(plan.cases):
            dice, kind = Dice(f"instruct/{seed}/{category}/{index}"), KINDS[category][index % len(KINDS[category])]
            level, name = 3 * index // plan.cases, f"{category}-{index + 1:03}"
            while (case := _case(name, category, level, kind, dice)).messages in asked:
                continue  # a kind with a small table can draw one question twice
            asked.add(case.messages)
            yield case


def _case(name: str, category: str, level: int, kind: Kind, dice: Dice) -> Case:
    question, (difficulty, weight) = kind(dice, level), list(DIFFICULTIES.items())[level]
    messages = (*question.earlier, Message("user", question.prompt))
    roles = [message.role for message in messages[messages[0].role == "system" :]]
    if roles != ["user", "assistant"] * (len(roles) // 2) + ["user"]:
        raise ValueError(f"the user and the assistant do not take turns in {name}")
    return Case(
        id=name,
        messages=messages,
        max_tokens=question.max_tokens,
        check=question.check,
        expected=question.expected,
        reference=Attempt(reply=question.reference),
        tags=(category, difficulty, kind.__name__.replace("_", "-")),
        weight=CATEGORIES[category].weight * weight,
    )


def examples(case: Case) -> Iterator[Example]:
    yield Example("echoing the prompt", Attempt(reply=case.prompt))
    yield Example("echoing the conversation", Attempt(reply="\n".join(each.content for each in case.messages)))
    yield Example("declining", Attempt(reply="I'm sorry, but I don't know."))
