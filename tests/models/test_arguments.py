"""A launch script has one fingerprint at every start, and it holds every real setting."""

import asyncio
import hashlib
import sys
from pathlib import Path

import pytest

from tryouts.machine.slots import Demand
from tryouts.models.candidates import resolve
from tryouts.models.launch import free_port

SERVER = """
import http.server, os

class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200 if self.path == "/v1/models" else 404)
        self.end_headers()
        self.wfile.write(b'{"data": [{"id": "mine"}]}')

http.server.HTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()
"""
SERVE = f"exec {sys.executable} serve.py"


def arguments(script):
    """Start a script, and return the arguments of its fingerprint that follow the server's own file."""
    Path("serve.py").write_text(SERVER)
    Path("serve.sh").write_text(f"export PORT=${{PORT:-$LLAMA_ARG_PORT}} TMPDIR=$PWD\n{script}\n")

    async def start():
        async with resolve(["serve.sh"])[0].open(Demand()) as model:
            return model.info.arguments[1:]

    return asyncio.run(start())


@pytest.mark.parametrize(
    "script",
    [
        f"{SERVE} $PORT",
        f"{SERVE} --port=$PORT",
        f"{SERVE} -p $PORT",
        f"{SERVE} --verbose $PORT",
        f"{SERVE} --ctx 512 $PORT",
        f"{SERVE} 127.0.0.1:$PORT --bind [::1]:$PORT --url=http://localhost:$PORT/v1",
        f"LLAMA_ARG_LISTEN=localhost:$PORT {SERVE} port=$PORT",
        f"{SERVE} --parent $$ --name run-$$ --pid-file /tmp/tryouts-$$.pid",
        f"{SERVE} --work $(mktemp -d) --slot-save-path $(mktemp -d)/slots/ --socket $(mktemp -u)",
        f"date +%N >${{LOG:=$(mktemp)}}; {SERVE} --log $LOG",
        f'echo "port: $PORT" >${{FILE:=$(mktemp)}}; {SERVE} --config $FILE',
    ],
)
def test_what_is_new_at_each_start_does_not_count(script):
    assert arguments(script) == arguments(script)


@pytest.mark.parametrize(
    "script",
    [
        f"{SERVE} $PORT $VALUE",
        f"{SERVE} $PORT --upstream http://localhost:$VALUE",
        f'echo "port: $PORT, seed: $VALUE" >${{FILE:=$(mktemp)}}; {SERVE} --cache-config $FILE',
        f"echo $VALUE >${{FOLDER:=$(mktemp -d)}}/weights; {SERVE} --adapter $FOLDER",
        f"{SERVE} --tokenizer org/name-$VALUE",
    ],
)
def test_real_settings_count(script, monkeypatch):
    found = set()
    for value in ("1", "2"):
        monkeypatch.setenv("VALUE", value)
        found.add(arguments(script))

    assert len(found) == 2


def test_a_setting_that_equals_the_port_by_chance_counts(monkeypatch):
    monkeypatch.setenv("PORT", port := str(free_port()))

    assert arguments(f"{SERVE} $PORT --seed {port} --top $PORT") == ("PORT", f"--seed {port}", f"--top {port}")
    assert arguments(f"{SERVE} --ctx-size $PORT") == (f"--ctx-size {port}",)


def test_scripts_that_start_alike_keep_the_fingerprint_of_the_first_release():
    port, empty = free_port(), hashlib.sha256().hexdigest()[:12]
    Path("settings.sh").write_text(f"PORT={port}")

    assert arguments(f"PORT={port}; {SERVE} $PORT --save /tmp/slots") == (str(port), "--save slots")
    assert arguments(f". ./settings.sh\n{SERVE} $PORT --log $(mktemp)") == (str(port), f"--log sha256:{empty}")
