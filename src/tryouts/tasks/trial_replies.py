"""Replies that any task can be tried with: a fluent one that ignores the question, and a right one laid out anew."""

import json

from ..checks.json import JsonAnswer
from ..checks.short_answers.base import ShortAnswer
from ..records import Attempt, Case
from ..util.text import is_json

_CODE_CHECKS = ("python-tests", "repo-tests", "typescript-tests")
# One for each turn. They hold no number, name or yes or no, which could be right by chance.
_OFF_TOPIC = (
    "Compost rewards patience more than effort. Peelings, cardboard and grass clippings slowly darken in their heap, "
    "while worms arrive uninvited and get on with things. Turning the pile now and then lets air reach its middle, "
    "which keeps any smell away. By autumn the gardener has crumbly soil to spread beneath currant bushes, and feels "
    "absurdly proud of having waited.",
    "Bicycle chains wear faster when grit sticks to old oil, so mechanics wipe them before adding more. Each link "
    "needs only a drop. Spinning the pedals backwards works it into place, after which a rag should remove whatever "
    "remains outside. Riders who keep this habit find that their gears shift quietly, and their sprockets survive "
    "several extra seasons of commuting.",
    "Choirs usually begin rehearsing with gentle humming, since cold voices strain easily. Their conductor listens "
    "for vowels that fail to blend, then has the altos repeat an awkward phrase until it settles. Breathing together "
    "matters as much as pitch does. Near the concert, even shy singers lift their eyes from the score and start to "
    "enjoy themselves.",
)


def off_topic(case: Case, files: dict[str, str]) -> Attempt:
    """Return an attempt that writes well about something else in every turn, and leaves the files as they are."""
    *earlier, last = (_OFF_TOPIC[turn % len(_OFF_TOPIC)] for turn in range(len(case.follow_ups) + 1))
    return Attempt(reply=last, earlier_replies=tuple(earlier), files=files)


def in_another_layout(case: Case, reply: str) -> str | None:
    """Return a right reply as a model might also write it, or None if its check may hold it to its form."""
    if isinstance(case.check, JsonAnswer) and is_json(reply):
        return json.dumps(json.loads(reply), indent=4, ensure_ascii=False)
    if isinstance(case.check, ShortAnswer) and "\n" not in reply:
        return f"I have thought it over.\n\n**Answer:** {reply}"
    if case.check and case.check.__struct_config__.tag in _CODE_CHECKS and reply:
        code = reply if "```" in reply else f"```\n{reply.rstrip()}\n```"
        return f"Here is my solution.\n\n{code}\n\nTell me if anything is unclear."
    return None
