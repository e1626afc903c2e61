"""The questions of `tryouts setup`, and what it shows."""

import difflib
import re
from collections.abc import Sequence
from typing import Any, get_args

import click

from ...agents.instructions import shell_commands
from ...agents.presets import built_in_names, endpoint_values, find_preset
from ...cadre.config import DEFAULT_LARGE, CadreConfig, config_path, load_user_config
from ...cadre.pi.provider import planned_provider
from ...cadre.processes import running
from ...cadre.setup.changes import SetupChange
from ...cadre.setup.choices import ModelProfile, Runtime, apply_options, check_members, with_member
from ...cadre.setup.winners import Winners
from ...errors import UsageError, unknown
from ...records import Json
from .terminal import say

_RERANKER = "hf:ggml-org/Qwen3-Reranker-0.6B-Q8_0-GGUF"
_SIZES, _COUNT = ("slots", "context"), click.IntRange(1)
_SECRET = re.compile(
    r'(?i)("[\w-]*(?:key|token|secret|authorization|cookie|password)"\s*[:,]\s*)"(?!none")(?:\\.|[^"\\])*"'
)


def propose_cadre(winners: Winners | None, *, takes_winners: bool, asks: bool) -> CadreConfig:
    """Return the cadre to start from: the winners, unless one is already set up and the user wants to keep it."""
    config = load_user_config()
    if not winners:
        if takes_winners:
            raise UsageError("No candidate that can be served has results here. Use `tryouts run`, or give --store.")
        return config
    say(winners.reason, stderr=True)
    proposed = with_member(with_member(config, "large", winners.large), "small", winners.small)
    if proposed == config or takes_winners:
        return proposed
    if asks:
        return proposed if confirm("Use the winners?", default=not config_path().exists()) else config
    if config_path().exists():
        say("Your cadre stays as it is. To use these instead, add --winners.", stderr=True)
        return config
    return proposed


def interview(base: CadreConfig, given: Json, runtime: Runtime | None, profile: ModelProfile | None) -> CadreConfig:
    """Ask for each choice that the options leave open, and return the resulting cadre."""
    current = "ollama" if given.get("large", base.large.source).startswith("ollama:") else "llama.cpp"
    if not runtime and (answer := _prompt("Runtime", current, type=click.Choice(get_args(Runtime)))) != current:
        runtime = answer
    if not profile:
        say("Profiles: two models, with each prompt routed; the large one alone; the small one alone.", stderr=True)
        profile = _prompt("Profile", "two" if base.small else "large", type=click.Choice(get_args(ModelProfile)))
    say("Name a model by its Hub id (org/repo:quant), a .gguf file, ollama:NAME or a URL.", stderr=True)
    questions = {
        "large": "Large model" if profile == "two" else "Model",
        "small": "Small model" if profile == "two" else "",
        "reranker": f"Reranker, such as {_RERANKER}",
        "slots": "Requests at once",
        "context": "Context of each, in tokens",
    }
    base = apply_options(base, given, runtime, profile)
    for field, question in questions.items():
        while question and field not in given:
            answer = _prompt(question, _current_value(base, field), **({"type": _COUNT} if field in _SIZES else {}))
            try:
                if answer != _current_value(base, field) or field not in _SIZES:
                    changed = apply_options(base, {field: answer}, runtime, "two" if base.small else None)
                    base = check_members(changed, only=field)
                break
            except UsageError as error:
                say(str(error), stderr=True)
    return base


def show_changes(changes: Sequence[SetupChange]) -> None:
    """Print each file that would change, with a diff in which keys are hidden."""
    for change in changes:
        if change.is_backup:
            continue
        verb = "Create" if change.before is None else "Remove" if change.after is None else "Change"
        say(f"{verb} {change.path}", "bold")
        if change.after is not None and change.path.suffix != ".js":
            old, new = (data.decode(errors="replace").splitlines() for data in (change.before or b"", change.after))
            for line in list(difflib.unified_diff(old, new, n=0))[2:]:
                if not line.startswith("@@"):
                    say("  " + _SECRET.sub(r'\1"[hidden]"', line), "green" if line.startswith("+") else "red")


def show_other_agents(config: CadreConfig) -> None:
    say("\nFor another agent, run `tryouts serve --detach`, and then this in your project:\n")
    show_agents(planned_provider(config), ())


def show_agents(provider: Json, names: Sequence[str]) -> None:
    """Print a shell script for each agent, or for all that have presets. `provider` describes the cadre as to Pi."""
    model, presets = provider["models"][0], {name: find_preset(name) for name in names or built_in_names()}
    endpoint = endpoint_values(provider["baseUrl"], model["id"], model["contextWindow"])
    for name, preset in presets.items():
        if not preset:
            raise unknown("preset", name, built_in_names())
        title = " ".join(f"# {name} {preset.version or ''}".split())
        if model["contextWindow"] < preset.min_context:
            title += f" needs a larger context first: tryouts setup --context {preset.min_context}"
        print(title, *shell_commands(preset, endpoint), "", sep="\n")


def show_done(changes: Sequence[SetupChange]) -> None:
    """Print where the backups are and what to do next, once the changes are written."""
    for change in changes:
        if change.is_backup:
            say(f"Backup: {change.path}")
    say(f"{'Done.' if changes else 'All was already set up.'} `tryouts pi` starts Pi on your cadre.")
    if any(change.path == config_path() for change in changes) and running():
        say("A cadre is still running as it was. End it with `tryouts serve --stop`.")


def _current_value(config: CadreConfig, field: str) -> str | int:
    if field in _SIZES:
        return int(getattr(config.large.settings.over(DEFAULT_LARGE.settings), field))
    return str(member.source) if (member := getattr(config, field)) else "none"


def _prompt(question: str, default: Any, **options: Any) -> Any:
    try:
        return click.prompt(question, default, err=True, **options)
    except click.Abort:
        raise UsageError("Nothing was changed. To set up without questions, add --yes.") from None


def confirm(question: str, *, default: bool = True) -> bool:
    return bool(_prompt(question, "yes" if default else "no", type=click.BOOL))
