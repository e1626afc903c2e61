"""Where the user's settings and logs are kept."""

import os
from pathlib import Path

import platformdirs


def config_dir() -> Path:
    return _xdg_folder("XDG_CONFIG_HOME", platformdirs.user_config_path("tryouts"))


def state_path() -> Path:
    return _xdg_folder("XDG_STATE_HOME", platformdirs.user_state_path("tryouts"))


def state_dir(*parts: str) -> Path:
    """Create and return a folder for logs and saved tool results, which only this user may read."""
    path = state_path()
    for folder in (path, path.joinpath(*parts)):
        folder.mkdir(0o700, parents=True, exist_ok=True)
    return folder


def _xdg_folder(variable: str, default: Path) -> Path:
    """Return tryouts' folder under an XDG variable if that is set, on any system, or else `default`."""
    return Path(os.environ[variable], "tryouts").absolute() if os.environ.get(variable) else default
