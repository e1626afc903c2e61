"""Run a command in `.venv`, setting it up first. Needs only Python 3.11 or newer.

python dev.py demo        any tryouts command
python dev.py test        the tests; more arguments go to pytest
python dev.py lint        ruff, mypy and the import layers
python dev.py docs        write the generated pages of docs/
"""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
BIN = VENV / ("Scripts" if os.name == "nt" else "bin")


def run(program: str, *arguments: str, cwd: Path | None = ROOT) -> None:
    environment = os.environ | {"UV_PROJECT_ENVIRONMENT": str(VENV), "VIRTUAL_ENV": str(VENV)}
    if code := subprocess.call([BIN / program, *arguments], cwd=cwd, env=environment):
        sys.exit(code)


def set_up(*options: str) -> None:
    if not any(BIN.glob("uv*")):
        print("Setting up .venv (once) ...", file=sys.stderr)
        venv.create(VENV, with_pip=True, symlinks=os.name != "nt")
        run("python", "-m", "pip", "install", "--quiet", "uv")
    run("uv", "sync", "--quiet", "--frozen", "--inexact", "--compile-bytecode", *options)


def main(command: str = "--help", *arguments: str) -> None:
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("tryouts needs Python 3.11 or newer.")
    if command == "test":
        set_up()
        run("pytest", "--numprocesses=2", "--dist=loadfile", "--no-loadscope-reorder", *arguments)
    elif command == "lint":
        set_up()
        run("ruff", "check")
        run("ruff", "format", "--check")
        for system in ("linux", "darwin", "win32"):
            run("mypy", f"--platform={system}", f"--cache-dir=.mypy_cache/{system}")
        run("lint-imports", "--no-logo")
    elif command == "docs":
        set_up()
        run("python", "docs/generate.py")
    else:
        set_up("--no-dev")
        run("tryouts", command, *arguments, cwd=None)


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except KeyboardInterrupt:
        sys.exit(130)
