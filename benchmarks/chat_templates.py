"""Serve chat templates on real llama.cpp, and check that tryouts is right about thinking, tools and the system role.

    python benchmarks/chat_templates.py model.gguf LLAMA_CPP/models/templates/*.jinja

The truth about tools and the system role is the server's own count of prompt tokens. That about thinking is the
model-labelled list below, made from the templates' text, and any reasoning that the server sends.
"""

import asyncio
import sys
from collections import Counter
from pathlib import Path

from tryouts import Candidate, Message, Settings
from tryouts.errors import ServerError
from tryouts.machine.slots import Demand
from tryouts.models.candidates import resolve
from tryouts.records import Request

# Under llama.cpp's defaults, these open a thought, switch thinking on, or tell the model to think. The templates of
# Kimi-K2-Thinking and LFM2.5-8B-A1B leave it to the weights, and these weights do not think.
THINKERS = [
    "Apriel-1.5",
    "Apriel-1.6",
    "Bielik",
    "Seed-OSS",
    "Cohere2MoE",
    "command-r7b",
    "GLM-4",
    "SmolLM3",
    "K2-Horizon",
    "Kimi-K3",
    "LFM3",
    "MiniMax-M2",
    "MiniMax-M3",
    "Nemotron",
    "QwQ",
    "Qwen3-0.6B",
    "Qwen3.5",
    "Reka-Edge",
    "Spark2.5",
    "StepFun",
    "DeepSeek-R1",
    "DeepSeek-V",
    "deepseek-r1",
    "gemma-4",
    "ling-3.0",
    "rwkv",
    "llm-jp-4.1",
    "Reasoning-2512",
    "muse-",
    "gpt-oss",
    "MiniCPM5",
    "Laguna",
    "Inkling",
    "Solar-Open",
]
WORDS = "one two three four five six seven eight nine ten " * 4


def tool(description: str) -> dict[str, object]:
    parameters = {"type": "object", "properties": {"city": {"type": "string", "description": "A city"}}}
    return {"type": "function", "function": {"name": "weather", "description": description, "parameters": parameters}}


async def faults(weights: str, template: Path) -> list[str]:
    settings = Settings(context=4096, slots=1, server_args=("--chat-template-file", str(template), "--no-warmup"))
    async with resolve([Candidate(source=weights)], settings)[0].open(Demand(1)) as model:
        await model.probe()
        question = Message("user", "What is the capital of France?")

        async def prompt_tokens(system: str, description: str = "") -> int:
            """Count what the server reads of a chat. The prompt's start stays in its cache."""
            messages, tools = [Message("system", system), question], [tool(description)] if description else []
            reply = await model.chat(Request(messages=messages, tools=tools, max_tokens=1))
            if not reply.call or not reply.call.prompt_tokens:
                raise ServerError(reply.detail)
            return reply.call.prompt_tokens

        reads_system = await prompt_tokens(f"Count. {WORDS}") - await prompt_tokens("Count.") >= 40
        reads_tools = (
            await prompt_tokens("Count.", f"Weather. {WORDS}") - await prompt_tokens("Count.", "Weather.") >= 40
        )
        reply = await model.chat(Request(messages=[question], max_tokens=4))
        thinks = bool(reply.reasoning) or any(name in template.stem for name in THINKERS)
        checks = {
            f"it thinks: {thinks}": thinks == bool(model.info.reasoning_tokens(settings)),
            f"it reads tools: {reads_tools}": reads_tools == model.info.tools,
            "its system prompt is lost": reads_system,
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
