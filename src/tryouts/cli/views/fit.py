"""What memory models would take, and how fast they would be."""

from rich.text import Text

from ...runner.fit import FitResult, ModelFit
from ...util.units import gigabytes
from .terminal import abbreviate_home, say, show_table

_PLACES = {"gpu": "GPU", "cpu": "CPU", "unified": "unified memory"}


def show_fit(result: FitResult) -> None:
    say(f"{result.machine.hardware}\n", "bold")
    if not (models := result.models):
        say("No model was found here. Name a repository, as in `tryouts fit hf:org/repo`.")
        return
    numeric = ["Size", "Context", "KV cache", "Memory", "Decode/s"]
    show_table(["Candidate", "Here", *numeric, "Runs on"], map(_row, models), numeric=numeric)
    when = f"after {result.depth:,} tokens" if result.depth else "at the start of a conversation"
    say(f"\n~ marks an estimate, which `tryouts speed` replaces. Decode/s is tokens a second, {when}.")
    notes: dict[str, list[str]] = {}
    for model in models:
        for note in filter(None, (model.note, _context_note(model))):
            notes.setdefault(note, []).append(abbreviate_home(model.candidate))
    for note, names in notes.items():
        say(note if len(names) == len(models) else f"{', '.join(names)}: {note}", "yellow")
    if any(model.fits is False for model in models):
        say("A smaller --context, or --kv-cache q8_0, shrinks the KV cache.")


def _context_note(model: ModelFit) -> str | None:
    if not (trained := model.trained_context) or trained >= model.context:
        return None
    return f"Trained on {trained:,} tokens, which is all that a request gets. --context {trained} would save memory."


def _row(model: ModelFit) -> list[str | Text]:
    def marked(figure: str, text: str | None) -> str:
        return "–" if not text else text if figure in model.measured else f"~{text}"

    speed = model.decode_tps
    return [
        abbreviate_home(model.candidate),
        "yes" if model.is_here else "no",
        gigabytes(model.size_bytes),
        f"{model.context:,}",
        gigabytes(model.kv_cache_bytes),
        marked("memory", gigabytes(model.memory_bytes) if model.memory_bytes else None),
        marked("speed", f"{speed:.{0 if speed >= 10 else 1}f}" if speed else None),
        _place(model),
    ]


def _place(model: ModelFit) -> str | Text:
    if not model.fits:
        return Text("does not fit", "yellow") if model.placement else "–"
    if model.placement == "split":
        return f"GPU ({gigabytes(model.vram_bytes)}) and CPU" if model.vram_bytes else "GPU and CPU"
    return _PLACES[model.placement or "cpu"]
