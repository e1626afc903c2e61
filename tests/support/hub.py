"""A stand-in for the Hugging Face Hub."""

import hashlib
import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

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

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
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
