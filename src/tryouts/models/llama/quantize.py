"""Make quants of an unquantised GGUF model, with llama.cpp's llama-quantize."""

import re
from pathlib import Path

from ...errors import Unavailable, UsageError
from ...util.stopping import run_program
from .programs import require_llama

_FULL_BITS = 15  # with fewer bits per weight a model is a quant: F16 and BF16 have 16, and Q8_0 has 8.5


def quantize(weights: Path, quant: str, target: Path) -> None:
    """Write a quant to `target`, or else leave nothing there."""
    try:
        worked, log = _run(weights, target, quant)
        if not worked:
            raise Unavailable(f"llama-quantize failed; see that the disk has room:\n{log[-1000:]}")
    except BaseException:
        target.unlink(missing_ok=True)
        raise


def quant_bytes(weights: Path, quant: str) -> int:
    """Return the size of the tensors that `quantize` would write. Raises UsageError if it could not."""
    worked, log = _run("--dry-run", weights, quant)
    sizes = re.search(r"model size += .*\(([\d.]+) BPW\)\s+.*quant size += +([\d.]+) MiB", log)
    if "failed to load model" in log:
        raise UsageError(f"llama-quantize cannot read {weights}. Is it a whole GGUF model?\n{log[-500:].strip()}")
    if re.search(r"(?:missing|invalid) ftype", log):
        raise UsageError(f"llama-quantize makes no quant named {quant!r}. Give names such as Q4_K_M,Q8_0, or all.")
    if not (worked and sizes):
        raise Unavailable(f"llama-quantize gave no size for {quant}. It may be too old:\n{log[-500:].strip()}")
    if float(sizes[1]) < _FULL_BITS:
        raise UsageError(
            f"{weights.name} is a quant already, and quants of it would be worse than they need be. "
            "Name the model's F16 or BF16 file, or its repository as hf:org/repo."
        )
    if "require an imatrix" in log:
        raise UsageError(f"{quant} cannot be made without an importance matrix. Name a repository that has it.")
    return round(float(sizes[2]) * 2**20)


def _run(*arguments: str | Path) -> tuple[bool, str]:
    """Return whether llama-quantize succeeded, and all that it printed."""
    done = run_program([*require_llama("quantize"), *arguments])
    return done.returncode == 0, (done.stdout + done.stderr).decode(errors="replace")
