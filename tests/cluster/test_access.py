"""Where a cluster listens, whom it trusts, and what a worker does while its scheduler is away."""

import signal
import socket
import ssl
import time
from types import SimpleNamespace

import pytest
from machines import Machines, says, until

import tryouts
from tryouts.cluster import nodes
from tryouts.cluster.access import explaining_connection_errors, security_for


@pytest.mark.parametrize(
    ("interfaces", "chosen"),
    [
        ({"eth0": "203.0.113.5"}, []),
        ({"eth0": "203.0.113.5", "eth1": "10.0.0.5", "eth2": "192.168.1.5"}, ["10.0.0.5"]),
        ({"docker0": "172.17.0.1", "wlan0": "192.168.1.5"}, ["192.168.1.5"]),
        ({"eth0": "169.254.0.5", "tailscale0": "100.64.0.5"}, ["100.64.0.5"]),
    ],
)
def test_a_scheduler_listens_on_one_private_address_at_most(monkeypatch, interfaces, chosen):
    found = {name: [SimpleNamespace(family=socket.AF_INET, address=ip)] for name, ip in interfaces.items()}
    monkeypatch.setattr("psutil.net_if_addrs", lambda: found)
    monkeypatch.setattr("psutil.net_if_stats", lambda: dict.fromkeys(found, SimpleNamespace(isup=True)))

    assert nodes._default_addresses() == [*chosen, "127.0.0.1"]


def test_a_scheduler_with_no_authentication_must_be_on_this_machine_or_be_allowed(monkeypatch):
    assert not security_for("tcp://127.0.0.1:8786").require_encryption
    with pytest.raises(tryouts.UsageError, match="give --no-tls"):
        security_for("tcp://127.0.0.1.example:8786")

    monkeypatch.setenv("TRYOUTS_NO_TLS", "1")
    assert not security_for("tcp://127.0.0.1.example:8786").require_encryption


@pytest.mark.parametrize("error", [OSError("in <TLSConnector>: refused"), ssl.SSLEOFError("EOF"), TimeoutError()])
def test_a_scheduler_that_is_away_is_no_fault_of_the_credentials(error):
    with pytest.raises(tryouts.ServerError, match="Cannot reach"), explaining_connection_errors("tls://127.0.0.1:1"):
        raise error


def test_a_worker_outlasts_a_scheduler_that_is_late_killed_or_stopped(tmp_path):
    machines = Machines(tmp_path, patience_s=3)
    try:
        machines.scheduler()
        machines.hub.kill()
        worker = machines.worker("a")
        says(worker, "Cannot reach a scheduler .* Trying again")
        for joins, how in enumerate([signal.SIGKILL, signal.SIGINT, signal.SIGKILL], 1):
            hub = machines.start("cluster", "--host", "127.0.0.1", "--port", machines.address.rpartition(":")[2])
            until(lambda joins=joins: worker.poll() is not None or worker.said().count("has joined") == joins)
            assert worker.poll() is None, worker.said()
            hub.send_signal(how)
            hub.wait()
            time.sleep(7 if joins == 1 else 0)  # longer than one try to connect
        assert "credentials" not in worker.said() and "Traceback" not in worker.said()
    finally:
        machines.stop()
