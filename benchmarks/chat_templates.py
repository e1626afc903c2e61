"""Serve chat templates on real llama.cpp, and check that tryouts is right about thinking, tools and the system role.

    python benchmarks/chat_templates.py model.gguf LLAMA_CPP/models/templates/*.jinja

The truth about tools and the system role is the prompt that the server makes of the request that tryouts sent. That
about thinking is the model-labelled list below, made from the templates' text, and any reasoning that the server sends.
"""

import asyncio
import json
import sys
from collections import Counter
from pathlib import Path

from tryouts import Candidate, Message, Settings
from tryouts.errors import ServerError
from tryouts.machine.slots import Demand
from tryouts.models.candidates import resolve
from tryouts.models.server_model import ServerModel
from tryouts.records import Request

# Under llama.cpp's defaults, these open a thought, switch thinking on, or tell the model to think. The templates of
# Kimi-K2-Thinking and LFM2.5-8B-A1B leave it to the weights, and these weights do not think.
THINKERS = """
    Apriel-1.5 Apriel-1.6 Bielik Seed-OSS Cohere2MoE command-r7b GLM-4 SmolLM3 K2-Horizon Kimi-K3 LFM3 MiniMax-M2
    MiniMax-M3 Nemotron QwQ Qwen3-0.6B Qwen3.5 Reka-Edge Spark2.5 StepFun DeepSeek-R1 DeepSeek-V deepseek-r1 gemma-4-
    ling-3.0 rwkv llm-jp-4.1 Reasoning-2512 muse- gpt-oss MiniCPM5 Laguna Inkling Solar-Open
"""
TOOL = {"name": "get_weather", "description": "Weather", "parameters": {"type": "object", "properties": {}}}


async def faults(weights: str, template: Path) -> list[str]:
    flags = ("--chat-template-file", str(template), "--no-warmup", "--threads", "1")
    settings = Settings(context=4096, slots=1, server_args=flags)
    async with resolve([Candidate(source=weights)], settings)[0].open(Demand(1)) as model:
        assert isinstance(model, ServerModel)
        await model.probe()
        model.keep_raw = True
        messages = [Message("system", "Speak as a pirate."), Message("user", "What is the capital of France?")]
        reply = await model.chat(Request(messages=messages, max_tokens=4))
        sent = json.loads(reply.artifacts["request"]) | {"tools": [{"type": "function", "function": TOOL}]}
        prompt = (await model.server.endpoint.ask_object("/apply-template", sent))["prompt"]
        thinks = bool(reply.reasoning) or any(name in template.stem for name in THINKERS.split())
        checks = {
            f"thinking is {thinks}": thinks == bool(model.info.reasoning_tokens(settings)),
            f"tools is not {model.info.tools}": ("get_weather" in prompt) == model.info.tools,
            "its system prompt is lost": "pirate" in prompt,
            reply.detail: reply.status != "error",
        }
        return [fault for fault, is_right in checks.items() if not is_right]


def main(weights: str, *templates: str) -> int:
    outcomes = Counter[str]()
    for template in map(Path, templates):
        try:
            found = asyncio.run(faults(weights, template))
            outcome, detail = "wrong" if found else "right", "; ".join(found)
        except ServerError as error:
            outcome, detail = "not served", str(error).partition("\n")[0]
        outcomes[outcome] += 1
        print(f"{template.stem:50} {outcome} {detail}", flush=True)
    print(dict(outcomes))
    return outcomes["wrong"] > 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
