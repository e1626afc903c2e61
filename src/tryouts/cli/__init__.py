"""The command line. Each command parses its arguments, calls the Python API, and prints through `views`."""

import atexit
import gc
import io
import os
import pkgutil
import signal
import sys
import threading
from typing import NoReturn

import click

from ..errors import TryoutsError, unknown
from ..progress import notify

# Under each heading of --help: the module in `commands` that holds each command.
_HEADINGS = {
    "Measure": {"demo": "measure", "fit": "fit"}
    | dict.fromkeys(("run", "pick", "speed", "drift"), "measure")
    | {"tune": "tune", "tasks": "tasks", "record": "record"},
    "Read the results": dict.fromkeys(("results", "compare", "failures", "report", "export"), "read"),
    "Grade": dict.fromkeys(("regrade", "review", "score"), "grade"),
    "Share": dict.fromkeys(("bundle", "import"), "share"),
    "Daily use": {"setup": "setup", "pi": "daily", "serve": "daily"},
    "Many machines": dict.fromkeys(("cluster", "worker"), "machines"),
    "Also": dict.fromkeys(("completion", "doctor"), "machines"),
}
_MODULES = {name: module for modules in _HEADINGS.values() for name, module in modules.items()}


class _LazyGroup(click.Group):
    """Imports a command only when it is needed, and lists the commands under headings."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULES:
            if ctx.resilient_parsing or cmd_name.startswith("-"):
                return None
            raise unknown("command", cmd_name, _MODULES)
        command: click.Command = pkgutil.resolve_name(f"{__name__}.commands.{_MODULES[cmd_name]}:{cmd_name}_command")
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for heading, names in _HEADINGS.items():
            listed = filter(None, (self.get_command(ctx, name) for name in names))
            with formatter.section(heading):
                formatter.write_dl([(f"{command.name:<10}", command.get_short_help_str(200)) for command in listed])


@click.command(
    "tryouts", cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110}
)
@click.version_option(package_name="tryouts")
def tryouts() -> None:
    """Find out which local model, quant, runtime and settings are best for your work.

    Start with `tryouts demo`.
    """


def main() -> NoReturn:
    """Run the command line, turning each expected error into a message and an exit status."""
    # Garbage collection during imports and at exit would take a fifth of a short command's time.
    gc.set_threshold(5000)
    atexit.register(gc.freeze)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell starts background jobs with it ignored
    try:
        sys.exit(tryouts.main(prog_name="tryouts", standalone_mode=False))
    except click.ClickException as error:
        error.show()
        sys.exit(error.exit_code)
    except click.Abort:
        _abort("Stopped. Finished work is saved, and the same command goes on from there.", 128 + signal.SIGINT)
    except TryoutsError as error:
        _abort(f"Error: {error}", error.exit_code)
    except UnicodeEncodeError as error:
        _abort(f"Error: {error.object[:200]!r} holds bytes that are not UTF-8. Retype it, or rename the file.", 2)
    except MemoryError:
        _abort("Error: out of memory. Finished work is saved. Free some memory, or take fewer cases with --limit.", 1)
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or flushing it would fail again at exit
        _abort(f"Error: {error}. See that the disk has room and that the path is writable.", 1)
    finally:
        if any(thread.name == "stoppable" for thread in threading.enumerate()):
            from ..util.processes import stop_descendants

            stop_descendants()  # a task's own check did not heed its stop, and may have started programs


def _abort(message: str, code: int) -> NoReturn:
    notify(message)
    sys.exit(code)
