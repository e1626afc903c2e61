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

from msgspec.structs import replace

from ...errors import UsageError
from ...machine.pretrained import ADAPTER_CONFIG, folder_name, is_adapter, is_pretrained, read_json
from ...machine.slots import Demand
from ...records import Candidate, Json
from ...records.settings import DEFAULT_CONTEXT
from ...util.install import pip_install_command
from ..arguments import without_secrets
from ..files.hub_pretrained import download_pretrained, pretrained_download_bytes
from ..launch import free_port
from ..memory import separate_slots
from ..server import Server
from ..source import ServerSource, local_path

MLX = ("mlx-lm",) if sys.platform == "darwin" else ("mlx-lm[cpu]",)
TRANSFORMERS = ("torch", "transformers")
_HUB_NAME = re.compile(r"\w[\w.-]*(?:/[\w.-]+)?")
_KV_BITS = {"f16": None, "q8_0": 8, "q4_0": 4}
_DTYPES = ("auto", "float32", "float16", "bfloat16")


def mlx_command() -> list[str] | None:
    if program := shutil.which("mlx_lm.server"):
        return [program]
    return [sys.executable, "-P", "-m", "mlx_lm", "server"] if importlib.util.find_spec("mlx_lm") else None


def transformers_command() -> list[str] | None:
    installed = all(importlib.util.find_spec(name) for name in TRANSFORMERS)
    return [sys.executable, "-P", "-m", "tryouts.gateway.transformers_server"] if installed else None


class _PretrainedSource(ServerSource):
    """`runtime` is also the candidate's prefix and its extra's name. `command` is None if that is not installed."""

    def __init__(self, candidate: Candidate, runtime: str, command: list[str] | None, flags: Json) -> None:
        super().__init__(replace(candidate, backend=runtime))
        self.runtime, self.target = runtime, candidate.source.removeprefix(f"{runtime}:")
        path = local_path(self.target)
        self.folder = path if self.target and path.is_dir() else None
        if self.folder and not (is_pretrained(self.folder) or (runtime == "transformers" and is_adapter(self.folder))):
            raise UsageError(f"{self.target} holds no config.json with weights beside it. Check the path.")
        if not self.folder and not _HUB_NAME.fullmatch(self.target):
            raise UsageError(f"{self.target!r} is no folder, and no name on the Hub. Write {runtime}:org/repo.")
        self.arguments = [word for flag, value in flags.items() if value for word in (flag, str(value))]
        self.arguments += candidate.settings.server_args or ()
        if not command:
            install = pip_install_command(*MLX if runtime == "mlx" else TRANSFORMERS)
            raise UsageError(f"{candidate.source} needs the {runtime} extra. Install it: {install}")
        self.command = command

    def default_name(self) -> str:
        return f"{self.runtime}:{folder_name(self.folder.resolve()) if self.folder else self.target.split('/')[-1]}"

    def download_bytes(self, has_images: bool) -> int:
        return 0 if self.folder else pretrained_download_bytes(self.target)

    def describe(self) -> str:
        return shlex.join([*self.command, "--model", self.target, *without_secrets(self.arguments)])

    def install(self) -> None:
        if not self.folder:
            download_pretrained(self.target)

    @asynccontextmanager
    async def connect(self, demand: Demand | None = None) -> AsyncIterator[Server]:
        from huggingface_hub.constants import HF_HUB_CACHE

        folder = (self.folder or download_pretrained(self.target)).resolve()
        os.makedirs(HF_HUB_CACHE, exist_ok=True)  # noqa: PTH103 (mlx_lm.server cannot list its models without it)
        address = ["--host", "127.0.0.1", "--port", str(free_port())]
        async with self.start([*self.command, *self.model_flags(folder), *address, *self.arguments], {}) as server:
            yield server

    def model_flags(self, folder: Path) -> list[str]:
        return ["--model", str(folder)]


class MlxModel(_PretrainedSource):
    def __init__(self, candidate: Candidate) -> None:
        if (kind := candidate.settings.kv_cache or "f16") not in _KV_BITS:
            raise UsageError(f"MLX has no KV cache type {kind!r}. Use one of: {', '.join(_KV_BITS)}.")
        flags: Json = {"--decode-concurrency": candidate.settings.slots}
        if _KV_BITS[kind]:  # by default MLX leaves the first 5,000 tokens unquantised, which no other runtime does
            flags |= {"--kv-bits": _KV_BITS[kind], "--quantized-kv-start": "0"}
        super().__init__(candidate, "mlx", mlx_command(), flags)

    @asynccontextmanager
    async def connect(self, demand: Demand | None = None) -> AsyncIterator[Server]:
        """Start the server, and choose how many requests to send at once. It batches up to 32 by default."""
        async with super().connect() as server:
            is_sampled = self.candidate.settings.temperature  # it then needs seeds, and those rule out batching
            is_fixed = is_sampled or server.started_with("--decode-concurrency", "--kv-bits")
            if demand and not is_fixed and "folder" in server.entry:
                server.chosen_slots = separate_slots(demand, Path(server.entry["folder"]), self.candidate.settings)
            yield server


class TransformersModel(_PretrainedSource):
    def __init__(self, candidate: Candidate) -> None:
        settings = candidate.settings
        if settings.dtype not in (None, *_DTYPES):
            raise UsageError(f"There is no dtype {settings.dtype!r}. Use one of: {', '.join(_DTYPES)}.")
        if not re.fullmatch(r"auto|(?:cpu|cuda|mps|xpu)(?::\d+)?", settings.device or "auto"):
            raise UsageError(f"There is no device {settings.device!r}. Use cpu, cuda, cuda:N, mps, xpu or auto.")
        context = settings.context or DEFAULT_CONTEXT
        flags = {"--context": context, "--device": settings.device, "--dtype": settings.dtype}
        super().__init__(candidate, "transformers", transformers_command(), flags)

    def model_flags(self, folder: Path) -> list[str]:
        """For an adapter, add the base model that it names, after downloading that if need be."""
        if not is_adapter(folder):
            return super().model_flags(folder)
        if not importlib.util.find_spec("peft"):
            raise UsageError(
                f"{self.target} is an adapter, which needs PEFT. Install it: {pip_install_command('peft')}"
            )
        name = str(read_json(folder / ADAPTER_CONFIG).get("base_model_name_or_path") or "")
        if not (is_local := bool(name) and is_pretrained(local_path(name))) and not _HUB_NAME.fullmatch(name):
            remedy = f"Correct base_model_name_or_path in {folder / ADAPTER_CONFIG}."
            raise UsageError(f"The base model of {self.target}, {name!r}, is not on this machine. {remedy}")
        base = local_path(name) if is_local else download_pretrained(name)
        return [*super().model_flags(base.resolve()), "--adapter", str(folder)]
