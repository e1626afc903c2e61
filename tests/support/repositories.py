"""Small Git repositories."""

import subprocess
from pathlib import Path

SETTINGS = ["-c", "user.name=t", "-c", "user.email=t@example.com", "-c", "commit.gpgsign=false"]


def commit(folder, files):
    for name, text in files.items():
        (path := Path(folder, name)).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    for arguments in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "Change"]):
        subprocess.run(["git", "-C", str(folder), *SETTINGS, *arguments], check=True, capture_output=True)
    return Path(folder)
