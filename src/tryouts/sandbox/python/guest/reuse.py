"""Linux: serve many attempts from one sandbox, each solution in a fork that can only compute and read.

A fork cannot write a file, start a process or send a signal, so it leaves nothing behind for the next. One that
tries is killed by the kernel, and its attempt is run again in a sandbox of its own. The tests are confined alike, but
need no fork, since no code of the model's runs beside them.
"""

# Every system imports this module's constants, but only Linux has the calls that it makes.
# mypy: disable-error-code="attr-defined"

import ctypes
import gc
import os
import signal
import struct
from importlib import import_module

from .frames import HEADER_BYTES
from .roles import run_role

NEEDS_FRESH_SANDBOX = 99  # the exit code that asks for the job to be run again
MACHINES = {"x86_64": 0xC000003E, "aarch64": 0xC00000B7}  # with seccomp's AUDIT_ARCH value for each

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


def _seccomp_filter() -> bytes:
    """Build the seccomp program. Each step is an operation, the jumps if true and if false, and an operand."""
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
    """Run `role` for many jobs. Each job's solution runs in a new confined fork, which an empty message ends."""
    libc, steps = ctypes.CDLL(None), ctypes.create_string_buffer(_seccomp_filter())
    program = struct.pack("HP", len(steps) // 8, ctypes.addressof(steps))

    def prctl(option: int, value: int, pointer: bytes | None = None) -> None:
        if libc.prctl(option, ctypes.c_ulong(value), pointer, None, None):
            os._exit(NEEDS_FRESH_SANDBOX)

    def confine() -> None:
        prctl(_SET_NO_NEW_PRIVS, 1)
        prctl(_SET_SECCOMP, _FILTER, program)

    prctl(_SET_DUMPABLE, 0)  # so that no fork reaches our pipes through /proc
    for name in _OFTEN_IMPORTED:
        import_module(name)
    gc.freeze()  # else a fork's first collection would copy every page
    if role == "tests":
        run_role(role, before=confine)
    while True:
        (fork_input, to_fork), (from_fork, fork_output) = os.pipe(), os.pipe()
        if not (fork := os.fork()):
            try:
                os.close(to_fork)
                os.close(from_fork)
                run_role(role, fork_input, fork_output, confine)
            finally:
                os._exit(1)
        os.close(fork_input)
        os.close(fork_output)
        _relay_to_fork(fork, to_fork, from_fork)
        os.close(to_fork)
        os.close(from_fork)
        os.write(1, bytes(HEADER_BYTES))


def _relay_to_fork(fork: int, to_fork: int, from_fork: int) -> None:
    try:
        while (header := _read_header(0)) != bytes(HEADER_BYTES):
            _forward_message(header, 0, to_fork)
            _forward_message(_read_header(from_fork), from_fork, 1)
    except (EOFError, OSError):
        code = _kill_fork(fork)
        os._exit(NEEDS_FRESH_SANDBOX if code in (-signal.SIGSYS, NEEDS_FRESH_SANDBOX) else 1)
    _kill_fork(fork)


def _kill_fork(fork: int) -> int:
    os.kill(fork, signal.SIGKILL)
    return os.waitstatus_to_exitcode(os.waitpid(fork, 0)[1])


def _read_header(source: int) -> bytes:
    if len(header := os.read(source, HEADER_BYTES)) < HEADER_BYTES:
        raise EOFError
    return header


def _forward_message(header: bytes, source: int, target: int) -> None:
    """Splice a message from pipe to pipe. It never enters our memory, so no later fork inherits it."""
    os.write(target, header)
    left = int.from_bytes(header)
    while left:
        if not (moved := os.splice(source, target, left)):
            raise EOFError
        left -= moved
