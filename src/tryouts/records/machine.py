"""The machine that a timing was made on, and what a server used of it. These records name no host and no user."""

from typing import Literal

import msgspec


class Gpu(msgspec.Struct, frozen=True):
    name: str
    memory_bytes: int | None  # None if the GPU shares the machine's RAM


class Machine(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A machine's hardware and state. A value that the machine does not report is None."""

    system: str
    cpu: str
    cores: int | None  # logical
    ram_bytes: int
    gpus: tuple[Gpu, ...] = ()
    power: Literal["mains", "battery"] | None = None
    temperature_c: float | None = None  # of the hottest sensor
    throttled: bool | None = None  # slowed by heat
    load: float | None = None  # the last minute's load average

    @property
    def hardware(self) -> str:
        """Describe the CPU, RAM, GPUs and system in one line."""
        cards = (
            f"{gpu.name} ({gpu.memory_bytes / 2**30:.0f} GiB)" if gpu.memory_bytes else gpu.name for gpu in self.gpus
        )
        return ", ".join([self.cpu, f"{self.cores} cores", f"{self.ram_bytes / 2**30:.0f} GiB", *cards, self.system])


class Memory(msgspec.Struct, frozen=True):
    mean_bytes: int
    peak_bytes: int


class Footprint(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What a server used while it worked. Every field is None if its processes are not on this machine."""

    ram: Memory | None = None
    vram: Memory | None = None  # on a machine with a GPU, None means unknown, not zero
    energy_j: float | None = None  # of the CPU packages and GPUs that report it, including other programs' use
    background_cores: float | None = None  # kept busy by other programs
