"""Linux: serve many attempts from one sandbox, each solution in a fork that can only compute and read.

A fork cannot write a file, start a process or send a signal, so it leaves nothing behind for the next. One that
tries is killed by the kernel, and its attempt is run again in a sandbox of its own. The tests are confined alike, but
need no fork, since no code of the model's runs beside them.
"""

# Every system imports its constants, but only Linux has its calls.
# mypy: disable-error-code="attr-defined"

import ctypes
import gc
import os
import signal
import struct
from importlib import import_module

from .frames import HEADER_BYTES
from .roles import play

NEEDS_ITS_OWN = 99  # our exit code
MACHINES = {"x86_64": 0xC000003E, "aarch64": 0xC00000B7}  # with the kernel's word for each

# System call numbers, on each of MACHINES.
_HARMLESS = {
    "read": (0, 63),
    "write": (1, 64),
    "close": (3, 57),
    "stat": (4, None),
    "fstat": (5, 80),
    "lstat": (6, None),
    "lseek": (8, 62),
    "mmap": (9, 222),
    "mprotect": (10, 226),
    "munmap": (11, 215),
    "brk": (12, 214),
    "pread64": (17, 67),
    "mremap": (25, 216),
    "madvise": (28, 233),
    "getpid": (39, 172),
    "getcwd": (79, 17),
    "gettid": (186, 178),
    "futex": (202, 98),
    "getdents64": (217, 61),
    "clock_gettime": (228, 113),
    "exit_group": (231, 94),
    "newfstatat": (262, 79),
    "getrandom": (318, 278),
}
# Harmless where the argument at that index has none of those bits.
_GUARDED = {
    "openat": ((257, 56), 2, 0o1103),  # for reading only: no O_WRONLY, O_RDWR, O_CREAT or O_TRUNC
    "fcntl": ((72, 25), 1, ~0x3),  # the descriptor's own flags
    "ioctl": ((16, 29), 1, ~0x5401),  # is it a terminal?
}
_LOAD, _IF_EQUAL, _IF_ANY_BIT, _RETURN = 0x20, 0x15, 0x45, 0x06
_ALLOW, _KILL = 0x7FFF0000, 0x80000000
_SET_DUMPABLE, _SET_SECCOMP, _SET_NO_NEW_PRIVS, _FILTER = 4, 22, 38, 2
_OFTEN_IMPORTED = ("copy", "heapq", "string", "typing")


def _filter() -> bytes:
    """A seccomp program: each step is an operation, how far to jump if true and if false, and an operand."""
    machine = os.uname().machine
    column = list(MACHINES).index(machine)
    allow, kill = (_RETURN, 0, 0, _ALLOW), (_RETURN, 0, 0, _KILL)
    steps = [(_LOAD, 0, 0, 4), (_IF_EQUAL, 1, 0, MACHINES[machine]), kill, (_LOAD, 0, 0, 0)]
    for numbers in _HARMLESS.values():
        if (number := numbers[column]) is not None:
            steps += [(_IF_EQUAL, 0, 1, number), allow]
    for numbers, argument, bits in _GUARDED.values():
        steps += [(_IF_EQUAL, 0, 4, numbers[column]), (_LOAD, 0, 0, 16 + 8 * argument)]
        steps += [(_IF_ANY_BIT, 0, 1, bits & 0xFFFFFFFF), kill, allow]
    return b"".join(struct.pack("HBBI", *step) for step in (*steps, kill))


def serve(role: str) -> None:
    """Pass each message to the fork and its answer back. An empty one ends the fork, and the next starts another."""
    libc, steps = ctypes.CDLL(None), ctypes.create_string_buffer(_filter())
    program = struct.pack("HP", len(steps) // 8, ctypes.addressof(steps))

    def prctl(option: int, value: int, pointer: bytes | None = None) -> None:
        if libc.prctl(option, ctypes.c_ulong(value), pointer, None, None):
            os._exit(NEEDS_ITS_OWN)

    def confine() -> None:
        prctl(_SET_NO_NEW_PRIVS, 1)
        prctl(_SET_SECCOMP, _FILTER, program)

    prctl(_SET_DUMPABLE, 0)  # so that no fork reaches our pipes through /proc
    for name in _OFTEN_IMPORTED:
        import_module(name)
    gc.freeze()  # else a fork's first collection would copy every page
    if role == "tests":
        play(role, before=confine)
    while True:
        (its_input, to_fork), (from_fork, its_output) = os.pipe(), os.pipe()
        if not (fork := os.fork()):
            try:
                os.close(to_fork)
                os.close(from_fork)
                play(role, its_input, its_output, confine)
            finally:
                os._exit(1)
        os.close(its_input)
        os.close(its_output)
        _relay(fork, to_fork, from_fork)
        os.close(to_fork)
        os.close(from_fork)
        os.write(1, bytes(HEADER_BYTES))


def _relay(fork: int, to_fork: int, from_fork: int) -> None:
    try:
        while (header := _header(0)) != bytes(HEADER_BYTES):
            _forward(header, 0, to_fork)
            _forward(_header(from_fork), from_fork, 1)
    except (EOFError, OSError):
        code = _end(fork)
        os._exit(NEEDS_ITS_OWN if code in (-signal.SIGSYS, NEEDS_ITS_OWN) else 1)
    _end(fork)


def _end(fork: int) -> int:
    os.kill(fork, signal.SIGKILL)
    return os.waitstatus_to_exitcode(os.waitpid(fork, 0)[1])


def _header(source: int) -> bytes:
    if len(header := os.read(source, HEADER_BYTES)) < HEADER_BYTES:
        raise EOFError
    return header


def _forward(header: bytes, source: int, target: int) -> None:
    """From pipe to pipe inside the kernel: what never enters our memory is not inherited by a later fork."""
    os.write(target, header)
    left = int.from_bytes(header)
    while left:
        if not (moved := os.splice(source, target, left)):
            raise EOFError
        left -= moved
