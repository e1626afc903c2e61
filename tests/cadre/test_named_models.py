import asyncio
import time
from contextlib import asynccontextmanager

import gguf
import openai
import pytest
from cadres import cadre, user, write_cadre  # noqa: F401
from scripted import llama_props

import tryouts
from tryouts import Candidate, ServerError, Settings, UsageError
from tryouts.cadre import background
from tryouts.cadre.config import as_toml, config_path
from tryouts.cadre.members import Member
from tryouts.cadre.pool import Pool
from tryouts.cadre.serving import build_config
from tryouts.cadre.sources import member_source, with_embeddings
from tryouts.models.sources.url import Url

# ruff: noqa: F811
HELLO = user("Hi")


class Started(Url):
    """A server that counts as ours, and notes in `events` when it is started and stopped."""

    def __init__(self, name, url, events):
        super().__init__(Candidate(source=url, name=name))
        self.events, self.may_load, self.is_broken = events, asyncio.Event(), False
        self.may_load.set()

    def origin(self):
        return None

    @asynccontextmanager
    async def connect(self, demand=None):
        self.events.append(f"+{self.candidate.name}")
        await self.may_load.wait()
        if self.is_broken:
            raise ServerError("It ended while loading.")
        async with super().connect() as server:
            yield server
        self.events.append(f"-{self.candidate.name}")


@pytest.fixture
def pooled(scripted):
    """Return a function that runs `work(pool, events, *members)` on models a, b and c, with room for 10 bytes."""

    async def run(work, sizes, roles):
        url, events = scripted(routes=llama_props()).url, []
        members = [Member(role, Started(name, url, events)) for name, role, _ in zip("abc", roles, sizes, strict=False)]
        for member, size in zip(members, sizes, strict=True):
            member.size_bytes = size
        try:
            await asyncio.wait_for(work(Pool(members, 10), events, *members), 60)
            return " ".join(events)
        finally:
            for member in members:
                await member.close()

    return lambda work, *sizes, roles=("model",) * 3: asyncio.run(run(work, sizes, roles))


async def until(condition):
    while not condition():
        await asyncio.sleep(0.005)


def test_the_model_that_has_been_unused_longest_makes_room(pooled):
    async def work(pool, _, a, b, c):
        for member in (a, b, a, c, a):
            await pool.load(member)
            await until(lambda member=member: time.monotonic() > member.last_used)

    assert pooled(work, 4, 4, 4) == "+a +b -b +c"
    assert pooled(work, 4, 4, 99) == "+a +b -b -a +c -c +a"
    assert pooled(work, 4, None, 4) == "+a -a +b -b +a +c"  # b is measured once it is loaded, and is far over 10
    assert pooled(work, 9, 9, 1, roles=("large", "small", "model")) == "+a +b -b +c"


def test_a_request_ends_before_its_model_is_unloaded_and_later_ones_wait_their_turn(pooled):
    async def work(pool, events, a, b):
        async with pool.in_use(a):
            second = asyncio.create_task(pool.load(b))
            await until(lambda: pool._leaving)
            third = asyncio.create_task(pool.load(a))
            await asyncio.sleep(0.02)
            events.append("answered")
        await asyncio.gather(second, third)

    assert pooled(work, 6, 6) == "+a answered -a +b -b +a"


def test_a_client_that_hangs_up_leaves_the_load_to_the_next(pooled):
    async def work(pool, events, a):
        a.source.may_load.clear()
        first = asyncio.create_task(pool.load(a))
        await until(lambda: events)
        first.cancel()
        await asyncio.wait([first])
        a.source.may_load.set()
        await asyncio.gather(pool.load(a), pool.load(a))

    assert pooled(work, 1) == "+a"


def test_a_model_is_idle_only_after_its_last_request_and_a_failed_load_is_tried_again(pooled):
    async def work(pool, events, a):
        a.idle_s, a.source.is_broken = 0.001, True
        with pytest.raises(ServerError, match="ended while loading"):
            await pool.load(a)
        a.source.is_broken = False
        async with pool.in_use(a):
            await pool.load(a)
            await asyncio.sleep(0.02)
            events.append("answered")
        await until(lambda: a.state == "idle")

    assert pooled(work, 1) == "+a +a answered -a"


@pytest.fixture
def three(cadre, scripted):
    def answering(name):
        return lambda body: {"model": f"{name}.gguf", "by": name, "got": body}

    def server(name):
        routes = dict.fromkeys(("/v1/completions", "/v1/embeddings", "/infill"), answering(name))
        return scripted(name, models=[f"{name}.gguf"], routes=llama_props() | routes)

    return cadre.named(*(Candidate(source=server(name).url, name=name) for name in ("ann", "bo", "cy")))


