"""Schedulers and workers as processes of their own, on loopback or in network namespaces made for the purpose."""

import os
import re
import secrets
import shutil
import subprocess
import sys
import time

import pytest

HUB = "10.77.0.1"


def until(condition, timeout_s=90):
    due = time.monotonic() + timeout_s
    while not (result := condition()):
        assert time.monotonic() < due, "it did not happen in time"
        time.sleep(0.05)
    return result


def says(process, pattern):
    until(lambda: process.poll() is not None or re.search(pattern, process.said()))
    found = re.search(pattern, process.said())
    assert found, process.said()
    return found


class Machines:
    def __init__(self, folder, patience_s):
        self.folder, self.processes = folder, []
        self.environment = {
            "TRYOUTS_CREDENTIALS": str(folder / "cluster.pem"),
            "TRYOUTS_CLUSTER_PATIENCE": str(patience_s),
            "TRYOUTS_PORTS": "",
        }

    def start(self, *arguments, inside=(), program=("-m", "tryouts"), cwd=None, **environment):
        """Each has a working folder of its own. `process.said()` is its output so far."""
        (own := self.folder / f"process-{len(self.processes)}").mkdir()
        with (own / "output").open("w") as output:
            process = subprocess.Popen(
                [*inside, sys.executable, *program, *map(str, arguments)],
                cwd=cwd or own,
                env=os.environ | self.environment | environment,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
        process.said = (own / "output").read_text
        self.processes.append(process)
        return process

    def scheduler(self, host="127.0.0.1", **options):
        self.hub = self.start("cluster", "--host", host, "--port", 0, **options)
        self.address = says(self.hub, r"tryouts worker (\S+)")[1]

    def worker(self, name, *arguments, **options):
        return self.start("worker", self.address, "--name", name, *arguments, **options)

    def stop(self):
        for process in self.processes:
            process.kill()
            process.wait()


def joined(*workers):
    for each in workers:
        says(each, "has joined")


class Network:
    """A hub, and hosts that reach only the hub. None of it touches this machine's own network."""

    def __init__(self):
        self._prefix, self._made = f"tryouts-{secrets.token_hex(3)}-", []

    def make(self, hosts):
        if not shutil.which("ip"):
            pytest.skip("iproute2 is not installed")
        try:
            for name in ("hub", *hosts):
                subprocess.run(["ip", "netns", "add", self._prefix + name], check=True, capture_output=True)
                self._made.append(name)
                self.ip(name, "link set lo up")
            self.ip("hub", f"address add {HUB}/32 dev lo")
            for n, name in enumerate(hosts, 1):
                self.ip("hub", f"link add to-{name} type veth peer name uplink netns {self._prefix}{name}")
                for end, device, number in (("hub", f"to-{name}", 1), (name, "uplink", 2)):
                    self.ip(end, f"address add 10.77.{n}.{number}/24 dev {device}")
                    self.ip(end, f"link set {device} up")
                self.ip(name, f"route add {HUB} via 10.77.{n}.1")
        except subprocess.CalledProcessError as error:
            pytest.skip(f"cannot make network namespaces: {error.stderr}")

    def ip(self, name, command):
        subprocess.run(["ip", "-n", self._prefix + name, *command.split()], check=True, capture_output=True)

    def inside(self, name):
        return ["ip", "netns", "exec", self._prefix + name]

    def remove(self):
        for name in self._made:
            subprocess.run(["ip", "netns", "delete", self._prefix + name], check=True)
