"""A stand-in for llama-server whose speed, memory and answers depend on its flags. It starts in a few milliseconds.

The "GPU" of a model called gpu.gguf holds the experts of 3 of its 4 layers, and frail.gguf cannot add with a
quantised KV cache. Each request is logged in requests.log.
"""

import json
import os
import re
import sys
import time
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from socketserver import ThreadingTCPServer

HELP = """\
-t,    --threads N                      threads
                                        (env: LLAMA_ARG_THREADS)
-fa,   --flash-attn [on|off|auto]       flash attention
--repack, -nr, --no-repack              repacking
-ngl,  --gpu-layers, --n-gpu-layers N   layers in VRAM
-ncmoe, --n-cpu-moe N                   layers whose experts stay on the CPU
-ctk,  --cache-type-k TYPE              type of the keys
                                        allowed values: f16, q8_0, q4_0
-ctv,  --cache-type-v TYPE              type of the values
                                        allowed values: f16, q8_0, q4_0
--spec-type none,ngram-simple           speculation
"""
SLOW_S = 0.3


def value(flag):
    return sys.argv[sys.argv.index(flag) + 1] if flag in sys.argv else None


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        props = {"default_generation_settings": {"n_ctx": 4096}, "total_slots": 16, "model_path": value("-m")}
        self.answer({"/v1/models": {"data": [{"id": "model"}]}, "/props": props}.get(self.path))

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path != "/v1/chat/completions":
            return self.answer(None)
        prompt = request["messages"][-1]["content"]
        if prompt != "Say hello.":
            with Path("requests.log").open("a") as log:
                log.write(json.dumps([os.getpid(), sys.argv[3:], prompt]) + "\n")
            if "--no-repack" in sys.argv:
                os._exit(3)
            is_fast = value("--spec-type") or value("--cache-type-k") or value("--n-cpu-moe") == "1"
            time.sleep(0.01 if is_fast else SLOW_S)
        slips = value("-m").endswith("frail.gguf") and "--cache-type-k" in sys.argv
        words = f"Let me add them up. The answer is {sum(map(int, re.findall('[0-9]+', prompt))) + slips}".split()
        events = [{"choices": [{"delta": {"content": f" {word}"}}]} for word in words]
        events.append({"choices": [{"delta": {}, "finish_reason": "stop"}], "usage": {"completion_tokens": len(words)}})
        return self.answer("".join(f"data: {json.dumps(event)}\n\n" for event in events) + "data: [DONE]\n\n")

    def answer(self, body):
        self.send_response(200 if body else 404)
        self.send_header("Content-Type", "text/event-stream" if isinstance(body, str) else "application/json")
        self.end_headers()
        self.wfile.write((body if isinstance(body, str) else json.dumps(body or {})).encode())

    def log_message(self, *_):
        pass


if "--help" in sys.argv:
    print(HELP)
elif "--list-devices" in sys.argv:
    print("Available devices:" + "\n  CUDA0: A Card (8000 MiB, 7000 MiB free)" * Path("gpu.gguf").exists())
elif "LLAMA_ARG_PORT" in os.environ:
    if value("--gpu-layers") and not value("--n-cpu-moe"):
        sys.exit("ggml_backend_cuda_buffer_type_alloc_buffer: cudaMalloc failed: out of memory")
    ballast = b"x" * (200_000_000 if value("--flash-attn") else 0)
    ThreadingTCPServer.request_queue_size = 64
    ThreadingTCPServer(("127.0.0.1", int(os.environ["LLAMA_ARG_PORT"])), Handler).serve_forever()
