"""Ask llama-server what memory a model would take, and on which devices.

Before it loads a model it works that out for `--fit`, from the header alone, and logs it. So it is started on a
stand-in with that header, and stopped there. It then knows every architecture that it can run, and every flag.
"""

import os
import re
import secrets
import subprocess
import tempfile
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from ...errors import Unavailable
from ...machine.header import Header, write_stand_in
from ...util.stopping import on_stop
from ..launch import TOO_NEW, free_port, newer_than_runtime
from .limits import Command, llama_output

_MIB = 1 << 20
_TIMEOUT_S = 120
_STAND_IN = "stand-in.gguf"
_DONE = b"fitting params to free memory took"
_TABLE = re.compile(r"memory breakdown \[MiB\].*\n((?:.*\| +- .*\n)+)")
# Only a GPU's row has the total and the free memory. Then come the sum, the weights, the cache and the buffers.
_ROW = re.compile(r"\| +- (.+?) *\| +(?:\d+ = +(\d+) \+ \()? *(\d+) = +(\d+) \+ +(\d+) \+ +\d+")
_CACHE = re.compile(r"size = +([\d.]+) MiB \( *(\d+) cells")
_ATTENTION = re.compile(r"(\d+) cells, +(\d+) layers.*, K \(")
_FITTED = re.compile(r"- (\w+) \(.*: +\d+ layers.*, +(\d+) MiB used")
_DRAFT = "device memory data for the extra model"
_SHARES_RAM = re.compile(r"- (?:MTL\d|Metal)|uma: 1")
_FAILURE = re.compile(r"(?m)^(?:[\d.]+ E \S+|error[^:\n]*:) (.+)$")


class Allocation(NamedTuple):
    """What llama.cpp would allocate, in bytes."""

    host: int = 0
    gpu: int = 0
    gpu_weights: int = 0
    copied: int = 0  # weights that the CPU keeps in a layout of its own, and so does not read from the file
    cache: int = 0  # the KV cache and any recurrent state, wherever they are
    slot_state: int = 0  # the part of that which does not span the context: sliding windows and recurrent state
    whole_layers: int = 0  # the layers that attend to the whole context, and those that attend to a window
    sliding_layers: int = 0
    overflows: bool = False  # whether a GPU is given more than it has free
    is_split: bool = False  # whether weights other than the input embeddings are left on the CPU
    shares_ram: bool = False


class _Row(NamedTuple):
    name: str
    free: int | None  # None if it is not a GPU
    used: int
    weights: int
    cache: int


def can_size(server: Command) -> bool:
    return "LLAMA_ARG_FIT" in llama_output(*server, "--help")


def ask_llama(server: Command, header: Header, arguments: Sequence[str], environment: Mapping[str, str]) -> Allocation:
    """Return what a server with these arguments would allocate for a model. Raises Unavailable if it cannot run it."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        write_stand_in(header, path := Path(folder, _STAND_IN))
        ours = ["-m", str(path), "--fit", "on", "--verbose", "--host", "127.0.0.1", "--port", str(free_port())]
        private = {"LLAMA_API_KEY": secrets.token_hex(16), "LLAMA_ARG_OFFLINE": "1"}
        return read_allocation(
            _log_until_fitted([*server, *arguments, *ours], {**os.environ, **environment, **private})
        )


def _log_until_fitted(command: Sequence[str], environment: Mapping[str, str]) -> str:
    log = bytearray()
    with subprocess.Popen(
        command, bufsize=0, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, env=environment
    ) as process:
        assert process.stdout
        (timer := threading.Timer(_TIMEOUT_S, process.kill)).start()
        try:
            with on_stop(process.kill):
                while chunk := process.stdout.read(_MIB):
                    log += chunk
                    if _DONE in log[-len(chunk) - len(_DONE) :]:
                        break
        finally:
            process.kill()
            timer.cancel()
    return log.partition(_DONE)[0].decode(errors="replace").replace("\r", "")


def read_allocation(log: str) -> Allocation:
    """Read the log of `--fit`, which has a table for each placement that it tries, and one for a draft model."""
    pieces = _TABLE.split(log)
    tried, draft = list[list[_Row]](), list[_Row]()
    for before, table in zip(pieces[::2], pieces[1::2], strict=False):
        rows = [_read_row(*row) for row in _ROW.findall(table)]
        if _DRAFT not in before:
            tried.append(rows)
        elif _STAND_IN in before.partition(_DRAFT)[2]:  # the model drafts with layers of its own
            draft = [row._replace(used=row.used - row.weights, weights=0) for row in rows]
        else:
            draft = rows
    if not tried:
        raise Unavailable(_why_refused(log))
    chosen = tried[0]
    # The last table may be of a failed try, so take the one that is closest to the final figures for the GPUs.
    if fitted := dict(_FITTED.findall(log)):
        used = sum(map(int, fitted.values())) * _MIB - _on_gpus(draft)
        chosen = min(reversed(tried), key=lambda rows: abs(_on_gpus(rows) - used))
    # The tables are in whole MiB, which is too coarse for a small cache.
    caches = [(round(float(mib) * _MIB), int(cells)) for mib, cells in _CACHE.findall(pieces[0])]
    attention = [(int(cells), int(layers)) for cells, layers in _ATTENTION.findall(pieces[0])]
    context = int(found[1]) if (found := re.search(r"n_ctx_seq += (\d+)", log)) else 0
    rows, gpu = chosen + draft, _on_gpus(chosen + draft)
    gpu_weights = sum(row.weights for row in chosen if row.free is not None)
    return Allocation(
        host=sum(row.used for row in rows) - gpu,
        gpu=gpu,
        gpu_weights=gpu_weights,
        copied=sum(row.weights for row in rows if row.free is None and row.name != "Host"),
        cache=max(sum(size for size, _ in caches), sum(row.cache for row in chosen)) + sum(row.cache for row in draft),
        slot_state=sum(size for size, cells in caches if cells < context),
        whole_layers=sum(layers for cells, layers in attention if cells >= context),
        sliding_layers=sum(layers for cells, layers in attention if cells < context),
        overflows=any(
            row.free is not None and sum(other.used for other in rows if other.name == row.name) > row.free
            for row in chosen
        ),
        is_split=bool(gpu_weights)
        and (_host_weights(chosen) > _host_weights(tried[0]) or _is_partly_offloaded(pieces[0])),
        shares_ram=bool(_SHARES_RAM.search(log)),
    )


def _read_row(name: str, free: str, *sizes: str) -> _Row:
    return _Row(name, int(free) * _MIB if free else None, *(int(mib) * _MIB for mib in sizes))


def _on_gpus(rows: Sequence[_Row]) -> int:
    return sum(row.used for row in rows if row.free is not None)


def _host_weights(rows: Sequence[_Row]) -> int:
    return sum(row.weights for row in rows if row.free is None)


def _is_partly_offloaded(log: str) -> bool:
    """Return whether the user's flags keep layers or tensors on the CPU."""
    layers = re.search(r"offloaded (\d+)/(\d+) layers", log)
    return bool(layers and layers[1] != layers[2]) or bool(re.search(r"overridden to (?:CPU|\w+_Host)", log))


def _why_refused(log: str) -> str:
    if unknown := TOO_NEW.search(log):
        return newer_than_runtime(unknown[0])
    cause = found[1] if (found := _FAILURE.search(log)) else log.strip().rpartition("\n")[2]
    return f"llama.cpp would not load it: {cause[:300] or 'it printed nothing'}"
