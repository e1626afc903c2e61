"""Installing programs from conda-forge. Every test starts with an empty cache."""

import http.server
import os
import shutil
import subprocess
import sys
import threading
from types import SimpleNamespace

import pytest

from tryouts import Unavailable
from tryouts.util import install
from tryouts.util.install import conda_program, update_conda


@pytest.fixture(autouse=True)
def _empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TRYOUTS_CACHE", str(tmp_path / "my cache"))


@pytest.fixture
def use_refusing_proxy(monkeypatch):
    """Return a function that sends HTTPS through a proxy which refuses it, and returns the list of hosts asked for."""
    hosts = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_CONNECT(self):
            hosts.append(self.path)
            self.send_error(403)

    def use():
        for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
            monkeypatch.delenv(name)
        monkeypatch.setenv("HTTPS_PROXY", f"http://127.0.0.1:{server.server_port}")
        return hosts

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield use
        server.shutdown()


def test_a_program_installs_itself_and_leaves_the_users_conda_alone(tmp_path, monkeypatch):
    (home := tmp_path / "home").mkdir()
    (home / ".condarc").write_text("offline: true\n")
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("CONDA_PKGS_DIRS", str(home / "packages"))

    assert subprocess.check_output([conda_program("rg", "ripgrep"), "--version"]).startswith(b"ripgrep")
    assert update_conda("ripgrep").endswith("is the newest build")
    assert os.listdir(home) == [".condarc"]  # noqa: PTH208


@pytest.mark.skipif(sys.platform == "win32", reason="the program has no .exe")
def test_a_program_that_release_0_1_installed_is_used_without_the_network(tmp_path, use_refusing_proxy):
    (prefix := tmp_path / "my cache/programs/ripgrep-e78b3c5c").joinpath("bin").mkdir(parents=True)
    (prefix / "bin/rg").touch(0o755)
    (prefix / ".complete").touch()
    hosts = use_refusing_proxy()

    assert (conda_program("rg", "ripgrep"), hosts) == (prefix / "bin/rg", [])


@pytest.mark.parametrize("has_micromamba", [False, True])
def test_the_proxy_is_used_and_a_failure_names_the_remedy(use_refusing_proxy, has_micromamba):
    if has_micromamba:
        install._micromamba()
    hosts = use_refusing_proxy()

    with pytest.raises(Unavailable, match=r"(?s)Could not install ripgrep from conda-forge.*put it on your PATH"):
        conda_program("rg", "ripgrep")
    assert set(hosts) == {"conda.anaconda.org:443"}


@pytest.mark.skipif(sys.platform != "linux", reason="other systems also trust their own store")
@pytest.mark.parametrize("has_micromamba", [False, True])
def test_ssl_cert_file_decides_whom_to_trust(tmp_path, monkeypatch, has_micromamba):
    if has_micromamba:
        install._micromamba()
    stranger = "req -x509 -newkey rsa:2048 -nodes -subj /CN=stranger -keyout key.pem -out stranger.pem"
    subprocess.run([shutil.which("openssl") or pytest.skip("no openssl"), *stranger.split()], check=True)
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "stranger.pem"))
    monkeypatch.setenv("SSL_CERT_DIR", str(tmp_path))

    with pytest.raises(Unavailable, match=r"(?i)certificate"):
        conda_program("rg", "ripgrep")


def test_a_micromamba_with_another_digest_is_not_run(monkeypatch):
    pins = {subdir: (version, "0" * 64) for subdir, (version, _) in install._MICROMAMBA.items()}
    monkeypatch.setattr(install, "_MICROMAMBA", pins)

    with pytest.raises(Unavailable, match="does not match its published digest"):
        conda_program("rg", "ripgrep")


def test_on_windows_micromamba_gets_its_runtime(monkeypatch):
    monkeypatch.setattr(install, "sys", SimpleNamespace(platform="win32"))

    program = install._micromamba()

    assert program.read_bytes().startswith(b"MZ") and program.with_name("msvcp140.dll").is_file()


def test_a_system_with_no_micromamba_is_told_to_install_the_program(monkeypatch):
    monkeypatch.setattr(install, "sys", SimpleNamespace(platform="freebsd14"))

    with pytest.raises(Unavailable, match=r"(?s)no installer for freebsd14.*put it on your PATH"):
        conda_program("rg", "ripgrep")
