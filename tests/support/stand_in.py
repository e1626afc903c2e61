"""A stand-in for llama-server that answers at once, so that the manual's commands take seconds."""

import os
import re
import sys
import threading
import zlib
from pathlib import Path

from scripted import Scripted, llama_props, prompt_of, stream


def responder(model):
    """It can add, though as a `q2` it gets half of the sums wrong."""

    def respond(request):
        prompt = str(prompt_of(request))
        usage = {"prompt_tokens": len(str(request["messages"])) // 4, "prompt_tokens_details": {"cached_tokens": 0}}
        if numbers := re.search(r"What is (\d+) plus (\d+)", prompt):
            slip = "q2" in model.lower() and zlib.crc32(prompt.encode()) % 2
            return stream(str(sum(map(int, numbers.groups())) + slip), usage=usage | {"completion_tokens": 1})
        events = stream("I do not know the answer to that.", usage=usage | {"completion_tokens": 8})
        return [piece for event in events for piece in (event, 0.001)]

    return respond


if __name__ == "__main__" and "LLAMA_ARG_PORT" in os.environ:
    weights = sys.argv[sys.argv.index("-m") + 1]
    slots = int(os.environ.get("LLAMA_ARG_N_PARALLEL", 0))
    context = int(os.environ.get("LLAMA_ARG_CTX_SIZE", 32768)) // (slots or 1)
    routes = llama_props(context, slots or 4, model_path=weights) | {"/health": {"status": "ok"}}
    routes["/props"]["modalities"] = {"vision": "LLAMA_ARG_MMPROJ" in os.environ}
    name = Path(weights).name
    Scripted(responder(name), models=[name], routes=routes, port=int(os.environ["LLAMA_ARG_PORT"]))
    threading.Event().wait()
