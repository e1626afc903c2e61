"""How to serve each candidate, and what `tryouts tune` found.

A site has the commands without folders and hosts. Those that work on this machine stay in the store.
"""

from collections.abc import Iterable, Mapping, Sequence

from msgspec.structs import replace

from ..analysis.reproduce import settings_as_options
from ..analysis.sharing import Sharing
from ..analysis.tuning import tuning_sentence
from ..records import Candidate, Json
from ..records.tuning import Tuning
from ..store.candidates import StoredCandidate
from ..util.scrub import file_name
from ..util.text import join_command
from .choices import Choice
from .records import ShownTuning, Usage

_SERVE = "Serve it with"
_SERVABLE = ("llama.cpp", "ollama", "mlx", "transformers")
_NOT_SERVED = (
    *("system", "replace_system", "prompt", "shots", "extra", "deadline_s", "max_tokens", "tries"),
    *("solver", "agent", "agent_profile", "agent_folders", "agent_version"),
)


def local_usage(candidate: Candidate, saved_as: str | None = None) -> Usage | None:
    """Return the command or the address by which to use a candidate, if there is one."""
    if candidate.provenance or not (served := candidate.served):  # an imported candidate's command is not trusted
        return None
    source, settings, words = candidate.source, candidate.settings, candidate.command or ()
    left = [name for name in ("system", "prompt", "shots") if getattr(settings, name)]
    left += [field for field in settings.extra or () if f"--{field.replace('_', '-')}" not in words]
    if words:
        return Usage(_SERVE, join_command(words), left, saved_as)
    if source.startswith(("http://", "https://")):
        return Usage("It is served at", source, left)
    command = ["tryouts", "serve", source, *settings_as_options(replace(settings, **dict.fromkeys(_NOT_SERVED)))]
    return Usage(_SERVE, join_command(command), left, saved_as) if source and served.runtime in _SERVABLE else None


def shared_usage(candidate: Candidate, sharing: Sharing) -> Usage | None:
    source, command = sharing.source(candidate.source), tuple(sharing.command(candidate) or ())
    return local_usage(replace(sharing.candidate(candidate), source=source, command=command))


def shown_tuning(tuning: Tuning, sharing: Sharing) -> ShownTuning:
    def shared(words: Sequence[str]) -> list[str]:
        return sharing.command(Candidate(source="", command=tuple(words))) or []

    scrub = sharing.scrub.text
    model, tasks = scrub(file_name(tuning.model)), [*map(sharing.source, tuning.tasks)]
    tried = sorted(tuning.tried, key=lambda one: -(one.speedup or 0))
    return ShownTuning(
        model=model,
        sentence=tuning_sentence(replace(tuning, model=model, tasks=tasks)),
        speedup=tuning.speedup,
        usage=_tuned_usage(replace(tuning, command=shared(tuning.command), saved_as=None)),
        request_s=tuning.request_s,
        peak_bytes=tuning.peak_bytes,
        notes=tuning.notes,
        hardware=scrub(tuning.hardware),
        tried=[(join_command(shared(one.flags)), one.speedup, scrub(one.failure)) for one in tried],
    )


def _tuned_usage(tuning: Tuning) -> Usage:
    return Usage(_SERVE, join_command(tuning.command), tuning.left_to_requests, tuning.saved_as)


def local_usages(candidates: Mapping[int, StoredCandidate], tunings: Iterable[Tuning], choices: list[Choice]) -> Json:
    """Return what a page that is opened from its store shows in place of the shared commands."""
    saved_as = {choice.candidate: choice.saved_as for choice in choices}
    return {
        "candidates": {id: local_usage(stored.candidate, saved_as.get(id)) for id, stored in candidates.items()},
        "tunings": [*map(_tuned_usage, tunings)],
    }
