"""Everyday instructions. Each seed has the same kinds of question at the same difficulties, with other contents."""

from collections.abc import Callable, Iterator

from tryouts import Attempt, Case, Example, Message
from tryouts.kit.generators import Dice

from . import general_formats, general_numbers, general_words, multi_turn, programs, recall, system_prompts
from .graders import Computes, Lists, Names
from .question import Question
from .rating import CATEGORIES, DIFFICULTIES, figures as figures

# Each `ask_*` function of these modules makes one kind of question. A category goes through its kinds in order.
_MODULES = {
    "general": (general_numbers, general_words, general_formats),
    "multi-turn": (multi_turn,),
    "system": (system_prompts,),
    "recall": (recall,),
    "code": (programs,),
}


def cases(seed: int) -> Iterator[Case]:
    asked: set[tuple[Message, ...]] = set()
    for category, plan in CATEGORIES.items():
        kinds = [ask for module in _MODULES[category] for name, ask in vars(module).items() if name.startswith("ask_")]
        for index in range(plan.cases):
            dice, ask = Dice(f"instruct/{seed}/{category}/{index}"), kinds[index % len(kinds)]
            level, name = 3 * index // plan.cases, f"{category}-{index + 1:03}"
            while (case := _draw_case(name, category, level, ask, dice)).messages in asked:
                continue  # a kind with a small table can draw one question twice
            asked.add(case.messages)
            yield case


def _draw_case(name: str, category: str, level: int, ask: Callable[[Dice, int], Question], dice: Dice) -> Case:
    question, (difficulty, weight) = ask(dice, level), list(DIFFICULTIES.items())[level]
    return Case(
        id=name,
        messages=(*question.earlier, Message("user", question.prompt)),
        max_tokens=question.max_tokens,
        check=question.check,
        expected=question.expected,
        reference=Attempt(reply=question.reference),
        tags=(category, difficulty, ask.__name__.removeprefix("ask_").removeprefix("to_code_").replace("_", "-")),
        weight=CATEGORIES[category].weight * weight,
    )


def examples(case: Case) -> Iterator[Example]:
    yield Example("echoing the prompt", Attempt(reply=case.prompt))
    yield Example("echoing the conversation", Attempt(reply="\n".join(message.text for message in case.messages)))
    if isinstance(case.check, Computes | Names | Lists) and case.reference:
        yield Example("in a sentence", Attempt(reply=f"Sure! The answer is **{case.reference.reply}**."), 1, 1)
    yield Example("declining", Attempt(reply="I'm sorry, but I don't know."))
