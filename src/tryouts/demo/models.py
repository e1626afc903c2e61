"""Get the demo's model and make quants of it."""

import subprocess
from collections.abc import Sequence
from pathlib import Path

from ..errors import Unavailable
from ..install import building, cache_dir
from ..progress import Progress
from ..runtimes.hub import download
from ..runtimes.servers.llama_cpp import require_llama

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def demo_models(progress: Progress = Progress(), quants: Sequence[str] = ("Q8_0", "Q2_K")) -> list[Path]:
    """GGUF files of SmolLM2-135M-Instruct, made once and then cached."""
    return [_quantised(quant, progress) for quant in quants]


def _quantised(quant: str, progress: Progress) -> Path:
    folder = cache_dir("demo") / quant
    target = folder / f"smollm2-135m-{quant}.gguf"
    with building(folder) as needed:
        if needed:
            command: list[Path | str] = [require_llama("llama-quantize"), _converted(progress), target, quant]
            progress.note(f"Making the {quant} quant ...")
            done = subprocess.run(command, capture_output=True, text=True, errors="replace")
            if done.returncode:
                raise Unavailable(f"llama-quantize failed; see that the disk has room:\n{done.stderr[-1000:]}")
    return target


def _converted(progress: Progress) -> Path:
    folder = cache_dir("demo") / "F16"
    target = folder / "smollm2-135m-F16.gguf"
    with building(folder) as needed:
        if needed:
            from .convert import convert

            progress.note(f"Getting {MODEL} (270 MB) ...")
            files = ["config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors"]
            convert(download(MODEL, files), target)
    return target
