"""The slots that tryouts gives a server that it starts, and how many of them it uses."""

import asyncio
from pathlib import Path

import made_up
import pytest
from hypothesis import given, strategies as st
from scripted import llama_props, stream

import tryouts
from tryouts import Settings
from tryouts.machine import slots
from tryouts.machine.slots import Demand, Slots
from tryouts.models import pacing
from tryouts.models.llama import slots as llama
from tryouts.models.llama.programs import require_llama
from tryouts.models.llama.slots import llama_slots, usable_slots
from tryouts.models.memory import estimate_memory, separate_slots
from tryouts.models.pacing import InFlight, Pacer
from tryouts.models.server import Server
from tryouts.store.candidates import select_candidates
from tryouts.store.database import open_store
from tryouts.store.speed import cost_of
from tryouts.wire.stream import ReplyStream

GIB = 2**30


@pytest.fixture
def machine(monkeypatch, llama_cpp):
    """Four cores, no GPU, and a recent llama.cpp. Call it with the memory that is free."""
    monkeypatch.setattr(slots, "main_gpu", lambda: None)
    monkeypatch.setattr(pacing, "main_gpu", lambda: None)
    monkeypatch.setattr(pacing.psutil, "cpu_count", lambda logical=True: 4)
    monkeypatch.setattr(llama, "llama_output", lambda *_: "(env: LLAMA_ARG_KV_UNIFIED)")
    return lambda free_gib: monkeypatch.setattr(slots, "free_bytes", lambda: free_gib * GIB)


def header(shape=made_up.plain):
    return made_up.write("m.gguf", shape())[0]


def chosen(weights, demand=None, **settings):
    return llama_slots(require_llama("server"), weights, Settings(**settings), demand or Demand())


def test_slots_that_share_one_cache_cost_no_memory(machine):
    machine(1)

    assert chosen(header()) == Slots(16, 32768)
    assert chosen(header(), Demand(3), context=4096) == Slots(3, 4096)


@pytest.mark.parametrize("shape", [made_up.sliding_window, made_up.hybrid])
@pytest.mark.parametrize(("spare_states", "count"), [(-1, 4), (25, 8), (1000, 16)])  # half is used, at three a slot
def test_slots_with_a_state_of_their_own_get_only_spare_memory(machine, shape, spare_states, count):
    one = estimate_memory(header(shape), Settings(slots=1))
    machine((one.total_bytes + spare_states * one.slot_state_bytes) / GIB)

    assert chosen(header(shape)) == Slots(count, 32768, take_memory=count > 4)


@pytest.mark.parametrize(("spare_caches", "count"), [(-1, 1), (1.9, 1), (4.2, 3), (500, 8)])
def test_slots_with_a_context_each_get_only_spare_memory(machine, spare_caches, count):
    machine((estimate_memory(header()).total_bytes + spare_caches * 64 * 2**20) / GIB)

    assert separate_slots(Demand(), header(), Settings()) == Slots(count, take_memory=count > 1)
    assert separate_slots(Demand(in_all=2), header(), Settings()).count == min(2, count)
    assert separate_slots(Demand(), Path("unreadable.gguf"), Settings()) == Slots(1)


def test_the_users_choice_of_slots_stands_and_an_old_build_is_left_alone(machine, monkeypatch):
    for flags in (("-np", "2"), ("--parallel=2",), ("-c", "512"), ("--no-kv-unified",)):
        assert chosen(header(), server_args=flags) is None
    assert chosen(header(), slots=2) is None and chosen(header(), server_args=("-ctk", "q8_0", "-t", "1"))

    monkeypatch.setattr(llama, "llama_output", lambda *_: "-np, --parallel N")
    assert chosen(header()) is None


def test_few_slots_are_used_without_flash_attention():
    assert usable_slots(Slots(16), "llama_context: flash_attn            = disabled").count == 4
    assert usable_slots(Slots(16), "resolve_fused_ops: Flash Attention not supported, set to disabled").count == 4
    assert usable_slots(Slots(16), "llama_context: flash_attn            = auto").count == 16


def flight(prompt_tokens=50, written=0):
    reply = ReplyStream()
    reply.chunks = written
    return InFlight(prompt_tokens, 8192, reply)


def admitted(pacer, **sizes):
    flights = []
    while pacer.admits(new := flight(**sizes), flights):
        flights.append(new)
    return len(flights)


def test_a_long_shared_prefix_is_read_by_more_slots_only_as_replies_prove_long(machine):
    prompts = [f"{'Pick one of these labels. ' * 160}{n}" for n in range(40)]  # about 1,000 tokens
    pacer = Pacer(Slots(16, 32768), prompts, thinks=False)

    # With 40 replies of R tokens, K slots cost 1,000 K for the prefix and 4 * 40 * R / K for the steps.
    assert [admitted(pacer, written=tokens) for tokens in (5, 100, 400)] == [1, 4, 8]


def test_no_more_requests_are_sent_than_the_shared_context_should_hold(machine):
    def pacer(thinks=False):
        return Pacer(Slots(16, 32768), [str(n) for n in range(200)], thinks=thinks)

    assert admitted(pacer(), written=100) == 16
    assert admitted(pacer(), written=100, prompt_tokens=9000) == 3
    assert admitted(pacer(), written=100, prompt_tokens=40000) == 1  # the server says whether it fits
    assert admitted(pacer(), written=2000) == 10
    thinker = pacer(thinks=True)
    assert admitted(thinker, written=100) == 5
    for _ in range(30):
        thinker.record_reply(flight(written=300).stream)
    assert admitted(thinker, written=100) == 16


@given(st.lists(st.text("ab", max_size=40), max_size=20), st.integers(1, 32), st.integers(0, 10_000))
def test_one_request_always_goes_and_never_more_than_the_slots(prompts, count, written):
    assert 1 <= admitted(Pacer(Slots(count, 4096), prompts, thinks=False), written=written) <= count


def test_memory_that_our_extra_slots_take_is_not_the_models(scripted, table, monkeypatch):
    async def identify(self, identify=Server.identify):
        self.chosen_slots = Slots(4, take_memory=True)
        return await identify(self)

    async def respond(_):
        await asyncio.sleep(0.01)
        return stream("4")

    monkeypatch.setattr(Server, "identify", identify)
    tryouts.run(scripted(respond, routes=llama_props()).url, table([("2 + 2?", 4)]))

    with open_store() as db:
        assert cost_of(db, 1).peak_bytes is None


def test_real_slots_change_neither_the_context_nor_the_fingerprint(small_model, table):
    questions = table([(f"{n} is my number. Tell me a long story about it.", "") for n in range(24)])
    settings, seen = Settings(temperature=0, max_tokens=48), []

    def note():
        with open_store() as db:
            [stored] = select_candidates(db)
        served = stored.candidate.served
        assert (served.context, served.arguments) == (8192, ("LLAMA_ARG_CTX_SIZE 32768",))
        seen.append(served.slots)

    tryouts.run(small_model, questions, settings=settings, limit=1, concurrency=2)
    note()
    tryouts.run(small_model, questions, settings=settings)
    note()
    assert max(row.concurrency for row in tryouts.rows()) > 4
    tryouts.speed(small_model, prompts="short", repeats=1, settings=settings)
    note()

    assert seen == [2, slots.max_slots(Demand()), slots.max_slots(Demand())]  # a timing rewrites no record
