"""Talk to a candidate's server directly."""

import asyncio

import psutil

from tryouts import Attempt, Candidate
from tryouts.models.candidates import resolve
from tryouts.models.server_model import ServerModel
from tryouts.records import Request
from tryouts.wire.chat_completions import ChatResponder

FRANCE = [{"role": "user", "content": "What is the capital of France?"}]


def typed(messages):
    """Read messages that are written as OpenAI's dicts."""
    return ChatResponder("m").decode({"messages": messages}).request.messages


def converse(source, *conversations, settings, **fields):
    """What was served, the attempts, and the ids of the processes that served them."""

    async def talk():
        async with resolve([Candidate(source=source)], settings)[0].connect() as server:
            client = ServerModel(server, await server.identify())
            requests = (
                Request(messages=typed(each), settings=settings, max_tokens=settings.max_tokens or 8, **fields)
                for each in conversations
            )
            return (
                client.info,
                [Attempt.from_replies([await client.chat(each)]) for each in requests],
                [p.pid for p in server.processes()],
            )

    return asyncio.run(talk())


def padded(words):
    """Five tokens for every four words."""
    return [{"role": "user", "content": "The sky is blue. " * (words // 4) + "What colour is the sky?"}]


def have_ended(pids):
    """One that has ended may not have been reaped yet."""
    states = {each.pid: each.info["status"] for each in psutil.process_iter(["status"])}
    return bool(pids) and all(states.get(pid, psutil.STATUS_ZOMBIE) == psutil.STATUS_ZOMBIE for pid in pids)
