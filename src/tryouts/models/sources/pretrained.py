"""Safetensors weights, from a folder or the Hugging Face Hub: `mlx:NAME`, `transformers:NAME`, or just the folder."""

import importlib.util
import os
import re
import shlex
import shutil
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import ClassVar

from msgspec.structs import replace

from ...errors import UsageError
from ...machine.pretrained import folder_name, is_pretrained
from ...machine.slots import Demand, separate_slots
from ...records import Candidate
from ...records.settings import DEFAULT_CONTEXT
from ...util.install import pip_install_command
from ..hub import download_pretrained
from ..launch import free_port, without_secrets
from ..server import Server
from ..source import ServerSource, local_path

MLX = ("mlx-lm",) if sys.platform == "darwin" else ("mlx-lm[cpu]",)
TRANSFORMERS = ("torch", "transformers")
_KV_BITS = {"f16": None, "q8_0": 8, "q4_0": 4}
_DTYPES = ("auto", "float32", "float16", "bfloat16")


def mlx_command() -> list[str] | None:
    if program := shutil.which("mlx_lm.server"):
        return [program]
    return [sys.executable, "-P", "-m", "mlx_lm", "server"] if importlib.util.find_spec("mlx_lm") else None


def transformers_command() -> list[str] | None:
    installed = all(importlib.util.find_spec(name) for name in TRANSFORMERS)
    return [sys.executable, "-P", "-m", "tryouts.gateway.transformers_server"] if installed else None


class _Pretrained(ServerSource):
    runtime: ClassVar[str]  # also its prefix, and the name of its extra
    packages: ClassVar[tuple[str, ...]]

    def program(self) -> list[str] | None:
        raise NotImplementedError

    def flags(self) -> dict[str, object]:
        raise NotImplementedError

    def __init__(self, candidate: Candidate) -> None:
        super().__init__(replace(candidate, backend=self.runtime))
        self.target = candidate.source.removeprefix(f"{self.runtime}:")
        path = local_path(self.target)
        self.folder = path if self.target and path.is_dir() else None
        if self.folder and not is_pretrained(self.folder):
            raise UsageError(f"{self.target} holds no config.json with weights beside it. Check the path.")
        if not self.folder and not re.fullmatch(r"\w[\w.-]*(?:/[\w.-]+)?", self.target):
            raise UsageError(f"{self.target!r} is no folder, and no name on the Hub. Write {self.runtime}:org/repo.")
        self.arguments = [word for flag, value in self.flags().items() if value for word in (flag, str(value))]
        self.arguments += candidate.settings.server_args or ()
        if not (program := self.program()):
            raise UsageError(
                f"{candidate.source} needs the {self.runtime} extra. Install it: {pip_install_command(*self.packages)}"
            )
        self.command = program

    def default_name(self) -> str:
        return f"{self.runtime}:{folder_name(self.folder.resolve()) if self.folder else self.target.split('/')[-1]}"

    def describe(self) -> str:
        return shlex.join([*self.command, "--model", self.target, *without_secrets(self.arguments)])

    @asynccontextmanager
    async def connect(self, demand: Demand | None = None) -> AsyncIterator[Server]:
        from huggingface_hub.constants import HF_HUB_CACHE

        folder = (self.folder or download_pretrained(self.target)).resolve()
        os.makedirs(HF_HUB_CACHE, exist_ok=True)  # noqa: PTH103 (mlx_lm.server cannot list its models without it)
        place = ["--model", str(folder), "--host", "127.0.0.1", "--port", str(free_port())]
        async with self.start([*self.command, *place, *self.arguments], {}) as server:
            yield server


class MlxModel(_Pretrained):
    runtime: ClassVar[str] = "mlx"
    packages: ClassVar[tuple[str, ...]] = MLX

    def program(self) -> list[str] | None:
        return mlx_command()

    @asynccontextmanager
    async def connect(self, demand: Demand | None = None) -> AsyncIterator[Server]:
        """It batches up to 32 requests by default, so the slots are only how many we send."""
        async with super().connect() as server:
            is_sampled = self.candidate.settings.temperature  # batching would cost it its seeds
            is_fixed = is_sampled or server.started_with("--decode-concurrency", "--kv-bits")
            if demand and not is_fixed and "folder" in server.entry:
                server.chosen_slots = separate_slots(demand, Path(server.entry["folder"]), self.candidate.settings)
            yield server

    def flags(self) -> dict[str, object]:
        settings = self.candidate.settings
        if (kind := settings.kv_cache or "f16") not in _KV_BITS:
            raise UsageError(f"MLX has no KV cache type {kind!r}. Use one of: {', '.join(_KV_BITS)}.")
        # By default it would leave the first 5,000 tokens as they are, which no other runtime does.
        quantised = {"--kv-bits": _KV_BITS[kind], "--quantized-kv-start": "0"} if _KV_BITS[kind] else {}
        return {"--decode-concurrency": settings.slots, **quantised}


class TransformersModel(_Pretrained):
    runtime: ClassVar[str] = "transformers"
    packages: ClassVar[tuple[str, ...]] = TRANSFORMERS

    def program(self) -> list[str] | None:
        return transformers_command()

    def flags(self) -> dict[str, object]:
        settings = self.candidate.settings
        if settings.dtype not in (None, *_DTYPES):
            raise UsageError(f"There is no dtype {settings.dtype!r}. Use one of: {', '.join(_DTYPES)}.")
        if not re.fullmatch(r"auto|(?:cpu|cuda|mps|xpu)(?::\d+)?", settings.device or "auto"):
            raise UsageError(f"There is no device {settings.device!r}. Use cpu, cuda, cuda:N, mps, xpu or auto.")
        return {
            "--context": settings.context or DEFAULT_CONTEXT,
            "--device": settings.device,
            "--dtype": settings.dtype,
        }