def test_each_model_answers_to_its_name_in_each_api_and_a_typo_gets_no_other(three):
    def post(route, **fields):
        return three.client.post(route, body=fields, cast_to=object)

    assert [model.id for model in three.client.models.list()] == ["cadre", "ann", "bo", "cy"]
    assert [three.streamed(HELLO, model=name) for name in ("cy", "bo", "cadre")] == ["cy", "bo", "ann"]
    assert three.client.responses.create(model="bo", input="Hi").output_text == "bo"
    assert post("/messages", model="cy", messages=[HELLO], max_tokens=9)["content"][0]["text"] == "cy"
    for route in ("/completions", "/embeddings", "/infill"):
        assert post(route, model="bo", x=[1]) == {"model": "bo", "by": "bo", "got": {"model": "bo", "x": [1]}}
        assert post(route)["by"] == "ann"
    for route in ("/chat/completions", "/messages", "/completions"):
        with pytest.raises(openai.NotFoundError, match=r"no model named 'anne'\. Did you mean ann"):
            post(route, model="anne", messages=[HELLO], max_tokens=9)


def test_a_run_knows_a_named_model_as_the_same_whichever_others_are_loaded(three, table):
    questions = table([("Who are you?", "bo")])
    assert tryouts.run([f"{three.url}#bo"], [questions]).ok
    three.streamed(HELLO, model="cy")
    assert tryouts.run([f"{three.url}#bo"], [questions]).ok

    assert [(row.reply, row.score) for row in tryouts.rows()] == [("bo", 1)]


def test_a_model_for_embeddings_is_neither_the_small_nor_the_large_one():
    chat = [Candidate(source=f"http://127.0.0.1:1/{name}") for name in "ab"]
    embedder = Candidate(source="http://127.0.0.1:1/e", settings=Settings(server_args=("--embeddings",)))
    config = build_config([embedder, *chat])

    assert (config.small, config.large, config.models) == (*chat, (embedder,))


def test_a_gguf_for_embeddings_gets_its_flag_and_a_batch_no_larger_than_it_was_trained_for(tmp_path):
    writer = gguf.GGUFWriter(tmp_path / "e.gguf", "bert")
    writer.add_pooling_type(gguf.PoolingType.MEAN)
    writer.add_context_length(512)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.close()
    source = with_embeddings(member_source("large", Candidate(source="e.gguf", settings=Settings(context=32768))))

    assert source.candidate.settings.server_args == ("--embeddings", "--batch-size", "512", "-ub", "512")


def test_the_users_cadre_keeps_its_other_models_and_its_limits(cadre):
    write_cadre('idle = "never"\nmax_memory = "8GB"\n[large]\nsource = "hf:a/b"\n[models]\n"c.1" = "hf:a/c"')
    config_path().write_bytes(as_toml(build_config()))

    assert build_config().models == (Candidate(source="hf:a/c", name="c.1"),)
    assert (build_config().limits(), build_config(idle="2m").limits()[0]) == ((None, 8 * 10**9), 120)
    with pytest.raises(UsageError, match="'soon' is not a length of time"):
        build_config(idle="soon")


def test_real_llama_cpp_servers_load_on_demand_and_take_turns(cadre, small_model, monkeypatch):
    monkeypatch.setenv("LLAMA_API_KEY", "key")
    settings = Settings(context=512, slots=2, server_args=("-t", "1"))
    models = [Candidate(source=str(small_model), name=name) for name in "abc"]
    served = cadre.named(*models, settings=settings, max_memory="1MB")

    def states():
        return [member.state for member in background.status().members]

    assert states() == ["idle"] * 3
    reply = served.chat(HELLO, model="b", n=2, logprobs=True, max_tokens=1)
    assert (reply.model, [len(choice.logprobs.content) for choice in reply.choices]) == ("b", [1, 1])
    assert states() == ["idle", "up", "idle"]
    reply = served.client.post("/completions", body={"model": "c", "prompt": "1, 2,", "max_tokens": 1}, cast_to=object)
    assert (reply["model"], reply["usage"]["completion_tokens"]) == ("c", 1)
    assert states() == ["idle", "idle", "up"]
    assert tryouts.CadreClient(settings=Settings(max_tokens=1)).chat("Hi").tokens("output_tokens") == 1
    assert states() == ["up", "idle", "idle"]
