"""A stand-in for the Hugging Face Hub that serves one model repository."""

import hashlib
import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

COMMIT = "c" * 40


@contextmanager
def model_hub(repo, files):
    """`files` maps names in the repository to paths here."""

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            path = self.path.partition("?")[0]
            name = path.rpartition("/")[2]
            if path.startswith(f"/{repo}/resolve/"):
                body = files[name].read_bytes()
            elif "/tree/" in path:
                entries = [
                    {"type": "file", "path": k, "size": v.stat().st_size, "oid": COMMIT} for k, v in files.items()
                ]
                body = json.dumps(entries).encode()
            else:
                body = json.dumps(
                    {"id": repo, "sha": COMMIT, "siblings": [{"rfilename": each} for each in files]}
                ).encode()
            self.send_response(200)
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
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
