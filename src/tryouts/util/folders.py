"""Where the user's settings and logs are kept."""

import os
from pathlib import Path

import platformdirs


def config_dir() -> Path:
    return _folder("XDG_CONFIG_HOME", platformdirs.user_config_path("tryouts"))


def state_dir(*parts: str) -> Path:
    """For logs and kept tool results, which other users may not read."""
    path = _folder("XDG_STATE_HOME", platformdirs.user_state_path("tryouts"))
    for folder in (path, path.joinpath(*parts)):
        folder.mkdir(0o700, parents=True, exist_ok=True)
    return folder


def _folder(variable: str, usual: Path) -> Path:
    """Whoever sets the variable means it, on any system."""
    return Path(os.environ[variable], "tryouts").absolute() if os.environ.get(variable) else usual
