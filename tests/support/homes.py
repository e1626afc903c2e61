"""A home folder of the test's own, so that neither the user's Pi nor their cadre is touched."""

import pytest

from tryouts.cadre.pi.launch import require_pi
from tryouts.models.launch import free_port
from tryouts.util.install import cache_dir


@pytest.fixture(scope="session")
def pi_command():
    """Installed while the real home, with its registry settings, is still in sight."""
    return require_pi()


@pytest.fixture
def home(pi_command, tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("TRYOUTS_CACHE", str(cache_dir()))
    places = {"XDG_CONFIG_HOME": "config", "XDG_STATE_HOME": "state", "PI_CODING_AGENT_DIR": "pi"}
    for variable, name in (places | {"HOME": "", "USERPROFILE": ""}).items():
        monkeypatch.setenv(variable, str(folder / name))
    monkeypatch.setenv("PI_OFFLINE", "1")
    monkeypatch.setenv("OLLAMA_HOST", f"127.0.0.1:{free_port()}")
    monkeypatch.setenv("DESCRY_MCP_BIN", "none-is-installed")
    return folder
