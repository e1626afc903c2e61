"""The command line. Each command parses its arguments, calls the Python API, and prints through `views`."""

import atexit
import gc
import io
import os
import pkgutil
import re
import signal
import sys
import threading
from typing import NoReturn

import click

from ..errors import TryoutsError, UsageError
from ..progress import notify
from . import views
from .help import Group

# The sections of --help, in the order of a user's workflow. Each maps its commands to their modules in `commands`.
_STEPS = {
    "Get started": {"demo": "demo", "doctor": "doctor", "completion": "completion"},
    "Bring your work": {"tasks": "tasks", "record": "record"},
    "Find candidates": {"fit": "fit", "drift": "drift"},
    "Measure them": {"run": "run", "pick": "run", "speed": "speed", "tune": "tune"},
    "Read the verdict": {"results": "read", "compare": "read", "failures": "read", "report": "read"},
    "Check the grades": {"review": "grade", "regrade": "grade", "score": "grade"},
    "Use the winner": {"serve": "serve", "setup": "setup", "pi": "serve"},
    "Share results": {"export": "share", "bundle": "share", "import": "share"},
    "Use many machines": {"cluster": "cluster", "worker": "cluster"},
}
_MODULES = {name: module for modules in _STEPS.values() for name, module in modules.items()}
_PURPOSE = "Find out which local model, quant, runtime and settings are best for your work."


class _Tryouts(Group):
    """Imports a command only when it is needed, and lists the commands by step."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULES:
            return None
        command: click.Command = pkgutil.resolve_name(f"{__name__}.commands.{_MODULES[cmd_name]}:{cmd_name}_command")
        return command

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        first = args[0] if args and not ctx.resilient_parsing else ""
        if first == "help":
            args = [*args[1:], "--help"]
        elif first.startswith("--") and first not in ("--help", "--version", "--"):
            raise UsageError(
                f"The command comes before its options, as in `tryouts COMMAND {first}`. See `tryouts -h`."
            )
        elif re.search(r"[.:/]", first):
            raise UsageError(f"{first!r} is not a command. Write it like `tryouts run CANDIDATE --tasks TASK`.")
        return super().parse_args(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for step, names in _STEPS.items():
            listed = filter(None, (self.get_command(ctx, name) for name in names))
            with formatter.section(step):
                formatter.write_dl([(f"{command.name:<10}", command.get_short_help_str(200)) for command in listed])


@click.command(
    "tryouts",
    cls=_Tryouts,
    help=_PURPOSE,
    examples=["demo", "pick small.gguf large.gguf --tasks questions.csv"],
    epilog="`tryouts COMMAND -h` explains a command. `tryouts` alone shows what is here, and what to do next.",
    invoke_without_command=True,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(package_name="tryouts")
@click.pass_context
def tryouts(context: click.Context) -> None:
    if not context.invoked_subcommand:
        views.show_overview(_PURPOSE)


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
    except click.exceptions.NoArgsIsHelpError as error:
        _abort(error.format_message(), error.exit_code)
    except click.UsageError as error:
        command = error.ctx.command_path if error.ctx else "tryouts COMMAND"
        _abort(f"Error: {error.format_message()}\nSee `{command} --help`.", error.exit_code)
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

            stop_descendants()  # a task's own check is still running after it was cancelled, and may have children


def _abort(message: str, code: int) -> NoReturn:
    notify(message)
    sys.exit(code)
