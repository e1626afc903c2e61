"""The questions of `tryouts setup`, and what it shows."""

import difflib
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, get_args

import click

from ...cli.views.terminal import say
from ...errors import UsageError
from ...records import Json
from ..cadre_config import CadreConfig
from ..config import USUAL_LARGE, config_path, own_cadre
from ..processes import running
from .changes import SetupChange
from .choices import Profile, Runtime, checked, chosen, seated

if TYPE_CHECKING:
    from .winners import Winners

_RERANKER = "hf:ggml-org/Qwen3-Reranker-0.6B-Q8_0-GGUF"
_SIZES, _COUNT = ("slots", "context"), click.IntRange(1)
_SECRET = re.compile(
    r'(?i)("[\w-]*(?:key|token|secret|authorization|cookie|password)"\s*[:,]\s*)"(?!none")(?:\\.|[^"\\])*"'
)


def proposal(winners: "Winners | None", *, takes_winners: bool, asks: bool) -> CadreConfig:
    """A cadre that is already set up stays, unless the user wants the winners."""
    config = own_cadre()
    if not winners:
        if takes_winners:
            raise UsageError("No candidate that can be served has results here. Use `tryouts run`, or give --store.")
        return config
    say(winners.reason, stderr=True)
    theirs = seated(seated(config, "large", winners.large), "small", winners.small)
    if theirs == config or takes_winners:
        return theirs
    if asks:
        return theirs if _confirm("Use the winners?", default=not config_path().exists()) else config
    if config_path().exists():
        say("Your cadre stays as it is. To use these instead, add --winners.", stderr=True)
        return config
    return theirs


def interview(base: CadreConfig, given: Json, runtime: Runtime | None, profile: Profile | None) -> CadreConfig:
    """Asks for what the options leave open."""
    usual = "ollama" if given.get("large", base.large.source).startswith("ollama:") else "llama.cpp"
    if not runtime and (answer := _prompt("Runtime", usual, type=click.Choice(get_args(Runtime)))) != usual:
        runtime = answer
    if not profile:
        say("Profiles: two models, with each prompt routed; the large one alone; the small one alone.", stderr=True)
        profile = _prompt("Profile", "two" if base.small else "large", type=click.Choice(get_args(Profile)))
    say("Name a model by its Hub id (org/repo:quant), a .gguf file, ollama:NAME or a URL.", stderr=True)
    questions = {
        "large": "Large model" if profile == "two" else "Model",
        "small": "Small model" if profile == "two" else "",
        "reranker": f"Reranker, such as {_RERANKER}",
        "slots": "Requests at once",
        "context": "Context of each, in tokens",
    }
    base = chosen(base, given, runtime, profile)
    for field, question in questions.items():
        while question and field not in given:
            answer = _prompt(question, _present(base, field), **({"type": _COUNT} if field in _SIZES else {}))
            try:
                if answer != _present(base, field) or field not in _SIZES:
                    base = checked(chosen(base, {field: answer}, runtime, "two" if base.small else None), field)
                break
            except UsageError as error:
                say(str(error), stderr=True)
    return base


def show(changes: Sequence[SetupChange]) -> None:
    for change in (each for each in changes if not each.is_backup):
        verb = "Create" if change.before is None else "Remove" if change.after is None else "SetupChange"
        say(f"{verb} {change.path}", "bold")
        before, after = ((each or b"").decode(errors="replace").splitlines() for each in (change.before, change.after))
        if change.after is not None and change.path.suffix != ".js":
            ours = [line for line in list(difflib.unified_diff(before, after, n=0))[2:] if not line.startswith("@@")]
            for line in ours:
                say("  " + _SECRET.sub(r'\1"[hidden]"', line), "green" if line.startswith("+") else "red")


def show_backups(changes: Sequence[SetupChange]) -> None:
    for backup in (each for each in changes if each.is_backup):
        say(f"Backup: {backup.path}")


def note_running(changes: Sequence[SetupChange]) -> None:
    if any(change.path == config_path() for change in changes) and running():
        say("A cadre is still running as it was. End it with `tryouts serve --stop`.")


def agrees() -> bool:
    return _confirm("Go ahead?", default=True)


def _present(lineup: CadreConfig, field: str) -> str | int:
    if field in _SIZES:
        return int(getattr(lineup.large.settings.over(USUAL_LARGE.settings), field))
    return str(member.source) if (member := getattr(lineup, field)) else "none"


def _prompt(question: str, default: Any, **options: Any) -> Any:
    try:
        return click.prompt(question, default, err=True, **options)
    except click.Abort:
        raise UsageError("Nothing was changed. To set up without questions, add --yes.") from None


def _confirm(question: str, *, default: bool) -> bool:
    return bool(_prompt(question, "yes" if default else "no", type=click.BOOL))
