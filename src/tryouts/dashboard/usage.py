"""The commands that serve candidates, and what `tryouts tune` found. A site has them without their folders."""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from ..analysis.reproduce import settings_as_options
from ..analysis.sharing import Sharing
from ..analysis.tuning import tuning_sentence
from ..records import Candidate, Json
from ..records.tuning import Tuning
from ..store.candidates import StoredCandidate
from ..util.scrub import file_name
from ..util.text import join_command
from .records import ShownTuning

_SERVABLE = ("llama.cpp", "ollama", "mlx", "transformers")
_NOT_SERVED = (
    *("system", "replace_system", "prompt", "shots", "deadline_s", "max_tokens"),
    *("solver", "agent", "agent_profile", "agent_folders", "agent_version"),
)


def usage_of(candidate: Candidate, sharing: Sharing) -> tuple[str, str] | None:
    """Return a caption, and the command or the address by which to use a candidate."""
    if candidate.provenance or not (served := candidate.served):  # whoever sent it must not write our commands
        return None
    if command := sharing.command(candidate):
        return "Serve it with", join_command(command)
    source = sharing.source(candidate.source)
    if source.startswith(("http://", "https://")):
        return "It is served at", source
    settings = replace(sharing.candidate(candidate).settings, **dict.fromkeys(_NOT_SERVED))
    command = ["tryouts", "serve", source, *settings_as_options(settings)]
    return ("Serve it with", join_command(command)) if source and served.runtime in _SERVABLE else None


def shown_tuning(tuning: Tuning, sharing: Sharing) -> ShownTuning:
    def shared(words: Sequence[str]) -> str:
        return join_command(sharing.command(Candidate(source="", command=tuple(words))) or ())

    model, tasks = sharing.scrub.text(file_name(tuning.model)), [*map(sharing.source, tuning.tasks)]
    tried = sorted(tuning.tried, key=lambda one: -(one.speedup or 0))
    return ShownTuning(
        model=model,
        sentence=tuning_sentence(replace(tuning, model=model, tasks=tasks)),
        speedup=tuning.speedup,
        command=shared(tuning.command),
        hardware=sharing.scrub.text(tuning.hardware),
        tried=[(shared(one.flags) or "the defaults", one.speedup) for one in tried],
    )


def local_commands(candidates: Mapping[int, StoredCandidate], tunings: Sequence[Tuning]) -> Json:
    """Return the commands as they work on this machine, for a page that is opened from its store."""
    own = {id: one.candidate.command for id, one in candidates.items() if not one.candidate.provenance}
    return {
        "candidates": {id: join_command(command) for id, command in own.items() if command},
        "tunings": [join_command(tuning.command) for tuning in tunings],
    }
