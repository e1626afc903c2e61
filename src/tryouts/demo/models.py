"""Get the demo's model and make quants of it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from ..models.files.hub import download
from ..models.llama.programs import without_compiling
from ..models.llama.quantize import quantize
from ..progress import Progress
from ..util.install import build_once, cache_dir

Size = Literal["135M", "360M", "1.7B"]
REPOSITORY = "HuggingFaceTB/SmolLM2-{size}-Instruct"  # on the Hugging Face Hub


def demo_models(progress: Progress = Progress(), quants: Sequence[str] = ("Q8_0", "Q2_K")) -> list[Path]:
    """Return GGUF files of SmolLM2-135M-Instruct, which are made once and then cached."""
    return [smollm2("135M", quant, progress) for quant in quants]


def smollm2(size: Size, quant: str, progress: Progress = Progress()) -> Path:
    """Return a GGUF file of SmolLM2-Instruct, made once and then cached. The benchmarks use the larger sizes."""
    folder = cache_dir("demo") / (quant if size == "135M" else f"{size}-{quant}")
    target = folder / f"smollm2-{size.lower()}-{quant}.gguf"
    with build_once(folder) as needed:
        if needed and quant == "F16":
            from .convert import convert_to_gguf

            repository = REPOSITORY.format(size=size)
            progress.note(f"Getting {repository} ...")
            files = ["config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors"]
            convert_to_gguf(download(repository, files), target, f"SmolLM2 {size} Instruct")
        elif needed:
            weights = smollm2(size, "F16", progress)
            progress.note(f"Making the {quant} quant ...")
            with without_compiling():  # any build is quick enough for this
                quantize(weights, quant, target)
    return target
