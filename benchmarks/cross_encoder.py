"""Serve cross-encoder/ms-marco-MiniLM-L6-v2 at /v1/rerank, for cadre.py. Needs the `transformers` extra.

python benchmarks/cross_encoder.py PORT
"""

import sys

import torch
from aiohttp import web
from transformers import AutoModelForSequenceClassification, AutoTokenizer

NAME = "cross-encoder/ms-marco-MiniLM-L6-v2"
BATCH = 4  # passages are batched by length, to keep padding small

torch.set_num_threads(1)
tokenizer, model = AutoTokenizer.from_pretrained(NAME), AutoModelForSequenceClassification.from_pretrained(NAME).eval()


async def models(_: web.Request) -> web.Response:
    return web.json_response({"data": [{"id": NAME}]})


async def rerank(request: web.Request) -> web.Response:
    body, results = await request.json(), []
    documents = sorted(enumerate(body["documents"]), key=lambda item: len(item[1]))
    for start in range(0, len(documents), BATCH):
        indices, texts = zip(*documents[start : start + BATCH], strict=True)
        pairs = tokenizer([body["query"]] * len(texts), list(texts), padding=True, truncation=True, return_tensors="pt")
        with torch.inference_mode():
            scores = model(**pairs).logits[:, 0].tolist()
        results += [{"index": index, "relevance_score": score} for index, score in zip(indices, scores, strict=True)]
    return web.json_response({"results": results})


app = web.Application()
app.add_routes([web.get("/v1/models", models), web.post("/v1/rerank", rerank)])
web.run_app(app, host="127.0.0.1", port=int(sys.argv[1]))
