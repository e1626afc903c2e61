"""Write a preset's `connect` as commands for a POSIX shell, which start the user's own agent on an endpoint."""

import re
import shlex
from pathlib import Path, PurePosixPath

from .presets import Preset, Values, fill

# The folder is percent-encoded, since agents refuse to send a header that is not ASCII.
_VARIABLES = {"home": '"$HOME"', "folder": """$(printf %s "$PWD" | od -An -v -tx1 | tr -d ' \\n' | sed 's/../%&/g')"""}
_WIDTH = 110


def shell_commands(preset: Preset, endpoint: Values) -> list[str]:
    """Return the commands that write the agent's files, and last the one that starts it in the working folder."""
    commands = []
    for path, text in preset.connect.file_texts({**endpoint, "home": str(Path.home())}).items():
        folder, file = shlex.quote(str(PurePosixPath(path).parent)), shlex.quote(path)
        commands.append(f"mkdir -p ~/{folder} && printf '%s\\n' {shlex.quote(text.strip())} > ~/{file}")
    words = [f"{name}={_shell_word(value, endpoint)}" for name, value in preset.connect.env.items()]
    lines = [""]
    for word in (*words, *(_shell_word(word, endpoint) for word in preset.connect.command)):
        if lines[-1] and len(lines[-1]) + len(word) > _WIDTH:
            lines.append("")
        lines[-1] += f"{word} "
    return [*commands, "\\\n  ".join(lines).rstrip()]


def _shell_word(template: str, endpoint: Values) -> str:
    """Fill in a word and quote it. The home and working folders are left for the shell to fill in."""
    pieces = re.split(rf"\{{\{{ *({'|'.join(_VARIABLES)}) *\}}\}}", template)
    quoted = (
        _VARIABLES[piece] if index % 2 else shlex.quote(str(fill(piece, endpoint)))
        for index, piece in enumerate(pieces)
        if piece
    )
    return "".join(quoted) or "''"
