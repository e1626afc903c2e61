"""A stand-in for the Hugging Face Hub."""

import hashlib
import json
import re
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

COMMIT = "c" * 40


@contextmanager
def serving_hub(body_at):
    """Yields its URL. `body_at(path)` gives the bytes there; none is a 404."""

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            body = body_at(self.path.partition("?")[0])
            self.send_response(200 if body else 404)
            self.send_header("Content-Length", str(len(body)))
            self.send_header("X-Repo-Commit", COMMIT)
            self.send_header("ETag", hashlib.sha256(body).hexdigest())
            self.end_headers()
            return body

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

        def log_message(self, *_):
            pass

    with _serving(Handler) as url:
        yield url


@contextmanager
def _serving(handler):
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def model_hub(repo, files):
    """Serves one model repository. `files` maps names in it to paths here."""

    def body_at(path):
        if path.startswith(f"/{repo}/resolve/"):
            return files[path.rpartition("/")[2]].read_bytes()
        if "/tree/" in path:
            entries = [{"type": "file", "path": k, "size": v.stat().st_size, "oid": COMMIT} for k, v in files.items()]
            return json.dumps(entries).encode()
        return json.dumps({"id": repo, "sha": COMMIT, "siblings": [{"rfilename": each} for each in files]}).encode()

    return serving_hub(body_at)


class FolderHub:
    """Serves each `folder/org/repo` as the Hub does: listings in pages, and files by a redirect to another host."""

    def __init__(self, folder):
        self.folder, self.listing, self.gated, self.takes_ranges = folder, [], set(), True
        self.bytes_sent, self.queries, self.keys_at_storage = 0, [], set()

    @contextmanager
    def serving(self):
        with (
            _serving(self._handler(self._api)) as self.url,
            _serving(self._handler(self._storage)) as self._storage_url,
        ):
            yield self

    def _handler(self, answer):
        hub = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                address = urlsplit(self.path)
                status, headers, body = answer(unquote(address.path), parse_qs(address.query), self.headers)
                body = body if isinstance(body, bytes) else json.dumps(body).encode()
                self.send_response(status)
                for name, value in (headers | {"Content-Length": len(body)}).items():
                    self.send_header(name, value)
                self.end_headers()
                hub.bytes_sent += len(body)
                with suppress(ConnectionError):
                    self.wfile.write(body)

            def log_message(self, *_):
                pass

        return Handler

    def _api(self, path, query, headers):
        if path == "/api/models":
            self.queries.append(query)
            return 200, {}, self.listing
        if not (found := re.fullmatch(r"(?:/api/models)?/([^/]+/[^/]+)/(tree|resolve)/main/?(.*)", path)):
            return 404, {}, {}
        repo, route, name = found.groups()
        if not (root := self.folder / repo).is_dir():
            return 401, {"X-Error-Code": "RepoNotFound"}, {"error": "Invalid username or password."}
        if route == "tree":  # even a gated repository's is public
            entries = [
                {"type": "file" if each.is_file() else "directory", "oid": COMMIT, "size": each.stat().st_size}
                | {"path": each.relative_to(root).as_posix()}
                for each in sorted(root.rglob("*"))
            ]
            end = int(query.get("cursor", [0])[0]) + 20
            more = {"Link": f'<{self.url}{path}?cursor={end}>; rel="next"'} if end < len(entries) else {}
            return 200, more, entries[end - 20 : end]
        if repo in self.gated and headers["Authorization"] != "Bearer hf_made_up":
            return 401, {"X-Error-Code": "GatedRepo"}, {"error": "Access to this model is restricted."}
        return 302, {"Location": f"{self._storage_url}/{repo}/{name}", "X-Repo-Commit": COMMIT}, b""

    def _storage(self, path, _, headers):
        self.keys_at_storage.add(headers["Authorization"])
        with (self.folder / path[1:]).open("rb") as file:
            if not self.takes_ranges:
                return 200, {}, file.read()
            first, last = map(int, re.fullmatch(r"bytes=(\d+)-(\d+)", headers["Range"]).groups())
            size, _ = file.seek(0, 2), file.seek(first)
            return 206, {"Content-Range": f"bytes {first}-{last}/{size}"}, file.read(last - first + 1)
