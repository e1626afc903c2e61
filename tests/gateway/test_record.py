import gzip
import http.client
import json
import socket
import subprocess
import sys
import threading
import zlib
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib import import_module
from pathlib import Path
from urllib.parse import urlsplit

import brotli
import pytest
from scripted import stream

import tryouts

zstd = import_module("compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd")
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX files and signals")

ASKED = {"model": "big", "messages": [{"role": "user", "content": "Où est Paris ?"}]}
ANSWERED = {"choices": [{"message": {"role": "assistant", "content": "En France."}, "finish_reason": "stop"}]}
EVENTS = {"Content-Type": "text/event-stream"}
LOG = Path("log.jsonl")


class Api(BaseHTTPRequestHandler):
    """Answers with what its server's `respond(handler)` returns: a status, headers, and a body or pieces of one."""

    protocol_version = "HTTP/1.1"

    def do_POST(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.seen.append((self.command, self.path, self.headers.items(), self.body))
        status, headers, body = self.server.respond(self)
        body = json.dumps(body).encode() if isinstance(body, dict) else body
        framing = {"Content-Length": len(body)} if isinstance(body, bytes) else {"Transfer-Encoding": "chunked"}
        self.send_response(status)
        for name, value in (headers | framing).items():
            self.send_header(name, value)
        self.end_headers()
        if isinstance(body, bytes):
            self.wfile.write(body)
            return
        for piece in body:
            if piece is None:  # hang up
                self.close_connection = True
                return
            self.wfile.write(b"%x\r\n%b\r\n" % (len(piece), piece))
        self.wfile.write(b"0\r\n\r\n")

    do_GET = do_DELETE = do_POST

    def log_message(self, *_):
        pass


@pytest.fixture
def api():
    with ThreadingHTTPServer(("127.0.0.1", 0), Api) as server:
        server.url, server.seen = f"http://127.0.0.1:{server.server_port}/v1", []
        server.respond = lambda _: (200, {"Content-Type": "application/json"}, ANSWERED)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@contextmanager
def asking(base, body=ASKED, path="/chat/completions", headers=None, method="POST"):
    connection = http.client.HTTPConnection(urlsplit(base).netloc, timeout=20)
    body = json.dumps(body).encode() if isinstance(body, dict) else body
    connection.request(method, urlsplit(base).path + path, body, headers or {})
    with connection.getresponse() as response:
        yield response
    connection.close()


def ask(*arguments, **options):
    with asking(*arguments, **options) as response:
        return response.status, response.read()


def entries():
    return [json.loads(line) for line in LOG.read_bytes().splitlines()]


def test_exchanges_are_appended_to_the_log(api):
    LOG.write_text('{"request": {}}')  # with no line end
    with tryouts.record(api.url, LOG) as base:
        assert ask(base) == (200, json.dumps(ANSWERED).encode())

    _, entry = entries()
    assert (entry["request"], entry["response"]) == (ASKED, ANSWERED)
    assert (entry["path"], entry["status"]) == ("/v1/chat/completions", 200)
    assert 0 < entry["first_byte_s"] <= entry["latency_s"]


@pytest.mark.parametrize(
    ("method", "path", "body"),
    [
        ("GET", "/models/org%2Fname//x?a=%7e+b&a=2", None),
        ("DELETE", "/files/1", None),
        ("POST", "/files", bytes(range(256)) * 20_000),
        ("POST", "/embeddings", {"input": "text"}),
        ("POST", "/realtime/client_secrets", {"session": {}}),
    ],
    ids=["get", "delete", "upload", "embeddings", "secrets"],
)
def test_other_requests_pass_unchanged_and_are_not_logged(api, method, path, body):
    api.respond = lambda _: (307, {"Location": "/elsewhere", "X-Request-Id": "7"}, b"\xff moved")
    headers = {"Authorization": "Bearer a", "X-Long": "x" * 20_000}
    ask(api.url, body, path, headers, method)
    with tryouts.record(api.url, LOG) as base, asking(base, body, path, headers, method) as response:
        assert (response.status, response.headers["X-Request-Id"], response.read()) == (307, "7", b"\xff moved")

    direct, through = ((*seen[:2], {*seen[2]}, seen[3]) for seen in api.seen)
    assert through[:2] + through[3:] == direct[:2] + direct[3:]
    assert through[2] - {("Content-Length", "0")} == direct[2]
    assert entries() == []


@pytest.mark.parametrize(
    ("encoding", "compress"),
    [
        ("gzip", gzip.compress),
        ("deflate", zlib.compress),
        ("br", brotli.compress),
        ("zstd", lambda data: zstd.compress(data[:9]) + zstd.compress(data[9:])),
    ],
)
def test_compressed_bodies_pass_as_they_are_and_are_logged_plain(api, encoding, compress):
    asked, answered = (compress(json.dumps(body).encode()) for body in (ASKED, ANSWERED))
    api.respond = lambda _: (200, {"Content-Encoding": encoding}, answered)
    with tryouts.record(api.url, LOG) as base:
        assert ask(base, asked, headers={"Content-Encoding": encoding}) == (200, answered)

    assert api.seen[0][3] == asked
    assert [(entry["request"], entry["response"]) for entry in entries()] == [(ASKED, ANSWERED)]


@pytest.mark.parametrize(("sent", "is_logged"), [(2, False), (None, True)])
def test_a_stream_is_passed_on_as_it_comes_and_logged_if_the_app_waits_for_its_last_event(api, sent, is_logged):
    events, has_left = stream("En France.")[:sent], threading.Event()

    def pieces():
        yield from events
        has_left.wait(20)
        yield None

    api.respond = lambda _: (200, EVENTS, pieces())
    with tryouts.record(api.url, LOG) as base, asking(base) as response:
        assert response.read(len(whole := b"".join(events))) == whole
    has_left.set()

    assert [entry["response"] for entry in entries()] == [whole.decode()] * is_logged


def test_a_stream_that_breaks_is_broken_for_the_app_too(api):
    api.respond = lambda _: (200, EVENTS, [*stream("En France.")[:2], None])
    with tryouts.record(api.url, LOG) as base, pytest.raises(http.client.IncompleteRead):
        ask(base)
    assert entries() == []


@pytest.mark.parametrize("status", [200, 401])
def test_no_secret_is_stored_even_if_it_is_echoed(api, status):
    def echo(handler):
        said = f"{handler.path} {handler.headers.items()} {handler.body} SECRET/query"
        return status, {"Set-Cookie": "id=SECRET-set"}, {"said": said + " sk-SECRET***abcd" * (status == 401)}

    api.respond = echo
    headers = {"Authorization": "Bearer SECRET-bearer", "X-Api-Key": "SECRET-header", "Cookie": "a=1; id=SECRET-cookie"}
    headers |= {"X-Tenant": "SECRET"} if status == 401 else {}
    server = {"type": "mcp", "headers": {"Authorization": "Bearer SECRET-tool"}}
    asked = ASKED | {
        "api_key": "SECRET-body",
        "tools": [server],
        "mcp_servers": [{"authorization_token": "SECRET-mcp"}],
    }
    with tryouts.record(f"{api.url}?sig=SECRET-given", LOG) as base:
        assert b"SECRET-bearer" in ask(base, asked, "/chat/completions?key=SECRET%2Fquery", headers)[1]

    assert api.seen[0][1] == "/v1/chat/completions?key=SECRET%2Fquery&sig=SECRET-given"
    assert [entry["status"] for entry in entries()] == [status]
    assert "SECRET" not in LOG.read_text("utf-8") + base


def test_what_only_looks_like_a_secret_is_kept(api):
    tool = {"name": "look_up", "input_schema": {"properties": {"api_key": {"type": "string"}}}}
    asked = {"messages": [{"role": "user", "content": "ollama on 2024-10-21 \ud83d"}], "tools": [tool], "max_tokens": 9}
    with tryouts.record(api.url, LOG) as base:
        ask(base, asked, "/messages?api-version=2024-10-21", {"Authorization": "Bearer ollama"})
    assert entries()[0]["request"] == asked


@pytest.mark.parametrize("headers", [{"Origin": "null"}, {"Host": "evil.test"}, {"Sec-Fetch-Site": "cross-site"}])
def test_web_pages_are_refused(api, headers):
    with tryouts.record(api.url, LOG) as base:
        assert ask(base, headers=headers)[0] == 403
    assert api.seen == entries() == []


def test_an_api_that_cannot_be_reached_is_a_502_that_names_it(capsys):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        origin = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        with tryouts.record(f"{origin}/v1?key=SECRET", LOG) as base:
            status, body = ask(base)

    assert (status, origin in body.decode(), entries()) == (502, True, [])
    assert "SECRET" not in body.decode() + capsys.readouterr().err


def test_mistakes_are_refused_and_spoil_no_file(api):
    Path("app.py").write_text("import openai")
    for url, out, port, message in [
        (api.url, "app.py", 0, "not a log"),
        (api.url, ".", 0, "Cannot write"),
        (api.url, LOG, api.server_port, "itself is on port"),
        (api.url, LOG, 70_000, "from 0 to 65535"),
        (api.url, LOG, -1, "from 0 to 65535"),
        ("ftp://127.0.0.1", LOG, 0, "not valid"),
    ]:
        with pytest.raises(tryouts.UsageError, match=message), tryouts.record(url, out, port):
            pass
    assert [path.read_text() for path in Path().iterdir()] == ["import openai"]


@posix_only
def test_a_log_whose_name_starts_with_a_tilde_is_an_ordinary_file(api):
    with tryouts.record(api.url, "~no-such-user.jsonl"):
        pass
    assert Path("~no-such-user.jsonl").is_file()


@posix_only
def test_the_command_keeps_a_private_file_and_outlasts_a_full_disk(api):
    import resource

    LOG.touch(0o644)
    command = [sys.executable, "-B", "-m", "tryouts", "record", api.url, "--out", LOG]
    options = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))}
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options) as process:
        try:
            base = process.stdout.readline().removesuffix("\n")
            large = ASKED | {"user": "x" * 3000}
            assert [ask(base, body)[0] for body in (ASKED, large, large, ASKED)] == [200] * 4
        finally:
            process.terminate()
        said = process.communicate()[1]

    assert (process.returncode, said.count("Requests still pass")) == (0, 1)
    assert [entry["request"] for entry in entries()] == [ASKED, ASKED]
    assert LOG.stat().st_mode & 0o777 == 0o600
